"""Fills that have been asked for, and the queue that adds them to a histogram when it is read."""

import contextlib
import copy
import itertools
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from .. import _site
from .._errors import InvalidError
from .._graph import _extents, _run, _shape
from .._graph._memory import download, store
from .._graph._node import Node, serials
from .._graph._session import Session
from .._graph._terms import ASSUMED_EXTENT
from .._graph._trace import current
from .._site import Site
from . import _bins, _growth, _sums
from ._bins import Axis, Span
from ._growth import Grown
from ._strings import Strings
from ._sums import Weights

# Past these a fill waits, so that a long loop keeps neither its graph nor its arrays.
_MOST_FILLS = 1024
_MOST_BYTES = 256 << 20
_NODES_WORTH_A_RUN = 200

# They are the fill's own fault, so trying again would not help.
_FAULTS = (ValueError, IndexError, ArithmeticError)


class Check(NamedTuple):
    """What hist would refuse at once, but only the daemon can see."""

    failed: Node
    text: str


class Items(NamedTuple):
    node: Node
    strings: Strings | None = None  # of which `node` has the hashes


class Summed(NamedTuple):
    """The daemon sums it when it is read. A place is a `Span`, or the one value of that axis."""

    places: tuple[Any, ...]
    sums: tuple[Node, ...]
    scale: float
    length: Node | int | None  # if it matters: no axis grows in a fill of nothing
    checks: tuple[Check, ...]
    site: Site

    def results(self) -> list[Node]:
        length = [self.length] if isinstance(self.length, Node) else []
        return [*self.sums, *length, *[check.failed for check in self.checks]]


class Unbinned(NamedTuple):
    """Its bins are not known until an axis has grown. A place is `Items`, or one value."""

    places: tuple[Any, ...]
    weights: Weights
    checks: tuple[Check, ...]
    site: Site

    def results(self) -> list[Node]:
        return [check.failed for check in self.checks]


class Addition(NamedTuple):
    """Of another histogram's cells, in its turn, since that decides the order of categories."""

    cells: Any
    checks: tuple[Check, ...] = ()

    def results(self) -> list[Node]:
        return []


Fill = Summed | Unbinned | Addition


def axes_of(cells: Any) -> list[Axis]:
    return [cells.axis(i) for i in range(cells.rank())]


def planned(
    cells: Any,
    axes: list[Axis],
    places: Sequence[Any],
    weights: Weights,
    checks: tuple[Check, ...],
) -> Fill:
    site, binned, columns, spans, may_grow = _site.here(), [], [], [], False
    for axis, place in zip(axes, places, strict=True):
        if type(place) is not Items:
            spans.append(place)
            may_grow |= axis.traits_growth
        elif axis.traits_growth:
            return Unbinned(tuple(places), weights, checks, site)
        else:
            binned.append(axis)
            columns.append(place.node)
            spans.append(_bins.span(axis))
    like = columns[0] if columns else weights.sample or weights.arrays[0]
    bins = _sums.binning(binned, columns, weights) if columns else _sums.one_cell(like)
    sums = _sums.totals(_sums.cell_kind(cells), bins, weights)
    return Summed(
        tuple(spans), sums, weights.scale, _length(like) if may_grow else None, checks, site
    )


def _length(like: Node) -> Node | int:
    if (known := _shape.known(like.shape[0])) is not None:
        return known
    measure = partial(_extents.measure, like.session, like.shape[0])
    return like.session.remember(("length", like.serial), measure)


def map_nodes(change: Callable[[Any], Any], value: Any, kind: type = Node) -> Any:
    """The same fills, with everything of that class changed."""
    if type(value) is kind:
        return change(value)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [map_nodes(change, item, kind) for item in value])
    return value


class Queue:
    """A histogram's cells, as boost-histogram keeps them, and the fills that they still lack."""

    def __init__(self, cells: Any) -> None:
        self.cells = cells
        self.fills: list[Fill] = []
        self.trace = current.trace
        self.lock = threading.RLock()
        self._failures: list[Exception] = []  # of fills that were dropped, until they are raised
        self._bytes = 0
        self._started = next(serials)  # of the newest node, when fills were last sent or read
        self._view: tuple[Any, Any] = None, None  # during a read, the cells and their array

    def may_grow(self) -> bool:
        return bool(self.fills) and any(axis.traits_growth for axis in axes_of(self.cells))

    @contextlib.contextmanager
    def bypassed(self) -> Iterator[None]:
        """Lets the host fill the cells without a wait, unless the order of the fills matters."""
        with self.lock:
            if self.may_grow():
                self._read()
            held, self.fills, self._failures = (self.fills, self._failures), [], []
            try:
                yield
            finally:
                self.fills, self._failures = held

    def add(self, fills: Sequence[Fill]) -> None:
        nodes: list[Node] = []
        for fill in fills:
            if type(fill) is Summed:
                nodes += fill.sums
            else:
                map_nodes(nodes.append, fill)
        with self.lock:
            self.fills += fills
            for node in nodes:
                if not node.trace:
                    self._bytes += node.nbytes(ASSUMED_EXTENT)
                    self._register(node.session)
            if not self.trace and (len(self.fills) > _MOST_FILLS or self._bytes > _MOST_BYTES):
                self._read()
            elif not self.trace and nodes:
                self._start(nodes[-1].serial)

    def _start(self, serial: int) -> None:
        """The daemon then works on the fills so far while Python makes the next."""
        if serial - self._started > _NODES_WORTH_A_RUN:
            self._started = serial
            summed = [fill for fill in self.fills if type(fill) is Summed]
            nodes = [node for fill in summed for node in fill.results()]
            if nodes and all(node.session is nodes[0].session and not node.trace for node in nodes):
                _run.start(nodes)

    def _register(self, session: Session) -> None:
        unread = session.histograms
        if id(self) not in unread:
            unread[id(self)] = weakref.ref(self, partial(unread.pop, id(self)))

    def copy_to(self, other: "Queue") -> None:
        other._failures = [*map(copy.copy, self._failures)]
        other.add(self.fills)

    def read(self) -> Any:
        """The cells. A fill that failed is left out as in hist, and raises here, once."""
        with self.lock:
            if self.fills:
                self._read()
            if self._failures:
                raise self._failures.pop(0)
            return self.cells

    def _read(self) -> None:
        with self.lock:
            nodes = [node for fill in self.fills for node in fill.results()]
            with contextlib.suppress(MemoryError, *_FAULTS):  # each is then tried alone
                _fetch(nodes + self._neighbours(nodes))
            if len(self.fills) > 1:
                self._add_categories()
            shared: dict[object, Node] = {}
            while self.fills:
                try:
                    self._take(self.fills[0], shared)
                except _FAULTS as error:
                    self._failures.append(error.with_traceback(None))
                del self.fills[0]
            self._bytes, self._started, self._view = 0, next(serials), (None, None)

    def _add_categories(self) -> None:
        """Grows the cells once for the strings of the next fills that are sure to be taken."""
        axes, fills = axes_of(self.cells), [*_sound_ones(self.fills)]
        grown = [*map(Grown, axes)]
        for i, axis in enumerate(axes):
            if axis.traits_growth and _bins.kind(axis) == "strings":
                values = [fill.places[i] for fill in fills]
                if values and all(type(value) is str for value in values):
                    grown[i] = Grown(_growth.trial(axis, values).axis(0))
        if any(new.axis.size != old.size for new, old in zip(grown, axes, strict=True)):
            self._grow(grown)

    def _grow(self, grown: list[Grown]) -> None:
        self._view = _regrown(self.cells, self._array(), grown)
        self.cells = self._view[0]

    def _neighbours(self, nodes: list[Node]) -> list[Node]:
        """Other histograms' sums, which often share most of the work."""
        if not nodes or nodes[0].trace:
            return []
        queues = [reference() for reference in list(nodes[0].session.histograms.values())]
        others = [queue for queue in queues if type(queue) is Queue and queue is not self]
        found = [node for queue in others for fill in list(queue.fills) for node in fill.results()]
        return [node for node in found if node.operands and not node.trace]

    def _take(self, fill: Fill, shared: dict[object, Node]) -> None:
        """Nothing changes until the daemon has given all that is needed."""
        if isinstance(fill, Addition):
            self.cells += fill.cells
            self._view = None, None  # they may have grown
            return
        _fetch(fill.results())
        for check in fill.checks:
            if download(check.failed):
                raise InvalidError(check.text + _site.describe("fill", fill.site))
        axes = axes_of(self.cells)
        grown = [*map(Grown, axes)]
        if isinstance(fill, Unbinned):
            fill = self._binned(fill, grown, shared)
        if _is_empty(fill):
            return
        shape = [place.extent for place in fill.places if type(place) is Span]
        sums = [_sums.as_cells(download(total), shape) for total in fill.sums]
        targets: list[Any] = []
        sources: list[Any] = []
        for i, place in enumerate(fill.places):
            axis = grown[i].axis
            under = int(axis.traits_underflow)
            if type(place) is Span:
                first = max(place.first, -under)
                stop = min(place.first + place.extent, axis.size + axis.traits_overflow)
                targets.append(slice(first + under, stop + under))
                sources.append(slice(first - place.first, stop - place.first))
            else:
                grown[i], found = _growth.locate(axis, place)
                targets.append(None if found is None else found + under)
        if any(new.axis is not old for new, old in zip(grown, axes, strict=True)):
            self._grow(grown)
        if None not in targets:
            kind = _sums.cell_kind(self.cells)
            cells = self._array()[..., *targets]
            _sums.add(kind, cells, [total[tuple(sources)] for total in sums], fill.scale)

    def _array(self) -> Any:
        """NumPy takes long to read the cells' format, so one view serves all the fills of a read."""
        if self._view[0] is not self.cells:
            self._view = self.cells, self.cells.view(True)
        return self._view[1]

    def _binned(self, fill: Unbinned, grown: list[Grown], shared: dict[object, Node]) -> Summed:
        """It grows the axes in `grown`. Other fills of the same items find them in `shared`."""
        columns = {i: place for i, place in enumerate(fill.places) if type(place) is Items}
        nodes = [items.node for items in columns.values()]
        store(nodes)
        if not _extents.resolve(nodes[0].shape[0]):
            return Summed((), (), 1, 0, (), fill.site)
        places, slots = list(fill.places), []
        for i, (node, strings) in columns.items():
            axis = grown[i].axis
            if found := shared.get((i, node.serial, _bins.signature(axis))):
                slot = found
            elif axis.traits_growth:
                grown[i], slot = _growth.grow(axis, node, strings)
            else:
                slot = _bins.slots(axis, node)
            if grown[i].axis is axis or _bins.kind(axis) != "regular":
                shared[i, node.serial, _bins.signature(grown[i].axis)] = slot
            places[i] = _bins.span(grown[i].axis)
            slots.append(slot)
        axes = [grown[i].axis for i in columns]
        bins = _sums.Binning(_sums.joined(axes, slots), _sums.cell_count(axes))
        sums = _sums.totals(_sums.cell_kind(self.cells), bins, fill.weights)
        del bins
        _fetch(sums)
        return Summed(tuple(places), sums, fill.weights.scale, None, (), fill.site)


