"""Publishes the columns of a Parquet, Arrow, ROOT, .npz or CSV file."""

from __future__ import annotations

import os
import stat
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from numpy.typing import DTypeLike

from .._connection import Connection
from .._errors import Error
from ._formats import choose_format
from ._select import select
from ._source import FileError, Options
from ._upload import Upload

__all__ = ["FileError", "load"]


def load(
    connection: Connection,
    path: str | os.PathLike[str],
    prefix: str,
    *,
    format: str | None = None,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    fill: float | None = None,
    replace: bool = False,
    progress: bool | None = None,
    tree: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    names: Sequence[str] | None = None,
    skip_lines: Collection[int] = (),
    keep_totals: bool = False,
    dtype: Mapping[str, DTypeLike] | None = None,
) -> list[str]:
    """Publishes a file's columns under `prefix`, all at one instant, and returns their names.

    `connection.open(prefix)` then gives them as one record. A file that cannot be loaded without
    a guess or a loss raises `FileError`, and changes nothing.

    Args:
        format: parquet, arrow, root, npz or csv. By default, the file's extension says.
        columns: The columns to load, by name or wildcard. By default, all.
        exclude: The columns to leave out, likewise.
        fill: The number that stands in for nulls and empty cells.
        replace: Whether to remove what is already under the prefix.
        progress: Whether to show a bar. By default, a long load does on a terminal.
        tree: ROOT: the TTree or RNTuple, if the file has several.
        encoding: CSV: the text's encoding, if it is not UTF-8.
        delimiter: CSV: the character between cells.
        decimal: CSV: the decimal mark, "." or ",". The other then separates thousands.
        header: CSV: the line that names the columns, counting from 1.
        names: CSV: names for the columns. Without `header`, the file has no header.
        skip_lines: CSV: the numbers of lines to leave out.
        keep_totals: CSV: whether to load a row that looks like totals.
        dtype: CSV: dtypes by column, in place of those that the values imply.
    """
    options = Options(
        fill=fill,
        tree=tree,
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        header=header,
        names=None if names is None else _listed(names),
        skip_lines=frozenset(skip_lines),
        keep_totals=keep_totals,
        dtype=dict(dtype or {}),
    )
    path = Path(path)
    kind = choose_format(path, format, options)
    upload = Upload(connection, prefix, replace, progress)
    try:
        with _open(path) as file:
            source = kind.reader()(file, options)
            wanted = None if columns is None else _listed(columns)
            return upload.run(source, select(source, wanted, _listed(exclude)))
    except FileError as error:
        raise FileError(f"{path}: {error}") from error.__cause__
    except (Error, TimeoutError):
        raise
    except Exception as error:  # the libraries meet a damaged file with every class there is
        cause = str(error) or type(error).__name__
        raise FileError(f"{path}: cannot be read as {kind.title}: {cause}") from error


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _open(path: Path) -> BinaryIO:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FileError("it is not a regular file, and must be one to be read twice")
        if not status.st_size:
            raise FileError("it is empty")
        return path.open("rb")
    except OSError as error:
        raise FileError(error.strerror or str(error)) from error
