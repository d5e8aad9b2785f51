"""Cuts a CSV file into blocks of whole rows, and has Arrow parse each into columns of text."""

from __future__ import annotations

import io
import mmap
import re
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from .._source import FileError
from ._cells import initials
from ._layout import LONGEST_ROW, Layout, QuotingError, Row, too_long

LF, CR, QUOTE = b'\n\r"'
QUOTED_EMPTY = "\ud800"  # in no valid text


class Miscut(Exception):
    """A chunk ends inside a quoted cell."""


class Chunk(NamedTuple):
    data: memoryview
    lines: range
    has_quotes: bool
    is_sure: bool  # that it does not end inside quotes, where a stray one could hide that
    buffer: mmap.mmap | None  # that holds the data, and is spare once they are parsed


class Block(NamedTuple):
    columns: list[Any]  # of text, null where a cell is empty and has no quotes
    lines: Sequence[int]
    empty_rows: list[int]  # the lines of those that were left out


def chunks(
    layout: Layout, size: int, is_careful: bool, spare: list[mmap.mmap]
) -> Generator[Chunk, None, None]:
    """All threads wait for this, so it reuses the `spare` buffers: new pages are slow to touch."""
    line, rest, options = layout.start, b"", layout.options
    # In one column, --fill fills the blank lines, but not those at the end of the file.
    fills = len(layout.names) == 1 and options.fill is not None and not options.keep_empty_rows
    blanks = f" \t\r\n{layout.delimiter}".encode() if fills else b""
    marks = np.empty(0, bool)
    with layout.decoding(), layout.open() as stream:
        for done in range(0, layout.offset, LONGEST_ROW):
            stream.read(min(LONGEST_ROW, layout.offset - done))
        while True:
            room = max(size, 2 * len(rest))
            if not spare or len(data := spare.pop()) < room:
                data = mmap.mmap(-1, room, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
            data[: len(rest)] = rest
            if (stop := len(rest) + stream.readinto(memoryview(data)[len(rest) :])) == len(rest):
                break
            end = data.rfind(b"\n", 0, stop) + 1 or data.rfind(b"\r", 0, stop - 1) + 1
            if fills:
                filled = len(data[:end].rstrip(blanks))
                end = filled and filled + len(data[filled:end].splitlines(keepends=True)[0])
            marks = marks if len(marks) >= end else np.empty(len(data), bool)
            chunk = _cut(layout, data, marks[:end], line, is_careful)
            line, rest = chunk.lines.stop - 1, data[len(chunk.data) : stop]
            if len(rest) > LONGEST_ROW:
                raise too_long(line + 1)
            if chunk.data:
                yield chunk
        if rest.strip(blanks):
            rest += b"" if rest.endswith(b"\n") else b"\n"
            lines = range(line + 1, line + 1 + len(rest.splitlines()))
            yield Chunk(memoryview(rest), lines, QUOTE in rest, True, None)


def _cut(
    layout: Layout, data: mmap.mmap, marks: NDArray[Any], above: int, is_careful: bool
) -> Chunk:
    """The whole rows in as many bytes as there are `marks`. Those bytes are whole lines."""
    end = len(marks)
    text = np.frombuffer(data, np.uint8, end)
    has_quotes, has_returns = (data.find(mark, 0, end) >= 0 for mark in (b'"', b"\r"))
    is_even = not has_quotes or not np.count_nonzero(np.equal(text, QUOTE, marks)) % 2
    returns = np.flatnonzero(np.equal(text, CR, marks) if has_returns else [])
    breaks = np.equal(text, LF, marks)
    breaks[returns] = ~breaks.take(returns + 1, mode="clip")
    lines = range(above + 1, above + 1 + int(np.count_nonzero(breaks)))
    if not has_quotes or (is_even and not is_careful):
        return Chunk(text.data, lines, has_quotes, not has_quotes, data)
    ends, quotes = np.flatnonzero(breaks) + 1, np.flatnonzero(text == QUOTE)
    if _is_regular(layout, text, lines, quotes):
        count = int((np.flatnonzero(np.searchsorted(quotes, ends) % 2 == 0) + 1).max(initial=0))
    else:
        count = len(lines)
        try:
            deque(_rows(layout, str(text.data, "utf-8"), above), maxlen=0)
        except QuotingError as error:
            if not error.is_unfinished:
                raise
            count = error.line - lines.start
    return Chunk(text[: ends[count - 1] if count else 0].data, lines[:count], True, True, data)


def _is_regular(layout: Layout, text: NDArray[Any], lines: range, quotes: NDArray[Any]) -> bool:
    """Whether Arrow can read it: no line is skipped, and quotes are around cells or doubled."""
    skips = layout.options.skip_lines
    if not layout.delimiter.isascii() or (skips and not skips.isdisjoint(lines)):
        return False
    allowed = np.zeros(256, bool)
    allowed[[LF, CR, QUOTE, ord(layout.delimiter)]] = True
    return bool(allowed[text[quotes[::2] - 1]].all() and allowed[text[quotes[1::2] + 1]].all())


def _rows(layout: Layout, text: str, above: int) -> Iterator[Row]:
    return layout.rows(io.StringIO(text, newline=""), above, layout.delimiter, layout.is_padded)


def parse(layout: Layout, chunk: Chunk) -> Block:
    with layout.decoding():
        try:
            return _parse_regular(layout, chunk) or _parse_any(layout, chunk)
        except QuotingError as error:
            raise Miscut if error.is_unfinished and not chunk.is_sure else error from None


def _parse_regular(layout: Layout, chunk: Chunk) -> Block | None:
    """The quick way, for rows that are all as wide as the first, and none of them empty."""
    text = np.frombuffer(chunk.data, np.uint8)
    quotes = np.flatnonzero(text == QUOTE if chunk.has_quotes else [])
    if len(quotes) % 2 or not _is_regular(layout, text, chunk.lines, quotes):
        return None
    names, count = [str(place) for place in range(layout.width)], len(layout.names)
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(chunk.data)),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(chunk.data) + 1, column_names=names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=layout.delimiter, newlines_in_values=True, ignore_empty_lines=count > 1
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    lines = chunk.lines if len(table) == len(chunk.lines) else list(_starts(chunk))
    if not len(table) or any(column.null_count < len(table) for column in table.columns[count:]):
        return None
    columns = [column.chunk(0) for column in table.columns[:count]]
    if layout.delimiter == " " and any(column.null_count for column in columns):
        return None
    empty: Any = True
    for column in columns:
        first, sizes = initials(column)
        if not (empty := empty & ((first <= ord(" ")) | (sizes == 0))).any():
            return Block(columns, lines, [])
    for column in columns:
        blank = pc.equal(pc.utf8_trim_whitespace(column), "")
        blank = pc.and_(blank, pc.not_equal(column, "")) if count == 1 else blank
        empty &= blank.fill_null(True).to_numpy(zero_copy_only=False)
    return None if empty.any() else Block(columns, lines, [])


