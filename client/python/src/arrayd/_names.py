"""Shared names. A field is `NAME/FIELD`; lists are their items at `NAME`, and `NAME.offsets`."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from . import _upload
from ._array import Array
from ._column import Column
from ._errors import InvalidError, NotFoundError
from ._jagged import Jagged
from ._node import Binding, Node, Session
from ._record import Record
from ._requests import finish, send

OFFSETS = ".offsets"
_PAGE = 10_000
_ATTEMPTS = 5
# Only what would be misread is escaped, so that most fields appear as they are.
_MISREAD = re.compile(r"[/\x00-\x1f\x7f-\x9f]|%(?=[0-9A-Fa-f]{2})|\.(?=offsets$)")


def listing(session: Session, prefix: str) -> Iterator[dict[str, Any]]:
    after = None
    while page := session.channel.wait(
        send("list", session, prefix=prefix, after=after, limit=_PAGE)
    ):
        yield from page
        if len(page) < _PAGE:
            return
        after = page[-1]["name"]


def check(name: str) -> str:
    if not isinstance(name, str) or not name.startswith("/") or not name.strip("/"):
        raise InvalidError(f"a shared name is a / and some text, such as '/events'; not {name!r}")
    return name.rstrip("/")


def parts(session: Session, name: str) -> list[dict[str, Any]]:
    return [
        entry
        for entry in listing(session, name)
        if entry["name"] in (name, name + OFFSETS) or entry["name"].startswith(name + "/")
    ]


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


def publish(session: Session, name: str, column: Column, replace: bool) -> None:
    name = check(name)
    nodes = dict(_spell(name, column))
    stale = [entry["name"] for entry in parts(session, name) if entry["name"] not in nodes]
    if stale and not replace:
        more = f" and {len(stale) - 1} more" if len(stale) > 1 else ""
        raise InvalidError(
            f"{name} holds {stale[0]}{more}, which the new value lacks; replace=True frees that"
        )
    finish(list(nodes.values()))
    session.channel.wait(send("bind", session, names=nodes))
    if stale:
        session.channel.wait(send("free", session, names=stale))


def free(session: Session, name: str) -> int:
    names = [entry["name"] for entry in parts(session, check(name))]
    return int(session.channel.wait(send("free", session, names=names)))


def open(session: Session, name: str, hold: bool) -> Column:
    name = check(name)
    for _ in range(_ATTEMPTS - 1):
        try:
            return _open(session, name, hold)
        except (NotFoundError, InvalidError):
            continue  # someone may have been replacing it with one that has other fields
    return _open(session, name, hold)


def _open(session: Session, name: str, hold: bool) -> Column:
    names = [entry["name"] for entry in parts(session, name)]
    if not names:
        raise NotFoundError(f"nothing is published as {name}")
    # The items of a list of records are only of use with the offsets above them.
    above = [name[:cut] + OFFSETS for cut in range(1, len(name)) if name[cut] == "/"]
    around = [n for n in above if any(e["name"] == n for e in listing(session, n))]
    nodes = _describe(session, names + around, hold)
    column = _assemble(session, name, {n: nodes[n] for n in names})
    return _upload.jagged(session, Array(nodes[around[-1]]), column) if around else column


def _describe(session: Session, names: list[str], hold: bool) -> dict[str, Node]:
    channel = session.channel
    bindings = {name: Binding(channel, None if hold else name) for name in names}
    if hold:
        channel.wait(send("bind", session, names={b.name: name for name, b in bindings.items()}))
    for binding in bindings.values():
        binding.request = send("describe", session, x=binding.name)
    nodes = {}
    for name, binding in bindings.items():
        reply = channel.wait(binding.request)
        nodes[name] = Node(session, np.dtype(reply["dtype"]), tuple(reply["shape"]))
        nodes[name].bind(binding)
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
