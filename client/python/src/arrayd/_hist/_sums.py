"""The steps that add a fill up by bin, and how their results join a histogram's cells."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._algorithms._histogram import uncompacted
from .._dtypes import FLOAT64, INT64, Host
from .._graph import _axes, _terms
from .._graph._expressions import cast, gather, term
from .._graph._node import Node
from .._graph._steps import operation
from . import _bins
from ._bins import Axis

# What each storage keeps. The others keep one number.
_CELLS = {"weight": "variance", "mean": "mean", "weighted_mean": "mean", "multi_cell": "multi"}


def cell_kind(histogram: Any) -> str:
    return _CELLS.get(histogram._storage_type.__name__, "")


class Weights(NamedTuple):
    arrays: tuple[Node, ...] = ()  # one, or one for each part of a MultiCell; none for counts
    scale: float = 1  # of the counts
    sample: Node | None = None


class Binning(NamedTuple):
    """The arguments of `histogram` that give `[cells..., NaN]`, where NaN is part of the last cell."""

    x: Node
    cells: int
    mask: Node | None = None

    def total(self, weights: Node | None) -> Node:
        # Slots lie in the middle of their bins, where the GPU need not check its estimate.
        lo = 0.0 if self.x.dtype == FLOAT64 else 0.5
        bins = max(self.cells - 2, 1)
        return operation(
            "histogram",
            FLOAT64 if weights else INT64,
            (bins + 3,),
            self.x.session,
            x=self.x,
            mask=self.mask,
            weights=weights,
            bins=bins,
            lo=lo,
            hi=lo + bins,
        )


def binning(axes: Sequence[Axis], columns: Sequence[Node], weights: Weights) -> Binning:
    """Fills of the same columns and bins share their slots, even in different histograms."""
    session, cells, mask = columns[0].session, cell_count(axes), None
    if len(axes) == 1 and not weights.arrays and not weights.sample:
        items, mask = uncompacted(columns[0])
        columns = [items]
    is_direct = len(axes) == 1 and _bins.kind(axes[0]) == "regular" and not weights.sample

    def make() -> Node:
        if is_direct:
            return _bins.position(axes[0], columns[0])
        return joined(axes, [*map(_bins.slots, axes, columns)])

    key = "slots", is_direct, *map(_bins.signature, axes), *[x.serial for x in columns]
    return Binning(session.remember(key, make), cells, mask)


def one_cell(like: Node) -> Binning:
    """For a fill whose axes all have single values."""
    return Binning(_axes.spread(_terms.number(like.session, 0, _bins.INT32), like), 1)


def cell_count(axes: Sequence[Axis]) -> int:
    return math.prod([_bins.span(axis).extent for axis in axes])


def joined(axes: Sequence[Axis], slots: Sequence[Node]) -> Node:
    """One slot among the cells of all the axes."""
    dtype = _bins.INT32 if cell_count(axes) < 1 << 31 else INT64
    total = cast(slots[0], dtype)
    for axis, slot in zip(axes[1:], slots[1:], strict=True):
        extent = _terms.number(slot.session, _bins.span(axis).extent, dtype)
        total = term("{}*{}+{}", dtype, total, extent, slot, weight=8)
    return total


def totals(kind: str, bins: Binning, weights: Weights) -> tuple[Node, ...]:
    """In the order that `add` takes them."""
    if kind == "multi":
        return tuple(map(bins.total, weights.arrays))
    weight = weights.arrays[0] if weights.arrays else None
    sums = [bins.total(weight)]
    if weight and kind:
        sums.append(bins.total(term("float64({0})*float64({0})", FLOAT64, weight, weight=12)))
    if weights.sample:
        # Two passes, since a sum of squares would cancel where the mean is far from 0.
        sample = cast(weights.sample, FLOAT64)
        factor = weight or _terms.number(sample.session, 1, FLOAT64)
        weighted = bins.total(term("{}*{}", FLOAT64, factor, sample))
        means = term("where({0}!=0,{1}/{0},0)", FLOAT64, sums[0], weighted, weight=16)
        delta = term("{}-{}", FLOAT64, sample, gather(means, bins.x))
        sums += means, bins.total(term("{0}*{1}*{1}", FLOAT64, factor, delta, weight=8))
    return tuple(sums)


def as_cells(total: Host, shape: Sequence[int]) -> Host:
    total[-2] += total[-1]
    return total[: math.prod(shape)].reshape(shape)


def add(kind: str, cells: Host, sums: list[Host], scale: float) -> None:
    """`cells` is a view of the histogram's, of the sums' shape."""
    if kind == "multi":
        cells += np.stack(sums)
        return
    weights = _scaled(sums[0], scale)
    if not kind:
        cells += weights.astype(cells.dtype)
        return
    squares = sums[1] if len(sums) % 2 == 0 else _scaled(sums[0], scale * scale)
    if kind == "variance":
        cells["value"] += weights
        cells["variance"] += squares
        return
    total, *optional, mean, spread = (cells[name] for name in cells.dtype.names or ())
    for held in optional:
        held += squares
    with np.errstate(all="ignore"):
        share = np.where(weights != 0, weights / (total + weights), 0)
        delta = np.where(weights != 0, sums[-2] - mean, 0)
        spread += _scaled(sums[-1], scale) + delta * delta * total * share
        mean += delta * share
    total += weights


def _scaled(counts: Host, scale: float) -> Host:
    """An empty bin stays 0 even if the weight is not finite."""
    if scale == 1:
        return counts
    return np.multiply(counts, scale, out=np.zeros(counts.shape), where=counts != 0)
