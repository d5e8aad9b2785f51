"""Shared names. A field is `NAME/FIELD`; lists are their items at `NAME`, and `NAME.offsets`."""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal
from urllib.parse import quote, unquote

from . import _dtypes
from ._algorithms import _scatter
from ._arrays import _upload
from ._arrays._array import Array
from ._arrays._column import Column
from ._arrays._jagged import Jagged
from ._arrays._record import Record
from ._errors import InvalidError, NotFoundError, TracingError
from ._graph import _indexing
from ._graph._memory import store
from ._graph._node import Node
from ._graph._run import request
from ._graph._session import Session
from ._graph._trace import current
from ._wire._private_names import Binding

OFFSETS = ".offsets"
_PAGE = 10_000
_opens = itertools.count()
# Only what would be misread is escaped, so that most fields appear as they are.
_MISREAD = re.compile(r"[/\x00-\x1f\x7f-\x9f]|%(?=[0-9A-Fa-f]{2})|\.(?=offsets$)")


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


def escape(field: str) -> str:
    return _MISREAD.sub(lambda m: "%2E" if m[0] == "." else quote(m[0], ""), field)


def _spell(name: str, column: Column) -> Iterator[tuple[str, Node]]:
    if isinstance(column, Record):
        for field, inner in column._columns().items():
            yield from _spell(f"{name}/{escape(field)}", inner)
    elif isinstance(column, Jagged):
        yield name + OFFSETS, column._lists.offsets
        yield from _spell(name, column._content)
    else:
        yield name, next(column._nodes())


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


def publish(session: Session, name: str, column: Column, replace: bool) -> None:
    name = check(name)
    nodes = dict(_spell(name, column))
    store(list(nodes.values()))
    try:
        replace_all(session, name, nodes, "remove" if replace else "overwrite")
    except InvalidError as error:
        if "conflicts" not in error.details:
            raise
        cause = str(error).rpartition(" [conflicts=")[0]
        raise InvalidError(f"{cause}; replace=True frees that", error.details) from None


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


def open(session: Session, name: str, hold: bool) -> Column:
    name = check(name)
    nodes = _open_parts(session, name, hold)
    # The items of a list of records are only of use with the offsets above them.
    first = next(iter(nodes))
    is_own = first in (name, name + OFFSETS) or first.startswith(name + "/")
    enclosing = None if is_own else nodes.pop(first)
    column = _assemble(session, name, nodes)
    return _upload.jagged(session, Array(enclosing), column) if enclosing else column


def _open_parts(session: Session, name: str, hold: bool) -> dict[str, Node]:
    channel = session.channel
    bindings: dict[str, Binding] = {}

    def own_names(entries: list[dict[str, Any]]) -> None:
        """As the reply arrives, so that they are freed even if the wait was interrupted."""
        for entry in entries:
            if entry["name"] not in bindings:
                bindings[entry["name"]] = Binding(channel.names, entry.get("bound", entry["name"]))

    prefix = f"~open{next(_opens)}." if hold else None
    arguments = {"name": name, "enclosing": True, "prefix": prefix}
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


def _assemble(session: Session, name: str, nodes: dict[str, Node]) -> Column:
    offsets, own = nodes.pop(name + OFFSETS, None), nodes.pop(name, None)
    if (own is None) == (not nodes):
        found = f"both an array and fields, such as {next(iter(nodes))}" if own else "only offsets"
        raise InvalidError(f"{name} has {found}")
    fields: dict[str, dict[str, Node]] = {}
    for part, node in nodes.items():
        field = part[len(name) + 1 :].partition("/")[0].removesuffix(OFFSETS)
        fields.setdefault(field, {})[part] = node
    content: Column = (
        Array(own)
        if own
        else Record(
            {unquote(f): _assemble(session, f"{name}/{f}", inner) for f, inner in fields.items()}
        )
    )
    return _upload.jagged(session, Array(offsets), content) if offsets else content
