"""What a peer is: a method for each operation that it has, yielding ways to do that work."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from harness.device import Array, Device

REPEATABLE = "repeatable bits"
BOUNDS = "bounds checks"
DUPLICATES = "defined duplicates"


@dataclass(frozen=True)
class Attempt:
    """Only `run` is timed. `read` turns what it returns into arrayd's `output`, for checking."""

    run: Callable[[], Any]
    read: Callable[[Any], Array] | None = None
    output: str = "out"
    lacks: str = ""
    mode: str = ""


Attempts = Iterator[Attempt]


class Peer:
    name: str

    def __init__(self, device: Device) -> None:
        self.device = device
        self.xp = device.xp
        self.versions: dict[str, str] = {}

    def read(self, result: Any) -> Array:
        """A result as one of the device's arrays."""
        return self.xp.asarray(result)

    def release(self) -> None:
        """Gives back any memory that the library keeps for itself."""

    def with_edge_bins(self, counts: Any) -> Array:
        """Adds the underflow, overflow and NaN bins, which the benchmark's data leaves empty."""
        zeros = self.xp.zeros(2, "int64")
        return self.xp.concatenate([zeros[:1], self.read(counts).astype("int64"), zeros])
