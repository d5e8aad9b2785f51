"""Arrays of every type keep it under a shared name, and in snapshots."""

import json
import subprocess

import awkward as ak
import numpy as np
import pytest

import arrayd
from daemons import BIN, ROOT, Daemon

pytestmark = pytest.mark.filterwarnings("error::arrayd.DownloadWarning")

FIXTURE = ROOT / "tests/fixtures/published-format-1.tar.gz"


def samples():
    """The fixture has each of these, so they may grow but not change."""
    jets = ak.Array(
        [[{"pt": 1.5, "hits": [1, 2], "tag": None}], [], [{"pt": 2, "hits": [], "tag": "b"}]]
    )
    return {
        "options": ak.Array([[1.5, None], None, []]),
        "unmasked": ak.Array(ak.contents.UnmaskedArray(ak.contents.NumpyArray(np.arange(2)))),
        "nested": ak.Array([[[1], []], [], [[2, 3]]]),
        "strings": ak.Array(["größe", None, ""]),
        "bytes": ak.Array([b"\0\xff", b""]),
        "tuples": ak.Array([(1, [True]), (2, [])]),
        "events": ak.zip(
            {"z": [1, 2, 3], "Jet": ak.with_name(jets, "Jet"), "a": ["x", "y", ""]}, depth_limit=1
        ),
        "regular": ak.to_regular(ak.Array([[[1], []], [[2, 3], [4]]])),
        "hollow": ak.to_regular(ak.Array([[], []])),
        "table": ak.Array({"m": np.arange(12).reshape(2, 3, 2), "s": ["a", "b"]}),
        "times": ak.Array(np.array(["2020-01-01T12", "NaT"], "M8[h]")),
        "named": ak.with_parameter(ak.Array([1, 2]), "unit", {"GeV": [1]}),
        "fieldless": ak.Array([{}, {}]),
        "nothing": ak.Array([None, None]),
        "empty": ak.Array([]),
        "union": ak.Array([1, [2.5], "a", 4]),
        "optional-union": ak.Array([[1, None, "a"], []]),
        "complex": ak.Array([[{"c": 1 + 2j, "n": 1}], [None]]),
        "categorical": ak.str.to_categorical(ak.Array(["a", "b", "a"])),
        "odd": ak.Array([{".type": "a", ".0-valid": None, "": [1], "a/b": 2}, None]),
    }


def assert_same(opened, value):
    assert ak.backend(opened) == "arrayd"
    back = ak.to_backend(opened, "cpu")
    assert (str(back.type), repr(back.tolist())) == (str(value.type), repr(value.tolist()))


@pytest.mark.parametrize("name", samples())
def test_any_type_comes_back_whole(daemon, connection, name):
    value = samples()[name]
    with daemon.connect() as publisher:
        there = publisher.awkward(value)
        publisher.publish("/whole", there)
        publisher.publish("/cut", there[::-1][: len(value) - 1])
    assert_same(connection.open("/whole"), value)
    assert_same(connection.open("/cut", hold=False), value[::-1][: len(value) - 1])
    connection.publish("/again", connection.open("/whole"))
    assert_same(connection.open("/again"), value)


def test_snapshots_keep_them_and_the_first_format_opens(tmp_path):
    (tmp_path / "old").mkdir(0o700)
    subprocess.run(["tar", "-xf", FIXTURE, "--no-same-owner", "-C", tmp_path / "old"], check=True)
    with Daemon("--state-dir", tmp_path / "new") as daemon, daemon.connect() as connection:
        for name, value in samples().items():
            connection.publish(f"/{name}", connection.awkward(value))
        connection.call("save")
    for folder in ("old", "new"):
        with Daemon("--state-dir", tmp_path / folder) as daemon, daemon.connect() as connection:
            for name, value in samples().items():
                assert_same(connection.open(f"/{name}"), value)


def test_what_the_released_classes_hold_keeps_its_names_and_class(connection):
    plain = ak.Array({"Jet": [[{"pt": 1.5}], []], "m": np.ones((2, 3))})
    connection.publish("/p", connection.awkward(plain))
    assert connection.names() == ["/p/Jet.offsets", "/p/Jet/pt", "/p/m"]
    assert isinstance(connection.open("/p"), arrayd.Record)
    connection.publish("/p/s", ak.Array(["a", None]))
    assert connection.open("/p/m").shape == (2, 3)
    assert_same(connection.open("/p"), ak.with_field(plain, ["a", None], "s"))
    with pytest.raises(arrayd.InvalidError, match="replace=True"):
        connection.publish("/p/s", [1, 2])


