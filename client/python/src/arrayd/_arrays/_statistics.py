"""The reducers and statistics of a `Jagged`."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._dtypes import FLOAT32, FLOAT64, is_half, reduced
from .._graph._node import Node
from ._array import Array
from ._elementwise import FUNCTIONS, Elementwise


class ListStatistics(Elementwise):
    """Axis 1 is within each list, and gives an `Array`. A later one is within each row."""

    __slots__ = ()

    @property
    @abstractmethod
    def counts(self) -> Array: ...

    @abstractmethod
    def _items(self) -> Node: ...

    @abstractmethod
    def _row_axis(self, axis: int) -> int: ...

    @abstractmethod
    def _map_rows(self, change: Callable[[Array], Array]) -> Any: ...

    @abstractmethod
    def _reduce(
        self, reducer: str, axis: int | None, dtype: DTypeLike | None = None, **options: Any
    ) -> Any: ...

    @abstractmethod
    def _extreme(self, reducer: str, axis: int | None, keepdims: bool, skip_nan: bool) -> Any: ...

    def sum(
        self,
        axis: int | None = 1,
        dtype: DTypeLike | None = None,
        *,
        initial: Any = None,
        skip_nan: bool = False,
    ) -> Any:
        return self._reduce("sum", axis, dtype, initial=initial, skip_nan=skip_nan)

    def prod(
        self,
        axis: int | None = 1,
        dtype: DTypeLike | None = None,
        *,
        initial: Any = None,
        skip_nan: bool = False,
    ) -> Any:
        return self._reduce("prod", axis, dtype, initial=initial, skip_nan=skip_nan)

    def min(self, axis: int | None = 1, *, initial: Any = None, skip_nan: bool = False) -> Any:
        """Of an empty list, the dtype's greatest value."""
        return self._reduce("min", axis, initial=initial, skip_nan=skip_nan)

    def max(self, axis: int | None = 1, *, initial: Any = None, skip_nan: bool = False) -> Any:
        """Of an empty list, the dtype's least value."""
        return self._reduce("max", axis, initial=initial, skip_nan=skip_nan)

    def mean(
        self, axis: int | None = 1, dtype: DTypeLike | None = None, *, skip_nan: bool = False
    ) -> Any:
        return self._reduce("mean", axis, dtype, skip_nan=skip_nan)

    def any(self, axis: int | None = 1) -> Any:
        return self._reduce("any", axis)

    def all(self, axis: int | None = 1) -> Any:
        return self._reduce("all", axis)

    def count_nonzero(self, axis: int | None = 1) -> Any:
        return self._reduce("count_nonzero", axis)

    def var(self, axis: int | None = 1, *, ddof: int = 0) -> Any:
        if axis is None:
            return Array(self._items()).var(ddof=ddof)
        if inner := self._row_axis(axis):
            return self._map_rows(lambda x: x.var(inner, ddof=ddof))
        if is_half(self.dtype):  # which could hold neither the count nor the squares
            return self.astype(FLOAT32).var(axis, ddof=ddof).astype(self.dtype)
        squares = (self - self.mean()) ** 2
        freedom = (self.counts - ddof).clip(0).astype(squares.dtype)
        total = squares.sum()
        return total / freedom[(..., *[None] * (total.ndim - 1))]

    def std(self, axis: int | None = 1, *, ddof: int = 0) -> Any:
        if is_half(self.dtype):
            return self.astype(FLOAT32).std(axis, ddof=ddof).astype(self.dtype)
        return np.sqrt(self.var(axis, ddof=ddof))

    def argmin(
        self, axis: int | None = 1, *, keepdims: bool = False, skip_nan: bool = False
    ) -> Any:
        """Where each list's least item is, and -1 for an empty list.

        With `keepdims`, lists of that one position or of none, which can index a `Jagged`.
        """
        return self._extreme("argmin", axis, keepdims, skip_nan)

    def argmax(
        self, axis: int | None = 1, *, keepdims: bool = False, skip_nan: bool = False
    ) -> Any:
        """As `argmin`, for the greatest item."""
        return self._extreme("argmax", axis, keepdims, skip_nan)

    def softmax(self) -> Any:
        """`exp(x)`, scaled to add up to 1 in each list, and for rows in each column of a list."""
        dtype = reduced(self.dtype, "mean")
        x = self.astype(FLOAT64 if dtype == FLOAT64 else FLOAT32)
        powers: Any = np.exp(x - x.max())
        return (powers / powers.sum()).astype(dtype)

    def quantile(self, q: Any, *, method: str = "linear", skip_nan: bool = False) -> Any:
        """As `numpy.quantile` of each list, with the axes of `q` first. An empty list gives NaN."""
        return FUNCTIONS[np.nanquantile if skip_nan else np.quantile](self, q, 1, method=method)

    def median(self, *, skip_nan: bool = False) -> Any:
        """An empty list gives NaN."""
        return FUNCTIONS[np.nanmedian if skip_nan else np.median](self, 1)
