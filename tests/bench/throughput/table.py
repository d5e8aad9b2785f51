"""The rows of the kernel benchmark, each with its target on an H100."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from throughput import cases
from throughput.case import Case
from throughput.data import (
    GIANT_AND_TINY,
    LOGNORMAL,
    MOSTLY_EMPTY,
    ONE_LIST,
    POISSON,
    ZIPF,
    Data,
    ListShape,
)
from throughput.verdict import LEVEL, Target

HEADLINE_REDUCERS = ("argmin", "sum")
OTHER_REDUCERS = ("argmax", "min", "max", "mean", "count", "prod", "count_nonzero", "any", "all")
LIST_SHAPES: tuple[ListShape, ...] = (
    *(POISSON, 1, 2, 8, 32, 100, 1024),
    *(ZIPF, LOGNORMAL, ONE_LIST, GIANT_AND_TINY, MOSTLY_EMPTY),
)
SHORT_AND_LONG: tuple[ListShape, ...] = (POISSON, 1024)
DTYPE_SHARES = {"float64": 0.8, "int32": 0.8, "int64": 0.8, "int16": 0.5, "int8": 0.5}


@dataclass(frozen=True)
class Row:
    name: str
    target: Target
    make: Callable[[Data], Case]


def list_rows() -> Iterator[Row]:
    for shape in LIST_SHAPES:
        for op in HEADLINE_REDUCERS:
            make = partial(cases.reduce_lists, op=op, shape=shape)
            yield Row(f"lists {op} {shape}", Target(0.9, first_share=0.7), make)
    for op in OTHER_REDUCERS:
        make = partial(cases.reduce_lists, op=op, shape=POISSON)
        yield Row(f"lists {op} {POISSON}", Target(0.8), make)
    for dtype, share in DTYPE_SHARES.items():
        for shape in SHORT_AND_LONG:
            for op in HEADLINE_REDUCERS:
                make = partial(cases.reduce_lists, op=op, shape=shape, dtype=dtype)
                yield Row(f"lists {op} {shape} {dtype}", Target(share), make)


def parent_rows() -> Iterator[Row]:
    for shape in SHORT_AND_LONG:
        for op in HEADLINE_REDUCERS:
            make = partial(cases.reduce_sorted_groups, op=op, shape=shape)
            yield Row(f"parents {op} sorted {shape}", Target(0.8), make)
    for label, groups, target in (
        ("1000", 1000, Target(0.7)),
        ("2^24", 1 << 24, Target(rival="PyTorch deterministic", speed=1)),
    ):
        for op in HEADLINE_REDUCERS:
            make = partial(cases.reduce_random_groups, op=op, groups=groups)
            yield Row(f"parents {op} random {label}", target, make)


def reduce_rows() -> Iterator[Row]:
    target = Target(0.88)
    for op in HEADLINE_REDUCERS:
        yield Row(f"reduce {op} flat", target, partial(cases.reduce_flat, op=op))
        for axis in (0, 1):
            narrow = partial(cases.reduce_matrix, op=op, width=4, axis=axis)
            yield Row(f"reduce {op} Nx4 axis {axis}", target, narrow)
            square = partial(cases.reduce_square, op=op, axis=axis)
            yield Row(f"reduce {op} square axis {axis}", target, square)
        yield Row(f"reduce {op} 3-D middle", target, partial(cases.reduce_middle, op=op))


def movement_rows() -> Iterator[Row]:
    target = Target(0.88)
    yield Row("carry int32", target, cases.carry)
    yield Row("flags heads", Target(0.9), cases.flags)
    yield Row("diff", target, partial(cases.flat, operation="diff"))
    yield Row("take in order", target, cases.take_in_order)
    yield Row("take at random", Target(rival="", speed=LEVEL), cases.take_at_random)
    yield Row("take rows of 64", target, partial(cases.take_rows, width=64))
    yield Row("assign rows of 64", Target(0.85), partial(cases.assign_rows, width=64))
    yield Row("index 4-D middle 3/4", target, partial(cases.index_block, trimmed=lambda n: n // 8))
    yield Row("index 4-D interior", target, partial(cases.index_block, trimmed=lambda _: 1))
    yield Row("eval a*b+c", target, cases.multiply_add)


def analysis_rows() -> Iterator[Row]:
    target = Target(0.75)
    yield Row("filter half", target, cases.filter_flat)
    yield Row("nonzero half", target, cases.nonzero)
    yield Row("transpose square", target, cases.transpose_square)
    yield Row("histogram 100 bins", target, partial(cases.histogram, bins=100))
    yield Row("scan flat", Target(0.8), partial(cases.flat, operation="scan"))
    for shape in (POISSON, ZIPF):
        scan = partial(cases.within_lists, operation="scan", shape=shape)
        yield Row(f"scan {shape}", Target(0.8), scan)
        yield Row(f"select {shape}", target, partial(cases.select, shape=shape))
        yield Row(f"expand {shape}", target, partial(cases.expand, shape=shape))
    yield Row(f"combinations {POISSON}", target, partial(cases.pairs, shape=POISSON))


def fused_rows() -> Iterator[Row]:
    target = Target(0.8)
    yield Row("fused sum x*y", target, partial(cases.of_product, operation="reduce", op="sum"))
    for shape in (POISSON, 32, ZIPF):
        make = partial(cases.list_sums_of_product, shape=shape)
        yield Row(f"fused lists sum x*y {shape}", target, make)
    histogram = partial(cases.of_product, operation="histogram", bins=100, lo=0.0, hi=1.0)
    yield Row("fused histogram x*y", target, histogram)


def sort_rows() -> Iterator[Row]:
    for operation in ("sort", "argsort"):
        make = partial(cases.flat, operation=operation)
        yield Row(f"{operation} flat", Target(rival="CUB", speed=LEVEL), make)
        for shape in (POISSON, ZIPF):
            make = partial(cases.within_lists, operation=operation, shape=shape)
            yield Row(f"{operation} {shape}", Target(rival="CUB", speed=1), make)


def all_rows() -> list[Row]:
    groups = (
        list_rows,
        parent_rows,
        reduce_rows,
        movement_rows,
        analysis_rows,
        fused_rows,
        sort_rows,
    )
    return [row for group in groups for row in group()]
