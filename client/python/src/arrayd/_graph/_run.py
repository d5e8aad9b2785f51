"""Has the daemon compute nodes, with one `run` for all that they need, and waits for it."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .. import _dtypes, _errors, _site
from .._dtypes import BOOL, DType, Host
from .._errors import CancelledError, Error, LimitError, OutOfMemoryError
from .._site import Site
from .._wire._private_names import Binding
from .._wire._transfer import LARGE
from . import _blame, _plan
from ._node import Node, Step
from ._plan import Origin, Plan
from ._session import Session
from ._shape import Shape

_MAX_LITERAL_BYTES = 8 * LARGE  # in one message, either way
_SMALL = 16 << 10
_STORED_NAME = operator.attrgetter("binding.name")


class Call(Step):
    """Of a stored program. Its operands are the arrays that the program reads."""

    is_call = True
    all_outputs: int
    is_ready = True  # every operand was stored when it was made
    assertions: Sequence[str]  # outputs that are there only to fail

    def request(self) -> dict[str, Any]:
        """The arguments of `run`, once every operand is stored or a literal."""
        raise NotImplementedError

    def error(self, text: str, step: int | None) -> Exception:
        raise NotImplementedError

    def may_succeed_now(self, text: str) -> bool:
        """After that error. It may redefine the program, so hold the channel's lock."""
        raise NotImplementedError


class Load(Step):
    """Of data that is not read, or not uploaded, until something needs it."""

    is_call = True

    def __init__(self, session: Session, produce: Callable[[], Node]) -> None:
        super().__init__(session, "load", {}, (), _site.here())
        self.produce = produce


def deferred(session: Session, dtype: DType, shape: Shape, produce: Callable[[], Node]) -> Node:
    """Stands for what `produce` gives. That may be called again, and must give the same node."""
    node = Node(session, dtype, shape)
    node.step = Load(session, produce)
    return node


def compute(roots: Sequence[Node], to_read: bool = False) -> None:
    """Stores them on the daemon. With `to_read`, those that fit the reply become literals instead."""
    session = roots[0].session
    for root in roots:
        if root.trace:
            raise root.trace.refusal("a value")
        if root.session is not session:
            session.check(root.session)
    with session.channel.lock:
        if session.overdue:
            _finish_overdue(session)
        # What a run needs first: calls of stored programs, their operands, or its own first steps.
        while earlier := _attempt(session, roots, to_read):
            stack = [earlier]
            while stack:
                if earlier := _attempt(session, stack[-1], False):
                    stack.append(earlier)
                else:
                    stack.pop()


def start(roots: Sequence[Node]) -> None:
    """Has the daemon compute small results while Python goes on, if that takes no wait.

    Whatever fails stays lazy, and so raises when it is read.
    """
    session = roots[0].session
    with session.channel.lock:
        if session.overdue:
            request = session.overdue[0]
            if not session.channel.is_answered(request) or request.text:
                return
            _finish_overdue(session)
        if not (lazy := [root for root in roots if root.operands]):
            return
        nodes, held = _plan.survey(lazy)
        if any(node.failure or node.step and node.step.is_call for node in nodes):
            return
        plan = Plan(lazy)
        if plan.is_whole:
            results = {plan.name(node): node for node in _plan.kept(plan, lazy, held)}
            _send(session, _run_of(plan, results), results, lazy, waits=False)


def read_call(call: Call) -> bool:
    """A short way for a call on stored arrays, whose results are small. Tells whether it served."""
    session = call.session
    with session.channel.lock:
        results, size = call.live_outputs(), 0
        for node in results.values():
            size += node.nbytes(_SMALL)
        if (
            not call.is_ready
            or size >= _SMALL
            or len(results) < call.all_outputs
            or session.overdue
        ):
            return False
        text = _exchange(session, "run", call.request(), results, {})
        if text and not text.startswith(OutOfMemoryError.code) and not call.may_succeed_now(text):
            raise call.error(*_blame.split(text))
    return not text


def try_to_store(node: Node) -> bool:
    """For work that nobody has asked for yet, whose errors wait until somebody does."""
    if node.trace:
        return False
    try:
        compute([node])
    except CancelledError:
        raise
    except OutOfMemoryError:
        return False
    except Error as error:
        if not node.risks:  # or else a `where` may still make good use of it
            sentence, newline, place = str(error).partition("\n")
            node.settle(failure=(f"{error.code}: {sentence}", newline + place))
        return False
    except (ArithmeticError, IndexError):  # a program's check of its arguments
        return False
    return True


