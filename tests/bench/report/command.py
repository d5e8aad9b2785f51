"""Write the full tables, the manual's headline table and its charts, from the JSON results."""

import argparse
from pathlib import Path

from report import chart, headline, runs, tables

OPENING, CLOSING = "<!-- bench:headline -->", "<!-- /bench:headline -->"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", type=Path, nargs="+", metavar="JSON", help="later files win")
    add("--tables", type=Path, default=Path("tests/bench/results/README.md"))
    add("--page", type=Path, default=Path("docs/performance.md"), help="charts go in images/")


def run(options: argparse.Namespace) -> int:
    merged = runs.load(options.results)
    options.tables.write_text(tables.page(merged))
    print(f"wrote {options.tables}")

    images = options.page.with_name("images")
    images.mkdir(exist_ok=True)
    on_gpus = [run for run in merged if run["backend"] == "cuda"]
    if kernels := [run for run in on_gpus if run["benchmark"] == "kernels"]:
        replace_headline(options.page, headline.section(kernels))
        chart.draw_lists(kernels, images / "lists.svg")
        chart.draw_all(kernels, images / "performance.svg")
        print(f"wrote the table in {options.page}, and its charts")
    if sweeps := [run for run in on_gpus if run["benchmark"] == "sweep"]:
        chart.draw_cliffs(sweeps[0], images / "cliffs.svg")
    return 0


def replace_headline(page: Path, text: str) -> None:
    before, _, rest = page.read_text().partition(OPENING)
    _, closed, after = rest.partition(CLOSING)
    if not closed:
        raise SystemExit(f"{page} has no {OPENING} with a {CLOSING} after it")
    page.write_text(f"{before}{OPENING}\n{text}\n{CLOSING}{after}")
