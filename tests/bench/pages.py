"""The cost of a page fault under `heaptap attach --pages --no-heap`, and how many of the bytes it attributes.

One process touches 256 MiB a round. In turn it is untraced, traced afresh, and unselected while heaptap traces another.
"""
import argparse
from statistics import median

from harness import MIB, PROGRAMS, Child, Targets, alternating, print_table
from tracers import Heaptap, sum_over

ROUND_BYTES = 256 * MIB


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench pages", description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds

    times: dict[str, list[float]] = {"untraced": [], "heaptap": [], "unselected": []}
    errors = []
    with Child(PROGRAMS / "page_faults") as workload, Child(PROGRAMS / "page_faults") as other:
        workload.ask()
        for tool in alternating(list(times), rounds):
            if tool == "untraced":
                times[tool] += workload.ask()
                continue
            if tool == "unselected":
                with Heaptap(other.pid, "--pages", "--no-heap"):
                    times[tool] += workload.ask()
                continue
            with Heaptap(workload.pid, "--pages", "--no-heap") as heaptap:
                times[tool] += workload.ask()
                heaptap.interrupt()
                errors.append(abs(sum_over(heaptap.result("pages"), "touch_pages", "faulted_bytes") / ROUND_BYTES - 1))

    rows = [[tool, f"{median(ns):,.0f}", f"{min(ns):,.0f}-{max(ns):,.0f}"] for tool, ns in times.items()]
    print_table(f"Medians of {rounds} rounds", [["", "ns/fault", "range"], *rows])
    targets = Targets()
    targets.at_most("rise in a fault's cost, %", 100 * (median(times["heaptap"]) / median(times["untraced"]) - 1), 10)
    targets.at_most("worst error in the bytes attributed, %", 100 * max(errors), 10)
    return targets.status


if __name__ == "__main__":
    raise SystemExit(main())
