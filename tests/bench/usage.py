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
    """A tracer is charged with the processes that it starts."""
    statuses = (folder / "status" for folder in Path("/proc").iterdir() if folder.name.isdigit())
    return [pid, *(int(status.parent.name) for status in statuses if proc_field(status, "PPid") == pid)]


def cpu_seconds(pids: Iterable[int]) -> float:
    # The clock id that clock_getcpuclockid makes, which Python does not offer. Unlike /proc, it counts nanoseconds.
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def rss_bytes(pids: Iterable[int]) -> int:
    return sum(proc_field(Path(f"/proc/{pid}/status"), "VmRSS") for pid in pids) * 1024


def bpf_map_bytes(pids: Iterable[int]) -> int:
    """What the kernel charges for the maps that they hold. Before Linux 6.4 this is their size when full."""
    infos = (info for pid in pids for info in Path(f"/proc/{pid}/fdinfo").iterdir())
    return sum({id_: proc_field(info, "memlock") for info in infos if (id_ := proc_field(info, "map_id"))}.values())
