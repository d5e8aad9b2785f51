"""The structure of a jagged array: which items belong to which list."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _dtypes, _site
from .._dtypes import BOOL, INT64
from .._errors import InvalidError
from . import _axes, _expressions, _extents, _indexing, _rows, _shape, _terms
from ._expressions import Operand, apply, gather, where
from ._memory import download, upload
from ._node import Node, serials
from ._rows import Rows
from ._session import Session
from ._shape import Extent, Size
from ._steps import operation, outputs_of

_FAR = 1 << 61  # further than any list is long, and safe to add up


class Lists:
    """`count` lists that hold all of `total` items. The offsets are int64, and start at 0."""

    items: Rows  # in lists cut from others, where each item was
    chosen_by: Node | None = None
    # Of lists that have at most one item: where it was in the others, or -1; and its list.
    singles: Node | None = None
    _parents: Node | None = None
    size: int | None = None  # of every list, if they are known to have one

    def __init__(self, offsets: Node, count: Extent, total: Extent) -> None:
        self.offsets = offsets
        self.session = offsets.session
        self.count = count
        self.total = total
        self.serial = next(serials)  # shared by lists that were found equal

    def counts(self) -> Node:
        counts = self._once("counts", lambda: _axes.diff(self.offsets, 0, self.count))
        self.session.remember(("with counts", counts.serial), lambda: self)
        return counts

    def parents(self) -> Node:
        parents = self._parents or self._once("parents", lambda: self._spelled_out("parent"))
        parents.below = self.count
        return parents

    def positions(self) -> Node:
        return self._once("positions", lambda: self._spelled_out("index"))

    def like_items(self) -> Node:
        """Any array that has a value for each item."""
        cut = vars(self).get("items")
        return cut.index if cut and cut.span is None else self.positions()

    def starts(self) -> Node:
        x, at = self.offsets, [{"stop": -1}]
        return self._once(
            "starts", lambda: operation("index", INT64, (self.count,), x.session, x=x, at=at)
        )

    def firsts(self, content: Node, fill: Operand) -> Node:
        """Each list's first item, or else `fill`."""
        first = self.singles
        if first and (items := _expressions.regather(content, self.items.index, first)):
            return where(apply(np.greater_equal, first, 0), items, fill)
        if _shape.formula_of(self.count):
            first, present = self.starts(), _expressions.cast(self.counts(), BOOL)
        else:  # `starts` would have the daemon wait to learn how many lists there are
            first = self._once("firsts", lambda: self.reduce(self.parents(), "argmin"))
            present = apply(np.greater_equal, first, 0)
        return where(present, gather(content, first, guarded=True), fill)

    def local(self, positions: Node, parents: Node) -> Node:
        return apply(np.subtract, positions, gather(self.offsets, parents))

    def ranks(self) -> Node:
        """Each item's position in its list."""
        return self._once("ranks", lambda: self.local(self.positions(), self.parents()))

    def _once(self, name: str, make: Callable[[], Node]) -> Node:
        return self.session.remember((name, self.serial), make)

    def _spelled_out(self, output: str) -> Node:
        wanted = {output: (INT64, (self.total,))}
        return outputs_of("expand", wanted, self.session, offsets=self.offsets)[0]

    def check_count(self, count: Extent, what: str) -> None:
        def mismatch(given: object, lists: object) -> InvalidError:
            return InvalidError(f"{what} has a length of {given}, but there are {lists} lists")

        _extents.check_equal(self.session, count, self.count, mismatch)

    def check_equal(self, other: "Lists") -> None:
        """Lists of different origins cost one round trip to compare, the first time."""
        if other.serial == self.serial:
            return
        self.check_count(other.count, "the other array")
        differ = apply(np.not_equal, self.offsets, other.offsets)
        if trace := differ.trace:
            if (pair := frozenset((self.serial, other.serial))) not in trace.checked:
                trace.checked.add(pair)
                _extents.refuse_if(_axes.reduce(differ, "any"), _unequal_lists)
            return
        if first := int(download(_axes.reduce(differ, "argmax"))):
            a, b = (download(_indexing.get(x.counts(), (first - 1,))) for x in (self, other))
            raise InvalidError(f"list {first - 1} has {a} items in one array, and {b} in the other")
        for lists in (self, other):  # known totals broadcast with certainty
            _extents.resolve(lists.total)
        self.serial = other.serial = min(self.serial, other.serial)

    def reduce(self, content: Node, reducer: str, **options: Any) -> Node:
        dtype = _dtypes.reduced(content.dtype, reducer)
        arguments = {"x": content, "offsets": self.offsets, "op": reducer, **options}
        return operation("segment_reduce", dtype, (self.count,), content.session, **arguments)

    def select(self, mask: Node) -> "Lists":
        """The same lists, with only the items where `mask` is true."""

        def make() -> Lists:
            arguments = {"mask": mask, "offsets": self.offsets}
            return self._derive("select", ["index"], **arguments)[0]

        return mask.session.remember(("select", self.serial, mask.serial), make)

    def take(self, rows: Rows) -> "Lists":
        """Whole lists."""

        def make() -> Lists:
            span, session = rows.span, self.session
            if span is None:
                after = following(rows.index)  # which is 0 for a blank, as its start is
                stops = gather(self.offsets, after, rows.suspect)
                lists = of_ranges(rows.of(self.offsets), stops, rows.size())
                lists.items.repeats = rows.repeats
            elif span.step == 1 and not self.offsets.trace:
                lists = self._between(span.start, span.start + len(span))
            else:
                ends = _rows.of_span(session, range(span.start + 1, span.stop + 1, span.step))
                lists = of_ranges(rows.of(self.offsets), ends.of(self.offsets), len(span))
            lists.chosen_by = rows.index  # so that the same choice finds these lists again
            return lists

        return self.session.remember(("take", self.serial, rows.index.serial), make)

    def _between(self, start: int, stop: int) -> "Lists":
        """Neighbouring lists hold a slice of the items. It takes a round trip to learn which."""
        session = self.session
        ends = download(_indexing.get(self.offsets, (slice(start, stop + 1, stop - start or 1),)))
        items = range(int(ends[0]), int(ends[-1]))
        offsets = _rows.of_span(session, range(start, stop + 1)).of(self.offsets)
        if items.start:
            offsets = apply(np.subtract, offsets, items.start)
        lists = Lists(offsets, stop - start, len(items))
        lists.items = _rows.of_span(session, items)
        return lists

    def slice(self, part: slice) -> "Lists":
        """That part of each list."""
        part.indices(0)  # refuses a step of 0
        bounds = [
            None if bound is None else max(-_FAR, min(operator.index(bound), _FAR))
            for bound in (part.start, part.stop, part.step)
        ]
        key = ("slice", self.serial, *bounds)
        return self.session.remember(key, lambda: self._slice(*bounds))

    def _slice(self, start: int | None, stop: int | None, stride: int | None) -> "Lists":
        stride, counts = stride or 1, self.counts()
        least = 0 if stride > 0 else -1
        most = apply(np.add, counts, least)

        def clamp(bound: int | None, far: int) -> Node:
            bound = far if bound is None else bound
            if bound < 0:
                return apply(np.maximum, apply(np.add, counts, bound), least)
            return apply(np.minimum, most, bound)

        forward = _FAR if stride > 0 else -_FAR
        first, end = clamp(start, -forward), clamp(stop, forward)
        begin = apply(np.add, self.starts(), first)
        picked = apply(np.negative, apply(np.floor_divide, apply(np.subtract, first, end), stride))
        lists = of_ranges(begin, apply(np.add, begin, picked), self.count)
        if stride != 1:
            # `parents()` would hold the lists, and the cycle would keep their memory.
            origin = gather(begin, lists._spelled_out("parent"))
            steps = apply(np.subtract, lists.items.index, origin)
            lists.items = Rows(apply(np.add, origin, apply(np.multiply, steps, stride)))
        return lists

    def head(self, most: Operand) -> "Lists":
        """The first items of each list. Their number may be a program's argument."""
        starts = self.starts()
        stops = apply(np.add, starts, apply(np.minimum, self.counts(), most))
        return of_ranges(starts, stops, self.count)

    def locate(self, local: Node, parents: Node | None = None) -> Rows:
        """Positions within lists, one for each list or else for each of `parents`."""
        starts, counts = self.starts(), self.counts()
        if parents:
            starts, counts = gather(starts, parents), gather(counts, parents)
        inside = _rows.within(local, counts)
        return Rows(
            where(apply(np.less, inside, 0), -1, apply(np.add, starts, inside)), _site.here()
        )

    def at_most_one(self, positions: Node) -> "Lists":
        """For each list, the item at its global position, or none if that is -1."""
        starts, stops = apply(np.maximum, positions, 0), apply(np.add, positions, 1)
        wanted = {"offsets": (INT64, self.offsets.shape)}
        [offsets] = outputs_of("expand", wanted, starts.session, starts=starts, stops=stops)
        # Most uses need no offsets, and this is one pass where `expand` is three.
        parents = _axes.nonzero(apply(np.greater_equal, positions, 0))
        lists = Lists(offsets, self.count, parents.shape[0])
        lists.items = Rows(gather(positions, parents))
        lists.singles, lists._parents = positions, parents
        return lists

    def combinations(self, k: int) -> tuple["Lists", list[Node]]:
        if not 2 <= k <= 8:
            raise InvalidError(f"combinations have 2 to 8 members, not {k}")
        members = [f"i{member}" for member in range(k)]
        return self._derive("combinations", members, offsets=self.offsets, k=operator.index(k))

    def interleave(self, others: Sequence["Lists"]) -> "Lists":
        """Its `items` point into all the contents, one after the other."""
        for other in others:
            self.check_count(other.count, "another array")
        offsets = [lists.offsets for lists in (self, *others)]
        return self._derive("interleave", ["index"], offsets=offsets)[0]

    def _derive(
        self, method: str, outputs: list[str], **arguments: Any
    ) -> tuple["Lists", list[Node]]:
        total = Size()
        wanted = {"offsets": (INT64, self.offsets.shape)} | {o: (INT64, (total,)) for o in outputs}
        offsets, *indices = outputs_of(method, wanted, self.session, **arguments)
        lists = Lists(offsets, self.count, total)
        if len(indices) == 1:
            lists.items = Rows(indices[0])
        return lists, indices


