"""Turns JSON objects into flat columns."""

import contextlib
import json
from itertools import chain
from operator import itemgetter
from typing import Any, TypeAlias

import msgspec
import pyarrow as pa

Object: TypeAlias = dict[str, Any]

_EMPTY: Object = {}
_TYPES = {
    frozenset[type](): pa.null(),
    frozenset({bool}): pa.bool_(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({str}): pa.string(),
}


class TooSparseError(Exception):
    """The objects have so many different keys that their table would be mostly holes."""


def parse_leniently(line: bytes, **options: Any) -> Any:
    """Parse what msgspec refuses but programs write: NaN, Infinity, and half of a surrogate pair."""
    return json.loads(json.dumps(json.loads(line, **options), ensure_ascii=False).encode(errors="replace"))


def to_table(objects: list[Object], most_columns: int | None = None) -> pa.Table:
    """One column per field, in order of first appearance. Arrays, and columns of mixed types, become text."""
    found: list[tuple[int, str, list[Any], set[type]]] = []
    _collect(objects, "", found, most_columns)
    columns: dict[str, tuple[list[Any], set[type]]] = {}
    for _, name, values, kinds in sorted(found, key=lambda column: column[0]):
        while name in columns and any(value is not None for value in values):
            # Both `{"a.b": 1}` and `{"a": {"b": 2}}` occur. They share a column unless one record has both.
            pairs = list(zip(columns[name][0], values, strict=True))
            columns[name] = [new if old is None else old for old, new in pairs], columns[name][1] | kinds
            name, values = f"{name}_2", [None if old is None else new for old, new in pairs]
            if all(value is None for value in values):
                break
        else:
            columns.setdefault(name, (values, kinds))
    if not columns:
        return pa.table({"": pa.nulls(len(objects))}).select([])
    return pa.table({name: _to_array(*column) for name, column in columns.items()})


def _collect(
    objects: list[Object], prefix: str, found: list[tuple[int, str, list[Any], set[type]]], most: int | None
) -> None:
    for key, values in _by_key(objects, None if most is None else most - len(found)).items():
        kinds = set(map(type, values)) - {type(None)}
        inner = None
        if dict in kinds:
            inner = [value if type(value) is dict else _EMPTY for value in values]
            values = [None if nested else value for nested, value in zip(inner, values, strict=True)]
            kinds = set(map(type, values)) - {type(None)}
        rows = (row for row, item in enumerate(objects) if key in item and not (inner and inner[row]))
        if (first := next(rows, None)) is not None:
            found.append((first, prefix + key, values, kinds))
        if inner:
            _collect(inner, f"{prefix}{key}.", found, most)


def _by_key(objects: list[Object], most: int | None) -> dict[str, list[Any]]:
    if len(set(map(len, objects))) == 1:
        with contextlib.suppress(KeyError):  # Usually all have the same keys, which is twice as fast.
            return {key: list(map(itemgetter(key), objects)) for key in objects[0]}
    keys = dict.fromkeys(chain.from_iterable(objects))
    if most is not None and len(keys) > most:
        raise TooSparseError
    return {key: [item.get(key) for item in objects] for key in keys}


def _to_array(values: list[Any], kinds: set[type]) -> pa.Array:
    if kind := _TYPES.get(frozenset(kinds)):
        try:
            return pa.array(values, kind)
        except (OverflowError, pa.ArrowInvalid):  # An integer that the type would round stays exact as text.
            pass
    return pa.array([_to_text(value) for value in values], pa.string())


def _to_text(value: Any) -> str | None:
    if value is None or type(value) is str:
        return value
    return repr(value) if type(value) is float else msgspec.json.encode(value).decode()
