"""Loaded files give the arrays that their own libraries read."""

import datetime
import io
import zipfile

import numpy as np
import pytest

import arrayd
from arrayd.files import FileError, load

ak = pytest.importorskip("awkward")
pa = pytest.importorskip("pyarrow")
uproot = pytest.importorskip("uproot")

JETS = [[{"pt": 1.5, "q": 1}, {"pt": 2.5, "q": -1}], [], [{"pt": 4.0, "q": 1}], [], []]
JET_ARRAYS = {"Jet.offsets": [0, 2, 2, 3, 3, 3], "Jet/pt": [1.5, 2.5, 4], "Jet/q": [1, -1, 1]}


pytestmark = pytest.mark.usefixtures("small_chunks")


@pytest.fixture
def arrays(connection):
    def arrays(path, **options):
        names = load(connection, path, "/t", replace=True, **options)
        replies = {name: connection.call("get", x=name) for name in names}
        return {name.removeprefix("/t/"): np.asarray(reply) for name, reply in replies.items()}

    return arrays


@pytest.fixture
def lists(arrays):
    return lambda path, **options: {k: v.tolist() for k, v in arrays(path, **options).items()}


def test_every_dtype_is_kept(saved, arrays):
    columns = {np.dtype(code).name: np.arange(11).astype(code) for code in "?bhiqBHIQfd"}
    loaded = arrays(saved(columns))
    assert loaded.keys() == columns.keys()
    for name, column in columns.items():
        np.testing.assert_array_equal(loaded[name], column, strict=True)


def test_lists_records_and_fixed_sizes(saved, lists, connection):
    hits = [[1], [], list(range(9)), [2, 3], []]
    points = np.arange(10).reshape(5, 2).tolist()
    columns = {
        "Jet": JETS,
        "MET": [{"pt": n} for n in range(5)],
        "hits": pa.array(hits, pa.large_list(pa.int8())),
        "xy": pa.array(points, pa.list_(pa.int32(), 2)),
        "code": pa.array([7, 8, 7, 7, 8]).dictionary_encode(),
    }
    assert lists(saved(columns)) == JET_ARRAYS | {
        "MET/pt": [0, 1, 2, 3, 4],
        "hits": [1, *range(9), 2, 3],
        "hits.offsets": [0, 1, 1, 10, 12, 12],
        "xy": points,
        "code": [7, 8, 7, 7, 8],
    }
    assert connection.open("/t").Jet.pt.tolist() == [[1.5, 2.5], [], [4], [], []]


def test_a_table_without_rows(saved, lists):
    columns = {"x": pa.array([], pa.int8()), "l": pa.array([], pa.list_(pa.float32()))}
    assert lists(saved(columns)) == {"x": [], "l": [], "l.offsets": [0]}


def test_odd_names_stay_apart(saved, connection):
    columns = {"a/b": [1], "a": [{"b": 2}], "a.b": [3], "x": [4], "x.offsets": [5], "p\n%": [6]}
    load(connection, saved(columns), "/t")
    table = connection.open("/t")
    assert table.a.b.tolist() == [2]
    assert all(table[name].tolist() == columns[name] for name in columns.keys() - {"a"})


def test_strings_nulls_times_and_nested_lists(saved, connection):
    columns = {
        "map": pa.array([[(1, 2)], []], pa.map_(pa.int8(), pa.int8())),
        "deep": [[[1], None], None],
        "day": [datetime.date(2012, 7, 4), None],
        "Jet": [[{"tag": "b", "pt": 1.5}], []],
        "kind": pa.array(["a", None]).dictionary_encode(),
        "none": [None, None],
        "x": [1, 2],
    }
    names = load(connection, path := saved(columns), "/t")
    assert ak.to_backend(connection.open("/t"), "cpu").tolist() == connection.read(path).tolist()
    assert {"/t/x", "/t/Jet.offsets", "/t/Jet/pt"} < set(names)
    assert isinstance(connection.open("/t/x"), arrayd.Array)


