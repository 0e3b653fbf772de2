"""Recognise a column of times from its first values, and read it as nanoseconds since the epoch."""

import contextlib
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Doubles, Ints
from oddflow.core.errors import UsageError
from oddflow.core.evidence import NO_TIME
from oddflow.features.cells import Column, text_buffers, to_labels, to_numbers, to_text
from oddflow.features.time_text import DAY, DAY_FIRST, MONTH_FIRST, MONTHS, TIME_ONLY, UNAMBIGUOUS, YEARS, read_cells
from oddflow.features.time_text import SECOND as SECOND

type DateOrder = Literal["dmy", "mdy"]

READABLE_SHARE = 0.9
TIME_NAME = re.compile(r"time|date|epoch|(^|[\W_])(ts?|at|when|day)($|[\W_])", re.IGNORECASE)

_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date(time)?|datum|fecha|day))($|[\W_A-Z])|[a-z]Date")
_BARE_TIME_NAME = re.compile(r"time[ _]?(stamp)?|ts|when|zeit|\w+_at", re.IGNORECASE)
_PLAUSIBLE_SECONDS = (6.3e8, 4.1e9)  # 1990 to 2100.
_EPOCH_UNITS = {"seconds": SECOND, "milliseconds": 10**6, "microseconds": 10**3, "nanoseconds": 1}
_SERIAL_1970 = 25_569
_EARLIEST, _END = (np.datetime64(str(year), "ns").item() for year in (YEARS[0], YEARS[1] + 1))

_ISO, _WRITTEN, _SERIAL = "year-month-day", "written dates", "spreadsheet serial dates"
_ORDERS = {"dmy": "day/month/year", "mdy": "month/day/year"}
_ORDER_OF = {_ORDERS["dmy"]: DAY_FIRST, _ORDERS["mdy"]: MONTH_FIRST}


class AmbiguousDateError(UsageError):
    """The column holds times, but they read equally well with the day or the month first."""


@dataclass(frozen=True)
class TimeFormat:
    """How a column spells its times, which is all there is to store. A time without a zone is read as UTC."""

    spelling: str

    def parse(self, column: Column) -> Ints:
        """Return nanoseconds since the epoch, and `NO_TIME` for each cell that is not a time in this spelling."""
        return self.parse_with_offsets(column)[0]

    def parse_with_offsets(self, column: Column) -> tuple[Ints, Ints]:
        """Return also what must be added to each time to get the local one that was written."""
        if _is_typed_time(column):
            times = _from_typed(column)
            if getattr(column.type, "tz", None) not in (None, "UTC"):
                with contextlib.suppress(pa.ArrowInvalid):  # A zone that this system does not know.
                    local = _from_typed(pc.local_timestamp(column))
                    return times, np.where((times == NO_TIME) | (local == NO_TIME), 0, local - times)
        elif self.spelling == _SERIAL:
            times = _from_serial(to_numbers(column))
        elif self.spelling.startswith("epoch "):
            times = _from_epoch(to_numbers(column), _EPOCH_UNITS[self.spelling.removeprefix("epoch ")])
        else:
            return _from_text(to_text(column), _ORDER_OF.get(self.spelling, UNAMBIGUOUS))
        return times, np.zeros(len(times), np.int64)


def detect_time_format(
    name: str, column: Column, *, declared: bool = False, date_order: DateOrder | None = None
) -> TimeFormat | None:
    """Return the spelling in which nearly all filled cells are times, if there is one.

    Any numbers count as times in a column that the user has `declared` to hold them.
    Raises `AmbiguousDateError` if nothing tells the day from the month.
    """
    if _is_typed_time(column):
        return TimeFormat(_ISO)
    text = pc.utf8_trim_whitespace(to_text(column)).filter(to_labels(column).is_valid())
    if not len(text):
        return None
    spelling = _calendar_spelling(name, text, declared, date_order) or _number_spelling(name, text, declared)
    return TimeFormat(spelling) if spelling else None


def time_of_day(column: Column) -> Ints:
    """Return the nanoseconds since midnight of cells such as `14:05:30`, and `NO_TIME` for any others."""
    return _from_text(to_text(column), TIME_ONLY)[0]


def format_time(nanoseconds: int) -> str:
    """Return ISO 8601 text, with no more digits than the time needs."""
    unit = next(
        unit
        for unit, size in zip(("s", "ms", "us", "ns"), _EPOCH_UNITS.values(), strict=True)
        if nanoseconds % size == 0
    )
    return str(np.datetime64(nanoseconds, "ns").astype(f"datetime64[{unit}]"))


