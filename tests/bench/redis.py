"""What tracing costs Redis under redis-benchmark, and a process beside it that nobody traces.

One server takes rounds of SET commands, and each tool attaches afresh for each of its rounds. heaptrack has to start
its program, so it gets a second server, which is idle in the other rounds.
"""
import argparse
import csv
import os
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harness import MIB, PROGRAMS, Child, Targets, Word, alternating, print_table
from intervals import mean_of, percent_lost, percent_rise
from services import LOOPBACK, free_port
from tracers import Heaptap, Memleak
from usage import bpf_map_bytes, cpu_seconds, rss_bytes, with_children
from windows import WindowWatch

JEMALLOC = Path("/usr/lib/x86_64-linux-gnu/libjemalloc.so.2")
KEYS = 20_000
TOOLS = ["attach", "explain", "memleak", "heaptrack"]
EXPLAIN_SECONDS = 30  # its default, unless a round may take longer
MEMLEAK_SLOWDOWN = 8  # its rounds have fewer requests, to last as long as the others
BYSTANDER_CALLS = ["fork", "mmap of data", "mmap of code"]
Figures = dict[str, float]


class Server(NamedTuple):
    pid: int
    port: int
    helpers: list[int]  # heaptrack's


def start_server(scope: ExitStack, under_heaptrack: bool) -> Server:
    folder = Path(scope.enter_context(tempfile.TemporaryDirectory()))
    port = free_port()
    command: list[Word] = ["redis-server", "--bind", LOOPBACK, "--port", port, "--save", "", "--dir", folder]
    wrapper: list[Word] = ["heaptrack", "-o", folder / "profile"] if under_heaptrack else []
    child = scope.enter_context(Child(*wrapper, *command))
    child.wait_for("Ready to accept connections")
    pids = with_children(child.pid)
    pid = next(pid for pid in pids if Path(f"/proc/{pid}/comm").read_text() == "redis-server\n")
    # heaptrack removes its pipe only if the server ends first.
    scope.callback(child.finish)
    scope.callback(os.kill, pid, signal.SIGTERM)
    return Server(pid, port, [other for other in pids if other != pid])


def load(server: Server, requests: int) -> Figures:
    command = f"redis-benchmark -h {LOOPBACK} -p {server.port} -t set -r {KEYS} -d 64 -n {requests} --csv"
    before = cpu_seconds([server.pid])
    result = next(csv.DictReader(subprocess.check_output(command.split(), text=True).splitlines()))
    return {
        "requests/s": float(result["rps"]),
        "p99 latency, ms": float(result["p99_latency_ms"]),
        "server's CPU a request, us": (cpu_seconds([server.pid]) - before) * 1e6 / requests,
    }


def run_round(tool: str, server: Server, bystander: Child, requests: int, explain_seconds: int) -> Figures:
    watch = WindowWatch(server.pid, JEMALLOC)  # in every round, so that its own cost cancels
    with ExitStack() as scope:
        tracer: Child | None = None
        if tool == "attach":
            tracer = scope.enter_context(Heaptap(server.pid))
        elif tool == "explain":
            tracer = scope.enter_context(Heaptap(server.pid, "-d", f"{explain_seconds}s", command="explain"))
        elif tool == "memleak":
            tracer = scope.enter_context(Memleak(server.pid, JEMALLOC, interval_seconds=5))
        pids = with_children(tracer.pid) if tracer else server.helpers
        before = cpu_seconds(pids)
        bystander.send()
        with watch:
            figures = load(server, requests)
        for call, microseconds in zip(BYSTANDER_CALLS, bystander.ask(), strict=True):
            figures[f"bystander's {call} p99, us"] = microseconds
        if (share := watch.share_lost()) is not None:
            figures["throughput lost in windows, %"] = 100 * share
        if pids:
            seconds = requests / figures["requests/s"]
            figures["tracer's CPU, %"] = 100 * (cpu_seconds(pids) - before) / seconds
            figures["tracer's RSS, MiB"] = rss_bytes(pids) / MIB
            figures["tracer's maps, MiB"] = bpf_map_bytes(pids) / MIB
        if isinstance(tracer, Heaptap):
            start = time.monotonic()
            tracer.interrupt()
            figures["attach, s"] = tracer.attach_seconds
            figures["detach and report, s"] = time.monotonic() - start
            heap = tracer.result() if tool == "attach" else {}
            for name in "coverage", "overhead":
                if (ratio := heap.get(f"{name}_ratio")) is not None:
                    figures[f"{name} by its own account, %"] = 100 * ratio
    return figures


