"""Builds lazy expressions, which work item by item, with NumPy's dtypes."""

import copy
import functools
import operator
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from .._dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, DType, is_float
from .._errors import InvalidError
from .._site import Site
from . import _extents, _guards, _shape, _terms
from ._memory import SHARE_OF_MEMORY
from ._node import GATHER, WHERE, Node
from ._plan import MAX_WEIGHT
from ._session import Session
from ._shape import Extent
from ._terms import ASSUMED_EXTENT, CASTS, TERM_WEIGHT, number
from ._trace import Formula, Trace

# Python's numbers adapt to the array beside them, as in NumPy.
Operand = Node | bool | int | float

_MAX_ABANDONED = 2
_FORMULA_INPUTS = 8  # more than these look like a loop
_NEGATIVE_POWER = "integers cannot be raised to a negative integer power"

_TRIGONOMETRY = (np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan)
_HYPERBOLIC = (np.sinh, np.cosh, np.tanh, np.arcsinh, np.arccosh, np.arctanh)
_EXPONENTIAL = (np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p)
# The daemon's functions that have NumPy's names, by their weight.
_FUNCTIONS: dict[int, tuple[np.ufunc, ...]] = {
    4: (
        *(np.minimum, np.maximum, np.fmin, np.fmax, np.isnan, np.isfinite, np.isinf),
        *(np.sign, np.signbit, np.copysign, np.heaviside, np.bitwise_count),
        *(np.floor, np.ceil, np.trunc, np.rint, np.deg2rad, np.rad2deg),
    ),
    8: (np.sqrt,),
    32: (
        *(*_TRIGONOMETRY, *_HYPERBOLIC, *_EXPONENTIAL),
        *(np.arctan2, np.hypot, np.cbrt, np.nextafter, np.spacing),
    ),
    64: (np.fmod, np.gcd, np.lcm, np.logaddexp, np.logaddexp2, np.ldexp),
}
_COMPARISONS: dict[np.ufunc, str] = {
    np.less: "{}<{}",
    np.less_equal: "{}<={}",
    np.greater: "{}>{}",
    np.greater_equal: "{}>={}",
    np.equal: "{}=={}",
    np.not_equal: "{}!={}",
}
_LOGIC: dict[np.ufunc, np.ufunc] = {
    np.logical_and: np.bitwise_and,
    np.logical_or: np.bitwise_or,
    np.logical_xor: np.bitwise_xor,
    np.logical_not: np.invert,
}
# Each ufunc's text, and its weight: the daemon's units of code on 64-bit items, or more.
_FORMS: dict[np.ufunc, tuple[str, int]] = {
    **{ufunc: (form, TERM_WEIGHT) for ufunc, form in _COMPARISONS.items()},
    **{
        ufunc: (ufunc.__name__ + ("({})" if ufunc.nin == 1 else "({},{})"), weight)
        for weight, ufuncs in _FUNCTIONS.items()
        for ufunc in ufuncs
    },
    np.add: ("{}+{}", 4),
    np.subtract: ("{}-{}", 4),
    np.multiply: ("{}*{}", 4),
    np.square: ("{0}*{0}", 4),
    np.negative: ("-{}", 4),
    np.divide: ("{}/{}", 8),
    np.floor_divide: ("{}//{}", 64),
    np.remainder: ("{}%{}", 64),
    np.power: ("{}**{}", 64),
    np.float_power: ("{}**{}", 64),
    np.bitwise_and: ("{}&{}", 4),
    np.bitwise_or: ("{}|{}", 4),
    np.bitwise_xor: ("{}^{}", 4),
    np.invert: ("~{}", 4),
    np.left_shift: ("{}<<{}", 4),
    np.right_shift: ("{}>>{}", 4),
    np.absolute: ("abs({})", 4),
    np.fabs: ("abs({})", 4),
    np.reciprocal: ("1/{}", 12),
    np.radians: ("deg2rad({})", 4),
    np.degrees: ("rad2deg({})", 4),
    np.conjugate: ("", 0),
    np.positive: ("", 0),
}
# Where a kind of dtype needs other text. None at all gives the operand itself.
_FORMS_BY_KIND: dict[tuple[np.ufunc, str], str] = {
    (np.add, "b"): "{}|{}",
    (np.multiply, "b"): "{}&{}",
    (np.absolute, "b"): "",
    **{(np.reciprocal, kind): "where(abs({0})==1,{0},0)" for kind in "iu"},
    **{(ufunc, kind): "" for ufunc in (np.floor, np.ceil, np.trunc) for kind in "biu"},
}
# Likewise for each result of the ufuncs that have two.
_PAIRS: dict[np.ufunc, tuple[tuple[str, int], ...]] = {
    np.modf: (("copysign(where(isinf({0}),0,{0}-trunc({0})),{0})", 20), ("trunc({})", 4)),
    np.frexp: (("ldexp({0},-frexp_exponent({0}))", 64), ("frexp_exponent({})", 20)),
}
# Among a traced program's numbers these give another number, as in Python.
_ON_NUMBERS: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.power: operator.pow,
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.absolute: operator.abs,
    np.bitwise_and: operator.and_,
    np.bitwise_or: operator.or_,
    np.bitwise_xor: operator.xor,
    np.invert: operator.invert,
    np.left_shift: operator.lshift,
    np.right_shift: operator.rshift,
}

