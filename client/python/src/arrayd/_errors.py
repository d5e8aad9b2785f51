"""The exceptions, one for each of the daemon's error codes and some of the client's own."""

import re
import warnings

from . import _site


class Error(Exception):
    """The base of every exception of arrayd's own.

    `code` is the daemon's error code, and `details` holds its keys, such as `needed`.
    """

    code = "error"

    def __init__(self, message: str, details: dict[str, int] | None = None) -> None:
        super().__init__(message)
        self.details = details or {}

    def __str__(self) -> str:
        return str(self.args[0])

    def __reduce__(self) -> tuple[object, ...]:
        # Dask's tblib would otherwise call `MemoryError.__new__`, which refuses our subclass.
        return type(self), self.args, vars(self)


class UnknownOperationError(Error):
    """The daemon has no such operation."""

    code = "unknown_op"


class InvalidError(Error, ValueError):
    """An argument, a dtype, a shape or offsets are wrong."""

    code = "invalid"


class NotFoundError(Error, LookupError):
    """Nothing has that name."""

    code = "not_found"


class OutOfRangeError(Error, IndexError):
    """An index lies outside its axis or list."""

    code = "out_of_range"


class OutOfMemoryError(Error, MemoryError):
    """The daemon's memory limit, or the user's quota, would be passed."""

    code = "out_of_memory"


class LimitError(Error):
    """Another of the daemon's limits would be passed."""

    code = "limit"


class DeniedError(Error):
    """The token, the role or a certificate was refused."""

    code = "denied"


class UnavailableError(Error):
    """The daemon has lost its device, is stopping, or is not set up for the request."""

    code = "unavailable"


class StorageError(Error):
    """The daemon's state directory failed."""

    code = "io"


class SkippedError(Error):
    """The request had `chain` set, and the one before it failed."""

    code = "skipped"


class CancelledError(Error):
    """The request was stopped by `cancel`, or by the daemon's shutdown, and changed nothing."""

    code = "cancelled"


class DisconnectedError(Error, ConnectionError):
    """The daemon cannot be reached, or the connection has ended and its arrays with it."""

    code = "disconnected"


class UnrepresentableError(Error, TypeError):
    """The data has nulls, strings, deeper nesting or a dtype that arrayd lacks."""

    code = "unrepresentable"


class HandoffError(Error, BufferError):
    """Memory cannot be shared with the daemon, as over TCP or from another GPU."""

    code = "handoff"


class TracingError(Error, TypeError):
    """A program that is being traced needs a value or a length, which only a call will have."""

    code = "tracing"


class DownloadWarning(UserWarning):
    """A call that the daemon cannot run has downloaded its arrays, to run on the host."""


def warn_download(call: str, reason: str = "") -> None:
    """Blames the user's line, and names it in the text too, which may be raised or logged."""
    code, line = _site.here()
    because = f" ({reason})" if reason else ""
    text = (
        f'{call}, called in "{code.co_filename}", line {line}, cannot run on the daemon{because}; '
        "its arrays are downloaded, and it runs on the host"
    )
    warnings.warn(text, DownloadWarning, stacklevel=_site.stack_level())


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}
_KEYS = re.compile(r" \[((?:\w+=-?\d+ ?)+)\]$")


def parse(text: str, context: str = "") -> Error:
    """The exception for a reply's `code: sentence [key=value ...]`."""
    code, _, sentence = text.partition(": ")
    keys = _KEYS.search(sentence)
    pairs = (pair.split("=") for pair in keys[1].split()) if keys else ()
    error = _BY_CODE.get(code, Error)(sentence + context, {key: int(n) for key, n in pairs})
    error.code = code
    return error
