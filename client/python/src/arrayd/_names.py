"""Shared names. Each is a group of arrays, which change and are opened at one instant."""

import itertools
import sys
from collections.abc import Iterator, Mapping
from typing import Any, Literal
from urllib.parse import unquote

from . import _dtypes, _interop
from ._algorithms import _scatter
from ._arrays import _upload
from ._arrays._array import Array
from ._arrays._column import Column
from ._errors import InvalidError, NotFoundError, TracingError, UnrepresentableError
from ._extras import need
from ._graph import _indexing
from ._graph._memory import store
from ._graph._node import Node
from ._graph._run import request
from ._graph._session import Session
from ._graph._trace import current
from ._layout import _walking
from ._layout._nodes import Layout, Unsupported, Wrapper
from ._published import _reading, _writing
from ._published._format import OFFSETS, RESERVED, TYPE, escape
from ._wire._private_names import Binding

__all__ = ["OFFSETS", "escape"]  # beside its own functions

_PAGE = 10_000
_LONGEST_NAME = 255
_opens = itertools.count()


def listing(session: Session, prefix: str) -> Iterator[dict[str, Any]]:
    after = None
    while page := request("list", session, prefix=prefix, after=after, limit=_PAGE):
        yield from page
        if len(page) < _PAGE:
            return
        after = page[-1]["name"]


def check(name: str) -> str:
    if not isinstance(name, str) or not name.startswith("/") or not name.strip("/"):
        raise InvalidError(f"a shared name is a / and some text, such as '/events'; not {name!r}")
    return name.rstrip("/")


def parts(session: Session, name: str) -> list[dict[str, Any]]:
    try:
        return list(request("open", session, name=name))
    except NotFoundError:
        return []


def spell(session: Session, name: str, data: Column | Layout) -> dict[str, Node]:
    """The shared names of all its parts."""
    return _writing.parts(name, data)


def replace_all(
    session: Session,
    name: str,
    names: Mapping[str, Node | str],
    existing: Literal["remove", "overwrite", "refuse"] = "remove",
) -> int:
    """Makes `names` all that is under `name`, at one instant. Returns how many arrays were there.

    If `existing` forbids that, it raises an `InvalidError` with "conflicts" in its details.
    """
    return int(request("replace", session, name=name, names=dict(names), existing=existing))


def publish(session: Session, name: str, data: Any, replace: bool) -> None:
    name = check(name)
    nodes = spell(session, name, _to_publish(session, data))
    store(list(nodes.values()))
    try:
        replace_all(session, name, nodes, "remove" if replace else "overwrite")
    except InvalidError as error:
        if "conflicts" not in error.details:
            raise
        cause = str(error).rpartition(" [conflicts=")[0]
        raise InvalidError(f"{cause}; replace=True frees that", error.details) from None


def _to_publish(session: Session, data: Any) -> Column | Layout:
    """Data on the host is published as `asarray` takes it, if it does."""
    ak = sys.modules.get("awkward")
    if ak and isinstance(data, Wrapper) and isinstance(data, ak.Record):
        raise InvalidError("a single record cannot be published; publish an array of one")
    if not _has_layouts(data):
        try:
            return _upload.asarray(session, data)  # type: ignore[no-any-return]
        except UnrepresentableError:
            if not ak or not isinstance(data, ak.Array):
                raise
    return _interop.to_daemon(session, data)._on_daemon  # type: ignore[no-any-return]


def _has_layouts(data: Any) -> bool:
    if isinstance(data, Mapping):
        return any(map(_has_layouts, data.values()))
    return isinstance(data, Wrapper)


