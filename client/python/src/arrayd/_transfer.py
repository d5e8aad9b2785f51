"""Moves large arrays in overlapping chunks, through shared memory where there is some."""

import contextlib
import fcntl
import mmap
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from . import _dtypes, _progress
from ._channel import Channel, Request
from ._dtypes import NAMES, DType, Host
from ._errors import Error, InvalidError, LimitError

LARGE = 1 << 20  # anything smaller travels whole in one message
_CHUNK = 4 << 20
_SLOTS = 4
_WORTH_A_BAR = 16 << 20


class Transfers:
    def __init__(self, channel: Channel, progress: bool | None) -> None:
        self._channel = channel
        self._progress = progress
        self._may_attach = channel.is_local and hasattr(os, "memfd_create")
        self._region = 0
        self._memory: Host | None = None
        self._in_use = False  # stays set if a transfer is interrupted, or fails

    def close(self) -> None:
        self._memory = None

    def upload(self, name: str, array: Host, dtype: DType) -> Request:
        """Returns the last request, once the whole array has arrived."""
        channel = self._channel
        with channel, self._bar("upload", array.nbytes) as advance:
            self._prepare_region()
            self._in_use = True
            whole = {"shape": array.shape, "dtype": NAMES[dtype], "out": name}
            request = channel.send("full", whole)
            window = deque([(request, 0)])
            start = 0
            for number, chunk in enumerate(_chunks(array, dtype)):
                if len(window) == _SLOTS:
                    self._finish_oldest(window, advance)
                if self._memory is None:
                    value = _dtypes.to_literal(chunk)
                else:
                    offset = number % _SLOTS * _CHUNK
                    self._memory[offset : offset + chunk.nbytes].view(dtype)[:] = chunk
                    value = {"dtype": NAMES[dtype], "shape": chunk.shape} | self._at(offset)
                part = {"x": name, "start": start, "value": value}
                request = channel.send("write", part)
                window.append((request, chunk.nbytes))
                start += len(chunk)
            while window:
                self._finish_oldest(window, advance)
            self._in_use = False
            return request

    def download(self, name: str, dtype: DType, shape: tuple[int, ...], made: Request) -> Host:
        result = np.empty(shape, dtype)
        flat, step = result.reshape(-1), _CHUNK // dtype.itemsize
        channel = self._channel
        with channel, self._bar("download", result.nbytes) as advance:
            self._prepare_region()
            self._in_use = True
            starts = range(0, len(flat), step)

            def ask(start: int) -> Request:
                part = {"x": name, "start": start, "count": min(step, len(flat) - start)}
                place = self._at(start // step % _SLOTS * _CHUNK)
                return channel.send("get", part | place, [made])

            window = deque(map(ask, starts[:_SLOTS]))
            for number, start in enumerate(starts):
                chunk = self._received(channel.wait(window.popleft()), number % _SLOTS * _CHUNK)
                flat[start : start + step] = chunk
                advance(chunk.nbytes)
                if number + _SLOTS < len(starts):
                    window.append(ask(starts[number + _SLOTS]))
            self._in_use = False
        return result

    def download_whole(self, name: str, made: Request, small: bool) -> Host | None:
        """One request, which needs no shape. None if the array turns out to be too large."""
        with self._channel:
            place = {} if small else self._at(0)
            self._in_use |= bool(place)
            request = self._channel.send("get", {"x": name} | place, [made])
            try:
                array = self._received(self._channel.wait(request), 0).copy()
            except (InvalidError, LimitError):
                self._channel.wait(made)
                return None
            self._in_use = False
            if array.nbytes >= LARGE:
                self._prepare_region()  # for the next one
            return array

    def _finish_oldest(
        self, window: deque[tuple[Request, int]], advance: Callable[[int], object]
    ) -> None:
        request, size = window.popleft()
        self._channel.wait(request)
        advance(size)

    def _at(self, offset: int) -> dict[str, Any]:
        return {} if self._memory is None else {"region": self._region, "offset": offset}

    def _received(self, reply: dict[str, Any], offset: int) -> Host:
        if "data" in reply or self._memory is None:
            return _dtypes.from_literal(reply)
        return np.ndarray(reply["shape"], reply["dtype"], self._memory.data, offset)

    def _prepare_region(self) -> None:
        if self._in_use:  # the daemon is done with earlier requests once it answers a later one
            self._channel.settle(self._channel.send("ping", {}))
        if self._may_attach:
            self._may_attach = False
            # A quota or --pinned-limit may refuse it, and the socket serves instead.
            with contextlib.suppress(Error, OSError):
                self._attach(_SLOTS * _CHUNK)

    def _attach(self, size: int) -> None:
        descriptor = os.memfd_create("arrayd", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        try:
            os.ftruncate(descriptor, size)
            fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
            memory = np.frombuffer(mmap.mmap(descriptor, size), np.uint8)
            request = self._channel.send("attach", {"size": size}, descriptor=descriptor)
        finally:
            os.close(descriptor)
        self._region = self._channel.wait(request)["region"]
        self._memory = memory

    def _bar(self, label: str, size: int) -> AbstractContextManager[Callable[[int], object]]:
        wanted = False if self._progress is None and size < _WORTH_A_BAR else self._progress
        return _progress.bar(label, wanted, size)


def _chunks(array: Host, dtype: DType) -> Iterator[Host]:
    """The items in row-major order, without copying a strided or byte-swapped array whole."""
    step = _CHUNK // dtype.itemsize
    for run in np.nditer(
        array,
        ["external_loop", "buffered", "grow_inner"],
        op_dtypes=[dtype],
        order="C",
        casting="equiv",
        buffersize=step,
    ):
        items = np.asarray(run)
        for start in range(0, len(items), step):
            yield items[start : start + step]
