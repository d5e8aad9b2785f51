"""NumPy's indexing, in terms of the daemon's `index`, `take` and `assign`."""

import math
import operator
from typing import Any

import numpy as np

from . import _axes, _rows, _shape, _steps
from ._dtypes import BOOL, INT64
from ._errors import InvalidError
from ._node import Node
from ._requests import finish, run, settled, shape_of, upload
from ._shape import Extent, Size

_WHOLE = slice(None)
_INT64_MAX = (1 << 63) - 1


def get(node: Node, key: tuple[Any, ...]) -> Node:
    """The arrays in `key` are nodes, or anything that NumPy converts."""
    parts = [_classify(part) for part in key]
    if len(parts) == 1 and node.shape and _is_array(parts[0]) and _axes_used(parts[0]) == 1:
        size = settled(node)[0]
        return _rows.choose(parts[0], node.session, size, lambda: _axes.length(node)).of(node)
    parts = _spread(parts, len(node.shape))
    return _advanced(node, parts) if any(map(_is_array, parts)) else _basic(node, parts)


def assign(node: Node, key: tuple[Any, ...], value: Node) -> Node:
    """Waits for the result, so that a failure cannot cost the caller the old array."""
    parts = _spread([_classify(part) for part in key], len(node.shape))
    session, sizes = node.session, shape_of(node)
    if value.shape == () and _is_whole_mask(key, node):
        result = _steps.where(key[0], value, node)
    elif not any(part is None or _is_array(part) for part in parts):
        at, _ = _selectors(node, parts)
        result = run("assign", node.dtype, sizes, session, x=node, at=at, value=value)
    else:
        every = _axes.reshape(_axes.arange(session, range(math.prod(sizes))), sizes)
        targets = get(every, key)
        items = _axes.ravel(_broadcast_to(value, targets)) if value.shape else value
        flat, at = _axes.ravel(node), [_axes.ravel(targets)]
        flat = run("assign", node.dtype, flat.shape, session, x=flat, at=at, value=items)
        result = _axes.reshape(flat, sizes)
    finish([result])
    return result


def _is_whole_mask(key: tuple[Any, ...], node: Node) -> bool:
    mask = key[0] if len(key) == 1 else None
    return isinstance(mask, Node) and mask.dtype == BOOL and shape_of(mask) == shape_of(node)


def _broadcast_to(value: Node, targets: Node) -> Node:
    wanted, given = shape_of(targets), shape_of(value)
    spread = _axes.spread(value, targets)
    if math.prod(shape_of(spread)) != math.prod(wanted):
        raise InvalidError(f"cannot assign shape {given} to a selection of shape {wanted}")
    return spread


def _classify(part: Any) -> Any:
    if part is None or part is Ellipsis or isinstance(part, slice):
        return part
    if not isinstance(part, Node):
        part = _rows.as_index(part)
    _rows.check_index_dtype(part.dtype)
    if part.shape == () and part.dtype == BOOL:
        raise IndexError("a single bool is no index")
    return operator.index(part) if isinstance(part, np.ndarray) and part.shape == () else part


def _is_array(part: Any) -> bool:
    return isinstance(part, Node | np.ndarray)


def _axes_used(part: Any) -> int:
    if part is None or part is Ellipsis:
        return 0
    return len(part.shape) if _is_array(part) and part.dtype == BOOL else 1


def _spread(parts: list[Any], rank: int) -> list[Any]:
    """Covers every axis. The Ellipsis stays, since even an empty one keeps arrays apart."""
    used = sum(map(_axes_used, parts))
    dots = [place for place, part in enumerate(parts) if part is Ellipsis]
    if len(dots) > 1:
        raise IndexError("an index can have only one ellipsis")
    if used > rank:
        raise IndexError(f"{used} axes were indexed, but the array has {rank}")
    place = dots[0] if dots else len(parts)
    return parts[:place] + [_WHOLE] * (rank - used) + parts[place:]


def _selectors(node: Node, parts: list[Any]) -> tuple[list[Any], list[Extent]]:
    """The wire's `at`, and the shape that it selects."""
    at: list[Any] = []
    shape: list[Extent] = []
    for part in parts:
        if part is None or part is Ellipsis:
            continue
        extent = node.shape[len(at)]
        size = _shape.known(extent)
        if not isinstance(part, slice):
            at.append(part if size is None else _rows.check_position(part, size))
        elif _rows.is_whole(part):
            at.append(None)
            shape.append(extent)
        else:
            picked = range(*part.indices(size or 0))
            at.append({name: _clamp(getattr(part, name)) for name in ("start", "stop", "step")})
            shape.append(Size() if size is None else len(picked))
    return at, shape


def _clamp(bound: Any) -> int | None:
    return None if bound is None else max(-_INT64_MAX, min(operator.index(bound), _INT64_MAX))


def _basic(node: Node, parts: list[Any]) -> Node:
    at, shape = _selectors(node, parts)
    if any(selector is not None for selector in at):
        node = run("index", node.dtype, tuple(shape), node.session, x=node, at=at)
    if all(part is not None for part in parts):
        return node
    sizes = iter(shape_of(node))
    axes = [part for part in parts if part is None or isinstance(part, slice)]
    return _axes.reshape(node, tuple(1 if part is None else next(sizes) for part in axes))


def _advanced(node: Node, parts: list[Any]) -> Node:
    """Merges the axes that arrays and integers index, and takes from that one axis."""
    picks = [place for place, part in enumerate(parts) if _is_array(part) or type(part) is int]
    plain: list[Any] = []
    for place, part in enumerate(parts):
        plain += [_WHOLE] * _axes_used(part) if place in picks else [part]
    node = _basic(node, plain)
    sizes = shape_of(node)

    indexed: list[int] = []
    axis, index = 0, _steps.number(node.session, 0, INT64)
    for place, part in enumerate(parts):
        count = 1 if part is None else _axes_used(part)
        if place in picks:
            indexed += range(axis, axis + count)
            index = _combine(index, part, sizes[axis : axis + count])
        axis += count

    others = [axis for axis in range(len(sizes)) if axis not in indexed]
    front = indexed[0] if picks[-1] - picks[0] == len(picks) - 1 else 0
    node = _axes.transpose(node, others[:front] + indexed + others[front:])
    merged = [sizes[axis] for axis in others]
    merged.insert(front, math.prod(sizes[axis] for axis in indexed))
    return _axes.take(_axes.reshape(node, tuple(merged)), index, front)


def _combine(index: Node, part: Any, sizes: tuple[int, ...]) -> Node:
    """Extends a row-major position by one more index. It stays -1 once a part is out of bounds."""
    session, size = index.session, math.prod(sizes)
    if isinstance(part, int):
        position = _steps.number(session, _rows.check_position(part, size), INT64)
    elif part.dtype == BOOL:
        mask = part if isinstance(part, Node) else upload(session, part)
        if shape_of(mask) != sizes:
            raise IndexError(f"the mask has shape {shape_of(mask)}, but indexes {sizes}")
        position = _axes.nonzero(mask)
    elif isinstance(part, Node):
        position = _rows.within(part, size)
    else:
        position = _rows.from_host(session, part, size)
    scale = _steps.number(session, size, INT64)
    form = "where(({0}<0)|({1}<0),-1,{0}*{2}+{1})"
    try:
        return _steps.step(form, INT64, index, position, scale, weight=24)
    except InvalidError as error:
        raise IndexError(f"the index arrays' {error}") from None
