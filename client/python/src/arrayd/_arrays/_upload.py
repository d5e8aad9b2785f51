"""Brings data of any supported library to the daemon."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _dtypes
from .._dtypes import DType, Host
from .._errors import InvalidError, UnrepresentableError
from .._graph import _axes, _extents, _lists, _shape
from .._graph._lists import Lists
from .._graph._memory import LARGE_INPUT, download, upload
from .._graph._session import Session
from .._host import _arrow, _awkward, _trees
from .._host._trees import HostLists, Tree
from .._layout._nodes import Layout, List, Numbers, Option, Records, Unknown
from ._array import Array
from ._column import Column
from ._jagged import Jagged, as_content
from ._record import Record


def asarray(session: Session, data: Any, dtype: DType | None = None) -> Any:
    if isinstance(data, Layout):
        return face(data)
    column: Any = _Upload(session, dtype).column(data, "")
    return column if dtype is None else column.astype(dtype)


def face(layout: Layout) -> Any:
    """The class that shows a layout, which must have a type that `plain` gives."""
    if isinstance(layout, Numbers):
        return Array(layout.node)
    if isinstance(layout, List):
        return Jagged(layout.lists, face(layout.content), getattr(layout.content, "picks", None))
    assert isinstance(layout, Records)
    return Record._of(layout)


def plain(layout: Layout, path: str = "", is_in_lists: bool = False) -> Layout:
    """The same items, of a type that these classes have. Options must have nothing missing."""
    what = _trees.called(path)
    if isinstance(layout, Option):
        if layout.valid and not download(_axes.reduce(layout.valid, "all")):
            raise _dtypes.nulls(what)
        return plain(layout.content, path, is_in_lists)
    if isinstance(layout, Unknown):
        return Numbers(layout.as_numbers(_dtypes.FLOAT64).node)
    if isinstance(layout, Numbers):
        _dtypes.checked(layout.dtype, what)
        return Numbers(layout.node)
    if isinstance(layout, Records) and layout.fields:
        fields = {
            n: plain(layout.field(n), _trees.inside(path, n), is_in_lists) for n in layout.fields
        }
        return Records(layout.session, fields, layout.length)
    if not isinstance(layout, List) or layout.is_string:
        held = "strings" if layout.is_string else "a type"
        raise UnrepresentableError(f"{what} holds {held} that only an awkward.Array can have")
    if layout.is_regular and isinstance(rows := plain(layout.content, path, is_in_lists), Numbers):
        return Numbers(
            _extents.reshape(rows.node, (layout.length, layout.size, *rows.node.shape[1:]))
        )
    if is_in_lists:
        raise _trees.too_deep(path)
    return List(layout.lists, plain(layout.content, path, True))


def jagged(session: Session, offsets: Any, content: Any) -> Jagged:
    bounds, items = asarray(session, offsets), as_content(asarray(session, content), session)
    if not isinstance(bounds, Array):
        raise InvalidError(f"offsets must be 1-D integers, not {bounds._describe()}")
    if bounds._node.trace or _shape.trace_of(items._size()):
        lists = _lists.of_traced_offsets(bounds._node, items._size())
        return Jagged(lists, items._take(lists.items))
    lists, covered = _lists.of_offsets(bounds._node, len(items))
    return Jagged(lists, items if lists.total == len(items) else items[covered])


class _Upload:
    """Fields that have equal offsets share them, and so need no comparing on the daemon."""

    def __init__(self, session: Session, dtype: DType | None) -> None:
        self._session = session
        self._dtype = dtype
        self._seen: list[tuple[Host, Lists]] = []

    def column(self, data: Any, path: str) -> Column:
        if isinstance(data, Column):
            if not self._session.matches(data._session):
                raise InvalidError(f"{_trees.called(path)} belongs to a different connection")
            return data
        if isinstance(layout := getattr(data, "_on_daemon", None), Layout):
            return self.column(face(plain(layout, path)), path)
        tree = data if isinstance(data, Mapping | HostLists) else _read(data, path, self._dtype)
        if isinstance(tree, Mapping):
            if names := [name for name in tree if not isinstance(name, str)]:
                raise TypeError(f"a field's name is a string, not {names[0]!r}")
            return Record({n: self.column(x, _trees.inside(path, n)) for n, x in tree.items()})
        if isinstance(tree, HostLists):
            content = as_content(self.column(tree.content, path), self._session)
            return Jagged(self._lists(tree.offsets), content)
        return Array(upload(self._session, tree, _trees.called(path), LARGE_INPUT))

    def _lists(self, offsets: Host) -> Lists:
        for earlier, lists in self._seen:
            if earlier[-1] == offsets[-1] and np.array_equal(earlier, offsets):
                return lists
        lists = Lists(
            upload(self._session, offsets, least=LARGE_INPUT), len(offsets) - 1, int(offsets[-1])
        )
        self._seen.append((offsets, lists))
        return lists


def _read(data: Any, path: str, dtype: DType | None) -> Tree:
    if library := _trees.library(data.__class__):
        return (_arrow.to_tree if library == "pyarrow" else _awkward.to_tree)(data, path)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return {name: data[name] for name in data.dtype.names}
    return _trees.from_python(data, path, dtype)
