"""The rectangular array."""

import math
import operator
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _dtypes, _exact, _site
from .._algorithms import _gathered, _histogram, _scatter
from .._algorithms._histogram import Histogram
from .._dtypes import INT64, DType, Host
from .._errors import InvalidError, TracingError
from .._graph import (
    _axes,
    _expressions,
    _extents,
    _indexing,
    _memory,
    _rows,
    _shape,
    _steps,
    _terms,
)
from .._graph._axes import Axes
from .._graph._expressions import Operand
from .._graph._extents import shape_of
from .._graph._memory import download, store, upload
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._session import Session
from .._graph._shape import Extent
from .._graph._trace import current
from .._handoff import _export
from .._host import _trees
from .._layout._nodes import Numbers
from ._column import Column
from ._elementwise import FUNCTIONS, Elementwise, refuse_product

_EDGE_ITEMS = 3
_SHOWN_WHOLE = 100


def operand_of(session: Session, value: Any) -> Operand:
    """Uploads what is on the host. Python's numbers stay, to adapt to the array beside them."""
    if isinstance(value, Array):
        return value._node
    if type(value) in (bool, int, float):
        return value  # type: ignore[no-any-return]
    if isinstance(value, Column):
        raise TypeError(f"expected a number or an array, not an arrayd.{type(value).__name__}")
    array = _dtypes.on_host(value, "the operand")
    if array.shape:
        # By way of an `Array`, so that an expression knows that nothing else needs it.
        return Array(upload(session, array, "the operand"))._node
    return _terms.number(session, array, _dtypes.checked(array.dtype, "the operand"))


def node_of(session: Session, value: Any) -> Node:
    operand = operand_of(session, value)
    return operand if isinstance(operand, Node) else node_of(session, np.asarray(operand))


def _in_place(operation: Callable[[Any, Any], Any]) -> Callable[["Array", Any], "Array"]:
    def update(self: "Array", other: Any) -> "Array":
        result = operation(self, other)
        if self._node.weak:  # a traced number, which Python would not change either
            return result  # type: ignore[no-any-return]
        if not isinstance(result, Array) or not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise TypeError(f"an array of {self.dtype} cannot hold {result._describe()} in place")
        if result._node.shape != self._node.shape:
            _check_same_shape(self._node, result._node)
        self._hold(_expressions.cast(result._node, self.dtype))
        return self

    return update


def _check_same_shape(array: Node, result: Node) -> None:
    text = f"an array of shape {_shape.show(array.shape)} cannot hold shape {_shape.show(result.shape)}"
    if len(array.shape) != len(result.shape):
        raise InvalidError(text)
    for a, b in zip(array.shape, result.shape, strict=True):
        _extents.check_equal(array.session, a, b, lambda *_: InvalidError(text))


