"""Pipelined MessagePack-RPC on one socket: requests leave at once, replies are read on demand."""

import os
import select
import socket
import ssl
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import msgpack

from . import _errors, _site
from ._errors import DisconnectedError, Error, InvalidError, LimitError
from ._site import Site

_MAX_MESSAGE = 64 << 20
_MAX_IN_FLIGHT = 1024
_MAX_NAMES_FREED = 1 << 16
_READ_SIZE = 1 << 20
_SPIN_SECONDS = 200e-6
_FEWEST_CORES_TO_SPIN = 4
_NOT_READY = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Request:
    """A request that has been sent, and in time its reply."""

    __slots__ = (
        "__weakref__",
        "causes",
        "done",
        "failed",
        "id",
        "method",
        "on_reply",
        "site",
        "text",
        "value",
    )

    def __init__(self, number: int, method: str, causes: "list[Request]", site: Site) -> None:
        self.id = number
        self.method = method
        self.site = site
        self.causes = causes  # the requests that made its inputs
        self.on_reply: Callable[[Request], None] | None = None
        self.done = False
        self.value: Any = None
        self.text = ""
        self.failed: Request | None = None  # the earlier request whose failure it suffers from

    def finish(self, text: str | None, value: object) -> None:
        """May be repeated after an interrupt."""
        if self.done:
            return
        if text is not None:
            self.text = text
            self.failed = next((c.failed or c for c in self.causes if c.text), None)
        self.value = value
        if self.on_reply:
            self.on_reply(self)
        self.on_reply, self.causes, self.done = None, [], True

    def error(self) -> Error:
        culprit = self.failed or self
        if callable(culprit.value):  # a fused expression finds out which of its parts failed
            diagnose, culprit.value = culprit.value, None
            diagnose(culprit)
        return _errors.parse(culprit.text, _site.describe(culprit.method, culprit.site))


