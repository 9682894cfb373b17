"""Whether `heaptap daemon` stays flat while processes come and go, and what watching idle ones costs it.

The daemon selects the benchmark's own processes by a name that no other has.
"""
import argparse
import os
import re
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harness import BUILD, MIB, PROGRAMS, Child, Targets, print_table
from usage import bpf_map_bytes, cpu_seconds, rss_bytes, with_children

SETTLE_SECONDS = 38  # the daemon keeps debug data for 30 s after its last use, and gives memory back every 5 s


class Usage(NamedTuple):
    rss: int
    maps: int
    descriptors: int
    series: int


class Daemon(Child):
    def __init__(self, program: Path, *options: str) -> None:
        addresses = ("--listen=127.0.0.1:0", "--socket=off")
        super().__init__(BUILD / "heaptap", "daemon", "--comm", program.name, *addresses, *options)

    def scrape(self) -> str:
        url = re.findall(r"http://[\d.:]+", self.output())[0]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/metrics") as answer:
            return str(answer.read().decode())

    def figure(self, metric: str) -> float:
        return sum(float(value) for value in re.findall(rf"^{metric}\b.* (\S+)$", self.scrape(), re.M))

    def usage(self) -> Usage:
        pids = with_children(self.pid)
        descriptors = sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)
        return Usage(rss_bytes(pids), bpf_map_bytes(pids), descriptors, self.scrape().count("\nheaptap_"))


@contextmanager
def unique_program() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / f"soak{os.urandom(4).hex()}"
        program.symlink_to(PROGRAMS / "daemon_service")
        yield program


def usage_table(title: str, usages: dict[str, Usage]) -> None:
    rows = [
        [name, f"{usage.rss / MIB:.1f}", f"{usage.maps / MIB:.1f}", str(usage.descriptors), str(usage.series)]
        for name, usage in usages.items()
    ]
    print_table(title, [["", "RSS MiB", "BPF maps MiB", "descriptors", "series"], *rows])


def come_and_go(count: int, targets: Targets) -> None:
    """The first tenth fills the bounded tables. From then on nothing may grow."""
    usages = {}
    with unique_program() as program, Child(program) as parent, Daemon(program) as daemon:
        daemon.wait_for("heaptap: tracing")
        parent.send("drip 20 100000")  # so that the function has series, whichever short runs get a turn at the probes
        done = 0
        for batches, goal in enumerate((count // 10, count), 2):
            parent.send(f"spawn {goal - done} 100000")
            parent.wait_until(lambda: parent.output().count("done") == batches, "done", pause=0.1)
            done = goal
            daemon.scrape()
            time.sleep(SETTLE_SECONDS)
            usages[f"after {done:,}"] = daemon.usage()
        exits = daemon.figure("heaptap_exits_total")
    usage_table("Short processes, with heap tracing on", usages)
    first, last = usages.values()
    targets.at_most("exits missed", abs(count - exits), 0)
    targets.at_most("change in RSS, %", 100 * abs(last.rss / first.rss - 1), 10)
    targets.at_most("rise in descriptors", last.descriptors - first.descriptors, 0)
    targets.at_most("rise in series, %", 100 * (last.series / first.series - 1), 10)


@contextmanager
def idle_processes(program: Path, count: int) -> Iterator[None]:
    """They share one input, and end when it closes."""
    read_end, write_end = os.pipe()
    processes: list[subprocess.Popen[bytes]] = []
    try:
        processes.extend(subprocess.Popen([program], stdin=read_end) for _ in range(count))
        yield
    finally:
        os.close(read_end)
        os.close(write_end)
        for process in processes:
            process.wait()


def watch_idle(count: int, targets: Targets) -> None:
    scrape_interval, scrapes = 15, 2
    with unique_program() as program, idle_processes(program, count), Daemon(program, "--no-heap") as daemon:
        daemon.wait_for("heaptap: tracing")
        watched = daemon.figure("heaptap_processes")
        pids = with_children(daemon.pid)
        start, cpu = time.monotonic(), cpu_seconds(pids)
        for _ in range(scrapes):
            time.sleep(scrape_interval)
            daemon.scrape()
        share = (cpu_seconds(pids) - cpu) / (time.monotonic() - start)
        times = []
        for _ in range(11):
            start = time.monotonic()
            daemon.scrape()
            times.append(1000 * (time.monotonic() - start))
        usage = daemon.usage()
    usage_table(f"Idle processes, with --no-heap and a scrape every {scrape_interval} s", {f"{count:,}": usage})
    targets.at_most("processes missed", abs(count - watched), 0)
    targets.at_most("share of a CPU, %", 100 * share, 0.5)
    targets.at_most("RSS and BPF maps, MiB", (usage.rss + usage.maps) / MIB, 100)
    targets.at_most(f"slowest of {len(times)} scrapes (the median is {median(times):.0f}), ms", max(times), 100)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench soak", description=__doc__)
    parser.add_argument("--short", type=int, default=10_000, help="short processes; 0 leaves that part out")
    parser.add_argument("--idle", type=int, default=1000, help="idle processes; 0 leaves that part out")
    options = parser.parse_args()
    targets = Targets()
    if options.short:
        come_and_go(options.short, targets)
    if options.idle:
        watch_idle(options.idle, targets)
    return targets.status


if __name__ == "__main__":
    raise SystemExit(main())
