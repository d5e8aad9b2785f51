"""The nodes of a layout. They never change, and their buffers are lazy.

Lists are packed: their offsets start at 0 and end at their content's length. An option's content
has the option's own length, with harmless items under the missing ones, so arithmetic needs no
compaction.
"""

import copy
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from .._algorithms import _gathered
from .._dtypes import BOOL, DType
from .._graph import _axes, _lists, _rows, _shape, _terms
from .._graph._expressions import apply, gather, where
from .._graph._lists import Lists
from .._graph._node import Node
from .._graph._rows import Rows
from .._graph._session import Session
from .._graph._shape import Extent

Parameters = Mapping[str, Any]
NO_PARAMETERS: Parameters = {}

_MAX_POSTPONED = 32


class Unsupported(Exception):
    """The daemon cannot do this, for the reason given, so Awkward must."""


class Layout:
    session: Session
    length: Extent
    parameters = NO_PARAMETERS
    is_string = False
    is_regular = False
    type_text: str | None = None  # as a program's signature has it

    # As Awkward's purelist_depth, minmax_depth and purelist_isregular.
    depth = 1
    depths = (1, 1)
    is_rectangular = True

    def take(self, rows: Rows) -> "Layout":
        raise NotImplementedError

    def nodes(self) -> Iterator[Node]:
        """All its buffers."""
        return iter(())

    def with_parameters(self, parameters: Parameters) -> Self:
        if not parameters and not self.parameters:
            return self
        changed = copy.copy(self)
        changed.parameters, changed.type_text = parameters, None
        return changed

    def element(self) -> "Layout":
        """What lies under all its lists and options."""
        return self


class Numbers(Layout):
    """Dates and times are int64 on the daemon. Only the released classes have further axes."""

    is_time = False
    picks: tuple[Lists, Rows] | None = None  # if they are positions in lists, the same globally

    def __init__(
        self, node: Node, parameters: Parameters = NO_PARAMETERS, dtype: DType | None = None
    ) -> None:
        self.node, self.session, self.length = node, node.session, node.shape[0]
        self.operand = node  # for an expression in which some other operand has the length
        self.parameters, self._handle = parameters, node.new_handle()
        self.dtype = node.dtype if dtype is None else dtype
        if dtype is not None and dtype.kind in "mM":
            self.is_time = True

    def take(self, rows: Rows) -> "Numbers":
        node = self.node
        taken = rows.of(node) if len(node.shape) == 1 else _gathered.select(node, rows)
        return Numbers(taken, self.parameters, self.dtype)

    def nodes(self) -> Iterator[Node]:
        yield self.node


class Constant(Numbers):
    """One number many times over, which is rarely stored."""

    def __init__(
        self,
        value: Node,
        length: Extent,
        parameters: Parameters = NO_PARAMETERS,
        dtype: DType | None = None,
    ) -> None:
        self.operand, self.session, self.length = value, value.session, length
        self.parameters, self.dtype = parameters, value.dtype if dtype is None else dtype
        self.is_time = self.dtype.kind in "mM"

    @functools.cached_property
    def node(self) -> Node:  # type: ignore[override]
        return _axes.spread(self.operand, _rows.like(self.session, self.length))

    def take(self, rows: Rows) -> "Numbers":
        if rows.index.suspect:
            rows.verify()
        return Constant(self.operand, rows.size(), self.parameters, self.dtype)


def numbers(
    node: Node, length: Extent, parameters: Parameters = NO_PARAMETERS, dtype: DType | None = None
) -> Numbers:
    """Of an expression, which is a single number if all its operands were constants."""
    return (
        Numbers(node, parameters, dtype)
        if node.shape
        else Constant(node, length, parameters, dtype)
    )


def constant(session: Session, value: Any, dtype: DType, length: Extent) -> Constant:
    return Constant(_terms.number(session, value, dtype), length)


class Unknown(Layout):
    """Of no type. It has a length only under an option, whose items are then all missing."""

    def __init__(self, session: Session, length: Extent = 0) -> None:
        self.session, self.length = session, length

    def take(self, rows: Rows) -> "Unknown":
        rows.verify()
        return Unknown(self.session, rows.size())

    def as_numbers(self, dtype: DType) -> Numbers:
        return constant(self.session, 0, dtype, self.length)