def following(index: Node) -> Node:
    return _expressions.term("int64({})+1", INT64, index, weight=8)


def _unequal_lists(*_: object) -> InvalidError:
    return InvalidError("the lists of two arrays differ in length")


def of_ranges(starts: Node, stops: Node, count: Extent) -> Lists:
    total = Size()
    wanted = {"offsets": (INT64, (_shape.total([count, 1]),)), "index": (INT64, (total,))}
    offsets, index = outputs_of("expand", wanted, starts.session, starts=starts, stops=stops)
    lists = Lists(offsets, count, total)
    lists.items = Rows(index)
    return lists


class EqualLists(Lists):
    """Their structure is arithmetic, so most uses need no offsets."""

    size: int

    def __init__(self, session: Session, count: Extent, size: int, total: Extent | None) -> None:
        self.session, self.count, self.size = session, count, size
        self.total = (_shape.product((count, size)) if size else 0) if total is None else total
        self.serial = next(serials)

    @functools.cached_property
    def offsets(self) -> Node:  # type: ignore[override]
        ends = _rows.every(self.session, _shape.total([self.count, 1]))
        return ends if self.size == 1 else apply(np.multiply, ends, self.size)

    def positions(self) -> Node:
        return _rows.every(self.session, self.total)

    def parents(self) -> Node:
        if self.size <= 1:
            return self.positions()
        return self._once("parents", lambda: apply(np.floor_divide, self.positions(), self.size))

    def starts(self) -> Node:
        every = _rows.every(self.session, self.count)
        return self._once("starts", lambda: apply(np.multiply, every, self.size))

    def ranks(self) -> Node:
        return self._once("ranks", lambda: apply(np.remainder, self.positions(), self.size or 1))

    def take(self, rows: Rows) -> "Lists":
        def make() -> Lists:
            lists, span, size = (
                EqualLists(self.session, rows.size(), self.size, None),
                rows.span,
                self.size,
            )
            lists.chosen_by = rows.index
            if size == 1:
                lists.items = rows
            elif not size:
                rows.verify()
                lists.items = _rows.of_span(self.session, range(0))
            elif span is not None and span.step == 1:
                lists.items = _rows.of_span(
                    self.session, range(span.start * size, span.stop * size)
                )
            else:
                row = gather(rows.index, lists.parents())
                index = apply(np.add, apply(np.multiply, row, size), lists.ranks())
                lists.items = Rows(index, rows.suspect)
                if rows.optional:
                    lists.items = _rows.or_blank(apply(np.maximum, index, -1))
            return lists

        return self.session.remember(("take", self.serial, rows.index.serial), make)


