"""Rebuilds a traced function's return value from the outputs of each call."""

import copy
import weakref
from collections.abc import Callable
from operator import itemgetter
from typing import Any

import numpy as np

from .._algorithms._histogram import Histogram
from .._dtypes import DType
from .._errors import TracingError
from .._graph import _rows, _shape
from .._graph._lists import Lists
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._session import Session
from .._graph._shape import Extent, Size
from .._layout._nodes import (
    Layout,
    List,
    Numbers,
    OnHost,
    Option,
    Records,
    Union,
    Unknown,
    Wrapper,
    records,
    regular,
)
from . import _upload
from ._arguments import StandIns, map_items
from ._array import Array
from ._jagged import Jagged
from ._record import Record

# Makes a part of the result from a list: the call's values, the call, and the shared parts so far.
Maker = Callable[[list[Any]], Any]

_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.generic, np.ndarray)


class Results:
    """Its makers refer to no traced node, so the graph can go once the program is defined."""

    def __init__(self, session: Session, values: int, given: StandIns) -> None:
        self.nodes: list[Node] = []  # which the program computes
        self.names: list[str] = []  # theirs, once it has been defined
        self.shared: list[Maker] = []  # each adds its part to the list
        self._session = session
        self._call = values
        self._wrappers = given.wrappers
        self._given_lists = given.lists
        self._places: dict[object, int] = {}

    def maker(self, value: Any) -> Maker:
        if isinstance(value, Array):
            node = self._node(value._node)
            return lambda parts: Array(node(parts))
        if isinstance(value, Record | Jagged):
            layout = self._layout(value._as_layout())
            return lambda parts: _upload.face(layout(parts))
        if isinstance(value, Wrapper):
            layout, wrap = self._layout(value._on_daemon), value._maker(self._wrappers)
            return lambda parts: wrap(layout(parts), parts)
        if isinstance(value, Histogram):
            edges, regular = value.edges, value._regular
            sums = [self._node(node) for node in value._nodes(self._session)]
            return lambda parts: Histogram(edges.copy(), regular, tuple([x(parts) for x in sums]))
        if hasattr(type(value), "_as_result"):  # a Hist, which lies above this module
            return value._as_result(self._node)  # type: ignore[no-any-return]
        if isinstance(value, list | tuple | dict):
            makers = map_items(self.maker, value)
            if type(value) is dict:
                return lambda parts: {key: make(parts) for key, make in makers.items()}
            return lambda parts: map_items(lambda make: make(parts), makers)
        if isinstance(value, _PLAIN):
            return lambda _: copy.copy(value)
        raise TracingError(
            f"a program cannot return a {type(value).__name__}; it returns arrays, records and "
            "histograms, and tuples, lists and dicts of them"
        )

    def _layout(self, layout: Layout) -> Maker:
        parameters, session = layout.parameters, self._session.itself
        if isinstance(layout, Numbers):
            node, dtype = self._node(layout.node), layout.dtype
            return lambda parts: Numbers(node(parts), parameters, dtype)
        if isinstance(layout, Records) and layout.fields:
            makers = [self._layout(layout.field(name)) for name in layout.fields]
            names = None if layout.is_tuple else list(layout.fields)
            return lambda parts: records([make(parts) for make in makers], names, parameters)
        if isinstance(layout, List):
            return self._lists(layout)
        if isinstance(layout, Option):
            valid, content = layout.valid and self._node(layout.valid), self._layout(layout.content)
            return lambda parts: Option(valid(parts) if valid else None, content(parts), parameters)
        if isinstance(layout, Union):
            index, members = self._node(layout.positions()), [*map(self._layout, layout.members)]
            return lambda parts: Union(
                [make(parts) for make in members], Rows(index(parts), optional=True), parameters
            )
        if isinstance(layout, OnHost):
            raise TracingError("a program cannot return a column that stays on the host")
        length = self._length(layout.length)
        if isinstance(layout, Records):
            is_tuple = layout.is_tuple
            return lambda parts: Records(_alive(session), {}, length(parts), parameters, is_tuple)
        return lambda parts: Unknown(_alive(session), length(parts))

    def _length(self, extent: Extent) -> Maker:
        """Of what has no buffer that would tell it."""
        if formula := _shape.formula_of(extent):
            return formula
        positions = self._node(_rows.every(self._session, extent))
        return lambda parts: positions(parts).shape[0]

    def _lists(self, layout: List) -> Maker:
        lists, content, parameters = layout.lists, self._layout(layout.content), layout.parameters
        if layout.is_regular:
            size = layout.size
            count = None if size else self._length(lists.count)

            def of_size(parts: list[Any]) -> List:
                items = content(parts)
                length = count(parts) if count else _shape.derive(lambda n: n // size, items.length)
                return regular(items, length, size, parameters)

            return of_size
        if not lists.offsets.trace:
            return lambda parts: List(lists, content(parts), parameters)

        def make() -> Maker:
            offsets = self._node(lists.offsets)
            return lambda parts: _lists_of(offsets(parts), content(parts).length)

        shared = self._given_lists.get(lists.serial) or self._shared(("lists", lists.serial), make)
        return lambda parts: List(shared(parts), content(parts), parameters)

    def _node(self, node: Node) -> Maker:
        self._session.check(node.session)
        if not node.trace:
            return lambda _: node
        if node.formula and not node.form:  # an argument
            session, argument, dtype = self._session.itself, node.formula, node.dtype
            return lambda parts: _as_node(session(), argument(parts), dtype)
        return self._shared(node, lambda: self._output(node))

    def _output(self, node: Node) -> Maker:
        call, names, number, dtype = self._call, self.names, len(self.nodes), node.dtype
        fixed = _shape.simplest(node.shape)
        extents = [self._extent(extent) for extent in fixed] if Size in map(type, fixed) else []
        fixed = () if extents else fixed
        self.nodes.append(node)

        def make(parts: list[Any]) -> Node:
            shape = fixed
            for extent in extents:
                shape += (extent(parts),)
            return parts[call].output(names[number], dtype, shape)  # type: ignore[no-any-return]

        return make

    def _extent(self, extent: Extent) -> Maker:
        if isinstance(extent, Size) and extent.formula and not extent.rule:  # an argument's
            return extent.formula
        return self._shared(extent, lambda: _shape.formula_of(extent) or (lambda _: Size()))

    def _shared(self, key: object, make: Callable[[], Maker]) -> Maker:
        if key not in self._places:
            self.shared.append(make())
            self._places[key] = self._call + len(self.shared)
        return itemgetter(self._places[key])


def _alive(reference: "weakref.ref[Session]") -> Session:
    session = reference()
    assert session
    return session


def _as_node(session: Any, argument: Any, dtype: DType) -> Node:
    if type(argument) is not dict:
        return argument  # type: ignore[no-any-return]
    node = Node(session, dtype, argument["shape"])
    node.literal = argument
    return node


def _lists_of(offsets: Node, total: Extent) -> Lists:
    return Lists(offsets, _shape.derive(lambda size: size - 1, offsets.shape[0]), total)
