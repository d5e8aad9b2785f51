"""Finds the table in a CSV file, its delimiter and its header, and cuts its rows into cells."""

from __future__ import annotations

import contextlib
import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ._source import FileError, Options

log = logging.getLogger("arrayd.files")

BLOCK_CHARACTERS = 2 << 20
LONGEST_LINE = 2 << 20
SAMPLE_ROWS = 200
DELIMITERS = ",;\t|"
MISSING = ["", "na", "n/a", "#n/a", "null", "none"]
# Anything written in digits, however badly: such a cell is data, and never a column's name.
NUMERIC = re.compile(r"[^\w;\t|]*\d(?:\d|[^\w;\t|])*(?:[eE][+-]?\d+)?")
VALUE_WORDS = {*MISSING, "nan", "inf", "+inf", "-inf", "infinity", "-infinity", "true", "false"}


class QuotingError(FileError):
    def __init__(self, line: int, cause: csv.Error) -> None:
        super().__init__(
            f"line {line} is not valid CSV ({cause}); mend its quotes, or pass --skip-lines {line}"
        )
        self.line = line


class Row(NamedTuple):
    line: int
    cells: list[str]  # trimmed

    @property
    def width(self) -> int:
        """The number of cells, less any empty ones at the end."""
        return max((n for n, cell in enumerate(self.cells, 1) if cell), default=0)

    @property
    def numbers(self) -> int:
        return sum(bool(NUMERIC.fullmatch(cell)) for cell in self.cells)


class Block(NamedTuple):
    """Some rows: the line on which each starts, and an Arrow array of text for each column."""

    lines: Sequence[int]
    cells: list[Any]


