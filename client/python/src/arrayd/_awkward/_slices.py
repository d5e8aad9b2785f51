"""`array[key]`: reads a key as Awkward does."""

import operator
from collections.abc import Iterable, Sized
from typing import Any

import awkward as ak
import numpy as np

from .._arrays._array import Array
from .._arrays._column import Column
from .._dtypes import BOOL
from .._graph import _extents, _shape
from .._graph._node import Node
from .._layout import _slicing, _walking
from .._layout._nodes import Layout, List, Numbers, Option, Unknown, Unsupported
from .._layout._slicing import Positions
from ._array import HANDLERS, OnDaemon, wrap
from ._calls import Call, as_awkwards, in_awkward, layout_of


def _getitem(array: Any, key: Any) -> Any:
    layout = array._on_daemon
    try:
        if type(key) is str and not array._is_record:
            return wrap(_walking.field(layout, key), array._behavior, array._attrs)
        call = Call((array,))
        if array._is_record:
            return _of_record(call, layout, key)
        call.check()
        if isinstance(key, tuple):
            return (
                _by_items(call, layout, [_item(call, x) for x in key])
                if key
                else call.array(layout)
            )
        return _by_item(call, layout, _item(call, key))
    except _walking.NoFieldError as error:
        raise as_awkwards(error) from None
    except Unsupported as refused:
        reason = str(refused)
    return in_awkward(Call((array,)), "this slice", reason, operator.getitem, (array, key), {})


def _of_record(call: Call, row: Layout, key: Any) -> Any:
    items = [_item(call, x) for x in (key if isinstance(key, tuple) else [key])]
    if not items or not isinstance(items[0], str | list):
        raise Unsupported("for a single record")
    if isinstance(items[0], list):
        return call.item(_slicing.inner(row, _in_step(items)))
    field = call.item(_walking.field(row, items[0]))
    return field[key[1:]] if len(items) > 1 else field


def _item(call: Call, key: Any) -> Any:
    """An integer, a slice, a field, a list of fields, None, an ellipsis, a layout or a node."""
    if isinstance(key, OnDaemon):
        return _of_layout(call, layout_of(call.session, key))
    if key is None or key is Ellipsis or isinstance(key, str):
        return key
    if isinstance(key, slice):
        key.indices(0)  # refuses a step of 0, and bounds that are not integers
        return key
    if isinstance(key, Array) and not key.ndim and key._node.trace:
        return key._node
    if isinstance(key, dict | np.bool_):
        raise Unsupported(f"for a key of type {type(key).__name__}")
    if isinstance(key, int | np.integer) or getattr(key, "ndim", None) == 0:
        return operator.index(key)
    if not isinstance(key, ak.contents.Content | Column) and not (
        isinstance(key, Sized) and isinstance(key, Iterable)
    ):
        raise TypeError(
            "only integers, slices, ellipsis, numpy.newaxis, integer or boolean arrays and field "
            f"names are valid indices for slicing, not {key!r:.40}"
        )
    if isinstance(key, list | tuple | set) and key and all(isinstance(x, str) for x in key):
        return list(key)
    return _of_layout(call, layout_of(call.session, key))


def _of_layout(call: Call, key: Layout) -> Any:
    if key.is_string:
        return call.array(key).to_list()
    return key.as_numbers(np.dtype("int64")) if isinstance(key, Unknown) else key


def _as_rectangle(key: Any) -> Node | None:
    """A key that has only regular lists of numbers slices as in NumPy."""
    sizes, inner = [], key
    while isinstance(inner, List) and inner.is_regular:
        sizes.append(inner.size)
        inner = inner.content
    if isinstance(inner, Unknown):
        inner = inner.as_numbers(np.dtype("int64"))
    if not isinstance(inner, Numbers):
        return None
    if inner.dtype.kind not in "biu":
        raise TypeError(f"an array in a slice must be of integers or booleans, not {inner.dtype}")
    return _extents.reshape(inner.node, (key.length, *sizes)) if sizes else inner.node


def _by_item(call: Call, layout: Layout, item: Any) -> Any:
    if isinstance(item, list):
        return call.array(_walking.only_fields(layout, item))
    if isinstance(item, List) and (node := _as_rectangle(item)) and node.dtype != BOOL:
        taken = _slicing.by_array(
            layout, Numbers(_extents.reshape(node, (_shape.product(node.shape),)))
        )
        return call.array(
            _slicing.with_shape(taken, item.length, [*map(_extents.resolve, node.shape[1:])])
        )
    if isinstance(item, Numbers | Option) or isinstance(item, List) and not item.is_rectangular:
        return call.text_or_array(_slicing.by_array(layout, item))
    return _by_items(call, layout, [item])


def _by_items(call: Call, layout: Layout, items: list[Any]) -> Any:
    first, *rest = items
    if isinstance(first, Node) and not first.shape:  # a program's argument
        row = _slicing.by_array(layout, Numbers(_extents.reshape(first, (1,))))
        return call.item(_slicing.inner(row, _in_step(rest)))
    if (
        isinstance(first, Numbers)
        and all(isinstance(x, slice | int | str) for x in rest)
        and not _has_gap(items)
        and sum(not isinstance(x, str) for x in rest) < layout.depth
    ):
        # The integers beside one flat array need not be broadcast, and its length need not be known.
        return call.array(_slicing.by_array(layout, first, rest))
    result, is_one_row = _slicing.by_items(layout, _in_step(items))
    return call.item(result) if is_one_row else call.text_or_array(result)


def _has_gap(items: list[Any]) -> bool:
    """Whether a slice or a new axis lies between two items that go in step."""
    kinds = "".join(
        "a"
        if isinstance(x, int | Positions | Numbers)
        else ""
        if isinstance(x, str | list | Layout)
        else " "
        for x in items
    )
    return " " in kinds.strip()


def _in_step(items: list[Any]) -> list[Any]:
    """Arrays, and the integers beside them, become `Positions`."""
    if sum(x is Ellipsis for x in items) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    arrays = {
        n: x if isinstance(x, int) else _as_rectangle(x)
        for n, x in enumerate(items)
        if isinstance(x, int | Layout)
    }
    if None in arrays.values() and len(arrays) > 1:
        raise ValueError(
            "cannot mix Awkward slicing (using an array with missing or variable-length lists in the slice) with NumPy advanced indexing (using more than one flat array or int in the slice), though you can perform multiple slices"
        )
    if not any(isinstance(x, Node) for x in arrays.values()):
        return items
    found = dict(
        zip(
            arrays,
            _slicing.as_positions([x for x in arrays.values() if x is not None]),
            strict=True,
        )
    )
    items = [x for n, item in enumerate(items) for x in found.get(n, [item])]
    if _has_gap(items):
        raise ValueError("arrays in a slice cannot be separated by None, an ellipsis or a range")
    return items


HANDLERS["getitem"] = _getitem
