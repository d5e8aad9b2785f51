"""The nested types that all formats are read into, and chunks of rows of such a type."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from .._dtypes import INT64, MAX_RANK, NAMES, DType

Path = tuple[str, ...]  # the fields that lead to a column
Kind = Literal[
    "numbers", "list", "regular", "option", "record", "category", "unknown", "host", "unreadable"
]
WRAPPERS = ("list", "regular", "option")
CODES = np.dtype(np.int32)


@dataclass(frozen=True)
class Type:
    """Like an Awkward form, which `load` cannot use because it works without Awkward."""

    kind: Kind
    children: tuple[Type, ...] = ()
    dtype: DType = INT64  # of numbers
    shape: tuple[int, ...] = ()  # of each item of numbers, or of a regular list
    fields: tuple[str, ...] = ()
    is_tuple: bool = False
    parameters: Mapping[str, Any] | None = None
    form: Any = None  # Awkward's, of a column that Awkward joins on the host, such as a union
    problem: str = ""  # why it is unreadable

    @property
    def content(self) -> Type:
        return self.children[0]

    @property
    def is_text(self) -> bool:
        return (self.parameters or {}).get("__array__") in ("string", "bytestring")

    def items(self) -> Iterator[tuple[str, Type]]:
        return zip(self.fields, self.children, strict=True)

    def around(self, content: Type) -> Type:
        return replace(self, children=(content,))

    def __str__(self) -> str:
        if self.is_text:
            return "text"
        return self.dtype.name if self.kind == "numbers" else f"a {self.kind}"


class Chunk(NamedTuple):
    """Some rows on the host. It has a child for each of its type's."""

    length: int
    # The numbers, the offsets (from any start), which items are valid (None if all are), the codes,
    # or an Awkward layout.
    data: Any = None
    children: Sequence[Chunk] = ()
    at: list[Any] | None = None  # where the numbers go among the next rows, if not in order
    counts: Any = None  # the low bytes of the lists' lengths, if other columns may disagree

    @property
    def nbytes(self) -> int:
        return getattr(self.data, "nbytes", 0) + sum(child.nbytes for child in self.children)

    def copy(self) -> Chunk:
        data = self.data.copy() if isinstance(self.data, np.ndarray) else self.data
        return self._replace(data=data, children=[child.copy() for child in self.children])


UNKNOWN = Type("unknown")


def unreadable(problem: str) -> Type:
    return Type("unreadable", problem=problem)


def numbers(dtype: Any, shape: tuple[int, ...] = ()) -> Type:
    native = np.dtype(dtype).newbyteorder("=")
    if native not in NAMES and native.kind not in "mM":
        return unreadable(native.name)
    if len(shape) >= MAX_RANK:
        return unreadable(f"more than {MAX_RANK} axes")
    return Type("numbers", dtype=native, shape=shape)


def text(is_unicode: bool = True, width: int | None = None) -> Type:
    whole, item = ("string", "char") if is_unicode else ("bytestring", "byte")
    items = (replace(numbers(np.uint8), parameters={"__array__": item}),)
    if width is None:
        return Type("list", items, parameters={"__array__": whole})
    return Type("regular", items, shape=(width,), parameters={"__array__": whole})


def lists(content: Type) -> Type:
    return Type("list", (content,))


def regular(content: Type, size: int) -> Type:
    return Type("regular", (content,), shape=(size,))


def option(content: Type) -> Type:
    return content if content.kind in ("option", "unreadable") else Type("option", (content,))


def record(fields: Collection[tuple[str, Type]]) -> Type:
    return with_fields(Type("record"), fields)


def with_fields(like: Type, fields: Collection[tuple[str, Type]]) -> Type:
    names = tuple(name for name, _ in fields)
    children = tuple(child for _, child in fields)
    is_tuple = like.is_tuple and names == like.fields
    return replace(like, fields=names, children=children, is_tuple=is_tuple)


def nested(path: Path, content: Type) -> Type:
    for name in reversed(path):
        content = record([(name, content)])
    return content


def leaves(type: Type, path: Path = ()) -> Iterator[tuple[Path, Type]]:
    """Each column that has no fields of its own, with the type of its innermost items."""
    if type.fields:
        for name, child in type.items():
            yield from leaves(child, (*path, name))
    elif type.kind in WRAPPERS and not type.is_text:
        yield from leaves(type.content, path)
    else:
        yield path, type


