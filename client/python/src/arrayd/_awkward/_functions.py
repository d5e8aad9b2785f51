"""Awkward's functions of one array's structure and type."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import awkward as ak
import numpy as np

from .._arrays._array import Array
from .._dtypes import FLOAT64
from .._graph import _expressions, _extents, _shape
from .._graph._expressions import where
from .._graph._memory import store
from .._layout import _joining, _structure, _walking
from .._layout._nodes import (
    Layout,
    List,
    Numbers,
    Option,
    Records,
    Union,
    Unknown,
    Unsupported,
    refusal,
    regular,
)
from ._array import OnDaemon, wrap
from ._calls import Call, implements, is_number, layout_of, to_host, whole_number


def _own(call: Call, array: Any) -> Any:
    """An array or a single record, on the daemon."""
    return array if isinstance(array, OnDaemon) else call.array(call.layout(array))


def _changed(call: Call, array: Any, change: Callable[[Layout], Layout]) -> Any:
    """For what works on a single record too."""
    own = _own(call, array)
    return wrap(change(own._on_daemon), call.behavior, call.attrs, own._is_record)


def _is_first(axis: int, layout: Layout) -> bool:
    return _walking.position_of(axis, layout) == 0


@implements()
def backend(call: Call, *arrays: Any) -> str:
    return "arrayd"


@implements()
def to_backend(call: Call, array: Any, backend: str) -> Any:
    if backend == "arrayd":
        return _own(call, array)
    host = to_host(_own(call, array))
    return host if backend == "cpu" else ak.to_backend(host, backend)


@implements()
def to_layout(call: Call, array: Any, **options: Any) -> Any:
    if isinstance(array, Array) and not array.ndim:
        return ak.to_layout(to_host(array), **options)
    return ak.to_layout(_own(call, array).layout, **options)


@implements("type")
def _type(call: Call, array: Any) -> Any:
    return _own(call, array).type


@implements()
def fields(call: Call, array: Any) -> Any:
    return _own(call, array).fields


@implements()
def is_tuple(call: Call, array: Any) -> Any:
    return _own(call, array).is_tuple


@implements()
def parameters(call: Call, array: Any) -> Any:
    return copy.deepcopy(dict(layout_of(call.session, array).parameters))


@implements("copy", "to_packed")
def _copy(call: Call, array: Any) -> Any:
    return copy.deepcopy(_own(call, array))


@implements()
def materialize(call: Call, array: Any) -> Any:
    layout = call.layout(array)
    store([node for node in layout.nodes() if not node.trace])
    return call.array(layout)


@implements()
def with_parameter(call: Call, array: Any, parameter: str, value: Any) -> Any:
    def change(layout: Layout) -> Layout:
        if (
            parameter == "__array__"
            or isinstance(layout, Unknown)
            or parameter == "__list__"
            and not isinstance(layout, List)
            or parameter == "__record__"
            and not isinstance(layout, Records)
        ):
            raise Unsupported(f"to set {parameter} here")
        return layout.with_parameters({**layout.parameters, parameter: value})

    return _changed(call, array, change)


@implements()
def without_parameters(call: Call, array: Any) -> Any:
    def bare(layout: Layout) -> Layout:
        return _walking.map_children(layout, bare, False)

    return call.array(bare(call.layout(array)))


@implements()
def with_name(call: Call, array: Any, name: str | None) -> Any:
    def named(records: Records) -> Layout:
        others = {key: x for key, x in records.parameters.items() if key != "__record__"}
        return records.with_parameters(others if name is None else {**others, "__record__": name})

    return _changed(call, array, lambda layout: _walking.map_records(layout, named))


@implements()
def without_field(call: Call, array: Any, where: Any) -> Any:
    path = [where] if isinstance(where, str) else where
    if not isinstance(path, Sequence) or not all(isinstance(name, str) for name in path):
        raise TypeError(f"a field is named by a string, or by a sequence of them, not {where!r}")

    def remove(layout: Layout, name: str, *rest: str) -> Layout:
        def change(records: Records) -> Layout:
            field = _walking.field(records, name)
            if rest:
                return records.of({**records.fields, name: remove(field, *rest)})
            kept = {key: x for key, x in records.fields.items() if key != name}
            return records.of(
                {str(n): x for n, x in enumerate(kept.values())} if records.is_tuple else kept
            )

        return _walking.map_records(layout, change)

    return _changed(call, array, lambda layout: remove(layout, *path))


@implements()
def unzip(call: Call, array: Any, *, how: type = tuple) -> Any:
    array = _own(call, array)
    if how not in (tuple, dict) or isinstance(array._on_daemon.element(), Union):
        raise Unsupported("for a union")
    found = {name: array[name] for name in array.fields} or {"0": array}
    return found if how is dict else tuple(found.values())


@implements()
def num(call: Call, array: Any, axis: Any = 1) -> Any:
    layout, axis = call.layout(array), whole_number(axis)
    if not _is_first(axis, layout):
        return call.array(_walking.at_lists(layout, axis, _structure.counts))
    if _shape.trace_of(layout.length):
        return Array(_expressions.python_length(call.session, layout.length))
    return np.asarray(_extents.resolve(layout.length))


def _along(layout: Layout, axis: int, change: Callable[[List], List], **options: Any) -> Layout:
    """As `at_lists`, for a change that serves the first axis too."""
    if _is_first(axis, layout):
        return change(_structure.as_one_list(layout)).content
    return _walking.at_lists(layout, axis, change, **options)


@implements()
def local_index(call: Call, array: Any, axis: Any = -1) -> Any:
    layout, axis = call.layout(array), whole_number(axis)
    if axis < 0 and layout.depth != layout.depths[1]:
        raise refusal(layout.element())
    return call.array(_along(layout, axis, _structure.local_index, list_parameters=False))


@implements()
def firsts(call: Call, array: Any, axis: Any = 1) -> Any:
    layout, axis = call.layout(array), whole_number(axis)
    if _is_first(axis, layout):
        return call.item(_structure.firsts(_structure.as_one_list(layout)))
    return call.array(_walking.at_lists(layout, axis, _structure.firsts))


@implements()
def singletons(call: Call, array: Any, axis: Any = 0) -> Any:
    return call.array(
        _walking.at_items(call.layout(array), whole_number(axis), _structure.singletons)
    )


@implements()
def is_none(call: Call, array: Any, axis: Any = 0) -> Any:
    return call.array(_walking.at_items(call.layout(array), whole_number(axis), _structure.is_none))


@implements()
def fill_none(call: Call, array: Any, value: Any, axis: Any = -1) -> Any:
    layout, filler = call.layout(array), call.operand(value)
    if isinstance(value, tuple):
        raise Unsupported("for a tuple")
    if not is_number(value) and not isinstance(value, str | bytes | dict | ak.Record | None):
        filler = regular(filler, 1, _extents.resolve(filler.length))

    def fill(node: Layout) -> Layout:
        return _structure.fill_none(node, filler)

    if axis is None:
        return call.array(_structure.everywhere(layout, fill))
    return call.array(_walking.at_items(layout, whole_number(axis), fill))


@implements()
def drop_none(call: Call, array: Any, axis: Any = None) -> Any:
    layout = call.layout(array)
    if axis is None:
        whole = _structure.everywhere(
            _structure.as_one_list(layout),
            lambda x: _structure.drop_none(x) if isinstance(x, List) else x,
        )
        assert isinstance(whole, List)
        return call.array(whole.content)
    if (axis := whole_number(axis)) >= layout.depths[0]:
        raise _walking.too_deep(axis, layout.depths[0])
    if (position := _walking.position_of(axis, layout)) is None or position < 0:
        raise Unsupported("for fields that differ in depth")

    def drop(lists: List) -> List:
        content = lists.content
        # In these, Awkward goes on to drop what is missing one level further in.
        is_record = isinstance(content, Records)
        if position and (
            is_record or isinstance(content, List) and isinstance(content.content, Option)
        ):
            raise Unsupported("along an axis that has no option")
        return _structure.drop_none(lists) if isinstance(content, Option) else lists

    return call.array(_along(layout, position, drop))


@implements()
def pad_none(call: Call, array: Any, target: Any, axis: Any = 1, *, clip: bool = False) -> Any:
    layout, axis, target = call.layout(array), whole_number(axis), whole_number(target)
    if _walking.position_of(axis, layout) is None:
        raise Unsupported("for fields that differ in depth")
    if not _is_first(axis, layout):
        return call.array(
            _walking.at_lists(layout, axis, lambda x: _structure.pad_none(x, target, clip))
        )
    length = _extents.resolve(layout.length)
    if isinstance(layout, Numbers) and not clip and target < length:
        return call.array(layout)
    target = target if clip else max(target, length)
    return call.array(_structure.pad_none(regular(layout, 1, length), target, True).content)


@implements()
def flatten(call: Call, array: Any, axis: Any = 1) -> Any:
    layout = call.layout(array)
    if axis is None:
        return call.array(_joined(call, [*_structure.leaves(layout)]))
    if not _is_first(axis := whole_number(axis), layout):
        return call.array(_structure.flatten(layout, axis))
    if isinstance(layout, Unknown):
        return call.array(layout.as_numbers(FLOAT64))
    if not isinstance(layout, Option | List | Numbers | Records):
        raise refusal(layout)
    return call.array(
        _joining.refuse_union(layout.compact()) if isinstance(layout, Option) else layout
    )


@implements()
def ravel(call: Call, array: Any) -> Any:
    return call.array(_joined(call, [*_structure.leaves(call.layout(array), keep_none=True)]))


def _joined(call: Call, leaves: list[Layout]) -> Layout:
    if not all(_joining.can_merge(leaves[0], leaf) for leaf in leaves[1:]):
        raise Unsupported("for fields whose types do not merge")
    return _joining.join(leaves) if leaves else Unknown(call.session)


@implements()
def unflatten(call: Call, array: Any, counts: Any, axis: Any = 0) -> Any:
    layout, axis, valid = call.layout(array), whole_number(axis), None
    if isinstance(counts, int | np.integer):
        size = int(counts)

        def grouped(items: Layout) -> List:
            length = _extents.resolve(items.length)
            if not 0 <= size <= length:
                raise ValueError(f"cannot make lists of {size} from {length} items")
            if not size or length % size:
                raise Unsupported("for a size that leaves items over")
            return regular(items, length // size, size)
    else:
        given = call.layout(counts)
        if isinstance(given, Option):
            valid, given = given.mask(), given.content
        if not isinstance(given, Numbers) or given.dtype.kind not in "iu":
            raise ValueError("counts must be an integer or a one-dimensional array of integers")
        lengths = where(valid, given.node, 0) if valid else given.node

        def grouped(items: Layout) -> List:
            return _structure.unflatten(items, lengths)

    def masked(lists: List) -> Layout:
        return Option(valid, lists) if valid else lists

    def within(outer: List) -> Layout:
        inner = grouped(outer.content)
        return List(_structure.regroup(outer.lists, inner.lists), masked(inner))

    if _is_first(axis, layout):
        return call.array(masked(grouped(layout)))
    if not 0 < (_walking.position_of(axis, layout) or 0) < layout.depth:
        raise Unsupported("for lists within records")
    return call.array(_walking.at_lists(layout, axis, within, can_fail=True))


def _at_axes(
    call: Call, array: Any, axis: Any, change: Callable[[List], List], can_fail: bool
) -> Any:
    layout = call.layout(array)
    if axis is not None:
        if _is_first(axis := whole_number(axis), layout):
            return call.array(layout)
        return call.array(_walking.at_lists(layout, axis, change, can_fail=can_fail))

    def visit(node: Layout) -> Layout:
        inside = (
            _walking.map_present(node, visit) if can_fail else _walking.map_children(node, visit)
        )
        return change(inside) if isinstance(inside, List) else inside

    return call.array(visit(layout))


@implements()
def from_regular(call: Call, array: Any, axis: Any = 1) -> Any:
    return _at_axes(call, array, axis, lambda x: List(x.lists, x.content, x.parameters), False)


@implements()
def to_regular(call: Call, array: Any, axis: Any = 1) -> Any:
    return _at_axes(call, array, axis, _structure.to_regular, True)


@implements()
def run_lengths(call: Call, array: Any) -> Any:
    layout = call.layout(array)
    if layout.depths != (layout.depth,) * 2 or isinstance(layout.element(), Records):
        raise refusal(layout.element())

    def visit(node: Layout) -> Layout:
        if node.depth > 2:
            return _walking.map_children(node, visit)
        if not isinstance(node, List):
            raise refusal(node)
        return _structure.run_lengths(node)

    if layout.depth == 1:
        return call.array(_structure.run_lengths(_structure.as_one_list(layout)).content)
    return call.array(visit(layout))
