"""Data in memory as a block of records, and the way back to its own kind with the verdicts added."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.formats.columnar import to_block
from oddflow.connectors.formats.columns import unique_names
from oddflow.connectors.formats.encoders import make_room, scored_table
from oddflow.core.arrays import Ints
from oddflow.core.errors import UsageError
from oddflow.core.settings import Settings

_BLOCK_CELLS = 1 << 20
_MISFITS = (pa.ArrowException, OverflowError, TypeError)


class Chunk(ABC):
    _format = "arrow"

    def __init__(self, data: Any, settings: Settings) -> None:
        self._data, self._settings = data, settings
        table = self._table()
        if not table.num_columns and self._format != "jsonl":
            raise UsageError("the data has no columns")
        self._block = to_block(table, self._format, "data", 1)

    def __len__(self) -> int:
        return len(self._block)

    def blocks(self) -> Iterator[Block]:
        """Yield at least one block, each small enough that scoring it needs little memory of its own."""
        rows = self._settings.chunk_rows or max(256, _BLOCK_CELLS // max(8, self._block.fields.num_columns))
        return (self._block.slice(start, rows) for start in range(0, max(1, len(self)), rows))

    @abstractmethod
    def _table(self) -> pa.Table: ...

    @abstractmethod
    def scored(self, verdicts: pa.Table, rows: Ints | None = None) -> Any:
        """Return the data, or these `rows` of it, with a row of `verdicts` for each."""

    def like(self, table: pa.Table) -> Any:
        """Return another table as data of this kind."""
        return table.to_pylist()


class ArrowChunk(Chunk):
    def _table(self) -> pa.Table:
        return pa.table(self._data)

    def scored(self, verdicts: pa.Table, rows: Ints | None = None) -> Any:
        records = self._block.records
        return self.like(scored_table(records if rows is None else records.take(rows), verdicts))

    def like(self, table: pa.Table) -> Any:
        if isinstance(self._data, pa.RecordBatch):
            return pa.record_batch([column.combine_chunks() for column in table.columns], schema=table.schema)
        return table


class PolarsChunk(Chunk):
    def _table(self) -> pa.Table:
        import polars

        # Arrow has no integers of 128 bits. As text they keep their digits, and are read as they would be in a file.
        frame = self._data.cast({polars.Int128: polars.String, polars.UInt128: polars.String})
        return frame.drop(name for name, kind in frame.schema.items() if "Int128" in str(kind)).to_arrow()

    def scored(self, verdicts: pa.Table, rows: Ints | None = None) -> Any:
        frame = self._data if rows is None else self._data[rows]
        names = make_room(frame.columns, verdicts.column_names)
        return frame.rename(dict(zip(frame.columns, names, strict=True))).hstack(self.like(verdicts))

    def like(self, table: pa.Table) -> Any:
        import polars

        return polars.from_arrow(table)


class PandasChunk(Chunk):
    def _table(self) -> pa.Table:
        """Levels of the index count as columns if they hold times, or if a setting names them."""
        frame, named = self._data, [self._settings.time, *self._settings.key]
        levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
        levels = [level.to_timestamp() if hasattr(level, "to_timestamp") else level for level in levels]
        levels = [level for level in levels if level.dtype.kind == "M" or (level.name and level.name in named)]
        columns = [*(column for _, column in frame.items()), *levels]
        names = [*map(str, frame.columns), *(str(level.name or "index") for level in levels)]
        return pa.table([_column(column) for column in columns], unique_names(names))

    def scored(self, verdicts: pa.Table, rows: Ints | None = None) -> Any:
        frame = self._data if rows is None else self._data.iloc[rows]
        texts = [name for name in frame.columns if isinstance(name, str)]
        frame = frame.rename(columns=dict(zip(texts, make_room(texts, verdicts.column_names), strict=True)))
        return frame.assign(**{name: column.array for name, column in self.like(verdicts).items()})

    def like(self, table: pa.Table) -> Any:
        import pandas

        return table.to_pandas(types_mapper={pa.int64(): pandas.Int64Dtype()}.get)


class ArrayChunk(Chunk):
    """The columns of a plain array are called `x0`, `x1` and so on. It comes back in the field `values`."""

    def _table(self) -> pa.Table:
        if names := self._data.dtype.names:
            return pa.table([_column(self._data[name]) for name in names], names)
        if self._data.ndim not in (1, 2):
            raise UsageError(f"an array must have the shape (records,) or (records, columns), not {self._data.shape}")
        columns = self._data.T if self._data.ndim == 2 else [self._data]
        return pa.table({f"x{index}": _column(column) for index, column in enumerate(columns)})

    def scored(self, verdicts: pa.Table, rows: Ints | None = None) -> Any:
        data = self._data if rows is None else self._data[rows]
        own = {name: data[name] for name in data.dtype.names} if data.dtype.names else {"values": data}
        return _structured(dict(zip(make_room(list(own), verdicts.column_names), own.values(), strict=True)), verdicts)

    def like(self, table: pa.Table) -> Any:
        return _structured({}, table)


class ColumnsChunk(ArrowChunk):
    def _table(self) -> pa.Table:
        if len({len(column) for column in self._data.values()}) > 1:
            raise UsageError("the columns differ in length")
        return pa.table({str(name): _column(column) for name, column in self._data.items()})

    def like(self, table: pa.Table) -> Any:
        return table.to_pydict()


class RecordsChunk(Chunk):
    _format = "jsonl"  # In that any record may lack any field.

    def _table(self) -> pa.Table:
        if not all(isinstance(record, Mapping) for record in self._data):
            raise UsageError("a list of records must hold nothing but dicts")
        flat = [dict(_leaves(record)) for record in self._data]
        names = dict.fromkeys(name for record in flat for name in record)
        columns = {name: _column([record.get(name) for record in flat]) for name in names}
        return pa.table(columns) if columns else pa.table({"": pa.nulls(len(flat))}).select([])

    def scored(self, verdicts: pa.Table, rows: Ints | None = None) -> Any:
        records = self._data if rows is None else [self._data[row] for row in rows]
        return [
            dict(zip(make_room(list(record), added), record.values(), strict=True)) | added
            for record, added in zip(records, verdicts.to_pylist(), strict=True)
        ]


class RecordChunk(RecordsChunk):
    def scored(self, verdicts: pa.Table, rows: Ints | None = None) -> Any:
        return next(iter(super().scored(verdicts, rows)), None)


def as_chunk(data: Any, settings: Settings) -> Chunk | None:
    """Return None for anything that is not one run of records, such as a path or an iterator of frames."""
    if kind := _FRAMES.get(_library(data)):
        data = data.to_frame() if hasattr(data, "to_frame") else data.collect() if hasattr(data, "collect") else data
        return kind(data, settings) if hasattr(data, "columns") else None
    if isinstance(data, pa.Table | pa.RecordBatch):
        return ArrowChunk(data, settings)
    if isinstance(data, np.ndarray):
        return ArrayChunk(data, settings)
    if isinstance(data, Mapping):
        is_columns = data and all(_is_column(value) for value in data.values())
        return ColumnsChunk(data, settings) if is_columns else RecordChunk([data], settings)
    if isinstance(data, list | tuple):
        if not data or isinstance(data[0], Mapping):
            return RecordsChunk(data, settings)
        is_row = isinstance(data[0], list | tuple) and not any(isinstance(item, Mapping) for item in data[0])
        if is_row or data[0] is None or isinstance(data[0], int | float | np.number):
            return ArrayChunk(_array(data), settings)
    return None


_FRAMES: dict[str, type[Chunk]] = {"pandas": PandasChunk, "polars": PolarsChunk}


def _library(data: object) -> str:
    """Tells a frame, or a subclass of one, without importing its library."""
    libraries = (kind.__module__.partition(".")[0] for kind in type(data).__mro__)
    return next((library for library in libraries if library in _FRAMES), "")


def _is_column(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def _array(rows: Sequence[Any]) -> Any:
    try:
        return np.array(rows)
    except ValueError:
        raise UsageError("the rows differ in length") from None


def _column(values: Any) -> pa.Array:
    """Values of mixed types become text, in which each cell means what it would in a file."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    try:
        column = pa.array(values, from_pandas=True)
        is_coded = pa.types.is_dictionary(column.type)
        if not str(column.type.value_type if is_coded else column.type).startswith("extension<pandas.interval"):
            return column
        if is_coded:  # The bands of `pd.cut` are categories.
            return pa.DictionaryArray.from_arrays(column.indices, list(map(str, values.dtype.categories)))
    except _MISFITS:
        pass
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def _text(value: object) -> str:
    text = str(value)
    return "" if text in ("<NA>", "NaT") else text.encode(errors="replace").decode()


def _leaves(record: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _structured(own: dict[str, Any], added: pa.Table) -> Any:
    """A missing number is NaN, a missing integer -1 and missing text None."""
    for name, column in zip(added.column_names, added.columns, strict=True):
        own[name] = (column.fill_null(-1) if pa.types.is_integer(column.type) else column).to_numpy()
    result = np.empty(len(added), [(name, values.dtype, values.shape[1:]) for name, values in own.items()])
    for name, values in own.items():
        result[name] = values
    return result
