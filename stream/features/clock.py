"""Where records keep their time: in one column, or spread over several."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Bools, Doubles, Ints
from oddflow.core.evidence import NO_TIME
from oddflow.core.settings import Settings
from oddflow.features.cells import Column, column_or_nulls, has_value, to_labels, to_numbers
from oddflow.features.time_text import DAY, MONTHS, SECOND, YEARS
from oddflow.features.timestamps import (
    READABLE_SHARE,
    AmbiguousDateError,
    TimeFormat,
    detect_time_format,
    time_of_day,
)
from oddflow.state.stateful import State

_PARTS = {
    "year": ("year|yr|yyyy|yy|jahr|ann[eé]e|a[nñ]o", 0, YEARS[1]),
    "month": ("month|mnth|mon|mo|mm|monat|mois|mes", 1, 12),
    "day of year": ("doy|yday|day.?of.?year|julian.?day", 1, 366),
    "day": ("day|dy|dd|dom|day.?of.?month|tag|jour|d[ií]a", 1, 31),
    "hour": ("hour|hr|hh|hour.?of.?day|stunde|heure|hora", 0, 24),
    "minute": ("minute|min|mi|mn|mm|minuto", 0, 59),
    "second": ("second|sec|ss|sekunde", 0, 60),
    "weekday": ("week.?day|wday|dow|day.?of.?week", 0, 7),
    "week": ("week|wk|week.?of.?year", 0, 53),
    "quarter": ("quarter|qtr|season", 0, 4),
}
"""The names that a column with each part of a time goes by, and its range."""
_PART_NAME = re.compile(
    "(|.*?[\\W_]|.*?(?-i:[a-z](?=[A-Z])))(" + "|".join(names for names, _, _ in _PARTS.values()) + ")", re.IGNORECASE
)
_CLOCK_TEXT = re.compile(r"\d\d?([:h]\d\d|\.\d\d\.\d\d| ?[ap]m)")
_CLOCK_NUMBER = re.compile(r"\d\d?\.\d\d|\d{6}")  # Only the column's name tells these from numbers.
_CLOCK_NAME = re.compile("time|zeit|uhrzeit|heure|hora|hhmmss", re.IGNORECASE)
_LENGTHS = {"hour": 3600 * SECOND, "minute": 60 * SECOND, "second": SECOND}
_STAMP, _TIME_OF_DAY = "stamp", "time of day"
_IN_PARTS = TimeFormat("in parts")


@dataclass(frozen=True)
class Clock:
    columns: list[str]
    format: TimeFormat
    parts: list[str] = field(default_factory=lambda: [_STAMP, _TIME_OF_DAY])
    """What each of the columns holds."""
    doubt: AmbiguousDateError | None = field(default=None, compare=False)

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(state["columns"], TimeFormat(state["spelling"]), state["parts"])

    def state(self) -> State:
        return {"columns": list(self.columns), "spelling": self.format.spelling, "parts": list(self.parts)}

    def read(self, fields: pa.Table) -> Ints:
        return self.read_with_offsets(fields)[0]

    def read_with_offsets(self, fields: pa.Table) -> tuple[Ints, Ints]:
        """Return the times, and what must be added to each to get the local time."""
        cells = {part: column_or_nulls(fields, name) for part, name in zip(self.parts, self.columns, strict=False)}
        if _STAMP in cells:
            times, offsets = self.format.parse_with_offsets(cells[_STAMP])
        else:
            times, offsets = _dates(cells), np.zeros(len(fields), np.int64)
        for part in cells.keys() & {_TIME_OF_DAY, *_LENGTHS}:
            if part == _TIME_OF_DAY:
                later = time_of_day(cells[part])
            else:
                later = np.nan_to_num(_part(part, cells[part]) * _LENGTHS[part], nan=-1).astype(np.int64)
            times = np.where((times == NO_TIME) | (later < 0), NO_TIME, times + later)
        return times, offsets


def stamp_clock(name: str, records: pa.Table, settings: Settings) -> Clock | None:
    """Return the clock of a column of times. Dates alone are completed by the columns that give the time of day."""
    doubt, declared = None, name == settings.time
    try:
        spelling = detect_time_format(name, records[name], declared=declared, date_order=settings.date_order)
    except AmbiguousDateError as error:  # Either reading shows whether the column matters at all.
        doubt, spelling = error, detect_time_format(name, records[name], date_order="dmy")
    if spelling is None:
        return None
    clock = Clock([name], spelling, [_STAMP], doubt)
    return _completed(clock, records) if _has_only_dates(clock, records) else clock


def calendar_clocks(records: pa.Table) -> Iterator[Clock]:
    """Yield a clock for each set of columns such as year, month and day."""
    for group in _calendar_columns(records).values():
        ways = (["year", "month", "day"], ["year", "day of year"], ["year", "month"])
        if way := next((way for way in ways if group.keys() >= set(way)), None):
            clock = Clock([group[part] for part in way], _IN_PARTS, way)
            yield clock if way[-1] == "month" else _completed(clock, records)


def restating_columns(clock: Clock, records: pa.Table) -> list[str]:
    """Return the columns, such as `weekday`, that say again what the clock says."""
    finer = _LENGTHS if _has_only_dates(clock, records) else ()
    return [name for part, name in _own_calendar_columns(clock, records).items() if part not in finer]


def _has_only_dates(clock: Clock, records: pa.Table) -> bool:
    times, offsets = clock.read_with_offsets(records)
    return not ((times + offsets)[times != NO_TIME] % DAY).any()


def _own_calendar_columns(clock: Clock, records: pa.Table) -> dict[str, str]:
    """`pickup_hour` goes with `pickup_date`, and `trips_per_hour` with nothing."""
    name = clock.columns[0].lower()
    return max((group for prefix, group in _calendar_columns(records).items() if name.startswith(prefix)), key=len)


def _completed(dates: Clock, records: pa.Table) -> Clock:
    """Add the columns that give the time of day."""
    if name := next((name for name in records.column_names if _holds_times_of_day(name, records[name])), None):
        return replace(dates, columns=[*dates.columns, name], parts=[*dates.parts, _TIME_OF_DAY])
    if len(np.unique(dates.read(records))) == len(records):
        return dates  # With one record a day, `hour` may be a measure.
    finer = {part: name for part, name in _own_calendar_columns(dates, records).items() if part in _LENGTHS}
    return replace(dates, columns=[*dates.columns, *finer.values()], parts=[*dates.parts, *finer])


def _calendar_columns(records: pa.Table) -> dict[str, dict[str, str]]:
    """Return the columns whose name and values are those of a part of a time: by their names' prefix, and by part."""
    groups: dict[str, dict[str, str]] = {"": {}}
    names_in_use = {name.lower() for name in records.column_names}
    for name in records.column_names:
        is_minimum = name.lower().endswith("min") and f"{name.lower()[:-3]}max" in names_in_use
        if not is_minimum and (match := _PART_NAME.fullmatch(name.strip())):
            group = groups.setdefault(match[1].lower().rstrip("_ .-"), {})
            for part, (names, _, _) in _PARTS.items():
                needed = {"minute": "hour", "second": "minute"}.get(
                    part
                )  # `mm` is a month before an hour, and a minute after.
                if part not in group and re.fullmatch(names, match[2].lower()) and needed in (None, *group):
                    values = _part(part, records[name])
                    if _are_readable((values % 1 == 0) | ((values >= 0) & (part == "second")), records[name]):
                        group[part] = name
                        break
    return groups


