"""`read` gives what each format's own reader gives."""

import datetime
import decimal
import gzip
import json
import lzma
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arrayd.files import FileError, FileWarning

ak = pytest.importorskip("awkward")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
uproot = pytest.importorskip("uproot")

pytestmark = pytest.mark.usefixtures("small_chunks")

JETS = ak.Array([[{"pt": 1.5, "q": 1}, {"pt": 2.5, "q": -1}], [], [{"pt": 4.0, "q": 1}], [], []])


def host(array):
    return ak.to_backend(array, "cpu")


def assert_same(got, expected):
    """The type is right before anything is read, and afterwards."""
    assert ak.backend(got) == "arrayd"
    assert str(got.type) == str(expected.type)
    assert (str(host(got).type), host(got).tolist()) == (str(expected.type), expected.tolist())


LEAVES = {
    pa.bool_(): st.booleans(),
    pa.int8(): st.integers(-128, 127),
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.float32(): st.floats(allow_nan=False, width=32),
    pa.string(): st.text(max_size=4),
    pa.large_binary(): st.binary(max_size=4),
    pa.binary(2): st.binary(min_size=2, max_size=2),
    pa.date32(): st.dates(),
    pa.timestamp("us", "UTC"): st.integers(0, 2**50),
    pa.duration("ms"): st.integers(-(2**40), 2**40),
}
TYPES = st.recursive(
    st.sampled_from(list(LEAVES)),
    lambda inner: (
        st.builds(pa.list_, inner)
        | st.builds(pa.large_list, inner)
        | st.dictionaries(st.sampled_from(["a", "b", "a.b"]), inner, min_size=1).map(pa.struct)
    ),
    max_leaves=4,
)


def values(kind):
    if pa.types.is_struct(kind):
        present = st.fixed_dictionaries({field.name: values(field.type) for field in kind})
    else:
        present = LEAVES[kind] if kind in LEAVES else st.lists(values(kind.value_type), max_size=3)
    return st.one_of(present, present, st.none())


