"""`numpy.histogram`: NumPy chooses the edges, and its last bin includes its upper edge."""

import math
from typing import Any

import numpy as np

from .. import _dtypes, _exact
from .._algorithms import _histogram
from .._arrays._elementwise import Elementwise
from .._dtypes import BOOL, FLOAT64, INT64, UINT64, Host
from .._graph import _axes, _expressions
from .._graph._memory import download, upload
from .._graph._node import Node


def bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Host:
    return _edges(_items(_uploaded(a, bins, weights)), bins, range)


def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool = False, weights: Any = None
) -> tuple[Host, Host]:
    a = _uploaded(a, bins, weights)
    x = _items(a)
    edges = _edges(x, bins, range)
    kept = None
    if _histogram.is_count(bins) and range is not None and x.dtype in (INT64, UINT64):
        # The first and last edges are rounded, but NumPy compares with the range itself.
        lo, hi = map(_axes.plain, range)
        assert lo is not None and hi is not None
        if lo != hi and max(abs(lo), abs(hi)) >= _exact.LIMIT:
            above, below = (
                _expressions.apply(np.greater_equal, x, lo),
                _expressions.apply(np.less_equal, x, hi),
            )
            kept = _expressions.apply(np.bitwise_and, above, below)
    if weights is None:
        values = _counts(x, edges, kept, None)
    else:
        values = _sums(x, edges, kept, a._weights(weights))
    return values / np.diff(edges).astype(FLOAT64) / values.sum() if density else values, edges


def _uploaded(a: Any, *others: Any) -> Any:
    return next(x for x in (a, *others) if isinstance(x, Elementwise))._upload(a)


def _items(a: Any) -> Node:
    x = _axes.ravel(a._align(a))
    return _expressions.cast(x, np.dtype(np.uint8)) if x.dtype == BOOL else x


def _edges(x: Node, bins: Any, span: Any) -> Host:
    sample = np.empty(0, x.dtype)
    if not _histogram.is_count(bins):
        return np.histogram_bin_edges(sample, _histogram.given_edges(bins))
    if span is None:
        sample = _histogram.extremes(x)
    else:
        span = tuple(np.asarray(end)[()] if isinstance(end, Elementwise) else end for end in span)
    return np.histogram_bin_edges(sample, np.asarray(bins)[()], span)


def _sums(x: Node, edges: Host, kept: Node | None, weights: Node) -> Host:
    """In the weights' dtype, as in NumPy, unless that is narrower than the sums may need."""
    if _dtypes.is_float(weights.dtype):
        return _counts(x, edges, kept, weights).astype(weights.dtype)
    # The daemon adds in float64, which is exact for integers of 16 bits.
    wide, total = _expressions.cast(weights, INT64), np.zeros(len(edges) - 1, INT64)
    bits = 8 * weights.dtype.itemsize
    for shift in range(0, bits, 16):
        digit = _expressions.apply(np.right_shift, wide, shift) if shift else wide
        if shift + 16 < bits:
            digit = _expressions.apply(np.bitwise_and, digit, 0xFFFF)
        total += _counts(x, edges, kept, digit).astype(INT64) << shift
    return total.astype(_dtypes.reduced(weights.dtype, "sum"))


def _counts(x: Node, edges: Host, kept: Node | None, weights: Node | None) -> Host:
    """NumPy's edges may repeat and the daemon's must rise, so a bin of no width is left out."""

    def count(bounds: Host, mask: Node | None) -> Host:
        binning = {"edges": upload(x.session, bounds)}
        return download(_histogram.counted(x, len(bounds) - 1, binning, weights, mask))

    exact = not _dtypes.is_float(x.dtype) and edges.dtype.kind in "iu"
    edges = edges.astype((UINT64 if edges.dtype == UINT64 else INT64) if exact else FLOAT64)
    last = edges[-1].item()
    beyond = last + 1 if exact else math.nextafter(last, math.inf)
    if len(edges) < 2:
        return np.zeros(0, INT64)
    if last < (np.iinfo(edges.dtype).max if exact else math.inf):
        bounds = np.append(edges[:-1], np.array(beyond, edges.dtype))
        at_last = 0
    else:  # no edge lies beyond it
        bounds = edges
        equal = _expressions.apply(np.equal, x, last)
        sums = count(np.array([0.0, 1.0]), equal)
        at_last = sums.sum()
    distinct, wide = np.unique(bounds), bounds[1:] > bounds[:-1]
    values = np.zeros(len(wide), INT64 if weights is None else FLOAT64)
    if len(distinct) > 1:
        values[wide] = count(distinct, kept)[1:-2]
    values[-1] += at_last
    return values
