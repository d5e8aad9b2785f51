"""What `read` and `iterate` do for every format: paths, laziness, memory and reading ahead."""

import doctest
import os
import re
import textwrap
import threading

import numpy as np
import pytest

import arrayd
from arrayd.__main__ import main
from arrayd.files import FileError
from daemons import ROOT, Daemon

ak = pytest.importorskip("awkward")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
uproot = pytest.importorskip("uproot")

_parquet = pytest.importorskip("arrayd.files._readers._parquet")

MIB = 1 << 20


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return path


@pytest.fixture
def decoded(monkeypatch):
    """The columns and the rows of the chunks of Parquet, as they are decoded."""

    class Log(list):
        changed = threading.Condition()

    log, chunk = Log(), _parquet.Parquet.chunk

    def noted(self, batch, column):
        with log.changed:
            log.append((".".join(column.paths[0]), len(batch)))
            log.changed.notify_all()
        return chunk(self, batch, column)

    monkeypatch.setattr(_parquet.Parquet, "chunk", noted)
    return log


def test_a_column_is_read_once_and_when_it_is_first_used(connection, tmp_path, decoded):
    jets = [[{"pt": 1.5, "eta": 0.5, "phi": 3.0}], []]
    others = {f"b{n}": [3, 4] for n in range(20)}
    table = connection.read(write(tmp_path / "t.parquet", Jet=jets, a=[1, 2], **others))
    assert (len(table), table.fields) == (2, ["Jet", "a", *others])
    assert "phi: ?float64" in str(table.type) and "??" in repr(table)
    assert not decoded
    for _ in range(2):
        assert table[table.a == 1].Jet.phi.tolist() == [[3.0]]
    assert [name for name, _ in decoded] == ["a", "Jet.pt", "Jet.phi"]


def test_a_damaged_column_troubles_only_its_users(connection, tmp_path):
    path = write(tmp_path / "t.parquet", Jet=[[{"pt": 1.5, "eta": 0.5}], []], a=[1, 2])
    with path.open("r+b") as file:
        file.seek(pq.read_metadata(path).row_group(0).column(0).dictionary_page_offset)
        file.write(b"\xff" * 16)
    table = connection.read(path)
    assert (table.a.tolist(), table.Jet.eta.tolist()) == ([1, 2], [[0.5], []])
    for _ in range(2):
        with pytest.raises(
            FileError, match="t.parquet: cannot be read as Parquet, in column 'Jet.pt'"
        ):
            table.Jet.pt.tolist()


def test_a_table_with_an_unreadable_column_can_be_shown(connection, tmp_path):
    names = ["a", "a", *(f"b{n}" for n in range(20))]
    pq.write_table(pa.table([[1]] * 22, names=names), tmp_path / "t.parquet")
    table = connection.read(tmp_path / "t.parquet")
    assert "a: ?unknown" in repr(table) and table[0].b0 == 1
    with pytest.raises(FileError, match="2 columns are named 'a'"):
        ak.to_backend(table, "cpu")


def test_a_file_that_changes_or_goes(connection, tmp_path, monkeypatch):
    write(tmp_path / "t.parquet", a=[1], b=[2])
    monkeypatch.chdir(tmp_path)
    table = connection.read("t.parquet")
    monkeypatch.chdir("/")
    assert table.a.tolist() == [1]
    write(tmp_path / "t.parquet", a=[1, 2], b=[3, 4])
    with pytest.raises(FileError, match="changed since it was opened"):
        table.b.tolist()
    (tmp_path / "t.parquet").unlink()
    with pytest.raises(FileError, match="No such file"):
        table.b.tolist()
    assert table.a.tolist() == [1]


