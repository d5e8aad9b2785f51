"""Writes a graph of nodes as the steps of a program.

Names depend only on the graph's form, and numbers are inputs. So the same code sends the same steps
whatever its data, and the daemon finds them in its cache.
"""

import operator
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .._site import Site
from ._node import GATHER, OWN_NAME, WHERE, Node, Step

MAX_STEPS = 4096
# They keep an expression inside the daemon's limits on text, code, variables and broadcasting.
MAX_WEIGHT = 1200
MAX_LEAF_AXES = 128
_MAX_EVAL_OUTPUTS = 64
_MAX_INPUTS = 1 << 15  # which keeps a message within the limit on values

_DEPTH = operator.attrgetter("depth")

# The daemon fuses an `eval` that has one output into these.
_FUSING = {"take", "reduce", "segment_reduce", "histogram", "filter", "select", "nonzero"}

Task = Step | list[Node]  # the latter is one `eval`


class _Names(dict[int, str]):
    """A letter and a number. Looking one up is several times quicker than spelling it."""

    def __init__(self, letter: str) -> None:
        self._letter = letter

    def __missing__(self, number: int) -> str:
        return self.setdefault(number, f"{self._letter}{number}")


_INPUTS, _RESULTS, _TERMS, _VARIABLES = map(_Names, "istv")


class Origin(NamedTuple):
    """Where a step came from, for its errors."""

    method: str
    site: Site | None
    hides_index: bool = False
    suspects: Sequence[Node] = ()  # an `eval`'s terms that can fail, the likeliest first


class Plan:
    """If the roots need too many steps, it has the first of them, and `is_whole` is false."""

    def __init__(self, roots: Sequence[Node]) -> None:
        self.steps: list[tuple[str, dict[str, Any]]] = []
        self.origins: list[Origin | Step] = []
        self.inputs: dict[str, Any] = {}  # nodes and numbers
        self.names: dict[Node, str] = {}  # of the nodes that the steps compute
        self._input_names: dict[Node, str] = {}
        self._needed: list[Node] = []
        self.is_whole = self._add_all(roots)

    def name(self, node: Node) -> str:
        name = self.names.get(node) or self._input_names.get(node)
        if name is None:
            name = self._input_names[node] = self._input(node)
        return name

    def number(self, node: Node) -> object:
        """What stands for a number in `vars`."""
        return self._input(node.number)

    def is_input(self, node: Node) -> bool:
        return not node.step and not node.form

    def companions(self, roots: list[Node]) -> list[Node]:
        """Other expressions to compute in the same pass. All that they read must exist."""
        return []

    def step_of(self, node: Node) -> int:
        """The number of the step whose only output it is."""
        return [arguments["out"] for _, arguments in self.steps].index(self.names[node])

    def frontier(self) -> list[Node]:
        """What the steps compute, apart from what they use themselves."""
        used = set(self._needed)
        return [node for node in self.names if node not in used]

    def _input(self, value: object) -> str:
        name = _INPUTS[len(self.inputs)]
        self.inputs[name] = value
        return name

    def _add_all(self, roots: Sequence[Node]) -> bool:
        """The longest chain first, so that temporaries die early, and without recursion."""
        names = self.names
        added: set[Step] = set()
        stack: list[tuple[Task, Sequence[Node] | None]] = []
        for task in reversed(self._tasks(self._missing(roots), True)):
            stack.append((task, None))
        while stack:
            task, needs = stack.pop()
            if type(task) is list:
                if not (task := [node for node in task if node not in names]):
                    continue
            elif task in added:
                continue
            if needs is None:
                needs = task.operands if isinstance(task, Step) else self.leaves(task)
                if missing := self._missing(needs):
                    missing.sort(key=_DEPTH, reverse=True)
                    joins = not isinstance(task, Step) or task.method not in _FUSING
                    stack.append((task, needs))
                    for first in reversed(self._tasks(missing, joins)):
                        stack.append((first, None))
                    continue
            if len(self.steps) == MAX_STEPS or len(self.inputs) > _MAX_INPUTS:
                return False
            self._needed += needs
            if isinstance(task, Step):
                added.add(task)
                self._add(task.method, task.wire_arguments(self.name), task.live_outputs(), task)
            else:
                self._add_eval(task + self.companions(task))
        return True

    def _missing(self, nodes: Iterable[Node]) -> list[Node]:
        names = self.names
        return [node for node in nodes if node not in names and not self.is_input(node)]

    def _tasks(self, nodes: list[Node], joins: bool) -> list[Task]:
        """With `joins`, expressions of one shape share a pass, if the same calls can fail them."""
        if len(nodes) == 1:
            return [nodes[0].step or nodes]
        tasks: list[Task] = []
        groups: dict[object, list[Node]] = {}
        for node in nodes:
            if node.step:
                tasks.append(node.step)
            elif not joins or not node.inline or node.guards:
                tasks.append([node])
            else:
                group = groups.setdefault((node.shape, node.risks), [])
                if node in group:
                    continue
                if group and not fit_one_eval([*group, node]):
                    group = groups[node.shape, node.risks] = []
                if not group:
                    tasks.append(group)
                group.append(node)
        return tasks

    def leaves(self, roots: list[Node]) -> list[Node]:
        """The arrays that an `eval` of the roots reads, from left to right."""
        leaves: dict[Node, None] = {}
        names, seen, stack = self.names, set(), roots[::-1]
        while stack:
            node = stack.pop()
            if node in names or not (node.inline or node in roots):
                leaves[node] = None
            elif (operands := node.operands) and node not in seen:
                seen.add(node)
                if node.form is GATHER:
                    leaves[operands[0]] = None
                    stack.append(operands[1])
                else:
                    stack += operands[::-1]
        return list(leaves)

    def _add_eval(self, roots: list[Node]) -> None:
        text = _Expression(self)
        outputs: dict[str, Node] = {}
        for root in roots:
            term = text.term(root, True)
            while term in outputs:  # an equal expression has that name
                term = text.lines.setdefault(term, _TERMS[len(text.lines)])
            outputs[term] = root
        lines = [
            line.replace(OWN_NAME, name) if line[0] == OWN_NAME else f"{name}={line}"
            for line, name in text.lines.items()
        ]
        lines.append(",".join(outputs))
        arguments = {"expr": ";".join(lines), "vars": text.variables}
        origin = Origin("eval", None, True, text.suspects())
        self._add("eval", arguments, outputs if len(roots) > 1 else {"": roots[0]}, origin)

    def _add(
        self,
        method: str,
        arguments: dict[str, Any],
        outputs: dict[str, Node],
        origin: Origin | Step,
    ) -> None:
        out, names = {}, self.names
        for key, node in outputs.items():
            out[key] = names[node] = _RESULTS[len(names)]
        arguments["out"] = out.get("", out)
        self.steps.append((method, arguments))
        self.origins.append(origin)


