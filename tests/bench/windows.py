"""What the windows of a budget cost a server, seen from outside: its pace in them against its pace just around them.

The speed of a shared machine drifts from second to second, which blurs whole rounds but hardly such neighbours.
"""
import os
import re
import subprocess
import threading
import time
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, Self

READING_SECONDS = 0.01
MARGIN_READINGS = 4  # on each side of a window, for placing and removing probes
NEIGHBOUR_READINGS = 15
PROLOGUE_BYTES = 32


class Reading(NamedTuple):
    seconds: float
    writes: int
    probed: bool


def address_of_malloc(pid: int, library: Path) -> int:
    symbols = subprocess.check_output(["nm", "--dynamic", library], text=True).splitlines()
    offset = next(line.split()[0] for line in symbols if line.endswith(" malloc"))
    mappings = Path(f"/proc/{pid}/maps").read_text().splitlines()
    start = next(line.split("-")[0] for line in mappings if line.endswith(library.resolve().name))
    return int(start, 16) + int(offset, 16)


def writes_missed(readings: Sequence[Reading], first: int, last: int) -> float:
    """From reading `first` to `last`, at the pace of their neighbours."""
    before = readings[max(first - NEIGHBOUR_READINGS, 0)]
    after = readings[min(last + NEIGHBOUR_READINGS, len(readings) - 1)]
    writes, seconds = readings[last].writes - readings[first].writes, readings[last].seconds - readings[first].seconds
    return seconds * (after.writes - before.writes - writes) / (after.seconds - before.seconds - seconds) - writes


class WindowWatch:
    """Within a `with` block, reads how many writes a process has made, and whether its malloc holds a breakpoint.

    Make it while the process is untraced.
    """

    def __init__(self, pid: int, library: Path) -> None:
        self._process = Path(f"/proc/{pid}")
        self._malloc = address_of_malloc(pid, library)
        self._unprobed = self._read("mem", PROLOGUE_BYTES, self._malloc)
        self._readings: list[Reading] = []
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _read(self, name: str, size: int, offset: int = 0) -> bytes:
        with open(self._process / name, "rb", buffering=0) as file:
            return os.pread(file.fileno(), size, offset)

    def _watch(self) -> None:
        while not self._stop.wait(READING_SECONDS):
            writes = int(re.findall(rb"syscw: (\d+)", self._read("io", 512))[0])
            probed = self._read("mem", PROLOGUE_BYTES, self._malloc) != self._unprobed
            self._readings.append(Reading(time.monotonic(), writes, probed))

    def share_lost(self) -> float | None:
        """None unless probes came and went."""
        readings = self._readings

        def near_probes(index: int) -> bool:
            return any(each.probed for each in readings[max(index - MARGIN_READINGS, 0) : index + MARGIN_READINGS + 1])

        windows = [list(indices) for near, indices in groupby(range(len(readings)), near_probes) if near]
        if len(windows) < 2:
            return None
        missed = sum(writes_missed(readings, window[0], window[-1]) for window in windows)
        return missed / (readings[-1].writes - readings[0].writes + missed)
