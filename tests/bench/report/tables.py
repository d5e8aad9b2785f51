"""The Markdown for each benchmark: its method, where it ran, and its figures."""

from collections.abc import Callable, Iterable, Sequence

from harness.record import Json
from report.runs import machine
from throughput.verdict import Target, best_peer, speed_against, verdict

PREFACE = """\
# Results

`python3 tests/bench report tests/bench/results/*.json` writes this page from the files beside it.
[The manual](../../../docs/performance.md) has the headlines, and [the benchmarks' page](../README.md)
the commands."""

KERNEL_METHOD = """\
arrayd is timed from a client over a Unix socket, from sending the request to reading the reply,
with the result bound to a name. Peers are timed in-process on the same data, up to a device
synchronization; CUB's outputs and scratch are allocated beforehand. Times are medians after a
warm-up; work that takes over 0.25 s is timed once. Data is random float32 unless stated, with int64
offsets and indices. Bytes count each input read once and each output written once, and *share* is
that rate over the copy rate of the same run. *First* is the share on offsets, parents or an
index that the daemon has not seen. *Speed* is the peer's time over arrayd's, so under 1 is a loss.
A peer gives the *same guarantees* unless it lacks repeatable bits, bounds checks on indices, or a
defined winner among duplicates; peers are not marked down for trusting offsets. A peer whose
*result differs* from the reference, as float32 running totals and bin edges can, still counts."""

METHODS = {
    "kernels": KERNEL_METHOD,
    "requests": """\
The client is `arrayctl bench`, and the request is an `argmin` of 1,024 resident float32 with its
result in the reply. The *lookup* is a stored program that takes 256 random rows of 64 from a 1 GiB
table, doubles them, sums them and returns the sum. The row with metrics and logs compares a daemon
that is scraped 20 times a second with a plain one.""",
    "analyses": """\
The scripts were written for Awkward, and run unchanged on events that are already on the daemon.
Each ADL query's histograms are read before the next query starts. A first run has an empty cache,
and later times are medians. Every result is compared with what Awkward and hist give.""",
    "graphs": """\
The graph has 2.4 million nodes and 60 million edges to random nodes, with Poisson or Zipf degrees.
Rows are float32 unless stated. cuSPARSE is called through PyTorch's CSR product, with int32
indices, while arrayd has int64 indices and checks them. The last rows add 2^27 float32 into 2^20
groups. Times are medians, and arrayd's include the socket.""",
}


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        return "| " + " | ".join(escape(str(cell)) for cell in cells) + " |"

    return "\n".join([line(heads), "|" + "---|" * len(heads), *map(line, rows)])


def escape(text: str) -> str:
    text = text.replace("|", "\\|")
    return text if "`" in text else text.replace("*", "\\*")


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def setting(run: Json) -> str:
    hardware = " with ".join(dict.fromkeys([run["device"], run["processor"]]))
    dates = ", ".join(sorted({part["date"] for part in run["runs"]}))
    versions = ", ".join(
        f"{name.split()[0] if name.startswith('CUB') else name} {version}"
        for name, version in run["versions"].items()
    )
    text = f"Measured on {hardware} ({dates}). Versions: {versions}."
    if "copy_gbps" in run:
        rates = ", ".join(figure(max(part["copy_gbps"].values())) for part in run["runs"])
        text += f" Arrays of {run['items']:,} items. Copy rate of each run: {rates} GB/s."
    return text


def peer_cell(row: Json, peer: Json | None) -> str:
    if peer is None:
        return ""
    notes = [f"lacks {peer['lacks']}"] if peer["lacks"] else []
    notes += ["result differs"] if "differs" in peer else []
    note = f" ({'; '.join(notes)})" if notes else ""
    return f"{speed_against(row, peer):,.2f}× {peer['name']}{note}"


def kernel_cells(row: Json) -> list[object]:
    target = Target(**row["target"])
    if "error" in row or "ms" not in row:
        return [row["name"], "", "", "", "", target, row.get("error", "not run"), "", ""]
    best, equal = best_peer(row), best_peer(row, same_guarantees=True)
    return [
        *(row["name"], figure(row["ms"]), figure(row["gbps"]), f"{row['share']:.0%}"),
        f"{row['first_share']:.0%}" if "first_share" in row else "",
        *(target, verdict(row), peer_cell(row, best)),
        "the same" if equal and equal is best else peer_cell(row, equal),
    ]


