"""Puts the parts under a shared name together. Any client may have written them, so it checks all."""

import itertools
import json
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

import numpy as np

from .._arrays import _upload
from .._arrays._array import Array
from .._arrays._column import Column
from .._arrays._record import Record
from .._dtypes import BOOL, INT64
from .._errors import InvalidError
from .._extras import need
from .._graph import _axes, _extents, _lists, _rows
from .._graph._memory import download
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._session import Session
from .._layout import _nodes
from .._layout._nodes import Layout, List, Numbers, Records, Union, Unknown
from ._format import OFFSETS, RESERVED, TYPE, VERSION, part

Level = dict[str, Any]

_WRAPPERS = ("list", "regular", "option")
_INNERMOST = ("numbers", "records", "tuples", "union", "unknown", "awkward")
_MOST_LEVELS = 100
_MOST_TYPE_BYTES = 16 << 20
_TYPES_AT_ONCE = 64


def is_type(name: str, node: Node) -> bool:
    """The first release could give a field that name, but hardly this dtype too."""
    return name.endswith(TYPE) and node.dtype == np.uint8 and len(node.shape) == 1


def levels_of(name: str, text: bytes) -> list[Level]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidError(f"{name}{TYPE} is not JSON: {error}") from None
    match document:
        case {"version": int(version)} if version > VERSION:
            raise InvalidError(
                f"{name} was published in format {version}, and this package reads up to "
                f"{VERSION}; upgrade arrayd"
            )
        case {"version": 1, "levels": list(levels)} if 0 < len(levels) <= _MOST_LEVELS:
            *outer, last = [x.get("kind") if isinstance(x, dict) else None for x in levels]
            if all(kind in _WRAPPERS for kind in outer) and last in _INNERMOST:
                return list(levels)
    raise InvalidError(
        f"{name}{TYPE} is malformed; expected a version, and up to {_MOST_LEVELS} levels: any of "
        f"{', '.join(_WRAPPERS)}, and then one of {', '.join(_INNERMOST)}"
    )


def _by_field(name: str, parts: Iterable[str]) -> dict[str, list[str]]:
    """Of the parts that lie under `name/`."""
    fields: dict[str, list[str]] = {}
    for found in parts:
        field = found[len(name) + 1 :].partition("/")[0].removesuffix(OFFSETS)
        fields.setdefault(field, []).append(found)
    return fields


def _check_one_kind(name: str, own: Node | None, others: dict[str, Node]) -> None:
    if (own is None) == (not others):
        found = f"both an array and fields, such as {next(iter(others))}" if own else "only offsets"
        raise InvalidError(f"{name} has {found}")


def column(session: Session, name: str, nodes: dict[str, Node]) -> Column:
    """Of parts without any type."""
    offsets, own = nodes.pop(name + OFFSETS, None), nodes.pop(name, None)
    _check_one_kind(name, own, nodes)
    fields = {
        unquote(field): column(session, f"{name}/{field}", {x: nodes[x] for x in inner})
        for field, inner in _by_field(name, nodes).items()
    }
    content = Array(own) if own else Record(fields)
    return _upload.jagged(session, Array(offsets), content) if offsets else content


def layout(session: Session, name: str, nodes: dict[str, Node]) -> Layout:
    types = {found: node for found, node in nodes.items() if is_type(found, node)}
    texts: dict[str, bytes] = {}
    for start in range(0, len(types), _TYPES_AT_ONCE):
        group = dict(itertools.islice(types.items(), start, start + _TYPES_AT_ONCE))
        sizes = [node.nbytes(0) for node in group.values()]
        if max(sizes) > _MOST_TYPE_BYTES:
            raise InvalidError(f"a type under {name} has more than {_MOST_TYPE_BYTES} bytes")
        joined = download(_axes.concatenate([*group.values()]))
        texts |= zip(group, map(bytes, np.split(joined, np.cumsum(sizes)[:-1])), strict=True)
    return _Group(session, name, nodes, texts).layout()


