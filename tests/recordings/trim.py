#!/usr/bin/env python3
"""Makes a recording of `heaptap explain --record` small enough to commit, and takes the recorder's folders out of it.

usage: trim.py RECORDING OUTPUT.json.gz [FOLDER...]    Each FOLDER, a regular expression, becomes /srv.
"""
import gzip
import json
import re
import sys
from typing import Any

MIN_BYTES_OF_PART = 128 << 10
MAX_SAMPLE_GROUPS = 48
MAX_SITES = 100


def without_defaults(value: Any) -> Any:
    """Leaves out what the reader fills in by itself, and digits that mean nothing."""
    if isinstance(value, dict):
        return {key: without_defaults(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [without_defaults(each) for each in value]
    return round(value, 3 if abs(value) < 1000 else None) if isinstance(value, float) else value


def trim_process(process: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns all that still has a stack."""
    process.update(timeline=None, cmdline=None)
    if process["census"]:
        process["census"].update(holders=[], groups=[])
    stacked: list[dict[str, Any]] = []
    for source, weight in (("heap", "allocations"), ("kernel", "resident_bytes")):
        if process[source]:
            sites = sorted(process[source]["sites"], key=lambda site: -(site[weight] or 0))
            process[source]["sites"] = sites[:MAX_SITES]
            stacked += sites[:MAX_SITES]
    for total in ("allocations", "allocated_bytes", "live_blocks", "live_bytes") if process["heap"] else ():
        process["heap"][total] = sum(site[total] for site in process["heap"]["sites"])
    for key in ("parts", "size_classes") if process["readings"] else ():
        parts = [part for part in process["readings"][key] if part["finding"]["bytes"] >= MIN_BYTES_OF_PART]
        process["readings"][key] = parts
        for part in parts:
            del part["samples"][MAX_SAMPLE_GROUPS:]
            stacked += part["samples"]
    return stacked


def main() -> None:
    source, output, *folders = sys.argv[1:]
    with gzip.open(source, "rt") if source.endswith(".gz") else open(source) as file:
        recording = json.load(file)
    numbers: dict[int, int] = {}
    for process in recording["processes"]:
        for each in trim_process(process):
            each["stack"] = [numbers.setdefault(frame, len(numbers)) for frame in each["stack"]]
    recording["frames"] = [recording["frames"][frame] for frame in numbers]
    for process in recording["processes"]:
        if process["readings"]:
            process["readings"]["cgroups"] = []
    text = json.dumps(without_defaults(recording), separators=(",", ":"))
    for folder in folders:
        text = re.sub(folder, "/srv", text)
    with open(output, "wb") as packed:
        packed.write(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
