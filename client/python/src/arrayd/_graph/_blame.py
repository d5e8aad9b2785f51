"""Turns the failure of a run into an error that names the user's call."""

import re
from collections.abc import Callable, Sequence

from .. import _errors, _site
from .._errors import Error, InvalidError, OutOfRangeError
from .._site import Site
from ._node import Step
from ._plan import Origin

_STEP = re.compile(r" \[((?:\w+=-?\d+ )*)step=(\d+)((?: \w+=-?\d+)*)\]$")


def split(text: str) -> tuple[str, int | None]:
    """An error without its `step`, which would mean nothing to the user; and that step."""
    if not (found := _STEP.search(text)):
        return text, None
    keys = " ".join((found[1] + found[3]).split())
    return text[: found.start()] + (f" [{keys}]" if keys else ""), int(found[2])


def error(
    text: str, origin: Origin | Step, find_culprits: Callable[[], Sequence[Site]], fallback: Site
) -> Error:
    """`find_culprits` gives the calls that may have made an item of an `eval` invalid."""
    sites = [origin.site or fallback]
    if origin.hides_index and text.startswith((OutOfRangeError.code, InvalidError.code)):
        sites = list(find_culprits()) or sites
        if text.startswith(OutOfRangeError.code):
            return bad_index(_places("indexing", sites))
    return _errors.parse(text, _places(origin.method, sites))


def bad_index(place: str) -> Error:
    return OutOfRangeError(f"an index is out of bounds{place}")


def _places(method: str, sites: Sequence[Site]) -> str:
    first, *others = [_site.describe(method, site) for site in sites]
    return "".join([first, *[place.replace("from", "or from", 1) for place in others]])


def sites_of(origin: Origin | Step) -> list[Site]:
    suspects = () if isinstance(origin, Step) else origin.suspects
    return list(dict.fromkeys(node.suspect for node in suspects if node.suspect))
