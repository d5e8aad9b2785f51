"""Arrow's types and arrays as ours. Awkward's conversion lacks maps, decimals and views."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types as are

from ..._dtypes import INT64, Host
from ..._extras import need
from .. import _from_awkward, _types
from .._source import Column, Request, Source
from .._types import CODES, Chunk, Path, Type

_FLOAT64_DIGITS = 15
_LISTS = (pa.ListType, pa.LargeListType, pa.ListViewType, pa.LargeListViewType, pa.MapType)


class ArrowSource(Source):
    """A file whose rows are decoded into record batches."""

    pads = True

    def describe(self, schema: Any, request: Request) -> None:
        self._is_bare = schema.names == [""] and request.purpose != "load"
        self.type = type_of(pa.struct(schema))
        # Awkward writes what Arrow cannot say, such as the names of records, beside the schema.
        if request.purpose != "load" and (form := _awkward_form(schema)):
            self.type = _from_awkward.type_of(form)
        elif self._is_bare:
            self.type = self.type.content
        self._is_masked = self.type.kind == "option" and not self._is_bare
        self._rounded = dict(_long_decimals(pa.struct(schema), ()))
        if self.type.kind == "record":
            self._add_range_index(schema)

    def stored_path(self, path: Path) -> Path:
        return ("", *path) if self._is_bare else path

    def unit(self, path: Path) -> Path:
        return () if self._is_masked else path

    def chunk(self, batch: Any, column: Column) -> Chunk:
        for path in column.paths:
            if digits := self._rounded.pop(path, None):
                self.notes.append(
                    f"column {'.'.join(path)!r} has decimals of up to {digits} digits, which are "
                    f"read as float64 and so rounded to about {_FLOAT64_DIGITS}"
                )
        if self._is_bare:
            return convert(batch.column(0), column.type)
        if not self._is_masked:
            return _record(batch.schema.names, batch.column, column.type, len(batch))
        # Awkward writes a missing row as a null in every column.
        masks = [mask for mask in map(_valid, batch.columns) if mask is not None]
        valid = np.logical_or.reduce(masks) if len(masks) == batch.num_columns else None
        rows = _record(batch.schema.names, batch.column, column.type.content, len(batch))
        return Chunk(len(batch), valid, [rows])

    def _add_range_index(self, schema: Any) -> None:
        """pandas stores an index of evenly spaced integers as its bounds alone."""
        described = json.loads((schema.metadata or {}).get(b"pandas", "{}"))
        for index in described.get("index_columns", ()):
            if not isinstance(index, dict) or index.get("name") is None:
                continue
            name, values = str(index["name"]), range(index["start"], index["stop"], index["step"])
            if len(values) == self.rows and name not in self.type.fields:
                self.implied[name] = partial(_range_chunk, values)
                fields = [*self.type.items(), (name, _types.numbers(INT64))]
                self.type = _types.with_fields(self.type, fields)


def _range_chunk(values: range, rows: range) -> Chunk:
    return Chunk(len(rows), np.arange(rows.start, rows.stop) * values.step + values.start)


def _awkward_form(schema: Any) -> Any:
    keys = {*(schema.metadata or ())}
    extensions = {getattr(kind, "extension_name", "") for kind in schema.types}
    if (
        keys.isdisjoint([b"awkward_array_metadata", b"ak:parameters"])
        and "awkward" not in extensions
    ):
        return None
    restore = need("awkward._connect.pyarrow", "awkward").convert_native_arrow_table_to_awkward
    empty = restore(pa.Table.from_batches([], schema))
    return need("awkward", "awkward").from_arrow_schema(empty.schema)


def _long_decimals(kind: Any, path: Path) -> Iterator[tuple[Path, int]]:
    if are.is_decimal(kind) and kind.precision > _FLOAT64_DIGITS and not _is_whole(kind):
        yield path, kind.precision
    for field in map(kind.field, range(kind.num_fields)):
        yield from _long_decimals(field.type, (*path, field.name) if are.is_struct(kind) else path)


def _is_whole(decimal: Any) -> bool:
    return bool(decimal.scale == 0 and decimal.precision <= 18)


def _field_type(field: Any) -> Type:
    inner = type_of(field.type)
    return _types.option(inner) if field.nullable and inner.kind != "host" else inner


def type_of(kind: Any) -> Type:
    if isinstance(kind, pa.BaseExtensionType):
        return type_of(kind.storage_type)
    if are.is_run_end_encoded(kind):
        return type_of(kind.value_type)
    if are.is_dictionary(kind):
        values = type_of(kind.value_type)
        return Type("category", (values,)) if values.is_text or not values.children else values
    if are.is_struct(kind):
        return _types.record([(field.name, _field_type(field)) for field in kind])
    if isinstance(kind, _LISTS):
        return _types.lists(_field_type(kind.field(0)))
    if are.is_fixed_size_list(kind):
        return _types.regular(_field_type(kind.field(0)), kind.list_size)
    if are.is_decimal(kind):
        return _types.numbers(INT64 if _is_whole(kind) else np.float64)
    if are.is_fixed_size_binary(kind):
        return _types.text(False, kind.byte_width)
    if _is_bytes(kind):
        return _types.text("string" in str(kind))
    if are.is_null(kind):
        return _types.UNKNOWN
    if are.is_union(kind):
        table = need("awkward", "awkward").from_arrow_schema(pa.schema([("x", kind)]))
        return Type("host", form=table.content("x"))
    dtype = _dtype(kind)
    return _types.numbers(dtype) if dtype else _types.unreadable(str(kind))


def _is_bytes(kind: Any) -> bool:
    return str(kind).removeprefix("large_").removesuffix("_view") in ("string", "binary")


def _dtype(kind: Any) -> str | None:
    """As in Awkward: a time with a zone is in UTC, and a time of day is on 1 January 1970."""
    if are.is_boolean(kind) or are.is_integer(kind):
        return str(kind)
    if are.is_floating(kind):
        return f"float{kind.bit_width}"
    if are.is_date(kind):
        return "M8[D]" if are.is_date32(kind) else "M8[ms]"
    if are.is_timestamp(kind) or are.is_time(kind):
        return f"M8[{kind.unit}]"
    return f"m8[{kind.unit}]" if are.is_duration(kind) else None


def convert(array: Any, type: Type) -> Chunk:
    """`type` may be wider than the array's own, and may have more fields or fewer."""
    length, kind = len(array), array.type
    if type.kind == "host" and length and not are.is_null(kind):
        whole = need("awkward", "awkward").from_arrow(pa.concat_arrays([array]), highlevel=False)
        return Chunk(length, whole.to_packed())
    if isinstance(array, pa.ExtensionArray):
        return convert(array.storage, type)
    if are.is_run_end_encoded(kind):
        return convert(need("pyarrow.compute", "arrow").run_end_decode(array), type)
    if not length or are.is_null(kind) or type.kind == "unknown":
        return _types.blank(type, length)
    if are.is_dictionary(kind):
        keeps_codes = (type.content if type.kind == "option" else type).kind == "category"
        if not keeps_codes or array.dictionary.null_count:
            return convert(array.dictionary_decode(), type)
    if type.kind == "option":
        return Chunk(length, _valid(array), [convert(array, type.content)])
    if type.kind == "record":
        return _record([field.name for field in kind], array.field, type, length)
    if type.kind == "category":
        return _category(array if are.is_dictionary(kind) else array.dictionary_encode(), type)
    if type.kind == "numbers":
        return Chunk(length, _numbers(array).astype(type.dtype, copy=False))
    if type.kind == "list":
        return _lists(array, type)
    start, count = array.offset * type.shape[0], length * type.shape[0]
    if type.is_text:
        return Chunk(length, None, [Chunk(count, _buffer(array, 1, np.uint8, start, count))])
    return Chunk(length, None, [convert(array.values.slice(start, count), type.content)])


