"""Immutable arrays, which are stored on the daemon or say how they are to be computed."""

import itertools
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from .._dtypes import DType
from .._site import Site
from .._wire._private_names import Binding
from ._session import Session
from ._shape import Extent, Shape, Size, broadcast_parts
from ._trace import Formula, Trace

GATHER = "{}[{}]"
WHERE = "where({},{},{})"
FROM_END = "where({0}<0,{0}+{1},{0})"
OWN_NAME = "$"  # in a form that is several assignments, the name that the term is given
TAKE = "take"  # of rows, which is a step of its own, but one that a `where` may guard
LEAF_WEIGHT = 4
SAFE: frozenset[Site] = frozenset()

# Large arrays that an expression reads, each with its size in bytes.
Inputs = frozenset[tuple["weakref.ref[Node]", int]]
NO_INPUTS: Inputs = frozenset()

serials = itertools.count()


class Handle:
    """Lives for as long as an `Array` has its node."""

    __slots__ = ("__weakref__",)


@dataclass(slots=True, weakref_slot=True, eq=False, repr=False)
class Node:
    """A node stays lazy until a run has succeeded, so a failure or Ctrl-C leaves it as it was."""

    session: Session
    dtype: DType
    shape: Shape
    serial: int = field(default_factory=serials.__next__)

    # It is one of these:
    binding: Binding | None = None  # stored
    literal: dict[str, Any] | None = None  # on the host, to be sent along with what needs it
    step: "Step | None" = None  # an output of that
    form: str = ""  # that text of `eval`, applied to `operands`; for a number, its cast
    formula: Formula | None = None  # an input of a traced program
    failure: tuple[str, str] | None = None  # an error's text, and the call to blame

    operands: "tuple[Node, ...]" = ()
    inline: bool = False  # whether an `eval` that reads it spells it out
    number: int | float | None = None
    weak: type | None = None  # of a traced Python number, which adapts to the array beside it
    trace: Trace | None = None  # if it depends on that program's arguments
    below: Extent | None = None  # of an index that is known to fit that many rows
    was_sent: bool = False  # of a literal, to a stored program
    handle: "weakref.ref[Handle] | None" = None
    readers: "set[weakref.ref[Node]] | None" = None  # lazy gathers from it

    suspect: Site | None = None  # the call to blame, if this term can fail
    risks: frozenset[Site] = SAFE  # the same, of all the expression's terms
    guards: bool = False  # whether a `where` in it has a branch with risks
    inputs: Inputs = NO_INPUTS
    as_input: Inputs | None = None  # what an expression that reads it adds to its `inputs`
    cost: int = 0  # the weight of this term alone
    # Upper bounds on the expression's code, the arrays that it reads, and the steps before it.
    weight: int = LEAF_WEIGHT
    leaves: int = 1
    depth: int = 0

    def learn_shape(self, shape: tuple[int, ...]) -> None:
        for axis, extent in enumerate(self.shape):
            if type(extent) is Size:
                extent.value, extent.source, extent.rule = shape[axis], None, None
        self.shape, self.as_input = shape, None

    def settle(
        self,
        binding: Binding | None = None,
        literal: dict[str, Any] | None = None,
        failure: tuple[str, str] | None = None,
    ) -> None:
        """Forgets how it is computed, which frees whatever only that needed."""
        self.binding, self.literal, self.failure, self.step = binding, literal, failure, None
        if self.form:
            self.inline, self.form, self.suspect, self.risks = False, "", None, SAFE
            self.guards, self.inputs, self.weight, self.leaves = False, NO_INPUTS, LEAF_WEIGHT, 1
        self.operands, self.depth = (), 0
        if type(self.below) is Size and self.below.value is None:  # it holds the way to learn it
            self.below = None

    def set_apart(self) -> None:
        """Makes an expression a step of its own, so that those built on it start afresh."""
        self.inline, self.risks, self.guards, self.inputs = False, SAFE, False, NO_INPUTS
        self.weight, self.leaves, self.depth = LEAF_WEIGHT, 1, self.depth + 1
        pending = self.session.pending
        pending.add(weakref.ref(self, pending.discard))

    def rewrite(self, like: "Node") -> None:
        """Takes over another expression for the same items."""
        self.form, self.operands, self.cost = like.form, like.operands, like.cost
        self.suspect, self.risks, self.guards = like.suspect, like.risks, like.guards
        self.inputs, self.inline, self.step = like.inputs, True, None
        self.weight, self.leaves, self.depth = like.weight, like.leaves, like.depth

    def new_handle(self) -> Handle:
        handle = self.handle() if self.handle else None
        if handle is None:
            handle = Handle()
            self.handle = weakref.ref(handle)
        return handle

    def nbytes(self, unknown: int) -> int:
        """`unknown` stands for each extent that is not known yet."""
        size = self.dtype.itemsize
        for extent in self.shape:
            if not isinstance(extent, int):
                extent = unknown if extent.value is None else extent.value
            size *= extent
        return size


class Step:
    """An operation of the protocol. Each of its `operands` stands once in its `arguments`."""

    is_call = False  # of a stored program, which cannot be a step of another
    trace: Trace | None = None
    hides_index = False  # the daemon's words would be of an index that was rewritten

    def __init__(
        self,
        session: Session,
        method: str,
        arguments: dict[str, Any],
        operands: tuple[Node, ...],
        site: Site,
    ) -> None:
        self.session = session
        self.method = method
        self.arguments = arguments
        self.operands = operands
        self.site = site
        self.outputs: dict[str, weakref.ref[Node]] = {}  # by name; the only output has none
        depth, trace = 0, None
        for operand in operands:
            if operand.session is not session:
                session.check(operand.session)
            depth = max(depth, operand.depth)
            if operand.trace:
                trace = operand.trace
        self.depth, self.trace = depth + 1, trace

    def output(self, key: str, dtype: DType, shape: Shape) -> Node:
        node = Node(self.session, dtype, shape)
        node.step, node.operands, node.depth = self, self.operands, self.depth
        node.trace = self.trace
        pending = self.session.pending
        reference = self.outputs[key] = weakref.ref(node, pending.discard)
        pending.add(reference)
        for extent in shape:
            if type(extent) is Size and self._decides(extent):
                axis = shape.index(extent)
                outline = [e if isinstance(e, int) else e.value for e in shape]
                extent.source = partial(self._witness, key, dtype, outline, axis), axis
                extent.trace = self.trace
        return node

    def _decides(self, size: Size) -> bool:
        """Whether it is new. One that came from an operand would make a cycle with this step."""
        if self.trace and size.rule and not size.trace:  # it outlives the trace
            return False
        is_settled = size.value is not None or size.source or size.formula or size.fix
        return not is_settled and len(broadcast_parts(size)) == 1

    def _witness(
        self, key: str, dtype: DType, outline: list[int | None], axis: int, size: Size
    ) -> Node:
        """The output that has `size`, which is made again if it has died."""
        shape = [size if a == axis else Size() if n is None else n for a, n in enumerate(outline)]
        return self.outputs[key]() or self.output(key, dtype, tuple(shape))

    def wire_arguments(self, name: Callable[[Node], object]) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        for key, value in self.arguments.items():
            if type(value) is Node:
                arguments[key] = name(value)
            elif type(value) is list:
                arguments[key] = [name(x) if type(x) is Node else x for x in value]
            elif value is not None:
                arguments[key] = value
        return arguments

    def live_outputs(self) -> dict[str, Node]:
        found = {}
        for key, reference in self.outputs.items():
            if (node := reference()) and node.step is self:
                found[key] = node
        return found
