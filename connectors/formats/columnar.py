"""Parquet, ORC and Arrow IPC, read in batches of bounded size."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block, same_source
from oddflow.connectors.formats.columns import flatten, unique_names, with_short_cells
from oddflow.connectors.formats.decoder import as_utf8
from oddflow.connectors.limits import BLOCK_BYTES, BLOCK_CELLS, MAX_COLUMNS, MAX_NESTING, REQUEST_BYTES, block_bytes
from oddflow.connectors.storage.locations import Location, open_file
from oddflow.core.errors import OddflowError

INT96_UNIT = "us"
"""In nanoseconds, the year 9999 of a row that is still valid would wrap around."""
_INDEXED = b"ARROW1"
_VAST_BATCH_BYTES = 64 << 20
_BYTES_A_COLUMN, _MOST_BATCH_BYTES = 32 << 10, 24 << 20
_PROBE_ROWS = 16
_FEWEST_WIDE_ROWS = 512


def read_tables(path: Location, format: str, skip: int = 0, end: int | None = None) -> Iterator[tuple[pa.Table, float]]:
    """Tables of a few MB, each with the share of the file that is done. At least one, unless rows are skipped.

    Parquet can also `end` at a row that begins a group.
    """
    with open_file(path) as file:
        if format == "parquet":
            yield from _parquet(file, skip, end, "://" in str(path))
        elif format == "orc":
            yield from _after(skip, _orc(file))
        elif isinstance(path, Path) and _has_vast_batches(file):
            with pa.memory_map(os.fsencode(path)) as mapped:  # A batch is read whole, but mapped pages can be dropped.
                yield from _after(skip, read_ipc(mapped))
        else:
            yield from _after(skip, read_ipc(file))


def _has_vast_batches(file: pa.NativeFile) -> bool:
    has_index = file.read_at(len(_INDEXED), 0) == _INDEXED
    return bool(has_index and file.size() > _VAST_BATCH_BYTES * max(pa.ipc.open_file(file).num_record_batches, 1))


def _after(skip: int, tables: Iterator[tuple[pa.Table, float]]) -> Iterator[tuple[pa.Table, float]]:
    for table, share in tables:
        if not skip or skip < len(table):
            yield table.slice(skip) if skip else table, share
        skip = max(skip - len(table), 0)


def _parquet(file: pa.NativeFile, skip: int, end: int | None, is_remote: bool) -> Iterator[tuple[pa.Table, float]]:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(file)
    # Without both settings the reader holds whole row groups. Each column has a buffer of its own.
    total = 8 * REQUEST_BYTES if is_remote else block_bytes(metadata.num_columns)
    buffer_size = max(4096, total // max(metadata.num_columns, 8))
    reader = pq.ParquetFile(
        file, metadata=metadata, pre_buffer=False, buffer_size=buffer_size, coerce_int96_timestamp_unit=INT96_UNIT
    )
    if not metadata.num_rows:
        yield reader.schema_arrow.empty_table(), 1.0
        return
    starts = np.cumsum([0, *(metadata.row_group(index).num_rows for index in range(metadata.num_row_groups))])
    first = int(starts.searchsorted(skip, "right")) - 1
    is_coded, has_text = _has_dictionary(reader.schema_arrow), _has_text(metadata)
    groups = range(first, int(starts.searchsorted(end or starts[-1])))

    def tables(done: int) -> Iterator[tuple[pa.Table, float]]:
        # Sizes on disk say little about repeated text, so each batch's size follows from the one before.
        for batch in reader.iter_batches(_PROBE_ROWS if has_text else _FEWEST_WIDE_ROWS, groups, use_threads=False):
            done += len(batch)
            table = pa.Table.from_batches([batch])
            rows = _rows_once_decoded(table) if is_coded else _fitting_rows(table, batch.get_total_buffer_size())
            reader.reader.set_batch_size(rows)
            yield with_valid_text(table) if has_text else table, done / metadata.num_rows

    yield from _after(skip - int(starts[first]), tables(int(starts[first])))


def with_valid_text(table: pa.Table) -> pa.Table:
    """Parquet's reader checks no text, and some writers store any bytes as text. They are read as in a text file."""
    try:
        table.validate(full=True)
    except pa.ArrowInvalid:
        for index, field in enumerate(table.schema):
            if field.type in (pa.string(), pa.large_string()):
                cells = [cell and as_utf8(cell) for cell in table.column(index).cast(pa.large_binary()).to_pylist()]
                table = table.set_column(index, field, pa.array(cells, field.type))
        table.validate(full=True)
    return table


