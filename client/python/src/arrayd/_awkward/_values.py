"""Awkward's functions that work item by item, and are not ufuncs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _dtypes
from .._arrays._array import Array
from .._dtypes import BOOL, INT64, DType
from .._graph import _expressions
from .._graph._expressions import apply, cast, typed
from .._graph._node import Node
from .._layout import _joining, _strings, _times, _walking
from .._layout._broadcasting import Broadcast, Outputs, Single
from .._layout._nodes import (
    Constant,
    Layout,
    List,
    Numbers,
    Option,
    Unknown,
    Unsupported,
    option,
    refusal,
    without_option,
)
from . import _deferred
from ._calls import Call, implements, is_number
from ._numpy import rectangular


def _held(dtype: Any) -> DType:
    given: DType = np.dtype(dtype)
    if not _deferred.stored_as(given) or _dtypes.is_bfloat16(given) or not given.isnative:
        raise Unsupported(f"it cannot hold {given}")
    return given


def _plain(numbers: Numbers) -> Node:
    if numbers.is_time:
        raise Unsupported("for dates and times")
    return numbers.node


def _with_unknown(
    layout: Layout,
    change: Callable[[Numbers], Layout],
    dtype: DType | None,
    on_strings: Callable[[List], Layout] | None = None,
) -> Layout:
    """With `dtype`, what has no type is taken to have that one."""
    if isinstance(layout, Unknown) and dtype:
        return Constant(
            typed(layout.session, 0, _deferred.stored_as(dtype) or dtype),
            layout.length,
            dtype=dtype,
        )
    if isinstance(layout, Numbers):
        return change(layout)
    if isinstance(layout, List) and layout.is_string:
        return on_strings(layout) if on_strings else layout
    return _walking.map_children(
        layout, lambda child: _with_unknown(child, change, dtype, on_strings)
    )


@implements()
def values_astype(call: Call, array: Any, to: Any, *, including_unknown: bool = False) -> Any:
    dtype = _held(to)

    def convert(x: Numbers) -> Layout:
        if x.parameters.get("__array__") in ("char", "byte"):
            return x
        if dtype.kind not in "mM":
            if dtype.kind == "u" and _dtypes.is_float(x.dtype):  # NumPy wraps negative numbers
                node = _expressions.where(
                    apply(np.less, x.node, 0), cast(cast(x.node, INT64), dtype), cast(x.node, dtype)
                )
                return Numbers(node, x.parameters)
            return Numbers(cast(x.node, dtype), x.parameters)
        if np.datetime_data(dtype)[0] == "generic" or x.dtype.kind not in "iu" + dtype.kind:
            raise Unsupported(f"from {x.dtype} to {dtype}")
        return Numbers(_times.convert(x, dtype), x.parameters, dtype)

    return call.array(
        _with_unknown(call.layout(array), convert, dtype if including_unknown else None)
    )


def _like(
    call: Call, array: Any, value: Any, text: Any, dtype: Any, including_unknown: bool
) -> Any:
    wanted = None if dtype is None else _held(dtype)
    if not isinstance(value, bool | int | float | np.generic | str | bytes):
        raise Unsupported(f"for a value of type {type(value).__name__}")

    def fill(x: Numbers) -> Layout:
        one = call.single(np.full((), value, wanted or x.dtype))
        return Constant(one.operand, x.length, x.parameters, one.dtype)

    def fill_strings(x: List) -> Layout:
        if wanted:
            raise refusal(x)
        data = text if isinstance(text, bytes) else str(text).encode()
        one = _strings.single(
            call.session, data.decode() if x.parameters["__array__"] == "string" else data
        )
        return _joining.repeated(one, x.length)

    return call.array(
        _with_unknown(call.layout(array), fill, wanted if including_unknown else None, fill_strings)
    )


@implements()
def full_like(
    call: Call, array: Any, fill_value: Any, *, dtype: Any = None, including_unknown: bool = False
) -> Any:
    return _like(call, array, fill_value, fill_value, dtype, including_unknown)


@implements()
def zeros_like(
    call: Call, array: Any, *, dtype: Any = None, including_unknown: bool = False
) -> Any:
    return _like(call, array, 0, "", dtype, including_unknown)


@implements()
def ones_like(call: Call, array: Any, *, dtype: Any = None, including_unknown: bool = False) -> Any:
    return _like(call, array, 1, 1, dtype, including_unknown)


@implements("round")
def _round(call: Call, array: Any, decimals: int = 0) -> Any:
    def rounded(x: Numbers) -> Layout:
        if x.dtype == BOOL:
            raise Unsupported("for booleans")
        return Numbers(Array(_plain(x)).round(decimals)._node)

    return call.array(_walking.map_numbers(call.layout(array), rounded))


@implements()
def nan_to_none(call: Call, array: Any) -> Any:
    def masked(x: Numbers) -> Layout:
        return Option(apply(np.equal, x.node, x.node), x) if x.dtype.kind == "f" else x

    return call.array(_walking.map_numbers(call.layout(array), masked))


def _on_numbers(name: str, function: Callable[..., Node], inputs: Sequence[Any]) -> Layout:
    def action(parts: Sequence[Any], depth: int) -> Outputs | None:
        if not all(isinstance(x, Numbers) or not isinstance(x, Layout) for x in parts):
            return None
        return [Numbers(function(*[_plain(x) if isinstance(x, Numbers) else x for x in parts]))]

    return Broadcast(action, name)(inputs)[0]


@implements()
def nan_to_num(
    call: Call,
    array: Any,
    copy: bool = True,
    nan: Any = 0.0,
    posinf: Any = None,
    neginf: Any = None,
) -> Any:
    def replaced(x: Node, *values: Any) -> Node:
        if not _dtypes.is_float(x.dtype):
            return x
        most = float(np.finfo(x.dtype).max)
        result = x
        for special, value, default in zip(
            (np.nan, np.inf, -np.inf), values, (0.0, most, -most), strict=True
        ):
            if isinstance(value, Node) or value != special:
                found = apply(np.isnan, x) if np.isnan(special) else apply(np.equal, x, special)
                result = _expressions.where(
                    found, typed(x.session, default if value is None else value, x.dtype), result
                )
        return result

    values = [
        x if x is None or isinstance(x, int | float | np.generic) else call.operand(x)
        for x in (nan, posinf, neginf)
    ]
    layout = call.layout(array)
    if any(isinstance(x, Layout) for x in values):
        return call.array(_on_numbers("ak.nan_to_num", replaced, [layout, *values]))
    return call.array(
        _walking.map_numbers(layout, lambda x: Numbers(replaced(x.node, *values), dtype=x.dtype))
    )


@implements()
def isclose(
    call: Call, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> Any:
    def close(x: Node, y: Node) -> Node:
        result: Any = np.isclose(Array(x), Array(y), rtol, atol, equal_nan)
        return result._node  # type: ignore[no-any-return]

    return call.array(_on_numbers("ak.isclose", close, [call.operand(a), call.operand(b)]))


@implements()
def mask(call: Call, array: Any, mask: Any, *, valid_when: bool = True) -> Any:
    def action(inputs: Sequence[Any], depth: int) -> Outputs | None:
        layout, keep = inputs
        if not isinstance(keep, Numbers):
            return None
        if keep.dtype != BOOL:
            raise ValueError(f"mask must have boolean type, not {keep.dtype}")
        return [option(keep.node if valid_when else apply(np.invert, keep.node), layout)]

    broadcast = Broadcast(action, "ak.mask", from_right=False)
    return call.array(broadcast([call.layout(array), call.layout(mask)])[0])


@implements()
def where(call: Call, condition: Any, *choices: Any, mergebool: bool = True) -> Any:
    if not choices:
        return tuple(
            call.array(Numbers(x._node)) for x in rectangular(call.layout(condition)).nonzero()
        )
    if len(choices) != 2 or any(isinstance(x, str | bytes | dict | None) for x in choices):
        raise Unsupported("for these choices")

    def action(inputs: Sequence[Any], depth: int) -> Outputs | None:
        a, b, test = inputs
        if isinstance(test, Numbers):
            a, b = (x.repeated(test.length) if isinstance(x, Single) else x for x in (a, b))
            return [_joining.choose(_plain(test), a, b, mergebool)]
        if any(isinstance(x, Option) and x.valid for x in inputs):
            flat = [without_option(x) for x in inputs if isinstance(x, Layout)]
            if not all(isinstance(x, Numbers) or x.is_string for x in flat):
                raise Unsupported("for lists or records beside missing values")
            if isinstance(test, Option) and (chosen := action([a, b, test.content], depth)):
                return [option(test.valid, chosen[0])]
        return None

    operands = [Single(call.single(x)) if is_number(x) else call.operand(x) for x in choices]
    return call.array(Broadcast(action, "ak.where")([*operands, call.layout(condition)])[0])
