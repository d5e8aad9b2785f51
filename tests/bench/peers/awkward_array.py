"""Awkward Array, on whichever of its back ends holds the benchmark's arrays."""

import importlib
import importlib.metadata
from collections.abc import Callable
from typing import Any

from harness.device import Array, Device, Gpu
from peers.attempt import Attempt, Attempts, Peer
from throughput.data import parents_from

# Its CUDA argmin gives each list one thread, which would take minutes on a list longer than this.
LONGEST_FOR_ONE_THREAD = 1 << 24


class Awkward(Peer):
    name = "Awkward"

    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self._ak = importlib.import_module("awkward")
        self._on_gpu = isinstance(device, Gpu)
        self.versions = {"Awkward": self._ak.__version__}
        if self._on_gpu:
            self.versions["cuda-cccl"] = importlib.metadata.version("cuda-cccl")

    def read(self, result: Any) -> Array:
        flat = self._ak.ravel(result)
        return self._ak.to_cupy(flat) if self._on_gpu else self._ak.to_numpy(flat)

    def _lists(self, x: Array, offsets: Array) -> Any:
        ak = self._ak
        content = ak.contents.NumpyArray(x)
        return ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(offsets), content))

    def _global_positions(self, offsets: Array) -> Callable[[Any], Array]:
        """Reads lists of local positions, as many lists as `offsets` has."""

        def read(result: Any) -> Array:
            kept = self._ak.to_packed(result).layout.offsets.data
            return self.read(result) + offsets[parents_from(self.device, kept)]

        return read

    def segment_reduce(
        self, x: Array, op: str, offsets: Array = None, parents: Array = None, groups: int = 0
    ) -> Attempts:
        if offsets is None:
            return
        lists, reducer = self._lists(x, offsets), getattr(self._ak, op)

        def positions(result: Any) -> Array:
            local = self.read(result)
            return self.xp.where(local < 0, local, local + offsets[:-1])

        def floats(result: Any) -> Array:
            return self.read(result).astype(x.dtype)

        read = positions if op.startswith("arg") else floats if op == "mean" else None
        longest = int(self.xp.diff(offsets).max())
        if self._on_gpu and op.startswith("arg") and longest > LONGEST_FOR_ONE_THREAD:
            raise TimeoutError(f"not run: one thread would walk {longest} items")
        yield Attempt(lambda: reducer(lists, axis=1, mask_identity=False), read)

    def select(self, mask: Array, offsets: Array) -> Attempts:
        lists, read = self._lists(mask, offsets), self._global_positions(offsets)
        yield Attempt(lambda: self._ak.local_index(lists)[lists], read, output="index")

    def combinations(self, offsets: Array, k: int) -> Attempts:
        lists = self._lists(self.xp.zeros(int(offsets[-1]), "bool"), offsets)
        read = self._global_positions(offsets)
        yield Attempt(
            lambda: self._ak.argcombinations(lists, k), lambda pairs: read(pairs["1"]), output="i1"
        )

    def sort(self, x: Array, offsets: Array = None) -> Attempts:
        if offsets is not None:
            lists = self._lists(x, offsets)
            yield Attempt(lambda: self._ak.sort(lists, stable=True))

    def argsort(self, x: Array, offsets: Array = None) -> Attempts:
        if offsets is not None:
            lists, read = self._lists(x, offsets), self._global_positions(offsets)
            yield Attempt(lambda: self._ak.argsort(lists, stable=True), read)