def _record(names: list[str], field: Callable[[int], Any], type: Type, length: int) -> Chunk:
    children = [
        convert(field(names.index(name)), child) if name in names else _types.blank(child, length)
        for name, child in type.items()
    ]
    return Chunk(length, None, children)


def _category(array: Any, type: Type) -> Chunk:
    if not len(array.dictionary):
        return _types.blank(type, len(array))
    codes = _numbers(array.indices).astype(CODES, copy=False)
    if (valid := _valid(array)) is not None:
        codes = codes * valid
    return Chunk(len(array), codes, [convert(array.dictionary, type.content)])


def _lists(array: Any, type: Type) -> Chunk:
    kind, length = array.type, len(array)
    if are.is_string_view(kind) or are.is_binary_view(kind):
        return _lists(array.cast(pa.large_binary()), type)
    if isinstance(kind, pa.ListViewType | pa.LargeListViewType):
        offsets = np.zeros(length + 1, INT64)
        np.cumsum(array.value_lengths().fill_null(0).to_numpy(), out=offsets[1:])
        return Chunk(length, offsets, [convert(array.flatten(), type.content)])
    is_large = are.is_large_list(kind) or are.is_large_string(kind) or are.is_large_binary(kind)
    offsets = _buffer(array, 1, INT64 if is_large else np.int32, array.offset, length + 1)
    start, count = int(offsets[0]), int(offsets[-1] - offsets[0])
    if type.is_text:
        return Chunk(length, offsets, [Chunk(count, _buffer(array, 2, np.uint8, start, count))])
    return Chunk(length, offsets, [convert(array.values.slice(start, count), type.content)])


