"""Reads every chosen column, and then publishes them all at once."""

from __future__ import annotations

import traceback
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace as changed
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from .. import _dtypes, _names
from .._errors import InvalidError
from .._graph import _axes, _memory, _run
from .._graph._expressions import apply
from .._graph._node import Node
from .._graph._session import Session
from .._layout import _nodes
from .._layout._nodes import Layout, Numbers, Option, Records
from .._published._format import TYPE
from ._dataset import Dataset, partition_keys
from ._layouts import Builder
from ._locations import Paths
from ._read import prepare
from ._reading import Reading
from ._select import exclusion, quoted, some
from ._source import FileError, holds
from ._types import Path, Type, leaves
from ._upload import Place, Stored, path_of

_PROBLEMS_SHOWN = 4
_TEXT = ("string", "bytestring", "char", "byte")


class Connection(Protocol):
    _session: Session


def load(
    connection: Connection,
    path: Paths,
    prefix: str,
    *,
    format: str | None = None,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    fill: float | None = None,
    replace: bool = False,
    progress: bool | None = None,
    storage_options: Mapping[str, Any] | None = None,
    tree: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    header: int | None = None,
    names: Sequence[str] | None = None,
    skip_lines: Collection[int] = (),
    keep_totals: bool = False,
    keep_empty_rows: bool = False,
    dtype: Mapping[str, DTypeLike] | None = None,
) -> list[str]:
    """Publishes a file's columns under `prefix`, all at one instant, and returns their names.

    `connection.open(prefix)` then gives them as one record. A file that cannot be loaded raises
    `FileError`, and changes nothing.

    Args:
        path: A file, a folder, a glob, a URL, or a list of them.
        format: parquet, arrow, root, npy, npz, csv or jsonl. By default, the extension says.
        columns: The columns to load, by name or wildcard. By default, all.
        exclude: The columns to leave out, likewise.
        fill: The number that stands in for missing numbers. By default, they stay missing.
        replace: Whether to remove what is already under the prefix.
        progress: Whether to show a bar. By default, a long load does on a terminal.
        storage_options: What fsspec needs to open a URL, such as credentials.
        tree: ROOT: the TTree or RNTuple. By default, the only one, or else Events.
        encoding: CSV: the text's encoding, if it is not UTF-8.
        delimiter: CSV: the character between cells.
        decimal: CSV: the decimal mark, "." or ",". The other then separates thousands.
        dates: CSV: "dmy" or "mdy", for dates such as 01/02/2024.
        header: CSV: the line that names the columns, counting from 1.
        names: CSV: names for the columns. Without `header`, the file has no header.
        skip_lines: CSV: the numbers of lines to leave out.
        keep_totals: CSV: whether to load a row that looks like totals.
        keep_empty_rows: CSV: whether rows with nothing in any cell are missing values.
        dtype: CSV: dtypes, or "str", by column, in place of those that the values imply.
    """
    session, prefix = connection._session, _names.check(prefix)
    kind, locations, request = prepare(
        path,
        "load",
        progress,
        columns,
        exclude,
        format,
        storage_options,
        fill=fill,
        tree=tree,
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        dates=dates,
        header=header,
        names=names,
        skip_lines=skip_lines,
        keep_totals=keep_totals,
        keep_empty_rows=keep_empty_rows,
        dtype=dtype,
    )
    if not replace:
        _check_vacant(session, prefix)  # to fail before the long part
    try:
        nodes = _nodes_of(
            session, Dataset(kind, locations, request, partition_keys(locations)), prefix
        )
        return _publish(session, prefix, nodes, replace)
    except BaseException as error:
        traceback.clear_frames(error.__traceback__)  # which would keep the arrays on the daemon
        raise


def _check_vacant(session: Session, prefix: str) -> None:
    if parts := _names.parts(session, prefix):
        more = f" and {len(parts) - 1} more" if len(parts) > 1 else ""
        raise FileError(
            f"{prefix} already holds {parts[0]['name']}{more}; choose another prefix, "
            "or pass --replace to remove what it holds"
        )


