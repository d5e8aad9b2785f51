"""Some rows of a dataset, whose columns are decoded and uploaded when they are asked for."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial

from .. import _progress
from .._errors import OutOfMemoryError
from .._graph._session import Session
from . import _source
from ._dataset import Dataset
from ._decode import Budget, Job, decoder
from ._select import exclusion, quoted
from ._source import FileError
from ._types import Path
from ._upload import Place, Stored, Writer, path_of

Unit = tuple[Path, ...]  # leaves that are decoded together

_WORTH_A_BAR = 16 << 20
_WORTH_READING_AHEAD = 1 << 20


class Reading:
    def __init__(
        self, session: Session, dataset: Dataset, rows: range | None, budget: int | None = None
    ) -> None:
        """Without `rows`, each column has all of its own. `budget` is for decoding ahead."""
        self.session, self.dataset, self.rows = session, dataset, rows
        self.on_use: Callable[[Unit], object] = lambda _: None
        self._budget = Budget(budget or 4 * _source.cores() * _source.CHUNK_BYTES)
        self._lock = threading.RLock()
        self._levels: dict[Place, Stored] = {}
        self._counted: dict[str, Stored] = {}  # the lists that each of ROOT's counters counts
        self._done: set[Unit] = set()
        self._uncounted: set[Unit] = set()  # whose lists turned out to differ from their counter's
        self._lengths: dict[Place, int] = {}  # as learnt by an attempt that ran out of memory
        self._ahead: dict[Unit, Job] = {}
        self._guessed: set[Unit] = set()  # of those, the ones that nobody has asked for

    def level(self, place: Place) -> Stored:
        """If it must be read, the lists or nulls above a record come with its first sound field."""
        with self._lock:
            if place in self._levels:
                return self._levels[place]
            path = path_of(place)
            errors = [x for leaf, x in self.dataset.errors.items() if leaf[: len(path)] == path]
            failure = FileError(errors[0]) if errors else None
            units = self._units_at(path)
            while place not in self._levels:
                if (unit := next(units, None)) is None:
                    assert failure
                    raise failure
                try:
                    self.fetch([unit])
                except FileError as error:
                    failure = error
            return self._levels[place]

    def _units_at(self, path: Path) -> Iterator[Unit]:
        return (x for x in self.dataset.units if any(leaf[: len(path)] == path for leaf in x))

    def fetch_all(self, place: Place) -> None:
        with self._lock:
            if units := [x for x in self._units_at(path_of(place)) if x not in self._done]:
                self.fetch(units)

    def decode_ahead(self, unit: Unit) -> None:
        with self._lock:
            self._guessed.discard(unit)
            if unit not in self._done and unit not in self._ahead:
                try:
                    self._ahead[unit] = self._job(unit)
                except FileError:
                    return  # which is raised if the column is used
                decoder().start(self._ahead[unit])

    def _guess_next(self, unit: Unit) -> None:
        """Whoever takes one column after another may want the next, which idle cores can decode."""
        units = self.dataset.units
        number = units.index(unit)
        if not number or units[number - 1] not in self._done or not self.dataset.is_local:
            return
        coming = units[number + 1 : number + _source.cores()]
        for stale in self._guessed.difference([unit], coming):
            self._guessed.remove(stale)
            if job := self._ahead.pop(stale, None):
                decoder().cancel(job)
        for other in coming:
            if other not in self._ahead:
                self.decode_ahead(other)
                self._guessed.add(other)

    def _rows(self, unit: Unit) -> range:
        return range(self.dataset.length(unit)) if self.rows is None else self.rows

    def _size(self, unit: Unit) -> int:
        return self.dataset.size(unit) * len(self._rows(unit)) // max(self.dataset.length(unit), 1)

    def _job(self, unit: Unit) -> Job:
        return Job(self.dataset.streams(self.dataset.column(unit), self._rows(unit)), self._budget)

    def fetch(self, units: Sequence[Unit]) -> None:
        sizes = {unit: self._size(unit) for unit in units}
        request, total = self.dataset.request, sum(sizes.values())
        is_load = request.purpose == "load"
        name = quoted(self.dataset.name_of(units[0][0]))
        what = f"{len(units)} columns" if units[1:] else f"column {name}"
        shows = request.progress if is_load or total >= _WORTH_A_BAR else False
        label = "loading" if is_load else f"reading {what}"
        with self._lock, _progress.bar(label, shows, total) as advance:
            try:
                self._upload(sizes, advance)
                # The few that did not succeed beside the others do so now.
                for unit in units:
                    while unit not in self._done:
                        self._upload({unit: 0}, advance)
            except OutOfMemoryError as error:
                cause = str(error).partition("\n")[0]
                advice = "load fewer --columns" if is_load else "use iterate"
                raise OutOfMemoryError(
                    f"the daemon has no room for {what}, of about {total / 2**20:,.1f} MiB "
                    f"({cause}); {advice}, or free other arrays",
                    error.details,
                ) from None
        self.dataset.warn()
        for unit in units:
            self.on_use(unit)

    def _upload(self, sizes: dict[Unit, int], advance: Callable[[int], object]) -> None:
        claimed: set[Hashable] = {*self._levels, *self._counted}

        def claims(unit: Unit, place: Place) -> bool:
            keys = {place, self._counter(unit, place) or place}
            is_first = claimed.isdisjoint(keys)
            claimed.update(keys)
            return is_first

        jobs: dict[Job, tuple[Unit, Writer]] = {}
        for unit in sizes:
            type, rows = self.dataset.column(unit).type, len(self._rows(unit))
            writer = Writer(self.session, type, (), rows, partial(claims, unit), self._lengths)
            jobs[self._ahead.pop(unit) if unit in self._ahead else self._job(unit)] = unit, writer
        found: dict[Unit, dict[Place, Stored] | None] = {}
        with decoder().results(list(jobs)) as results:
            if len(sizes) == 1 and sizes[unit] >= _WORTH_READING_AHEAD:
                self._guess_next(unit)
            for job, chunk in results:
                unit, writer = jobs[job]
                rows = len(self._rows(unit))
                if writer.length + chunk.length > rows if chunk else writer.length < rows:
                    raise FileError(
                        f"{self.dataset.name}: it is damaged: column "
                        f"{quoted(self.dataset.name_of(unit[0]))} does not have its {rows} rows"
                    )
                if chunk:
                    writer.append(chunk)
                    advance(sizes[unit] * chunk.length // max(rows, 1))
                else:
                    found[unit] = self._finish(jobs.pop(job)[1])
        for unit in sizes:
            if (levels := found[unit]) is not None:
                self._keep(unit, levels)

    def _finish(self, writer: Writer) -> dict[Place, Stored] | None:
        try:
            return writer.finish()
        except OutOfMemoryError:
            # Joining pieces takes twice their room. Now that the lengths are known, nothing need
            # be joined, so the column is read once more.
            lengths = {place: n for place, n in writer.lengths().items() if place}
            if lengths.items() <= self._lengths.items():
                raise
            self._lengths |= lengths
            return None

    def _counter(self, unit: Unit, place: Place) -> str | None:
        """That of the lists at `place`, if they are the outermost and it has not proved wrong."""
        if None in place or unit in self._uncounted:
            return None
        return self.dataset.first.counter(unit[0])

    def _keep(self, unit: Unit, levels: dict[Place, Stored]) -> None:
        """Unless the column does not fit the lists that it was to share with another."""
        for place, level in levels.items():
            counter = self._counter(unit, place)
            shared = self._levels.get(place) or self._counted.get(counter or "")
            if level.is_shared and not shared:
                return
            if shared and (shared.items, shared.checksum) != (level.items, level.checksum):
                if place in self._levels:
                    name = self.dataset.name_of(unit[0])
                    raise FileError(
                        f"{self.dataset.name}: column {name!r} would share offsets with others, but "
                        f"their lists differ in length; pass {exclusion([name])}"
                    )
                self._uncounted.add(unit)
                return
            levels[place] = shared or level
        for place, level in levels.items():
            self._levels[place] = level
            if counter := self._counter(unit, place):
                self._counted[counter] = level
        self._done.add(unit)
