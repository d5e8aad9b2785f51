"""Puts layouts end to end. Types that do not merge become a union."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._dtypes import BOOL, INT64
from .._graph import _axes, _extents, _lists, _rows, _shape
from .._graph._expressions import apply, cast, where
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._shape import Extent
from . import _times
from ._nodes import (
    Constant,
    Later,
    Layout,
    List,
    Numbers,
    OnHost,
    Option,
    Records,
    Union,
    Unknown,
    Unsupported,
    common,
    constant,
    refusal,
    without_option,
)

_NAMING = ("__array__", "__list__", "__record__", "__categorical__")
_MAX_MEMBERS = 127  # as in Awkward


def can_merge(a: Layout, b: Layout, merge_bools: bool = True) -> bool:
    a, b = without_option(a), without_option(b)
    for layout in (a, b):
        if isinstance(layout, OnHost):
            raise layout.refusal()
    if isinstance(a, Unknown | Union) or isinstance(b, Unknown | Union):
        return True
    if (a.parameters or b.parameters) and any(
        a.parameters.get(key) != b.parameters.get(key) for key in _NAMING
    ):
        return False
    if isinstance(a, Numbers) and isinstance(b, Numbers):
        if a.is_time or b.is_time:
            return a.dtype.kind == b.dtype.kind
        return merge_bools or (a.dtype == BOOL) == (b.dtype == BOOL)
    if isinstance(a, List) and isinstance(b, List):
        return can_merge(a.content, b.content, merge_bools)
    if isinstance(a, Records) and isinstance(b, Records):
        return (a.is_tuple, a.fields.keys()) == (b.is_tuple, b.fields.keys()) and all(
            can_merge(a.like(name), b.like(name), merge_bools) for name in a.fields
        )
    return False


def join(parts: Sequence[Layout], merge_bools: bool = True, length: Extent | None = None) -> Layout:
    if len(parts) == 1:
        return parts[0]
    if length is None:
        length = _shape.total([part.length for part in parts])
    if options := [part for part in parts if isinstance(part, Option)]:
        contents = [*map(without_option, parts)]
        valid = None
        if any(x.valid for x in options):
            masks = [(x if isinstance(x, Option) else Option(None, x)).mask() for x in parts]
            valid = _axes.concatenate(masks, 0, length)
        parameters = common([x.parameters for x in parts if not isinstance(x, Unknown)])
        return Option(valid, join(contents, merge_bools, length), parameters)
    typed = next((part for part in parts if not isinstance(part, Unknown)), None)
    if not typed:
        return Unknown(parts[0].session, length)
    if any(isinstance(part, Unknown) for part in parts):  # beside which no list stays regular
        parts = [
            List(x.lists, x.content, x.parameters) if isinstance(x, List) else x for x in parts
        ]
        typed = next(part for part in parts if not isinstance(part, Unknown))
    parts = [
        blanks(typed, part.length) if isinstance(part, Unknown) else part
        for part in parts
        if not isinstance(part, Unknown) or _shape.known(part.length) != 0
    ]
    if len(parts) == 1:
        return parts[0]
    members = [x for part in parts for x in (part.members if isinstance(part, Union) else [part])]
    groups = _groups(members, merge_bools)
    if len(groups) == 1 and len(members) == len(parts):
        return _merge(parts, merge_bools, length)
    merged = [join([members[n] for n in group], merge_bools) for group in groups]
    rows = _positions(parts, length)
    if (order := [n for group in groups for n in group]) != sorted(order):
        index = rows.index if rows else _rows.every(typed.session, length)
        rows = _rows.or_blank(_reordered(index, members, order))
    if len(merged) > 1:
        return Union(merged, rows)
    return merged[0].take(rows) if rows else merged[0]


def blanks(like: Layout, length: Extent) -> Layout:
    """Items of that type, for an option to hide."""
    return like.take(_rows.or_blank(constant(like.session, -1, INT64, length).node))


def repeated(row: Layout, length: Extent) -> Layout:
    """Of a layout that has one row."""
    if isinstance(row, Constant):
        return Constant(row.operand, length, row.parameters, row.dtype)
    return row.take(Rows(constant(row.session, 0, INT64, length).node))


def _groups(members: Sequence[Layout], merge_bools: bool) -> list[list[int]]:
    groups: list[list[int]] = []
    for number, member in enumerate(members):
        fitting = (
            g
            for g in groups
            if any(can_merge(members[n], member, merge_bools) for n in {g[0], g[-1]})
        )
        if group := next(fitting, None):
            group.append(number)
        else:
            groups.append([number])
    if len(groups) > _MAX_MEMBERS:
        raise ValueError(f"a union has at most {_MAX_MEMBERS} types, not {len(groups)}")
    return groups


def starts_of(layouts: Sequence[Layout]) -> list[Node]:
    """Where each would begin if they were joined, and where the last would end."""
    session = layouts[0].session
    ends = itertools.accumulate([x.length for x in layouts], lambda a, b: _shape.total([a, b]))
    return [_extents.measure(session, end) for end in (0, *ends)]


def _positions(parts: Sequence[Layout], length: Extent) -> Rows | None:
    """Of the parts' rows among all their members; None if those are the same."""
    if not any(isinstance(part, Union) and part.rows for part in parts):
        return None
    whole = [Union(part.members) if isinstance(part, Union) else part for part in parts]
    shifted = []
    for part, start in zip(parts, starts_of(whole), strict=False):
        own = (
            part.positions() if isinstance(part, Union) else _rows.every(part.session, part.length)
        )
        shifted.append(where(apply(np.less, own, 0), -1, apply(np.add, own, start)))
    return _rows.or_blank(_axes.concatenate(shifted, 0, length))


