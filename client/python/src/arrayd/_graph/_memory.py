"""Stores, uploads and downloads nodes, and keeps lazy steps from holding too much memory."""

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from .. import _dtypes
from .._dtypes import MAX_RANK, DType, Host
from .._errors import OutOfMemoryError, UnrepresentableError
from .._wire._private_names import Binding
from .._wire._transfer import LARGE
from . import _run
from ._node import Node
from ._session import Session

LARGE_INPUT = 64 << 10  # a smaller array is not worth a wait to free, or to spare a copy of
SHARE_OF_MEMORY = 1 / 8
_MOST_NEW_BYTES = 256 << 20
_MAX_DEPTH = 256

T = TypeVar("T")


def store(nodes: Sequence[Node], to_read: bool = False) -> None:
    """Returns once they are all computed, or raises what went wrong."""
    if not nodes:
        return
    session = nodes[0].session
    before = session.new_bytes
    try:
        _run.compute(nodes, to_read)
    except OutOfMemoryError:
        if not _release_abandoned(session, nodes):
            raise
        _run.compute(nodes, to_read)
    if session.new_bytes >= LARGE and session.new_bytes != before:
        _check_new_bytes(session)


def upload(session: Session, array: Host, what: str = "the array", least: int = LARGE) -> Node:
    """An array of fewer than `least` bytes travels with the first run that needs it."""
    dtype = _dtypes.checked(array.dtype, what)
    if array.ndim > MAX_RANK:
        raise UnrepresentableError(f"{what} has {array.ndim} axes; arrayd has at most {MAX_RANK}")
    node = Node(session, dtype, array.shape)
    if array.nbytes < least or not session.is_attached:
        node.literal = _dtypes.copy_to_literal(array, dtype)
        return node
    node.binding = _with_room(session, partial(_run.send_array, session, array))
    return node


def allocate(session: Session, dtype: DType, shape: tuple[int, ...]) -> Node:
    """A stored array of zeros, for `Transfers.write` to fill before anything else sees it."""
    node, binding = Node(session, dtype, shape), Binding(session.channel.names)
    arguments = {"shape": shape, "dtype": _dtypes.NAMES[dtype], "out": binding.name}
    _with_room(session, partial(_run.request, "full", session, **arguments))
    node.binding = binding
    session.new_bytes += node.nbytes(0)
    return node


def _with_room(session: Session, make: Callable[[], T]) -> T:
    _check_new_bytes(session)
    try:
        return make()
    except OutOfMemoryError:
        if not _release_abandoned(session, ()):
            raise
        return make()


def download(node: Node) -> Host:
    step = node.step
    if step or node.form or node.trace or node.failure:
        if not isinstance(step, _run.Call) or not _run.read_call(step):
            store((node,), True)
    elif node.literal:
        node.session.channel.check_open()
    if not (literal := node.literal):
        binding, session = node.binding, node.session
        assert binding
        if node.nbytes(0) >= LARGE:
            shape = tuple(n for n in node.shape if isinstance(n, int))
            return session.transfers.download(binding.name, node.dtype, shape)
        literal = session.channel.call("get", {"x": binding.name})
    return _dtypes.from_literal(literal).copy()


def alias(node: Node, shape: tuple[int, ...]) -> Node:
    """The same storage under a name that nothing else knows."""
    own, binding = Node(node.session, node.dtype, shape), Binding(node.session.channel.names)
    _run.request("reshape", node.session, x=node, shape=shape, out=binding.name)
    own.binding = binding
    return own


def limit_depth(node: Node) -> None:
    """Bounds the chain of steps that wait to be computed from each other."""
    if node.depth > _MAX_DEPTH and not _run.try_to_store(node):
        node.depth = 1


def release(stored: "weakref.ref[Node]") -> None:
    """Computes the steps that keep an array alive, if they take less than a copy of it would."""
    if (node := stored()) and node.nbytes(0) >= LARGE_INPUT:
        _release(node.session, lambda other: other is node, ())


def _check_new_bytes(session: Session) -> None:
    """A loop that uploads chunks and keeps a lazy sum of each would otherwise keep the chunks."""
    if session.new_bytes < LARGE or not session.pending:
        return
    if session.new_bytes >= min(SHARE_OF_MEMORY * session.memory_limit(), _MOST_NEW_BYTES):
        _release_abandoned(session, ())


def _release_abandoned(session: Session, apart_from: Sequence[Node]) -> bool:
    def is_abandoned(node: Node) -> bool:
        return not (node.handle and node.handle()) and node.nbytes(0) >= LARGE_INPUT

    released = _release(session, is_abandoned, apart_from)
    session.new_bytes = 0
    return released


def _release(session: Session, counts: Callable[[Node], bool], apart_from: Sequence[Node]) -> bool:
    """Computes the steps that hold more in such stored arrays than they would take themselves.

    The newest come first, since the others may be only their temporaries. Tells whether any was.
    """
    released = False
    with session.channel.lock:
        for _, reference in sorted(_holders(session, counts, apart_from), reverse=True):
            if (node := reference()) and node.operands:
                released |= _run.try_to_store(node)
    return released


def _holders(
    session: Session, counts: Callable[[Node], bool], apart_from: Sequence[Node]
) -> "list[tuple[int, weakref.ref[Node]]]":
    held: dict[Node, float] = {}  # shared operands count more than once
    pending = []
    for reference in list(session.pending):
        if (node := reference()) and node.operands and not node.trace:
            pending.append(node)
        else:
            session.pending.discard(reference)
    _weigh(apart_from, counts, held)
    excluded = set(held)
    _weigh(pending, counts, held)
    holders = [node for node in pending if node not in excluded and held[node] > node.nbytes(0)]
    return [(node.serial, weakref.ref(node)) for node in holders]


def _weigh(roots: Sequence[Node], counts: Callable[[Node], bool], held: dict[Node, float]) -> None:
    stack = list(roots)
    while stack:
        node = stack[-1]
        if waiting := [operand for operand in node.operands if operand not in held]:
            stack += waiting
        elif node.binding:
            held[stack.pop()] = node.nbytes(0) if counts(node) else 0
        else:
            held[stack.pop()] = sum(map(held.__getitem__, set(node.operands)), 0.0)
