"""What the hooks of `attach --kernel` and of `explain` cost a process that was not selected.

A small C program times system calls, messages through a socket and page faults by its own clock, in alternating rounds: with
nothing attached, and while a tool follows a service whose heap leaks slowly.
"""
import argparse
import time
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from statistics import median

from harness import HEAPTAP, PROGRAMS, Child, Targets, add_other_build, alternating, print_table
from tracers import KernelMemleak

KINDS = ["open and close", "socket message", "page fault"]
OTHER = "explain, other build"
TOOLS = {"attach --kernel": ["attach", "--kernel", "--no-heap"], "explain": ["explain", "-d", "1h"]}
SETTLING_SECONDS = 8  # by then explain has seen what grows, and has put in the hooks for that


def started(tool: str, selected: int, other_build: Path) -> AbstractContextManager[object]:
    if tool == "none":
        return nullcontext()
    if tool == "memleak":
        return KernelMemleak()
    heaptap = Child(other_build, *TOOLS["explain"], selected) if tool == OTHER else Child(HEAPTAP, *TOOLS[tool], selected)
    heaptap.wait_for("heaptap: tracing")
    if tool.startswith("explain"):
        time.sleep(SETTLING_SECONDS)
    return heaptap


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench bystander", description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--memleak", action="store_true", help="also time BCC's memleak, which traces the whole system")
    add_other_build(parser)
    options = parser.parse_args()
    tools = [*TOOLS, *([OTHER] if options.against else []), *(["memleak"] if options.memleak else [])]
    times: dict[str, list[list[float]]] = {tool: [] for tool in ["none", *tools]}
    with Child(PROGRAMS / "crowded", "blocks", 1000) as leaking, Child(PROGRAMS / "system_work") as bystander:
        for tool in alternating(list(times), options.rounds):
            with started(tool, leaking.pid, options.against):
                times[tool].append(bystander.ask())

    def added(tool: str, kind: int) -> float:
        return median(own[kind] / plain[kind] - 1 for own, plain in zip(times[tool], times["none"]))

    rows = [["", "ns", *tools]]
    for kind, name in enumerate(KINDS):
        plain = median(each[kind] for each in times["none"])
        rows.append([name, f"{plain:,.0f}", *(f"{added(tool, kind):+.1%}" for tool in tools)])
    print_table(f"An unselected process, medians of {options.rounds} rounds", rows)
    targets = Targets()
    for kind, name in enumerate(KINDS):
        targets.at_most(f"{name}, added by --kernel", added("attach --kernel", kind), 0.02)
    targets.at_most("page fault, added by explain", added("explain", KINDS.index("page fault")), 0.01)
    return targets.status


if __name__ == "__main__":
    raise SystemExit(main())
