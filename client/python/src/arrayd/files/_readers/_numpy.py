"""Reads .npy files and .npz archives. numpy.load would hold a whole array, so they are streamed."""

from __future__ import annotations

import math
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ..._dtypes import INT64, DType, Host
from ..._extras import need
from .. import _from_awkward, _source, _types
from .._locations import Location
from .._select import exclusion, select
from .._source import Column, FileError, Request, Source, Stream, rows_per_chunk, split
from .._types import Chunk, Path, Type


class Member:
    """One .npy array, which may lie in an archive."""

    def __init__(self, name: str, open: Callable[[], IO[bytes]]) -> None:
        self.name, self.open = name, open
        with open() as file:
            version = npy.read_magic(file)
            read = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
            self.shape, fortran, self.dtype = read(file)
            self.start = file.tell()
        self.is_fortran = fortran and len(self.shape) > 1
        self.rows = self.shape[0] if self.shape else 1
        self.row_items = math.prod(self.shape[1:])
        self.nbytes = self.rows * self.row_items * self.dtype.itemsize
        # Version 3 differs from 2 only in that the names of fields are UTF-8.
        if version >= (3, 0) and self.dtype.names:
            self.dtype.names = tuple(x.encode("latin1").decode() for x in self.dtype.names)
        self.type = _type_of(self.dtype, self.shape[1:])


class Cursor:
    """Reads a member. It is quick going forwards, even if that is compressed."""

    def __init__(self, member: Member) -> None:
        self.member, self._file = member, member.open()
        self._last = b""  # the item just read, since each run of offsets starts with it

    def items(self, start: int, count: int) -> Host:
        member, width = self.member, self.member.dtype.itemsize
        first, data = member.start + start * width, b""
        if count and self._last and self._file.tell() == first + width:
            data = self._last
        else:
            self._file.seek(first)
        data += self._file.read(count * width - len(data))
        if len(data) < count * width:
            raise FileError(f"its array {member.name!r} is cut short")
        self._last = data[-width:]
        return np.ndarray(count, member.dtype, data)

    def rows(self, rows: range) -> Host:
        member = self.member
        if member.is_fortran:
            whole = self.items(0, math.prod(member.shape)).reshape(member.shape[::-1]).T
            return whole[rows.start : rows.stop]
        items = self.items(rows.start * member.row_items, len(rows) * member.row_items)
        return items.reshape(len(rows), *member.shape[1:])

    def numbers(self, rows: range, type: Type) -> Stream:
        """In chunks of bounded size, however long a row is. The last chunk counts the rows."""
        member, step = self.member, _source.CHUNK_BYTES // self.member.dtype.itemsize or 1
        if member.is_fortran:
            for start, shape, at in _tiles(member.shape[::-1], step):
                first = at[-1]["start"]
                kept = _source.overlap(rows, range(first, at[-1]["stop"]))
                if kept:
                    tile = self.items(start, math.prod(shape)).reshape(shape).T
                    place = {"start": kept.start - rows.start, "stop": kept.stop - rows.start}
                    values = tile[kept.start - first : kept.stop - first]
                    yield Chunk(
                        0, np.ascontiguousarray(values, type.dtype), at=[place, *at[-2::-1]]
                    )
        else:
            for part in split(
                range(rows.start * member.row_items, rows.stop * member.row_items), step
            ):
                yield Chunk(0, self.items(part.start, len(part)).astype(type.dtype, copy=False))
        yield Chunk(len(rows), np.empty(0, type.dtype))

    def close(self) -> None:
        self._file.close()