term = functools.partial(_terms.term_with, _guards.shorten)


def release_from_readers(source: Node) -> None:
    """Computes the lazy gathers from an array, if they take less than a copy of it would."""
    alive = [reader for reference in list(source.readers or ()) if (reader := reference())]
    lazy = [reader for reader in alive if source in reader.operands and not reader.trace]
    if sum(reader.nbytes(ASSUMED_EXTENT) for reader in lazy) < source.nbytes(0):
        for reader in lazy:
            _guards.store(reader)


def _letting_go(node: Node) -> Node:
    """Ends an expression that keeps much more alive than it would take itself.

    That costs a pass, and other expressions may hold the same inputs. So a formula of a few is
    left whole while memory is plentiful.
    """
    if len(node.inputs) <= _MAX_ABANDONED or node.inputs is node.operands[0].inputs:
        return node
    abandoned: list[tuple[Node, int]] = []
    internal = []
    for reference, size in node.inputs:
        if not (held := reference()) or held.formula:
            continue
        if not held.handle:  # such as an index
            internal.append((held, size))
        elif not held.handle():
            abandoned.append((held, size))
    if len(internal) > _FORMULA_INPUTS:
        abandoned += internal
    count, total = len(abandoned), sum(size for _, size in abandoned)
    if count <= _MAX_ABANDONED or total <= _MAX_ABANDONED * node.nbytes(ASSUMED_EXTENT):
        return node
    if count > _FORMULA_INPUTS or (
        not node.trace and total > SHARE_OF_MEMORY * node.session.memory_limit()
    ):
        # Within a run the daemon frees temporaries by itself, if each is read by an early step.
        exists = any(held.binding or held.literal for held, _ in abandoned)
        del abandoned, internal, held  # or they would seem to be of use afterwards
        (_guards.store if exists else _guards.shorten)(node)
    return node


def python_number(session: Session, trace: Trace, formula: Formula, kind: type) -> Node:
    """An int or a float that a program is called with."""
    node = _terms.traced_number(session, trace, formula, INT64 if kind is int else FLOAT64)
    node.weak = kind
    return node


def python_length(session: Session, extent: Extent) -> Node:
    """A traced length, which is like an int that the program is called with."""
    trace, formula = _shape.trace_of(extent), _shape.formula_of(extent)
    if trace and formula:
        return python_number(session, trace, formula, int)
    return _as_weak(_extents.measure(session, extent))


def _as_weak(node: Node) -> Node:
    """For a number that only the daemon knows."""
    weak = term(CASTS[node.dtype], node.dtype, node)
    weak.weak = float if is_float(node.dtype) else int
    return weak


def cast(node: Node, dtype: DType) -> Node:
    if node.weak and node.dtype == dtype:
        return typed(node.session, node, dtype)
    return node if node.dtype == dtype else term(CASTS[dtype], dtype, node)


def typed(session: Session, operand: Operand, dtype: DType) -> Node:
    if not isinstance(operand, Node):
        return number(session, operand, dtype)
    if not operand.weak:
        return operand if operand.dtype == dtype else term(CASTS[dtype], dtype, operand)
    trace, formula = operand.trace, operand.formula
    if not trace or not formula:
        held = term(CASTS[dtype], dtype, operand)
        if dtype.kind in "iu" and dtype != INT64:
            error = OverflowError(f"a length in a program is out of bounds for {dtype}")
            _extents.refuse_if(term("{}!={}", BOOL, held, operand), lambda *_: copy.copy(error))
        return held
    if operand.weak is float and is_float(dtype):  # the daemon rounds as NumPy would
        return _terms.traced_number(session, trace, formula, dtype)
    return _terms.traced_number(session, trace, lambda v: _terms.held(formula(v), dtype), dtype)


