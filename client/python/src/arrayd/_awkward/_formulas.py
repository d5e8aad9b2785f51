"""Runs one of vector's formulas through Python once, and from then on adds it as a single term.

A sum of two four-vectors is a hundred ufuncs, which would take longer to say than to compute.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._dtypes import DType
from .._graph import _expressions
from .._graph._node import OWN_NAME, Node
from .._graph._plan import MAX_WEIGHT
from .._graph._session import Session
from .._layout._broadcasting import Broadcast, Outputs
from .._layout._nodes import Numbers
from ._array import DaemonArray, wrap
from ._calls import Call

_MOST_WEIGHT = MAX_WEIGHT - 128  # which leaves room for the operands


class _Term(NamedTuple):
    form: str
    dtype: DType
    weight: int
    operands: list[int]  # the places of the arguments that it uses


_Formula = tuple[list[_Term], bool]  # its results, and whether they are given as a tuple
_known: dict[object, _Formula | None] = {}


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function` takes NumPy's module and arrays, and works item by item."""
    layouts = [x._on_daemon for x in arguments if type(x) is DaemonArray]
    dtypes = [x.dtype for layout in layouts if isinstance(x := layout.element(), Numbers)]
    if len(dtypes) < len(arguments) or any(dtype.kind in "mM" for dtype in dtypes):
        return function(np, *arguments)
    key = function, *dtypes
    if key not in _known:
        _known[key] = _traced(layouts[0].session, function, dtypes)
    if not (formula := _known[key]):
        return function(np, *arguments)
    terms, is_tuple = formula

    def action(inputs: Sequence[Any], depth: int) -> Outputs | None:
        if not all(isinstance(x, Numbers) for x in inputs):
            return None
        return [Numbers(_applied(term, [inputs[n].node for n in term.operands])) for term in terms]

    results = [*map(Call(arguments).array, Broadcast(action, function.__name__)(layouts))]
    return tuple(results) if is_tuple else results[0]


def _applied(term: _Term, operands: list[Node]) -> Node:
    if not term.form:
        return operands[0]
    return _expressions.term(term.form, term.dtype, *operands, weight=term.weight)


def _traced(session: Session, function: Callable[..., Any], dtypes: list[DType]) -> _Formula | None:
    """None if the results are not plain expressions of the arguments, or are too long."""
    inputs = [Node(session, dtype, (2,)) for dtype in dtypes]
    returned = function(np, *[wrap(Numbers(node)) for node in inputs])
    terms = []
    for result in returned if isinstance(returned, tuple) else [returned]:
        layout = getattr(result, "_on_daemon", None)
        if type(layout) is not Numbers:
            return None
        text = _Text(inputs)
        last = text.name(layout.node)
        if not text.is_plain or text.weight > _MOST_WEIGHT:
            return None
        form = ";".join([*text.lines, f"{OWN_NAME}={last}"]) if text.lines else ""
        terms.append(_Term(form, layout.dtype, text.weight, text.used))
    return terms, isinstance(returned, tuple)


class _Text:
    """Assignments that compute a node, with `{n}` for the nth of the inputs that are used."""

    def __init__(self, inputs: list[Node]) -> None:
        self.lines: list[str] = []
        self.used: list[int] = []
        self.weight, self.is_plain = 0, True
        self._inputs = inputs
        self._names: dict[Node | str, str] = {}

    def name(self, node: Node) -> str:
        if node not in self._names:
            self._names[node] = self._new_name(node)
        return self._names[node]

    def _new_name(self, node: Node) -> str:
        if node in self._inputs:
            self.used.append(self._inputs.index(node))
            return f"{{{len(self.used) - 1}}}"
        if node.number is not None:
            return node.form.format(repr(node.number))
        if not node.operands or node.step or node.risks:
            self.is_plain = False
            return ""
        text = node.form.format(*map(self.name, node.operands))
        if text not in self._names:
            self._names[text] = f"{OWN_NAME}_{len(self.lines)}"
            self.lines.append(f"{self._names[text]}={text}")
            self.weight += node.cost + 2 * sum(x.number is not None for x in node.operands)
        return self._names[text]
