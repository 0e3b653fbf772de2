"""The time and keys of a feed. Version 1 worked them out again from the warm-up records, by the rules below."""

import re

import numpy as np
import pyarrow as pa

from oddflow.state.migrations.version_1.origin import Origin
from oddflow.state.stateful import State

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_EPOCH_UNITS = {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_TIME_OF_DAY = re.compile(r"\s*(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))?\s*(?:([ap])\.?m)?")
_EITHER_ORDER = re.compile(r"\s*(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)(?!\d)")

type _Moment = tuple[float, ...] | None
"""Sorts as the time does, which is all that the choice of a clock needs."""


def feed_of(origin: Origin) -> State:
    """Return what `Feed.from_state` takes."""
    records, settings = origin.records(), origin.settings
    named = [part for key in settings["key"] for part in ([key] if key in origin.roles else key.split(","))]
    keys = named or [name for name, role in origin.roles.items() if role == "key"]
    stamps = [name for name, role in origin.roles.items() if role == "timestamp" and name in records.column_names]
    cells = {name: _text(records[name]) for name in stamps}
    hours = [name for name in stamps if np.mean([bool(_TIME_OF_DAY.match(cell)) for cell in cells[name]]) > 0.8]
    groups = list(zip(*(_text(records[name]) for name in named), strict=True)) or [()] * len(records)

    clock, direction, best = None, 0, (False, 0)
    for name in [settings["time"]] if settings["time"] else [name for name in stamps if name not in hours]:
        spelling = _spelling(cells[name], settings["date_order"])
        moments, columns = [_moment(cell, spelling) for cell in cells[name]], [name]
        if hours and all(_is_midnight(moment, spelling) for moment in moments if moment):
            columns.append(hours[0])
            moments = [day and (*day, _seconds(cell)) for day, cell in zip(moments, cells[hours[0]], strict=True)]
        forward, backward = _steps(moments, groups)
        if not forward + backward:
            forward, backward = _steps(moments, [()] * len(moments))
        ordered = max(forward, backward) >= 0.8 * (forward + backward)
        if (ordered or settings["time"] or named) and (merit := (ordered, abs(forward - backward) + 1)) > best:
            clock = {"columns": columns, "spelling": spelling, "parts": ["stamp", "time of day"][: len(columns)]}
            direction, best = -1 if ordered and backward > forward else 1, merit

    numbers = [name for name, role in origin.roles.items() if role == "number"]
    links = [link for name in numbers if (link := _link(_text(records[name]))) is not None]
    is_series = keys or settings["series"]["columns"] or sum(link > 0.3 for link in links) > len(links) // 20
    modelled = sum(role in ("number", "category", "boolean") for role in origin.roles.values())
    return {"clock": clock, "direction": direction, "keys": keys, "may_be_table": not is_series and modelled > 1}


def _text(column: pa.ChunkedArray) -> list[str]:
    return [cell.strip().lower() for cell in column.cast(pa.string()).fill_null("").to_pylist()]


def _number(cell: str) -> float:
    try:
        return float(cell) if np.isfinite(float(cell)) else np.nan
    except ValueError:
        return np.nan


def _spelling(cells: list[str], date_order: str | None) -> str:
    filled = [cell for cell in cells if cell]
    numbers = np.array([_number(cell) for cell in filled])
    is_packed = all(re.fullmatch(r"(19|20)\d{12}(\.\d+)?", cell) for cell in filled[:8])
    if np.mean(np.isnan(numbers)) < 0.5 and not is_packed:
        fitting = (unit for unit, size in _EPOCH_UNITS.items() if 6.3e8 <= np.nanmedian(numbers) / size <= 4.1e9)
        return f"epoch {next(fitting, 'seconds')}"
    dates = [found for found in map(_EITHER_ORDER.match, filled) if found]
    if 2 * len(dates) < len(filled):
        return "year-month-day" if filled[0][:4].isdecimal() else "written dates"
    is_day_second = sum(int(date[3]) > 12 for date in dates) > sum(int(date[1]) > 12 for date in dates)
    is_month_first = dates[0][2] != "." and (date_order == "mdy" if date_order else is_day_second)
    return "month/day/year" if is_month_first else "day/month/year"


def _moment(cell: str, spelling: str) -> _Moment:
    if spelling.startswith("epoch"):
        return None if np.isnan(_number(cell)) else (_number(cell) / _EPOCH_UNITS[spelling.split()[1]],)
    if packed := re.match(r"(\d{4})(\d\d)(\d\d)\D?(\d{6}(?:\.\d+)?)", cell):
        return tuple(map(float, packed.groups()))
    if clock := re.search(r"(?<!\d)\d\d?:\d\d(:\d\d(\.\d+)?)?\s*([ap]\.?m)?", re.sub(r"(\d{4}):", r"\1 ", cell)):
        cell = clock.string.replace(clock[0], " ", 1)
    parts = [float(part) for part in re.findall(r"\d+", cell)]
    if month := re.search(_MONTHS.replace(" ", "|"), cell):
        parts[:2] = [max(parts[1:], default=0), _MONTHS.index(month[0]), *parts[:1]]
    elif spelling != "year-month-day" and len(parts) >= 3:
        parts[:3] = parts[2::-1] if spelling == "day/month/year" else [parts[2], *parts[:2]]
    return (*parts[:3], *([_seconds(clock[0])] if clock else parts[3:])) if len(parts) >= 3 else None


def _is_midnight(moment: tuple[float, ...], spelling: str) -> bool:
    return not (moment[0] % 86_400 if spelling.startswith("epoch") else any(moment[3:]))


def _seconds(cell: str) -> float:
    if not (found := _TIME_OF_DAY.match(cell)):
        return 0
    hour = int(found[1]) % 12 + 12 * (found[4] == "p") if found[4] else int(found[1])
    return hour * 3600 + int(found[2]) * 60 + float(found[3] or 0)


def _steps(moments: list[_Moment], groups: list[tuple[str, ...]]) -> tuple[int, int]:
    """Return how often the time of a key went forward, and how often back."""
    last: dict[tuple[str, ...], tuple[float, ...]] = {}
    forward = backward = 0
    for moment, group in zip(moments, groups, strict=True):
        if moment:
            before, last[group] = last.get(group, moment), moment
            forward, backward = forward + (moment > before), backward + (moment < before)
    return forward, backward


def _link(cells: list[str]) -> float | None:
    """Return the correlation between the ranks of consecutive values, or None for a running total."""
    values = np.array([number for number in map(_number, cells) if not np.isnan(number)])
    ordered, steps = np.sort(values), np.diff(values)
    if len(values) < 3 or np.sum(values != ordered[len(values) // 2]) < min(len(values) / 4, 16):
        return 0.0
    if len(values) >= 10 and not (values % 1).any() and np.median(steps) > 0 and np.mean(steps >= 0) > 0.98:
        return None
    ranks = ordered.searchsorted(values) + ordered.searchsorted(values, "right") - float(len(values))
    return float(ranks[1:] @ ranks[:-1] / (ranks @ ranks))
