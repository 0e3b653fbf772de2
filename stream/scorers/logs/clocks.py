"""Find a line's time, with no format given."""

from oddflow.core.evidence import NO_TIME
from oddflow.core.jit import helper
from oddflow.features.time_text import (
    DAY,
    SECOND,
    UNAMBIGUOUS,
    days_since_1970,
    read_date,
    read_time_of_day,
    read_zone_and_year,
)
from oddflow.scorers.logs.text import Text, digits
from oddflow.scorers.logs.vocabulary import BYTE_CLASSES, DIGIT, LETTER, Records, wide

_DOT, _COLON = b".:"
_DATE_LENGTHS = (10, *range(5, 10), *range(11, 19))  # That of 2024-03-01 first.


@helper
def _date_before(text: Text, begin: int, end: int) -> tuple[int, int, int]:
    for length in _DATE_LENGTHS:
        at = end - length
        if at == begin or (at > begin and not BYTE_CLASSES[text[at - 1]] & BYTE_CLASSES[text[at]] & (DIGIT | LETTER)):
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
            offset, year, _ = read_zone_and_year(text, after, end, year)
            days = days_since_1970(year, month, day)
            line.time, line.dated = (days * DAY + time - offset if days >= 0 else time), days >= 0
        return True
    return False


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
