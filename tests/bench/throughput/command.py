"""Time large operations from a client, against the copy rate and the peers."""

import argparse
import contextlib
import dataclasses
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness import daemon as daemons
from harness.device import Device, Gpu, open_device
from harness.record import Json, Record, cores
from peers.roster import DEFAULT_PEERS, open_peers
from throughput import sweep
from throughput.data import Data
from throughput.measure import Bench
from throughput.reference import Reference, disagreement
from throughput.subject import Subject
from throughput.table import Row, all_rows
from throughput.verdict import CPU_TARGET, best_peer, speed_against, verdict

LOG2_ITEMS = {"cuda": 28, "cpu": 24}


def add_options(parser: argparse.ArgumentParser) -> None:
    daemons.add_options(parser)
    add = parser.add_argument
    add("--only", type=re.compile, default="", metavar="REGEX", help="rows or series to run")
    add("--log2-items", type=int, metavar="N", help="28 on the GPU, 24 on the CPU; less in sweeps")
    add("--sweep", action="store_true", help="look for cliffs instead of running the table")
    add("--check", action=argparse.BooleanOptionalAction, help="on, except in sweeps")
    add("--peers", metavar="A,B", help="of cub, cupy, torch, awkward and numpy")
    add("--no-peers", dest="peers", action="store_const", const="")
    add("--peers-only", action="store_true", help="start no daemon; the report merges the files")
    add("--cub", type=Path, nargs="+", default=[], metavar="LIBRARY", help="from native/build")


def run(options: argparse.Namespace) -> int:
    start = time.monotonic()
    device = open_device(options.backend)
    record = Record(options.json, "sweep" if options.sweep else "kernels", options.backend)
    with contextlib.ExitStack() as stack:
        bench = set_up(options, device, record, stack)
        if options.sweep:
            log2_items = options.log2_items or LOG2_ITEMS[options.backend] - 2
            sweep.run(bench, record, options.only, log2_items)
        else:
            run_table(bench, record, options)
    print(f"took {time.monotonic() - start:.0f} s")
    return record.exit_status()


def set_up(
    options: argparse.Namespace, device: Device, record: Record, stack: contextlib.ExitStack
) -> Bench:
    subject = None
    if not options.peers_only:
        # The other half is for the data, the references and the peers.
        half = device.total_bytes() >> 21 if isinstance(device, Gpu) else 0
        flags = ["--memory-limit", f"{half}MiB"] if half else []
        # Unlike the flag, the variable also suits a daemon that has no interpreter.
        os.environ.setdefault("ARRAYD_JIT", "wait")
        daemon = stack.enter_context(daemons.Daemon(options, *flags))
        subject = Subject(daemon, device)
        record.describe(daemon.hello)

    names = DEFAULT_PEERS[options.backend] if options.peers is None else options.peers
    peers, failures = open_peers("" if options.sweep else names, device, options.cub)
    for name, reason in failures.items():
        print(f"peer {name} is unavailable: {reason}")
    rates = device.copy_rates(4 << LOG2_ITEMS[options.backend])
    record.facts.update(device=device.name, copy_gbps=rates, unavailable=failures)
    record.versions.update(device.versions)
    for peer in peers:
        record.versions.update(peer.versions)
    print(f"{device.name}; copy GB/s:", ", ".join(f"{k} {v:.0f}" for k, v in rates.items()))

    check = not options.sweep if options.check is None else options.check
    budget = 0.003 if options.sweep else 0.03
    return Bench(device, subject, peers, max(rates.values()), check, budget)


def run_table(bench: Bench, record: Record, options: argparse.Namespace) -> None:
    rows = [row for row in all_rows() if options.only.search(row.name)]
    if isinstance(bench.device, Gpu) and bench.check:
        precompile(bench.device, rows)
    data = Data(bench.device, 1 << (options.log2_items or LOG2_ITEMS[options.backend]))
    record.facts["items"] = data.items
    print(f"{'':30}{'ms':>8}{'GB/s':>7} copy first; peer's time over ours, ~ if it promises less")
    reported: set[str] = set()
    for row in rows:
        target = row.target.on(bench.device.name) if options.backend == "cuda" else CPU_TARGET
        result: Json = {"name": row.name, "target": dataclasses.asdict(target)}
        result |= bench.measure(partial(row.make, data))
        record.add(result)
        print(summary(result))
        for peer in result["peers"]:
            if "error" in peer and peer["error"][:60] not in reported:
                reported.add(peer["error"][:60])
                print(f"  {peer['name']} failed: {peer['error'][:160]}")


def precompile(device: Device, rows: list[Row]) -> None:
    """Has CuPy compile the references' many kernels on all cores, by running them on small data."""

    def rehearse(row: Row) -> None:
        with contextlib.suppress(Exception):  # The row itself will report it.
            case = row.make(Data(device, 1 << 16))
            for wanted in Reference(device).expected(case).values():
                disagreement(device.xp, case, wanted.copy(), wanted)

    with ThreadPoolExecutor(cores()) as pool:
        # Neighbouring rows need the same kernels, so they are kept apart.
        pool.map(rehearse, [row for start in range(7) for row in rows[start::7]])


def summary(row: Json) -> str:
    line = f"{row['name']:30}"
    if "ms" not in row:
        timed = (f"{peer['name']} {peer['ms']:.3g}" for peer in row["peers"] if "ms" in peer)
        return f"{line} {row.get('error') or ', '.join(timed)}"
    first = f"{row['first_share']:.0%}" if "first_share" in row else "-"
    rate = f"{row['gbps']:7.{0 if row['gbps'] >= 100 else 1}f}"
    line += (
        f"{row['ms']:8.3f}{rate}{row['share']:5.0%}{first:>6} {row.get('error') or verdict(row)}"
    )
    if peer := best_peer(row):
        marks = ("~" if peer["lacks"] else "") + (" (differs)" if "differs" in peer else "")
        line += f" | {speed_against(row, peer):.2f}x {peer['name']}{marks}"
    return line