def _reordered(positions: Node, members: Sequence[Layout], order: list[int]) -> Node:
    old, new = starts_of(members), starts_of([members[n] for n in order])
    moved = positions
    for number in range(1, len(members)):
        inside = apply(np.subtract, positions, old[number])
        shifted = apply(np.add, inside, new[order.index(number)])
        moved = where(apply(np.greater_equal, inside, 0), shifted, moved)
    return moved


def _merge(parts: Sequence[Layout], merge_bools: bool, length: Extent) -> Layout:
    first, session = parts[0], parts[0].session
    parameters = common([part.parameters for part in parts])
    if numbers := [part for part in parts if isinstance(part, Numbers)]:
        dtype = np.result_type(*[part.dtype for part in numbers])
        nodes = [_times.convert(x, dtype) if x.is_time else cast(x.node, dtype) for x in numbers]
        return Numbers(_axes.concatenate(nodes, 0, length), parameters, dtype)
    if lists := [part for part in parts if isinstance(part, List)]:
        content = join([part.content for part in lists], merge_bools)
        if all(part.is_regular and part.size == lists[0].size for part in lists):
            equal = _lists.of_equal_length(session, length, lists[0].size, content.length)
            return List(equal, content, parameters, True)

        def join_lists() -> _lists.Lists:
            counts = _axes.concatenate([part.lists.counts() for part in lists], 0, length)
            return _lists.of_counts(counts, content.length)

        key = ("join", *[part.lists.serial for part in lists])
        return List(session.remember(key, join_lists), content, parameters)
    assert isinstance(first, Records)
    fields = {
        name: Later(name, functools.partial(_join_field, parts, merge_bools, length))
        for name in first.fields
    }
    return Records(session, fields, length, parameters, first.is_tuple)


def _join_field(parts: Sequence[Any], merge_bools: bool, length: Extent, name: str) -> Layout:
    return join([part.field(name) for part in parts], merge_bools, length)


def choose(condition: Node, a: Layout, b: Layout, merge_bools: bool = True) -> Layout:
    """`a` where the condition holds, and otherwise `b`, which may also be a single item."""
    if isinstance(a, Option) or isinstance(b, Option):
        masks = [x.valid if isinstance(x, Option) else None for x in (a, b)]
        valid = where(condition, masks[0] or True, masks[1] or True) if any(masks) else None
        chosen = choose(condition, without_option(a), without_option(b), merge_bools)
        return Option(valid, chosen, common([a.parameters, b.parameters]))
    if isinstance(a, Numbers) and isinstance(b, Numbers) and can_merge(a, b, merge_bools):
        dtype = np.result_type(a.dtype, b.dtype)
        x, y = (
            _times.convert(n, dtype, True) if n.is_time else cast(n.operand, dtype) for n in (a, b)
        )
        return Numbers(where(condition, x, y), common([a.parameters, b.parameters]), dtype)
    own, end = _rows.every(a.session, a.length), starts_of([a])[1]
    other = end if _shape.known(b.length) == 1 else apply(np.add, own, end)
    return join([a, b], merge_bools).take(Rows(where(condition, own, other)))


def map_members(union: Union, change: Callable[[Layout], Layout]) -> Layout:
    """They merge, if they now can."""
    joined = join([change(member) for member in union.members])
    result = joined.take(union.rows) if union.rows else joined
    return result.with_parameters(union.parameters) if isinstance(result, Union) else result


def split(union: Union) -> list[tuple[Node, Layout]]:
    """For each member, which rows are of it, and those rows."""
    positions, starts = union.positions(), starts_of(union.members)
    parts = []
    for member, start, stop in zip(union.members, starts, starts[1:], strict=False):
        mask = apply(
            np.bitwise_and,
            apply(np.greater_equal, positions, start),
            apply(np.less, positions, stop),
        )
        own = apply(np.subtract, Rows(_axes.nonzero(mask)).of(positions), start)
        parts.append((mask, member.take(Rows(own))))
    return parts


def unsplit(parts: Sequence[tuple[Node, Layout]]) -> Layout:
    """The reverse of `split`. A row that no mask has is a blank."""
    index = constant(parts[0][1].session, -1, INT64, 1).operand
    for (mask, _), start in zip(parts, starts_of([x for _, x in parts]), strict=False):
        before = _axes.along("scan", INT64, mask, 0, op="sum", exclusive=True)
        index = where(mask, apply(np.add, before, start), index)
    return join([layout for _, layout in parts]).take(_rows.or_blank(index))


def side_by_side(parts: Sequence[List], merge_bools: bool = True) -> List:
    """Joins the first lists of all, then the second, and so on."""
    if any(part.is_string for part in parts):
        raise refusal(next(part for part in parts if part.is_string))
    first, content = parts[0], join([part.content for part in parts], merge_bools)
    if len(parts) == 1:
        return first.around(content, {})
    key = ("interleave", *[part.lists.serial for part in parts])
    lists = first.session.remember(
        key, lambda: first.lists.interleave([x.lists for x in parts[1:]])
    )
    content = content.take(lists.items)
    if all(part.is_regular for part in parts):
        size = sum(part.size for part in parts)
        return List(
            _lists.of_equal_length(first.session, first.length, size, lists.total),
            content,
            is_regular=True,
        )
    return List(lists, content)


def refuse_union(layout: Layout) -> Layout:
    """Awkward's unions have the options inside, and so keep them where other types lose them."""
    if isinstance(layout, Union):
        raise Unsupported("for a union with missing values")
    return layout
