"""A relay in front of a test's daemon, which records requests and can hold replies back."""

import select
import socket
import threading

import msgpack


class Tap:
    def __init__(self, daemon):
        self.requests = []
        self._awaited = None
        self._target = daemon.address.removeprefix("unix:")
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"tcp:127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._relay, daemon=True).start()

    def hold_replies_until(self, method):
        """A client that needs a reply before it sends `method` will never get one."""
        self.requests, self._awaited = [], method

    def _relay(self):
        unpacker, held = msgpack.Unpacker(), b""
        with (
            self._listener,
            self._listener.accept()[0] as client,
            socket.socket(socket.AF_UNIX) as daemon,
        ):
            daemon.connect(self._target)
            while True:
                source = select.select([client, daemon], [], [])[0][0]
                if not (data := source.recv(1 << 20)):
                    return
                if source is client:
                    unpacker.feed(data)
                    self.requests += [message[2] for message in unpacker if message[0] == 0]
                    daemon.sendall(data)
                else:
                    held += data
                if self._awaited is None or self._awaited in self.requests:
                    client.sendall(held)
                    held, self._awaited = b"", None
