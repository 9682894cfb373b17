"""What a malloc/free pair costs in exact mode under 30 frames of Python, against 30 native frames."""
import argparse
from contextlib import ExitStack
from statistics import median

from harness import PROGRAMS, Child, Targets, alternating, print_table
from tracers import Heaptap

FRAMES = 30
SCRIPT = """
import sys, time
def descend(depth):
    if depth > 2:
        return descend(depth - 1)
    start = time.perf_counter_ns()
    for _ in range(50_000):
        bytes(1000)
    return (time.perf_counter_ns() - start) / 50_000
for _ in sys.stdin:
    print(descend(int(sys.argv[1])), flush=True)
"""


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench python_frames", description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    commands = {"native": [str(PROGRAMS / "churn"), str(FRAMES), "1"], "Python": ["/usr/bin/python3", "-c", SCRIPT, str(FRAMES)]}
    times: dict[str, list[float]] = {f"{name}{state}": [] for name in commands for state in ("", " traced")}
    with ExitStack() as scope:
        workloads = {name: scope.enter_context(Child(*commands[name.split()[0]])) for name in times}
        for name, workload in workloads.items():
            workload.ask()
            if name.endswith("traced"):
                scope.enter_context(Heaptap(workload.pid, "--exact"))
                workload.ask()
        for name in alternating(list(times), options.rounds):
            times[name] += workloads[name].ask()
    added = {name: median(times[f"{name} traced"]) - median(times[name]) for name in commands}
    rows = [[name, f"{median(times[name]):,.0f}", f"{added[name]:,.0f}"] for name in commands]
    print_table(f"{FRAMES} frames, medians of {options.rounds} rounds", [["", "untraced ns/pair", "added"], *rows])
    targets = Targets()
    targets.at_most("Python / native", added["Python"] / added["native"], 2)
    return targets.status


if __name__ == "__main__":
    raise SystemExit(main())
