"""Writes the manual's table of the functions that run on the daemon. Run it after adding one."""

import re
import sys
from pathlib import Path

from arrayd._arrays._elementwise import FUNCTIONS as NUMPYS
from arrayd._awkward._calls import FUNCTIONS
from arrayd._awkward._numpy import has

PAGE = Path(__file__).parents[3] / "docs/awkward.md"
TITLES = {
    "_functions": "Structure and types",
    "_values": "Item by item",
    "_combining": "Several arrays or items",
    "_reducers": "Reducers and sorts",
}


def table():
    rows = {title: set() for title in TITLES.values()}
    for function, implementation in FUNCTIONS.items():
        module = getattr(implementation, "func", implementation).__module__
        rows[TITLES[module.rpartition(".")[2]]].add(function.__name__)
    rows["NumPy's, beside those that Awkward has"] = {x.__name__ for x in NUMPYS if has(x)}
    lines = [f"| {title} | `{'` `'.join(sorted(names))}` |" for title, names in rows.items()]
    return "\n".join(["| Kind | Functions |", "|---|---|", *lines])


def page():
    return re.sub(
        r"(?s)(?<=<!-- functions -->\n).*(?=<!-- end -->)", table() + "\n", PAGE.read_text()
    )


if __name__ == "__main__":
    sys.exit(not PAGE.write_text(page()))
