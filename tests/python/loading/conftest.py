"""What the tests of `read` and `load` share."""

import pytest


@pytest.fixture
def small_chunks(monkeypatch):
    """So that a few rows take many chunks, pieces and threads."""
    monkeypatch.setattr("arrayd.files._source.CHUNK_BYTES", 32)


@pytest.fixture(params=["parquet", "arrow", "feather", "arrows"])
def saved(request, tmp_path):
    """Writes columns in one of Arrow's formats, three rows to a batch."""
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")

    def saved(columns, name="t"):
        table, path = pa.table(columns), tmp_path / f"{name}.{request.param}"
        if request.param == "parquet":
            pq.write_table(table, path, row_group_size=3)
            return path
        new = pa.ipc.new_stream if request.param == "arrows" else pa.ipc.new_file
        options = pa.ipc.IpcWriteOptions(compression="lz4" if request.param == "feather" else None)
        with new(path, table.schema, options=options) as writer:
            writer.write_table(table, max_chunksize=3)
        return path

    return saved
