"""Awkward's forms and layouts as our types and chunks."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._extras import need
from . import _types
from ._types import Chunk, Type


def type_of(form: Any) -> Type:
    parameters = dict(form.parameters) or None
    if form.is_unknown:
        return _types.UNKNOWN
    if form.is_numpy:
        if form.primitive.startswith("complex"):
            return Type("host", form=form)
        return replace(_types.numbers(form.primitive, form.inner_shape), parameters=parameters)
    if form.is_union:
        return Type("host", form=form)
    if form.is_record:
        fields = list(zip(form.fields, map(type_of, form.contents), strict=True))
        return replace(_types.record(fields), is_tuple=form.is_tuple, parameters=parameters)
    content = type_of(form.content)
    if form.parameter("__array__") == "categorical":
        parameters = None
        if content.is_text or content.kind == "numbers":
            content = Type("category", (content,))
    if form.is_option:
        return Type("option", (content,), parameters=parameters)
    if form.is_indexed:
        return content
    outer = _types.regular(content, form.size) if form.is_regular else _types.lists(content)
    return replace(outer, parameters=parameters)


def convert(layout: Any, type: Type, absent: int = 0) -> Chunk:
    """The layout lacks the first `absent` records of the type, each of which has one field."""
    length = layout.length
    if not length or type.kind == "unknown":
        return _types.blank(type, length)
    if type.kind == "record" and absent:
        return Chunk(length, None, [convert(layout, type.content, absent - 1)])
    if type.kind == "host":
        return Chunk(length, layout.to_packed())
    if type.kind == "option":
        return _option(layout, type, absent)
    if layout.is_indexed or layout.is_option:
        layout = layout.project()
        if layout.length != length:
            raise ValueError("it has missing values, though its type allows none")
    if type.kind == "record":
        return Chunk(length, None, [convert(layout.content(n), x) for n, x in type.items()])
    if type.kind == "numbers":
        values = need("awkward", "awkward").to_numpy(layout)
        return Chunk(length, np.ascontiguousarray(values, type.dtype))
    if type.kind == "regular":
        items = layout.to_RegularArray().content[: length * type.shape[0]]
        return Chunk(length, None, [convert(items, type.content, absent)])
    if not hasattr(layout, "offsets"):
        layout = layout.to_ListOffsetArray64(False)
    offsets = np.asarray(layout.offsets)
    items = convert(layout.content[int(offsets[0]) : int(offsets[-1])], type.content, absent)
    counts = np.subtract(offsets[1:], offsets[:-1], dtype=np.uint8, casting="unsafe")
    return Chunk(length, offsets, [items], counts=counts)


def _option(layout: Any, type: Type, absent: int) -> Chunk:
    valid = np.asarray(layout.mask_as_bool(True)) if layout.is_option else np.ones(1, bool)
    if valid.all():
        return Chunk(layout.length, None, [convert(layout, type.content, absent)])
    if not valid.any():
        return _types.blank(type, layout.length)
    items = layout.to_ByteMaskedArray(True).content[: layout.length]
    return Chunk(layout.length, valid, [convert(items, type.content, absent)])


def join(layouts: list[Any]) -> Any:
    """Awkward's own concatenation would merge a union's members, such as integers and floats."""
    ak, first = need("awkward", "awkward"), layouts[0]
    if len(layouts) == 1:
        return first
    if not first.is_union or any(layout.form.type != first.form.type for layout in layouts):
        return ak.concatenate(layouts, mergebool=False, highlevel=False)
    tags, index, starts = [], [], np.zeros(len(first.contents), np.int64)
    for layout in layouts:
        tags.append(np.asarray(layout.tags))
        index.append(np.asarray(layout.index)[: layout.length] + starts[tags[-1]])
        starts += [member.length for member in layout.contents]
    members = [join(list(parts)) for parts in zip(*(x.contents for x in layouts), strict=True)]
    both = ak.index.Index8(np.concatenate(tags)), ak.index.Index64(np.concatenate(index))
    return ak.contents.UnionArray(*both, members, parameters=first.parameters)
