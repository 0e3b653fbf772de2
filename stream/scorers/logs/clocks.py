"""Read a line's time in any common spelling, with no format given."""

from oddflow.core.evidence import NO_TIME
from oddflow.core.jit import helper
from oddflow.features.timestamps import SECOND
from oddflow.scorers.logs.text import Text, digits, meaning, pack
from oddflow.scorers.logs.vocabulary import BYTE_CLASSES, CALENDAR, DIGIT, Records, wide

_SPACE, _PLUS, _COMMA, _DASH, _DOT, _COLON = b" +,-.:"
_AM, _PM = (int.from_bytes(word) for word in (b" am", b" pm"))
_TWO, _FOUR = wide(2), wide(4)


@helper
def _month(text: Text, at: int) -> int:
    entry = meaning(text, at, at + 3)
    return int(entry.amount) if entry.roles & CALENDAR else 0


@helper
def _days(text: Text, begin: int, clock: int, after: int, end: int) -> int:
    """Return the days since 1970 of the date around a time of day, or -1 if it has no year or is ambiguous."""
    room, year, month, day = clock - begin, wide(-1), wide(0), wide(0)
    if room >= 11 and digits(text, clock - 11, _FOUR, end) > 0 > digits(text, clock - 7, _TWO, end):  # 2024-03-01
        year, month = digits(text, clock - 11, _FOUR, end), digits(text, clock - 6, _TWO, end)
        day = digits(text, clock - 3, _TWO, end)
    elif room >= 12 and _month(text, clock - 9):  # 01/Mar/2024
        year, month = digits(text, clock - 5, _FOUR, end), _month(text, clock - 9)
        day = digits(text, clock - 12, _TWO, end)
    elif room >= 13 and _month(text, clock - 13):  # Mar 01, 2024
        year, month = digits(text, clock - 5, _FOUR, end), _month(text, clock - 13)
        day = digits(text, clock - 9, _TWO, end)
    elif room >= 7 and _month(text, clock - 7):  # Mar  1 10:00:00 2024
        year, month = digits(text, after + 1, _FOUR, end), _month(text, clock - 7)
        day = (text[clock - 3] & 15) * 10 + (text[clock - 2] & 15)
        if after + 5 < end and BYTE_CLASSES[text[after + 5]] & DIGIT:
            return -1
    elif room >= 9:  # 20240301
        year, month = digits(text, clock - 9, _FOUR, end), digits(text, clock - 5, _TWO, end)
        day = digits(text, clock - 3, _TWO, end)
    if not (1970 <= year < 2262 and 1 <= month <= 12 and 1 <= day <= 31):
        return -1
    year -= month <= 2  # A year that starts in March has its leap day last.
    return year * 365 + year // 4 - year // 100 + year // 400 + (153 * ((month + 9) % 12) + 2) // 5 + day - 719469


@helper
def _zone(text: Text, at: int, end: int) -> int:
    """Return the nanoseconds of a +02:00 or -0700."""
    at += at < end and text[at] == _SPACE
    if at + 5 > end or (text[at] != _PLUS and text[at] != _DASH):
        return 0
    hours, minutes = digits(text, at + 1, _TWO, end), digits(text, at + 3 + (text[at + 3] == _COLON), _TWO, end)
    if not (0 <= hours <= 14 and 0 <= minutes < 60):
        return 0
    offset: int = (hours * 60 + minutes) * 60 * SECOND
    return offset if text[at] == _PLUS else -offset


@helper
def read_clock(text: Text, begin: int, start: int, stop: int, end: int, line: Records) -> bool:
    """Look for hh:mm:ss in a field, and keep it with its fraction, date and zone if it is the line's first."""
    for at in range(start, stop - 7):
        if text[at + 2] != _COLON or text[at + 5] != _COLON or (at > start and BYTE_CLASSES[text[at - 1]] & DIGIT):
            continue
        hour, minute = digits(text, at, _TWO, end), digits(text, at + 3, _TWO, end)
        second = digits(text, at + 6, _TWO, end)
        if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 62):
            continue
        if line.time != NO_TIME:
            return True
        fraction, after = 0, at + 8
        if after < stop and (text[after] == _DOT or text[after] == _COMMA or text[after] == _COLON):
            scale, after = SECOND, after + 1
            while after < stop and BYTE_CLASSES[text[after]] & DIGIT:
                scale //= 10
                fraction += scale * wide(text[after] & 15)
                after += 1
        half = pack(text, after, after + 3) if after + 3 < end and text[after + 3] == _SPACE else 0
        if half in (_AM, _PM):
            hour = hour % 12 + 12 * (half == _PM)
        days = _days(text, begin, at, after, end)
        line.time, line.dated = ((hour * 60 + minute) * 60 + second) * SECOND + fraction, days >= 0
        if line.dated:
            line.time += days * 86400 * SECOND - _zone(text, after, end)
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
