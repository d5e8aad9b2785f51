"""Layouts whose type is known, and whose buffers are read and uploaded when first needed."""

import functools
from collections.abc import Callable
from typing import Any

import awkward as ak
import numpy as np

from .. import _dtypes
from .._dtypes import BOOL, INT64, DType
from .._graph import _extents, _lists, _rows, _run, _shape
from .._graph._expressions import cast
from .._graph._lists import Lists
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._session import Session
from .._graph._shape import Extent, Size
from .._layout._nodes import Layout, List, Numbers, OnHost, Option, Records, Unknown, coded, regular
from . import _download

forms = ak.forms


def stored_as(dtype: DType) -> DType | None:
    """None for what the daemon cannot hold."""
    if dtype.kind in "mM":
        return INT64
    native = dtype.newbyteorder("=")
    return native if native in _dtypes.NAMES else None


def stays_on_host(form: Any) -> bool:
    """Of the node itself, whatever it contains."""
    if form.is_numpy:
        return not stored_as(ak.types.numpytype.primitive_to_dtype(form.primitive))
    return bool(form.parameter("__array__") == "categorical")


def deferred(session: Session, form: Any, length: Extent, produce: Callable[[], Any]) -> Layout:
    """`produce` gives a layout of that form and length. If it raises, it is called again later."""
    return _of_form(session, form, length, functools.cache(produce))


def _size(produce: Callable[[], Layout]) -> Size:
    size = Size()
    size.fix = lambda: _extents.resolve(produce().length)
    return size


def _of_form(session: Session, form: Any, length: Extent, produce: Callable[[], Any]) -> Layout:
    def buffer(dtype: DType, extent: Extent, pick: Callable[[Any], Node]) -> Node:
        return _run.deferred(session, dtype, (extent,), lambda: pick(produce()))

    def content() -> Any:
        return produce().content

    parameters = form.parameters
    if stays_on_host(form) or form.is_union:
        return OnHost(session, form, lambda: _download.to_host(produce()), length)
    if form.is_unknown:
        return Unknown(session, length)
    if form.is_numpy and form.inner_shape:
        return _of_form(session, form.to_RegularForm(), length, produce)
    if form.is_numpy:
        dtype = np.dtype(ak.types.numpytype.primitive_to_dtype(form.primitive))
        node = buffer(stored_as(dtype) or dtype, length, lambda x: x.node)
        return Numbers(node, parameters, dtype)
    if form.is_record:
        fields = {
            name: _of_form(session, inner, length, functools.partial(_field, produce, name))
            for name, inner in zip(form.fields, form.contents, strict=True)
        }
        return Records(session, fields, length, parameters, form.is_tuple)
    if form.is_option:
        valid = None
        if not isinstance(form, forms.UnmaskedForm):
            valid = _run.deferred(
                session, BOOL, (length,), functools.cache(lambda: produce().mask())
            )
        return Option(valid, _of_form(session, form.content, length, content), parameters)
    if form.is_indexed and form.content.parameter("__array__") in ("string", "bytestring"):
        codes = functools.cache(lambda: _codes(produce()))
        values = _of_form(session, form.content, _size(lambda: codes()[0]), lambda: codes()[0])
        assert isinstance(values, List)
        return coded(
            values,
            _rows.or_blank(_run.deferred(session, INT64, (length,), lambda: codes()[1].index)),
        )
    if form.is_indexed:
        inner = _of_form(session, form.content, length, produce)
        return inner.with_parameters({**inner.parameters, **parameters}) if parameters else inner
    if form.is_regular:
        total = _lists.of_equal_length(session, length, form.size).total
        return regular(
            _of_form(session, form.content, total, content), length, form.size, parameters
        )
    offsets = buffer(INT64, _shape.total([length, 1]), lambda x: x.lists.offsets)
    lists = Lists(offsets, length, _size(content))
    return List(lists, _of_form(session, form.content, lists.total, content), parameters)


def _field(produce: Callable[[], Records], name: str) -> Layout:
    return produce().field(name)


def _codes(strings: List) -> tuple[List, Rows]:
    values, rows = strings.codes or (strings, Rows(_rows.every(strings.session, strings.length)))
    return values, Rows(cast(rows.index, INT64))