def _holds_times_of_day(name: str, column: Column) -> bool:
    first = next(iter(to_labels(column[:8]).drop_null().to_pylist()), "")
    is_spelled = _CLOCK_TEXT.match(first) or (_CLOCK_NAME.fullmatch(name.strip()) and _CLOCK_NUMBER.fullmatch(first))
    return bool(is_spelled) and _are_readable(time_of_day(column) != NO_TIME, column)


def _are_readable(readable: Bools, column: Column) -> bool:
    return bool(readable.any() and readable.sum() >= READABLE_SHARE * has_value(column).sum())


def _part(part: str, column: Column) -> Doubles:
    """Return NaN for a cell that is out of range."""
    values, (_, least, most) = to_numbers(column), _PARTS[part]
    if part == "month" and np.isnan(values).any():
        named = pc.index_in(pc.utf8_slice_codeunits(to_labels(column), 0, 3), pa.array(MONTHS))
        values = np.fmax(values, to_numbers(named) + 1)
    return np.where((values >= least) & (values <= most), values, np.nan)


def _dates(cells: dict[str, Column]) -> Ints:
    year = _part("year", cells["year"])
    year += np.where(year < 69, 2000, np.where(year < 100, 1900, 0))
    month, day, day_of_year = (
        _part(part, cells[part]) - 1 if part in cells else np.zeros(len(year))
        for part in ("month", "day", "day of year")
    )
    valid = (year >= YEARS[0]) & ~np.isnan(month + day + day_of_year)
    months = np.where(valid, (year - 1970) * 12 + month, 0).astype(np.int64).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + np.where(valid, day + day_of_year, 0).astype(np.int64)
    unit = "datetime64[M]" if "month" in cells else "datetime64[Y]"
    return np.where(valid & (dates.astype(unit) == months.astype(unit)), dates.astype(np.int64) * DAY, NO_TIME)
