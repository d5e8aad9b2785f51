"""Errors, memory, transfers, threads and lost connections."""

import concurrent.futures
import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from pathlib import Path

import numpy as np
import pytest

import arrayd
from daemons import Daemon


def test_an_error_names_the_call_that_caused_it(connection):
    x, good, bad = connection.arange(5), connection.asarray([0]), connection.asarray([7])
    first = x[good]
    second = x[bad] * 2
    third = x[good] + first + second
    with pytest.raises(arrayd.OutOfRangeError) as caught:
        third.sort().sum().item()
    assert str(caught.value).endswith("\n    second = x[bad] * 2")
    assert __file__ in str(caught.value)
    assert int(x.sum()) == 10


def test_a_bad_index_costs_no_other_array(connection):
    x, far = connection.arange(5), connection.asarray([1, -7])
    good = far * 2
    guarded = np.where(far > 0, x[far], 0)
    bad = x[far - 1]
    for bad_use in (lambda: arrayd.Record({"good": good, "bad": bad + 1}), lambda: guarded + bad):
        with pytest.raises(arrayd.OutOfRangeError, match=r"bad = x\[far - 1\]"):
            bad_use().compute()
    assert (good.tolist(), guarded.tolist()) == ([2, -14], [1, 0])

    rows = connection.asarray({"table": np.ones((5, 2))})[far]
    with pytest.raises(arrayd.OutOfRangeError, match=r"(?s)is out of bounds.*rows = connection"):
        rows.table.tolist()
    with pytest.raises(arrayd.InvalidError, match="full was given an integer of more than 64"):
        connection.zeros(2**70)


def test_cutting_a_long_expression_keeps_an_index_guarded(connection):
    lists, fill = connection.asarray([[7], []]), connection.arange(2)
    for steps in range(1, 200):
        fill = fill + 1
        assert lists.firsts(fill).tolist() == [7, 1 + steps]


def test_a_failure_costs_no_later_request(connection):
    x, far = connection.arange(5).compute(), connection.asarray([9]).compute()
    results = [(x[far].sum(), (x + n)[::-1].cumsum()[0]) for n in range(20)]
    assert [int(good) for _, good in results] == [4 + n for n in range(20)]
    for bad, _ in results:
        with pytest.raises(arrayd.OutOfRangeError):
            bad.item()


def test_chain_looks_at_the_call_before(connection):
    with pytest.raises(arrayd.NotFoundError):
        connection.call("describe", x="absent")
    connection.arange(3).tolist()
    with pytest.raises(arrayd.SkippedError):
        connection.call("ping", chain=True)
    assert connection.call("ping") == connection.call("ping", chain=True) == "pong"


def test_a_raw_call_changes_only_the_array_that_it_is_given(connection):
    connection.publish("/source", [1, 2, 3])
    for change, result in (
        (lambda a: connection.call("write", x=a, start=1, value=[0]), [1, 0, 3]),
        (lambda a: connection.call("assign", x=a, at=[2], value=0, out=a), [1, 2, 0]),
        (lambda a: connection.call("full", shape=[1], dtype="bool", value=True, out=a), [True]),
        (lambda a: connection.call("runs", x=[7, 7], out={"offsets": a}), [0, 2]),
        (lambda a: connection.call("free", names=[a]), None),
    ):
        for a in (connection.asarray([1, 2, 3]), connection.open("/source", hold=False)):
            twin, lazy, record = a.copy(), a + 1, arrayd.zip(a=a)[1:]
            change(a)
            assert (twin.tolist(), lazy.tolist(), record.a.tolist()) == (
                [1, 2, 3],
                [2, 3, 4],
                [2, 3],
            )
            if result is None:
                with pytest.raises(arrayd.NotFoundError):
                    a.tolist()
            else:
                assert (a.tolist(), a.dtype) == (result, np.asarray(result).dtype)


def test_a_raw_call_cannot_change_an_array_by_its_name(connection):
    x = connection.arange(3).compute()
    (name,) = (entry["name"] for entry in connection.call("list"))
    for operation, arguments in (
        ("write", {"x": name, "start": 0, "value": [9]}),
        ("put", {"x": [9], "out": name.encode()}),
        ("runs", {"x": [9], "out": {"values": name}}),
        ("bind", {"names": {name: x}}),
        ("free", {"names": [name]}),
    ):
        with pytest.raises(arrayd.InvalidError, match="pass the Array itself"):
            connection.call(operation, **arguments)
    assert connection.call("get", x=name).tolist() == x.tolist() == [0, 1, 2]


