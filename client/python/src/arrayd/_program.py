"""`@program`, which traces a function once and then calls it on the daemon with one request."""

import copy
import functools
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from . import _site
from ._arrays import _upload
from ._arrays._arguments import Flat, StandIns, host_array, is_host_array, map_items
from ._arrays._array import Array
from ._arrays._results import Results
from ._graph._memory import limit_depth, upload
from ._graph._session import Session, Unattached
from ._graph._stored import Call, StoredProgram
from ._graph._trace import Trace, current
from ._layout._nodes import Wrapper

P = ParamSpec("P")
R = TypeVar("R")

_MAX_PROGRAMS = 256


def program(function: Callable[P, R]) -> Callable[P, R]:
    """Makes a function of arrays into a program on the daemon, so that a call is one request.

    The function runs only once for each connection and signature: the dtypes, ranks and structure
    of its arguments. It is given stand-ins, whose values and lengths it
    cannot read. Host arrays, ints and floats are sent with each call; other values, such as bools
    and strings, are part of the signature. What it closes over is fixed when it is traced.
    """
    if not callable(function):
        raise TypeError(f"program takes a function, not a {type(function).__name__}")
    return cast(Callable[P, R], Program(function))


class _Traced:
    """A function's program for one signature."""

    def __init__(
        self, function: Callable[..., Any], session: Session, flat: Flat, given: tuple[Any, Any]
    ) -> None:
        trace = Trace()
        stand_ins = StandIns(session, trace)
        try:
            current.trace, current.session = trace, session
            arguments, keywords = map_items(stand_ins.of, given[0]), stand_ins.of(given[1])
            results = Results(session, len(flat.values), stand_ins)
            self._make = results.maker(function(*arguments, **keywords))
            self._shared, self.guards = results.shared, trace.guards
            session.channel.check_open()
            self._program = None
            if results.nodes:
                self._program = StoredProgram(session, trace, results.nodes)
                results.names += self._program.outputs
        finally:
            current.trace = current.session = None
            stand_ins.wrappers.clear()  # which would be a cycle that holds the arguments
            trace.is_over, trace.assertions, trace.checked = True, [], set()

    def fits(self, values: list[Any]) -> bool:
        return all(guard(values) for guard in self.guards)

    def call(self, session: Session, values: list[Any]) -> Any:
        call = self._program and Call(session, self._program, values, _site.here(3))
        parts = [*values, call]
        for make in self._shared:
            parts.append(make(parts))
        result = self._make(parts)
        if call and call.depth > 1:
            del parts
            for node in call.live_outputs().values():
                limit_depth(node)
        return result


class _Programs:
    """One function's on one connection. The oldest go, since signatures may have no end."""

    def __init__(self, end: object) -> None:
        self.by_signature: dict[object, tuple[_Traced, ...]] = {}
        self._end = end

    def add(self, signature: object, traced: _Traced) -> None:
        kept = self.by_signature
        kept[signature] = (*kept.get(signature, ()), traced)
        if sum(map(len, kept.values())) > _MAX_PROGRAMS:
            oldest = next(iter(kept))
            kept[oldest] = kept[oldest][1:]
            if not kept[oldest]:
                del kept[oldest]


class _Cache:
    """The programs lie with their sessions, and end with the session or with this object."""

    def __init__(self) -> None:
        self._key = object()
        self._sessions: dict[object, weakref.ref[Session]] = {}  # if no argument tells
        self._lock = threading.RLock()

    def call(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        if session := current.session:
            inlined = functools.partial(_as_traced_argument, session)
            return function(*map(inlined, arguments), **map_items(inlined, keywords))
        flat = Flat(arguments, keywords)
        signature, values = tuple(flat.signature), flat.values
        session = flat.session or self._session_for(signature)
        traced = session and self._find(session, signature, values)
        if not session or not traced:
            session, traced = self._trace(function, flat, signature, (arguments, keywords))
        for place in flat.to_upload:
            values[place] = upload(session, values[place], "the argument")
        return traced.call(session, values)

    def _find(self, session: Session, signature: object, values: list[Any]) -> _Traced | None:
        if programs := session.programs.get(self._key):
            for traced in programs.by_signature.get(signature, ()):
                if not traced.guards or traced.fits(values):
                    return traced  # type: ignore[no-any-return]
        return None

    def _session_for(self, signature: object) -> Session | None:
        reference = self._sessions.get(signature)
        session = reference and reference()
        return session if session and not session.channel.closed else None

    def _trace(
        self, function: Callable[..., Any], flat: Flat, signature: object, given: tuple[Any, Any]
    ) -> tuple[Session, _Traced]:
        with self._lock:  # so that threads trace it once between them
            session = flat.session or self._session_for(signature)
            if session and (found := self._find(session, signature, flat.values)):
                return session, found
            session = session or Unattached(_upload.asarray)
            traced = _Traced(function, session, flat, given)
            if not flat.session:
                self._sessions[signature] = session.itself
                if len(self._sessions) > _MAX_PROGRAMS:
                    del self._sessions[next(iter(self._sessions))]
            programs = session.programs
            if self._key not in programs:
                # The callback is C, which cannot swallow Ctrl-C, and is kept by what it removes.
                end = weakref.ref(self, functools.partial(programs.pop, self._key))
                programs[self._key] = _Programs(end)
            programs[self._key].add(signature, traced)
            return session.itself() or session, traced


def _as_traced_argument(session: Session, value: Any) -> Any:
    """What a function would be given if it were traced itself, apart from numbers."""
    if isinstance(value, Array | Wrapper):
        return copy.copy(value)
    if is_host_array(value):
        return _upload.asarray(session, host_array(value))
    return map_items(functools.partial(_as_traced_argument, session), value)


class Program:
    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._cache = _Cache()
        self._by_instance: dict[int, tuple[_Cache, object]] = {}

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        return self._cache.call(self._function, arguments, keywords)

    def __get__(self, instance: object, _: object = None) -> Any:
        """A method is traced for each instance, which it closes over."""
        if instance is None:
            return self
        key = id(instance)
        if key not in self._by_instance:
            end = weakref.ref(instance, functools.partial(self._by_instance.pop, key))
            self._by_instance.setdefault(key, (_Cache(), end))
        cache, method = self._by_instance[key][0], functools.partial(self._function, instance)
        return lambda *arguments, **keywords: cache.call(method, arguments, keywords)

    def __reduce__(self) -> Any:
        """By its name if another process can import it, as a function would be."""
        name: str = getattr(self, "__qualname__", "")
        is_global = getattr(sys.modules.get(self.__module__), name, None) is self
        return name if is_global and self.__module__ != "__main__" else (program, (self._function,))

    def __repr__(self) -> str:
        return f"<arrayd program {getattr(self, '__qualname__', self._function)}>"
