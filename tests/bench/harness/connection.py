"""A MessagePack-RPC client whose timed calls add only a few microseconds."""

import select
import socket
import time
from typing import Any

import msgpack

PATIENCE_SECONDS = 120


class RequestError(Exception):
    """The daemon answered with an error."""


def pack(operation: str, /, **arguments: Any) -> bytes:
    return bytes(msgpack.packb([0, 0, operation, [arguments]]))


class Connection:
    def __init__(self, path: str) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._replies = msgpack.Unpacker(max_buffer_size=1 << 27)
        try:
            self._socket.connect(path)
        except OSError:
            self.close()
            raise
        self._socket.settimeout(PATIENCE_SECONDS)

    def close(self) -> None:
        self._socket.close()

    def call(self, operation: str, /, **arguments: Any) -> Any:
        self._socket.sendall(pack(operation, **arguments))
        return self._result()

    def attach(self, descriptor: int, size: int) -> int:
        socket.send_fds(self._socket, [pack("attach", size=size)], [descriptor])
        return int(self._result()["region"])

    def timed(self, request: bytes, spin: bool) -> tuple[float, Any]:
        """The seconds until a small packed request is answered, and its result."""
        watcher = select.poll()
        watcher.register(self._socket, select.POLLIN)
        poll, timeout = watcher.poll, 0 if spin else 1000
        self._socket.settimeout(None)  # With a timeout, Python polls before each call.
        try:
            start = time.perf_counter()
            self._socket.sendall(request)
            while not poll(timeout):
                if time.perf_counter() > start + PATIENCE_SECONDS:
                    raise TimeoutError(f"no reply in {PATIENCE_SECONDS} s")
            data = self._socket.recv(4096)
            seconds = time.perf_counter() - start
        finally:
            self._socket.settimeout(PATIENCE_SECONDS)
        self._replies.feed(data)
        return seconds, self._result()

    def _result(self) -> Any:
        while (reply := next(self._replies, None)) is None:
            data = self._socket.recv(1 << 20)
            if not data:
                raise ConnectionError("the daemon closed the connection")
            self._replies.feed(data)
        _, _, error, result = reply
        if error is not None:
            raise RequestError(error)
        return result
