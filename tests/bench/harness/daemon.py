"""A daemon of the benchmark's own, on a private Unix socket."""

import argparse
import os
import shlex
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Self

from harness.connection import Connection

PYTHON_CLIENT = Path(__file__).resolve().parents[3] / "client/python"
START_SECONDS = 60
STOP_SECONDS = 20


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--daemon", type=Path, default=Path("build/bin/arrayd"))
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument(
        "--daemon-flags",
        type=shlex.split,
        default=[],
        metavar="TEXT",
        help="passed to the daemon, as in --daemon-flags='--workers 4'",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="where results go")


class Daemon:
    def __init__(self, options: argparse.Namespace, *flags: str) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="arrayd-bench-")
        self._log = Path(self._folder.name, "log")
        self.path = f"{self._folder.name}/socket"
        self.address = f"unix:{self.path}"
        self._command = [
            str(options.daemon.absolute()),
            *("--listen", self.address, "--backend", options.backend),
            *flags,
            *options.daemon_flags,
        ]

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._folder.cleanup()

    def start(self) -> None:
        if not os.access(self._command[0], os.X_OK):
            raise SystemExit(f"--daemon is {self._command[0]}, which is not a program")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                connection = self.connect()
            except (FileNotFoundError, ConnectionRefusedError):
                time.sleep(0.02)
                continue
            self.hello: dict[str, str] = connection.call("hello")
            connection.close()
            return
        self.stop()
        raise SystemExit(f"the daemon did not start: {self.last_words()}")

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def connect(self) -> Connection:
        return Connection(self.path)

    def last_words(self) -> str:
        return " | ".join(self._log.read_text(errors="replace").splitlines()[-3:])
