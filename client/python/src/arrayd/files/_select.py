"""Picks the columns to load, and stops at any that cannot be loaded as it is."""

from __future__ import annotations

import csv
import difflib
import io
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from ._source import Column, FileError, Source

SHOWN = 8


def select(source: Source, wanted: Sequence[str] | None, unwanted: Sequence[str]) -> list[Column]:
    every = source.columns
    kept = set(every) if wanted is None else _matching(every, wanted, "--columns")
    kept -= _matching(every, unwanted, "--exclude")
    chosen = [column for column in every if column in kept]
    if not chosen:
        raise FileError("--columns and --exclude leave no column" if every else "it has no columns")
    if bad := [column for column in chosen if column.problem]:
        causes = _some(f"{column.name!r} ({column.problem})" for column in bad)
        raise FileError(
            f"arrayd cannot represent {causes}; choose others with --columns, or pass "
            f"--exclude {_as_argument(column.name for column in bad)}"
        )
    uses = Counter(column.path for column in chosen)
    for column in chosen:
        if column.name and uses[column.path] > 1:
            raise FileError(
                f"{uses[column.path]} columns are named {column.name!r}; {source.renaming}, "
                f"or pass {column.exclusion}"
            )
    return chosen


def _matching(columns: list[Column], patterns: Sequence[str], option: str) -> set[Column]:
    """A pattern is a column, a record with all its fields or, failing those, a wildcard."""
    found = set()
    for pattern in patterns:
        hits = [column for column in columns if pattern in _names(column)] or [
            column for column in columns if any(fnmatchcase(n, pattern) for n in _names(column))
        ]
        if not hits:
            names = [column.name for column in columns]
            near = difflib.get_close_matches(pattern, names)
            hint = f"did you mean {_some(map(repr, near))}?"
            hint = hint if near else f"there are {_some(map(repr, names))}"
            raise FileError(f"{option} has {pattern!r}, which matches no column; {hint}")
        found.update(hits)
    return found


def _names(column: Column) -> list[str]:
    return [column.name, *(".".join(column.path[: n + 1]) for n in range(len(column.path)))]


def _some(items: Iterable[str]) -> str:
    every = list(items)
    more = f" and {len(every) - SHOWN} more" if len(every) > SHOWN else ""
    return ", ".join(every[:SHOWN]) + more


def _as_argument(names: Iterable[str]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(names)
    return shlex.quote(text.getvalue())
