"""Makes one of Awkward's layouts of the daemon's: at once, or a buffer at a time when it is read."""

import functools
from collections.abc import Callable
from typing import Any

import awkward as ak
import numpy as np

from .. import _dtypes
from .._dtypes import INT64, Host
from .._errors import UnrepresentableError
from .._graph import _extents, _shape
from .._graph._memory import download, store
from .._graph._node import Node
from .._layout import _joining
from .._layout._nodes import Layout, List, Numbers, OnHost, Option, Records, Union

forms = ak.forms

# Gives the layout itself. Its type is read from another, so that unused fields are not worked out.
Get = Callable[[], Any]


class _Buffers:
    """A form, and for each of its buffers a function that downloads it."""

    def __init__(
        self, layout: Layout, on_read: Callable[[], None] | None = None, is_outline: bool = False
    ) -> None:
        self.readers: dict[str, Callable[[], Host]] = {}
        self.nodes: list[Callable[[], Node | None]] = []
        self._on_read, self._is_outline = on_read, is_outline
        self.form = self._form(layout, lambda: layout)

    def _key(self, **readers: Callable[[], Host]) -> str:
        key = f"node{len(self.readers)}"
        self.readers |= {f"{key}-{name}": read for name, read in readers.items()}
        return key

    def _reader(self, node: Callable[[], Node]) -> Callable[[], Host]:
        node = functools.cache(node)
        self.nodes.append(node)
        on_read = self._on_read  # by way of `self` it would be a cycle, which holds the arrays

        def read() -> Host:
            if on_read:
                on_read()
            return download(node())

        return read

    def _form(self, like: Layout, get: Get) -> Any:
        parameters = dict(like.parameters) or None
        if isinstance(like, Numbers):
            if _dtypes.is_bfloat16(like.dtype):
                raise UnrepresentableError("Awkward has no bfloat16; use astype('float32') first")
            read, dtype = self._reader(lambda: get().node), like.dtype
            primitive = ak.types.numpytype.dtype_to_primitive(dtype)
            key = self._key(data=lambda: read().view(dtype))
            return forms.NumpyForm(primitive, parameters=parameters, form_key=key)
        if isinstance(like, List):
            content = self._form(like.content, lambda: get().content)
            if like.is_regular:
                return forms.RegularForm(content, like.size, parameters=parameters)
            key = self._key(offsets=self._reader(lambda: get().lists.offsets))
            return forms.ListOffsetForm("i64", content, parameters=parameters, form_key=key)
        if isinstance(like, Records):
            fields = [
                self._form(like.like(name), functools.partial(_field, get, name))
                for name in like.fields
            ]
            return forms.RecordForm(
                fields, None if like.is_tuple else list(like.fields), parameters=parameters
            )
        if isinstance(like, Option):
            return self._option(like, get, parameters)
        if isinstance(like, Union):
            return self._union(like, get)
        if isinstance(like, OnHost):
            return like.form if self._is_outline else self._held(get(), None)
        return forms.EmptyForm()

    def _option(self, like: Option, get: Get, parameters: Any) -> Any:
        valid, compact = (
            self._reader(lambda: get().mask()),
            functools.cache(lambda: get().compact()),
        )
        if isinstance(like.content, Numbers):
            content = self._form(like.content, lambda: get().content)
            key = self._key(mask=lambda: valid().view(np.int8))
            return forms.ByteMaskedForm("i8", content, True, parameters=parameters, form_key=key)
        if isinstance(like.content, Union):
            return self._union(like.content, compact, functools.cache(valid), parameters)
        if isinstance(like.content, OnHost):
            if self._is_outline:
                return forms.IndexedOptionForm.simplified(
                    "i64", like.content.form, parameters=parameters
                )
            return self._held(compact(), valid(), parameters)
        content = self._form(like.content, compact)
        key = self._key(index=lambda: _places(valid()))
        return forms.IndexedOptionForm("i64", content, parameters=parameters, form_key=key)

    def _union(
        self, like: Union, get: Get, valid: Callable[[], Host] | None = None, of_option: Any = None
    ) -> Any:
        """With `valid`, its members become options, as Awkward has them."""
        parts = functools.cache(lambda: _joining.split(get()))
        masks = [
            self._reader(functools.partial(_part, parts, n, 0)) for n in range(len(like.members))
        ]

        @functools.cache
        def tags() -> Host:
            present = np.argmax([mask() for mask in masks], axis=0).astype(np.int8)
            return present if not valid else np.append(present, np.int8(0))[_places(valid())]

        def places(tag: int) -> Host:
            assert valid
            return _places(valid()[tags() == tag])

        def index() -> Host:
            return np.max([_places(tags() == tag) for tag in range(len(masks))], axis=0)  # type: ignore[no-any-return]

        members = []
        for tag, member in enumerate(like.members):
            form = self._form(member, functools.partial(_part, parts, tag, 1))
            if valid:
                form = forms.IndexedOptionForm(
                    "i64", form, form_key=self._key(index=functools.partial(places, tag))
                )
            members.append(form)
        parameters = {**like.parameters, **(of_option or {})} or None
        return forms.UnionForm(
            "i8", "i64", members, parameters=parameters, form_key=self._key(tags=tags, index=index)
        )

    def _held(self, layout: OnHost, valid: Host | None, parameters: Any = None) -> Any:
        content = layout.fetch()
        if rows := layout.rows:
            content = content[self._reader(lambda: rows.index)()]
        if valid is not None:
            index = ak.index.Index64(_places(valid))
            content = ak.contents.IndexedOptionArray.simplified(
                index, content, parameters=parameters
            )
        form, _, buffers = ak.to_buffers(content, form_key=f"held{len(self.readers)}.{{id}}")
        self.readers |= {key: functools.partial(np.asarray, x) for key, x in buffers.items()}
        return form


def _field(get: Get, name: str) -> Any:
    return get().field(name)


def _part(parts: Get, number: int, which: int) -> Any:
    return parts()[number][which]


def _places(valid: Host) -> Host:
    return np.where(valid, np.cumsum(valid, dtype=INT64) - 1, -1)


def form_of(layout: Layout) -> Any:
    """It has the layout's type."""
    return _Buffers(layout, is_outline=True).form


def to_host(layout: Layout) -> Any:
    list(layout.nodes())  # a file's columns are then read side by side, and their types are final
    buffers = _Buffers(layout)
    store([*filter(None, [node() for node in buffers.nodes])], to_read=True)
    arrays = {key: read() for key, read in buffers.readers.items()}
    return ak.from_buffers(buffers.form, _extents.resolve(layout.length), arrays, highlevel=False)


def virtual(layout: Layout, on_read: Callable[[], None] | None) -> Any:
    """It asks nothing of the daemon until a buffer or an unknown length is needed."""
    buffers = _Buffers(layout, on_read)
    if (length := _shape.known(layout.length)) is not None:
        return ak.from_buffers(buffers.form, length, buffers.readers, highlevel=False)
    # Only the content of lists may have a length that is not known.
    form = forms.ListOffsetForm("i64", buffers.form, form_key="all")
    readers = buffers.readers | {
        "all-offsets": lambda: np.array([0, _extents.resolve(layout.length)])
    }
    return ak.from_buffers(form, 1, readers, highlevel=False).content