def fit_one_eval(roots: list[Node]) -> bool:
    """Of expressions that have one shape."""
    return (
        len(roots) <= _MAX_EVAL_OUTPUTS
        and sum(node.weight for node in roots) <= MAX_WEIGHT
        and sum(node.leaves for node in roots) * len(roots[0].shape) <= MAX_LEAF_AXES
    )


class _Expression:
    """The text of one `eval`, with an assignment for each term."""

    __slots__ = ("_arrays", "_guarded", "_plan", "_suspects", "_terms", "lines", "variables")

    def __init__(self, plan: Plan) -> None:
        self.lines: dict[str, str] = {}  # each term's name, by its text
        self.variables: dict[str, object] = {}
        self._plan = plan
        self._terms: dict[Node, str] = {}
        self._arrays: dict[Node, str] = {}
        self._suspects: list[Node] = []
        self._guarded: set[Site] = set()

    def term(self, node: Node, is_root: bool = False) -> str:
        if node in self._terms:
            return self._terms[node]
        if not is_root and (not node.inline or node in self._plan.names):
            return self._array(node)
        form, operands, lines = node.form, node.operands, self.lines
        if not operands:
            text = form.format(name := _VARIABLES[len(self.variables)])
            self.variables[name] = self._plan.number(node)
        elif form is GATHER:
            text = f"{self._array(operands[0])}[{self.term(operands[1])}]"
        else:
            text = form.format(*[self.term(operand) for operand in operands])
        if node.suspect:
            self._suspects.append(node)
        if node.guards and form is WHERE:
            self._guarded.update(operands[1].risks, operands[2].risks)
        term = self._terms[node] = lines.setdefault(text, _TERMS[len(lines)])
        return term

    def suspects(self) -> list[Node]:
        if len(self._suspects) < 2:
            return self._suspects
        return sorted(self._suspects, key=lambda node: node.suspect in self._guarded)

    def _array(self, node: Node) -> str:
        if node in self._arrays:
            return self._arrays[node]
        name = self._arrays[node] = _VARIABLES[len(self.variables)]
        self.variables[name] = self._plan.name(node)
        return name


def survey(roots: Sequence[Node]) -> tuple[list[Node], set[Node]]:
    """The nodes under the roots that are not stored, and those which something else refers to.

    That is told by CPython's count of references, less the graph's own. A wrong guess would store
    an array for nothing, or compute it twice, and change no result.
    """
    counts = _references_within(roots)
    held = set()
    for node, count in counts.items():
        if sys.getrefcount(node) > count + _OWN_REFERENCES:
            held.add(node)
    return list(counts), held


def _references_within(roots: Sequence[Node]) -> dict[Node, int]:
    counts, steps, stack = dict.fromkeys(roots, 0), set(), list(roots)
    while stack:
        node, each = stack.pop(), 1
        if step := node.step:
            if step in steps or step.is_call:
                continue
            steps.add(step)
            each = 2  # in its arguments too
            if len(step.outputs) > 1:
                for sibling in step.live_outputs().values():
                    counts.setdefault(sibling, 0)
        for operand in node.operands:
            if operand in counts:
                counts[operand] += each
            elif not operand.binding:
                counts[operand] = each
                stack.append(operand)
    return counts


def _count_own_references() -> int:
    """Of `survey` to an object that nothing else has. It differs between versions of Python."""
    counts = {object(): 0}
    for node, count in counts.items():
        count += sys.getrefcount(node)
    return count


_OWN_REFERENCES = _count_own_references()


def kept(plan: Plan, roots: Sequence[Node], held: set[Node]) -> list[Node]:
    """The roots, and what else the plan computes or uploads that Python can reach afterwards."""
    found, stack = set(roots), [node for node in held if node not in roots]
    while stack:
        node = stack.pop()
        if node not in found:
            found.add(node)
            if node not in plan.names:
                stack += node.operands
    literals = [x for x in plan.inputs.values() if type(x) is Node and x.literal]
    return [node for node in (*plan.names, *literals) if node in found]