def _starts(chunk: Chunk) -> Iterator[int]:
    """The lines that are neither blank nor the rest of a quoted cell."""
    quotes = 0
    for number, line in zip(chunk.lines, bytes(chunk.data).splitlines(), strict=True):
        if line and not quotes % 2:
            yield number
        quotes += line.count(QUOTE)


def _parse_any(layout: Layout, chunk: Chunk) -> Block:
    count, options, delimiter = len(layout.names), layout.options, re.escape(layout.delimiter)
    keeps = options.keep_empty_rows or (count == 1 and options.fill is not None)
    # Python's parser would not tell a quoted empty cell from a bare one.
    alone = rf'(?<![^{delimiter}\r\n])""(?![^{delimiter}\r\n])'
    text, marks = re.subn(alone, QUOTED_EMPTY, str(chunk.data, "utf-8"))
    rows, lines, empty_rows = [], [], []
    for row in _rows(layout, text, chunk.lines.start - 1):
        cells: list[Any] = [cell or None for cell in row.cells]
        if marks:
            cells = [
                c and ("" if c == QUOTED_EMPTY else c.replace(QUOTED_EMPTY, '"')) for c in cells
            ]
        if not any(cell and cell.strip() for cell in cells) and (count > 1 or cells != [""]):
            if count > 1 and (len(cells) < 2 or layout.delimiter == " "):
                continue
            if not keeps:
                empty_rows.append(row.line)
                continue
            cells = [None] * count
        if len(cells) < count or any(cell and cell.strip() for cell in cells[count:]):
            raise _ragged(layout, Row(row.line, row.end, [cell or "" for cell in cells]))
        rows.append(cells)
        lines.append(row.line)
    columns = [pa.array([row[place] for row in rows], pa.string()) for place in range(count)]
    return Block(columns, lines, empty_rows)


def _ragged(layout: Layout, row: Row) -> FileError:
    found, fix = len(row.cells), "mend it"
    if found > len(layout.names):
        found, fix = row.width, f"quote any value that holds {layout.delimiter!r}"
    return FileError(
        f"line {row.line} has {found} values for {len(layout.names)} columns: "
        f"{layout.delimiter.join(row.cells)[:80]!r}; {fix}, give another --delimiter, "
        f"or pass --skip-lines {row.line}"
    )
