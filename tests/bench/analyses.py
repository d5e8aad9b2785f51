"""Time analyses that were written for Awkward, unchanged, on the daemon and in Awkward."""

import argparse
import contextlib
import importlib
import os
import re
import runpy
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import daemon as daemons
from harness.record import Json, Record, describe_error
from harness.timing import median_seconds, stopwatch

BUDGET_SECONDS = 1.5
WARM_RUNS = 3  # fused kernels are asked for, compiled, and then recorded as graphs
ADL_EVENTS = 10_000_000
# The events of the top-quark analysis, and how many times as fast as Awkward it is to be.
TTBAR_TARGETS = {"cuda": (1_000_000, 100), "cpu": (100_000, 2)}


def add_options(parser: argparse.ArgumentParser) -> None:
    daemons.add_options(parser)
    add = partial(parser.add_argument, type=Path, nargs=2)
    add("--adl", metavar=("SCRIPT", "FOLDER"), help="the ADL queries, and their .npy columns")
    add("--ttbar", metavar=("SCRIPT", "FILE"), help="a top-quark analysis, and its NanoAOD file")
    parser.add_argument("--events", type=int, metavar="N", help="by default, as for the targets")
    parser.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="rows to run")


class Modules:
    def __init__(self) -> None:
        sys.path.insert(0, str(daemons.PYTHON_CLIENT / "src"))
        try:
            self.ak, self.hist, self.arrayd = map(
                importlib.import_module, ("awkward", "hist", "arrayd")
            )
        except ModuleNotFoundError as error:
            raise SystemExit(f"this benchmark needs {error.name}") from None

    def repeated(self, events: Any, count: int) -> tuple[Any, int]:
        copies = max(count // len(events), 1)
        return self.ak.to_packed(self.ak.concatenate([events] * copies)), copies


def warm_median(gpu: Any, work: Callable[[], object]) -> float:
    for _ in range(WARM_RUNS):
        work()
        while gpu.stats()["compiling"]:
            time.sleep(0.02)
    return median_seconds(partial(stopwatch, work), BUDGET_SECONDS)


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.1f} ms"


def judged(target: str, is_met: bool) -> Json:
    return {"target": target, "verdict": "met" if is_met else "missed"}


class Adl:
    """Each query fills its histograms, which are read before the next starts."""

    def __init__(self, modules: Modules, gpu: Any, options: argparse.Namespace) -> None:
        self._modules, self._gpu = modules, gpu
        self._script = script = runpy.run_path(options.adl[0])
        sample = script["events"](script["read"](options.adl[1]))
        events, copies = modules.repeated(sample, options.events or ADL_EVENTS)
        self.size = len(events)
        self._has_targets = self.size == ADL_EVENTS and options.backend == "cuda"
        self._events = gpu.awkward(events)
        counts = self._counts(self._queries(modules.hist.Hist), sample)
        self._expected = {name: values * copies for name, values in counts.items()}

    def _queries(self, kind: Any) -> list[Callable[[Any], Json]]:
        axes = self._script["AXES"]

        def filling(query: Any) -> Callable[[Any], Json]:
            return lambda events: {
                name: kind.new.Reg(*axes[name]).Double().fill(x)
                for name, x in query(events).items()
            }

        return [*map(filling, self._script["QUERIES"])]

    def _counts(self, queries: list[Callable[[Any], Json]], events: Any) -> Json:
        counts: Json = {}
        self._query_ms = []
        for query in queries:
            start = time.perf_counter()
            counts |= {name: h.values(flow=True) for name, h in query(events).items()}
            self._query_ms.append(round((time.perf_counter() - start) * 1e3, 2))
        return counts

    def _row(self, clock: Callable[[Any], float], target: float, as_programs: bool = False) -> Json:
        arrayd, results = self._modules.arrayd, []
        queries = self._queries(arrayd.hist.Hist)
        queries = [*map(arrayd.program, queries)] if as_programs else queries
        seconds = clock(lambda: results.append(self._counts(queries, self._events)))
        for counts in results:
            if wrong := [n for n, x in self._expected.items() if not np.array_equal(x, counts[n])]:
                raise ValueError(f"WRONG: {', '.join(wrong)} differ from Awkward's and hist's")
        row = {"seconds": seconds, "measured": milliseconds(seconds), "query_ms": self._query_ms}
        if self._has_targets:
            row |= judged(f"≤ {target * 1e3:g} ms", seconds <= target)
        return row

    def rows(self) -> dict[str, Callable[[], Json]]:
        warm = partial(warm_median, self._gpu)
        return {
            "first run": partial(self._row, stopwatch, 0.3),
            "later runs": partial(self._row, warm, 0.020),
            "as programs": partial(self._row, warm, 0.008, True),
        }


