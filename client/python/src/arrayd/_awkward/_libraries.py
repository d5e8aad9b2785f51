"""The few places where vector and coffea reach into Awkward's layouts."""

from collections.abc import Callable
from typing import Any

import awkward as ak
import numpy as np

from .._graph._expressions import apply
from .._layout import _slicing, _walking
from .._layout._nodes import Layout, List, Numbers, Option, both
from ._array import ADAPTERS, ORIGINAL, wrap
from ._calls import layout_of

_validated: set[tuple[type, tuple[str, ...]]] = set()


class Vector:
    """Its formulas are then plain ufuncs, which fuse."""

    lib = np

    def _wrap_dispatched_function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return function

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

        def look_up(layout: Layout) -> Layout:
            valid, numbers = (
                (layout.valid, layout.content) if isinstance(layout, Option) else (None, layout)
            )
            if not isinstance(numbers, Numbers):
                return _walking.map_children(layout, look_up)
            valid = both(valid, apply(np.greater_equal, numbers.node, 0))
            return _slicing.by_array(collection, Option(valid, numbers))

        return wrap(look_up(layout_of(collection.session, index)), self.behavior, self.attrs)


ADAPTERS["vector.backends.awkward.VectorAwkward"] = Vector
ADAPTERS["coffea.nanoevents.methods.base.NanoCollection"] = NanoCollection
