"""Awkward arrays, and NumPy-like arrays, lists and records, that live on an arrayd daemon.

import arrayd

gpu = arrayd.connect()
jets = gpu.open("/events").Jet
central = jets.pt[abs(jets.eta) < 1]
print(central.argmax(), central.histogram(100, (0, 200)))
"""

from ._arrays._array import Array
from ._arrays._functions import cartesian, concatenate, where, zip
from ._arrays._jagged import Jagged
from ._arrays._record import Record
from ._connection import Connection, connect
from ._daemon import serve
from ._errors import (
    CancelledError,
    DeniedError,
    DisconnectedError,
    DownloadWarning,
    Error,
    HandoffError,
    InvalidError,
    LimitError,
    NotFoundError,
    OutOfMemoryError,
    OutOfRangeError,
    SkippedError,
    StorageError,
    TracingError,
    UnavailableError,
    UnknownOperationError,
    UnrepresentableError,
)
from ._numpy import _dispatch  # noqa: F401 (it registers NumPy's functions)
from ._program import program
from .hist import Histogram

__version__ = "0.1.0"

__all__ = [
    "Array",
    "CancelledError",
    "Connection",
    "DeniedError",
    "DisconnectedError",
    "DownloadWarning",
    "Error",
    "HandoffError",
    "Histogram",
    "InvalidError",
    "Jagged",
    "LimitError",
    "NotFoundError",
    "OutOfMemoryError",
    "OutOfRangeError",
    "Record",
    "SkippedError",
    "StorageError",
    "TracingError",
    "UnavailableError",
    "UnknownOperationError",
    "UnrepresentableError",
    "cartesian",
    "concatenate",
    "connect",
    "program",
    "serve",
    "where",
    "zip",
]

# Tracebacks and pickles then name a class as users do, wherever it is defined.
for _name in __all__:
    globals()[_name].__module__ = __name__
