"""Runs a call on the daemon if it can, and otherwise in Awkward, with a warning."""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import awkward as ak
import numpy as np

from .. import _dtypes
from .._arrays._array import Array
from .._arrays._column import Column
from .._errors import InvalidError, warn_download
from .._graph import _extents, _terms
from .._graph._expressions import apply
from .._graph._memory import download
from .._graph._session import Session
from .._layout import _joining, _strings, _times, _walking
from .._layout._nodes import (
    Constant,
    Layout,
    List,
    Numbers,
    Option,
    Records,
    Union,
    Unknown,
    Unsupported,
    constant,
    refusal,
)
from .._layout._slicing import with_shape
from . import _upload
from ._array import HANDLERS, ORIGINAL, OnDaemon, Original, wrap

F = TypeVar("F", bound=Callable[..., Any])

# Awkward's functions that run on the daemon. Each takes a `Call`, and then Awkward's arguments.
FUNCTIONS: dict[Any, Callable[..., Any]] = {}

NAMED_AXES = ak._namedaxis.NAMED_AXIS_KEY
_OF_SEVERAL = {ak.concatenate, ak.zip, ak.zip_no_broadcast, ak.cartesian, ak.argcartesian}
_WRAPPING = ("highlevel", "behavior", "attrs")


def implements(*names: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        for name in names or [function.__name__.strip("_")]:
            FUNCTIONS[getattr(ak, name)] = function
        return function

    return register


class Call:
    """Turns a call's arguments into layouts, and its result into an array that is like them."""

    __slots__ = ("attrs", "behavior", "session")

    def __init__(self, arrays: Iterable[Any]) -> None:
        self.behavior: Any = None
        self.attrs: Any = None
        session = None
        for array in arrays:
            if isinstance(array, OnDaemon):
                session = session or array._on_daemon.session
            elif isinstance(array, Column):
                session = session or array._session
                continue
            elif type(array) in (int, float) or not isinstance(array, ak.Array | ak.Record):
                continue
            if (behavior := array._behavior) is not None and behavior is not self.behavior:
                self.behavior = behavior if self.behavior is None else {**behavior, **self.behavior}
            if attrs := array._attrs:
                self.attrs = {**attrs, **self.attrs} if self.attrs else attrs
        assert session
        self.session: Session = session

    def check(self) -> None:
        if self.attrs and self.attrs.get(NAMED_AXES):
            raise Unsupported("for named axes")

    def layout(self, value: Any) -> Layout:
        """Of an argument that must be an array."""
        if value._is_record if isinstance(value, OnDaemon) else isinstance(value, ak.Record):
            raise Unsupported("for a single record")
        return layout_of(self.session, value)

    def operand(self, value: Any) -> Layout:
        """A single value becomes one row, which broadcasts."""
        session = self.session
        if isinstance(value, OnDaemon):
            return layout_of(session, value)
        if isinstance(value, str | bytes):
            return _strings.single(session, value)
        if value is None:
            return Option(constant(session, False, _dtypes.BOOL, 1).node, Unknown(session, 1))
        if is_number(value):
            return self.single(value)
        if isinstance(value, dict | ak.Record):
            record = ak.to_layout(value)
            if isinstance(record, ak.record.Record):
                return _upload.from_host(session, record.array[record.at : record.at + 1])
        if not isinstance(value, Column | Iterable | ak.contents.Content):
            raise Unsupported(f"for a value of type {type(value).__name__}")
        return layout_of(session, value)

    def single(self, value: Any) -> Constant:
        """Of what `is_number`."""
        if isinstance(value, Array):
            return Constant(value.astype(value.dtype)._node, 1)
        number = np.asarray(value)
        if number.dtype.kind in "mM":
            return _times.scalar(self.session, number)
        if number.dtype not in _dtypes.NAMES:
            raise Unsupported(f"it cannot hold {number.dtype}")
        return Constant(_terms.number(self.session, number, number.dtype), 1)

    def array(self, layout: Layout) -> Any:
        return wrap(layout, self.behavior, self.attrs)

    def text_or_array(self, layout: Layout) -> Any:
        """Some of a string's bytes are a string again."""
        if isinstance(layout, Numbers) and (kind := layout.parameters.get("__array__")) in (
            "char",
            "byte",
        ):
            data = download(layout.node).tobytes()
            return data.decode(errors="surrogateescape") if kind == "char" else data
        return self.array(layout)

    def item(self, row: Layout) -> Any:
        """The only row of a layout. A number is downloaded, except in a program."""
        if isinstance(row, Option):
            if row.valid and row.valid.trace:
                _extents.refuse_if(
                    apply(np.invert, row.valid),
                    lambda *_: InvalidError("a single value in a program is None"),
                )
            elif row.valid and not download(row.valid)[0]:
                return None
            return self.item(row.content)
        if isinstance(row, List):
            return self.text_or_array(row.content)
        if isinstance(row, Records):
            return wrap(row, self.behavior, self.attrs, is_record=True)
        if isinstance(row, Union):
            return self.item(next(x for mask, x in _joining.split(row) if download(mask)[0]))
        if not isinstance(row, Numbers):
            raise refusal(row)
        if row.node.trace and not row.is_time:
            return Array(_extents.reshape(row.node, ()))
        return download(row.node).view(row.dtype)[0]

    def result(self, layout: Layout, is_one_row: bool) -> Any:
        return self.item(layout) if is_one_row else self.array(layout)


def is_number(value: Any) -> bool:
    """A program's arguments count, and so do NumPy's dates and times."""
    if isinstance(value, np.ndarray | Array):
        return not value.ndim
    return isinstance(value, int | float | np.generic) and not isinstance(value, str | bytes)


def whole_number(value: Any) -> int:
    if isinstance(value, str | float | None):
        raise Unsupported(f"for {value!r} in place of an integer")
    return operator.index(value)


def layout_of(session: Session, value: Any) -> Layout:
    if isinstance(value, OnDaemon):
        layout = value._on_daemon
    elif isinstance(value, Column):
        layout = _with_one_axis(value._as_layout())
    else:
        content = ak.to_layout(value, allow_record=False, primitive_policy="error")
        return _upload.from_host(session, content)
    if layout.session is not session:
        session.check(layout.session)
    return layout


def _with_one_axis(layout: Layout) -> Layout:
    """The further axes of the released classes become regular lists."""

    def change(numbers: Numbers) -> Layout:
        node = numbers.node
        if len(node.shape) == 1:
            return numbers
        inner = [*map(_extents.resolve, node.shape[1:])]
        return with_shape(Numbers(Array(node).ravel()._node), node.shape[0], inner)

    return _walking.map_numbers(layout, change)


def from_any(session: Session, data: Any) -> Any:
    """`Connection.awkward`."""
    if isinstance(data, ak.Record) and not isinstance(data, OnDaemon):
        row = data.layout.array[data.layout.at : data.layout.at + 1]
        return wrap(_upload.from_host(session, row), data.behavior, data._attrs, is_record=True)
    if isinstance(data, Mapping) and any(isinstance(x, OnDaemon | Column) for x in data.values()):
        return ak.zip({name: from_any(session, x) for name, x in data.items()}, depth_limit=1)
    if not isinstance(data, ak.Array | OnDaemon | Column):
        data = ak.Array(data)
    layout = layout_of(session, data)
    if isinstance(data, Column):
        return wrap(layout)
    array = wrap(layout, data.behavior, data._attrs, isinstance(data, ak.Record))
    if (factory := array.attrs.get("@events_factory")) and ORIGINAL not in array.attrs:
        # coffea's cross-references point into all the events of the file, however these were cut.
        events = _original(data, factory)
        is_same = events is data
        array.attrs[ORIGINAL] = Original(
            layout if is_same else layout_of(session, events), array if is_same else None
        )
    return array


def _original(data: Any, factory: Any) -> Any:
    return data.attrs["@original_array"] if "@original_array" in data.attrs else factory.events()


def map_arguments(change: Callable[[Any], Any], value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map_arguments(change, item) for item in value)
    if type(value) is dict:
        return {key: map_arguments(change, item) for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map_arguments(change, item) for item in value)
    return change(value)


def to_host(value: Any) -> Any:
    """Downloads the daemon's arrays, in lists and dicts too. All else stays as it is."""

    def one(item: Any) -> Any:
        if isinstance(item, Array):
            return item.to_numpy() if item.ndim else item.to_numpy()[()]
        if isinstance(item, Column):
            return item.to_awkward()
        return item._to_host() if isinstance(item, OnDaemon) else item

    return map_arguments(one, value)


def in_awkward(
    call: Call, name: str, reason: str, function: Any, arguments: Any, options: Any
) -> Any:
    """Its results go back to the daemon, so that the calls after it run there."""
    warn_download(name, reason)

    def lift(result: Any) -> Any:
        if not isinstance(result, ak.Array | ak.Record):
            return result
        if call.attrs and ORIGINAL in call.attrs:
            result.attrs[ORIGINAL] = call.attrs[ORIGINAL]
        return from_any(call.session, result)

    return map_arguments(lift, function(*to_host(tuple(arguments)), **to_host(dict(options))))


def as_awkwards(error: _walking.NoFieldError) -> Exception:
    return ak.errors.FieldNotFoundError(*error.args)  # type: ignore[no-any-return]


def _several(given: Any, arrays: Any) -> Any:
    """As a list or a dict. If it was an iterator, Awkward has used it up to find the `arrays`."""
    if type(given) in (list, dict) or isinstance(given, ak.Array | Column):
        return given
    return dict(given) if isinstance(given, Mapping) else list(arrays)


def dispatch(
    function: Any, arrays: Any, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    if function in _OF_SEVERAL and arguments:
        arguments = (_several(arguments[0], arrays), *arguments[1:])
    call, implementation, reason = Call(arrays), FUNCTIONS.get(function), ""
    name = function.__name__
    if implementation:
        own = {key: x for key, x in options.items() if key not in _WRAPPING} if options else options
        if options.get("behavior") is not None:
            call.behavior = options["behavior"]
        if options.get("attrs") is not None:
            call.attrs = options["attrs"]
        try:
            if name not in ("backend", "type", "fields", "to_backend", "to_layout"):
                call.check()
            result = implementation(call, *arguments, **own)
        except Unsupported as refused:
            reason = str(refused)
        except _walking.NoFieldError as error:
            raise as_awkwards(error) from None
        else:
            if options.get("highlevel", True):
                return result
            return map_arguments(lambda x: x.layout if isinstance(x, OnDaemon) else x, result)
    elif name.startswith("to_") and name != "to_categorical":  # these ask for a download
        return function(*to_host(arguments), **to_host(options))
    module = "ak.str" if ".str." in function.__module__ else "ak"
    return in_awkward(call, f"{module}.{name}", reason, function, arguments, options)


HANDLERS["function"] = dispatch