def report(rounds: dict[str, list[Figures]]) -> int:
    def middle(tool: str, name: str) -> float:
        return median(figures[name] for figures in rounds[tool] if name in figures)

    def changes(tool: str, name: str) -> list[float]:
        """In percent, each round against the untraced one beside it."""
        return [100 * (traced[name] / plain[name] - 1) for traced, plain in zip(rounds[tool], rounds["untraced"])]

    def column(tool: str, name: str) -> list[float]:
        return [figures[name] for figures in rounds[tool]]

    rows = [["", "requests/s", "lost, %", "p99 latency, ms", "rise, %"]]
    for tool in rounds:
        rows.append([tool])
        for name, digits, compare in ("requests/s", 0, percent_lost), ("p99 latency, ms", 2, percent_rise):
            change = compare(column(tool, name), column("untraced", name)).text() if tool != "untraced" else "-"
            rows[-1] += [mean_of(column(tool, name)).text(digits), change]
    print_table(f"Means of {len(rounds['untraced'])} rounds, with 95% intervals", rows)

    rows = [["", *rounds]]
    for name in {name: None for results in rounds.values() for name in results[0]}:
        rows.append([name, *(f"{middle(tool, name):,.2f}" if name in rounds[tool][0] else "-" for tool in rounds)])
    print_table(f"Medians of {len(rounds['untraced'])} rounds", rows)

    targets = Targets()
    if "explain" in rounds:
        targets.at_most("throughput lost to explain, %", -median(changes("explain", "requests/s")), 3)
    if "attach" in rounds:
        targets.at_most("throughput lost to attach, %", -median(changes("attach", "requests/s")), 3)
        for call in BYSTANDER_CALLS:
            targets.at_most(f"rise in {call} p99, %", median(changes("attach", f"bystander's {call} p99, us")), 10)
        targets.at_most("attach, s", middle("attach", "attach, s"), 1)
        targets.at_most("detach, s", middle("attach", "detach and report, s"), 0.5)
        memory = middle("attach", "tracer's RSS, MiB") + middle("attach", "tracer's maps, MiB")
        targets.at_most("RSS and maps, MiB", memory, 100)
    return targets.status


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench redis", description=__doc__)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--requests", type=int, default=500_000, help="in each round")
    options = parser.parse_args()

    rounds: dict[str, list[Figures]] = defaultdict(list)
    with ExitStack() as scope:
        bystander = scope.enter_context(Child(PROGRAMS / "bystander"))
        plain = start_server(scope, under_heaptrack=False)
        servers = dict.fromkeys(["untraced", *options.tools], plain)
        pace = load(plain, 5 * KEYS)["requests/s"]  # from here on, nearly every SET replaces a value
        if "heaptrack" in servers:
            servers["heaptrack"] = start_server(scope, under_heaptrack=True)
            load(servers["heaptrack"], 5 * KEYS)
        explain_seconds = max(EXPLAIN_SECONDS, round(2 * options.requests / pace))
        for tool in alternating(list(servers), options.rounds):
            requests = options.requests // MEMLEAK_SLOWDOWN if tool == "memleak" else options.requests
            rounds[tool].append(run_round(tool, servers[tool], bystander, requests, explain_seconds))
    return report(rounds)


if __name__ == "__main__":
    raise SystemExit(main())
