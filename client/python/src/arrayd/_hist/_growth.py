"""Grows an axis as hist would. The daemon finds the few items that make it grow."""

import contextlib
import functools
import itertools
from typing import Any, NamedTuple

import numpy as np
from boost_histogram import _core

from .._dtypes import BOOL, FLOAT64, INT64, Host
from .._graph import _axes
from .._graph._expressions import apply, cast, gather, term, where
from .._graph._extents import resolve
from .._graph._memory import download, store, upload
from .._graph._node import Node
from .._graph._shape import Size
from .._graph._steps import operation, outputs_of
from . import _bins, _strings
from ._bins import Axis
from ._strings import Strings


class Grown(NamedTuple):
    axis: Axis
    below: int = 0  # how many of the new bins lie below the old ones


def trial(axis: Axis, values: Any) -> Any:
    """A histogram of a copy of that axis alone, which hist has filled."""
    histogram = _core.hist.any_double([axis])
    histogram.fill(values, weight=None, sample=None)
    return histogram


def locate(axis: Axis, value: Any) -> tuple[Grown, int | None]:
    """The axis once it has had one value, and the value's bin, unless the axis drops it."""
    if type(value) is str:
        with contextlib.suppress(KeyError):
            return Grown(axis), axis.index(value)
    histogram = trial(axis, value)
    filled = histogram.view(True).nonzero()[0]
    found = int(filled[0]) - axis.traits_underflow if len(filled) else None
    if not axis.traits_growth or (grown := histogram.axis(0)).size == axis.size:
        return Grown(axis), found
    return Grown(grown, grown.size - axis.size if axis.traits_ordered and not found else 0), found


def _with_value(grown: Grown, value: Any) -> Grown:
    further, _ = locate(grown.axis, value)
    return Grown(further.axis, grown.below + further.below)


def grow(axis: Axis, x: Node, strings: Strings | None) -> tuple[Grown, Node]:
    """The axis once it has had all of `x`, which is not empty, and their slots in it."""
    if _bins.kind(axis) in ("regular", "variable"):
        return _continuous(axis, x)
    if _bins.kind(axis) == "integer":
        ends = _read(_axes.reduce(x, "min"), _axes.reduce(x, "max"))
        grown = functools.reduce(_with_value, map(int, ends), Grown(axis))
        return grown, _bins.slots(grown.axis, x)
    slots = _bins.slots(axis, x)
    positions, values = _first_of_each(x, apply(np.equal, slots, axis.size))
    if not len(positions):
        return Grown(axis), slots
    new = _strings.picked(strings, positions) if strings else values
    axis = trial(axis, new).axis(0)
    return Grown(axis), _bins.slots(axis, x)


def _read(*nodes: Node) -> list[Host]:
    store(nodes, to_read=True)
    return [*map(download, nodes)]


def _first_of_each(x: Node, chosen: Node) -> tuple[Host, Host]:
    """The positions and values of the distinct chosen items, in the order that they first come."""
    positions = _axes.nonzero(chosen)
    if not resolve(positions.shape[0]):
        return np.empty(0, INT64), np.empty(0, INT64)
    items = gather(x, positions)
    order = _axes.along("argsort", INT64, items, 0)
    wanted = {"values": (x.dtype, (Size(),)), "offsets": (INT64, (Size(),))}
    values, offsets = outputs_of("runs", wanted, x.session, x=gather(items, order))
    starts = operation("index", INT64, values.shape, x.session, x=offsets, at=[{"stop": -1}])
    firsts, distinct = _read(gather(positions, gather(order, starts)), values)
    return np.sort(firsts), distinct[np.argsort(firsts)]


def _continuous(axis: Axis, x: Node) -> tuple[Grown, Node]:
    """The new edges depend on the order of the items, so each one that adds some takes a pass."""
    x, length = cast(x, FLOAT64), resolve(x.shape[0])
    index = _axes.arange(x.session, range(length))
    stages, starts = [Grown(axis)], [-1]
    while True:
        slots = _bins.slots(axis, x)
        outside = apply(
            np.logical_or, apply(np.equal, slots, 0), apply(np.greater, slots, axis.size)
        )
        later = apply(np.greater, index, starts[-1])
        grows = term("{}&{}&isfinite({})", BOOL, outside, later, x, weight=12)
        first = _axes.reduce(where(grows, index, length), "min")
        at, value = _read(first, gather(x, apply(np.minimum, first, length - 1)))
        if at == length:
            break
        stages.append(_with_value(stages[-1], float(value)))
        starts.append(int(at))
        axis = stages[-1].axis
    if len(stages) > 1 and _bins.kind(axis) == "regular":
        slots = _slots_by_stage(stages, starts, x, index)
    return stages[-1], slots


def _slots_by_stage(stages: list[Grown], starts: list[int], x: Node, index: Node) -> Node:
    """Growing rounds a regular axis's range anew, so an item is binned by the axis of its time."""
    session, last = x.session, stages[-1]
    edges = upload(session, np.array(starts[1:], INT64))
    stage = operation("searchsorted", INT64, x.shape, session, edges=edges, x=index, side="right")

    def of_stage(values: Any) -> Node:
        return gather(upload(session, np.array(values, FLOAT64)), stage)

    start, width = map(of_stage, zip(*[_bins.start_and_width(s.axis) for s in stages], strict=True))
    size = of_stage([s.axis.size for s in stages])
    found = term("floor(({}-{})/{}*{})", FLOAT64, x, start, width, size, weight=20)
    # The item that made the axis grow is in its new first or last bin.
    own = [0] + [
        0 if after.below > before.below else after.axis.size - 1
        for before, after in itertools.pairwise(stages)
    ]
    found = where(apply(np.equal, index, of_stage(starts)), of_stage(own), found)
    shifted = apply(np.add, found, of_stage([last.below - s.below for s in stages]))
    return _bins.slots_at(shifted, last.axis.size)
