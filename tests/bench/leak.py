"""Whether `heaptap attach`, with its defaults, names the leak of a busy service, and what that costs the service.

The truth is what leaky_service prints each second. It runs untraced for a few seconds before and after.
"""
import argparse
from statistics import mean

from harness import MIB, PATIENCE_SECONDS, PROGRAMS, Child, Targets, print_table
from tracers import Heaptap, Json, sum_over

PRELOADS = {"glibc": "", "jemalloc": "libjemalloc.so.2"}
UNTRACED_SECONDS = 4
REQUESTS, LEAKED, SHARE = range(3)  # the columns that the service prints

# From leaky_service.c.
LEAK = "remember_visitor"
INNOCENT = ["handle_request", "refresh_cache", "rebuild_index"]
MEAN_SIZE = 64 + 447 / 2
BLOCKS_A_REQUEST = {"handle_request": 1, "refresh_cache": 1 / 20, LEAK: 1 / 100}
PILE_SECONDS = range(15, 25)


def true_allocated(seconds: list[list[float]], traced: range) -> dict[str, float]:
    requests = sum(seconds[second][REQUESTS] for second in traced)
    piled = sum(seconds[second][REQUESTS] for second in traced if second in PILE_SECONDS) / 50
    truth = {function: requests * blocks * MEAN_SIZE for function, blocks in BLOCKS_A_REQUEST.items()}
    return truth | {"rebuild_index": min(piled, 100_000) * 1000}


def judge(title: str, heap: Json, seconds: list[list[float]], traced: range, targets: Targets) -> None:
    allocated = true_allocated(seconds, traced)
    leak_rate = mean(seconds[second][LEAKED] for second in traced)
    growth = {function: sum_over(heap, function, "growth_bytes_per_second") for function in [LEAK, *INNOCENT]}
    # The first second fills the cache, and the last traced one may reach into the next.
    untraced_share = mean(line[SHARE] for line in seconds[1 : traced.start - 1] + seconds[traced.stop + 1 :])
    shares = [seconds[second][SHARE] for second in traced]

    rows = [["", "growth KiB/s", "true", "allocated MiB", "true", "live MiB", "unknown fate MiB"]]
    for function, rate in growth.items():
        rates = rate, leak_rate if function == LEAK else 0
        sizes = [sum_over(heap, function, field) for field in ("allocated_bytes", "live_bytes", "unknown_fate_bytes")]
        sizes.insert(1, allocated[function])
        rows.append([function, *(f"{n / 1024:,.0f}" for n in rates), *(f"{n / MIB:,.1f}" for n in sizes)])
    print_table(title, rows)
    print(f"  caveats {heap['caveats']}, coverage {heap['coverage_ratio']}, overhead {heap['overhead_ratio']}")
    print(f"  allocator's share: untraced {untraced_share:.1%}, traced {mean(shares):.1%}, at worst {max(shares):.1%}")

    rivals = [site["growth_bytes_per_second"] or 0 for site in heap["sites"] if LEAK not in site["functions"]]
    targets.at_most("the leak's rank by growth", 1 + sum(rate >= growth[LEAK] for rate in rivals), 1)
    targets.at_most("error in its growth, %", 100 * abs(growth[LEAK] / leak_rate - 1), 25)
    targets.at_most("next site's growth, % of the leak", 100 * max(growth[name] for name in INNOCENT) / leak_rate, 25)
    if traced.stop > PILE_SECONDS.stop + 1:
        shown = sum_over(heap, "rebuild_index", "live_bytes")
        targets.at_most("freed pile shown as live, %", 100 * shown / allocated["rebuild_index"], 10)
    else:
        print("  The trace ended before rebuild_index had freed its pile, so its growth is real.")
    targets.at_most("error in bytes allocated, %", 100 * abs(heap["allocated_bytes"] / sum(allocated.values()) - 1), 15)
    targets.at_most("rise in the allocator's share, points", 100 * (mean(shares) - untraced_share), 2.5)


def measure(allocator: str, duration: int, options: list[str], targets: Targets) -> None:
    with Child(PROGRAMS / "leaky_service", 10**6, environment={"LD_PRELOAD": PRELOADS[allocator]}) as service:

        def wait_for_second(second: int) -> None:
            service.wait_until(lambda: len(service.figures()) >= second, f"second {second}", pause=0.05)

        wait_for_second(UNTRACED_SECONDS)
        with Heaptap(service.pid, "-d", f"{duration}s", *options) as heaptap:
            first = round(UNTRACED_SECONDS + heaptap.attach_seconds)
            heaptap.finish(duration + PATIENCE_SECONDS)
            heap = heaptap.result()
        if heap["allocator"] != allocator:
            raise SystemExit(f"heaptap traced {heap['allocator']}, not {allocator}")
        wait_for_second(first + duration + UNTRACED_SECONDS)
        judge(f"{allocator}, {duration} s", heap, service.figures(), range(first, first + duration), targets)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench leak", description=__doc__)
    parser.add_argument("seconds", nargs="?", type=int, default=60)
    parser.add_argument("--allocators", nargs="+", choices=PRELOADS, default=list(PRELOADS))
    parser.add_argument("--options", nargs=argparse.REMAINDER, default=[], help="the rest goes to heaptap attach")
    arguments = parser.parse_args()
    targets = Targets()
    for allocator in arguments.allocators:
        measure(allocator, arguments.seconds, arguments.options, targets)
    return targets.status


if __name__ == "__main__":
    raise SystemExit(main())
