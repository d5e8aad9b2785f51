"""Python's operators and NumPy's protocols, for arrays and jagged arrays alike."""

import operator
import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from .. import _dtypes
from .._dtypes import FLOAT64, DType, Host
from .._graph import _expressions
from .._graph._expressions import Operand
from .._graph._node import Node
from ._column import Column

E = TypeVar("E", bound="Elementwise")

# NumPy's functions that arrayd has, filled in by `_numpy`.
FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {}

# Python's complaint, after the name of a function that the user never called.
_UNFIT_ARGUMENTS = re.compile(r"\S+\(\) ((?:got an unexpected|takes|missing) .*)")

_REDUCERS: dict[np.ufunc, str] = {
    np.add: "sum",
    np.multiply: "prod",
    np.minimum: "min",
    np.maximum: "max",
    np.logical_or: "any",
    np.logical_and: "all",
}


def combine(function: Callable[..., Node], *operands: Any) -> Any:
    """Applies `function` to the operands' items. The result is jagged if any of them is."""
    leader, foreign = None, False
    for operand in operands:
        if isinstance(operand, Elementwise):
            leader = operand if leader is None or operand._RANK > leader._RANK else leader
        elif type(operand) not in (bool, int, float):
            foreign = True
    if leader is None:
        raise TypeError("expected an arrayd.Array or an arrayd.Jagged among the arguments")
    if foreign:
        operands = tuple(map(leader._adopt, operands))
        leader = max([x for x in operands if isinstance(x, Elementwise)], key=lambda x: x._RANK)
        operands = tuple(map(leader._adopt, operands))  # beside lists, no list is a matrix
    return leader._like(function(*leader._align_all(operands)))


def refuse_product(*_: object, **__: object) -> NoReturn:
    raise TypeError(
        "arrayd has no matrix products: they stay with PyTorch. torch.from_dlpack(x) hands an "
        "array over without a copy, and the connection's from_dlpack(tensor) brings a result back"
    )


def _unary(ufunc: np.ufunc) -> Callable[[E], E]:
    function = partial(_expressions.apply, ufunc)
    return lambda self: combine(function, self)


def _binary(ufunc: np.ufunc) -> Callable[[E, Any], E]:
    function = partial(_expressions.apply, ufunc)
    return lambda self, other: combine(function, self, other)


def _reflected(ufunc: np.ufunc) -> Callable[[E, Any], E]:
    function = partial(_expressions.apply, ufunc)
    return lambda self, other: combine(function, other, self)


