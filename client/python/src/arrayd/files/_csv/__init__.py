"""Reads CSV in one pass, on all cores. A guess is checked against every cell before it stands."""

from __future__ import annotations

import contextlib
import math
import mmap
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import pyarrow as pa

from .._source import FileError, Options, Restart
from ._blocks import Chunk, Miscut, chunks, parse
from ._cells import Cell, Cells, Findings, initials, matches
from ._column import Column
from ._layout import Layout
from ._numbers import OTHER

BLOCK_BYTES = 4 << 20
BLOCK_BYTES_A_COLUMN = 64 << 10  # so that Python's work for each stays a small part
BYTES_IN_FLIGHT = 64 << 20
TOTAL = (
    r"\s*(?i:(?:grand |sub-?)?(?:totals?|sum|summe|gesamt|gesamtergebnis|totale|totaal|somme|suma)"
    r"(?:[ :].*)?)"
)


class Part(NamedTuple):
    """What a thread makes of a block."""

    values: list[Any]
    found: list[Findings]
    last_line: int
    empty_rows: list[int]
    labels: dict[str, Cell]  # the first label of totals, and one in the last row


class Reader:
    def __init__(self, open: Callable[[], Any], options: Options) -> None:
        self._options = options
        self._layout = layout = Layout(open, options)
        self._mark, self._cuts_carefully = layout.decimal, False
        header = f"--header {layout.header} and " if layout.header else ""
        self.renaming = f"name every column with {header}--names A,B,..."
        # A column with neither a name nor values is a spreadsheet's margin.
        self._places = [n for n, name in enumerate(layout.names) if name or n in layout.filled]
        self.unnamed = [n for n, place in enumerate(self._places) if not layout.names[place]]
        self.names = [layout.names[place] or self._made_up(place) for place in self._places]
        if unknown := [name for name in options.dtype if name not in self.names]:
            raise FileError(f"--dtype names {unknown[0]!r}, which is not a column")
        self._columns = [Column(name, options, layout.is_padded) for name in self.names]
        self.problems: dict[int, FileError] = {}
        self.notes: list[str] = []

    def _made_up(self, place: int) -> str:
        name = f"f{place}"
        while name in self._layout.names:
            name += "_"
        return name

    def tables(self, places: list[int]) -> Iterator[Any]:
        """Each block in types of its own, and then no rows in the types that hold them all."""
        columns, names = [self._columns[n] for n in places], [self.names[n] for n in places]
        for column in columns:
            column.found = Findings()
        rows, last, label = 0, None, None
        empty_rows: list[int] = []
        for part in self._parts(places):
            for column, found in zip(columns, part.found, strict=True):
                column.found.add(found)
            empty_rows, label = empty_rows or part.empty_rows, label or part.labels.get("first")
            if part.last_line:
                rows, last = rows + len(part.values[0] if places else ()), part
                yield pa.table(part.values, names=names)
        notes = list(self._layout.warnings)
        types = self._settle(places, notes)
        if last and empty_rows and empty_rows[0] < last.last_line:
            notes.append(
                f"rows with nothing in any cell, such as line {empty_rows[0]}, are left out; "
                "--keep-empty-rows keeps them as missing values"
            )
        if last and not self._options.keep_totals:
            notes += _check_totals(columns, rows, last, label)
        self.notes = notes
        yield pa.table([pa.array([], kind) for kind in types], names=names)

    def _parts(self, places: list[int]) -> Iterator[Part]:
        wide = min(BLOCK_BYTES_A_COLUMN * len(self._layout.names), BYTES_IN_FLIGHT // 4)
        size = max(BLOCK_BYTES, wide)
        threads = max(1, min(pa.cpu_count(), BYTES_IN_FLIGHT // size))
        pending: deque[Future[Part]] = deque()
        spare: list[mmap.mmap] = []
        cut = chunks(self._layout, size, self._cuts_carefully, spare)
        with ThreadPoolExecutor(threads) as pool, contextlib.closing(cut):
            try:
                try:
                    for chunk in cut:
                        pending.append(pool.submit(self._convert, chunk, places, spare))
                        if len(pending) > threads + 1 or pending[0].done():
                            yield pending[0].result()
                            pending.popleft()
                except FileError:
                    for earlier in pending:  # whose fault comes first, and may have caused this
                        earlier.result()
                    raise
                while pending:
                    yield pending.popleft().result()
            except Miscut:
                self._cuts_carefully = True
                raise Restart from None
            finally:
                pool.shutdown(cancel_futures=True)

    def _convert(self, chunk: Chunk, places: list[int], spare: list[mmap.mmap]) -> Part:
        texts, lines, empty_rows = parse(self._layout, chunk)
        if chunk.buffer is not None:
            spare.append(chunk.buffer)
        if not len(lines):
            return Part([], [Findings() for _ in places], 0, empty_rows, {})
        for place in set(range(len(texts))).difference(self._places):
            margin = Cells(texts[place], lines, Findings())
            margin.note("value", matches(margin.text, r"(?s).*\S.*"))
            if cell := margin.found.first.get("value"):
                raise FileError(
                    f"line {cell.line}: {cell.text[:80]!r} is in column {place + 1}, which has no "
                    f"name; {self.renaming}"
                )
        texts = [texts[place] for place in self._places]
        converted = {n: self._columns[n].convert(texts[n], lines, self._mark) for n in places}
        labels = Findings()
        for n, text in () if self._options.keep_totals else enumerate(texts):
            if n not in converted or converted[n][0].type == pa.string():
                _note_labels(text, lines, labels)
        values, found = ([converted[n][side] for n in places] for side in (0, 1))
        return Part(values, found, int(lines[-1]), empty_rows, labels.first)

    def _settle(self, places: list[int], notes: list[str]) -> list[Any]:
        """The columns' types. Starts again if a guess that some blocks relied on was wrong."""
        together: dict[str, Cell] = {}
        for column in (self._columns[n] for n in places):
            for trait, first in column.found.first.items() if column.is_numeric else ():
                together[trait] = min(first, together.get(trait, first))
        is_open = "proof" not in together and not self._options.decimal
        if is_open and (
            "other mark" in together or (self._mark == "," and "ambiguous" in together)
        ):
            self._mark = OTHER[self._mark]
            raise Restart
        is_usual = self._mark == "." and self._layout.delimiter in ", "
        has_commas = self._layout.delimiter == "," and len(self.names) > 1
        if is_open and is_usual and not has_commas and (cell := together.get("ambiguous")):
            notes.append(
                f"line {cell.line}: {cell.text!r} is read as a fraction; pass --decimal . to "
                "confirm it, or --decimal , if the point divides thousands"
            )
        self.problems, types, fits = {}, [], True
        for place in places:
            column = self._columns[place]
            try:
                if column.is_numeric:
                    column.check_mark(self._mark, together, is_usual)
                types.append(column.judge(self._layout.first_line))
            except FileError as error:
                self.problems[place] = error
                types.append(pa.float64())
            else:
                fits &= column.settle(types[-1])
                notes += column.warnings
        if not fits:
            raise Restart
        return types


def _note_labels(text: Any, lines: Any, labels: Findings) -> None:
    starts = initials(text)[0] | 0x20  # in lower case
    if not (likely := (starts == 0x20) | (starts == ord("g")) | (starts - ord("s") < 2)).any():
        return
    likely[likely] = matches(text.filter(likely), TOTAL)
    if likely.any():
        cells = Cells(text, lines, labels)
        cells.note("first", likely)
        if likely[-1]:
            cells.note_at("last", len(likely) - 1)


def _check_totals(columns: list[Column], rows: int, last: Part, label: Cell | None) -> list[str]:
    """Refuses a last row that has a label and sums, and warns of one that has only either."""
    sums, peaks = [], []
    for column, values in zip(columns, last.values, strict=True):
        value, found = values[-1].as_py() if column.is_numeric else None, column.found
        if isinstance(value, int | float) and math.isfinite(value):
            tolerance = 1e-3 if "fraction" in found.first else 0  # as it is rounded for display
            sums.append(math.isclose(value, found.total - value, rel_tol=tolerance))
            peaks.append(sums[-1] and abs(value) >= max(-found.low, found.high) > 0)
    fix = "pass --skip-lines {} to leave it out, or --keep-totals if it is data"
    if (cell := last.labels.get("last")) and rows > 2 and any(peaks):
        cause = f"line {cell.line}: {cell.text[:80]!r} marks a row of totals"
        raise FileError(f"{cause}; {fix.format(cell.line)}")
    if label:
        cause = f"line {label.line}: {label.text[:80]!r} may mark a row of totals, but is kept"
        return [f"{cause}; {fix.format(label.line)}"]
    if rows > 3 and all(sums) and any(peaks):
        cause = f"line {last.last_line} holds the sums of the rows above it, but is kept"
        return [f"{cause}; {fix.format(last.last_line)}"]
    return []