def update(session: Session, name: str, key: Any, value: Any, op: str) -> None:
    if current.trace:
        raise TracingError("a program cannot update a shared name; return the values, and update")
    if op != "set" and op not in _scatter.UFUNCS:
        raise InvalidError(f"op is {op!r}; expected one of set, {', '.join(_scatter.UFUNCS)}")
    found = request("describe", session, x=check(name))
    node = Node(session, _dtypes.checked(found["dtype"]), tuple(found["shape"]))
    node.binding = Binding(session.channel.names, check(name))
    parts, items, wire_op = Array(node)._change(_scatter.UFUNCS.get(op), key, value)
    shape, at, items = _indexing.assignment(node, parts, items)
    if shape != node.shape:  # which would take a second name, and so could lose an update
        raise IndexError("an update takes integers and slices, or one array of rows and slices")
    _indexing.assign_in_place(node, at, items, wire_op)


def free(session: Session, name: str) -> int:
    return replace_all(session, check(name), {})


def open(session: Session, name: str, hold: bool) -> Any:
    name = check(name)
    if holder := _typed_holder(session, name):
        return _in_its_class(name, _field_of(session, holder, name, hold))
    nodes = _open_parts(session, name, hold, not _is_buffer(name))
    # The items of a list of records are only of use with the offsets above them.
    first = next(iter(nodes))
    is_own = first in (name, name + OFFSETS) or first.startswith(name + "/")
    enclosing = None if is_own else nodes.pop(first)
    if not any(_reading.is_type(part, node) for part, node in nodes.items() if part != name):
        column = _reading.column(session, name, nodes)
        return _upload.jagged(session, Array(enclosing), column) if enclosing else column
    layout = _reading.layout(session, name, nodes)
    return _in_its_class(name, _reading.enclosed(enclosing, layout) if enclosing else layout)


def _typed_holder(session: Session, name: str) -> str | None:
    """The outermost name above a field whose lists and options give the field its shape."""
    if name.endswith(OFFSETS) or _is_buffer(name):
        return None
    for cut in range(1, len(name)):
        if name[cut] != "/" or len((above := name[:cut] + TYPE).encode()) > _LONGEST_NAME:
            continue
        try:
            text = _dtypes.from_literal(request("get", session, x=above))
        except NotFoundError:
            continue
        if text.dtype == "uint8" and len(_reading.levels_of(name[:cut], text.tobytes())) > 1:
            return name[:cut]
    return None


def _is_buffer(name: str) -> bool:
    return bool(RESERVED.match(name.rpartition("/")[2])) and name.count("/") > 1


def _field_of(session: Session, holder: str, name: str, hold: bool) -> Layout:
    layout = _reading.layout(session, holder, _open_parts(session, holder, hold, False))
    try:
        return _walking.through_fields(layout, [*map(unquote, name[len(holder) + 1 :].split("/"))])
    except (IndexError, Unsupported):
        raise NotFoundError(f"nothing is published as {name}") from None


def _in_its_class(name: str, layout: Layout) -> Any:
    if _writing.is_plain(layout):
        return _upload.face(_upload.plain(layout))
    need("awkward", "awkward")
    from ._awkward._array import wrap
    from ._published import _foreign

    _foreign.check(name, layout)
    return wrap(layout)


def _open_parts(session: Session, name: str, hold: bool, enclosing: bool) -> dict[str, Node]:
    channel = session.channel
    bindings: dict[str, Binding] = {}

    def own_names(entries: list[dict[str, Any]]) -> None:
        """As the reply arrives, so that they are freed even if the wait was interrupted."""
        for entry in entries:
            if entry["name"] not in bindings:
                bindings[entry["name"]] = Binding(channel.names, entry.get("bound", entry["name"]))

    prefix = f"~open{next(_opens)}." if hold else None
    arguments = {"name": name, "enclosing": enclosing, "prefix": prefix}
    try:
        entries = channel.wait(channel.send("open", arguments, own_names))
    except NotFoundError:
        raise NotFoundError(f"nothing is published as {name}") from None
    nodes = {}
    for entry in entries:
        node = nodes[entry["name"]] = Node(
            session, _dtypes.named(entry["dtype"]), tuple(entry["shape"])
        )
        node.binding = bindings[entry["name"]]
    return nodes