def gather(source: Node, index: Node, suspect: Site | None = None, guarded: bool = False) -> Node:
    """`source[index]` of a 1-D source.

    Give `suspect` unless the index is known to fit, or is `guarded` by the very next term.
    """
    # Read once, and in this order, since another thread may be storing the source.
    doubtful, form, operands = source.suspect, source.form, source.operands
    if operands and not doubtful and source.inline and (not guarded or _stays_whole(source)):
        # These cost no more for each item picked than a stored copy would.
        if form is GATHER:
            inner = functools.partial(gather, operands[1], index, suspect, guarded)
            key = operands[1].serial, index.serial, suspect, guarded  # a record's fields share it
            return gather(operands[0], source.session.remember(key, inner), None, guarded)
        if form is CASTS[source.dtype] and (
            not operands[0].inline or operands[0].form is GATHER and not operands[0].suspect
        ):
            return cast(gather(operands[0], index, suspect, guarded), source.dtype)
    node = _terms.gather(source, index, suspect, _guards.shorten)
    if source.handle and not guarded:  # which must never be computed alone
        source.readers = source.readers or set()
        source.readers.add(weakref.ref(node, source.readers.discard))
    return node


def repeat(source: Node, index: Node) -> Node:
    """A gather that reads each item several times, so that a chain of gathers is stored first."""
    operands = source.operands
    if source.inline and source.form is GATHER and operands and operands[1].inline:
        return _terms.gather(source, index, None, _guards.shorten)
    return gather(source, index)


def _stays_whole(node: Node) -> bool:
    """Whether a `where` that has it as a branch is sure to compute none of it by another step."""
    return not node.risks and node.weight < MAX_WEIGHT // 4


def regather(node: Node, old: Node, new: Node) -> Node | None:
    """If `node` only gathers and casts by the index `old`, the same by `new`, to be guarded."""
    if node is old:
        return new
    # Read once, and in this order, since another thread may be storing the node.
    is_whole, form, operands = _stays_whole(node), node.form, node.operands
    if not is_whole or not operands or not node.inline:
        return None
    if form is not GATHER and form is not CASTS[node.dtype]:
        return None
    if not (inner := regather(operands[-1], old, new)):
        return None
    return _terms.gather(operands[0], inner, None) if form is GATHER else cast(inner, node.dtype)


def where(condition: Operand, a: Operand, b: Operand) -> Node:
    session = _session_of(condition, a, b)
    dtype = np.result_type(*map(_dtype_or_number, (a, b)))
    branches = [typed(session, a, dtype), typed(session, b, dtype)]
    if any(branch.risks and branch.depth for branch in branches):
        branches = [_guards.guardable(branch) for branch in branches]
    node = term(WHERE, dtype, typed(session, condition, BOOL), *branches)
    if branches[0].risks or branches[1].risks:
        node.guards = True
    return _letting_go(node)


def _dtype_or_number(operand: Operand) -> Any:
    if isinstance(operand, Node):
        return operand.weak() if operand.weak else operand.dtype
    return operand


def apply(ufunc: np.ufunc, *operands: Operand) -> Node:
    """Casts the operands as NumPy would, so that the result has NumPy's dtype."""
    first, last = operands[0], operands[-1]
    if type(first) is Node and not first.weak:  # a short way for what needs no cast
        other: Any = last.weak or last.dtype if type(last) is Node else type(last)
        if (other is not int or type(last) is int and 0 <= last < 128) and (
            direct := _direct(ufunc, first.dtype, other)
        ):
            second = last if type(last) is Node else number(first.session, last, first.dtype)
            if not second.weak:
                form, weight, output = direct
                if len(operands) == 1:
                    return term(form, output, first, weight=weight)
                return _letting_go(term(form, output, first, second, weight=weight))
    session = _session_of(*operands)
    if ufunc in _LOGIC:
        return apply(_LOGIC[ufunc], *[typed(session, x, BOOL) for x in operands])
    kinds: tuple[Any, ...] = tuple(
        [x.weak or x.dtype if isinstance(x, Node) else type(x) for x in operands]
    )
    if ufunc in _COMPARISONS:
        if beyond := _compare_beyond_range(ufunc, *operands):
            return beyond
        if not any(isinstance(x, Node) and is_float(x.dtype) and not x.weak for x in operands):
            # A traced integer may lie beyond the other's dtype.
            kinds = tuple([x.dtype if isinstance(x, Node) else type(x) for x in operands])
    elif type(kinds[0]) is type(kinds[-1]) is type and ufunc in _ON_NUMBERS:
        if all(x.formula for x in operands if isinstance(x, Node)):
            return _on_numbers(_ON_NUMBERS[ufunc], operands)
        dtype = FLOAT64 if float in kinds else INT64
        return _as_weak(apply(ufunc, *[typed(session, x, dtype) for x in operands]))
    form, weight, inputs, output = _loop(ufunc, kinds)
    nodes = [typed(session, x, dtype) for x, dtype in zip(operands, inputs, strict=True)]
    if ufunc is np.power and (exponent := nodes[1].number) is not None:
        if exponent == 2:
            return apply(np.square, nodes[0])
        if exponent < 0 and output.kind == "i":
            raise InvalidError(_NEGATIVE_POWER)
    elif ufunc is np.power and output.kind == "i" and nodes[1].form and nodes[1].formula:
        assert nodes[1].trace
        nodes[1].trace.checks.append(functools.partial(_check_exponent, nodes[1].formula))
    return _letting_go(term(form, output, *nodes, weight=weight)) if form else nodes[0]


