"""arrayd.dask, on a cluster of three worker processes and three daemons."""

import collections
import functools
import gc
import hashlib
import operator
import os
import signal
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import awkward as ak
import dask
import numpy as np
import pytest
from distributed import Client, Event, LocalCluster, get_worker

import adl
import arrayd
import collisions
from arrayd.dask import Partitions, bind
from arrayd.hist import Hist
from daemons import Daemon

LIMIT = "--memory-limit", "1GiB"
PARTS = 6
PATIENCE = 120
Pair = collections.namedtuple("Pair", "first second")


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start_cluster(stack, workers, **options):
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        **{"memory_limit": 0} | options,
    )
    return stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))


@pytest.fixture(scope="module")
def running():
    settings = {
        "distributed.scheduler.work-stealing-interval": "50ms",
        # This long after a kill, the cluster closes the nanny of a worker that is down again.
        "distributed.deploy.lost-worker-timeout": "1h",
    }
    with dask.config.set(settings), ExitStack() as stack:
        daemons = [stack.enter_context(Daemon(*LIMIT)) for _ in range(3)]
        yield start_cluster(stack, 3, processes=True), daemons


@pytest.fixture
def daemons(running):
    for daemon in running[1]:
        if daemon.process.poll() is not None:
            daemon.start()
    return running[1]


@pytest.fixture
def client(running, daemons):
    """Worker `i` has daemon `i`."""
    client = running[0]
    client.wait_for_workers(3, PATIENCE)
    until(lambda: len(bind(client, [daemon.address for daemon in daemons])) == 3)
    return client


class Loader:
    """It notes each call in a file, since it runs in other processes."""

    def __init__(self, folder, load):
        self._journal, self._load = folder / "loads", load
        self._journal.touch()

    def __call__(self, gpu, part):
        with self._journal.open("a") as journal:
            journal.write(f"{part} {gpu.address} {os.getpid()}\n")
        return self._load(gpu, part)

    def calls(self):
        lines = map(str.split, self._journal.read_text().splitlines())
        return [SimpleNamespace(part=int(n), address=at, pid=int(pid)) for n, at, pid in lines]

    def parts(self, daemon):
        return sorted(call.part for call in self.calls() if call.address == daemon.address)


def load_numbers(gpu, part):
    return gpu.arange(10 * part, 10 * part + 10)


