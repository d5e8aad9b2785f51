"""Finds the daemon's program, and runs it for as long as this process wants it."""

import contextlib
import importlib
import json
import logging
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from ._connection import Connection, connect
from ._errors import InvalidError, UnavailableError
from ._wire._connect import FilePath

_EXIT_USAGE = 2
_LONGEST_FOLDER = 80  # a socket's whole path has at most 107 bytes
_POLL_SECONDS = 0.005
_LAST_LINES_SECONDS = 1
_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING}

_log = logging.getLogger("arrayd.daemon")


def serve(
    *,
    token: str | None = None,
    token_file: FilePath | None = None,
    timeout: float | None = None,
    progress: bool | None = None,
    **flags: Any,
) -> Connection:
    """Starts a private daemon, and connects to it. It stops with the connection or this process.

    The other keywords are the daemon's flags, as in `serve(backend="cuda", memory_limit="8GiB")`.
    `True` sets a switch, and a list repeats a flag. Its log goes to the logger "arrayd.daemon".
    """
    if "log_format" in flags:
        raise InvalidError("serve takes no log_format; its log goes to the logger arrayd.daemon")
    daemon = _PrivateDaemon(_arguments(flags))
    try:
        daemon.await_listening()
        connection = connect(
            daemon.address, token=token, token_file=token_file, timeout=timeout, progress=progress
        )
        # Arrays keep the channel, and may outlive the Connection.
        connection._on_close = weakref.finalize(connection._session.channel, daemon.stop)
    except BaseException:
        daemon.stop()
        raise
    return connection


def become_daemon(arguments: Sequence[str]) -> NoReturn:
    program, environment = _find_program()
    os.execve(program, ["arrayd", *arguments], environment)


def _find_program() -> tuple[FilePath, dict[str, str]]:
    """The program, and the variables to run it with."""
    try:
        wheel = importlib.import_module("arrayd_server")
    except ModuleNotFoundError:
        if program := shutil.which("arrayd"):
            return program, dict(os.environ)
        raise UnavailableError(
            "the daemon is not installed; install the wheel arrayd-server, "
            "or put the program arrayd on the PATH"
        ) from None
    return wheel.PROGRAM, wheel.environment()


def _arguments(flags: Mapping[str, Any]) -> list[str]:
    arguments = []
    for keyword, given in flags.items():
        flag = "--" + keyword.replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is True:
                arguments.append(flag)
            elif value is not None and value is not False:
                arguments.append(f"{flag}={_spell(keyword, value)}")
    return arguments


def _spell(keyword: str, value: object) -> str:
    if isinstance(value, bytes | os.PathLike):
        return os.fsdecode(value)
    return f"{value:04o}" if keyword == "socket_mode" and isinstance(value, int) else str(value)


class _PrivateDaemon:
    """It watches a pipe that only this process holds, and so stops even if this one is killed."""

    def __init__(self, arguments: list[str]) -> None:
        program, environment = _find_program()
        environment.pop("NOTIFY_SOCKET", None)  # which is for this process's own reports
        is_short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_FOLDER
        self._folder = tempfile.mkdtemp(prefix="arrayd-", dir=None if is_short else "/tmp")
        self.address = f"unix:{self._folder}/socket"
        self._owner = os.getpid()
        self._is_listening = False
        self._last_words: deque[str] = deque(maxlen=2)
        own = ["--listen", self.address, "--watch-stdin", "--log-format=json"]
        try:
            self._process = subprocess.Popen(
                [program, *own, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                bufsize=0,
                env=environment,
                start_new_session=True,  # Ctrl-C is to cancel a request, not to end the daemon
            )
        except OSError as error:
            os.rmdir(self._folder)
            raise UnavailableError(f"cannot run {program}: {error.strerror}") from None
        _running.add(self)
        self._logger = threading.Thread(target=self._pass_log_on, name="arrayd-log", daemon=True)
        self._logger.start()

    def await_listening(self) -> None:
        while self._process.poll() is None:
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(self.address.removeprefix("unix:")) == 0:
                    self._is_listening = True
                    return
            self._logger.join(_POLL_SECONDS)
        self._logger.join()
        status = self._process.returncode
        if status == _EXIT_USAGE and self._last_words:
            raise InvalidError(self._last_words[0].removeprefix("arrayd: "))
        cause = self._last_words[-1] if self._last_words else f"it ended with status {status}"
        raise UnavailableError(f"the daemon did not start: {cause}")

    def stop(self) -> None:
        """Waits, so that the GPU is free and any snapshot is whole when it returns."""
        if os.getpid() != self._owner:
            return
        try:
            self._process.terminate()
            self._process.wait()
            if threading.current_thread() is not self._logger:  # a finalizer runs anywhere
                self._logger.join(_LAST_LINES_SECONDS)
        finally:
            self.let_go()
            shutil.rmtree(self._folder, ignore_errors=True)

    def let_go(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        _running.discard(self)

    def _pass_log_on(self) -> None:
        assert self._process.stderr
        with self._process.stderr as lines:
            for line in lines:
                level, text = _read_log_line(line.decode(errors="replace").strip())
                if level >= logging.ERROR:
                    self._last_words.append(text)
                if level < logging.ERROR or self._is_listening:  # or else it is raised
                    _log.log(level, "%s", text)


def _read_log_line(line: str) -> tuple[int, str]:
    """What is not JSON comes from before the log was open, as a refused flag does."""
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        fields = json.loads(line)
        del fields["time"]
        level, message = _LEVELS.get(fields.pop("level"), logging.ERROR), fields.pop("message")
        return level, " ".join([message, *(f"{key}={value}" for key, value in fields.items())])
    return logging.ERROR, line


def _after_fork() -> None:
    for daemon in list(_running):
        daemon.let_go()


_running: set[_PrivateDaemon] = set()
os.register_at_fork(after_in_child=_after_fork)
