"""Adds, removes and pads levels of lists and options."""

from collections.abc import Callable, Iterator

import numpy as np

from .._dtypes import BOOL, FLOAT64, INT64
from .._errors import InvalidError
from .._graph import _axes, _extents, _lists, _rows, _shape
from .._graph._expressions import apply, cast, gather, where
from .._graph._lists import Lists
from .._graph._memory import download
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._steps import operation
from . import _joining, _strings, _walking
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
    singles,
    without_option,
)


def as_one_list(layout: Layout) -> List:
    """So that what works within lists serves the first axis too."""
    if (length := _shape.known(layout.length)) is not None:
        return List(_lists.of_equal_length(layout.session, 1, length), layout)
    count = _extents.reshape(_extents.measure(layout.session, layout.length), (1,))
    return List(_lists.of_counts(count, layout.length), layout)


def counts(layout: List) -> Numbers:
    if (size := layout.lists.size) is not None:
        return constant(layout.session, size, INT64, layout.length)
    return Numbers(layout.lists.counts())


def local_index(layout: List) -> List:
    return layout.around(Numbers(layout.lists.ranks()), NO_PARAMETERS)


def firsts(layout: List) -> Option:
    lists = layout.lists
    if lists.size == 1 and isinstance(layout.content, Option) and layout.content.valid:
        return layout.content
    valid = apply(np.greater, lists.counts(), 0)
    return option(valid, layout.content.take(_rows.or_blank(where(valid, lists.starts(), -1))))


def singletons(layout: Layout) -> List:
    _joining.refuse_union(without_option(layout))
    if isinstance(layout, Option) and layout.valid:
        return List(singles(layout.valid), layout.compact())
    content = layout.content if isinstance(layout, Option) else layout
    return List(_lists.of_equal_length(layout.session, layout.length, 1), content)


def is_none(layout: Layout) -> Numbers:
    if isinstance(layout, Option) and layout.valid:
        return Numbers(apply(np.invert, layout.valid))
    return constant(layout.session, False, BOOL, layout.length)


def fill_none(layout: Layout, value: Layout) -> Layout:
    """`value` has one row."""
    if not isinstance(layout, Option):
        return layout
    if not layout.valid:
        return layout.content
    filled = _joining.choose(layout.valid, _joining.refuse_union(layout.content), value)
    return (
        filled.with_parameters({**filled.parameters, **layout.parameters})
        if layout.parameters
        else filled
    )


def drop_none(layout: List) -> List:
    content = layout.content
    if not isinstance(content, Option):
        return List(layout.lists, content, layout.parameters)
    _joining.refuse_union(content.content)
    if not content.valid:
        return List(layout.lists, content.content)
    lists = layout.lists.select(content.valid)
    return List(lists, content.content.take(lists.items))


def without_blanks(layout: Option) -> List:
    """The content of an option of lists, with an empty list for each missing one."""
    content = layout.content
    assert isinstance(content, List)
    if not layout.valid:
        return List(content.lists, content.content, content.parameters)
    compact = layout.compact()
    assert isinstance(compact, List)
    offsets = gather(compact.lists.offsets, singles(layout.valid).offsets)
    return List(
        Lists(offsets, layout.length, compact.lists.total), compact.content, content.parameters
    )


def lists_to_flatten(layout: Layout, axis: int) -> List:
    if isinstance(layout, Option):
        inside = lists_to_flatten(layout.content, axis)
        return (
            without_blanks(Option(layout.valid, inside))
            if inside is not layout.content
            else without_blanks(layout)
        )
    if isinstance(layout, Records) or layout.is_string:
        raise ValueError(
            f"arrays of {'strings' if layout.is_string else 'records'} cannot be flattened"
        )
    if isinstance(layout, Unknown):
        return List(
            _lists.of_equal_length(layout.session, layout.length, 0), Unknown(layout.session)
        )
    if isinstance(layout, Numbers):
        raise _walking.too_deep(axis, axis)
    if not isinstance(layout, List):
        raise refusal(layout)
    return layout


def flatten(layout: Layout, axis: int, outer: int = 0) -> Layout:
    """Merges the lists along `axis` with those around them."""
    position = _walking.position_of(axis, layout, outer)
    if position == outer:
        raise _walking.too_deep(axis, outer + 1)
    if position == outer + 1:
        if outer:
            raise Unsupported("for fields that differ in depth")
        return lists_to_flatten(layout, axis).content
    if isinstance(layout, Numbers):
        raise _walking.too_deep(axis, outer + 1)
    if isinstance(layout, Union | Unknown | Records):
        raise refusal(layout)
    if not isinstance(layout, List):
        return _walking.map_children(layout, lambda child: flatten(child, axis, outer))
    if position != outer + 2:
        return List(layout.lists, flatten(layout.content, axis, outer + 1), layout.parameters)
    inside, lists = lists_to_flatten(layout.content, axis), layout.lists
    return List(merged(lists, inside.lists), inside.content, layout.parameters)


