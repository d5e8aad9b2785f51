"""Looks at the first rows of a CSV file for its delimiter, its header and its decimal mark."""

from __future__ import annotations

import contextlib
import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

import pyarrow as pa

from .._source import FileError, Options
from ._cells import MISSING
from ._dates import DATE
from ._numbers import NUMBER

log = logging.getLogger("arrayd.files")

LONGEST_ROW = 8 << 20
SAMPLE_LINES = 200
DELIMITERS = ",;\t|"
# Anything written in digits, however badly, and any date.
NUMERIC = re.compile(rf"[^\w;\t|]*\d(?:\d|[^\w;\t|])*(?:[eE][+-]?\d+)?|{DATE}")
VALUE_WORDS = {*MISSING, "nan", "inf", "+inf", "-inf", "infinity", "-infinity", "true", "false"}


class QuotingError(FileError):
    def __init__(self, line: int, cause: csv.Error) -> None:
        super().__init__(
            f"line {line} is not valid CSV ({cause}); mend its quotes, or pass --skip-lines {line}"
        )
        self.line = line
        self.is_unfinished = "end of data" in str(cause)


@dataclass
class Row:
    line: int
    end: int  # its last line
    cells: list[str]

    @cached_property
    def trimmed(self) -> list[str]:
        """The cells without the spaces around them, and less any empty ones at the end."""
        cells = [cell.strip() for cell in self.cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    @property
    def width(self) -> int:
        return len(self.trimmed)

    @cached_property
    def numbers(self) -> int:
        return sum(bool(NUMERIC.fullmatch(cell)) for cell in self.trimmed)


class Layout:
    def __init__(self, open: Callable[[], Any], options: Options) -> None:
        self._open = open
        self.options = options
        self.warnings: list[str] = []
        self.header: int | None = None
        self.start = (options.header or 1) - 1  # the number of lines above the first row
        with self.decoding(), self.open() as stream:
            hint = self._read_head(io.TextIOWrapper(stream, "utf-8", newline=""))
        comments = [] if options.header else self._take_comments()
        self.delimiter = options.delimiter or hint or self._find_delimiter()
        self.names = self._find_names(comments)
        self.offset = self._sizes[self.start - self._above]  # of the first row, in bytes
        rows = self._sample(self.delimiter)
        self.first_line = rows[0].line if rows else 0
        self.width = max(len(rows[0].cells) if rows else 0, len(self.names))
        self.filled = {n for row in rows for n, cell in enumerate(row.trimmed) if cell}
        self.is_padded = self.delimiter == " " or self._is_padded()
        cells = [cell for row in rows for cell in row.trimmed if "," in cell or "." in cell]
        point, comma = (sum(map(bool, map(re.compile(NUMBER[m]).fullmatch, cells))) for m in ".,")
        self.decimal = options.decimal or ("," if comma > point else ".")

    def open(self) -> Any:
        """The file as UTF-8."""
        return pa.transcoding_input_stream(self._open(), self.options.encoding or "utf-8", "utf-8")

    @contextlib.contextmanager
    def decoding(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise FileError(
                f"it is not {self.options.encoding or 'UTF-8'} text; give its --encoding, such as "
                "utf-16 for Excel's Unicode Text, or cp1252 for its CSV in Western Europe"
            ) from None

    def rows(self, lines: Iterable[str], above: int, delimiter: str, trim: bool) -> Iterator[Row]:
        """The rows of some lines, by Python's parser, which is slow but says where each one is."""
        skips = self.options.skip_lines
        kept = ("\n" if number in skips else text for number, text in enumerate(lines, above + 1))
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_ROW))
        reader = csv.reader(kept, delimiter=delimiter, skipinitialspace=trim, strict=True)
        end = above
        try:
            for cells in reader:
                line, end = end + 1, above + reader.line_num
                if line not in skips:
                    yield Row(line, end, cells)
        except csv.Error as error:
            raise QuotingError(end + 1, error) from None

    def _read_head(self, text: io.TextIOWrapper) -> str | None:
        """Keeps the first lines that matter, and gives the delimiter if Excel's line names it."""
        self._head: list[str] = []
        self._sizes, self._above, self._is_whole = [0], self.start, False
        hint, filled = None, 0
        for number, line in enumerate(iter(lambda: text.readline(LONGEST_ROW), ""), 1):
            if len(line) == LONGEST_ROW:
                raise too_long(number)
            size = self._sizes[-1] + len(line.encode())
            if number == 1:
                line = line.removeprefix("\ufeff")
                self._sizes = [size - len(line.encode())]
                if hint := re.fullmatch(r'"?sep=(.)"?\s*', line, re.IGNORECASE):
                    self._above = self.start = self.start or int(not self.options.header)
            if number <= self._above:
                self._sizes = [size]
                continue
            self._sizes.append(size)
            self._head.append("\n" if number in self.options.skip_lines else line)
            filled += bool(self._head[-1].strip(DELIMITERS + ' "\r\n')) and line[:1] != "#"
            if filled >= SAMPLE_LINES or (filled > 3 and size - self._sizes[0] > LONGEST_ROW // 8):
                break
        else:
            self._is_whole = True
        return hint[1] if hint else None

    def _take_comments(self) -> list[tuple[int, str]]:
        """Moves past the lines at the top that start with a # that is no part of a cell."""
        is_comment = re.compile(r"\s*$|#(?![,;\t|]|\S*[,;\t|]\W*\d)").match
        lines = list(enumerate(takewhile(is_comment, self._head), self.start + 1))
        comments = [(number, line) for number, line in lines if line.strip()]
        self.start = comments[-1][0] if comments else self.start
        return [(number, text) for number, line in comments if (text := line.lstrip("#").strip())]

    def _sample(self, delimiter: str, trim: bool = True) -> list[Row]:
        lines, rows = self._head[self.start - self._above :], []
        try:
            for row in self.rows(lines, self.start, delimiter, trim):
                rows += [row] if row.width else []
        except QuotingError as error:
            if self._is_whole or not error.is_unfinished:
                raise
        return rows

    def _is_padded(self) -> bool:
        """Whether spaces around text are not part of it, as those around numbers or quotes show."""
        try:
            rows = [row.cells for row in self._sample(self.delimiter, trim=False)]
        except QuotingError:
            return True
        cells = [cell for row in rows for cell in row]
        spaced = [cell.strip() for cell in cells if cell != cell.strip()]
        later = [cell for row in rows for cell in row[1:] if cell]
        return (
            any(cell.startswith('"') for cell in spaced)
            or sum(map(bool, map(NUMERIC.fullmatch, spaced))) > len(rows) / 2
            or (len(later) > 2 and all(cell.startswith(" ") for cell in later))
        )

    def _find_delimiter(self) -> str:
        """Of those that give several columns, the one that gives a header and the most numbers."""
        scores, failures = {}, []
        seeks_header = not self.options.names and not self.options.header
        for delimiter in DELIMITERS:
            try:
                rows = self._sample(delimiter)
            except QuotingError as failure:
                failures.append(failure)
                continue
            if (usual := _usual(len(row.cells) for row in rows)) > 1:
                scores[delimiter] = (
                    seeks_header and _are_names(rows[_first_of_table(rows)]),
                    sum(row.numbers for row in rows) / sum(row.width for row in rows),
                    sum(len(row.cells) == usual for row in rows),
                )
        if scores:
            return max(scores, key=lambda delimiter: scores[delimiter])
        if failures:
            # The delimiter that got furthest is the one that the file uses.
            raise max(failures, key=lambda failure: failure.line)
        return " " if self._has_spaces_between() else ","

    def _has_spaces_between(self) -> bool:
        rows = [row for row in self._sample(",") if not row.trimmed[0].startswith("#")]
        parts = [row.trimmed[0].split() for row in rows]
        is_number = re.compile("|".join(NUMBER.values())).fullmatch
        body = parts if parts and all(map(is_number, parts[0])) else parts[1:]
        if not body or not all(len(part) > 1 and any(map(is_number, part)) for part in body):
            return False
        line, text = rows[-len(body)].line, rows[-len(body)].cells[0]
        if not all(is_number(cell) for part in body for cell in part):
            if len({*map(len, parts)}) == 1 and not NUMERIC.fullmatch(text):
                self.warnings.append(
                    f"line {line}: {text[:80]!r} is read as one cell; pass --delimiter ' ' if it "
                    "is several, or --delimiter , to confirm it"
                )
            return False
        if all(is_number(row.trimmed[0]) for row in rows[-len(body) :]):
            raise FileError(
                f"line {line}: {text[:80]!r} may be one number or several; pass "
                "--delimiter ' ' for several, or --delimiter ';' for one"
            )
        return True

    def _find_names(self, comments: list[tuple[int, str]]) -> list[str]:
        header, names = self.options.header, self.options.names
        if names is not None and header is None:
            return list(names)
        rows = self._sample(self.delimiter)
        if header and (not rows or rows[0].line != header):
            raise FileError(f"--header is {header}, but that line is blank or past the end")
        if not rows:
            raise FileError("it holds no rows")
        place = 0 if header else _first_of_table(rows)
        row, below = rows[place], rows[place + 1 :]
        width = min(max(other.width for other in rows[place:]), len(row.cells))
        commented = None if place else self._names_in(comments, width)
        if commented and not (_are_names(row) and _heads_values(row, below)):
            self.header, cells = commented
            return cells
        if not header and not _are_names(row) and not self._is_header_of_numbers(row, below, place):
            return [""] * width
        self.header, self.start = row.line, row.end
        if place:
            log.info("line %d is the header; the lines above it are left out", row.line)
        return [cell.strip() for cell in row.cells[:width]] if names is None else list(names)

    def _names_in(
        self, comments: list[tuple[int, str]], width: int
    ) -> tuple[int, list[str]] | None:
        """The last comment with a name for each column. numpy.savetxt lets any mark divide them."""
        marks = [self.delimiter, *DELIMITERS, *([" "] if self.delimiter == "\t" else [])]
        for delimiter in marks:
            # Above the last comment, prose may have the right number of words by chance.
            is_telling = delimiter == self.delimiter != " "
            for number, text in reversed(comments if is_telling else comments[-1:]):
                with contextlib.suppress(QuotingError):
                    row = next(self.rows([text], number - 1, delimiter, trim=True))
                    if row.width == width and any(map(_is_word, row.trimmed)):
                        return number, row.trimmed
        return None

    def _is_header_of_numbers(self, row: Row, below: list[Row], place: int) -> bool:
        """Whether a first row that has numbers names the columns, as pandas' 0, 1, 2 and years do."""
        cells, line = row.trimmed, row.line
        if place:
            raise FileError(
                f"line {line} starts with {next(filter(None, cells))!r} and looks like data, but no "
                f"line above it names {len(cells)} columns; pass --names A,B,... and --skip-lines "
                "if there is no header, or --header LINE if there is one, or another --delimiter"
            )
        counting = [str(n) for n in range(max(len(cells), len(below)))]
        if not cells[0] and cells[1:] == counting[: len(cells) - 1]:
            return True
        has_index = not cells[0] and _column(below, 0) == counting[: len(below) or 1]
        has_labels = _counts_up(row) and not any(map(_counts_up, below[:1]))
        has_labels &= bool(re.fullmatch(r"(19|20)\d\d", cells[-1])) or all(
            re.search("[.,]", "".join(_column(below, n))) for n in range(len(cells))
        )
        if has_index or has_labels or _heads_values(row, below):
            self.warnings.append(
                f"line {line} has numbers, but is read as the header; pass --header {line} if it "
                "is one, or --names A,B,... if it is data"
            )
            return True
        if any(map(_is_word, cells)) or cells == counting[: len(cells)]:
            self.warnings.append(
                f"line {line} is read as data, and the columns are named f0, f1 and so on; pass "
                f"--header {line} if it names them, or else --names A,B,..."
            )
        return False


def too_long(line: int) -> FileError:
    return FileError(
        f"the row on line {line} is over {LONGEST_ROW >> 20} MiB, or has an open quote"
    )


def _is_word(cell: str) -> bool:
    return not NUMERIC.fullmatch(cell) and cell.lower() not in VALUE_WORDS


def _usual(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _first_of_table(rows: list[Row]) -> int:
    """Passes over titles, which are words narrower than the table, but nothing that may be data."""
    width = _usual(row.width for row in rows)
    return next(
        n for n, r in enumerate(rows) if r.width >= width or not any(map(_is_word, r.trimmed))
    )


def _are_names(row: Row) -> bool:
    return not row.numbers and any(map(_is_word, row.trimmed))


def _counts_up(row: Row) -> bool:
    numbers = [cell for cell in row.trimmed if NUMERIC.fullmatch(cell)]
    if len(numbers) < 2 or not re.fullmatch(r"\d{1,4}", numbers[0]):
        return False
    return numbers == [str(int(numbers[0]) + n) for n in range(len(numbers))]


def _column(rows: list[Row], place: int) -> list[str]:
    return [cell for row in rows if place < len(row.cells) and (cell := row.cells[place].strip())]


def _heads_values(row: Row, below: list[Row]) -> bool:
    """Whether one of its words stands above a column that has none."""
    columns = (_column(below, n) for n, cell in enumerate(row.trimmed) if _is_word(cell))
    return any(column and not any(map(_is_word, column)) for column in columns)
