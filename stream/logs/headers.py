"""Find each line's time and level, and where its message starts.

Every line is read on its own, by the shape of its leading fields, so one stream may mix any layouts.
"""

import numpy as np

from oddflow.arrays import Bytes, Ints
from oddflow.evidence import NO_TIME
from oddflow.features.timestamps import SECOND
from oddflow.jit import helper, kernel
from oddflow.logs.vocabulary import (
    BLANK,
    BRACKET,
    BYTE_CLASSES,
    CALENDAR,
    COLON,
    DIGIT,
    DOT,
    EQUALS,
    ERROR,
    FATAL,
    INFO,
    LETTER,
    LEVEL,
    LOWER,
    NEWLINE,
    STREAM,
    UNSTATED,
    UPPER,
    WARNING,
    WORDS,
    Records,
    wide,
)

LINE = np.dtype(
    [
        ("time", "i8"),  # Nanoseconds since the epoch; since midnight unless `dated`.
        ("start", "i8"),  # The message's place in the text.
        ("end", "i8"),
        ("first_token", "i4"),
        ("last_token", "i4"),
        ("severity", "i1"),
        ("alarming", "?"),  # The message has a word such as "failed".
        ("dated", "?"),
        ("access", "?"),  # The message is the request, status and size of an access log.
    ],
    align=True,
)
SYSLOG_SEVERITIES = (FATAL, FATAL, FATAL, ERROR, WARNING, INFO, INFO, INFO)
_MAX_FIELDS = 20
_MAX_HEADER_BYTES = 600
_RFC5424_FIELDS = 6

_SPACE, _QUOTE, _PLUS, _COMMA, _DASH, _DOT, _SLASH, _ZERO, _ONE = b' "+,-./01'
_COLON, _LESS, _GREATER, _OPEN, _CLOSE, _PIPE, _T = b":<>[]|T"


@helper
def _digits(text: Bytes, at: int, count: int, end: int) -> int:
    """Return the number that `count` digits spell, or -1."""
    if at + count > end:
        return -1
    number = 0
    for place in range(at, at + count):
        if not BYTE_CLASSES[text[place]] & DIGIT:
            return -1
        number = number * 10 + text[place] - _ZERO
    return number


@helper
def _word(text: Bytes, start: int, stop: int) -> Records:
    key = 0
    for place in range(max(start, stop - 7), stop):
        key = key << 8 | text[place] | 32
    entry = WORDS[key % len(WORDS)]
    return entry if entry.key == key else WORDS[0]


@helper
def _days_before(text: Bytes, begin: int, clock: int) -> int:
    """Return the days since 1970 of the 2024-03-01 or 01/Mar/2024 that precedes a time of day, or -1."""
    if clock - begin < 11:
        return -1
    year, month = _digits(text, clock - 11, 4, clock), _digits(text, clock - 6, 2, clock)
    day = _digits(text, clock - 3, 2, clock)
    if clock - begin >= 12 and text[clock - 6] == _SLASH:
        year, month = _digits(text, clock - 5, 4, clock), int(_word(text, clock - 9, clock - 6).amount)
        day = _digits(text, clock - 12, 2, clock)
    if not (1970 <= year < 2262 and 1 <= month <= 12 and 1 <= day <= 31):
        return -1
    year -= month <= 2  # A year that starts in March has its leap day last.
    return year * 365 + year // 4 - year // 100 + year // 400 + (153 * ((month + 9) % 12) + 2) // 5 + day - 719469


@helper
def _read_clock(text: Bytes, begin: int, start: int, stop: int, end: int, line: Records) -> bool:
    """Look for hh:mm:ss in a field, and keep it with its fraction, date and zone if it is the line's first."""
    for at in range(start, stop - 7):
        if text[at + 2] != _COLON or text[at + 5] != _COLON or (at > start and BYTE_CLASSES[text[at - 1]] & DIGIT):
            continue
        hour, minute, second = _digits(text, at, 2, end), _digits(text, at + 3, 2, end), _digits(text, at + 6, 2, end)
        if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 62):
            continue
        if line.time != NO_TIME:
            return True
        time, after = ((hour * 60 + minute) * 60 + second) * SECOND, at + 8
        if after < stop and (text[after] == _DOT or text[after] == _COMMA or text[after] == _COLON):
            scale, after = SECOND, after + 1
            while after < stop and BYTE_CLASSES[text[after]] & DIGIT:
                scale //= 10
                time += scale * wide(text[after] & 15)
                after += 1
        days = _days_before(text, begin, at)
        line.dated = days >= 0
        line.time = time + days * 86400 * SECOND - _zone(text, after, end) if days >= 0 else time
        return True
    return False


