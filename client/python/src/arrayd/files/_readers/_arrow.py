"""Reads Arrow's IPC files, which Feather files are, and its streams."""

from __future__ import annotations

import mmap
import weakref
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

import pyarrow as pa

from .. import _source
from .._locations import Location
from .._source import Column, FileError, Request, Stream, overlap, rows_per_chunk
from .._types import Path
from ._from_arrow import ArrowSource, Bookmarks


class Opener:
    """Opens a file for Arrow. A local one has one descriptor, and that only while it is read."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._shared: weakref.ref[Any] | None = None

    def __call__(self) -> Any:
        if self._location.fs:
            file = self._location.fs.open(self._location.path, "rb", cache_type="none")
            return pa.PythonFile(file, "r")
        if (file := self._shared and self._shared()) is None:
            file = pa.OSFile(self._location.path)
            self._shared = weakref.ref(file)
        return file


class Ipc(ArrowSource):
    def __init__(self, location: Location, request: Request) -> None:
        super().__init__()
        self._location, self._bookmarks = location, Bookmarks(request)
        with location.open() as file:
            magic = file.read(6)
        if magic.startswith(b"FEA1"):
            raise FileError("it is Feather version 1; save it again as version 2")
        self._is_stream = magic != b"ARROW1"
        self._is_mapped = not location.fs
        reader, mapped = self._reader(None)
        self._names: list[str] = reader.schema.names
        counts, self._widths = self._survey(reader, mapped)
        self._batches = [range(*ends) for ends in pairwise(accumulate(counts, initial=0))]
        self.rows = sum(counts)
        self.describe(reader.schema, request)

    def _survey(self, reader: Any, mapped: mmap.mmap | None) -> tuple[list[int], list[float]]:
        """The rows of each batch, and each field's bytes for a row of the first."""
        batches = filter(len, self._each(reader, mapped, None))
        if (first := next(batches, None)) is None:
            return [], [0] * len(self._names)
        widths = [array.get_total_buffer_size() / len(first) for array in first.columns]
        if mapped and not _lies_in(first, pa.py_buffer(mapped)):
            self._is_mapped = False  # it is compressed
        narrowest = sorted(range(len(widths)), key=widths.__getitem__)[:1]
        return [len(batch) for batch in self._each(*self._reader(narrowest), None)], widths

    def unit(self, path: Path) -> Path:
        return super().unit(path if self._is_mapped else self.stored_path(path)[:1])

    def size(self, path: Path) -> int:
        return int(self.rows * sum(self._widths[field] for field in self._fields([path])))

    def streams(self, column: Column, rows: range) -> list[Stream]:
        fields = self._fields(column.paths) or [0]
        if self._is_stream:
            return [self._stream(column, fields, None, rows)]
        width = sum(self._widths[field] for field in fields)
        runs, room = list[list[int]](), 0.0
        for number, whole in enumerate(self._batches):
            if overlap(rows, whole):
                if room <= 0:
                    runs.append([])
                    room = _source.CHUNK_BYTES
                runs[-1].append(number)
                room -= width * len(whole)
        return [self._stream(column, fields, run, rows) for run in runs]

    def _fields(self, paths: tuple[Path, ...] | list[Path]) -> list[int]:
        wanted = {self.stored_path(path)[:1] for path in paths}
        return [number for number, name in enumerate(self._names) if (name,) in wanted]

    def _stream(
        self, column: Column, fields: list[int], run: list[int] | None, rows: range
    ) -> Stream:
        whole = range(self.rows)
        if run:
            whole = range(self._batches[run[0]].start, self._batches[run[-1]].stop)
        pieces = self._pieces(fields, run)
        for piece in self._bookmarks.read(column.paths, overlap(rows, whole), whole, pieces):
            piece.validate(full=True)  # Arrow would follow damaged offsets anywhere
            chunk = self.chunk(piece, column)
            yield chunk.copy() if self._is_mapped else chunk

    def _pieces(self, fields: list[int], run: list[int] | None) -> Iterator[Any]:
        reader, mapped = self._reader(fields)
        for batch in self._each(reader, mapped, run):
            batch.validate()
            chosen = batch.select(fields) if mapped else batch
            step = rows_per_chunk(chosen.get_total_buffer_size(), len(chosen))
            for start in range(0, len(chosen), step):
                yield chosen.slice(start, step)
                _unmap_pages(mapped)

    def _each(self, reader: Any, mapped: mmap.mmap | None, run: list[int] | None) -> Iterator[Any]:
        if not self._is_stream:
            reader = map(reader.get_batch, run or range(reader.num_record_batches))
        for batch in reader:
            yield batch
            _unmap_pages(mapped)

    def _reader(self, fields: list[int] | None) -> tuple[Any, mmap.mmap | None]:
        opener = pa.ipc.open_stream if self._is_stream else pa.ipc.open_file
        if self._is_mapped:  # where asking for only some fields would make Arrow copy them
            with self._location.open() as file:
                mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
            return opener(pa.py_buffer(mapped)), mapped
        options = pa.ipc.IpcReadOptions(use_threads=fields is None, included_fields=fields)
        return opener(Opener(self._location)(), options=options), None


def _lies_in(batch: Any, file: Any) -> bool:
    buffers = (buffer for array in batch.columns for buffer in array.buffers() if buffer)
    return all(0 <= buffer.address - file.address < file.size for buffer in buffers if buffer.size)


def _unmap_pages(mapped: mmap.mmap | None) -> None:
    """Mapping spares reading a huge batch whole, but its pages would stay resident."""
    if mapped:
        mapped.madvise(mmap.MADV_DONTNEED)
