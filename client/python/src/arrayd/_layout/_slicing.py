"""Awkward's slices: by positions, ranges, fields, masks, arrays and lists of those."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _dtypes
from .._dtypes import BOOL, INT64
from .._graph import _axes, _extents, _lists, _rows, _shape
from .._graph._expressions import Operand, apply, cast, gather, term, typed
from .._graph._lists import Lists
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._shape import Extent
from . import _walking
from ._nodes import (
    NO_PARAMETERS,
    Layout,
    List,
    Numbers,
    OnHost,
    Option,
    Records,
    Union,
    Unknown,
    Unsupported,
    constant,
    option,
    refusal,
    regular,
    scatter,
)


class Positions(NamedTuple):
    """An array of integers among a slice's items, made flat. Several go in step, as in NumPy."""

    flat: Node
    shape: tuple[int, ...]


def _located(local: Node, count: Operand, start: Operand = 0, valid: Node | None = None) -> Rows:
    """`local` may count from the end. The step that checks it is out of range if it does not fit."""
    session = local.session
    operands = [typed(session, x, INT64) for x in (local, count, start)]
    from_end = "{0}" if local.dtype.kind == "u" else "where({0}<0,{0}+{1},{0})"
    inside = term(from_end, INT64, *operands[:2], weight=12)
    if not valid:
        bad = term("int64(({0}<0)|({0}>={1}))", INT64, inside, operands[1], weight=16)
        return Rows(_rows.failing_if(bad, term("{}+{}", INT64, operands[2], inside)))
    bad = term("int64({2}&(({0}<0)|({0}>={1})))", INT64, inside, operands[1], valid, weight=20)
    index = term("where({},{}+{},-1)", INT64, valid, operands[2], inside, weight=8)
    return _rows.or_blank(_rows.failing_if(bad, index))


def _within(
    lists: Lists, local: Node, outer: Lists | None = None, valid: Node | None = None
) -> Rows:
    """Positions within `lists`: one for each list, or else as many as `outer` says."""
    if not outer or outer.size == 1:
        return _located(local, lists.counts(), lists.starts(), valid)
    starts = gather(lists.offsets, outer.parents())
    stops = gather(lists.offsets, _lists.following(outer.parents()))
    return _located(local, apply(np.subtract, stops, starts), starts, valid)


def _fits(index_length: Extent, length: Extent) -> bool:
    """Whether a mask is known to be no longer than the array. Awkward lets it be shorter."""
    a, b = _shape.known(index_length), _shape.known(length)
    return index_length is length or (a is not None and b is not None and a <= b)


def _as_key(layout: Layout) -> tuple[Numbers, Node | None] | None:
    """The integers or bools and their mask; None if they lie within lists."""
    valid, content = (
        (layout.valid, layout.content) if isinstance(layout, Option) else (None, layout)
    )
    if isinstance(content, List):
        return None
    if isinstance(content, Unknown):
        content = content.as_numbers(INT64)
    if isinstance(content, OnHost):
        raise content.refusal()
    if not isinstance(content, Numbers) or content.dtype.kind not in "biu":
        raise TypeError(
            "only integers, slices, ellipsis, numpy.newaxis, integer or boolean arrays (possibly "
            "with nested lists or missing values) and field names are valid indices for slicing"
        )
    return content, valid


def _kept(mask: Node, valid: Node | None) -> Node:
    """A missing item of a mask gives a missing item."""
    return apply(np.bitwise_or, mask, apply(np.invert, valid)) if valid else mask


def _rows_by(key: Numbers, valid: Node | None, length: Extent) -> tuple[Rows, Node | None]:
    index, session = key.node, key.session
    if key.dtype == BOOL:
        index = _axes.nonzero(_kept(index, valid))
        valid = valid and gather(valid, index)
        if _fits(key.length, length):
            return Rows(index), valid
    elif index.literal and not valid and (known := _shape.known(length)) is not None:
        return Rows(_rows.from_host(session, _dtypes.from_literal(index.literal), known)), None
    elif index.below is length:
        return Rows(index), valid
    checked = session.remember(
        ("located", index.serial, length, valid and valid.serial),
        lambda: _located(index, _extents.measure(session, length), 0, valid).index,
    )
    return Rows(checked, optional=bool(valid)), valid


def by_array(layout: Layout, key: Layout, rest: Sequence[Any] = ()) -> Layout:
    """`layout[key]`, for a key that is flat or has lists of varying length."""
    if not (flat := _as_key(key)):
        _extents.check_equal(layout.session, key.length, layout.length, _unequal_lists)
        return _by_lists(layout, key, rest)
    rows, valid = _rows_by(*flat, layout.length)
    return _then(layout.take(rows), key, valid, rest)


def _then(taken: Layout, key: Layout, valid: Node | None, rest: Sequence[Any]) -> Layout:
    """The rest of the slice applies to the rows that the key does not lack."""
    if not isinstance(key, Option):
        return inner(taken, rest)
    valid = valid or constant(taken.session, True, BOOL, taken.length).node
    if not rest:
        return option(valid, taken)
    return scatter(valid, inner(taken.take(Rows(_axes.nonzero(valid))), rest))


