"""NumPy's own functions, when they are given arrays on the daemon."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _dtypes
from .._arrays import _functions
from .._arrays._array import Array
from .._arrays._elementwise import FUNCTIONS, Elementwise
from .._dtypes import BOOL, INT64, UINT64
from .._errors import InvalidError
from .._graph import _axes, _expressions
from .._graph._extents import resolve
from .._graph._lists import Lists
from .._graph._node import Node
from .._graph._shape import Size
from .._graph._steps import operation, outputs_of
from . import _histogram, _piecewise, _products, _quantiles, _shapes  # noqa: F401 (they register)
from ._arguments import implements, rectangular

Function = Callable[..., Any]


def _method(name: str, **fixed: Any) -> Function:
    def call(a: Any, axis: Any = None, dtype: DTypeLike | None = None, **options: Any) -> Any:
        if dtype is not None:
            return call(a.astype(dtype), axis, **options).astype(dtype)
        return getattr(a, name)(axis, **options, **fixed)

    return call


for _name in ("sum", "prod", "min", "max", "mean", "argmin", "argmax"):
    FUNCTIONS[getattr(np, _name)] = _method(_name)
    FUNCTIONS[getattr(np, f"nan{_name}")] = _method(_name, skip_nan=True)
for _name in ("any", "all", "count_nonzero", "var", "std", "cumsum", "cumprod"):
    FUNCTIONS[getattr(np, _name)] = _method(_name)


def _ordering(name: str) -> Function:
    """Every sort here is stable, and so satisfies any `kind`."""
    return lambda a, axis=-1, kind=None, stable=None: getattr(a, name)(axis)


def _like(a: Any, value: Any, dtype: DTypeLike | None) -> Any:
    held = a.dtype if dtype is None else _dtypes.checked(dtype, "the result")
    item = value.astype(held) if isinstance(value, Array) else held.type(value)
    return _functions.where(a, item, item)


FUNCTIONS.update(
    {
        np.amin: FUNCTIONS[np.min],
        np.amax: FUNCTIONS[np.max],
        np.sort: _ordering("sort"),
        np.argsort: _ordering("argsort"),
        np.astype: lambda x, dtype, copy=True: x.astype(dtype),
        np.clip: lambda a, a_min=None, a_max=None, **bounds: a.clip(
            **{"min": a_min, "max": a_max, **bounds}
        ),
        np.concatenate: _functions.concatenate,
        np.copy: lambda a: a.__copy__(),
        np.flatnonzero: lambda a: Array(_axes.nonzero(rectangular(a)._node)),
        np.full_like: lambda a, fill_value, dtype=None: _like(a, fill_value, dtype),
        np.ones_like: lambda a, dtype=None: _like(a, 1, dtype),
        np.zeros_like: lambda a, dtype=None: _like(a, 0, dtype),
        np.histogram: _histogram.histogram,
        np.histogram_bin_edges: _histogram.bin_edges,
        np.ndim: lambda a: rectangular(a).ndim,
        np.nonzero: lambda a: rectangular(a).nonzero(),
        np.round: lambda a, decimals=0: a.round(decimals),
        np.around: lambda a, decimals=0: a.round(decimals),
        np.reshape: lambda a, shape: rectangular(a).reshape(shape),
        np.shape: lambda a: rectangular(a).shape,
        np.size: lambda a, axis=None: rectangular(a).size if axis is None else a.shape[axis],
        np.transpose: lambda a, axes=None: rectangular(a).transpose(axes),
    }
)


@implements(np.where)
def _where(condition: Any, *choices: Any) -> Any:
    return _functions.where(condition, *choices) if choices else rectangular(condition).nonzero()


@implements(np.ravel)
def _ravel(a: Any) -> Any:
    items = a.flatten()
    return items.ravel() if isinstance(items, Array) else items


@implements(np.take)
def _take(a: Any, indices: Any, axis: int | None = None) -> Any:
    return rectangular(a).take(indices, axis)


@implements(np.stack)
def _stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    parts = [rectangular(part) for part in _functions.on_daemon(arrays)]
    axis = _axes.check_axis(axis, parts[0].ndim + 1)
    return _functions.concatenate([x[(slice(None),) * axis + (None,)] for x in parts], axis)


@implements(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = (), append: Any = ()) -> Array:
    if n < 0:
        raise InvalidError(f"the order of a difference cannot be {n}")
    x, ends = rectangular(a), [prepend, append]
    axis = _axes.check_axis(axis, x.ndim)
    before, after = ([] if isinstance(e, tuple) and not e else [_as_end(x, e, axis)] for e in ends)
    node = _axes.concatenate([*before, x._node, *after], axis) if n else x._node
    for _ in range(n):
        node = _axes.diff(node, axis)
    return Array(node)


def _as_end(x: Array, value: Any, axis: int) -> Node:
    end = rectangular(x._upload(value))._node
    if end.shape:
        return end
    shape = tuple(1 if a == axis else resolve(n) for a, n in enumerate(x._node.shape))
    return _axes.spread(end, _axes.full(x._session, shape, 0, BOOL))


@implements(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    remote = a if isinstance(a, Elementwise) else b
    a, b = (x if type(x) in (int, float) else remote._upload(remote._adopt(x)) for x in (a, b))
    b = b * 1.0
    close = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)
    return close | np.isnan(a) & np.isnan(b) if equal_nan else close


@implements(np.allclose)
def _allclose(*arguments: Any, **options: Any) -> bool:
    return bool(_isclose(*arguments, **options).all(None))


@implements(np.array_equal)
def _array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    a, b = map(rectangular, _functions.on_daemon([a1, a2]))
    return a.shape == b.shape and bool(((a == b) | np.isnan(a) & np.isnan(b) & equal_nan).all())


@implements(np.isin)
def _isin(element: Any, test_elements: Any, *, invert: bool = False) -> Any:
    x, wanted = _functions.on_daemon([element, test_elements])
    wanted = _ravel(wanted)
    if {x.dtype.kind, wanted.dtype.kind} == {"i", "u"}:  # they might meet in float64, and round
        limits = np.iinfo(x.dtype)
        wanted = wanted[(wanted >= limits.min) & (wanted <= limits.max)].astype(x.dtype)
    ordered = wanted.sort()
    found = (_searchsorted(ordered, x) != _searchsorted(ordered, x, "right")) & ~np.isnan(x)
    return ~found if invert else found


@implements(np.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    edges, values = _functions.on_daemon([a, v])
    dtype = np.result_type(edges.dtype, values.dtype)
    if dtype.kind == "f" and {edges.dtype.kind, values.dtype.kind} == {"i", "u"}:
        return _search_across_signs(rectangular(edges), values, side)
    x = _expressions.cast(values._align(values), dtype)
    sorted_edges = _expressions.cast(rectangular(edges)._node, dtype)
    places = operation(
        "searchsorted", INT64, x.shape, x.session, edges=sorted_edges, x=x, side=side
    )
    return values._like(places)


def _search_across_signs(edges: Array, values: Any, side: str) -> Any:
    """NumPy would round both to float64. Negative integers come first, and the rest fit uint64."""
    if edges.dtype == UINT64:
        places = _searchsorted(edges, values.astype(UINT64), side)
        return _functions.where(values < 0, 0, places)
    return _searchsorted(edges[edges >= 0].astype(UINT64), values, side) + (edges < 0).sum()


@implements(np.unique)
def _unique(
    ar: Any, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    ordered, size = rectangular(ar).sort(None), Size()
    wanted = {"values": (ordered.dtype, (size,)), "offsets": (INT64, (Size(),))}
    distinct, offsets = outputs_of("runs", wanted, ordered._session, x=ordered._node)
    runs = Lists(offsets, size, ordered._size())
    values, starts, counts = Array(distinct), Array(runs.starts()), Array(runs.counts())
    if _dtypes.is_float(ordered.dtype):  # each NaN is a run, and NumPy makes one of them all
        kept = starts <= (~np.isnan(ordered)).sum()
        counts = _functions.where(np.isnan(values), np.isnan(ordered).sum(), counts)[kept]
        values, starts = values[kept], starts[kept]
    results = [values]
    if return_index:
        results.append(ar.argsort(None)[starts])
    if return_inverse:
        results.append(_searchsorted(values, ar))
    if return_counts:
        results.append(counts)
    return tuple(results) if len(results) > 1 else values


@implements(np.bincount)
def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Array:
    parents, items = map(rectangular, _functions.on_daemon([x, x if weights is None else weights]))
    if _dtypes.is_float(parents.dtype):
        raise TypeError(f"bincount counts integers, not {parents.dtype}")
    parents = parents.astype(INT64) if parents.dtype == BOOL else parents
    groups = max(int(parents.max(initial=0)) + 1 if len(parents) else 0, int(minlength))
    items, reducer = (items, "count") if weights is None else (items.astype(float), "sum")
    dtype = _dtypes.reduced(items.dtype, reducer)
    arguments = {"x": items._node, "parents": parents._node, "groups": groups, "op": reducer}
    return Array(operation("segment_reduce", dtype, (groups,), parents._session, **arguments))
