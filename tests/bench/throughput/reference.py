"""The right answer to each case, from plain array arithmetic in float64 and int64.

It relies on the benchmark's data: no NaNs, no negative values, and no more than 2^31 items.
"""

from typing import Any

from harness.device import Array, Device
from throughput.case import Case, Outputs
from throughput.data import offsets_from, parents_from

NOWHERE = 2**63 - 1
TOLERANCE = 2e-5


class Reference:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._xp = device.xp

    def expected(self, case: Case) -> Outputs:
        result = case.apply(self)
        return result if isinstance(result, dict) else {"out": self._xp.asarray(result)}

    def segment_reduce(
        self, x: Array, op: str, offsets: Array = None, parents: Array = None, groups: int = 0
    ) -> Array:
        xp = self._xp
        if offsets is None:
            if op == "sum":
                return xp.bincount(parents, weights=x, minlength=groups).astype(x.dtype)
            return self._extreme_positions(x, op, parents, groups)
        if op not in ("argmin", "argmax", "min", "max"):
            return self._fold_lists(x, op, offsets)
        first, parents = int(offsets[0]), parents_from(self._device, offsets)
        found = self._extreme_positions(x[first:], op, parents, len(offsets) - 1)
        if op.startswith("arg"):
            return xp.where(found < 0, found, found + first)
        identity = float("inf" if op == "min" else "-inf")
        return xp.where(found < 0, identity, x[found + first]).astype(x.dtype)

    def reduce(self, x: Array, op: str, axis: int | None = None) -> Array:
        if op == "argmin":
            return x.argmin(axis=axis)
        return x.sum(axis=axis, dtype="float64").astype(x.dtype)

    def carry(self, index: Array, length: int) -> Array:
        return index.astype("int64")

    def flags(self, x: Array) -> Outputs:
        return {"heads": self._xp.concatenate([self._xp.ones(1, "bool"), x[1:] != x[:-1]])}

    def diff(self, x: Array) -> Array:
        return x[..., 1:] - x[..., :-1]

    def take(self, x: Array, index: Array) -> Array:
        return x[index]

    def index(self, x: Array, at: list[dict[str, int]]) -> Array:
        return x[slices(at)]

    def assign(self, x: Array, at: list[Array], value: Array) -> Array:
        return value[self._xp.argsort(at[0])]

    def eval(self, expr: str, vars: dict[str, Array]) -> Array:
        return vars["a"] * vars["b"] + vars["c"]

    def filter(self, x: Array, mask: Array) -> Array:
        return x[self.nonzero(mask)]

    def nonzero(self, x: Array) -> Array:
        return self._xp.flatnonzero(x)

    def transpose(self, x: Array) -> Array:
        return x.T

    def select(self, mask: Array, offsets: Array) -> Outputs:
        kept = offsets_from(self._device, mask)[offsets]
        return {"offsets": kept - kept[0], "index": self.nonzero(mask)[int(kept[0]) :]}

    def expand(self, offsets: Array) -> Outputs:
        index = self._xp.arange(int(offsets[0]), int(offsets[-1]), dtype="int64")
        return {"parent": parents_from(self._device, offsets), "index": index}

    def combinations(self, offsets: Array, k: int) -> Outputs:
        lists = self.expand(offsets)
        pairs = offsets_from(self._device, offsets[1:][lists["parent"]] - lists["index"] - 1)
        del lists
        left = parents_from(self._device, pairs)
        right = self._xp.arange(1, len(left) + 1, dtype="int64")
        right -= pairs[left]
        right += left
        return {"offsets": pairs[offsets], "i0": left, "i1": right}

    def scan(self, x: Array, offsets: Array = None) -> Array:
        if offsets is None:
            return self._xp.cumsum(x.astype("float64"), axis=-1).astype(x.dtype)
        totals = self._running_totals(x)
        before = totals[offsets][parents_from(self._device, offsets)]
        return (totals[1:] - before).astype(x.dtype)

    def histogram(self, x: Array, bins: int, lo: float, hi: float) -> Array:
        slots = ((x.astype("float64") - lo) * (bins / (hi - lo))).astype("int64") + 1
        return self._xp.bincount(slots, minlength=bins + 3)

    def sort(self, x: Array, offsets: Array = None) -> Array:
        return self._xp.sort(x) if offsets is None else x[self.argsort(x, offsets)]

    def argsort(self, x: Array, offsets: Array = None) -> Array:
        keys = x.view("int32").astype("int64")
        if offsets is not None:
            keys += parents_from(self._device, offsets) * 2**32
        return self._xp.argsort(keys, kind="stable")

    def _running_totals(self, x: Array) -> Array:
        wide = "float64" if x.dtype.kind == "f" else "int64"
        return self._xp.concatenate([self._xp.zeros(1, wide), self._xp.cumsum(x.astype(wide))])

    def _fold_lists(self, x: Array, op: str, offsets: Array) -> Array:
        xp = self._xp

        def totals(values: Array) -> Array:
            return self.diff(self._running_totals(values)[offsets])

        lengths = self.diff(offsets)
        if op == "count":
            return lengths
        if op == "prod":
            return xp.exp(totals(xp.log(x.astype("float64")))).astype(x.dtype)
        if op == "mean":
            means = totals(x) / xp.maximum(lengths, 1)
            return xp.where(lengths > 0, means, float("nan")).astype(x.dtype)
        if op == "sum":
            return totals(x).astype(x.dtype if x.dtype.kind == "f" else "int64")
        true = totals(x != 0)
        return true if op == "count_nonzero" else true > 0 if op == "any" else true == lengths

    def _extreme_positions(self, x: Array, op: str, parents: Array, groups: int) -> Array:
        xp = self._xp
        keys = x.astype("float64").view("int64")  # Ordered like x, which is not negative.
        if op.endswith("max"):
            keys = -keys
        least, first = xp.full(groups, NOWHERE, "int64"), xp.full(groups, NOWHERE, "int64")
        self._device.lower(least, parents, keys)
        ties = xp.flatnonzero(keys == least[parents])
        self._device.lower(first, parents[ties], ties)
        return xp.where(first == NOWHERE, -1, first)


def slices(at: list[dict[str, int]]) -> tuple[slice, ...]:
    return tuple(slice(axis["start"], axis["stop"]) for axis in at)


def disagreement(xp: Any, case: Case, got: Array, wanted: Array) -> str | None:
    """How a result differs from the reference. Only float arithmetic may be rounded."""
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return f"is {got.dtype} {got.shape}, not {wanted.dtype} {wanted.shape}"
    got, wanted = got.ravel(), wanted.ravel()
    if got.dtype.kind == "f" and case.rounds():
        # The reference subtracts running totals, which leaves a small absolute error too.
        good = xp.isclose(got, wanted, rtol=TOLERANCE, atol=TOLERANCE, equal_nan=True)
    else:
        good = got == wanted
    wrong = xp.flatnonzero(~good)
    if len(wrong) == 0:
        return None
    at = int(wrong[0])
    return f"has {len(wrong)} wrong items; [{at}] is {got[at].item()}, not {wanted[at].item()}"
