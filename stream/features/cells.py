"""Read any Arrow column as numbers, text or hashes. A cell means the same whatever type its column arrived in."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Bools, Bytes, Doubles, Hashes, Ints
from oddflow.core.jit import kernel
from oddflow.features.decimals import read_decimals

type Column = pa.Array | pa.ChunkedArray

MISSING_HASH = 0
MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "-", "?")

_FEW_COLUMNS = 32
_FEW_CELLS = 20_000  # A first run on a small file need not wait for one more kernel.
# Arrow would round a 32-bit integer beside 32-bit floats.
_PLAIN_NUMBERS = {kind.id for kind in (pa.float64(), pa.float32(), pa.int64(), pa.int16(), pa.int8(), pa.uint8())}
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"


def column_or_nulls(fields: pa.Table, name: str) -> Column:
    index = fields.schema.get_field_index(name)
    return fields.column(index) if index >= 0 else pa.nulls(len(fields))


def is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def is_opaque(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(kind)) or "binary" in str(kind)


def to_text(column: Column) -> Column:
    """Return strings, and null for cells that have no spelling, such as lists and raw bytes."""
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return pa.nulls(len(column), pa.string())


def to_numbers(column: Column, out: Doubles | None = None, *, infinite: bool = False) -> Doubles:
    """Return float64, and NaN for each cell that is not a number. Infinity is one only if `infinite`."""
    if pa.types.is_duration(column.type):
        column = column.cast(pa.int64())
    numbers = column.cast(pa.float64(), safe=False) if is_numeric(column.type) else _parse(to_text(column))
    out = np.empty(len(column)) if out is None else out
    out[:] = numbers.to_numpy(zero_copy_only=False)
    if not infinite:
        out[np.isinf(out)] = np.nan
    return out


def to_matrix(fields: pa.Table, names: list[str], spare_rows: int = 0) -> Doubles:
    """Return (columns, records) numbers, and below them `spare_rows` for the caller to fill.

    Blocks of many columns have few rows, so columns of one kind are read in one call.
    """
    batch = _as_batch(fields, names)
    kinds = set() if batch is None else {kind.id for kind in batch.schema.types}
    if batch and len(names) > _FEW_COLUMNS and kinds <= _PLAIN_NUMBERS:
        matrix: Doubles = np.require(batch.to_tensor(null_to_nan=True, row_major=False).to_numpy().T, float, ["C", "W"])
        matrix[np.isinf(matrix)] = np.nan
        return np.pad(matrix, [(0, spare_rows), (0, 0)]) if spare_rows else matrix
    matrix, are_read = np.empty((len(names) + spare_rows, len(fields))), np.zeros(len(names), bool)
    if batch and kinds == {pa.string().id} and len(fields) * len(names) >= _FEW_CELLS:
        are_read = read_decimals(batch.columns, matrix)
    for index in np.flatnonzero(~are_read).tolist():
        to_numbers(column_or_nulls(fields, names[index]), matrix[index])
    return matrix


def _as_batch(fields: pa.Table, names: list[str]) -> pa.RecordBatch | None:
    """Return None if there are no cells, or a column is missing."""
    with contextlib.suppress(KeyError):
        chosen = fields.select(names)
        if names and len(fields):
            return (batches if len(batches := chosen.to_batches()) == 1 else chosen.combine_chunks().to_batches())[0]
    return None


def to_labels(column: Column) -> Column:
    """Return text without letter case and padding, and null for each way of writing "missing"."""
    labels = pc.utf8_lower(pc.utf8_trim_whitespace(to_text(column)))
    return pc.if_else(pc.is_in(labels, pa.array(MISSING_WORDS)), None, labels)


def has_value(column: Column) -> Bools:
    spelled = not (is_numeric(column.type) or is_opaque(column.type))
    return np.asarray((to_labels(column) if spelled else column).is_valid().to_numpy(zero_copy_only=False))


def to_hashes(column: Column, *, exact: bool = False) -> Hashes:
    """Return a hash of each cell's label, or of its `exact` text, and `MISSING_HASH` for a missing one."""
    text = to_text(column)
    encoded = (text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text).dictionary_encode()
    distinct = encoded.dictionary if exact else to_labels(encoded.dictionary)
    hashes = np.zeros(len(distinct) + 1, np.uint64)
    if len(distinct):
        _hash(*text_buffers(distinct), hashes[:-1])
    return hashes[np.asarray(encoded.indices.fill_null(len(distinct)), np.int64)]


def text_buffers(text: Column) -> tuple[Bytes, Ints]:
    """Return the bytes of all cells, and where each cell starts and the last ends. A null is empty."""
    text = text.fill_null("").cast(pa.large_string())
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    _, offsets, data = text.buffers()
    bounds = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]].copy(), bounds - bounds[0]


def _parse(text: Column) -> Column:
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        text = pc.utf8_trim_whitespace(text)
        return pc.if_else(pc.match_substring_regex(text, _NUMBER), text, None).cast(pa.float64())


@kernel
def _hash(data: Bytes, offsets: Ints, hashes: Hashes) -> None:
    """FNV-1a. The hash of an empty string is left at zero."""
    for index in range(len(hashes)):
        value = np.uint64(0xCBF29CE484222325)
        for position in range(offsets[index], offsets[index + 1]):
            value = (value ^ np.uint64(data[position])) * np.uint64(0x100000001B3)
            hashes[index] = value