class Array(Elementwise):
    """An array on the daemon, which behaves like NumPy's but never shares items with another."""

    __slots__ = ("_handle", "_made_in", "_node")

    _RANK = 0

    def __init__(self, node: Node) -> None:
        self._node, self._handle, self._made_in = node, node.new_handle(), current.trace

    def _hold(self, node: Node) -> None:
        if node.trace and node.trace is not self._made_in:
            raise TracingError(
                "a program cannot change an array that was made outside it; pass the array as an "
                "argument, and return the new one" + _site.describe("tracing", _site.here())
            )
        self._node, self._handle = node, node.new_handle()

    @property
    def dtype(self) -> DType:
        return self._node.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """Waits for the daemon if an extent depends on the data, as after a mask."""
        node = self._node
        return tuple(map(self._traced_extent, node.shape)) if node.trace else shape_of(node)

    def _traced_extent(self, extent: Extent) -> Any:
        if _shape.can_fix(extent):
            return _extents.resolve(extent)
        return Array(_expressions.python_length(self._session, extent))

    @property
    def ndim(self) -> int:
        return len(self._node.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def T(self) -> "Array":
        return self.transpose()

    def to_numpy(self) -> Host:
        if trace := self._node.trace:
            raise trace.refusal("a value")
        channel = self._node.session.channel
        # NumPy drops any exception from `__index__` or `__float__`, and then tries another way.
        if channel.interrupt and threading.current_thread() is threading.main_thread():
            dropped, channel.interrupt = channel.interrupt, None
            if not _site.has_reached_caller(dropped):
                raise dropped
            del dropped
        try:
            return download(self._node)
        except KeyboardInterrupt as interrupt:
            channel.interrupt = interrupt
            raise

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Host:
        if copy is False:
            raise ValueError("an arrayd.Array reaches NumPy only as a copy")
        return np.asarray(self.to_numpy(), dtype)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Maps the present values, read-only. They are complete, so no `stream` has to wait."""
        return _export.to_capsule(self._node, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _export.device_of(self._session)

    def item(self) -> Any:
        if self.ndim and self.size != 1:
            raise InvalidError(f"an array of shape {self.shape} is not a single number")
        return self.to_numpy().item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __round__(self, decimals: int | None = None) -> Any:
        return round(self.item(), decimals)

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError("only a single integer can serve as an index")
        return int(self)

    def __format__(self, spec: str) -> str:
        return format(self.to_numpy()[()], spec) if spec else str(self)

    def __str__(self) -> str:
        return self._items(" ")

    def __iter__(self) -> Iterator[Any]:
        """Downloads the array once, rather than asking for each item."""
        return iter(self.to_numpy())

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __getitem__(self, key: Any) -> Any:
        """Lists of positions give lists of the items there."""
        parts = self._key(key)
        if len(parts) == 1 and isinstance(parts[0], Column):
            return parts[0]._pick_from(self)
        return Array(_indexing.get(self._node, parts))

    def __setitem__(self, key: Any, value: Any) -> None:
        self._update(None, key, value)

    def _change(
        self, ufunc: np.ufunc | None, key: Any, value: Any
    ) -> tuple[tuple[Any, ...], Operand, str | None]:
        """The key, the items and the daemon's `op`, of `ufunc.at` or else of an assignment."""
        op = _scatter.op_of(ufunc, self.dtype) if ufunc else None
        parts = self._key(key)
        if len(parts) == 1 and isinstance(parts[0], Column):
            parts, value = parts[0]._as_assignment(value, self.ndim)
        if not ufunc and (isinstance(value, list | tuple) or _exact.is_data_frame(value)):
            value = _exact.converted(value, self.dtype)
        elif isinstance(value, list | tuple):  # NumPy would make floats of `[]`
            value = _trees.numbers(value, "") if value else np.empty(0, self.dtype)
        items = self._align(self._adopt(value))
        return (
            parts,
            _scatter.items(self._session, ufunc, items, self.dtype) if ufunc else items,
            op,
        )

    def _update(self, ufunc: np.ufunc | None, key: Any, value: Any) -> None:
        parts, items, op = self._change(ufunc, key, value)
        if any(isinstance(x, Node) and x.trace for x in (self._node, items, *parts)):
            self._hold(_indexing.assigned(self._node, parts, items, op))
            return
        channel = self._session.channel
        with channel, channel.lock:
            store([self._node])
            is_number = not isinstance(items, Node) or not items.shape
            if is_number and not op and _indexing.is_mostly_masked(self._node, parts):
                number = _expressions.typed(self._session, items, self.dtype)
                result = _expressions.where(parts[0], number, self._node)
                store([result])  # so that a failure cannot cost the caller the old array
                self._hold(result)
                return
            shape, at, items = _indexing.assignment(self._node, parts, items)
            store([x for x in (*at, items) if isinstance(x, Node)])
            _indexing.assign_in_place(self._unshare(shape), at, items, op)

    def _unshare(self, shape: tuple[int, ...]) -> Node:
        """Moves to a name that nothing else knows, and returns it as a node of `shape`.

        Copies and earlier expressions keep the old name. If there are none it is freed, and then
        the daemon writes in place. Hold the channel's lock from here until the write is over.
        """
        store([self._node])
        _expressions.release_from_readers(self._node)
        own, old = _memory.alias(self._node, shape), weakref.ref(self._node)
        self._hold(_extents.reshape(own, self.shape))
        _memory.release(old)
        return own

    __iadd__, __isub__ = _in_place(operator.add), _in_place(operator.sub)
    __imul__, __itruediv__ = _in_place(operator.mul), _in_place(operator.truediv)
    __ifloordiv__, __imod__ = _in_place(operator.floordiv), _in_place(operator.mod)
    __ilshift__, __irshift__ = _in_place(operator.lshift), _in_place(operator.rshift)
    __iand__, __ior__ = _in_place(operator.and_), _in_place(operator.or_)
    __ixor__, __ipow__ = _in_place(operator.xor), _in_place(operator.pow)

    def copy(self) -> "Array":
        """Costs nothing: the two share storage until one is changed."""
        return Array(self._node)

    __copy__ = copy

    def reshape(self, *shape: Any) -> "Array":
        return Array(
            _axes.reshape(self._node, _axes.extents(shape[0] if len(shape) == 1 else shape))
        )

    def ravel(self) -> "Array":
        return Array(_axes.ravel(self._node))

    flatten = ravel

    def transpose(self, *axes: Any) -> "Array":
        given = axes[0] if len(axes) == 1 else axes or None
        order = range(self.ndim)[::-1] if given is None else _axes.extents(given)
        return Array(_axes.transpose(self._node, order))

    def squeeze(self, axis: Axes = None) -> Any:
        return FUNCTIONS[np.squeeze](self, axis)

    def swapaxes(self, axis1: int, axis2: int) -> Any:
        return FUNCTIONS[np.swapaxes](self, axis1, axis2)

    def repeat(self, repeats: Any, axis: int | None = None) -> Any:
        return FUNCTIONS[np.repeat](self, repeats, axis)

    dot = refuse_product

    def take(self, indices: Any, axis: int | None = None) -> Any:
        index: Any = self._adopt(indices)
        index = index if isinstance(index, Column) else _rows.as_index(index)
        if isinstance(index, Array | np.ndarray) and index.dtype == bool:  # no mask, as in NumPy
            index = index.astype(INT64)
        if axis is None:
            return self.ravel()[index]
        return self[(slice(None),) * _axes.check_axis(axis, self.ndim) + (index,)]

    def nonzero(self) -> tuple["Array", ...]:
        flat = Array(_axes.nonzero(self._node))
        if self.ndim <= 1:
            return (flat,)
        inner = [max(_extents.resolve(size), 1) for size in self._node.shape[1:]]
        later = [flat // math.prod(inner[a + 1 :]) % size for a, size in enumerate(inner)]
        return (flat // math.prod(inner), *later)

    def _reduce(
        self,
        reducer: str,
        axis: Axes,
        keepdims: bool,
        dtype: DTypeLike | None = None,
        **options: Any,
    ) -> "Array":
        if dtype is not None:
            return self.astype(dtype)._reduce(reducer, axis, keepdims, **options).astype(dtype)
        options["initial"] = _axes.plain(options.get("initial"))
        return Array(_axes.reduce(self._node, reducer, axis, keepdims, **options))

    def sum(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        skip_nan: bool = False,
    ) -> "Array":
        return self._reduce("sum", axis, keepdims, dtype, initial=initial, skip_nan=skip_nan)

    def prod(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        skip_nan: bool = False,
    ) -> "Array":
        return self._reduce("prod", axis, keepdims, dtype, initial=initial, skip_nan=skip_nan)

    def min(
        self,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        skip_nan: bool = False,
    ) -> "Array":
        """Of no items, the dtype's greatest value."""
        return self._reduce("min", axis, keepdims, initial=initial, skip_nan=skip_nan)

    def max(
        self,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        skip_nan: bool = False,
    ) -> "Array":
        """Of no items, the dtype's least value."""
        return self._reduce("max", axis, keepdims, initial=initial, skip_nan=skip_nan)

    def mean(
        self,
        axis: Axes = None,
        dtype: DTypeLike | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
    ) -> "Array":
        return self._reduce("mean", axis, keepdims, dtype, skip_nan=skip_nan)

    def argmin(
        self, axis: int | None = None, *, keepdims: bool = False, skip_nan: bool = False
    ) -> "Array":
        """The first of equal items; -1 if there are none."""
        return self._reduce("argmin", axis, keepdims, skip_nan=skip_nan)

    def argmax(
        self, axis: int | None = None, *, keepdims: bool = False, skip_nan: bool = False
    ) -> "Array":
        """The first of equal items; -1 if there are none."""
        return self._reduce("argmax", axis, keepdims, skip_nan=skip_nan)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        return self._reduce("any", axis, keepdims)

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        return self._reduce("all", axis, keepdims)

    def count_nonzero(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        return self._reduce("count_nonzero", axis, keepdims)

    def var(self, axis: Axes = None, *, keepdims: bool = False, ddof: int = 0) -> "Array":
        if _dtypes.is_half(self.dtype):  # which could hold neither the count nor the squares
            return self.astype("float32").var(axis, keepdims=keepdims, ddof=ddof).astype(self.dtype)
        squares = (self - self.mean(axis, keepdims=axis is not None)) ** 2
        freedom: Array = (
            (self._reduce("count", axis, keepdims) - ddof).clip(0).astype(squares.dtype)
        )
        return squares.sum(axis, keepdims=keepdims) / freedom

    def std(self, axis: Axes = None, *, keepdims: bool = False, ddof: int = 0) -> "Array":
        if _dtypes.is_half(self.dtype):
            return self.astype("float32").std(axis, keepdims=keepdims, ddof=ddof).astype(self.dtype)
        return Array(
            _expressions.apply(np.sqrt, self.var(axis, keepdims=keepdims, ddof=ddof)._node)
        )

    def cumsum(self, axis: int | None = None) -> "Array":
        return Array(_axes.scan(self._node, "sum", axis))

    def cumprod(self, axis: int | None = None) -> "Array":
        return Array(_axes.scan(self._node, "prod", axis))

    def sort(self, axis: int | None = -1, *, descending: bool = False) -> "Array":
        """Returns a sorted array, and leaves this one as it is. NaN is the greatest."""
        return Array(_axes.along("sort", self.dtype, self._node, axis, descending=descending))

    def argsort(self, axis: int | None = -1, *, descending: bool = False) -> "Array":
        """Equal items keep their order."""
        return Array(_axes.along("argsort", INT64, self._node, axis, descending=descending))

    def histogram(
        self,
        bins: int | ArrayLike = 10,
        range: Sequence[float] | None = None,
        *,
        weights: Any = None,
    ) -> Histogram:
        """Counts all items in half-open bins: `bins` equal ones over `range`, or the edges given."""
        spread = None if weights is None else self._weights(weights)
        return _histogram.fill(_axes.ravel(self._node), bins, range, spread)

    def _weights(self, weights: Any) -> Node:
        """One for each item of the flat array."""
        given = node_of(self._session, self._adopt(weights))
        return _axes.ravel(_axes.spread(given, self._node))

    def _key(self, key: Any) -> tuple[Any, ...]:
        """Its arrays become nodes. A lone index of another class stays as it is."""
        parts = tuple(map(self._adopt, key if isinstance(key, tuple) else (key,)))
        if len(parts) == 1 and not isinstance(parts[0], Array):
            return parts
        return tuple(part._as_index() if isinstance(part, Column) else part for part in parts)

    @property
    def _session(self) -> Session:
        return self._node.session

    def _size(self) -> Extent:
        if not self.ndim:
            raise TypeError("an array of rank 0 has no length")
        return self._node.shape[0]

    def _take(self, rows: Rows) -> "Array":
        return Array(_gathered.select(self._node, rows))

    def _nodes(self) -> Iterator[Node]:
        yield self._node

    def _as_layout(self) -> Numbers:
        if not self.ndim:
            raise TypeError("expected an array, not a single number")
        return Numbers(self._node)

    def _download(self) -> Host:
        return self.to_numpy()

    def _is_number(self) -> bool:
        return not self._node.shape

    def _as_index(self) -> Node:
        return self._node

    def _align(self, operand: Any) -> Operand:
        return operand_of(self._session, operand)

    def _like(self, items: Node) -> "Array":
        return Array(items)

    def _describe(self) -> str:
        inner = _shape.simplest(self._node.shape[1:])
        return "".join(f"{n if isinstance(n, int) else '?'} * " for n in inner) + str(self.dtype)

    def _preview(self) -> str:
        items = self._items(", ")
        gap = "\n" if "\n" in items else " "
        return f"{self.dtype} {self.shape}{gap}{items}"

    def _items(self, separator: str) -> str:
        """Downloads only what is shown, and one more item where the dots go."""
        if self.size <= _SHOWN_WHOLE:
            return np.array2string(self.to_numpy(), separator=separator)
        corners = self._node
        for axis, size in enumerate(self.shape):
            if size > 2 * _EDGE_ITEMS:
                index = np.r_[:_EDGE_ITEMS, 0, size - _EDGE_ITEMS : size]
                corners = _steps.take(corners, upload(self._session, index), axis)
        return np.array2string(
            download(corners), separator=separator, threshold=0, edgeitems=_EDGE_ITEMS
        )
