"""Which bin of an axis each item is in, by boost-histogram's own arithmetic.

An axis here is boost-histogram's compiled one, which is far quicker to ask than its wrapper.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from .._dtypes import FLOAT64, INT64, DType, Host
from .._graph import _terms
from .._graph._expressions import cast, gather, term
from .._graph._memory import upload
from .._graph._node import Node
from .._graph._steps import operation
from . import _strings

Axis = Any

INT32 = np.dtype("int32")
_MOST_DIRECT = 4096  # integers in a table that needs no search
_MONOTONIC = {"_log_fn", "_sqrt_fn"}


class Span(NamedTuple):
    """The bins that items are sorted into. -1 is the underflow, and the axis's size the overflow."""

    first: int
    extent: int


@functools.cache
def _kind_of(name: str) -> str:
    if name.startswith("category"):
        return "strings" if "_str" in name else "category"
    family, _, rest = name.partition("_")
    return {"pow": "transformed", "trans": "transformed", "numpy": ""}.get(rest, family)


def kind(axis: Axis) -> str:
    """regular, transformed, variable, integer, boolean, category or strings."""
    return _kind_of(type(axis).__name__)


def is_supported(axis: Axis) -> bool:
    """A user's own transform is machine code for the host."""
    if kind(axis) == "transformed" and not hasattr(axis.transform, "power"):
        forward = axis.__getstate__()[2]
        return isinstance(forward, str) and forward in _MONOTONIC
    return bool(kind(axis))


def span(axis: Axis) -> Span:
    """It has flow bins even if the axis has none. Those are dropped when the counts are read."""
    if kind(axis) == "boolean":
        return Span(0, 2)
    return Span(-1, axis.size + 2) if axis.traits_ordered else Span(0, axis.size + 1)


def signature(axis: Axis) -> object:
    """Equal for axes that bin alike, whatever their names."""
    if kind(axis) in ("regular", "transformed"):
        state = axis.__getstate__()
        return type(axis), state[2], axis.size, state[-2:]
    if kind(axis) in ("category", "strings"):
        return type(axis), tuple(_categories(axis))
    return type(axis), _edges(axis).tobytes()


def _edges(axis: Axis) -> Host:
    """A circular variable axis reports other edges than those that it bins by."""
    if kind(axis) != "variable":
        return axis.edges  # type: ignore[no-any-return]
    return next(part for part in axis.__getstate__() if isinstance(part, np.ndarray))


def slots(axis: Axis, x: Node) -> Node:
    """Each item's place in the axis's `span`, as int32. Strings come as their hashes."""
    match kind(axis):
        case "regular":
            return slots_at(position(axis, x), axis.size)
        case "variable":
            return _variable(axis, cast(x, FLOAT64))
        case "transformed":
            return _transformed(axis, cast(x, FLOAT64))
        case "integer":
            return _integer(axis, cast(x, INT64))
        case "boolean":
            return term("int32({}!=0)", INT32, cast(x, INT32), weight=8)
    return _category(axis, cast(x, INT64))


def _numbers(like: Node, dtype: DType, *values: float) -> list[Node]:
    return [_terms.number(like.session, value, dtype) for value in values]


def start_and_width(axis: Axis) -> tuple[float, float]:
    """Of a regular axis, as it keeps them. Its edges would give them back rounded."""
    return axis.__getstate__()[-2:]  # type: ignore[no-any-return]


def position(axis: Axis, x: Node) -> Node:
    """On a regular axis, in bins from its start."""
    start, width, size = _numbers(x, FLOAT64, *start_and_width(axis), axis.size)
    if axis.traits_circular:
        turns = term("(float64({})-{})/{}", FLOAT64, x, start, width, weight=16)
        return term("({0}-floor({0}))*{1}", FLOAT64, turns, size, weight=12)
    found = term("(float64({})-{})/{}*{}", FLOAT64, x, start, width, size, weight=20)
    if axis.traits_overflow:
        return found
    # Without an overflow bin, the last bin includes its upper edge.
    return term("where({0}=={1},{1}-1,{0})", FLOAT64, found, size, weight=12)


def slots_at(positions: Node, size: int) -> Node:
    """A NaN is in the overflow."""
    form = "int32(where({0}<{1},where({0}<0,-1,{0}),{1}))+1"
    return term(form, INT32, positions, *_numbers(positions, positions.dtype, size), weight=24)