def _check_readable(dataset: Dataset) -> None:
    if dataset.type.kind == "record" and not dataset.type.fields:
        raise FileError(f"{dataset.name}: it has no columns")
    problems = {dataset.name_of(x): y for x in dataset.errors if (y := dataset.leaves[x].problem)}
    if problems:
        causes = some(
            (f"{quoted(name)} ({why})" for name, why in problems.items()), _PROBLEMS_SHOWN
        )
        raise FileError(
            f"{dataset.name}: cannot load {causes}; choose others with --columns, "
            f"or pass {exclusion(problems)}"
        )
    for error in dataset.errors.values():
        raise FileError(error)


def _nodes_of(session: Session, dataset: Dataset, prefix: str) -> dict[str, Node]:
    _check_readable(dataset)
    reading = Reading(session, dataset, None)
    reading.fetch(dataset.units)
    nodes = _names.spell(session, prefix, _Plain(reading).build(dataset.type, (), dataset.rows))
    halves = [path for path, x in leaves(dataset.type) if _dtypes.is_bfloat16(x.dtype)]
    if halves and prefix + TYPE in nodes:
        raise FileError(
            f"{dataset.name}: with text, times or missing values it opens as an Awkward array, "
            f"which cannot hold the bfloat16 column {dataset.name_of(halves[0])!r}; give it float32"
        )
    for path in dataset.first.scalars:
        if (name := "/".join([prefix, *map(_names.escape, path)])) in nodes:
            nodes[name] = _axes.reshape(nodes[name], ())
    return nodes


def _publish(session: Session, prefix: str, nodes: dict[str, Node], replace: bool) -> list[str]:
    _memory.store(list(nodes.values()))
    try:
        _names.replace_all(session, prefix, nodes, "remove" if replace else "refuse")
    except InvalidError:
        if not replace:
            _check_vacant(session, prefix)  # in these words, if another client got there first
        raise
    return sorted(nodes)


class _Plain(Builder):
    """Leaves out what would only keep `open` from giving an `Array`, a `Jagged` or a `Record`."""

    def __init__(self, reading: Reading) -> None:
        super().__init__(reading.session)
        self._reading, self._dataset = reading, reading.dataset

    def level(self, type: Type, place: Place) -> Stored:
        return self._reading.level(place)

    def build(self, type: Type, place: Place, length: int) -> Layout:
        path = path_of(place)
        if (type.parameters or {}).get("__array__") not in _TEXT:
            type = changed(type, parameters=None, is_tuple=False)
        if None not in place:  # the members of an .npz file may differ in length
            length = self._dataset.length((next(leaves(type, path))[0],))
        layout = super().build(type, place, length)
        return self._filled(layout, path) if isinstance(layout, Option) else layout

    def _filled(self, layout: Option, path: Path) -> Layout:
        valid, content, fill = layout.valid, layout.content, self._dataset.request.options.fill
        if not valid:
            return content
        if fill is not None and isinstance(content, Records):
            fields = {
                name: self._filled(_nodes.option(valid, content.field(name)), (*path, name))
                for name in content.fields
            }
            return content.of(fields)
        if fill is None or not isinstance(content, Numbers) or content.is_time:
            return layout
        if not holds(content.dtype.name, fill):
            name = self._dataset.name_of(path)
            raise FileError(
                f"{self._dataset.name}: column {name!r} has nulls and is {content.dtype.name}, "
                f"which cannot hold --fill {fill}; give another number, or pass {exclusion([name])}"
            )
        # In place, since nothing else has seen the array, and a copy might not fit.
        _memory.store([node := content.node])
        assert node.binding
        nulls, value = _axes.nonzero(apply(np.logical_not, valid)), np.array(fill, content.dtype)
        at, name = [nulls], node.binding.name
        _run.request(
            "assign", self.session, x=node, at=at, value=_dtypes.to_literal(value), out=name
        )
        node.literal = None
        return content
