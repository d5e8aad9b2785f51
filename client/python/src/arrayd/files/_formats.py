"""The formats: their extensions, their options, and the modules that read them."""

from __future__ import annotations

import importlib
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

from .._errors import InvalidError
from ._source import FileError, Options, Source


class Format(NamedTuple):
    name: str  # also that of its module, and of the extra that installs its library
    title: str
    extensions: str
    options: str

    def reader(self) -> type[Source]:
        try:
            reader: type[Source] = importlib.import_module(f"._{self.name}", __package__).Reader
        except ModuleNotFoundError as error:
            library = (error.name or "").partition(".")[0]
            raise FileError(
                f"reading {self.title} needs {library}; run: pip install 'arrayd[{self.name}]'"
            ) from error
        return reader


CSV_OPTIONS = "fill encoding delimiter decimal header names skip_lines keep_totals dtype"
FORMATS = {
    kind.name: kind
    for kind in (
        Format("parquet", "Parquet", ".parquet .parq .pq", "fill"),
        Format("arrow", "Arrow", ".arrow .arrows .feather .ipc", "fill"),
        Format("root", "ROOT", ".root", "fill tree"),
        Format("npz", "NumPy's .npz", ".npz", "fill"),
        Format("csv", "CSV", ".csv .tsv .tab .txt", CSV_OPTIONS),
    )
}


def choose_format(path: Path, name: str | None, options: Options) -> Format:
    choices = ", ".join(FORMATS)
    if name is None:
        known = (n for n, kind in FORMATS.items() if path.suffix.lower() in kind.extensions.split())
        if (name := next(known, None)) is None:
            raise FileError(f"{path}: its extension names no format; give --format among {choices}")
    if name not in FORMATS:
        raise InvalidError(f"--format is {name!r}; expected one of {choices}")
    kind, defaults = FORMATS[name], Options()
    for option in (field.name for field in fields(options)):
        given = getattr(options, option) != getattr(defaults, option)
        if given and option not in kind.options.split():
            raise InvalidError(f"--{option.replace('_', '-')} does not apply to {kind.title}")
    return kind
