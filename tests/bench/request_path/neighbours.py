"""Another client that keeps the daemon busy while a measurement runs."""

import contextlib
import random
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from harness.connection import Connection


def sorting(connection: Connection, size: int) -> Callable[[], object]:
    connection.call("random", shape=[size // 4], dtype="float32", seed=1, out="x")
    return lambda: connection.call("sort", x="x", out="sorted")


def compiling(connection: Connection) -> Callable[[], object]:
    """The expressions are unseeded, because the daemon's disk cache outlives a run."""
    connection.call("random", shape=[1024], dtype="float32", seed=1, out="x")

    def evaluate() -> object:
        expression = "x"
        for _ in range(12):
            function = random.choice(["abs", "sqrt", "exp", "floor", "tanh"])
            expression = f"{function}({expression}) {random.choice('+-*/')} x"
        return connection.call("eval", expr=expression, vars={"x": "x"}, out="y")

    return evaluate


@contextlib.contextmanager
def repeating(work: Callable[[], object], pause: float = 0) -> Iterator[None]:
    """Repeats the work until the block ends, and raises its failure if it had one."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(pause):
            work()

    with ThreadPoolExecutor(1) as pool:
        rounds = pool.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        rounds.result()
