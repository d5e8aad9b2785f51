"""Shapes, whose extents may depend on data that the daemon has yet to see."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .._errors import InvalidError
from ._trace import Formula, Trace


@dataclass(slots=True, weakref_slot=True, eq=False, repr=False)
class Size:
    """An extent that is not known yet. Arrays that share the object are known to agree on it."""

    value: int | None = None
    # The two ways to learn it: from an axis of a step's output, or from other extents.
    source: tuple[Callable[["Size"], Any], int] | None = None
    rule: "tuple[Callable[..., int], Shape] | None" = None
    trace: Trace | None = None
    formula: Formula | None = None  # if it follows from the lengths of a program's arguments
    fix: Callable[[], int] | None = None  # gives its value, and confines the program to that


Extent = int | Size
Shape = tuple[Extent, ...]


def known(extent: Extent) -> int | None:
    return extent.value if isinstance(extent, Size) else extent


def simplest(shape: Shape) -> Shape:
    return tuple([e if (value := known(e)) is None else value for e in shape])


def trace_of(*extents: Extent) -> Trace | None:
    for extent in extents:
        if isinstance(extent, Size) and extent.trace and extent.value is None:
            return extent.trace
    return None


def can_fix(extent: Extent) -> bool:
    """Whether a traced program may learn it, as it may all but the first extent of an argument."""
    if isinstance(extent, int) or not trace_of(extent):
        return True
    return all(map(can_fix, extent.rule[1])) if extent.rule else bool(extent.fix)


def formula_of(extent: Extent) -> Formula | None:
    if isinstance(extent, Size) and extent.value is None:
        return extent.formula
    value = known(extent)
    return lambda _: value


def derive(function: Callable[..., int], *parts: Extent) -> Extent:
    """`function` of other extents, now or once they are known."""
    values = [*map(known, parts)]
    if None not in values:
        return function(*values)
    size = Size()
    size.rule, size.trace = (function, parts), trace_of(*parts)
    if size.trace and len(formulas := [*filter(None, map(formula_of, parts))]) == len(parts):
        size.formula = lambda given: derive(function, *[formula(given) for formula in formulas])
    return size


def total(extents: Sequence[Extent]) -> Extent:
    return derive(_sum, *extents)


def product(shape: Shape) -> Extent:
    factors = [extent for extent in shape if extent != 1]
    return factors[0] if len(factors) == 1 else derive(_product, *factors)


def _sum(*lengths: int) -> int:
    return sum(lengths)


def _product(*lengths: int) -> int:
    return math.prod(lengths)


def show(shape: Shape) -> str:
    extents = ["?" if (value := known(e)) is None else str(value) for e in shape]
    return f"({', '.join(extents)}{',' * (len(extents) == 1)})"


def broadcast(shapes: Sequence[Shape]) -> tuple[Shape, bool]:
    """The common shape, and whether it is certain that there is one."""
    result, certain = shapes[0], True
    for shape in shapes[1:]:
        if not shape or shape == result:
            continue
        if not result:
            result = shape
            continue
        longer, shorter = sorted((simplest(result), simplest(shape)), key=len, reverse=True)
        extents = list(longer)
        for axis, extent in enumerate(shorter, len(longer) - len(shorter)):
            other = extents[axis]
            if other == 1 or other in broadcast_parts(extent):
                extents[axis] = extent
            elif extent != 1 and extent not in (other, *broadcast_parts(other)):
                if isinstance(extent, int) and isinstance(other, int):
                    raise InvalidError(
                        f"shapes {' and '.join(map(show, shapes))} do not broadcast together"
                    )
                extents[axis], certain = _broadcast_unknown(extent, other), False
        result = tuple(extents)
    return result, certain


def broadcast_parts(extent: Extent) -> Shape:
    """The extents that it is the broadcast of, or else itself."""
    rule = extent.rule if isinstance(extent, Size) else None
    return rule[1] if rule and rule[0] is _common else (extent,)


def _broadcast_unknown(a: Extent, b: Extent) -> Extent:
    if isinstance(a, int) or isinstance(b, int):
        return a if isinstance(a, int) else b
    return derive(_common, *dict.fromkeys((*broadcast_parts(a), *broadcast_parts(b))))


def _common(*lengths: int) -> int:
    if len(others := sorted(set(lengths) - {1})) > 1:
        raise InvalidError(f"lengths of {others[0]} and {others[1]} do not broadcast together")
    return others[0] if others else 1


# The rules that `eval` can follow, two extents at a time.
FORMS: dict[Callable[..., int], str] = {
    _sum: "{}+{}",
    _product: "{}*{}",
    _common: "where({0}==1,{1},{0})",
}
