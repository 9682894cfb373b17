"""The cost of a malloc/free pair under heaptap and its rivals.

Each tool holds a churn process of its own, with a private copy of libc, and the processes take turns to run a round.
The floor is two empty probes, and "traps" adds the third that exact mode needs, at malloc's return.
heaptrack leaves out the three frames beneath main, and keeps at most 64.
"""
import argparse
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from harness import BUILD, HEAPTAP, MIB, PROGRAMS, Child, Targets, add_other_build, alternating, print_table
from tracers import Bpftrace, Heaptap, Memleak, longest_stack
from usage import bpf_map_bytes, cpu_seconds, rss_bytes, with_children

PAIRS = 50_000  # a round of one thread of churn
DRAIN_SECONDS = 0.15  # for a tracer to finish with a round's events
LIBC = Path("/usr/lib/x86_64-linux-gnu/libc.so.6")
TOOLS = ["untraced", "floor", "traps", "exact", "sampled", "memleak", "bpftrace", "heaptrack"]
OTHER = "exact, other build"
HEAPTAP_OPTIONS = {"exact": ["--exact"], OTHER: ["--exact"], "sampled": ["--sample-bytes", "512k", "--budget", "off"]}
BARE_OPTIONS: dict[str, list[str]] = {"floor": [], "traps": ["returns"]}
RATIOS = [("exact", "memleak", 0.5), ("exact", "traps", 1.3), ("sampled", "memleak", 0.33), ("sampled", "floor", 1.15)]
SHAPES = {"plain": (16, 1), "threads": (16, 2), "deep": (128, 1)}  # frames, threads


@dataclass
class Findings:
    frames: int | None = None
    lost_events: int | None = None


@dataclass
class Contender:
    workload: Child
    tracer_pids: list[int] = field(default_factory=list)
    stop: Callable[[], Findings] = Findings
    nanoseconds: list[float] = field(default_factory=list)
    tracer_cpu_seconds: float = 0

    def run_round(self) -> None:
        before = cpu_seconds(self.tracer_pids)
        self.nanoseconds += self.workload.ask()
        time.sleep(DRAIN_SECONDS if self.tracer_pids else 0)
        self.tracer_cpu_seconds += cpu_seconds(self.tracer_pids) - before


def stop_heaptap(tracer: Heaptap) -> Findings:
    tracer.interrupt()
    heap = tracer.result()
    depths = [len(site["stack"]) for site in heap["sites"] if "allocate" in site["functions"]]
    return Findings(max(depths, default=0), heap["lost_events"])


def stop_memleak(tracer: Memleak, workload: Child) -> Findings:
    workload.ask("keep")  # it shows only live blocks
    return Findings(longest_stack(tracer.next_report()))


def stop_bpftrace(tracer: Bpftrace) -> Findings:
    tracer.interrupt()
    return Findings(longest_stack(tracer.output()))


def stop_heaptrack(wrapper: Child, folder: Path) -> Findings:
    wrapper.finish()
    folded = folder / "folded"
    subprocess.run(["heaptrack_print", next(folder.glob("profile.*")), "-F", folded], check=True, capture_output=True)
    return Findings(max(line.count(";") for line in folded.read_text().splitlines() if "allocate" in line))


def start_heaptrack(scope: ExitStack, folder: Path, shape: tuple[int, int]) -> Contender:
    wrapper = scope.enter_context(Child("heaptrack", "-o", folder / "profile", PROGRAMS / "churn", *shape))
    wrapper.ask()
    helpers = [pid for pid in with_children(wrapper.pid) if Path(f"/proc/{pid}/comm").read_text() != "churn\n"]
    return Contender(wrapper, helpers, lambda: stop_heaptrack(wrapper, folder))


