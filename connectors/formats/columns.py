"""Small operations on Arrow columns that several formats share."""

import operator
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.block import Block
from oddflow.connectors.formats.scanning import has_any, raw_parts, taken
from oddflow.connectors.limits import MODELLED_CHARACTERS
from oddflow.core.arrays import Bools, Ints

IN_PADDED_TEXT = b" \t\r\xc2\xcc"  # The last two begin no-break spaces and combining accents.


def unique_names(names: Iterable[str]) -> list[str]:
    """Name blank columns by position, and number the repeats: `a`, `a_2`."""
    given = [name or f"column_{position}" for position, name in enumerate(names, 1)]
    taken, repeats, unique = set(given), dict[str, int](), []
    for name in given:
        candidate = name
        while name in repeats and candidate in taken:
            repeats[name] += 1
            candidate = f"{name}_{repeats[name]}"
        repeats.setdefault(name, 1)
        taken.add(candidate)
        unique.append(candidate)
    return unique


def spans(text: bytes, starts: Ints, ends: Ints) -> pa.Array:
    """The strings `text[start:end]`, for ascending spans of valid UTF-8."""
    bounds = np.zeros(2 * len(starts) + 1, np.int32)
    bounds[1::2], bounds[2::2] = starts, ends
    gaps_and_spans = pa.StringArray.from_buffers(len(bounds) - 1, pa.py_buffer(bounds), pa.py_buffer(text))
    return taken(gaps_and_spans, np.arange(1, len(bounds) - 1, 2))


def packed(strings: pa.Array) -> pa.Buffer:
    """All the bytes of a string array, end to end, without a copy."""
    data, bounds = raw_parts(strings)
    return pa.py_buffer(data[bounds[0] : bounds[-1]])


def matching(lines: pa.Array, pattern: str) -> Bools:
    """Which lines a pattern of ASCII is found in."""
    if not len(lines):  # Compiling the pattern would take longer than the rest of a small block.
        return np.zeros(0, bool)
    return np.array(pc.match_substring_regex(lines.view(pa.binary()), pattern).to_numpy(zero_copy_only=False))


def are_filled(lines: pa.Array) -> Bools:
    is_blank = pc.or_(pc.equal(pc.binary_length(lines), 0), pc.ascii_is_space(lines))
    return ~np.asarray(is_blank.to_numpy(zero_copy_only=False))


def trimmed(text: pa.Array) -> pa.Array:
    """Text without padding, and with each accented letter spelled one way. The same array if it is clean."""
    if not has_any(text, IN_PADDED_TEXT):
        return text
    text = pc.utf8_trim(text, " \t\r\u00a0")
    return normalized(text, "NFC") if has_any(text, b"\xcc") else text


def normalized(text: pa.Array, form: Literal["NFC", "NFKC"]) -> pa.Array:
    """Arrow's own kernel for this decomposes, but never composes."""
    return pa.array([cell and unicodedata.normalize(form, cell) for cell in text.to_pylist()], pa.string())


def tidy_view(records: pa.Table, arrays: list[pa.Array], tidied: list[pa.Array]) -> pa.Table:
    """The model's view of some records: the very same table where tidying changed no column."""
    return (
        records
        if all(map(operator.is_, arrays, tidied, strict=True))
        else pa.Table.from_arrays(tidied, records.column_names)
    )


def with_short_cells(block: Block) -> Block:
    """The model keeps samples of what it sees, so it sees only the beginning of a vast cell."""
    fields = block.fields
    if block.raw is not None and np.diff(raw_parts(block.raw)[1]).max(initial=0) <= MODELLED_CHARACTERS:
        return block  # Spares a wide table a look at each column.
    for index, column in enumerate(fields.columns):
        is_large_text = column.type in (pa.string(), pa.large_string()) and column.nbytes > MODELLED_CHARACTERS
        if is_large_text and (pc.max(pc.binary_length(column)).as_py() or 0) > MODELLED_CHARACTERS:
            short = pc.utf8_slice_codeunits(column, 0, MODELLED_CHARACTERS)
            fields = fields.set_column(index, fields.field(index), short.take(np.arange(len(short))))  # Compact.
    if fields is block.fields:
        return block
    return replace(block, fields=fields, raw=None if block.separator else block.raw)


def whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def flatten(table: pa.Table) -> pa.Table:
    """One plain column per field: structs become `a.b`, dictionaries their values."""
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return pa.table([decoded(column) for column in table.columns], names=unique_names(table.column_names))


def decoded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column
