"""NumPy's functions. Those that Awkward lacks work on regular arrays, as they do in Awkward."""

from typing import Any

import numpy as np
from awkward._connect.numpy import implemented

from .._arrays._array import Array
from .._arrays._column import Column
from .._arrays._elementwise import FUNCTIONS, refuse_product
from .._errors import Error
from .._graph import _axes, _extents
from .._graph._memory import download
from .._layout import _structure
from .._layout._nodes import Layout, List, Numbers, Option, Unsupported, refusal
from ._array import HANDLERS, OnDaemon
from ._calls import Call, in_awkward, layout_of, map_arguments

# Their results are not masked arrays, so an option in which nothing is missing changes nothing.
_UNMASKED = (np.searchsorted, np.digitize, np.histogram, np.bincount, np.isin, np.interp)


def has(function: Any) -> bool:
    """Awkward's arrays never change, and matrix products are not the daemon's."""
    is_refused = function is np.put_along_axis or FUNCTIONS.get(function) is refuse_product
    return function in FUNCTIONS and function not in implemented and not is_refused


def rectangular(layout: Layout, takes_options: bool = False) -> Array:
    sizes, length = [], layout.length
    while not isinstance(layout, Numbers) or layout.is_time:
        if isinstance(layout, List) and not layout.is_string:
            sizes.append(_structure.to_regular(layout).size)
        elif not isinstance(layout, Option) or not takes_options:
            raise refusal(layout)
        elif layout.valid and not download(_axes.reduce(layout.valid, "all")):
            raise Unsupported("for missing values")
        layout = layout.content
    return Array(_extents.reshape(layout.node, (length, *sizes)) if sizes else layout.node)


def _array_function(function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if own := implemented.get(function):
        return own(*arguments, **options)
    given: list[Any] = []
    map_arguments(given.append, (arguments, options))
    call, reason = Call(given), ""

    def flat(value: Any) -> Any:
        return (
            rectangular(value._on_daemon, function in _UNMASKED)
            if isinstance(value, OnDaemon)
            else value
        )

    def lift(value: Any) -> Any:
        if not isinstance(value, Column | np.ndarray):
            return value
        if isinstance(value, Array) and not value.ndim:
            return value if value._node.trace else value.to_numpy()[()]
        return call.array(layout_of(call.session, value))

    if has(function):
        try:
            result = FUNCTIONS[function](
                *map_arguments(flat, arguments), **map_arguments(flat, options)
            )
            return map_arguments(lift, result)
        except Unsupported as refused:
            reason = str(refused)
        except TypeError as error:
            if isinstance(error, Error) and error.code == "tracing":
                raise
            reason = "with these arguments"
    return in_awkward(call, f"numpy.{function.__name__}", reason, function, arguments, options)


HANDLERS["array_function"] = _array_function
