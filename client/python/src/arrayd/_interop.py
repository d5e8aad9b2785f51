"""Imports `_awkward` on first use, so that the rest of the package works without Awkward."""

from collections.abc import Callable
from typing import Any

from ._arrays._arguments import map_items
from ._arrays._column import Column
from ._errors import warn_download
from ._extras import need
from ._graph._session import Session
from ._layout._nodes import Layout


def to_daemon(session: Session, data: Any) -> Any:
    if not _is_recent(version := need("awkward", "awkward").__version__):
        raise ImportError(
            f"arrays on the daemon need Awkward 2.13 or later, not {version}; pip install 'arrayd[awkward]'"
        )
    from ._awkward import from_any

    return from_any(session, data)


def wrapper() -> Callable[[Layout], Any]:
    """The function that makes an `ak.Array` of a layout."""
    need("awkward", "awkward")
    from ._awkward._array import wrap

    return wrap


def _is_recent(version: str) -> bool:
    return [*map(int, version.split(".")[:2])] >= [2, 13]


def _awkward_function(
    self: Column, function: Any, arrays: Any, arguments: Any, options: Any
) -> Any:
    """Awkward's functions take this package's own classes as they take its arrays."""
    if not _is_recent(need("awkward", "awkward").__version__):
        warn_download(f"ak.{function.__name__}", "that needs Awkward 2.13 or later")
        return function(*map(_downloaded, arguments), **_downloaded(options))
    from ._awkward import dispatch

    return dispatch(function, arrays, arguments, options)


def _downloaded(value: Any) -> Any:
    return value.tolist() if isinstance(value, Column) else map_items(_downloaded, value)


Column.__awkward_function__ = _awkward_function  # type: ignore[attr-defined]
