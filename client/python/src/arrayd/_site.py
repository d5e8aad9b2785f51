"""Where the user's code made a call, so that an error which arrives later can name it."""

import functools
import importlib.util
import linecache
import os
import sys
import sysconfig
from collections.abc import Iterator
from types import CodeType

Site = tuple[CodeType, int]

_PACKAGE = os.path.dirname(__file__) + os.sep
_LIBRARIES = ("awkward", "boost_histogram", "coffea", "hist", "numpy", "vector")


def _folders() -> Iterator[str]:
    for name in _LIBRARIES:
        spec = importlib.util.find_spec(name)
        for folder in (spec and spec.submodule_search_locations) or ():
            yield folder + os.sep


# Calls pass through these on their way from the user's line.
_BETWEEN = (_PACKAGE, *_folders())


@functools.lru_cache(1024)
def _is_between(file: str) -> bool:
    return file.startswith(_BETWEEN)


def is_library(file: str) -> bool:
    """Whether it is some installed package's, and so not the user's own code."""
    return _is_between(file) or file.startswith(
        (sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))
    )


def here(inside: int = 1) -> Site:
    """`inside` is how many of the callers are sure to be in this package, which saves time."""
    try:
        frame = sys._getframe(inside + 1)
    except ValueError:  # C called the outermost of them
        frame = sys._getframe(1)
    while _is_between(frame.f_code.co_filename) and (caller := frame.f_back):
        frame = caller
    return frame.f_code, frame.f_lineno


def stack_level() -> int:
    """Of the user's line, for a warning that the caller gives."""
    frame, level = sys._getframe(1), 1
    while _is_between(frame.f_code.co_filename) and (caller := frame.f_back):
        frame, level = caller, level + 1
    return level


def has_reached_caller(error: BaseException) -> bool:
    """Whether any Python code outside this package has seen it."""
    entry = error.__traceback__
    return not entry or not entry.tb_frame.f_code.co_filename.startswith(_PACKAGE)


def describe(operation: str, site: Site) -> str:
    code, line = site
    # The line that connects may spell out a token.
    if operation == "hello" or code.co_filename.startswith((_PACKAGE, "<frozen ")):
        return ""
    source = linecache.getline(code.co_filename, line).strip()
    place = f'\n  from {operation}, called in "{code.co_filename}", line {line}'
    return f"{place}\n    {source}" if source else place
