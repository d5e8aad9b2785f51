"""Reads a TTree or an RNTuple of a ROOT file through uproot, a few baskets or a cluster at a time."""

from __future__ import annotations

import contextlib
import os
import pathlib
import queue
import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple, Self

import uproot

from .. import _from_awkward, _source, _types
from .._locations import Location
from .._select import some
from .._source import Column, FileError, Request, Source, Stream, brief, rows_per_chunk
from .._types import Path, Type

TREES = {"TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple"}
_TREES_SHOWN = 20
_SMALLEST_SHARE = 2  # of a chunk; for less, calling uproot costs more than sharing gains


class Branch(NamedTuple):
    """A branch or a field, and the place in the table where its array goes."""

    source: Any
    path: Path
    type: Type  # of the whole table with only this branch
    aliases: tuple[str, ...] = ()
    is_collected: bool = False  # as Jet_pt is into Jet


class Root(Source):
    def __init__(self, location: Location, request: Request) -> None:
        super().__init__()
        self._tree = _choose_tree(_open(location), request.options.tree)
        self._is_ttree = isinstance(self._tree, uproot.TTree)
        self.rows = int(self._tree.num_entries)
        if not self._is_ttree:
            branches = list(_fields(self._tree))
        elif request.purpose == "load":
            branches = list(_nested_branches(self._tree, ()))
        else:
            branches = list(_flat_branches(self._tree))
        if self._is_ttree and branches:
            # A tree whose branches were filled one by one does not know its length.
            lengths = Counter(int(branch.source.num_entries) for branch in branches)
            self.rows = self.rows if self.rows in lengths else lengths.most_common(1)[0][0]
        if request.purpose == "load":
            branches = self._collected(branches)
        self.type = _types.merge([branch.type for branch in branches] or [_types.record([])])
        self._branches = {path: x for x in branches for path, _ in _types.leaves(x.type)}

    def _collected(self, branches: list[Branch]) -> list[Branch]:
        """Makes Jet_pt the field pt of the lists Jet, if nJet counts it and that name is free."""
        taken = {branch.path[0] for branch in branches}
        plain = {x.path[0]: x for x in branches if next(_types.leaves(x.type))[0] == x.path[:1]}

        def collected(branch: Branch) -> Branch:
            name, type = branch.path[0], branch.type.content
            if plain.get(name) is not branch or type.kind != "list" or type.is_text:
                return branch
            for cut in reversed(range(1, len(name) - 1)):
                owner, field = name[:cut], name[cut + 1 :]
                counter = plain.get(f"n{owner}")
                if name[cut] != "_" or not counter or owner in taken:
                    continue
                is_counted = not self._is_ttree or _counter(branch) == f"n{owner}"
                if is_counted and counter.type.content.kind != "list":
                    items = _types.nested((field,), type.content)
                    whole = _types.nested((owner,), _types.lists(items))
                    return Branch(branch.source, (owner, field), whole, (name,), True)
            return branch

        return [collected(branch) for branch in branches]

    def unit(self, path: Path) -> Path:
        return self._branches[path].path if path in self._branches else path

    def counter(self, path: Path) -> str | None:
        branch = self._branches.get(path)
        if not branch or not self._is_ttree:
            return None
        type = branch.type
        while type.kind == "record":
            if len(type.fields) != 1:
                return None
            type = type.content
        return _counter(branch) if type.kind == "list" and not type.is_text else None

    def name_of(self, path: Path) -> str:
        branch = self._branches.get(path)
        return branch.aliases[0] if branch and branch.is_collected else ".".join(path)

    def aliases(self, path: Path) -> list[str]:
        return list(self._branches[path].aliases) if path in self._branches else []

    def size(self, path: Path) -> int:
        source = self._branches[path].source
        if self._is_ttree:
            return int(source.uncompressed_bytes)
        # A page's header says how many items it has, but not how wide they are.
        pages = (
            page
            for cluster in self._tree.page_link_list
            for number in _column_numbers(source)
            for page in (cluster[number].pages if number < len(cluster) else ())
        )
        return 8 * sum(abs(page.num_elements) for page in pages)

    def streams(self, column: Column, rows: range) -> list[Stream]:
        branch = self._branches[column.paths[0]]
        cuts = {cut for cut in self._cuts(branch.source) if cut in rows}
        spans = pairwise(sorted({rows.start, *cuts, rows.stop}))
        return [self._stream(branch, column.type, start, stop) for start, stop in spans]

    def _stream(self, branch: Branch, type: Type, start: int, stop: int) -> Stream:
        array = branch.source.array(entry_start=start, entry_stop=stop)
        if len(array) != stop - start:
            raise FileError(
                f"branch {branch.source.name!r} has {int(branch.source.num_entries)} entries, "
                f"but the tree has {self.rows}"
            )
        chunk = _from_awkward.convert(array.layout, type, len(branch.path))
        del array
        yield chunk

    def _cuts(self, source: Any) -> list[int]:
        """The entries at which reading can stop without decompressing anything twice."""
        if not self._is_ttree:
            return [int(cluster.num_first_entry) for cluster in self._tree.cluster_summaries]
        step = rows_per_chunk(int(source.uncompressed_bytes), source.num_baskets)
        # A column that is read alone should still occupy every core, if it has the baskets.
        share = max(source.num_baskets // _source.cores(), step // _SMALLEST_SHARE, 1)
        return list(map(int, source.entry_offsets[:: min(step, share)]))


class _LocalFile(uproot.source.chunk.Source):  # type: ignore[misc]
    """Reads on the thread that asks, where uproot's own sources pass each read between threads."""

    closed = False

    def __init__(self, file_path: str, **_: Any) -> None:
        super().__init__()
        self._file_path, self._num_bytes = file_path, os.path.getsize(file_path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def chunk(self, start: int, stop: int) -> Any:
        return self.chunks([(start, stop)], queue.SimpleQueue())[0]

    def chunks(self, ranges: list[tuple[int, int]], notifications: Any) -> list[Any]:
        found = []
        with open(self._file_path, "rb", buffering=0) as file:
            for start, stop in ranges:
                data = os.pread(file.fileno(), max(min(stop, self._num_bytes) - start, 0), start)
                done = uproot.source.futures.TrivialFuture(data)
                found.append(uproot.source.chunk.Chunk(self, start, stop, done))
                notifications.put(found[-1])
        return found


def _open(location: Location) -> Any:
    if location.fs:
        return uproot.open(location.open(), array_cache=None)
    # Given a string, uproot would take what follows a colon for the name of a tree.
    return uproot.open(pathlib.Path(location.path), handler=_LocalFile, array_cache=None)


def _choose_tree(directory: Any, wanted: str | None) -> Any:
    trees = [name for name, kind in directory.classnames(cycle=False).items() if kind in TREES]
    if not trees:
        raise FileError("it holds no TTree or RNTuple")
    if wanted is None and (len(trees) == 1 or "Events" in trees):
        return directory["Events" if "Events" in trees else trees[0]]
    if wanted is not None and wanted.strip("/").partition(";")[0] in trees:
        return directory[wanted]
    cause = "it holds several trees" if wanted is None else f"it has no tree {wanted!r}"
    names = some(map(shlex.quote, trees), _TREES_SHOWN)
    raise FileError(f"{cause}; choose with --tree among {names}")


def _counter(branch: Branch) -> str | None:
    try:
        return getattr(branch.source.count_branch, "name", None)
    except uproot.KeyInFileError:
        return None


def _refused(error: Exception) -> Type:
    return _types.unreadable(f"uproot refuses it: {brief(error)[:100]}")


def _type_of(branch: Any, keeps_objects_whole: bool) -> Type:
    try:
        try:
            form = branch.interpretation.awkward_form(branch.file)
        except Exception:  # noqa: BLE001 (it reads some branches whose type it cannot foretell)
            form = branch.array(entry_stop=1).layout.form
    except Exception as error:  # noqa: BLE001 (uproot has no one class for it)
        return _refused(error)
    # The members of an object that is parsed as it is read may not be quite those foretold.
    is_parsed = isinstance(branch.interpretation, uproot.AsObjects)
    if keeps_objects_whole and is_parsed and "__record__" in form.to_json():
        return Type("host", form=form)
    return _from_awkward.type_of(form)


def _flat_branches(tree: Any) -> Iterator[Branch]:
    """As in `tree.arrays()`, the members of a split object stand beside the other branches."""
    found: dict[str, Any] = {}
    for key, branch in tree.iteritems(recursive=True):
        if not branch.branches:
            found.setdefault(key, branch)  # of two with one name, uproot gives the first
    uses = Counter(branch.name for branch in found.values())
    for key, branch in found.items():
        parts = key.split("/")
        parents = ["/".join(parts[:n]) for n in range(1, len(parts))]
        path = (branch.name if uses[branch.name] == 1 else key,)
        yield Branch(branch, path, _types.nested(path, _type_of(branch, True)), (key, *parents))


def _nested_branches(parent: Any, path: Path) -> Iterator[Branch]:
    for branch in parent.branches:
        # The members of a split object repeat its name.
        name = branch.name.removeprefix(f"{parent.name.rstrip('.')}.") if path else branch.name
        inner = (*path, name.rstrip("."))
        if branch.branches:
            yield from _nested_branches(branch, inner)
        else:
            yield Branch(branch, inner, _types.nested(inner, _type_of(branch, False)))


def _fields(ntuple: Any) -> Iterator[Branch]:
    known: dict[str, Type] = {}
    with contextlib.suppress(Exception):  # one field that uproot refuses spoils the quick way
        known.update(_from_awkward.type_of(ntuple.to_akform()[0]).items())
    for name in ntuple.keys(recursive=False):
        try:
            type = known.get(name) or _from_awkward.type_of(ntuple[name].to_akform()[0]).content
        except Exception as error:  # noqa: BLE001
            type = _refused(error)
        table = _types.nested((name,), type)
        for field, path, inner in _subfields(ntuple[name], (name,), type):
            leaves = [leaf for leaf, _ in _types.leaves(inner, path)]
            yield Branch(field, path, _types.project(table, leaves))


def _subfields(field: Any, path: Path, type: Type) -> Iterator[tuple[Any, Path, Type]]:
    """The parts of a field that uproot can read apart."""
    inner = type
    while inner.kind in ("list", "regular"):
        inner = inner.content
    if inner.fields and not inner.is_tuple and {*inner.fields} <= {*field.keys(recursive=False)}:
        for name, child in inner.items():
            yield from _subfields(field[name], (*path, name), child)
    else:
        yield field, path, type


def _column_numbers(field: Any) -> list[int]:
    keys = field.to_akform()[0].expected_from_buffers()
    return sorted({int(key.split("-")[1]) for key in keys if key.startswith("column-")})
