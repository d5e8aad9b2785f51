"""Time the ADL queries on the daemon, through example_adl, and in Awkward; compare the results."""

import argparse
import importlib
import json
import os
import re
import subprocess
import time
from pathlib import Path

from harness import daemon as daemons
from harness.record import Json, Record, describe_error


def add_options(parser: argparse.ArgumentParser) -> None:
    daemons.add_options(parser)
    add = parser.add_argument
    add("columns", type=Path, help="a folder of .npy columns, as example_adl reads them")
    add("--copies", type=int, default=1, metavar="N", help="repeat the events N times")
    add("--runs", type=int, default=2, metavar="N", help="Awkward's time is its best of N (2)")
    add("--example", type=Path, help="by default, example_adl beside the daemon")


def run(options: argparse.Namespace) -> int:
    try:
        # Imported here so that the other commands run without Awkward.
        queries = importlib.import_module("adl.queries")
    except ImportError as error:
        raise SystemExit(f"this benchmark needs Awkward: {error}") from None
    record = Record(options.json, "adl", options.backend)
    with daemons.Daemon(options) as daemon:
        record.describe(daemon.hello)
        times, histograms = run_example(options, daemon.address)

    events = queries.load(options.columns, options.copies)
    record.versions |= {"Awkward": queries.ak.__version__, "NumPy": queries.np.__version__}
    record.facts |= {"events": len(events["MET"]), "awkward_runs": options.runs}
    print(f"{record.facts['events']:,} events\nms     first      warm   Awkward")
    for query in queries.QUERIES:
        row: Json = {"name": query.__name__} | times[query.__name__]
        try:
            for _ in range(options.runs):
                start = time.perf_counter()
                expected = query(events)
                ms = (time.perf_counter() - start) * 1e3
                row["awkward_ms"] = min(ms, row.get("awkward_ms", ms))
            if wrong := [name for name in expected if histograms[name] != expected[name]]:
                row["error"] = f"WRONG: {', '.join(wrong)} differs from Awkward's"
        except Exception as error:  # noqa: BLE001
            row["error"] = describe_error(error)
        publish(record, row)
    if record.exit_status() == 0:
        keys = "first_ms", "ms", "awkward_ms"
        publish(record, {"name": "all"} | {k: sum(row[k] for row in record.rows) for k in keys})
    return record.exit_status()


def run_example(options: argparse.Namespace, address: str) -> tuple[Json, dict[str, list[int]]]:
    """Each query's times, and each histogram as underflow, bins, overflow and NaN."""
    program = options.example or options.daemon.with_name("example_adl")
    done = subprocess.run(
        [program.absolute(), "--time", "--copies", str(options.copies), options.columns],
        env=os.environ | {"ARRAYD_CONNECT": address},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise SystemExit(f"{program} exited with {done.returncode}: {done.stderr.strip()}")
    times = {
        name: {"first_ms": float(first), "ms": float(best)}
        for name, first, best in re.findall(r"^(q\d) +(\S+) +(\S+)$", done.stderr, re.MULTILINE)
    }
    histograms = {
        name: [bins["underflow"], *bins["counts"], bins["overflow"], bins["nan"]]
        for name, bins in json.loads(done.stdout).items()
    }
    return times, histograms


def publish(record: Record, row: Json) -> None:
    record.add(row)
    outcome = row.get("error") or f"{row['awkward_ms']:9.1f} {row['awkward_ms'] / row['ms']:8.1f}x"
    print(f"{row['name']:3}{row['first_ms']:9.2f} {row['ms']:9.2f} {outcome}")
