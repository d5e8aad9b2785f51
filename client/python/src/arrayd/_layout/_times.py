"""Dates and times, which the daemon holds as int64 counts of their unit."""

from typing import Any

import numpy as np

from .._dtypes import FLOAT64, INT64, DType
from .._graph import _terms
from .._graph._expressions import apply, cast, where
from .._graph._node import Node
from .._graph._session import Session
from ._nodes import Constant, Numbers, Unsupported

NOT_A_TIME = np.iinfo(INT64).min

_ORDERS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal)
_ON_COUNTS = (np.add, np.subtract, np.negative, np.positive, np.absolute, np.minimum, np.maximum)


def scalar(session: Session, value: Any) -> Constant:
    """Of NumPy's datetime64 or timedelta64."""
    return Constant(_terms.number(session, value.view(INT64), INT64), 1, dtype=value.dtype)


def convert(times: Numbers, dtype: DType, is_operand: bool = False) -> Node:
    """The counts in the unit of `dtype`. As an operand, a constant stays a single number."""
    counts = times.operand if is_operand else times.node
    if not times.is_time or times.dtype == dtype:
        return cast(counts, INT64)
    units = [np.datetime_data(x) for x in (times.dtype, dtype)]
    if units[0] == units[1] or "generic" in (units[0][0], units[1][0]):
        return counts
    if counts.number is not None:
        moment = np.int64(counts.number).view(times.dtype).astype(dtype)
        return _terms.number(counts.session, moment.view(INT64), INT64)
    if len({unit in ("Y", "M") for unit, _ in units}) > 1:
        raise Unsupported("months and years have no fixed length")
    spans = [np.dtype(f"m8[{step}{unit}]") for unit, step in units]
    old, new = (int(np.ones((), x).astype(np.result_type(*spans)).view(INT64)) for x in spans)
    scaled = counts if old == 1 else apply(np.multiply, counts, old)
    scaled = scaled if new == 1 else apply(np.floor_divide, scaled, new)
    return where(apply(np.equal, counts, NOT_A_TIME), counts, scaled)


def compute(ufunc: np.ufunc, operands: list[Numbers]) -> tuple[Node, DType]:
    """A ufunc of which some operand is a time."""
    *inputs, output = ufunc.resolve_dtypes((*[x.dtype for x in operands], *[None] * ufunc.nout))
    if any(dtype.kind == "f" for dtype in inputs) or ufunc.nout > 1:
        raise Unsupported("for times and floats together")
    counts = [convert(x, dtype, True) for x, dtype in zip(operands, inputs, strict=True)]
    missing = [
        apply(np.equal, n, NOT_A_TIME)
        for n, t in zip(counts, inputs, strict=True)
        if t.kind in "mM"
    ]
    any_missing = missing[0] if len(missing) == 1 else apply(np.bitwise_or, *missing)
    if ufunc in (np.isnat, np.isnan):
        return any_missing, output
    if ufunc in _ORDERS or ufunc is np.not_equal:
        return where(any_missing, ufunc is np.not_equal, apply(ufunc, *counts)), output
    if ufunc in _ON_COUNTS or ufunc is np.multiply:
        return where(any_missing, NOT_A_TIME, apply(ufunc, *counts)), output
    if ufunc is np.divide and output == FLOAT64:
        return where(any_missing, np.nan, apply(ufunc, *counts)), output
    if ufunc is np.floor_divide and output == INT64:
        return where(any_missing, 0, apply(ufunc, *counts)), output
    raise Unsupported("for dates and times")
