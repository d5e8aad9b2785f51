"""Seeded random inputs, made on the device and kept while rows are likely to share them."""

import math
import zlib
from collections.abc import Callable

from harness.device import Array, Device
from throughput.case import Operand

# A list shape is one of these names, or the length of every list.
ListShape = str | int
POISSON = "poisson3"
ZIPF = "zipf"
LOGNORMAL = "lognormal"
ONE_LIST = "one-list"
GIANT_AND_TINY = "giant-and-tiny"
MOSTLY_EMPTY = "90%-empty"

KEPT_OPERANDS = 6


def offsets_from(device: Device, lengths: Array) -> Array:
    xp = device.xp
    return xp.concatenate([xp.zeros(1, "int64"), xp.cumsum(lengths, dtype="int64")])


def parents_from(device: Device, offsets: Array) -> Array:
    """The list that holds each position from offsets[0] on."""
    positions = device.xp.arange(int(offsets[0]), int(offsets[-1]), dtype="int64")
    return device.xp.searchsorted(offsets, positions, side="right") - 1


class Data:
    """Inputs of about `items` items each."""

    def __init__(self, device: Device, items: int) -> None:
        self.device = device
        self.items = items
        self._kept: dict[str, Operand] = {}

    def values(self, dtype: str = "float32", copy: int = 0, count: int = 0) -> Operand:
        """Floats in [0, 1), or integers from 0 up. Each `copy` is another draw."""
        count = count or self.items

        def make(name: str) -> Array:
            if dtype.startswith("float"):
                return self._uniform(name, count, dtype)
            top = min(self.device.xp.iinfo(dtype).max, 1 << 24)
            return (self._uniform(name, count) * top).astype(dtype)

        return self._operand(f"{dtype}-{copy}-{count}", make)

    def matrix(self, width: int, copy: int = 0) -> Operand:
        rows = self.items // width
        return self.values(copy=copy, count=rows * width).shaped(rows, width)

    def near_one(self) -> Operand:
        """Values whose products neither vanish nor overflow in short lists."""
        return self._operand("near-one", lambda _: self.values().array + 0.5)

    def half_zero(self) -> Operand:
        """Values of which half are zero, so that truth tests and flags have both answers."""
        return self._operand("half-zero", lambda _: self.values().array * self.mask().array)

    def mask(self, count: int = 0) -> Operand:
        count = count or self.items
        return self._operand(f"mask-{count}", lambda name: self._uniform(name, count) < 0.5)

    def in_order(self) -> Operand:
        return self._operand("in-order", lambda _: self.device.xp.arange(self.items, dtype="int64"))

    def below(self, bound: int, dtype: str = "int64") -> Operand:
        def make(name: str) -> Array:
            return (self._uniform(name, self.items, "float64") * bound).astype(dtype)

        return self._operand(f"below-{bound}-{dtype}", make)

    def permutation(self, count: int) -> Operand:
        def make(name: str) -> Array:
            return self.device.xp.argsort(self._uniform(name, count, "float64"))

        return self._operand(f"permutation-{count}", make)

    def offsets(self, shape: ListShape, first: int = 0) -> Operand:
        """Lists from position `first` to the last item; the last list is cut to fit."""
        xp = self.device.xp

        def make(name: str) -> Array:
            starts = offsets_from(self.device, self._lengths(name, shape)) + first
            count = int(xp.searchsorted(starts, xp.asarray([self.items], "int64"))[0])
            assert count < len(starts), "too few lists were drawn"
            return xp.minimum(starts[: count + 1], self.items)

        return self._operand(f"offsets-{shape}-{first}", make)

    def sorted_parents(self, shape: ListShape) -> Operand:
        return self._operand(
            f"parents-{shape}", lambda _: parents_from(self.device, self.offsets(shape).array)
        )

    def _lengths(self, name: str, shape: ListShape) -> Array:
        """More than enough lengths to cover the items."""
        xp = self.device.xp
        if isinstance(shape, int):
            return xp.full(self.items // shape + 1, shape, "int64")
        if shape == ONE_LIST:
            return xp.full(1, self.items, "int64")
        if shape == GIANT_AND_TINY:
            lengths = xp.ones(self.items // 2 + 2, "int64")
            lengths[0] = self.items // 2
            return lengths
        draws = self._uniform(name, self.items * 2 // 5 + 4096, "float64")
        if shape == ZIPF:
            return xp.minimum(1 / (1 - draws), 2.0**24).astype("int64")
        if shape == LOGNORMAL:
            angles = 2 * math.pi * self._uniform(f"{name}-angles", len(draws))
            normal = xp.sqrt(-2 * xp.log1p(-draws)) * xp.cos(angles)
            return xp.exp(2 + 1.5 * normal).astype("int64")
        if shape == MOSTLY_EMPTY:
            return (draws >= 0.9).astype("int64") * 30
        assert shape == POISSON
        chances = [math.exp(-3) * 3**k / math.factorial(k) for k in range(32)]
        return xp.searchsorted(xp.cumsum(xp.asarray(chances)), draws)

    def _uniform(self, name: str, count: int, dtype: str = "float32") -> Array:
        return self.device.uniform(count, dtype, seed=zlib.crc32(name.encode()))

    def _operand(self, name: str, make: Callable[[str], Array]) -> Operand:
        operand = self._kept.pop(name, None) or Operand(f"{name}/{self.items}", make(name))
        self._kept[name] = operand
        if len(self._kept) > KEPT_OPERANDS:
            del self._kept[next(iter(self._kept))]
        return operand
