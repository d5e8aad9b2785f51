"""One request to measure, described once for the daemon, the reference and every peer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness.device import Array

# An operation's results by output name; a sole output is named "out".
Outputs = dict[str, Array]

OUTPUT_NAMES = {
    "flags": ["heads"],
    "select": ["offsets", "index"],
    "expand": ["parent", "index"],
    "combinations": ["offsets", "i0", "i1"],
}


@dataclass(frozen=True)
class Operand:
    """An input. Two operands of one name hold the same flat items."""

    name: str
    array: Array

    def shaped(self, *shape: int) -> "Operand":
        return Operand(self.name, self.array.reshape(shape))


class Case:
    """An operation and its arguments as the protocol names them, with operands for arrays."""

    def __init__(self, operation: str, /, **arguments: Any) -> None:
        self.operation = operation
        self._arguments = arguments
        self.operands: list[Operand] = []
        self.arguments_with(self.operands.append)

    def arguments_with(self, replace: Callable[[Operand], object]) -> dict[str, Any]:
        def visit(value: Any) -> Any:
            if isinstance(value, Operand):
                return replace(value)
            if isinstance(value, dict):
                return {key: visit(item) for key, item in value.items()}
            if isinstance(value, list):
                return [visit(item) for item in value]
            return value

        return dict(visit(self._arguments))

    def apply(self, library: object) -> Any:
        """Calls the library's method that is named after the operation, if it has one."""
        method = getattr(library, self.operation, None)
        return method and method(**self.arguments_with(lambda operand: operand.array))

    def grouping(self) -> Operand | None:
        """The offsets, parents or index of which the daemon may remember what it has learned."""
        if self.operation == "assign":
            index: Operand = self._arguments["at"][0]
            return index
        return self._arguments.get("offsets") or self._arguments.get("parents")

    def bytes_moved(self, written: int) -> int:
        """Each input read once and each output written once, less what need not be read."""
        read = sum(int(operand.array.nbytes) for operand in self.operands)
        if self.operation in ("assign", "index") or self._arguments.get("op") == "count":
            read -= self._arguments["x"].array.nbytes
        if self.operation == "index":
            read += written
        return read + written

    def rounds(self) -> bool:
        """Whether the order of the arithmetic may change a float result."""
        return self.operation == "scan" or self._arguments.get("op") in ("sum", "prod", "mean")
