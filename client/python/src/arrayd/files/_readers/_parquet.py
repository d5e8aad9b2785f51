"""Reads Parquet. Each leaf of each row group can be decoded on a core of its own."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate, islice, pairwise
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .. import _source, _types
from .._locations import Location
from .._source import Column, Request, Stream, overlap, rows_per_chunk
from .._types import Path
from ._arrow import Opener
from ._from_arrow import ArrowSource, Bookmarks, type_of

_TEXT_BYTES = 16  # for each string, at a guess, since a dictionary hides their sizes


class Parquet(ArrowSource):
    def __init__(self, location: Location, request: Request) -> None:
        super().__init__()
        self._open = Opener(location)
        # With a buffer, pages are read as they are needed, and not a row group's all at once.
        self._buffer_size = _source.CHUNK_BYTES if location.fs else 1 << 20
        self._is_strict = request.purpose == "load"
        self._bookmarks = Bookmarks(request)
        self._metadata = None
        reader = self._reader()
        self._metadata, schema = reader.metadata, reader.schema_arrow
        # Some writers leave the file's own count at 0.
        counts = (self._group(n).num_rows for n in range(reader.num_row_groups))
        self._groups = [range(*ends) for ends in pairwise(accumulate(counts, initial=0))]
        self.rows = self._groups[-1].stop if self._groups else 0
        self.describe(schema, request)
        self._leaves = list(_types.leaves(type_of(pa.struct(schema))))
        self._numbers: dict[Path, int] = {}  # of the first leaf at or beneath each path
        for number, (path, _) in enumerate(self._leaves):
            for depth in range(len(path)):
                self._numbers.setdefault(path[: depth + 1], number)
        self._whole = {field.name for field in schema if _is_indivisible(field.type)}

    def unit(self, path: Path) -> Path:
        stored = self.stored_path(path)
        return super().unit(stored[:1] if stored and stored[0] in self._whole else stored)

    def size(self, path: Path) -> int:
        leaves = self._needed([path])
        return sum(self._size(group, leaves) for group in range(len(self._groups)))

    def streams(self, column: Column, rows: range) -> list[Stream]:
        leaves, runs, room = self._needed(column.paths), list[list[int]](), 0
        for group, whole in enumerate(self._groups):
            if overlap(rows, whole):
                if room <= 0:
                    runs.append([])
                    room = _source.CHUNK_BYTES // 8
                runs[-1].append(group)
                room -= self._size(group, leaves)
        return [self._stream(column, leaves, groups, rows) for groups in runs]

    def _needed(self, paths: tuple[Path, ...] | list[Path]) -> list[int]:
        """A leaf that only other files have still needs the lists around it, from a sibling."""
        numbers = set()
        for path in map(self.stored_path, paths):
            if path and path[0] in self._whole:
                numbers |= {n for n, (other, _) in enumerate(self._leaves) if other[0] == path[0]}
            elif known := [path[:n] for n in range(len(path), 0, -1) if path[:n] in self._numbers]:
                numbers.add(self._numbers[known[0]])
        return sorted(numbers)

    def _size(self, group: int, leaves: list[int]) -> int:
        total = 0
        for leaf in leaves:
            stored, type = self._group(group).column(leaf), self._leaves[leaf][1]
            width = _TEXT_BYTES if type.is_text else max(type.dtype.itemsize, 4)
            total += max(stored.num_values * width, stored.total_uncompressed_size)
        return total

    def _group(self, number: int) -> Any:
        assert self._metadata
        return self._metadata.row_group(number)

    def _stream(self, column: Column, leaves: list[int], groups: list[int], rows: range) -> Stream:
        reader = self._reader()
        for group in groups:
            whole, batches = self._groups[group], self._batches(reader, group, leaves)
            for batch in self._bookmarks.read(column.paths, overlap(rows, whole), whole, batches):
                yield self.chunk(batch, column)

    def _batches(self, reader: Any, group: int, leaves: list[int]) -> Iterator[Any]:
        step = rows_per_chunk(self._size(group, leaves), len(self._groups[group]))
        done = 0
        try:
            for batch in reader.iter_batches(step, [group], leaves, use_threads=False):
                yield batch
                done += 1
        except OSError as error:
            if self._is_strict or "checksum" not in str(error):
                raise
            name = ".".join(self._leaves[leaves[0]][0])
            self.notes.append(f"column {name!r} fails its checksum, so its values may be damaged")
            unchecked = self._reader(False).iter_batches(step, [group], leaves, use_threads=False)
            yield from islice(unchecked, done, None)

    def _reader(self, verifies: bool = True) -> Any:
        """Each thread needs its own. Unlike `ParquetFile`, it takes leaves by their numbers."""
        reader = pq.ParquetReader()
        reader.open(
            self._open(),
            metadata=self._metadata,
            buffer_size=self._buffer_size,
            pre_buffer=False,
            page_checksum_verification=verifies,
        )
        return reader


def _is_indivisible(kind: Any) -> bool:
    """Arrow cannot decode a part of a map or of an extension type."""
    if isinstance(kind, pa.BaseExtensionType | pa.MapType):
        return True
    return any(_is_indivisible(kind.field(n).type) for n in range(kind.num_fields))
