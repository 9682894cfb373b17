"""What `attach` and `explain` cost a service that makes a million allocator calls a second, by the service's own clock.

Each round starts leaky_service afresh, and counts its requests in the seconds from the tool's start to its exit. All
that they lack is charged to the duration that was asked for, so attaching and reporting count too.
"""
import argparse
from collections import defaultdict
from statistics import mean

from harness import PATIENCE_SECONDS, PROGRAMS, Child, Targets, alternating, print_table
from intervals import Interval, mean_of
from leak import PRELOADS, REQUESTS
from tracers import Heaptap

LIMITS = {"attach": 2, "explain": 1}  # in percent
WARM_UP_SECONDS = 2
SPARE_SECONDS = 3  # the untraced round must cover a tool's start and exit too


def run_round(tool: str, allocator: str, duration: int, options: list[str]) -> list[float]:
    """The requests of each second."""
    with Child(PROGRAMS / "leaky_service", 10**6, environment={"LD_PRELOAD": PRELOADS[allocator]}) as service:

        def wait_for_second(second: int) -> None:
            while len(service.figures()) < second:
                printed = len(service.figures())
                service.wait_until(lambda: len(service.figures()) > printed, "another second", pause=0.05)

        wait_for_second(WARM_UP_SECONDS)
        if tool == "untraced":
            wait_for_second(WARM_UP_SECONDS + duration + SPARE_SECONDS)
        else:
            with Heaptap(service.pid, "-d", f"{duration}s", *options, command=tool) as heaptap:
                heaptap.finish(duration + PATIENCE_SECONDS)
            wait_for_second(len(service.figures()) + 1)
        return [second[REQUESTS] for second in service.figures()[WARM_UP_SECONDS:]]


def percent_of_time_lost(traced: list[float], untraced: list[float], duration: int) -> float:
    return 100 * (len(traced) - sum(traced) / mean(untraced[: len(traced)])) / duration


def measure(allocator: str, arguments: argparse.Namespace, targets: Targets) -> None:
    rounds: dict[str, list[list[float]]] = defaultdict(list)
    for tool in alternating([arguments.tools[0], "untraced", *arguments.tools[1:]], arguments.rounds):
        rounds[tool].append(run_round(tool, allocator, arguments.seconds, arguments.options))

    costs: dict[str, Interval] = {}
    for tool in arguments.tools:
        pairs = zip(rounds[tool], rounds["untraced"], strict=True)
        costs[tool] = mean_of([percent_of_time_lost(traced, plain, arguments.seconds) for traced, plain in pairs])
    rows = [["", "requests/s", "throughput lost, %"]]
    for tool, seconds in rounds.items():
        pace = mean_of([mean(requests) for requests in seconds])
        rows.append([tool, pace.text(0), costs[tool].text(2) if tool in costs else "-"])
    print_table(f"{allocator}: means of {arguments.rounds} rounds of {arguments.seconds} s, with 95% intervals", rows)
    for tool, cost in costs.items():
        targets.at_most(f"{tool}, upper end of the interval, %", cost.high, LIMITS[tool])


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench overhead", description=__doc__)
    parser.add_argument("--tools", nargs="+", choices=LIMITS, default=list(LIMITS))
    parser.add_argument("--allocators", nargs="+", choices=PRELOADS, default=["glibc"])
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--seconds", type=int, default=30, help="in each round")
    parser.add_argument("--options", nargs=argparse.REMAINDER, default=[], help="the rest goes to heaptap")
    arguments = parser.parse_args()
    targets = Targets()
    for allocator in arguments.allocators:
        measure(allocator, arguments, targets)
    return targets.status


if __name__ == "__main__":
    raise SystemExit(main())
