"""Reads the cells of a CSV file as numbers, and refuses any that could be read in two ways."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ._csv_layout import MISSING
from ._source import Column, FileError

INTEGER = r"-?\d+"
BOOL = r"(?i:true|false)"
AMBIGUOUS = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
SPACERS = " \u00a0\u2009\u202f'\u2019"
OTHER = {".": ",", ",": "."}
MARK_NAMES = {".": "point", ",": "comma"}


def _number(decimal: str) -> str:
    """The pattern of the numbers that have this decimal mark."""
    groups = "|".join(rf"(?:[{mark}]\d{{3}})+" for mark in OTHER[decimal] + SPACERS)
    grouped = rf"[1-9]\d{{0,2}}(?:{groups})(?:[{decimal}]\d*)?"
    return rf"[+-]?(?:{_ungrouped(decimal)}|{grouped})"


def _ungrouped(decimal: str) -> str:
    return rf"(?:\d+[{decimal}]?\d*|[{decimal}]\d+)(?:[eE][+-]?\d+)?|(?i:nan|inf|infinity)"


class Cell(NamedTuple):
    column: Column
    line: int
    text: str

    def error(self, cause: str) -> FileError:
        return FileError(
            f"line {self.line}, column {self.column.name!r}: {self.text[:80]!r} {cause}"
        )


class Cells(NamedTuple):
    """Some rows of one column."""

    column: Column
    lines: Any
    text: Any

    def first(self, mask: Any) -> Cell | None:
        place = pc.index(mask, True).as_py()
        return None if place < 0 else Cell(self.column, self.lines[place], self.text[place].as_py())


def matches(text: Any, pattern: str) -> Any:
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def _with_ascii_minus(text: Any) -> Any:
    return pc.replace_substring(text, "\u2212", "-")


class Notation:
    """A file's decimal mark. Nothing is searched for until a value depends on it."""

    def __init__(
        self, scan: Callable[[], Iterator[Cells]], decimal: str | None, default: str | None
    ) -> None:
        self._scan = scan
        self._decimal = decimal
        self._default = default
        self._proof: Cell | None = None
        self._has_thousands = decimal is not None
        self.rewritten: set[Column] = set()  # the rest have been plain as they stood

    def plain(self, cells: Cells) -> Any:
        """The cells as Arrow parses numbers or bools, with nulls where they are missing."""
        ready = f"-?(?:{_ungrouped('.')})" if self._decimal == "." else INTEGER
        if not matches(cells.text, ready).false_count:
            return cells.text
        self.rewritten.add(cells.column)
        text = _with_ascii_minus(cells.text)
        missing = pc.is_in(pc.ascii_lower(text), pa.array(MISSING))
        text = pc.if_else(missing, pa.scalar(None, pa.string()), text)
        if self._decimal is None and (cell := cells.first(_is_marked(text))):
            self._decimal = self._find_decimal(cell)
        decimal = self._decimal or "."
        if cell := cells.first(pc.invert(matches(text, f"{_number(decimal)}|{BOOL}"))):
            raise self._not_a_number(cell)
        if not self._has_thousands and (cell := cells.first(_is_grouped(text, decimal))):
            self._prove_thousands(cell, decimal)
        text = pc.replace_substring_regex(text, rf"^\+|[{OTHER[decimal]}{SPACERS}]", "")
        return pc.replace_substring(text, ",", ".")

    def _search(self, test: Callable[[Any], Any]) -> Cell | None:
        found = (cells.first(test(_with_ascii_minus(cells.text))) for cells in self._scan())
        return next(filter(None, found), None)

    def _find_decimal(self, cell: Cell) -> str:
        self._proof = self._search(
            lambda text: pc.xor(matches(text, _number(".")), matches(text, _number(",")))
        )
        if self._proof:
            text = _with_ascii_minus(pa.array([self._proof.text]))
            return "." if matches(text, _number(".")).true_count else ","
        if self._default is None:
            raise _ambiguous(cell)
        return self._default

    def _prove_thousands(self, cell: Cell, decimal: str) -> None:
        """That 2,5 is a decimal does not show 1.234 to be a thousand: the file may mix the two."""
        self._has_thousands = bool(
            self._search(
                lambda text: pc.and_not(_is_grouped(text, decimal), matches(text, AMBIGUOUS))
            )
        )
        if not self._has_thousands:
            raise _ambiguous(cell)

    def _not_a_number(self, cell: Cell) -> FileError:
        decimal, skip = self._decimal or ".", f"--skip-lines {cell.line}"
        if matches(_with_ascii_minus(pa.array([cell.text])), _number(OTHER[decimal])).true_count:
            proof = self._proof
            witness = f"{proof.text!r} on line {proof.line} has" if proof else "--decimal gives"
            return cell.error(
                f"does not fit the decimal {MARK_NAMES[decimal]} that {witness}; "
                f"write all numbers in one way, or pass {skip}"
            )
        return cell.error(
            f"is not a number; write it like -1234{decimal}5, or leave out the column with "
            f"{cell.column.exclusion} or the line with {skip}"
        )


def _is_marked(text: Any) -> Any:
    numeric = matches(text, f"{_number('.')}|{_number(',')}")
    return pc.and_(numeric, pc.match_substring_regex(text, "[.,]"))


def _is_grouped(text: Any, decimal: str) -> Any:
    return pc.and_(matches(text, _number(decimal)), pc.match_substring(text, OTHER[decimal]))


def _ambiguous(cell: Cell) -> FileError:
    mark = "." if "." in cell.text else ","
    return cell.error(
        f"is ambiguous; pass --decimal {mark} if it is {cell.text.replace(mark, '.')}, "
        f"or --decimal {OTHER[mark]} if it is {cell.text.replace(mark, '')}"
    )
