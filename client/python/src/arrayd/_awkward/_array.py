"""Subclasses of `ak.Array` and `ak.Record` whose data is on the daemon."""

import copy
import functools
import keyword
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import awkward as ak
import numpy as np

from .. import _site
from .._errors import warn_download
from .._graph import _extents
from .._layout import _walking
from .._layout._nodes import Layout, List, Numbers, OnHost, Option, Records, Union, Wrapper
from . import _download, _preview, _upload

# What the modules above this one do for the classes' methods, by the method's name.
HANDLERS: dict[str, Callable[..., Any]] = {}
# Classes to put in front of a library's behaviours, by the full name of the class that they mend.
ADAPTERS: dict[str, type] = {}
# An attribute that refers to the daemon, and so is left behind by a download.
ORIGINAL = "@arrayd_original"

_CONVERSIONS = frozenset(("array", "asarray", "asanyarray", "ascontiguousarray"))


class Original:
    """The events that coffea read. Fields that are assigned to them later count, while they live."""

    def __init__(self, layout: Layout, array: Any = None) -> None:
        self._layout, self._array = layout, None if array is None else weakref.ref(array)

    def layout(self) -> Layout:
        array = self._array() if self._array else None
        return self._layout if array is None else array._on_daemon


class OnDaemon(Wrapper):
    """What the array and the record have in common. A record's layout has one row."""

    _behavior: Any = None
    _attrs: Any = None
    _is_record = False  # `isinstance` is slow for Awkward's classes, which are abstract

    def __awkward_function__(self, function: Any, arrays: Any, arguments: Any, options: Any) -> Any:
        if function is ak.backend:  # libraries ask these two all the time
            return "arrayd"
        if function is ak.fields:
            return self.fields
        return HANDLERS["function"](function, arrays, arguments, options)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or "out" in options:
            return NotImplemented
        return HANDLERS["ufunc"](ufunc, inputs, options)

    def __getitem__(self, key: Any) -> Any:
        return HANDLERS["getitem"](self, key)

    def __setitem__(self, where: Any, what: Any) -> None:
        _check_field_path(where)
        self._become(ak.with_field(self, what, where))

    def __delitem__(self, where: Any) -> None:
        _check_field_path(where)
        self._become(ak.without_field(self, where))

    def _become(self, other: "OnDaemon") -> None:
        self._derived.clear()
        self._on_daemon = other._on_daemon
        self._update_class()

    def _update_class(self, restore: object = None) -> None:
        object.__setattr__(
            self,
            "__class__",
            _class_of(self._on_daemon, self._behavior, self._is_record),
        )

    def __getattr__(self, name: str) -> Any:
        if name == "_on_daemon" or hasattr(type(self), name):
            return object.__getattribute__(self, name)  # for the property's own error
        element = self._on_daemon.element()
        if name in (element.fields if type(element) is Records else self.fields):
            return self[name]
        raise AttributeError(f"no field named {name!r}")

    def __dir__(self) -> list[str]:
        fields = [x for x in self.fields if x.isidentifier() and not keyword.iskeyword(x)]
        return sorted({*[x for x in dir(type(self)) if not x.startswith("_")], *fields})

    def _ipython_key_completions_(self) -> list[str]:
        return self.fields

    @property
    def fields(self) -> list[str]:
        return _walking.fields_of(self._on_daemon)

    @property
    def is_tuple(self) -> bool:
        return _walking.is_tuple(self._on_daemon)

    @property
    def nbytes(self) -> int:
        return sum(
            node.dtype.itemsize * _extents.resolve(node.shape[0])
            for node in self._on_daemon.nodes()
        )

    @property
    def _derived(self) -> dict[str, Any]:
        """What has been worked out from the layout, until a field is assigned."""
        return vars(self).setdefault("_kept", {})  # type: ignore[no-any-return]

    @property
    def _virtual(self) -> Any:
        """For code that does not dispatch. It is right, since it downloads what that code reads."""
        if "layout" not in self._derived:
            warn = functools.cache(lambda: warn_download("code that reads the array's layout"))
            self._derived["layout"] = _download.virtual(self._on_daemon, warn)
        return self._derived["layout"]

    def _to_host(self) -> Any:
        attrs = self._attrs and {key: x for key, x in self._attrs.items() if key != ORIGINAL}
        content = _download.to_host(self._on_daemon)
        if self._is_record:
            return ak.Record(
                ak.record.Record(content, 0), behavior=self._behavior, attrs=attrs or None
            )
        return ak.Array(content, behavior=self._behavior, attrs=attrs or None)

    def _layouts(self) -> list[Layout]:
        original = self._attrs and self._attrs.get(ORIGINAL)
        is_own = not original or original.layout() is self._on_daemon
        return [self._on_daemon] if is_own else [self._on_daemon, original.layout()]

    def _around(self, layouts: list[Layout]) -> Any:
        made = wrap(layouts[0], self._behavior, self._attrs, self._is_record)
        if ORIGINAL in made.attrs:
            made.attrs[ORIGINAL] = Original(layouts[-1], made if len(layouts) == 1 else None)
        return made

    def _signature(self) -> object:
        lasting = self._attrs and [
            item for item in self._attrs.items() if not item[0].startswith("@")
        ]
        return type(self), id(self._behavior), repr(lasting or None)

    def _maker(self, arguments: list[tuple[Any, int]]) -> Callable[[Layout, list[Any]], Any]:
        behavior, attrs, is_record = self._behavior, self._attrs, self._is_record
        for argument, place in arguments:
            if (
                attrs
                and attrs.keys() == argument.attrs.keys()
                and all(x is argument.attrs[key] for key, x in attrs.items())
            ):
                return lambda layout, values: wrap(
                    layout, behavior, values[place]._attrs, is_record
                )
        attrs = attrs and {key: x for key, x in attrs.items() if key != ORIGINAL}
        return lambda layout, values: wrap(layout, behavior, attrs, is_record)

    def to_list(self) -> Any:
        return self._to_host().to_list()

    def __reduce_ex__(self, protocol: Any) -> Any:
        warn_download("pickling")
        return self._to_host().__reduce_ex__(protocol)

    def __copy__(self) -> Any:
        return wrap(self._on_daemon, self._behavior, self._attrs, self._is_record)

    def __deepcopy__(self, memo: Any) -> Any:
        attrs = self._attrs and {
            k: x if k.startswith("@") else copy.deepcopy(x, memo) for k, x in self._attrs.items()
        }
        return wrap(self._on_daemon, self._behavior, attrs, self._is_record)

    def __str__(self) -> str:
        return _preview.values(self, 1, 80)

    def __repr__(self) -> str:
        return _preview.line(self)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        return _preview.bundle(self)

    def show(self, limit_rows: int = 20, limit_cols: int = 80, **options: Any) -> str | None:
        return _preview.show(self, limit_rows, limit_cols, **options)