def _attempt(session: Session, roots: Sequence[Node], to_read: bool) -> list[Node]:
    """Computes the roots, or returns what must be stored first."""
    lazy = []
    for root in roots:
        if isinstance(root.step, Load):
            source = root.step.produce()
            if not source.binding and not source.literal:
                return [source]
            root.learn_shape(
                tuple([n if isinstance(n, int) else n.value or 0 for n in source.shape])
            )
            root.settle(source.binding, source.literal)
        if root.binding:
            continue
        if root.failure:
            raise _errors.parse(*root.failure)
        if not root.literal:
            lazy.append(root)
        elif not to_read:
            put(root)
    if not lazy:
        return []
    if len(lazy) == 1 and (step := lazy[0].step) and _run_alone(session, step, lazy[0], to_read):
        return []
    calls = [root.step for root in lazy if isinstance(root.step, Call)]
    if not calls:
        return _run_steps(session, lazy, to_read)
    for call in calls:
        if earlier := _run_call(session, call, lazy, to_read):
            return earlier
    return _attempt(session, lazy, to_read) if len(calls) < len(lazy) else []


def _run_alone(session: Session, step: Step, node: Node, to_read: bool) -> bool:
    """Sends one step on stored arrays as a plain request, which is quicker. Tells whether it could."""
    if "" not in step.outputs or (to_read and node.nbytes(LARGE) >= LARGE):
        return False
    for operand in step.operands:
        if not operand.binding:
            return False
    arguments, bindings = step.wire_arguments(_STORED_NAME), {}
    if not to_read:
        bindings[""] = Binding(session.channel.names, tiny=not node.shape)
        arguments["out"] = bindings[""].name
    if text := _exchange(session, step.method, arguments, {"": node}, bindings):
        raise _blame.error(text, step, list, step.site)
    return True


def _run_steps(session: Session, roots: list[Node], to_read: bool) -> list[Node]:
    nodes, held = _plan.survey(roots)
    calls = []
    for node in nodes:
        if node.failure:
            raise _errors.parse(*node.failure)
        if node.step and node.step.is_call:
            calls.append(node)
    if calls:
        return calls
    plan = Plan(roots)
    if not plan.is_whole:
        return plan.frontier()
    results = {plan.name(node): node for node in _plan.kept(plan, roots, held)}
    if text := _send(session, _run_of(plan, results), results, roots if to_read else ()):
        text, step = _blame.split(text)
        origin = plan.origins[-1 if step is None else step]
        raise _blame.error(text, origin, partial(_culprits, origin, text), _site.here())
    return []


def _run_of(plan: Plan, results: dict[str, Node]) -> dict[str, Any]:
    return {"steps": plan.steps, "outputs": list(results), "inputs": literals_or_names(plan.inputs)}


def _run_call(session: Session, call: Call, roots: list[Node], to_read: bool) -> list[Node]:
    if not (results := call.live_outputs()):
        return []
    earlier = []
    for operand in call.operands:
        if not operand.binding and (operand.was_sent or not operand.literal):
            earlier.append(operand)
    if earlier:
        return earlier
    arguments = call.request()
    wanted = []
    for node in results.values():  # small ones come along, since they are likely to be read next
        if to_read if node in roots else node.nbytes(LARGE) <= _SMALL:
            wanted.append(node)
    is_all = len(results) == call.all_outputs
    while text := _send(session, arguments, results, wanted, call.assertions, is_all):
        if not call.may_succeed_now(text):
            raise call.error(*_blame.split(text))
    return []


def literals_or_names(inputs: dict[str, Any]) -> dict[str, Any]:
    """The same inputs, as the wire has them."""
    encoded, size = {}, 0
    for name, value in inputs.items():
        if type(value) is not Node:
            encoded[name] = value
            continue
        if literal := value.literal:
            size += len(literal["data"])
            if size <= _MAX_LITERAL_BYTES and len(literal["data"]) < LARGE:
                encoded[name], value.was_sent = literal, True
                continue
            put(value)
        assert value.binding
        encoded[name] = value.binding.name
    return encoded


