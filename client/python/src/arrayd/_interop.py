"""The way to `_awkward`, which imports Awkward, and so is not imported until it is needed."""

from collections.abc import Callable
from typing import Any

from ._arrays._column import Column
from ._extras import need
from ._graph._session import Session
from ._layout._nodes import Layout


def to_daemon(session: Session, data: Any) -> Any:
    need("awkward", "awkward")
    from ._awkward import from_any

    return from_any(session, data)


def wrapper() -> Callable[[Layout], Any]:
    """The function that makes an `ak.Array` of a layout."""
    need("awkward", "awkward")
    from ._awkward._array import wrap

    return wrap


def _awkward_function(self: Column, *call: Any) -> Any:
    """Awkward's functions take this package's own classes as they take its arrays."""
    from ._awkward import dispatch

    return dispatch(*call)


Column.__awkward_function__ = _awkward_function  # type: ignore[attr-defined]