class Layout:
    def __init__(self, file: BinaryIO, options: Options) -> None:
        self._file = file
        self._options = options
        self._warned = False
        with self._open(0) as text:
            hint = re.fullmatch(r'"?sep=(.)"?\s*', _line(text), re.IGNORECASE)
        # The number of lines above the first row.
        self._start = options.header - 1 if options.header else int(bool(hint))
        self.delimiter = options.delimiter or (hint[1] if hint else self._find_delimiter())
        self.header: int | None = None
        self.names = self._find_names()
        rows = (row for row, _ in self._sample(self.delimiter))
        self.first_rows = [row for row in rows if len(row.cells) >= len(self.names)]

    def blocks(self) -> Iterator[Block]:
        """Every row below the header that is not blank."""
        line = last_row = self._start
        with self._open(line) as source:
            while text := source.read(BLOCK_CHARACTERS):
                text += _line(source)
                count = text.count("\n") + (not text.endswith("\n"))
                if block := self._split_plain(text, range(line + 1, line + count + 1)):
                    line += count
                else:
                    lines = chain(io.StringIO(text), _lines(source))
                    block, line = self._split_any(lines, line, count)
                if block.lines:
                    yield block if len(self.names) > 1 else self._with_gaps(block, last_row)
                    last_row = block.lines[-1]

    def _with_gaps(self, block: Block, last_row: int) -> Block:
        """With only one column, a blank line above a value may be an empty cell."""
        span = range(last_row + 1, block.lines[-1] + 1)
        if len(span) == len(block.lines):
            return block
        places = {line: place for place, line in enumerate(block.lines)}
        lines = [line for line in span if line not in self._options.skip_lines]
        if self._options.fill is not None:
            order = pa.array(map(places.get, lines), pa.int64())
            return Block(lines, [block.cells[0].take(order).fill_null("")])
        if not self._warned and (gap := next((n for n in lines if n not in places), None)):
            log.warning("blank lines, such as line %d, are left out; --fill would keep them", gap)
            self._warned = True
        return block

    @contextlib.contextmanager
    def _open(self, skip: int) -> Iterator[TextIO]:
        """The text after some lines, with a position of its own, so that passes can overlap."""
        try:
            with open(self._file.name, encoding=self._options.encoding or "utf-8-sig") as text:
                for _ in islice(_lines(text), skip):
                    pass
                yield text
        except UnicodeError:
            raise FileError(
                f"it is not {self._options.encoding or 'UTF-8'} text; give its --encoding, such as "
                "utf-16 for Excel's Unicode Text, or cp1252 for its CSV in Western Europe"
            ) from None

    def _rows(self, lines: Iterable[str], line: int, delimiter: str) -> Iterator[tuple[Row, int]]:
        """The rows of the lines that follow `line`, each with the line on which it ends."""
        kept = (
            "\n" if number in self._options.skip_lines else text
            for number, text in enumerate(lines, line + 1)
        )
        reader = csv.reader(kept, delimiter=delimiter, skipinitialspace=True, strict=True)
        end = line
        try:
            for cells in reader:
                row = Row(end + 1, [cell.strip() for cell in cells])
                end = line + reader.line_num
                yield row, end
        except csv.Error as error:
            raise QuotingError(end + 1, error) from None

    def _sample(self, delimiter: str) -> list[tuple[Row, int]]:
        with self._open(self._start) as text:
            rows = self._rows(_lines(text), self._start, delimiter)
            return list(islice(((row, end) for row, end in rows if row.width), SAMPLE_ROWS))

    def _find_delimiter(self) -> str:
        """The one that gives several columns, and the greatest share of numbers in them."""
        shares, failures = {}, []
        for delimiter in DELIMITERS:
            try:
                rows = [row for row, _ in self._sample(delimiter)]
            except QuotingError as failure:
                failures.append(failure)
                continue
            if _usual(len(row.cells) for row in rows) > 1:
                shares[delimiter] = sum(row.numbers for row in rows) / sum(r.width for r in rows)
        if shares:
            return max(shares, key=lambda delimiter: shares[delimiter])
        if failures:
            # The delimiter that got furthest is the one that the file uses.
            raise max(failures, key=lambda failure: failure.line)
        for row, _ in self._sample(","):
            if row.numbers and " " in row.cells[0]:
                raise FileError(
                    f"line {row.line}: {row.cells[0]!r} may be one number or several; pass "
                    "--delimiter ' ' for several, or --delimiter ';' for one"
                )
        return ","

    def _find_names(self) -> list[str]:
        header, names = self._options.header, self._options.names
        if names is not None and header is None:
            return list(names)
        sample = self._sample(self.delimiter)
        if header and (not sample or sample[0][0].line != header):
            raise FileError(f"--header is {header}, but that line is blank or past the end")
        if not sample:
            raise FileError("it holds no rows")
        place = 0 if header else _find_header([row for row, _ in sample])
        row, self._start = sample[place]
        self.header = row.line
        if place:
            log.info("line %d is the header; the lines above it are left out", row.line)
        return row.cells[: row.width] if names is None else list(names)

    def _split_plain(self, text: str, lines: range) -> Block | None:
        """The quick way, for text in which each line is one whole row."""
        skips = self._options.skip_lines
        if '"' in text or self.delimiter not in DELIMITERS or any(n in lines for n in skips):
            return None
        width = max(text.count(self.delimiter, 0, text.find("\n")) + 1, len(self.names))
        names = [str(number) for number in range(width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text.encode()),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        cells = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]
        named, beyond = cells[: len(self.names)], cells[len(self.names) :]
        if len(table) != len(lines) or any(pc.any(pc.not_equal(c, "")).as_py() for c in beyond):
            return None
        blank = pc.equal(named[0], "")
        for column in named[1:] if blank.true_count else ():
            blank = pc.and_(blank, pc.equal(column, ""))
        return None if blank.true_count else Block(lines, named)

    def _split_any(self, source: Iterable[str], line: int, count: int) -> tuple[Block, int]:
        """Also gives the last line used, since a quoted cell may run on past `count` lines."""
        lines, rows, end, width = [], [], line, len(self.names)
        for row, end in self._rows(source, line, self.delimiter):
            if any(row.cells):
                if len(row.cells) < width or any(row.cells[width:]):
                    raise self._ragged(row)
                lines.append(row.line)
                rows.append(row.cells)
            if end >= line + count:
                break
        cells = [pa.array([row[n] for row in rows], pa.string()) for n in range(width)]
        return Block(lines, cells), end

    def _ragged(self, row: Row) -> FileError:
        width = len(self.names)
        found, fix = len(row.cells), "mend it"
        if found > width:
            found, fix = row.width, f"quote any value that holds {self.delimiter!r}"
        return FileError(
            f"line {row.line} has {found} values for {width} columns: "
            f"{self.delimiter.join(row.cells)[:80]!r}; {fix}, give another --delimiter, "
            f"or pass --skip-lines {row.line}"
        )


def is_text(cell: str) -> bool:
    return not NUMERIC.fullmatch(cell) and cell.lower() not in VALUE_WORDS


def _usual(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _find_header(rows: list[Row]) -> int:
    """The first row of words that spans the table. Nothing that may be data is passed over."""
    width = _usual(row.width for row in rows)
    for place, row in enumerate(rows):
        filled = [cell for cell in row.cells if cell]
        if not any(map(is_text, filled)) or (row.numbers and row.width >= width):
            break
        if row.width >= width:
            return place
    raise FileError(
        f"line {row.line} starts with {filled[0]!r} and looks like data, but no line above it names "
        f"{width} columns; pass --names A,B,... if there is no header, or --header LINE if there "
        "is one, or another --delimiter"
    )


def _line(text: TextIO) -> str:
    line = text.readline(LONGEST_LINE)
    if len(line) == LONGEST_LINE:
        raise FileError(f"it has a line of {LONGEST_LINE} characters or more")
    return line


def _lines(text: TextIO) -> Iterator[str]:
    return iter(lambda: _line(text), "")
