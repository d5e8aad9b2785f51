"""Makes layouts of a reading, whose fields are read when they are first used."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from .._dtypes import INT64
from .._graph import _axes, _memory, _run
from .._graph._lists import Lists
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._session import Session
from .._layout import _nodes
from .._layout._nodes import Field, Later, Layout, List, Numbers, Records, Unknown
from . import _types
from ._reading import Reading
from ._types import Type
from ._upload import Place, Stored


class Builder:
    def __init__(self, session: Session) -> None:
        self.session = session

    def level(self, type: Type, place: Place) -> Stored:
        raise NotImplementedError

    def field(self, type: Type, place: Place, length: int) -> Field:
        return self.build(type, place, length)

    def build(self, type: Type, place: Place, length: int) -> Layout:
        session, parameters, inside = self.session, type.parameters or {}, (*place, None)
        if type.kind == "record":
            fields = {name: self.field(x, (*place, name), length) for name, x in type.items()}
            return Records(session, fields, length, parameters, type.is_tuple)
        if type.kind == "regular":
            content = self.build(type.content, inside, length * type.shape[0])
            return _nodes.regular(content, length, type.shape[0], parameters)
        if type.kind == "unknown":
            return Unknown(session, length)
        data, items, *_ = self.level(type, place)
        if type.kind == "numbers":
            return _numbers(data, type)
        if type.kind == "host":
            from .._awkward._upload import from_host

            return from_host(session, data)
        if type.kind == "unreadable":  # only as a sample, since its level raises
            return _nodes.option(None, Unknown(session, length))
        content = self.build(type.content, inside, items)
        if type.kind == "option":
            return _nodes.option(data, content, parameters)
        if type.kind == "list":
            lists = session.remember(("read", data.serial), partial(Lists, data, length, items))
            return List(lists, content, parameters)
        codes = Rows(data)
        return _nodes.coded(content, codes) if isinstance(content, List) else content.take(codes)


def _numbers(node: Node, type: Type) -> Layout:
    """Further axes are regular lists."""
    shape, parameters = tuple(map(int, node.shape)), type.parameters or {}  # type: ignore[arg-type]
    if not type.shape:
        return Numbers(node, parameters, type.dtype)
    layout: Layout = Numbers(_axes.reshape(node, (math.prod(shape),)), parameters, type.dtype)
    for axis in reversed(range(1, len(shape))):
        layout = _nodes.regular(layout, math.prod(shape[:axis]), shape[axis])
    return layout


class Lazy(Builder):
    def __init__(self, reading: Reading) -> None:
        super().__init__(reading.session)
        self._reading, self._samples = reading, _Samples(reading.session)

    def level(self, type: Type, place: Place) -> Stored:
        return self._reading.level(place)

    def build(self, type: Type, place: Place, length: int) -> Layout:
        layout = super().build(type, place, length)
        if type.kind != "record":
            return layout
        assert isinstance(layout, Records)
        table = _Table(self.session, layout.fields, length, layout.parameters, layout.is_tuple)
        table.fetch = partial(self._reading.fetch_all, place)
        return table

    def field(self, type: Type, place: Place, length: int) -> Field:
        if type.kind == "record":
            return self.build(type, place, length)
        build = partial(self.build, place=place, length=length)
        return Later(type, build, self._samples.build(type, place, 0))


class _Table(Records):
    """Whoever asks for all its buffers has them decoded side by side."""

    fetch: Callable[[], None]

    def nodes(self) -> Iterator[Node]:
        self.fetch()
        return super().nodes()


class _Samples(Builder):
    """Layouts with no rows, which tell a field's type, and that it is still to be read."""

    def level(self, type: Type, place: Place) -> Stored:
        data = _types.blank(type, 0).data
        if isinstance(data, np.ndarray):
            empty = data.view(INT64) if data.dtype.kind in "mM" else data
            data = _memory.upload(self.session, empty)
            if type.kind == "numbers":
                data = _run.deferred(self.session, data.dtype, data.shape, partial(_same, data))
        return Stored(data, 0, 0, False)


def _same(node: Node) -> Node:
    return node