def _send(
    session: Session,
    arguments: dict[str, Any],
    results: dict[str, Node],
    wanted: Sequence[Node],
    assertions: Sequence[str] = (),
    is_all: bool = True,
    waits: bool = True,
) -> str:
    """Returns the daemon's error, if any. The `wanted` results come with the reply if they fit."""
    channel, bindings, fetch = session.channel, {}, [*assertions]
    budget, unknown = _MAX_LITERAL_BYTES, []
    for name, node in results.items():
        if node in wanted:
            size = node.nbytes(LARGE)
            if size >= LARGE and not node.nbytes(0):
                unknown.append(name)
                size = LARGE if session.expects_large else 0
            if size < LARGE and size < budget:
                budget -= size
                fetch.append(name)
                continue
        bindings[name] = Binding(channel.names, tiny=not node.shape)
    sent = arguments
    if bindings or not is_all:
        sent = arguments | {"out": {name: x.name for name, x in bindings.items()}, "fetch": fetch}
    if not waits:
        take_results = partial(_take_results, session, results, bindings)
        session.overdue = channel.send("run", sent), take_results
        return ""
    text = _exchange(session, "run", sent, results, bindings)
    if unknown and not text:
        session.expects_large = any(results[name].nbytes(0) >= LARGE for name in unknown)
    elif unknown and text.startswith(LimitError.code) and not session.expects_large:
        session.expects_large = True
        return _send(session, arguments, results, wanted, assertions, is_all)
    return text


def _exchange(
    session: Session,
    method: str,
    arguments: dict[str, Any],
    results: dict[str, Node],
    bindings: dict[str, Binding],
) -> str:
    """Returns the daemon's error, if any. Results without a binding come with the reply."""
    channel = session.channel
    request = channel.send(method, arguments)
    try:
        channel.settle(request)
    except TimeoutError:
        session.overdue = request, partial(_take_results, session, results, bindings)
        raise
    if not request.text:
        _take_results(session, results, bindings, request.value)
    return request.text


def _take_results(
    session: Session, results: dict[str, Node], bindings: dict[str, Binding], reply: Any
) -> None:
    for name, node in results.items():
        entry = reply[name] if name else reply
        if (shape := tuple(entry["shape"])) != node.shape:
            node.learn_shape(shape)
        if name in bindings:
            node.settle(bindings[name])
            session.new_bytes += node.nbytes(0)
        else:
            node.settle(None, entry)


def _finish_overdue(session: Session) -> None:
    """Otherwise work that takes longer than the timeout would start afresh at each try."""
    assert session.overdue
    request, take_results = session.overdue
    session.channel.settle(request)
    session.overdue = None
    if not request.text:
        take_results(request.value)


def _culprits(origin: Origin | Step, text: str) -> list[Site]:
    """Computes an `eval`'s doubtful terms one by one, to find the first that fails in the same way."""
    sites = _blame.sites_of(origin)
    if len(sites) < 2 or isinstance(origin, Step):
        return sites
    for suspect in origin.suspects:
        probe = Node(suspect.session, BOOL, suspect.shape)
        probe.form, probe.operands = "bool({})", (suspect,)
        plan = Plan([probe])
        arguments = {"steps": plan.steps, "outputs": [plan.name(probe)]}
        arguments["inputs"] = literals_or_names(plan.inputs)
        failure = _send(probe.session, arguments, {plan.name(probe): probe}, ())
        if suspect.suspect and failure.partition(":")[0] == text.partition(":")[0]:
            return [suspect.suspect]
    return sites


def put(node: Node) -> None:
    """Stores a literal."""
    assert node.literal
    node.settle(send_array(node.session, _dtypes.from_literal(node.literal)))


def send_array(session: Session, array: Host) -> Binding:
    binding = Binding(session.channel.names, tiny=not array.shape)
    if array.nbytes < LARGE:
        session.channel.call("put", {"x": _dtypes.to_literal(array), "out": binding.name})
    else:
        session.transfers.upload(binding.name, array, _dtypes.checked(array.dtype))
    session.new_bytes += array.nbytes
    return binding


def request(method: str, session: Session, /, **arguments: Any) -> Any:
    """Sends a plain request, and returns its reply. Any argument may be or contain nodes."""
    nodes: list[Node] = []
    _map_nodes(nodes.append, arguments)
    for node in nodes:
        session.check(node.session)
    with session.channel, session.channel.lock:
        if nodes:
            compute(nodes)
            arguments = _map_nodes(lambda node: node.binding and node.binding.name, arguments)
        return session.channel.call(method, arguments)


def _map_nodes(change: Callable[[Node], object], value: Any) -> Any:
    if isinstance(value, Node):
        return change(value)
    if isinstance(value, dict):
        return {key: _map_nodes(change, item) for key, item in value.items()}
    return [_map_nodes(change, item) for item in value] if isinstance(value, list) else value
