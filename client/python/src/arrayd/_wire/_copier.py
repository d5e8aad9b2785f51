"""Copies host memory on several threads, because one reaches a fraction of its bandwidth.

Ctrl-C can leave the locks of `concurrent.futures` held, so this uses only queues that are in C.
"""

import os
import threading
import weakref
from queue import SimpleQueue

import numpy as np

from .._dtypes import Host

Copying = SimpleQueue[BaseException | None]  # gets one item, when the copy has ended
_Lane = SimpleQueue[tuple[Host, Host, Copying] | None]

_NOTHING = np.empty(0)


class Copier:
    """For one thread at a time. Its own threads start as they are needed."""

    def __init__(self, most_threads: int) -> None:
        self._most_threads = min(most_threads, len(os.sched_getaffinity(0)))
        self._lanes: list[_Lane] = []
        self._started: list[_Lane] = []
        self._turn = 0
        self.close = weakref.finalize(self, _stop, self._lanes)
        self.close.atexit = False

    def start(self, target: Host, source: Host) -> Copying:
        self._turn += 1
        if len(self._started) < self._most_threads:
            lane = _Lane()
            self._lanes.append(lane)
            threading.Thread(target=_copy, args=(lane,), name="arrayd-copy", daemon=True).start()
            self._started.append(lane)
        else:
            lane = self._started[self._turn % len(self._started)]
        return _queue(lane, target, source)

    def drain(self) -> None:
        """Waits for every copy that was started, whoever started it."""
        for copying in [_queue(lane, _NOTHING, _NOTHING) for lane in self._started]:
            copying.get()


def finish(copying: Copying | None) -> None:
    if copying and (error := copying.get()):
        raise error


def _queue(lane: _Lane, target: Host, source: Host) -> Copying:
    copying = Copying()
    lane.put((target, source, copying))
    return copying


def _copy(lane: _Lane) -> None:
    while task := lane.get():
        target, source, copying = task
        try:
            np.copyto(target, source)
        except BaseException as error:  # noqa: BLE001
            outcome: BaseException | None = error
        else:
            outcome = None
        del task, target, source  # the caller's array is to be freed when the caller drops it
        copying.put(outcome)


def _stop(lanes: list[_Lane]) -> None:
    for lane in lanes:
        lane.put(None)
