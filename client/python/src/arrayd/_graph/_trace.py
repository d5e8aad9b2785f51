"""What is noted while a program is traced, beside the graph itself."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from .. import _site
from .._errors import TracingError

# Works a number out from a call's values, which are its nodes, lengths and numbers in one list.
Formula = Callable[[Sequence[Any]], Any]


class Trace:
    def __init__(self) -> None:
        self.is_over = False
        self.checks: list[Formula] = []  # made before each run; they raise
        self.assertions: list[Any] = []  # nodes that fail the run if a condition does not hold
        self.guards: list[Formula] = []  # what it has assumed, and a call must meet to use it
        self.checked: set[object] = set()  # so that nothing is checked twice

    def refusal(self, what: str) -> TracingError:
        text = (
            f"{what} is not known while a program is traced, since it differs from call to call; "
            "use where in place of if, and give fixed numbers through a closure"
        )
        if self.is_over:
            text = (
                "this array was made while a program was traced, and only its results have values"
            )
        return TracingError(text + _site.describe("tracing", _site.here()))


class _Current(threading.local):
    trace: Trace | None = None
    session: Any = None


current = _Current()  # what this thread is tracing
