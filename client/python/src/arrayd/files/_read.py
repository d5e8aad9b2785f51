"""`Connection.read` and `Connection.iterate`."""

from __future__ import annotations

import math
import operator
import re
import weakref
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import fields
from functools import partial
from typing import Any

from .._errors import InvalidError
from .._graph._session import Session
from .._layout._nodes import Layout
from ._dataset import Dataset, partition_keys
from ._formats import Format, choose_format
from ._layouts import Lazy
from ._locations import Location, Paths, find
from ._reading import Reading, Unit
from ._source import Options, Request, overlap, split

_LARGEST_STEP = 512 << 20
_SHARE_OF_MEMORY = 8  # an analysis needs several times its input
_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kMGT])(i?))?B\s*", re.IGNORECASE)


def prepare(
    paths: Paths,
    purpose: str,
    progress: bool | None,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    format: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **given: Any,
) -> tuple[Format, list[Location], Request]:
    """Checks the arguments and finds the files, but opens none."""
    if unknown := given.keys() - {field.name for field in fields(Options)}:
        raise TypeError(f"{purpose}() got an unexpected keyword argument {min(unknown)!r}")
    given["names"] = None if given.get("names") is None else _listed(given["names"])
    given["skip_lines"] = frozenset(given.get("skip_lines", ()))
    given["dtype"] = dict(given.get("dtype") or {})
    if purpose != "load" and given.get("fill") is not None:
        raise TypeError(f"{purpose}() keeps missing values; ak.fill_none replaces them")
    wanted = None if columns is None else _listed(columns)
    request = Request(Options(**given), format, wanted, _listed(exclude), progress, purpose)
    return *choose_format(find(paths, storage_options), request), request


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def read(session: Session, paths: Paths, entries: slice | None, **given: Any) -> Layout:
    bounds = _bounds(entries)
    kind, locations, request = prepare(paths, "read", session.progress, **given)
    dataset = Dataset(kind, locations, request, partition_keys(locations))
    rows = range(dataset.rows)[bounds]
    return _layout(Reading(session, dataset, rows or range(0)))


def _bounds(entries: slice | range | None) -> slice:
    if entries is None:
        return slice(None)
    if not isinstance(entries, slice | range) or entries.step not in (None, 1):
        raise InvalidError(f"entries is {entries!r}; expected a slice with no step, as slice(1000)")
    ends = (None if end is None else operator.index(end) for end in (entries.start, entries.stop))
    return slice(*ends)


def _layout(reading: Reading) -> Layout:
    assert reading.rows is not None
    reading.dataset.warn()
    return Lazy(reading).build(reading.dataset.type, (), len(reading.rows))


def iterate(
    session: Session, paths: Paths, entries: slice | None, step_size: int | str | None, **given: Any
) -> Iterator[Layout]:
    bounds = _bounds(entries)
    if min(bounds.start or 0, bounds.stop or 0) < 0:
        raise InvalidError(f"entries is {entries!r}; iterate cannot count from the end")
    step = _step(session, step_size)
    kind, locations, request = prepare(paths, "iterate", session.progress, **given)
    keys = partition_keys(locations)
    datasets = (Dataset(kind, [location], request, keys) for location in locations)
    return _ahead(_readings(session, datasets, range(1 << 62)[bounds], *step))


def _step(session: Session, step_size: int | str | None) -> tuple[int, bool]:
    """The size of a chunk, and whether that is in bytes."""
    if step_size is None:
        return min(session.memory_limit() // _SHARE_OF_MEMORY, _LARGEST_STEP), True
    if not isinstance(step_size, str):
        size = operator.index(step_size)
    elif match := _SIZE.fullmatch(step_size):
        power = "KMGT".index(match[2].upper()) + 1 if match[2] else 0
        size = int(float(match[1]) * (1024 if match[3] else 1000) ** power)
    else:
        size = 0
    if size < 1:
        raise InvalidError(
            f"step_size is {step_size!r}; expected some rows, or a size like '200 MB'"
        )
    return size, isinstance(step_size, str)


def _readings(
    session: Session, datasets: Iterator[Dataset], entries: range, step: int, is_bytes: bool
) -> Iterator[Reading]:
    start = 0
    while start < entries.stop and (dataset := next(datasets, None)):
        if wanted := overlap(entries, range(start, start + dataset.rows)):
            rows = range(wanted.start - start, wanted.stop - start)
            row_bytes = max(sum(map(dataset.size, dataset.units)) / dataset.rows, 1)
            count = step
            if is_bytes:  # chunks of even size
                count = math.ceil(len(rows) / math.ceil(len(rows) * row_bytes / step))
            for part in split(rows, count):
                yield Reading(session, dataset, part, math.ceil(2 * count * row_bytes))
        start += dataset.rows


def _ahead(readings: Iterator[Reading]) -> Iterator[Layout]:
    """Once a chunk's column has been used, the next chunk's is decoded, even in the next file."""
    opener = ThreadPoolExecutor(1, "arrayd-open")
    try:
        reading = next(readings, None)
        while reading:
            coming = opener.submit(next, readings, None)
            reading.on_use = partial(_decode_in, weakref.ref(coming))
            yield _layout(reading)
            del reading
            reading = coming.result()
    finally:
        opener.shutdown(wait=False, cancel_futures=True)


def _decode_in(coming: weakref.ref[Future[Reading | None]], unit: Unit) -> None:
    def start(done: Future[Reading | None]) -> None:
        reading = None if done.cancelled() or done.exception() else done.result()
        if reading and unit in reading.dataset.units:
            reading.decode_ahead(unit)

    if future := coming():
        future.add_done_callback(start)
