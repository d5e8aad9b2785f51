"""Picks the columns that a request names."""

from __future__ import annotations

import csv
import difflib
import io
import shlex
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from ._source import FileError, Request
from ._types import Path

SHOWN = 8
_LONGEST_NAME = 80
_LONGEST_ADVICE = 400

Aliases = Mapping[Path, Sequence[str]]


def select(columns: Aliases, request: Request, strict: bool = True) -> list[Path]:
    """In the file's order. Under `strict`, a pattern that matches nothing is an error."""
    kept = set(columns)
    if request.columns is not None:
        kept = _matching(columns, request.columns, "--columns", strict)
    kept -= _matching(columns, request.exclude, "--exclude", strict)
    if strict and not kept:
        raise FileError("--columns and --exclude leave no column")
    return [path for path in columns if path in kept]


def _matching(columns: Aliases, patterns: Sequence[str], option: str, strict: bool) -> set[Path]:
    """A pattern is a column, a record with all its fields or, failing those, a wildcard."""
    known: dict[str, list[Path]] = {}
    for path, aliases in columns.items() if patterns else ():
        for name in (*aliases, *(".".join(path[: n + 1]) for n in range(len(path)))):
            known.setdefault(name, []).append(path)
    found: set[Path] = set()
    for pattern in patterns:
        names = [pattern] if pattern in known else [x for x in known if fnmatchcase(x, pattern)]
        if strict and pattern and not names:
            near = difflib.get_close_matches(pattern, known)
            hint = f"did you mean {some(map(quoted, near))}?"
            hint = hint if near else f"there are {some(map(quoted, known)) or 'none with names'}"
            raise FileError(f"{option} has {quoted(pattern)}, which matches no column; {hint}")
        found.update(path for name in names for path in known[name])
    return found


def quoted(name: str) -> str:
    return repr(name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}...")


def some(items: Iterable[str], shown: int = SHOWN) -> str:
    every = list(items)
    more = f" and {len(every) - shown} more" if len(every) > shown else ""
    return ", ".join(every[:shown]) + more


def exclusion(names: Iterable[str]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(names)
    if len(text.getvalue()) > _LONGEST_ADVICE:
        return "--exclude with their names or wildcards"
    return f"--exclude {shlex.quote(text.getvalue())}"
