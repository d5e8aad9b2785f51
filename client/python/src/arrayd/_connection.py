"""The connection, from which all arrays come."""

import contextlib
import operator
import os
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Self, overload

import numpy as np
from numpy.typing import DTypeLike

from . import _call, _dtypes, _interop, _names
from ._algorithms import _random
from ._arrays import _upload
from ._arrays._array import Array
from ._arrays._jagged import Jagged
from ._arrays._record import Record
from ._dtypes import Host
from ._errors import DisconnectedError, Error, InvalidError, SkippedError, UnknownOperationError
from ._extras import need
from ._graph import _axes
from ._graph._session import Session
from ._handoff._import import Importer
from ._wire import _connect
from ._wire._channel import Channel
from ._wire._connect import FilePath, TlsFiles
from .files import _read
from .files._locations import Paths

_CANCEL_TIMEOUT = 2


def connect(
    address: str | None = None,
    *,
    token: str | None = None,
    token_file: FilePath | None = None,
    tls_ca: FilePath | None = None,
    client_cert: FilePath | None = None,
    client_key: FilePath | None = None,
    timeout: float | None = None,
    progress: bool | None = None,
) -> "Connection":
    """Connects to `unix:PATH`, `tcp:HOST:PORT` or `tls:HOST:PORT`.

    What is not given comes from the variables `ARRAYD_CONNECT`, `ARRAYD_TOKEN`,
    `ARRAYD_TOKEN_FILE`, `ARRAYD_TLS_CA`, `ARRAYD_CLIENT_CERT` and `ARRAYD_CLIENT_KEY`.

    `timeout` is how many seconds the daemon may be silent before `TimeoutError`. `progress` forces
    or forbids a bar for large transfers; by default, tqdm shows one on a terminal if they are slow.
    """
    if progress:
        need("tqdm", "progress")
    address = address or os.environ.get("ARRAYD_CONNECT") or _connect.default_address()
    token = _connect.find_token(token, token_file)
    secret = bool(token) and os.environ.get("ARRAYD_TOKEN_IN_CLEAR") != "1"
    tls = TlsFiles(tls_ca, client_cert, client_key).or_environment()
    open_socket = partial(_connect.open_socket, address, tls, secret)
    channel = Channel(open_socket(timeout), address, timeout)
    try:
        hello = channel.call("hello", {"token": token})
        channel.send_cancel = partial(_cancel, open_socket, address, token, hello)
        return Connection(Session(_upload.asarray).attach(channel, progress), hello)
    except BaseException:
        channel.close()
        raise


def _cancel(
    open_socket: Callable[[float], socket.socket],
    address: str,
    token: str | None,
    hello: dict[str, Any],
) -> None:
    """Over a second connection, since the first is busy."""
    if "client" not in hello:
        raise UnknownOperationError(f"the daemon at {address} is too old to cancel")
    with contextlib.closing(
        Channel(open_socket(_CANCEL_TIMEOUT), address, _CANCEL_TIMEOUT)
    ) as second:
        # Another daemon would have given the same id to someone else.
        if second.call("hello", {"token": token}).get("instance") != hello["instance"]:
            raise DisconnectedError(f"another daemon answers at {address} now")
        second.call("cancel", {"client": hello["client"]})


