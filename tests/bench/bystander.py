"""What the hooks of `attach --kernel` and of `explain` cost a process that was not selected.

A small C program times system calls, messages through a socket and page faults by its own clock, in alternating rounds: with
nothing attached, and while a tool follows an idle process.
"""
import argparse
from contextlib import AbstractContextManager, nullcontext
from statistics import median

from harness import BUILD, PROGRAMS, Child, Targets, alternating, print_table
from tracers import KernelMemleak

KINDS = ["open and close", "socket message", "page fault"]
TOOLS = {"attach --kernel": ["attach", "--kernel", "--no-heap"], "explain": ["explain", "-d", "1h"]}


def started(tool: str, selected: int) -> AbstractContextManager[object]:
    if tool == "none":
        return nullcontext()
    if tool == "memleak":
        return KernelMemleak()
    heaptap = Child(BUILD / "heaptap", *TOOLS[tool], selected)
    heaptap.wait_for("heaptap: tracing")
    return heaptap


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench bystander", description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--memleak", action="store_true", help="also time BCC's memleak, which traces the whole system")
    options = parser.parse_args()
    tools = [*TOOLS, *(["memleak"] if options.memleak else [])]
    times: dict[str, list[list[float]]] = {tool: [] for tool in ["none", *tools]}
    with Child("cat") as idle, Child(PROGRAMS / "system_work") as bystander:
        for tool in alternating(list(times), options.rounds):
            with started(tool, idle.pid):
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
    return targets.status


if __name__ == "__main__":
    raise SystemExit(main())