def load_events(folder, gpu, part):
    events = adl.load(gpu, folder)
    return events[len(events) * part // PARTS : len(events) * (part + 1) // PARTS]


def total(x):
    return x.sum()


TOTAL = sum(range(10 * PARTS))


def all_queries(events):
    return {name: h for query in adl.QUERIES for name, h in query(events).items()}


@pytest.fixture
def numbers(client, tmp_path):
    loader = Loader(tmp_path, load_numbers)
    with Partitions(client, loader, range(PARTS)) as partitions:
        yield partitions, loader


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder, columns = tmp_path_factory.mktemp("events"), collisions.columns()
    collisions.save(columns, folder)
    return folder, {name: list(h) for name, h in collisions.expected(columns).items()}


@pytest.fixture
def events(client, sample, tmp_path):
    """`check()` runs the ADL queries, and compares every count with Awkward's."""
    folder, expected = sample
    loader = Loader(tmp_path, functools.partial(load_events, folder))
    with Partitions(client, loader, range(PARTS)) as partitions:

        def check(query=all_queries):
            found = partitions.map_reduce(query)
            assert {name: [*h.values(flow=True), h.nan] for name, h in found.items()} == expected

        yield SimpleNamespace(check=check, loader=loader)


def arrays_on(daemons):
    with ExitStack() as stack:
        return sum(stack.enter_context(daemon.connect()).stats()["arrays"] for daemon in daemons)


def kill_once(mark, worker, pid, events):
    """A query that kills a process after its first requests, and before their replies are read."""
    early = adl.q1(events)
    if get_worker().name == worker and not mark.exists():
        mark.touch()
        os.kill(pid, signal.SIGKILL)
    return all_queries(events) | early


def pid_of(client, name):
    return dict(client.run(lambda dask_worker: (dask_worker.name, os.getpid())).values())[name]


def await_workers(client, count):
    """A worker sets up its plugins just after it has joined."""
    client.wait_for_workers(count, PATIENCE)
    until(lambda: all(client.run(lambda dask_worker: "arrayd" in dask_worker.plugins).values()))


def test_partitions_are_spread_and_loaded_once(events, daemons):
    events.check()
    events.check()
    assert sorted(call.part for call in events.loader.calls()) == list(range(PARTS))
    assert all(events.loader.parts(daemon) for daemon in daemons)


@pytest.mark.parametrize("moment", ["between queries", "in a query"])
@pytest.mark.parametrize("victim", ["daemon", "worker"])
def test_histograms_survive_a_death(client, daemons, events, tmp_path, victim, moment):
    held = events.loader.parts(daemons[1])
    pid = daemons[1].process.pid if victim == "daemon" else pid_of(client, 1)
    if moment == "between queries":
        os.kill(pid, signal.SIGKILL)
        events.check()
    else:
        events.check(functools.partial(kill_once, tmp_path / "killed", 1, pid))
    events.check()
    assert held and sorted(call.part for call in events.loader.calls()[PARTS:]) == held
    if victim == "daemon":
        assert daemons[1].process.wait() == -signal.SIGKILL


def test_a_restarted_daemon_takes_its_partitions_back(numbers, daemons):
    partitions, loader = numbers
    held = loader.parts(daemons[0])
    daemons[0].kill()
    daemons[0].start()
    assert partitions.map_reduce(total) == TOTAL
    assert loader.parts(daemons[0]) == sorted(2 * held)
    assert len(loader.calls()) == PARTS + len(held)


def test_a_daemon_loses_its_device(client, daemons, tmp_path, monkeypatch):
    controls = tmp_path / "controls"  # the fault_controls of tests/faulty/faults.h
    controls.write_bytes(bytes(4096))
    monkeypatch.setenv("FAULTY_ARRAYD_CONTROLS", str(controls))
    loader = Loader(tmp_path, load_numbers)
    with Daemon(*LIMIT, "--backend", "cuda", program="faulty_arrayd") as faulty:
        bind(client, [faulty.address, daemons[1].address])
        with Partitions(client, loader, range(PARTS)) as partitions:
            with controls.open("r+b") as file:
                file.write(struct.pack("iii", 31, 1, 1))  # the device fails from its next call on
            assert partitions.map_reduce(total) == TOTAL
        assert loader.parts(faulty) and loader.parts(daemons[1]) == list(range(PARTS))
        assert faulty.process.wait() == 1 and "the device is lost" in faulty.log()


def test_a_hung_daemon_is_tried_once_for_all_its_partitions(daemons, monkeypatch):
    tried = []

    def connect(address, **options):
        if address == daemons[0].address and daemons[0].process.poll() is not None:
            tried.append(address)
            raise TimeoutError(f"{address} has been silent")
        return arrayd.connect(address, **options)

    monkeypatch.setattr("arrayd.dask._worker.connect", connect)
    with ExitStack() as stack:
        client = start_cluster(stack, 2, processes=False)
        bind(client, [daemon.address for daemon in daemons[:2]])
        with Partitions(client, load_numbers, range(PARTS)) as partitions:
            daemons[0].kill()
            assert partitions.map_reduce(total) == TOTAL
            assert len(tried) == 2  # by a query, and by the search for usable workers
            daemons[0].start()
        with Partitions(client, lambda gpu, _: gpu.address, range(PARTS)) as partitions:
            assert daemons[0].address in partitions.map(str)


def test_with_no_daemon_left_it_fails_until_one_is_back(client, daemons):
    with Partitions(client, load_numbers, range(PARTS), wait=0) as partitions:
        for daemon in daemons:
            daemon.kill()
        with pytest.raises(arrayd.UnavailableError, match="no worker can reach a daemon") as caught:
            partitions.map(total)
        assert all(daemon.address in str(caught.value) for daemon in daemons)
        daemons[2].start()
        assert partitions.map_reduce(total) == TOTAL


def test_it_waits_for_a_daemon_to_come_back(client, daemons, monkeypatch):
    bind(client, daemons[0].address)
    with Partitions(client, load_numbers, range(PARTS)) as partitions:
        daemons[0].kill()
        clock = SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: daemons[0].start())
        monkeypatch.setattr("arrayd.dask._binding.time", clock)
        assert partitions.map_reduce(total) == TOTAL


