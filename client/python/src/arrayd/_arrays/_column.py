"""What arrays, jagged arrays and records have in common: selecting rows, and downloading."""

import operator
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NoReturn, Self

import numpy as np

from .._errors import Error, TracingError
from .._graph import _extents, _rows, _shape
from .._graph._memory import store
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._session import Session
from .._graph._shape import Extent
from .._host import _arrow, _awkward, _trees
from .._host._trees import Tree
from .._layout._nodes import Layout


class Column:
    """Abstract to the type checker alone: `isinstance` is slow under `ABCMeta`."""

    __slots__ = ()

    @property
    @abstractmethod
    def _session(self) -> Session: ...

    @abstractmethod
    def _size(self) -> Extent:
        """How many rows there are."""

    @abstractmethod
    def _as_layout(self) -> Layout:
        """`_upload` is the way back."""

    def _take(self, rows: Rows) -> Self:
        return self._upload(self._as_layout().take(rows))  # type: ignore[no-any-return]

    def _nodes(self) -> Iterator[Node]:
        return self._as_layout().nodes()

    @abstractmethod
    def _download(self) -> Tree: ...

    @abstractmethod
    def _describe(self) -> str:
        """The type of one row."""

    @abstractmethod
    def _preview(self) -> str: ...

    def _is_number(self) -> bool:
        return False

    def _as_index(self) -> Node:
        raise IndexError(f"a {type(self).__name__} cannot choose rows")

    def _pick_from(self, column: "Column") -> Any:
        """`column[self]`, for an index that is not an `Array`."""
        return self._as_index()

    def _as_assignment(self, value: Any, rank: int) -> tuple[tuple[Node], Any]:
        """The plain key and value of `array[self] = value`, for an array of that rank."""
        return (self._as_index(),), value

    def _upload(self, value: Any) -> Any:
        return self._session.asarray(self._session, value)

    def _adopt(self, value: Any) -> Any:
        """Uploads an operand or index that NumPy would refuse or misread, and leaves any other."""
        foreign = _trees.library(value.__class__) or _trees.is_ragged(value)
        return self._upload(value) if foreign else value

    def _adopt_lists(self, value: Any) -> Any:
        """The same, but Python's lists within a list are jagged even if their lengths are equal."""
        if _trees.is_nested(value):
            return self._upload(_trees.as_lists(value))
        return Column._adopt(self, value)

    def _choose(self, key: Any) -> Self:
        if key is Ellipsis:
            return self
        key = self._adopt(key)
        key = key._as_index() if isinstance(key, Column) else key
        rows = _rows.choose(key, self._session, self._size())
        if len(rows.index.shape) != 1:
            raise IndexError(f"the index has shape {_shape.show(rows.index.shape)}; expected 1-D")
        return self._take(rows)

    def _one_row(self, key: Any) -> Self:
        if isinstance(key, Column) and key._as_index().trace:
            return self._choose(key.reshape(1))  # type: ignore[attr-defined]
        if _shape.trace_of(self._size()):
            return self._choose([operator.index(key)])
        position = _rows.check_position(operator.index(key), len(self))
        return self._choose(slice(position, position + 1))

    def __setitem__(self, key: Any, value: Any) -> None:
        raise TypeError(
            f"a {type(self).__name__} cannot be changed; make another with with_fields or where"
        )

    def __len__(self) -> int:
        return _extents.resolve(self._size())

    def __bool__(self) -> bool:
        raise ValueError(f"a {type(self).__name__} is neither true nor false; use len, any or all")

    def __repr__(self) -> str:
        kind = f"arrayd.{type(self).__name__}"
        try:
            return f"<{kind} {self._preview()}>"
        except TracingError:
            return f"<{kind} of {self._describe()}, traced>"
        except Error as error:
            return f"<{kind} of {self._describe()}, which failed: {error}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"an arrayd.{type(self).__name__} lives on its connection, and cannot be pickled; "
            "publish it, or download it"
        )

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self.__copy__()

    def compute(self) -> Self:
        """Computes and keeps it on the daemon now, and raises any error. Returns itself."""
        store(list(self._nodes()))
        return self

    def _to_host(self) -> Tree:
        store(list(self._nodes()), to_read=True)
        return self._download()

    def tolist(self) -> Any:
        """Downloads it as Python lists, dicts and numbers."""
        return _trees.to_python(self._to_host())

    def to_awkward(self) -> Any:
        """Downloads it as an `awkward.Array`."""
        return _awkward.from_tree(self._to_host())

    def to_arrow(self) -> Any:
        """Downloads it as a `pyarrow.Array`, or as a `pyarrow.Table` if it is a `Record`."""
        return _arrow.from_tree(self._to_host())

    def __arrow_array__(self, type: Any = None) -> Any:
        array = _arrow.to_array(self._to_host())
        return array if type is None else array.cast(type)


def is_position(key: object) -> bool:
    integral = isinstance(key, int | np.integer) and not isinstance(key, bool)
    return integral or (getattr(key, "ndim", None) == 0 and hasattr(key, "__index__"))
