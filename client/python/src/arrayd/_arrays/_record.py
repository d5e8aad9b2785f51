"""Named columns of one length."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _dtypes
from .._algorithms import _groups
from .._errors import InvalidError
from .._graph import _axes, _extents
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._session import Session
from .._graph._shape import Extent
from .._host._trees import Tree
from ._array import Array
from ._column import Column, InLists, is_position
from ._elementwise import FUNCTIONS

_MAX_POSTPONED = 32


class _Field:
    """A column that is worked out when first used: a cut on a wide record touches few fields."""

    __slots__ = ("_change", "_value", "depth")

    def __init__(self, value: "Column | _Field", change: Callable[[Any], Any] | None = None):
        self._value, self._change = value, change
        self.depth: int = value.depth + 1 if isinstance(value, _Field) else 0
        if self.depth > _MAX_POSTPONED:
            self.get()

    def get(self) -> Column:
        change, value = self._change, self._value  # in this order, for other threads' sake
        if isinstance(value, _Field):
            assert change
            value = self._value = change(value.get())
            self._change, self.depth = None, 0
        return value


class Record(Column):
    """Arrays, jagged arrays and further records that have one length, as in a table.

    A field is `record.name` or `record["name"]`. Any other index chooses rows of every field.
    """

    __slots__ = ("_fields", "_flat", "_on", "_rows")

    def __init__(self, fields: Mapping[str, Column]) -> None:
        if not fields:
            raise InvalidError("a record needs at least one field")
        first_name, first = next(iter(fields.items()))
        for name, column in fields.items():
            if not isinstance(name, str) or not isinstance(column, Column):
                raise TypeError(
                    f"a record maps names to arrays on the daemon, not {name!r} to a "
                    f"{type(column).__name__}; Connection.asarray uploads a dict"
                )
            if not first._session.matches(column._session):
                raise InvalidError(f"{name!r} and {first_name!r} belong to different connections")
            if column._is_number():
                raise InvalidError(f"{name!r} is a single number; with_fields repeats one")
            mismatch = partial(_unequal_fields, name, first_name)
            _extents.check_equal(first._session, column._size(), first._size(), mismatch)
        self._hold(fields)

    @staticmethod
    def _unchecked(fields: Mapping[str, Column]) -> "Record":
        """For fields whose lengths are equal, though they may not be known yet."""
        record = object.__new__(Record)
        record._hold(fields)
        return record

    def _hold(self, fields: Mapping[str, Column]) -> None:
        first = next(iter(fields.values()))
        self._fields = {name: _Field(column.__copy__()) for name, column in fields.items()}
        self._rows, self._on = first._size(), first._session

    @property
    def fields(self) -> list[str]:
        return list(self._fields)

    def keys(self) -> list[str]:
        """The fields, so that `dict(record)` and `**record` work."""
        return self.fields

    def with_fields(self, fields: Mapping[str, Any] | None = None, /, **more: Any) -> "Record":
        """A record that also has these fields, or has them instead. A number fills a field."""
        if not (given := {**(fields or {}), **more}):
            return self
        added = Record({name: self._as_field(value) for name, value in given.items()})
        _extents.check_equal(
            self._on,
            added._rows,
            self._rows,
            lambda a, b: InvalidError(f"the new fields have a length of {a}, not {b}"),
        )
        return self._of(self._fields | added._fields, self._rows)

    def _as_field(self, value: Any) -> Any:
        column = self._upload(value)
        if column._is_number():
            return column._like(_axes.spread(column._node, _axes.positions(self._on, self._rows)))
        return column

    def group_by(self, *by: str | Sequence[str]) -> tuple[Any, Any]:
        """The distinct keys in ascending order, and for each a list of its rows in their order.

        The keys are an `Array` for one field's name, and a `Record` for several or for a list.
        All NaNs are one key, which comes last.
        """
        names = [name for part in by for name in (part if names_fields(part) else [part])]
        if not names or not all(isinstance(name, str) for name in names):
            raise TypeError("group_by takes the names of fields; with_fields adds a computed key")
        for name in names:
            if not isinstance(key := self[name], Array) or key.ndim != 1:
                raise InvalidError(f"a key is one number a row, but {name!r} has {key._describe()}")
        order = FUNCTIONS[np.lexsort]([self[name] for name in reversed(names)])
        ordered = self._take(Rows(order._node))
        lists, starts = _groups.of_sorted([ordered[name]._node for name in names])
        keys = ordered[by[0] if len(by) == 1 else names]._take(Rows(starts))
        return keys, self._upload(InLists(lists, ordered))

    def astype(self, dtype: DTypeLike) -> "Record":
        """Casts every field."""
        held = _dtypes.checked(dtype, "the result")
        return self._map(lambda column: column.astype(held), self._rows)

    def __getitem__(self, key: Any) -> Any:
        """An integer gives a dict with that row of each field."""
        if isinstance(key, str):
            return self._field(key).get().__copy__()
        if names_fields(key):
            return self._of({name: self._field(name) for name in key}, self._rows)
        if isinstance(key, tuple):
            return through_fields(self, key)
        if is_position(key):
            return {name: self[name][key] for name in self._fields}
        key = self._adopt_lists(key)
        if isinstance(key, Column) and not isinstance(key, Array):
            return key._pick_from(self)
        return self._choose(key)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._fields:
            raise AttributeError(self._no_field(name))
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Downloads the record once, and gives its rows."""
        return iter(list(self.tolist()))

    def __contains__(self, name: object) -> bool:
        return name in self._fields

    def __array__(self, *_: object, **__: object) -> Any:
        raise TypeError(f"choose one of the record's fields for NumPy: {', '.join(self._fields)}")

    def __array_function__(
        self, function: Callable[..., Any], _: object, args: Sequence[Any], options: dict[str, Any]
    ) -> Any:
        join = FUNCTIONS[np.concatenate]
        return join(*args, **options) if function is np.concatenate else self.__array__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def _index_axes(self, key: tuple[Any, ...]) -> Any:
        raise IndexError(f"{len(key)} axes were indexed, but a Record has 1; choose a field first")

    def _no_field(self, name: str) -> str:
        return f"there is no field {name!r}; there are: {', '.join(self._fields)}"

    def _field(self, name: str) -> _Field:
        if name not in self._fields:
            raise KeyError(self._no_field(name))
        return self._fields[name]

    def _of(self, fields: dict[str, _Field], rows: Extent) -> "Record":
        record = object.__new__(Record)
        record._fields, record._rows, record._on = fields, rows, self._on
        return record

    def _map(self, change: Callable[[Any], Any], rows: Extent) -> "Record":
        return self._of({name: _Field(f, change) for name, f in self._fields.items()}, rows)

    def _columns(self) -> dict[str, Column]:
        return {name: field.get() for name, field in self._fields.items()}

    @property
    def _session(self) -> Session:
        return self._on

    def _size(self) -> Extent:
        return self._rows

    def _take(self, rows: Rows) -> "Record":
        return self._map(partial(_take, rows), rows.size())

    def _nodes(self) -> Iterator[Node]:
        for column in self._columns().values():
            yield from column._nodes()

    def _download(self) -> Tree:
        return {name: column._download() for name, column in self._columns().items()}

    def _describe(self) -> str:
        fields = (f"{name}: {column._describe()}" for name, column in self._columns().items())
        return "{" + ", ".join(fields) + "}"

    def _preview(self) -> str:
        return f"{len(self)} * {self._describe()}"


def _unequal_fields(name: str, first: str, a: object, b: object) -> InvalidError:
    return InvalidError(f"{name!r} has a length of {a}, but {first!r} of {b}")


def _take(rows: Rows, column: Column) -> Column:
    return column._take(rows)


def through_fields(column: Any, key: tuple[Any, ...]) -> Any:
    """Fields may stand anywhere among the axes of an index."""
    axes = []
    for part in key:
        if isinstance(part, str) or names_fields(part):
            column = column[part]
        else:
            axes.append(part)
    if len(axes) > 1:
        return column[tuple(axes)] if len(axes) < len(key) else column._index_axes(key)
    return column[axes[0]] if axes else column


def names_fields(key: object) -> bool:
    return isinstance(key, list) and bool(key) and all(isinstance(name, str) for name in key)
