"""NumPy's functions that move, repeat or pick items, and compute none."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import _dtypes
from .._arrays._array import Array
from .._arrays._column import Column
from .._arrays._functions import on_daemon
from .._arrays._jagged import Jagged
from .._dtypes import BOOL, INT64, MAX_RANK
from .._errors import InvalidError, UnrepresentableError
from .._graph import _axes, _extents, _indexing, _shape, _steps
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._shape import Extent, Shape, Size
from ._arguments import implements, listed, rectangular, refuse


def _reshaped(node: Node, shape: Shape) -> Node:
    if len(shape) > MAX_RANK:
        raise UnrepresentableError(
            f"the result has {len(shape)} axes; arrayd has at most {MAX_RANK}"
        )
    return _extents.reshape(node, shape)


def _on_axis(node: Node, axis: int, rank: int) -> Node:
    """A 1-D array, as it broadcasts along that axis."""
    return _reshaped(node, (*node.shape, *[1] * (rank - axis - 1)))


def _take(node: Node, index: Node, axis: int) -> Node:
    return _steps.take(node, index, axis) if axis else Rows(index).of(node)


def _counts(given: Any, like: Array, what: str) -> list[Extent]:
    """A number or a sequence of them, any of which a program may have been called with."""
    is_one = given.ndim == 0 if isinstance(given, Array) else not np.iterable(given)
    counts: list[Extent] = []
    for count in [given] if is_one else given:
        error = InvalidError(f"{what} cannot be negative")
        if isinstance(count, Array) and count._node.trace and count.dtype.kind in "iu":
            refuse(count < 0, error)
            wanted, stops = {"index": (INT64, (Size(),))}, count.reshape(1)._node
            [every] = _steps.outputs_of("expand", wanted, like._session, starts=[0], stops=stops)
            counts += every.shape
        else:
            counts.append(operator.index(count))
            refuse(np.less(operator.index(count), 0), error)
    return counts


@implements(np.expand_dims)
def _expand_dims(a: Any, axis: int | Sequence[int]) -> Array:
    node, new = rectangular(a)._node, _axes.extents(axis)
    rank, old = len(node.shape) + len(new), iter(node.shape)
    places = normalize_axis_tuple(new, rank)
    return Array(_reshaped(node, tuple(1 if a in places else next(old) for a in range(rank))))


@implements(np.squeeze)
def _squeeze(a: Any, axis: int | Sequence[int] | None = None) -> Array:
    node = rectangular(a)._node
    if axis is None or (not node.shape and axis in (0, -1)):
        return Array(_reshaped(node, tuple(n for n in _extents.shape_of(node) if n != 1)))

    def mismatch(length: object, _: object) -> InvalidError:
        return InvalidError(f"cannot squeeze out an axis of length {length}")

    gone = normalize_axis_tuple(_axes.extents(axis), a.ndim)
    for place in gone:
        _extents.check_equal(node.session, node.shape[place], 1, mismatch)
    return Array(_reshaped(node, tuple(n for a, n in enumerate(node.shape) if a not in gone)))


@implements(np.swapaxes)
def _swapaxes(a: Any, axis1: int, axis2: int) -> Array:
    order = list(range(rectangular(a).ndim))
    i, j = (_axes.check_axis(axis, a.ndim) for axis in (axis1, axis2))
    order[i], order[j] = j, i
    return rectangular(a).transpose(order)


@implements(np.moveaxis)
def _moveaxis(a: Any, source: Any, destination: Any) -> Array:
    # NumPy moves the axes of an empty array, each of which is as long as its number.
    order = np.moveaxis(np.empty(range(rectangular(a).ndim)), source, destination).shape
    return rectangular(a).transpose(order)


@implements(np.flip)
def _flip(m: Any, axis: int | Sequence[int] | None = None) -> Any:
    every = range(rectangular(m).ndim)
    axes = every if axis is None else normalize_axis_tuple(_axes.extents(axis), m.ndim)
    return m[tuple(slice(None, None, -1 if a in axes else None) for a in every)]


@implements(np.broadcast_to)
def _broadcast_to(array: Any, shape: Any, subok: bool = False) -> Array:
    x = rectangular(array)
    node, wanted = x._node, tuple(_counts(shape, x, "an extent"))
    text = f"cannot broadcast shape {_shape.show(node.shape)} to {_shape.show(wanted)}"
    if len(wanted) < x.ndim:
        raise InvalidError(text)
    for axis, extent in enumerate(wanted):
        if isinstance(extent, int):
            line = _axes.full(x._session, (extent,), False, BOOL)
        else:
            line = _axes.positions(x._session, extent)
        try:
            node = _axes.spread(node, _on_axis(line, axis, len(wanted)))
        except InvalidError:
            raise InvalidError(text) from None
    for found, extent in zip(node.shape, wanted, strict=True):
        _extents.check_equal(x._session, found, extent, lambda *_: InvalidError(text))
    return Array(node)


@implements(np.broadcast_arrays)
def _broadcast_arrays(*args: Any, subok: bool = False) -> tuple[Array, ...]:
    nodes = [rectangular(x)._node for x in on_daemon(args)]
    whole = nodes[0]
    for node in nodes[1:]:
        whole = _axes.spread(whole, node)
    return tuple(Array(_axes.spread(node, whole)) for node in nodes)


@implements(np.tile)
def _tile(A: Any, reps: Any) -> Array:
    x = rectangular(on_daemon([A, reps])[0] if not isinstance(A, Column) else A)
    counts = _counts(reps, x, "the number of tiles")
    node = _reshaped(x._node, (*[1] * (len(counts) - x.ndim), *x._node.shape))
    for axis, count in enumerate(counts, len(node.shape) - len(counts)):
        if count != 1:
            length = node.shape[axis]
            every = Array(_axes.positions(x._session, _shape.product((length, count))))
            node = _take(node, (every % Array(_extents.measure(x._session, length)))._node, axis)
    return Array(node)


@implements(np.repeat)
def _repeat(a: Any, repeats: Any, axis: int | None = None) -> Array:
    x = rectangular(a)
    x = x.ravel() if axis is None or not x.ndim else x
    axis, session = _axes.check_axis(axis or 0, x.ndim), x._session
    length = x._node.shape[axis]
    counts: Any = repeats if isinstance(repeats, Column) else _dtypes.on_host(repeats, "repeats")
    if np.ndim(counts) > 1:
        raise InvalidError(
            f"repeats has {counts.ndim} axes; expected a number, or one for each item"
        )
    if counts.dtype.kind not in "biu" and (isinstance(counts, Array) or counts.size):
        raise TypeError(f"repeats must be integers, not {counts.dtype}")
    counts = counts.astype(INT64)
    refuse(counts < 0, InvalidError("repeats cannot be negative"))
    if not isinstance(counts, Array) and counts.size == 1:
        every = _axes.positions(session, _shape.product((length, counts.item())))
        return Array(_take(x._node, (Array(every) // counts.item())._node, axis))
    total = Size() if isinstance(counts, Array) else int(counts.sum())
    starts = np.zeros_like(Array(_axes.positions(session, length)))
    stops = rectangular(starts + counts)._node
    _extents.check_equal(
        session,
        stops.shape[0],
        length,
        lambda a, b: InvalidError(f"there are {a} repeats for an axis of length {b}"),
    )
    wanted, zeros = {"parent": (INT64, (total,))}, rectangular(starts)._node
    [parents] = _steps.outputs_of("expand", wanted, session, starts=zeros, stops=stops)
    return Array(_take(x._node, parents, axis))


def _key_along(x: Array, indices: Array, axis: int) -> tuple[Node, ...]:
    if indices.dtype.kind not in "iu":
        raise IndexError(f"indices must be integers, not {indices.dtype}")
    if indices.ndim != x.ndim:
        raise InvalidError(f"indices has {indices.ndim} axes, but the array has {x.ndim}")
    axis = _axes.check_axis(axis, x.ndim)
    return tuple(
        indices._node if a == axis else _on_axis(_axes.positions(x._session, n), a, x.ndim)
        for a, n in enumerate(x._node.shape)
    )


@implements(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    x, index = on_daemon([arr, indices])
    if isinstance(x, Jagged) and isinstance(index, Jagged) and index.dtype.kind in "iu":
        x._check_within_lists(axis)
        return x[index]
    x = rectangular(x).ravel() if axis is None else rectangular(x)
    return Array(_indexing.get(x._node, _key_along(x, rectangular(index), axis or 0)))


@implements(np.put_along_axis)
def _put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    x = rectangular(arr)
    target = x.ravel() if axis is None else x
    key = _key_along(target, rectangular(x._upload(indices)), axis or 0)
    target[tuple(map(Array, key))] = values
    if target is not x:
        x._hold(_extents.reshape(target._node, x._node.shape))


@implements(np.lexsort)
def _lexsort(keys: Any, axis: int = -1) -> Any:
    """Stable sorts, from the least significant key, which is the first."""
    if isinstance(keys, Column):
        keys = listed(rectangular(keys))
    if not len(keys):
        raise TypeError("lexsort needs at least one key")
    first, *others = on_daemon(keys)
    for key in others:
        _check_same_shape(first, key)
    if isinstance(first, Array) and not first.ndim:
        return np.zeros_like(first, INT64)
    order = first.argsort(axis)
    for key in others:
        order = _take_along_axis(order, _take_along_axis(key, order, axis).argsort(axis), axis)
    if isinstance(order, Array):
        order._node.below = first._node.shape[axis]
    return order


def _check_same_shape(a: Any, b: Any) -> None:
    def mismatch(*_: object) -> InvalidError:
        return InvalidError("the keys of lexsort must all have one shape")

    if isinstance(a, Jagged) and isinstance(b, Jagged):
        a._lists.check_equal(b._lists)
        return
    if rectangular(a).ndim != rectangular(b).ndim:
        raise mismatch()
    for m, n in zip(a._node.shape, b._node.shape, strict=True):
        _extents.check_equal(a._session, m, n, mismatch)