def _numbers(array: Any) -> Host:
    kind = array.type
    if are.is_boolean(kind):
        return _bits(array, 1)
    if are.is_decimal(kind):  # through text, since Arrow's own cast is not to the nearest float
        wanted = pa.int64() if _is_whole(kind) else pa.float64()
        return _numbers(array.cast(pa.string()).cast(wanted))
    dtype = np.dtype(_dtype(kind))
    stored = dtype if kind.byte_width == dtype.itemsize else np.int32
    return _buffer(array, 1, stored, array.offset, len(array)).astype(dtype, copy=False)


def _valid(array: Any) -> Host | None:
    if not array.null_count:
        return None
    return _bits(array, 0) if array.buffers()[0] else np.zeros(len(array), bool)


def _bits(array: Any, number: int) -> Host:
    first, skipped = divmod(array.offset, 8)
    packed = _buffer(array, number, np.uint8, first, (skipped + len(array) + 7) // 8)
    return np.unpackbits(packed, bitorder="little")[skipped:][: len(array)].view(bool)


def _buffer(array: Any, number: int, dtype: Any, start: int, count: int) -> Host:
    if not count:
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[number], dtype, count, start * np.dtype(dtype).itemsize)


class Bookmarks:
    """Where reads stopped in batches that cannot be skipped, so that `iterate` decodes them once."""

    def __init__(self, request: Request) -> None:
        self._is_useful = request.purpose == "iterate"
        self._marks: dict[object, tuple[int, Any, Iterator[Any]]] = {}

    def read(self, key: object, rows: range, whole: range, batches: Iterator[Any]) -> Iterator[Any]:
        """The `rows` of the `batches`, which hold the rows `whole`."""
        position, batch = whole.start, None
        if (mark := self._marks.pop((key, whole), None)) and mark[0] <= rows.start:
            position, batch, batches = mark
        while batch is not None or (batch := next(batches, None)) is not None:
            end = position + len(batch)
            if end > rows.start:
                yield batch[max(rows.start - position, 0) : rows.stop - position]
            if end >= rows.stop:
                if self._is_useful and rows.stop < whole.stop:
                    self._marks[key, whole] = position, batch, batches
                return
            position, batch = end, None
