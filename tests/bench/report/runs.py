"""Reads result files, and merges those of one benchmark and back end."""

import json
from pathlib import Path

from harness.record import Json
from throughput.table import all_rows

MUST_MATCH = ("device", "items", "events")


def load(paths: list[Path]) -> dict[str, Json]:
    """Merged runs by section name, such as `kernels-cuda`. A later file's figures win."""
    sections: dict[str, Json] = {}
    for path in paths:
        try:
            run = json.loads(path.read_text())
            name = f"{run['benchmark']}-{run['backend']}"
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise SystemExit(f"{path} is not a benchmark's result: {error!r}") from None
        merged = sections.setdefault(name, run | {"rows": [], "runs": []})
        for key in MUST_MATCH:
            if run.get(key) != merged.get(key):
                raise SystemExit(f"{path} has {key} {run.get(key)}; others have {merged.get(key)}")
        merge(merged, run)
    return sections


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
