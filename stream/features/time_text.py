"""The one reader of dates and times in text: kernels that the cells of a column and the lines of a log share.

Each helper takes the bytes, a place and an end, and returns last the place after what it has read.
"""

from typing import Any

import numpy as np

from oddflow.core.arrays import Bytes, Ints
from oddflow.core.evidence import NO_TIME
from oddflow.core.jit import helper, lean_kernel

type Text = Any
"""An array of bytes, or a pointer to them."""

SECOND = 10**9
DAY = 86_400 * SECOND
NO_DAY = -(10**6)
UNAMBIGUOUS, DAY_FIRST, MONTH_FIRST, TIME_ONLY = range(4)
YEARS = (1678, 2261)  # What fits in 64 bits of nanoseconds.
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_MONTH_KEYS = np.array([int.from_bytes(name.encode()) for name in MONTHS])
_WEEKDAYS = tuple(map(int.from_bytes, b"mon tue wed thu fri sat sun".split()))
_MONTH_LENGTHS = np.array([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_Z, _UTC, _GMT, _MSK, _A, _P, _AM, _PM = map(int.from_bytes, b"z utc gmt msk a p am pm".split())
_SPACE, _PLUS, _COMMA, _DASH, _DOT, _SLASH, _COLON, _OPEN, _CLOSE, _UNDERSCORE, _H, _M, _T = b" +,-./:[]_hmt"
_LOWER_CASE = 32
_NOT_ASCII = 128
_MOST_DIGITS = 9


@helper
def _peek(text: Text, at: int, end: int) -> int:
    return np.int64(text[at]) if at < end else 0  # type: ignore[return-value]


@helper
def _number(text: Text, at: int, end: int) -> tuple[int, int]:
    number = 0
    while at < end and 48 <= text[at] <= 57:
        number, at = number * 10 + (text[at] & 15), at + 1
    return number, at


@helper
def _word(text: Text, at: int, end: int) -> tuple[int, int]:
    """Return the first three letters, in lower case and packed into a number."""
    key, stop = 0, at
    while stop < end and 97 <= text[stop] | _LOWER_CASE <= 122:
        key, stop = key << 8 | text[stop] | _LOWER_CASE if stop < at + 3 else key, stop + 1
    return key, stop


@helper
def _date_part(text: Text, at: int, end: int) -> tuple[int, int, int]:
    """Return a number and its count of digits. That is 0 for the name of a month, and -1 for anything else."""
    number, stop = _number(text, at, min(end, at + 8))
    if stop > at:
        return number, stop - at, stop
    key, stop = _word(text, at, end)
    for month in range(12):
        if _MONTH_KEYS[month] == key:
            return month + 1, 0, stop
    return 0, -1, at


@helper
def _skip_separators(text: Text, at: int, end: int) -> int:
    stop = min(end, at + 3)
    while at < stop and (text[at] == _SPACE or _COMMA <= text[at] <= _SLASH or text[at] >= _NOT_ASCII):
        at += 1
    return at


@helper
def days_since_1970(year: int, month: int, day: int) -> int:
    """Return `NO_DAY` for a date that does not exist."""
    if not (YEARS[0] <= year <= YEARS[1] and 1 <= month <= 12 and day >= 1):
        return NO_DAY
    if day > _MONTH_LENGTHS[month] + (month == 2 and year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)):
        return NO_DAY
    year -= month <= 2  # A year that starts in March has its leap day last.
    return year * 365 + year // 4 - year // 100 + year // 400 + (153 * ((month + 9) % 12) + 2) // 5 + day - 719469


@helper
def read_date(text: Text, at: int, end: int, order: int) -> tuple[int, int, int, int]:
    """Return year, month and day. The month is 0 if there is no date, and the year is 0 if it may follow the time."""
    first, first_size, gap = _date_part(text, at, end)
    if first_size == 8 and 1900 <= first // 10_000 < 2100:
        return first // 10_000, first // 100 % 100, first % 100, gap
    second, second_size, second_gap = _date_part(text, _skip_separators(text, gap, end), end)
    if first_size < 0 or not 0 <= second_size <= 2 or first_size + second_size == 0:
        return 0, 0, 0, at
    third, third_size, stop = _date_part(text, _skip_separators(text, second_gap, end), end)
    if first_size == 0:
        return (third, first, second, stop) if third_size == 4 else (0, first, second, second_gap)
    separator = text[gap]
    if second_size and (separator < _DASH or separator > _SLASH or separator != _peek(text, second_gap, end)):
        if separator >= _NOT_ASCII and first_size == 4:  # 2024年3月1日
            return first, second, third, stop + 3 * (_peek(text, stop, end) >= _NOT_ASCII)
    elif first_size == 4 and 1 <= third_size <= 2:
        return first, second, third, stop
    elif first_size <= 2 and (third_size == 2 or third_size == 4):
        year = third if third_size == 4 else third + (2000 if third < 69 else 1900)
        # No country puts the month first with dots.
        if second_size == 0 or order == DAY_FIRST or (separator == _DOT and third_size == 4):
            return year, second, first, stop
        if order == MONTH_FIRST and separator != _DOT:
            return year, first, second, stop
    return 0, 0, 0, at


@helper
def read_time_of_day(text: Text, at: int, end: int) -> tuple[int, int]:
    """Return the nanoseconds since midnight, or -1."""
    hour, stop = _number(text, at, end)
    minute = second = fraction = 0
    has_seconds, mark = stop - at == 6, _peek(text, stop, end)
    if has_seconds:
        hour, minute, second = hour // 10_000, hour // 100 % 100, hour % 100
    elif not 1 <= stop - at <= 2:
        return -1, at
    elif mark in (_COLON, _DOT) or mark | _LOWER_CASE == _H:
        minute, after = _number(text, stop + 1, end)
        if after != stop + 3:
            return -1, at
        stop, mark = after, _peek(text, after, end)
        if mark in (_COLON, _DOT):
            second, after = _number(text, stop + 1, end)
            if after != stop + 3:
                return -1, at
            stop, has_seconds = after, True
    mark = _peek(text, stop, end)
    if has_seconds and (mark in (_DOT, _COMMA, _COLON)):
        fraction, after = _number(text, stop + 1, min(end, stop + 1 + _MOST_DIGITS))
        for _ in range(after, stop + 1 + _MOST_DIGITS):
            fraction *= 10
        stop = _number(text, after, end)[1] if after > stop + 1 else stop
    half, after = _word(text, stop + (_peek(text, stop, end) == _SPACE), end)
    if (half in (_A, _P)) and _peek(text, after, end) == _DOT and _peek(text, after + 1, end) | 32 == _M:
        half, after = half << 8 | _M, after + 2
    if (half in (_AM, _PM)) and not 48 <= _peek(text, after, end) <= 57:
        hour, stop = hour % 12 + 12 * (half == _PM), after + (_peek(text, after, end) == _DOT)
    if hour > 24 or minute > 59 or second > 60:
        return -1, at
    return ((hour * 60 + minute) * 60 + second) * SECOND + fraction, stop


@helper
def read_zone_and_year(text: Text, at: int, end: int, year: int) -> tuple[int, int, int]:
    """Return the offset from UTC in nanoseconds, and the year if it came last. Names of zones are ambiguous."""
    offset = 0
    word, after = _word(text, at + (_peek(text, at, end) == _SPACE), end)
    if word in (_Z, _UTC, _GMT):
        at = after
    sign_at = at + (_peek(text, at, end) == _SPACE)
    sign = _peek(text, sign_at, end)
    if sign in (_PLUS, _DASH):
        hours, after = _number(text, sign_at + 1, end)
        minutes, size = 0, after - sign_at - 1
        if size == 4:
            hours, minutes = hours // 100, hours % 100
        elif _peek(text, after, end) == _COLON:
            minutes, after = _number(text, after + 1, min(end, after + 3))
        if (size == 2 or size == 4) and hours < 24 and minutes < 60 and _peek(text, after, end) != _DOT:
            offset, at = (hours * 60 + minutes) * 60 * (SECOND if sign == _PLUS else -SECOND), after
    if _peek(text, at, end) == _SPACE:
        word, after = _word(text, at + 1, end)
        if 4 <= after - at <= 6 and (text[after - 1] | _LOWER_CASE == _T or word in (_UTC, _MSK)):
            at = after
    if year == 0 and _peek(text, at, end) == _SPACE:
        number, after = _number(text, at + 1, end)
        if after == at + 5:
            year, at = number, after
    return offset, year, at


@helper
def _read_cell(text: Text, at: int, end: int, order: int) -> tuple[int, int]:
    while at < end and text[at] <= _SPACE:
        at += 1
    while at < end and text[end - 1] <= _SPACE:
        end -= 1
    if order == TIME_ONLY:
        year, month, day = 1970, 1, 1
    else:
        word, after = _word(text, at, end)
        if word in _WEEKDAYS:
            at = _skip_separators(text, after, end)
        year, month, day, at = read_date(text, at, end, order)
        mark = _peek(text, at, end)
        at += mark | _LOWER_CASE == _T or mark in (_COLON, _UNDERSCORE)
        at = _skip_separators(text, at, end)
    time = 0
    if at < end or order == TIME_ONLY:
        time, at = read_time_of_day(text, at, end)
    offset, year, at = read_zone_and_year(text, at, end, year)
    days = days_since_1970(year, month, day)
    if time < 0 or days == NO_DAY or not (at >= end or (text[at] == _OPEN and text[end - 1] == _CLOSE)):
        return NO_TIME, 0
    return days * DAY + time - offset, offset


@lean_kernel
def read_cells(text: Bytes, bounds: Ints, order: int, times: Ints, offsets: Ints) -> None:
    for row in range(len(times)):
        times[row], offsets[row] = _read_cell(text, bounds[row], bounds[row + 1], order)