class Channel:
    """Safe for threads. `with channel:` keeps other threads' requests out of a sequence."""

    def __init__(self, stream: socket.socket, address: str, timeout: float | None) -> None:
        stream.setblocking(False)
        self.address = address
        self.is_local = stream.family == socket.AF_UNIX
        self._socket = stream
        self._timeout = timeout
        self._spins = len(os.sched_getaffinity(0)) >= _FEWEST_CORES_TO_SPIN
        self._poller = select.poll()
        self._poller.register(stream)
        self._packer = msgpack.Packer()
        self._unpacker = msgpack.Unpacker(max_buffer_size=2 * _MAX_MESSAGE)
        self._inbox = memoryview(bytearray(_READ_SIZE))
        # Each step leaves a record, so that the next call can go on after an interrupt.
        # `record += map(call, ...)` stores the result from within C, where Ctrl-C cannot lose it.
        self._outbox: deque[tuple[bytes, list[int]]] = deque()  # and the sizes sent of each
        self._intake: list[Any] = []  # the size received, and then None once it is unpacked
        self._replies: deque[Any] = deque()
        # Where Python code moves the bytes, an interrupt may lose some.
        self._in_python = (
            isinstance(stream, ssl.SSLSocket) or "fallback" in msgpack.Unpacker.__module__
        )
        self._in_flight: deque[Request] = deque()
        self._unwanted: deque[str] = deque()
        self._last_id = 0
        self._lock = threading.RLock()
        self._holds = 0
        self._torn = False  # set while an interrupt would make us lose our place in the stream
        self._ended = ""
        _channels.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()
        self._holds += 1

    def __exit__(self, *_: object) -> None:
        try:
            if self._holds == 1 and self._unwanted and not self._ended and not self._torn:
                self._queue_frees()
                self._write()
        finally:
            self._holds -= 1
            self._lock.release()

    def __del__(self) -> None:
        self._socket.close()

    @property
    def closed(self) -> bool:
        return bool(self._ended)

    def close(self) -> None:
        with self:
            self._end(f"disconnected: the connection to {self.address} is closed")

    def send(
        self,
        method: str,
        arguments: dict[str, Any],
        causes: list[Request] | None = None,
        on_reply: Callable[[Request], None] | None = None,
        descriptor: int | None = None,
        site: Site | None = None,
    ) -> Request:
        with self:
            if len(self._in_flight) >= _MAX_IN_FLIGHT:
                self.settle(self._in_flight[_MAX_IN_FLIGHT // 2])
            self._check_open()
            # The daemon answers with id 0 when it cannot read one.
            number = self._last_id % 0xFFFFFFFF + 1
            request = Request(number, method, causes or [], site or _site.here())
            request.on_reply = on_reply
            try:
                message = self._packer.pack((0, request.id, method, (arguments,)))
            except OverflowError:
                raise InvalidError(f"{method} was given an integer of more than 64 bits") from None
            if len(message) > _MAX_MESSAGE:
                raise LimitError(
                    f"the {method} request has {len(message)} bytes, and {_MAX_MESSAGE} is the "
                    "most; upload large arrays with asarray first"
                )
            if self._unwanted and not arguments.get("chain"):
                self._queue_frees()
            if descriptor is not None:
                message = self._start_with_descriptor(message, descriptor)
            self._torn = True
            self._last_id = request.id
            self._in_flight += (request,)  # no call, after which Python would look for signals
            self._outbox += ((message, []),)
            self._torn = False
            self._flush()
            return request

    def settle(self, request: Request) -> None:
        """Waits for the reply, whatever it is."""
        if request.done:
            return
        with self:
            while not request.done:
                self._check_open()
                self._write()
                if not self._read():
                    self._sleep()

    def wait(self, request: Request) -> Any:
        self.settle(request)
        if request.text:
            raise request.error()
        return request.value

    def release(self, name: str) -> None:
        """Frees a name. The collector calls this at any point of any thread, so it never waits."""
        self._unwanted.append(name)
        if self._lock.acquire(blocking=False):
            self._holds += 1
            self.__exit__()

    def _check_open(self) -> None:
        if self._torn:
            self._lose("was interrupted in the middle of a message")
        if self._ended:
            raise _errors.parse(self._ended)

    def _queue_frees(self) -> None:
        unwanted = self._unwanted
        names: list[str] = []
        while unwanted and len(names) < _MAX_NAMES_FREED:
            names.append(unwanted.popleft())
        self._outbox.append((self._packer.pack((2, "free", ({"names": names},))), []))

    def _start_with_descriptor(self, message: bytes, descriptor: int) -> bytes:
        """Sends the first byte, and returns the rest."""
        self._flush()
        while True:
            self._check_open()
            self._torn = True
            try:
                socket.send_fds(self._socket, [message[:1]], [descriptor], socket.MSG_NOSIGNAL)
                return message[1:]
            except BlockingIOError:
                self._torn = False
                if not self._read():
                    self._sleep(select.POLLOUT)
            except OSError as error:
                self._lose(f"failed: {error.strerror}")

    def _flush(self) -> None:
        """The daemon stops reading while its replies pile up, so this reads as it writes."""
        self._write()
        while self._outbox:
            if not self._read():
                self._sleep()
            self._write()

    def _write(self) -> None:
        """Sends what the socket takes without waiting."""
        outbox = self._outbox
        while outbox:
            message, sent = outbox[0]
            rest = memoryview(message)[sum(sent) :] if sent else message
            self._torn = self._in_python
            try:
                if rest:
                    sent += map(self._socket.send, (rest,))
            except _NOT_READY:
                self._torn = False
                return
            except OSError as error:
                while self._read():  # the daemon may have said why
                    pass
                self._lose(f"failed: {error.strerror}")
                return
            self._torn = False
            if not rest or sent[-1] == len(rest):
                outbox.popleft()

    def _read(self) -> bool:
        """Takes what has arrived, and tells whether anything had."""
        if self._ended:
            return False
        intake = self._intake
        self._torn = self._in_python
        try:
            if not intake:
                intake += map(self._socket.recv_into, (self._inbox,))
            size: int = intake[0]
            if len(intake) == 1:
                intake += map(self._unpacker.feed, (self._inbox[:size],))
            self._replies.extend(self._unpacker)
            self._torn = False
            while self._replies and not self._ended:
                self._deliver(*self._replies[0])
            intake.clear()
            if not size:
                self._lose("was closed by the daemon")
        except _NOT_READY:
            size = 0
        except OSError as error:
            self._lose(f"failed: {error.strerror}")
            return False
        except (ValueError, TypeError, msgpack.UnpackException):
            self._lose("carries something other than MessagePack-RPC")
            return False
        self._torn = False
        return size > 0

    def _deliver(self, _: int, number: int, text: str | None, value: object) -> None:
        if self._in_flight and self._in_flight[0].id == number:
            self._in_flight[0].finish(text, value)
            del self._in_flight[0], self._replies[0]
        elif isinstance(text, str):
            self._end(text)
        else:
            self._lose("carries a reply that nobody asked for")

    def _sleep(self, also: int = 0) -> None:
        if self._ended:
            return
        self._poller.modify(
            self._socket, select.POLLIN | (select.POLLOUT if self._outbox else also)
        )
        # Waking from a sleep takes about as long as a small request.
        deadline = time.perf_counter() + _SPIN_SECONDS
        while self._spins and time.perf_counter() < deadline:
            if self._poller.poll(0):
                return
        if not self._poller.poll(None if self._timeout is None else self._timeout * 1000):
            raise TimeoutError(f"{self.address} has been silent for {self._timeout} s")

    def _lose(self, how: str) -> None:
        self._end(f"{DisconnectedError.code}: the connection to {self.address} {how}")

    def _end(self, text: str) -> None:
        self._ended = self._ended or text
        self._torn = False
        self._socket.close()
        self._outbox.clear()
        while self._in_flight:
            self._in_flight.popleft().finish(self._ended, None)

    def _leave_to_parent(self) -> None:
        self._lock, self._holds = threading.RLock(), 0
        self._lose("belongs to the parent process; connect again after a fork")


def _after_fork() -> None:
    for channel in list(_channels):
        channel._leave_to_parent()


_channels: "weakref.WeakSet[Channel]" = weakref.WeakSet()
os.register_at_fork(after_in_child=_after_fork)
