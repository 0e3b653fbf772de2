"""Turns JSON objects into flat columns: one for each path of keys, in order of first appearance."""

import contextlib
import itertools
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.connectors.formats.columns import packed, trimmed
from oddflow.connectors.formats.joining import join
from oddflow.connectors.formats.json_cells import Cells, Kind, unescaped
from oddflow.connectors.formats.scanning import taken
from oddflow.core.arrays import Ints

_TYPES = {
    Kind.BOOLEAN: pa.bool_(),
    Kind.INTEGER: pa.int64(),
    Kind.LONG_INTEGER: pa.int64(),
    Kind.INTEGER | Kind.LONG_INTEGER: pa.int64(),
    Kind.FLOAT: pa.float64(),
    Kind.FLOAT | Kind.INTEGER: pa.float64(),
}
_parse_strings = msgspec.json.Decoder(list[str]).decode


@dataclass
class Field:
    cells: Cells
    chosen: Ints
    """The cell of each record, or -1."""
    kinds: int
    spelled: pa.Array = None
    """Each value, still escaped."""
    floats: pa.Array = None

    def text(self) -> pa.Array:
        """Each value as it was spelled."""
        text = self.spelled
        if not self.kinds & Kind.ESCAPED:
            return text
        escaped = self._are(Kind.ESCAPED)
        return pc.replace_with_mask(text, escaped, _unescaped(text.filter(escaped)))

    def values(self) -> pa.Array:
        """Arrays, values of mixed types and integers that the column's type would round are text."""
        if not self.kinds:
            return pa.nulls(len(self.chosen))
        if self.floats is not None:
            return self.floats
        text = self.text()
        with contextlib.suppress(pa.ArrowInvalid):
            return text.cast(_TYPES.get(self.kinds, pa.string()))
        return text

    def tidy(self, values: pa.Array) -> pa.Array:
        """The model's view, where a float among strings reads as it would among floats."""
        if values.type != pa.string():
            return values
        if self.kinds & Kind.FLOAT:
            floats = self._are(Kind.FLOAT)
            values = pc.replace_with_mask(values, floats, values.filter(floats).cast(pa.float64()).cast(pa.string()))
        return trimmed(values)

    def _are(self, kind: int) -> pa.Array:
        return pa.array((self.cells.kinds[self.chosen] & kind != 0) & (self.chosen >= 0))


def fields_of(cells: Cells) -> dict[str, Field]:
    count, numbers = len(cells.depths), np.arange(len(cells.paths))
    places = np.full((len(cells.tree), count), -1)
    # Of a repeated key, the last value stays.
    places[cells.paths, np.repeat(np.arange(count), np.diff(cells.firsts))] = numbers
    earliest = places.view(np.uint64).min(axis=1)
    if not cells.kinds.all():
        places[np.append(cells.kinds, 0)[places] == Kind.NULL] = -1
    fields: dict[str, Field] = {}
    for path in np.argsort(earliest)[: np.count_nonzero(earliest < len(numbers))].tolist():
        name, field = cells.name(path), Field(cells, places[path], cells.kinds_of(path))
        while (first := fields.setdefault(name, field)) is not field:
            # Both `{"a.b": 1}` and `{"a": {"b": 2}}` occur. They share a column unless one record has both.
            pair = np.sort(np.array([first.chosen, field.chosen]).view(np.uint64), axis=0).view(np.int64)
            first.chosen, field.chosen = pair
            first.kinds = field.kinds = first.kinds | field.kinds
            if (field.chosen < 0).all():
                break
            name += "_2"
    chosen = np.array([field.chosen for field in fields.values()], np.int64).ravel()
    absent = chosen < 0
    spelled = taken(cells.spans, 2 * chosen + 1, absent if absent.any() else None)
    for index, field in enumerate(fields.values()):
        field.spelled = spelled.slice(index * count, count)
    # A wide block has few rows, so neighbours are cast in one call.
    start = 0
    for kind, run in itertools.groupby(fields.values(), lambda field: _TYPES.get(field.kinds)):
        if len(neighbours := list(run)) > 1 and kind == pa.float64():
            floats = spelled.slice(start * count, len(neighbours) * count).cast(kind)
            for index, field in enumerate(neighbours):
                field.floats = floats.slice(index * count, count)
        start += len(neighbours)
    return fields


def _unescaped(strings: pa.Array) -> pa.Array:
    try:
        return pa.array(_parse_strings(b"[%b]" % packed(join('"', strings, '",'))[:-1].to_pybytes()), pa.string())
    except ValueError:
        return pa.array(map(unescaped, strings.view(pa.binary()).to_pylist()), pa.string())