def peer_times(rows: list[Json]) -> str:
    """Every peer's best time on every row."""

    def library(peer: Json) -> str:
        name: str = peer["name"]
        return name if name.startswith("CUB") else name.split()[0]

    def cell(row: Json, name: str) -> str:
        if peer := best_peer(row, name):
            return figure(peer["ms"])
        return "failed" if any(library(peer) == name for peer in row["peers"]) else ""

    names = sorted({library(peer) for row in rows for peer in row["peers"]})
    cells = (
        [row["name"], figure(row["ms"]) if "ms" in row else "", *(cell(row, n) for n in names)]
        for row in rows
    )
    body = table(["Milliseconds", "arrayd", *names], cells)
    return f"<details><summary>Every peer's time</summary>\n\n{body}\n\n</details>"


def kernels(run: Json) -> list[str]:
    rows = run["rows"]
    good = [row for row in rows if "ms" in row and "error" not in row]
    met = sum(verdict(row) == "met" for row in good)
    checked = sum(row["checked"] for row in good)
    losses = [
        f"{escape(row['name'])} ({speed_against(row, peer):.2f}× {peer['name']})"
        for row in good
        if (peer := best_peer(row)) and speed_against(row, peer) < 1
    ]
    heads = ["Operation", "ms", "GB/s", "Share", "First", "Target", "Verdict"]
    heads += ["Speed against the best peer", "Against the best with the same guarantees"]
    return [
        (
            f"Of {len(rows)} rows, {checked} matched an independent reference and {met} met their "
            f"target. Slower than some peer: {'; '.join(losses) or 'none'}."
        ),
        table(heads, map(kernel_cells, rows)),
        *([peer_times(rows)] if any(row["peers"] for row in rows) else []),
    ]


def sweep(run: Json) -> list[str]:
    def cells(row: Json) -> list[object]:
        timed = [point for point in row["points"] if "gbps" in point]
        ends = [pick(timed, key=lambda point: point["gbps"]) for pick in (min, max) if timed]
        rates = [f"{figure(point['gbps'])} at {point['at']:,}" for point in ends] or ["", ""]
        cliffs = "; ".join(f"{at:,}" for at in row["cliffs"])
        return [row["name"], *rates, row.get("error", cliffs)]

    return [
        (
            "Each series varies one thing. A cliff is a point under half a neighbour's rate or, by "
            "size, one whose time grew more than 1.5 times as fast as the data."
        ),
        table(["Series", "Lowest GB/s", "Highest GB/s", "Cliffs at"], map(cells, run["rows"])),
    ]


def adl(run: Json) -> list[str]:
    columns = {
        "first_ms": "From C, first run, ms",
        "ms": "From C, ms",
        "python_first_ms": "From Python, first run, ms",
        "python_ms": "From Python, ms",
        "awkward_ms": "Awkward on one core, ms",
    }
    keys = [key for key in columns if any(key in row for row in run["rows"])]

    def cells(row: Json) -> list[object]:
        return [row["name"], *(row.get("error") or figure(row[key]) for key in keys)]

    return [
        (
            f"{run['events']:,} events, already in memory. Each query is a stored program, and is "
            "awaited before the next starts. A first run has an empty cache, and from Python it "
            "includes tracing. Later times are the best of 5 from C and the median of 21 from "
            "Python. Every histogram is compared bin by bin."
        ),
        table(["Query", *(columns[key] for key in keys)], map(cells, run["rows"])),
    ]


def requests(run: Json) -> list[str]:
    def cells(row: Json) -> list[object]:
        measured = row.get("error") or row["measured"]
        return [
            row["name"],
            measured,
            *(row.get(key, "") for key in ("beside", "target", "verdict")),
        ]

    heads = ["Measure", "arrayd", "Limit and peers, same run", "Target", "Verdict"]
    return [table(heads, map(cells, run["rows"]))]


SECTIONS: dict[str, Callable[[Json], list[str]]] = {
    "kernels": kernels,
    "sweep": sweep,
    "adl": adl,
    "requests": requests,
    "analyses": requests,
    "graphs": requests,
    "handoff": requests,
    "files": requests,
}


def page(runs: list[Json]) -> str:
    parts = [PREFACE]
    for benchmark, paragraphs in SECTIONS.items():
        if own := [run for run in runs if run["benchmark"] == benchmark]:
            parts.append(f"## {benchmark}")
            parts += [METHODS[benchmark]] if benchmark in METHODS else []
        for run in own:
            parts += [f"### {benchmark}: {machine(run)}", setting(run), *paragraphs(run)]
    return "\n\n".join(parts) + "\n"
