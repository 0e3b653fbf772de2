"""Widens a schema when later records bring new columns or other types, so that no value is lost."""

from collections.abc import Collection, Sequence

import pyarrow as pa

from oddflow.connectors.formats.columns import whole
from oddflow.connectors.formats.values import as_text
from oddflow.connectors.limits import MAX_COLUMNS
from oddflow.core.errors import OddflowError


def all_names(known: Sequence[str], arriving: Sequence[str], added: Collection[str]) -> list[str]:
    """Both sets of names, with the added columns last."""
    names = list(dict.fromkeys([*known, *arriving]))
    if len(names) > MAX_COLUMNS + len(added):
        raise OddflowError(f"the records have more than {MAX_COLUMNS:,} different fields; write JSON Lines instead")
    return sorted(names, key=lambda name: name in added)


def widen(schema: pa.Schema, arriving: pa.Schema, added: Collection[str]) -> pa.Schema:
    old, new = (dict(zip(each.names, each.types, strict=True)) for each in (schema, arriving))
    names = all_names(schema.names, arriving.names, added)
    return pa.schema([(name, _common(old.get(name, pa.null()), new.get(name, pa.null()))) for name in names])


def _common(first: pa.DataType, second: pa.DataType) -> pa.DataType:
    if first == second:
        return first
    try:
        schemas = [pa.schema([("value", kind)]) for kind in (first, second)]
        kind = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException:
        return pa.string()
    return pa.float64() if pa.types.is_floating(kind) and pa.null() not in (first, second) else kind


class MisfitError(Exception):
    """A column has a value that its widened type would round, such as a 19-digit integer among floats."""

    def __init__(self, schema: pa.Schema, name: str) -> None:
        self.remedy = schema.set(schema.get_field_index(name), pa.field(name, pa.string()))


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if table.schema == schema:
        return table
    present = dict(zip(table.column_names, table.columns, strict=True))
    columns = []
    for field in schema:
        column = present.get(field.name)
        if column is None:
            columns.append(pa.nulls(len(table), field.type))
        elif field.type == pa.string():
            columns.append(as_text(whole(column)))
        else:
            try:
                columns.append(column.cast(field.type))
            except pa.ArrowException:
                raise MisfitError(schema, field.name) from None
    return pa.Table.from_arrays(columns, schema=schema)
