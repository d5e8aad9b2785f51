"""Moves large arrays in overlapping chunks, through shared memory where there is some."""

import fcntl
import itertools
import mmap
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import numpy as np

from .. import _dtypes, _progress
from .._dtypes import NAMES, DType, Host
from .._errors import Error
from ._channel import Channel
from ._copier import Copier, Copying, finish
from ._request import Request

LARGE = 1 << 20  # anything smaller travels whole in one message
_CHUNK = 4 << 20
_COPIES, _REQUESTS = 10, 2  # under way at once
_SLOTS = _COPIES + _REQUESTS
_SMALL_QUOTA = 256 << 20
_SHARE_OF_QUOTA = 16
_WORTH_A_BAR = 16 << 20

_T = TypeVar("_T")


class _Region:
    """Memory that is shared with the daemon. While there is none, the socket serves instead."""

    def __init__(self) -> None:
        self.memory: Host | None = None
        self.in_use = False
        self.chunk_size = _CHUNK
        self._id = 0

    def attach(self, channel: Channel) -> None:
        quota = channel.call("stats", {}).get("user_memory_limit")
        if quota is not None:  # the region counts against it
            if quota < _SMALL_QUOTA:
                return
            channel.reclaim_memory = self._detach
            pages = quota // (_SHARE_OF_QUOTA * _SLOTS * mmap.PAGESIZE)
            self.chunk_size = min(_CHUNK, pages * mmap.PAGESIZE)
        size = _SLOTS * self.chunk_size
        descriptor = os.memfd_create("arrayd", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        try:
            os.ftruncate(descriptor, size)
            fcntl.fcntl(descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
            memory = np.frombuffer(mmap.mmap(descriptor, size), np.uint8)
            request = channel.send("attach", {"size": size}, descriptor=descriptor)
        finally:
            os.close(descriptor)
        self._id, self.memory = channel.wait(request)["region"], memory

    def _detach(self, channel: Channel) -> bool:
        if self.memory is None or self.in_use:
            return False
        self.memory = None
        channel.settle(channel.send("detach", {"region": self._id}))
        return True

    def slots(self) -> Iterator[int]:
        """Their offsets, in turn and without end."""
        return itertools.cycle(range(0, _SLOTS * self.chunk_size, self.chunk_size))

    def at(self, offset: int) -> dict[str, Any]:
        return {} if self.memory is None else {"region": self._id, "offset": offset}

    def view(self, chunk: Host, dtype: DType, offset: int) -> Host:
        assert self.memory is not None
        return self.memory[offset : offset + chunk.nbytes].view(dtype)

    def received(self, reply: dict[str, Any], offset: int) -> Host:
        if "data" in reply or self.memory is None:
            return _dtypes.from_literal(reply)
        return np.ndarray(reply["shape"], _dtypes.named(reply["dtype"]), self.memory.data, offset)


class Transfers:
    """Each chunk has a slot of the region, from its copy on the host to the daemon's copy or back."""

    def __init__(self, channel: Channel, progress: bool | None) -> None:
        self._channel = channel
        self._progress = progress
        self._may_attach = channel.is_local and hasattr(os, "memfd_create")
        self._region = _Region()
        self._copier = Copier(_COPIES)
        self._is_unfinished = False  # after a transfer that failed or was interrupted

    def close(self) -> None:
        self._region.memory = None
        self._copier.close()

    def upload(self, name: str, array: Host, dtype: DType) -> None:
        channel = self._channel
        with channel, channel.lock, self._bar("upload", array.nbytes) as advance:
            channel.call("full", {"shape": array.shape, "dtype": NAMES[dtype], "out": name})
            self.write(name, 0, array, advance)

    def write(
        self, name: str, start: int, array: Host, advance: Callable[[int], object] = lambda _: None
    ) -> None:
        """Overwrites the items of a stored array from the flat position `start`, and waits."""
        channel, region = self._channel, self._region
        with channel, channel.lock:
            self._prepare()
            try:
                region.in_use = True
                window: deque[tuple[Request, int]] = deque()
                for value, chunk in self._literals(array, _dtypes.checked(array.dtype)):
                    part = {"x": name, "start": start, "value": value}
                    window.append((channel.send("write", part), chunk.nbytes))
                    start += len(chunk)
                    if len(window) > _REQUESTS:
                        self._finish_oldest(window, advance)
                while window:
                    self._finish_oldest(window, advance)
                self._is_unfinished = False
            finally:
                region.in_use = False

    def download(self, name: str, dtype: DType, shape: tuple[int, ...]) -> Host:
        channel, region = self._channel, self._region
        result = np.empty(shape, dtype)
        with channel, channel.lock, self._bar("download", result.nbytes) as advance:
            self._prepare()
            try:
                region.in_use = True
                copies = self._copies_into(result.reshape(-1), name)
                for copying, size in _ahead(copies, _COPIES - 1):
                    finish(copying)
                    advance(size)
                self._is_unfinished = False
            finally:
                region.in_use = False
        return result

    def _literals(self, array: Host, dtype: DType) -> Iterator[tuple[dict[str, Any], Host]]:
        region, chunks = self._region, _chunks(array, dtype, self._region.chunk_size)
        if region.memory is None:
            for chunk, _ in chunks:
                yield _dtypes.to_literal(chunk), chunk
            return
        alone = array.nbytes <= region.chunk_size
        copies = (
            (self._copy(region.view(chunk, dtype, at), chunk, alone or not lasts), chunk, at)
            for (chunk, lasts), at in zip(chunks, region.slots(), strict=False)
        )
        for copying, chunk, at in _ahead(copies, _COPIES - 1):
            finish(copying)
            yield {"dtype": NAMES[dtype], "shape": chunk.shape} | region.at(at), chunk

    def _copies_into(self, flat: Host, name: str) -> Iterator[tuple[Copying | None, int]]:
        channel, region = self._channel, self._region
        step = region.chunk_size // flat.itemsize

        def ask(start: int, at: int) -> tuple[Request, Host, int]:
            target = flat[start : start + step]
            part = {"x": name, "start": start, "count": len(target)} | region.at(at)
            return channel.send("get", part), target, at

        requests = map(ask, range(0, len(flat), step), region.slots())
        for request, target, at in _ahead(requests, _REQUESTS):
            chunk = region.received(channel.wait(request), at)
            yield self._copy(target, chunk, len(flat) <= step), chunk.nbytes

    def _copy(self, target: Host, source: Host, at_once: bool) -> Copying | None:
        if not at_once:
            return self._copier.start(target, source)
        target[:] = source
        return None

    def _finish_oldest(
        self, window: deque[tuple[Request, int]], advance: Callable[[int], object]
    ) -> None:
        request, size = window.popleft()
        self._channel.wait(request)
        advance(size)

    def _prepare(self) -> None:
        self._channel.check_open()  # the copier has no threads after a close or a fork
        if self._is_unfinished:
            self._copier.drain()
            self._channel.call("ping", {})  # by then, the daemon has done with the slots too
        self._is_unfinished = True
        self._try_attaching()

    def _try_attaching(self) -> None:
        """Only once, since a cancelled `attach` may leave its descriptor for the next."""
        if self._may_attach:
            self._may_attach = False
            try:
                self._region.attach(self._channel)
            except TimeoutError:
                raise
            except (Error, OSError):
                pass  # as under a quota or --pinned-limit

    def _bar(self, label: str, size: int) -> AbstractContextManager[Callable[[int], object]]:
        wanted = False if self._progress is None and size < _WORTH_A_BAR else self._progress
        return _progress.bar(label, wanted, size)


def _ahead(started: Iterator[_T], distance: int) -> Iterator[_T]:
    """Yields each item once `distance` later ones have been started."""
    window = deque(itertools.islice(started, distance))
    for item in started:
        window.append(item)
        yield window.popleft()
    yield from window


def _chunks(array: Host, dtype: DType, size: int) -> Iterator[tuple[Host, bool]]:
    """The items in row-major order, without copying a strided or byte-swapped array whole.

    It also tells whether a chunk lasts, or lies in a buffer that the next one takes over.
    """
    step = size // dtype.itemsize
    flags: Any = ["external_loop", "buffered", "grow_inner"]
    lasts = array.flags.c_contiguous or array.ndim == 1
    runs: Iterable[Any] = (
        [array.reshape(-1)] if lasts else np.nditer(array, flags, order="C", buffersize=step)
    )
    for run in runs:
        items = np.asarray(run)
        for start in range(0, len(items), step):
            yield items[start : start + step], lasts