class List(Layout):
    """A string is a list of bytes. `is_regular` says that the lists' one size is in the type."""

    codes: "tuple[List, Rows] | None" = None  # if these lists are taken from a few distinct ones

    def __init__(
        self,
        lists: Lists,
        content: Layout,
        parameters: Parameters = NO_PARAMETERS,
        is_regular: bool = False,
    ) -> None:
        self.lists, self.content, self.parameters = lists, content, parameters
        self.session, self.length, self.is_regular = lists.session, lists.count, is_regular
        if parameters:
            self.is_string = parameters.get("__array__") in ("string", "bytestring")

    @property
    def size(self) -> int:
        assert self.lists.size is not None
        return self.lists.size

    @property
    def depth(self) -> int:  # type: ignore[override]
        return 1 if self.is_string else self.content.depth + 1

    @property
    def depths(self) -> tuple[int, int]:  # type: ignore[override]
        least, most = self.content.depths
        return (1, 1) if self.is_string else (least + 1, most + 1)

    @property
    def is_rectangular(self) -> bool:  # type: ignore[override]
        return self.is_regular and self.content.is_rectangular

    def around(self, content: Layout, parameters: Parameters | None = None) -> "List":
        """The same lists, of other items."""
        kept = self.parameters if parameters is None else parameters
        return List(self.lists, content, kept, self.is_regular)

    def cut(self, lists: Lists, is_regular: bool = False) -> "List":
        """Other lists, of some of the same items."""
        return List(lists, self.content.take(lists.items), self.parameters, is_regular)

    def take(self, rows: Rows) -> "List":
        if self.codes:
            return coded(self.codes[0], self.codes[1].then(rows))
        return self.cut(self.lists.take(rows), self.is_regular)

    def nodes(self) -> Iterator[Node]:
        if not self.is_regular:
            yield self.lists.offsets
        yield from self.content.nodes()

    def with_parameters(self, parameters: Parameters) -> "List":
        return self.around(self.content, parameters)

    def element(self) -> Layout:
        return self if self.is_string else self.content.element()


def regular(
    content: Layout, count: Extent, size: int, parameters: Parameters = NO_PARAMETERS
) -> List:
    lists = _lists.of_equal_length(content.session, count, size, content.length)
    return List(lists, content, parameters, True)


def coded(values: List, codes: Rows) -> List:
    """`values[codes]`, which are spelled out only for what cannot work on the codes."""
    lists = values.take(codes)
    lists.codes = lists.codes or (values, codes)
    return lists


def into(lists: Lists, layout: Layout) -> Layout:
    """Repeats each row for every item of its list."""
    return layout if lists.size == 1 else layout.take(Rows(lists.parents(), repeats=True))


class Option(Layout):
    """With no `valid`, nothing is missing. `option` makes one whose content may be another."""

    _compact: Layout | None = None

    def __init__(
        self, valid: Node | None, content: Layout, parameters: Parameters = NO_PARAMETERS
    ) -> None:
        self.valid, self.content, self.parameters = valid, content, parameters
        self.session, self.length = content.session, content.length
        self._handle = valid and valid.new_handle()

    @property
    def depth(self) -> int:  # type: ignore[override]
        return self.content.depth

    @property
    def depths(self) -> tuple[int, int]:  # type: ignore[override]
        return self.content.depths

    @property
    def is_rectangular(self) -> bool:  # type: ignore[override]
        return self.content.is_rectangular

    def mask(self) -> Node:
        return self.valid or constant(self.session, True, BOOL, self.length).node

    def compact(self) -> Layout:
        """Only the items that are there."""
        if not self.valid:
            return self.content
        return self._compact or self.content.take(Rows(_axes.nonzero(self.valid)))

    def take(self, rows: Rows) -> "Option":
        valid = self.valid
        if valid:  # the fields of one record then keep one mask
            key = ("valid", valid.serial, rows.index.serial)
            valid = self.session.remember(key, functools.partial(rows.of, valid))
        elif rows.optional:
            valid = rows.present()
        return Option(valid, self.content.take(rows), self.parameters)

    def nodes(self) -> Iterator[Node]:
        if self.valid:
            yield self.valid
        yield from self.content.nodes()

    def element(self) -> Layout:
        return self.content.element()


def without_option(layout: Layout) -> Layout:
    return layout.content if isinstance(layout, Option) else layout


