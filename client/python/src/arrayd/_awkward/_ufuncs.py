"""NumPy's ufuncs and Python's operators, with the overloads that behaviours have."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import awkward as ak
import numpy as np

from .._arrays._array import Array
from .._dtypes import FLOAT16, FLOAT32
from .._graph import _expressions
from .._graph._expressions import apply, part_of
from .._graph._node import Node
from .._layout import _strings, _times
from .._layout._broadcasting import Broadcast, Outputs
from .._layout._nodes import Constant, Layout, List, Numbers, Unsupported, common, numbers
from ._array import HANDLERS, DaemonArray, OnDaemon, find, wrap
from ._calls import NAMED_AXES, Call, in_awkward

_PYTHONS = (bool, int, float)
_PAIRS = (np.divmod, np.modf, np.frexp)
_USUAL_OPERATORS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
}


def _ufunc(ufunc: np.ufunc, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    if not options and (result := _on_one_structure(ufunc, inputs)) is not None:
        return result
    call = Call(inputs)
    try:
        call.check()
        if options:
            raise Unsupported(f"with {', '.join(options)}")
        operands = [_operand(call, x) for x in inputs]
        broadcast = Broadcast(_Action(call, ufunc), ufunc.__name__, into_records=False)
        outputs = broadcast(operands)
    except Unsupported as refused:
        reason = str(refused)
    else:
        rows = [given for x, given in zip(operands, inputs, strict=True) if isinstance(x, Layout)]
        is_one_row = all(type(x) is not DaemonArray and isinstance(x, ak.Record) for x in rows)
        results = [call.result(x, is_one_row) for x in outputs]
        return results[0] if len(results) == 1 else tuple(results)
    return in_awkward(call, f"numpy.{ufunc.__name__}", reason, ufunc, inputs, options)


def _on_one_structure(ufunc: np.ufunc, inputs: Sequence[Any]) -> Any:
    """A short way for most of an analysis: one or two arrays of numbers in the very same lists."""
    first, last = inputs[0], inputs[-1]
    is_first, is_last = type(first) is DaemonArray, type(last) is DaemonArray
    if not (is_first or type(first) in _PYTHONS) or not (is_last or type(last) in _PYTHONS):
        return None
    a, b = first if is_first else last, last if is_last else first
    attrs, x, y = a._attrs, a._on_daemon, b._on_daemon
    if a._behavior is not b._behavior or not _expressions.has(ufunc):
        return None
    if (attrs or b._attrs) and (attrs != b._attrs or attrs.get(NAMED_AXES)):
        return None
    levels = []
    while type(x) is List and type(y) is List and x.lists.serial == y.lists.serial:
        if x.parameters or x.is_regular or y.parameters:
            return None
        levels.append(x.lists)
        x, y = x.content, y.content
    if type(x) is not Numbers or type(y) is not Numbers or x.is_time or y.is_time:
        return None
    if not levels and x.length is not y.length and x.length != y.length:
        return None
    operands = x.node if is_first else first, y.node if is_last else last
    parameters = x.parameters and common((x.parameters, y.parameters))
    result: Layout = Numbers(_apply(ufunc, operands[: len(inputs)]), parameters)
    for lists in reversed(levels):
        result = List(lists, result)
    return wrap(result, a._behavior, attrs)


def _apply(ufunc: np.ufunc, operands: Sequence[Any]) -> Node:
    """The released classes make float32 where NumPy makes float16 of small integers."""
    result = apply(ufunc, *operands)
    if (
        result.dtype is FLOAT32
        and getattr(operands[0], "dtype", None) is not FLOAT32
        and all(x.dtype.itemsize == 1 for x in operands if isinstance(x, Node))
    ):
        return _expressions.cast(result, FLOAT16)
    return result


def _operand(call: Call, value: Any) -> Any:
    """Python's numbers and strings stay as they are, and a program's numbers are nodes."""
    if type(value) in _PYTHONS or isinstance(value, str | bytes):
        return value
    if isinstance(value, Array) and not value.ndim:
        return value._node
    if not isinstance(value, OnDaemon):
        casts = (find(call.behavior, ("__cast__", kind)) for kind in type(value).__mro__)
        if convert := next(filter(None, casts), None):
            return _operand(call, convert(value))
    if value is None:
        raise Unsupported("for None")
    if isinstance(value, np.generic) or isinstance(value, np.ndarray) and not value.ndim:
        return np.asarray(value)[()]
    return call.operand(value)


def _name_of(x: Any) -> Any:
    return (
        x.parameters.get("__record__") or x.parameters.get("__list__")
        if isinstance(x, Layout)
        else None
    )


class _Action:
    def __init__(self, call: Call, ufunc: np.ufunc) -> None:
        self._call, self._ufunc = call, ufunc

    def __call__(self, inputs: Sequence[Any], depth: int) -> Outputs | None:
        layouts = [x for x in inputs if isinstance(x, Layout)]
        names = [*map(_name_of, layouts)]
        if any(names) and (outputs := self._overloaded(inputs)):
            return outputs
        if any(x.is_string for x in layouts) and (same := self._compared(inputs)):
            return [Numbers(same if self._ufunc is np.equal else apply(np.invert, same))]
        if all(x.is_string for x in layouts):
            raise TypeError(f"{self._ufunc.__name__} is not implemented for string types")
        if all(isinstance(x, Numbers) for x in layouts):
            return self._on_numbers(inputs, common([x.parameters for x in layouts]))
        if all(names):
            raise TypeError(
                f"no {self._ufunc.__name__} overloads for custom types: {', '.join(names)}"
            )
        return None

    def _on_numbers(self, inputs: Sequence[Any], parameters: Any) -> Outputs:
        ufunc, call = self._ufunc, self._call
        if any(isinstance(x, str | bytes) for x in inputs):
            raise Unsupported("for numbers beside a string")
        length = next(x.length for x in inputs if isinstance(x, Layout))
        given: list[Any] = [call.single(x) if isinstance(x, np.generic) else x for x in inputs]
        if any(isinstance(x, Numbers) and x.is_time for x in given):
            given = [Constant(x, 1) if isinstance(x, Node) else x for x in given]
            node, dtype = _times.compute(
                ufunc, [x if isinstance(x, Numbers) else call.single(x) for x in given]
            )
            return [numbers(node, length, parameters, dtype)]
        operands = [x.operand if isinstance(x, Numbers) else x for x in given]
        if ufunc is np.divmod:
            nodes = [apply(np.floor_divide, *operands), apply(np.remainder, *operands)]
        elif ufunc in _PAIRS:
            nodes = [part_of(ufunc, n, *operands) for n in (0, 1)]
        elif _expressions.has(ufunc):
            nodes = [_apply(ufunc, operands)]
        else:
            raise Unsupported("it lacks that function")
        return [numbers(x, length, parameters) for x in nodes]

    def _compared(self, inputs: Sequence[Any]) -> Node | None:
        if self._ufunc not in (np.equal, np.not_equal):
            return None
        a, b = inputs if isinstance(inputs[0], Layout) else reversed(inputs)
        if not a.is_string:
            return None
        if isinstance(b, str | bytes):
            return _strings.equal_to(a, b)
        return _strings.equal(a, b) if isinstance(b, List) and b.is_string else None

    def _overloaded(self, inputs: Sequence[Any]) -> Outputs | None:
        call, ufunc = self._call, self._ufunc
        arrays = [
            wrap(x, call.behavior)
            if isinstance(x, Layout)
            else Array(x)
            if isinstance(x, Node)
            else x
            for x in inputs
        ]
        result: Any = NotImplemented
        if overload := _find_overload(call.behavior, ufunc, [*map(_kind_of, inputs)]):
            result = overload(*arrays)
        for name in filter(None, map(_name_of, inputs)):
            generic = find(call.behavior, (ufunc, name)) or find(call.behavior, (np.ufunc, name))
            if generic and result is NotImplemented:
                result = generic(ufunc, "__call__", arrays, {})
        if result is NotImplemented:
            return None
        return [call.layout(x) for x in (result if isinstance(result, tuple) else [result])]


def _kind_of(x: Any) -> Any:
    if isinstance(x, Layout):
        return _name_of(x) or (x.dtype.type if isinstance(x, Numbers) else None)
    return (x.weak or x.dtype.type) if isinstance(x, Node) else type(x)


def _find_overload(behavior: Any, ufunc: np.ufunc, kinds: list[Any]) -> Any:
    """By the records' names. A class in a behaviour's key stands for its subclasses too."""
    if None in kinds:
        return None
    if (exact := find(behavior, (ufunc, *kinds))) or all(isinstance(kind, str) for kind in kinds):
        return exact
    for key, overload in collections.ChainMap(behavior or {}, ak.behavior).items():
        if isinstance(key, tuple) and len(key) == len(kinds) + 1 and key[0] is ufunc:
            pairs = zip(kinds, key[1:], strict=True)
            if all(
                a == b or isinstance(a, type) and isinstance(b, type) and issubclass(a, b)
                for a, b in pairs
            ):
                return overload
    return None


def _operator(name: str, ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
    """It tries the short way first, since NumPy's dispatch would take as long as that does."""
    awkwards = getattr(ak.Array, name)

    def method(self: Any, other: Any) -> Any:
        result = _on_one_structure(ufunc, (self, other))
        return awkwards(self, other) if result is None else result

    return method


HANDLERS["ufunc"] = _ufunc
for _name, _function in _USUAL_OPERATORS.items():
    setattr(DaemonArray, f"__{_name}__", _operator(f"__{_name}__", _function))
