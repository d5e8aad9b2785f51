"""A histogram that the daemon fills, in a form that plotting libraries take."""

import itertools
import math
import operator
import weakref
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _exact
from .._dtypes import BOOL, FLOAT64, INT64, UINT64, DType, Host, is_float
from .._errors import InvalidError
from .._extras import need
from .._graph import _axes, _expressions, _shape
from .._graph._memory import download, store, upload
from .._graph._node import GATHER, Node
from .._graph._session import Session
from .._graph._steps import operation


class _Axis(list[tuple[float, float]]):
    """The bins, as the Unified Histogram Interface describes them."""

    class traits:
        circular = discrete = False


class Histogram:
    """Counts in half-open bins. The daemon fills it when it is first read.

    `plt.stairs(*h)` draws it, `hist.Hist(h)` converts it, and `+` merges two.
    """

    kind = "COUNT"

    def __init__(self, edges: Host, regular: bool, sums: list[Host] | tuple[Node, ...]) -> None:
        self.edges = edges
        self._regular = regular
        self._state = sums
        if isinstance(sums, tuple) and not sums[0].trace:
            unread = sums[0].session.histograms
            unread[id(self)] = weakref.ref(self, partial(unread.pop, id(self)))

    @property
    def _sums(self) -> list[Host]:
        """Underflow, the bins, overflow and NaN; with weights, also the same of their squares."""
        state = self._state
        if isinstance(state, tuple):
            if len(state) > 1:
                store(state, to_read=True)
            state = self._state = [*map(download, state)]
        return state

    def _read(self) -> None:
        self._state = self._sums

    def _nodes(self, session: Session) -> tuple[Node, ...]:
        state = self._state
        return state if isinstance(state, tuple) else tuple(upload(session, x) for x in state)

    def _traced_session(self) -> Session | None:
        state = self._state
        return state[0].session if isinstance(state, tuple) and state[0].trace else None

    def values(self, flow: bool = False) -> Host:
        """The count, or sum of weights, in each bin; with `flow`, also below and above them."""
        return self._sums[0][0 if flow else 1 : -1 if flow else -2].copy()

    def variances(self, flow: bool = False) -> Host:
        return self._sums[-1][0 if flow else 1 : -1 if flow else -2].copy()

    counts = values

    @property
    def underflow(self) -> Any:
        return self._sums[0][0].item()

    @property
    def overflow(self) -> Any:
        return self._sums[0][-2].item()

    @property
    def nan(self) -> Any:
        return self._sums[0][-1].item()

    @property
    def axes(self) -> tuple[Sequence[tuple[float, float]]]:
        return (_Axis(itertools.pairwise(self.edges.tolist())),)

    def to_numpy(self) -> tuple[Host, Host]:
        """The values and the edges, as `numpy.histogram` gives them."""
        return self.values(), self.edges

    def __iter__(self) -> Iterator[Host]:
        return iter(self.to_numpy())

    def __add__(self, other: "Histogram") -> "Histogram":
        if not isinstance(other, Histogram):
            return NotImplemented
        if self.edges.tolist() != other.edges.tolist():
            raise InvalidError("histograms with different bins cannot be added")
        parts = (0, -1)[: max(len(self._state), len(other._state))]
        if session := self._traced_session() or other._traced_session():
            a, b = self._nodes(session), other._nodes(session)
            sums = tuple(_expressions.apply(np.add, a[p], b[p]) for p in parts)
            return Histogram(self.edges, self._regular, sums)
        return Histogram(self.edges, self._regular, [self._sums[p] + other._sums[p] for p in parts])

    def __radd__(self, other: int) -> "Histogram":
        """Lets `sum` start from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Histogram):
            return NotImplemented
        ours, theirs = ([h._sums[0], h._sums[-1]] for h in (self, other))
        same_bins = self.edges.tolist() == other.edges.tolist()
        return same_bins and all(map(np.array_equal, ours, theirs))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_state": self._sums}

    def __repr__(self) -> str:
        if self._traced_session():
            return f"<arrayd.Histogram of {len(self.edges) - 1} bins, traced>"
        lo, hi = (f"{e:g}" if isinstance(e, float) else e for e in self.edges[[0, -1]].tolist())
        return (
            f"<arrayd.Histogram of {len(self.edges) - 1} bins over "
            f"[{lo}, {hi}): {self.values().sum()} inside, "
            f"{self.underflow} below, {self.overflow} above, {self.nan} NaN>"
        )

    def _to_boost_histogram_(self) -> Any:
        """Boost counts NaN as overflow."""
        boost, edges = need("boost_histogram", "hist"), self.edges
        if any(float(edge) != edge for edge in edges.tolist()):
            raise InvalidError("hist keeps its edges as float64, which would round these")
        axis = boost.axis.Variable(edges)
        if self._regular:
            axis = boost.axis.Regular(len(edges) - 1, edges[0], edges[-1])
        sums = [np.append(part[:-2], part[-2] + part[-1]) for part in self._sums]
        weighted = len(sums) > 1
        result = boost.Histogram(
            axis, storage=boost.storage.Weight() if weighted else boost.storage.Int64()
        )
        result[...] = np.stack(sums, axis=-1) if weighted else sums[0]
        return result


def fill(
    x: Node, bins: int | ArrayLike, span: Sequence[float] | None, weights: Node | None
) -> Histogram:
    binning: dict[str, Any] = {}
    if is_count(bins):
        count = operator.index(bins)  # type: ignore[arg-type]
        lo, hi = _span(x) if span is None else map(_axes.plain, span)
        assert lo is not None and hi is not None
        if count < 1 or not -math.inf < lo < hi < math.inf:
            raise InvalidError(
                f"{count} bins from {lo} to {hi}; expected some, over a finite range"
            )
        wide = _are_wide_integers(x, lo, hi)
        hi = max(hi, lo + count) if wide and span is None else hi
        if wide and (dtype := _dtype_of_edges(math.ceil(lo), math.ceil(hi))) is not None:
            edges = _integer_edges(math.ceil(lo), math.ceil(hi), count, dtype)
        else:
            edges = np.linspace(float(lo), float(hi), count + 1)
            binning = {"bins": count, "lo": float(lo), "hi": float(hi)}
    else:
        edges = given_edges(bins)
        edges = edges.astype({"i": INT64, "u": UINT64}.get(edges.dtype.kind, FLOAT64))
    regular, binning = bool(binning), binning or {"edges": upload(x.session, edges)}
    fills = [weights]
    if weights:
        fills.append(_expressions.apply(np.square, _expressions.cast(weights, FLOAT64)))
    sums = tuple(counted(x, len(edges) - 1, binning, w) for w in fills)
    return Histogram(edges, regular, sums)


def counted(
    x: Node, bins: int, binning: dict[str, Any], weights: Node | None, mask: Node | None = None
) -> Node:
    if not weights and not mask:
        x, mask = uncompacted(x)
    dtype = FLOAT64 if weights else INT64
    arguments = {"x": x, "mask": mask, "weights": weights, **binning}
    return operation("histogram", dtype, (bins + 3,), x.session, **arguments)


def uncompacted(x: Node) -> tuple[Node, Node | None]:
    """`items[mask]` as those two, which the daemon counts without gathering them."""
    form, operands = x.form, x.operands
    if form is GATHER and operands and (step := operands[1].step):
        items, index = operands
        mask = step.arguments.get({"nonzero": "x", "select": "mask"}.get(step.method, ""))
        is_index = step.method == "nonzero" or step.live_outputs().get("index") is index
        if mask and is_index and mask.dtype == BOOL and _is_same_shape(mask, items):
            return items, mask
    return x, None


def _is_same_shape(a: Node, b: Node) -> bool:
    return _shape.simplest(a.shape) == _shape.simplest(b.shape)


def given_edges(bins: Any) -> Host:
    return _exact.unrounded(bins, np.asarray(bins), "bins")


def _are_wide_integers(x: Node, lo: float, hi: float) -> bool:
    """Whether float64 edges over that range could not tell neighbouring items apart."""
    integers = x.dtype.kind in "iu" and (isinstance(lo, int) or isinstance(hi, int))
    return integers and max(abs(lo), abs(hi)) >= _exact.LIMIT


def _dtype_of_edges(lo: int, hi: int) -> DType | None:
    """The last edge may lie one past the dtype's end, as that of all hashes does."""
    for beyond in (0, 1):
        for dtype in (INT64, UINT64):
            if np.iinfo(dtype).min <= lo and hi <= np.iinfo(dtype).max + beyond:
                return dtype
    return None


