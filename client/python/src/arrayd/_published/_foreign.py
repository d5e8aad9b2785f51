"""What the daemon cannot compute with, kept as Awkward's own form and buffers."""

import functools
from collections.abc import Callable
from typing import Any

import awkward as ak
import numpy as np

from .. import _dtypes
from .._awkward import _download
from .._dtypes import Host
from .._errors import InvalidError
from .._graph._memory import download
from .._graph._node import Node
from .._graph._session import Session
from .._layout._nodes import Layout, OnHost


def to_buffers(layout: OnHost) -> tuple[dict[str, Any], dict[str, Host]]:
    form, _, buffers = ak.to_buffers(ak.to_packed(_download.to_host(layout), highlevel=False))
    return form.to_dict(verbose=False), {key: _storable(x) for key, x in buffers.items()}


def _storable(buffer: Host) -> Host:
    """A complex number becomes two floats, and any other foreign item its bytes."""
    flat = np.ascontiguousarray(buffer).ravel()
    flat = flat.view(flat.real.dtype)
    return flat if flat.dtype in _dtypes.NAMES else flat.view(np.uint8)


def from_buffers(
    session: Session, name: str, described: Any, length: int, take: Callable[[str], Node]
) -> OnHost:
    """The buffers are downloaded, and checked, when they are first used."""
    form = ak.forms.from_dict(described)
    nodes = {key: take(key) for key in form.expected_from_buffers()}

    @functools.cache
    def fetch() -> Any:
        buffers = {key: download(node).tobytes() for key, node in nodes.items()}
        try:
            content = ak.from_buffers(form, length, buffers, highlevel=False)
            ak.validity_error(content, exception=True)
        except (TypeError, ValueError, IndexError) as error:
            raise InvalidError(f"{name} is malformed: {error}") from None
        return content

    return OnHost(session, form, fetch, length)


def check(name: str, layout: Layout) -> None:
    """That Awkward has such a type: it has rules for nesting, and for some parameters."""
    try:
        _download.form_of(layout).length_zero_array()
    except (TypeError, ValueError) as error:
        raise InvalidError(f"{name} is malformed: {error}") from None
