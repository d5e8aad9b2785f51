"""Lists of varying length."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _dtypes
from .._algorithms import _gathered, _groups
from .._algorithms._histogram import Histogram
from .._dtypes import BOOL, INT64, DType, Host
from .._errors import InvalidError, UnrepresentableError
from .._graph import _axes, _expressions, _extents, _rows, _shape
from .._graph._expressions import Operand
from .._graph._lists import Lists, of_counts, of_equal_length
from .._graph._memory import download
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._session import Session
from .._graph._shape import Extent
from .._graph._steps import operation
from .._host._trees import HostLists, sketch
from .._layout._nodes import List, Numbers
from ._array import Array, node_of, operand_of
from ._column import Column, is_position
from ._record import Record, names_fields, through_fields
from ._statistics import ListStatistics

_EDGE_LISTS = 3
_SHOWN_ITEMS = 4
_SHOWN_ROWS = 2
# What reduces the results of a reducer's columns to that of all items.
_OF_COLUMNS = {name: name for name in ("sum", "prod", "min", "max", "mean", "any", "all")}
_OF_COLUMNS["count_nonzero"] = "sum"


class Jagged(ListStatistics):
    """Lists of numbers, of rows of one shape, or of records, on the daemon.

    Reducers, sorts and scans work within each list. An array with one value for each list
    broadcasts into the lists, and one value for each item into its row.
    """

    __slots__ = ("_content", "_lists", "_picks")

    _RANK = 1

    def __init__(
        self, lists: Lists, content: Array | Record, picks: tuple[Lists, Rows] | None = None
    ) -> None:
        self._lists = lists
        self._content = content
        self._picks = picks  # if the items are positions in other lists, the same ones globally

    @property
    def dtype(self) -> DType:
        return self._items().dtype

    @property
    def fields(self) -> list[str]:
        return self._content.fields if isinstance(self._content, Record) else []

    @property
    def offsets(self) -> Array:
        """List `i` holds the items from `offsets[i]` up to `offsets[i + 1]` of `flatten()`."""
        return Array(self._lists.offsets)

    @property
    def counts(self) -> Array:
        """The length of each list."""
        return Array(self._lists.counts())

    @property
    def parents(self) -> Array:
        """For each item of `flatten()`, the number of its list."""
        return Array(self._lists.parents())

    def local_index(self) -> "Jagged":
        """Each item's position in its list."""
        return self._positions(self._lists, self._lists.positions())

    def flatten(self) -> Any:
        """All the items, as an `Array` or a `Record`."""
        return self._content.__copy__()

    def unflatten(self, items: Any) -> "Jagged":
        """These lists around other items: the reverse of `flatten`."""
        content = as_content(self._upload(items), self._session)
        _extents.check_equal(
            self._session,
            content._size(),
            self._lists.total,
            lambda a, b: InvalidError(f"there are {a} items, but the lists hold {b}"),
        )
        return Jagged(self._lists, content)

    def firsts(self, fill: Any) -> Any:
        """The first item of each list, and `fill` for an empty one."""
        if isinstance(self._content, Record):
            return Record({name: self[name].firsts(fill) for name in self.fields})
        filler = operand_of(self._session, self._adopt(fill))
        if self._rank() == 1:
            return Array(self._lists.firsts(self._items(), filler))
        one, count = self._cut(self._lists.head(1)), self._lists.count
        x, shape = one._items(), (count, *self._items().shape[1:])
        rows = operation(
            "take", x.dtype, shape, x.session, x=x, index=one._lists.starts(), mode="fill"
        )
        present = _gathered.widen(self._lists.counts(), len(shape), count)
        return Array(_expressions.where(present, rows, filler))

    def with_fields(self, fields: Mapping[str, Any] | None = None, /, **more: Any) -> "Jagged":
        """Lists of records that also have these fields, which are broadcast into the lists."""
        added = {name: self._inside(x) for name, x in {**(fields or {}), **more}.items()}
        return Jagged(self._lists, self._records().with_fields(added))

    def astype(self, dtype: DTypeLike) -> "Jagged":
        return Jagged(self._lists, self._content.astype(dtype))

    def combinations(self, k: int = 2) -> tuple["Jagged", ...]:
        """The first, second, ... members of each list's k-tuples, in lexicographic order."""
        lists, members = self._lists.combinations(k)
        return tuple(Jagged(lists, self._content._take(Rows(index))) for index in members)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) or names_fields(key):
            return Jagged(self._lists, self._records()[key])
        if isinstance(key, tuple):
            return through_fields(self, key)
        if isinstance(key := self._adopt(key), Jagged):
            return self._pick(key)
        return self._one_row(key)._content.__copy__() if is_position(key) else self._choose(key)

    def __getattr__(self, name: str) -> "Jagged":
        if name.startswith("_") or not isinstance(self._content, Record):
            raise AttributeError(f"a Jagged has no attribute {name!r}")
        return Jagged(self._lists, Record.__getattr__(self._content, name))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.fields]

    def __iter__(self) -> Iterator[list[Any]]:
        """Downloads the array once, and gives its lists."""
        return iter(list(self.tolist()))

    def __contains__(self, value: Any) -> bool:
        """Whether it has that field, or that item in any list."""
        return value in self._content

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Host:
        raise TypeError("NumPy has no jagged arrays; use flatten, to_awkward, to_arrow or tolist")

    _adopt = Column._adopt_lists

    def _pick_from(self, column: Column) -> "Jagged":
        picked = column._choose(Array(self._as_positions()))
        return Jagged(self._lists, as_content(picked, self._session))

    def _as_assignment(self, value: Any, rank: int) -> tuple[tuple[Node], Any]:
        items = self._align(self._adopt(value), rank)
        return (self._as_positions(),), Array(items) if isinstance(items, Node) else items

    def _as_positions(self) -> Node:
        index = self._items()
        if index.dtype.kind not in "iu" or self._rank() > 1:
            held = self._content._describe()
            raise IndexError(f"lists that choose rows must hold integers, not {held}")
        return index

    def _pick(self, key: "Jagged") -> "Jagged":
        if key._picks and key._picks[0].serial == self._lists.serial:
            return Jagged(key._lists, self._content._take(key._picks[1]))
        index = key._items()
        _rows.check_index_dtype(index.dtype)
        if key._rank() > 1:
            raise IndexError(f"an index has one number an item, not {key._content._describe()}")
        if index.dtype == BOOL:
            self._lists.check_equal(key._lists)
            return self._cut(self._lists.select(index))
        self._lists.check_count(key._lists.count, "the index")
        rows = self._lists.locate(index, key._lists.parents())
        return Jagged(key._lists, self._content._take(rows))

    def _index_axes(self, key: tuple[Any, ...]) -> Any:
        axes = self._rank() + 1
        if dots := [place for place, part in enumerate(key) if part is Ellipsis]:
            whole = [slice(None)] * (axes + 1 - len(key))
            key = (*key[: dots[0]], *whole, *key[dots[0] + 1 :])
        if len(key) > axes:
            raise IndexError(f"{len(key)} axes were indexed, but the Jagged has {axes}")
        outer, inner, *within = key
        if within:
            if not all(isinstance(part, slice) or is_position(part) for part in within):
                raise IndexError("within the rows of lists, the index is integers and slices")
            cut = self[outer, inner]
            if isinstance(cut, Jagged):
                return cut._map_rows(lambda x: x[(slice(None), *within)])
            return cut[(*[slice(None)] * (cut.ndim + 2 - axes), *within)]
        if is_position(outer):
            return self[outer][inner]
        chosen = self if _rows.is_whole(outer) else self._choose(outer)
        if _rows.is_whole(inner):
            return chosen
        if isinstance(inner, slice):
            return chosen._cut(chosen._lists.slice(inner))
        if not is_position(inner):
            raise IndexError("within lists, the index is an integer or a slice; or use a Jagged")
        is_traced = isinstance(inner, Array) and inner._node.trace and inner.dtype.kind == "i"
        given = inner._node if is_traced else operator.index(inner)
        position = _expressions.typed(self._session, given, INT64)
        return chosen._content._take(chosen._lists.locate(position))

    def _cut(self, lists: Lists) -> "Jagged":
        return Jagged(lists, self._content._take(lists.items))

    def _reduce(
        self, reducer: str, axis: int | None, dtype: DTypeLike | None = None, **options: Any
    ) -> Any:
        if dtype is not None:
            return self.astype(dtype)._reduce(reducer, axis, **options).astype(dtype)
        if axis is None:
            return self._reduce_all(reducer, **options)
        if inner := self._row_axis(axis):
            options.pop("local", None)
            return self._map_rows(lambda x: x._reduce(reducer, inner, False, **options))
        options["initial"] = _axes.plain(options.get("initial"))
        return Array(_gathered.reduce(self._lists, self._items(), reducer, **options))

    def _reduce_all(self, reducer: str, initial: Any = None, skip_nan: bool = False) -> Array:
        """Rows are first reduced as one list, so that gathered ones are not stored."""
        items, then = self._items(), _OF_COLUMNS.get(reducer)
        is_rounded = reducer in ("sum", "prod", "mean") and _dtypes.is_half(items.dtype)
        is_inexact = is_rounded or (reducer == "mean" and skip_nan)
        if self._rank() == 1 or not then or is_inexact:
            return Array(items)._reduce(reducer, None, False, initial=initial, skip_nan=skip_nan)
        ends = _axes.reduce(self._lists.offsets, "max", keepdims=True)
        row = _gathered.reduce(
            of_counts(ends, self._lists.total), items, reducer, skip_nan=skip_nan
        )
        return Array(row)._reduce(then, None, False, initial=initial)

    def _extreme(self, reducer: str, axis: int | None, keepdims: bool, skip_nan: bool) -> Any:
        if not keepdims:
            local: dict[str, Any] = {} if axis is None else {"local": True}
            return self._reduce(reducer, axis, skip_nan=skip_nan, **local)
        self._check_within_lists(axis)
        lists = self._lists.at_most_one(self._reduce(reducer, axis, skip_nan=skip_nan)._node)
        return self._positions(lists, lists.items.index)

    def cumsum(self, axis: int = 1) -> "Jagged":
        return self._within("scan", _dtypes.reduced(self.dtype, "sum"), axis, op="sum")

    def cumprod(self, axis: int = 1) -> "Jagged":
        return self._within("scan", _dtypes.reduced(self.dtype, "prod"), axis, op="prod")

    def sort(self, axis: int = 1, *, descending: bool = False) -> "Jagged":
        """Returns sorted lists. NaN is the greatest."""
        return self._within("sort", self.dtype, axis, descending=descending)

    def argsort(self, axis: int = 1, *, descending: bool = False) -> "Jagged":
        """Positions within each list, which can index a `Jagged`. Equal items keep their order."""
        order = self._within("argsort", INT64, axis, descending=descending)
        return order if self._rank() > 1 else self._positions(self._lists, order._items())

    def topk(self, k: int, *, largest: bool = True) -> "Jagged":
        """Each list's `k` greatest items, or least, from the most extreme. NaN is the greatest."""
        return self._pick(self.argtopk(k, largest=largest))

    def argtopk(self, k: int, *, largest: bool = True) -> "Jagged":
        """Where the items of `topk` are, which can index a `Jagged`. Of equal ones the first wins."""
        lists = self._lists.head(_count_of(k))
        order = self._within("argsort", INT64, 1, descending=largest)._items()
        return self._positions(lists, lists.items.of(order))

    def unique(self) -> "Jagged":
        """Each list's distinct items, in ascending order. All NaNs count as one."""
        ordered = self.sort(1)
        return ordered._cut(self._lists.select(_groups.heads_within(self._lists, ordered._items())))

    def nunique(self) -> Array:
        """How many distinct items each list has. All NaNs count as one."""
        heads = _groups.heads_within(self._lists, self.sort(1)._items())
        return Array(self._lists.reduce(heads, "count_nonzero"))

    def _within(self, method: str, dtype: DType, axis: int, **options: Any) -> "Jagged":
        if inner := self._row_axis(axis):
            return self._map_rows(
                lambda x: Array(_axes.along(method, dtype, x._node, inner, **options))
            )
        self._check_within_lists(axis)
        x, offsets = self._items(), self._lists.offsets
        return self._like(
            operation(method, dtype, x.shape, x.session, x=x, offsets=offsets, **options)
        )

    def _map_rows(self, change: Callable[[Array], Array]) -> "Jagged":
        return self._like(_gathered.map_rows(self._items(), lambda x: change(Array(x))._node))

    def _row_axis(self, axis: int) -> int:
        """Which axis of the content it is: 0 within lists, and more within rows."""
        rank, given = self._rank(), operator.index(axis)
        if not 0 < abs(given) <= rank:
            rows = "" if rank == 1 else f"; or within each row: 2 to {rank}"
            raise InvalidError(
                f"axis is {axis}, but this works within each list: axis {-rank} or 1{rows}"
            )
        return given - 1 if given > 0 else given + rank

    def _check_within_lists(self, axis: Any) -> None:
        """For what needs one number an item."""
        if self._rank() > 1:
            raise InvalidError(f"this needs lists of numbers, not {self._describe()}")
        if axis not in (-1, 1):
            raise InvalidError(f"axis is {axis}, but this works within each list: axis -1 or 1")

    def _rank(self) -> int:
        """Of the content: 1 for numbers and records, and more for rows."""
        return self._content.ndim if isinstance(self._content, Array) else 1

    def _positions(self, lists: Lists, index: Node) -> "Jagged":
        """Global positions in this array, as lists of local ones."""
        local = self._lists.local(index, lists.parents())
        return Jagged(lists, Array(local), (self._lists, Rows(index)))

    def histogram(
        self,
        bins: int | ArrayLike = 10,
        range: Sequence[float] | None = None,
        *,
        weights: Any = None,
    ) -> Histogram:
        """As `Array.histogram`, of all items. `weights` has one for each item, or for each list."""
        spread = None if weights is None else Array(self._weights(weights))
        return Array(self._items()).ravel().histogram(bins, range, weights=spread)

    def _weights(self, weights: Any) -> Node:
        given = self._align(self._adopt(weights), self._rank())
        return Array(self._items())._weights(Array(given) if isinstance(given, Node) else given)

    def _items(self) -> Node:
        if isinstance(self._content, Record):
            raise TypeError(f"these lists hold records; choose a field: {', '.join(self.fields)}")
        return self._content._node

    def _records(self) -> Record:
        if not isinstance(self._content, Record):
            raise KeyError(f"these lists hold {self.dtype}, which has no fields")
        return self._content

    def _inside(self, value: Any) -> Array | Record:
        """`value` as content for these lists."""
        if isinstance(value := self._adopt(value), Jagged):
            self._lists.check_equal(value._lists)
            return value._content
        if isinstance(value, Record):
            self._lists.check_count(value._size(), "the record")
            return as_content(value, self._session)._take(Rows(self._lists.parents()))
        node = self._align(Array(node_of(self._session, value)))
        assert isinstance(node, Node)
        return Array(node if node.shape else _axes.spread(node, self._lists.like_items()))

    def _align_all(self, operands: Sequence[Any]) -> list[Operand]:
        widest = max([x for x in operands if isinstance(x, Jagged)], key=Jagged._rank)
        return [widest._align(operand, widest._rank()) for operand in operands]

    def _align(self, operand: Any, rank: int = 1) -> Operand:
        """For content of that rank. Axes are matched from the left, as in Awkward."""
        if isinstance(operand, Jagged):
            self._lists.check_equal(operand._lists)
            return _gathered.widen(operand._items(), rank, self._content._size())
        value = operand_of(self._session, operand)
        if not isinstance(value, Node) or not value.shape:
            return value
        if rank == 1 and len(value.shape) == 2 and _extents.resolve(value.shape[1]) == 1:
            value = _axes.ravel(value)
        if len(value.shape) > rank:
            raise InvalidError(f"shape {_shape.show(value.shape)} does not broadcast into lists")
        if len(value.shape) > 1 and _shape.known(value.shape[0]) == 1:  # one row for all
            return _gathered.widen(value, rank, 1)
        self._lists.check_count(value.shape[0], "the array beside the lists")
        return _gathered.widen(Rows(self._lists.parents()).of(value), rank, self._content._size())

    def _like(self, items: Node) -> "Jagged":
        return Jagged(self._lists, Array(items))

    @property
    def _session(self) -> Session:
        return self._lists.session

    def _size(self) -> Extent:
        return self._lists.count

    def _as_layout(self) -> List:
        content = self._content._as_layout()
        if isinstance(content, Numbers):
            content.picks = self._picks
        return List(self._lists, content)

    def _download(self) -> HostLists:
        return HostLists(download(self._lists.offsets), self._content._download())

    def _describe(self) -> str:
        return f"var * {self._content._describe()}"

    def _preview(self) -> str:
        count = len(self)
        if isinstance(self._content, Record):
            return f"{count} * {self._describe()}"
        cut = count > 2 * _EDGE_LISTS
        shown = self[np.r_[:_EDGE_LISTS, -_EDGE_LISTS:0]] if cut else self
        most = _SHOWN_ITEMS if self._rank() == 1 else _SHOWN_ROWS
        corner = shown[(slice(None), *[slice(most + 1)] * self._rank())]
        lists = [sketch(items, most) for items in corner.tolist()]
        lists[_EDGE_LISTS:_EDGE_LISTS] = ["..."] * cut
        return f"{count} * {self._describe()} [{', '.join(lists)}]"


