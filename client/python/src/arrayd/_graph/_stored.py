"""Programs that are stored on the daemon, and calls of them."""

from collections.abc import Sequence
from typing import Any

from .. import _site
from .._dtypes import INT64
from .._errors import LimitError, OutOfRangeError
from .._site import Site
from .._wire._private_names import Binding
from . import _blame, _run
from ._extents import Mismatch, resolve
from ._memory import store
from ._node import FROM_END, GATHER, Node, Step
from ._plan import MAX_STEPS, Origin, Plan, fit_one_eval
from ._session import Session
from ._terms import CASTS
from ._trace import Formula, Trace

Chain = tuple[Node, ...]  # `a[b[i]]` is `(a, b, i)`, since equal gathers are seldom one node

_MAX_COMPANIONS = 6  # in one pass, since they all take memory at once
_MAX_CANDIDATES = 64
_GATHERS = ("take", "segment_reduce")
_GATHERS_WORTH_A_FUSION = 3  # giving one up costs a write and a read


class _Gathering:
    """Finds the expressions that gather by the same indices, and are quicker in one pass."""

    def __init__(self, roots: Sequence[Node]) -> None:
        self._reads: dict[Node, tuple[set[Node], set[Chain]]] = {}
        self._by_array: dict[Node, list[Node]] = {}
        self._indices: set[Node] = set()
        self._fields: set[Node] = set()  # of records that are being joined or cut
        seen, stack = set(), list(roots)
        while stack:
            if (node := stack.pop()) in seen or not node.trace:
                continue
            seen.add(node)
            stack += node.operands
            if step := node.step:
                operands = [x for x in node.operands if x.inline and x.trace and not x.guards]
                self._add(operands)
                if step.method in ("concat", "expand"):
                    self._fields.update(operands)

    def _add(self, expressions: list[Node]) -> None:
        for root in expressions:
            if root not in self._reads:
                arrays, gathers = self._reads[root] = _reads_of(root)
                self._indices.update(chain[-1] for chain in gathers)
                for array in arrays:
                    self._by_array.setdefault(array, []).append(root)

    def akin_to(self, root: Node) -> list[Node]:
        arrays, gathers = self._reads.get(root, (set(), set()))
        sharing = {x for i in arrays & self._indices for x in self._by_array[i][:_MAX_CANDIDATES]}
        return [
            node
            for node in sorted(sharing, key=lambda node: node.serial)
            if (node.shape, node.risks) == (root.shape, root.risks)
            if {root, node} <= self._fields
            or len(gathers & self._reads[node][1]) >= _GATHERS_WORTH_A_FUSION
        ]


def _reads_of(root: Node) -> tuple[set[Node], set[Chain]]:
    """The arrays that an expression reads item by item, and its gathers."""
    chains: dict[Node, Chain] = {}
    seen, stack = set(), [(root, False)]
    while stack:
        node, has_index = stack.pop()
        if has_index:
            source, index = node.operands
            chains[node] = source, *chains.get(index, (index,))
        elif node not in seen:
            seen.add(node)
            if node.trace and node.inline and node.form is GATHER:
                stack += (node, True), (node.operands[1], False)
            elif node.trace and node.inline:
                stack += [(operand, False) for operand in node.operands]
    return {node for node in seen if not node.inline}, set(chains.values())


class _TracedPlan(Plan):
    """What does not depend on the arguments is a constant, which is stored now."""

    def __init__(self, trace: Trace, roots: Sequence[Node]) -> None:
        self.constants: list[Binding] = []
        self._trace = trace
        self._gathering = _Gathering(roots)
        super().__init__(roots)

    def companions(self, roots: list[Node]) -> list[Node]:
        group: list[Node] = []
        for node in self._gathering.akin_to(roots[0]):
            whole = [*roots, *group, node]
            if node in self.names or node in roots:
                continue
            if len(whole) > _MAX_COMPANIONS or not fit_one_eval(whole):
                break
            if all(x in self.names or self.is_input(x) for x in self.leaves([node])):
                group.append(node)
        return group

    def is_input(self, node: Node) -> bool:
        return not node.trace or super().is_input(node)

    def name(self, node: Node) -> str:
        if node.trace:
            self._check_own(node)
            return super().name(node)
        store([node])
        assert node.binding
        self.constants.append(node.binding)
        return node.binding.name

    def number(self, node: Node) -> object:
        if not node.trace:
            return node.number
        self._check_own(node)
        return self._input(node)

    def optimistic_steps(self) -> list[tuple[str, dict[str, Any]]]:
        """Each gather of rows has its index as given, which saves a kernel and refuses negatives."""
        steps = list(self.steps)
        for number, step in enumerate(self.origins):
            if isinstance(step, Step) and step.method in _GATHERS and "mode" not in step.arguments:
                index = step.arguments.get("index")
                if index and index.form is FROM_END and index.trace:
                    given = index.operands[0]
                    given = given.operands[0] if _is_widened(given) else given
                    if given.trace and not given.inline:
                        steps[number] = step.method, steps[number][1] | {"index": self.name(given)}
        return steps

    def _check_own(self, node: Node) -> None:
        if node.trace and node.trace is not self._trace:
            raise node.trace.refusal("another program's array")