def _sound_ones(fills: list[Fill]) -> Iterator[Summed]:
    """The first fills, while their results have come and show that they have items and no fault."""
    for fill in fills:
        if type(fill) is not Summed or not all(node.literal for node in fill.results()):
            return
        if _is_empty(fill) or any(download(check.failed) for check in fill.checks):
            return
        yield fill


def _is_empty(fill: Summed) -> bool:
    return bool((download(fill.length) if isinstance(fill.length, Node) else fill.length) == 0)


def _fetch(nodes: Sequence[Node]) -> None:
    """With one request for each connection."""
    by_channel: dict[int, dict[Node, None]] = {}
    for node in nodes:
        if not node.literal:
            by_channel.setdefault(id(vars(node.session)), {})[node] = None
    for group in by_channel.values():
        store(list(group), to_read=True)


def _regrown(cells: Any, source: Any, grown: list[Grown]) -> tuple[Any, Any]:
    """The larger cells, and their array."""
    before = axes_of(cells)
    larger = type(cells)([new.axis for new in grown])
    if _sums.cell_kind(cells) == "multi":
        larger.reset_nelem(cells.nelem())
    places: list[Any] = []
    for old, (new, below) in zip(before, grown, strict=True):
        under = int(old.traits_underflow)
        if new.size == old.size or not old.traits_overflow:  # it then has no flow bins to move
            places.append([(slice(below, below + old.extent), slice(None))])
        else:
            inner = slice(under + below, under + below + old.size), slice(under, -1)
            places.append([inner, (-1, -1), *[(0, 0)] * under])
    target = larger.view(True)
    for block in itertools.product(*places):
        to, of = zip(*block, strict=True)
        target[..., *to] = source[..., *of]
    return larger, target
