"""Recognise a column of times from its first values, and read it as nanoseconds since the epoch."""

import contextlib
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Ints
from oddflow.core.errors import UsageError
from oddflow.core.evidence import NO_TIME
from oddflow.features.cells import to_numbers, to_text

type DateOrder = Literal["dmy", "mdy"]

SECOND = 10**9
_READABLE_SHARE = 0.9
_YEARS = (1678, 2261)  # What fits in 64 bits of nanoseconds.
_PLAUSIBLE_EPOCH_SECONDS = (6.3e8, 4.1e9)  # 1990 to 2100.
_EPOCH_UNITS = {"seconds": SECOND, "milliseconds": 10**6, "microseconds": 10**3, "nanoseconds": 1}
_TIME_NAME = re.compile(r"time|date|epoch|(^|[\W_])(ts?|at|when)($|[\W_])", re.IGNORECASE)

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_YEAR = r"(?P<year>\d{4}|\d\d)"
_MONTH = r"(?P<month>\d\d?)"
_DAY = r"(?P<day>\d\d?)"
_MONTH_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_FRACTION = r"(?:[.,](?P<fraction>\d{1,9})\d*)?"
_ZONE = r" ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
_ZONE_NAME = r"(?: [a-z]{2,4}t| utc| msk|\[[\w/+-]+\])?"  # Names are ambiguous, so only an offset is applied.
_CLOCK = rf"(?P<hour>\d\d?)(?:[:.h](?P<minute>\d\d)(?:[:.](?P<second>\d\d){_FRACTION})?)?(?: ?(?P<half>[ap])\.?m\.?)?"
_TIME = rf"(?:(?:[t_:]|,? +){_CLOCK}{_ZONE}{_ZONE_NAME})?"
_PACKED_TIME = rf"[t_ -]?(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d){_FRACTION}{_ZONE}"

_ISO = "year-month-day"
_ORDERS = {"dmy": "day/month/year", "mdy": "month/day/year"}
_PATTERNS = {
    _ISO: rf"(?P<year>\d{{4}})[-/.年]{_MONTH}[-/.月]{_DAY}日?{_TIME}",
    "day.month.year": rf"{_DAY}\.{_MONTH}\.(?P<year>\d{{4}}){_TIME}",  # No country puts the month first with dots.
    _ORDERS["dmy"]: rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}{_TIME}",
    _ORDERS["mdy"]: rf"{_MONTH}[-/]{_DAY}[-/]{_YEAR}{_TIME}",
    "day Month year": rf"{_WEEKDAY}{_DAY}\.?[-/ ]{_MONTH_NAME}[-/ ]{_YEAR}{_TIME}",
    "Month day, year": rf"{_WEEKDAY}{_MONTH_NAME} +{_DAY},? (?P<year>\d{{4}}){_TIME}",
    "Month day time year": rf"{_WEEKDAY}{_MONTH_NAME} +{_DAY} {_CLOCK}{_ZONE}{_ZONE_NAME} (?P<year>\d{{4}})",
    "yyyymmddhhmmss": rf"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d){_PACKED_TIME}",
}


class AmbiguousDateError(UsageError):
    """The column holds times, but they read equally well with the day or the month first."""


@dataclass(frozen=True)
class TimeFormat:
    """How a column spells its times. A time without a zone is read as UTC."""

    spelling: str

    def parse(self, column: pa.Array | pa.ChunkedArray) -> Ints:
        """Return nanoseconds since the epoch, and `NO_TIME` for each cell that is not a time in this spelling."""
        if _is_typed_time(column):
            return _from_typed(column)
        if self.spelling.startswith("epoch "):
            return _from_epoch(column, _EPOCH_UNITS[self.spelling.removeprefix("epoch ")])
        text = to_text(column)
        if self.spelling == _ISO:
            for zone in (None, "UTC"):  # Arrow is 20 times as fast, but refuses the block for one odd cell.
                with contextlib.suppress(pa.ArrowInvalid):
                    text[:1].cast(pa.timestamp("ns", zone))
                    return _from_typed(text.cast(pa.timestamp("ns", zone)))
        return _from_text(text, _PATTERNS[self.spelling])


def detect_time_format(
    name: str, column: pa.Array | pa.ChunkedArray, *, declared: bool = False, date_order: DateOrder | None = None
) -> TimeFormat | None:
    """Return the spelling in which nearly all filled cells are times, if there is one.

    Any numbers count as times in a column that the user has `declared` to hold them.
    Raises `AmbiguousDateError` if nothing tells the day from the month.
    """
    if _is_typed_time(column):
        return TimeFormat(_ISO)
    text = pc.utf8_trim_whitespace(to_text(column)).drop_null()
    text = text.filter(pc.not_equal(text, ""))
    if not len(text):
        return None
    spelling = _calendar_spelling(name, text, date_order) or _epoch_spelling(name, text, declared)
    return TimeFormat(spelling) if spelling else None


def time_of_day(column: pa.Array | pa.ChunkedArray) -> Ints:
    """Return the nanoseconds since midnight of cells such as `14:05:30`, and `NO_TIME` for any others."""
    text = pc.utf8_trim_whitespace(to_text(column))
    text = pc.if_else(pc.match_substring(text, ":"), text, None)
    return TimeFormat(_ISO).parse(pc.binary_join_element_wise("1970-01-01", text, " "))