def merged(outer: Lists, inner: Lists) -> Lists:
    """Lists of all the items of the inner lists that each outer one has."""
    if outer.size == 1:
        return inner
    if inner.size == 1:
        return outer
    key = ("merged", outer.serial, inner.serial)
    return outer.session.remember(
        key, lambda: Lists(gather(inner.offsets, outer.offsets), outer.count, inner.total)
    )


def leaves(layout: Layout, keep_none: bool = False, into_records: bool = True) -> Iterator[Layout]:
    """What is left without any lists."""
    if isinstance(layout, Option):
        if keep_none and layout.depths == (1, 1):
            yield layout
        else:
            yield from leaves(layout.compact(), keep_none, into_records)
    elif isinstance(layout, List) and not layout.is_string:
        yield from leaves(layout.content, keep_none, into_records)
    elif isinstance(layout, Records) and into_records:
        for name in layout.fields:
            yield from leaves(layout.field(name), keep_none, into_records)
    elif isinstance(layout, Union | OnHost):
        raise refusal(layout)
    else:
        yield layout.with_parameters(NO_PARAMETERS) if isinstance(layout, Numbers) else layout


def _require(holds: Node, text: str) -> None:
    """Of a single bool. This waits for the daemon, except in a program."""
    if holds.trace:
        _extents.refuse_if(apply(np.invert, holds), lambda *_: InvalidError(text))
    elif not download(holds):
        raise InvalidError(text)


def unflatten(layout: Layout, lengths: Node) -> List:
    """Lists of these lengths, which must use up the layout."""
    known = _lists.with_counts(lengths)
    if known and _shape.simplest((known.total,)) == _shape.simplest((layout.length,)):
        return List(known, layout)
    lengths = cast(lengths, INT64)
    total = apply(
        np.equal, _axes.reduce(lengths, "sum"), _extents.measure(layout.session, layout.length)
    )
    least = apply(np.greater_equal, _axes.reduce(lengths, "min"), 0)
    _require(
        apply(np.bitwise_and, total, least),
        "the counts are negative, or do not add up to the array's length",
    )
    return List(_lists.of_counts(lengths, layout.length), layout)


def regroup(outer: Lists, inner: Lists) -> Lists:
    """`outer` as lists of the `inner` lists, which have the same items."""
    edges, x = inner.offsets, outer.offsets
    after = operation("searchsorted", INT64, x.shape, x.session, edges=edges, x=x, side="right")
    offsets = apply(np.subtract, after, 1)
    fits = _axes.reduce(apply(np.equal, gather(edges, offsets), x), "all")
    _require(fits, "the counts do not fit the lists along that axis")
    return Lists(where(_rows.every(x.session, x.shape[0]), offsets, 0), outer.count, inner.count)


def to_regular(layout: List) -> List:
    size = layout.lists.size
    if size is None or not layout.is_regular and not _extents.resolve(layout.length):
        lengths = layout.lists.counts()
        ends = [_axes.reduce(lengths, reducer, keepdims=True) for reducer in ("min", "max")]
        least, most = download(_axes.concatenate(ends)).tolist()
        if least < most:
            raise ValueError(
                f"cannot make the lists regular: their lengths run from {least} to {most}"
            )
        size = max(most, 0)
    return regular(layout.content, layout.length, size, layout.parameters)


def pad_none(layout: List, target: int, clip: bool) -> List:
    old = layout.lists
    if layout.is_regular and not clip and target < layout.size:
        return layout
    if target < 0:
        raise Unsupported("for a negative length")
    is_regular = clip or layout.is_regular
    if is_regular:
        lists = _lists.of_equal_length(layout.session, layout.length, target)
        ranks = lists.ranks()
    else:
        lists = layout.session.remember(
            ("padded", old.serial, target),
            lambda: _lists.of_lengths(apply(np.maximum, old.counts(), target)),
        )
        ranks = lists.items.index
    index = apply(np.add, gather(old.offsets, lists.parents()), ranks)
    valid = apply(np.less, index, gather(old.offsets, _lists.following(lists.parents())))
    content = option(
        valid, layout.content.take(_rows.or_blank(where(valid, index, -1))), layout.parameters
    )
    return List(lists, content, layout.parameters, is_regular)


def run_lengths(layout: List) -> List:
    content, lists, session = layout.content, layout.lists, layout.session
    if isinstance(content, Unknown):
        content = content.as_numbers(FLOAT64)
    before = Rows(apply(np.maximum, apply(np.subtract, lists.positions(), 1), 0))
    if isinstance(content, List) and content.is_string:
        differs = apply(np.invert, _strings.equal(content, content.take(before)))
    elif isinstance(content, Numbers) and not content.is_time:
        differs = apply(np.not_equal, content.node, before.of(content.node))
    else:
        raise refusal(content)
    runs = lists.select(apply(np.bitwise_or, differs, apply(np.equal, lists.ranks(), 0)))
    end = _extents.reshape(_extents.measure(session, lists.total), (1,))
    return List(
        runs, Numbers(_axes.diff(_axes.concatenate([runs.items.index, end]), 0, runs.total))
    )


def everywhere(layout: Layout, change: Callable[[Layout], Layout]) -> Layout:
    """Changes every node, from the inside out."""
    return change(_walking.map_children(layout, lambda child: everywhere(child, change)))
