"""Finds the files that a path, a glob, a folder or a URL stands for, and opens them."""

from __future__ import annotations

import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO
from urllib.parse import unquote

from .._errors import InvalidError
from .._extras import need
from ._source import FileError, brief

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_URL = re.compile(r"[A-Za-z][\w+.-]*(://|::)")
_WILDCARD = re.compile(r"[*?[]")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass
class Location:
    name: str  # for messages
    path: str  # absolute, or within `fs`
    fs: Any = None  # fsspec's, unless the file is local
    folder: str | None = None  # the one that it was found in
    partition: dict[str, str | None] = field(default_factory=dict)
    _version: tuple[int, int] | None = None

    def check(self) -> None:
        """Columns are read long after the file was opened, and must come from the same file."""
        if self.fs:
            return
        status = os.stat(self.path)
        if not stat.S_ISREG(status.st_mode):
            raise FileError("it is not a regular file")
        version = status.st_size, status.st_mtime_ns
        if self._version not in (None, version):
            raise FileError("it has changed since it was opened; read it again")
        if not status.st_size:
            raise FileError("it is empty")
        self._version = version

    def open(self) -> BinaryIO:
        file: BinaryIO = self.fs.open(self.path, "rb") if self.fs else open(self.path, "rb")  # noqa: SIM115
        return file


def find(paths: Paths, storage_options: Mapping[str, Any] | None) -> list[Location]:
    if hasattr(paths, "read") or not isinstance(paths, Iterable | os.PathLike):
        raise TypeError(f"expected a path, a URL or a list of them, not {type(paths).__name__}")
    given = [paths] if isinstance(paths, str | bytes | os.PathLike) else list(paths)
    if not given:
        raise InvalidError("the list of files is empty")
    found = []
    for name in map(os.fsdecode, given):
        is_url = _URL.match(name) and not os.path.lexists(name)
        try:
            matches = list(_remote(name, storage_options or {}) if is_url else _local(name))
        except Exception as error:  # each of fsspec's file systems has classes of its own
            raise FileError(f"{name}: {brief(error)}") from error
        if not matches:
            raise FileError(f"{name}: it {'holds' if os.path.isdir(name) else 'matches'} no files")
        found += matches
    return found


def _local(name: str) -> Iterator[Location]:
    pattern = os.path.expanduser(name)
    is_glob = _WILDCARD.search(pattern) and not os.path.lexists(pattern)
    for match in sorted(glob.glob(pattern, recursive=True)) if is_glob else [pattern]:
        root = _fixed_part(pattern) if is_glob else match
        if not os.path.isdir(match):
            yield Location(match, os.path.abspath(match), None, None, _partition(match, root))
        elif "**" not in pattern:  # which matches the folder's files as well
            walk = os.walk(match, onerror=_raise, followlinks=True)
            files = (os.path.join(folder, file) for folder, _, names in walk for file in names)
            for file in _data_files(files, match):
                yield Location(file, os.path.abspath(file), None, match, _partition(file, root))


def _remote(url: str, options: Mapping[str, Any]) -> Iterator[Location]:
    fs, path = need("fsspec", "awkward").url_to_fs(url, **options)
    # Over HTTP, "?" starts a query, and every page passes for a folder.
    is_web = path.startswith(("http://", "https://"))
    if "*" in path.partition("?")[0] if is_web else _WILDCARD.search(path):
        root, folder = _fixed_part(path), None
        files = [file for file in sorted(fs.glob(path)) if is_web or fs.isfile(file)]
    elif not is_web and fs.isdir(path):
        root, folder, files = path, url, _data_files(fs.find(path), path)
    else:
        root, folder, files = path, None, [path]
    for file in files:
        # A query or a password in a URL may be a secret.
        name = re.sub(r"(?<=://)[^/]*@|\?.*", "", fs.unstrip_protocol(file))
        yield Location(name, file, fs, folder, _partition(file, root))


def _raise(error: OSError) -> None:
    raise error


def _fixed_part(pattern: str) -> str:
    return _WILDCARD.split(pattern)[0].rpartition("/")[0]


def _data_files(files: Iterable[str], folder: str) -> list[str]:
    """Writers leave others beside them, such as _SUCCESS and .part-0.crc."""
    return sorted(x for x in files if not re.search(r"(^|/)(\.|_[^/=]*(/|$))", x[len(folder) :]))


def _partition(file: str, root: str) -> dict[str, str | None]:
    """The values that Hive's folders, such as year=2026, give to all the file's rows."""
    pairs = [folder.partition("=") for folder in file[len(root) :].split("/")[:-1]]
    return {
        unquote(key): None if value == _NULL_PARTITION else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }
