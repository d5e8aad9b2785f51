"""Awkward's own arrays and functions, on the daemon. Importing this imports Awkward."""

from . import _combining, _functions, _libraries, _numpy, _reducers, _slices, _ufuncs, _values  # noqa: F401 (they register)
from ._array import DaemonArray, wrap
from ._calls import dispatch, from_any, to_host

__all__ = ["DaemonArray", "dispatch", "from_any", "to_host", "wrap"]
