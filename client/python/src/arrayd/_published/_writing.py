"""Gives each buffer of an array its shared name."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _dtypes
from .._arrays._column import Column
from .._arrays._jagged import Jagged
from .._arrays._record import Record
from .._arrays._upload import face, plain
from .._errors import UnrepresentableError
from .._graph import _extents
from .._graph._memory import store, upload
from .._graph._node import Node
from .._layout._nodes import Layout, List, Numbers, OnHost, Option, Records, Union
from ._format import OFFSETS, TYPE, VERSION, escape, part

Parts = Iterator[tuple[str, Node]]


def is_plain(layout: Layout, in_lists: bool = False) -> bool:
    """Whether the released classes can hold it with its whole type."""
    rank = 1
    while isinstance(layout, List) and layout.is_regular and not layout.parameters:
        layout, rank = layout.content, rank + 1
    if isinstance(layout, Numbers):
        return not layout.parameters and not layout.is_time and rank <= _dtypes.MAX_RANK
    if layout.parameters or rank > 1:
        return False
    if isinstance(layout, List):
        return not in_lists and is_plain(layout.content, True)
    if not isinstance(layout, Records) or layout.is_tuple or not layout.fields:
        return False
    return all(is_plain(layout.field(name), in_lists) for name in layout.fields)


def parts(name: str, data: Column | Layout) -> dict[str, Node]:
    if isinstance(data, Column):
        return dict(_of_column(name, data))
    store(list(data.nodes()))  # in one run, which also tells the lengths
    return dict(_of_layout(name, data))


def _of_column(name: str, column: Column) -> Parts:
    if isinstance(column, Record):
        for field, inner in column._columns().items():
            yield from _of_column(f"{name}/{escape(field)}", inner)
    elif isinstance(column, Jagged):
        yield name + OFFSETS, column._lists.offsets
        yield from _of_column(name, column._content)
    else:
        yield name, next(column._nodes())


def _of_layout(name: str, layout: Layout) -> Parts:
    if is_plain(layout):
        yield from _of_column(name, face(plain(layout)))
        return
    levels: list[dict[str, Any]] = []
    while True:
        level: dict[str, Any] = {"kind": "unknown", "length": _extents.resolve(layout.length)}
        if layout.parameters and not isinstance(layout, OnHost):
            level["parameters"] = dict(layout.parameters)
        yield from _of_level(name, layout, level, levels)
        levels.append(level)
        if not isinstance(layout, List | Option):
            break
        layout = layout.content
    try:
        text = json.dumps({"version": VERSION, "levels": levels}, separators=(",", ":"))
    except (TypeError, ValueError) as error:
        raise UnrepresentableError(f"the parameters of {name} are not JSON: {error}") from None
    yield name + TYPE, upload(layout.session, np.frombuffer(text.encode(), np.uint8))


def _of_level(name: str, layout: Layout, level: dict[str, Any], outer: list[Any]) -> Parts:
    """It also describes the level."""
    depth = len(outer)
    if isinstance(layout, List) and layout.is_regular:
        level |= {"kind": "regular", "size": layout.size}
    elif isinstance(layout, List):
        level["kind"] = "list"
        is_first = all(other["kind"] != "list" for other in outer)
        yield name + OFFSETS if is_first else part(name, depth, "offsets"), layout.lists.offsets
    elif isinstance(layout, Option):
        level |= {"kind": "option", "masked": bool(layout.valid)}
        if layout.valid:
            yield part(name, depth, "valid"), layout.valid
    elif isinstance(layout, Numbers):
        level |= {"kind": "numbers"} | ({"time": layout.dtype.name} if layout.is_time else {})
        yield name, layout.node
    elif isinstance(layout, Records):
        level |= {"kind": "tuples" if layout.is_tuple else "records", "fields": [*layout.fields]}
        for field in layout.fields:
            yield from _of_layout(f"{name}/{escape(field)}", layout.field(field))
    elif isinstance(layout, Union):
        level |= {"kind": "union", "members": len(layout.members)}
        yield part(name, depth, "index"), layout.positions()
        for number, member in enumerate(layout.members):
            yield from _of_layout(part(name, depth, f"member{number}"), member)
    elif isinstance(layout, OnHost):
        from . import _foreign

        form, buffers = _foreign.to_buffers(layout)
        level |= {"kind": "awkward", "form": form}
        for key, buffer in buffers.items():
            yield part(name, depth, key), upload(layout.session, buffer)