def test_a_fill_stands_in_for_missing_numbers(saved, lists, connection):
    path = saved(
        {
            "x": [1, 2, 3, None],
            "r": [{"y": 1, "s": "a"}, None, {"y": None, "s": "b"}, None],
            "l": [[1, None], None, [], []],
        }
    )
    with pytest.raises(FileError, match="'x' has nulls and is int64, which cannot hold --fill 0.5"):
        lists(path, columns="x", fill=0.5)
    assert lists(path, exclude=["l", "r.s"], fill=-1) == {
        "x": [1, 2, 3, -1],
        "r/y": [1, -1, -1, -1],
    }
    load(connection, path, "/t", fill=-1, replace=True)
    table = connection.open("/t")
    assert (table.l.tolist(), table.r.s.tolist()) == (
        [[1, -1], None, [], []],
        ["a", None, "b", None],
    )


def test_a_refusal_is_short_and_gives_the_way_out(tmp_path, lists):
    pickles = {f"objects{n}": np.array([None]) for n in range(300)}
    np.savez(path := tmp_path / "t.npz", x=[1], **pickles)
    with pytest.raises(FileError, match=r"'objects0' \(pickled objects\).* and 296 more") as raised:
        lists(path)
    assert len(str(raised.value)) < 500
    with pytest.raises(FileError, match="pass --exclude objects1,objects2$"):
        lists(path, columns=["x", "objects1", "objects2"])
    assert lists(path, exclude="objects*") == {"x": [1]}


def test_parquet_from_awkward(tmp_path, lists, connection):
    ak.to_parquet(ak.Array({"Jet": ak.with_name(JETS, "Particle")}), tmp_path / "t.parquet")
    assert lists(tmp_path / "t.parquet") == JET_ARRAYS
    assert isinstance(connection.open("/t"), arrayd.Record)


def test_a_nanoaod_tree_has_collections(tmp_path, lists, connection):
    path, jets = tmp_path / "odd:name.root", ak.Array(JETS)
    with uproot.recreate(path) as file:
        branches = {"Jet": jets, "Jet_own": jets.q[:, :1], "MET_pt": np.arange(5.0)}
        tree = file.mktree("Events", {k: ak.Array(v).type.content for k, v in branches.items()})
        for part in (slice(0, 2), slice(2, 5)):
            tree.extend({name: branch[part] for name, branch in branches.items()})
    assert lists(path) == JET_ARRAYS | {
        "nJet": [2, 0, 1, 0, 0],
        "nJet_own": [1, 0, 1, 0, 0],
        "Jet_own": [1, 1],
        "Jet_own.offsets": [0, 1, 1, 2, 2, 2],
        "MET_pt": [0, 1, 2, 3, 4],
    }
    assert connection.open("/t").Jet.pt.tolist() == jets.pt.tolist()
    assert lists(path, columns="Jet") == lists(path, columns=["Jet_pt", "Jet.q"]) == JET_ARRAYS


def test_choosing_a_tree(tmp_path, lists):
    path = tmp_path / "t.root"
    with uproot.recreate(path) as file:
        file["note"] = "text"
        file.mktree("dir/A", {"m": np.eye(2), "s": ak.Array(["a", "b"])})
        file.mktree("Empty", {"x": "var * float32"})
    with pytest.raises(FileError, match="several trees; choose with --tree among dir/A, Empty"):
        lists(path)
    with pytest.raises(FileError, match="no tree 'note'"):
        lists(path, tree="note")
    assert lists(path, tree="dir/A", exclude="s") == {"m": [[1, 0], [0, 1]]}
    assert lists(path, tree="Empty") == {"nx": [], "x": [], "x.offsets": [0]}


def test_an_rntuple(tmp_path, lists, connection):
    path = tmp_path / "t.root"
    events = ak.Array({"Jet": JETS, "o": [1, None, 3, 4, 5], "deep": [[[1]]] * 5})
    with uproot.recreate(path) as file:
        file.mkrntuple("Events", events[:2]).extend(events[2:])
    load(connection, path, "/t")
    assert connection.open("/t").tolist() == events.tolist()
    assert lists(path, exclude="deep", fill=0) == JET_ARRAYS | {"o": [1, 0, 3, 4, 5]}