def test_workers_come_and_go(daemons):
    with ExitStack() as stack:
        client = start_cluster(stack, 0, processes=False)
        assert bind(client, [daemon.address for daemon in daemons[:2]]) == {}
        client.cluster.scale(2)
        await_workers(client, 2)
        with Partitions(client, lambda gpu, _: gpu.address, range(PARTS), wait=0) as partitions:
            assert set(partitions.map(str)) == {daemon.address for daemon in daemons[:2]}
            client.cluster.scale(0)
            until(lambda: not client.nthreads())
            with pytest.raises(arrayd.UnavailableError, match="the cluster has no workers"):
                partitions.map(str)
            client.cluster.scale(1)
            await_workers(client, 1)
            assert set(partitions.map(str)) == {daemons[0].address}


def test_a_worker_that_its_nanny_restarts_gets_its_daemon_again(client, daemons):
    before, pid = set(client.nthreads()), pid_of(client, 1)
    os.kill(pid, signal.SIGKILL)
    until(lambda: set(client.nthreads()) - before)
    await_workers(client, 3)
    with Partitions(client, lambda gpu, _: (get_worker().name, gpu.address), range(PARTS)) as found:
        assert set(found.map(tuple)) == set(enumerate(daemon.address for daemon in daemons))


def test_a_query_that_always_loses_its_daemon_is_given_up(client):
    def break_connection(gpu):
        gpu.close()
        gpu.stats()

    with (
        Partitions(client, lambda gpu, _: gpu, [0]) as partitions,
        pytest.raises(arrayd.UnavailableError, match="partition 0 was lost, .* 4 attempts"),
    ):
        partitions.map(break_connection)


def test_idle_workers_do_not_steal_queries(client, daemons, tmp_path):
    bind(client, {0: daemons[0].address})
    loader, gate = Loader(tmp_path, load_numbers), Event(client=client)
    scheduler = client.cluster.scheduler

    def held_up(x):
        gate.wait()
        return get_worker().name

    def waiting():
        return [task for task in list(scheduler.tasks.values()) if task.state == "processing"]

    with Partitions(client, loader, range(PARTS)) as partitions, ThreadPoolExecutor() as threads:
        names = threads.submit(partitions.map, held_up)
        try:
            until(lambda: len(waiting()) == PARTS)
            stealing = scheduler.extensions["stealing"]
            assert [stealing.steal_time_ratio(task) for task in waiting()] == [(None, None)] * PARTS
        finally:
            gate.set()
        assert names.result() == [0] * PARTS
    assert len(loader.calls()) == PARTS


def test_spilling_loads_nothing(daemons, tmp_path):
    def spill(dask_worker):
        while dask_worker.data.fast:
            dask_worker.data.evict()
        return len(dask_worker.data.slow)

    loader = Loader(tmp_path, load_numbers)
    with ExitStack() as stack:
        client = start_cluster(stack, 1, processes=False, memory_limit="64GiB")
        bind(client, daemons[0].address)
        with Partitions(client, loader, range(PARTS)) as partitions:
            assert sum(client.run(spill).values()) >= PARTS
            assert partitions.map_reduce(total) == TOTAL
    assert len(loader.calls()) == PARTS


def test_a_retiring_worker_hands_over_its_partitions(daemons):
    with ExitStack() as stack:
        client = start_cluster(stack, 2, processes=False)
        bind(client, [daemon.address for daemon in daemons[:2]])
        with Partitions(client, load_numbers, range(PARTS)) as partitions:
            assert client.retire_workers(names=[0])
            assert partitions.map_reduce(total) == TOTAL
            until(lambda: arrays_on(daemons[:1]) == 0)


@pytest.mark.parametrize("how", ["close", "forget", "bind again"])
def test_memory_is_freed(client, daemons, how):
    def load_with_cycle(gpu, part):
        holder = SimpleNamespace(x=load_numbers(gpu, part).compute())
        holder.itself = holder
        return holder

    until(lambda: arrays_on(daemons) == 0)
    partitions = Partitions(client, load_with_cycle, range(PARTS))
    assert partitions.map_reduce(lambda holder: holder.x.sum()) == TOTAL
    assert arrays_on(daemons) >= PARTS
    if how == "close":
        partitions.close()
        with pytest.raises(arrayd.InvalidError, match="closed"):
            partitions.map(total)
    elif how == "forget":
        del partitions
        gc.collect()
    else:
        bind(client, daemons[0].address)
    until(lambda: arrays_on(daemons) == 0)
    if how == "bind again":
        assert partitions.map_reduce(lambda holder: holder.x.sum()) == TOTAL
        partitions.close()