def test_a_dropped_connection_is_closed():
    with Daemon() as daemon, daemon.connect() as watcher:
        assert daemon.connect().arange(2).tolist() == [0, 1]
        deadline = time.monotonic() + 60
        while watcher.stats()["connections"] > 1:
            assert time.monotonic() < deadline


def test_the_daemons_errors_are_classes_with_details():
    with Daemon("--memory-limit", "64MiB") as daemon, daemon.connect() as connection:
        huge = connection.zeros(10**9)
        with pytest.raises(MemoryError, match=r"huge = connection.zeros\(") as caught:
            (huge + 1).cumsum().to_numpy()
        revived = pickle.loads(pickle.dumps(caught.value))
        assert type(revived) is arrayd.OutOfMemoryError
        assert (revived.code, revived.details["needed"]) == ("out_of_memory", 8 * 10**9)
        with pytest.raises(arrayd.OutOfMemoryError):
            connection.asarray(np.zeros(10**7))
        with pytest.raises(arrayd.UnknownOperationError):
            connection.call("levitate")
        with pytest.raises(arrayd.UnavailableError):
            connection.call("save")
        with pytest.raises(arrayd.LimitError, match="asarray"):
            connection.call("reduce", op="sum", x=np.zeros(10**7))
        assert connection.call("runs", x=connection.asarray([4, 4]))["offsets"].tolist() == [0, 2]


def test_memory_is_freed_with_the_object():
    def used():
        return watcher.stats()["memory_used"]

    gc.disable()
    try:
        with Daemon() as daemon, daemon.connect() as connection, daemon.connect() as watcher:
            lists = connection.jagged(np.arange(0, 1001, 10), {"x": np.arange(1000.0)})
            a, b = lists[lists.x > 5][lists.counts > 0].combinations()
            result = (a.x * b.x - b.x.max()).argmax(keepdims=True).compute()
            assert used() > 8000
            unused = lists.x[:, ::2]
            failed = lists.counts[a.counts + 1000]
            failed = result.flatten()[failed]
            failed.sum()
            connection.stats()
            del lists, a, b, result, unused, failed
            # The connection is idle from here on, so no request carries the `free`.
            deadline = time.monotonic() + 60
            while used():
                assert time.monotonic() < deadline
    finally:
        gc.enable()


def test_a_long_chain_needs_little_memory():
    with Daemon("--memory-limit", "16MiB") as daemon, daemon.connect() as connection:
        x = connection.arange(10**4)
        for _ in range(5001):
            x = x[::-1]
        assert int(x[0]) == 10**4 - 1


@pytest.mark.parametrize(
    ("flags", "tcp", "shared"),
    [([], False, True), ([], True, False), (["--pinned-limit", "1MiB"], False, False)],
)
def test_arrays_larger_than_a_message(flags, tcp, shared):
    array = np.arange(9_000_001)
    with (
        Daemon(*flags, tcp=True) as daemon,
        arrayd.connect(f"tcp:localhost:{daemon.port}" if tcp else daemon.address) as connection,
    ):
        x = connection.asarray(array)
        assert ("memfd:arrayd" in Path(f"/proc/{daemon.process.pid}/maps").read_text()) == shared
        assert np.array_equal(np.asarray(x), array)
        for least in (1, 8_000_000, 9_000_000):
            assert np.array_equal(np.asarray(x[x >= least]), array[least:])
        strided = array[1:].reshape(3000, 3000).astype(">u4").T[::-1]
        assert np.array_equal(np.asarray(connection.asarray(strided)), strided)


@pytest.mark.parametrize("shared", [True, False])
def test_every_chunk_lands_in_its_place(daemon, monkeypatch, shared):
    monkeypatch.setattr("arrayd._wire._transfer._CHUNK", 64 << 10)
    items = np.random.default_rng(1).integers(0, 1 << 31, 1_200_006)
    square = items.reshape(6, -1)
    forms = [items, items[::-3], items.astype(">f8"), items % 3 == 0, square, square.T, square[::2]]
    with arrayd.connect(daemon.address if shared else f"tcp:localhost:{daemon.port}") as connection:
        for array in forms:
            x = connection.asarray(array)
            assert x.reshape(-1)[::1009].tolist() == array.reshape(-1)[::1009].tolist()
            assert np.array_equal(x.to_numpy(), array)