class Ttbar:
    """The histograms are read, and the skim is computed and stays where the events are."""

    def __init__(self, modules: Modules, gpu: Any, options: argparse.Namespace) -> None:
        self._modules, self._gpu = modules, gpu
        self._script = runpy.run_path(options.ttbar[0])
        count, factor = TTBAR_TARGETS[options.backend]
        sample = self._script["read"](options.ttbar[1])
        self._events, _ = modules.repeated(sample, options.events or count)
        self.size = len(self._events)
        self._factor = factor if self.size == count else None

    def _analyse(self, events: Any, table: Any, kind: Any) -> tuple[Any, ...]:
        cutflow, h, response, skim = self._script["analyse"](events, table, kind)
        sums = h.values(flow=True), h.variances(flow=True), response.values(flow=True)
        return cutflow, sums, self._modules.ak.materialize(skim)

    def _row(self) -> Json:
        modules, gpu, table = self._modules, self._gpu, self._script["SCALE_FACTORS"]
        given = gpu.awkward(self._events), gpu.awkward(table), modules.arrayd.hist.Hist
        work = partial(self._analyse, *given)
        seconds = warm_median(gpu, work)
        with one_core():
            start = time.perf_counter()
            cutflow, sums, skim = self._analyse(self._events, table, modules.hist.Hist)
            peer = time.perf_counter() - start
        got = work()
        same_skim = modules.ak.almost_equal(modules.ak.to_backend(got[2], "cpu"), skim)
        if got[0] != cutflow or not all(map(np.allclose, got[1], sums)) or not same_skim:
            raise ValueError("WRONG: the results differ from Awkward's and hist's")
        row = {
            "seconds": seconds,
            "measured": f"{milliseconds(seconds)}, {peer / seconds:.1f} times as fast",
            "beside": f"Awkward on one core {milliseconds(peer)}",
        }
        if self._factor:
            row |= judged(f"≥ {self._factor} times as fast", peer >= self._factor * seconds)
        return row

    def rows(self) -> dict[str, Callable[[], Json]]:
        return {"later runs": self._row}


def run(options: argparse.Namespace) -> int:
    if not options.adl and not options.ttbar:
        raise SystemExit("give --adl, --ttbar or both")
    modules, record = Modules(), Record(options.json, "analyses", options.backend)
    record.versions |= {"Awkward": modules.ak.__version__, "hist": modules.hist.__version__}
    warnings.simplefilter("error", modules.arrayd.DownloadWarning)
    for title, kind, given in (("ADL", Adl, options.adl), ("ttbar", Ttbar, options.ttbar)):
        if not given:
            continue
        # A daemon for each, so that a first run finds nothing compiled.
        with (
            daemons.Daemon(options, "--cache-dir", "none") as daemon,
            modules.arrayd.connect(daemon.address, progress=False) as gpu,
        ):
            record.describe(daemon.hello)
            analysis = kind(modules, gpu, options)
            for label, measure in analysis.rows().items():
                name = f"{title}, {analysis.size:,} events, {label}"
                if not options.only.search(name):
                    continue
                try:
                    row = measure()
                except Exception as error:  # noqa: BLE001
                    row = {"error": describe_error(error)}
                print(f"{name:40}", *(value for key, value in row.items() if key != "seconds"))
                record.add({"name": name} | row)
    return record.exit_status()
