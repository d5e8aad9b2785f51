"""A histogram that the daemon fills, in a form that plotting libraries take."""

import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _axes, _dtypes, _steps
from ._channel import Channel, Request
from ._dtypes import FLOAT64, Host
from ._errors import InvalidError
from ._extras import need
from ._node import Node
from ._requests import download, send


class _Axis(list[tuple[float, float]]):
    """The bins, as the Unified Histogram Interface describes them."""

    class traits:
        circular = discrete = False


class Histogram:
    """Counts in half-open bins. It waits for the daemon when it is first read.

    `plt.stairs(*h)` draws it, `hist.Hist(h)` converts it, and `+` merges two.
    """

    kind = "COUNT"

    def __init__(
        self, edges: Host, regular: bool, sums: list[Host] | tuple[Channel, list[Request]]
    ) -> None:
        self.edges = edges
        self._regular = regular
        self._state = sums

    @property
    def _sums(self) -> list[Host]:
        """Underflow, the bins, overflow and NaN; with weights, also the same of their squares."""
        state = self._state
        if isinstance(state, tuple):
            channel, requests = state
            state = self._state = [_dtypes.from_literal(channel.wait(r)) for r in requests]
        return state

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
        if not np.array_equal(self.edges, other.edges):
            raise InvalidError("histograms with different bins cannot be added")
        parts = (0, -1)[: max(len(self._sums), len(other._sums))]
        return Histogram(self.edges, self._regular, [self._sums[p] + other._sums[p] for p in parts])

    def __radd__(self, other: int) -> "Histogram":
        """Lets `sum` start from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Histogram):
            return NotImplemented
        ours, theirs = ([h.edges, h._sums[0], h._sums[-1]] for h in (self, other))
        return all(map(np.array_equal, ours, theirs))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_state": self._sums}

    def __repr__(self) -> str:
        return (
            f"<arrayd.Histogram of {len(self.edges) - 1} bins over "
            f"[{self.edges[0]:g}, {self.edges[-1]:g}): {self.values().sum()} inside, "
            f"{self.underflow} below, {self.overflow} above, {self.nan} NaN>"
        )

    def _to_boost_histogram_(self) -> Any:
        """Boost counts NaN as overflow."""
        boost, edges = need("boost_histogram", "hist"), self.edges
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
    regular = is_count(bins)
    if regular:
        count = operator.index(bins)  # type: ignore[arg-type]
        lo, hi = map(float, _span(x) if span is None else span)
        if count < 1 or not -math.inf < lo < hi < math.inf:
            raise InvalidError(
                f"{count} bins from {lo} to {hi}; expected some, over a finite range"
            )
        edges = np.linspace(lo, hi, count + 1)
        binning: dict[str, Any] = {"bins": count, "lo": lo, "hi": hi}
    else:
        edges = np.array(bins, FLOAT64)
        binning = {"edges": _dtypes.to_literal(edges)}
    fills = [weights]
    if weights:
        fills.append(_steps.apply(np.square, _steps.cast(weights, FLOAT64)))
    requests = [send("histogram", x.session, x=x, weights=w, **binning) for w in fills]
    x.session.last_histogram = requests[-1]
    return Histogram(edges, regular, (x.session.channel, requests))


def is_count(bins: Any) -> bool:
    if isinstance(bins, str):
        raise InvalidError(f"bins is {bins!r}; expected a number of bins, or their edges")
    return np.ndim(bins) == 0


def extremes(x: Node) -> tuple[float, float]:
    """Of the finite items, as a range that is never empty."""
    wide = _steps.cast(x, FLOAT64)
    finite = _steps.where(_steps.apply(np.isfinite, wide), wide, math.nan)
    ends = [_axes.reduce(finite, reducer, skip_nan=True) for reducer in ("min", "max")]
    lo, hi = (float(download(end)) for end in ends)
    return (0, 1) if lo > hi else (lo - 0.5, hi + 0.5) if lo == hi else (lo, hi)


def _span(x: Node) -> tuple[float, float]:
    lo, hi = extremes(x)
    return lo, math.nextafter(hi, math.inf)
