"""Write the tables of a Markdown page, and charts, from the benchmarks' JSON files."""

import argparse
import os
from pathlib import Path

from report import chart, runs, tables


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, nargs="+", metavar="JSON", help="later files win")
    parser.add_argument("--page", type=Path, default=Path("docs/performance.md"))
    parser.add_argument("--chart", type=Path, default=Path("docs/performance.svg"))


def run(options: argparse.Namespace) -> int:
    sections = runs.load(options.results)
    page = options.page.read_text() if options.page.exists() else ""
    charted = next((name for name in ("kernels-cuda", "kernels-cpu") if name in sections), None)
    for name, result in sections.items():
        text = tables.section(result)
        if name == charted:
            chart.draw_all(result, options.chart)
            chart.draw_lists(result, options.chart.with_stem("lists"))
            link = os.path.relpath(options.chart, options.page.parent)
            text = f"![Each operation's share of the copy rate]({link})\n\n{text}"
        page = replace_section(page, name, text)
    options.page.write_text(page)
    print(f"wrote {', '.join(sections)} in {options.page}")
    return 0


def replace_section(page: str, name: str, text: str) -> str:
    """Fills the space between the section's markers, adding them at the end if there are none."""
    opening, closing = f"<!-- bench:{name} -->", f"<!-- /bench:{name} -->"
    if opening not in page:
        page += f"\n{opening}{closing}\n"
    before, _, rest = page.partition(opening)
    _, closed, after = rest.partition(closing)
    if not closed:
        raise SystemExit(f"the page has {opening} but no {closing} after it")
    return f"{before}{opening}\n{text}\n{closing}{after}"
