"""Strings as 64-bit hashes, so that a category axis finds any number of them in one pass."""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._dtypes import INT64, UINT64, Host
from .._graph import _expressions, _shape, _terms
from .._graph._lists import Lists
from .._graph._memory import download, store, upload
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._session import Session

# A string's hash is the sum of these rounds of SplitMix64 over each byte and its position.
_ROUNDS = ((0, 0x9E3779B97F4A7C15), (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))


class Strings(NamedTuple):
    """In UTF-8. The offsets are int64, and span the bytes."""

    offsets: Node
    data: Node

    def lists(self) -> Lists:
        count = _shape.derive(lambda size: size - 1, self.offsets.shape[0])
        return Lists(self.offsets, count, self.data.shape[0])


def _encoded(strings: ArrayLike) -> tuple[Host, Host]:
    """A row of bytes for each, and which of those bytes belong to it."""
    padded = np.asarray(strings)
    if padded.dtype.kind != "S":
        padded = np.strings.encode(padded.astype(str), "utf-8").astype(bytes)
    rows = np.ascontiguousarray(padded).view(np.uint8).reshape(len(padded), padded.itemsize)
    return rows, np.arange(padded.itemsize) < np.strings.str_len(padded)[:, None]


def uploaded(session: Session, strings: Host) -> Strings:
    rows, used = _encoded(strings)
    offsets = np.append(0, np.cumsum(used.sum(axis=1))).astype(INT64)
    return Strings(upload(session, offsets), upload(session, rows[used]))


def host_hashes(strings: list[str]) -> Host:
    rows, used = _encoded(np.array(strings, str))
    mixed = np.arange(rows.shape[1], dtype=UINT64) * 256 + rows + 1
    for shift, factor in _ROUNDS:
        mixed = (mixed ^ mixed >> shift if shift else mixed) * np.uint64(factor)
    return np.where(used, mixed, 0).sum(axis=1, dtype=UINT64).astype(INT64)  # type: ignore[no-any-return]


def hashes(lists: Lists, data: Node) -> Node:
    position = lists.local(lists.positions(), lists.parents())
    mixed = _expressions.term("uint64({}*256+{}+1)", UINT64, position, data, weight=16)
    for shift, factor in _ROUNDS:
        form = f"({{0}}^({{0}}>>{shift}))*{{1}}" if shift else "{}*{}"
        number = _terms.number(data.session, factor, UINT64)
        mixed = _expressions.term(form, UINT64, mixed, number, weight=12)
    return _expressions.cast(lists.reduce(mixed, "sum"), INT64)


def picked(strings: Strings, positions: Host) -> list[str]:
    """Downloads those strings alone."""
    lists = strings.lists().take(Rows(upload(strings.data.session, positions)))
    data = lists.items.of(strings.data)
    store([lists.offsets, data], to_read=True)
    text, offsets = download(data).tobytes(), download(lists.offsets).tolist()
    return [text[start:stop].decode() for start, stop in itertools.pairwise(offsets)]
