"""CUB called directly, through native/cub_peer.cu. Its outputs and scratch are allocated untimed."""

import ctypes
from collections.abc import Callable
from pathlib import Path

from harness.device import Array, Device
from peers.attempt import REPEATABLE, Attempt, Attempts, Peer

NO_POSITION = 2**31 - 1


class Job(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("x", "guide", "positions", "out", "spare")),
        *((name, ctypes.c_int64) for name in ("items", "groups", "longest")),
    )


class Cub(Peer):
    def __init__(self, device: Device, library: Path) -> None:
        super().__init__(device)
        self._library = ctypes.CDLL(str(library.absolute()))
        version = self._library.cub_version()
        release = f"{version // 100000}.{version // 100 % 1000}"
        self.name = f"CUB {release}"
        self.versions = {self.name: f"{release}.{version % 100}"}

    def _attempts(
        self,
        symbol: str,
        read: Callable[[Array], Array] | None = None,
        lacks: str = "",
        **fields: Array,
    ) -> Attempts:
        """Yields nothing if this release of CUB has no such function."""
        function = getattr(self._library, symbol, None)
        if function is None:
            return
        fields.setdefault("spare", self.xp.empty(2, "int64"))
        job, size = Job(), ctypes.c_size_t()
        for name, value in fields.items():
            setattr(job, name, value if isinstance(value, int) else self.device.address(value))

        def call(scratch: int | None) -> Array:
            status = function(ctypes.c_void_p(scratch), ctypes.byref(size), ctypes.byref(job))
            if status != 0:
                raise RuntimeError(f"{symbol} returned CUDA error {status}")
            return fields["out"]

        call(None)
        scratch = self.xp.empty(size.value + 1, "uint8")
        yield Attempt(lambda: call(self.device.address(scratch)), read, lacks=lacks)

    def _lists(self, x: Array, offsets: Array) -> dict[str, Array]:
        fields = {"x": x, "items": x.size}
        if offsets is not None:
            longest = int(self.xp.diff(offsets).max())
            fields |= {"guide": offsets, "groups": len(offsets) - 1, "longest": longest}
        return fields

    def segment_reduce(
        self, x: Array, op: str, offsets: Array = None, parents: Array = None, groups: int = 0
    ) -> Attempts:
        xp = self.xp
        if offsets is None:
            if op == "sum" and bool((parents[1:] >= parents[:-1]).all()):
                yield from self._sum_runs(x, parents, groups)
            return
        symbol, lists = f"lists_{op}_{x.dtype.name}", len(offsets) - 1
        if not op.startswith("arg"):
            out = xp.empty(lists, x.dtype if x.dtype.kind == "f" else "int64")
            yield from self._attempts(symbol, out=out, **self._lists(x, offsets))
            return

        def positions(pairs: Array) -> Array:
            keys = pairs[:, 0].astype("int64")
            return xp.where(keys == NO_POSITION, -1, keys)

        out = xp.empty((lists, 4 if x.itemsize == 8 else 2), "int32")
        yield from self._attempts(symbol, positions, out=out, **self._lists(x, offsets))

    def _sum_runs(self, x: Array, parents: Array, groups: int) -> Attempts:
        count_and_keys = self.xp.empty(groups + 1, "int64")

        def by_group(sums: Array) -> Array:
            count = int(count_and_keys[0])
            dense = self.xp.zeros(groups, x.dtype)
            dense[count_and_keys[1 : count + 1]] = sums[:count]
            return dense

        out = self.xp.empty(groups, x.dtype)
        fields = {"x": x, "items": x.size, "guide": parents, "out": out, "spare": count_and_keys}
        yield from self._attempts("runs_sum", by_group, REPEATABLE, **fields)

    def reduce(self, x: Array, op: str, axis: int | None = None) -> Attempts:
        if axis is None:
            out = self.xp.empty((), x.dtype if op == "sum" else "int64")
            yield from self._attempts(f"flat_{op}", x=x, items=x.size, out=out)
        elif op == "sum" and x.ndim == 2 and axis == 1:
            out = self.xp.empty(len(x), x.dtype)
            yield from self._attempts("rows_sum", x=x, out=out, groups=len(x), longest=x.shape[1])

    def diff(self, x: Array) -> Attempts:
        out = self.xp.empty_like(x)
        yield from self._attempts("flat_diff", lambda out: out[1:], x=x, items=x.size, out=out)

    def _compact(self, symbol: str, x: Array, mask: Array, dtype: str) -> Attempts:
        count, out = self.xp.empty(1, "int64"), self.xp.empty(x.size, dtype)
        fields = {"x": x, "items": x.size, "guide": mask, "out": out, "spare": count}
        yield from self._attempts(symbol, lambda out: out[: int(count[0])], **fields)

    def filter(self, x: Array, mask: Array) -> Attempts:
        return self._compact("flat_filter", x, mask, x.dtype.name)

    def nonzero(self, x: Array) -> Attempts:
        return self._compact("flat_nonzero", x, x, "int64")

    def scan(self, x: Array, offsets: Array = None) -> Attempts:
        symbol, lacks = ("flat_scan", REPEATABLE) if offsets is None else ("lists_scan", "")
        out = self.xp.empty_like(x)
        yield from self._attempts(symbol, None, lacks, out=out, **self._lists(x, offsets))

    def histogram(self, x: Array, bins: int, lo: float, hi: float) -> Attempts:
        assert (lo, hi) == (0, 1)
        fields = {"x": x, "items": x.size, "groups": bins, "out": self.xp.empty(bins, "int32")}
        yield from self._attempts("unit_histogram", self.with_edge_bins, **fields)

    def sort(self, x: Array, offsets: Array = None) -> Attempts:
        symbol = "flat_sort" if offsets is None else "lists_sort"
        yield from self._attempts(symbol, out=self.xp.empty_like(x), **self._lists(x, offsets))

    def argsort(self, x: Array, offsets: Array = None) -> Attempts:
        yield from self._attempts(
            "flat_argsort" if offsets is None else "lists_argsort",
            positions=self.xp.arange(x.size, dtype="int64"),
            out=self.xp.empty(x.size, "int64"),
            spare=self.xp.empty_like(x),
            **self._lists(x, offsets),
        )