def _has_text(metadata: pa.lib._Weakrefable) -> bool:
    return any(column.physical_type == "BYTE_ARRAY" or column.max_repetition_level for column in metadata.schema)


def _fitting_rows(batch: pa.Table, size: int) -> int:
    """Each column of a block costs a few calls at every step, so wide tables get more bytes."""
    budget = min(2 * BLOCK_BYTES + batch.num_columns * _BYTES_A_COLUMN, _MOST_BATCH_BYTES)
    return int(max(1, min(budget * len(batch) // max(size, 1), BLOCK_CELLS // 8)))


def _rows_once_decoded(table: pa.Table) -> int:
    """A dictionary may be far larger than the values that a batch takes from it, or far smaller."""
    probe = flatten(_without_views(table.slice(0, _PROBE_ROWS)))
    return _fitting_rows(probe, probe.nbytes)


def _has_dictionary(schema: pa.Schema) -> bool:
    return any(map(pa.types.is_dictionary, schema.types))


def read_ipc(file: pa.NativeFile) -> Iterator[tuple[pa.Table, float]]:
    if file.read_at(len(_INDEXED), 0) == _INDEXED:
        reader = pa.ipc.open_file(file)
        count = reader.num_record_batches
        yield from _cut(((reader.get_batch(index), (index + 1) / count) for index in range(count)), reader.schema)
        return
    file.seek(0)
    while file.tell() < file.size():  # Streams may follow one another.
        reader = pa.ipc.open_stream(file)
        yield from _cut(((batch, file.tell() / file.size()) for batch in reader), reader.schema)


def _orc(file: pa.NativeFile) -> Iterator[tuple[pa.Table, float]]:
    from pyarrow.orc import ORCFile

    reader = ORCFile(file)
    count = reader.nstripes
    return _cut(((reader.read_stripe(index), (index + 1) / count) for index in range(count)), reader.schema)


def _cut(batches: Iterator[tuple[pa.RecordBatch, float]], schema: pa.Schema) -> Iterator[tuple[pa.Table, float]]:
    empty, is_coded = True, _has_dictionary(schema)
    for batch, share in batches:
        batch.validate(full=True)  # IPC buffers are used as they are, so damage would otherwise crash a kernel.
        table = pa.Table.from_batches([batch])
        rows = _rows_once_decoded(table) if is_coded else _fitting_rows(table, table.nbytes)
        for start in range(0, len(table), rows):
            empty = False
            yield table.slice(start, rows), share
    if empty:
        yield pa.Table.from_batches([], schema), 1.0


def to_block(table: pa.Table, format: str, source: str, first_row: int) -> Block:
    kinds = set(table.schema.types)
    if first_row == 1 and any(_depth(kind) > MAX_NESTING for kind in kinds):
        raise OddflowError(f"{source}: nested deeper than the limit of {MAX_NESTING} levels")
    if len(set(table.column_names)) < table.num_columns:
        table = table.rename_columns(unique_names(table.column_names))
    table = _without_views(table)
    is_flat = not any(pa.types.is_struct(kind) or pa.types.is_dictionary(kind) for kind in kinds)
    fields = table if is_flat else flatten(table)
    if fields.num_columns > MAX_COLUMNS:
        raise OddflowError(f"{source}: more columns than the limit of {MAX_COLUMNS:,}")
    places = first_row + np.arange(len(table))
    block = Block(fields, table, format, same_source(source, len(table)), places)
    return block if all(map(pa.types.is_primitive, kinds)) else with_short_cells(block)


def _without_views(table: pa.Table) -> pa.Table:
    """Few of Arrow's kernels take views, which polars writes for text at any depth."""
    plain = {kind: _plain_type(kind) for kind in set(table.schema.types)}
    if all(kind == other for kind, other in plain.items()):
        return table
    return pa.table([column.cast(plain[column.type]) for column in table.columns], table.column_names)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if "_view" not in str(kind):
        return kind
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain_type(kind.value_type), kind.ordered)
    children = [kind.field(index).with_type(_plain_type(kind.field(index).type)) for index in range(kind.num_fields)]
    if pa.types.is_struct(kind):
        return pa.struct(children)
    if pa.types.is_map(kind):
        return pa.map_(*children[0].type)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.large_list(children[0])
    return {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}.get(kind, kind)


def _depth(kind: pa.DataType) -> int:
    return 1 + max((_depth(kind.field(index).type) for index in range(kind.num_fields)), default=0)
