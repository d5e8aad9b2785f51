"""Small calls and large transfers through the Python package of this checkout."""

import importlib
import statistics
import sys
from typing import Any

import numpy as np

from harness.daemon import PYTHON_CLIENT
from harness.timing import stopwatch


def package() -> Any:
    if (source := str(PYTHON_CLIENT / "src")) not in sys.path:
        sys.path.insert(0, source)
    return importlib.import_module("arrayd")


def connect(address: str) -> Any:
    return package().connect(address, progress=False)


def argmin_us(library: Any, items: int) -> float:
    """`library` is a connection, CuPy or NumPy."""
    x = library.asarray(np.ones(items, "float32"))
    return statistics.median(stopwatch(lambda: int(x.argmin())) for _ in range(5000)) * 1e6


def transfer_gbps(connection: Any, size: int) -> dict[str, float]:
    array = np.arange(size // 8)
    resident = connection.asarray(array)
    if not np.array_equal(resident.to_numpy(), array):
        raise AssertionError("the array came back changed")
    moves = {"up": lambda: connection.asarray(array), "down": resident.to_numpy, "copy": array.copy}
    return {
        name: size / statistics.median(stopwatch(move) for _ in range(5)) / 1e9
        for name, move in moves.items()
    }
