"""heaptap and its rivals, each attached to one process by its pid."""
import json
import re
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import HEAPTAP, Child, Word

Json = dict[str, Any]


class Heaptap(Child):
    """`heaptap attach` or `explain`, from the moment that it is ready."""

    def __init__(self, pid: int, *options: Word, command: str = "attach", build: Path = HEAPTAP) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._snapshot = Path(self._folder.name) / "snapshot.json"
        self._target = pid
        start = time.monotonic()
        super().__init__(build, command, "-p", pid, "-o", self._snapshot, *options)
        self.wait_for("heaptap: tracing")
        self.attach_seconds = time.monotonic() - start

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self._folder.cleanup()

    def _read(self) -> tuple[Json, Json]:
        snapshot = json.loads(self._snapshot.read_text())
        return snapshot, next(process for process in snapshot["processes"] if process["pid"] == self._target)

    def stated_cost(self) -> float:
        """The share of the target's time that heaptap says it took, once it has ended."""
        _, process = self._read()
        if cost := process.get("cost"):
            return float((cost["probes_ratio"] or 0) + (cost["looks_ratio"] or 0))
        return float(process["heap"]["overhead_ratio"])

    def result(self, part: str = "heap") -> Json:
        """The target's `heap` or `pages`, once heaptap has ended. Each site gains the `functions` of its stack."""
        snapshot, process = self._read()
        figures: Json = process[part]
        if not figures:
            raise SystemExit(f"heaptap traced no {part}: {process['untraced_reason']}")
        for site in figures["sites"]:
            site["functions"] = [snapshot["frames"][index]["function"] for index in site["stack"]]
        return figures


def sum_over(figures: Json, function: str, field: str) -> float:
    return sum(site[field] or 0 for site in figures["sites"] if function in site["functions"])


def longest_stack(report: str) -> int:
    """Both memleak and bpftrace print a stack as a run of lines that are indented by two tabs or four spaces."""
    return max((stack.count("\n") for stack in re.findall(r"(?:^(?:\t\t|    ).*\n)+", report, re.M)), default=0)


class Memleak(Child):
    """BCC's memleak on the allocator in `library`, from its first report."""

    REPORT = "stacks with outstanding allocations"

    def __init__(self, pid: int, library: Path, interval_seconds: int) -> None:
        # memleak refuses a library that lacks mmap, as jemalloc does. This runs it without those two probes.
        source = Path(shutil.which("memleak-bpfcc") or "/usr/sbin/memleak-bpfcc").read_text()
        source = re.sub(r'attach_probes\("mmap"\)|bpf\.attach_uprobe\(name=obj, sym="munmap"[^)]*\)', "pass", source)
        super().__init__("/usr/bin/python3", "-uc", source, "-p", pid, "-O", library, "--older", 0, interval_seconds)
        self.name = "memleak"
        self.wait_for(self.REPORT)

    def next_report(self) -> str:
        """Waits for a report that starts after this call, and for the one after, which shows that it is whole."""
        count = self.output().count(self.REPORT)
        self.wait_until(lambda: self.output().count(self.REPORT) > count + 1, "a report")
        return self.output().split(self.REPORT)[count + 1]


class Bpftrace(Child):
    """Live blocks, and bytes by stack. bpftrace 0.17 probes every process that maps a file, whatever -p says, so
    `private_library` must be a copy that only the target has loaded."""

    def __init__(self, pid: int, private_library: Path) -> None:
        script = f"""
            uprobe:{private_library}:malloc {{ @size[tid] = arg0; }}
            uretprobe:{private_library}:malloc {{ @live[retval] = @size[tid]; @bytes[ustack] = sum(@size[tid]); }}
            uprobe:{private_library}:free {{ delete(@live[arg0]); }}
            interval:s:1 {{ printf("attached\\n"); }}"""
        super().__init__("bpftrace", "-B", "line", "-p", pid, "-e", script)
        self.wait_for("attached\n")


class KernelMemleak(Child):
    """BCC's memleak on the kernel's allocators. It traces every process."""

    def __init__(self) -> None:
        super().__init__("/usr/bin/python3", "-u", shutil.which("memleak-bpfcc") or "/usr/sbin/memleak-bpfcc", 3600)
        self.name = "memleak"
        self.wait_for("Attaching to kernel allocators")
