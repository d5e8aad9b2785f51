"""NumPy's functions that choose, for each item, among cases or intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _dtypes
from .._arrays._array import Array
from .._arrays._column import Column
from .._arrays._elementwise import Elementwise
from .._arrays._functions import concatenate, on_daemon, where
from .._dtypes import BOOL, FLOAT64
from .._errors import InvalidError
from .._graph import _expressions, _extents
from ._arguments import implements, listed, rectangular, refuse


@implements(np.nan_to_num)
def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    result = x.__copy__()
    if _dtypes.is_float(x.dtype):
        most = float(np.nextafter(*np.array([np.inf, 0], x.dtype)))
        result = where(np.isnan(x), nan, x)
        result = where(x == np.inf, most if posinf is None else posinf, result)
        result = where(x == -np.inf, -most if neginf is None else neginf, result).astype(x.dtype)
    if copy is not False or not isinstance(x, Array):
        return result
    x._hold(result._node)
    return x


@implements(np.select)
def _select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    conditions, choices = listed(condlist), [*listed(choicelist), default]
    if len(conditions) != len(choices) - 1 or not conditions:
        raise InvalidError(
            f"select has {len(conditions)} conditions and {len(choices) - 1} choices; "
            "it needs as many of each, and at least one"
        )
    leader = next(x for x in (*conditions, *choices) if isinstance(x, Elementwise))
    conditions = [leader._upload(x) for x in conditions]
    choices = [x if type(x) in (int, float) else leader._upload(x) for x in choices]
    for place, condition in enumerate(conditions):
        if condition.dtype != BOOL:
            raise TypeError(f"condition {place} of select holds {condition.dtype}, not bools")
    dtype = np.result_type(*map(_dtype_or_number, choices))
    *choices, result = [
        x.astype(dtype) if isinstance(x, Elementwise) else dtype.type(x) for x in choices
    ]
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = where(condition, choice, result)
    return result


def _dtype_or_number(x: Any) -> Any:
    if isinstance(x, Array) and x._node.weak:
        return x._node.weak()
    return x.dtype if isinstance(x, Elementwise) else x


@implements(np.digitize)
def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    items, edges = on_daemon([x, bins])
    given: Any = edges if isinstance(bins, Column) else _dtypes.on_host(bins, "bins")
    if rectangular(edges).ndim != 1:
        raise InvalidError(f"bins has {edges.ndim} axes; expected one")
    rises, falls = (given[1:] > given[:-1]).any(), (given[1:] < given[:-1]).any()
    refuse(rises & falls, InvalidError("bins must be monotonically increasing or decreasing"))
    places = np.searchsorted(edges.sort(), items, side="left" if right else "right")
    return where(falls, _length(edges) - places, places)


def _length(x: Array) -> Array:
    return Array(_extents.measure(x._session, x._size()))


@implements(np.interp)
def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    x, xp, fp = (array.astype(FLOAT64) for array in on_daemon([x, xp, fp]))
    _check_points(rectangular(xp), rectangular(fp))
    if period is not None:
        refuse(np.equal(period, 0), InvalidError("period cannot be 0"))
        period, left, right = abs(period), None, None
        x, order = x % period, (xp % period).argsort()
        xp, fp = (xp % period)[order], fp[order]
        xp = concatenate([xp[-1:] - period, xp, xp[:1] + period])
        fp = concatenate([fp[-1:], fp, fp[:1]])

    def at(points: Array, index: Any) -> Any:
        return index._like(_expressions.gather(points._node, index._align(index)))

    last, passed = _length(xp) - 1, np.searchsorted(xp, x, side="right")
    below, above = np.maximum(passed - 1, 0), np.minimum(passed, last)
    x0, x1, f0, f1 = at(xp, below), at(xp, above), at(fp, below), at(fp, above)
    # An infinity gives NaN from one end, and NumPy then tries the other.
    slope = (f1 - f0) / (x1 - x0)
    rising, falling = slope * (x - x0) + f0, slope * (x - x1) + f1
    result = where(np.isnan(rising), where(np.isnan(falling) & (f0 == f1), f0, falling), rising)
    result = where((x == x0) | (below == above), f0, result)
    result = result if left is None else where(x < x0, left, result)
    result = result if right is None else where(x > x1, right, result)
    return where(np.isnan(x) & (last > 0), x, result)


def _check_points(xp: Array, fp: Array) -> None:
    if xp.ndim != 1 or fp.ndim != 1:
        raise InvalidError(f"xp and fp have {xp.ndim} and {fp.ndim} axes; expected one each")
    _extents.check_equal(
        xp._session,
        xp._size(),
        fp._size(),
        lambda a, b: InvalidError(f"xp has {a} points, but fp has {b}"),
    )
    is_empty = _length(xp) == 0 if xp._node.trace else np.equal(len(xp), 0)
    refuse(is_empty, InvalidError("interp needs at least one point"))
