"""Reads result files, and merges those of one benchmark on one kind of machine."""

import json
import re
from pathlib import Path

from harness.record import Json
from throughput.table import all_rows

MUST_MATCH = ("device", "items", "events")
LIST_SHAPES = {
    "1": "length 1",
    "2": "length 2",
    "8": "length 8",
    "32": "length 32",
    "1024": "length 1,024",
    "poisson3": "Poisson(3)",
    "lognormal": "lognormal",
    "zipf": "Zipf",
    "one-list": "one list",
    "giant-and-tiny": "giant and tiny",
}


def machine(run: Json) -> str:
    """`CPU`, or a GPU's model, such as `H100`."""
    if run["backend"] == "cpu":
        return "CPU"
    return re.sub(r"^NVIDIA | \d+GB.*", "", run["device"])


def timed_rows(run: Json) -> dict[str, Json]:
    return {row["name"]: row for row in run["rows"] if "ms" in row and "error" not in row}


def load(paths: list[Path]) -> list[Json]:
    """Merged runs, those on GPUs first. A later file's figures win."""
    sections: dict[str, Json] = {}
    for path in paths:
        try:
            run = json.loads(path.read_text())
            name = f"{run['benchmark']} {machine(run)}"
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise SystemExit(f"{path} is not a benchmark's result: {error!r}") from None
        merged = sections.setdefault(name, run | {"rows": [], "runs": []})
        for key in MUST_MATCH:
            if run.get(key) != merged.get(key):
                raise SystemExit(f"{path} has {key} {run.get(key)}; others have {merged.get(key)}")
        merge(merged, run)
    return sorted(sections.values(), key=lambda run: (run["backend"] == "cpu", machine(run)))


def merge(merged: Json, run: Json) -> None:
    merged["runs"].append(run)
    merged["versions"] = merged["versions"] | run["versions"]
    rows = {row["name"]: row for row in merged["rows"]}
    for row in run["rows"]:
        earlier = rows.get(row["name"], {})
        if "peers" in row:
            peers = {peer["name"]: peer for peer in earlier.get("peers", []) + row["peers"]}
            timed_the_daemon = "ms" in row or "error" in row
            row = (row if timed_the_daemon else earlier or row) | {"peers": list(peers.values())}
        rows[row["name"]] = row
    places = {row.name: place for place, row in enumerate(all_rows())}
    merged["rows"] = sorted(rows.values(), key=lambda row: places.get(row["name"], len(places)))
