"""The manual's table: the main rows of the kernel benchmark, on each GPU."""

from harness.record import Json
from report.runs import LIST_SHAPES, machine, timed_rows
from report.tables import table
from throughput.verdict import best_peer, speed_against

# Each line has the rows that it shows side by side.
LINES = {
    **{
        f"`sum`; `argmin` of lists: {label}": [f"lists sum {shape}", f"lists argmin {shape}"]
        for shape, label in LIST_SHAPES.items()
    },
    "`sum`; `argmin` of a whole array": ["reduce sum flat", "reduce argmin flat"],
    "`scan`, flat; in Poisson(3) lists": ["scan flat", "scan poisson3"],
    "`flags`": ["flags heads"],
    "`take`; `assign` of rows of 64": ["take rows of 64", "assign rows of 64"],
    "`eval` of `a*b + c`": ["eval a*b+c"],
    "`filter`": ["filter half"],
    "`histogram`, 100 bins": ["histogram 100 bins"],
    "`sort`, flat; in Zipf lists": ["sort flat", "sort zipf"],
}


def section(runs: list[Json]) -> str:
    """Peers are those of the first run."""
    by_run = [timed_rows(run) for run in runs]
    heads = ["Operation"]
    for run in runs:
        heads += [f"{machine(run)}, %", "First call"]

    def cells(label: str, names: list[str]) -> list[str]:
        shares = [
            "; ".join(f"{100 * rows[n][key]:.0f}" for n in names if key in rows.get(n, ()))
            for rows in by_run
            for key in ("share", "first_share")
        ]
        return [label, *shares, "; ".join(speed(by_run[0].get(name)) for name in names)]

    heads.append(f"Speed against the best peer, {machine(runs[0])}")
    return table(heads, [cells(*line) for line in LINES.items()])


def speed(row: Json | None) -> str:
    if not row or not (peer := best_peer(row, same_guarantees=True)):
        return "no peer"
    ratio = speed_against(row, peer)
    return f"{ratio:.{2 if ratio < 10 else 0}f}× {peer['name'].split()[0]}"
