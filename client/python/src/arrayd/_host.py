"""Columns in host memory, on their way between the daemon and another library."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple, Union

import numpy as np

from . import _dtypes
from ._dtypes import INT64, Host
from ._errors import UnrepresentableError

Tree = Union[Host, "HostLists", dict[str, "Tree"]]


class HostLists(NamedTuple):
    """The offsets are int64, and run from 0 to the content's length."""

    offsets: Host
    content: Tree


def called(path: str) -> str:
    return f"field {path!r}" if path else "the array"


def inside(path: str, field: str) -> str:
    return f"{path}.{field}" if path else field


def too_deep(path: str) -> UnrepresentableError:
    return UnrepresentableError(
        f"{called(path)} has lists within lists, and arrayd has one level; flatten one first"
    )


def numbers(value: Any, path: str) -> Host:
    array = _dtypes.on_host(value, called(path))
    if array.dtype == object and any(item is None for item in array.flat):
        raise _dtypes.nulls(called(path))
    _dtypes.checked(array.dtype, called(path))
    return array


def regular(content: Tree, count: int, size: int) -> Tree:
    """Lists of one size: another axis for numbers."""
    if isinstance(content, np.ndarray):
        return content.reshape(count, size, *content.shape[1:])
    return HostLists(np.arange(count + 1, dtype=INT64) * size, content)


def check_flat(content: Tree, path: str) -> Tree:
    if isinstance(content, dict):
        for name, field in content.items():
            check_flat(field, inside(path, name))
    elif isinstance(content, HostLists) or content.ndim != 1:
        raise too_deep(path)
    return content


def from_python(value: Any, path: str) -> Tree:
    """As NumPy reads it, except that lists of unequal lengths are jagged."""
    if not isinstance(value, list | tuple):
        return numbers(value, path)
    if value and all(isinstance(row, Mapping) for row in value):
        names = dict.fromkeys(name for row in value for name in row)
        return {n: from_python([row.get(n) for row in value], inside(path, n)) for n in names}
    if not value or not any(isinstance(row, list | tuple | np.ndarray) for row in value):
        return numbers(value, path)
    if any(row is None for row in value):
        raise _dtypes.nulls(called(path))
    if not all(isinstance(row, list | tuple) or np.ndim(row) for row in value):
        raise UnrepresentableError(f"{called(path)} mixes lists and single values")
    counts = [len(row) for row in value]
    content = from_python(list(itertools.chain.from_iterable(value)), path)
    if len(set(counts)) == 1 and isinstance(content, np.ndarray):
        return regular(content, len(counts), counts[0])
    return HostLists(np.cumsum([0, *counts], dtype=INT64), check_flat(content, path))


def to_python(tree: Tree) -> Any:
    if isinstance(tree, dict):
        rows = zip(*map(to_python, tree.values()), strict=True)
        return [dict(zip(tree, row, strict=True)) for row in rows]
    if isinstance(tree, HostLists):
        items = to_python(tree.content)
        return [items[start:stop] for start, stop in itertools.pairwise(tree.offsets.tolist())]
    return tree.tolist()


def sketch(items: list[Any], most: int) -> str:
    shown = [f"{item:.4g}" if isinstance(item, float) else str(item) for item in items[:most]]
    return f"[{', '.join(shown + ['...'] * (len(items) > most))}]"