class Connection:
    """A connection to a daemon. Threads may share it; its arrays end when it is closed."""

    def __init__(self, session: Session, hello: dict[str, Any]) -> None:
        self._session, session.hello = session, hello
        self._importer = Importer(session)
        self.address: str = session.channel.address
        self.backend: str = hello["backend"]
        self.device: str = hello["device"]
        self.id: int | None = hello.get("client")  # as `clients` and `cancel` know it
        self._last_call_failed = False
        self._on_close: Callable[[], object] = lambda: None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        if KeyboardInterrupt in raised:  # they may be the very work that was to stop
            self._session.histograms = {}
        self.close()

    def __repr__(self) -> str:
        state = "closed" if self.closed else f"{self.backend}, {self.device}"
        return f"<arrayd.Connection to {self.address} ({state})>"

    @property
    def closed(self) -> bool:
        """Whether it has been closed, or found to be lost."""
        return self._session.channel.closed

    def close(self) -> None:
        """Histograms that have not been read are filled first, and stay usable."""
        session = self._session
        try:
            with contextlib.suppress(TimeoutError):
                for reference in list(session.histograms.values()):
                    with contextlib.suppress(Error):
                        if histogram := reference():
                            histogram._read()
        finally:
            session.channel.close()
            session.transfers.close()
            self._on_close()

    def cancel(self) -> None:
        """Stops the work that has been sent. Any thread may call it, while others wait.

        Those then raise `CancelledError`. What was stopped is computed again if it is read later.
        """
        self._session.channel.cancel()

    @overload
    def asarray(self, data: Host | Array, dtype: DTypeLike | None = None) -> Array: ...
    @overload
    def asarray(self, data: Mapping[str, Any], dtype: DTypeLike | None = None) -> Record: ...
    @overload
    def asarray(self, data: Any, dtype: DTypeLike | None = None) -> Any: ...

    def asarray(self, data: Any, dtype: DTypeLike | None = None) -> Any:
        """Uploads NumPy, Awkward or PyArrow data, a dict of those, or Python lists.

        The result is an `Array`, a `Jagged` or a `Record`. `data` may be changed afterwards.
        """
        held = None if dtype is None else _dtypes.checked(dtype, "the result")
        return _upload.asarray(self._session, data, held)

    def awkward(self, data: Any) -> Any:
        """Uploads any `awkward.Array`, and gives one whose functions run on the daemon.

        It also takes what `awkward.Array` does, and this package's other classes. Columns that are
        virtual are read and uploaded when they are first used.
        """
        return _interop.to_daemon(self._session, data)

    def read(
        self,
        paths: Paths,
        columns: Sequence[str] | None = None,
        entries: slice | None = None,
        tree: str | None = None,
        **options: Any,
    ) -> Any:
        """An `ak.Array` of a file, a list of files, a glob, a folder or a URL.

        Each column is read and uploaded when it is first used. `columns` are names or wildcards,
        `entries` is a slice of the rows, and `tree` is a ROOT file's. The other options are those
        of `arrayd.files.load`, from `format` and `exclude` to the ones for CSV.
        """
        wrap = _interop.wrapper()
        return wrap(
            _read.read(self._session, paths, entries, columns=columns, tree=tree, **options)
        )

    def iterate(
        self,
        paths: Paths,
        columns: Sequence[str] | None = None,
        entries: slice | None = None,
        tree: str | None = None,
        *,
        step_size: int | str | None = None,
        **options: Any,
    ) -> Iterator[Any]:
        """As `read`, but in chunks, each of which is decoded while the one before is analysed.

        `step_size` is a number of rows, or a size such as "200 MB" for all the chosen columns. By
        default it is an eighth of the daemon's memory, up to 512 MiB. No chunk spans two files.
        """
        wrap, options = _interop.wrapper(), options | {"columns": columns, "tree": tree}
        return map(wrap, _read.iterate(self._session, paths, entries, step_size, **options))

    def from_dlpack(self, tensor: Any) -> Array:
        """Copies a tensor of PyTorch, CuPy, JAX or NumPy, after the work that is queued on it.

        One that is on the daemon's GPU never leaves it. `tensor` may be changed afterwards.
        """
        if isinstance(tensor, Array) and self._session.matches(tensor._session):
            return tensor.copy()
        return Array(self._importer.bring(tensor))

    def jagged(self, offsets: Any, content: Any) -> Jagged:
        """Lists, of which list `i` is `content[offsets[i]:offsets[i + 1]]`."""
        return _upload.jagged(self._session, offsets, content)

    def full(self, shape: int | Sequence[int], value: Any, dtype: DTypeLike | None = None) -> Array:
        if isinstance(value, Array) and not value.ndim:
            like = self.zeros(shape, bool)._node
            return Array(
                _axes.spread(value.astype(value.dtype if dtype is None else dtype)._node, like)
            )
        held = _dtypes.checked(np.asarray(value).dtype if dtype is None else dtype)
        return Array(_axes.full(self._session, _checked_shape(shape), value, held))

    def zeros(self, shape: int | Sequence[int], dtype: DTypeLike = float) -> Array:
        return self.full(shape, 0, dtype)

    def ones(self, shape: int | Sequence[int], dtype: DTypeLike = float) -> Array:
        return self.full(shape, 1, dtype)

    def arange(
        self, start: int, stop: int | None = None, step: int = 1, dtype: DTypeLike = int
    ) -> Array:
        """Of integer bounds."""
        span = range(0, start, step) if stop is None else range(start, stop, step)
        np.array([*span[:1], *span[-1:]], dtype)  # NumPy refuses what the dtype cannot hold
        if span and max(span[0], span[-1]) > np.iinfo(np.int64).max and min(span[0], span[-1]) >= 0:
            steps = Array(_axes.arange(self._session, range(len(span)))).astype(np.uint64)
            return (steps * (span.step % (1 << 64)) + span.start).astype(dtype)
        return Array(_axes.arange(self._session, span)).astype(dtype)

    def random(self, shape: int | Sequence[int], dtype: DTypeLike = float, *, seed: int) -> Array:
        """Uniform floats in [0, 1), or integers of any value; alike on every back end.

        A 16-bit float is the float32 value rounded, and so may be 1.
        """
        held, extents = _dtypes.checked(dtype), _checked_shape(shape)
        return Array(_random.uniform(self._session, extents, held, operator.index(seed)))

    def normal(self, shape: int | Sequence[int], dtype: DTypeLike = float, *, seed: int) -> Array:
        """Floats with a mean of 0 and a variance of 1. Back ends may differ in the last bits."""
        held, extents = _dtypes.checked(dtype), _checked_shape(shape)
        if not _dtypes.is_float(held):
            raise TypeError(f"normal random numbers are floats, not {held}")
        return Array(_random.normal(self._session, extents, held, operator.index(seed)))

    def publish(self, name: str, data: Any, *, replace: bool = False) -> None:
        """Gives `data` a shared name, such as "/events", which outlives this connection.

        All its parts change at one instant. If the name has parts that `data` lacks, such as other
        fields, that is an error; under `replace` they are freed just afterwards.
        """
        _names.publish(self._session, name, data, replace)

    def open(self, name: str, *, hold: bool = True) -> Any:
        """What was published as `name`, without a copy.

        That is an `Array`, a `Jagged` or a `Record`, with fields in the order of their names, or an
        `awkward.Array` on the daemon if those cannot hold its type.

        It keeps its value whatever becomes of the name, and counts against the user's quota.
        Without `hold` it does neither: then it shows each `update`, and nobody may replace it
        while it is in use.
        """
        return _names.open(self._session, name, hold)

    def update(self, name: str, key: Any, value: Any, *, op: str = "set") -> None:
        """Does `x[key] = value` to a shared array, in place and at one instant.

        With `op` "add", "subtract", "min" or "max" it is `numpy.add.at(x, key, value)` and so on.
        Updates from several processes take turns, so none is lost. The array is copied only if
        something still holds its old value, as `open` does without `hold=False`.
        """
        _names.update(self._session, name, key, value, op)

    def unpublish(self, name: str) -> int:
        """Frees a shared name and all its parts, and returns how many arrays those were."""
        return _names.free(self._session, name)

    def names(self, prefix: str = "/") -> list[str]:
        """The shared arrays whose names start with `prefix`."""
        found = (entry["name"] for entry in _names.listing(self._session, prefix))
        return [name for name in found if name.startswith("/")]

    def stats(self) -> dict[str, Any]:
        return dict(self.call("stats"))

    def call(self, operation: str, /, **arguments: Any) -> Any:
        """Runs any operation of the protocol, and returns its reply.

        An array argument is an `Array`, a NumPy array or a name. Literals return as NumPy arrays.
        An `Array` that the operation writes, rebinds or frees changes alone: its copies do not.
        """
        # The daemon would look at the request before this one, which may be the client's own.
        if arguments.pop("chain", None) and self._last_call_failed:
            raise SkippedError("chain is set, and the call before did not succeed")
        self._last_call_failed = True
        reply = _call.call(self._session, operation, arguments)
        self._last_call_failed = False
        return reply


def _checked_shape(shape: int | Sequence[int]) -> tuple[int, ...]:
    extents = _axes.extents(shape)
    if min(extents, default=0) < 0:
        raise InvalidError(f"the shape {extents} has a negative extent")
    return extents
