"""Charts of the share of the copy rate that arrayd and its best peer reach."""

from pathlib import Path
from typing import Any

from harness.record import Json
from throughput.verdict import best_peer, speed_against

ROW_INCHES = 0.2
OURS, THEIRS = "#7fb2dd", "#c2410c"
SHAPES = {
    "90%-empty": "90% empty",
    "poisson3": "Poisson(3)",
    "8": "8",
    "32": "32",
    "100": "100",
    "1024": "1,024",
    "zipf": "Zipf",
    "one-list": "one list",
}


def draw_lists(run: Json, path: Path) -> None:
    """The README's chart: `argmin` on each shape of list."""
    by_name = {row["name"]: row for row in run["rows"] if "ms" in row and "error" not in row}
    rows = [by_name.get(f"lists argmin {shape}") for shape in SHAPES]
    figure = new_figure(8, 2.8)
    axes = figure.subplots()
    for place, row in enumerate(rows):
        if row:
            ours = axes.bar(place - 0.2, 100 * row["share"], 0.4, color=OURS)
            theirs = axes.bar(place + 0.2, peer_percent(row), 0.4, color=THEIRS)
            for bars in (ours, theirs):
                axes.bar_label(bars, fmt="{:.0f}", fontsize=8)
    axes.set_xticks(range(len(SHAPES)), list(SHAPES.values()))
    axes.set(xlabel=f"list lengths, in argmin of {run['items']:,} floats on {run['device']}")
    axes.set(ylabel="% of the copy rate", ylim=(0, 110))
    axes.spines[["top", "right"]].set_visible(False)
    labels = ["arrayd, over the socket", "the best peer, in-process"]
    figure.legend(axes.containers[:2], labels, loc="outside upper center", ncols=2, frameon=False)
    save(figure, path)


def draw_all(run: Json, path: Path) -> None:
    rows = [row for row in run["rows"] if "ms" in row and "error" not in row]
    half = (len(rows) + 1) // 2
    figure = new_figure(11, 1.4 + ROW_INCHES * half)
    panels = figure.subplots(1, 2, sharex=True)
    for axes, part in zip(panels, (rows[:half], rows[half:]), strict=True):
        places = range(len(part))
        axes.barh(places, [100 * row["share"] for row in part], color=OURS, label="arrayd")
        axes.plot(list(map(peer_percent, part)), places, "o", color=THEIRS, label="best peer")
        targets = [100 * row["target"]["share"] or float("nan") for row in part]
        if run["backend"] == "cuda":
            axes.plot(targets, places, "|", color="black", markersize=10, label="target")
        axes.axvline(100, color="grey", linewidth=0.6)
        axes.set_yticks(places, [row["name"] for row in part], fontsize=8)
        axes.set(xlabel="% of the copy rate", ylim=(half - 0.4, -0.6))
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"{run['device']}, {run['items']:,} items")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    save(figure, path)


def new_figure(width: float, height: float) -> Any:
    # Imported here so that the benchmarks themselves run without matplotlib.
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def save(figure: Any, path: Path) -> None:
    import matplotlib

    # The same figures then give the same file, with its text kept as text.
    with matplotlib.rc_context({"svg.hashsalt": "arrayd", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def peer_percent(row: Json) -> float:
    peer = best_peer(row)
    return float(100 * row["share"] / speed_against(row, peer) if peer else "nan")