def start(scope: ExitStack, tool: str, shape: tuple[int, int], other_build: Path) -> Contender:
    folder = Path(scope.enter_context(tempfile.TemporaryDirectory()))
    if tool == "heaptrack":
        return start_heaptrack(scope, folder, shape)
    libc = Path(shutil.copy(LIBC, folder))
    workload = scope.enter_context(Child(PROGRAMS / "churn", *shape, environment={"LD_LIBRARY_PATH": str(folder)}))
    workload.ask()  # now it has loaded its libc
    if tool in HEAPTAP_OPTIONS:
        build = other_build if tool == OTHER else HEAPTAP
        heaptap = scope.enter_context(Heaptap(workload.pid, *HEAPTAP_OPTIONS[tool], build=build))
        return Contender(workload, with_children(heaptap.pid), lambda: stop_heaptap(heaptap))
    if tool == "memleak":
        memleak = scope.enter_context(Memleak(workload.pid, libc, interval_seconds=2))
        return Contender(workload, [memleak.pid], lambda: stop_memleak(memleak, workload))
    if tool == "bpftrace":
        bpftrace = scope.enter_context(Bpftrace(workload.pid, libc))
        return Contender(workload, [bpftrace.pid], lambda: stop_bpftrace(bpftrace))
    if tool in BARE_OPTIONS:
        probes = scope.enter_context(Child(BUILD / "tests/bench/bare_probes", workload.pid, libc, *BARE_OPTIONS[tool]))
        probes.wait_for("attached")
    return Contender(workload)


def describe(contender: Contender, threads: int) -> list[str]:
    times, pids = contender.nanoseconds, contender.tracer_pids
    cells = [f"{median(times):,.0f}", f"{min(times):,.0f}-{max(times):,.0f}"]
    if not pids:
        return cells + ["-"] * 3
    return cells + [
        f"{contender.tracer_cpu_seconds * 1e9 / (len(times) * threads * PAIRS):,.0f}",
        f"{rss_bytes(pids) / MIB:.0f}",
        f"{bpf_map_bytes(pids) / MIB:.0f}",
    ]


def judge(times: dict[str, list[float]], findings: dict[str, Findings], frames: int, targets: Targets) -> None:
    for tool, rival, limit in RATIOS:
        if tool in times and rival in times:
            targets.at_most(f"{tool} / {rival}", median(times[tool]) / median(times[rival]), limit)
    if exact := findings.get("exact"):
        targets.at_most("events that exact mode lost", exact.lost_events, 0)
        targets.at_most("frames that exact mode missed", frames - (exact.frames or 0), 0)


def measure(shape: str, options: argparse.Namespace, targets: Targets) -> None:
    tools, rounds = [*options.tools, *([OTHER] if options.against else [])], options.rounds
    frames, threads = SHAPES[shape]
    with ExitStack() as scope:
        contenders = {tool: start(scope, tool, SHAPES[shape], options.against) for tool in tools}
        for contender in contenders.values():
            contender.workload.ask()  # warms the tracer's caches
        for tool in alternating(tools, rounds):
            contenders[tool].run_round()
        cells = {tool: describe(contender, threads) for tool, contender in contenders.items()}
        findings = {tool: contender.stop() for tool, contender in contenders.items()}

    rows = [["", "ns/pair", "range", "tracer's ns/pair", "RSS MiB", "maps MiB", "frames", "lost"]]
    for tool, found in findings.items():
        rows.append([tool, *cells[tool], *("-" if n is None else str(n) for n in (found.frames, found.lost_events))])
    print_table(f"{shape}: {frames} frames, {threads} thread(s), medians of {rounds} rounds", rows)
    if shape == "plain":
        judge({tool: contender.nanoseconds for tool, contender in contenders.items()}, findings, frames, targets)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench cost", description=__doc__)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--rounds", type=int, default=9)
    add_other_build(parser)
    options = parser.parse_args()
    targets = Targets()
    for shape in options.shapes:
        measure(shape, options, targets)
    return targets.status


if __name__ == "__main__":
    raise SystemExit(main())