def _unequal_lists(key: object, array: object) -> IndexError:
    return IndexError(f"cannot fit a nested slice of length {key} into an array of length {array}")


def _by_lists(layout: Layout, key: Layout, rest: Sequence[Any]) -> Layout:
    """Each of the key's lists slices the same row of the layout."""
    if isinstance(key, Option):
        present = layout.take(Rows(_axes.nonzero(key.valid))) if key.valid else layout
        return scatter(key.valid, _by_lists(present, key.compact(), rest))
    if isinstance(layout, Option):
        present = key.take(Rows(_axes.nonzero(layout.valid))) if layout.valid else key
        return scatter(layout.valid, _by_lists(layout.compact(), present, rest), layout.parameters)
    if isinstance(layout, Records):
        return layout.map(lambda field: _by_lists(field, key, rest), NO_PARAMETERS)
    if isinstance(layout, Union | OnHost):
        raise refusal(layout)
    if not isinstance(layout, List):
        raise IndexError("the nested slice has more dimensions than the array")
    assert isinstance(key, List)
    if not (flat := _as_key(key.content)):
        try:
            layout.lists.check_equal(key.lists)
        except ValueError as error:
            raise IndexError(f"the nested slice does not fit the array: {error}") from None
        return List(layout.lists, _by_lists(layout.content, key.content, rest), layout.parameters)
    (numbers, valid), lists = flat, key.lists
    if numbers.dtype == BOOL:
        lists = key.lists.select(
            layout.session.remember(
                ("kept", numbers.node.serial, valid and valid.serial),
                lambda: _kept(numbers.node, valid),
            )
        )
        rows, valid = lists.items, valid and lists.items.of(valid)
        if key.lists.serial != layout.lists.serial:
            rows = _within(layout.lists, key.lists.local(rows.index, lists.parents()), lists, valid)
    elif (
        numbers.picks
        and numbers.picks[0].serial == layout.lists.serial
        and (valid or not numbers.picks[1].optional)
    ):
        rows = numbers.picks[1]
    else:
        rows = _within(layout.lists, numbers.node, lists, valid)
    content = _then(layout.content.take(rows), key.content, valid, rest)
    if not isinstance(key.content, Option) or not layout.parameters:
        return List(lists, content)
    if layout.is_string:
        raise refusal(layout)
    return List(lists, option(None, content, layout.parameters), layout.parameters)


def by_range(layout: Layout, part: slice) -> Layout:
    if _rows.is_whole(part):
        return layout
    return layout.take(_rows.choose(part, layout.session, layout.length))


def by_items(layout: Layout, items: Sequence[Any]) -> tuple[Layout, bool]:
    """The slice, and whether it is the only row of the layout that is returned."""
    first, rest = items[0], items[1:]
    if isinstance(first, slice):
        return inner(by_range(layout, first), rest), False
    if isinstance(first, Layout):
        return by_array(layout, first, rest), False
    if isinstance(first, str) and rest:
        return by_items(_walking.field(layout, first), rest)
    if isinstance(first, int):
        length = _extents.resolve(layout.length)
        row = _rows.check_position(first, length)
        return inner(by_range(layout, slice(row, row + 1)), rest), True
    if first is Ellipsis and _ellipsis_is_over(layout.depths, rest, 1) is False:
        return inner(layout, items), False
    return inner(regular(layout, 1, _extents.resolve(layout.length)), items), True


def inner(layout: Layout, items: Sequence[Any], step: Node | None = None) -> Layout:
    """Slices within each row. After an array of positions, `step` says which of them a row is of."""
    if not items:
        return layout
    item, rest = items[0], items[1:]
    if isinstance(item, str):
        return inner(_walking.field(layout, item), rest, step)
    if isinstance(item, list):
        within = [x for x in rest if isinstance(x, str | list)]
        axes = [x for x in rest if not isinstance(x, str | list)]
        return inner(_walking.only_fields(layout, item, within), axes, step)
    if item is None:
        return regular(inner(layout, rest, step), layout.length, 1)
    if item is Ellipsis:
        if _ellipsis_is_over(layout.depths, rest):
            return inner(layout, rest, step)
        return inner(layout, [slice(None), *items], step)
    if isinstance(layout, Records):
        if step and not isinstance(item, slice) or isinstance(item, Positions | Layout):
            raise Unsupported("for arrays that slice within the fields of records")
        if any(x is None or x is Ellipsis for x in rest):
            raise Unsupported("for a new axis or an ellipsis within the fields of records")
        return inner(layout.map(lambda field: inner(field, [item], step)), rest, step)
    if isinstance(layout, Option):
        if not layout.valid or all(isinstance(x, slice | str) for x in items):
            return option(layout.valid, inner(layout.content, items, step), layout.parameters)
        step = step and gather(step, _axes.nonzero(layout.valid))
        return scatter(layout.valid, inner(layout.compact(), items, step), layout.parameters)
    if isinstance(layout, Union | OnHost):
        raise refusal(layout)
    if not isinstance(layout, List):
        raise IndexError("the slice has more dimensions than the array")
    if isinstance(item, slice):
        cut = _by_inner_range(layout, item)
        return cut.around(inner(cut.content, rest, step and gather(step, cut.lists.parents())))
    if isinstance(item, Layout):
        return _by_inner_array(layout, item, rest)
    if isinstance(item, Positions) and not step:
        return _by_first_positions(layout, item, rest)
    if isinstance(item, Positions):
        assert step
        local = gather(item.flat, step)
    else:
        if layout.is_regular and isinstance(item, int):
            index = apply(np.add, layout.lists.starts(), _rows.check_position(item, layout.size))
            return inner(layout.content.take(Rows(index)), rest, step)
        local = typed(layout.session, item, INT64)
    return inner(layout.content.take(_within(layout.lists, local)), rest, step)


