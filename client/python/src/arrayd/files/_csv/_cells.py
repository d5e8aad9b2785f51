"""Some cells of one column, and what has been found in them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

MISSING = ["", "na", "n/a", "#n/a", "null", "none", "nat"]
SAMPLE_CELLS = 16


class Cell(NamedTuple):
    line: int
    text: str


@dataclass
class Findings:
    counts: Counter[str] = field(default_factory=Counter)  # of each kind of cell
    first: dict[str, Cell] = field(default_factory=dict)  # of each kind, and with each trait
    types: set[Any] = field(default_factory=set)  # that the blocks have been given
    low: float = 0
    high: float = 0
    total: float = 0

    def add(self, later: Findings) -> None:
        self.counts.update(later.counts)
        self.first = later.first | self.first
        self.types |= later.types
        self.low, self.high = min(self.low, later.low), max(self.high, later.high)
        self.total += later.total


class Cells:
    def __init__(self, text: Any, lines: Sequence[int], found: Findings) -> None:
        self.text, self.lines, self.found = text, lines, found
        self.count = len(text) - text.null_count
        step = max(1, self.count // SAMPLE_CELLS)
        places = np.arange(0, self.count, step)
        if text.null_count:
            places = np.flatnonzero(as_numpy(text.is_valid()))[places]
        self.places = places
        # Evenly spaced, to choose what to try first: a conversion that fails is very slow.
        self.sample: list[str] = text.take(places).to_pylist()

    def look_like(self, pattern: str) -> bool:
        return all(map(re.compile(pattern, re.ASCII).fullmatch, self.sample))

    def note(self, trait: str, mask: Any) -> None:
        """Remembers the first cell that has the trait."""
        if (mask := as_numpy(mask)).any():
            self.note_at(trait, int(mask.argmax()))

    def note_at(self, trait: str, place: int) -> None:
        cell = Cell(int(self.lines[place]), self.text[place].as_py() or "")
        self.found.first.setdefault(trait, cell)

    def note_failure(self, trait: str, text: Any, convert: Callable[[Any], Any]) -> None:
        """Finds the first cell for which `convert` gives None."""
        low, high = 0, len(text)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if convert(text[low:middle]) is None else (middle, high)
        self.note_at(trait, low)


def as_numpy(mask: Any) -> NDArray[Any]:
    if isinstance(mask, pa.Array):
        mask = (mask.fill_null(False) if mask.null_count else mask).to_numpy(zero_copy_only=False)
    return np.asarray(mask)


def matches(text: Any, pattern: str) -> NDArray[Any]:
    return as_numpy(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def attempt(text: Any, kind: Any) -> Any:
    try:
        return text.cast(kind)
    except pa.ArrowInvalid:
        return None


def initials(text: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """The first byte of each cell that has one, and each cell's size: quicker than Arrow's tests."""
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, np.int32, len(text) + 1)
    data = np.frombuffer(data or b"\0", np.uint8)
    return data.take(ends[:-1], mode="clip"), ends[1:] - ends[:-1]
