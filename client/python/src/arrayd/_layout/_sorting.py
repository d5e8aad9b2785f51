"""Awkward's sorts: stable, with NaN first and None last in either direction."""

import numpy as np

from .. import _dtypes
from .._dtypes import INT64
from .._graph import _axes
from .._graph._expressions import apply, gather, typed, where
from .._graph._lists import Lists
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._steps import operation
from . import _reducing, _strings, _structure, _walking
from ._nodes import Layout, List, Numbers, Option, Records, Unknown, Unsupported, refusal


def sort(layout: Layout, axis: int, ascending: bool, positions: bool) -> Layout:
    """With `positions`, it is `argsort`."""
    least, most = layout.depths
    if (least < most and axis >= 0) or not -least <= axis < most:
        raise ValueError(f"axis={axis} exceeds the depth of the nested list structure ({least})")
    if (
        least == most
        and isinstance(layout.element(), Records)
        and layout.depth == most
        and not positions
        and not _has_option(layout)
    ):
        fields = {
            name: sort(_walking.field(layout, name), axis, ascending, False)
            for name in _walking.fields_of(layout)
        }
        if fields:
            return _zipped(layout, fields)
    if layout.depth != most or least < most:
        raise refusal(layout.element())

    def visit(node: Layout, levels: int) -> Layout:
        if not isinstance(node, List):
            return _walking.map_children(node, lambda child: visit(child, levels))
        if levels:
            return List(node.lists, visit(node.content, levels - 1), node.parameters)
        return List(
            node.lists, _sorted(node.lists, node.content, ascending, positions), node.parameters
        )

    result = visit(_structure.as_one_list(layout), axis % most)
    assert isinstance(result, List)
    return result.content


def _sorted(
    lists: Lists, content: Layout, ascending: bool, positions: bool, labels: Node | None = None
) -> Layout:
    """`labels` are the items' positions along the sorted axis, unless those are their ranks."""
    if content.depth > 1:
        if not isinstance(content, List) or _has_option(content):
            raise Unsupported("for missing values across lists")
        if positions and (content.depth > 2 or content.element().is_string):
            raise Unsupported("for positions across several levels of lists")
        _, groups, order = _reducing.transposed(lists, content)
        labels = gather(labels or lists.ranks(), order.of(content.lists.parents()))
        result = _sorted(groups, content.content.take(order), ascending, positions, labels)
        back = Rows(_axes.along("argsort", INT64, order.index, 0))
        return List(content.lists, result.take(back), content.parameters)
    valid, items = (
        (content.valid, content.content) if isinstance(content, Option) else (None, content)
    )
    if isinstance(items, Unknown):
        if not positions:
            return content
        items = items.as_numbers(INT64)
    if isinstance(items, Numbers):
        keys, descending = [items.node], not ascending
        if _dtypes.is_float(items.dtype) and ascending:  # the daemon's NaN is the greatest
            keys, descending = [apply(np.negative, items.node)], True
    elif isinstance(items, List):
        keys, descending = _strings.sort_keys(items), not ascending
    else:
        raise refusal(items)
    if valid:
        keys = [where(valid, key, typed(key.session, 0, key.dtype)) for key in keys]
        keys.append(valid if descending else apply(np.invert, valid))
    order = Rows(_argsort(lists, keys[0], descending))
    for key in keys[1:]:
        order = Rows(gather(order.index, _argsort(lists, order.of(key), descending)))
    if not positions:
        ordered = items.take(order).with_parameters(items.parameters if items.is_string else {})
        return (
            Option(valid and order.of(valid), ordered, content.parameters)
            if items is not content
            else ordered
        )
    if labels:
        return Numbers(order.of(labels))
    local = Numbers(order.index if lists.count == 1 else lists.local(order.index, lists.parents()))
    local.picks = lists, order
    return local


def _zipped(like: Layout, fields: dict[str, Layout]) -> Layout:
    """Awkward sorts each field of records on its own."""
    if isinstance(like, Records):
        return like.of(fields)
    assert isinstance(like, List)
    contents = {name: field.content for name, field in fields.items() if isinstance(field, List)}
    return List(like.lists, _zipped(like.content, contents), like.parameters)


def _has_option(layout: Layout) -> bool:
    return isinstance(layout, Option) or isinstance(layout, List) and _has_option(layout.content)


def _argsort(lists: Lists, key: Node, descending: bool) -> Node:
    if lists.count == 1:
        return _axes.along("argsort", INT64, key, 0, descending=descending)
    return operation(
        "argsort",
        INT64,
        key.shape,
        key.session,
        x=key,
        offsets=lists.offsets,
        descending=descending,
    )
