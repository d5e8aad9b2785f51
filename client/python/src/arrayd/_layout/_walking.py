"""Goes down a layout: to an axis, to its numbers, or to its records."""

from collections.abc import Callable, Sequence

from numpy.exceptions import AxisError

from . import _joining
from ._nodes import (
    NO_PARAMETERS,
    Layout,
    List,
    Numbers,
    OnHost,
    Option,
    Records,
    Union,
    Unknown,
    option,
    refusal,
    scatter,
)

Change = Callable[[Layout], Layout]


class NoFieldError(IndexError):
    pass


def position_of(axis: int, layout: Layout, outer: int = 0) -> int | None:
    """The axis counted from the outside, where `outer` lists enclose the layout.

    A negative axis has no one position in records whose fields differ in depth.
    """
    if axis >= 0:
        return axis
    least, most = layout.depths
    return outer + most + axis if least == most else None


def too_deep(axis: int, depth: int) -> AxisError:
    return AxisError(f"axis={axis} exceeds the depth of this array ({depth})")


def map_children(layout: Layout, change: Change, keep_parameters: bool = True) -> Layout:
    parameters = layout.parameters if keep_parameters else NO_PARAMETERS
    if isinstance(layout, List):
        return layout.around(change(layout.content), parameters)
    if isinstance(layout, Option):
        return option(layout.valid, change(layout.content), parameters)
    if isinstance(layout, Records):
        return layout.map(change, parameters)
    if isinstance(layout, Union):
        return _joining.map_members(layout.with_parameters(parameters), change)
    if isinstance(layout, OnHost):
        raise layout.refusal()
    return layout.with_parameters(parameters)


def map_present(layout: Layout, change: Change) -> Layout:
    """As `map_children`, for a change that could fail on the blanks under an option."""
    if isinstance(layout, Option):
        return scatter(layout.valid, change(layout.compact()), layout.parameters)
    if isinstance(layout, Union):  # its members may have rows that it lacks
        return _joining.unsplit([(mask, change(x)) for mask, x in _joining.split(layout)])
    return map_children(layout, change)


def map_numbers(layout: Layout, change: Callable[[Numbers], Layout]) -> Layout:
    """Strings stay as they are."""
    if isinstance(layout, Numbers):
        return change(layout)
    if layout.is_string:
        return layout
    return map_children(layout, lambda child: map_numbers(child, change))


def map_records(layout: Layout, change: Callable[[Records], Layout]) -> Layout:
    """The outermost ones."""
    if isinstance(layout, Records):
        return change(layout)
    return map_children(layout, lambda child: map_records(child, change))


def at_lists(
    layout: Layout,
    axis: int,
    change: Callable[[List], Layout],
    can_fail: bool = False,
    list_parameters: bool = True,
    outer: int = 0,
) -> Layout:
    """Changes the lists whose items lie along `axis`. `outer` lists enclose the layout.

    A change that `can_fail` is not shown the blanks under an option.
    """
    is_list = isinstance(layout, List)
    if isinstance(layout, List) and position_of(axis, layout, outer) == outer + 1:
        return change(layout)
    if _is_leaf(layout):
        raise too_deep(axis, outer + 1)

    def inside(child: Layout) -> Layout:
        return at_lists(child, axis, change, can_fail, list_parameters, outer + is_list)

    if is_list:
        return map_children(layout, inside, list_parameters)
    return (map_present if can_fail else map_children)(layout, inside)


def at_items(layout: Layout, axis: int, change: Change, outer: int = 0) -> Layout:
    """Changes what lies along `axis`, in each field if that is a record."""
    if position_of(axis, layout, outer) == outer:
        if isinstance(layout, OnHost):
            raise refusal(layout)
        if not isinstance(layout, Records | Union):
            return change(layout)
    elif _is_leaf(layout):
        raise too_deep(axis, outer + 1)
    outer += isinstance(layout, List)
    return map_children(layout, lambda child: at_items(child, axis, change, outer))


def _is_leaf(layout: Layout) -> bool:
    return (
        isinstance(layout, Numbers | Unknown) or isinstance(layout, Records) and not layout.fields
    )


def fields_of(layout: Layout) -> list[str]:
    """Of a union, those that all its members have."""
    element = layout.element()
    if isinstance(element, Records):
        return list(element.fields)
    if isinstance(element, Union):
        first, *others = map(fields_of, element.members)
        shared = set(first).intersection(*others)
        return [name for name in first if name in shared]
    return list(element.form.fields) if isinstance(element, OnHost) else []


def is_tuple(layout: Layout) -> bool:
    element = layout.element()
    if isinstance(element, Union):
        return all(map(is_tuple, element.members))
    if isinstance(element, OnHost):
        return bool(element.form.is_tuple)
    return isinstance(element, Records) and element.is_tuple


def field(layout: Layout, name: str) -> Layout:
    if isinstance(layout, Records):
        if name not in layout.fields:
            raise NoFieldError(f"no field {name!r} in record with {len(layout.fields)} fields")
        return layout.field(name)
    if type(layout) is List:
        return List(layout.lists, field(layout.content, name), NO_PARAMETERS, layout.is_regular)
    if isinstance(layout, Numbers | Unknown):
        raise IndexError(f"cannot take the field {name!r}: this is not an array of records")
    return map_children(layout, lambda child: field(child, name), False)


def only_fields(
    layout: Layout, names: Sequence[str], within: Sequence[str | list[str]] = ()
) -> Layout:
    """Records of these fields, from each of which `within` takes fields in turn."""
    if isinstance(layout, Numbers | Unknown):
        if isinstance(layout, Unknown) and not names:
            return layout
        raise IndexError(f"cannot take the fields {names}: this is not an array of records")
    if not isinstance(layout, Records):
        return map_children(layout, lambda child: only_fields(child, names, within), False)
    for name in names:
        if name not in layout.fields:
            field(layout, name)
    if len(set(names)) < len(names):
        raise refusal(layout)
    chosen = [layout.fields[name] for name in names]
    if within:
        chosen = [through_fields(layout.field(name), within) for name in names]
    kept = map(str, range(len(names))) if layout.is_tuple else names
    return layout.of(dict(zip(kept, chosen, strict=True)), NO_PARAMETERS)


def through_fields(layout: Layout, path: Sequence[str | list[str]]) -> Layout:
    for place, step in enumerate(path):
        if not isinstance(step, str):
            return only_fields(layout, step, path[place + 1 :])
        layout = field(layout, step)
    return layout
