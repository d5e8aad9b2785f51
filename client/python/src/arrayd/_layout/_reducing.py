"""Awkward's reducers, along any axis."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _dtypes
from .._dtypes import BOOL, FLOAT64, INT64, DType
from .._graph import _axes, _lists, _rows, _shape
from .._graph._expressions import apply, gather, term, typed, where
from .._graph._lists import Lists
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._steps import operation
from . import _structure, _walking
from ._nodes import (
    NO_PARAMETERS,
    Layout,
    List,
    Numbers,
    Option,
    Records,
    Unknown,
    Unsupported,
    constant,
    option,
    refusal,
    regular,
)

_POSITIONS = ("argmin", "argmax")
_IDENTITIES = {"sum": 0, "prod": 1, "any": 0, "all": 1, "count_nonzero": 0}


class Reducer(NamedTuple):
    name: str
    masks: bool = False  # whether no items give None, and not the identity
    initial: Any = None
    of_records: Callable[[List, bool], Layout] | None = None  # as their behaviour says


def reduce(
    layout: Layout, reducer: Reducer, axis: int | None, keepdims: bool
) -> tuple[Layout, bool]:
    """The result, and whether it is the only row of the layout that is returned."""
    least, most = layout.depths
    if axis is not None:
        if (least < most and axis >= 0) or not -least <= axis < most:
            raise ValueError(
                f"axis={axis} exceeds the depth of the nested list structure ({least})"
            )
        if least < most:
            raise Unsupported("for fields that differ in depth")
    if axis is None or most == 1:
        return _reduce_all(layout, reducer, keepdims), not keepdims

    def change(lists: List) -> Layout:
        result = _reduce_lists(lists.lists, lists.content, reducer)
        return regular(result, lists.length, 1) if keepdims else result

    if axis % most == 0:
        return change(_structure.as_one_list(layout)), True
    _refuse_records_above(layout, axis % most)
    return _walking.at_lists(layout, axis % most, change, list_parameters=False), False


def _refuse_records_above(layout: Layout, axis: int) -> None:
    if layout.depth <= axis:
        raise refusal(layout.element())


def _reduce_all(layout: Layout, reducer: Reducer, keepdims: bool) -> Layout:
    [flat] = _structure.leaves(layout, keep_none=True, into_records=False)
    if (
        flat.depths != (1, 1)
        or keepdims
        and flat.depth != layout.depth
        and isinstance(flat, Records)
    ):
        raise refusal(flat)
    whole = _structure.as_one_list(flat)
    result = _reduce_lists(whole.lists, flat, reducer, is_whole=True)
    for _ in range(layout.depth - 1 if keepdims else 0):
        result = regular(result, 1, 1)
    return result


def _reduce_lists(
    lists: Lists,
    content: Layout,
    reducer: Reducer,
    labels: Node | None = None,
    is_whole: bool = False,
) -> Layout:
    """`labels` are the items' positions along the reduced axis, unless those are their ranks."""
    valid = None
    if isinstance(content, Option):
        valid, content = content.valid, content.content
    if isinstance(content, Unknown):
        content = content.as_numbers(BOOL if reducer.name in ("any", "all") else FLOAT64)
    if valid and (not isinstance(content, Numbers) or reducer.name in _POSITIONS):
        kept = lists.select(valid)
        if reducer.name in _POSITIONS:
            labels = (
                kept.items.of(labels) if labels else lists.local(kept.items.index, kept.parents())
            )
        return _reduce_lists(kept, content.take(kept.items), reducer, labels, is_whole)
    if isinstance(content, List) and not content.is_string:
        outer, groups, order = transposed(lists, content)
        if reducer.name in _POSITIONS:
            labels = gather(labels or lists.ranks(), order.of(content.lists.parents()))
        result = _reduce_lists(groups, content.content.take(order), reducer, labels)
        return List(outer, result, NO_PARAMETERS, content.is_regular)
    if isinstance(content, Records) and reducer.of_records:
        if reducer.name in _POSITIONS:
            raise Unsupported("for the positions of records")
        result = reducer.of_records(List(lists, content), reducer.masks)
    elif not isinstance(content, Numbers):
        raise refusal(content)
    elif reducer.name in _POSITIONS:
        return _positions(lists, content, reducer, labels)
    else:
        result = _values(lists, content, valid, reducer, is_whole)
    if not reducer.masks:
        return result
    return option(lists.reduce(valid, "any") if valid else _not_empty(lists), result)


