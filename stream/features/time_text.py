"""The one reader of dates and times in text: kernels that the cells of a column and the lines of a log share.

Each helper takes the bytes, a place and an end, and returns last the place after what it has read.
"""

# ruff: noqa: SIM109  # A test for membership compiles to a loop.

from typing import Any

import numpy as np

from oddflow.core.arrays import Bytes, Ints
from oddflow.core.evidence import NO_TIME
from oddflow.core.jit import helper, inlined, kernel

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
_MONTH_STARTS = np.arange(f"{YEARS[0]}-01", f"{YEARS[1] + 1}-02", dtype="M8[M]").astype("M8[D]").astype(np.int32)
_UTC, _GMT, _MSK = map(int.from_bytes, b"utc gmt msk".split())
_ZERO, _A, _G, _H, _M, _P, _T, _U, _Z = b"0aghmptuz"
_SPACE, _PLUS, _COMMA, _DASH, _DOT, _SLASH, _COLON, _OPEN, _CLOSE, _UNDERSCORE = b" +,-./:[]_"
_LOWER_CASE = 32
_NOT_ASCII = 128
_NANOSECONDS = SECOND // 10 ** np.arange(10)  # In the last of so many decimals.


@inlined
def _peek(text: Text, at: int, end: int) -> int:
    return np.int64(text[at]) if at < end else 0  # type: ignore[return-value]


@inlined
def _number(text: Text, at: int, end: int) -> tuple[int, int]:
    number = 0
    while at < end and _ZERO <= text[at] <= _ZERO + 9:
        number, at = number * 10 + (text[at] & 15), at + 1
    return number, at


@inlined
def _pair(text: Text, at: int) -> int:
    """Return the number that two digits spell, or one far below zero."""
    tens, ones = _peek(text, at, at + 1) - _ZERO, _peek(text, at + 1, at + 2) - _ZERO
    return tens * 10 + ones if 0 <= tens <= 9 and 0 <= ones <= 9 else -(10**6)


@inlined
def _word(text: Text, at: int, end: int) -> tuple[int, int]:
    """Return the first three letters, in lower case and packed into a number."""
    key, stop = 0, at
    while stop < end and _A <= text[stop] | _LOWER_CASE <= _Z:
        key, stop = key << 8 | text[stop] | _LOWER_CASE if stop < at + 3 else key, stop + 1
    return key, stop


@inlined
def _date_part(text: Text, at: int, end: int) -> tuple[int, int, int]:
    """Return a number and its count of digits. That is 0 for the name of a month, and -1 for anything else."""
    number, stop = _number(text, at, min(end, at + 8))
    if stop > at:
        return number, stop - at, stop
    key, stop = _word(text, at, end)
    month = 0
    for index in range(12):
        month += (index + 1) * (_MONTH_KEYS[index] == key)
    return (month, 0, stop) if month else (0, -1, at)


@inlined
def _skip_separators(text: Text, at: int, end: int) -> int:
    stop = min(end, at + 3)
    while at < stop and (text[at] == _SPACE or _COMMA <= text[at] <= _SLASH or text[at] >= _NOT_ASCII):
        at += 1
    return at


@inlined
def days_since_1970(year: int, month: int, day: int) -> int:
    """Return `NO_DAY` for a date that does not exist."""
    if not (YEARS[0] <= year <= YEARS[1] and 1 <= month <= 12 and day >= 1):
        return NO_DAY
    index = (year - YEARS[0]) * 12 + month - 1
    days: int = _MONTH_STARTS[index] + day - 1
    return days if days < _MONTH_STARTS[index + 1] else NO_DAY


@inlined
def read_date(text: Text, at: int, end: int, order: int) -> tuple[int, int, int, int]:
    """Return year, month and day. The month is 0 if there is no date, and the year is 0 if it may follow the time."""
    if at + 10 <= end and text[at + 4] == _DASH == text[at + 7]:  # Most are, and this is faster than the rest.
        year, month, day = _pair(text, at) * 100 + _pair(text, at + 2), _pair(text, at + 5), _pair(text, at + 8)
        if year | month | day >= 0:
            return year, month, day, at + 10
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


