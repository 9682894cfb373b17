#!/usr/bin/env python3
"""Replays each recording of this folder, and holds the answer against its truth in truths.json.

usage: score.py HEAPTAP

An answer is right; left open, if it is undecided or names less than it might; or wrong, if it states something false.
The exit status is 1 if one is wrong, or is left open without `"open": true` in its truth.
"""
import collections
import concurrent.futures
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator

HERE = Path(__file__).resolve().parent
RIGHT, OPEN, WRONG = "right", "left open", "wrong"
MAX_ERROR_OF_RATE = 0.25
Json = dict[str, Any]


def growth_of(finding: Json) -> float:
    return float(finding["growth_bytes_per_second"] or 0)


def faults_of_growth(truth: Json, snapshot: Json, text: str) -> Iterator[tuple[str, str]]:
    findings = [each for process in snapshot["processes"] for each in process["findings"] if not each["ceiling_bytes"]]
    rate = sum(map(growth_of, findings))
    if "rate" in truth and abs(rate / truth["rate"] - 1) > MAX_ERROR_OF_RATE:
        yield WRONG, f"the rate is {rate:.0f}, not {truth['rate']}"
    first = max(findings, key=growth_of)
    holder = " > ".join(first["held_by"] or [])
    if truth.get("holder", "") not in holder:
        yield WRONG if holder else OPEN, f"the holder is '{holder}'"
    functions = [snapshot["frames"][frame]["function"] or "" for frame in first["stack"] or []]
    if truth.get("function", "") not in " ".join(functions):
        yield WRONG if functions and first["confidence"] != "low" else OPEN, f"the stack is {functions[:4]}"
    start = re.search(r"Start at (\S+)\.", text)
    if (line := start[1] if start else None) not in (lines := truth.get("lines", [None])):
        yield WRONG if line else OPEN, f"it sends the user to {line}, not {lines}"


def faults(truth: Json, snapshot: Json, text: str) -> Iterator[tuple[str, str]]:
    verdict = snapshot["verdict"]
    if verdict not in truth["verdicts"]:
        yield OPEN if verdict == "undecided" else WRONG, f"the verdict is {verdict}"
    elif verdict == "growing":
        yield from faults_of_growth(truth, snapshot, text)
    growers = sum(process["verdict"] == "growing" for process in snapshot["processes"])
    if growers > truth.get("growers", growers):
        yield WRONG, f"{growers} processes are called growing"


def grade(heaptap: str, name: str, truth: Json) -> tuple[str, str]:
    def replay(form: str) -> str:
        command = [heaptap, "explain", "--replay", str(HERE / f"{name}.json.gz"), "--format", form]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout

    found = sorted(faults(truth, json.loads(replay("json")), " ".join(replay("text").split())), reverse=True)
    return (found[0][0] if found else RIGHT), "; ".join(fault for _, fault in found)


def main() -> bool:
    truths: dict[str, Json] = json.loads((HERE / "truths.json").read_text())
    if strays := {path.name.removesuffix(".json.gz") for path in HERE.glob("*.json.gz")} ^ set(truths):
        sys.exit(f"each recording needs a truth, and each truth a recording: {', '.join(sorted(strays))}")
    with concurrent.futures.ThreadPoolExecutor() as pool:
        grades = dict(zip(truths, pool.map(lambda name: grade(sys.argv[1], name, truths[name]), truths)))
    for name, (result, why) in grades.items():
        print(f"{result:10}{name:28}{why}".rstrip())
    counts = collections.Counter(result for result, _ in grades.values())
    print(", ".join(f"{counts[result]} {result}" for result in (RIGHT, OPEN, WRONG)))
    return any(result == WRONG or (result == OPEN and not truths[name].get("open")) for name, (result, _) in grades.items())


if __name__ == "__main__":
    sys.exit(main())
