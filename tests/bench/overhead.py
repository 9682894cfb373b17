"""What `attach` and `explain` cost a busy service, by the service's own clock, and what they say that they cost.

Each round starts the service afresh, and counts its requests in the seconds from the tool's start to its exit. All
that they lack is charged to the duration that was asked for, so attaching and reporting count too.
"""
import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

from harness import HEAPTAP, PATIENCE_SECONDS, PROGRAMS, Child, Targets, add_other_build, alternating, print_table
from intervals import mean_of
from leak import PRELOADS
from services import filled_redis
from tracers import Heaptap

LIMITS = {"attach": 2, "explain": 1}  # in percent
WARM_UP_SECONDS = 2
SPARE_SECONDS = 3  # the untraced round must cover a tool's start and exit too


class Service(NamedTuple):
    pid: int
    clock: Child  # prints a line each second, with the number of requests first
    has_tail: bool  # whether their 99.9th percentile in microseconds comes next


class Tool(NamedTuple):
    command: str
    build: Path = HEAPTAP

    def name(self) -> str:
        return self.command if self.build == HEAPTAP else f"{self.command}, other build"


UNTRACED = Tool("untraced")


class Round(NamedTuple):
    requests: list[float]  # of each second
    tail: float | None  # the 99.9th percentile in the median second
    worst_tail: float | None
    stated_percent: float


@contextmanager
def million_calls(allocator: str) -> Iterator[Service]:
    with Child(PROGRAMS / "leaky_service", 10**6, environment={"LD_PRELOAD": PRELOADS[allocator]}) as service:
        yield Service(service.pid, service, False)


@contextmanager
def maps_per_request() -> Iterator[Service]:
    with Child(PROGRAMS / "crowded", "maps", 10_000_000) as service:
        yield Service(service.pid, service, True)


@contextmanager
def redis() -> Iterator[Service]:
    with filled_redis(1 << 30) as (pid, port), Child(PROGRAMS / "redis_client", port) as client:
        yield Service(pid, client, True)


SERVICES: dict[str, Callable[[], AbstractContextManager[Service]]] = {
    "calls": lambda: million_calls("glibc"),
    "calls-jemalloc": lambda: million_calls("jemalloc"),
    "maps": maps_per_request,
    "redis": redis,
}


def run_round(tool: Tool, service: Service, duration: int, options: list[str]) -> Round:
    def wait_for_second(second: int) -> None:
        while (printed := len(service.clock.figures())) < second:
            service.clock.wait_until(lambda: len(service.clock.figures()) > printed, "another second", pause=0.05)

    wait_for_second(WARM_UP_SECONDS)
    stated = 0.0
    if tool == UNTRACED:
        wait_for_second(WARM_UP_SECONDS + duration + SPARE_SECONDS)
    else:
        with Heaptap(service.pid, "-d", f"{duration}s", *options, command=tool.command, build=tool.build) as heaptap:
            heaptap.finish(duration + PATIENCE_SECONDS)
            stated = heaptap.stated_cost()
        wait_for_second(len(service.clock.figures()) + 1)
    seconds = service.clock.figures()[WARM_UP_SECONDS:]
    tails = [second[1] for second in seconds if service.has_tail]
    return Round([second[0] for second in seconds], median(tails) if tails else None, max(tails, default=None), 100 * stated)


def percent_of_time_lost(traced: list[float], untraced: list[float], duration: int) -> float:
    return 100 * (len(traced) - sum(traced) / mean(untraced[: len(traced)])) / duration


def median_text(values: list[float | None]) -> str:
    known = [value for value in values if value is not None]
    return f"{median(known):,.0f}" if known else "-"


def measure(name: str, arguments: argparse.Namespace, targets: Targets) -> None:
    own = [Tool(command) for command in arguments.tools]
    others = [Tool(command, arguments.against) for command in arguments.tools if arguments.against]
    rounds: dict[Tool, list[Round]] = defaultdict(list)
    for tool in alternating([own[0], UNTRACED, *own[1:], *others], arguments.rounds):
        with SERVICES[name]() as service:
            rounds[tool].append(run_round(tool, service, arguments.seconds, arguments.options))

    pairs = {tool: list(zip(rounds[tool], rounds[UNTRACED], strict=True)) for tool in own + others}
    costs = {
        tool: mean_of([percent_of_time_lost(traced.requests, plain.requests, arguments.seconds) for traced, plain in both])
        for tool, both in pairs.items()
    }
    stated = {tool: mean(each.stated_percent for each in rounds[tool]) for tool in pairs}
    rows = [["", "requests/s", "throughput lost, %", "stated, %", "p99.9, us", "in the worst second"]]
    for tool, results in rounds.items():
        pace = mean_of([mean(each.requests) for each in results]).text(0)
        cost = [costs[tool].text(2), f"{stated[tool]:.2f}"] if tool in costs else ["-", "-"]
        tails = median_text([each.tail for each in results]), median_text([each.worst_tail for each in results])
        rows.append([tool.name(), pace, *cost, *tails])
    print_table(f"{name}: means of {arguments.rounds} rounds of {arguments.seconds} s, with 95% intervals", rows)
    for tool in own:
        targets.at_most(f"{tool.name()}, upper end of the interval, %", costs[tool].high, LIMITS[tool.command])
        targets.at_most(f"{tool.name()}, lower end over what it states", costs[tool].low / stated[tool], 2)
        if rises := [traced.tail / plain.tail for traced, plain in pairs[tool] if traced.tail and plain.tail]:
            targets.at_most(f"{tool.name()}, p99.9 over the untraced one", median(rises), 2)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench overhead", description=__doc__)
    parser.add_argument("--tools", nargs="+", choices=LIMITS, default=list(LIMITS))
    parser.add_argument("--services", nargs="+", choices=SERVICES, default=["calls", "maps", "redis"])
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--seconds", type=int, default=30, help="in each round")
    add_other_build(parser)
    parser.add_argument("--options", nargs=argparse.REMAINDER, default=[], help="the rest goes to heaptap")
    arguments = parser.parse_args()
    targets = Targets()
    for name in arguments.services:
        measure(name, arguments, targets)
    return targets.status


if __name__ == "__main__":
    raise SystemExit(main())