class DaemonArray(OnDaemon, ak.Array):  # type: ignore[misc]
    @property
    def _layout(self) -> Any:
        return self._virtual

    @_layout.setter
    def _layout(self, content: Any) -> None:
        self._derived.clear()
        self._on_daemon = _upload.from_host(self._on_daemon.session, content)

    @property
    def ndim(self) -> int:
        return self._on_daemon.depth

    @property
    def type(self) -> Any:
        return ak.types.ArrayType(
            _download.form_of(self._on_daemon).type, len(self), self._behavior
        )

    def __len__(self) -> int:
        return _extents.resolve(self._on_daemon.length)

    def __iter__(self) -> Iterator[Any]:
        warn_download("a loop over the array")
        rows: Iterator[Any] = iter(self._to_host())
        return rows

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError("an array on the daemon reaches NumPy only as a copy")
        caller = sys._getframe(1).f_code
        if _site.is_library(caller.co_filename) or _CONVERSIONS.isdisjoint(caller.co_names):
            warn_download("code that needs a NumPy array")
        return np.asarray(self._to_host(), dtype)

    def __arrow_array__(self, type: Any = None) -> Any:
        return self._to_host().__arrow_array__(type)

    def __array_function__(self, function: Any, kinds: Any, arguments: Any, options: Any) -> Any:
        return HANDLERS["array_function"](function, arguments, options)