@pytest.mark.parametrize("kind", [KeyError, arrayd.DisconnectedError, arrayd.UnavailableError])
def test_a_query_error_is_raised_and_not_retried(numbers, tmp_path, kind):
    def fail(x):
        if x[0] == 20:
            (tmp_path / "ran").touch(exist_ok=False)
            raise kind("the user's own")

    partitions, loader = numbers
    with pytest.raises(kind, match="the user's own") as caught:
        partitions.map(fail)
    assert "in partition 2, on unix:" in caught.value.__notes__[0]
    assert partitions.map_reduce(total) == TOTAL and len(loader.calls()) == PARTS


def test_late_errors_are_raised(numbers):
    partitions, _ = numbers
    with pytest.raises(arrayd.OutOfRangeError):
        partitions.map(lambda x: x[x + 100].histogram(2, (0, 1)))
    with pytest.raises(TypeError, match="generator"):
        partitions.map(lambda _: (n for n in range(3)))


def test_a_loader_error_is_raised_and_leaves_nothing(client, daemons):
    with pytest.raises(arrayd.OutOfMemoryError):
        Partitions(client, lambda gpu, size: {"x": gpu.arange(size) + 1}, [10, 10, 10, 1 << 30])
    until(lambda: arrays_on(daemons) == 0)


def test_a_failed_reload_is_tried_again_by_the_next_query(client, daemons, tmp_path):
    file = tmp_path / "x.npy"
    np.save(file, np.arange(4))
    with Partitions(client, lambda gpu, path: gpu.asarray(np.load(path)), [file] * 3) as partitions:
        file.unlink()
        daemons[0].kill()
        with pytest.raises(FileNotFoundError):
            partitions.map(total)
        np.save(file, np.arange(4))
        assert partitions.map(total) == [6, 6, 6]


def test_results_are_downloaded(client):
    def query(lists):
        return SimpleNamespace(lists=lists, items=lists.flatten(), top=lists.max(axis=None))

    with Partitions(client, arrayd.Connection.asarray, [[[1, 2], []], [[3], [4, 5]]]) as partitions:
        first, second = partitions.map(query)
    assert first.lists.tolist() == [[1, 2], []]
    assert isinstance(second.items, np.ndarray) and second.items.tolist() == [3, 4, 5]
    assert isinstance(second.top, np.int64) and second.top == 5


def load_awkward(gpu, part):
    return gpu.awkward(ak.Array([{"set": f"s{part % 2}", "x": [[part, None], []]}]))


def fill_and_skim(events):
    events["x"] = events.x + 1
    h = Hist.new.StrCat([], growth=True).Int(1, PARTS + 1).Weight()
    return {"h": h.fill_flattened(events.set[0], events.x, weight=2), "skim": events}


