"""A `hist.Hist` whose fills are queued on the daemon."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, Self

import boost_histogram
import hist
from boost_histogram._utils import cast

from .. import _site
from .._errors import TracingError, warn_download
from .._graph._node import Node
from .._graph._session import Session
from .._graph._trace import current
from . import _arguments, _columns, _fills
from ._columns import NeedsHost
from ._fills import Addition, Queue


class Hist(hist.Hist, family=hist):  # type: ignore[type-arg]
    """A `hist.Hist` that fills on the daemon when it is given the daemon's arrays.

    A fill does not wait. Whatever reads the counts does, and raises the errors of earlier fills.
    """

    __slots__ = ("_axes", "_queue")

    _queue: Queue
    _axes: tuple[Any, Any]  # and the cells that they were made for

    # Every method of hist reaches the cells through this attribute.
    @property
    def _hist(self) -> Any:
        return self._queue.read()

    @_hist.setter
    def _hist(self, cells: Any) -> None:
        self._queue, self._axes = Queue(cells), (None, None)

    @property
    def axes(self) -> Any:
        queue = self._queue
        if queue.may_grow():
            queue.read()
        if self._axes[1] is not queue.cells:
            self.axes = self._generate_axes_()
        return self._axes[0]

    @axes.setter
    def axes(self, axes: Any) -> None:
        self._axes = axes, self._queue.cells

    @property
    def ndim(self) -> int:
        return int(self._queue.cells.rank())

    @property
    def storage_type(self) -> Any:
        return cast(self, self._queue.cells._storage_type, boost_histogram.storage.Storage)

    def _axis(self, i: int = 0) -> Any:
        return cast(self, self._queue.cells.axis(i), boost_histogram.axis.Axis)

    def _names(self) -> list[str]:
        return [axis.raw_metadata.get("name", "") for axis in _fills.axes_of(self._queue.cells)]

    def _in_order(self, args: Sequence[Any], named: dict[str, Any]) -> list[Any]:
        if not named and len(args) == self.ndim:
            return list(args)
        names = self._names()
        for name in named:
            if name not in names:
                raise ValueError(f"The axis name {name} could not be found")
        if len(args) > len(names):
            raise ValueError(f"Wrong number of args: {len(args)}, for {len(names)} axes")
        rest = names[len(args) :]
        if sorted(named) != sorted(rest):
            missing = [name for name in rest if name not in named]
            raise TypeError(f"Missing values for the axes {missing}. Expected axes: {names}")
        return [*args, *map(named.__getitem__, rest)]

    def fill(
        self,
        *args: Any,
        weight: Any = None,
        sample: Any = None,
        threads: int | None = None,
        **kwargs: Any,
    ) -> Self:
        """As hist's. If any argument is on the daemon, the others are sent there."""
        values, queue = self._in_order(args, kwargs), self._queue
        session = _session_of(*values, weight, sample)
        if current.trace is not queue.trace and current.trace:
            raise TracingError(
                "a program cannot fill a histogram that was made outside it; make one or a copy "
                "inside, return that, and add it" + _site.describe("fill", _site.here())
            )
        if session:
            try:
                with queue.lock:
                    fill = _arguments.fill(session, queue.cells, values, weight, sample)
                    queue.add([fill])
            except NeedsHost:
                warn_download("Hist.fill")
                *values, weight, sample = map(_columns.to_host, (*values, weight, sample))
            else:
                if weight is not None and not _keeps_variances(queue.cells):
                    self._variance_known = False
                return self
        with queue.bypassed():
            return super().fill(*values, weight=weight, sample=sample, threads=threads)

    def fill_flattened(
        self,
        *args: Any,
        weight: Any = None,
        sample: Any = None,
        threads: int | None = None,
        **kwargs: Any,
    ) -> Self:
        """As hist's: it broadcasts the arguments together, flattens them, and leaves None out."""
        if not (session := _session_of(*args, *kwargs.values(), weight, sample)):
            return super().fill_flattened(
                *args, weight=weight, sample=sample, threads=threads, **kwargs
            )
        ignored = []  # they take part in the broadcast
        if len(args) == 1 and not kwargs and (fields := _columns.fields_of(args[0])):
            names = self._names()
            args, kwargs = (), {name: x for name, x in fields.items() if name in names}
            ignored = [x for name, x in fields.items() if name not in names]
        given = self._in_order(args, kwargs)
        flat = _columns.flattened(session, [weight, sample, *given, *ignored])
        return self.fill(*flat[2 : 2 + len(given)], weight=flat[0], sample=flat[1])

    def _with_cells(self, copier: Callable[[Any], Any], *memo: Any) -> Self:
        with self._queue.lock:
            result = self._new_hist(copier(self._queue.cells), *memo)
            self._queue.copy_to(result._queue)
        return result

    def __copy__(self) -> Self:
        return self._with_cells(copy.copy)

    def __deepcopy__(self, memo: Any) -> Self:
        return self._with_cells(copy.deepcopy, memo)

    def __iadd__(self, other: Any) -> Self:  # type: ignore[misc]
        """In a program the counts are not known, so the other's fills join this one's."""
        queue = self._queue
        if not current.trace or not isinstance(other, boost_histogram.Histogram):
            return super().__iadd__(other)
        if queue.trace is not current.trace:
            raise TracingError("a program cannot add to a histogram that was made outside it")
        theirs = other._queue if isinstance(other, Hist) else Queue(other._hist)
        trial = self._new_hist(copy.copy(queue.cells))
        super(Hist, trial).__iadd__(theirs.cells)  # for hist's errors
        self._variance_known = trial._variance_known
        queue.add([Addition(copy.copy(theirs.cells)), *theirs.fills])
        return self

    def _as_result(self, output: Callable[[Node], Callable[[Any], Node]]) -> Callable[[Any], Self]:
        """For a program that returns it. `output` gives the way to get a node from each call."""
        model = self._new_hist(copy.copy(self._queue.cells))
        fills = _fills.map_nodes(lambda node: _Output(output(node)), tuple(self._queue.fills))

        def make(call: Any) -> Any:
            result = object.__new__(type(model))  # hist's own copy takes longer than a small run
            result._hist = model._queue.cells.__deepcopy__({})
            vars(result).update(vars(model))
            result._queue.add(_fills.map_nodes(lambda x: x.get(call), fills, _Output))
            return result

        return make


class _Output:
    def __init__(self, get: Callable[[Any], Node]) -> None:
        self.get = get


def _session_of(*values: Any) -> Session | None:
    return next(filter(None, map(_columns.session_of, values)), None)


def _keeps_variances(cells: Any) -> bool:
    return cells._storage_type.__name__ in ("weight", "mean", "weighted_mean")


Hist.__module__ = "arrayd.hist"