def _ellipsis_is_over(depths: tuple[int, int], rest: Sequence[Any], outer: int = 0) -> bool:
    axes = sum(isinstance(x, int | slice | Positions | Node) for x in rest) + 1 - outer
    if not rest or depths == (axes, axes):
        return True
    if axes in depths:
        raise IndexError("an ellipsis cannot be used on records whose fields differ in depth")
    return False


def _by_inner_range(layout: List, part: slice) -> List:
    if _rows.is_whole(part):
        return layout
    if (size := layout.lists.size) is None:
        return layout.cut(layout.lists.slice(part))
    span = range(*part.indices(size))
    lists = _lists.of_equal_length(layout.session, layout.length, len(span))
    local = apply(
        np.add, apply(np.multiply, lists.ranks(), span.step if len(span) > 1 else 0), span.start
    )
    rows = Rows(apply(np.add, apply(np.multiply, lists.parents(), size), local))
    return List(lists, layout.content.take(rows), layout.parameters, layout.is_regular)


def _by_first_positions(layout: List, item: Positions, rest: Sequence[Any]) -> Layout:
    lists = _lists.of_equal_length(layout.session, layout.length, math.prod(item.shape))
    if layout.is_regular:  # checked even if there are no rows
        _located(item.flat, layout.size).verify()
    step = lists.ranks()
    rows = _within(layout.lists, gather(item.flat, step), lists)
    return with_shape(inner(layout.content.take(rows), rest, step), layout.length, item.shape)


def with_shape(layout: Layout, count: Extent, shape: Sequence[int]) -> Layout:
    """`count` rows of that shape."""
    for axis in reversed(range(len(shape))):
        outer = _shape.product((count, *shape[:axis])) if 0 not in shape[:axis] else 0
        layout = regular(layout, outer, shape[axis])
    return layout


def _by_inner_array(layout: List, key: Layout, rest: Sequence[Any]) -> Layout:
    """The same key for every list."""
    flat = _as_key(key)
    if flat and flat[0].dtype == BOOL:
        kept = _axes.nonzero(_kept(flat[0].node, flat[1]))
        key = Option(flat[1] and gather(flat[1], kept), Numbers(kept))
    lists = _lists.of_equal_length(layout.session, layout.length, _extents.resolve(key.length))
    if flat and not _extents.resolve(layout.length):
        raise Unsupported("for missing positions in no lists")
    tiled = List(lists, key.take(Rows(lists.ranks())))
    picked = _by_lists(layout, tiled, rest)
    assert isinstance(picked, List)
    return List(lists, picked.content, layout.parameters if flat else NO_PARAMETERS, True)


def as_positions(arrays: Sequence[Node | int]) -> list[list[Positions]]:
    """Broadcasts a slice's arrays and integers. A mask gives the positions along each of its axes."""
    session = next(x for x in arrays if isinstance(x, Node)).session
    nodes = [typed(session, x, INT64) if isinstance(x, int) else x for x in arrays]
    shape = np.broadcast_shapes(*map(_extents.shape_of, nodes))
    like = _axes.full(session, shape, False, BOOL)
    found = []
    for node in nodes:
        flat = _axes.ravel(_axes.spread(node, like))
        if node.dtype != BOOL:
            found.append([Positions(cast(flat, INT64), shape)])
            continue
        chosen = _axes.nonzero(flat)
        strides = [max(math.prod(shape[axis + 1 :]), 1) for axis in range(len(shape))]
        axes = [
            apply(np.remainder, apply(np.floor_divide, chosen, stride), n or 1)
            for stride, n in zip(strides, shape, strict=True)
        ]
        found.append([Positions(along, _extents.shape_of(chosen)) for along in axes])
    if any(math.prod(x[0].shape) != math.prod(found[0][0].shape) for x in found):
        raise Unsupported("for masks that choose different numbers of items")
    return found
