"""Gives delimited columns of plain numbers a numeric type, for the formats that have types."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.block import Block
from oddflow.connectors.formats.columns import whole
from oddflow.connectors.formats.json_numbers import are_json_numbers
from oddflow.connectors.formats.scanning import has_any, raw_parts

_NOT_FINITE = ["", "NaN", "nan", "inf", "-inf", "Infinity", "-Infinity"]
_ALWAYS_SAFE_LENGTH = 18
# With an exponent, programs print doubles in up to 19 digits.
_TOO_PRECISE = r"^[-0.]*[1-9](\.?\d){17,}$|[1-9](\.?\d){19}"


def typed_records(block: Block) -> pa.Table:
    """A column stays text if a cell is no number, or would lose something as one: `007`, or a 20-digit id."""
    names = block.records.column_names
    columns = zip(names, block.records.columns, strict=True)
    return pa.table([typed_column(whole(cells)) if name in block.numeric else cells for name, cells in columns], names)


def typed_column(cells: pa.Array) -> pa.Array:
    numbers, present = are_json_numbers(cells), cells
    if not numbers.all():
        if pc.is_in(cells.filter(~numbers).drop_null(), pa.array(_NOT_FINITE)).false_count:
            return cells
        present = pc.if_else(pc.equal(cells, ""), None, cells)
    if present.null_count == len(cells):
        return pa.nulls(len(cells))
    long = np.diff(raw_parts(cells)[1]) > _ALWAYS_SAFE_LENGTH
    if long.any() and pc.match_substring_regex(cells.filter(long), _TOO_PRECISE).true_count:
        return cells
    return present.cast(pa.float64() if has_any(cells, b".eEnN") else pa.int64())