def _not_empty(lists: Lists) -> Node:
    if lists.size is not None:
        return constant(lists.session, lists.size > 0, BOOL, lists.count).node
    return lists.session.remember(
        ("not empty", lists.serial), lambda: term("{}>0", BOOL, lists.counts())
    )


def _identity(name: str, dtype: DType) -> Any:
    if name in _IDENTITIES:
        return _IDENTITIES[name]
    if dtype == BOOL:
        return name == "min"
    if _dtypes.is_float(dtype):
        return np.inf if name == "min" else -np.inf
    return np.iinfo(dtype).max if name == "min" else np.iinfo(dtype).min


def _values(
    lists: Lists, content: Numbers, valid: Node | None, reducer: Reducer, is_whole: bool
) -> Numbers:
    name, options = reducer.name, dict[str, Any]()
    if content.is_time and (name == "prod" or name == "sum" and content.dtype.kind == "M"):
        raise ValueError(f"cannot compute the {name} of {content.dtype}")
    if name == "count" and not valid:
        return _structure.counts(List(lists, content))
    if name == "count":
        assert valid
        return Numbers(lists.reduce(valid, "count_nonzero"))
    x = content.node
    if valid:
        x = where(valid, x, typed(x.session, _identity(name, x.dtype), x.dtype))
    if name in ("min", "max"):
        # Awkward passes over NaN within lists, and leaves a whole array to NumPy.
        options["skip_nan"] = not is_whole and _dtypes.is_float(x.dtype) or None
        if reducer.initial is not None and x.dtype != BOOL:
            if (
                content.is_time
                or x.dtype.type(reducer.initial) != reducer.initial
                and not _dtypes.is_float(x.dtype)
            ):
                raise Unsupported("for an initial value of another type")
            options["initial"] = x.dtype.type(reducer.initial).item()
    if is_whole:
        result = _axes.reduce(x, name, keepdims=True, **options)
    else:
        result = lists.reduce(x, name, **options)
    keeps_unit = content.is_time and name in ("sum", "min", "max")
    return Numbers(result, dtype=content.dtype if keeps_unit else None)


def _positions(lists: Lists, content: Numbers, reducer: Reducer, labels: Node | None) -> Layout:
    x = content.node
    if _dtypes.is_float(x.dtype):
        # In Awkward nothing displaces a NaN that comes first, and any other NaN is passed over.
        best = lists.reduce(x, reducer.name, skip_nan=True)
        starts = lists.starts()
        first = where(_not_empty(lists), gather(x, starts, guarded=True), 0)
        best = term("where(isnan({}),{},{})", INT64, first, starts, best, weight=8)
    else:
        best = lists.reduce(x, reducer.name)
    rows = _rows.or_blank(best)
    if labels:
        local = Numbers(rows.of(labels, -1))
    else:
        local = Numbers(term("where({0}>=0,{0}-{1},-1)", INT64, best, lists.starts(), weight=12))
        local.picks = lists, rows
    return Option(rows.present(), local) if reducer.masks else local


def transposed(outer: Lists, content: List) -> tuple[Lists, Lists, Rows]:
    """Swaps two levels of lists, which are aligned on the left.

    Gives the new outer lists, the new inner ones, and where their items were.
    """
    inner, session = content.lists, content.session
    if content.is_regular:
        places = _lists.of_equal_length(session, outer.count, content.size)
    else:
        places = _lists.of_lengths(outer.reduce(inner.counts(), "max", initial=0))
    if content.is_regular and outer.size is not None:
        groups = _lists.of_equal_length(session, places.total, outer.size)
        row = apply(
            np.add,
            apply(np.multiply, gather(places.parents(), groups.parents()), outer.size),
            groups.ranks(),
        )
        column = gather(places.ranks(), groups.parents())
        return places, groups, Rows(apply(np.add, apply(np.multiply, row, content.size), column))
    keys = apply(
        np.add, gather(places.offsets, gather(outer.parents(), inner.parents())), inner.ranks()
    )
    order = _axes.along("argsort", INT64, keys, 0)
    every = _rows.every(session, _shape.total([places.total, 1]))
    offsets = operation(
        "searchsorted", INT64, every.shape, session, edges=gather(keys, order), x=every
    )
    return places, Lists(offsets, places.total, order.shape[0]), Rows(order)