def _calendar_spelling(name: str, text: Column, declared: bool, date_order: DateOrder | None) -> str | None:
    packed = r"\d{8}(\D?\d{6}|$)" if declared or TIME_NAME.search(name) else r"\d{8}\D?\d{6}"
    date = rf"^(\w+,? )?(\d{{1,4}}([-/.])\d\d?\3\d+(?![\d.])|\d{{4}}年|{packed})|\b({'|'.join(MONTHS)})[a-z]*\W+\d"
    if not any(re.search(date, cell[:64].lower()) for cell in text[:32].to_pylist()):
        return None  # Spares most columns the kernel, and a first run its compilation.

    def share(spelling: str) -> float:
        return float(np.mean(TimeFormat(spelling).parse(text) != NO_TIME))

    if share(_WRITTEN) >= READABLE_SHARE:
        return _ISO if text[0].as_py()[:4].isdecimal() else _WRITTEN
    shares = {spelling: share(spelling) for order, spelling in _ORDERS.items() if date_order in (None, order)}
    best = max(shares, key=shares.__getitem__)
    if shares[best] < READABLE_SHARE:
        return None
    if best == _ORDERS["dmy"] and shares[best] == shares.get(_ORDERS["mdy"]):
        raise AmbiguousDateError(
            f"column {name!r} is ambiguous: {text[0].as_py()!r} could have the day or the month first; "
            "pass --date-order dmy or --date-order mdy"
        )
    return best


def _number_spelling(name: str, text: Column, declared: bool) -> str | None:
    numbers = to_numbers(text)
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) < READABLE_SHARE * len(text):
        return None

    def are_plausible(scale: float, start: float = 0) -> bool:
        earliest, latest = (start + seconds * SECOND / scale for seconds in _PLAUSIBLE_SECONDS)
        return bool(np.mean((numbers >= earliest) & (numbers <= latest)) >= READABLE_SHARE)

    steps = np.diff(numbers / 2)  # Halves cannot overflow, and only the signs matter.
    rises = len(numbers) > 2 and numbers[-1] > numbers[0] and (steps >= 0).all()
    if declared or rises or TIME_NAME.search(name):
        for unit, size in _EPOCH_UNITS.items():
            if are_plausible(size):
                return f"epoch {unit}"
    # Counts of days look like any other number, and whole ones under the name `time` are more often seconds.
    in_order = len(steps) and max(np.mean(steps >= 0), np.mean(steps <= 0)) >= READABLE_SHARE
    has_hours = (declared or _BARE_TIME_NAME.fullmatch(name)) and in_order and (numbers % 0.5).any()
    is_date = _DATE_NAME.search(name) and (in_order or "day" not in name.lower())
    if (has_hours or is_date) and are_plausible(DAY, _SERIAL_1970):
        return _SERIAL
    return "epoch seconds" if declared else None


def _is_typed_time(column: Column) -> bool:
    return bool(pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))


def _from_typed(column: Column) -> Ints:
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    size = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}[column.type.unit]
    ticks = np.asarray(column.cast(pa.int64()).fill_null(NO_TIME), dtype=np.int64)
    return np.where((ticks >= _EARLIEST // size) & (ticks < _END // size), ticks * size, NO_TIME)


def _from_epoch(numbers: Doubles, size: int) -> Ints:
    readable = np.abs(numbers) < 9e18 / size
    fraction, whole = np.modf(np.where(readable, numbers, 0))
    # A double holds today's epoch seconds to a quarter of a microsecond, so finer digits are noise.
    nanoseconds = whole.astype(np.int64) * size + np.round(fraction * size, -3).astype(np.int64)
    return np.where(readable, nanoseconds, NO_TIME)


def _from_serial(days: Doubles) -> Ints:
    """A spreadsheet often writes six decimals of a day, which miss the second by up to 0.044."""
    seconds = (np.clip(days, -1e9, 1e9) - _SERIAL_1970) * (DAY / SECOND)
    whole = seconds.round()
    return _from_epoch(np.where(np.abs(seconds - whole) < 0.045, whole, seconds.round(3)), SECOND)


def _from_text(text: Column, order: int) -> tuple[Ints, Ints]:
    times, offsets = np.empty(len(text), np.int64), np.zeros(len(text), np.int64)
    if order != TIME_ONLY:
        # Plain ISO 8601 needs no kernel to be compiled. Arrow refuses a block for one odd cell, and drops offsets.
        zone = "UTC" if pc.all(pc.ends_with(text[:1], "Z")).as_py() else None
        with contextlib.suppress(pa.ArrowInvalid):
            text[:1].cast(pa.timestamp("ns", zone))
            if not zone or pc.all(pc.ends_with(text, "Z")).as_py():
                return _from_typed(text.cast(pa.timestamp("ns", zone))), offsets
    read_cells(*text_buffers(text), order, times, offsets)
    return times, offsets
