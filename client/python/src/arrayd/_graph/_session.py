"""What the arrays of one connection share."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from .._errors import InvalidError, TracingError
from .._wire._channel import Channel
from .._wire._request import Request
from .._wire._transfer import Transfers

T = TypeVar("T")


class Session:
    """It refers to no array strongly, so that the last of them can close the connection."""

    channel: Channel
    hello: dict[str, Any]  # the daemon's reply
    transfers: Transfers
    progress: bool | None  # whether bars are forced or forbidden

    def __init__(self, asarray: "Callable[[Session, Any], Any]") -> None:
        self.asarray = asarray  # it makes every class of array, and so lies above them all
        self.is_attached = False
        self.itself = weakref.ref(self)
        self.pending: set[weakref.ref[Any]] = set()  # nodes that were steps of their own when made
        self.histograms: dict[int, weakref.ref[Any]] = {}  # those that are still to be read
        self.programs: dict[object, Any] = {}  # by function
        self.overdue: tuple[Request, Callable[[Any], None]] | None = None  # a run not waited for
        self.new_bytes = 0  # of arrays stored since pending steps were last made to let go of any
        self.expects_large = False  # as the last result of unknown size was
        self._memory_limit: int | None = None
        # Not a WeakValueDictionary, whose callback is Python code and so could swallow Ctrl-C.
        self._memo: dict[object, weakref.ref[Any]] = {}

    def attach(self, channel: Channel, progress: bool | None) -> "Session":
        self.channel, self.transfers = channel, Transfers(channel, progress)
        self.progress, self.is_attached = progress, True
        return self

    def memory_limit(self) -> int:
        """The daemon's, or the user's quota if that is less. It asks only once."""
        if self._memory_limit is None:
            stats = self.channel.call("stats", {})
            self._memory_limit = min(
                stats["memory_limit"], stats.get("user_memory_limit") or 1 << 64
            )
        return self._memory_limit

    def remember(self, key: object, make: Callable[[], T]) -> T:
        """One result for each key while it lives, so that columns cut alike keep one structure."""
        reference = self._memo.get(key)
        found: T | None = reference() if reference else None
        if found is None:
            found = make()
            self._memo[key] = weakref.ref(found, partial(self._memo.pop, key))
        return found

    def recall(self, key: object) -> Any:
        reference = self._memo.get(key)
        return reference and reference()

    def matches(self, other: "Session") -> bool:
        """Whether the two are one. One that is not attached becomes the other."""
        if other is self:
            return True
        if not self.is_attached:
            self.__dict__ = other.__dict__
        elif not other.is_attached:
            other.__dict__ = self.__dict__
        return self.__dict__ is other.__dict__

    def check(self, other: "Session") -> None:
        if not self.matches(other):
            raise InvalidError(
                "the arrays belong to different connections; publish one, and open it on the other"
            )


class Unattached(Session):
    """For tracing a program whose arguments are all on the host, until it meets a daemon's array."""

    def __getattr__(self, name: str) -> Any:
        raise TracingError(
            "a program needs an array on the daemon, among its arguments or in its closure, "
            "to tell which connection it is for"
        )
