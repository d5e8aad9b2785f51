"""One table over several files: its type, its chosen columns, and their streams of chunks."""

from __future__ import annotations

import os
import re
import sys
import warnings
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from . import _source, _types
from ._formats import Format
from ._locations import Location
from ._select import quoted, select
from ._source import Column, FileError, FileWarning, Request, Source, Stream, overlap, split
from ._types import CODES, Chunk, Path, Type

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_OPENED_AT_ONCE = 16


class _File(NamedTuple):
    location: Location
    source: Source


class Dataset:
    def __init__(
        self, kind: Format, locations: list[Location], request: Request, keys: dict[str, Type]
    ) -> None:
        """`keys` are the partitions' columns."""
        self.kind, self.request, self._keys = kind, request, keys
        self.name = locations[0].folder or locations[0].name
        if kind.is_text or len(locations) == 1:  # parsing takes every core as it is
            self._files = [self._open(location) for location in locations]
        else:
            with ThreadPoolExecutor(_OPENED_AT_ONCE, "arrayd-open") as pool:
                self._files = list(pool.map(self._open, locations))
        self.first = self._files[0].source
        self.rows = sum(source.rows for _, source in self._files)
        types = {location.name: source.type for location, source in self._files}
        whole = _types.unify(types, self.first.pads)
        if whole.kind == "unreadable":
            raise FileError(f"{self.name}: it cannot be read: {whole.problem}")
        self.leaves = dict(_types.leaves(whole))
        try:
            chosen = select({path: self.first.aliases(path) for path in self.leaves}, request)
        except FileError as error:
            raise FileError(f"{self.name}: {error}") from None
        self.type = _types.project(whole, chosen)
        self.errors = {path: cause for path in chosen if (cause := self._error(path))}
        units: dict[Hashable, list[Path]] = {}
        for path in chosen:
            if path not in self.errors:
                is_stored = _stores(self.first, (path,))
                key = is_stored, self.first.unit(path) if is_stored else path
                units.setdefault(key, []).append(path)
        self.units = [tuple(paths) for paths in units.values()]

    def _open(self, location: Location) -> _File:
        with self.kind.blame(location):
            location.check()
            source: Source = self.kind.source_class()(location, self.request)
        source.type = _types.distinct(source.type, source.renaming)
        for key, type in self._keys.items():
            if source.type.kind == "record" and key not in source.type.fields:
                source.implied[key] = partial(_constant, type, location.partition.get(key))
                source.type = _types.with_fields(source.type, [*source.type.items(), (key, type)])
        return _File(location, source)

    def _error(self, path: Path) -> str | None:
        """Why the leaf cannot be read, if that is known before it is tried."""
        column = f"column {quoted(self.name_of(path))}" if path else "it"
        if problem := self.leaves[path].problem:
            return f"{self.name}: {column} cannot be read: {problem}"
        for location, source in self._files:
            if error := source.errors.get(path):
                return f"{location.name}: {error}"
            if self.request.purpose == "load" and len(self._files) == 1:
                continue  # where each array keeps its own shape
            if path in source.scalars:
                return f"{location.name}: {column} is a single value, and has no rows"
            if (length := source.length(path)) != source.rows:
                return (
                    f"{location.name}: {column} has {length} rows, and others have {source.rows}; "
                    "read it apart from them, with --columns"
                )
        return None

    def name_of(self, path: Path) -> str:
        """As --columns and --exclude take it."""
        return self.first.name_of(path)

    def column(self, paths: tuple[Path, ...]) -> Column:
        return Column(paths, _types.project(self.type, paths))

    def length(self, paths: tuple[Path, ...]) -> int:
        return sum(source.length(paths[0]) for _, source in self._files)

    def size(self, paths: tuple[Path, ...]) -> int:
        total = 0
        for location, source in self._files:
            with self.kind.blame(location, self.name_of(paths[0])):
                total += source.size(paths[0]) if _stores(source, paths) else 4 * source.rows
        return total

    def streams(self, column: Column, rows: range) -> list[Stream]:
        streams, start = list[Stream](), 0
        for location, source in self._files:
            whole = range(start, start + source.length(column.paths[0]))
            if part := overlap(rows, whole):
                own = range(part.start - start, part.stop - start)
                with self.kind.blame(location, self.name_of(column.paths[0])):
                    location.check()
                    is_stored = _stores(source, column.paths)
                    found = (
                        source.streams(column, own) if is_stored else [_made(source, column, own)]
                    )
                streams += [self._blamed(stream, location, column) for stream in found]
            start = whole.stop
        return streams

    def _blamed(self, stream: Stream, location: Location, column: Column) -> Stream:
        with self.kind.blame(location, self.name_of(column.paths[0])):
            for chunk in stream:
                location.check()
                yield chunk

    @property
    def is_local(self) -> bool:
        return not any(location.fs for location, _ in self._files)

    def warn(self) -> None:
        """Gives the readers' warnings, in the name of the first caller outside this package."""
        for location, source in self._files:
            while source.notes:
                frame, level = sys._getframe(), 1
                while frame.f_code.co_filename.startswith(_PACKAGE) and frame.f_back:
                    frame, level = frame.f_back, level + 1
                warnings.warn(f"{location.name}: {source.notes.pop(0)}", FileWarning, level)


def _stores(source: Source, paths: tuple[Path, ...]) -> bool:
    if not paths[0] or source.type.kind != "record":
        return True
    return any(path[0] in source.type.fields and path[0] not in source.implied for path in paths)


def _made(source: Source, column: Column, rows: range) -> Stream:
    """A column that the file implies, or else lacks."""
    make = source.implied.get(column.paths[0][0])
    for part in split(rows, max(_source.CHUNK_BYTES // 8, 1)):
        if make and (values := make(part)):
            if column.type.content.kind == "option":
                values = Chunk(len(part), None, [values])
            yield Chunk(len(part), None, [values])
        else:
            yield _types.blank(column.type, len(part))


def partition_keys(locations: list[Location]) -> dict[str, Type]:
    """As in PyArrow, a key is an integer if all its values are, and otherwise text."""
    keys = {}
    for key in dict.fromkeys(key for location in locations for key in location.partition):
        values = [location.partition.get(key) for location in locations]
        given = [value for value in values if value is not None]
        if all(re.fullmatch(r"-?[0-9]{1,10}", x) and abs(int(x)) < 2**31 for x in given):
            type = _types.numbers(np.int32)
        else:
            type = Type("category", (_types.text(),))
        keys[key] = type if len(given) == len(values) else _types.option(type)
    return keys


def _constant(type: Type, value: str | None, rows: range) -> Chunk | None:
    if value is None:
        return None
    if (type.content if type.kind == "option" else type).kind == "numbers":
        return Chunk(len(rows), np.full(len(rows), int(value), np.int32))
    text = np.frombuffer(os.fsencode(value), np.uint8)
    dictionary = Chunk(1, np.array([0, len(text)]), [Chunk(len(text), text)])
    return Chunk(len(rows), np.zeros(len(rows), CODES), [dictionary])
