"""Reads a TTree or an RNTuple of a ROOT file through uproot, one branch or field at a time."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, BinaryIO, NamedTuple

import awkward as ak
import numpy as np
import uproot

from . import _table as table
from ._source import PIECE_BYTES, Column, FileError, Options, Slot, filler
from ._table import Chunk, Table

TREES = {"TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple"}
UNINTERPRETABLE = (
    NotImplementedError,
    uproot.interpretation.identify.UnknownInterpretation,
    uproot.interpretation.objects.CannotBeAwkward,
)


class Origin(NamedTuple):
    """Where a column is read: a branch or a field, and the fields within that."""

    branch: Any
    fields: tuple[str, ...]


class Reader(Table):
    def __init__(self, file: BinaryIO, options: Options) -> None:
        super().__init__(file, options)
        self._tree = _choose_tree(uproot.open(file, array_cache=None), options.tree)
        self._is_ttree = isinstance(self._tree, uproot.TTree)
        self.rows = self._tree.num_entries
        found = dict(_branches(self._tree, ()) if self._is_ttree else _fields(self._tree))
        plain = {column.name: column for column in found if len(column.path) == 1}
        taken = {column.path[0] for column in found}
        self._origins = {
            self._collected(column, origin, plain, taken): origin
            for column, origin in found.items()
        }
        self.columns = list(self._origins)

    def _collected(
        self, column: Column, origin: Origin, plain: dict[str, Column], taken: set[str]
    ) -> Column:
        """Makes Jet_pt the field pt of the lists Jet, if nJet counts it and that name is free."""
        if not column.lists or len(column.path) > 1:
            return column
        for cut in reversed(range(1, len(column.name) - 1)):
            owner, field = column.name[:cut], column.name[cut + 1 :]
            counter = plain.get(f"n{owner}")
            if column.name[cut] != "_" or not counter or counter.lists or owner in taken:
                continue
            if self._is_ttree and getattr(origin.branch.count_branch, "name", "") != counter.name:
                continue
            return replace(column, path=(owner, field), lists=Slot((owner,), offsets=True))
        return column

    def chunks(self, columns: list[Column]) -> Iterator[Chunk]:
        for column in columns:
            branch, fields = self._origins[column]
            for start, stop in pairwise(sorted({0, self.rows, *self._cuts(branch)})):
                array = branch.array(entry_start=start, entry_stop=stop)
                yield _chunk_of(array[fields] if fields else array, column, self.options.fill)

    def _cuts(self, branch: Any) -> list[int]:
        """The entries at which reading can stop without decompressing anything twice."""
        if not self._is_ttree:
            return [cluster.num_first_entry for cluster in self._tree.cluster_summaries]
        baskets = PIECE_BYTES * branch.num_baskets // max(branch.uncompressed_bytes, 1)
        return list(branch.entry_offsets[:: max(baskets, 1)])


def _choose_tree(directory: Any, wanted: str | None) -> Any:
    trees = [name for name, kind in directory.classnames(cycle=False).items() if kind in TREES]
    if not trees:
        raise FileError("it holds no TTree or RNTuple")
    if wanted is None and len(trees) == 1:
        return directory[trees[0]]
    if wanted in trees:
        return directory[wanted]
    cause = "it holds several trees" if wanted is None else f"it has no tree {wanted!r}"
    raise FileError(f"{cause}; choose with --tree among {', '.join(map(shlex.quote, trees))}")


def _branches(parent: Any, path: tuple[str, ...]) -> Iterator[tuple[Column, Origin]]:
    for branch in parent.branches:
        # The members of a split object repeat its name.
        name = branch.name.removeprefix(f"{parent.name.rstrip('.')}.") if path else branch.name
        inner = (*path, name.rstrip("."))
        if branch.branches:
            yield from _branches(branch, inner)
            continue
        column = Column(".".join(inner), inner)
        try:
            kind = branch.interpretation.awkward_form(branch.file).type
        except UNINTERPRETABLE:
            yield table.refused(column, branch.typename), Origin(branch, ())
            continue
        for leaf in _leaves(column, kind):
            yield leaf, Origin(branch, leaf.path[len(inner) :])


def _fields(ntuple: Any) -> Iterator[tuple[Column, Origin]]:
    record = ntuple.to_akform()[0].type
    for name, kind in zip(record.fields, record.contents, strict=True):
        for leaf in _leaves(Column(name, (name,)), kind):
            field, rest = ntuple[name], leaf.path[1:]
            while rest and rest[0] in field.keys(recursive=False):
                field, rest = field[rest[0]], rest[1:]
            yield leaf, Origin(field, rest)


def _leaves(column: Column, kind: Any) -> Iterator[Column]:
    if kind.parameter("__array__") in ("string", "bytestring"):
        yield table.refused(column, "string")
    elif isinstance(kind, ak.types.OptionType):
        yield from _leaves(column, kind.content)
    elif isinstance(kind, ak.types.RecordType) and kind.contents:
        for number, content in enumerate(kind.contents):
            name = str(number) if kind.is_tuple else kind.fields[number]
            yield from _leaves(table.into_field(column, name), content)
    elif isinstance(kind, ak.types.ListType):
        yield from _leaves(table.into_list(column), kind.content)
    elif isinstance(kind, ak.types.RegularType):
        yield from _leaves(table.into_axis(column, kind.size), kind.content)
    else:
        yield table.of_dtype(column, getattr(kind, "primitive", str(kind)))


def _chunk_of(array: Any, column: Column, fill: float | None) -> Chunk:
    counts = None
    if column.lists:
        counts = ak.to_numpy(ak.num(array))
        if np.ma.is_masked(counts):
            raise table.null_list(column)
        array = ak.flatten(array)
    values = ak.to_numpy(array)
    if np.ma.is_masked(values):
        values = values.filled(filler(column, fill))
    return Chunk(column, np.asarray(values), counts)
