"""What NumPy's functions share: their registration, and the checks of their arguments."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

from .._arrays._array import Array
from .._arrays._column import Column
from .._arrays._elementwise import FUNCTIONS
from .._graph import _extents

F = TypeVar("F", bound=Callable[..., Any])


def implements(function: Callable[..., Any]) -> Callable[[F], F]:
    def register(own: F) -> F:
        FUNCTIONS[function] = own
        return own

    return register


def rectangular(a: Any) -> Array:
    if not isinstance(a, Array):
        raise TypeError(f"this function takes an arrayd.Array, not a {type(a).__name__}")
    return a


def listed(arrays: Any) -> list[Any]:
    """Iterating over an `Array` would download it."""
    return [arrays[i] for i in range(len(arrays))] if isinstance(arrays, Array) else list(arrays)


def refuse(wrong: Any, error: Exception) -> None:
    """Raises if any item is true. That waits for an array on the daemon, except in a program."""
    found = wrong.any()
    if isinstance(found, Column) and (node := rectangular(found)._node).trace:
        _extents.refuse_if(node, lambda *_: copy.copy(error))
    elif found:
        raise error