def test_a_field_opens_with_the_lists_and_options_above_it(connection):
    events, odd = samples()["events"], samples()["odd"]
    connection.publish("/e", connection.awkward(events))
    connection.publish("/odd", connection.awkward(odd))
    assert isinstance(connection.open("/e/z"), arrayd.Array)
    assert isinstance(pt := connection.open("/e/Jet/pt"), arrayd.Jagged)
    assert pt.tolist() == events.Jet.pt.tolist()
    for field in ("hits", "tag"):
        assert_same(connection.open(f"/e/Jet/{field}"), events.Jet[field])
    assert_same(connection.open("/odd/a%2Fb"), odd["a/b"])
    assert connection.open("/odd/.0-valid").tolist() == [True, False]
    with pytest.raises(arrayd.NotFoundError, match="/e/Jet/none"):
        connection.open("/e/Jet/none")
    connection.unpublish("/e/a")
    assert connection.open("/e").fields == ["z", "Jet"]


def test_the_buffers_are_plain_arrays_to_other_clients(daemon, connection):
    connection.publish("/x", connection.awkward([[[1, 2], []], None, [[3]]]))
    assert connection.names() == ["/x", "/x.offsets", "/x/.0-valid", "/x/.2-offsets", "/x/.type"]
    arguments = ["segment_reduce", "op=sum", "x=/x", "offsets=/x/.2-offsets"]
    output = subprocess.check_output([BIN / "arrayctl", "--connect", daemon.address, *arguments])
    assert output.strip() == b"[3, 0, 3]"
    levels = json.loads(bytes(connection.open("/x/.type").to_numpy()))["levels"]
    assert [level["kind"] for level in levels] == ["option", "list", "list", "numbers"]


def test_the_release_could_name_a_field_like_a_part(connection):
    for field in (".type", ".0-valid"):
        connection.call("put", x=np.array([1.5]), out=f"/old/{field}")
    assert connection.open("/old").tolist() == [{".type": 1.5, ".0-valid": 1.5}]


def test_a_single_record_is_refused(connection):
    with pytest.raises(arrayd.InvalidError, match="single record"):
        connection.publish("/x", connection.awkward([{"a": "b"}])[0])


def changed(depth, **changes):
    def change(document):
        document["levels"][depth] |= changes
        return json.dumps(document)

    return change


@pytest.mark.parametrize(
    "name, part, damage, cause",
    [
        ("options", "/.type", lambda _: "{", "not JSON"),
        ("options", "/.type", lambda _: "[" * 100_000, "not JSON"),
        ("options", "/.type", lambda _: '{"version": 2}', "format 2.*upgrade"),
        ("options", "/.type", lambda _: '{"version": 1, "levels": [3]}', "expected a version"),
        ("options", "/.type", changed(0, kind="tree"), "expected a version"),
        ("options", "/.type", changed(0, length=-1), "length of its option is -1"),
        ("options", "/.type", changed(1, length=9), "3 rows, but its type says 9"),
        ("options", "/.type", changed(1, parameters={"__array__": "string"}), "string"),
        ("options", "/.0-valid", None, "needs /x/.0-valid"),
        ("options", "/.0-valid", [True], "mask has 1 items"),
        ("options", "/.0-valid", [1, 0, 1], "expected 1-D bool"),
        ("options", "/more", [1], "no place for /x/more"),
        ("options", ".offsets", [0, 2, 1, 2], "offsets fall"),
        ("options", ".offsets", [0, 2, 2, 7], "within the content's 2"),
        ("regular", "/.type", changed(0, size=3), "2 lists of 3"),
        ("times", "/.type", changed(0, time="float32"), "expected a datetime64"),
        ("tuples", "/0", None, "tuples of 2"),
        ("events", "/z", [1], "'z' has 1 rows"),
        ("union", "/.0-index", [0, 1, 2, 4], "from 0 to 4"),
        ("union", "/.0-index", [0, 1, 2, -1], "from -1 to 2"),
        ("union", "/.0-member0", None, "needs /x/.0-member0"),
        ("categorical", "/.type", changed(0, form={"class": "Tree"}), "refuses its form"),
        ("categorical", "/.0-node0-index", [0, 9, 0], "malformed"),
    ],
)
def test_a_malformed_layout_is_refused_with_its_cause(connection, name, part, damage, cause):
    connection.publish("/x", connection.awkward(samples()[name]))
    if callable(damage):
        text = damage(json.loads(bytes(connection.open("/x/.type").to_numpy())))
        damage = np.frombuffer(text.encode(), np.uint8)
    if damage is None:
        connection.call("free", names=["/x" + part])
    else:
        connection.call("put", x=np.asarray(damage), out="/x" + part)
    with pytest.raises(arrayd.InvalidError, match=f"(?s)/x.*{cause}"):
        ak.to_backend(connection.open("/x"), "cpu")