def has(ufunc: object) -> bool:
    """Whether `apply` takes it."""
    return ufunc in _FORMS or ufunc in _LOGIC


def part_of(ufunc: np.ufunc, which: int, operand: Node) -> Node:
    """One of the two results of `modf` or `frexp`."""
    dtype, *outputs = _resolve(ufunc, [operand.dtype])
    form, weight = _PAIRS[ufunc][which]
    return term(form, outputs[which], cast(operand, dtype), weight=weight)


def _check_exponent(exponent: Formula, values: Any) -> None:
    if exponent(values) < 0:
        raise InvalidError(_NEGATIVE_POWER)


def _on_numbers(function: Callable[..., Any], operands: tuple[Any, ...]) -> Node:
    def formula_of(x: Any) -> Any:
        return x.formula if isinstance(x, Node) else lambda _: x

    kind = type(function(*[x.weak(1) if isinstance(x, Node) and x.weak else x for x in operands]))
    formulas = [*map(formula_of, operands)]
    node = next(x for x in operands if isinstance(x, Node))
    assert node.trace

    def formula(values: Any) -> Any:
        result = function(*[operand(values) for operand in formulas])
        if type(result) is not kind:  # as a negative power of an int is
            raise ArithmeticError(
                f"{function.__name__} of a program's numbers gave {result!r}, but was traced as "
                f"giving {kind.__name__}"
            )
        return result

    return python_number(node.session, node.trace, formula, kind)


@functools.lru_cache(None, typed=True)
def _direct(ufunc: np.ufunc, dtype: DType, other: Any) -> tuple[str, int, DType] | None:
    if ufunc not in _FORMS or ufunc is np.power or isinstance(other, np.dtype) and other != dtype:
        return None
    form, weight, inputs, output = _loop(ufunc, (dtype, other)[: ufunc.nin])
    return (form, weight, output) if form and all(x == dtype for x in inputs) else None


@functools.cache
def _loop(ufunc: np.ufunc, kinds: tuple[DType | type, ...]) -> tuple[str, int, list[DType], DType]:
    if ufunc not in _FORMS:
        raise TypeError(
            f"arrayd has no {ufunc.__name__}; download the array with numpy.asarray to use NumPy's"
        )
    given: list[Any] = [BOOL if kind is bool else kind for kind in kinds]
    if ufunc in _COMPARISONS and int in kinds:
        beside = next(kind for kind in given if kind is not int)
        given = [(INT64 if beside == BOOL else beside) if k is int else k for k in given]
    *inputs, output = _resolve(ufunc, given)
    form, weight = _FORMS[ufunc]
    return _FORMS_BY_KIND.get((ufunc, inputs[0].kind), form), weight, inputs, output


def _resolve(ufunc: np.ufunc, given: list[Any]) -> list[DType]:
    """The dtypes of the operands and the results. Small integers get float32, not NumPy's float16."""
    loop = ufunc.resolve_dtypes((*given, *[None] * ufunc.nout))
    has_float16 = any(kind == FLOAT16 for kind in given)
    return [FLOAT32 if dtype == FLOAT16 and not has_float16 else dtype for dtype in loop]


def _compare_beyond_range(ufunc: np.ufunc, *operands: Operand) -> Node | None:
    """An integer that the array's dtype cannot hold compares alike with every item."""
    a, b = operands
    node, other = (a, b) if isinstance(a, Node) else (b, a)
    assert isinstance(node, Node)
    if type(other) is not int or is_float(node.dtype) or 0 <= other < 128:
        return None
    limits = np.iinfo(INT64 if node.dtype == BOOL else node.dtype)
    if limits.min <= other <= limits.max:
        return None
    side = 1 if other > 0 else -1
    holds = ufunc(0, side) if node is a else ufunc(side, 0)
    return term("{0}=={0}" if holds else "{0}!={0}", BOOL, node)


def _session_of(*operands: Operand) -> Session:
    for operand in operands:
        if isinstance(operand, Node):
            return operand.session
    raise TypeError("expected at least one arrayd array")