def of_equal_length(
    session: Session, count: Extent, length: int, total: Extent | None = None
) -> Lists:
    """Give `total` if the items have an extent already."""
    key = ("equal", count if (known := _shape.known(count)) is None else known, length)
    return session.remember(key, lambda: EqualLists(session, count, length, total))


def with_counts(counts: Node) -> Lists | None:
    """The lists whose `counts()` this is, if they still live."""
    return counts.session.recall(("with counts", counts.serial))  # type: ignore[no-any-return]


def of_lengths(counts: Node) -> Lists:
    """Where their sum is not known. The `items` are the positions within the lists."""
    return of_ranges(
        _axes.spread(_terms.number(counts.session, 0, INT64), counts), counts, counts.shape[0]
    )


def of_counts(counts: Node, total: Extent) -> Lists:
    """The counts must add up to `total`."""
    zero = upload(counts.session, np.zeros(1, INT64))
    ends = _expressions.cast(_axes.scan(counts, "sum", 0), INT64)
    return Lists(_axes.concatenate([zero, ends]), counts.shape[0], total)


def _check_offsets_type(offsets: Node) -> None:
    if offsets.dtype.kind not in "iu" or len(offsets.shape) != 1:
        raise InvalidError(
            f"offsets must be 1-D integers, not {offsets.dtype} {_shape.show(offsets.shape)}"
        )