@helper
def _zone(text: Bytes, at: int, end: int) -> int:
    """Return the nanoseconds of a +02:00 or -0700."""
    at += at < end and text[at] == _SPACE
    if at + 5 > end or (text[at] != _PLUS and text[at] != _DASH):
        return 0
    hours, minutes = _digits(text, at + 1, 2, end), _digits(text, at + 3 + (text[at + 3] == _COLON), 2, end)
    if not (0 <= hours <= 14 and 0 <= minutes < 60):
        return 0
    return (hours * 60 + minutes) * 60 * SECOND * (1 if text[at] == _PLUS else -1)


@helper
def _read_epoch(text: Bytes, start: int, stop: int, line: Records) -> bool:
    """Accept a field of seconds or milliseconds since 1970, between 2001 and 2039."""
    size = stop - start
    if line.time != NO_TIME or not (size == 10 or size == 13 or (size > 11 and text[start + 10] == _DOT)):
        return False
    seconds = _digits(text, start, 10, stop)
    if not 1_000_000_000 <= seconds < 2_200_000_000:
        return False
    milliseconds = _digits(text, start + 10 + (size != 13), 3, stop)
    line.time, line.dated = seconds * SECOND + max(milliseconds, 0) * 10**6, True
    return True


@helper
def _field(text: Bytes, at: int, end: int) -> tuple[int, int]:
    """Return where a field stops and the classes of its bytes. A field that opens a bracket runs to its match."""
    classes, depth, grouped = 0, 0, text[at] == _OPEN
    while at < end:
        byte = text[at]
        kind = BYTE_CLASSES[byte]
        if (kind & BLANK or byte == _PIPE) and (depth <= 0 or kind & NEWLINE):
            break
        if grouped:
            depth += wide(byte == _OPEN) - wide(byte == _CLOSE)
        classes |= kind
        at += 1
    return at, classes


@helper
def _level(text: Bytes, start: int, stop: int, classes: int) -> tuple[int, int]:
    """Return the severity in INFO, [warn], [core:error], level=info, INFO:root: or E0102, and where it stops."""
    if classes & DIGIT and stop - start == 5 and BYTE_CLASSES[text[start]] & UPPER:
        first, last = start, start + (_digits(text, start + 1, 4, stop) > 0)
    elif classes & (EQUALS | DOT) or text[start] == _OPEN:
        last = stop
        while last > start and not BYTE_CLASSES[text[last - 1]] & LETTER:
            last -= 1
        first = last
        while first > start and BYTE_CLASSES[text[first - 1]] & LETTER:
            first -= 1
        if classes & DOT and (text[stop - 1] != _COLON or not BYTE_CLASSES[text[last - 1]] & UPPER):
            return UNSTATED, stop
        if classes & DIGIT or (classes & EQUALS and text[start] | 32 != ord("l")) or last - first < 3:
            return UNSTATED, stop
    else:
        first = last = start + (text[start] == _LESS)
        while last < stop and BYTE_CLASSES[text[last]] & LETTER:
            last += 1
        if last < stop and text[last] != _COLON and text[last] != _GREATER:
            return UNSTATED, stop
        stop = min(last + 1, stop)
    entry = _word(text, first, last)
    return (wide(entry.amount) if entry.roles & LEVEL else wide(UNSTATED)), stop


@helper
def _read_priority(text: Bytes, at: int, end: int, line: Records) -> int:
    """Read syslog's <34>, and return the place after it."""
    for count in range(1, 4):
        if at + count + 1 < end and text[at] == _LESS and text[at + count + 1] == _GREATER:
            priority = _digits(text, at + 1, count, end)
            if priority >= 0:
                line.severity = SYSLOG_SEVERITIES[priority & 7]
                return at + count + 2
    return at