@settings(max_examples=settings().max_examples // 4 + 1)
@given(TYPES, st.data())
def test_any_nesting_of_any_rows(connection, saved, kind, data):
    column = pa.array(data.draw(st.lists(values(kind), min_size=1, max_size=9)), kind)
    entries = slice(*data.draw(st.tuples(*[st.none() | st.integers(-9, 9)] * 2)))
    expected = ak.from_arrow(pa.table({"x": column}))
    assert_same(connection.read(saved({"x": column}), entries=entries), expected[entries])


def test_types_that_awkward_cannot_convert(connection, saved):
    money = [decimal.Decimal("1.10"), None, decimal.Decimal("-0.07"), decimal.Decimal("99999.99")]
    columns = {
        "map": pa.array([[("a", 1), ("b", None)], None, [], []], pa.map_(pa.string(), pa.int8())),
        "money": pa.array(money, pa.decimal128(7, 2)),
        "id": pa.array([10**18 - 1, 1, 2, 3], pa.decimal128(18, 0)),
        "long": pa.array(money, pa.decimal128(38, 18)),
        "nothing": pa.nulls(4),
        "xy": pa.array([[1, 2]] * 4, pa.list_(pa.int8(), 2)),
    }
    table = connection.read(saved(columns))
    pairs = [{"key": "a", "value": 1}, {"key": "b", "value": None}]
    assert host(table["map"]).tolist() == [pairs, None, [], []]
    assert table.money.tolist() == [1.1, None, -0.07, 99999.99]
    for name in ("id", "nothing", "xy"):
        assert table[name].tolist() == columns[name].to_pylist()
    with pytest.warns(FileWarning, match="'long' has decimals of up to 38 digits") as caught:
        assert table.long.tolist() == table.money.tolist()
    assert caught[0].filename == __file__


def test_arrow_views_unions_runs_and_intervals(connection, tmp_path):
    compute = pytest.importorskip("pyarrow.compute")
    tags, members = pa.array([0, 1, 0], pa.int8()), [pa.array([1, 2, 3]), pa.array(list("abc"))]
    columns = {
        "view": pa.array(["a" * 20, None, ""], pa.string_view()),
        "lists": pa.array([[1, 2], None, [3]], pa.list_view(pa.int8())),
        "runs": compute.run_end_encode(pa.array([7, 7, None])),
        "union": pa.UnionArray.from_sparse(tags, members),
        "codes": pa.DictionaryArray.from_arrays([1, None, 0], [None, "b"]),
    }
    table = pa.table(columns | {"span": pa.array([(1, 2, 3)] * 3, pa.month_day_nano_interval())})
    with pa.ipc.new_file(tmp_path / "t.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=2)
    got = connection.read(tmp_path / "t.arrow")
    for name, column in columns.items():
        assert host(got[name]).tolist() == column.to_pylist()
    with pytest.raises(FileError, match="'span' cannot be read: month_day_nano_interval"):
        host(got.span)


def test_old_timestamps_and_files_without_rows(connection, tmp_path):
    table = pa.table({"t": [datetime.datetime(2009, 3, 1, 0, 1), None], "l": [["a"], []]})
    for rows in (table, table[:0]):
        pq.write_table(rows, path := tmp_path / "t.parquet", use_deprecated_int96_timestamps=True)
        assert_same(connection.read(path), ak.from_parquet(path))


@pytest.mark.parametrize(
    "array",
    [
        ak.Array({"Jet": ak.with_name(JETS, "Particle"), "pair": [(1, "a")] * 5, "m": np.eye(5)}),
        ak.Array([{"x": 1, "y": None}, None, {"x": 2, "y": 2.5}]),
        ak.Array([[1.5, None], [], None]),
        JETS,
    ],
    ids=["named", "missing rows", "no records", "lists of records"],
)
def test_what_awkward_wrote_keeps_its_type(connection, tmp_path, array):
    ak.to_parquet(array, tmp_path / "t.parquet", row_group_size=2)
    assert_same(connection.read(tmp_path / "t.parquet"), array)


def test_a_union_that_awkward_wrote(connection, tmp_path):
    pytest.importorskip("pyarrow", "26", "older ones write such a file wrongly")
    array = ak.Array({"Jet": ak.with_name(JETS, "Particle"), "either": [1, "a", [2], 3, "b"]})
    ak.to_feather(array, tmp_path / "t.feather")
    assert_same(connection.read(tmp_path / "t.feather"), array)


def test_categories_are_values_that_travel_as_codes(connection, tmp_path, monkeypatch):
    monkeypatch.setattr("arrayd.files._source.CHUNK_BYTES", 1 << 14)
    names = ["a" * 500, None, "b" * 500] * 1000 + ["c" * 500] * 1000
    table = pa.table({"name": pa.array(names).dictionary_encode()})
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=1500)
    before = connection.stats()
    column = connection.read(tmp_path / "t.parquet").name
    assert ak.sum(column == "c" * 500) == 1000
    sent = (connection.stats()[x] - before[x] for x in ("bytes_received", "shared_bytes_received"))
    assert sum(sent) < 50_000
    assert (str(column.type), column.tolist()) == ("4000 * ?string", names)


@pytest.mark.parametrize("events", [[5, 7, 9], [5, 6, 9]])
def test_a_named_pandas_index(connection, tmp_path, events):
    frame = pytest.importorskip("pandas").DataFrame({"event": events, "x": 1.5}).set_index("event")
    frame.to_parquet(tmp_path / "t.parquet")
    table = connection.read([tmp_path / "t.parquet"] * 2, entries=slice(1, 5))
    assert table.event.tolist() == (events * 2)[1:5]


def test_a_page_that_fails_its_checksum(connection, tmp_path):
    plain = {"use_dictionary": False, "compression": None, "write_statistics": False}
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({"x": ["sound"]}), path, write_page_checksum=True, **plain)
    path.write_bytes(path.read_bytes().replace(b"sound", b"found"))
    with pytest.warns(FileWarning, match="'x' fails its checksum"):
        assert connection.read(path).x.tolist() == ["found"]


def write_tree(path, branches, name="Events"):
    with uproot.recreate(path) as file:
        file.mktree("Runs", {"run": "int32"})
        tree = file.mktree(name, {k: ak.Array(v).type.content for k, v in branches.items()})
        for part in (slice(0, 2), slice(2, 3), slice(3, 5)):
            tree.extend({key: branch[part] for key, branch in branches.items()})
    return path


