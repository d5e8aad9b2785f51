"""Turns the typed columns of a table, read some rows at a time, into arrays and offsets."""

from __future__ import annotations

import zlib
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._dtypes import NAMES
from ._source import Column, Extent, FileError, Piece, Slot, Source

NESTED = "lists within lists"


class Chunk(NamedTuple):
    """Some rows of a column: their items and, if they are lists, their lengths."""

    column: Column
    values: NDArray[Any]
    counts: NDArray[Any] | None


class Table(Source):
    rows: int

    @abstractmethod
    def chunks(self, columns: list[Column]) -> Iterator[Chunk]:
        """Every row of these columns. Each column's are in order."""

    def measure(self, columns: list[Column], tick: Callable[[int], object]) -> dict[Slot, Extent]:
        leaders = _leaders(columns)
        items: Counter[Slot | None] = Counter({None: self.rows})
        for column, values, counts in self.chunks(list(leaders.values())) if leaders else ():
            assert counts is not None
            items[column.lists] += len(values)
            tick(len(counts))
        extents = {slot: Extent(np.dtype(np.int64), (self.rows + 1,)) for slot in leaders}
        for column in columns:
            shape = (items[column.lists], *column.item_shape)
            extents[Slot(column.path)] = Extent(np.dtype(column.dtype), shape)
        return extents

    def read(self, columns: list[Column]) -> Iterator[Piece]:
        leaders = _leaders(columns)
        ends = dict.fromkeys(leaders, 0)
        checksums: Counter[Column] = Counter()
        for slot in leaders:
            yield Piece(slot, np.zeros(1, np.int64))
        for column, values, counts in self.chunks(columns):
            if column.lists:
                lengths = np.ascontiguousarray(counts, np.int64)
                checksums[column] = zlib.crc32(lengths.data, checksums[column])
                if leaders[column.lists] is column:
                    yield Piece(column.lists, ends[column.lists] + np.cumsum(lengths))
                    ends[column.lists] += len(values)
            yield Piece(Slot(column.path), values)
        for column in columns:
            if column.lists and checksums[column] != checksums[leader := leaders[column.lists]]:
                raise FileError(
                    f"columns {leader.name!r} and {column.name!r} would share offsets, but their "
                    f"lists differ in length; pass {column.exclusion}, and load it elsewhere"
                )


def _leaders(columns: list[Column]) -> dict[Slot, Column]:
    """For each set of columns that share offsets, the one from which they are taken."""
    return {column.lists: column for column in reversed(columns) if column.lists}


# Each of these is one step down a nested type, in the terms that Arrow and Awkward share.


def refused(column: Column, problem: str) -> Column:
    return replace(column, problem=column.problem or problem)


def into_field(column: Column, name: str) -> Column:
    inner = replace(column, name=f"{column.name}.{name}", path=(*column.path, name))
    return refused(inner, "fixed-size lists of records") if column.item_shape else inner


def into_list(column: Column) -> Column:
    if column.lists or column.item_shape:
        return refused(column, NESTED)
    return replace(column, lists=Slot(column.path, offsets=True))


def into_axis(column: Column, length: int) -> Column:
    if column.lists:
        return refused(column, NESTED)
    return replace(column, item_shape=(*column.item_shape, length))


def of_dtype(column: Column, dtype: str) -> Column:
    return replace(column, dtype=dtype) if dtype in NAMES.values() else refused(column, dtype)


def null_list(column: Column) -> FileError:
    return FileError(f"column {column.name!r} has nulls in place of lists; pass {column.exclusion}")