@inlined
def read_time_of_day(text: Text, at: int, end: int) -> tuple[int, int]:
    """Return the nanoseconds since midnight, or -1."""
    if at + 3 <= end and text[at + 2] == _COLON:
        hour, stop = _pair(text, at), at + 2
    else:
        hour, stop = _number(text, at, min(end, at + 6))
    minute = second = fraction = 0
    has_seconds, mark = stop - at == 6, _peek(text, stop, end)
    if has_seconds:
        hour, minute, second = hour // 10_000, hour // 100 % 100, hour % 100
    elif not 1 <= stop - at <= 2:
        return -1, at
    elif stop + 3 <= end and (mark == _COLON or mark == _DOT or mark | _LOWER_CASE == _H):
        minute, stop = _pair(text, stop + 1), stop + 3
        if stop + 3 <= end and (text[stop] == _COLON or text[stop] == _DOT):
            second, stop, has_seconds = _pair(text, stop + 1), stop + 3, True
    mark = _peek(text, stop, end)
    if has_seconds and (mark == _DOT or mark == _COMMA or mark == _COLON):
        fraction, after = _number(text, stop + 1, min(end, stop + len(_NANOSECONDS)))
        fraction *= _NANOSECONDS[after - stop - 1]
        stop = _number(text, after, end)[1] if after > stop + 1 else stop
    after = stop + (_peek(text, stop, end) == _SPACE)
    half = _peek(text, after, end) | _LOWER_CASE
    if half == _A or half == _P:
        after += 1 + (_peek(text, after + 1, end) == _DOT)
        following = _peek(text, after + 1, end)
        is_word = _A <= following | _LOWER_CASE <= _Z or _ZERO <= following <= _ZERO + 9
        if _peek(text, after, end) | _LOWER_CASE == _M and not is_word and hour >= 0:
            hour, stop = hour % 12 + 12 * (half == _P), after + 1 + (following == _DOT)
    if not (0 <= hour <= 24 and 0 <= minute < 60 and 0 <= second <= 60):
        return -1, at
    return ((hour * 60 + minute) * 60 + second) * SECOND + fraction, stop


@inlined
def read_offset(text: Text, at: int, end: int) -> tuple[int, int]:
    """Return the offset from UTC in nanoseconds."""
    start = at + (_peek(text, at, end) == _SPACE)
    mark = _peek(text, start, end) | _LOWER_CASE
    if mark == _Z or mark == _U or mark == _G:
        word, after = _word(text, start, end)
        if word == _Z or word == _UTC or word == _GMT:
            at = start = after
    sign = _peek(text, start, end)
    if sign == _PLUS or sign == _DASH:
        hours, after = _number(text, start + 1, end)
        minutes, size = 0, after - start - 1
        if size == 4:
            hours, minutes = hours // 100, hours % 100
        elif after + 3 <= end and text[after] == _COLON:
            minutes, after = _pair(text, after + 1), after + 3
        if (size == 2 or size == 4) and hours < 24 and 0 <= minutes < 60 and _peek(text, after, end) != _DOT:
            return (hours * 60 + minutes) * 60 * (SECOND if sign == _PLUS else -SECOND), after
    return 0, at


@inlined
def read_last_year(text: Text, at: int, end: int) -> tuple[int, int]:
    """Return the year that follows a time, or 0. Names of zones are ambiguous, so one is passed over."""
    if at + 4 <= end and text[at] == _SPACE:
        word, after = _word(text, at + 1, min(end, at + 7))
        if 4 <= after - at <= 6 and (text[after - 1] | _LOWER_CASE == _T or word == _UTC or word == _MSK):
            at = after
    year, after = _number(text, at + 1, end)
    return (year, after) if after == at + 5 and text[at] == _SPACE else (0, at)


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
    offset, at = read_offset(text, at, end)
    last_year, at = read_last_year(text, at, end)
    days = days_since_1970(year + last_year, month, day)
    if time < 0 or days == NO_DAY or not (at >= end or (text[at] == _OPEN and text[end - 1] == _CLOSE)):
        return NO_TIME, 0
    return days * DAY + time - offset, offset


@kernel
def read_cells(text: Bytes, bounds: Ints, order: int, times: Ints, offsets: Ints) -> None:
    for row in range(len(times)):
        times[row], offsets[row] = _read_cell(text, bounds[row], bounds[row + 1], order)