@pytest.mark.parametrize("entries", [slice(None), slice(1, 4), slice(3, 3)])
def test_a_ttree(connection, tmp_path, entries):
    branches = {"Jet": JETS, "m": np.eye(5), "s": ak.Array(list("abcde")), "ok": np.ones(5, bool)}
    path = write_tree(tmp_path / "odd:name.root", branches)
    assert_same(
        connection.read(path, entries=entries), uproot.open(path)["Events"].arrays()[entries]
    )


def test_branches_with_one_counter_share_their_offsets(connection, tmp_path, monkeypatch):
    path = write_tree(tmp_path / "t.root", {"Jet": JETS, "Other": JETS.q[::-1]})
    table = connection.read(path)
    assert table.Jet_pt._on_daemon.lists is table.Jet_q._on_daemon.lists
    monkeypatch.setattr("arrayd.files._readers._root._counter", lambda branch: "nJet")
    table = connection.read(path)
    assert (table.Jet_q.tolist(), table.Other.tolist()) == (JETS.q.tolist(), JETS.q[::-1].tolist())


def test_trees_are_chosen_or_listed(connection, tmp_path):
    path = write_tree(tmp_path / "t.root", {"x": np.arange(5)}, "in/a/folder")
    with pytest.raises(
        FileError, match="several trees; choose with --tree among Runs, in/a/folder"
    ):
        connection.read(path)
    assert connection.read(path, tree="in/a/folder").x.tolist() == [0, 1, 2, 3, 4]
    assert str(connection.read(path, tree="Runs").type) == "0 * {run: int32}"


def test_a_branch_that_uproot_cannot_interpret(connection, tmp_path, monkeypatch):
    path = write_tree(tmp_path / "t.root", {"x": np.arange(5), "s": ak.Array(list("abcde"))})

    def refuse(*_, **__):
        raise NotImplementedError("no streamer " * 5000)

    monkeypatch.setattr(uproot.AsStrings, "awkward_form", refuse)
    assert connection.read(path).s.tolist() == list("abcde")
    monkeypatch.setattr(uproot.AsStrings, "basket_array", refuse)
    table = connection.read(path)
    assert (table.fields, table[table.x > 2].x.tolist()) == (["x", "s"], [3, 4])
    with pytest.raises(FileError, match="'s' cannot be read: .* no streamer") as raised:
        host(table.s)
    assert len(str(raised.value)) < 500


def test_an_rntuple(connection, tmp_path):
    events = ak.Array(
        {
            "Jet": JETS,
            "maybe": [{"a": [1]}, None, {"a": []}, None, None],
            "deep": [[["a", "bc"], []]] * 5,
            "pair": [(1, 2.5)] * 5,
            "either": [1, "a", 2, "b", 3],
        }
    )
    with uproot.recreate(path := tmp_path / "t.root") as file:
        file.mkrntuple("Events", events[:2]).extend(events[2:])
    assert_same(connection.read(path), uproot.open(path)["Events"].arrays())
    assert connection.read(path, columns="Jet.q", entries=slice(1, 3)).Jet.q.tolist() == [[], [1]]


def test_an_rntuple_with_a_field_that_uproot_refuses(connection, tmp_path, monkeypatch):
    with uproot.recreate(path := tmp_path / "t.root") as file:
        file.mkrntuple("Events", ak.Array({"Jet": JETS, "blob": range(5)}))
    to_akform = uproot.behaviors.RNTuple.HasFields.to_akform

    def refusing(self, **options):
        if self.name in ("Events", "blob"):
            raise NotImplementedError("streamer fields")
        return to_akform(self, **options)

    monkeypatch.setattr(uproot.behaviors.RNTuple.HasFields, "to_akform", refusing)
    table = connection.read(path)
    assert table.Jet.tolist() == JETS.tolist()
    with pytest.raises(FileError, match="'blob' cannot be read: .* streamer fields"):
        host(table.blob)


CUBE = np.arange(105).reshape(5, 3, 7)
ARRAYS = {
    "cube": CUBE,
    "fortran": np.asfortranarray(CUBE.astype(">i2")),
    "text": np.array(["größe", "", "a", "bc", "d"]),
    "grid": np.asfortranarray(np.array([[b"a", b"bc"]] * 5)),
    "days": np.arange(5).astype("M8[D]"),
    "complex": np.arange(5) * 1j,
    "rows": np.array([(n, [n, 2.5], "ab") for n in range(5)], "i2,2>f4,U3"),
    "empty": np.zeros((5, 0)),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_npy(connection, tmp_path, name):
    np.save(path := tmp_path / "t.npy", array := ARRAYS[name])
    native = ak.from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))
    assert (
        host(connection.read([path, path], entries=slice(1, 8))).tolist()
        == (native.tolist() * 2)[1:8]
    )


