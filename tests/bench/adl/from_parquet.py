"""Prints the ADL histograms of a Parquet file: python -m adl.from_parquet FILE [ADDRESS].

With an address it runs on that daemon, and otherwise in Awkward.
"""

import importlib
import json
import sys
from typing import Any

import numpy as np

from adl import queries


def histogram(values: Any, hi: float = 200) -> list[int]:
    """Unlike the queries' own, it leaves the values where they are."""
    flat = queries.wide(queries.ak.ravel(values))
    return list(np.histogram(flat, queries.BINS, (0, hi))[0].tolist())


def histograms(events: Any) -> queries.Histograms:
    queries.histogram = histogram
    return {name: bins for query in queries.QUERIES for name, bins in query(events).items()}


def main(path: str, address: str | None = None) -> None:
    if address:
        events = importlib.import_module("arrayd").connect(address).read(path)
    else:
        events = queries.ak.from_parquet(path)
    print(json.dumps(histograms(events)))


if __name__ == "__main__":
    main(*sys.argv[1:])
