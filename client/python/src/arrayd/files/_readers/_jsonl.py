"""Parses JSON Lines with PyArrow, in blocks that each find their own types."""

from __future__ import annotations

import json
import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from .. import _source, _types
from .._source import FileError, Restart, brief
from .._types import Type
from ._from_arrow import type_of

_MIXED = re.compile(r"Column\(/([^/]*).*\) changed from ", re.DOTALL)

_KINDS = {
    int: "a number",
    float: "a number",
    bool: "a bool",
    str: "text",
    list: "a list",
    dict: "an object",
}

Route = tuple[str | None, ...]  # fields, and None for the items of a list


class Reader:
    type: Type  # once the tables have been read

    def __init__(self, open: Callable[[], Any]) -> None:
        self._open = open
        self._order: dict[str, Type] = {}  # of the columns, as the first pass found them
        self._texts: set[Route] = set()  # those that look like times only in some blocks
        self._mixed: dict[str, str] = {}

    def tables(self) -> Iterator[Any]:
        """It raises `Restart` at the end if what it took for times turned out to be text."""
        schemas: dict[Any, int] = {}
        with ThreadPoolExecutor(_source.cores(), "arrayd-json") as pool:
            window: deque[tuple[Future[Any], int]] = deque()
            blocks = self._blocks()
            while (block := next(blocks, None)) or window:
                if block:
                    window.append((pool.submit(self._parse, *block), block[1]))
                if not block or len(window) > _source.cores():
                    parsing, line = window.popleft()
                    schemas.setdefault((table := parsing.result()).schema, line)
                    yield table
        found = {pair for schema in schemas for pair in _routes(pa.struct(schema), ())}
        types = {f"the lines from {n}": type_of(pa.struct(x)) for x, n in schemas.items()}
        whole = _types.unify(types, pads=True) if types else _types.record([])
        self._order |= whole.items()
        if texts := {
            r for r, kind in found if pa.types.is_timestamp(kind) and (r, pa.string()) in found
        }:
            self._texts |= texts
            raise Restart
        mixed = {name: _types.unreadable(cause) for name, cause in self._mixed.items()}
        self.type = _types.record((self._order | mixed).items())

    def _blocks(self) -> Iterator[tuple[bytes, int]]:
        """Whole lines, and the number of the first."""
        file, rest, line = self._open(), b"", 1
        while True:
            more = file.read(_source.CHUNK_BYTES // 2 or 1)
            end = more.rfind(b"\n") + 1
            if more and not end:
                rest += more
                continue
            block, rest = rest + memoryview(more)[:end], more[end:]
            block = block.removeprefix(b"\xef\xbb\xbf") if line == 1 else block
            if block and not block.isspace():
                yield block, line
            if not more:
                return
            line += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))

    def _parse(self, block: bytes, line: int) -> Any:
        reading = pa.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
        texts = [pa.schema(_text_at(route)) for route in self._texts]
        parsing = pa.json.ParseOptions(pa.unify_schemas(texts) if texts else None)
        try:
            return pa.json.read_json(pa.py_buffer(block), reading, parsing)
        except pa.ArrowInvalid as error:
            cause = str(error)
        # Python's parser is slow, but tells the line, and can leave a field out.
        rows = dict(_rows(block, line))
        if not (mixed := _MIXED.search(cause)) or all(mixed[1] not in row for row in rows.values()):
            raise FileError(f"in the lines from {line}: {brief(cause)}")
        kinds = {
            n: _KINDS[type(x)]
            for n, row in rows.items()
            if (x := row.pop(mixed[1], None)) is not None
        }
        first = next(iter(kinds.values()))
        odd = (f"line {n} has {kind}, after {first}" for n, kind in kinds.items() if kind != first)
        self._mixed.setdefault(mixed[1], next(odd, f"its types are mixed in the lines from {line}"))
        lines = (json.dumps(rows[n]) if n in rows else "" for n in range(line, max(rows) + 1))
        return self._parse("\n".join(lines).encode(), line)


def _rows(block: bytes, first: int) -> Iterator[tuple[int, dict[str, Any]]]:
    for line, text in enumerate(block.split(b"\n"), first):
        if text.strip():
            try:
                row = json.loads(text.decode())
                cause = f"it is {_KINDS.get(type(row), 'null')}"
            except (ValueError, RecursionError) as error:
                row, cause = None, getattr(error, "msg", brief(error))
            if not isinstance(row, dict):
                raise FileError(
                    f"line {line}: {cause}; JSON Lines has one object on each line, in UTF-8"
                )
            yield line, row


def _routes(kind: Any, route: Route) -> Iterator[tuple[Route, Any]]:
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _routes(field.type, (*route, field.name))
    elif pa.types.is_list(kind):
        yield from _routes(kind.value_type, (*route, None))
    else:
        yield route, kind


def _text_at(route: Route) -> Any:
    kind = pa.string()
    for step in reversed(route):
        kind = pa.list_(kind) if step is None else pa.struct([(step, kind)])
    return kind
