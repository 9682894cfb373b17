"""What a census costs a busy process on another core, by that process's own count of its work.

The process replaces random blocks of its heap without pause. In alternating rounds the other core is idle, runs censuses of it
back to back, or merely streams through memory of its own, which shows what sharing a cache costs.
"""
import argparse
import os
from statistics import median

from harness import BUILD, PROGRAMS, Child, Targets, alternating, print_table

NEIGHBOUR = "echo started; exec dd if=/dev/zero of=/dev/null bs=256M"


def work_done(target: Child, milliseconds: int) -> float:
    return target.ask(f"work {milliseconds}")[0]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench census_cost", description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--blocks", type=int, default=2_000_000)
    parser.add_argument("--milliseconds", type=int, default=1000, help="of each round")
    options = parser.parse_args()
    own_core, other_core = sorted(os.sched_getaffinity(0))[:2]

    work: dict[str, list[float]] = {"alone": [], "census": [], "neighbour": []}
    with Child("taskset", "-c", own_core, PROGRAMS / "estate") as target:
        os.sched_setaffinity(0, {other_core})
        target.ask(f"order {options.blocks}")
        work_done(target, options.milliseconds)
        loop = f'echo started; while "$0" census {target.pid} >/dev/null; do :; done; echo failed'
        for mode in alternating(list(work), options.rounds):
            if mode == "alone":
                work[mode].append(work_done(target, options.milliseconds))
                continue
            with Child("sh", "-c", loop if mode == "census" else NEIGHBOUR, BUILD / "heaptap") as censuses:
                censuses.wait_for("started")
                work[mode].append(work_done(target, options.milliseconds))
                if "failed" in censuses.output():
                    raise SystemExit(censuses.output())

    def loss(mode: str) -> float:
        return median(1 - beside / alone for alone, beside in zip(work["alone"], work[mode], strict=True))

    rows = [[mode, f"{median(done):,.0f}", f"{min(done):,.0f}-{max(done):,.0f}", f"{loss(mode):.1%}"] for mode, done in work.items()]
    print_table(f"Medians of {options.rounds} rounds", [["", "blocks replaced", "range", "lost"], *rows])
    targets = Targets()
    targets.at_most("work lost during a census, %", 100 * loss("census"), 2)
    return targets.status


if __name__ == "__main__":
    raise SystemExit(main())