def test_npz(connection, tmp_path):
    lists = {
        "J.offsets": [1, 2, 2, 2, 2, 3],
        "J.hits.offsets": [0, 1, 3, 4],
        "J.hits": [6, 7, 8, 9],
    }
    np.savez_compressed(path := tmp_path / "t.npz", **ARRAYS, **lists, version=3, short=[1, 2])
    table = connection.read(path)
    assert table.J.hits.tolist() == [[[7, 8]], [], [], [], [[9]]]
    assert table.fortran.tolist() == table.cube.tolist() == CUBE.tolist()
    assert table.rows.f2.tolist() == ["ab"] * 5
    with pytest.raises(FileError, match="'version' is a single value"):
        host(table.version)
    with pytest.raises(FileError, match="'short' has 2 rows, and others have 5"):
        host(table.short)
    assert connection.read(path, columns="short").short.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("ending", "pack"), [("", bytes), (".gz", gzip.compress), (".xz", lzma.compress)]
)
def test_json_lines_whose_types_show_late(connection, tmp_path, ending, pack):
    rows = [
        {"n": 1, "when": "2026-03-01", "day": "2026-03-01", "l": []},
        {"n": None, "when": "2026-03-02", "l": [{"a": 1}]},
        {"n": 2.5, "when": "never", "day": "2026-03-03", "l": [{"b": "größe"}], "late": True},
    ]
    text = "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in rows).encode()
    (path := tmp_path / f"t.jsonl{ending}").write_bytes(pack(b"\xef\xbb\xbf" + text))
    whole = pytest.importorskip("pyarrow.json").read_json(pa.py_buffer(text))
    assert_same(connection.read(path), ak.from_arrow(whole))


@pytest.mark.parametrize("size", [32, 1 << 20])
def test_faults_in_json_lines(connection, tmp_path, monkeypatch, size):
    monkeypatch.setattr("arrayd.files._source.CHUNK_BYTES", size)
    (path := tmp_path / "t.jsonl").write_text('{"a": 1, "b": 1}\n\n{"a": 2, "b": "two"}\n')
    table = connection.read(path)
    assert table.a.tolist() == [1, 2]
    with pytest.raises(FileError, match=r"'b' cannot be read: .*(line|lines from) [23]"):
        host(table.b)
    for text, line in [('{"a": 1}\n\n{"a": 2,}\n', 3), ('[{"a": 1},\n{"a": 2}]', 1)]:
        path.write_text(text)
        with pytest.raises(FileError, match=f"t.jsonl: line {line}: .* one object on each line"):
            connection.read(path)


def test_csv_through_its_spool(connection, tmp_path, monkeypatch):
    for name in ("BLOCK_BYTES", "BLOCK_BYTES_A_COLUMN"):
        monkeypatch.setattr(f"arrayd.files._csv.{name}", 1)
    rows = [f"{n},,2026-03-01,a,{n}\n" for n in range(30)]
    text = "n,late,t,s,odd\n" + "".join(rows) + ",,,,\n0.5,7,2026-03-01 10:00:00,bc,1o\n"
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(text.encode()))
    with pytest.warns(FileWarning, match=r"t\.csv\.gz: .* line 32") as caught:
        table = connection.read(path, entries=slice(29, None), dtype={"n": "float16"})
    assert caught[0].filename == __file__
    assert (str(table.n.type), table.n.tolist()) == ("2 * ?float16", [29, 0.5])
    assert (table.late.tolist(), table.s.tolist()) == ([None, 7], ["a", "bc"])
    assert [time.hour for time in host(table.t).tolist()] == [0, 10]
    with pytest.raises(FileError, match=r"t\.csv\.gz: line 33, column 'odd'"):
        host(table.odd)
    with warnings.catch_warnings(action="error"):
        assert connection.read(path, columns="s", keep_empty_rows=True).s.tolist()[-2:] == [
            None,
            "bc",
        ]
