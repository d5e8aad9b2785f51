"""A selection of rows, which applies in the same way to arrays, lists and records."""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _dtypes, _site
from .._dtypes import BOOL, INT64, Host
from .._errors import OutOfRangeError
from .._site import Site
from . import _axes, _expressions, _extents, _shape, _steps, _terms
from ._expressions import Operand
from ._memory import store, upload
from ._node import FROM_END, GATHER, Node
from ._plan import MAX_WEIGHT
from ._session import Session
from ._shape import Extent, Size
from ._steps import operation

_INT64_MAX = (1 << 63) - 1


@dataclass(slots=True)
class Rows:
    index: Node
    suspect: Site | None = None  # the call that gave it, unless it is known to be in bounds
    span: range | None = None  # the same rows, if they are a slice, which needs no index
    repeats: bool = False  # whether it is likely to have each row several times
    optional: bool = False  # -1 then gives zeros or an empty list, for an option to hide

    def size(self) -> Extent:
        return self.index.shape[0]

    def of(self, node: Node, blank: int = 0) -> Node:
        if self.span is not None:
            return _sliced(node, self.span)
        if self.optional:
            items = _expressions.gather(node, self.index, guarded=True)
            blanks = _terms.number(node.session, blank, node.dtype)
            return _expressions.where(self.present(), items, blanks)
        if len(node.shape) == 1 and self.repeats:
            return _expressions.repeat(node, self.index)
        if len(node.shape) == 1:
            return _expressions.gather(node, self.index, self.suspect)
        return _steps.take(node, self.index, 0, self.suspect)

    def present(self) -> Node:
        index = self.index
        return index.session.remember(
            ("present", index.serial), lambda: _expressions.term("{}>=0", BOOL, index)
        )

    def then(self, rows: "Rows") -> "Rows":
        """`x[self][rows]` as one choice."""
        index = rows.of(self.index, -1)
        return or_blank(index) if self.optional or rows.optional else Rows(index)

    def verify(self) -> None:
        """For what has no buffer, and so would never come to read a bad index."""
        if self.span is None and self.index.operands and not self.index.trace:
            store([self.index])


def or_blank(index: Node) -> Rows:
    """Rows by an index whose items are in bounds or -1."""
    if index.weight > MAX_WEIGHT // 8:  # or a gather by it might be cut from its guard
        _terms.cut(index)
    return Rows(index, optional=True)


def every(session: Session, extent: Extent) -> Node:
    """The positions from 0."""
    if (count := _shape.known(extent)) is not None:
        return of_span(session, range(count)).index
    return session.remember(("every", extent), lambda: _axes.positions(session, extent))


def like(session: Session, extent: Extent) -> Node:
    """Any array of that length, for a number to be spread over."""
    if (count := _shape.known(extent)) is not None:
        return _axes.full(session, (count,), False, BOOL)
    assert isinstance(extent, Size)
    if (source := extent.source) and len((witness := source[0](extent)).shape) == 1:
        return witness  # type: ignore[no-any-return]
    return every(session, extent)


def failing_if(bad: Node, index: Node) -> Node:
    """`index`, as a step of its own that is out of range if any item of `bad` is true."""
    trap = _terms.gather(every(index.session, 1), _expressions.cast(bad, INT64), _site.here())
    checked = _expressions.term("{}+{}", INT64, index, trap, suspect=trap.suspect)
    _terms.cut(checked)
    return checked


def of_span(session: Session, span: range) -> Rows:
    return Rows(session.remember(span, lambda: _axes.arange(session, span)), span=span)


def sliced_extent(extent: Extent, part: slice) -> Extent:
    bounds = slice(*wire_slice(part).values())
    bounds.indices(0)  # refuses a step of 0
    return _shape.derive(lambda size: len(range(*bounds.indices(size))), extent)


def wire_slice(part: slice) -> dict[str, int | None]:
    bounds = {"start": part.start, "stop": part.stop, "step": part.step}
    return {
        name: None if bound is None else max(-_INT64_MAX, min(operator.index(bound), _INT64_MAX))
        for name, bound in bounds.items()
    }