@helper
def _read_header(text: Bytes, begin: int, end: int, line: Records) -> None:
    """Move the message's start past each time, level, tag or bracket that too few plain words precede."""
    at = line.start = _read_priority(text, begin, end, line)
    fixed = _RFC5424_FIELDS if begin < at < end - 1 and text[at] == _ONE and text[at + 1] == _SPACE else 0
    words = capitals = since_clock = wide(0)
    levelled = tagged = syslog = wordy = False
    for number in range(_MAX_FIELDS):
        while at < end and (BYTE_CLASSES[text[at]] & (BLANK | NEWLINE) == BLANK or text[at] == _PIPE):
            at += 1
        if at >= end or BYTE_CLASSES[text[at]] & NEWLINE:
            return
        stop, classes = _field(text, at, end)
        last = stop + 1 >= end
        following = _SPACE if last else text[stop + 1]
        grouped, closing = text[at] == _OPEN, text[stop - 1]
        opening = not (levelled or tagged) or words + capitals == 0
        since_clock += 1
        header = number < fixed

        if classes & DIGIT and opening and (grouped or not wordy):
            if classes & COLON and words <= 1 + grouped and _read_clock(text, begin, at, stop, end, line):
                header, since_clock = True, 0
                syslog |= text[at + 4] == _DASH and text[stop - 3] == _COLON and text[stop - 6] != _COLON
                if grouped and following == _QUOTE:
                    line.start, line.access = stop, True
                    return
            elif not classes & LETTER and not levelled and _read_epoch(text, at, stop, line):
                header = True
        if last:
            return
        if not header and classes & LETTER and not levelled and not wordy:
            severity, level_stop = _level(text, at, stop, classes)
            shouted = (grouped or not classes & LOWER) and stop - at > 1 and words <= 1
            pronoun = stop - at == 1 and since_clock == 1 and BYTE_CLASSES[following] & LOWER
            leading = words + capitals == 0 and (number > 0 or classes & (COLON | DIGIT | EQUALS)) and not pronoun
            if severity != UNSTATED and (shouted or leading):
                line.severity, levelled = severity, True
                if classes & UPPER and classes & LOWER and not classes & (COLON | BRACKET) and following > _SPACE:
                    return  # "Error reading file" keeps its first word.
                header, stop = True, level_stop

        if header or (text[stop] == _PIPE and not wordy and words <= 1):
            header = True
        elif closing == _COLON and not (levelled or tagged or grouped or wordy) and number > 0 and (
            classes & BRACKET or (syslog and 2 <= since_clock <= 4)
        ):  # fmt: skip
            header = tagged = True
        elif grouped or not classes & (LETTER | DIGIT):
            header = words + capitals == 0
        elif classes & DIGIT and not classes & EQUALS:
            header = words + capitals == 0 and closing in (_COLON, _CLOSE)
        elif classes & DOT and not classes & (EQUALS | BRACKET) and closing != _DOT and words + capitals == 0:
            header = closing == _COLON or not BYTE_CLASSES[following] & LOWER
            words += not header and (levelled or tagged)
        else:
            roles = _word(text, at, stop).roles
            if roles & STREAM and stop + 2 < end and text[stop + 2] == _SPACE:  # Kubernetes adds "stdout F".
                header, syslog, stop = True, False, stop + 2
            elif roles & CALENDAR and classes & UPPER:
                syslog |= bool(classes & LOWER)
            else:
                wordy |= number == 0
                words += classes & LOWER != 0
                capitals += classes & LOWER == 0
        if header:
            line.start, words, capitals, wordy = stop, 0, 0, False
        elif words + capitals > (0 if levelled or tagged else 3):
            return
        at = stop


@kernel
def read_headers(text: Bytes, offsets: Ints, lines: Records) -> None:
    for row in range(len(lines)):
        line = lines[row]
        line.time, line.end, line.severity = NO_TIME, offsets[row + 1], UNSTATED
        _read_header(text, offsets[row], min(line.end, offsets[row] + _MAX_HEADER_BYTES), line)
