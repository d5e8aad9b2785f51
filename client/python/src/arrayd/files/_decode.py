"""Decodes chunks on all cores and hands them over in order, without getting too far ahead."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from . import _source
from ._source import Stream
from ._types import Chunk


class Budget:
    """The bytes of decoded chunks that may wait to be uploaded."""

    def __init__(self, limit: int) -> None:
        self.limit, self.used = limit, 0


class _Run:
    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.ready: deque[tuple[Chunk | Exception, int]] = deque()
        self.is_busy = self.is_done = False


class Job:
    """The decoding of one column. If it is dropped, its work stops."""

    def __init__(self, streams: Sequence[Stream], budget: Budget) -> None:
        self.runs = deque(map(_Run, streams))  # those with chunks that are still to be taken
        self.unfinished = list(self.runs)
        self.budget, self.held = budget, 0
        self.is_awaited = False

    def charge(self, nbytes: int) -> None:
        self.held += nbytes
        self.budget.used += nbytes

    def move_to(self, budget: Budget) -> None:
        self.budget.used -= self.held
        self.budget = budget
        budget.used += self.held

    def next_run(self) -> _Run | None:
        if self.budget.used < self.budget.limit:
            return next((run for run in self.unfinished if not run.is_busy), None)
        # Later chunks may have used up the budget, but none can be taken before this one.
        first = self.runs[0]
        is_stalled = self.is_awaited and not (first.ready or first.is_busy or first.is_done)
        return first if is_stalled else None


class _Decoder:
    """The threads only decode. Whoever takes the chunks talks to the daemon."""

    def __init__(self) -> None:
        self.size = _source.cores()
        self._pool = ThreadPoolExecutor(self.size, "arrayd-decode")
        self._changed = threading.Condition()
        self._queue: list[weakref.ref[Job]] = []  # the most urgent first
        self._workers = 0

    def start(self, job: Job) -> None:
        """Decodes it when no core has anything more urgent to do."""
        with self._changed:
            self._queue.append(weakref.ref(job))
            self._hire()

    def cancel(self, job: Job) -> None:
        with self._changed:
            job.unfinished.clear()
            job.runs.clear()
            job.move_to(Budget(0))

    @contextlib.contextmanager
    def results(self, jobs: list[Job]) -> Iterator[Iterator[tuple[Job, Chunk | None]]]:
        """Starts the jobs before all others, and gives each one's chunks in order and then None."""
        budget, waiting = Budget(2 * self.size * _source.CHUNK_BYTES), list(jobs)
        try:
            with self._changed:
                for job in jobs:
                    job.move_to(budget)
                own = dict.fromkeys(map(weakref.ref, jobs))
                self._queue[:] = [*own, *(other for other in self._queue if other not in own)]
                self._hire()
            yield self._results(waiting)
        finally:
            for job in waiting:
                self.cancel(job)

    def _results(self, waiting: list[Job]) -> Iterator[tuple[Job, Chunk | None]]:
        while waiting:
            with self._changed:
                waiting[0].is_awaited = True
                while (found := _take(waiting)) is None:
                    self._hire()
                    self._changed.wait()
                self._hire()
            job, chunk = found
            if isinstance(chunk, Exception):
                raise chunk
            yield job, chunk

    def _hire(self) -> None:
        while self._workers < self.size and (task := self._claim()):
            self._workers += 1
            self._pool.submit(self._work, [task])

    def _claim(self) -> tuple[Job, _Run] | None:
        for reference in list(self._queue):
            if (job := reference()) is None or not job.unfinished:
                self._queue.remove(reference)
            elif run := job.next_run():
                run.is_busy = True
                return job, run
        return None

    def _work(self, tasks: list[tuple[Job, _Run]]) -> None:
        while tasks:
            job, run = tasks.pop()
            result: Chunk | Exception | None
            try:
                result = next(run.stream, None)
            except Exception as error:  # noqa: BLE001 (the taker raises it)
                result = error
            nbytes = result.nbytes if isinstance(result, Chunk) else 0
            with self._changed:
                run.is_busy, run.is_done = False, not isinstance(result, Chunk)
                if result is not None:
                    run.ready.append((result, nbytes))
                    job.charge(nbytes)
                if run.is_done and run in job.unfinished:
                    job.unfinished.remove(run)
                del job, run, result
                if threading.main_thread().is_alive() and (task := self._claim()):
                    tasks.append(task)
                    del task
                else:
                    self._workers -= 1
                self._changed.notify_all()


def _take(jobs: list[Job]) -> tuple[Job, Chunk | Exception | None] | None:
    for job in jobs:
        while job.runs and job.runs[0].is_done and not job.runs[0].ready:
            job.runs.popleft()
        if not job.runs:
            jobs.remove(job)
            return job, None
        if job.runs[0].ready:
            chunk, nbytes = job.runs[0].ready.popleft()
            job.charge(-nbytes)
            return job, chunk
    return None


decoder = functools.cache(_Decoder)
os.register_at_fork(after_in_child=decoder.cache_clear)
