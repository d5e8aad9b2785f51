"""Moves arrays between the benchmark's device and the daemon, through shared memory."""

import ctypes
import fcntl
import mmap
import os
from collections.abc import Iterator

from harness.connection import Connection
from harness.device import Array, Device

# Portable builds of Python leave out these constants, and os.memfd_create with them.
MFD_ALLOW_SEALING = 2
F_ADD_SEALS = 1033
F_SEAL_SHRINK = 2


class Window:
    """A pinned memfd that lasts as long as the process."""

    def __init__(self, device: Device, size: int) -> None:
        self.size = size
        self.descriptor = ctypes.CDLL(None).memfd_create(b"arrayd-bench", MFD_ALLOW_SEALING)
        os.ftruncate(self.descriptor, size)
        fcntl.fcntl(self.descriptor, F_ADD_SEALS, F_SEAL_SHRINK)
        self._bytes = ctypes.c_char.from_buffer(mmap.mmap(self.descriptor, size))
        self.address = ctypes.addressof(self._bytes)
        ctypes.memset(self.address, 0, size)
        device.pin(self.address, size)


class Transfer:
    def __init__(self, connection: Connection, device: Device, window: Window) -> None:
        self._connection = connection
        self._device = device
        self._window = window
        region = connection.attach(window.descriptor, window.size)
        self._place = {"region": region, "offset": 0}

    def upload(self, name: str, array: Array) -> None:
        dtype = array.dtype.name
        self._connection.call("full", shape=array.shape, dtype=dtype, out=name)
        for start, count, address in self._chunks(array):
            self._device.move(self._window.address, address, count * array.itemsize)
            value = {"dtype": dtype, "shape": [count], **self._place}
            self._connection.call("write", x=name, start=start, value=value)

    def download(self, name: str) -> Array:
        header = self._connection.call("describe", x=name)
        array = self._device.xp.empty(tuple(header["shape"]), header["dtype"])
        for start, count, address in self._chunks(array):
            self._connection.call("get", x=name, start=start, count=count, **self._place)
            self._device.move(address, self._window.address, count * array.itemsize)
        return array

    def _chunks(self, array: Array) -> Iterator[tuple[int, int, int]]:
        assert array.flags.c_contiguous
        step = self._window.size // array.itemsize
        for start in range(0, array.size, step):
            address = self._device.address(array) + start * array.itemsize
            yield start, min(step, array.size - start), address
