"""Combinations within lists, and products of several lists."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from .._graph import _lists
from .._graph._expressions import apply, gather
from .._graph._lists import Lists
from .._graph._rows import Rows
from . import _structure
from ._nodes import Layout, List, into

_MOST_AT_ONCE = 8  # of the daemon's `combinations`

MakeRecords = Callable[[Sequence[Layout]], Layout]


def combinations(lists: Lists, n: int, replacement: bool) -> tuple[Lists, list[Rows]]:
    """Each list's ascending n-tuples, and where their members are."""
    if n > 1 and n <= _MOST_AT_ONCE and not replacement:
        tuples, members = lists.combinations(n)
        return tuples, [*map(Rows, members)]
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
    return tuples, [*map(Rows, members)]


def cartesian(factors: Sequence[List], nested: Collection[int], make: MakeRecords) -> Layout:
    """After each factor whose number is in `nested` begins another level of lists."""
    first = factors[0]
    levels = [(first.lists, first.is_regular)]
    members = [first.content]
    waiting: list[Layout] = [factor.with_parameters({}) for factor in factors[1:]]
    newest = first.lists
    for number in range(len(factors) - 1):
        partners, *waiting = [into(newest, factor) for factor in waiting]
        assert isinstance(partners, List)
        newest = partners.lists
        members = [*[into(newest, member) for member in members], partners.content]
        if number in nested:
            levels.append((newest, partners.is_regular))
        else:
            levels[-1] = _structure.merged(levels[-1][0], newest), False
    result = make(members)
    for lists, is_regular in reversed(levels):
        result = List(lists, result, is_regular=is_regular)
    return result
