"""MessagePack-RPC, with replies read on demand and dropped names freed along the way.

Ctrl-C may come at any call. So a change of state is one statement without calls, or can be repeated.
"""

import math
import os
import queue
import socket
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import msgpack

from .. import _errors, _site
from .._errors import (
    CancelledError,
    DisconnectedError,
    Error,
    InvalidError,
    LimitError,
    OutOfMemoryError,
)
from ._private_names import PrivateNames
from ._request import Request
from ._stream import MAX_MESSAGE, Stream

_LONG_MESSAGE = 64 << 10
_MAX_NAMES_FREED = 1 << 16
_MAX_TINY_DROPPED = 64
_IDS = 0xFFFFFFFF
_SWEEP_INTERVAL = 0.02


class _Free(Request):
    """Frees arrays or a program. Nobody waits for it, and it is sent again if it is cancelled."""


class Channel:
    """Safe for threads.

    `with channel, channel.lock:` keeps other threads' requests out of a sequence, and cancels on
    Ctrl-C. The lock stands apart because only a context manager in C is sure to release it.
    """

    def __init__(self, connected: socket.socket, address: str, timeout: float | None) -> None:
        self.address = address
        self.is_local = connected.family == socket.AF_UNIX
        self.lock = threading.RLock()
        self.names = PrivateNames()
        self.send_cancel: Callable[[], None] | None = None
        self.reclaim_memory: Callable[[Channel], bool] | None = None  # tells whether it did
        self.interrupt: KeyboardInterrupt | None = None  # the last, until it is known to be heard
        self._stream = Stream(connected, address, timeout)
        self._packer = msgpack.Packer()
        self._in_flight: deque[Request] = deque()
        self._cancelled_frees: deque[Request] = deque()
        self._last_id = 0
        self._last_free: Request | None = None
        self._ended = ""
        self._attempts = 0
        self._before_ctrl_c: float = 0  # the last attempt that a Ctrl-C may have cancelled
        _channels.add(weakref.ref(self, _channels.discard))
        signals = self.names.signals
        sweep = weakref.ref(self, signals.put), signals, self._stream
        threading.Thread(target=_sweep, args=sweep, name="arrayd-free", daemon=True).start()

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, KeyboardInterrupt):
            self._interrupt(error)

    @property
    def closed(self) -> bool:
        return bool(self._ended)

    def close(self) -> None:
        with self.lock:
            self._lose("is closed")

    def check_open(self) -> None:
        if self._ended:
            raise _errors.parse(self._ended)

    def call(self, method: str, arguments: dict[str, Any]) -> Any:
        return self.wait(self.send(method, arguments))

    def call_for_descriptors(self, method: str, arguments: dict[str, Any]) -> tuple[Any, list[int]]:
        """Also gives the descriptors that came with the reply, for the caller to close."""
        with self.lock:
            try:
                self._stream.received = []
                return self.call(method, arguments), self._stream.take_descriptors()
            finally:
                list(map(os.close, self._stream.take_descriptors()))

    def send(
        self,
        method: str,
        arguments: dict[str, Any],
        on_reply: Callable[[Any], None] | None = None,
        descriptor: int | None = None,
    ) -> Request:
        """The caller keeps the arrays that it names alive for as long as it may wait."""
        try:
            with self.lock:
                if self.interrupt and _site.has_reached_caller(self.interrupt):
                    self.interrupt = None  # its frames hold arrays
                if self._ended:
                    self._advance()
                request = self._pack(Request, method, arguments)
                request.on_reply = on_reply
                if descriptor is None:
                    if self.names.urgent or len(self.names.dropped) > _MAX_TINY_DROPPED:
                        self._queue_frees()
                    self._queue(request)
                else:
                    self._start_with_descriptor(request, descriptor)
                stream = self._stream
                stream.write()
                while stream.outbox:  # the daemon stops reading while its replies pile up
                    self._advance()
                return request
        except KeyboardInterrupt as error:
            self._interrupt(error)
            raise

    def settle(self, request: Request) -> None:
        """Waits until it has succeeded, or failed in a way that another try would not mend."""
        try:
            with self.lock:
                while not request.done:
                    self._advance()
                if request.text:
                    self._retry(request)
        except KeyboardInterrupt as error:
            self._interrupt(error)
            raise

    def is_answered(self, request: Request) -> bool:
        """It does not wait."""
        with self.lock:
            if not request.done:
                self._advance(may_sleep=False)
            return request.done

    def wait(self, request: Request) -> Any:
        self.settle(request)
        if request.text:
            raise _errors.parse(request.text, _site.describe(request.method, _site.here()))
        return request.value

    def cancel(self) -> None:
        """Needs no lock, which a waiting thread would hold."""
        self.check_open()
        assert self.send_cancel
        self.send_cancel()

    def _interrupt(self, interrupt: KeyboardInterrupt) -> None:
        """Cancels, such that no other wait takes that for its own failure."""
        busy = {type(request) for request in list(self._in_flight)} - {_Free}
        handled = vars(interrupt).setdefault("_arrayd_channels", set())  # on its way out
        if not busy or not self.send_cancel or id(self) in handled:
            return
        handled.add(id(self))
        try:
            self._before_ctrl_c = math.inf
            self.sweep(blocking=False)  # the daemon can cancel only what it has
            self.cancel()
        except (Error, TimeoutError) as error:
            interrupt.add_note(f"arrayd could not cancel the daemon's work: {error}")
        finally:
            self._before_ctrl_c = self._attempts

    def sweep(self, blocking: bool = True) -> bool:
        """Does what needs no waiting, and tells whether some name is still to be freed."""
        taken: list[bool] = []
        try:
            taken += map(self.lock.acquire, (blocking,))
            if taken[0] and not self._ended:
                self._advance(may_sleep=False)
                if not self._ended:
                    self._queue_frees()
                    self._stream.write()
            awaited = self._last_free is not None and not self._last_free.done
            return not self._ended and (awaited or self._has_names_to_free())
        finally:
            if taken and taken[0]:
                self.lock.release()

    def _pack(self, kind: type[Request], method: str, arguments: dict[str, Any]) -> Request:
        # The daemon answers with id 0 when it cannot read one.
        self._last_id = number = self._last_id % _IDS + 1
        try:
            message = self._packer.pack((0, number, method, (arguments,)))
        except OverflowError:
            raise InvalidError(f"{method} was given an integer of more than 64 bits") from None
        if len(message) > MAX_MESSAGE:
            raise LimitError(
                f"the {method} request has {len(message)} bytes, and {MAX_MESSAGE} is the "
                "most; upload large arrays with asarray first"
            )
        return kind(number, method, message)

    def _start_with_descriptor(self, request: Request, descriptor: int) -> None:
        while self._in_flight or self._stream.outbox:
            self._advance()
        self._queue(request)
        request.message = b""  # the caller closes the descriptor, so this cannot be sent again
        self._stream.write_with(descriptor)

    def _queue(self, request: Request) -> None:
        message, outbox = request.message, self._stream.outbox
        # One system call then sends a request and the `free` before it.
        joins = outbox and not outbox[-1][1] and len(outbox[-1][0]) < _LONG_MESSAGE
        request.attempt = self._attempts = self._attempts + 1
        request.done, request.text = False, ""
        self._in_flight += (request,)
        if joins:
            outbox[-1] = outbox[-1][0] + message, []
        else:
            outbox += ((message, []),)

    def _has_names_to_free(self) -> bool:
        return bool(self.names.dropped or self._cancelled_frees)

    def _queue_frees(self) -> None:
        """No name is used twice, so it does no harm if an interrupt has one freed twice."""
        urgent = len(self.names.urgent)
        while self._cancelled_frees:
            free = self._cancelled_frees[0]
            self._queue_free(_Free(free.id, free.method, free.message))
            del self._cancelled_frees[0]
        while dropped := self.names.dropped[:_MAX_NAMES_FREED]:
            if arrays := [watch.name for watch in dropped if not watch.is_program]:
                self._queue_free(self._pack(_Free, "free", {"names": arrays}))
            for program in [watch.name for watch in dropped if watch.is_program]:
                self._queue_free(self._pack(_Free, "undefine", {"name": program}))
            self.names.forget(len(dropped))
        del self.names.urgent[:urgent]

    def _queue_free(self, free: Request) -> None:
        self._queue(free)
        self._last_free = free

    def _retry(self, request: Request) -> None:
        """After another thread's Ctrl-C, and when memory has been found."""
        has_freed = False
        while request.message:
            if request.text.startswith(CancelledError.code):
                if request.attempt > self._before_ctrl_c:
                    return
            elif not request.text.startswith(OutOfMemoryError.code):
                return
            elif self._has_names_to_free() and not has_freed:
                has_freed = True
            elif not self.reclaim_memory or not self.reclaim_memory(self):
                return
            self._queue_frees()
            self._queue(request)
            while not request.done:
                self._advance()

    def _advance(self, may_sleep: bool = True) -> None:
        """Writes, reads and delivers replies; or sleeps, if there are none."""
        stream = self._stream
        if self._ended:
            self._end(self._ended)
            raise _errors.parse(self._ended)
        if stream.outbox:
            stream.write()
            if not stream.outbox:
                return
        replies = stream.replies
        if not replies:
            if may_sleep:
                stream.sleep()
            stream.read()
        if replies:
            while replies and not self._ended:
                self._deliver(replies[0])
        elif stream.failure:
            self._lose(stream.failure)

    def _deliver(self, reply: Any) -> None:
        try:
            _, number, text, value = reply
        except (TypeError, ValueError):
            self._lose("carries something other than MessagePack-RPC")
            return
        request = self._in_flight[0] if self._in_flight else None
        if request is None or request.id != number:
            if isinstance(text, str):
                self._end(text)
            else:
                self._lose("carries a reply that nobody asked for")
            return
        if text is None:
            if request.on_reply:
                request.on_reply(value)
        elif type(request) is _Free and text.startswith(CancelledError.code):
            self._cancelled_frees += (request,)
            self.names.urgent += (None,)
        request.value, request.text, request.done = value, text or "", True
        del self._in_flight[0], self._stream.replies[0]

    def _lose(self, how: str) -> None:
        self._end(f"{DisconnectedError.code}: the connection to {self.address} {how}")

    def _end(self, text: str) -> None:
        self._ended = self._ended or text
        self._stream.close()
        while self._in_flight:
            request = self._in_flight[0]
            request.text, request.done = self._ended, True
            del self._in_flight[0]
        self.names.signals.put(None)

    def _leave_to_parent(self) -> None:
        self.lock = threading.RLock()
        self._stream.leave_to_parent()
        self._lose("belongs to the parent process; connect again after a fork")


def _sweep(
    channel: "weakref.ref[Channel]", signals: "queue.SimpleQueue[object]", stream: Stream
) -> None:
    """Frees names when no request is coming to do so, and closes a channel that was dropped."""
    pending = False
    while True:
        if not pending:
            signals.get()
        for _ in range(signals.qsize()):
            signals.get()
        if not (alive := channel()) or alive.closed:
            break
        pending = alive.sweep()
        del alive
        time.sleep(_SWEEP_INTERVAL)
    if not alive:
        stream.close()


def _after_fork() -> None:
    for reference in list(_channels):
        if channel := reference():
            channel._leave_to_parent()


_channels: "set[weakref.ref[Channel]]" = set()
os.register_at_fork(after_in_child=_after_fork)
