"""Converts cells to dates and times: Arrow reads ISO 8601, and other spellings are rewritten."""

from __future__ import annotations

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ._cells import Cells, as_numpy, attempt

MONTHS = "january february march april may june july august september october november december"
NAME = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in MONTHS.split()) + "|sept"
DAY, MONTH, YEAR = r"0?[1-9]|[12]\d|3[01]", r"0?[1-9]|1[0-2]", r"\d\d(?:\d\d)?"
TIME = (
    r"(?:,?[T ](?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d{1,9})?)?) ?(?P<half>(?i:[ap]m))?"
    r" ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?"
)
EITHER_ORDER = rf"(?P<day>{DAY})[-/.](?P<month>{DAY})[-/.](?P<year>{YEAR}){TIME}"
SPELLINGS = [
    rf"(?P<year>\d{{4}})[-/.](?P<month>{MONTH})[-/.](?P<day>{DAY}){TIME}",
    rf"(?P<day>{DAY})\.?[-/ ]?(?P<month>(?i:{NAME}))\.?,?[-/ ]?(?P<year>{YEAR}){TIME}",
    rf"(?P<month>(?i:{NAME}))\.? (?P<day>{DAY})(?:st|nd|rd|th)?,? (?P<year>\d{{4}}){TIME}",
    EITHER_ORDER,
]
DATE = re.sub(r"\?P<\w+>", "?:", "|".join(SPELLINGS))
VERSION = r"\d\d?\.\d\d?\.\d\d"  # such as 3.11.12, which could pass for a date
UNITS = ["s", "us", "ns"]
TYPES = [pa.date32(), *(pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in UNITS)]


def quickly(cells: Cells) -> Any:
    return _from_iso(cells.text) if cells.look_like(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:.*)?") else None


def thoroughly(cells: Cells, order: str | None) -> Any:
    """The dates, of cells that all match DATE."""
    coded = cells.text.dictionary_encode()  # since patterns are slow, and dates repeat

    def note(trait: str, mask: Any) -> None:
        cells.note(trait, pa.array(as_numpy(mask)).take(coded.indices))

    found = [pc.extract_regex(coded.dictionary, f"^{pattern}$") for pattern in SPELLINGS]
    each = [dict(zip((f.name for f in one.type), one.flatten(), strict=True)) for one in found]
    either = each[-1]
    first, second = (either[name].cast(pa.int8()) for name in ("day", "month"))
    note("dmy", pc.greater(first, 12))
    note("mdy", pc.greater(second, 12))
    note("either order", pc.not_equal(first, second))
    if (order := order or ("mdy" if "mdy" in cells.found.first else "dmy")) == "mdy":
        either["day"], either["month"] = either["month"], either["day"]
    cells.note(f"read as {order}", found[-1].is_valid().take(coded.indices))
    part = {name: pc.coalesce(*(one[name] for one in each)) for name in either}

    year = part["year"].cast(pa.int16())
    note("short year", short := pc.equal(pc.binary_length(part["year"]), 2))
    year = pc.if_else(short, pc.add(year, pc.if_else(pc.less(year, 69), 2000, 1900)), year)
    names = pa.array(["", *(month[:3] for month in MONTHS.split())])
    month = pc.index_in(pc.ascii_lower(pc.utf8_slice_codeunits(part["month"], 0, 3)), names)
    month = pc.coalesce(month.cast(pa.string()), part["month"])
    iso = _join(_padded(year, 4), "-", _padded(month), "-", _padded(part["day"]))
    if (timed := pc.not_equal(part["hour"], "")).true_count:
        hour, half = _padded(part["hour"]).cast(pa.int8()), pc.ascii_lower(part["half"])
        hour = pc.if_else(pc.and_(pc.equal(hour, 12), pc.not_equal(half, "")), 0, hour)
        hour = pc.add(hour, pc.if_else(pc.equal(half, "pm"), 12, 0))
        zone = pc.replace_substring_regex(part["zone"], "UTC|GMT", "Z")
        time = _join(" ", _padded(hour), pc.replace_substring(part["rest"], ",", "."), zone)
        iso = _join(iso, pc.if_else(timed, time, ""))
    if (values := _from_iso(iso)) is None:
        note("zone", pc.not_equal(part["zone"], ""))
        note("no zone", pc.equal(part["zone"], ""))
        if not {"zone", "no zone"} <= cells.found.first.keys():
            cells.note_failure("invalid", iso.take(coded.indices), _from_iso)
        return pa.nulls(len(cells.text))
    return values.take(coded.indices)


def _from_iso(text: Any) -> Any:
    head = text.drop_null()[:4]
    tries = (attempt(text, kind) for kind in TYPES if attempt(head, kind) is not None)
    return next((values for values in tries if values is not None), None)


def _padded(values: Any, width: int = 2) -> Any:
    return pc.ascii_lpad(values.cast(pa.string()), width, "0")


def _join(*parts: Any) -> Any:
    return pc.binary_join_element_wise(*parts, "")
