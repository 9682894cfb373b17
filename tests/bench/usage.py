"""The CPU time and memory that a running process has used."""
import re
import time
from pathlib import Path


def cpu_seconds(pid: int) -> float:
    # The clock id that clock_getcpuclockid makes, which Python does not offer. Unlike /proc, it counts nanoseconds.
    return time.clock_gettime(~pid << 3 | 2)


def proc_field(path: Path, name: str) -> int | None:
    match = re.search(rf"^{name}:\s+(\d+)", path.read_text(), re.M)
    return int(match[1]) if match else None


def rss_bytes(pid: int) -> int:
    return (proc_field(Path(f"/proc/{pid}/status"), "VmRSS") or 0) * 1024


def bpf_map_bytes(pid: int) -> int:
    """What the kernel charges for the maps that the process holds. Before Linux 6.4 this is their size when full."""
    maps = {}
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            if map_id := proc_field(info, "map_id"):
                maps[map_id] = proc_field(info, "memlock") or 0
        except FileNotFoundError:
            continue  # closed meanwhile
    return sum(maps.values())
