"""Find a line's time, with no format given."""

import numpy as np

from oddflow.core.evidence import NO_TIME
from oddflow.core.jit import helper, inlined
from oddflow.core.raw import Text
from oddflow.features.time_text import (
    DAY,
    SECOND,
    UNAMBIGUOUS,
    days_since_1970,
    read_date,
    read_last_year,
    read_offset,
    read_time_of_day,
)
from oddflow.scorers.logs.text import digits
from oddflow.scorers.logs.vocabulary import BYTE_CLASSES, DIGIT, LETTER, Records, wide

_SPACE, _DOT, _COLON = b" .:"
_DATE_LENGTHS = np.array([10, 6, 11, 5, 7, 8, 9, *range(12, 19)])  # 2024-03-01, Mar 01 and 01/Mar/2024 first.


@inlined
def _date_before(text: Text, begin: int, end: int) -> tuple[int, int, int]:
    for index in range(len(_DATE_LENGTHS) if end > begin else 0):
        at = end - _DATE_LENGTHS[index]
        kind = BYTE_CLASSES[text[at]] & (DIGIT | LETTER) if at >= begin else 0
        if kind and (at == begin or not BYTE_CLASSES[text[at - 1]] & kind):
            year, month, day, stop = read_date(text, at, end, wide(UNAMBIGUOUS))
            if month and stop == end:
                return year, month, day
    return 0, 0, 0


@helper
def read_clock(text: Text, begin: int, start: int, stop: int, end: int, line: Records) -> bool:
    """Look for hh:mm:ss in a field, and keep it with its fraction, date and zone if it is the line's first."""
    for at in range(start, stop - 7):
        if text[at + 2] != _COLON or text[at + 5] != _COLON or (at > start and BYTE_CLASSES[text[at - 1]] & DIGIT):
            continue
        time, after = read_time_of_day(text, at, end)
        if time < 0:
            continue
        if line.time == NO_TIME:
            year, month, day = _date_before(text, begin, at - 1)
            offset, after = read_offset(text, after, end) if month else (0, after)
            if month and not year:
                year = read_last_year(text, after, end)[0]
            days = days_since_1970(year, month, day)
            line.time, line.dated = (days * DAY + time - offset if days >= 0 else time), days >= 0
            line.offset = offset * line.dated
        return True
    return False


@helper
def read_compact_time(text: Text, at: int, end: int, line: Records) -> None:
    """Read Hadoop's yymmdd hhmmss."""
    date, time = digits(text, at, wide(6), end), digits(text, at + 7, wide(6), end)
    if date >= 0 and 0 <= time < 240_000 and at + 13 < end and text[at + 13] == _SPACE:
        days = days_since_1970(2000 + date // 10_000, date // 100 % 100, date % 100)
        if days >= 0 and time // 100 % 100 < 60 and time % 100 < 60:
            line.time = days * DAY + (time // 10_000 * 3600 + time // 100 % 100 * 60 + time % 100) * SECOND
            line.dated = True


@helper
def read_epoch(text: Text, start: int, stop: int, line: Records) -> bool:
    """Accept a field of seconds or milliseconds since 1970, between 2001 and 2039."""
    size = stop - start
    if line.time != NO_TIME or not (size == 10 or size == 13 or (size > 11 and text[start + 10] == _DOT)):
        return False
    seconds = digits(text, start, wide(10), stop)
    if not 1_000_000_000 <= seconds < 2_200_000_000:
        return False
    milliseconds = digits(text, start + 10 + (size != 13), wide(3), stop)
    line.time, line.dated = seconds * SECOND + max(milliseconds, 0) * 10**6, True
    return True