class Elementwise(Column):
    __slots__ = ()
    __hash__ = None  # type: ignore[assignment]

    _RANK: int  # of two operands, the higher decides the result's class

    @property
    @abstractmethod
    def dtype(self) -> DType: ...

    @abstractmethod
    def _align(self, operand: Any) -> Operand:
        """`operand`, item for item beside this array's own."""

    def _align_all(self, operands: Sequence[Any]) -> list[Operand]:
        return [self._align(operand) for operand in operands]

    def _update(self, ufunc: np.ufunc, key: Any, value: Any) -> None:
        """`ufunc.at(self, key, value)`."""
        self[key] = value  # which only an `Array` allows

    @abstractmethod
    def _like(self, items: Node) -> Self: ...

    @abstractmethod
    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Host: ...

    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)
    __lt__, __le__ = _binary(np.less), _binary(np.less_equal)
    __gt__, __ge__ = _binary(np.greater), _binary(np.greater_equal)
    __eq__, __ne__ = _binary(np.equal), _binary(np.not_equal)  # type: ignore[assignment]
    __add__, __radd__ = _binary(np.add), _reflected(np.add)
    __sub__, __rsub__ = _binary(np.subtract), _reflected(np.subtract)
    __mul__, __rmul__ = _binary(np.multiply), _reflected(np.multiply)
    __truediv__, __rtruediv__ = _binary(np.divide), _reflected(np.divide)
    __floordiv__, __rfloordiv__ = _binary(np.floor_divide), _reflected(np.floor_divide)
    __mod__, __rmod__ = _binary(np.remainder), _reflected(np.remainder)
    __pow__, __rpow__ = _binary(np.power), _reflected(np.power)
    __and__, __rand__ = _binary(np.bitwise_and), _reflected(np.bitwise_and)
    __or__, __ror__ = _binary(np.bitwise_or), _reflected(np.bitwise_or)
    __xor__, __rxor__ = _binary(np.bitwise_xor), _reflected(np.bitwise_xor)
    __lshift__, __rlshift__ = _binary(np.left_shift), _reflected(np.left_shift)
    __rshift__, __rrshift__ = _binary(np.right_shift), _reflected(np.right_shift)
    __matmul__ = __rmatmul__ = refuse_product

    def __divmod__(self, other: Any) -> tuple[Self, Self]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Self, Self]:
        return other // self, other % self

    def astype(self, dtype: DTypeLike) -> Self:
        """Casts the items. A float that an integer dtype cannot hold saturates, and NaN gives 0."""
        cast = partial(_expressions.cast, dtype=_dtypes.checked(dtype, "the result"))
        return combine(cast, self)  # type: ignore[no-any-return]

    def clip(self, min: Any = None, max: Any = None) -> Any:
        if self.dtype.kind in "iu":  # a bound beyond the dtype's range holds nothing back
            limits = np.iinfo(self.dtype)
            min = None if type(min) is int and min < limits.min else min
            max = None if type(max) is int and max > limits.max else max
        raised = self.astype(self.dtype) if min is None else np.maximum(self, min)
        return raised if max is None else np.minimum(raised, max)

    def round(self, decimals: int = 0) -> Any:
        """To the nearest, and from halfway to the even one, in NumPy's steps."""
        scale = 10.0 ** abs(operator.index(decimals))
        if not _dtypes.is_float(self.dtype):
            return (
                +self if decimals >= 0 else self.astype(FLOAT64).round(decimals).astype(self.dtype)
            )
        if decimals < 0:
            return np.rint(self / scale) * scale
        return np.rint(self * scale) / scale if decimals else np.rint(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "reduce" and ufunc in _REDUCERS:
            return getattr(self, _REDUCERS[ufunc])(**{"axis": 0, **options})
        if method == "at" and len(inputs) == 3:
            if not isinstance(inputs[0], Elementwise):
                raise TypeError(
                    f"{ufunc.__name__}.at cannot change an array on the host by one on the "
                    "daemon; upload the one with asarray, or download the other"
                )
            return inputs[0]._update(ufunc, *inputs[1:])
        if ufunc.signature:
            refuse_product()
        if method != "__call__" or options:
            used = f"{', '.join(options)}= in a ufunc" if options else f"{ufunc.__name__}.{method}"
            raise TypeError(f"arrayd does not take {used}")
        if ufunc is np.divmod:
            return np.floor_divide(*inputs), np.remainder(*inputs)
        if ufunc in (np.modf, np.frexp):
            return tuple(combine(partial(_expressions.part_of, ufunc, n), self) for n in (0, 1))
        return combine(partial(_expressions.apply, ufunc), *inputs)

    def __array_function__(
        self,
        function: Callable[..., Any],
        kinds: Sequence[type],
        args: Sequence[Any],
        options: dict[str, Any],
    ) -> Any:
        if any(issubclass(kind, Column) and not issubclass(kind, Elementwise) for kind in kinds):
            return NotImplemented  # the record says what is wrong
        if function not in FUNCTIONS:
            raise TypeError(
                f"arrayd has no {function.__name__}; "
                "download the array with numpy.asarray to use NumPy's"
            )
        try:
            return FUNCTIONS[function](*args, **options)
        except TypeError as error:
            if not (unfit := _UNFIT_ARGUMENTS.match(str(error))):
                raise
            raise TypeError(f"arrayd's {function.__name__} {unfit[1]}") from None
