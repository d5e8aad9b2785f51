"""Time the ADL queries on the daemon, from C and from Python, and in Awkward; compare them."""

import argparse
import importlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

from harness import daemon as daemons
from harness.daemon import PYTHON_CLIENT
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
        program = options.example or options.daemon.with_name("example_adl")
        times, histograms = run_example([program.absolute()], options, daemon.address)
        script = [Path(sys.executable), PYTHON_CLIENT / "examples/adl.py"]
        python_times, python_histograms = run_example(script, options, daemon.address)

    events = queries.load(options.columns, options.copies)
    record.versions |= {"Awkward": queries.ak.__version__, "NumPy": queries.np.__version__}
    record.facts |= {"events": len(events["MET"]), "awkward_runs": options.runs}
    print(f"{record.facts['events']:,} events\nms     first      warm    Python   Awkward")
    for query in queries.QUERIES:
        row: Json = {"name": query.__name__} | times[query.__name__]
        row["python_ms"] = python_times[query.__name__]["ms"]
        try:
            for _ in range(options.runs):
                start = time.perf_counter()
                expected = query(events)
                ms = (time.perf_counter() - start) * 1e3
                row["awkward_ms"] = min(ms, row.get("awkward_ms", ms))
            if wrong := [
                n for n in expected if not histograms[n] == python_histograms[n] == expected[n]
            ]:
                row["error"] = f"WRONG: {', '.join(wrong)} differs from Awkward's"
        except Exception as error:  # noqa: BLE001
            row["error"] = describe_error(error)
        publish(record, row)
    if record.exit_status() == 0:
        keys = "first_ms", "ms", "python_ms", "awkward_ms"
        publish(record, {"name": "all"} | {k: sum(row[k] for row in record.rows) for k in keys})
    return record.exit_status()


def run_example(
    command: list[Path], options: argparse.Namespace, address: str
) -> tuple[Json, dict[str, list[int]]]:
    """Each query's times, and each histogram as underflow, bins, overflow and NaN."""
    done = subprocess.run(
        [*command, "--time", "--copies", str(options.copies), options.columns],
        env=os.environ | {"ARRAYD_CONNECT": address, "PYTHONPATH": str(PYTHON_CLIENT / "src")},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise SystemExit(f"{command[-1]} exited with {done.returncode}: {done.stderr.strip()}")
    times = {
        name: {"first_ms": float(first), "ms": float(warm)}
        for name, first, warm in re.findall(r"^(q\d) +(\S+) +(\S+)$", done.stderr, re.MULTILINE)
    }
    histograms = {
        name: [bins["underflow"], *bins["counts"], bins["overflow"], bins["nan"]]
        for name, bins in json.loads(done.stdout).items()
        if name != "events"
    }
    return times, histograms


def publish(record: Record, row: Json) -> None:
    record.add(row)
    outcome = row.get("error") or f"{row['awkward_ms']:9.1f} {row['awkward_ms'] / row['ms']:8.1f}x"
    times = " ".join(f"{row[key]:9.2f}" for key in ("first_ms", "ms", "python_ms"))
    print(f"{row['name']:3}{times} {outcome}")
