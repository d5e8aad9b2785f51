"""What a fill needs of the daemon's arrays, whatever their class."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._arrays import _column
from .._arrays._array import Array
from .._dtypes import FLOAT64
from .._errors import InvalidError
from .._extras import need
from .._graph import _axes, _extents
from .._graph._expressions import apply
from .._graph._node import Node
from .._graph._session import Session
from .._interop import to_daemon
from .._layout._nodes import Layout, List, Numbers, Option, Unknown, Wrapper
from . import _strings
from ._strings import Strings

NOT_FLAT = "All arrays must be 1D; use fill_flattened, or flatten the arrays first"


class NeedsHost(Exception):
    """Only hist itself can give this fill's result, or its error."""


class Column(NamedTuple):
    node: Node
    missing: Node | None = None  # true where an item is None
    strings: Strings | None = None  # of which `node` has the hashes


def _layout_of(value: Any) -> Layout | None:
    return value._on_daemon if isinstance(value, Wrapper) else None


def session_of(value: Any) -> Session | None:
    if isinstance(value, _column.Column):
        return value._session
    return layout.session if (layout := _layout_of(value)) else None


def column_of(value: Any, rank: int) -> Column:
    """Of an array on the daemon. Only a `rank` of 2 lets it have lists, of one length."""
    if isinstance(value, Array):
        return Column(value._node)
    if not (layout := _layout_of(value)):
        raise InvalidError(NOT_FLAT)
    missing = None
    if isinstance(layout, Option):
        missing, layout = layout.valid and apply(np.invert, layout.valid), layout.content
    if isinstance(layout, Unknown):
        layout = layout.as_numbers(FLOAT64)
    if isinstance(layout, Numbers) and not layout.is_time:
        return Column(layout.node, missing)
    if not isinstance(layout, List):
        raise NeedsHost
    if layout.is_string:
        return _of_strings(layout)._replace(missing=missing)
    if rank == 1:
        raise InvalidError(NOT_FLAT)
    if not layout.is_regular or not isinstance(layout.content, Numbers):
        raise NeedsHost
    return Column(_extents.reshape(layout.content.node, (layout.length, layout.size)), missing)


def _of_strings(layout: List) -> Column:
    assert isinstance(layout.content, Numbers)
    lists, data = layout.lists, layout.content.node
    if layout.codes:  # only the distinct ones need hashing
        values, codes = layout.codes
        hashes = codes.of(_of_strings(values).node)
    else:
        key = "hashes", lists.serial, data.serial
        hashes = layout.session.remember(key, lambda: _strings.hashes(lists, data))
    return Column(hashes, None, Strings(lists.offsets, data))


def to_host(value: Any) -> Any:
    if isinstance(value, _column.Column):
        return value.to_numpy() if isinstance(value, Array) else value.to_awkward()
    return value._to_host() if _layout_of(value) else value


def fields_of(value: Any) -> dict[str, Any]:
    return {name: value[name] for name in getattr(value, "fields", ())}


def flattened(session: Session, values: Sequence[Any]) -> list[Any]:
    """The arrays among them are broadcast together, and lose their lists and their missing items."""
    places = [
        i
        for i, x in enumerate(values)
        if x is not None and not is_single(x) and getattr(x, "ndim", 1) > 0
    ]
    arrays = [values[i] for i in places]
    if all(isinstance(x, Array | np.ndarray) for x in arrays):
        nodes = [session.asarray(session, x)._node for x in arrays]
        like = functools.reduce(_axes.spread, nodes)
        arrays = [Array(_axes.ravel(_axes.spread(node, like))) for node in nodes]
    else:
        ak = need("awkward", "awkward")
        arrays = [to_daemon(session, x) for x in arrays]
        if any(x.fields for x in arrays):
            raise ValueError("cannot broadcast-and-flatten array with structure (fields)")
        arrays = [ak.flatten(x, axis=None) for x in ak.broadcast_arrays(*arrays)]
    flat = dict(zip(places, arrays, strict=True))
    return [flat.get(i, value) for i, value in enumerate(values)]


def is_single(value: Any) -> bool:
    """Whether it is one value, on the host."""
    if isinstance(value, Wrapper):  # for which `isscalar` is slow
        return False
    return np.isscalar(value) or (isinstance(value, np.ndarray) and not value.ndim)
