"""Reads NumPy's .npz archives. numpy.load would hold a whole member, so they are streamed."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from .._dtypes import MAX_RANK
from ._source import PIECE_ITEMS, Column, Extent, FileError, Options, Piece, Slot, Source
from ._table import NESTED, of_dtype, refused


class Member(NamedTuple):
    entry: zipfile.ZipInfo
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype[Any]


class Reader(Source):
    def __init__(self, file: BinaryIO, options: Options) -> None:
        super().__init__(file, options)
        self._zip = zipfile.ZipFile(file)
        self._members: dict[str, Member] = {}
        others = []
        for entry in self._zip.infolist():
            if entry.filename.endswith(".npy"):
                with self._zip.open(entry) as stream:
                    self._members[entry.filename[:-4]] = Member(entry, *_read_header(stream))
            elif not entry.is_dir():
                others.append(Column(entry.filename, (entry.filename,), problem="no .npy array"))
        self._owners = {
            name.removesuffix(".offsets") for name in self._members if self._is_offsets(name)
        }
        offsets = {f"{owner}.offsets" for owner in self._owners}
        self.columns = [self._column(name) for name in self._members if name not in offsets]
        self.columns += others

    def _is_offsets(self, name: str) -> bool:
        owner = name.removesuffix(".offsets")
        return owner != name and any(
            other != name and _within(other, owner) for other in self._members
        )

    def _column(self, name: str) -> Column:
        member = self._members[name]
        column = of_dtype(Column(name, self._path(name)), member.dtype.name)
        if member.dtype.kind in "OSUV":
            kind = {"O": "pickled objects", "V": "structured items"}.get(
                member.dtype.kind, "string"
            )
            column = replace(column, problem=kind)
        if len(member.shape) > MAX_RANK:
            column = refused(column, f"more than {MAX_RANK} axes")
        owners = [owner for owner in self._owners if _within(name, owner)]
        if not owners:
            return column
        if len(owners) > 1 or len(member.shape) != 1:
            return refused(
                column, NESTED if member.shape else "one number where lists are expected"
            )
        if name != owners[0] and owners[0] in self._members:
            return refused(column, f"a field of {owners[0]!r}, which is itself an array")
        return replace(column, lists=Slot(self._path(owners[0]), offsets=True))

    def _path(self, name: str) -> tuple[str, ...]:
        """Dots divide fields, unless that would make an array a record too."""
        parts = name.split(".")
        if "" in parts or any(".".join(parts[:n]) in self._members for n in range(1, len(parts))):
            return (name,)
        return tuple(parts)

    def measure(self, columns: list[Column], tick: Callable[[int], object]) -> dict[Slot, Extent]:
        extents = {}
        for column in columns:
            extents[Slot(column.path)] = Extent(
                np.dtype(column.dtype), self._members[column.name].shape
            )
            if column.lists:
                name = _offsets_name(column.lists)
                _, shape, _, dtype = self._members[name]
                if dtype.kind not in "iu" or len(shape) != 1 or not shape[0]:
                    raise FileError(
                        f"{name!r} is {dtype.name} {list(shape)}, but offsets are one or more "
                        f"integers in a row; rename it, or pass {column.exclusion}"
                    )
                extents[column.lists] = Extent(np.dtype(np.int64), shape)
        return extents

    def read(self, columns: list[Column]) -> Iterator[Piece]:
        for slot in dict.fromkeys(column.lists for column in columns if column.lists):
            yield from self._offsets(slot, [column for column in columns if column.lists == slot])
        for column in columns:
            for values, at in self._blocks(self._members[column.name]):
                yield Piece(Slot(column.path), values, at)

    def _offsets(self, slot: Slot, contents: list[Column]) -> Iterator[Piece]:
        name, first, end = _offsets_name(slot), contents[0].name, 0
        (length,) = self._members[first].shape
        for other in contents:
            if (shape := self._members[other.name].shape) != (length,):
                raise FileError(
                    f"{first!r} has {length} items and {other.name!r} has {shape[0]}, though they "
                    f"share {name!r}; pass {other.exclusion}"
                )
        for values, _ in self._blocks(self._members[name]):
            if int(values[0]) < end or (values[1:] < values[:-1]).any():
                raise FileError(f"{name!r} is negative or decreases, which offsets never do")
            if (end := int(values[-1])) > length:
                raise FileError(f"{name!r} reaches {end}, past the {length} items of {first!r}")
            yield Piece(slot, values.astype(np.int64))

    def _blocks(self, member: Member) -> Iterator[tuple[NDArray[Any], list[Any] | None]]:
        stored = member.shape[::-1] if member.fortran else (math.prod(member.shape),)
        with self._zip.open(member.entry) as stream:
            _read_header(stream)
            for shape, at in _tiles(stored):
                size = math.prod(shape) * member.dtype.itemsize
                if len(data := stream.read(size)) < size:
                    raise FileError(f"its member {member.entry.filename!r} is cut short")
                values = np.frombuffer(data, member.dtype).reshape(shape)
                yield (values.T, at[::-1]) if member.fortran and at else (values, None)


def _within(name: str, owner: str) -> bool:
    return name == owner or name.startswith(f"{owner}.")


def _offsets_name(slot: Slot) -> str:
    return ".".join((*slot.path, "offsets"))


def _read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    # Version 3 differs from 2 only in the names of structured fields, which are refused anyway.
    if npy.read_magic(stream) == (1, 0):
        return npy.read_array_header_1_0(stream)
    return npy.read_array_header_2_0(stream)


def _tiles(shape: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], list[Any]]]:
    """Cuts a row-major array into pieces of bounded size: each one's shape, and its selectors."""
    if 0 in shape:
        return
    if not shape:
        yield (), []
    elif (row := math.prod(shape[1:])) > PIECE_ITEMS:
        for index in range(shape[0]):
            for inner, at in _tiles(shape[1:]):
                yield inner, [index, *at]
    else:
        for start in range(0, shape[0], PIECE_ITEMS // row):
            stop = min(start + PIECE_ITEMS // row, shape[0])
            at = [{"start": start, "stop": stop}, *[None] * len(shape[1:])]
            yield (stop - start, *shape[1:]), at
