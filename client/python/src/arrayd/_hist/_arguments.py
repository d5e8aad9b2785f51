"""Checks the arguments of a fill as hist does, and brings them to the daemon."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _dtypes
from .._dtypes import BOOL, INT64, DType
from .._errors import InvalidError
from .._graph import _axes, _extents, _indexing, _shape
from .._graph._expressions import cast, term
from .._graph._memory import upload
from .._graph._node import Node
from .._graph._session import Session
from . import _bins, _columns, _fills, _growth, _strings, _sums
from ._bins import Axis
from ._columns import Column, NeedsHost
from ._fills import Check, Fill, Items
from ._sums import Weights

_SMALL_WEIGHT = 64  # of an expression that is worth comparing with earlier ones
_LENGTHS = "spans must have compatible lengths"
_MISSING = "a histogram cannot be filled with None; use ak.drop_none or ak.fill_none first"
_TOO_WIDE = "Integer axis values must fit in a 32-bit signed integer"
_OF_INTEGERS = ("integer", "boolean", "category")

_taken: set[tuple[type, DType]] = set()  # the dtypes that hist is known to take on each axis


def fill(session: Session, cells: Any, values: Sequence[Any], weight: Any, sample: Any) -> Fill:
    """Raises `NeedsHost` if the daemon cannot give hist's result."""
    axes, kind, reader = _fills.axes_of(cells), _sums.cell_kind(cells), _Reader(session)
    if (sample is None) == (kind == "mean"):
        raise TypeError(
            "A Mean-based storage requires a sample= argument with the values to average"
            if sample is None
            else "Keyword(s) sample not expected"
        )
    places = [*map(reader.place, axes, values)]
    weights = reader.weights(cells, weight)
    if sample is not None:
        weights = weights._replace(sample=reader.numbers(sample))
    if not reader.nodes:
        raise NeedsHost
    like = reader.common_length()
    if like and sample is None and not any(_is_line(place) for place in places):
        reader.check_length(like.shape[0], 1)
    if not all(node.shape for node in reader.nodes):

        def spread(node: Node) -> Node:
            if node.shape:
                return node
            return _axes.spread(node, like) if like else _extents.reshape(node, (1,))

        places, weights = _fills.map_nodes(spread, (tuple(places), weights))
    return _fills.planned(cells, axes, places, weights, tuple(reader.checks))


def _is_line(place: Any) -> bool:
    return type(place) is Items and bool(place.node.shape)


class _Reader:
    def __init__(self, session: Session) -> None:
        self.nodes: list[Node] = []
        self.checks: list[Check] = []
        self._session = session

    def place(self, axis: Axis, value: Any) -> Any:
        kind = _bins.kind(axis)
        if _columns.is_single(value):
            if type(value) is not str or kind != "strings":
                value = np.array(value) if isinstance(value, np.ndarray | np.number) else value
                _growth.trial(axis, value)
            return value
        if not _bins.is_supported(axis):
            raise NeedsHost
        column = self._column(value)
        if (kind == "strings") != bool(column.strings):
            raise NeedsHost
        node = self._line(column.node)
        if column.strings:
            return Items(node, column.strings if axis.traits_growth else None)
        if kind in _OF_INTEGERS:
            if (type(axis), node.dtype) not in _taken:
                _growth.trial(axis, np.empty(0, node.dtype))
                _taken.add((type(axis), node.dtype))
            if not np.can_cast(node.dtype, _bins.INT32):
                wide = functools.partial(term, "int32({0})!={0}", BOOL, node, weight=8)
                if node.dtype.kind in "iu":
                    self._check_none("wide", node, wide, _TOO_WIDE)
                else:
                    node = cast(node, INT64)
        return Items(node)

    def weights(self, cells: Any, weight: Any) -> Weights:
        # hist rounds an integer cell after each weight, so the order of the items would matter.
        is_integral = "int64" in cells._storage_type.__name__
        if _sums.cell_kind(cells) == "multi":
            return Weights(self._parts(weight, cells.nelem()))
        if weight is None:
            return Weights()
        if _columns.is_single(weight):
            if is_integral and not float(weight).is_integer():
                raise NeedsHost
            return Weights(scale=float(weight))
        node = self.numbers(weight)
        if is_integral and _dtypes.is_float(node.dtype):
            raise NeedsHost
        return Weights((node,))

    def numbers(self, value: Any) -> Node:
        column = self._column(value)
        if column.strings:
            raise NeedsHost
        return self._line(column.node)

    def _parts(self, weight: Any, count: int) -> tuple[Node, ...]:
        if weight is None or _columns.is_single(weight):
            raise NeedsHost
        node = self._column(weight, 2).node
        if len(node.shape) != 2 or _extents.resolve(node.shape[1]) != count:
            raise NeedsHost
        return tuple(self._line(_indexing.get(node, (slice(None), i))) for i in range(count))

    def _column(self, value: Any, rank: int = 1) -> Column:
        if not _columns.session_of(value):
            return self._uploaded(np.asarray(value))
        column = _columns.column_of(value, rank)
        self._session.check(column.node.session)
        if missing := column.missing:
            missing = _canonical(missing)
            self._check_none("missing", missing, lambda: missing, _MISSING)
        return column

    def _uploaded(self, array: Any) -> Column:
        if array.dtype == object and all(isinstance(item, str) for item in array.flat):
            array = array.astype(str)  # as pandas gives them
        if array.dtype.kind in "UST" and array.ndim == 1:
            strings = _strings.uploaded(self._session, array)
            return Column(_strings.hashes(strings.lists(), strings.data), None, strings)
        if array.dtype.kind not in "biuf" or array.dtype.itemsize > 8:
            raise NeedsHost
        return Column(upload(self._session, array))

    def _line(self, node: Node) -> Node:
        if len(node.shape) > 1:
            raise InvalidError(_columns.NOT_FLAT)
        node = _canonical(cast(node, node.dtype) if node.weak else node)
        self.nodes.append(node)
        return node

    def _check_none(self, name: str, node: Node, flags: Any, text: str) -> None:
        key = name, node.serial
        failed = self._session.remember(key, lambda: _axes.reduce(flags(), "any"))
        self.checks.append(Check(failed, text))

    def common_length(self) -> Node | None:
        """The first array, once the others are sure to be as long or to fail."""
        lines = [node for node in self.nodes if node.shape]
        for node in lines[1:]:
            self.check_length(lines[0].shape[0], node.shape[0])
        return lines[0] if lines else None

    def check_length(self, a: _shape.Extent, b: _shape.Extent) -> None:
        if a is b:
            return
        known = _shape.known(a), _shape.known(b)
        if None in known:
            lengths = [_extents.measure(self._session, extent) for extent in (a, b)]
            self.checks.append(Check(term("{}!={}", BOOL, *lengths), _LENGTHS))
        elif known[0] != known[1]:
            raise InvalidError(f"{_LENGTHS}, but these have {known[0]} and {known[1]} items")


def _canonical(node: Node) -> Node:
    """An earlier node of the same expression, since a loop over weights makes `x[keep]` anew."""
    if not node.inline or node.weight > _SMALL_WEIGHT:
        return node
    return node.session.remember(("expression", _spelling(node)), lambda: node)


def _spelling(node: Node) -> object:
    # Read once, and in this order, since another thread may be storing the node.
    form, operands = node.form, node.operands
    if node.number is not None:
        return form, repr(node.number)
    if not node.inline or not operands or node.weight > _SMALL_WEIGHT:
        return node.serial
    return form, *map(_spelling, operands)