class DaemonRecord(OnDaemon, ak.Record):  # type: ignore[misc]
    _is_record = True

    @property
    def _layout(self) -> Any:
        return ak.record.Record(self._virtual, 0)

    @property
    def type(self) -> Any:
        return ak.types.ScalarType(_download.form_of(self._on_daemon).type, self._behavior)


DaemonArray.__name__, DaemonRecord.__name__ = "Array", "Record"


def _backend_finder(kind: type) -> Callable[[Any], Any] | None:
    """Older Awkwards ask for each argument's backend, and would build its layout to find that."""
    host = ak._backends.numpy.NumpyBackend.instance()
    return (lambda _: host) if issubclass(kind, OnDaemon) else None


ak._backends.dispatch._backend_lookup_factories.insert(0, _backend_finder)


def _check_field_path(where: Any) -> None:
    if not all(isinstance(x, str) for x in (where if isinstance(where, tuple) else [where])):
        raise TypeError("only fields may be assigned or deleted in place, by their names")


def find(behavior: Mapping[Any, Any] | None, key: Any) -> Any:
    found = behavior.get(key) if behavior else None
    return ak.behavior.get(key) if found is None else found


def _name_within(layout: Layout) -> Any:
    """The name of the outermost record or named list."""
    while True:
        if parameters := layout.parameters:
            for key in ("__record__", "__list__"):
                if key in parameters:
                    return parameters[key]
        if not isinstance(layout, List | Option):
            break
        layout = layout.content
    if isinstance(layout, Union):
        first, *others = map(_name_within, layout.members)
        return first if all(name == first for name in others) else None
    return (
        layout.form.purelist_parameters("__record__", "__list__")
        if isinstance(layout, OnHost)
        else None
    )


def _class_of(layout: Layout, behavior: Any, is_record: bool) -> type:
    plain, base = (DaemonRecord, ak.Record) if is_record else (DaemonArray, ak.Array)
    if not isinstance(name := _name_within(layout), str):
        return plain
    own = layout.parameters.get("__list__")
    for key in (
        [name] if is_record else [own, ("*", name)] if isinstance(own, str) else [("*", name)]
    ):
        if isinstance(found := find(behavior, key), type) and issubclass(found, base):
            return _mixed(found, plain)
    return plain


@functools.cache
def _mixed(behaviour: type, plain: type) -> type:
    """The behaviour's own methods come first, and its `super()` is the daemon's class."""
    if behaviour in plain.__mro__:
        return plain
    names = [f"{kind.__module__}.{kind.__name__}" for kind in behaviour.__mro__]
    adapters = [ADAPTERS[name] for name in names if name in ADAPTERS]
    return type(
        behaviour.__name__, (*adapters, behaviour, plain), {"__module__": behaviour.__module__}
    )


def wrap(layout: Layout, behavior: Any = None, attrs: Any = None, is_record: bool = False) -> Any:
    inner = layout.content if type(layout) is List and not layout.parameters else layout
    is_plain = type(inner) is Numbers and not inner.parameters
    kind = DaemonArray if is_plain else _class_of(layout, behavior, is_record)
    made: Any = object.__new__(kind)
    state = made.__dict__
    state["_on_daemon"] = layout
    if behavior is not None:
        state["_behavior"] = behavior
    if attrs:
        made.attrs = attrs
    if kind is not DaemonArray and hasattr(kind, "__awkward_validation__"):
        made.__awkward_validation__()
    return made
