"""Reads CSV in two passes: one checks every cell and settles the dtypes, and one converts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import BinaryIO

import numpy as np
import pyarrow.compute as pc

from ._csv_layout import Block, Layout, is_text
from ._csv_numbers import Cell, Cells, Notation, matches
from ._csv_types import Survey, convert
from ._source import Column, Extent, FileError, Options, Piece, Slot, Source

TOTAL = (
    r"(?i)(?:grand |sub-?)?(?:totals?|sum|summe|gesamt|gesamtergebnis|totale|totaal|somme|suma)"
    r"(?:[ :].*)?"
)


class Reader(Source):
    def __init__(self, file: BinaryIO, options: Options) -> None:
        super().__init__(file, options)
        self._layout = Layout(file, options)
        names = self._layout.names
        self.columns = [self._column(place, name) for place, name in enumerate(names)]
        header = f"--header {self._layout.header} and " if self._layout.header else ""
        self.renaming = f"name every column with {header}--names A,B,..."
        self._settled: dict[Column, Column] = {}
        if unknown := [name for name in options.dtype if name not in names]:
            raise FileError(f"--dtype names {unknown[0]!r}, which is not a column")

    def _column(self, place: int, name: str) -> Column:
        """Columns of text are known from the first rows, so that one message can name them all."""
        cells = {row.line: row.cells[place] for row in self._layout.first_rows if row.cells[place]}
        if not name or not cells or not all(map(is_text, cells.values())):
            return Column(name, (name,))
        line = min(cells)
        return Column(name, (name,), problem=f"text, such as {cells[line][:40]!r} on line {line}")

    def measure(self, columns: list[Column], tick: Callable[[int], object]) -> dict[Slot, Extent]:
        named = [column for column in columns if column.name]
        self._check_first_row(named)
        # Commas between columns leave the point to be the decimal mark.
        has_commas = self._layout.delimiter == "," and len(self.columns) > 1
        self._notation = Notation(
            partial(self._scan, named), self.options.decimal, "." if has_commas else None
        )
        surveys = {column: Survey(self._typed(column), self.options.fill) for column in named}
        rows = last_line = 0
        for block in self._layout.blocks():
            self._check_other_cells(block, columns)
            for cells in self._cells(block, named):
                surveys[cells.column].add(cells, self._notation.plain(cells))
            rows, last_line = rows + len(block.lines), block.lines[-1]
            tick(len(block.lines))
        self._check_last_row(list(surveys.values()), last_line)
        self._settled = {column: survey.settled() for column, survey in surveys.items()}
        return {Slot(c.path): Extent(np.dtype(c.dtype), (rows,)) for c in self._settled.values()}

    def read(self, columns: list[Column]) -> Iterator[Piece]:
        for cells in self._scan(list(self._settled)):
            column = self._settled[cells.column]
            rewritten = cells.column in self._notation.rewritten
            plain = self._notation.plain(cells) if rewritten else cells.text
            yield Piece(Slot(column.path), convert(plain, column, self.options.fill))

    def _typed(self, column: Column) -> Column:
        asked = self.options.dtype.get(column.name)
        return column if asked is None else replace(column, dtype=np.dtype(asked).name)

    def _cells(self, block: Block, columns: list[Column]) -> Iterator[Cells]:
        wanted = set(columns)
        for column, text in zip(self.columns, block.cells, strict=True):
            if column in wanted:
                yield Cells(column, block.lines, text)

    def _scan(self, columns: list[Column]) -> Iterator[Cells]:
        for block in self._layout.blocks():
            yield from self._cells(block, columns)

    def _check_first_row(self, columns: list[Column]) -> None:
        for row in self._layout.first_rows[:1]:
            for column, text in zip(self.columns, row.cells, strict=False):
                if not row.numbers and column in columns and is_text(text):
                    raise Cell(column, row.line, text).error(
                        f"is not a number; pass --header {row.line} if that line names the "
                        f"columns, or --skip-lines {row.line} if it holds units or notes"
                    )

    def _check_other_cells(self, block: Block, columns: list[Column]) -> None:
        """Those that are never read as numbers may still show that something would be misread."""
        for cells in self._cells(block, [column for column in columns if not column.name]):
            if cell := cells.first(pc.not_equal(cells.text, "")):
                raise FileError(
                    f"line {cell.line}: {cell.text[:80]!r} is in column "
                    f"{self.columns.index(cell.column) + 1}, which has no name; pass --exclude '', "
                    f"or {self.renaming}"
                )
        if self.options.keep_totals:
            return
        labels = [self.columns[0], *set(self.columns).difference(columns)]
        for cells in self._cells(block, labels):
            if cell := cells.first(matches(cells.text, TOTAL)):
                raise cell.error(f"marks a row of totals; {_totals_fix(cell.line)}")

    def _check_last_row(self, surveys: list[Survey], line: int) -> None:
        filled = [survey for survey in surveys if survey.ends_in_number]
        if (
            not self.options.keep_totals
            and all(survey.ends_in_sum for survey in filled)
            and any(survey.ends_in_peak for survey in filled)
        ):
            raise FileError(f"line {line} holds the sums of the rows above it; {_totals_fix(line)}")


def _totals_fix(line: int) -> str:
    return f"pass --skip-lines {line} to leave it out, or --keep-totals if it is data"
