"""Compares and orders strings, which are lists of bytes."""

import numpy as np

from .._dtypes import INT64, UINT64
from .._graph import _axes, _lists
from .._graph._expressions import apply, cast, gather, where
from .._graph._memory import download, upload
from .._graph._node import Node
from .._graph._session import Session
from ._nodes import List, Numbers

_WORD = 7  # bytes in a sort key, whose last byte says how many of them there are


def single(session: Session, text: str | bytes) -> List:
    is_text = isinstance(text, str)
    data = text.encode("utf-8", "surrogateescape") if isinstance(text, str) else text
    content = Numbers(
        upload(session, np.frombuffer(data, np.uint8)), {"__array__": "char" if is_text else "byte"}
    )
    lists = _lists.of_equal_length(session, 1, len(data))
    return List(lists, content, {"__array__": "string" if is_text else "bytestring"})


def _bytes(strings: List) -> Node:
    assert isinstance(strings.content, Numbers)
    return strings.content.node


def equal_to(strings: List, text: str | bytes) -> Node:
    if strings.codes:
        values, codes = strings.codes
        return codes.of(equal_to(values, text))
    other = single(strings.session, text)
    return _equal(strings, other, 0, other.size)


def equal(a: List, b: List) -> Node:
    return _equal(a, b, b.lists.starts(), b.lists.counts())


def _equal(a: List, b: List, b_starts: Node | int, b_counts: Node | int) -> Node:
    """Only strings of one length have their bytes compared."""
    starts, counts = a.lists.starts(), a.lists.counts()
    alike = apply(np.equal, counts, b_counts)
    pairs = _lists.of_ranges(starts, apply(np.add, starts, where(alike, counts, 0)), a.length)
    own = pairs.items.index
    others = apply(np.add, own, gather(apply(np.subtract, b_starts, starts), pairs.parents()))
    same = apply(np.equal, gather(_bytes(a), own), gather(_bytes(b), others))
    return apply(np.bitwise_and, alike, pairs.reduce(same, "all"))


def sort_keys(strings: List) -> list[Node]:
    """Integers that order as the strings do, the least significant first."""
    starts, counts, data = strings.lists.starts(), strings.lists.counts(), _bytes(strings)
    longest = int(download(_axes.reduce(counts, "max", initial=1)))
    keys = []
    for first in reversed(range(0, longest, _WORD)):
        key = cast(
            apply(np.minimum, apply(np.maximum, apply(np.subtract, counts, first), 0), _WORD),
            UINT64,
        )
        for place in range(min(_WORD, longest - first)):
            byte = gather(data, cast(apply(np.add, starts, first + place), INT64), guarded=True)
            byte = cast(where(apply(np.greater, counts, first + place), byte, 0), UINT64)
            key = apply(np.bitwise_or, key, apply(np.left_shift, byte, 8 * (_WORD - place)))
        keys.append(key)
    return keys
