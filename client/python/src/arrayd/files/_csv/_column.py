"""Types a column block by block, and at the end of the file judges it as a whole."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._source import FileError, Options, holds
from . import _dates as dates
from . import _numbers as numbers
from ._cells import MISSING, Cell, Cells, Findings, as_numpy, matches
from ._numbers import NUMBER, OTHER

BOOL = r"(?i:true|false)"
ADDRESS = r"\.".join([r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"] * 4)
VALUE = re.compile("|".join([*NUMBER.values(), dates.DATE, BOOL, f"(?i:{'|'.join(MISSING)})"]))
KINDS = ("number", "date", "bool", "text")
MARK_NAMES = {".": "point", ",": "comma"}
# A column with a larger share of odd cells than this is text, with a warning.
ODD_SHARE = 0.05


class Column:
    def __init__(self, name: str, options: Options, is_padded: bool) -> None:
        self.name, self._options, self._is_padded = name, options, is_padded
        asked = options.dtype.get(name)
        self.dtype = None if asked is None else np.dtype(asked).name
        self.found = Findings()
        self.warnings: list[str] = []
        # What an earlier pass has shown.
        self._type = pa.string() if self.dtype == "str" else None
        self._order = options.dates

    def convert(self, text: Any, lines: Sequence[int], mark: str) -> tuple[Any, Findings]:
        """One block, by what it holds itself. Several threads may call this at once."""
        found = Findings()
        if self._is_padded:
            text = pc.utf8_trim_whitespace(text)
        cells = Cells(text, lines, found)
        values = text if self.dtype == "str" else self._typed(cells, mark)
        if self._type == pa.string():
            values = text
        elif self._type is not None and values.type != pa.string():
            values = values.cast(self._type, safe=pa.types.is_temporal(self._type))
        fill, kind = self._options.fill, values.type
        if fill is not None and values.null_count and kind != pa.string():
            cells.note("missing", values.is_null())
            if pa.types.is_integer(kind) and not self.dtype and not holds(str(kind), fill):
                values = values.cast(pa.float64(), safe=False)
            if (name := _number_name(values.type)) and holds(name, fill):
                values = values.fill_null(pa.scalar(np.dtype(name).type(fill).item(), values.type))
        found.types.add(values.type)
        if pa.types.is_temporal(kind):
            zone = "zone" if getattr(kind, "tz", None) else "no zone"
            cells.note_at(zone, int(as_numpy(values.is_valid()).argmax()))
        return values, found

    def _typed(self, cells: Cells, mark: str) -> Any:
        text, found = cells.text, cells.found
        if not cells.count:
            return pa.nulls(len(text))
        if not any(VALUE.fullmatch(cell.strip()) for cell in cells.sample):
            found.counts["text"] = cells.count
            cells.note_at("text", cells.places[0])
            return text
        if (values := self._quickly(cells, mark)) is not None:
            return values
        trimmed = pc.utf8_trim_whitespace(text)
        missing = pc.is_in(pc.ascii_lower(trimmed), pa.array(MISSING))
        cells = Cells(pc.if_else(missing, pa.scalar(None, text.type), trimmed), cells.lines, found)
        if not cells.count:
            cells.note("missing word", text.is_valid())
            return pa.nulls(len(text))
        if (values := self._quickly(cells, mark)) is None:
            values = self._thoroughly(cells, mark)
        return text if values is None else values

    def _quickly(self, cells: Cells, mark: str) -> Any:
        kind, values = "number", numbers.quickly(cells, mark, self.dtype)
        if values is None:
            kind, values = "date", dates.quickly(cells)
        if values is None and cells.look_like(BOOL):
            spellings = pa.array(["false", "true", "False", "True", "FALSE", "TRUE"])
            if (places := pc.index_in(cells.text, spellings)).null_count == cells.text.null_count:
                kind, values = "bool", pa.array([False, True] * 3).take(places)
        if values is not None:
            cells.found.counts[kind] = cells.count
            cells.note_at(kind, cells.places[0])
        return values

    def _thoroughly(self, cells: Cells, mark: str) -> Any:
        """Sorts the cells into kinds, and converts them if all are of one."""
        text, found = cells.text, cells.found
        left = as_numpy(text.is_valid())
        for kind, pattern in [
            ("number", NUMBER[mark]),
            ("other mark", NUMBER[OTHER[mark]]),
            *([] if self._options.dates else [("text", dates.VERSION)]),
            ("date", dates.DATE),
            ("bool", BOOL),
            ("text", "(?s:.*)"),
        ]:
            if left.any() and (hits := left & matches(text, pattern)).any():
                left = left & ~hits
                cells.note(kind, hits)
                if kind == "number":
                    numbers.note_marks(cells, mark, hits)
                if kind in ("number", "other mark"):
                    found.counts["address"] += int((hits & matches(text, ADDRESS)).sum())
                found.counts["number" if kind == "other mark" else kind] += int(hits.sum())
        if found.counts["number"] == cells.count and "other mark" not in found.first:
            return numbers.thoroughly(cells, mark, self.dtype)
        if found.counts["date"] == cells.count:
            return dates.thoroughly(cells, self._order)
        return text.cast(pa.bool_()) if found.counts["bool"] == cells.count else None

    @property
    def kind(self) -> str:
        """What most cells are. Addresses such as 192.168.100.201 are numbers only among numbers."""
        counts = self.found.counts.copy()
        if self.dtype == "bool" and counts["bool"]:
            return "bool"
        if self.dtype:
            return "text" if self.dtype == "str" else "number"
        if counts["address"] and counts["address"] == counts["number"]:
            counts["text"] += counts.pop("number")
        return max(KINDS, key=lambda kind: counts[kind])

    @property
    def is_numeric(self) -> bool:
        return self.kind == "number" and self._odd_cell() is None

    def judge(self, first_line: int) -> Any:
        """The type that holds all of it, given the right decimal mark. Raises its problem."""
        kind, first = self.kind, self.found.first
        self.warnings = []
        if kind == "text":
            return pa.string()
        if cell := self._odd_cell():
            usual = self.found.counts[kind]
            odd = sum(self.found.counts[other] for other in KINDS) - usual
            if self.dtype or (kind != "bool" and odd <= max(1, ODD_SHARE * usual)):
                fix = f"--header {cell.line} if that line names the columns, or "
                raise self.error(
                    cell,
                    f"is not a {kind}; mend it, or pass {fix if cell.line == first_line else ''}"
                    f"--skip-lines {cell.line} to leave out the line, or {self._flag('str')} to "
                    "read the column as text",
                )
            self._warn(cell, f"is not a {kind}, so the column is text", self._flag("str"))
            return pa.string()
        result = {"number": self._number_type, "date": self._date_type, "bool": pa.bool_}[kind]()
        fill, name = self._options.fill, _number_name(result)
        if name and fill is not None and "missing" in first and not holds(self.dtype or name, fill):
            cause = f"is missing, and {self.dtype or name} cannot hold --fill {fill}"
            raise self.error(first["missing"], f"{cause}; give another number")
        return result

    def _odd_cell(self) -> Cell | None:
        first, kind = self.found.first, self.kind
        others = [name for name in KINDS if name != kind] + ["other mark"] * (kind != "number")
        return min((first[name] for name in others if name in first), default=None)

    def _number_type(self) -> Any:
        found, first = self.found, self.found.first
        if cell := first.get("overflow"):
            raise self.error(
                cell, f"is too large for float64; mend it, or pass {self._flag('str')}"
            )
        if cell := first.get("unfit"):
            raise self.error(cell, f"does not fit {self.dtype}; give another --dtype")
        if self.dtype:
            return pa.type_for_alias("float64" if "float16" in self.dtype else self.dtype)
        fill = [self._options.fill or 0] if "missing" in first else []
        if "fraction" not in first and found.counts["number"]:
            if cell := first.get("padded"):
                fix = f"{self._flag('int64')} for numbers, or {self._flag('str')}"
                self._warn(cell, "has leading zeros, so the column is text", fix)
                return pa.string()
            if (cell := first.get("grouped")) and not self._options.decimal:
                fix = f"{self._flag('str')} for text, or {self._flag('int64')}"
                self._warn(cell, "is read as a number with separators of thousands", fix)
            for dtype in ("int64", "uint64"):
                if all(holds(dtype, end) for end in (found.low, found.high, *fill)):
                    return pa.type_for_alias(dtype)
        if cell := first.get("inexact"):
            raise self.error(
                cell,
                "would be rounded, as this column needs float64; accept that with "
                f"{self._flag('float64')}, or pass {self._flag('str')} to read it as text",
            )
        return pa.float64()

    def _date_type(self) -> Any:
        first, order = self.found.first, self._options.dates
        if order is None and "dmy" in first and "mdy" in first:
            early, late = sorted([first["dmy"], first["mdy"]])
            cause = f"has day and month in another order than {early.text!r} on line {early.line}"
            raise self.error(late, f"{cause}; write all in one way, or pass {self._flag('str')}")
        if order is None and not first.keys() & {"dmy", "mdy"} and "either order" in first:
            cause = "is ambiguous; pass --dates dmy if the day comes first, or --dates mdy"
            raise self.error(first["either order"], f"{cause} if the month does")
        if "zone" in first and "no zone" in first:
            cause = f"has no time zone, unlike line {first['zone'].line}"
            raise self.error(first["no zone"], f"{cause}; mend it, or pass {self._flag('str')}")
        if cell := first.get("invalid"):
            fix = f"--skip-lines {cell.line} or {self._flag('str')}"
            raise self.error(cell, f"is not a date; mend it, or pass {fix}")
        if (cell := first.get("short year")) and order is None:
            self._warn(
                cell,
                "is read as a date whose last part is a year from 1969 to 2068",
                "--dates dmy or mdy",
            )
        return max(self.found.types & {*dates.TYPES}, key=dates.TYPES.index)

    def settle(self, final: Any) -> bool:
        """Whether the blocks as they were given cast to the final type. If not, they now will."""
        first, types = self.found.first, self.found.types - {final}
        if final == self._type:
            return True
        if final == pa.string():
            fits = types <= {pa.null()} and "missing word" not in first
        elif pa.types.is_temporal(final):
            fits = final not in dates.TYPES[3::3] or not types  # nanoseconds span few years
            if self._order is None and {"mdy", "read as dmy"} <= first.keys():
                self._order, fits = "mdy", False
        else:
            is_filled = "missing" not in first or pa.null() not in types
            fits = is_filled and types <= {pa.null(), pa.int64(), pa.uint64()}
        self._type = final
        return fits

    def error(self, cell: Cell, cause: str) -> FileError:
        return FileError(f"line {cell.line}, column {self.name[:80]!r}: {cell.text[:80]!r} {cause}")

    def _warn(self, cell: Cell, cause: str, fix: str) -> None:
        self.warnings.append(f"{self.error(cell, cause)}; pass {fix} to confirm it")

    def _flag(self, dtype: str) -> str:
        return f"--dtype {shlex.quote(f'{self.name[:80]}={dtype}')}"

    def check_mark(self, mark: str, found: dict[str, Cell], is_usual: bool) -> None:
        """Given the first of each trait among all the file's numbers."""
        first, proof = self.found.first, found.get("proof")
        is_given = self._options.decimal is not None
        if cell := first.get("other mark"):
            witness = "--decimal gives"
            if proof and not is_given:
                witness = f"{proof.text!r} on line {proof.line} has"
            raise self.error(
                cell,
                f"does not fit the decimal {MARK_NAMES[mark]} that {witness}; write all numbers in "
                f"one way, or pass --skip-lines {cell.line} or {self._flag('str')}",
            )
        # That 2,5 is a decimal does not show 1.234 to be a thousand: the file may mix the two.
        cell = None if "proof of thousands" in found else first.get("ambiguous thousands")
        if not is_given and (
            cell := cell or (None if proof or is_usual else first.get("ambiguous"))
        ):
            used = "." if "." in cell.text else ","
            raise self.error(
                cell,
                f"is ambiguous; pass --decimal {used} if it is {cell.text.replace(used, '.')}, "
                f"or --decimal {OTHER[used]} if it is {cell.text.replace(used, '')}",
            )


def _number_name(kind: Any) -> str | None:
    if pa.types.is_floating(kind):
        return f"float{kind.bit_width}"
    return str(kind) if pa.types.is_integer(kind) or kind == pa.bool_() else None
