"""Lets a `where` guard a bad index even when the gather is computed by another step.

Within one `eval` the daemon tracks the invalid items itself. An array that has some cannot be
stored, so here it is split into harmless values and masks of the invalid items. Those can be
stored, and a short expression makes the same items invalid again.
"""

import contextlib
from functools import reduce

import numpy as np

from .. import _site
from .._dtypes import BOOL, INT64
from .._site import Site
from . import _extents, _terms
from ._memory import upload
from ._node import GATHER, TAKE, WHERE, Node
from ._run import try_to_store
from ._steps import operation
from ._terms import term

_MAX_SITES = 2  # which keeps the short expression within every limit of `eval`

Masks = dict[Site, Node]  # by the call that is to blame
Parts = tuple[Node, Masks]


def shorten(node: Node) -> None:
    """Lets expressions that are built on this one start afresh."""
    if node.risks:
        store(node)
    else:
        _terms.cut(node)


def store(node: Node) -> None:
    """Stores an expression, or its parts if it has invalid items. A traced one is only cut."""
    with contextlib.nullcontext() if node.trace else node.session.channel.lock:
        if try_to_store(node):
            return
        values, masks = _split(node)
        if not masks:
            _terms.cut(node)
            return
        if len(masks) > _MAX_SITES:
            masks = {_site.here(): reduce(_either, masks.values())}
        for part in (values, *masks.values()):
            if not try_to_store(part):
                _terms.cut(part)
        node.rewrite(_joined(values, masks))


def guardable(branch: Node) -> Node:
    """The same items, without any earlier step that a bad index would fail."""
    with contextlib.nullcontext() if branch.trace else branch.session.channel.lock:
        seen, stack = set(), [branch]
        while stack:
            node = stack.pop()
            if not node.risks or not node.depth or node in seen:
                continue
            seen.add(node)
            operands = node.operands
            apart = node if node.form is TAKE else operands[0] if node.form is GATHER else None
            if apart and apart.risks and not try_to_store(apart):
                values, masks = _split(branch)
                for part in (values, *masks.values()):
                    _terms.cut(part)
                return _joined(values, masks)
            stack += node.operands
        return branch


def _split(root: Node) -> Parts:
    parts: dict[Node, Parts] = {}
    stack = [root]
    while stack:
        node = stack[-1]
        if node in parts:
            stack.pop()
        elif not node.risks:
            parts[node] = node, {}
        elif waiting := [operand for operand in node.operands if operand not in parts]:
            stack += waiting
        else:
            parts[node] = _split_step(node, [parts[operand] for operand in node.operands])
    return parts[root]


def _split_step(node: Node, operands: list[Parts]) -> Parts:
    values, masks = [part[0] for part in operands], [part[1] for part in operands]
    if node.form in (GATHER, TAKE):
        return _split_gather(node.suspect or _site.here(), *operands)
    result = term(node.form, node.dtype, *values, weight=node.cost)
    if node.form is not WHERE:
        return result, _merged(*masks)
    a, b, no = masks[1], masks[2], _terms.number(node.session, False, BOOL)
    taken = {s: term(WHERE, BOOL, values[0], a.get(s, no), b.get(s, no)) for s in a | b}
    return result, _merged(masks[0], taken)


def _split_gather(site: Site, source_parts: Parts, index_parts: Parts) -> Parts:
    (source, source_masks), (index, index_masks) = source_parts, index_parts
    session, (length, *row) = source.session, source.shape
    index = term("int64({})", INT64, index)
    limit = _extents.measure(session, length)
    outside = term("({0}<0)|({0}>={1})", BOOL, index, limit, weight=12)

    def pick(items: Node) -> Node:
        shape = (*index.shape, *row)
        return operation("take", items.dtype, shape, session, x=items, index=index, mode="fill")

    masks = _merged(index_masks, {site: outside})
    if row:
        shape = (*index.shape, *[1] * len(row))
        masks = {s: _extents.reshape(_spread(mask, index), shape) for s, mask in masks.items()}
    picked = {s: pick(_spread(mask, source)) for s, mask in source_masks.items()}
    return pick(source), _merged(masks, picked)


def _spread(mask: Node, like: Node) -> Node:
    if mask.shape == like.shape:
        return mask
    return term("where(bool({0}),{1},{1})", BOOL, like, mask, weight=8)


def _merged(*all_masks: Masks) -> Masks:
    merged: Masks = {}
    for masks in all_masks:
        for site, mask in masks.items():
            merged[site] = _either(merged.get(site, mask), mask)
    return merged


def _either(a: Node, b: Node) -> Node:
    return a if a is b else term("{}|{}", BOOL, a, b)


def _joined(values: Node, masks: Masks) -> Node:
    """A mask indexes an array of one item, and so is out of bounds where it is true."""
    single = upload(values.session, np.ones(1, BOOL))
    for site, mask in masks.items():
        check = _terms.gather(single, term("int64({})", INT64, mask), site)
        values = _terms.term_with(shorten, "where({0},{1},{1})", values.dtype, check, values)
    return values
