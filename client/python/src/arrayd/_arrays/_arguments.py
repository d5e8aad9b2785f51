"""Takes a program's arguments apart into a signature and a list of values, and makes stand-ins.

`Flat` and `StandIns` walk the arguments in the same order. A nested argument is one value, its
layout, and a field of it becomes an input only if the function uses it.
"""

import copy
import functools
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from .. import _dtypes
from .._dtypes import BOOL, INT64, NAMES, Host
from .._errors import TracingError, UnrepresentableError
from .._graph import _expressions, _shape
from .._graph._extents import resolve
from .._graph._lists import Lists, of_equal_length
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._session import Session
from .._graph._shape import Extent, Size
from .._graph._stored import extent_formula
from .._graph._trace import Trace
from .._host import _trees
from .._layout._nodes import (
    Later,
    Layout,
    List,
    Numbers,
    OnHost,
    Option,
    Records,
    Union,
    Unknown,
    Wrapper,
)
from .._wire._transfer import LARGE
from . import _upload
from ._array import Array
from ._column import Column
from ._jagged import Jagged
from ._record import Record

_NUMBERS = {bool, int, float}
_MAX_LITERAL_BYTES = 8 * LARGE  # of one call

Pick = Callable[[Any], Any]  # from a call's values


class Flat:
    """`values` are nodes, literals, extents, layouts and numbers.

    A host array that cannot be a literal stands where its node will, and `to_upload` has its place.
    """

    __slots__ = ("_room", "session", "signature", "to_upload", "values")

    def __init__(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.signature: list[object] = [len(arguments)]
        self.values: list[Any] = []
        self.to_upload: tuple[int, ...] = ()
        self.session: Session | None = None
        self._room = _MAX_LITERAL_BYTES
        self._add_all((*arguments, keywords) if keywords else arguments)

    def _add_all(self, arguments: Any) -> None:
        signature, values = self.signature, self.values
        for value in arguments:
            kind = type(value)
            if kind is Array:
                node = value._node
                signature += node.dtype, len(node.shape)
                values.append(node)
                values += node.shape
                if self.session is None:
                    self.session = node.session
                elif node.session is not self.session:
                    self._use(node.session)
            elif kind is np.ndarray:
                dtype, shape, size = value.dtype, value.shape, value.nbytes
                signature += dtype, len(shape)
                if size < LARGE and size < self._room and (name := NAMES.get(dtype)):
                    self._room -= size
                    value = {"dtype": name, "shape": shape, "data": value.tobytes()}
                else:
                    self.to_upload += (len(values),)
                values.append(value)
                values += shape
            elif kind is float or kind is int:
                signature.append(kind)
                values.append(value)
            elif kind is Record or kind is Jagged:
                self._add_layout(value._as_layout())
            else:
                self._add_other(value)

    def _add_layout(self, layout: Layout) -> None:
        self.signature.append(_type_of(layout))
        self.values.append(layout)
        if layout.session is not self.session:
            self._use(layout.session)

    def _add_other(self, value: Any) -> None:
        if isinstance(value, Wrapper):
            self.signature.append(value._signature())
            self.values.append(value)
            for layout in value._layouts():
                self._add_layout(layout)
        elif is_host_array(value):
            self._add_all([host_array(value)])
        elif isinstance(value, list | tuple | dict):
            self.signature += type(value), tuple(value) if isinstance(value, dict) else len(value)
            self._add_all(value.values() if isinstance(value, dict) else value)
        elif _trees.library(value.__class__) or type(value).__hash__ is None:
            raise TypeError(
                f"a program cannot take an argument of type {type(value).__name__}; upload data "
                "with asarray or awkward first, and give anything else through a closure"
            )
        else:
            self.signature.append((type(value), value))

    def _use(self, session: Session) -> None:
        if self.session:
            self.session.check(session)
        else:
            self.session = session


def _is_numpy_number(value: Any) -> bool:
    return isinstance(value, np.number) or (
        isinstance(value, np.generic) and _dtypes.is_bfloat16(value.dtype)
    )


def is_host_array(value: Any) -> bool:
    if type(value) is list:
        return all(type(item) in _NUMBERS or _is_numpy_number(item) for item in value)
    if isinstance(value, Column | Wrapper | np.generic):
        return isinstance(value, np.bool_) or _is_numpy_number(value)
    if hasattr(type(value), "_as_result"):  # a Hist, which would otherwise pass for its counts
        return False
    return hasattr(type(value), "__array__") and not _trees.library(value.__class__)


def host_array(value: Any) -> Host:
    """An empty list is of integers, so that it can serve as an index."""
    is_empty = type(value) is list and not value
    array = np.empty(0, INT64) if is_empty else _trees.numbers(value, "")
    if array.ndim > _dtypes.MAX_RANK:
        raise UnrepresentableError(
            f"the argument has {array.ndim} axes; arrayd has at most {_dtypes.MAX_RANK}"
        )
    return array


def _type_of(layout: Layout) -> str:
    """It is kept, since a layout never changes."""
    if layout.type_text is None:
        text = _describe(layout)
        layout.type_text = f"{text}{layout.parameters!r}" if layout.parameters else text
    return layout.type_text


def _describe(layout: Layout) -> str:
    if isinstance(layout, Numbers):
        return f"{NAMES.get(layout.dtype) or layout.dtype}/{len(layout.node.shape)}"
    if isinstance(layout, Records):
        fields = ",".join([f"{name!r}:{_type_of(layout.like(name))}" for name in layout.fields])
        return f"({fields})" if layout.is_tuple else f"{{{fields}}}"
    if isinstance(layout, List):
        return f"[{layout.size if layout.is_regular else 'var'} {_type_of(layout.content)}]"
    if isinstance(layout, Option):
        return f"?{_type_of(layout.content)}"
    if isinstance(layout, Union):
        return f"<{'|'.join(map(_type_of, layout.members))}>"
    return str(layout.form.type) if isinstance(layout, OnHost) else "unknown"


def _refuse_host_data() -> NoReturn:
    raise TracingError("a program cannot use a column that stays on the host")


class StandIns:
    """Arrays of the arguments' types, which have no values and no lengths."""

    def __init__(self, session: Session, trace: Trace) -> None:
        self.lists: dict[int, Pick] = {}  # each call's own, by the stand-in's serial
        self.wrappers: list[tuple[Wrapper, int]] = []  # each with its place among the values
        self._session = session
        self._trace = trace
        self._count = 0
        self._by_serial: dict[int, Lists] = {}

    def of(self, value: Any) -> Any:
        if type(value) in (int, float):
            number = _expressions.python_number(
                self._session, self._trace, self._next(), type(value)
            )
            return Array(number)
        if isinstance(value, Record | Jagged):
            return _upload.face(self._whole(value._as_layout()))
        if isinstance(value, Wrapper):
            place = self._count
            self._next()
            stand_in = value._around([*map(self._whole, value._layouts())])
            self.wrappers.append((copy.copy(stand_in), place))
            return stand_in
        if isinstance(value, Array):
            return self._array(value.dtype, value._node.shape)
        if is_host_array(value):
            array = host_array(value)
            return self._array(_dtypes.checked(array.dtype), array.shape)
        return map_items(self.of, value)

    def _array(self, dtype: _dtypes.DType, shape: _shape.Shape) -> Array:
        node = self._node(dtype, (), self._next())
        first = shape and (self._size(self._next()),)
        node.shape = *first, *[self._inner_size(self._next(), extent) for extent in shape[1:]]
        return Array(node)

    def _whole(self, layout: Layout) -> Layout:
        pick = self._next()
        return self._layout(layout, pick, self._size(lambda values: pick(values).length))

    def _layout(self, layout: Layout, pick: Pick, size: Extent) -> Layout:
        session, parameters = self._session, layout.parameters
        if isinstance(layout, Numbers):
            return Numbers(
                self._numbers(layout.node, _then(pick, "node"), size), parameters, layout.dtype
            )
        if isinstance(layout, Records):
            field = functools.partial(self._field, layout, pick, size)
            fields = {name: Later(name, field, layout.like(name)) for name in layout.fields}
            return Records(session, fields, size, parameters, layout.is_tuple)
        if isinstance(layout, List):
            if layout.is_regular:
                lists = of_equal_length(session, size, layout.size)
            else:
                lists = self._lists(layout.lists, _then(pick, "lists"), size)
            content = self._layout(layout.content, _then(pick, "content"), lists.total)
            return List(lists, content, parameters, layout.is_regular)
        if isinstance(layout, Option):
            has_mask = bool(layout.valid)
            self._trace.guards.append(lambda values: bool(pick(values).valid) == has_mask)
            valid = self._node(BOOL, (size,), _then(pick, "valid")) if has_mask else None
            return Option(
                valid, self._layout(layout.content, _then(pick, "content"), size), parameters
            )
        if isinstance(layout, Union):
            index = self._node(INT64, (size,), lambda values: pick(values).positions())
            members = [self._member(x, pick, number) for number, x in enumerate(layout.members)]
            return Union(members, Rows(index, optional=True), parameters)
        if isinstance(layout, OnHost):
            return OnHost(session, layout.form, _refuse_host_data, size)
        return Unknown(session, size)

    def _field(self, records: Records, pick: Pick, size: Extent, name: str) -> Layout:
        return self._layout(records.field(name), lambda values: pick(values).field(name), size)

    def _member(self, member: Layout, union: Pick, number: int) -> Layout:
        def pick(values: Any) -> Any:
            return union(values).members[number]

        return self._layout(member, pick, self._size(_then(pick, "length")))

    def _numbers(self, given: Node, pick: Pick, size: Extent) -> Node:
        def inner(axis: int) -> Size:
            return self._inner_size(lambda values: pick(values).shape[axis], given.shape[axis])

        return self._node(given.dtype, (size, *map(inner, range(1, len(given.shape)))), pick)

    def _lists(self, given: Lists, pick: Pick, size: Extent) -> Lists:
        """Lists that are one here are one in the program, which then serves only such calls."""
        if lists := self._by_serial.get(given.serial):
            first = self.lists[lists.serial]
            self._trace.guards.append(lambda values: pick(values).serial == first(values).serial)
            return lists
        offsets = self._node(INT64, (_shape.total([size, 1]),), _then(pick, "offsets"))
        lists = self._by_serial[given.serial] = Lists(
            offsets, size, self._size(_then(pick, "total"))
        )
        self.lists[lists.serial] = pick
        return lists

    def _node(self, dtype: _dtypes.DType, shape: _shape.Shape, pick: Pick) -> Node:
        node = Node(self._session, dtype, shape)
        node.trace, node.formula = self._trace, pick
        return node

    def _size(self, pick: Pick) -> Size:
        size = Size()
        size.trace, size.formula = self._trace, extent_formula(pick)
        return size

    def _inner_size(self, pick: Pick, given: Extent) -> Size:
        guards, size = self._trace.guards, self._size(pick)

        def fix() -> int:
            extent = resolve(given)
            guards.append(lambda values: resolve(pick(values)) == extent)
            return extent

        size.fix = fix
        return size

    def _next(self) -> Pick:
        self._count += 1
        return operator.itemgetter(self._count - 1)


def _then(pick: Pick, attribute: str) -> Pick:
    return lambda values: getattr(pick(values), attribute)


def map_items(change: Callable[[Any], Any], value: Any) -> Any:
    """A tuple, list or dict of the same class with its items changed; anything else as it is."""
    if isinstance(value, dict):
        changed = copy.copy(value)
        for key, item in value.items():
            changed[key] = change(item)
        return changed
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(map(change, value))
    return value
