"""Immutable arrays: stored on the daemon, or a recipe that a fused `eval` will compute."""

import itertools
import weakref
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from ._channel import Channel, Request
from ._dtypes import DType
from ._shape import Shape
from ._site import Site
from ._transfer import Transfers


class _Result(Protocol):
    @property
    def failed(self) -> bool: ...


T = TypeVar("T", bound=_Result)

GATHER = "{}[{}]"
WHERE = "where({},{},{})"
LEAF_WEIGHT = 4
SAFE: frozenset[Site] = frozenset()

serials = itertools.count()


class Session:
    """What the arrays of one connection share."""

    def __init__(self, channel: Channel, progress: bool | None) -> None:
        self.channel = channel
        self.transfers = Transfers(channel, progress)
        self.undiagnosed: list[weakref.ref[Request]] = []
        self.last_histogram: Request | None = None
        self._memo: weakref.WeakValueDictionary[object, Any] = weakref.WeakValueDictionary()

    def remember(self, key: object, make: Callable[[], T]) -> T:
        """One result for each key while it lives, so that columns cut alike keep one structure.

        One that failed is made again, since there may be memory for it now.
        """
        found: T | None = self._memo.get(key)
        if found is None or found.failed:
            found = self._memo[key] = make()
        return found


class Binding:
    """A private name on the daemon, which is freed with this object."""

    __slots__ = ("channel", "name", "request")

    request: Request  # the one that binds it

    def __init__(self, channel: Channel, name: str | None = None) -> None:
        self.channel = channel
        self.name = name or f"~{next(serials)}"

    def __del__(self) -> None:
        if not self.name.startswith("/"):
            self.channel.release(self.name)


class Node:
    """Until it has a `binding`, it is `form` applied to `operands`, or else what `make` returns.

    A number is a node of rank 0 whose `form` is its cast.
    """

    __slots__ = (
        "__weakref__",
        "binding",
        "depth",
        "dtype",
        "form",
        "leaves",
        "make",
        "number",
        "operands",
        "risks",
        "serial",
        "session",
        "shape",
        "suspect",
        "weight",
    )

    def __init__(self, session: Session, dtype: DType, shape: Shape) -> None:
        self.session = session
        self.dtype = dtype
        self.shape = shape
        self.serial = next(serials)
        self.number: int | float | None = None
        self.bind(None)

    @property
    def failed(self) -> bool:
        return bool(self.binding and self.binding.request.text)

    def bind(self, binding: Binding | None) -> None:
        """Forgets the recipe, which frees whatever only that needed."""
        self.binding = binding
        self.form = ""
        self.operands: tuple[Node, ...] = ()
        self.make: Callable[[], Node] | None = None
        self.suspect: Site | None = None  # the call to blame, if this step can fail
        self.risks = SAFE  # the same, of all the recipe's steps
        # Upper bounds on the recipe: its code, the arrays it reads, and the passes before it.
        self.weight, self.leaves, self.depth = LEAF_WEIGHT, 1, 0