def both(a: Node | None, b: Node | None) -> Node | None:
    """Of two masks."""
    if not a or not b or a is b:
        return a or b
    return a.session.remember(("both", a.serial, b.serial), lambda: apply(np.bitwise_and, a, b))


def option(valid: Node | None, content: Layout, parameters: Parameters = NO_PARAMETERS) -> Option:
    if isinstance(content, Option):
        merged = {**content.parameters, **parameters}
        return Option(both(valid, content.valid), content.content, merged)
    return Option(valid, content, parameters)


def singles(valid: Node) -> Lists:
    """Lists of one item where `valid` is true, and of none elsewhere."""
    total = _axes.nonzero(valid).shape[0]
    return valid.session.remember(("singles", valid.serial), lambda: _lists.of_counts(valid, total))


def scatter(valid: Node | None, compact: Layout, parameters: Parameters = NO_PARAMETERS) -> Option:
    """The reverse of `Option.compact`."""
    if not valid:
        return option(None, compact, parameters)
    places, session = singles(valid), valid.session
    content: Layout
    if isinstance(compact, List) and not compact.is_regular:
        inner = compact.lists

        def spread() -> Lists:
            lists = Lists(gather(inner.offsets, places.offsets), places.count, inner.total)
            lists.chosen_by = valid
            return lists

        lists = session.remember(("scatter", valid.serial, inner.serial), spread)
        content = List(lists, compact.content, compact.parameters)
    else:
        index = session.remember(
            ("ranks of", valid.serial), lambda: where(valid, places.starts(), -1)
        )
        content = compact.take(_rows.or_blank(index))
    result = option(valid, content, parameters)
    if result.valid is valid and not isinstance(compact, Option):
        result._compact = compact
    return result


class Later:
    """A field that is worked out when first used: a cut on a wide record touches few fields."""

    __slots__ = ("_work", "depth", "like")

    def __init__(
        self, value: Any, change: Callable[[Any], Layout], like: Layout | None = None
    ) -> None:
        """It stands for `change(value)`, which has the type of `like` if that is given."""
        self._work: tuple[Any, Callable[[Any], Layout]] | None = value, change
        self.like = like
        self.depth: int = value.depth + 1 if isinstance(value, Later) else 0
        if self.depth > _MAX_POSTPONED:
            self.get()

    def get(self) -> Layout:
        if work := self._work:
            value, change = work
            self.like = change(value.get() if isinstance(value, Later) else value)
            self._work, self.depth = None, 0
        assert self.like
        return self.like


Field = Layout | Later


class Records(Layout):
    """The fields of tuples are named "0", "1" and so on."""

    def __init__(
        self,
        session: Session,
        fields: Mapping[str, Field],
        length: Extent,
        parameters: Parameters = NO_PARAMETERS,
        is_tuple: bool = False,
    ) -> None:
        self.session, self.fields, self.length = session, fields, length
        self.parameters, self.is_tuple = parameters, is_tuple

    @functools.cached_property
    def depths(self) -> tuple[int, int]:  # type: ignore[override]
        depths = [self.like(name).depths for name in self.fields] or [(1, 1)]
        return min(least for least, _ in depths), max(most for _, most in depths)

    def field(self, name: str) -> Layout:
        found = self.fields[name]
        return found.get() if isinstance(found, Later) else found

    def like(self, name: str) -> Layout:
        """Some layout that has the field's type."""
        found = self.fields[name]
        return (found.like or found.get()) if isinstance(found, Later) else found

    def of(self, fields: Mapping[str, Field], parameters: Parameters | None = None) -> "Records":
        kept = self.parameters if parameters is None else parameters
        return Records(self.session, fields, self.length, kept, self.is_tuple)

    def map(
        self, change: Callable[[Layout], Layout], parameters: Parameters | None = None
    ) -> "Records":
        return self.of({name: change(self.field(name)) for name in self.fields}, parameters)

    def take(self, rows: Rows) -> "Records":
        if not self.fields:
            rows.verify()
        change = functools.partial(_take, rows)
        fields = {
            name: Later(field, change, field.like if isinstance(field, Later) else field)
            for name, field in self.fields.items()
        }
        return Records(self.session, fields, rows.size(), self.parameters, self.is_tuple)

    def nodes(self) -> Iterator[Node]:
        for name in self.fields:
            yield from self.field(name).nodes()