def project(type: Type, paths: Collection[Path]) -> Type:
    """The type with only these leaves."""
    if type.kind in WRAPPERS:
        return type.around(project(type.content, paths))
    if not type.fields:
        return type
    inner: dict[str, list[Path]] = {}
    for path in paths:
        inner.setdefault(path[0], []).append(path[1:])
    children = dict(type.items())
    return with_fields(type, [(name, project(children[name], inner[name])) for name in inner])


def merge(types: Sequence[Type]) -> Type:
    """The opposite of `project`."""
    first = types[0]
    if len(types) == 1:
        return first
    if any(type.kind != first.kind for type in types) or not first.children:
        return unreadable("several columns of that name")
    if first.kind != "record":
        return first.around(merge([type.content for type in types]))
    return with_fields(first, [(name, merge(found)) for name, found in _by_field(types).items()])


def distinct(type: Type, advice: str) -> Type:
    """Fields that share a name become one, which is unreadable."""
    if not type.fields:
        return replace(type, children=tuple(distinct(child, advice) for child in type.children))
    fields = []
    for name, (child, *others) in _by_field([type]).items():
        problem = f"{len(others) + 1} columns are named {name!r}; {advice}"
        fields.append((name, unreadable(problem) if others else distinct(child, advice)))
    return with_fields(type, fields)


def _by_field(types: Sequence[Type]) -> dict[str, list[Type]]:
    found: dict[str, list[Type]] = {}
    for type in types:
        for name, child in type.items():
            found.setdefault(name, []).append(child)
    return found


def unify(types: Mapping[str, Type], pads: bool) -> Type:
    """A type for the rows of several files, by name. If `pads`, a missing field is null."""
    (origin, first), *_ = types.items()
    if all(type == first for type in types.values()):
        return first
    for name, type in types.items():
        if type.kind == "unreadable":
            return unreadable(f"{type.problem}, in {name}")
    if any(type.kind == "option" for type in types.values()):
        return option(unify(_inside(types, "option"), pads))
    if any(type.kind == "unknown" for type in types.values()):
        return unify({name: type for name, type in types.items() if type.kind != "unknown"}, pads)
    if len({type.kind == "category" for type in types.values()}) > 1:
        return unify(_inside(types, "category"), pads)
    for name, type in types.items():
        if not _agree(first, type):
            return unreadable(f"{first} in {origin}, but {type} in {name}")
    if first.kind == "numbers":
        return replace(first, dtype=np.result_type(*{type.dtype for type in types.values()}))
    if first.kind != "record":
        return first.around(unify(_inside(types, first.kind), pads))
    children = {name: dict(type.items()) for name, type in types.items()}
    fields = []
    for field in _by_field(list(types.values())):
        found = {name: own[field] for name, own in children.items() if field in own}
        lacking = next((name for name in types if name not in found), None)
        if lacking is None:
            fields.append((field, unify(found, pads)))
        else:
            inner = option(unify(found, pads)) if pads else unreadable(f"missing from {lacking}")
            fields.append((field, inner))
    return with_fields(first, fields)


def _inside(types: Mapping[str, Type], kind: str) -> dict[str, Type]:
    return {name: type.content if type.kind == kind else type for name, type in types.items()}


def _agree(a: Type, b: Type) -> bool:
    if (a.kind, a.shape, a.is_text, a.form) != (b.kind, b.shape, b.is_text, b.form):
        return False
    kinds = {a.dtype.kind, b.dtype.kind}
    if kinds == {"i", "u"}:  # NumPy would make floats of int64 and uint64
        return np.result_type(a.dtype, b.dtype).kind == "i"
    return len(kinds) == 1 or kinds <= set("iuf")


def blank(type: Type, length: int) -> Chunk:
    """Nulls if the type has them, and otherwise whatever can lie beneath nulls."""
    if type.kind == "numbers":
        return Chunk(length, np.zeros((length, *type.shape), type.dtype))
    if type.kind == "list":
        return Chunk(length, np.zeros(length + 1, INT64), [blank(type.content, 0)])
    if type.kind == "regular":
        return Chunk(length, None, [blank(type.content, length * type.shape[0])])
    if type.kind == "category":
        return Chunk(length, np.zeros(length, CODES), [blank(type.content, min(length, 1))])
    if type.kind == "host":
        one = type.form.length_one_array() if length else type.form.length_zero_array()
        return Chunk(length, one[np.zeros(length, INT64)])
    valid = np.zeros(length, bool) if type.kind == "option" and length else None
    return Chunk(length, valid, [blank(child, length) for child in type.children])
