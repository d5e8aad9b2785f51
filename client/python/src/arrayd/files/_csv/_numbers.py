"""Converts cells to numbers, and notes whatever a number would lose of them."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ._cells import Cells, as_numpy, attempt, initials, matches

SPACERS = " \u00a0\u2009\u202f'\u2019"
OTHER = {".": ",", ",": "."}
INTEGER = r"[+-]?\d+"
SIGN = "[+\u2212-]?"
AMBIGUOUS = SIGN + r"[1-9]\d{0,2}[.,]\d{3}"
UNGROUPED = {
    mark: rf"(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:[eE][+-]?\d+)?|(?i:nan|inf|infinity)"
    for mark in ".,"
}


def _number(mark: str) -> str:
    groups = "|".join(rf"(?:[{spacer}]\d{{3}})+" for spacer in OTHER[mark] + SPACERS)
    return rf"{SIGN}(?:{UNGROUPED[mark]}|[1-9]\d{{0,2}}(?:{groups})(?:[{mark}]\d*)?)"


NUMBER = {mark: _number(mark) for mark in ".,"}  # by decimal mark


def quickly(cells: Cells, mark: str, dtype: str | None) -> Any:
    """The numbers, if Arrow takes every cell much as it stands."""
    plain = cells.text
    if not cells.look_like(f"-?(?:{UNGROUPED[mark]})"):
        return None
    if mark == ",":
        valid, offsets, data = plain.buffers()
        data = np.frombuffer(data, np.uint8, np.frombuffer(offsets, np.int32)[len(plain)])
        if (data == ord(".")).any():
            return None
        data = pa.py_buffer(data + (data == ord(",")) * np.uint8(ord(".") - ord(",")))
        plain = pa.Array.from_buffers(plain.type, len(plain), [valid, offsets, data])
    values = _convert(cells, plain, dtype)
    if values is not None and (dtype or pa.types.is_floating(values.type)):
        proofs = (mark in cell and not re.fullmatch(AMBIGUOUS, cell) for cell in cells.sample)
        if (place := next((n for n, proof in enumerate(proofs) if proof), None)) is None:
            note_marks(cells, mark, True)
        else:
            cells.note_at("proof", cells.places[place])
    return values


def thoroughly(cells: Cells, mark: str, dtype: str | None) -> Any:
    """The numbers, of cells that all match NUMBER[mark]."""
    plain = pc.replace_substring_regex(cells.text, f"[{OTHER[mark]}{SPACERS}]", "")
    cells.note("grouped", initials(plain)[1] != initials(cells.text)[1])
    plain = pc.replace_substring(pc.replace_substring(plain, "\u2212", "-"), ",", ".")
    return _convert(cells, plain, dtype)


def note_marks(cells: Cells, mark: str, numbers: Any) -> None:
    """Notes what the points and commas in these numbers show of the file's notation."""
    own, other = (as_numpy(pc.match_substring(cells.text, m)) for m in (mark, OTHER[mark]))
    if (marked := numbers & (own | other)).any():
        ambiguous = matches(cells.text, AMBIGUOUS)
        cells.note("proof", marked & ~ambiguous)
        cells.note("ambiguous", ambiguous)
        cells.note("proof of thousands", marked & other & ~ambiguous)
        cells.note("ambiguous thousands", other & ambiguous)


def _convert(cells: Cells, plain: Any, dtype: str | None) -> Any:
    if (values := _integers(cells, plain)) is None:
        if (values := attempt(plain, pa.float64())) is None:
            return None
        cells.note_at("fraction", cells.places[0])
    numbers = (values.drop_null() if values.null_count else values).to_numpy()
    found = cells.found
    low, high = numbers.min().item(), numbers.max().item()
    if not -(2**53) < low <= high < 2**53:
        _note_large(cells, plain, values)
        numbers = numbers[np.isfinite(numbers)]
        low, high = numbers.min(initial=0).item(), numbers.max(initial=0).item()
    with np.errstate(over="ignore", invalid="ignore"):
        found.low, found.high, found.total = low, high, float(numbers.sum(dtype=float))
    if dtype is not None and (values := _as(plain, dtype)) is None:
        cells.note_failure("unfit", plain, lambda text: _as(text, dtype))
        return pa.nulls(len(plain))
    return values


def _integers(cells: Cells, plain: Any) -> Any:
    sample = cells.sample if plain is cells.text else plain.take(cells.places).to_pylist()
    if re.search(r"[^\d+-]", "".join(sample)):
        return None
    if (values := attempt(plain, pa.int64())) is None:
        if matches(plain, INTEGER).sum() < cells.count:
            return None
        plain = pc.ascii_ltrim(plain, "+")
        values = attempt(plain, pa.int64()) or attempt(plain, pa.uint64())
    first, sizes = initials(plain)
    if (padded := (first == ord("0")) & (sizes > 1)).any():
        if matches(plain, INTEGER).sum() < cells.count:  # Arrow takes hexadecimal
            return None
        cells.note("padded", padded)
    return values


def _note_large(cells: Cells, plain: Any, values: Any) -> None:
    floats = values.cast(pa.float64(), safe=False)
    if pa.types.is_integer(values.type):
        largest = pc.greater_equal(floats, float(np.iinfo(str(values.type)).max))
        changed = pc.not_equal(floats.cast(values.type, safe=False), values)
        cells.note("inexact", pc.or_(largest, changed))
    elif (large := np.abs(floats.to_numpy(zero_copy_only=False)) >= 2**53).any():
        cells.note("overflow", as_numpy(pc.is_inf(floats)) & matches(plain, r".*\d"))
        large &= matches(plain, rf"{INTEGER}(?:\.0*)?")
        whole = (text.partition(".")[0].lstrip("+-0") for text in plain.filter(large).to_pylist())
        large[large] = [f"{float(digits):.0f}" != digits for digits in whole]
        cells.note("inexact", large)


def _as(plain: Any, dtype: str) -> Any:
    """The numbers in a dtype that was asked for, or None if one does not fit."""
    if "float" not in dtype:
        if (values := attempt(plain, dtype)) is None:
            plain = pc.replace_substring_regex(plain, r"^-(0+)(?:\.0*)?$|^\+|\.0*$", r"\1")
        return attempt(plain, dtype) if values is None else values
    values = plain.cast("float32" if dtype == "float32" else "float64")  # Arrow parses no halves
    with np.errstate(over="ignore"):
        infinite = np.isinf(values.to_numpy(zero_copy_only=False).astype(dtype))
    return None if infinite.any() and (infinite & matches(plain, r".*\d")).any() else values
