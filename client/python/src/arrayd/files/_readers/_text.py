"""Reads CSV and JSON Lines. Their types depend on every row, so they are parsed when opened."""

from __future__ import annotations

import contextlib
import lzma
import mmap
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import IO, Any

import numpy as np
import pyarrow as pa

from ... import _progress
from .. import _csv, _source, _types
from .._formats import CODECS, extension
from .._locations import Location
from .._select import Aliases, select
from .._source import Column, FileError, Request, Restart, Source, Stream, overlap
from .._types import Chunk, Path, Type
from . import _jsonl
from ._from_arrow import convert, type_of

_MOST_JOINED = 8


class _Spool:
    """Keeps parsed tables until their columns are used: some in memory, and the rest on disk."""

    def __init__(self) -> None:
        self._room = 2 * _source.cores() * _source.CHUNK_BYTES
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def put(self, table: Any) -> Any:
        with self._lock:
            if (size := table.get_total_buffer_size()) <= self._room:
                self._room -= size
                return table
            try:
                return self._write(table)
            except OSError as error:
                raise FileError(
                    f"its parsed rows do not fit in {tempfile.gettempdir()} ({error}); "
                    "set TMPDIR to another folder, or read fewer --columns"
                ) from None

    def _write(self, table: Any) -> range:
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        start = self._file.seek(-self._file.tell() % mmap.ALLOCATIONGRANULARITY, 1)
        with pa.ipc.new_stream(self._file, table.schema) as writer:
            writer.write_table(table)
        return range(start, self._file.tell())

    def get(self, entry: Any) -> Any:
        if not isinstance(entry, range):
            return entry
        assert self._file
        mapped = mmap.mmap(self._file.fileno(), len(entry), prot=mmap.PROT_READ, offset=entry.start)
        return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()


class _Text(Source):
    pads = True

    def __init__(self, location: Location, request: Request) -> None:
        super().__init__()
        self._location, self._progress = location, request.progress
        # The files of one `read` share the memory; those of `iterate` come and go.
        shared = {} if request.purpose == "iterate" else request.shared
        self._spool: _Spool = shared.setdefault(_Spool, _Spool())
        self._tables: list[tuple[range, Any]] = []
        self._sizes: dict[str, int] = {}

    def _open(self, files: contextlib.ExitStack) -> Any:
        location, codec = self._location, CODECS.get(extension(self._location.name))
        file = files.enter_context(location.open() if location.fs else pa.OSFile(location.path))
        if codec == "xz":  # which Arrow lacks
            file, codec = lzma.open(file), None  # noqa: SIM115
        return pa.input_stream(file, compression=codec)

    def _keep(self, tables: Iterable[Any]) -> None:
        self._tables, self._sizes, self.rows = [], {}, 0
        with _progress.bar("parsing", self._progress, unit=" rows") as advance:
            for table in filter(len, tables):
                rows = range(self.rows, self.rows + len(table))
                self._tables.append((rows, self._spool.put(table)))
                for name, array in zip(table.schema.names, table.columns, strict=True):
                    self._sizes[name] = self._sizes.get(name, 0) + array.get_total_buffer_size()
                self.rows = rows.stop
                advance(len(table))

    def size(self, path: Path) -> int:
        return self._sizes.get(path[0], 0) if path else 0

    def streams(self, column: Column, rows: range) -> list[Stream]:
        tables = [(whole, entry) for whole, entry in self._tables if overlap(rows, whole)]
        # Tables share a stream, but few enough that their mappings' descriptors do not run out.
        step = _source.rows_per_chunk(2 * self.size(column.paths[0]), len(self._tables))
        step = min(step, _MOST_JOINED)
        runs = _source.split(range(len(tables)), step)
        return [self._stream(column.type, tables[run.start : run.stop], rows) for run in runs]

    def _stream(self, type: Type, tables: list[tuple[range, Any]], rows: range) -> Stream:
        arrays: list[Any] = []
        for whole, entry in tables:
            part = overlap(rows, whole)
            table = self._spool.get(entry).slice(part.start - whole.start, len(part))
            has_it = type.fields and type.fields[0] in table.schema.names
            arrays += table.column(type.fields[0]).chunks if has_it else [pa.nulls(len(part))]
        # Joined here, they spare the one thread that uploads, and let go of the spool's pages.
        joined = [pa.concat_arrays(list(run)) for _, run in groupby(arrays, lambda x: x.type)]
        del arrays, table
        for array in joined:
            yield Chunk(len(array), None, [convert(array, child) for child in type.children])


class Csv(_Text):
    def __init__(self, location: Location, request: Request) -> None:
        super().__init__(location, request)
        with contextlib.ExitStack() as files:
            reader = _csv.Reader(partial(self._open, files), request.options)
            names, self.renaming = reader.names, reader.renaming
            self._unnamed = {(names[place],) for place in reader.unnamed}
            columns: Aliases = {(name,): self.aliases((name,)) for name in names}
            chosen = set(select(columns, request, strict=False))
            self._types: dict[str, Type] = {}
            places = [n for n, name in enumerate(names) if (name,) in chosen]
            while True:
                with contextlib.suppress(Restart):
                    self._keep(self._named(reader.tables(places), [names[n] for n in places]))
                    break
        for name, dtype in request.options.dtype.items():
            # Arrow has no bfloat16, and not every Arrow can parse float16.
            if (type := self._types.get(name)) and type.content.kind == "numbers":
                self._types[name] = type.around(replace(type.content, dtype=np.dtype(dtype)))
        self.errors = {(names[place],): error for place, error in reader.problems.items()}
        self.notes += reader.notes
        self.type = _types.record([(x, self._types.get(x, _types.UNKNOWN)) for x in names])

    def _named(self, tables: Iterable[Any], names: list[str]) -> Iterator[Any]:
        """The last table has the final types."""
        for table in tables:
            yield table.rename_columns(names)
        types = (_types.option(type_of(kind)) for kind in table.schema.types)
        self._types = dict(zip(names, types, strict=True))

    def aliases(self, path: Path) -> list[str]:
        return [""] if path in self._unnamed else []


class JsonLines(_Text):
    def __init__(self, location: Location, request: Request) -> None:
        super().__init__(location, request)
        with contextlib.ExitStack() as files:
            reader = _jsonl.Reader(partial(self._open, files))
            while True:
                with contextlib.suppress(Restart):
                    self._keep(self._chosen(reader.tables(), request))
                    break
        self.type = reader.type

    def _chosen(self, tables: Iterable[Any], request: Request) -> Iterator[Any]:
        for table in tables:
            leaves = _types.leaves(type_of(pa.struct(table.schema)))
            chosen = select({path: () for path, _ in leaves}, request, strict=False)
            yield table.select(list(dict.fromkeys(path[0] for path in chosen if path)))
