"""The formats: their extensions, their options, and the modules that read them."""

from __future__ import annotations

import contextlib
import errno
import importlib
import os
from collections.abc import Iterator
from dataclasses import fields
from typing import Any, NamedTuple

from .._errors import Error, InvalidError
from ._locations import Location
from ._select import exclusion
from ._source import FileError, Options, Request, brief

CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz"}


class Format(NamedTuple):
    name: str  # also that of the extra that installs its library
    title: str
    extensions: str
    source: str  # its module and its class
    options: str = ""

    @property
    def is_text(self) -> bool:
        return self.source.startswith("_text")

    def source_class(self) -> Any:
        module, _, name = self.source.partition(".")
        try:
            return getattr(importlib.import_module(f"._readers.{module}", __package__), name)
        except ModuleNotFoundError as error:
            library = (error.name or "").partition(".")[0]
            raise FileError(
                f"reading {self.title} needs {library}; run: pip install 'arrayd[{self.name}]'"
            ) from error

    @contextlib.contextmanager
    def blame(self, location: Location, column: str | None = None) -> Iterator[None]:
        """Whatever goes wrong becomes a short `FileError` that names the file."""
        try:
            yield
        except FileError as error:
            raise FileError(f"{location.name}: {error}") from error.__cause__
        except (Error, MemoryError):
            raise
        except (FileNotFoundError, PermissionError) as error:
            cause = os.strerror(error.errno) if error.errno else "it cannot be found or opened"
            raise FileError(f"{location.name}: {cause}") from error
        except Exception as error:  # the libraries meet a damaged file with every class there is
            where = f", in column {column!r}" if column else ""
            message = f"{location.name}: cannot be read as {self.title}{where}: {brief(error)}"
            advice = f"; {exclusion([column])} leaves it out" if column else ""
            raise FileError(message + advice) from error


CSV_OPTIONS = (
    "encoding delimiter decimal header names skip_lines keep_totals keep_empty_rows dates dtype"
)
FORMATS = {
    kind.name: kind
    for kind in (
        Format("parquet", "Parquet", ".parquet .parq .pq", "_parquet.Parquet"),
        Format("arrow", "Arrow", ".arrow .arrows .feather .ipc", "_arrow.Ipc"),
        Format("root", "ROOT", ".root", "_root.Root", "tree"),
        Format("npy", "NumPy's .npy", ".npy", "_numpy.Npy"),
        Format("npz", "NumPy's .npz", ".npz", "_numpy.Npz"),
        Format("csv", "CSV", ".csv .tsv .tab .txt", "_text.Csv", CSV_OPTIONS),
        Format("jsonl", "JSON Lines", ".jsonl .ndjson .json", "_text.JsonLines"),
    )
}
_BY_EXTENSION = {ending: kind for kind in FORMATS.values() for ending in kind.extensions.split()}


def extension(name: str) -> str:
    return os.path.splitext(name.rstrip("/"))[1].lower()


def _named_by(name: str) -> Format | None:
    if extension(name) not in CODECS:
        return _BY_EXTENSION.get(extension(name))
    inner = _BY_EXTENSION.get(extension(os.path.splitext(name)[0]))
    return inner if inner and inner.is_text else None


def choose_format(locations: list[Location], request: Request) -> tuple[Format, list[Location]]:
    """The format, and the locations without the files of other kinds that a folder holds."""
    choices, first = ", ".join(FORMATS), locations[0]
    if request.format is not None and request.format not in FORMATS:
        raise InvalidError(f"--format is {request.format!r}; expected one of {choices}")
    kind = FORMATS[request.format] if request.format else _named_by(first.folder or "")
    if kind is None:
        found = {named: x for x in reversed(locations) if (named := _named_by(x.name))}
        if len(found) > 1:
            (one, x), (other, y), *_ = found.items()
            raise FileError(
                f"{x.name} is {one.title} but {y.name} is {other.title}; give --format, or a glob"
            )
        if not found and not first.fs and not os.path.lexists(first.path):
            advice = "; name a tree with --tree" if ".root:" in first.name else ""
            raise FileError(f"{first.name}: {os.strerror(errno.ENOENT)}{advice}")
        if not found:
            raise FileError(
                f"{first.name}: its extension names no format; give --format among {choices}"
            )
        (kind,) = found
    for option in (field.name for field in fields(Options)):
        given = getattr(request.options, option) != getattr(Options(), option)
        if given and option not in ("fill", *kind.options.split()):
            raise InvalidError(f"--{option.replace('_', '-')} does not apply to {kind.title}")
    marked = {x.folder for x in locations if _named_by(x.name) is kind} - {None}
    return kind, [x for x in locations if x.folder not in marked or _named_by(x.name) is kind]
