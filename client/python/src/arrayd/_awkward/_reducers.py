"""Awkward's reducers, statistics and sorts."""

import functools
from collections.abc import Callable
from typing import Any

import awkward as ak
import numpy as np

from .._arrays._array import Array
from .._graph import _extents
from .._graph._trace import current
from .._layout import _reducing, _sorting
from .._layout._nodes import Layout, List, Numbers, Records, Unknown, Unsupported
from ._array import find
from ._calls import FUNCTIONS, Call, implements, whole_number

_PLAIN = ("sum", "prod", "any", "all", "count", "count_nonzero")
_MASKED = ("min", "max", "argmin", "argmax")


def _reduce(
    name: str,
    call: Call,
    array: Any,
    axis: Any = None,
    *,
    keepdims: bool = False,
    mask_identity: bool | None = None,
    initial: Any = None,
) -> Any:
    layout = call.layout(array)
    masks = name in _MASKED if mask_identity is None else mask_identity
    reducer = _reducing.Reducer(name, masks, initial)
    if isinstance(element := layout.element(), Records):
        record = element.parameters.get("__record__")
        if not (overload := record and find(call.behavior, (getattr(ak, name), record))):
            raise TypeError(f"no ak.{name} overloads for custom types: {', '.join(element.fields)}")

        def of_records(lists: List, mask: bool) -> Layout:
            return call.layout(overload(call.array(lists), mask))

        reducer = reducer._replace(of_records=of_records)
    position = None if axis is None else whole_number(axis)
    return call.result(*_reducing.reduce(layout, reducer, position, keepdims))


for _name in _PLAIN + _MASKED:
    implements(_name)(functools.partial(_reduce, _name))


def _numbers(call: Call, array: Any) -> Any:
    """Statistics are of plain numbers."""
    layout = call.layout(array)
    element = layout.element()
    if (
        not isinstance(element, Numbers | Unknown)
        or isinstance(element, Numbers)
        and element.is_time
    ):
        raise Unsupported("for anything but numbers")
    return call.array(layout)


def _total(x: Any, axis: Any) -> Any:
    return ak.sum(x, axis, keepdims=True, mask_identity=True)


def _wide(x: Any) -> Any:
    return ak.values_astype(x, np.float64)


def _finish(out: Any, axis: Any, keepdims: bool, masks: bool, fill: float = np.nan) -> Any:
    """`out` has kept the axis, and is None for no items."""
    if not masks:
        out = ak.fill_none(out, fill, axis=-1)
    if keepdims:
        return out
    return out[(0,) * out.ndim] if axis is None else out[(*[slice(None)] * (axis % out.ndim), 0)]


def _weighted(call: Call, x: Any, weight: Any) -> tuple[Any, Any]:
    return _numbers(call, x), None if weight is None else _numbers(call, weight)


def _mean(x: Any, weight: Any, axis: Any) -> Any:
    if weight is None:
        return _total(_wide(x), axis) / ak.count(x, axis, keepdims=True, mask_identity=True)
    element = x._on_daemon.element()
    x = x if isinstance(element, Numbers) and element.dtype.kind == "f" else _wide(x)
    return _total(_wide(x * weight), axis) / _total(_wide(x * 0 + weight), axis)


def _deviation(x: Any, mean: Any, axis: Any) -> Any:
    """None if the means are of ragged columns, which do not broadcast."""
    mean = ak.fill_none(ak.ravel(mean) if axis is None else mean, np.nan)
    if axis is None:  # as a single number, which goes with any lists
        return x - Array(_extents.reshape(mean._on_daemon.node, ()))
    if axis % x.ndim < x.ndim - 1 and current.trace:
        return x - mean if x._on_daemon.is_rectangular else None  # a program could not try it
    try:
        return x - mean
    except ValueError:
        return None


def _variance(x: Any, weight: Any, ddof: Any, axis: Any) -> Any:
    if weight is None:
        count, factor = ak.count(x, axis, keepdims=True, mask_identity=True), 1
    else:
        count, factor = _total(x * 0 + weight, axis), weight
    mean = _mean(x, weight, axis)
    if (deviation := _deviation(x, mean, axis)) is None:
        out = _total(factor * _wide(x) * _wide(x), axis) / count - mean * mean
    else:
        out = _total(factor * deviation * deviation, axis) / count
    return out * (count / (count - ddof)) if ddof else out


@implements()
def mean(
    call: Call,
    x: Any,
    weight: Any = None,
    axis: Any = None,
    *,
    keepdims: bool = False,
    mask_identity: bool = False,
) -> Any:
    return _finish(_mean(*_weighted(call, x, weight), axis), axis, keepdims, mask_identity)


def _spread(
    change: Callable[[Any], Any],
    call: Call,
    x: Any,
    weight: Any = None,
    ddof: Any = 0,
    axis: Any = None,
    *,
    keepdims: bool = False,
    mask_identity: bool = False,
) -> Any:
    return _finish(
        change(_variance(*_weighted(call, x, weight), ddof, axis)), axis, keepdims, mask_identity
    )


implements("var")(functools.partial(_spread, lambda variance: variance))
implements("std")(functools.partial(_spread, np.sqrt))


@implements()
def ptp(
    call: Call, array: Any, axis: Any = None, *, keepdims: bool = False, mask_identity: bool = True
) -> Any:
    x = _numbers(call, array)
    out = ak.max(x, axis, keepdims=True, mask_identity=mask_identity) - ak.min(
        x, axis, keepdims=True
    )
    return _finish(out, axis, keepdims, mask_identity, 0)


@implements()
def softmax(
    call: Call, x: Any, axis: Any = -1, *, keepdims: bool = False, mask_identity: bool = False
) -> Any:
    x = _numbers(call, x)
    if whole_number(axis) not in (-1, x.ndim - 1):
        raise NotImplementedError(f"ak.softmax is only defined for axis=-1, not axis={axis}")
    powers = np.exp(x)
    return powers / ak.sum(powers, axis, keepdims=keepdims, mask_identity=mask_identity)


def _without_nan(name: str, call: Call, *arguments: Any, **options: Any) -> Any:
    is_weighted = name in ("mean", "var", "std")
    if is_weighted:
        options.setdefault("mask_identity", True)
    given = list(arguments)
    for place, value in enumerate(given[: 1 + is_weighted]):
        given[place] = None if value is None else ak.nan_to_none(call.array(call.layout(value)))
    for key in {"x", "array", "weight"} & options.keys():
        options[key] = (
            None if options[key] is None else ak.nan_to_none(call.array(call.layout(options[key])))
        )
    return FUNCTIONS[getattr(ak, name)](call, *given, **options)


for _name in ("sum", "prod", *_MASKED, "mean", "var", "std"):
    implements(f"nan{_name}")(functools.partial(_without_nan, _name))


def _sort(
    positions: bool,
    call: Call,
    array: Any,
    axis: Any = -1,
    *,
    ascending: bool = True,
    stable: bool = True,
) -> Any:
    if positions and not stable and call.layout(array).element().is_string:
        raise Unsupported("it orders equal strings only as a stable sort does")
    return call.array(_sorting.sort(call.layout(array), whole_number(axis), ascending, positions))


implements("sort")(functools.partial(_sort, False))
implements("argsort")(functools.partial(_sort, True))
