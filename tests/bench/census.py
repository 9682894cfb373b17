"""How long a census takes, against merely reading the same pages through /proc/PID/mem.

The heaps are those of tests/programs/census/many_blocks. Each time is the median of rounds that are taken in turns.
"""
import argparse
import os
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from harness import HEAPTAP, MIB, PROGRAMS, Child, Targets, add_other_build, alternating, print_table

SHAPES = ["list", "table", "maze"]
PIECE_BYTES = 128 << 10


def read_every_page(pid: int) -> None:
    piece = [bytearray(PIECE_BYTES)]
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", Path(f"/proc/{pid}/maps").read_text(), re.M):
            for address in range(int(start, 16), int(end, 16), PIECE_BYTES):
                os.preadv(memory.fileno(), piece, address)


def take_census(heaptap: Path, pid: int, *options: str) -> None:
    subprocess.run([heaptap, "census", str(pid), *options], check=True, stdout=subprocess.DEVNULL)


def measure(shape: str, arguments: argparse.Namespace) -> dict[str, float]:
    with Child(PROGRAMS / "many_blocks", arguments.blocks, shape) as heap:
        heap.wait_for("ready")
        jobs: dict[str, Callable[[], None]] = {
            "read": partial(read_every_page, heap.pid),
            # With no room for tables of blocks, a census only walks the allocator's.
            "walk": partial(take_census, HEAPTAP, heap.pid, "--memory-limit", "1"),
            "census": partial(take_census, HEAPTAP, heap.pid),
            "sample": partial(take_census, HEAPTAP, heap.pid, "--memory-limit", str(64 * MIB)),
        }
        if arguments.against:
            jobs["other"] = partial(take_census, arguments.against, heap.pid)
        times: dict[str, list[float]] = defaultdict(list)
        for job in alternating(list(jobs), arguments.rounds):
            start = time.monotonic()
            jobs[job]()
            times[job].append(time.monotonic() - start)
    return {job: median(seconds) for job, seconds in times.items()}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench census", description=__doc__)
    parser.add_argument("--blocks", type=int, default=10_000_000)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--rounds", type=int, default=7)
    add_other_build(parser)
    arguments = parser.parse_args()
    results = {shape: measure(shape, arguments) for shape in arguments.shapes}
    rows = [[shape, *(f"{seconds:.3f}" for seconds in times.values())] for shape, times in results.items()]
    print_table(f"{arguments.blocks:,} blocks, in seconds", [["", *results[arguments.shapes[0]]], *rows])
    targets = Targets()
    for shape, times in results.items():
        targets.at_most(f"{shape}: walk / read", times["walk"] / times["read"], 1)
        if arguments.against:
            targets.at_most(f"{shape}: census / the other build's", times["census"] / times["other"], 0.5)
    return targets.status


if __name__ == "__main__":
    raise SystemExit(main())
