"""The `ak.Array` that is on the daemon: what it holds, when it uploads, and when it downloads."""

import gc
import pickle

import awkward as ak
import function_table
import hist
import numpy as np
import pytest
from random_arrays import alike, on_host, random_array

import arrayd

pytestmark = pytest.mark.filterwarnings("error::arrayd.DownloadWarning")

JETS = ak.Array([[{"pt": 5.0, "tag": "b"}, {"pt": 7.0, "tag": "c"}], [], [{"pt": 1.0, "tag": "b"}]])


def test_any_type_comes_back_as_it_went(connection):
    for seed in range(200):
        x = random_array(np.random.default_rng(seed))
        there = connection.awkward(x)
        assert isinstance(there, ak.Array) and ak.backend(there) == "arrayd"
        assert there.type.is_equal_to(x.type, all_parameters=True)
        assert alike(on_host(there), on_host(x))


@pytest.mark.parametrize(
    "column",
    [ak.Array([1j, 2, 3]), ak.str.to_categorical(["a", "b", "a"])],
    ids=["complex", "categorical"],
)
def test_what_the_daemon_cannot_hold_warns_only_when_it_is_used(connection, column):
    host = ak.zip({"odd": column, "n": [1, 2, 3]}, depth_limit=1)
    there = connection.awkward(host)
    cut = there[there.n != 2]
    assert alike(on_host(cut), on_host(host[[0, 2]]))
    with pytest.warns(arrayd.DownloadWarning, match="cannot hold"):
        assert ak.is_none(cut.odd).tolist() == ak.is_none(column[[0, 2]]).tolist()


def test_a_virtual_column_is_read_when_first_used_and_once(tapped):
    gpu, tap = tapped
    form, length, buffers = ak.to_buffers(ak.zip({"jets": JETS, "met": [1, 2, 3]}, depth_limit=1))
    reads = []

    def reader(key):
        return lambda: reads.append(key) or buffers[key]

    events = gpu.awkward(ak.from_buffers(form, length, {key: reader(key) for key in buffers}))
    hard = events.jets[events.jets.pt > 4]
    assert str(events.type).startswith("3 * {jets") and not reads and not tap.methods()
    assert hard.pt.tolist() == [[5, 7], [], []] and ak.sum(events.jets.pt) == 13
    assert len(reads) == len(set(reads)) == 2


@pytest.mark.parametrize(
    "work, name",
    [
        (lambda x: ak.str.upper(x.tag), "ak.str.upper"),
        (lambda x: np.add(x.pt, 1, dtype="float32"), "numpy.add"),
        (lambda x: np.cross(np.ones(3), ak.num(x)), "numpy.cross"),
        (lambda x: ak.Array([[1, 2], [], [3]])[x.pt > 4], "layout"),
        (lambda x: [len(row) for row in x], "a loop"),
        (lambda x: pickle.loads(pickle.dumps(x)), "pickling"),
        (lambda x: np.lexsort([ak.num(x)]), "NumPy array"),
        (lambda x: hist.Hist.new.Reg(2, 0, 2).Double().fill(ak.num(x)).values(), "NumPy array"),
        (lambda x: ak.sum(ak.with_named_axis(x.pt, ("event", "jet")), axis="jet"), "named"),
    ],
)
def test_a_download_is_right_and_names_the_call_and_the_line(connection, work, name):
    with pytest.warns(arrayd.DownloadWarning) as caught:
        got = work(connection.awkward(JETS))
    assert ak.to_list(got) == ak.to_list(work(JETS))
    assert name in str(caught[0].message) and caught[0].filename == __file__
    assert f"line {work.__code__.co_firstlineno}" in str(caught[0].message)


def test_downloads_that_are_asked_for_do_not_warn(connection, tmp_path):
    there = connection.awkward(JETS)
    ak.to_parquet(there[ak.num(there) > 0], tmp_path / "skim.parquet")
    assert ak.from_parquet(tmp_path / "skim.parquet").tolist() == JETS[[0, 2]].tolist()
    assert np.asarray(ak.num(there)).tolist() == ak.to_numpy(ak.num(there)).tolist() == [2, 0, 1]


def test_printing_downloads_only_the_corners(connection):
    host = ak.unflatten(np.arange(1_000_000), [600_000, *[2] * 200_000])
    there = connection.awkward(host)
    before = connection.stats()["bytes_sent"]
    assert str(there) == str(host) and there.show(stream=None) == host.show(stream=None)
    assert "type='200001 * var * int64'" in repr(there)
    assert connection.stats()["bytes_sent"] - before < 20_000