def test_an_rntuple_shares_offsets_only_if_they_are_equal(tmp_path, lists):
    path, jets = tmp_path / "t.root", ak.Array(JETS)
    fields = {"nJet": ak.num(jets), "Jet_pt": jets.pt, "Jet_q": jets.q, "Jet_z": jets.q[::-1]}
    with uproot.recreate(path) as file:
        file.mkrntuple("Events", ak.Array(fields))
    with pytest.raises(FileError, match="lists differ in length; pass --exclude Jet_z"):
        lists(path)
    assert lists(path, exclude=["Jet_z", "nJet"]) == JET_ARRAYS


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_in_any_order_and_shape(tmp_path, arrays, save):
    cube = np.arange(105).reshape(3, 5, 7)
    members = {
        "cube": cube,
        "fortran": np.asfortranarray(cube),
        "flat": np.asfortranarray(cube.reshape(-1)[:10].reshape(2, 5).astype(">i2")),
        "big": np.arange(9, dtype=">f4"),
        "scalar": np.array(True),
        "empty": np.zeros((0, 3)),
        "offsets": np.array([3, 1]),
    }
    save(tmp_path / "t.npz", **members)
    loaded = arrays(tmp_path / "t.npz")
    assert loaded.keys() == members.keys()
    for name, member in members.items():
        np.testing.assert_array_equal(loaded[name], member.astype(member.dtype.name), strict=True)


def test_npz_offsets_make_lists(tmp_path, lists, connection):
    members = {name.replace("/", "."): items for name, items in JET_ARRAYS.items()}
    members |= {"MET.pt": range(5), "hits": [7], "hits.offsets": np.uint8([0, 0, 0, 0, 1, 1])}
    np.savez(tmp_path / "t.npz", **members)
    assert lists(tmp_path / "t.npz", columns="Jet") == JET_ARRAYS
    lists(tmp_path / "t.npz")
    events = connection.open("/t")
    assert events.Jet.q.tolist() == [[1, -1], [], [1], [], []]
    assert events.hits.tolist() == [[], [], [], [7], []]
    assert events.MET.pt.tolist() == [0, 1, 2, 3, 4]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"x": np.array([Trap()])}, r"'x' \(pickled objects\)"),
        ({"x": np.ones(1, np.longdouble)}, r"'x' \(float128\)"),
        ({"x": [1, 2], "x.offsets": [0, 1, 2, 2, 1]}, "decreases"),
        ({"x": [1, 2], "x.offsets": [-1, 2]}, "negative"),
        ({"x": [1, 2], "x.offsets": [0, 3]}, "reaches 3, past the 2 items"),
        ({"x": [1, 2], "x.offsets": [0.0, 2.0]}, "is float64"),
        ({"x.a": [1], "x.b": [1, 2], "x.offsets": [0, 1]}, "'x.a' has 1 items and 'x.b' has 2"),
        ({"x": np.zeros((1,) * 9)}, "more than 8 axes"),
    ],
)
def test_npz_members_that_are_refused(tmp_path, lists, members, cause):
    np.savez(tmp_path / "t.npz", **members)
    with pytest.raises(FileError, match=cause):
        lists(tmp_path / "t.npz")


def test_an_npz_member_that_is_cut_short(tmp_path, lists):
    np.save(whole := io.BytesIO(), np.arange(9))
    with zipfile.ZipFile(tmp_path / "t.npz", "w") as archive:
        archive.writestr("x.npy", whole.getvalue()[:-1])
    with pytest.raises(FileError, match="'x.npy' is cut short"):
        lists(tmp_path / "t.npz")


def test_float16_stays_float16(saved, arrays, tmp_path):
    values = np.float16([0.1, 7, -65504])
    np.savez(tmp_path / "t.npz", x=values)
    with_null = saved({"x": pa.array(values, mask=np.array([False, True, False]))})
    for found in (arrays(with_null, fill=7), arrays(tmp_path / "t.npz")):
        assert (found["x"].dtype, found["x"].tolist()) == (np.float16, values.tolist())