def format_time(nanoseconds: int) -> str:
    """Return ISO 8601 text, with no more digits than the time needs."""
    unit = next(
        unit
        for unit, size in zip(("s", "ms", "us", "ns"), _EPOCH_UNITS.values(), strict=True)
        if nanoseconds % size == 0
    )
    return str(np.datetime64(nanoseconds, "ns").astype(f"datetime64[{unit}]"))


def _calendar_spelling(name: str, text: pa.ChunkedArray, date_order: DateOrder | None) -> str | None:
    if not any(re.search(r"\d[-/ :年]\w|\d\.\d+\.\d|(?<![\d.])\d{8}\D?\d{6}", cell) for cell in text[:32].to_pylist()):
        return None  # Spares each column of plain numbers the patterns below.
    ruled_out = [spelling for order, spelling in _ORDERS.items() if date_order not in (None, order)]
    shares = {
        spelling: float(np.mean(_from_text(text, pattern) != NO_TIME))
        for spelling, pattern in _PATTERNS.items()
        if spelling not in ruled_out
    }
    best = max(shares, key=shares.__getitem__)
    if shares[best] < _READABLE_SHARE:
        return None
    if best == _ORDERS["dmy"] and shares[best] == shares.get(_ORDERS["mdy"]):
        raise AmbiguousDateError(
            f"column {name!r} is ambiguous: {text[0].as_py()!r} could have the day or the month first; "
            "pass --date-order dmy or --date-order mdy"
        )
    return best


def _epoch_spelling(name: str, text: pa.ChunkedArray, declared: bool) -> str | None:
    numbers = to_numbers(text)
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) < _READABLE_SHARE * len(text):
        return None
    rises = len(numbers) > 2 and numbers[-1] > numbers[0] and (np.diff(numbers) >= 0).all()
    if not (declared or rises or _TIME_NAME.search(name)):
        return None
    earliest, latest = _PLAUSIBLE_EPOCH_SECONDS
    for unit, size in _EPOCH_UNITS.items():
        if np.mean((numbers >= earliest * SECOND / size) & (numbers <= latest * SECOND / size)) >= _READABLE_SHARE:
            return f"epoch {unit}"
    return "epoch seconds" if declared else None


def _is_typed_time(column: pa.Array | pa.ChunkedArray) -> bool:
    return bool(pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))


def _from_typed(column: pa.Array | pa.ChunkedArray) -> Ints:
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    size = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}[column.type.unit]
    ticks = _integers(column.cast(pa.int64()), NO_TIME)
    limit = np.iinfo(np.int64).max // size
    return np.where((ticks >= -limit) & (ticks <= limit), ticks * size, NO_TIME)


def _from_epoch(column: pa.Array | pa.ChunkedArray, size: int) -> Ints:
    numbers = to_numbers(column)
    readable = np.abs(numbers) < 9e18 / size
    fraction, whole = np.modf(np.where(readable, numbers, 0))
    # A double holds today's epoch seconds to a quarter of a microsecond, so finer digits are noise.
    nanoseconds = whole.astype(np.int64) * size + np.round(fraction * size, -3).astype(np.int64)
    return np.where(readable, nanoseconds, NO_TIME)


def _from_text(text: pa.Array | pa.ChunkedArray, pattern: str) -> Ints:
    # Not ascii_lower, which garbles a slice that was cast from large strings.
    parts = pc.extract_regex(pc.utf8_lower(text), rf"^\s*{pattern}\s*$")

    def part(name: str) -> pa.ChunkedArray:
        found = pc.struct_field(parts, name) if f"<{name}>" in pattern else pa.nulls(len(text), pa.string())
        return found.fill_null("")

    def number(name: str) -> Ints:
        return _integers(pc.ascii_lpad(part(name), 1, "0").cast(pa.int64()))

    def choice(name: str, options: list[str]) -> Ints:
        return _integers(pc.index_in(part(name), pa.array(options)), -1) + 1

    year, day, hour, minute, second = map(number, ("year", "day", "hour", "minute", "second"))
    year = year + np.where(_integers(pc.binary_length(part("year"))) == 2, np.where(year < 69, 2000, 1900), 0)
    month = choice("month", _MONTHS) if _MONTH_NAME in pattern else number("month")
    half = choice("half", ["a", "p"])
    hour = np.where(half > 0, hour % 12 + 12 * (half - 1), hour)
    offset = (number("zone_hour") * 60 + number("zone_minute")) * np.where(choice("sign", ["-"]), -1, 1)

    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    date = months.astype("datetime64[D]") + (day - 1)
    valid = (year >= _YEARS[0]) & (year <= _YEARS[1]) & (month >= 1) & (month <= 12)
    valid &= (date.astype("datetime64[M]") == months) & (hour <= 24) & (minute < 60) & (second <= 60)
    seconds = ((date.astype(np.int64) * 24 + hour) * 60 + minute - offset) * 60 + second
    fraction = _integers(pc.ascii_rpad(part("fraction"), 9, "0").cast(pa.int64()))
    return np.where(valid, seconds * SECOND + fraction, NO_TIME)


def _integers(column: pa.Array | pa.ChunkedArray, missing: int = 0) -> Ints:
    return np.asarray(column.cast(pa.int64()).fill_null(missing), dtype=np.int64)