def test_lists_globs_and_partitioned_folders(connection, tmp_path):
    folder = tmp_path / "runs[1]"
    first = write(folder / "day=1/site=a%2Fb/0.parquet", x=[1, 2])
    second = write(folder / "day=2/site=__HIVE_DEFAULT_PARTITION__/0.parquet", x=[3])
    for name in ("_SUCCESS", "day=1/.0.parquet.crc", "notes.md"):
        (folder / name).write_text("?")
    assert connection.read([second, str(first)]).tolist() == [{"x": 3}, {"x": 1}, {"x": 2}]
    expected = {"x": [1, 2, 3], "day": [1, 1, 2], "site": ["a/b", "a/b", None]}
    for paths in (folder, f"{folder}/", f"{tmp_path}/runs*/**/*.parquet"):
        table = connection.read(paths)
        assert {name: table[name].tolist() for name in table.fields} == expected
    assert [chunk.day.tolist() for chunk in connection.iterate(folder)] == [[1, 1], [2]]
    with pytest.raises(FileError, match="matches no files"):
        connection.read(tmp_path / "*.root")
    (folder / "list.csv").write_text("a\n1\n")
    with pytest.raises(FileError, match="is CSV but .* is Parquet; give --format"):
        connection.read(folder)
    assert len(connection.read(folder, format="parquet")) == 3


@pytest.mark.parametrize("kind", ["parquet", "feather", "root", "npz", "csv", "jsonl"])
def test_urls(connection, tmp_path, kind):
    frame, path = (
        pytest.importorskip("pandas").DataFrame({"x": [1, 5], "y": 2}),
        tmp_path / f"t.{kind}",
    )
    if kind == "root":
        with uproot.recreate(path) as file:
            file.mktree("T", {"x": frame.x.to_numpy()})
    elif kind == "npz":
        np.savez(path, **frame)
    elif kind == "jsonl":
        frame.to_json(path, lines=True, orient="records")
    else:
        getattr(frame, f"to_{kind}")(path)
    memory = pytest.importorskip("fsspec").filesystem("memory")
    for day in (1, 2):
        memory.pipe(f"/{kind}/day={day}/t.{kind}", path.read_bytes())
    assert connection.read(f"memory://{kind}/day=1/t.{kind}").x.tolist() == [1, 5]
    for url in (f"memory://{kind}", f"memory://{kind}/*/*.{kind}"):
        table = connection.read(url)
        assert (table.x.tolist(), table.day.tolist()) == ([1, 5, 1, 5], [1, 1, 2, 2])
    with pytest.raises(FileError, match=f"gone.{kind}: it cannot be found"):
        connection.read(f"memory://gone.{kind}")


def test_files_whose_columns_differ(connection, saved):
    one = saved({"n": [1], "odd": [1], "J": [[{"a": 1}]], "none": [None]}, "one")
    two = saved({"n": [2.5], "odd": ["a"], "J": [[{"b": 2}]], "none": ["x"], "new": [[1]]}, "two")
    table = connection.read([one, two])
    assert (table.n.tolist(), table.new.tolist()) == ([1, 2.5], [None, [1]])
    assert table.none.tolist() == [None, "x"]
    assert table.J.tolist() == [[{"a": 1, "b": None}], [{"a": None, "b": 2}]]
    with pytest.raises(
        FileError, match=r"'odd' cannot be read: int64 in .*one.*, but text in .*two"
    ):
        table.odd.tolist()


def test_columns_are_chosen_by_name_or_wildcard(connection, tmp_path):
    path = write(tmp_path / "t.parquet", Jet=[[{"pt": 1, "eta": 2}]], a1=[3], a2=[4])
    table = connection.read(path, columns=["a*", "Jet.eta"], exclude="a1")
    assert table.tolist() == [{"Jet": [{"eta": 2}], "a2": 4}]
    with pytest.raises(FileError, match="did you mean 'Jet'"):
        connection.read(path, columns="Jets")


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"entries": slice(0, 9, 2)}, arrayd.InvalidError, "no step"),
        ({"entries": 5}, arrayd.InvalidError, r"slice\(1000\)"),
        ({"entries": slice(-5, None)}, arrayd.InvalidError, "from the end"),
        ({"step_size": "lots"}, arrayd.InvalidError, "200 MB"),
        ({"step_size": 0}, arrayd.InvalidError, "step_size is 0"),
        ({"tree": "Events"}, arrayd.InvalidError, "does not apply to Parquet"),
        ({"colums": ["a"]}, TypeError, "'colums'"),
        ({"fill": 0}, TypeError, "fill_none"),
    ],
)
def test_bad_arguments_are_refused_at_once(connection, tmp_path, options, error, cause):
    with pytest.raises(error, match=cause):
        connection.iterate(write(tmp_path / "t.parquet", a=[1]), **options)