def as_lists(column: Column) -> Column:
    """A matrix as its rows, and an empty array as no lists. Anything else stays as it is."""
    if not isinstance(column, Array) or not (column.ndim == 2 or _is_empty(column._node)):
        return column
    count, length = (*column._node.shape, 0)[:2]
    return Jagged(of_equal_length(column._session, count, _extents.resolve(length)), column.ravel())


def _is_empty(node: Node) -> bool:
    return not _shape.trace_of(*node.shape) and _extents.shape_of(node) == (0,)


def as_content(column: Column, session: Session) -> Array | Record:
    """`column`, if lists can hold it."""
    if not session.matches(column._session):
        raise InvalidError("the lists and their items belong to different connections")
    if isinstance(column, Record):
        for field in column._columns().values():
            as_content(field, session)
        return column
    if isinstance(column, Array) and column.ndim:
        return column.copy()
    raise UnrepresentableError(
        f"arrayd has one level of lists, which cannot hold items of type {column._describe()}"
    )


def _count_of(k: Any) -> Operand:
    """Of a program's argument, a negative value gives empty lists."""
    if isinstance(k, Array) and k._node.trace and not k.ndim and k.dtype.kind in "iu":
        return _expressions.cast(k._node, INT64)
    if operator.index(k) < 0:
        raise InvalidError(f"k is {k}, but cannot be negative")
    return min(operator.index(k), np.iinfo(INT64).max)
