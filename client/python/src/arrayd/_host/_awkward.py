"""To and from Awkward Array, which is imported only when it is used."""

from typing import Any

import numpy as np

from .. import _dtypes
from .._dtypes import INT64
from .._errors import UnrepresentableError
from .._extras import need
from . import _trees
from ._trees import HostLists, Tree


def to_tree(array: Any, path: str) -> Tree:
    ak = need("awkward", "awkward")
    layout = ak.to_layout(ak.to_backend(array, "cpu"), allow_record=False)
    return _read(ak, layout, path)


def _read(ak: Any, layout: Any, path: str) -> Tree:
    """Looks only at what the array reaches: a slice may hide nulls, and far more items."""
    if layout.is_option:
        if np.any(layout.mask_as_bool(valid_when=False)):
            raise _dtypes.nulls(_trees.called(path))
        return _read(ak, layout.project(), path)
    if layout.is_indexed:
        return _read(ak, layout.project(), path)
    if layout.is_union or layout.parameter("__array__") in ("string", "bytestring"):
        held = "a mixture of types" if layout.is_union else "strings"
        raise UnrepresentableError(f"{_trees.called(path)} holds {held}, which arrayd lacks")
    if layout.is_record:
        return {
            name: _read(ak, layout.content(name), _trees.inside(path, name))
            for name in layout.fields
        }
    if layout.is_regular:
        content = _read(ak, layout.content[: layout.length * layout.size], path)
        tree = _trees.regular(content, layout.length, layout.size)
        if isinstance(tree, HostLists):
            _trees.check_flat(content, path)
        return tree
    if layout.is_list:
        lists = layout.to_ListOffsetArray64(True)
        offsets = np.asarray(lists.offsets.data, INT64)
        content = _read(ak, lists.content[: offsets[-1]], path)
        return HostLists(offsets, _trees.check_flat(content, path))
    return _trees.numbers(np.empty(0) if layout.is_unknown else layout.data, path)


def from_tree(tree: Tree) -> Any:
    ak = need("awkward", "awkward")
    return ak.Array(_layout(ak, tree))


def _layout(ak: Any, tree: Tree) -> Any:
    if isinstance(tree, dict):
        return ak.contents.RecordArray([_layout(ak, field) for field in tree.values()], list(tree))
    if isinstance(tree, HostLists):
        return ak.contents.ListOffsetArray(
            ak.index.Index64(tree.offsets), _layout(ak, tree.content)
        )
    _trees.refuse_bfloat16(tree, "Awkward")
    return ak.contents.NumpyArray(tree)
