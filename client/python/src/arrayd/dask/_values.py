"""Partitions and results: how they are kept, brought to the host and added."""

import copy
import io
from collections.abc import Callable, Iterable
from typing import Any

import cloudpickle
import numpy as np

from .._arrays._array import Array
from .._arrays._column import Column
from .._errors import InvalidError
from .._graph._memory import store
from .._graph._plan import survey
from .._graph._run import Load
from .._layout._nodes import Wrapper


def computed(partition: Any) -> Any:
    return _each_column(partition, _computed)


def _computed(array: Any) -> Any:
    """An array with virtual columns stays lazy, since no query may ever use them."""
    if isinstance(array, Column):
        return array.compute()
    nodes = list(array._on_daemon.nodes())
    if not any(isinstance(node.step, Load) for node in survey(nodes)[0]):
        store(nodes)
    return array


def copied(partition: Any) -> Any:
    """New handles, so that a query's `+=` does not reach the next query. No data is copied."""
    return _each_column(partition, copy.copy)


def _each_column(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, Column | Wrapper):
        return change(value)
    if isinstance(value, dict):
        return _dict_like(value, {key: _each_column(item, change) for key, item in value.items()})
    if isinstance(value, list | tuple):
        return _sequence_like(value, (_each_column(item, change) for item in value))
    return value


def _dict_like(model: dict[Any, Any], items: dict[Any, Any]) -> dict[Any, Any]:
    result = copy.copy(model)
    for key, item in items.items():  # a Counter's `update` would add
        result[key] = item
    return result


def _sequence_like(model: list[Any] | tuple[Any, ...], items: Iterable[Any]) -> Any:
    return getattr(model, "_make", type(model))(items)


class _Downloader(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Array):
            return _same, (value.to_numpy()[()],)
        if isinstance(value, Column):
            return _same, (value.to_awkward(),)
        if isinstance(value, Wrapper):
            return _same, (value._to_host(),)  # type: ignore[attr-defined]
        return super().reducer_override(value)


def _same(value: Any) -> Any:
    return value


def pickled(result: Any) -> bytes:
    """Downloads the arrays in a result, wherever they are, while a failure is still the task's."""
    stream = io.BytesIO()
    _Downloader(stream).dump(result)
    return stream.getvalue()


def add(a: Any, b: Any, path: str = "result") -> Any:
    """`a + b`, item by item through dicts, lists and tuples."""
    if isinstance(a, dict) and isinstance(b, dict):
        sums = {k: add(a[k], item, f"{path}[{k!r}]") if k in a else item for k, item in b.items()}
        return _dict_like(a, sums)
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        _check_alike(path, "length", len(a), len(b))
        return _sequence_like(a, (add(a[i], b[i], f"{path}[{i}]") for i in range(len(a))))
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        _check_alike(path, "shape", a.shape, b.shape)
    try:
        return a + b
    except Exception as error:
        error.add_note(f"while adding the partitions' {path}; merge= can say how to combine them")
        raise


def _check_alike(path: str, what: str, a: object, b: object) -> None:
    if a != b:
        raise InvalidError(
            f"{path} has the {what} {a} in one partition and {b} in another, so it cannot be "
            "added item by item; give merge=, or use map"
        )
