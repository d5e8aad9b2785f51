"""The manual's charts. Each takes its peers from the first run that it is given."""

from pathlib import Path
from typing import Any

from harness.record import Json
from report.runs import LIST_SHAPES, machine, timed_rows
from throughput.verdict import best_peer, speed_against

ROW_INCHES = 0.2
OURS, THEIRS = ("#7fb2dd", "#1f5f99", "#5b8c5a"), "#c2410c"
NAN = float("nan")

# The series of the sweep that have cliffs, and what each varies.
CLIFFS = {
    "unsorted groups": ("groups parents sum", "groups parents argmin"),
    "bins": ("bins histogram",),
    "items in a row": ("width assign",),
    "items in a list": ("length sort",),
}


def draw_lists(runs: list[Json], path: Path) -> None:
    """The README's chart: `argmin` on each shape of list."""
    by_run = [[timed_rows(run).get(f"lists argmin {s}") for s in LIST_SHAPES] for run in runs]
    series = [
        (f"arrayd, {machine(run)}", colour, [percent(row) for row in rows])
        for run, colour, rows in zip(runs, OURS, by_run, strict=False)
    ]
    series.append((f"the best peer, {machine(runs[0])}", THEIRS, [*map(peer_percent, by_run[0])]))
    figure = new_figure(9.5, 3)
    axes = figure.subplots()
    width = 0.84 / len(series)
    for number, (label, colour, heights) in enumerate(series):
        places = [at + (number + 0.5) * width - 0.42 for at in range(len(heights))]
        bars = axes.bar(places, heights, width, color=colour, label=label)
        axes.bar_label(bars, fmt="{:.0f}", fontsize=7)
    axes.set_xticks(range(len(LIST_SHAPES)), list(LIST_SHAPES.values()), fontsize=9)
    axes.set(xlabel=f"argmin of {runs[0]['items']:,} floats in lists", ylabel="% of the copy rate")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(series), frameon=False)
    save(figure, path)


def draw_all(runs: list[Json], path: Path) -> None:
    first, *others = map(timed_rows, runs)
    half = (len(first) + 1) // 2
    figure = new_figure(11, 1.4 + ROW_INCHES * half)
    panels = figure.subplots(1, 2, sharex=True)
    for axes, names in zip(panels, ([*first][:half], [*first][half:]), strict=True):
        places = range(len(names))
        own = [percent(first[name]) for name in names]
        axes.barh(places, own, color=OURS[0], label=f"arrayd, {machine(runs[0])}")
        for run, rows, colour in zip(runs[1:], others, OURS[1:], strict=False):
            shares = [percent(rows.get(name)) for name in names]
            axes.plot(shares, places, "|", color=colour, mew=2, label=f"arrayd, {machine(run)}")
        peers = [peer_percent(first[name]) for name in names]
        axes.plot(peers, places, "o", color=THEIRS, label=f"the best peer, {machine(runs[0])}")
        axes.axvline(100, color="grey", linewidth=0.6)
        axes.set_yticks(places, names, fontsize=8)
        axes.set(xlabel="% of the copy rate", xlim=(0, 150), ylim=(half - 0.4, -0.6))
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    save(figure, path)


def draw_cliffs(sweep: Json, path: Path) -> None:
    by_name = {row["name"]: row["points"] for row in sweep["rows"]}
    figure = new_figure(9.5, 2.5)
    panels = figure.subplots(1, len(CLIFFS), sharey=True)
    for axes, (varied, names) in zip(panels, CLIFFS.items(), strict=True):
        for name, colour in zip(names, OURS, strict=False):
            points = [point for point in by_name.get(name, ()) if "share" in point]
            places, label = [point["at"] for point in points], name.split()[-1]
            axes.semilogx(places, [*map(percent, points)], "o-", ms=3, color=colour, label=label)
        axes.set(xlabel=varied, ylim=(0, 110))
        axes.legend(frameon=False, fontsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylabel=f"% of the copy rate, {machine(sweep)}")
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


def percent(row: Json | None) -> float:
    return float(100 * row["share"]) if row else NAN


def peer_percent(row: Json | None) -> float:
    peer = best_peer(row) if row else None
    return percent(row) / speed_against(row, peer) if row and peer else NAN