def test_a_late_copy_does_not_reach_the_next_transfer(connection, monkeypatch):
    ones = np.ones(1 << 21)
    zeros = connection.zeros(len(ones)).compute()
    copy = np.copyto

    def copy_late(target, source):
        if np.shares_memory(source, ones):
            time.sleep(0.05)
        copy(target, source)

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "copyto", copy_late)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("arrayd._wire._transfer.finish", interrupt)
        connection.asarray(ones)
    assert not zeros.to_numpy().any()


def test_the_copying_threads_end_with_their_connection(daemon):
    before, array = set(threading.enumerate()), np.ones(1 << 21)
    with daemon.connect() as connection:
        connection.asarray(array)
        started = [t for t in set(threading.enumerate()) - before if t.name == "arrayd-copy"]
        watch = weakref.ref(array)
        del array
        assert started and not watch()
    for thread in started:
        thread.join(60)
        assert not thread.is_alive()


def test_the_caller_may_change_its_array_after_an_upload(connection):
    for size in (10, 10**6):
        array = np.ones(size)
        x = connection.asarray(array)
        array[:] = 0
        x.to_numpy()[:] = 0
        assert float(x.sum()) == size


def test_progress(daemon, capsys):
    for progress, shown in ((True, True), (False, False), (None, False)):
        with daemon.connect(progress=progress) as connection:
            connection.asarray(np.zeros(3_000_000)).to_numpy()
        text = capsys.readouterr().err
        assert ("upload" in text, "download" in text, "24.0M" in text) == (shown,) * 3


def test_threads_share_a_connection(connection):
    common = connection.arange(200_000) * 2

    def work(n):
        own = connection.asarray(np.full(200_000, n))
        return np.asarray((common + own)[common >= n])[-1]

    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(60))) == [399_998 + n for n in range(60)]


def test_a_forked_child_cannot_disturb_its_parent(daemon):
    program = """if True:
        import os, arrayd
        x = arrayd.connect().arange(4).compute()
        if os.fork() == 0:
            try:
                x.tolist()
            except arrayd.DisconnectedError as error:
                del x
                print("after a fork" in str(error), arrayd.connect().arange(2), flush=True)
            os._exit(0)
        os.wait()
        print(x)
    """
    environment = os.environ | {"ARRAYD_CONNECT": daemon.address}
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True
    )
    assert (done.stdout, done.stderr) == ("True [0 1]\n[0 1 2 3]\n", "")


def test_a_timeout_leaves_the_connection_usable():
    with Daemon() as daemon, daemon.connect(timeout=2) as connection:
        daemon.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)
        total = connection.arange(5).sum()
        with pytest.raises(TimeoutError, match="silent for 2 s"):
            total.item()
        daemon.process.send_signal(signal.SIGCONT)
        assert total.item() == 10


def test_a_lost_daemon():
    with Daemon() as daemon, daemon.connect() as connection:
        x = connection.arange(5).compute()
        daemon.kill()
        for _ in range(2):
            with pytest.raises(arrayd.DisconnectedError, match=daemon.address):
                x.sum().item()
        assert connection.closed
        with pytest.raises(ConnectionError, match="is arrayd running"):
            daemon.connect()


def test_a_refused_connection_says_why():
    refusal = pytest.raises(arrayd.LimitError, match="connections")
    with Daemon("--max-connections", "1") as daemon, daemon.connect(), refusal:
        daemon.connect()
    with pytest.raises(arrayd.InvalidError, match="expected unix:PATH"):
        arrayd.connect("localhost")


def test_arrays_stay_with_their_connection(daemon, connection):
    with daemon.connect() as other:
        x, y = connection.arange(3), other.arange(3)
        for mix in (lambda: x + y, lambda: x[y], lambda: arrayd.concatenate([x, y])):
            with pytest.raises(arrayd.InvalidError, match="different connection"):
                mix()
    with pytest.raises(arrayd.DisconnectedError, match="is closed"):
        y.tolist()
