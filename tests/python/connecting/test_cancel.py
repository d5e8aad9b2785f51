"""`cancel` and Ctrl-C."""

import concurrent.futures
import gc
import hashlib
import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import arrayd
from daemons import Daemon, certificate


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    """The arguments of `connect` by kind of socket, for a daemon that needs a token."""
    folder = tmp_path_factory.mktemp("cancel")
    (cert, key), (own, own_key) = certificate(folder, "daemon"), certificate(folder, "client")
    tokens = folder / "tokens"
    tokens.write_text(f"u sha256:{hashlib.sha256(b'secret').hexdigest()} writer unlimited\n")
    tokens.chmod(0o600)
    flags = ["--tls-cert", cert, "--tls-key", key, "--tls-client-ca", own, "--tokens", tokens]
    with Daemon(*flags, tcp=True) as daemon:
        files = {"tls_ca": str(cert), "client_cert": str(own), "client_key": str(own_key)}
        yield {
            "unix": {"address": daemon.address, "token": "secret"},
            "tls": {"address": f"tls:localhost:{daemon.port}", "token": "secret", **files},
        }


def slow_count(connection):
    """Gives `size` squared, in tenths of a second on a CPU and in milliseconds on a GPU."""
    size = 1200 if connection.backend == "cpu" else 30_000
    x = connection.ones(size) + connection.zeros((size, 1))
    for _ in range(20):
        x = np.sin(x)
    return x > 0, size**2


@pytest.mark.parametrize("kind", ["unix", "tls"])
def test_cancel_ends_another_threads_wait(settings, kind):
    def work():
        while True:
            slow_count(connection)[0].sum().item()

    with (
        arrayd.connect(**settings[kind]) as connection,
        concurrent.futures.ThreadPoolExecutor(1) as thread,
    ):
        assert connection.id in [client["id"] for client in connection.call("clients")]
        working, deadline = thread.submit(work), time.monotonic() + 60
        while not concurrent.futures.wait([working], 0.02).done:
            assert time.monotonic() < deadline
            connection.cancel()
        assert type(working.exception()) is arrayd.CancelledError
        assert connection.arange(3).tolist() == [0, 1, 2]


@pytest.mark.parametrize("by_another", [False, True])
def test_what_was_cancelled_is_computed_when_it_is_read_again(by_another):
    with Daemon() as daemon, daemon.connect() as connection, daemon.connect() as other:
        cancel = (
            partial(other.call, "cancel", client=connection.id) if by_another else connection.cancel
        )
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            while True:
                mask, expected = slow_count(connection)
                total = mask.sum()
                later = connection.asarray([1, 2, 3])[::-1] + total * 0
                counts = later.histogram([0, 2, 9])
                del mask
                reading = thread.submit(counts.values)
                while not concurrent.futures.wait([reading], 0.002).done:
                    cancel()
                if type(reading.exception()) is arrayd.CancelledError:
                    break
        del reading
        gc.collect()  # the exception's frames
        assert connection.arange(2).tolist() == [0, 1]
        assert (later.tolist(), counts.values().tolist()) == ([3, 2, 1], [1, 2])
        assert total.item() == expected
        del total, later, counts
        assert connection.stats()["memory_used"] == 0


def test_a_wait_that_polls_still_sleeps_and_times_out(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    with Daemon() as daemon, daemon.connect(timeout=0.5) as connection:
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(TimeoutError):
                connection.stats()
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        assert connection.arange(2).tolist() == [0, 1]


def test_cancel_never_reaches_a_restarted_daemons_client():
    with Daemon() as daemon, daemon.connect() as connection:
        daemon.kill()
        daemon.start()
        with daemon.connect(), pytest.raises(arrayd.DisconnectedError):
            connection.cancel()


@pytest.mark.parametrize("convert", [np.arange(9).__getitem__, np.zeros, np.float64])
def test_numpy_cannot_swallow_ctrl_c(connection, monkeypatch, convert):
    def interrupt_once(_):
        monkeypatch.undo()
        raise KeyboardInterrupt

    number = connection.arange(3).sum()
    monkeypatch.setattr(connection._session.channel, "settle", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        convert(number)
    assert number.item() == 3


@pytest.mark.parametrize("kind", ["unix", "tls"])
@pytest.mark.parametrize("scenario", ["endless", "anywhere", "transfers"])
def test_ctrl_c(settings, kind, scenario):
    program = Path(__file__).with_name("interrupted.py")
    command = [sys.executable, program, scenario, json.dumps(settings[kind])]
    subprocess.run(command, check=True, timeout=300)
