"""Appends chunks to private arrays on the daemon, one for each buffer of a column."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .. import _dtypes
from .._dtypes import BOOL, INT64, DType, Host
from .._graph import _memory, _run
from .._graph._node import Node
from .._graph._session import Session
from .._wire._private_names import Binding
from .._wire._transfer import LARGE
from . import _from_awkward, _source, _types
from ._types import CODES, Chunk, Path, Type

# The way from the table's type to one within it: a name for a field, and None for a content.
Place = tuple[str | None, ...]

_NO_OFFSETS = np.empty(0, INT64)


def path_of(place: Place) -> Path:
    return tuple(step for step in place if step is not None)


class Stored(NamedTuple):
    """What one level of a type holds."""

    data: Any  # as in a chunk, but a node
    items: int  # the length of its content
    checksum: int  # of its lists' lengths
    is_shared: bool  # whether another column was to bring the data


class _Buffer:
    """Unless its length is known, it is uploaded in pieces, which the daemon then joins."""

    def __init__(self, session: Session, dtype: DType, shape: tuple[int, ...], length: int | None):
        self._session, self._shape, self._length = session, shape, length
        self._dtype = INT64 if dtype.kind in "mM" else dtype
        self._pieces: list[Node] = []
        self._waiting: list[Host] = []
        self._waiting_bytes = self._written = 0

    def append(self, values: Host) -> None:
        least = min(LARGE, _source.CHUNK_BYTES)
        if values.nbytes >= least:  # which is not worth copying to join the others
            self._flush()
        if values.size:
            self._waiting.append(values.reshape(-1).view(self._dtype))
            self._waiting_bytes += values.nbytes
        if self._waiting_bytes >= least:
            self._flush()

    def assign(self, row: int, at: list[Any], values: Host) -> None:
        """Fills a part of the rows from `row` on, in place of appending them."""
        self._flush()
        first = {key: bound + row for key, bound in at[0].items()}
        name, value = _name(self._whole()), values.view(self._dtype)
        literal = _dtypes.to_literal(value)
        _run.request("assign", self._session, x=name, at=[first, *at[1:]], value=literal, out=name)
        self._written += values.size

    def _whole(self) -> Node:
        assert self._length is not None
        if not self._pieces:
            shape = (self._length, *self._shape)
            self._pieces.append(_memory.allocate(self._session, self._dtype, shape))
        return self._pieces[0]

    def _take(self) -> Host:
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if len(waiting) == 1:
            return waiting[0]
        return np.concatenate([np.empty(0, self._dtype), *waiting])

    def _flush(self) -> None:
        if not self._waiting:
            return
        values = self._take()
        if self._length is None:
            shape = (len(values) // math.prod(self._shape), *self._shape)
            self._pieces.append(_memory.allocate(self._session, self._dtype, shape))
            self._session.transfers.write(_name(self._pieces[-1]), 0, values)
        else:
            self._session.transfers.write(_name(self._whole()), self._written, values)
        self._written += len(values)

    def finish(self, length: int) -> Node:
        if not self._pieces:  # a small one then travels only if it is used
            return _memory.upload(self._session, self._take().reshape(length, *self._shape))
        self._flush()
        pieces, self._pieces = self._pieces, []
        if len(pieces) == 1:
            return pieces[0]
        node = Node(self._session, self._dtype, (length, *self._shape))
        binding = Binding(self._session.channel.names)
        _run.request("concat", self._session, arrays=pieces, out=binding.name)
        node.binding = binding
        return node


def _name(node: Node) -> str:
    assert node.binding
    return node.binding.name


class Writer:
    """Takes the chunks of one level of a type, and has a writer for each level beneath.

    `claims` says whether this column is the one to bring a level that columns share. `lengths` has
    those of the levels within lists, if an earlier attempt has learnt them.
    """

    def __init__(
        self,
        session: Session,
        type: Type,
        place: Place,
        length: int | None,
        claims: Callable[[Place], bool],
        lengths: dict[Place, int],
    ) -> None:
        self._type, self._place, self.length, self._checksum = type, place, 0, 0
        self._parts: list[Any] = []  # on the host: the layouts, or the latest dictionary
        self._has_nulls = False
        self._scratch = _NO_OFFSETS
        self._buffer: _Buffer | None = None
        length = lengths.get(place) if length is None else length
        if type.kind == "numbers":
            self._buffer = _Buffer(session, type.dtype, type.shape, length)
        elif type.kind == "category":
            self._buffer = _Buffer(session, CODES, (), length)
        elif type.kind == "option" and claims(place):
            self._buffer = _Buffer(session, BOOL, (), length)
        elif type.kind == "list" and claims(place):
            self._buffer = _Buffer(session, INT64, (), None if length is None else length + 1)
        if type.kind in ("list", "category"):
            length = None
        elif type.kind == "regular" and length is not None:
            length *= type.shape[0]
        self._children = [
            Writer(session, child, (*place, step), length, claims, lengths)
            for step, child in zip(type.fields or [None], type.children, strict=False)
        ]

    def append(self, chunk: Chunk) -> None:
        kind, children = self._type.kind, chunk.children
        if kind == "host":
            self._parts.append(chunk.data)
        elif kind == "list" and chunk.counts is not None:
            self._checksum = zlib.crc32(chunk.counts, self._checksum)
        if (buffer := self._buffer) is None:
            pass
        elif kind == "list":
            self._append_offsets(buffer, chunk)
        elif kind == "option":
            self._append_mask(buffer, chunk)
        elif kind == "category":
            if self._parts and _are_equal(self._parts[0], children[0]):
                start, children = self._children[0].length - children[0].length, ()
            else:
                start, self._parts = self._children[0].length, [children[0]]
            buffer.append(chunk.data + start if start else chunk.data)
        elif chunk.at:
            buffer.assign(self.length, chunk.at, chunk.data)
        else:
            buffer.append(chunk.data)
        self.length += chunk.length
        for writer, child in zip(self._children, children, strict=False):
            writer.append(child)

    def _append_offsets(self, buffer: _Buffer, chunk: Chunk) -> None:
        if not chunk.length:
            return
        offsets = chunk.data[1:] if self.length else chunk.data
        shift = self._children[0].length - int(chunk.data[0])
        if len(offsets) * INT64.itemsize < LARGE:
            buffer.append(np.add(offsets, shift, dtype=INT64))
            return
        # So many are uploaded at once, and new memory for each chunk would cost more than adding.
        if len(self._scratch) < len(offsets):
            self._scratch = np.empty(len(offsets), INT64)
        buffer.append(np.add(offsets, shift, out=self._scratch[: len(offsets)], dtype=INT64))

    def _append_mask(self, buffer: _Buffer, chunk: Chunk) -> None:
        """Most columns that allow nulls have none, and then need no mask."""
        if chunk.data is not None and not self._has_nulls:
            self._has_nulls = True
            for rows in _source.split(range(self.length), _source.CHUNK_BYTES):
                buffer.append(np.ones(len(rows), bool))
        if self._has_nulls:
            buffer.append(np.ones(chunk.length, bool) if chunk.data is None else chunk.data)

    def levels(self) -> Iterator[Writer]:
        yield self
        for child in self._children:
            yield from child.levels()

    def lengths(self) -> dict[Place, int]:
        return {level._place: level.length for level in self.levels()}

    def finish(self) -> dict[Place, Stored]:
        levels = [x for x in self.levels() if x._type.kind not in ("record", "regular", "unknown")]
        return {level._place: level._finish() for level in levels}

    def _finish(self) -> Stored:
        kind, data = self._type.kind, None
        if kind == "host":
            data = _from_awkward.join(self._parts or [_types.blank(self._type, 0).data])
        elif self._buffer and (kind != "option" or self._has_nulls):
            if kind == "list" and not self.length:
                self._buffer.append(np.zeros(1, INT64))
            data = self._buffer.finish(self.length + (kind == "list"))
        items = self._children[0].length if self._children else 0
        return Stored(data, items, self._checksum, kind != "host" and not self._buffer)


def _are_equal(a: Chunk, b: Chunk) -> bool:
    """Bit for bit, since 0.0 and -0.0 are different values."""
    ours, theirs = (b"" if x.data is None else x.data.tobytes() for x in (a, b))
    return a.length == b.length and ours == theirs and all(map(_are_equal, a.children, b.children))