def _take(rows: Rows, layout: Layout) -> Layout:
    return layout.take(rows)


def records(
    contents: Sequence[Layout], names: Iterable[str] | None, parameters: Parameters = NO_PARAMETERS
) -> Records:
    """Tuples, if there are no names."""
    fields = dict(
        zip(map(str, range(len(contents))) if names is None else names, contents, strict=True)
    )
    return Records(contents[0].session, fields, contents[0].length, parameters, names is None)


class Union(Layout):
    """`rows` point into the members, laid one after the other. None at all means every row.

    Unlike Awkward's, it lies under an option, and no member is an option.
    """

    def __init__(
        self,
        members: Sequence[Layout],
        rows: Rows | None = None,
        parameters: Parameters = NO_PARAMETERS,
    ) -> None:
        self.members, self.rows, self.parameters = members, rows, parameters
        self.session = members[0].session
        self.length = rows.size() if rows else _shape.total([x.length for x in members])

    @property
    def depth(self) -> int:  # type: ignore[override]
        depths = {member.depth for member in self.members}
        return depths.pop() if len(depths) == 1 else -1

    @property
    def depths(self) -> tuple[int, int]:  # type: ignore[override]
        depths = [member.depths for member in self.members]
        return min(least for least, _ in depths), max(most for _, most in depths)

    @property
    def is_rectangular(self) -> bool:  # type: ignore[override]
        return all(member.is_rectangular for member in self.members)

    def positions(self) -> Node:
        return self.rows.index if self.rows else _rows.every(self.session, self.length)

    def take(self, rows: Rows) -> "Union":
        return Union(self.members, self.rows.then(rows) if self.rows else rows, self.parameters)

    def nodes(self) -> Iterator[Node]:
        if self.rows:
            yield self.rows.index
        for member in self.members:
            yield from member.nodes()


class OnHost(Layout):
    """What the daemon cannot hold. `fetch` gives Awkward's layout, of which `rows` are meant."""

    def __init__(
        self,
        session: Session,
        form: Any,
        fetch: Callable[[], Any],
        length: Extent,
        rows: Rows | None = None,
    ) -> None:
        self.session, self.form, self.fetch = session, form, fetch
        self.length, self.rows, self.parameters = length, rows, form.parameters
        self.depth, self.depths = form.purelist_depth, form.minmax_depth
        self.is_rectangular = form.purelist_isregular

    def take(self, rows: Rows) -> "OnHost":
        chosen = self.rows.then(rows) if self.rows else rows
        return OnHost(self.session, self.form, self.fetch, rows.size(), chosen)

    def nodes(self) -> Iterator[Node]:
        if self.rows:
            yield self.rows.index

    def with_parameters(self, parameters: Parameters) -> "OnHost":
        raise self.refusal()

    def refusal(self) -> Unsupported:
        return Unsupported(f"it cannot hold {self.form.type!s:.60}")


def refusal(layout: Layout) -> Unsupported:
    """For a layout that an algorithm has no case for."""
    if isinstance(layout, OnHost):
        return layout.refusal()
    kind = "strings" if layout.is_string else type(layout).__name__.lower()
    return Unsupported(f"for {'a union' if isinstance(layout, Union) else kind}")


def common(parameters: Iterable[Parameters]) -> Parameters:
    """Those on which all agree."""
    first, *others = parameters
    if not first:
        return NO_PARAMETERS
    return {
        key: value
        for key, value in first.items()
        if value is not None and all(other.get(key) == value for other in others)
    }


class Wrapper:
    """An array of Awkward's class, as a program sees it without importing Awkward."""

    _on_daemon: Layout

    def _layouts(self) -> list[Layout]:
        """Its own, and any others to which it refers."""
        raise NotImplementedError

    def _around(self, layouts: list[Layout]) -> "Wrapper":
        """One like it, of other `_layouts`."""
        raise NotImplementedError

    def _signature(self) -> object:
        """All else in which two arguments could differ to a traced function."""
        raise NotImplementedError

    def _maker(self, arguments: "list[tuple[Wrapper, int]]") -> Callable[[Layout, list[Any]], Any]:
        """For a traced result, a way to wrap each call's layout, given that call's values."""
        raise NotImplementedError