def test_many_files_do_not_stay_open(connection, tmp_path):
    for n in range(40):
        write(tmp_path / f"{n:02}.parquet", x=[n])
    before = len(os.listdir("/proc/self/fd"))
    table = connection.read(tmp_path)
    assert table.x.tolist() == list(range(40))
    assert len(os.listdir("/proc/self/fd")) < before + 5


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("step", [1, 2, 4, 100, "100 B"])
def test_chunks_make_up_the_whole(connection, saved, step):
    lists = [[{"a": n, "b": str(n)}] * (n % 3) for n in range(11)]
    path = saved({"x": lists})
    chunks = list(connection.iterate([path] * 3, step_size=step, entries=slice(2, 21)))
    assert [row for chunk in chunks for row in chunk.x.tolist()] == (lists * 3)[2:21]
    assert max(map(len, chunks)) <= (8 if isinstance(step, str) else step)


@pytest.mark.usefixtures("small_chunks")
def test_chunks_may_be_used_in_any_order(connection, saved):
    chunks = list(connection.iterate(saved({"x": range(12)}), step_size=2))
    for n in (0, 5, 2, 4, 1):
        assert chunks[n].x.tolist() == [2 * n, 2 * n + 1]


def test_the_next_chunk_is_decoded_ahead(connection, tmp_path, decoded):
    paths = [write(tmp_path / f"{n}.parquet", a=[n] * n, b=[0] * n) for n in (1, 2)]
    chunks = connection.iterate([*paths, tmp_path / "gone.parquet"])
    assert next(chunks).a.tolist() == [1]
    with decoded.changed:
        assert decoded.changed.wait_for(lambda: ("a", 2) in decoded, 60)
    assert next(chunks).a.tolist() == [2, 2]
    assert decoded == [("a", 1), ("a", 2)]
    with pytest.raises(FileError, match="gone.parquet: No such file"):
        next(chunks)


def test_a_data_set_larger_than_the_daemons_memory(tmp_path):
    values = np.arange(8 * MIB) % 1000
    path = write(
        tmp_path / "t.parquet", x=pa.ListArray.from_arrays(range(0, 8 * MIB + 1, 16), values)
    )
    with Daemon("--memory-limit", "32MiB") as daemon, daemon.connect() as small:
        with pytest.raises(arrayd.OutOfMemoryError, match="column 'x'.*use iterate"):
            ak.sum(small.read(path).x)
        sums = [
            ak.sum(ak.sum(chunk.x, axis=1), axis=0, keepdims=True) for chunk in small.iterate(path)
        ]
        assert sum(total[0] for total in sums) == values.sum()


def test_an_interrupted_read_can_be_tried_again(connection, tmp_path, monkeypatch, small_chunks):
    table = connection.read(write(tmp_path / "t.parquet", x=[[n] for n in range(99)]))
    transfers = connection._session.transfers

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(transfers, "write", interrupt)
        table.x.tolist()
    assert table.x.tolist() == [[n] for n in range(99)]


def test_the_manual_runs_as_shown(connection, tmp_path, monkeypatch, capsys):
    jets = ak.Array([[45.0, 31.5], [], [60.0, 12.0]])
    with uproot.recreate(tmp_path / "nano.root") as file:
        tree = file.mktree("Events", {"Jet": "var * {pt: float32, eta: float32}", "MET_pt": "f4"})
        tree.extend({"Jet": ak.zip({"pt": jets, "eta": jets / 50}), "MET_pt": np.ones(3)})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ARRAYD_CONNECT", connection.address)
    text = (ROOT / "docs/files.md").read_text().replace("```", "")
    command, listing = re.search(r"\$ python -m arrayd (.*)\n((?: +/.*\n)+)", text).groups()
    assert (main(command.split()), capsys.readouterr().out) == (0, textwrap.dedent(listing))
    session = doctest.DocTestParser().get_doctest(text, {}, "files", "files.md", 0)
    outcome = doctest.DocTestRunner().run(session)
    assert outcome.attempted and not outcome.failed
