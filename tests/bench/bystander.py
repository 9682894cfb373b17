"""What the hooks of `attach --kernel` and of `explain` cost a process that was not selected.

A small C program times system calls, messages through a socket and page faults by its own clock, in alternating rounds: with
nothing attached, and while a tool follows an idle process.
"""
import argparse
import subprocess
from contextlib import ExitStack
from statistics import median

from harness import BUILD, PROGRAMS, Child, Targets, alternating, print_table

KINDS = ["open and close", "socket message", "page fault"]
TOOLS = {"none": [], "attach --kernel": ["attach", "--kernel", "--no-heap"], "explain": ["explain", "-d", "1h"]}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench bystander", description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    times: dict[str, list[list[float]]] = {tool: [] for tool in TOOLS}
    with ExitStack() as scope:
        idle = scope.enter_context(Child("cat"))
        bystander = scope.enter_context(Child(PROGRAMS / "system_work"))
        for tool in alternating(list(TOOLS), options.rounds):
            if tool == "none":
                times[tool].append(bystander.ask())
                continue
            command = [str(BUILD / "heaptap"), *TOOLS[tool], str(idle.pid)]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as heaptap:
                assert heaptap.stderr and heaptap.stderr.readline().startswith(b"heaptap: tracing")
                times[tool].append(bystander.ask())
                heaptap.terminate()

    def added(tool: str, kind: int) -> float:
        return median(own[kind] / plain[kind] - 1 for own, plain in zip(times[tool], times["none"]))

    rows = [["", "ns", *list(TOOLS)[1:]]]
    for kind, name in enumerate(KINDS):
        plain = median(each[kind] for each in times["none"])
        rows.append([name, f"{plain:,.0f}", *(f"{added(tool, kind):+.1%}" for tool in list(TOOLS)[1:])])
    print_table(f"An unselected process, medians of {options.rounds} rounds", rows)
    targets = Targets()
    for kind, name in enumerate(KINDS):
        targets.at_most(f"{name}, added by --kernel", added("attach --kernel", kind), 0.02)
    return targets.status


if __name__ == "__main__":
    raise SystemExit(main())
