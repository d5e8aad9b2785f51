"""Quantiles, percentiles and medians, along axes or within lists, by way of a sort."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _dtypes
from .._arrays._array import Array
from .._arrays._column import Column
from .._arrays._elementwise import FUNCTIONS
from .._arrays._functions import on_daemon, where
from .._arrays._jagged import Jagged
from .._dtypes import FLOAT32, FLOAT64, INT64, DType
from .._errors import InvalidError
from .._graph import _axes, _extents, _shape, _steps
from .._graph._axes import Axes
from ._arguments import rectangular, refuse

Position = Callable[[Any, Any], Any]  # among `n` sorted items, of the quantile `q`


def _continuous(alpha: float, beta: float) -> Position:
    return lambda n, q: n * q + (alpha + q * (1 - alpha - beta)) - 1


def _averaged(n: Any, q: Any) -> Any:
    position = n * q - 1
    return np.floor(position) + where(position == np.floor(position), 0.5, 1.0)


def _closest(n: Any, q: Any) -> Any:
    position = n * q - 1 - 0.5
    return where(position % 2 == 1, position, np.floor(position) + 1)


# NumPy's methods, in its order of operations, so that a position is whole exactly when NumPy's is.
_INTERPOLATING: dict[str, Position] = {
    "linear": lambda n, q: (n - 1) * q,
    "midpoint": lambda n, q: 0.5 * (np.floor((n - 1) * q) + np.ceil((n - 1) * q)),
    "averaged_inverted_cdf": _averaged,
    "interpolated_inverted_cdf": _continuous(0, 1),
    "hazen": _continuous(0.5, 0.5),
    "weibull": _continuous(0, 0),
    "median_unbiased": _continuous(1 / 3, 1 / 3),
    "normal_unbiased": _continuous(3 / 8, 3 / 8),
}
_PICKING: dict[str, Position] = {
    "lower": lambda n, q: np.floor((n - 1) * q),
    "higher": lambda n, q: np.ceil((n - 1) * q),
    "nearest": lambda n, q: np.rint((n - 1) * q),
    "inverted_cdf": lambda n, q: np.ceil(n * q - 1),
    "closest_observation": _closest,
}


class _Sorted(NamedTuple):
    """Sorted runs of a flat array. `starts` has the shape of one quantile."""

    items: Array
    starts: Array
    counts: Any  # of the items that matter; none if a NaN decides the result

    def at(self, position: Any, dtype: DType) -> Any:
        """A position beyond either end means that end. Only floats have NaN for an empty run."""
        inside = np.minimum(np.maximum(position.astype(INT64), 0), self.counts - 1)
        x, index = self.items._node, where(self.counts > 0, self.starts + inside, -1)._node
        if not _dtypes.is_float(dtype):
            return Array(_steps.take(x, index, 0)).astype(dtype)
        picked = _steps.operation(
            "take", x.dtype, index.shape, x.session, x=x, index=index, mode="fill"
        )
        return where(self.counts > 0, Array(picked).astype(dtype), np.nan)


def _sorted(a: Any, axis: Axes, keepdims: bool, skip_nan: bool) -> _Sorted:
    if isinstance(a, Jagged) and axis is not None:
        if keepdims:
            raise TypeError("a quantile within lists does not take keepdims")
        a._check_within_lists(axis)
        ordered = a.sort()
        items, starts, counts = ordered.flatten(), Array(a._lists.starts()), a.counts
    else:
        ordered, shape = _sorted_lines(Array(a._align(a)), axis, keepdims)
        lines, length = ordered._node.shape
        items, counts = ordered.ravel(), Array(_extents.measure(a._session, length))
        numbers = _extents.reshape(_axes.positions(a._session, lines), shape)
        starts = Array(numbers) * counts
    if _dtypes.is_float(a.dtype):
        missing = Array(_extents.reshape(np.isnan(ordered).sum(1)._node, starts._node.shape))
        counts = counts - missing if skip_nan else where(missing > 0, 0, counts)
    return _Sorted(items, starts, counts)


def _sorted_lines(a: Array, axis: Axes, keepdims: bool) -> tuple[Any, _shape.Shape]:
    """A matrix with a sorted row for each result, and the shape of the results."""
    sizes, every = a._node.shape, range(a.ndim)
    axes = every if axis is None else normalize_axis_tuple(_axes.extents(axis), a.ndim)
    kept = [place for place in every if place not in axes]
    lines, length = (_shape.product(tuple(sizes[p] for p in part)) for part in (kept, axes))
    matrix = _extents.reshape(_axes.transpose(a._node, [*kept, *axes]), (lines, length))
    shape = tuple(sizes[p] if p in kept else 1 for p in every if keepdims or p in kept)
    return Array(matrix).sort(), shape


def _check_no_out(out: object) -> None:
    if out is not None:
        raise TypeError("arrayd does not take out= in a quantile")


def _quantile(
    like: Callable[..., Any],
    whole: int,
    skip_nan: bool,
    /,
    a: Any,
    q: Any,
    axis: Axes = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> Any:
    _check_no_out(out)
    a, shares = on_daemon([a, q])
    # NumPy itself checks the method and a `q` on the host, and its versions differ on the dtype.
    sample = q
    if isinstance(q, Column):
        sample = weak() if (weak := rectangular(q)._node.weak) else np.zeros(1, shares.dtype)
        error = InvalidError(f"q must lie between 0 and {whole}")
        refuse(~((shares >= 0) & (shares <= whole)), error)
    dtype = _dtypes.checked(like(np.zeros(2, a.dtype), sample, method=method).dtype)
    runs = _sorted(a, axis, keepdims, skip_nan)
    shares = (shares / whole if whole != 1 else shares).astype(FLOAT64)
    shares = shares[(..., *[None] * runs.starts.ndim)]
    if method in _PICKING or not _dtypes.is_float(dtype):
        position = (_PICKING | _INTERPOLATING)[method](runs.counts, shares)
        return runs.at(position, dtype)
    position = _INTERPOLATING[method](runs.counts, shares)
    below, wide = np.floor(position), FLOAT64 if dtype == FLOAT64 else FLOAT32
    low, high = runs.at(below, wide), runs.at(below + 1, wide)
    share, rest = (position - below).astype(wide), (1 - (position - below)).astype(wide)
    between = where(share >= 0.5, high - (high - low) * rest, low + (high - low) * share)
    return between.astype(dtype)


def _median(
    skip_nan: bool,
    /,
    a: Any,
    axis: Axes = None,
    out: None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Any:
    _check_no_out(out)
    runs, dtype = _sorted(a, axis, keepdims, skip_nan), _dtypes.reduced(a.dtype, "mean")
    wide = FLOAT64 if dtype == FLOAT64 else FLOAT32
    low, high = (runs.at(n // 2, wide) for n in (runs.counts - 1, runs.counts))
    return where(runs.counts % 2 == 1, low, (low + high) / 2).astype(dtype)


FUNCTIONS.update(
    {
        np.quantile: partial(_quantile, np.quantile, 1, False),
        np.nanquantile: partial(_quantile, np.nanquantile, 1, True),
        np.percentile: partial(_quantile, np.percentile, 100, False),
        np.nanpercentile: partial(_quantile, np.nanpercentile, 100, True),
        np.median: partial(_median, False),
        np.nanmedian: partial(_median, True),
    }
)
