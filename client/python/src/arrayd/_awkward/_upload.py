"""Brings one of Awkward's layouts to the daemon. Virtual buffers wait until they are needed."""

import functools
from typing import Any

import awkward as ak
import numpy as np

from .._dtypes import INT64, Host
from .._errors import InvalidError
from .._graph import _axes
from .._graph._lists import Lists
from .._graph._memory import LARGE_INPUT, upload
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._session import Session
from .._layout import _nodes
from .._layout._nodes import Layout, List, Numbers, OnHost, Option, Records, Union, Unknown
from . import _deferred

contents = ak.contents

_MOST_UNUSED = 2  # times the items that an index or a slice reaches are uploaded for it


def from_host(session: Session, content: Any) -> Layout:
    return _Upload(session).rows(content, slice(0, content.length))


def _is_virtual(content: Any) -> bool:
    """Of the node's own buffers."""
    if content.is_numpy:
        return not content.is_all_materialized
    if isinstance(content, contents.ListOffsetArray):
        return not content.offsets.is_all_materialized
    names = () if content.is_regular else ("starts", "stops", "index", "mask", "tags")
    indices = [getattr(content, name, None) for name in names]
    return any(isinstance(x, ak.index.Index) and not x.is_all_materialized for x in indices)


class _Upload:
    """Fields that have equal offsets share them, and so need no comparing on the daemon."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._seen: dict[tuple[int, int], list[tuple[Host, Lists]]] = {}

    def rows(self, content: Any, part: slice) -> Layout:
        if _is_virtual(content):
            produce = functools.partial(self._convert, content, part)
            return _deferred.deferred(self._session, content.form, part.stop - part.start, produce)
        return self._convert(content, part)

    def _convert(self, content: Any, part: slice) -> Layout:
        session, parameters, length = self._session, content.parameters, part.stop - part.start
        if content.is_unknown:
            return Unknown(session)
        if content.is_numpy and content.inner_shape:
            return self._convert(content.to_RegularArray(), part)
        if content.is_record:
            fields = {
                name: self.rows(x, part)
                for name, x in zip(content.fields, content.contents, strict=True)
            }
            return Records(session, fields, length, parameters, content.is_tuple)
        if content.is_regular:
            size = content.size
            inner = self.rows(content.content, slice(part.start * size, part.stop * size))
            return _nodes.regular(inner, length, size, parameters)
        if content.is_list:
            return self._lists(content, part)
        if _stays_on_host(content):
            kept = content[part]
            return OnHost(session, kept.form, lambda: kept, length)
        if content.is_numpy:
            data = np.asarray(content.data)[part]
            dtype = data.dtype.newbyteorder("=")
            counts = data.astype(dtype, copy=False).view(INT64) if dtype.kind in "mM" else data
            return Numbers(self._node(counts), parameters, dtype)
        if content.is_union:
            return self._union(content, part)
        if content.is_indexed:
            return self._indexed(content, part)
        valid = None
        if not isinstance(content, contents.UnmaskedArray):
            valid = self._node(np.asarray(content.mask_as_bool(valid_when=True))[part])
        return _nodes.option(valid, self.rows(content.content, part), parameters)

    def _node(self, array: Host) -> Node:
        return upload(self._session, array, least=LARGE_INPUT)

    def _lists(self, content: Any, part: slice) -> Layout:
        starts, stops = (
            np.asarray(x.data)[part].astype(INT64, copy=False)
            for x in (content.starts, content.stops)
        )
        if isinstance(content, contents.ListOffsetArray):
            offsets = np.asarray(content.offsets.data)[part.start : part.stop + 1].astype(
                INT64, copy=False
            )
        elif len(starts) and np.array_equal(starts[1:], stops[:-1]):
            offsets = np.append(starts[:1], stops)
        else:
            counts = stops - starts
            offsets = np.append(0, np.cumsum(counts))
            index = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], counts)
            return List(
                self._shared(offsets), self._taken(content.content, index), content.parameters
            )
        first, last = (int(offsets[0]), int(offsets[-1])) if offsets[0] != offsets[-1] else (0, 0)
        lists = self._shared(offsets - offsets[0] if offsets[0] else offsets)
        if not 0 <= first <= last <= content.content.length:
            raise InvalidError(
                f"offsets run from {first} to {last}, outside their content of {content.content.length} items"
            )
        return List(lists, self.rows(content.content, slice(first, last)), content.parameters)

    def _shared(self, offsets: Host) -> Lists:
        count, total = len(offsets) - 1, int(offsets[-1])
        alike = self._seen.setdefault((count, total), [])
        for earlier, lists in alike:
            if np.array_equal(earlier, offsets):
                return lists
        alike.append((offsets, Lists(self._node(offsets), count, total)))
        return alike[-1][1]

    def _taken(self, content: Any, index: Host, optional: bool = False) -> Layout:
        """The daemon takes the items, unless they are few of many."""
        length = content.length
        if len(index) and not (optional or index.min() >= 0) or index.max(initial=-1) >= length:
            raise InvalidError(f"an index of the array lies outside its content of {length} items")
        if not optional and length > _MOST_UNUSED * len(index) and content.is_all_materialized:
            packed = content[index].to_packed()
            return self.rows(packed, slice(0, len(index)))
        whole, rows = (
            self.rows(content, slice(0, length)),
            Rows(self._node(index), optional=optional),
        )
        return (
            _nodes.coded(whole, rows)
            if isinstance(whole, List) and whole.is_string
            else whole.take(rows)
        )

    def _indexed(self, content: Any, part: slice) -> Layout:
        index = np.asarray(content.index.data)[part].astype(INT64)
        if not content.is_option:
            taken = self._taken(content.content, index)
            merged = {**taken.parameters, **content.parameters}
            return taken.with_parameters(merged) if content.parameters else taken
        taken = self._taken(content.content, np.maximum(index, -1), optional=True)
        return _nodes.option(self._node(index >= 0), taken, content.parameters)

    def _union(self, content: Any, part: slice) -> Layout:
        tags, index = (np.asarray(x.data)[part] for x in (content.tags, content.index))
        members, positions, start = [], np.empty(len(tags), INT64), 0
        for tag, member in enumerate(content.contents):
            own = tags == tag
            members.append(self._taken(member, index[own].astype(INT64)))
            positions[own] = np.arange(start, start := start + int(own.sum()))
        rows = Rows(self._node(positions))
        if not any(isinstance(member, Option) for member in members):
            return Union(members, rows, content.parameters)
        masks = [member.mask() for member in members if isinstance(member, Option)]
        union = Union([*map(_nodes.without_option, members)], rows, content.parameters)
        return Option(rows.of(_axes.concatenate(masks)), union)


def _stays_on_host(content: Any) -> bool:
    if content.is_union:
        options = [x for x in content.contents if x.is_option]
        if options and (len(options) < len(content.contents) or any(x.parameters for x in options)):
            return True
        forms = [(x.content if x.is_option else x).form for x in content.contents]
        return any(form.is_unknown or _deferred.stays_on_host(form) for form in forms)
    return (content.is_numpy or content.is_indexed) and _deferred.stays_on_host(content.form)
