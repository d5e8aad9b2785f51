"""Combinations within lists, and products of several lists."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from .._graph import _lists
from .._graph._expressions import apply, gather
from .._graph._lists import Lists
from .._graph._rows import Rows
from . import _structure
from ._nodes import Layout, List, Option, into

_MOST_AT_ONCE = 8  # of the daemon's `combinations`

MakeRecords = Callable[[Sequence[Layout]], Layout]


def combinations(lists: Lists, n: int, replacement: bool) -> tuple[Lists, list[Rows]]:
    """Each list's ascending n-tuples, and where their members are."""
    if n > 1 and n <= _MOST_AT_ONCE and not replacement:
        tuples, members = lists.combinations(n)
        return tuples, [Rows(index, repeats=True) for index in members]
    # Each further member is any of the items from, or after, the one before it.
    tuples, members = lists, [lists.positions()]
    stops = gather(lists.offsets, apply(np.add, lists.parents(), 1))
    for left in reversed(range(n - 1)):
        starts = members[-1] if replacement else apply(np.add, members[-1], 1)
        more = _lists.of_ranges(
            starts, stops if replacement else apply(np.subtract, stops, left), tuples.total
        )
        members = [*[gather(member, more.parents()) for member in members], more.items.index]
        tuples, stops = _structure.merged(tuples, more), gather(stops, more.parents())
    return tuples, [Rows(index, repeats=True) for index in members]


def cartesian(
    first: Any, others: Sequence[Layout], nested: Collection[int], make: MakeRecords
) -> Layout:
    """Of lists, all but the first of which may be missing.

    After each factor whose number is in `nested` begins another level of lists.
    """
    levels: list[tuple[List, Option | None]] = [(first, None)]
    members, newest, waiting = [first.content], first.lists, list(others)
    for number in range(len(others)):
        factor, *waiting = [into(newest, x) for x in waiting]
        maybe = factor if isinstance(factor, Option) else None
        partners = _structure.without_blanks(maybe) if maybe else factor
        assert isinstance(partners, List)
        newest = partners.lists
        members = [*[into(newest, member) for member in members], partners.content]
        if number in nested:
            levels.append((partners, maybe))
        else:
            outer, around = levels.pop()
            levels.append((List(_structure.merged(outer.lists, newest), partners.content), around))
    result = make(members)
    for place, (level, maybe) in reversed(list(enumerate(levels))):
        is_regular = (
            level.is_regular
            and all(inner.is_regular for inner, _ in levels[place:])
            and len(levels) > len(others)
        )
        result = List(level.lists, result, is_regular=is_regular)
        result = Option(maybe.valid, result) if maybe else result
    return result
