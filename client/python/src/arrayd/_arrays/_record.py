"""Named columns of one length."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _dtypes
from .._algorithms import _groups
from .._errors import InvalidError, UnrepresentableError
from .._graph import _axes, _extents
from .._graph._rows import Rows
from .._graph._session import Session
from .._graph._shape import Extent
from .._host._trees import Tree
from .._layout._nodes import Later, Layout, List, Records
from ._array import Array
from ._column import Column, is_position
from ._elementwise import FUNCTIONS


class Record(Column):
    """Arrays, jagged arrays and further records that have one length, as in a table.

    A field is `record.name` or `record["name"]`. Any other index chooses rows of every field.
    """

    __slots__ = ("_layout",)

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
        layouts = {name: column._as_layout() for name, column in fields.items()}
        self._layout = Records(first._session, layouts, first._size())

    @staticmethod
    def _of(layout: Records) -> "Record":
        record = object.__new__(Record)
        record._layout = layout
        return record

    @property
    def fields(self) -> list[str]:
        return list(self._layout.fields)

    def keys(self) -> list[str]:
        """The fields, so that `dict(record)` and `**record` work."""
        return self.fields

    def with_fields(self, fields: Mapping[str, Any] | None = None, /, **more: Any) -> "Record":
        """A record that also has these fields, or has them instead. A number fills a field."""
        if not (given := {**(fields or {}), **more}):
            return self
        added = Record({name: self._as_field(value) for name, value in given.items()})
        _extents.check_equal(
            self._session,
            added._size(),
            self._size(),
            lambda a, b: InvalidError(f"the new fields have a length of {a}, not {b}"),
        )
        return self._of(self._layout.of({**self._layout.fields, **added._layout.fields}))

    def _as_field(self, value: Any) -> Any:
        column = self._upload(value)
        if column._is_number():
            return column._like(
                _axes.spread(column._node, _axes.positions(self._session, self._size()))
            )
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
        if self._layout.depths[1] > 1:
            raise UnrepresentableError(
                f"arrayd has one level of lists, which cannot hold items of type {self._describe()}"
            )
        order = FUNCTIONS[np.lexsort]([self[name] for name in reversed(names)])
        ordered = self._take(Rows(order._node))
        lists, starts = _groups.of_sorted([ordered[name]._node for name in names])
        keys = ordered[by[0] if len(by) == 1 else names]._take(Rows(starts))
        return keys, self._upload(List(lists, ordered._layout))

    def astype(self, dtype: DTypeLike) -> "Record":
        """Casts every field."""
        held = _dtypes.checked(dtype, "the result")

        def cast(layout: Layout) -> Layout:
            return self._upload(layout).astype(held)._as_layout()  # type: ignore[no-any-return]

        return self._of(
            self._layout.of({n: Later(x, cast) for n, x in self._layout.fields.items()})
        )

    def __getitem__(self, key: Any) -> Any:
        """An integer gives a dict with that row of each field."""
        if isinstance(key, str):
            return self._upload(self._layout.field(self._checked(key)))
        if names_fields(key):
            return self._of(
                self._layout.of({n: self._layout.fields[self._checked(n)] for n in key})
            )
        if isinstance(key, tuple):
            return through_fields(self, key)
        if is_position(key):
            return {name: self[name][key] for name in self._layout.fields}
        key = self._adopt_lists(key)
        if isinstance(key, Column) and not isinstance(key, Array):
            return key._pick_from(self)
        return self._choose(key)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._layout.fields:
            raise AttributeError(self._no_field(name))
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._layout.fields]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Downloads the record once, and gives its rows."""
        return iter(list(self.tolist()))

    def __contains__(self, name: object) -> bool:
        return name in self._layout.fields

    def __array__(self, *_: object, **__: object) -> Any:
        raise TypeError(
            f"choose one of the record's fields for NumPy: {', '.join(self._layout.fields)}"
        )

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
        return f"there is no field {name!r}; there are: {', '.join(self._layout.fields)}"

    def _checked(self, name: str) -> str:
        if name not in self._layout.fields:
            raise KeyError(self._no_field(name))
        return name

    def _columns(self) -> dict[str, Column]:
        return {name: self[name] for name in self._layout.fields}

    @property
    def _session(self) -> Session:
        return self._layout.session

    def _size(self) -> Extent:
        return self._layout.length

    def _as_layout(self) -> Records:
        return self._layout

    def _download(self) -> Tree:
        return {name: column._download() for name, column in self._columns().items()}

    def _describe(self) -> str:
        fields = (f"{name}: {column._describe()}" for name, column in self._columns().items())
        return "{" + ", ".join(fields) + "}"

    def _preview(self) -> str:
        return f"{len(self)} * {self._describe()}"


def _unequal_fields(name: str, first: str, a: object, b: object) -> InvalidError:
    return InvalidError(f"{name!r} has a length of {a}, but {first!r} of {b}")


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
