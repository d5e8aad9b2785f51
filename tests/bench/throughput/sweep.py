"""Looks for cliffs: varies one thing at a time, and flags points far below their neighbours."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from harness.record import Json, Record
from throughput import cases
from throughput.case import Case
from throughput.data import POISSON, ZIPF, Data
from throughput.measure import Bench

LIST_LENGTHS = (1, 2, 3, 7, 16, 33, 100, 257, 1000, 4097, 10**4, 10**5, 10**6)
WIDTHS = (1, 2, 3, 4, 5, 8, 15, 16, 33, 64, 100, 255, 512, 1000)
GROUP_COUNTS = (1, 2, 10, 100, 1000, 3000, 10**4, 10**5, 10**6, 10**7)
BIN_COUNTS = (1, 10, 100, 300, 1000, 3000, 10**4, 10**5, 10**6)
FIRST_OFFSETS = (0, 1, 2, 3, 5, 1001)

# A step up in size may cost this much more than in proportion.
GROWTH_ALLOWANCE = 1.5

Maker = Callable[..., Case]


@dataclass(frozen=True)
class Sweep:
    """Series that vary the same thing. `keyword` passes it to a maker; without one it is the size."""

    name: str
    points: Sequence[int]
    keyword: str | None
    series: dict[str, Maker]


def sweeps(log2_items: int) -> Iterator[Sweep]:
    def each_reducer(label: str, make: Maker, **fixed: object) -> dict[str, Maker]:
        return {f"{label} {op}": partial(make, op=op, **fixed) for op in ("sum", "argmin")}

    def each_operation(make: Maker, *operations: str) -> dict[str, Maker]:
        return {operation: partial(make, operation=operation) for operation in operations}

    short_lists = each_reducer("lists", cases.reduce_lists, shape=POISSON)
    by_size: dict[str, Maker] = {
        **short_lists,
        "zipf sum": partial(cases.reduce_lists, op="sum", shape=ZIPF),
        "reduce sum": partial(cases.reduce_flat, op="sum"),
        **each_operation(cases.flat, "diff", "scan", "sort"),
        "histogram": partial(cases.histogram, bins=100),
        "filter": cases.filter_flat,
        "take": cases.take_in_order,
    }
    yield Sweep("size", [1 << n for n in range(10, log2_items + 5, 2)], None, by_size)
    yield Sweep("odd", [(1 << log2_items) + n for n in (-3, -1, 0, 1, 7)], None, by_size)

    structure: dict[str, Maker] = {"select": cases.select, "expand": cases.expand}
    shifted = {name: partial(make, shape=POISSON) for name, make in structure.items()}
    yield Sweep("first-offset", FIRST_OFFSETS, "first", short_lists | shifted)
    by_length = {
        **each_reducer("lists", cases.reduce_lists),
        **each_operation(cases.within_lists, "scan", "sort"),
        **structure,
    }
    yield Sweep("length", LIST_LENGTHS, "shape", by_length)
    by_width: dict[str, Maker] = {
        **each_reducer("axis 0", cases.reduce_matrix, axis=0),
        **each_reducer("axis 1", cases.reduce_matrix, axis=1),
        **each_operation(cases.along_rows, "transpose", "scan", "diff", "sort"),
        "filter": cases.filter_rows,
        "take": cases.take_rows,
        "assign": cases.assign_rows,
    }
    yield Sweep("width", WIDTHS, "width", by_width)
    by_groups = each_reducer("parents", cases.reduce_random_groups)
    yield Sweep("groups", GROUP_COUNTS, "groups", by_groups)
    yield Sweep("bins", BIN_COUNTS, "bins", {"histogram": cases.histogram})


def cliffs(sweep: Sweep, points: list[Json]) -> list[int]:
    """The places of the points that are suspiciously slow."""
    found = []
    for at, point in enumerate(points):
        before = [other for other in points[max(at - 1, 0) : at] if "ms" in other]
        after = [other for other in points[at + 1 : at + 2] if "ms" in other]
        if "ms" not in point:
            continue
        if sweep.name == "size":
            # Small sizes are all latency, so only growth in time says anything.
            slow = any(point["gbps"] * GROWTH_ALLOWANCE < other["gbps"] for other in before)
        else:
            slow = any(point["gbps"] * 2 < other["gbps"] for other in before + after)
        if slow:
            found.append(at)
    return found


def run(bench: Bench, record: Record, only: re.Pattern[str], log2_items: int) -> None:
    data_of = lru_cache(maxsize=1)(partial(Data, bench.device))
    record.facts["items"] = 1 << log2_items
    print("GB/s; ! is under half a neighbour's rate or, by size, time growing faster than the data")
    for sweep in sweeps(log2_items):
        series = {k: v for k, v in sweep.series.items() if only.search(f"{sweep.name} {k}")}
        results: dict[str, list[Json]] = {name: [] for name in series}
        # Point by point, because the series share that point's data.
        for point in sweep.points:
            data = data_of(1 << log2_items if sweep.keyword else point)
            varied = {sweep.keyword: point} if sweep.keyword else {}
            for name, make in series.items():
                results[name].append({"at": point} | bench.measure(partial(make, data, **varied)))
        if series:
            print(f"{sweep.name:16}" + "".join(f"{label(sweep, at):>7}" for at in sweep.points))
        for name, points in results.items():
            report(sweep, name, points, record)


def label(sweep: Sweep, point: int) -> str:
    power = point.bit_length() - 1
    if sweep.name == "size":
        return f"2^{power}"
    if sweep.name == "odd":
        return f"{point - min(1 << power, 2 << power, key=lambda n: abs(n - point)):+}"
    return str(point) if point < 10**5 else f"1e{len(str(point)) - 1}"


def report(sweep: Sweep, name: str, points: list[Json], record: Record) -> None:
    slow = cliffs(sweep, points)
    row: Json = {"name": f"{sweep.name} {name}", "points": points}
    row["cliffs"] = [points[at]["at"] for at in slow]
    cells = []
    for at, point in enumerate(points):
        if "error" in point:
            row.setdefault("error", f"at {point['at']}: {point['error']}")
            cells.append("fail")
        else:
            cells.append("!" * (at in slow) + f"{point['gbps']:.{int(point['gbps'] < 100)}f}")
    record.add(row)
    print(f" {name:15}" + "".join(f"{cell:>7}" for cell in cells), row.get("error", "")[:160])