def enclosed(offsets: Node, content: Layout, parameters: Any = _nodes.NO_PARAMETERS) -> List:
    size = _extents.resolve(content.length)
    lists, covered = _lists.of_offsets(offsets, size)
    if lists.total != size:
        content = content.take(_rows.of_span(content.session, range(size)[covered]))
    return List(lists, content, parameters)


class _Group:
    """The parts under one name. Each is taken once, and none may be left."""

    def __init__(
        self, session: Session, name: str, nodes: dict[str, Node], texts: dict[str, bytes]
    ) -> None:
        self._session, self._name, self._nodes, self._texts = session, name, nodes, texts
        self._may_be_missing = False  # whether an option lies above its innermost level

    def _malformed(self, cause: object) -> InvalidError:
        return InvalidError(f"{self._name} is malformed: {cause}")

    def layout(self) -> Layout:
        name = self._name
        if name + TYPE not in self._texts:
            return self._untyped()
        del self._nodes[name + TYPE]
        levels = levels_of(name, self._texts[name + TYPE])
        self._may_be_missing |= any(level["kind"] == "option" for level in levels)
        result = self._innermost(levels[-1], len(levels) - 1)
        self._check_length(result, levels[-1])
        for depth in reversed(range(len(levels) - 1)):
            is_first = all(level["kind"] != "list" for level in levels[:depth])
            result = self._around(result, levels[depth], depth, is_first)
            self._check_length(result, levels[depth])
        if self._nodes:
            raise self._malformed(f"its type has no place for {next(iter(self._nodes))}")
        return result

    def _untyped(self) -> Layout:
        name, nodes = self._name, self._nodes
        offsets, own = nodes.pop(name + OFFSETS, None), nodes.pop(name, None)
        _check_one_kind(name, own, nodes)
        content: Layout
        if own:
            shape = _extents.shape_of(own)
            if not shape:
                raise self._malformed("it is a single number")
            content = Numbers(_axes.ravel(own))
            for axis in reversed(range(1, len(shape))):
                content = _nodes.regular(content, int(np.prod(shape[:axis])), shape[axis])
        else:
            fields = self._fields([])
            content = self._records(fields, next(iter(fields.values())).length, {})
        return self._lists(offsets, content, {}) if offsets else content

    def _value(self, level: Level, key: str, kind: type, default: Any = None) -> Any:
        value = level.get(key, default)
        is_wild = isinstance(value, int) and not 0 <= value < 1 << 62
        if type(value) is not kind or is_wild:
            expected = "a count" if kind is int else f"a {kind.__name__}"
            raise self._malformed(
                f"the {key} of its {level['kind']} is {value!r:.40}; expected {expected}"
            )
        return value

    def _check_length(self, found: Layout, level: Level) -> None:
        if (length := _extents.resolve(found.length)) != self._value(level, "length", int):
            raise self._malformed(
                f"its {level['kind']} has {length} rows, but its type says {level['length']}"
            )

    def _take(self, name: str, dtype: Any = None) -> Node:
        if not (node := self._nodes.pop(name, None)):
            raise self._malformed(f"its type needs {name}, which is missing")
        if len(node.shape) != 1 or (dtype is not None and node.dtype != dtype):
            expected = f"1-D {dtype}" if dtype is not None else "1-D"
            raise self._malformed(f"{name} is {node.dtype} {node.shape}; expected {expected}")
        return node

    def _lists(self, offsets: Node, content: Layout, parameters: Any) -> Layout:
        try:
            return enclosed(offsets, content, parameters)
        except InvalidError as error:
            raise self._malformed(error) from None

    def _around(self, content: Layout, level: Level, depth: int, is_first: bool) -> Layout:
        name, items = self._name, _extents.resolve(content.length)
        parameters = self._value(level, "parameters", dict, {})
        if level["kind"] == "list":
            offsets = self._take(name + OFFSETS if is_first else part(name, depth, "offsets"))
            return self._lists(offsets, content, parameters)
        if level["kind"] == "regular":
            count, size = (self._value(level, key, int) for key in ("length", "size"))
            if count * size != items:
                raise self._malformed(f"{count} lists of {size} cannot hold {items} items")
            return _nodes.regular(content, count, size, parameters)
        valid = None
        if self._value(level, "masked", bool):
            valid = self._take(part(name, depth, "valid"), BOOL)
            if valid.shape != (items,):
                raise self._malformed(f"its mask has {valid.shape[0]} items, for {items} rows")
        return _nodes.option(valid, content, parameters)

    def _innermost(self, level: Level, depth: int) -> Layout:
        name, kind = self._name, level["kind"]
        parameters = self._value(level, "parameters", dict, {})
        length = self._value(level, "length", int)
        if kind == "numbers":
            time = self._time(level)
            return Numbers(self._take(name, None if time is None else INT64), parameters, time)
        if kind in ("records", "tuples"):
            order = self._value(level, "fields", list)
            fields = self._fields(order)
            if kind == "tuples" and [*fields] != [*map(str, range(len(order)))]:
                raise self._malformed(f"its tuples of {len(order)} have the parts {[*fields]}")
            return self._records(fields, length, parameters, kind == "tuples")
        if kind == "union":
            return self._union(self._value(level, "members", int), depth, parameters)
        if kind == "unknown":
            return Unknown(self._session, length)
        need("awkward", "awkward")
        from . import _foreign

        form = self._value(level, "form", dict)
        try:
            return _foreign.from_buffers(
                self._session, name, form, length, lambda key: self._take(part(name, depth, key))
            )
        except InvalidError:
            raise
        except (TypeError, ValueError, LookupError, RecursionError) as error:
            raise self._malformed(f"Awkward refuses its form: {error!r}") from None

    def _time(self, level: Level) -> Any:
        if "time" not in level:
            return None
        text = self._value(level, "time", str)
        try:
            if (dtype := np.dtype(text)).kind in "mM":
                return dtype
        except (TypeError, ValueError, SyntaxError):
            pass
        raise self._malformed(f"its time is {text!r:.40}; expected a datetime64 or a timedelta64")

    def _inner(self, field: str, parts: list[str]) -> Layout:
        nodes = {found: self._nodes.pop(found) for found in parts}
        group = _Group(self._session, f"{self._name}/{field}", nodes, self._texts)
        group._may_be_missing = self._may_be_missing
        return group.layout()

    def _children(self) -> dict[str, list[str]]:
        return _by_field(self._name, [x for x in self._nodes if x.startswith(self._name + "/")])

    def _fields(self, order: list[Any]) -> dict[str, Layout]:
        """Fields may have been published or freed since, by their own names."""
        typed = self._name + TYPE in self._texts
        found = {
            unquote(field): self._inner(field, parts)
            for field, parts in self._children().items()
            if not (typed and RESERVED.match(field))
        }
        return {
            name: found[name] for name in order if isinstance(name, str) and name in found
        } | found

    def _records(
        self, fields: dict[str, Layout], length: Any, parameters: Any, is_tuple: bool = False
    ) -> Records:
        for field, inner in fields.items():
            if inner.length != length:
                raise self._malformed(f"the field {field!r} has {inner.length} rows, not {length}")
        return Records(self._session, fields, length, parameters, is_tuple)

    def _union(self, count: int, depth: int, parameters: Any) -> Union:
        if not 2 <= count <= np.iinfo(np.int8).max:
            raise self._malformed(f"its union has {count} members; expected 2 to 127")
        index, children = self._take(part(self._name, depth, "index"), INT64), self._children()
        members = []
        for field in [part("", depth, f"member{n}")[1:] for n in range(count)]:
            if field not in children:
                raise self._malformed(f"its type needs {self._name}/{field}, which is missing")
            members.append(self._inner(field, children[field]))
        total = sum(_extents.resolve(member.length) for member in members)
        ends = [_axes.reduce(index, reducer, keepdims=True) for reducer in ("min", "max")]
        least, most = download(_axes.concatenate(ends)).tolist()
        if least < -self._may_be_missing or most >= total:
            raise self._malformed(f"its index runs from {least} to {most}, for {total} items")
        return Union(members, Rows(index, optional=least < 0), parameters)
