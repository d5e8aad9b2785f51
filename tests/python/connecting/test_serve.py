"""Private and shared daemons that the package starts itself."""

import gc
import logging
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import pytest

import arrayd
from daemons import BACKEND, BIN, ROOT

serve = partial(arrayd.serve, backend=BACKEND, cache_dir="none")


@pytest.fixture(autouse=True)
def on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", str(BIN))
    monkeypatch.setitem(sys.modules, "arrayd_server", None)


def path_of(address):
    return Path(address.removeprefix("unix:"))


def process_at(address):
    with socket.socket(socket.AF_UNIX) as probe:
        probe.connect(str(path_of(address)))
        return struct.unpack("iII", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def await_end(process):
    deadline = time.monotonic() + 60
    while is_running(process):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_it_ends_with_the_block():
    with serve() as gpu, serve() as other:
        assert gpu.arange(5).sum().item() == 10
        assert path_of(gpu.address).parent.stat().st_mode & 0o777 == 0o700
        process = process_at(gpu.address)
        assert process != process_at(other.address)
    assert not is_running(process) and not path_of(gpu.address).parent.exists()
    gpu.close()


def test_it_lasts_as_long_as_an_array_and_longer_than_its_thread():
    made = []
    thread = threading.Thread(target=lambda: made.append(serve()))
    thread.start()
    thread.join()
    process, x = process_at(made[0].address), made.pop().arange(4)
    gc.collect()
    assert x.tolist() == [0, 1, 2, 3]
    del x
    gc.collect()
    await_end(process)


SCRIPT = """
import os, signal, sys, arrayd
gpu = arrayd.serve(backend=sys.argv[1], cache_dir="none")
if not (child := os.fork()):
    sys.exit(gpu.close())
os.waitpid(child, 0)
signal.signal(signal.SIGINT, signal.SIG_IGN)
os.killpg(0, signal.SIGINT)  # as a terminal does; the group is this script's own
if not os.fork():  # this one outlives its parent
    os.read(int(sys.argv[2]), 1)
    os._exit(0)
print(gpu.address, gpu.arange(5).sum().item(), flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("killed", [False, True])
def test_it_ends_with_the_process_but_not_with_a_fork_or_ctrl_c(killed):
    reading, writing = os.pipe()
    with (
        open(reading),
        open(writing, "w"),
        subprocess.Popen(
            [sys.executable, "-c", SCRIPT, BACKEND, str(reading)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            pass_fds=[reading],
            start_new_session=True,
        ) as owner,
    ):
        address, total = owner.stdout.readline().split()
        process = process_at(address)
        if killed:
            owner.kill()
        owner.stdin.close()
        assert (total, owner.wait()) == ("10", -signal.SIGKILL if killed else 0)
        await_end(process)
    if killed:
        path_of(address).parent.rmdir()
    assert not path_of(address).parent.exists()


def test_keywords_are_flags(tmp_path_factory):
    state = tmp_path_factory.mktemp("a b")
    also = f"unix:{state}/s"
    flags = {"memory_limit": "64MiB", "socket_mode": 0o660, "insecure": False, "threads": None}
    with serve(state_dir=state, listen=[also], **flags) as gpu, arrayd.connect(also) as other:
        assert other.stats()["memory_limit"] == 64 << 20
        assert path_of(also).stat().st_mode & 0o777 == 0o660
        gpu.publish("/kept", [1, 2])
    with serve(state_dir=state) as gpu:
        assert gpu.open("/kept").tolist() == [1, 2]


def test_its_log_is_pythons(caplog):
    with caplog.at_level(logging.INFO, "arrayd.daemon"), serve(insecure=True):
        pass
    assert "listening on" in caplog.text
    warnings = [record.message for record in caplog.records if record.levelname == "WARNING"]
    assert len(warnings) == 1 and warnings[0].startswith("--insecure allows any address")


@pytest.mark.parametrize(
    ("flags", "kind", "text"),
    [
        ({"colour": "red"}, arrayd.InvalidError, "^'--colour=red' is not a flag$"),
        ({"memory_limit": "lots"}, arrayd.InvalidError, "--memory-limit is 'lots'; expected a"),
        ({"log_format": "text"}, arrayd.InvalidError, "goes to the logger"),
        ({"backend": "cuda", "device": 99}, arrayd.UnavailableError, "cannot use the cuda back"),
    ],
)
def test_a_failed_start_says_why_and_leaves_nothing(flags, kind, text, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(kind, match=text):
        serve(**flags)
    assert not list(tmp_path.iterdir())


def test_a_long_temporary_folder(monkeypatch, tmp_path):
    (folder := tmp_path / ("x" * 100)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    with serve() as gpu:
        assert gpu.ones(2).sum().item() == 2


def test_what_is_missing_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(arrayd.UnavailableError, match="install the wheel arrayd-server"):
        serve()
    both = r"arrayd\.serve\(\) .* private .* `python -m arrayd serve` .* shared"
    with pytest.raises(arrayd.DisconnectedError, match=both):
        arrayd.connect(f"unix:{tmp_path}/absent")


def test_a_shared_daemon(tmp_path_factory):
    address = f"unix:{tmp_path_factory.mktemp('s')}/s"
    flags = ["--listen", address, "--backend", BACKEND, "--cache-dir", "none"]
    command = [sys.executable, "-m", "arrayd", "serve", *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            assert any("listening on" in line for line in daemon.stderr)
            with arrayd.connect(address) as gpu:
                assert gpu.ones(2).sum().item() == 2
        finally:
            daemon.terminate()
    assert daemon.returncode == 0


def test_both_packages_have_one_licence():
    assert (ROOT / "client/python/LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()
