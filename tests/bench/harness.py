"""What the benchmarks share: child processes, alternating rounds, tables and targets."""
import argparse
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

BUILD = Path(__file__).resolve().parents[2] / "build"
HEAPTAP = BUILD / "heaptap"
PROGRAMS = BUILD / "tests/programs"
MIB = 1 << 20
PATIENCE_SECONDS = 120

T = TypeVar("T")
Word = str | int | Path


class Child:
    """A process with a pipe for its input, and both outputs in one file. Killed at the end of a `with` block."""

    def __init__(self, *command: Word, environment: Mapping[str, str] = {}) -> None:
        self._output = tempfile.TemporaryFile("ab+")
        self._process = subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, **environment},
            stdin=subprocess.PIPE,
            stdout=self._output,
            stderr=self._output,
            bufsize=0,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs inherit it ignored
        )
        self.name = Path(str(command[0])).name
        self.pid = self._process.pid

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
            self._process.wait()
        self._output.close()

    def output(self) -> str:
        file = self._output.fileno()
        return os.pread(file, os.fstat(file).st_size, 0).decode(errors="replace")

    def figures(self) -> list[list[float]]:
        """The lines of output that hold nothing but numbers."""
        return [[float(word) for word in line.split()] for line in re.findall(r"^\d[\d. ]*\n", self.output(), re.M)]

    def wait_until(self, condition: Callable[[], bool], what: str, pause: float = 0.005) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            ended = self._process.poll() is not None
            if condition():
                return
            if ended or time.monotonic() > deadline:
                raise SystemExit(f"{self.name} never printed {what}. Its output:\n{self.output()}")
            time.sleep(pause)

    def wait_for(self, text: str) -> None:
        self.wait_until(lambda: text in self.output(), repr(text))

    def send(self, line: str = "") -> None:
        assert self._process.stdin
        self._process.stdin.write(f"{line}\n".encode())

    def ask(self, line: str = "") -> list[float]:
        """Sends a line, and returns the numbers that answer it."""
        answered = len(self.figures())
        self.send(line)
        self.wait_until(lambda: len(self.figures()) > answered, "an answer", pause=0.03)
        return self.figures()[answered]

    def finish(self, patience: float = PATIENCE_SECONDS) -> None:
        """Closes the input, and waits for success."""
        self._process.communicate(timeout=patience)
        if self._process.returncode:
            raise SystemExit(f"{self.name} ended with status {self._process.returncode}. Its output:\n{self.output()}")

    def interrupt(self) -> None:
        self._process.send_signal(signal.SIGINT)
        self.finish()


def add_other_build(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--against", type=Path, metavar="HEAPTAP", help="another build to take turns with, such as a release")


def alternating(contenders: Sequence[T], rounds: int) -> Iterator[T]:
    """Each contender once a round, in an order that turns, so that none always runs first or after the same other."""
    for number in range(rounds):
        yield from reversed(contenders) if number % 2 else contenders


def print_table(title: str, rows: Sequence[Sequence[str]]) -> None:
    widths = [max(len(cell) for cell in column) for column in zip(*rows, strict=True)]
    print(f"\n{title}")
    for name, *cells in rows:
        print(f"  {name:{widths[0]}}", *(cell.rjust(width) for cell, width in zip(cells, widths[1:])), sep="  ")


class Targets:
    """Prints each figure beside its limit. A benchmark exits with `status`."""

    def __init__(self) -> None:
        self.status = 0

    def at_most(self, what: str, value: float | None, limit: float) -> None:
        met = value is not None and value <= limit
        shown = "not measured" if value is None else f"{value:.3g}"
        print(f"  {'met   ' if met else 'MISSED'}  {what}: {shown}, at most {limit:g}", flush=True)
        self.status |= not met
