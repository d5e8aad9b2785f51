"""What holds for every format: all or nothing, bounded memory, and the command line."""

import json
import os
import pty
import subprocess
import sys

import numpy as np
import pytest

import arrayd
from arrayd.__main__ import main
from arrayd.files import FileError, load
from arrayd.files._readers import _numpy
from daemons import BIN, Daemon

MIB = 1 << 20
# ru_maxrss would count this process's own peak, which the child inherits.
PEAK = """
import os, re, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # the bound is for each core
from arrayd.__main__ import main
from arrayd.files import _source
_source.CHUNK_BYTES //= 4  # so that the smaller file reaches the bound too
assert main(sys.argv[1:]) == 0
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@pytest.fixture
def npz(tmp_path):
    np.savez(tmp_path / "t.npz", a=np.arange(3), b=np.ones(2, np.float32))
    return tmp_path / "t.npz"


@pytest.fixture
def run(daemon, connection, capsys):
    def run(*arguments):
        try:
            status = main(["load", "--connect", daemon.address, *map(str, arguments)])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def python(*arguments, check=False, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, timeout=120, check=check, **options
    )


def every_name(connection):
    return [entry["name"] for entry in connection.call("list")]


def test_the_command_lists_what_it_published(daemon, connection, npz):
    done = python("-m", "arrayd", "load", npz, "/t", "--connect", daemon.address, check=True)
    assert done.stdout == "/t/a: int64 [3]\n/t/b: float32 [2]\n"
    assert connection.open("/t/a").tolist() == [0, 1, 2]


def test_several_files_and_a_warning(run, connection, tmp_path):
    pytest.importorskip("pyarrow")
    (tmp_path / "1.csv").write_text(",a\n0,1\n,\n1,2\n")
    (tmp_path / "2.csv").write_text(",a\n0,2.5\n")
    status, out, err = run(tmp_path / "1.csv", tmp_path / "2.csv", "/t", "--exclude", "")
    assert (status, out, err.count("\n")) == (0, "/t/a: float64 [3]\n", 1)
    assert err.startswith(f"arrayd: {tmp_path}/1.csv: ") and "line 3" in err


def test_what_could_not_be_opened_is_not_loaded(run, tmp_path):
    pytest.importorskip("pyarrow")
    pytest.importorskip("ml_dtypes")
    (path := tmp_path / "t.csv").write_text("a,b\n1.5,x\n")
    assert "cannot hold the bfloat16 column 'a'" in run(path, "/t", "--dtype", "a=bfloat16")[2]
    assert run(path, "/t", "--dtype", "a=bfloat16", "--columns", "a")[1] == "/t/a: bfloat16 [1]\n"


@pytest.mark.parametrize("old", ["/t", "/t.offsets", "/t/a", "/t/other/deep"])
def test_names_under_the_prefix_need_replace(connection, npz, old):
    for name in (old, "/t2", "/t.b"):
        connection.call("put", x=[9], out=name)
    before = every_name(connection)
    with pytest.raises(arrayd.Error, match="--replace"):
        load(connection, npz, "/t")
    assert every_name(connection) == before
    assert load(connection, npz, "/t/", replace=True) == ["/t/a", "/t/b"]
    assert every_name(connection) == ["/t.b", "/t/a", "/t/b", "/t2"]


def test_nothing_shows_until_the_end_and_a_failure_leaves_nothing(
    daemon, connection, npz, monkeypatch
):
    connection.call("put", x=[9], out="/t/a")
    stream, seen = _numpy.Npz._stream, []

    def failing(self, column, rows):
        yield from stream(self, column, rows)
        if column.paths == (("b",),):
            with arrayd.connect(daemon.address) as other:
                seen.extend(every_name(other))
            raise OSError("the disk has gone")

    monkeypatch.setattr("arrayd.files._source.CHUNK_BYTES", 8)
    monkeypatch.setattr(_numpy.Npz, "_stream", failing)
    with pytest.raises(FileError, match="the disk has gone"):
        load(connection, npz, "/t", replace=True)
    assert seen == every_name(connection) == ["/t/a"]
    assert connection.open("/t/a").tolist() == [9]


def test_a_file_that_changes_is_not_published(connection, npz, monkeypatch):
    stream = _numpy.Npz._stream

    def changing(self, column, rows):
        os.utime(npz, (0, 0))
        return stream(self, column, rows)

    monkeypatch.setattr(_numpy.Npz, "_stream", changing)
    with pytest.raises(FileError, match="changed since it was opened"):
        load(connection, npz, "/t")
    assert every_name(connection) == []


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("gone.npz /t", 1, "gone.npz: No such file"),
        ("/dev/null /t --format npz", 1, "not a regular file"),
        ("/dev/null /t", 1, "give --format"),
        ("t.root:Events /t", 1, "No such file or directory; name a tree with --tree"),
        ("t.npz /t --columns aa", 1, "matches no column; did you mean 'a'?"),
        ("t.npz /t --exclude *", 1, "leave no column"),
        ("t.npz t", 2, "/events"),
        ("t.npz /", 2, "/events"),
        ("t.npz", 2, "required: /PREFIX"),
        ("t.npz /t --tree Events", 2, "--tree does not apply"),
        ("t.csv /t --skip-lines 4-2", 2, "'4-2' is not a line"),
        ("t.csv /t --dtype a=text", 2, "expected one of bool"),
        ("t.csv /t --encoding klingon", 2, "'klingon'"),
        ("t.npz /t --connect unix:nobody.sock", 3, "nobody.sock"),
        ("\x1b[2J.npz /t", 1, r"\x1b[2J.npz"),
    ],
)
def test_a_failure_is_one_line(run, npz, monkeypatch, arguments, status, cause):
    monkeypatch.chdir(npz.parent)
    given, out, err = run(*arguments.split())
    assert (given, out, err.count("\n")) == (status, "", 1)
    assert cause in err


@pytest.mark.parametrize(
    ("kind", "library"),
    [("parquet", "pyarrow"), ("arrow", "pyarrow"), ("csv", "pyarrow"), ("root", "uproot")],
)
def test_a_missing_library_gives_the_pip_command(daemon, npz, kind, library):
    hide = f"import sys; sys.modules[{library!r}] = None; import arrayd.__main__ as m; m.main()"
    flags = ["--format", kind, "--connect", daemon.address]
    done = python("-c", hide, "load", npz, "/t", *flags, stderr=subprocess.PIPE)
    assert done.stderr.endswith(f"run: pip install 'arrayd[{kind}]'\n")


def test_a_token_is_sent_and_a_role_is_obeyed(run, npz, tmp_path):
    tokens = {}
    with (tmp_path / "users").open("w") as users:
        for role in ("writer", "reader"):
            command = [BIN / "arrayctl", "token", role, "--role", role, "--json"]
            made = json.loads(subprocess.check_output(command))
            tokens[role] = made["token"]
            print(made["entry"], file=users)
    (tmp_path / "users").chmod(0o600)
    (tmp_path / "token").write_text(tokens["writer"])
    with Daemon("--tokens", tmp_path / "users") as daemon:
        flags = [npz, "/t", "--connect", daemon.address]
        assert run(*flags)[0] == 3
        assert run(*flags, f"--token={tokens['reader']}")[0] == 1
        assert run(*flags, "--token-file", tmp_path / "token")[0] == 0


def test_progress_shows_on_a_terminal(daemon, connection, npz):
    pytest.importorskip("tqdm")
    eager = "import arrayd.__main__ as m, arrayd._progress as u\nu.PATIENCE = 0; m.main()"
    command = ["-c", eager, "load", npz, "/t", "--replace", "--connect", daemon.address]
    assert python(*command, stderr=subprocess.PIPE).stderr == ""
    screen, terminal = pty.openpty()
    python(*command, stderr=terminal, env=os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "24"})
    os.close(terminal)
    assert b"loading" in os.read(screen, 1 << 16)
    os.close(screen)


def write(path, size):
    """A file whose arrays take `size` bytes, in one batch or row group where that is allowed."""
    values = np.arange(size // 8) % 1000
    if path.suffix == ".npz":
        return np.savez_compressed(path, x=np.zeros((size // 16, 2), order="F"))
    if path.suffix == ".csv":
        pytest.importorskip("pyarrow")
        return path.write_text("x,y\n" + "1,2.500001\n" * (size // 16))
    if path.suffix == ".root":
        with pytest.importorskip("uproot").recreate(path, compression=None) as file:
            tree = file.mktree("T", {"x": "int64"})
            for part in np.split(values, size // MIB):
                tree.extend({"x": part})
        return None
    pa = pytest.importorskip("pyarrow")
    table = pa.table({"x": pa.ListArray.from_arrays(range(0, len(values) + 1, 1024), values)})
    if path.suffix == ".parquet":
        plain = {"use_dictionary": False, "compression": None}
        return pytest.importorskip("pyarrow.parquet").write_table(table, path, **plain)
    with pa.ipc.new_file(path, table.schema) as writer:
        return writer.write_table(table)


@pytest.mark.parametrize("kind", ["parquet", "arrow", "root", "npz", "csv"])
def test_memory_is_bounded_on_both_sides(tmp_path, kind):
    path, peaks = tmp_path / f"t.{kind}", []
    for size in (80 if kind == "csv" else 32, 160):  # parsed rows take longer to reach the bound
        write(path, size * MIB)
        with Daemon("--memory-limit", f"{size + 20}MiB") as daemon:
            flags = ["-q", "--connect", daemon.address]
            peaks.append(int(python("-c", PEAK, "load", path, "/t", *flags, check=True).stdout))
        path.unlink()
    assert (peaks[1] - peaks[0]) * 1024 < 48 * MIB


@pytest.mark.parametrize("kind", ["parquet", "arrow", "root", "npz"])
def test_a_file_that_is_cut_short(run, connection, tmp_path, kind):
    write(path := tmp_path / f"t.{kind}", MIB)
    os.truncate(path, path.stat().st_size // 2)
    status, _, err = run(path, "/t")
    assert (status, err.count("\n"), every_name(connection)) == (1, 1, [])
    assert f"t.{kind}: cannot be read as" in err


def test_a_file_too_large_for_the_daemon(tmp_path):
    write(tmp_path / "t.npz", 16 * MIB)
    with Daemon("--memory-limit", "8MiB") as daemon, arrayd.connect(daemon.address) as connection:
        with pytest.raises(arrayd.OutOfMemoryError, match="16.0 MiB.*--columns"):
            load(connection, tmp_path / "t.npz", "/t")
        assert every_name(connection) == []
