"""Measure the request path with arrayctl, beside the machine's limits and PyTorch in-process."""

import argparse
import re
import resource
import time
from pathlib import Path

from harness import daemon as daemons
from harness.record import Json, Record, describe_error
from request_path.ports import free_port
from request_path.rows import Outcome, Rows

VERDICTS = {True: "met", False: "missed", None: "open"}


def add_options(parser: argparse.ArgumentParser) -> None:
    daemons.add_options(parser)
    add = parser.add_argument
    add("--arrayctl", type=Path, help="by default, the one beside the daemon")
    add("--cub", type=Path, metavar="LIBRARY", help="from native/build; it times bare launches")
    add("--only", type=re.compile, default="", metavar="REGEX", help="rows to run")
    add("--mebibytes", type=int, default=1024, help="the size of the transfers and the sort")


def run(options: argparse.Namespace) -> int:
    start = time.monotonic()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    record = Record(options.json, "requests", options.backend)
    tcp_address = f"tcp:127.0.0.1:{free_port()}"
    with daemons.Daemon(options, "--listen", tcp_address) as daemon:
        record.describe(daemon.hello)
        record.facts["daemon_flags"] = options.daemon_flags
        for name, measure in Rows(options, record, daemon, tcp_address).all().items():
            if not options.only.search(name):
                continue
            row_start = time.monotonic()
            try:
                row = describe(measure())
            except Exception as error:  # noqa: BLE001
                row = {"error": describe_error(error)}
            record.add({"name": name, "took_seconds": time.monotonic() - row_start} | row)
            shown = (row.get(key) for key in ("error", "verdict", "measured", "beside"))
            print(f"{name:28}", " | ".join(filter(None, shown)))
            if daemon.process.poll() is not None:
                print(f"  the daemon ended, saying: {daemon.last_words()[-300:]}")
                daemon.start()
    print(f"took {time.monotonic() - start:.0f} s")
    return record.exit_status()


def describe(outcome: Outcome) -> Json:
    return {
        "measured": outcome.measured,
        "beside": "; ".join(outcome.beside),
        "target": outcome.target,
        "verdict": VERDICTS[outcome.met],
        "values": outcome.values,
    }
