"""The CPU time and memory that running processes use together."""
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def proc_field(path: Path, name: str) -> int:
    """0 if the field is missing, or the file has just gone."""
    with suppress(FileNotFoundError, ProcessLookupError):
        if match := re.search(rb"^%s:\s+(\d+)" % name.encode(), path.read_bytes(), re.M):
            return int(match[1])
    return 0


def with_children(pid: int) -> list[int]:
    """A tracer is charged with the processes that it starts, and with theirs."""
    pids = [pid]
    for parent in pids:
        with suppress(FileNotFoundError, ProcessLookupError):
            for task in Path(f"/proc/{parent}/task").iterdir():
                pids += map(int, (task / "children").read_text().split())
    return pids


def cpu_seconds(pids: Iterable[int]) -> float:
    """Of those that have not ended."""
    seconds = 0.0
    for pid in pids:
        # The clock id that clock_getcpuclockid makes, which Python does not offer. Unlike /proc, it counts nanoseconds.
        with suppress(OSError):
            seconds += time.clock_gettime(~pid << 3 | 2)
    return seconds


def rss_bytes(pids: Iterable[int]) -> int:
    return sum(proc_field(Path(f"/proc/{pid}/status"), "VmRSS") for pid in pids) * 1024


def bpf_map_bytes(pids: Iterable[int]) -> int:
    """What the kernel charges for the maps that they hold. Before Linux 6.4 this is their size when full."""
    infos = (info for pid in pids for info in Path(f"/proc/{pid}/fdinfo").iterdir())
    return sum({id_: proc_field(info, "memlock") for info in infos if (id_ := proc_field(info, "map_id"))}.values())