def of_traced_offsets(offsets: Node, size: Extent) -> Lists:
    """Each call checks them. Their `items` are the part of the content that they cover."""
    _check_offsets_type(offsets)
    offsets, session = _expressions.cast(offsets, INT64), offsets.session
    starts, stops = (_indexing.get(offsets, (part,)) for part in (slice(-1), slice(1, None)))
    zero, end = upload(session, np.zeros(1, INT64)), _extents.measure(session, size)
    rises = _axes.diff(_axes.concatenate([zero, offsets, _extents.reshape(end, (1,))]))
    falls = _axes.reduce(apply(np.less, rises, 0), "any")
    is_empty = apply(np.equal, _extents.measure(session, offsets.shape[0]), 0)
    _extents.refuse_if(
        apply(np.bitwise_or, falls, is_empty),
        lambda *_: InvalidError("offsets need at least one item, and must rise within the content"),
    )
    return of_ranges(starts, stops, starts.shape[0])


def of_offsets(offsets: Node, size: int) -> tuple[Lists, slice]:
    """Checks a user's offsets on the daemon; also gives the part of the content that they cover."""
    _check_offsets_type(offsets)
    count = _extents.resolve(offsets.shape[0]) - 1
    if count < 0:
        raise InvalidError("offsets need at least one item")
    offsets = _expressions.cast(offsets, INT64)
    ends = _indexing.get(offsets, (slice(None, None, count or 1),))
    least = _axes.reduce(_axes.diff(offsets), "min", keepdims=True, initial=0)
    *bounds, fall = download(_axes.concatenate([ends, least])).tolist()
    first, last = bounds[0], bounds[-1]
    if fall < 0 or first < 0 or last > size:
        raise InvalidError(
            f"the offsets {'fall somewhere' if fall < 0 else f'run from {first} to {last}'}; "
            f"they must rise within the content's {size} items"
        )
    packed = apply(np.subtract, offsets, first) if first else offsets
    return Lists(packed, count, last - first), slice(first, last)
