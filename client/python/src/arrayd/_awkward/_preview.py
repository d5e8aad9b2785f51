"""Prints an array on the daemon, and downloads only the corners that are shown."""

import html
import sys
from typing import Any

import awkward as ak
import numpy as np
from awkward.prettyprint import valuestr

from .._errors import Error, TracingError
from .._graph import _run
from .._graph._expressions import apply, gather
from .._layout import _walking
from .._layout._nodes import Layout, List, OnHost, Option, Records
from . import _download

_MOST_LOADS = 16  # with more columns still to be read, it shows "??" as Awkward does


def _corners(layout: Layout, most: int) -> Layout:
    """Lists lose their middles, which would not be shown."""
    if isinstance(layout, List) and not layout.is_string:
        lists = layout.lists
        if lists.size is None or lists.size > 2 * most:
            left = apply(np.subtract, gather(lists.counts(), lists.parents()), lists.ranks())
            near = apply(
                np.less_equal, apply(np.minimum, left, apply(np.add, lists.ranks(), 1)), most
            )
            layout = layout.cut(lists.select(near))
    if isinstance(layout, OnHost):
        return layout
    return _walking.map_children(layout, lambda child: _corners(child, most))


def _columns(layout: Layout) -> list[Any]:
    if isinstance(layout, Records):
        return [node for name in layout.fields for node in _columns(layout.like(name))]
    return _columns(layout.content) if isinstance(layout, List | Option) else list(layout.nodes())


def _count_loads(layout: Layout) -> int:
    seen, stack = set(), _columns(layout)
    while stack:
        if (node := stack.pop()) not in seen:
            seen.add(node)
            stack += node.operands
    return sum(isinstance(node.step, _run.Load) for node in seen)


def values(array: Any, rows: int, columns: int, **options: Any) -> str:
    layout, most = array._on_daemon, max(rows, columns // 2)
    length = len(array) if isinstance(array, ak.Array) else 1
    if length > 2 * most:
        layout = array[np.r_[:most, -most:0]]._on_daemon
    if _count_loads(layout) > _MOST_LOADS:
        content = _download.virtual(layout, None)
    else:
        content = _download.to_host(_corners(layout, most))
    shown = ak.Array(content, behavior=array.behavior)
    return str(
        valuestr(shown if isinstance(array, ak.Array) else shown[0], rows, columns, **options)
    )


def _clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def line(array: Any) -> str:
    name = type(array).__name__
    try:
        kind = _clipped(str(array.type), 40)
        return f"<{name} {values(array, 1, max(70 - len(name) - len(kind), 30))} type={kind!r}>"
    except TracingError:
        return f"<{name} of {_clipped(str(_download.form_of(array._on_daemon).type), 40)}, traced>"
    except Error as error:
        return f"<{name}, which failed: {error}>"


def show(
    array: Any,
    rows: int,
    columns: int,
    *,
    all: bool = False,
    stream: Any = ...,
    formatter: Any = None,
    precision: int = 3,
    **headers: bool,
) -> str | None:
    lines = []
    if all or headers.get("type"):
        lines.append(f"type: {array.type}")
    if all or headers.get("nbytes"):
        lines.append(f"nbytes: {array.nbytes} B")
    if all or headers.get("backend"):
        lines.append("backend: arrayd")
    style = ak.prettyprint.Formatter(formatter, precision=precision)
    text = "\n".join([*lines, values(array, rows, columns, formatter=style)])
    if stream is None:
        return text
    print(text, file=sys.stdout if stream is ... else stream)
    return None


def bundle(array: Any) -> dict[str, str]:
    text = f"{values(array, 20, 80)}\nbackend: arrayd\ntype: {_clipped(str(array.type), 800)}"
    return {"text/html": f"<pre>{html.escape(text)}</pre>", "text/plain": line(array)}
