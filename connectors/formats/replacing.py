"""Put new numbers into the records of a block, leaving every other cell as it was written."""

import dataclasses
from collections.abc import Mapping

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.block import Block
from oddflow.connectors.formats.columns import decoded, whole
from oddflow.connectors.formats.encoders import members_of
from oddflow.connectors.formats.joining import join
from oddflow.core.arrays import Doubles

_AROUND_A_NUMBER = r"^\s*(?P<before>[^\d\s(+.,-]*)[^\d]*\d.*?(?P<after>[^\d).,-]*)$"


def with_numbers(block: Block, numbers: Mapping[str, Doubles]) -> Block:
    """Return the block with these values in the named fields. Where a value is NaN, the cell stays.

    Columns keep their types, so a value is rounded for a column of integers.
    """
    changes = {name: pa.array(values, from_pandas=True) for name, values in numbers.items()}
    changes = {name: values for name, values in changes.items() if values.null_count < len(values)}
    if not changes:
        return block
    fields = _replaced_table(block.fields, changes)
    if block.format == "jsonl":
        records = fields if block.records is block.fields else _replaced_table(block.records, changes)
        return dataclasses.replace(block, fields=fields, records=records, raw=_replaced_lines(block.raw, changes))
    if block.format in ("csv", "tsv") and block.records is not block.fields:
        changes = {
            name: _spelled_like(values, whole(block.records[name]), whole(block.fields[name]))
            for name, values in changes.items()
        }
    return dataclasses.replace(block, fields=fields, records=_replaced_table(block.records, changes), raw=None)


def _replaced_table(table: pa.Table, changes: Mapping[str, pa.Array]) -> pa.Table:
    for index, field in enumerate(table.schema):
        if field.name in changes or pa.types.is_struct(field.type):
            column = _replaced(whole(decoded(table.column(index))), field.name, changes)
            table = table.set_column(index, field.with_type(column.type), column)
    return table


def _replaced(column: pa.Array, name: str, changes: Mapping[str, pa.Array]) -> pa.Array:
    kind = column.type
    if pa.types.is_struct(kind):
        parts = zip(column.flatten(), kind, strict=True)
        children = [_replaced(child, f"{name}.{field.name}", changes) for child, field in parts]
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=column.is_null())
    if name not in changes:
        return column
    values = changes[name]
    if pa.types.is_null(kind):
        return values
    if pa.types.is_integer(kind) or pa.types.is_duration(kind):
        values = pc.round(values).cast(kind if pa.types.is_integer(kind) else pa.int64(), safe=False)
    return pc.if_else(values.is_valid(), values.cast(kind, safe=False), column)


def _spelled_like(values: pa.Array, written: pa.Array, plain: pa.Array) -> pa.Array:
    """Return text with the decimal mark of the column, and the unit of the cell that it replaces."""
    text = values.cast(pa.string())
    if pc.and_(pc.match_substring(plain, "."), pc.match_substring_regex(written, r",\d+\D*$")).true_count:
        text = pc.replace_substring(text, ".", ",")
    before, after = pc.extract_regex(written, _AROUND_A_NUMBER).flatten()
    return pc.if_else(text.is_valid(), join(before, text, after), None)


def _replaced_lines(lines: pa.Array, changes: Mapping[str, pa.Array]) -> pa.Array:
    changed = pa.array(np.any([values.is_valid() for values in changes.values()], axis=0))
    spelled = pa.table({name: values.cast(pa.string()) for name, values in changes.items()}).filter(changed)
    pairs = zip(lines.filter(changed).to_pylist(), spelled.to_pylist(), strict=True)
    return pc.replace_with_mask(lines, changed, pa.array([_replaced_object(*pair) for pair in pairs], pa.string()))


def _replaced_object(text: str, numbers: Mapping[str, str | None], prefix: str = "") -> bytes:
    members = members_of(text)
    for key, value in members.items():
        if (number := numbers.get(prefix + key)) is not None:
            members[key] = msgspec.Raw(number)
        elif bytes(value).startswith(b"{"):
            members[key] = msgspec.Raw(_replaced_object(bytes(value).decode(), numbers, f"{prefix}{key}."))
    return msgspec.json.encode(members)
