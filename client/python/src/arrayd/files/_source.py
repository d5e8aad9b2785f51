"""What the reader of every format is given, and what it gives."""

from __future__ import annotations

import math
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from .._dtypes import NAMES, checked
from .._errors import Error, InvalidError
from ._types import Chunk, Path, Type

CHUNK_BYTES = 8 << 20
_LONGEST_CAUSE = 300

Stream = Iterator[Chunk]


class FileError(Error):
    """A file cannot be read as asked. The message gives the cause and the way out."""

    code = "file"


class FileWarning(UserWarning):
    """A file was read on a guess, or with a loss. The message says which."""


class Restart(Exception):
    """What a reader has given so far is void, and it must be asked again."""


@dataclass(frozen=True)
class Options:
    """How to read a file; `load` describes each."""

    fill: float | None = None
    tree: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: int | None = None
    names: Sequence[str] | None = None
    skip_lines: frozenset[int] = frozenset()
    keep_totals: bool = False
    keep_empty_rows: bool = False
    dates: str | None = None
    dtype: dict[str, DTypeLike] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InvalidError(f"--decimal is {self.decimal!r}; expected '.' or ','")
        if self.dates not in (None, "dmy", "mdy"):
            raise InvalidError(f"--dates is {self.dates!r}; expected dmy or mdy")
        if self.delimiter is not None and not re.fullmatch(r'[^\w"\r\n]', self.delimiter):
            raise InvalidError(f"--delimiter is {self.delimiter!r}; expected one mark, such as ';'")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InvalidError(f"--encoding is {self.encoding!r}, which Python lacks") from None
        if self.header is not None and self.header < 1:
            raise InvalidError(f"--header is {self.header}; lines count from 1")
        if self.names is not None and not self.names:
            raise InvalidError("--names is empty; expected a name for each column")
        for name, dtype in self.dtype.items():
            try:
                if dtype not in ("str", str):
                    checked(dtype)
            except (TypeError, SyntaxError):
                raise InvalidError(
                    f"--dtype gives {name!r} {dtype!r}; expected one of {', '.join(NAMES.values())}, str"
                ) from None


@dataclass(frozen=True)
class Request:
    """What one call of `read`, `iterate` or `load` asks of each file."""

    options: Options
    format: str | None = None
    columns: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    progress: bool | None = None
    purpose: str = "read"  # or "iterate" or "load"
    shared: dict[object, Any] = field(default_factory=dict)  # by the files' readers


class Column(NamedTuple):
    """Leaves that are decoded together, and the type of the whole table with only those."""

    paths: tuple[Path, ...]
    type: Type


class Source(ABC):
    """An open file. Any thread may use it."""

    rows: int
    type: Type
    pads = False  # whether a column that only some files have is null in the others
    renaming = "rename one in the file"  # the way out when two columns have one name

    def __init__(self) -> None:
        self.notes: list[str] = []  # warnings that are still to be given
        self.errors: dict[Path, FileError] = {}  # for whoever uses that column
        self.scalars: set[Path] = set()  # leaves that are one number, and so are read as one row
        # Columns that the file implies, each with a function from row numbers to its chunk.
        self.implied: dict[str, Callable[[range], Chunk | None]] = {}

    @abstractmethod
    def streams(self, column: Column, rows: range) -> list[Stream]:
        """The rows, in runs that can be decoded at once. Nothing is read before `next`."""

    @abstractmethod
    def size(self, path: Path) -> int:
        """About how many bytes the leaf takes once it is decoded."""

    def length(self, path: Path) -> int:
        return self.rows

    def unit(self, path: Path) -> Hashable:
        """It is equal for leaves that cannot be decoded apart."""
        return path

    def counter(self, path: Path) -> str | None:
        """It is equal for lists that should be equally long."""
        return None

    def name_of(self, path: Path) -> str:
        return ".".join(path)

    def aliases(self, path: Path) -> list[str]:
        """Other names by which the leaf may be chosen."""
        return []


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def split(rows: range, step: int) -> list[range]:
    return [rows[start : start + step] for start in range(0, len(rows), step)]


def overlap(a: range, b: range) -> range:
    return range(max(a.start, b.start), min(a.stop, b.stop))


def rows_per_chunk(nbytes: int, rows: int) -> int:
    """For chunks of even size."""
    return max(1, math.ceil(rows / max(round(max(nbytes, rows) / CHUNK_BYTES), 1)))


def brief(cause: object) -> str:
    """Libraries put whole schemas into their messages."""
    line = " ".join(str(cause).split()) or cause.__class__.__name__
    return line if len(line) <= _LONGEST_CAUSE else f"{line[:_LONGEST_CAUSE]}..."


def holds(dtype: str, number: float) -> bool:
    """Whether the dtype has the number: exactly for integers, and to its precision for floats."""
    if "float" in dtype:
        largest = np.nextafter(np.array(math.inf, dtype), np.array(0, dtype))
        return not float(largest) < abs(number) < math.inf
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return low <= number <= high and number == int(number)
