"""NumPy's own functions, when they are given arrays on the daemon."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _axes, _dtypes, _functions, _histogram, _steps
from ._array import Array
from ._dtypes import INT64, Host
from ._elementwise import FUNCTIONS
from ._jagged import Jagged
from ._requests import run, run_many
from ._shape import Size


def _implements(*functions: Callable[..., Any]) -> Callable[[Callable[..., Any]], None]:
    return lambda implementation: FUNCTIONS.update(dict.fromkeys(functions, implementation))


def _method(name: str, default_axis: int | None, **fixed: Any) -> Callable[..., Any]:
    def call(a: Any, axis: Any = default_axis, **options: Any) -> Any:
        return getattr(a, name)(axis, **options, **fixed)

    return call


for _name in ("sum", "prod", "min", "max", "mean", "argmin", "argmax"):
    FUNCTIONS[getattr(np, _name)] = _method(_name, None)
    FUNCTIONS[getattr(np, f"nan{_name}")] = _method(_name, None, skip_nan=True)
for _name in ("any", "all", "count_nonzero", "var", "std", "cumsum", "cumprod"):
    FUNCTIONS[getattr(np, _name)] = _method(_name, None)


def _ordering(name: str) -> Callable[..., Any]:
    """Every sort here is stable, and so satisfies any `kind`."""
    return lambda a, axis=-1, kind=None, stable=None: getattr(a, name)(axis)


def _like(a: Any, value: Any, dtype: DTypeLike | None) -> Any:
    held = a.dtype if dtype is None else _dtypes.checked(dtype, "the result")
    return _functions.where(a, held.type(value), held.type(value))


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
        np.diff: lambda a, *, axis=-1: Array(_axes.diff(_flat(a)._node, axis)),
        np.flatnonzero: lambda a: Array(_axes.nonzero(_flat(a)._node)),
        np.full_like: lambda a, fill_value, dtype=None: _like(a, fill_value, dtype),
        np.ones_like: lambda a, dtype=None: _like(a, 1, dtype),
        np.zeros_like: lambda a, dtype=None: _like(a, 0, dtype),
        np.ndim: lambda a: _flat(a).ndim,
        np.nonzero: lambda a: _flat(a).nonzero(),
        np.ravel: lambda a: a.flatten(),
        np.reshape: lambda a, shape: _flat(a).reshape(shape),
        np.shape: lambda a: _flat(a).shape,
        np.size: lambda a, axis=None: _flat(a).size if axis is None else a.shape[axis],
        np.transpose: lambda a, axes=None: _flat(a).transpose(axes),
    }
)


def _flat(a: Any) -> Array:
    if not isinstance(a, Array):
        raise TypeError(f"this function takes an arrayd.Array, not a {type(a).__name__}")
    return a


@_implements(np.where)
def _where(condition: Any, *choices: Any) -> Any:
    return _functions.where(condition, *choices) if choices else _flat(condition).nonzero()


@_implements(np.take)
def _take(a: Any, indices: Any, axis: int | None = None) -> Array:
    source, index = map(_flat, _functions.on_daemon([a, indices]))
    return source.take(index, axis)


@_implements(np.stack)
def _stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    parts = [_flat(part) for part in _functions.on_daemon(arrays)]
    axis = _axes.check_axis(axis, parts[0].ndim + 1)
    return _functions.concatenate([x[(slice(None),) * axis + (None,)] for x in parts], axis)


@_implements(np.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    edges, values = _functions.on_daemon([a, v])
    dtype = np.result_type(edges.dtype, values.dtype)
    x = _steps.cast(values._align(values), dtype)
    sorted_edges = _steps.cast(_flat(edges)._node, dtype)
    places = run("searchsorted", INT64, x.shape, x.session, edges=sorted_edges, x=x, side=side)
    return values._like(places)


@_implements(np.unique)
def _unique(ar: Any, *, return_counts: bool = False) -> Any:
    """NaNs stay apart, as under `equal_nan=False`."""
    x, size = _flat(ar).sort(None)._node, Size()
    wanted = {"values": (x.dtype, (size,)), "offsets": (INT64, (Size(),))}
    values, offsets = run_many("runs", wanted, x.session, x=x)
    return (Array(values), Array(_axes.diff(offsets, 0, size))) if return_counts else Array(values)


@_implements(np.bincount)
def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Array:
    parents, items = map(_flat, _functions.on_daemon([x, x if weights is None else weights]))
    groups = max(int(parents.max(initial=0)) + 1 if len(parents) else 0, minlength)
    items, reducer = (items, "count") if weights is None else (items.astype(float), "sum")
    dtype = _dtypes.reduced(items.dtype, reducer)
    arguments = {"x": items._node, "parents": parents._node, "groups": groups, "op": reducer}
    return Array(run("segment_reduce", dtype, (groups,), parents._session, **arguments))


@_implements(np.histogram)
def _closed_histogram(
    a: Array | Jagged, bins: Any = 10, range: Any = None, *, weights: Any = None
) -> tuple[Host, Host]:
    """NumPy's last bin includes its upper edge."""
    if np.ndim(bins) == 0 and range is None:
        range = _histogram.extremes(a.flatten()._node)
    edges = np.histogram_bin_edges(np.empty(0, a.dtype), np.asarray(bins)[()], range)
    closed = [*edges[:-1], math.nextafter(edges[-1], math.inf)]
    return a.histogram(closed, weights=weights).values(), edges
