"""Time reading files onto the daemon, beside each format's own reader with its threads."""

import argparse
import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from harness import daemon as daemons
from harness.record import Json, Record, cores, describe_error

RUNS = 5
ROW_GROUP = 1 << 20  # as PyArrow writes by default
BASKET_EVENTS = 100_000
# How many times the reader's own time is allowed.
TARGETS = {"Parquet": 2.0, "ROOT": 1.3, "CSV": 4.0}


def add_options(parser: argparse.ArgumentParser) -> None:
    daemons.add_options(parser)
    add = parser.add_argument
    add("columns", type=Path, help="a folder of .npy columns, as example_adl reads them")
    add("--events", type=int, default=4_000_000, metavar="N", help="in the files that are read")
    add("--adl-events", type=int, default=10_000_000, metavar="N", help="in the ADL queries' file")
    add("--folder", type=Path, help="keep the files here, and use those that it has")
    add("--only", type=re.compile, default="", metavar="REGEX", help="rows to run")


def module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise SystemExit(f"this benchmark needs {error.name}") from None


class Files:
    """The sample's events, repeated, in each library's default compression."""

    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self._columns, self._folder = options.columns, folder

    @cached_property
    def sample(self) -> Any:
        return self._repeated(1)

    def _repeated(self, copies: int) -> Any:
        return module("awkward").zip(
            module("adl.queries").load(self._columns, copies), depth_limit=1
        )

    def copies(self, events: int) -> int:
        return max(events // len(self.sample), 1)

    def path(self, kind: str, events: int) -> Path:
        path = self._folder / f"events-{events}.{kind.lower()}"
        if not path.exists():
            getattr(self, f"_write_{kind.lower()}")(path, self.copies(events))
        return path

    def _write_parquet(self, path: Path, copies: int) -> None:
        table = module("awkward").to_arrow_table(self.sample, extensionarray=False, list_to32=True)
        whole = module("pyarrow").concat_tables([table] * copies)
        module("pyarrow.parquet").write_table(whole, path, row_group_size=ROW_GROUP)

    def _write_root(self, path: Path, copies: int) -> None:
        step = min(self.copies(BASKET_EVENTS), copies)
        events = self._repeated(step)
        with module("uproot").recreate(path) as file:
            tree = file.mktree(
                "Events", {name: events[name].type.content for name in events.fields}
            )
            for _ in range(copies // step):
                tree.extend({name: events[name] for name in events.fields})

    def _write_csv(self, path: Path, copies: int) -> None:
        """A row for each jet of a fifth of the events, which makes 69 MB of four million."""
        ak = module("awkward")
        table = ak.to_arrow_table(ak.flatten(self.sample.Jet), extensionarray=False)
        whole = module("pyarrow").concat_tables([table] * max(copies // 5, 1))
        module("pyarrow.csv").write_csv(whole, path)


def own_reader(kind: str, path: Path) -> Any:
    if kind == "Parquet":
        return module("pyarrow.parquet").read_table(path)
    if kind == "CSV":
        return module("pyarrow.csv").read_csv(path)
    with ThreadPoolExecutor(cores()) as pool, module("uproot").open(path, array_cache=None) as file:
        return file["Events"].arrays(decompression_executor=pool, interpretation_executor=pool)


def median(work: Callable[[], object]) -> tuple[float, Any]:
    """The seconds after a first run, which leave out freeing the result; and the last result."""
    samples, result = [], work()
    for _ in range(RUNS):
        del result
        start = time.perf_counter()
        result = work()
        samples.append(time.perf_counter() - start)
    return sorted(samples)[RUNS // 2], result


class Rows:
    def __init__(self, options: argparse.Namespace, files: Files, gpu: Any) -> None:
        self._options, self._files, self._gpu = options, files, gpu
        self._peers: dict[str, tuple[float, Any]] = {}

    def _read(self, path: Path) -> Any:
        return module("awkward").materialize(self._gpu.read(path))

    def _load(self, path: Path) -> None:
        module("arrayd.files").load(self._gpu, path, "/bench", replace=True, progress=False)

    def reading(self, kind: str, how: str) -> Json:
        ak, path = module("awkward"), self._files.path(kind, self._options.events)
        if kind not in self._peers:
            seconds, table = median(partial(own_reader, kind, path))
            self._peers[kind] = seconds, jet_pt(table if kind == "ROOT" else ak.from_arrow(table))
        peer, expected = self._peers[kind]
        seconds, table = median(partial(self._read if how == "read" else self._load, path))
        if how == "read":
            got = ak.to_backend(jet_pt(table), "cpu")
        else:
            got = jet_pt(self._gpu.open("/bench")).to_awkward()
            self._gpu.unpublish("/bench")
        if not module("numpy").array_equal(*(ak.to_numpy(ak.ravel(x)) for x in (got, expected))):
            raise ValueError("WRONG: the jets differ from those that the reader gives")
        return {
            "seconds": seconds,
            "measured": f"{seconds * 1e3:,.0f} ms, {seconds / peer:.2f} times the reader's",
            "beside": f"{'uproot' if kind == 'ROOT' else 'PyArrow'} {peer * 1e3:,.0f} ms",
            "target": f"≤ {TARGETS[kind]:g} times",
            "verdict": "met" if seconds <= TARGETS[kind] * peer else "missed",
        }

    def adl(self, on_daemon: bool) -> Json:
        """One run, from the start of Python to its end. The daemon has compiled nothing yet."""
        events = self._options.adl_events
        path = self._files.path("Parquet", events)
        command = [sys.executable, "-m", "adl.from_parquet", str(path)]
        folders = [
            Path(__file__).parent,
            daemons.PYTHON_CLIENT / "src",
            os.getenv("PYTHONPATH", ""),
        ]
        start = time.perf_counter()
        done = subprocess.run(
            [*command, self._gpu.address] if on_daemon else command,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, filter(None, folders)))},
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.perf_counter() - start
        if done.returncode or done.stderr:  # as for a download
            raise ValueError(done.stderr[-250:])
        sample, copies = (
            module("adl.from_parquet").histograms(self._files.sample),
            self._files.copies(events),
        )
        if json.loads(done.stdout) != {x: [n * copies for n in bins] for x, bins in sample.items()}:
            raise ValueError("WRONG: the histograms differ from Awkward's")
        return {"seconds": seconds, "measured": f"{seconds:.2f} s"}

    def every(self) -> dict[str, Callable[[], Json]]:
        adl = f"ADL from Parquet, {self._options.adl_events:,} events, in a new process"
        rows: dict[str, Callable[[], Json]] = {adl: partial(self.adl, True)}
        rows[f"{adl}, in Awkward on the CPU"] = partial(self.adl, False)
        for kind in TARGETS:
            for how in ("read", "load"):
                rows[f"{kind}, all columns, through {how}"] = partial(self.reading, kind, how)
        return rows


def jet_pt(table: Any) -> Any:
    return (
        table["Jet"]["pt"]
        if "Jet" in table.fields
        else table["Jet_pt" if "Jet_pt" in table.fields else "pt"]
    )


def run(options: argparse.Namespace) -> int:
    sys.path.insert(0, str(daemons.PYTHON_CLIENT / "src"))
    record = Record(options.json, "files", options.backend)
    record.facts["events"] = options.events
    for title in ("Awkward", "PyArrow", "uproot"):
        record.versions[title] = module(title.lower()).__version__
    with (
        tempfile.TemporaryDirectory() as scratch,
        daemons.Daemon(options, "--cache-dir", "none") as daemon,
        module("arrayd").connect(daemon.address, progress=False) as gpu,
    ):
        record.describe(daemon.hello)
        rows = Rows(options, Files(options, options.folder or Path(scratch)), gpu)
        for name, measure in rows.every().items():
            if not options.only.search(name):
                continue
            try:
                row = measure()
            except Exception as error:  # noqa: BLE001
                row = {"error": describe_error(error)}
            print(f"{name:40}", *(value for key, value in row.items() if key != "seconds"))
            record.add({"name": name} | row)
    return record.exit_status()
