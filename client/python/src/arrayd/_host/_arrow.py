"""To and from PyArrow, which is imported only when it is used."""

from typing import Any

import numpy as np

from .. import _dtypes
from .._dtypes import INT64
from .._errors import InvalidError, UnrepresentableError
from .._extras import need
from . import _trees
from ._trees import HostLists, Tree


def to_tree(data: Any, path: str) -> Tree:
    """`data` is an Array, a ChunkedArray, a RecordBatch or a Table."""
    pa = need("pyarrow", "arrow")
    if isinstance(data, pa.Table | pa.RecordBatch):
        return _fields(data.schema.names, data.columns, path)
    if isinstance(data, pa.ChunkedArray):
        data = data.chunk(0) if data.num_chunks == 1 else data.combine_chunks()
    if not isinstance(data, pa.Array):
        raise TypeError(f"expected an array or a table, not a pyarrow.{type(data).__name__}")
    if data.null_count:
        raise _dtypes.nulls(_trees.called(path))
    return _read(pa, data, path)


def _fields(names: list[str], columns: list[Any], path: str) -> Tree:
    if twice := [name for name in set(names) if names.count(name) > 1]:
        raise InvalidError(f"{_trees.called(_trees.inside(path, twice[0]))} appears more than once")
    return {n: to_tree(x, _trees.inside(path, n)) for n, x in zip(names, columns, strict=True)}


def _read(pa: Any, array: Any, path: str) -> Tree:
    kind, types = array.type, pa.types
    if isinstance(array, pa.ExtensionArray):
        return to_tree(array.storage, path)
    if types.is_dictionary(kind):
        return to_tree(array.dictionary_decode(), path)
    if types.is_struct(kind):
        return _fields([field.name for field in kind], array.flatten(), path)
    # `flatten` respects a slice, where `values` does not.
    if types.is_fixed_size_list(kind):
        content = to_tree(array.flatten(), path)
        if not isinstance(content, np.ndarray):
            _trees.check_flat(content, path)
        return _trees.regular(content, len(array), kind.list_size)
    if hasattr(array, "value_lengths") and not types.is_map(kind):
        offsets = np.zeros(len(array) + 1, INT64)
        np.cumsum(array.value_lengths().to_numpy(), dtype=INT64, out=offsets[1:])
        return HostLists(offsets, _trees.check_flat(to_tree(array.flatten(), path), path))
    if types.is_null(kind):
        return np.empty(0)
    if types.is_boolean(kind) or types.is_integer(kind) or types.is_floating(kind):
        return _trees.numbers(array.to_numpy(zero_copy_only=False), path)
    held = "strings" if "string" in str(kind) else kind
    raise UnrepresentableError(f"{_trees.called(path)} holds {held}, which arrayd lacks")


def from_tree(tree: Tree) -> Any:
    pa = need("pyarrow", "arrow")
    if isinstance(tree, dict):
        return pa.table({name: _array(pa, field) for name, field in tree.items()})
    return _array(pa, tree)


def to_array(tree: Tree) -> Any:
    return _array(need("pyarrow", "arrow"), tree)


def _array(pa: Any, tree: Tree) -> Any:
    if isinstance(tree, dict):
        return pa.StructArray.from_arrays([_array(pa, x) for x in tree.values()], list(tree))
    if isinstance(tree, HostLists):
        return pa.LargeListArray.from_arrays(tree.offsets, _array(pa, tree.content))
    _trees.refuse_bfloat16(tree, "Arrow")
    if tree.ndim <= 1:
        return pa.array(tree)
    count, size, *rest = tree.shape
    items = _array(pa, tree.reshape(count * size, *rest))
    return pa.Array.from_buffers(pa.list_(items.type, size), count, [None], children=[items])
