"""Functions of several arrays."""

import builtins
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._errors import InvalidError, UnrepresentableError
from .._extras import need
from .._graph import _axes, _expressions, _lists, _rows
from .._host import _trees
from .._layout import _joining, _tuples
from .._layout._nodes import List, records
from . import _upload
from ._array import Array
from ._column import Column
from ._elementwise import combine
from ._jagged import Jagged, as_lists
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
    pairs: Any = _tuples.cartesian(
        a._as_layout(), [b._as_layout()], (), partial(records, names=None)
    )
    first, second = (_upload.face(pairs.around(pairs.content.field(name))) for name in "01")
    return first, second


def concatenate(arrays: Iterable[Any], axis: int | None = 0) -> Any:
    """Joins arrays. For lists, axis 0 gives more lists, and axis 1 longer ones.

    Beside a `Jagged` it takes all that `awkward.concatenate` does, such as single numbers and
    records whose fields differ. A result that a `Jagged` cannot hold is an `awkward.Array`.
    """
    given = list(arrays)
    try:
        return _concatenate_alike(given, axis)
    except (_UnlikeError, UnrepresentableError):
        if axis is None or not any(isinstance(x, Jagged) for x in given):
            raise
    joined = need("awkward", "awkward").concatenate(given, axis)
    try:
        return _upload.face(_upload.plain(joined._on_daemon))
    except UnrepresentableError:
        return joined


class _UnlikeError(InvalidError):
    pass


def _concatenate_alike(given: list[Any], axis: int | None) -> Any:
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
    return _upload.face(_joining.side_by_side(_alike([part._as_layout() for part in parts])))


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
            raise _UnlikeError(f"cannot join {first._describe()} and {column._describe()}")
    return columns


def _join(columns: Sequence[Any], axis: int) -> Any:
    columns = _as_lists_if_any(columns)
    first = columns[0]
    _all_like(first, columns)
    if isinstance(first, Array):
        return Array(_axes.concatenate([column._node for column in columns], axis))
    if isinstance(first, Record):
        _axes.check_axis(axis, 1)
    return _upload.face(_joining.join(_alike([column._as_layout() for column in columns])))


def _alike(layouts: list[Any]) -> list[Any]:
    """Of the same type, but for dtypes. In a record, a matrix beside lists becomes lists."""
    first = layouts[0]
    if all(_joining.can_merge(first, other) for other in layouts):
        return layouts
    columns = _as_lists_if_any([*map(_upload.face, layouts)])
    layouts = [column._as_layout() for column in _all_like(columns[0], columns)]
    if isinstance(layouts[0], List):
        contents = _alike([x.content for x in layouts])
        return [x.around(content) for x, content in builtins.zip(layouts, contents, strict=True)]
    fields = {name: _alike([x.field(name) for x in layouts]) for name in first.fields}
    return [x.of({name: fields[name][n] for name in fields}) for n, x in enumerate(layouts)]
