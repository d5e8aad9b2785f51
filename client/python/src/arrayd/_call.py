"""`Connection.call`: runs any operation. Changing or freeing an array never affects its copies."""

from typing import Any

import numpy as np

from . import _dtypes
from ._arrays._array import Array
from ._arrays._column import Column
from ._errors import InvalidError
from ._graph._node import Node
from ._graph._run import request
from ._graph._session import Session
from ._wire import _private_names
from ._wire._private_names import Binding

# The argument with the names that an operation changes, beside `out`.
_CHANGES = {"write": "x", "free": "names", "bind": "names", "open": "prefix"}


def call(session: Session, operation: str, arguments: dict[str, Any]) -> Any:
    channel = session.channel
    if channel.names.dropped:  # so that `stats` and `list` show none of them
        channel.names.urgent.append(None)
    if operation not in _CHANGES and "out" not in arguments:
        return _decode(request(operation, session, **_encode(arguments)))
    changed = arguments.get(_CHANGES.get(operation, ""))
    changed = list(changed) if isinstance(changed, dict) else _listed(changed)
    out = arguments.get("out")
    outputs: dict[str, Any] = out if isinstance(out, dict) else {"": out}
    for target in (*changed, *outputs.values()):
        _check_target(session, target)
    # These keep the dtype and shape, and may work in place.
    if operation in ("assign", "write") and out is not None and out is arguments.get("x"):
        changed, outputs = [out], {}
    with channel, channel.lock:
        for target in changed:
            if isinstance(target, Array):
                target._unshare(target.shape)
        encoded = _encode(arguments)
        fresh = {key: Binding(channel.names) for key, x in outputs.items() if isinstance(x, Array)}
        if fresh:
            names = {**outputs, **{key: binding.name for key, binding in fresh.items()}}
            encoded["out"] = names if isinstance(out, dict) else names[""]
        reply = request(operation, session, **encoded)
        for key, binding in fresh.items():
            result = reply[key] if isinstance(out, dict) else reply
            node = Node(session, _dtypes.checked(result["dtype"]), tuple(result["shape"]))
            node.binding = binding
            outputs[key]._hold(node)
    return _decode(reply)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _check_target(session: Session, target: Any) -> None:
    if isinstance(target, Array):
        session.check(target._session)
    name = target.decode(errors="replace") if isinstance(target, bytes) else target
    if isinstance(name, str) and _private_names.is_reserved(name):
        raise InvalidError(
            f"names like {name!r} belong to this connection's arrays; "
            "pass the Array itself, or choose another name"
        )


def _encode(value: Any) -> Any:
    if isinstance(value, Array):
        return value._node
    if isinstance(value, Column):
        raise TypeError(f"an operation takes arrays, not a {type(value).__name__}")
    if isinstance(value, np.ndarray):
        return _dtypes.to_literal(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, dict):
        return {key: _encode(item) for key, item in value.items()}
    return [_encode(item) for item in value] if isinstance(value, list | tuple) else value


def _decode(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("data"), bytes):
        return _dtypes.from_literal(value).copy()
    return {key: _decode(item) for key, item in value.items()}
