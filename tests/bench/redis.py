"""What tracing costs Redis under redis-benchmark, and a process beside it that nobody traces.

One server takes rounds of SET commands, and each tool attaches afresh for each of its rounds.
"""
import argparse
import csv
import socket
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from harness import MIB, PROGRAMS, Child, Targets, alternating, print_table
from tracers import Heaptap, Memleak
from usage import bpf_map_bytes, cpu_seconds, rss_bytes, with_children
from windows import WindowWatch

JEMALLOC = Path("/usr/lib/x86_64-linux-gnu/libjemalloc.so.2")
LOOPBACK = "127.0.0.1"
KEYS = 20_000
TOOLS = ["heaptap", "memleak"]
BYSTANDER_CALLS = ["fork", "mmap of data", "mmap of code"]
Figures = dict[str, float]


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


def load(server: Child, port: int, requests: int) -> Figures:
    command = f"redis-benchmark -h {LOOPBACK} -p {port} -t set -r {KEYS} -d 64 -n {requests} --csv"
    before = cpu_seconds([server.pid])
    result = next(csv.DictReader(subprocess.check_output(command.split(), text=True).splitlines()))
    return {
        "requests/s": float(result["rps"]),
        "p99 latency, ms": float(result["p99_latency_ms"]),
        "server's CPU a request, us": (cpu_seconds([server.pid]) - before) * 1e6 / requests,
    }


def run_round(tool: str, server: Child, port: int, bystander: Child, requests: int) -> Figures:
    watch = WindowWatch(server.pid, JEMALLOC)  # in every round, so that its own cost cancels
    with ExitStack() as scope:
        tracer: Child | None = None
        if tool == "heaptap":
            tracer = scope.enter_context(Heaptap(server.pid))
        elif tool == "memleak":
            tracer = scope.enter_context(Memleak(server.pid, JEMALLOC, interval_seconds=5))
        pids = with_children(tracer.pid) if tracer else []
        before = cpu_seconds(pids)
        bystander.send()
        with watch:
            figures = load(server, port, requests)
        for call, microseconds in zip(BYSTANDER_CALLS, bystander.ask(), strict=True):
            figures[f"bystander's {call} p99, us"] = microseconds
        if (share := watch.share_lost()) is not None:
            figures["throughput lost in windows, %"] = 100 * share
        if tracer:
            seconds = requests / figures["requests/s"]
            figures["tracer's CPU, %"] = 100 * (cpu_seconds(pids) - before) / seconds
            figures["tracer's RSS, MiB"] = rss_bytes(pids) / MIB
            figures["tracer's maps, MiB"] = bpf_map_bytes(pids) / MIB
        if isinstance(tracer, Heaptap):
            start = time.monotonic()
            tracer.interrupt()
            figures["attach, s"] = tracer.attach_seconds
            figures["detach and report, s"] = time.monotonic() - start
            heap = tracer.result()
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

    def loss(tool: str) -> str:
        rates = changes(tool, "requests/s")
        return f"{-median(rates):.1f} ({-max(rates):.1f} to {-min(rates):.1f})" if tool != "untraced" else "-"

    rows = [["", *rounds], ["throughput lost, %", *map(loss, rounds)]]
    for name in {name: None for results in rounds.values() for name in results[0]}:
        rows.append([name, *(f"{middle(tool, name):,.2f}" if name in rounds[tool][0] else "-" for tool in rounds)])
    print_table(f"Medians of {len(rounds['untraced'])} rounds", rows)

    targets = Targets()
    if "heaptap" in rounds:
        targets.at_most("throughput lost, %", -median(changes("heaptap", "requests/s")), 3)
        for call in BYSTANDER_CALLS:
            targets.at_most(f"rise in {call} p99, %", median(changes("heaptap", f"bystander's {call} p99, us")), 10)
        targets.at_most("attach, s", middle("heaptap", "attach, s"), 1)
        targets.at_most("detach, s", middle("heaptap", "detach and report, s"), 0.5)
        memory = middle("heaptap", "tracer's RSS, MiB") + middle("heaptap", "tracer's maps, MiB")
        targets.at_most("RSS and maps, MiB", memory, 100)
    return targets.status


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench redis", description=__doc__)
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=TOOLS)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--requests", type=int, default=500_000, help="in each round")
    options = parser.parse_args()

    port = free_port()
    rounds: dict[str, list[Figures]] = defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as folder,
        Child("redis-server", "--bind", LOOPBACK, "--port", port, "--save", "", "--dir", folder) as server,
        Child(PROGRAMS / "bystander") as bystander,
    ):
        server.wait_for("Ready to accept connections")
        load(server, port, 5 * KEYS)  # from here on, nearly every SET replaces a value
        for tool in alternating(["untraced", *options.tools], options.rounds):
            rounds[tool].append(run_round(tool, server, port, bystander, options.requests))
    return report(rounds)


if __name__ == "__main__":
    raise SystemExit(main())
