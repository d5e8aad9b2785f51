"""Reads Parquet, one leaf column of one row group at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow.parquet as pq

from ._arrow import chunk_of, columns_of, rows_per_piece
from ._source import Column, Options
from ._table import Chunk, Table


class Reader(Table):
    def __init__(self, file: BinaryIO, options: Options) -> None:
        super().__init__(file, options)
        # With a buffer, pages are read as they are needed, and not a row group's all at once.
        self._parquet = pq.ParquetFile(
            file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
        )
        self.rows = self._parquet.metadata.num_rows
        self.columns = columns_of(self._parquet.schema_arrow)

    def chunks(self, columns: list[Column]) -> Iterator[Chunk]:
        metadata = self._parquet.metadata
        for column in columns:
            leaf = self.columns.index(column)
            for number in range(metadata.num_row_groups):
                group = metadata.row_group(number)
                for batch in self._parquet.iter_batches(
                    rows_per_piece(group.column(leaf).num_values, group.num_rows),
                    row_groups=[number],
                    columns=[metadata.schema.column(leaf).path],
                    use_threads=False,
                ):
                    yield chunk_of(batch, column, self.options.fill)
