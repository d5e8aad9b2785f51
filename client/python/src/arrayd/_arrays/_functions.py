"""Functions of several arrays."""

import builtins
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._errors import InvalidError
from .._graph import _axes, _expressions, _lists, _rows
from .._graph._rows import Rows
from .._host import _trees
from . import _upload
from ._array import Array
from ._column import Column
from ._elementwise import combine
from ._jagged import Jagged, as_content, as_lists
from ._record import Record


def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` where `condition` holds, and otherwise `b`. An index is checked only where it is used."""
    return combine(_expressions.where, condition, a, b)


def zip(fields: Mapping[str, Any] | None = None, /, **more: Any) -> Any:
    """Lists of records if any field is jagged, with the others broadcast; or else a `Record`."""
    if not isinstance(fields, Mapping | None):
        raise TypeError(f"zip takes keywords or a dict of fields, not a {type(fields).__name__}")
    given = {**(fields or {}), **more}
    leader = next((x for x in given.values() if isinstance(x, Jagged)), None)
    if leader is None:
        uploaded = dict(builtins.zip(given, on_daemon(given.values()), strict=True))
        leader = next((x for x in uploaded.values() if isinstance(x, Jagged)), None)
        given = {
            name: as_lists(x) if leader is not None and _trees.is_nested(given[name]) else x
            for name, x in uploaded.items()
        }
    if leader is None:
        first = min(given, key=lambda name: given[name]._is_number())
        return Record({first: given[first]}).with_fields(given)[list(given)]
    return Jagged(leader._lists, Record({name: leader._inside(x) for name, x in given.items()}))


def cartesian(a: Jagged, b: Jagged) -> tuple[Jagged, Jagged]:
    """The two members of every pair of an item from `a`'s list and one from `b`'s."""
    a, b = _as_lists_if_any(on_daemon([a, b]))
    if other := [type(x).__name__ for x in (a, b) if not isinstance(x, Jagged)]:
        raise TypeError(f"cartesian takes two of arrayd.Jagged, not an arrayd.{other[0]}")
    a._lists.check_count(b._lists.count, "the second array")
    partners = b._take(Rows(a._lists.parents()))
    offsets = _expressions.gather(partners._lists.offsets, a._lists.offsets)
    pairs = _lists.Lists(offsets, a._lists.count, partners._lists.total)
    firsts = a._content._take(Rows(partners._lists.parents()))
    return Jagged(pairs, firsts), Jagged(pairs, partners._content)


def concatenate(arrays: Iterable[Any], axis: int | None = 0) -> Any:
    """Joins arrays of one kind. For lists, axis 0 gives more lists, and axis 1 longer ones."""
    given = list(arrays)
    columns = on_daemon(given)
    if jagged := [column for column in columns if isinstance(column, Jagged)]:
        columns = [
            _empty_lists(jagged[0], len(value)) if _trees.has_no_items(value) else column
            for value, column in builtins.zip(given, columns, strict=True)
        ]
    if axis is None:
        columns, axis = [x if isinstance(x, Record) else np.ravel(x) for x in columns], 0
    columns = _as_lists_if_any(columns)
    first = columns[0]
    if not isinstance(first, Jagged) or (axis := _axes.check_axis(axis, first._rank() + 1)) == 0:
        return _join(columns, axis)
    parts = _all_like(first, columns)
    if axis > 1:
        return first._like(_axes.concatenate([first._inside(x)._node for x in parts], axis - 1))
    lists = first._lists.interleave([part._lists for part in parts[1:]])
    return Jagged(lists, _join([part._content for part in parts], 0)._take(lists.items))


def on_daemon(values: Iterable[Any]) -> list[Any]:
    given = list(values)
    session = next((x._session for x in given if isinstance(x, Column)), None)
    if session is None:
        raise TypeError("expected at least one array that is on the daemon")
    return [_upload.asarray(session, value) for value in given]


def _as_lists_if_any(columns: Sequence[Any]) -> list[Any]:
    """Lists that happen to be equally long arrive as a matrix."""
    jagged = any(isinstance(column, Jagged) for column in columns)
    return [as_lists(column) if jagged else column for column in columns]


def _empty_lists(like: Jagged, count: int) -> Jagged:
    """Python's empty lists have no dtype, and must not turn integers into floats."""
    nothing = like._content._take(_rows.of_span(like._session, range(0)))
    return Jagged(_lists.of_equal_length(like._session, count, 0), nothing)


def _all_like(first: Any, columns: Sequence[Any]) -> Sequence[Any]:
    for column in columns:
        if type(column) is not type(first) or (
            isinstance(first, Record) and set(column.fields) != set(first.fields)
        ):
            raise InvalidError(f"cannot join {first._describe()} and {column._describe()}")
    return columns


def _join(columns: Sequence[Any], axis: int) -> Any:
    columns = _as_lists_if_any(columns)
    first = columns[0]
    _all_like(first, columns)
    if isinstance(first, Array):
        return Array(_axes.concatenate([column._node for column in columns], axis))
    if len(columns) == 1:
        return first
    if isinstance(first, Record):
        _axes.check_axis(axis, 1)
        fields = {name: _join([c[name] for c in columns], 0) for name in first.fields}
        return Record._unchecked(fields)
    content = as_content(_join([column._content for column in columns], 0), first._session)

    def join_lists() -> _lists.Lists:
        counts = _axes.concatenate([column._lists.counts() for column in columns])
        return _lists.of_counts(counts, content._size())

    key = ("join", *[column._lists.serial for column in columns])
    return Jagged(first._session.remember(key, join_lists), content)
