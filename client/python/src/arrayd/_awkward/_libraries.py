"""The few places where vector and coffea reach into Awkward's layouts."""

import functools
from collections.abc import Callable
from typing import Any

import awkward as ak
import numpy as np

from .._graph._expressions import apply
from .._layout import _slicing, _walking
from .._layout._nodes import Layout, List, Numbers, Option, both
from . import _formulas
from ._array import ADAPTERS, ORIGINAL, wrap
from ._calls import layout_of

_validated: set[tuple[type, tuple[str, ...]]] = set()


def _kept(name: str) -> property:
    """vector asks for its coordinates several times in each method."""

    def get(self: Any) -> Any:
        if name not in (kept := self._derived):
            kept[name] = getattr(super(Vector, self), name)
        return kept[name]

    return property(get)


class Vector:
    """Its formulas are then plain ufuncs, which fuse."""

    lib = np
    azimuthal, longitudinal, temporal = map(_kept, ("azimuthal", "longitudinal", "temporal"))

    def _wrap_dispatched_function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        if not getattr(function, "__awkward_transform_allowed__", True):  # it returns an argument
            return function
        return lambda lib, *arguments: _formulas.call(function, *arguments)

    def __awkward_validation__(self: Any) -> None:
        """It looks only at the fields' names, but needs a layout for that."""
        if (key := (type(self), tuple(self.fields))) not in _validated:
            if validate := getattr(super(), "__awkward_validation__", None):
                validate()
            _validated.add(key)


class NanoCollection:
    def _events(self: Any) -> Any:
        if ORIGINAL not in self.attrs:
            return super()._events()  # type: ignore[misc]
        return wrap(self.attrs[ORIGINAL].layout(), self.behavior, self.attrs)

    def _apply_global_index(self: Any, index: Any) -> Any:
        """The index counts the collection's items through all events, and is negative for none."""
        collection = self._on_daemon
        while isinstance(collection, List | Option):
            collection = collection.content
        if not isinstance(index, ak.Array):
            return None if index < 0 else wrap(collection, self.behavior, self.attrs)[index]
        found = _look_up(collection, layout_of(collection.session, index))
        return wrap(found, self.behavior, self.attrs)


def _look_up(collection: Layout, index: Layout) -> Layout:
    valid, numbers = (index.valid, index.content) if isinstance(index, Option) else (None, index)
    if not isinstance(numbers, Numbers):
        return _walking.map_children(index, functools.partial(_look_up, collection))
    valid = both(valid, apply(np.greater_equal, numbers.node, 0))
    return _slicing.by_array(collection, Option(valid, numbers))


ADAPTERS["vector.backends.awkward.VectorAwkward"] = Vector
ADAPTERS["coffea.nanoevents.methods.base.NanoCollection"] = NanoCollection
