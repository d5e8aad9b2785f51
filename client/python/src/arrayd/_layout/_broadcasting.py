"""Goes down several layouts in step, by Awkward's rules of broadcasting."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._dtypes import FLOAT64
from .._errors import InvalidError
from .._graph import _axes, _extents, _shape
from .._graph._lists import Lists
from .._graph._rows import Rows, of_span
from .._graph._shape import Extent
from . import _joining
from ._nodes import (
    Layout,
    List,
    OnHost,
    Option,
    Parameters,
    Records,
    Union,
    Unknown,
    both,
    common,
    into,
    option,
    regular,
    scatter,
)

Outputs = Sequence[Layout]


class Single(NamedTuple):
    """One row that is not broadcast, and so reaches the action at whatever level that acts."""

    row: Layout

    def repeated(self, length: Extent) -> Layout:
        return _joining.repeated(self.row, length)


def _unequal(a: object, b: object) -> InvalidError:
    return InvalidError(f"cannot broadcast an array of length {a} with one of length {b}")


def _is_list(value: object) -> bool:
    return isinstance(value, List) and not value.is_string


def _shared_lists(inputs: Sequence[Any]) -> Lists | None:
    """The usual case, in which nothing need be compared: all are the very same plain lists."""
    first = inputs[0]
    for x in inputs:
        if type(x) is not List or x.is_regular or x.parameters:
            return None
        if x.lists.serial != first.lists.serial:
            return None
    return first.lists  # type: ignore[no-any-return]


def _emptied(layout: Layout) -> Layout:
    return layout if layout.length == 0 else layout.take(of_span(layout.session, range(0)))


@dataclasses.dataclass
class Broadcast:
    """`action` is given the inputs at each level, and their depth from 1. It returns the outputs,
    or None to go further down. Inputs that are not layouts pass as they are."""

    action: Callable[[Sequence[Any], int], Outputs | None]
    name: str
    into_records: bool = True
    from_right: bool = True  # as NumPy does, where all is regular
    from_left: bool = True
    one_to_one: bool = False  # each output has its input's parameters, not the common ones

    def __call__(self, inputs: Sequence[Any]) -> Outputs:
        inputs = self._with_equal_depths(inputs, is_outermost=True)
        layouts = [x for x in inputs if isinstance(x, Layout)]
        length = layouts[0].length
        if any(x.length is not length for x in layouts):
            inputs = self._with_equal_lengths(inputs, layouts)
        return self._step(inputs, 1)

    def _with_equal_lengths(self, inputs: Sequence[Any], layouts: list[Layout]) -> list[Any]:
        session = layouts[0].session
        lengths: set[Extent] = {
            x.length if (n := _shape.known(x.length)) is None else n for x in layouts
        } - {1}
        if len(lengths) > 1 and not _shape.trace_of(*lengths):
            lengths = {n for n in map(_extents.resolve, lengths) if n != 1}
        if 0 in lengths:  # in Awkward this broadcasts with any other
            return [_emptied(x) if isinstance(x, Layout) else x for x in inputs]
        length, *others = lengths or [1]
        for other in others:
            _extents.check_equal(session, length, other, _unequal)
        if length == 1 or not any(_shape.known(x.length) == 1 for x in layouts):
            return list(inputs)
        return [
            _joining.repeated(x, length)
            if isinstance(x, Layout) and _shape.known(x.length) == 1
            else x
            for x in inputs
        ]

    def _with_equal_depths(
        self, inputs: Sequence[Any], is_outermost: bool = False
    ) -> Sequence[Any]:
        """Adds axes of one item in front of those that have fewer, if all are regular."""
        if not self.from_right or not (is_outermost or List in map(type, inputs)):
            return inputs
        most = -1
        for x in inputs:
            if isinstance(x, Layout):
                if not x.is_rectangular:
                    return inputs
                most = max(most, x.depth)

        def deepened(x: Any) -> Any:
            while isinstance(x, Layout) and 0 < x.depth < most:
                x = (
                    regular(x, 1, _extents.resolve(x.length))
                    if is_outermost
                    else regular(x, x.length, 1)
                )
            return x

        return [*map(deepened, inputs)]

    def _step(self, inputs: Sequence[Any], depth: int) -> Outputs:
        if (outputs := self.action(inputs, depth)) is not None:
            return outputs
        if lists := _shared_lists(inputs):
            contents = self._with_equal_depths([x.content for x in inputs])
            return [List(lists, x) for x in self._step(contents, depth + 1)]
        kinds = {type(x) for x in inputs}
        if OnHost in kinds:
            raise next(x for x in inputs if isinstance(x, OnHost)).refusal()
        if Unknown in kinds:
            typed = [x.as_numbers(FLOAT64) if isinstance(x, Unknown) else x for x in inputs]
            return self._step(typed, depth)
        if Union in kinds:
            return self._unions(inputs, depth)
        if Option in kinds:
            return self._options(inputs, depth)
        if any(map(_is_list, inputs)):
            return self._lists(inputs, depth)
        if Records in kinds and self.into_records:
            return self._records(inputs, depth)
        what = "records" if Records in kinds else "these types"
        raise ValueError(f"cannot broadcast {what} in {self.name}")

    def _parameters(self, inputs: Sequence[Any], kind: type, count: int) -> list[Parameters]:
        if self.one_to_one and count == len(inputs):
            return [x.parameters if isinstance(x, kind) else {} for x in inputs]  # type: ignore[attr-defined]
        return [common([x.parameters for x in inputs if isinstance(x, kind)])] * count  # type: ignore[attr-defined]

    def _options(self, inputs: Sequence[Any], depth: int) -> Outputs:
        valid = functools.reduce(both, [x.valid for x in inputs if isinstance(x, Option)])
        contents = [x.content if isinstance(x, Option) else x for x in inputs]
        wrap: Callable[..., Layout] = option
        # Lists under a missing item need not match, so then only the others go down.
        if valid and any(isinstance(x, Layout) and x.depths != (1, 1) for x in contents):
            rows, wrap = Rows(_axes.nonzero(valid)), scatter
            contents = [
                x.compact() if isinstance(x, Option) and x.valid is valid
                else content.take(rows) if isinstance(content, Layout)
                else content
                for x, content in zip(inputs, contents, strict=True)
            ]  # fmt: skip
        outputs = self._step(self._with_equal_depths(contents), depth)
        parameters = self._parameters(inputs, Layout, len(outputs))
        return [wrap(valid, x, p) for x, p in zip(outputs, parameters, strict=True)]

    def _unions(self, inputs: Sequence[Any], depth: int) -> Outputs:
        union = next(x for x in inputs if isinstance(x, Union))
        masks, results = [], []
        for mask, member in _joining.split(union):
            rows = Rows(_axes.nonzero(mask))
            own = [
                member if x is union else x.take(rows) if isinstance(x, Layout) else x
                for x in inputs
            ]
            masks.append(mask)
            step = self._unions if any(isinstance(x, Union) for x in own) else self._step
            results.append(step(self._with_equal_depths(own), depth))
        return [
            _joining.unsplit(list(zip(masks, parts, strict=True)))
            for parts in zip(*results, strict=True)
        ]

    def _lists(self, inputs: Sequence[Any], depth: int) -> Outputs:
        given = [x for x in inputs if _is_list(x)]
        leader = next((x for x in given if not x.is_regular), None)
        is_regular = not leader
        leader = leader or min(given, key=lambda x: (x.size == 1, x.size))
        lists, contents = leader.lists, []
        for x in inputs:
            if not isinstance(x, Layout):
                contents.append(x)
            elif not (isinstance(x, List) and _is_list(x)):
                if is_regular and lists.size != 1 or not is_regular and not self.from_left:
                    self._check_length(x, lists.total)
                    contents.append(x)
                else:
                    contents.append(into(lists, x))
            elif x.is_regular and x.size == 1:
                contents.append(into(lists, x.content))
            elif x.lists.size is not None and x.lists.size == lists.size:
                contents.append(x.content)
            elif is_regular and not lists.size:
                contents.append(_emptied(x.content))
            elif is_regular:
                raise ValueError(
                    f"cannot broadcast lists of size {x.size} with lists of size {lists.size} in {self.name}"
                )
            else:
                lists.check_equal(x.lists)
                contents.append(x.content)
        outputs = self._step(self._with_equal_depths(contents), depth + 1)
        listed = [x if _is_list(x) else None for x in inputs]
        parameters = self._parameters(listed, List, len(outputs))
        return [List(lists, x, p, is_regular) for x, p in zip(outputs, parameters, strict=True)]

    def _check_length(self, layout: Layout, length: Extent) -> None:
        _extents.check_equal(layout.session, layout.length, length, _unequal)

    def _records(self, inputs: Sequence[Any], depth: int) -> Outputs:
        first, *others = [x for x in inputs if isinstance(x, Records)]
        for other in others:
            if other.is_tuple != first.is_tuple:
                raise TypeError(f"cannot broadcast tuples with records in {self.name}")
            if other.fields.keys() != first.fields.keys():
                raise ValueError(f"cannot broadcast records whose fields differ in {self.name}")
        results = {
            name: self._step(
                self._with_equal_depths(
                    [x.field(name) if isinstance(x, Records) else x for x in inputs]
                ),
                depth,
            )
            for name in first.fields
        }
        count = max(map(len, results.values()), default=1)
        return [
            first.of({name: outputs[n] for name, outputs in results.items()}, parameters)
            for n, parameters in enumerate(self._parameters(inputs, Records, count))
        ]
