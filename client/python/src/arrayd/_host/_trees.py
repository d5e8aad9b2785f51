"""Columns in host memory, on their way between the daemon and another library."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Union

import numpy as np

from .. import _dtypes, _exact
from .._dtypes import INT64, DType, Host
from .._errors import UnrepresentableError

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


@functools.cache
def library(kind: type) -> str:
    """Which of PyArrow and Awkward has this class, if either does. Awkward subclasses PyArrow."""
    modules = {base.__module__.partition(".")[0] for base in kind.__mro__}
    return next((name for name in ("pyarrow", "awkward") if name in modules), "")


def numbers(value: Any, path: str, dtype: DType | None = None) -> Host:
    array = _dtypes.on_host(value, called(path))
    if array.dtype == object and any(item is None for item in array.flat):
        raise _dtypes.nulls(called(path))
    if dtype is None:
        array = _exact.unrounded(value, array, called(path))
    else:
        array = _exact.converted(value, dtype)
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
    elif isinstance(content, HostLists):
        raise too_deep(path)
    return content


def from_python(value: Any, path: str, dtype: DType | None = None) -> Tree:
    """As NumPy reads it, except that lists of unequal lengths are jagged."""
    if isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1:
        value = list(value)
    if not isinstance(value, list | tuple):
        return numbers(value, path, dtype)
    if value and all(isinstance(row, Mapping) for row in value):
        names = dict.fromkeys(name for row in value for name in row)
        return {
            n: from_python([row.get(n) for row in value], inside(path, n), dtype) for n in names
        }
    if not any(map(is_list, value)):
        return numbers(value, path, dtype)
    if any(row is None for row in value):
        raise _dtypes.nulls(called(path))
    if not all(map(is_list, value)):
        raise UnrepresentableError(f"{called(path)} mixes lists and single values")
    counts = [len(row) for row in value]
    content = from_python(_joined(value, path), path, dtype)
    if len(set(counts)) == 1 and isinstance(content, np.ndarray):
        return regular(content, len(counts), counts[0])
    return HostLists(np.cumsum([0, *counts], dtype=INT64), check_flat(content, path))


def is_list(row: object) -> bool:
    return isinstance(row, list | tuple) or getattr(row, "ndim", 0) > 0


def is_nested(value: object) -> bool:
    """Whether it is Python's lists within a list."""
    return isinstance(value, list | tuple) and bool(value) and all(map(is_list, value))


def is_ragged(value: Any) -> bool:
    return is_nested(value) and len(set(map(len, value))) > 1


def has_no_items(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(
        isinstance(row, list | tuple) and not row for row in value
    )


def as_lists(rows: Sequence[Any]) -> HostLists:
    """Jagged, even if the lengths are equal."""
    offsets = np.cumsum([0, *map(len, rows)], dtype=INT64)
    if not offsets[-1]:
        return HostLists(offsets, np.empty(0, np.int8))
    return HostLists(offsets, from_python(_joined(rows, ""), ""))


def _joined(rows: Sequence[Any], path: str) -> Any:
    if all(isinstance(row, np.ndarray) and row.ndim == 1 for row in rows):
        filled = [row for row in rows if len(row)] or rows  # NumPy makes float64 of `[]`
        joined = np.concatenate([_dtypes.on_host(row, called(path)) for row in filled])
        if all(_dtypes.is_float(row.dtype) for row in filled) or not _exact.may_be_rounded(joined):
            return joined
    return list(itertools.chain.from_iterable(rows))


def to_python(tree: Tree) -> Any:
    if isinstance(tree, dict):
        rows = zip(*map(to_python, tree.values()), strict=True)
        return [dict(zip(tree, row, strict=True)) for row in rows]
    if isinstance(tree, HostLists):
        items = to_python(tree.content)
        return [items[start:stop] for start, stop in itertools.pairwise(tree.offsets.tolist())]
    return tree.tolist()


def sketch(items: list[Any], most: int) -> str:
    def show(item: Any) -> str:
        if isinstance(item, list):
            return sketch(item, most)
        return f"{item:.4g}" if isinstance(item, float) else str(item)

    shown = [*map(show, items[:most])]
    return f"[{', '.join(shown + ['...'] * (len(items) > most))}]"


def refuse_bfloat16(array: Host, library: str) -> None:
    if _dtypes.is_bfloat16(array.dtype):
        raise UnrepresentableError(f"{library} has no bfloat16; use astype('float32') first")
