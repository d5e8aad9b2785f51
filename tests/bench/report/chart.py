"""A chart of every row's share of the copy rate, for arrayd and its best peer."""

from pathlib import Path

from harness.record import Json
from throughput.verdict import best_peer, speed_against

ROW_INCHES = 0.2


def draw(run: Json, path: Path) -> None:
    # Imported here so that the benchmarks themselves run without matplotlib.
    import matplotlib
    from matplotlib.figure import Figure

    rows = [row for row in run["rows"] if "ms" in row and "error" not in row]
    half = (len(rows) + 1) // 2
    figure = Figure(figsize=(11, 1.4 + ROW_INCHES * half), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True)
    for axes, part in zip(panels, (rows[:half], rows[half:]), strict=True):
        places = range(len(part))
        axes.barh(places, [100 * row["share"] for row in part], color="#7fb2dd", label="arrayd")
        axes.plot(list(map(peer_percent, part)), places, "o", color="#c2410c", label="best peer")
        targets = [100 * row["target"]["share"] or float("nan") for row in part]
        if run["backend"] == "cuda":
            axes.plot(targets, places, "|", color="black", markersize=10, label="target")
        axes.axvline(100, color="grey", linewidth=0.6)
        axes.set_yticks(places, [row["name"] for row in part], fontsize=8)
        axes.set(xlabel="% of the copy rate", ylim=(half - 0.4, -0.6))
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(f"{run['device']}, {run['items']:,} items")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    # The same figures then give the same file, with its text kept as text.
    with matplotlib.rc_context({"svg.hashsalt": "arrayd", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


def peer_percent(row: Json) -> float:
    peer = best_peer(row)
    return float(100 * row["share"] / speed_against(row, peer) if peer else "nan")