def _search(edges: Host, x: Node) -> Node:
    """How many edges are not above each item. A NaN is above them all."""
    session = x.session
    given = upload(session, edges)
    return operation("searchsorted", INT64, x.shape, session, edges=given, x=x, side="right")


def _variable(axis: Axis, x: Node) -> Node:
    edges = _edges(axis)
    if axis.traits_circular:
        start, width = _numbers(x, FLOAT64, edges[0], edges[-1] - edges[0])
        x = term("{0}-floor(({0}-{1})/{2})*{2}", FLOAT64, x, start, width, weight=24)
    found = _search(edges, x)
    if axis.traits_overflow:
        return cast(found, INT32)
    return term("int32({}-({}=={}))", INT32, found, x, *_numbers(x, FLOAT64, edges[-1]), weight=12)


def _integer(axis: Axis, x: Node) -> Node:
    start, size = _numbers(x, INT64, axis.value(0), axis.size)
    if axis.traits_circular:
        return term("int32(({}-{})%{})+1", INT32, x, start, size, weight=76)
    return term("int32(minimum(maximum({}-{},-1),{}))+1", INT32, x, start, size, weight=20)


def _categories(axis: Axis) -> list[Any]:
    return [axis.bin(i) for i in range(axis.size)]


def _category(axis: Axis, x: Node) -> Node:
    given, other = _categories(axis), axis.size
    keys = _strings.host_hashes(given) if kind(axis) == "strings" else np.array(given, INT64)
    keys, bins = np.unique(keys, return_index=True)
    low, high = (int(keys[0]), int(keys[-1])) if given else (0, 0)
    if kind(axis) == "category" and high - low < _MOST_DIRECT:
        table = np.full(high - low + 3, other, INT32)
        table[keys - low + 1] = bins
        ends = _numbers(x, INT64, low - 1, high + 1)
        place = term("minimum(maximum({0},{1}),{2})-{1}", INT64, x, *ends, weight=12)
        return gather(upload(x.session, table), place)
    place = _search(keys, x)
    nearest = gather(upload(x.session, np.append(0, keys)), place)
    found = gather(upload(x.session, np.append(other, bins).astype(INT32)), place)
    return term("where({}=={},{},{})", INT32, nearest, x, found, *_numbers(x, INT32, other))


def _transformed(axis: Axis, x: Node) -> Node:
    """The daemon's `log` and `pow` may round otherwise than the host's, so it compares instead."""
    steps, bins = _steps_of(_BySignature(axis))
    return gather(upload(x.session, bins), _search(steps, x))


class _BySignature:
    def __init__(self, axis: Axis) -> None:
        self.axis, self._signature = axis, signature(axis)

    def __hash__(self) -> int:
        return hash(self._signature)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _BySignature) and self._signature == other._signature


@functools.lru_cache(64)
def _steps_of(keyed: _BySignature) -> tuple[Host, Host]:
    """The floats at which the bin changes, and the slot before the first and from each on.

    They are found by bisecting all floats. On either side of 0 a transform is monotonic.
    """
    axis = keyed.axis
    sizes = np.array([0, 5e-324, np.finfo(FLOAT64).max, np.inf, *abs(axis.edges)])
    seeds = np.unique(_ranks(np.concatenate([-sizes[1:], sizes])))

    def bins(ranks: Host) -> Host:
        return np.asarray(axis.index(_floats(ranks)))

    lows, highs, found = seeds[:-1], seeds[1:], [seeds[:0]]
    while len(lows):
        differ = bins(lows) != bins(highs)
        found.append(highs[differ & (highs - lows == 1)])
        lows, highs = (ends[differ & (highs - lows > 1)] for ends in (lows, highs))
        middles = lows + (highs - lows) // 2
        lows, highs = np.append(lows, middles), np.append(middles, highs)
    steps = np.sort(np.concatenate(found))
    after = np.append(bins(np.append(seeds[0], steps)), axis.size) + 1
    return np.append(_floats(steps), np.nan), after.astype(INT32)


def _ranks(floats: Host) -> Host:
    """Neighbouring floats become neighbouring integers."""
    return np.where(floats < 0, -1, 1) * abs(floats).view(INT64)


def _floats(ranks: Host) -> Host:
    return np.copysign(abs(ranks).view(FLOAT64), ranks)
