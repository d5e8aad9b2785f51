"""The terms of lazy expressions, which are cut where they would grow too large for one `eval`."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from .. import _site
from .._dtypes import FLOAT64, INT64, NAMES, DType, is_float
from .._site import Site
from . import _shape
from ._memory import LARGE_INPUT, limit_depth
from ._node import GATHER, LEAF_WEIGHT, NO_INPUTS, SAFE, Inputs, Node
from ._plan import MAX_LEAF_AXES, MAX_WEIGHT
from ._session import Session
from ._trace import Formula, Trace

TERM_WEIGHT = 4
_GATHER_WEIGHT = 2 * TERM_WEIGHT + LEAF_WEIGHT
ASSUMED_EXTENT = 1 << 20  # of an axis whose length is not known yet
CASTS = {dtype: name + "({})" for dtype, name in NAMES.items()}


def cut(node: Node) -> None:
    """Has an expression computed by a step of its own. No `where` can guard it after that."""
    with contextlib.nullcontext() if node.trace else node.session.channel.lock:
        if node.inline:
            node.set_apart()
            limit_depth(node)


def term_with(
    shorten: Callable[[Node], None],
    form: str,
    dtype: DType,
    *operands: Node,
    weight: int = TERM_WEIGHT,
    suspect: Site | None = None,
) -> Node:
    """`shorten` is for operands that would make the expression too large."""
    session = operands[0].session
    shape, certain = operands[0].shape, True
    for operand in operands:
        if operand.shape is not shape and operand.shape and operand.shape != shape:
            shape, certain = _shape.broadcast([operand.shape for operand in operands])
            break
    node = Node(session, dtype, shape)
    while True:
        total, leaves, depth, risks, guards, inputs = weight, 0, 0, SAFE, False, NO_INPUTS
        for operand in operands:
            if operand.session is not session:
                session.check(operand.session)
            total += operand.weight
            leaves += operand.leaves
            depth = max(depth, operand.depth)
            if operand.trace:
                node.trace = operand.trace
            if operand.risks:
                risks |= operand.risks
                guards |= operand.guards
            own = operand.inputs if operand.inline else operand.as_input or _as_input(operand)
            if own and own is not inputs and not own <= inputs:
                inputs = inputs | own if inputs else own
        if total <= MAX_WEIGHT and leaves * len(shape) <= MAX_LEAF_AXES:
            break
        total, leaves = distinct(operands)
        total += weight
        if total > MAX_WEIGHT:
            shorten(max(operands, key=lambda operand: operand.weight))
        elif leaves * len(shape) > MAX_LEAF_AXES:
            shorten(max(operands, key=lambda operand: operand.leaves))
        else:
            break
    node.form, node.operands, node.cost, node.inputs = form, operands, weight, inputs
    node.weight, node.leaves, node.depth, node.guards = total, leaves, depth, guards
    node.inline, node.suspect = True, suspect or (None if certain else _site.here())
    node.risks = risks | {node.suspect} if node.suspect else risks
    return node


term = functools.partial(term_with, cut)


def distinct(roots: Sequence[Node]) -> tuple[int, int]:
    """The weight and the leaves of expressions, where a term that is used twice counts once."""
    seen, stack, weight, leaves = set(), list(roots), 0, 0
    while stack:
        if (node := stack.pop()) in seen:
            continue
        seen.add(node)
        if not node.inline or not (operands := node.operands):
            weight, leaves = weight + LEAF_WEIGHT, leaves + node.leaves
        elif node.form is GATHER:
            weight, leaves = weight + node.cost, leaves + 1
            stack.append(operands[1])
        else:
            weight += node.cost
            stack += operands
    return weight, leaves


def gather(
    source: Node, index: Node, suspect: Site | None, shorten: Callable[[Node], None] = cut
) -> Node:
    """The source is never spelled out, so a lazy one is computed by an earlier step."""
    if source.session is not index.session:
        source.session.check(index.session)
    limit_depth(source)
    node = term_with(shorten, GATHER, source.dtype, index, weight=_GATHER_WEIGHT, suspect=suspect)
    node.operands, node.trace = (source, index), node.trace or source.trace
    node.leaves += 1
    node.inputs = node.inputs.union(source.inputs, source.as_input or _as_input(source))
    if source.risks:
        node.risks |= source.risks
    node.depth = max(node.depth, source.depth + source.inline)
    return node


def number(session: Session, value: Any, dtype: DType) -> Node:
    node = Node(session, dtype, ())
    node.form, node.number, node.inline, node.leaves = CASTS[dtype], held(value, dtype), True, 0
    return node


def traced_number(session: Session, trace: Trace, formula: Formula, dtype: DType) -> Node:
    """One that each call of a program works out on the host."""
    node = Node(session, dtype, ())
    node.form, node.formula, node.inline, node.leaves = CASTS[dtype], formula, True, 0
    node.trace = trace
    return node


def held(value: Any, dtype: DType) -> int | float:
    """NumPy refuses what the dtype cannot hold. The wire's integers are int64, and casts wrap."""
    if (
        type(value) is float
        and dtype is FLOAT64
        or type(value) is int
        and dtype is INT64
        and abs(value) < 1 << 63
    ):
        return value
    item = dtype.type(value).item()
    return item if is_float(dtype) else int(item) - (1 << 64 if item >= 1 << 63 else 0)


def _as_input(node: Node) -> Inputs:
    """Itself, if it is large."""
    if node.as_input is None:
        size = node.nbytes(ASSUMED_EXTENT)
        node.as_input = frozenset([(weakref.ref(node), size)]) if size >= LARGE_INPUT else NO_INPUTS
    return node.as_input
