"""Parquet and Arrow IPC output.

Both fix their schema before the first record. When it must widen, and after a checkpoint, a new draft begins. The
drafts are merged once at the end.
"""

import base64
import contextlib
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.formats.columnar import read_tables
from oddflow.connectors.formats.columns import decoded
from oddflow.connectors.formats.encoders import scored_table
from oddflow.connectors.formats.schemas import MisfitError, conform, widen
from oddflow.connectors.sinks.sink import FileSink
from oddflow.connectors.storage.destination import Destination
from oddflow.connectors.storage.marks import Position

_GROUP_BYTES = 8 << 20
_GROUP_BYTES_A_COLUMN = 32 << 10  # The footer, held in memory, grows with groups times columns.
_MOST_GROUP_BYTES = 32 << 20
_MOST_PIECES = 64


class _Draft:
    """One file with one schema. Gathers small tables into row groups of a useful size."""

    def __init__(self, path: Path, format: str, schema: pa.Schema, *, streamed: bool) -> None:
        self.path = path
        self.schema = schema
        self._file = pa.OSFile(os.fsencode(path), "ab")
        opener = _parquet_writer if format == "parquet" else pa.ipc.new_stream if streamed else pa.ipc.new_file
        self._writer = opener(self._file, schema)
        self._group_bytes = min(max(_GROUP_BYTES, len(schema) * _GROUP_BYTES_A_COLUMN), _MOST_GROUP_BYTES)
        self._joined: list[pa.Table] = []
        self._pieces: list[pa.Table] = []
        self._size = 0

    def write(self, table: pa.Table) -> None:
        table = conform(table, self.schema)
        if len(table):
            self._pieces.append(table)
            # A slice holds on to more than its own bytes, but those are slower to count.
            size = table.get_total_buffer_size()
            self._size += size if size < 16 * len(table) * len(self.schema) else table.nbytes
        if self._size >= self._group_bytes:
            self._flush()
        elif len(self._pieces) == _MOST_PIECES:
            self._joined.append(pa.concat_tables(self._pieces).combine_chunks())
            self._pieces = []

    def close(self) -> None:
        self._flush()
        self.abandon()

    def abandon(self) -> None:
        with self._file:
            self._writer.close()

    def _flush(self) -> None:
        if tables := self._joined + self._pieces:
            self._writer.write_table(pa.concat_tables(tables))
        self._joined, self._pieces, self._size = [], [], 0


def _parquet_writer(file: pa.NativeFile, schema: pa.Schema) -> Any:
    import pyarrow.parquet as pq

    # Measured floats rarely repeat: a dictionary makes them three times slower to write, and no smaller.
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    return pq.ParquetWriter(file, schema, use_dictionary=repeating, dictionary_pagesize_limit=1 << 16)


class ColumnarSink(FileSink):
    def __init__(self, destination: Destination, format: str, resume: Position | None = None) -> None:
        super().__init__(destination)
        self._format = format
        saved = resume and resume["schema"]
        self._schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(saved))) if saved else None
        self._draft: _Draft | None = None

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        try:
            super().__exit__(failure, *details)
        finally:
            if self._draft:
                with contextlib.suppress(OSError, pa.ArrowException):
                    self._draft.abandon()

    def _write(self, block: Block, added: pa.Table) -> None:
        table = scored_table(self._records(block), added)
        if self._format == "arrow" and any(pa.types.is_dictionary(kind) for kind in table.schema.types):
            # An IPC file allows one dictionary a column, and each block may bring its own.
            table = pa.table([decoded(column) for column in table.columns], table.column_names)
        schema = table.schema if self._schema is None else self._schema
        if table.schema != schema:
            schema = widen(schema, table.schema, added.column_names)
        draft = self._draft if self._draft and schema == self._schema else self._begin(schema)
        while True:
            try:
                return draft.write(table)
            except MisfitError as misfit:
                draft = self._begin(misfit.remedy)

    def _records(self, block: Block) -> pa.Table:
        if not block.numeric:
            return block.records
        from oddflow.connectors.formats.typed_cells import typed_records

        text = {field.name for field in self._schema or () if field.type == pa.string()}
        return typed_records(replace(block, numeric=block.numeric - text))

    def _pause(self) -> Position:
        if self._draft:
            self._draft.close()
            self._draft = None
        return {"schema": self._schema is not None and base64.b64encode(self._schema.serialize()).decode()}

    def _begin(self, schema: pa.Schema) -> _Draft:
        self._pause()
        self._schema, self._draft = schema, self._new_draft(schema)
        return self._draft

    def _new_draft(self, schema: pa.Schema) -> _Draft:
        streamed = self._destination.stream is not None or self._destination.name.endswith(".arrows")
        return _Draft(self._destination.new_draft(), self._format, schema, streamed=streamed)

    def _finish(self) -> None:
        drafts = self._destination.drafts
        if not drafts:
            self._begin(pa.schema([]))
        self._pause()
        if len(drafts) > 1:
            self._merge(list(drafts), self._schema)
        if self._destination.compression:
            plain, packed = drafts[-1], self._destination.new_draft()
            with plain.open("rb") as file, contextlib.closing(self._destination.open(packed)) as writer:
                shutil.copyfileobj(file, writer)

    def _merge(self, paths: list[Path], schema: pa.Schema) -> None:
        merged = self._draft = self._new_draft(schema)
        try:
            for path in paths:
                for table, _ in read_tables(path, self._format):
                    merged.write(table)
        except MisfitError as misfit:
            merged.abandon()
            self._destination.drafts.pop().unlink()
            self._merge(paths, misfit.remedy)
        self._pause()
