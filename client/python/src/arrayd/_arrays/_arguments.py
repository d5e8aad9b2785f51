"""Takes a program's arguments apart into a signature and a list of values, and makes stand-ins.

`Flat` and `StandIns` walk the arguments in the same order.
"""

import copy
import itertools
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
from .._graph._trace import Trace
from .._host import _trees
from .._layout._nodes import Layout, List, Numbers, OnHost, Option, Records, Union, Unknown, Wrapper
from .._wire._transfer import LARGE
from . import _upload
from ._array import Array
from ._column import Column
from ._jagged import Jagged
from ._record import Record

_SERIAL = operator.attrgetter("serial")
_NUMBERS = {bool, int, float}
_MAX_LITERAL_BYTES = 8 * LARGE  # of one call

Flattened = tuple[str, list[Any], tuple[Lists, ...]]  # a type, its values, and the lists among them


class Flat:
    """`values` are nodes, literals, extents, lists and numbers.

    A host array that cannot be a literal stands where its node will, and `to_upload` has its place.
    """

    __slots__ = ("_room", "lists", "session", "signature", "to_upload", "values")

    def __init__(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.signature: list[object] = [len(arguments)]
        self.values: list[Any] = []
        self.lists: tuple[Lists, ...] = ()
        self.to_upload: tuple[int, ...] = ()
        self.session: Session | None = None
        self._room = _MAX_LITERAL_BYTES
        self._add_all((*arguments, keywords) if keywords else arguments)
        if len(self.lists) > 1:  # which of them are one
            firsts: dict[int, int] = {}
            self.signature += map(firsts.setdefault, map(_SERIAL, self.lists), itertools.count())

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
                self._add_layout(_flat(value), value._session)
            else:
                self._add_other(value)

    def _add_layout(self, flat: Flattened, session: Session) -> None:
        self.signature.append(flat[0])
        self.values += flat[1]
        self.lists += flat[2]
        self._use(session)

    def _add_other(self, value: Any) -> None:
        if isinstance(value, Wrapper):
            self.signature.append(value._signature())
            self.values.append(value)
            for layout in value._layouts():
                self._add_layout(_flat(layout), layout.session)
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


def _flat(holder: Any) -> Flattened:
    """Of a layout, a `Record` or a `Jagged`. It is kept, since none of those ever changes."""
    try:
        return holder._flat  # type: ignore[no-any-return]
    except AttributeError:
        layout = holder if isinstance(holder, Layout) else holder._as_layout()
        values: list[Any] = [layout.length]
        text = _describe(layout, values)
        flat = holder._flat = text, values, tuple(x for x in values if isinstance(x, Lists))
        return flat


def _describe(layout: Layout, values: list[Any]) -> str:
    if isinstance(layout, Numbers):
        values += layout.node, *layout.node.shape[1:]
        text = f"{layout.dtype}/{len(layout.node.shape)}"
    elif isinstance(layout, Records):
        fields = [f"{name!r}:{_describe(layout.field(name), values)}" for name in layout.fields]
        text = f"{'{('[layout.is_tuple]}{','.join(fields)})"
    elif isinstance(layout, List):
        if not layout.is_regular:
            values += layout.lists, layout.lists.offsets, layout.lists.total
        text = f"[{layout.size if layout.is_regular else ''} {_describe(layout.content, values)}]"
    elif isinstance(layout, Option):
        values += [layout.valid] if layout.valid else []
        text = f"{'?' if layout.valid else '!'}{_describe(layout.content, values)}"
    elif isinstance(layout, Union):
        values += layout.positions(), *[member.length for member in layout.members]
        text = f"<{'|'.join([_describe(member, values) for member in layout.members])}>"
    else:
        text = str(layout.form.type) if isinstance(layout, OnHost) else "unknown"
    return f"{text}{layout.parameters!r}" if layout.parameters else text


def _refuse_host_data() -> NoReturn:
    raise TracingError("a program cannot use a column that stays on the host")


class StandIns:
    """Arrays of the arguments' types, which have no values and no lengths."""

    def __init__(self, session: Session, trace: Trace) -> None:
        self.lists: dict[int, int] = {}  # by their serial, their place among the values
        self.wrappers: list[tuple[Wrapper, int]] = []  # likewise, each with its argument's place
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
            return _upload.face(self._layout(value._as_layout(), self._size()))
        if isinstance(value, Wrapper):
            place = self._count
            self._next()
            stand_in = value._around([self._layout(x, self._size()) for x in value._layouts()])
            self.wrappers.append((copy.copy(stand_in), place))
            return stand_in
        if isinstance(value, Array):
            return self._array(value.dtype, value._node.shape)
        if is_host_array(value):
            array = host_array(value)
            return self._array(_dtypes.checked(array.dtype), array.shape)
        return map_items(self.of, value)

    def _array(self, dtype: _dtypes.DType, shape: _shape.Shape) -> Array:
        node = self._node(dtype, ())
        node.shape = shape and (self._size(), *map(self._inner_size, shape[1:]))
        return Array(node)

    def _layout(self, layout: Layout, size: Extent) -> Layout:
        session, parameters = self._session, layout.parameters
        if isinstance(layout, Numbers):
            node = self._node(layout.node.dtype, ())
            node.shape = size, *map(self._inner_size, layout.node.shape[1:])
            return Numbers(node, parameters, layout.dtype)
        if isinstance(layout, Records):
            fields = {name: self._layout(layout.field(name), size) for name in layout.fields}
            return Records(session, fields, size, parameters, layout.is_tuple)
        if isinstance(layout, List):
            lists = (
                of_equal_length(session, size, layout.size)
                if layout.is_regular
                else self._lists(layout.lists, size)
            )
            return List(
                lists, self._layout(layout.content, lists.total), parameters, layout.is_regular
            )
        if isinstance(layout, Option):
            valid = layout.valid and self._node(BOOL, (size,))
            return Option(valid, self._layout(layout.content, size), parameters)
        if isinstance(layout, Union):
            rows = Rows(self._node(INT64, (size,)), optional=True)
            sizes = [self._size() for _ in layout.members]
            return Union([*map(self._layout, layout.members, sizes)], rows, parameters)
        if isinstance(layout, OnHost):
            return OnHost(session, layout.form, _refuse_host_data, size)
        return Unknown(session, size)

    def _lists(self, given: Lists, size: Extent) -> Lists:
        place = self._count
        self._next()
        new = Lists(self._node(INT64, (_shape.total([size, 1]),)), size, self._size())
        lists = self._by_serial.setdefault(given.serial, new)
        self.lists.setdefault(lists.serial, place)
        return lists

    def _node(self, dtype: _dtypes.DType, shape: _shape.Shape) -> Node:
        node = Node(self._session, dtype, shape)
        node.trace, node.formula = self._trace, self._next()
        return node

    def _size(self) -> Size:
        size = Size()
        size.trace, size.formula = self._trace, self._next()
        return size

    def _inner_size(self, given: Extent) -> Size:
        fixed, place, size = self._trace.fixed, self._count, self._size()
        size.fix = lambda: fixed.setdefault(place, resolve(given))
        return size

    def _next(self) -> Callable[[Any], Any]:
        self._count += 1
        return operator.itemgetter(self._count - 1)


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
