"""Columns of any Arrow type as text: plain for CSV cells, or as JSON values."""

import base64

import msgspec
import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.formats.columns import spans
from oddflow.connectors.formats.joining import join
from oddflow.connectors.formats.quoting import json_strings
from oddflow.connectors.formats.scanning import has_any, places_of, read_only

_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_BINARY = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary, pa.types.is_binary_view)


def as_text(column: pa.Array) -> pa.Array:
    """Nulls stay null, bytes become base64, durations ISO 8601, and nested values JSON."""
    column = _plain(column)
    kind = column.type
    if pa.types.is_nested(kind):
        return as_json(column)
    if any(is_binary(kind) for is_binary in _BINARY):
        return pa.array([cell and base64.b64encode(cell) for cell in column.to_pylist()], pa.string())
    if pa.types.is_duration(kind):
        return _spelled_durations(column)
    if kind in (pa.float32(), pa.float64()) and len(column):
        return _spelled_floats(column)
    try:
        return column.cast(pa.string())
    except pa.ArrowNotImplementedError:
        return pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())


def _spelled_floats(column: pa.Array) -> pa.Array:
    """The shortest digits that read back the same, several times as fast as Arrow's cast, and `1.0` stays a float."""
    numbers = column.to_numpy(zero_copy_only=False)
    listed = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)
    commas = places_of(read_only(listed), ord(","))
    text = spans(listed, np.append(0, commas) + 1, np.append(commas, len(listed) - 1))
    if (special := ~np.isfinite(numbers)).any():
        return pc.replace_with_mask(text, pa.array(special), column.filter(special).cast(pa.string()))
    return text


def _spelled_durations(column: pa.Array) -> pa.Array:
    """`PT90S` or `-PT0.25S`."""
    digits = _DIGITS[column.type.unit]
    ticks = pc.utf8_lpad(pc.ascii_ltrim(column.cast(pa.int64()).cast(pa.string()), "-"), digits + 1, "0")
    if digits:
        ticks = pc.ascii_rtrim(pc.ascii_rtrim(pc.utf8_replace_slice(ticks, -digits, -digits, "."), "0"), ".")
    return pc.binary_join_element_wise(pc.if_else(pc.less(column.cast(pa.int64()), 0), "-PT", "PT"), ticks, "S", "")


def as_json(column: pa.Array) -> pa.Array:
    """Nulls stay null. JSON has no NaN, which becomes null too, and no infinity, which becomes a string."""
    column = _plain(column)
    kind = column.type
    if pa.types.is_struct(kind):
        members = json_members([field.name for field in kind], [as_json(child) for child in column.flatten()])
        return pc.if_else(column.is_valid(), join("{", *members, "}", null="null"), None)
    if pa.types.is_union(kind):
        return pa.array([msgspec.json.encode(cell) for cell in column.to_pylist()], pa.string())
    if pa.types.is_nested(kind):
        return _json_lists(column)
    text = as_text(column)
    if pa.types.is_floating(kind) and has_any(text, b"n"):
        spelled = pa.array([None, '"Infinity"', '"-Infinity"'])
        special = pc.index_in(text, pa.array(["nan", "inf", "-inf"]))
        return pc.if_else(special.is_valid(), spelled.take(special), text)
    bare = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
    return text if any(is_bare(kind) for is_bare in bare) else json_strings(text)


def json_members(names: list[str], values: list[pa.Array]) -> list[pa.Array | str]:
    """The parts that, joined, give `"a":1,"b":2`."""
    parts: list[pa.Array | str] = []
    for name, column in zip(names, values, strict=True):
        parts += [f"{',' if parts else ''}{msgspec.json.encode(name).decode()}:", column]
    return parts


def _json_lists(column: pa.Array) -> pa.Array:
    if pa.types.is_map(column.type):
        column = column.cast(pa.list_(pa.struct([column.type.key_field, column.type.item_field])))
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    offsets = np.append(0, np.cumsum(lengths)).astype(np.int32)
    lists = pa.ListArray.from_arrays(offsets, as_json(column.flatten()).fill_null("null"), mask=column.is_null())
    return pc.binary_join_element_wise("[", pc.binary_join(lists, ","), "]", "")


def _plain(column: pa.Array) -> pa.Array:
    if isinstance(column, pa.ExtensionArray):
        if column.type == pa.uuid():
            return pa.array([cell and str(cell) for cell in column.to_pylist()], pa.string())
        return column.storage
    if pa.types.is_run_end_encoded(column.type):
        return pc.run_end_decode(column)
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
