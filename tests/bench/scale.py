"""What `explain` takes, with its defaults, for services that are large in one way or another, and what it answers.

Each service gains 1 MB a second. CPU time and memory are read from /proc, and summed over heaptap's processes.
"""
import argparse
import json
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from harness import HEAPTAP, MIB, PROGRAMS, Child, Targets, add_other_build, print_table
from services import filled_redis, new_keys
from usage import cpu_seconds, rss_bytes, with_children

RATE = 1e6
SAMPLE_SECONDS = 0.1


class Case(NamedTuple):
    what: str
    amount: int
    most_seconds: float | None = None
    most_mebibytes: float | None = None
    most_cores: float | None = None


CASES = {
    "small": Case("blocks", 1_000_000, most_cores=0.1),
    "threads": Case("threads", 2000, most_cores=0.1),
    "mappings": Case("mappings", 60_000, most_cores=0.1),
    "descriptors": Case("descriptors", 19_900, most_cores=0.1),
    "workers": Case("workers", 100, most_mebibytes=300),
    "10M": Case("blocks", 10_000_000, 45, 512),
    "100M": Case("blocks", 100_000_000, 45, 512),
    "redis": Case("redis", 10 << 30, 60, 512),
}


class Result(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    verdict: str
    growth: float
    first: str


@contextmanager
def started(case: Case) -> Iterator[int]:
    if case.what == "redis":
        with filled_redis(case.amount) as (pid, port), new_keys(port, int(RATE)):
            yield pid
        return
    with Child(PROGRAMS / "crowded", case.what, case.amount) as service:
        service.wait_for("ready")
        yield service.pid


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def explain(heaptap: Path, pid: int) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        start, peak, reaped_before = time.monotonic(), 0, cpu_of_children()
        cpu_by_pid: dict[int, float] = {}
        command = [str(heaptap), "explain", str(pid), "-o", f"{folder}/out"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as explaining:
            while explaining.poll() is None:
                pids = with_children(explaining.pid)
                peak = max(peak, rss_bytes(pids))
                cpu_by_pid |= {each: seconds for each in pids if (seconds := cpu_seconds([each]))}
                time.sleep(SAMPLE_SECONDS)
        seconds = time.monotonic() - start
        snapshot = json.loads(Path(folder, "out").read_text())
    findings = [finding for process in snapshot["processes"] for finding in process.get("findings") or []]
    first = max(findings, key=lambda finding: finding["growth_bytes_per_second"] or 0, default={"summary": "-"})
    growth = sum(finding["growth_bytes_per_second"] or 0 for finding in findings)
    # Samples miss the last moments of a helper, and rusage all of one that heaptap does not reap.
    cpu = max(sum(cpu_by_pid.values()), cpu_of_children() - reaped_before)
    return Result(seconds, cpu, peak, snapshot["verdict"], growth, first["summary"])


def judge(name: str, result: Result, targets: Targets) -> None:
    case = CASES[name]
    targets.at_most(f"{name}: error of the rate", abs(result.growth / RATE - 1) if result.verdict == "growing" else None, 0.15)
    for what, value, limit in (
        ("seconds", result.seconds, case.most_seconds),
        ("MiB", result.peak_bytes / MIB, case.most_mebibytes),
        ("cores", result.cpu_seconds / result.seconds, case.most_cores),
    ):
        if limit:
            targets.at_most(f"{name}: {what}", value, limit)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench scale", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    add_other_build(parser)
    arguments = parser.parse_args()
    results: dict[str, Result] = {}
    for name in arguments.cases:
        with started(CASES[name]) as pid:
            results[name] = explain(HEAPTAP, pid)
            if arguments.against:
                results[f"{name}, other"] = explain(arguments.against, pid)
    rows = [["", "s", "CPU s", "MiB", "verdict", "kB/s"]]
    for name, (seconds, cpu, peak, verdict, growth, _) in results.items():
        rows.append([name, f"{seconds:.1f}", f"{cpu:.1f}", f"{peak / MIB:.0f}", verdict, f"{growth / 1000:,.0f}"])
    print_table("explain, one run of each", rows)
    print(*(f"  {name}: {result.first}" for name, result in results.items()), sep="\n")
    targets = Targets()
    for name in arguments.cases:
        judge(name, results[name], targets)
    if {"10M", "100M"} <= results.keys():
        targets.at_most("CPU time for ten times the blocks", results["100M"].cpu_seconds / results["10M"].cpu_seconds, 10)
    return targets.status


if __name__ == "__main__":
    raise SystemExit(main())
