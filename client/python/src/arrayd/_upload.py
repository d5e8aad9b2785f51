"""Brings data of any supported library to the daemon."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _arrow, _awkward, _host, _lists
from ._array import Array
from ._column import Column
from ._dtypes import Host
from ._errors import InvalidError
from ._host import HostLists, Tree
from ._jagged import Jagged, as_content
from ._lists import Lists
from ._node import Session
from ._record import Record
from ._requests import upload


def asarray(session: Session, data: Any, path: str = "") -> Any:
    return _Upload(session).column(data, path)


def jagged(session: Session, offsets: Any, content: Any) -> Jagged:
    bounds, items = asarray(session, offsets), as_content(asarray(session, content), session)
    if not isinstance(bounds, Array):
        raise InvalidError(f"offsets must be 1-D integers, not {bounds._describe()}")
    lists, covered = _lists.of_offsets(bounds._node, len(items))
    return Jagged(lists, items if lists.total == len(items) else items[covered])


class _Upload:
    """Fields that have equal offsets share them, and so need no comparing on the daemon."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._seen: list[tuple[Host, Lists]] = []

    def column(self, data: Any, path: str) -> Column:
        if isinstance(data, Column):
            if data._session is not self._session:
                raise InvalidError(f"{_host.called(path)} belongs to a different connection")
            return data
        tree = data if isinstance(data, Mapping | HostLists) else _read(data, path)
        if isinstance(tree, Mapping):
            return Record({n: self.column(x, _host.inside(path, n)) for n, x in tree.items()})
        if isinstance(tree, HostLists):
            content = as_content(self.column(tree.content, path), self._session)
            return Jagged(self._lists(tree.offsets), content)
        return Array(upload(self._session, tree, _host.called(path)))

    def _lists(self, offsets: Host) -> Lists:
        for earlier, lists in self._seen:
            if earlier[-1] == offsets[-1] and np.array_equal(earlier, offsets):
                return lists
        lists = Lists(upload(self._session, offsets), len(offsets) - 1, int(offsets[-1]))
        self._seen.append((offsets, lists))
        return lists


def _read(data: Any, path: str) -> Tree:
    libraries = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    if "pyarrow" in libraries:  # first, because Awkward has subclasses of PyArrow's arrays
        return _arrow.to_tree(data, path)
    if "awkward" in libraries:
        return _awkward.to_tree(data, path)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return {name: data[name] for name in data.dtype.names}
    return _host.from_python(data, path)
