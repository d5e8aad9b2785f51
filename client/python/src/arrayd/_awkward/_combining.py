"""Awkward's functions that put several arrays, or several items, together."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import awkward as ak
from numpy.exceptions import AxisError

from .._arrays._column import Column
from .._graph import _extents
from .._layout import _joining, _structure, _tuples, _walking
from .._layout._broadcasting import Broadcast, Outputs, Single
from .._layout._nodes import (
    NO_PARAMETERS,
    Layout,
    List,
    Numbers,
    OnHost,
    Option,
    Parameters,
    Records,
    Union,
    Unknown,
    Unsupported,
    records,
    refusal,
    regular,
    scatter,
    without_option,
)
from ._array import wrap
from ._calls import Call, implements, whole_number


def _named(parameters: Parameters | None, name: str | None) -> Parameters:
    return dict(parameters or {}) | ({} if name is None else {"__record__": name})


def _apart(arrays: Any) -> tuple[list[Any], list[str] | None]:
    """The arrays, and their names if they have any."""
    if isinstance(arrays, ak.Array | Column):
        raise Unsupported("for one array in place of several")
    if not isinstance(arrays, Mapping):
        return list(arrays), None
    if not all(isinstance(name, str) for name in arrays):
        raise TypeError(f"the names of fields must be strings, not {list(arrays)!r}")
    return list(arrays.values()), list(arrays)


def _is_array(value: Any) -> bool:
    return isinstance(value, ak.Array | list | ak.contents.Content) or bool(
        getattr(value, "ndim", isinstance(value, Column))
    )


def _operands(call: Call, values: Sequence[Any]) -> list[Layout]:
    if not any(map(_is_array, values)):
        raise Unsupported("for single records")
    return [call.operand(x) for x in values]


@implements("zip")
def _zip(
    call: Call,
    arrays: Any,
    depth_limit: int | None = None,
    *,
    parameters: Parameters | None = None,
    with_name: str | None = None,
    right_broadcast: bool = False,
    optiontype_outside_record: bool = False,
) -> Any:
    if depth_limit is not None and depth_limit <= 0:
        raise ValueError("depth_limit must be None or at least 1")
    values, names = _apart(arrays)
    if any(isinstance(x, str | bytes | None) for x in values):
        raise Unsupported("for a string or None")

    def action(inputs: Sequence[Any], depth: int) -> Outputs | None:
        if depth != depth_limit and any(x.depth != 1 for x in inputs):
            return None
        if optiontype_outside_record and any(isinstance(x, Option) for x in inputs):
            for x in inputs:
                _joining.refuse_union(without_option(x))
            return None
        return [records(inputs, names, _named(parameters, with_name))]

    return call.array(
        Broadcast(action, "ak.zip", from_right=right_broadcast)(_operands(call, values))[0]
    )


@implements()
def zip_no_broadcast(call: Call, arrays: Any, **options: Any) -> Any:
    first, *others = layouts = [call.layout(x) for x in _apart(arrays)[0]]
    flat = [x.content if isinstance(x, List) and not x.is_regular else x for x in layouts]
    if not all(isinstance(x, Numbers) for x in flat) or any(
        type(x) is not type(first) for x in others if isinstance(x, List) or isinstance(first, List)
    ):
        raise Unsupported("for anything but numbers, or one level of lists of them")
    for other in others:
        _extents.check_equal(
            call.session,
            first.length,
            other.length,
            lambda *_: ValueError("all arrays must have the same length"),
        )
    zipped = _zip(call, arrays, **options)._on_daemon
    return call.array(zipped.with_parameters(NO_PARAMETERS) if isinstance(zipped, List) else zipped)


@implements()
def broadcast_arrays(
    call: Call,
    *arrays: Any,
    depth_limit: int | None = None,
    broadcast_parameters_rule: str = "one_to_one",
    left_broadcast: bool = True,
    right_broadcast: bool = True,
) -> Any:
    if (
        broadcast_parameters_rule not in ("one_to_one", "intersect")
        or depth_limit is not None
        and depth_limit < 1
    ):
        raise Unsupported("with these options")

    def action(inputs: Sequence[Any], depth: int) -> Outputs | None:
        is_flat = all(x.depth == 1 and not isinstance(x, Option) for x in inputs)
        return inputs if is_flat or depth == depth_limit else None

    one_to_one = broadcast_parameters_rule == "one_to_one"
    broadcast = Broadcast(
        action, "ak.broadcast_arrays", True, right_broadcast, left_broadcast, one_to_one
    )
    return [
        wrap(x, given.behavior, given._attrs) if isinstance(given, ak.Array) else wrap(x)
        for x, given in zip(broadcast(_operands(call, arrays)), arrays, strict=True)
    ]


@implements()
def with_field(call: Call, array: Any, what: Any, where: Any = None) -> Any:
    path = [where] if where is None or isinstance(where, str) else where
    if not isinstance(path, Sequence) or not all(isinstance(x, str | None) for x in path):
        raise TypeError(f"a field is named by a string, or by a sequence of them, not {where!r}")
    return call.array(_assigned(call, what, call.layout(array), *path))


def _assigned(call: Call, what: Any, layout: Layout, name: str | None, *rest: str) -> Layout:
    element = layout.element()
    members = element.members if isinstance(element, Union) else [element]
    if not all(isinstance(x, Records) for x in members):
        if isinstance(element, Union | OnHost):
            raise refusal(element)
        raise ValueError("no tuples or records in array; cannot add a new field")
    value: Layout | Single
    if rest:
        value = _assigned(call, what, _walking.field(layout, name or ""), *rest)
    else:
        value = (
            call.operand(what)
            if _is_array(what) or isinstance(what, ak.Record | dict)
            else Single(call.operand(what))
        )

    def action(inputs: Sequence[Any], depth: int) -> Outputs | None:
        outer, field = inputs
        if not isinstance(outer, Records):
            return None
        field = field.repeated(outer.length) if isinstance(field, Single) else field
        fields = {**outer.fields, str(len(outer.fields)) if name is None else name: field}
        return [
            Records(
                call.session,
                fields,
                outer.length,
                outer.parameters,
                outer.is_tuple and name is None,
            )
        ]

    return Broadcast(action, "ak.with_field", from_right=False)([layout, value])[0]


@implements()
def concatenate(call: Call, arrays: Any, axis: Any = 0, *, mergebool: bool = True) -> Any:
    axis = whole_number(axis)
    if (
        isinstance(arrays, ak.Array | Column)
        and _walking.position_of(axis, call.layout(arrays)) == 0
    ):
        return call.array(_structure.flatten(call.layout(arrays), 1))
    values = _apart(arrays)[0]
    if any(isinstance(x, str | bytes | dict | ak.Record | None) for x in values):
        raise Unsupported("for single values that are not numbers")
    layouts = _operands(call, values)
    given = [x for x, value in zip(layouts, values, strict=True) if _is_array(value)]
    positions = {_walking.position_of(axis, x) for x in given}
    position = positions.pop()
    if positions or position is None or not 0 <= position < max(x.depths[1] for x in given):
        raise ValueError(f"axis={axis} is beyond the depth of these arrays, or differs among them")
    if position == 0:
        typed = [x for x in layouts if not isinstance(x, Unknown)]
        return call.array(_joining.join(typed or layouts, mergebool))

    def action(inputs: Sequence[Any], depth: int) -> Outputs | None:
        parts = [x for x in inputs if isinstance(x, Layout)]
        if any(x.depths == (1, 1) for x in parts):
            raise ValueError(f"at least one array is not deep enough to concatenate at axis={axis}")
        if depth != position:
            return None
        lists = []
        for x in inputs:
            if isinstance(x, Option) and isinstance(x.content, List):
                if x.content.is_regular:
                    raise Unsupported("for regular lists that may be missing")
                x = _structure.without_blanks(x)
                x = x.around(_joining.join([x.content, Unknown(call.session)]))  # as with a []
            elif isinstance(x, Single):
                x = regular(x.repeated(parts[0].length), parts[0].length, 1)
            lists.append(x)
        return (
            [_joining.side_by_side(lists, mergebool)]
            if all(isinstance(x, List) for x in lists)
            else None
        )

    # A number is one more item of every list.
    inputs = [
        x if _is_array(value) else Single(x) for x, value in zip(layouts, values, strict=True)
    ]
    return call.array(Broadcast(action, "ak.concatenate", from_right=False)(inputs)[0])


@implements()
def combinations(
    call: Call,
    array: Any,
    n: Any,
    *,
    replacement: bool = False,
    axis: Any = 1,
    fields: Sequence[str] | None = None,
    parameters: Parameters | None = None,
    with_name: str | None = None,
) -> Any:
    layout, axis, n = call.layout(array), whole_number(axis), whole_number(n)
    if n < 1 or fields is not None and len(fields) != n:
        raise ValueError("in combinations, n must be at least 1, and the length of any fields")

    position = _walking.position_of(axis, layout)
    is_within = position is not None and position >= layout.depth < layout.depths[1]
    if (
        position is None
        or is_within
        or isinstance(layout.element(), Unknown)
        and position not in range(1, layout.depth)
    ):
        raise Unsupported("within records, or for items of no type")

    def change(outer: List) -> List:
        if outer.is_string:
            raise ValueError(
                "ak.combinations does not compute combinations of a string's characters"
            )
        lists, members = _tuples.combinations(outer.lists, n, replacement)
        content = outer.content
        made = records(
            [content.take(rows) for rows in members], fields, _named(parameters, with_name)
        )
        kept = outer.parameters
        if not outer.is_regular:
            return List(lists, made, kept)
        return regular(
            made, outer.length, math.comb(outer.size + (n - 1 if replacement else 0), n), kept
        )

    if _walking.position_of(axis, layout) == 0:
        return call.array(change(_structure.as_one_list(layout)).content)
    return call.array(_walking.at_lists(layout, axis, change))


@implements()
def argcombinations(call: Call, array: Any, n: Any, *, axis: Any = 1, **options: Any) -> Any:
    return combinations(
        call, ak.local_index(call.array(call.layout(array)), axis), n, axis=axis, **options
    )


@implements()
def cartesian(
    call: Call,
    arrays: Any,
    axis: Any = 1,
    *,
    nested: Any = None,
    parameters: Parameters | None = None,
    with_name: str | None = None,
) -> Any:
    values, names = _apart(arrays)
    layouts, axis = [call.layout(x) for x in values], whole_number(axis)
    positions = {_walking.position_of(axis, x) for x in layouts}
    position = positions.pop()
    if positions or position is None or not 0 <= position < max(x.depth for x in layouts):
        raise AxisError(f"axis={axis} is beyond the depth of these arrays, or differs among them")
    keys: Sequence[Any] = names or range(len(layouts))
    if not isinstance(nested, bool | None) and not set(nested) <= set(keys[:-1]):
        if names and set(nested) < set(names):
            raise Unsupported("to nest after the last array")
        raise ValueError("nested must name some of the arrays, but not the last")
    levels = [n for n, key in enumerate(keys[:-1]) if nested is True or nested and key in nested]
    make = functools.partial(records, names=names, parameters=_named(parameters, with_name))
    if position == 0:
        lengths = [_extents.resolve(x.length) for x in layouts]
        whole = [regular(x, 1, n) for x, n in zip(layouts, lengths, strict=True)]
        tuples: Any = _tuples.cartesian(whole[0], whole[1:], (), make)
        result, count = tuples.content, math.prod(lengths)
        for level in reversed(levels):  # Awkward groups by the next array's length alone
            if not lengths[level + 1]:
                raise Unsupported("for an empty array")
            result = regular(result, count := count // lengths[level + 1], lengths[level + 1])
        return call.array(result)

    def action(inputs: Sequence[Any], depth: int) -> Outputs | None:
        if depth < position:
            return None
        if any(x.is_string for x in inputs):
            raise ValueError("ak.cartesian does not compute products of a string's characters")
        if not all(isinstance(x.content if isinstance(x, Option) else x, List) for x in inputs):
            raise Unsupported("for arrays of several depths")
        if any(isinstance(x, Option) and x.content.is_regular for x in inputs):
            raise Unsupported("for regular lists that may be missing")
        first, *others = inputs
        if not isinstance(first, Option):
            return [_tuples.cartesian(first, others, levels, make)]
        present = [Option(first.valid, x).compact() for x in others]
        return [scatter(first.valid, _tuples.cartesian(first.compact(), present, levels, make))]

    product = call.array(Broadcast(action, "ak.cartesian", from_right=False)(layouts)[0])
    for outer in range(1, position if len(levels) < len(layouts) - 1 else 0):
        product = ak.from_regular(product, outer)  # as Awkward's flattening leaves them
    return product


@implements()
def argcartesian(call: Call, arrays: Any, axis: Any = 1, **options: Any) -> Any:
    values, names = _apart(arrays)
    indices = [ak.local_index(call.array(call.layout(x)), axis) for x in values]
    return cartesian(
        call, dict(zip(names, indices, strict=True)) if names else indices, axis, **options
    )
