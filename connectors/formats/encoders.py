"""Scored blocks as CSV or JSON Lines bytes. Nothing here touches a file."""

import json
import re
from collections.abc import Collection, Sequence

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.block import Block
from oddflow.connectors.formats.columns import flatten, packed, whole
from oddflow.connectors.formats.joining import join
from oddflow.connectors.formats.quoting import json_strings, quote_cells
from oddflow.connectors.formats.scanning import has_any, raw_parts
from oddflow.connectors.formats.spelling import JSON_NUMBER
from oddflow.connectors.formats.values import as_json, as_text, json_members

_FORMULA = r"^(\s*[-=+@]|[\t\r])"
_MAY_OPEN_A_FORMULA = np.isin(np.arange(256), list(b"-=+@ \t\r\n\f"))
_STRING_OR_CONSTANT = re.compile(r'"(?:[^"\\]|\\.)*+"|NaN|-?Infinity')
_CONSTANTS = {"NaN": "null", "Infinity": '"Infinity"', "-Infinity": '"-Infinity"'}
_parse_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def make_room(names: Sequence[str], added: Collection[str]) -> list[str]:
    """Input names that an added column would hide get the prefix `input_`."""
    taken, renamed = {*names, *added}, []
    for name in names:
        if name in added:
            while name in taken:
                name = f"input_{name}"
            taken.add(name)
        renamed.append(name)
    return renamed


def is_log(block: Block, added: pa.Table) -> bool:
    """Whether the records are text lines, or JSON whose messages were given templates."""
    return block.format == "log" or (block.format == "jsonl" and "log_template" in added.column_names)


def scored_table(records: pa.Table, added: pa.Table) -> pa.Table:
    if any(records.schema.get_all_field_indices(name) for name in added.column_names):
        records = records.rename_columns(make_room(records.column_names, added.column_names))
    if not records.num_columns:
        return added
    for field, column in zip(added.schema, added.columns, strict=True):
        records = records.append_column(field, column)
    return records


def encode_jsonl(block: Block, added: pa.Table) -> pa.Buffer:
    """One line for each record. A JSON record keeps its own bytes."""
    if not len(block):
        return pa.py_buffer(b"")
    verdicts = [as_json(whole(column)) for column in added.columns]
    if block.format == "jsonl":
        opened = _opened_objects(block, added.column_names)
        empty = pc.ends_with(opened, "{")
        comma = "" if not verdicts else pc.if_else(empty, "", ",") if empty.true_count else ","
        return packed(join(opened, comma, *json_members(added.column_names, verdicts), "}\n", null="null"))
    names = make_room(block.records.column_names, added.column_names) + added.column_names
    values = [_json_column(block, name) for name in block.records.column_names]
    return packed(join("{", *json_members(names, values + verdicts), "}\n", null="null"))


def _json_column(block: Block, name: str) -> pa.Array:
    column = whole(block.records[name])
    if block.format not in ("csv", "tsv"):
        return as_json(column)
    if name in block.numeric:
        from oddflow.connectors.formats.json_numbers import are_json_numbers

        numbers = are_json_numbers(column)
        if numbers.all():
            return column
    strings = json_strings(column)
    if (is_empty := pc.equal(column, "")).true_count:
        strings = pc.if_else(is_empty, None, strings)
    return pc.if_else(numbers, column, strings) if name in block.numeric else strings


def _opened_objects(block: Block, added: list[str]) -> pa.Array:
    """Each object as strict JSON, without its closing brace."""
    lines: pa.Array = block.raw
    data = packed(lines).to_pybytes()
    if (b"N" in data and b"NaN" in data) or (b"I" in data and b"Infinity" in data):
        lines = pa.array([_without_constants(line) for line in lines.to_pylist()])
    if any(name.partition(".")[0] in added for name in block.fields.column_names):
        lines = pa.array([_with_room(line, added) for line in lines.to_pylist()])
    unclosed = pc.binary_slice(pc.ascii_trim_whitespace(lines).view(pa.binary()), 0, -1)
    return pc.ascii_rtrim_whitespace(unclosed.view(pa.string()))


def _without_constants(line: str) -> str:
    if "NaN" not in line and "Infinity" not in line:
        return line
    return _STRING_OR_CONSTANT.sub(lambda found: _CONSTANTS.get(found[0], found[0]), line)


def members_of(line: str) -> dict[str, msgspec.Raw]:
    """The members of a JSON object, each value as it was spelled."""
    try:
        return _parse_members(_without_constants(line))
    except ValueError:  # Half of a surrogate pair.
        value = json.loads(_without_constants(line))
        return _parse_members(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _with_room(line: str, added: list[str]) -> str:
    members = members_of(line)
    names = make_room(list(members), added)
    if names == list(members):
        return line
    return msgspec.json.encode(dict(zip(names, members.values(), strict=True))).decode()


def text_cells(block: Block, added: pa.Table) -> dict[str, pa.Array]:
    """The cells of a CSV file, by column. Log text and our own words are kept from acting as formulas."""
    records = block.records
    if block.format == "jsonl" and len(block):
        records = _as_spelled(block.raw)
    elif block.format in ("parquet", "arrow"):
        records = flatten(records)
    table = scored_table(records, added)
    cells = {}
    for index, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        cells[name] = as_text(whole(column))
        if (is_log(block, added) or not block.is_input or index >= records.num_columns) and not _is_number(column.type):
            cells[name] = _disarmed(cells[name])
    return cells


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _as_spelled(lines: pa.Array) -> pa.Table:
    """The fields of JSON records as text, so that `1.50` stays so."""
    from oddflow.connectors.formats.jsonl import scan_lines
    from oddflow.connectors.formats.objects import fields_of

    return pa.table({name: field.text() for name, field in fields_of(scan_lines(lines)).items()})


def _disarmed(text: pa.Array) -> pa.Array:
    data, bounds = raw_parts(text)
    if not _MAY_OPEN_A_FORMULA[data[bounds[:-1][np.diff(bounds) > 0]]].any():
        return text
    risky = pc.match_substring_regex(text, _FORMULA)
    return pc.if_else(pc.and_not(risky, pc.match_substring_regex(text, JSON_NUMBER)), join("'", text), text)


def encode_header(names: Sequence[str], separator: str) -> bytes:
    return (separator.join(_quoted(pa.array(names, pa.string()), separator).to_pylist()) + "\n").encode()


def encode_rows(columns: Sequence[pa.Array], separator: str, *, lead: pa.Array | None = None) -> pa.Buffer:
    """Delimited lines. `lead` holds the first cells of each, already joined."""
    cells = ([] if lead is None else [lead]) + [_quoted(column, separator) for column in columns]
    return packed(join(*[part for column in cells for part in (separator, column)][1:], "\n"))


def _quoted(text: pa.Array, separator: str) -> pa.Array:
    if not has_any(text, f'"\r\n{separator}'.encode()):
        return text
    return quote_cells(text, separator)