def test_awkward_arrays_are_kept_and_their_histograms_merged(client):
    with Partitions(client, load_awkward, range(PARTS)) as partitions:
        skims = [result["skim"] for result in partitions.map(fill_and_skim)]
        merged = partitions.map_reduce(lambda events: fill_and_skim(events)["h"])
    assert {ak.backend(skim) for skim in skims} == {"cpu"}
    assert ak.concatenate(skims).x.tolist() == [[[n + 1, None], []] for n in range(PARTS)]
    assert list(merged.axes[0]) == ["s0", "s1"]
    assert merged.variances().tolist() == [[4, 0] * (PARTS // 2), [0, 4] * (PARTS // 2)]


def test_results_are_added(numbers):
    def query(x):
        seen = collections.Counter({int(x[0]) // 40: 1})
        return {"pair": Pair(len(x), [x[:2], 0.5]), "seen": seen, "h": x.histogram(2, (0, 80))}

    merged = numbers[0].map_reduce(query)
    assert merged["pair"].first == 60 and merged["pair"].second[1] == 3
    assert merged["pair"].second[0].tolist() == [150, 156]
    assert merged["seen"].most_common() == [(0, 4), (1, 2)]
    assert merged["h"].values().tolist() == [40, 20]


def test_results_are_merged_in_order(numbers):
    partitions, _ = numbers
    assert partitions.map_reduce(lambda x: int(x[0]), lambda a, b: f"{a} {b}") == "0 10 20 30 40 50"
    floats = [1e16, 1.0, -1e16, 1.0, 0.1, 0.2]
    found = partitions.map_reduce(lambda x: floats[int(x[0]) // 10])
    assert found == functools.reduce(operator.add, floats)


@pytest.mark.parametrize(
    ("query", "kind", "message"),
    [
        (lambda x: {"a": x[x < 1]}, arrayd.InvalidError, r"result\['a'\] has the shape \(1,\)"),
        (lambda x: x[x < 1].tolist(), arrayd.InvalidError, "result has the length 1"),
        (lambda x: [None], TypeError, r"result\[0\]; merge="),
    ],
)
def test_what_cannot_be_added_is_named(numbers, query, kind, message):
    with pytest.raises(kind, match=message):
        numbers[0].map_reduce(query)


def test_a_query_does_not_change_its_partition(numbers):
    def increase(x):
        x += 1
        return x.sum()

    assert [numbers[0].map_reduce(increase) for _ in range(2)] == [TOTAL + 10 * PARTS] * 2


def test_arguments_arrive_as_they_are(client):
    arguments = [(len, "abc"), {"a": [1]}, None, None]
    with Partitions(client, lambda _, argument: argument, iter(arguments)) as partitions:
        assert len(partitions) == 4 and partitions.map(lambda same: same) == arguments


def test_ways_to_bind(client, daemons):
    a, b, c = (daemon.address for daemon in daemons)
    assert bind(client, [a, b]) == {"0": a, "1": b, "2": a}
    assert bind(client, {0: c, "2": b}) == {"0": c, "2": b}

    def set_variable(dask_worker):
        os.environ["ARRAYD_CONNECT"] = [b, c, a][dask_worker.name]

    client.run(set_variable)
    assert bind(client) == {"0": b, "1": c, "2": a}


def test_unreachable_daemons_are_reported(client, daemons, tmp_path):
    absent = f"unix:{tmp_path}/absent"
    with pytest.warns(RuntimeWarning, match="worker 1: cannot connect to unix:.*/absent"):
        assert list(bind(client, [daemons[0].address, absent])) == ["0", "2"]
    with pytest.raises(arrayd.UnavailableError, match="is arrayd running"):
        bind(client, absent)
    with pytest.raises(arrayd.UnavailableError, match="worker 0: it has not been given a daemon"):
        bind(client, {"misspelt": daemons[0].address})


def test_bad_arguments(client):
    with pytest.raises(arrayd.InvalidError, match="addresses is empty"):
        bind(client, [])
    with pytest.raises(TypeError, match="an address is a string"):
        bind(client, [Path("socket")])
    with pytest.raises(arrayd.InvalidError, match="is no address"):
        bind(client, "gpu0")
    with pytest.raises(TypeError, match="tokn"):
        bind(client, "gpu0", tokn="x")
    with pytest.raises(arrayd.InvalidError, match="arguments is empty"):
        Partitions(client, load_numbers, [])
    with pytest.raises(TypeError, match="one for each partition"):
        Partitions(client, load_numbers, "events.root")
    with pytest.raises(TypeError, match="loader must be a function, not a list"):
        Partitions(client, [1], load_numbers)


def test_tokens_and_tls_pass_through_unlogged(client, tmp_path):
    token, key, cert = "0123456789abcdef" * 4, tmp_path / "key", tmp_path / "cert"
    digest = hashlib.sha256(token.encode()).hexdigest()
    (tmp_path / "tokens").write_text(f"alice sha256:{digest} reader unlimited\n")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run([*request.split(), *files], check=True, capture_output=True)
    flags = "--tokens", tmp_path / "tokens", "--tls-cert", cert, "--tls-key", key
    with Daemon(*LIMIT, *flags, tcp=True) as guarded:
        address = f"tls:127.0.0.1:{guarded.port}"
        with pytest.raises(arrayd.DeniedError) as refusal:
            bind(client, address, token=token + "0", tls_ca=cert)
        bind(client, address, token=token, tls_ca=cert)
        with Partitions(client, load_numbers, range(PARTS)) as partitions:
            assert partitions.map_reduce(total) == TOTAL
            with pytest.raises(ZeroDivisionError):
                partitions.map(lambda _: 1 / 0)
    logs = repr([refusal, client.get_worker_logs(), client.get_scheduler_logs()])
    assert "ZeroDivisionError" in logs and token not in logs + repr(client.get_events())