def _tiles(shape: tuple[int, ...], most: int) -> Iterator[tuple[int, tuple[int, ...], list[Any]]]:
    """Cuts a row-major array into pieces: each one's first item, its shape and its selectors."""
    row = math.prod(shape[1:])
    if row > most:
        for index in range(shape[0]):
            for start, inner, at in _tiles(shape[1:], most):
                yield index * row + start, (1, *inner), [{"start": index, "stop": index + 1}, *at]
    elif row:
        rest = [{"start": 0, "stop": extent} for extent in shape[1:]]
        for rows in split(range(shape[0]), most // row):
            at = [{"start": rows.start, "stop": rows.stop}, *rest]
            yield rows.start * row, (len(rows), *shape[1:]), at


def _type_of(dtype: DType, shape: tuple[int, ...]) -> Type:
    if dtype.hasobject:
        return _types.unreadable("pickled objects")
    if dtype.names:
        type = _types.record([(x, _type_of(dtype[x].base, dtype[x].shape)) for x in dtype.names])
    elif dtype.kind in "SU":
        type = _types.text(dtype.kind == "U")
    elif dtype.name in ("complex64", "complex128"):
        type = _from_awkward.type_of(need("awkward", "awkward").forms.NumpyForm(dtype.name))
    else:
        return _types.numbers(dtype, shape)
    for size in reversed(shape):
        type = _types.regular(type, size)
    return type


def _convert(array: Host, type: Type) -> Chunk:
    length = len(array)
    if type.kind == "numbers":
        return Chunk(length, np.ascontiguousarray(array, type.dtype))
    if type.kind == "record":
        return Chunk(length, None, [_convert(array[name], child) for name, child in type.items()])
    if type.kind == "regular":
        items = array.reshape(length * type.shape[0], *array.shape[2:])
        return Chunk(length, None, [_convert(items, type.content)])
    if type.kind == "host":
        values = np.ascontiguousarray(array, array.dtype.name)
        return Chunk(length, need("awkward", "awkward").contents.NumpyArray(values))
    padded = np.ascontiguousarray(np.strings.encode(array) if array.dtype.kind == "U" else array)
    counts = np.strings.str_len(padded)
    kept = np.arange(padded.itemsize) < counts[:, None]
    items = padded.view(np.uint8).reshape(kept.shape)[kept]
    return Chunk(length, np.append(0, np.cumsum(counts)), [Chunk(len(items), items)])


def _chunks(cursor: Cursor, rows: range, type: Type) -> Stream:
    member = cursor.member
    if type.kind == "numbers":
        yield from cursor.numbers(rows, type)
    else:
        step = len(rows) if member.is_fortran else rows_per_chunk(member.nbytes, member.rows)
        yield from (_convert(cursor.rows(part), type) for part in split(rows, step))


class Npy(Source):
    def __init__(self, location: Location, request: Request) -> None:
        super().__init__()
        self._member = Member(location.name, location.open)
        self.rows, self.type = self._member.rows, self._member.type
        if not self._member.shape:
            self.scalars = {path for path, _ in _types.leaves(self.type)}

    def unit(self, path: Path) -> Path:
        return ()

    def size(self, path: Path) -> int:
        return self._member.nbytes // max(len(self.type.fields), 1)

    def streams(self, column: Column, rows: range) -> list[Stream]:
        member = self._member
        step = len(rows) if member.is_fortran else rows_per_chunk(member.nbytes, member.rows)
        return [self._stream(part, column.type) for part in split(rows, step)]

    def _stream(self, rows: range, type: Type) -> Stream:
        with closing(Cursor(self._member)) as cursor:
            yield from _chunks(cursor, rows, type)


class Npz(Source):
    """A dot in a name divides fields, and a member `X.offsets` makes lists of `X`."""

    def __init__(self, location: Location, request: Request) -> None:
        super().__init__()
        self._resumes = request.purpose == "iterate"
        self._cursors: dict[tuple[Path, ...], list[Cursor]] = {}
        with location.open() as file, zipfile.ZipFile(file) as archive:
            names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
        self._members = {
            name[:-4]: Member(name, partial(_open_member, location, name))
            for name in names
            if name.endswith(".npy")
        }
        owners = {name.removesuffix(".offsets") for name in self._members if self._is_offsets(name)}
        # For each leaf, the offsets around it from the outside in, and then its own member.
        self._chains: dict[Path, list[str]] = {}
        types = [
            self._add(name, owners)
            for name in self._members
            if name == (owner := name.removesuffix(".offsets")) or owner not in owners
        ]
        others = [name for name in names if not name.endswith(".npy")]
        types += [_types.nested((name,), _types.unreadable("no .npy array")) for name in others]
        self.type = _types.merge(types or [_types.record([])])
        self.scalars = {path for path, x in self._chains.items() if not self._members[x[0]].shape}
        chosen = select(dict.fromkeys(self._chains, ()), request, strict=False)
        lengths = Counter(self.length(path) for path in chosen if path not in self.scalars)
        self.rows = lengths.most_common(1)[0][0] if lengths else 0
        self._check_siblings(chosen)

    def _is_offsets(self, name: str) -> bool:
        owner = name.removesuffix(".offsets")
        return owner != name and any(
            other != name and (other == owner or other.startswith(f"{owner}."))
            for other in self._members
        )

    def _add(self, name: str, owners: set[str]) -> Type:
        parts = name.split(".")
        prefixes = [".".join(parts[: n + 1]) for n in range(len(parts))]
        chain = [f"{prefix}.offsets" for prefix in prefixes if prefix in owners]
        type = self._members[name].type
        if chain and not self._members[name].shape:
            type = _types.unreadable("one number where lists are expected")
        # Dots do not divide where that would make an array a record too.
        if "" in parts or any(prefix in self._members for prefix in prefixes[:-1]):
            if outer := [prefix for prefix in prefixes[:-1] if prefix in owners]:
                type = _types.unreadable(f"a field of {outer[0]!r}, which is itself an array")
            parts, prefixes = [name], [name]
        for part, prefix in zip(reversed(parts), reversed(prefixes), strict=True):
            type = _types.nested((part,), _types.lists(type) if prefix in owners else type)
        for path, _ in _types.leaves(type):
            self._chains[path] = [*chain, name]
            for offsets in chain:
                shape, dtype = self._members[offsets].shape, self._members[offsets].dtype
                if dtype.kind not in "iu" or len(shape) != 1 or not shape[0]:
                    self.errors[path] = FileError(
                        f"{offsets!r} is {dtype.name} {list(shape)}, but offsets are one or more "
                        f"integers in a row; rename it, or pass {exclusion([name])}"
                    )
        return type

    def _check_siblings(self, chosen: list[Path]) -> None:
        firsts: dict[str, str] = {}
        for path in chosen:
            *offsets, name = self._chains[path]
            first = firsts.setdefault(offsets[-1], name) if offsets else name
            if (items := self._members[first].rows) != (own := self._members[name].rows):
                self.errors[path] = FileError(
                    f"{first!r} has {items} items and {name!r} has {own}, though they share "
                    f"{offsets[-1]!r}; pass {exclusion([name])}"
                )

    def length(self, path: Path) -> int:
        chain = self._chains.get(path)
        return self._members[chain[0]].rows - (len(chain) > 1) if chain else self.rows

    def unit(self, path: Path) -> object:
        return self._chains[path][-1] if path in self._chains else path

    def size(self, path: Path) -> int:
        return sum(self._members[name].nbytes for name in self._chains[path])

    def streams(self, column: Column, rows: range) -> list[Stream]:
        return [self._stream(column, rows)]

    def _stream(self, column: Column, rows: range) -> Stream:
        path = column.paths[0]
        chain = self._chains[path]
        cursors = self._cursors.pop(column.paths, None) or [Cursor(self._members[x]) for x in chain]
        own = cursors[-1].member.type
        depth = len(path) - len(next(_types.leaves(own))[0])  # the records that dots make
        if len(chain) > 1:
            for part in split(rows, rows_per_chunk(self.size(path), self.length(path))):
                yield _in_lists(cursors, part, column.type, depth)
        else:
            type = column.type
            for _ in range(depth):
                type = type.content
            for chunk in _chunks(cursors[0], rows, type):
                for _ in range(depth):
                    chunk = Chunk(chunk.length, None, [chunk])
                yield chunk
        if self._resumes and rows.stop < self.length(path):
            self._cursors[column.paths] = cursors
        else:
            for cursor in cursors:
                cursor.close()


def _open_member(location: Location, name: str) -> IO[bytes]:
    """The member keeps the file open for as long as it is itself."""
    with zipfile.ZipFile(location.open() if location.fs else location.path) as archive:
        return archive.open(name)


def _in_lists(cursors: list[Cursor], rows: range, type: Type, depth: int) -> Chunk:
    if depth and type.kind == "record":
        return Chunk(len(rows), None, [_in_lists(cursors, rows, type.content, depth - 1)])
    cursor, *inner = cursors
    if not inner:
        return _convert(cursor.rows(rows), type)
    offsets, name = cursor.items(rows.start, len(rows) + 1), cursor.member.name[:-4]
    if offsets[0] < 0 or (offsets[1:] < offsets[:-1]).any():
        raise FileError(f"{name!r} is negative or decreases, which offsets never do")
    content = inner[0].member
    if (end := int(offsets[-1])) > (length := content.rows - (len(inner) > 1)):
        raise FileError(f"{name!r} reaches {end}, past the {length} items of {content.name[:-4]!r}")
    items = _in_lists(inner, range(int(offsets[0]), end), type.content, depth)
    return Chunk(len(rows), offsets.astype(INT64), [items])
