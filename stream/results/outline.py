"""Nested data as an outline for a terminal. A list of dicts becomes a table."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from oddflow.connectors.sinks.terminal import printable

_MOST_ROWS, _WIDEST_CELL, _WIDEST_LAST_CELL = 25, 40, 110


def outline(data: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in data.items():
        title = indent + printable(str(name))
        if value is None or value in ([], {}):
            continue
        if isinstance(value, Mapping):
            yield from ("", title)[bool(indent) :]
            yield from outline(value, indent + "  ")
        elif isinstance(value, list) and isinstance(value[0], Mapping):
            yield from ("", f"{title} ({len(value):,})")[bool(indent) :]
            yield from (f"{indent}  {line}" for line in _table(value))
        else:
            yield f"{title}: {_text(value)}"


def _table(rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    shown = rows[:_MOST_ROWS]
    names = list(dict.fromkeys(name for row in shown for name, value in row.items() if _text(value)))
    columns = []
    for name in names:
        widest = _WIDEST_LAST_CELL if name == names[-1] else _WIDEST_CELL
        cells = [name.replace("_", " "), *(_text(row.get(name)) for row in shown)]
        cells = [cell if len(cell) <= widest else cell[: widest - 1] + "…" for cell in cells]
        is_number = all(isinstance(row.get(name), int | float | None) for row in shown)
        columns.append([(str.rjust if is_number else str.ljust)(cell, max(map(len, cells))) for cell in cells])
    yield from ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
    if len(rows) > len(shown):
        yield f"and {len(rows) - len(shown):,} more, which --json lists"


def _text(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}" if abs(value) < 10**10 else str(value)
        case float():
            return "" if math.isnan(value) else f"{value:.6g}"
        case list() | tuple():
            return ", ".join(map(_text, value))
        case dict():
            return ", ".join(f"{printable(str(name))} {_text(item)}" for name, item in value.items())
    return "" if value is None else printable(str(value))