def _of_traced_slice(session: Session, size: Extent, part: slice) -> Rows:
    at = wire_slice(part)

    def index() -> Node:
        every, shape = _axes.positions(session, size), (sliced_extent(size, part),)
        return operation("index", INT64, shape, session, x=every, at=[at])

    return Rows(session.remember(("slice of", size, *at.values()), index))


def selector(span: range) -> dict[str, int | None]:
    """The wire's slice for these positions."""
    if len(span) <= 1:
        return {"start": span.start, "stop": span.start + len(span)}
    return {"start": span.start, "stop": span.stop if span.stop >= 0 else None, "step": span.step}


def _sliced(node: Node, span: range) -> Node:
    session, shape = node.session, (len(span), *node.shape[1:])
    if span == range(len(span)) and _shape.known(node.shape[0]) == len(span):
        return node
    # Read once, and in this order, since another thread may be storing the node.
    doubtful, form, operands = node.suspect, node.form, node.operands
    if form is GATHER and operands and not doubtful and node.inline:
        return _expressions.gather(operands[0], _sliced(operands[1], span))
    if node.risks:  # so that a `where` can still guard it
        return Rows(of_span(session, span).index).of(node)
    return operation("index", node.dtype, shape, session, x=node, at=[selector(span)])


def as_index(key: Any) -> Host:
    array = _dtypes.on_host(key, "the index")
    if array.size == 0 and not isinstance(key, np.ndarray):
        return array.astype(INT64)
    if array.dtype == object and not array.ndim:
        raise IndexError(f"{key!r:.40} cannot serve as an index here")
    check_index_dtype(array.dtype)
    return array


def is_whole(part: object) -> bool:
    """Without `==`, since a slice's bounds may be arrays."""
    return isinstance(part, slice) and part.start is part.stop is part.step is None


def check_index_dtype(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biu":
        raise IndexError(f"an index must be integers, bools or a slice, not {dtype}")


def check_position(position: int, size: int) -> int:
    if not -size <= position < size:
        raise OutOfRangeError(f"index {position} is out of bounds for a length of {size}")
    return position % size


def mask_mismatch(mask: object, size: object) -> IndexError:
    return IndexError(f"the mask has {mask} items, but there are {size}")


def from_host(session: Session, index: Host, size: int) -> Node:
    """Checks integers here, where the error can be raised at once."""
    wide = index.astype(INT64, copy=False)
    if index.size:
        check_position(int(index.max()), size)
        if (least := int(index.min())) < 0:
            check_position(least, size)
            wide = np.where(wide < 0, wide + size, wide)
    return upload(session, wide)


def from_end(index: Node, length: Operand) -> Node:
    """Counts negative items from the end. Those out of bounds stay so."""
    wide = _expressions.cast(index, INT64)
    if index.dtype.kind == "u":
        return wide
    limit = _expressions.typed(index.session, length, INT64)
    return _expressions.term(FROM_END, INT64, wide, limit, weight=12)


def within(index: Node, length: Operand) -> Node:
    """Like `from_end`, but items out of bounds become -1, which no gather accepts."""
    limit = _expressions.typed(index.session, length, INT64)
    return _expressions.term(
        "where(({0}>=0)&({0}<{1}),{0},-1)", INT64, from_end(index, limit), limit, weight=16
    )


def choose(key: Any, session: Session, size: Extent) -> Rows:
    """Rows by a slice, a 1-D mask or integers."""
    if isinstance(key, slice):
        if _shape.trace_of(size):
            return _of_traced_slice(session, size, key)
        return of_span(session, range(*key.indices(_extents.resolve(size))))
    if not isinstance(key, Node):
        index = as_index(key)
        if index.dtype.kind != "b" and not _shape.trace_of(size):
            return Rows(from_host(session, index, _extents.resolve(size)))
        key = upload(session, index)
    session.check(key.session)
    check_index_dtype(key.dtype)
    if key.dtype.kind == "b":
        if len(key.shape) != 1:
            raise IndexError(f"the mask has shape {_shape.show(key.shape)}; expected one axis")
        _extents.check_equal(session, key.shape[0], size, mask_mismatch)
        return Rows(_axes.nonzero(key))
    if key.below == size:
        return Rows(key)
    wrapped = session.remember(
        ("rows", key.serial, size), lambda: from_end(key, _extents.measure(session, size))
    )
    return Rows(wrapped, _site.here())