def _integer_edges(lo: int, hi: int, count: int, dtype: DType) -> Host:
    """Equal bins. Each edge is rounded up, which leaves every integer in its bin."""
    if hi - lo < count:
        raise InvalidError(f"{count} bins from {lo} to {hi}; some would hold no integer")
    edges = [lo - (lo - hi) * n // count for n in range(count)]
    return np.array([*edges, min(hi, np.iinfo(dtype).max)], dtype)


def is_count(bins: Any) -> bool:
    if isinstance(bins, str):
        raise InvalidError(f"bins is {bins!r}; expected a number of bins, or their edges")
    return np.ndim(bins) == 0


def extremes(x: Node) -> Host:
    """The least and greatest of the finite items, in their own dtype; or nothing."""
    if is_float(x.dtype):
        x = _expressions.where(_expressions.apply(np.isfinite, x), x, math.nan)
    ends = [_axes.reduce(x, reducer, skip_nan=True) for reducer in ("min", "max")]
    store(ends, to_read=True)
    found = np.array([download(end) for end in ends])
    return found if found[0] <= found[1] else found[:0]


def _span(x: Node) -> tuple[float, float]:
    """A range that is never empty, and holds the greatest item too."""
    lo, hi = extremes(x).tolist() or (0, 1)
    if _are_wide_integers(x, lo, hi):
        return lo, hi + 1
    lo, hi = (lo - 0.5, hi + 0.5) if lo == hi else (float(lo), float(hi))
    return lo, math.nextafter(hi, math.inf)