def test_a_record_stays_on_the_daemon(connection):
    event = connection.awkward(ak.zip({"jets": JETS, "met": [1, 2, 3]}, depth_limit=1))[0]
    assert isinstance(event, ak.Record) and event.met == 1 and event["jets", 1, "tag"] == "c"
    assert ak.backend(event.jets) == "arrayd" and event.tolist()["jets"] == JETS[0].tolist()


def test_a_field_is_assigned_and_deleted_in_place(connection):
    there = connection.awkward(JETS)
    before = there[:]
    there["half"] = there.pt / 2
    del there["tag"]
    assert there.tolist()[2] == [{"pt": 1.0, "half": 0.5}] and before.fields == ["pt", "tag"]


def test_numpys_functions_run_on_the_daemon(connection):
    x, edges = np.array([0.5, 3.0, 1.5, 3.0]), np.array([1.0, 2.0])
    there = connection.awkward(x)
    for work in (lambda y: np.searchsorted(edges, y), np.cumsum, np.unique, np.sort, np.median):
        assert alike(on_host(work(there)), on_host(work(ak.Array(x))))


@pytest.mark.parametrize(
    "work, error",
    [
        (lambda x: x["mass"], ak.errors.FieldNotFoundError),
        (lambda x: x.mass, AttributeError),
        (lambda x: x.pt[:, 0], IndexError),
        (lambda x: x[[0, 3]], IndexError),
        (lambda x: x.pt + x.pt[::-1], ValueError),
        (lambda x: ak.num(x.pt, axis=2), np.exceptions.AxisError),
        (lambda x: ak.sum(x, axis=1), TypeError),
        (lambda x: x.tag + x.tag, TypeError),
    ],
)
def test_errors_have_awkwards_classes(connection, work, error):
    for x in (JETS, connection.awkward(JETS)):
        with pytest.raises(error):
            work(x).tolist()


def test_a_late_error_names_the_users_line(connection):
    second = ak.fill_none(connection.awkward(JETS).pt[:, 1], 0)
    with pytest.raises(IndexError, match=r"second = ak\.fill_none"):
        second.tolist()


def test_awkwards_functions_take_the_packages_own_classes(tapped):
    gpu, tap = tapped
    lists = gpu.asarray([[1.0, 2.0], [], [3.0]])
    counts, padded = ak.num(lists), ak.pad_none(lists, 1)
    assert not tap.methods() and ak.backend(counts) == "arrayd"
    assert gpu.asarray(counts).tolist() == [2, 0, 1] and padded.tolist()[1] == [None]
    assert ak.sum(gpu.ones((2, 3)), axis=1).tolist() == [3, 3]
    with pytest.raises(arrayd.UnrepresentableError, match="nulls"):
        gpu.asarray(padded)
    with pytest.warns(arrayd.DownloadWarning, match="ak.corr"):
        assert ak.corr(lists, lists) == pytest.approx(1)


def test_lists_join_with_all_that_awkward_joins(connection):
    lists = connection.asarray([[1, 2], [], [3]])
    joined = arrayd.concatenate([lists, 0], axis=1)
    assert isinstance(joined, arrayd.Jagged) and joined.tolist() == [[1, 2, 0], [0], [3, 0]]
    kinds = [arrayd.zip(pt=lists, muon=lists), arrayd.zip(pt=lists, electron=lists)]
    assert arrayd.concatenate(kinds, axis=1).pt.tolist() == [[1, 2, 1, 2], [], [3, 3]]


def test_a_program_takes_the_variance_of_lists_within_regular_lists(connection):
    x = ak.to_regular(ak.Array([[[1, 2], [4]], [[], [8, 9, 3]]]), axis=1)
    variance = arrayd.program(ak.var)(connection.awkward(x))
    assert float(variance) == pytest.approx(np.var([1, 2, 4, 8, 9, 3]))


def test_a_second_mask_is_checked_beyond_the_items_of_the_first(connection):
    x = connection.awkward(np.arange(6).reshape(3, 2))
    with pytest.warns(arrayd.DownloadWarning), pytest.raises(IndexError):
        x[np.array([True, False, False]), np.array([True, False, True])]


def test_no_array_waits_for_the_garbage_collector(connection):
    gc.collect()
    gc.disable()
    try:
        jets = connection.awkward(ak.concatenate([JETS] * 50_000))
        jets["best"] = ak.firsts(jets.pt[ak.argmax(jets.pt, axis=1, keepdims=True)])
        assert len(ak.to_backend(ak.combinations(ak.drop_none(jets), 2), "cpu")) == 100_000
        del jets
        connection.call("ping")
        assert connection.call("list") == []
    finally:
        gc.enable()


def test_the_manual_lists_the_functions():
    assert function_table.PAGE.read_text() == function_table.page(), "run function_table.py"