def _is_widened(node: Node) -> bool:
    is_cast = node.inline and node.form is CASTS[INT64] and bool(node.operands)
    return is_cast and node.operands[0].dtype.kind == "i"


class StoredProgram:
    """It is undefined after this object. It keeps nothing of the graph that it was made from."""

    def __init__(self, session: Session, trace: Trace, results: Sequence[Node]) -> None:
        checks = [node for node, _, _ in trace.assertions]
        plan = _TracedPlan(trace, [*checks, *results])
        if not plan.is_whole:
            raise LimitError(f"a program has at most {MAX_STEPS} steps; split the function")
        self.outputs = [plan.name(node) for node in results]
        self.assertions = [plan.name(node) for node in checks]
        self.arrays: list[tuple[str, Formula]] = []
        self.numbers: list[tuple[str, Formula]] = []
        for name, node in plan.inputs.items():
            (self.numbers if node.form else self.arrays).append((name, node.formula))
        self.checks = trace.checks
        self._constants = plan.constants
        self._origins = [
            (Origin(origin.method, origin.site, origin.hides_index), _blame.sites_of(origin))
            for origin in plan.origins
        ]
        self._refusals: dict[int, tuple[Mismatch, Site]] = {
            plan.step_of(node): (mismatch, site) for node, mismatch, site in trace.assertions
        }
        self.binding = Binding(session.channel.names, is_program=True)
        steps = plan.optimistic_steps()
        self._careful_steps = plan.steps if steps != plan.steps else None
        self._define(session, steps)

    def _define(self, session: Session, steps: object) -> None:
        outputs = [*self.assertions, *self.outputs]
        definition = {"name": self.binding.name, "steps": steps, "outputs": outputs}
        session.channel.call("define", definition)

    def take_more_care(self, session: Session, text: str) -> bool:
        """Lets indices count from the end, for good, if that may mend the error."""
        if not self._careful_steps or not text.startswith(OutOfRangeError.code):
            return False
        self._define(session, self._careful_steps)
        self._careful_steps = None
        return True

    def error(self, text: str, step: int | None, call: Site) -> Exception:
        if step is None:
            return _blame.error(text, Origin("a program", call), list, call)
        if step in self._refusals and text.startswith(OutOfRangeError.code):
            mismatch, site = self._refusals[step]
            error = mismatch("?", "?")
            error.args = (error.args[0] + _site.describe("a program", site),)
            return error
        origin, sites = self._origins[step]
        return _blame.error(text, origin, lambda: sites, call)


class _Sent(list[Any]):
    """A call's values as it is sent, when the lengths among them have to be known."""


def extent_formula(pick: Formula) -> Formula:
    return lambda values: resolve(pick(values)) if type(values) is _Sent else pick(values)


class Call(_run.Call):
    def __init__(self, session: Session, program: StoredProgram, values: list[Any], site: Site):
        """An array among the `values` is a node of this session, or a literal."""
        inputs, operands, depth = {}, [], 0
        for name, pick in program.arrays:
            inputs[name] = array = pick(values)
            if type(array) is dict:
                continue
            operands.append(array)
            if array.binding:
                inputs[name] = array.binding.name
            elif array.trace:
                raise array.trace.refusal("another program's array")
            else:
                depth, self.is_ready = max(depth, array.depth), False
        self.session, self.site, self.depth, self.outputs = session, site, depth + 1, {}
        self.operands, self.arguments = tuple(operands), inputs
        self.all_outputs, self.assertions = len(program.outputs), program.assertions
        self._program, self._values = program, values

    def request(self) -> dict[str, Any]:
        program, values, inputs = self._program, self._values, self.arguments
        if not self.is_ready:
            inputs = _run.literals_or_names(inputs)
        if program.checks or program.numbers:
            values = _Sent(values)
            for check in program.checks:
                check(values)
            for name, formula in program.numbers:
                inputs[name] = formula(values)
        return {"program": program.binding.name, "inputs": inputs}

    def error(self, text: str, step: int | None) -> Exception:
        return self._program.error(text, step, self.site)

    def may_succeed_now(self, text: str) -> bool:
        return self._program.take_more_care(self.session, text)
