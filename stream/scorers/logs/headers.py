"""Find each line's time and level, and where its message starts.

Every line is read on its own, by the shape of its leading fields, so one stream may mix any layouts.
"""

import numpy as np

from oddflow.core.evidence import NO_TIME
from oddflow.core.jit import helper, kernel
from oddflow.core.raw import Text, pointer
from oddflow.scorers.logs.clocks import read_clock, read_compact_time, read_epoch
from oddflow.scorers.logs.spans import Spans
from oddflow.scorers.logs.text import digits, meaning
from oddflow.scorers.logs.vocabulary import (
    BLANK,
    BRACKET,
    BREAK,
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
    PIPE,
    STREAM,
    UNSTATED,
    UPPER,
    WARNING,
    Records,
    wide,
)

HOST, SERVICE, CLIENT, ROUTE = range(4)
LINE = np.dtype(
    [
        ("time", "i8"),  # Nanoseconds since the epoch; since midnight unless `dated`.
        ("offset", "i8"),  # Of the log's own clock from UTC.
        ("begin", "i8"),  # The record's place in the text.
        ("start", "i8"),  # The message's place in the text.
        ("end", "i8"),
        ("first_token", "i4"),
        ("last_token", "i4"),  # Of those that make its template.
        ("last_field", "i4"),  # Of all.
        ("read", "i4"),  # How many bytes of the message were cut into tokens.
        ("parts", "i2", (4, 2)),  # Where its host, service, client and route start and stop, from `begin`.
        ("duration", "f4"),  # The time that it says was taken, in milliseconds if it has a unit; or NaN.
        ("amount", "f4"),  # The first of its other numbers, or NaN.
        ("severity", "i1"),
        ("alarming", "?"),  # The message has a word such as "failed".
        ("grave", "?"),  # It has a word such as "crashed".
        ("dated", "?"),
        ("access", "?"),  # The message is the request, status and size of an access log.
    ],
    align=True,
)
SYSLOG_SEVERITIES = (FATAL, FATAL, FATAL, ERROR, WARNING, INFO, INFO, INFO)
_MAX_FIELDS = 20
_MAX_HEADER_BYTES = 600
_RFC5424_FIELDS, _RFC5424_HOST = 6, 2

_SPACE, _QUOTE, _DASH, _DOT, _ONE, _COLON, _LESS, _GREATER, _OPEN, _CLOSE, _BRACE, _PIPE, _L = b' "-.1:<>[]{|l'


@helper
def _field(text: Text, at: int, end: int) -> tuple[int, int]:
    """Return where a field stops and the classes of its bytes. A field that opens a bracket runs to its match."""
    classes = depth = 0
    if text[at] != _OPEN:
        while at < end and not BYTE_CLASSES[text[at]] & (BLANK | PIPE):
            classes |= BYTE_CLASSES[text[at]]
            at += 1
        return at, classes
    while at < end and not BYTE_CLASSES[text[at]] & (NEWLINE if depth > 0 else BLANK | PIPE):
        depth += wide(text[at] == _OPEN) - wide(text[at] == _CLOSE)
        classes |= BYTE_CLASSES[text[at]]
        at += 1
    return at, classes


@helper
def _after_blanks(text: Text, at: int, end: int) -> int:
    while at < end and text[at] == _SPACE:
        at += 1
    return at


@helper
def _level(text: Text, start: int, stop: int, classes: int) -> tuple[int, int]:
    """Return the severity in INFO, [warn], [core:error], level=info, INFO:root: or E0102, and where it stops."""
    if classes & DIGIT and stop - start == 5 and BYTE_CLASSES[text[start]] & UPPER:
        first, last = start, start + (digits(text, start + 1, wide(4), stop) > 0)
    elif classes & (EQUALS | DOT) or text[start] == _OPEN:
        last = stop
        while last > start and not BYTE_CLASSES[text[last - 1]] & LETTER:
            last -= 1
        first = last
        while first > start and BYTE_CLASSES[text[first - 1]] & LETTER:
            first -= 1
        if classes & DOT and (text[stop - 1] != _COLON or not BYTE_CLASSES[text[last - 1]] & UPPER):
            return UNSTATED, stop
        if classes & DIGIT or (classes & EQUALS and text[start] | 32 != _L) or last - first < 3:
            return UNSTATED, stop
    else:
        first = last = start + (text[start] == _LESS)
        while last < stop and BYTE_CLASSES[text[last]] & LETTER:
            last += 1
        if last < stop and text[last] != _COLON and text[last] != _GREATER:
            return UNSTATED, stop
        stop = min(last + 1, stop)
    entry = meaning(text, first, last)
    return (wide(entry.amount) if entry.roles & LEVEL else wide(UNSTATED)), stop


@helper
def _precedes_day_and_clock(text: Text, at: int, end: int) -> bool:
    """Recognise the month of a syslog line in any language."""
    return bool(at + 12 < end and text[at + 3] == _SPACE and text[at + 6] == _COLON and text[at + 9] == _COLON)


@helper
def _read_priority(text: Text, at: int, end: int, line: Records) -> int:
    """Read syslog's <34>, and return the place after it."""
    for count in range(1, 4):
        if at + count + 1 < end and text[at] == _LESS and text[at + count + 1] == _GREATER:
            priority = digits(text, at + 1, count, end)
            if priority >= 0:
                line.severity = SYSLOG_SEVERITIES[priority & 7]
                return at + count + 2
    return at


@helper
def mark(line: Records, part: int, start: int, stop: int) -> None:
    line.parts[part, 0], line.parts[part, 1] = start - line.begin, stop - line.begin


@helper
def _mark_sender(text: Text, start: int, end: int, line: Records) -> None:
    """Keep the host and the program of syslog's `web-1 sshd[9]:`."""
    stop = _field(text, start, end)[0]
    after = stop + 1
    while after < end and not BYTE_CLASSES[text[after]] & BREAK:
        after += 1
    mark(line, wide(HOST), start, stop)
    mark(line, wide(SERVICE), stop + 1, after)


@helper
def _read_header(text: Text, begin: int, end: int, line: Records, fine: bool) -> None:
    """Move the message's start past each time, level, tag or bracket that too few plain words precede."""
    at = line.start = _read_priority(text, begin, end, line)
    fixed = _RFC5424_FIELDS if begin < at < end - 1 and text[at] == _ONE and text[at + 1] == _SPACE else 0
    words = capitals = since_clock = after_clock = wide(0)
    levelled = tagged = syslog = wordy = False
    for number in range(_MAX_FIELDS):
        while at < end and (BYTE_CLASSES[text[at]] & (BLANK | NEWLINE) == BLANK or text[at] == _PIPE):
            at += 1
        if (
            at >= end
            or BYTE_CLASSES[text[at]] & NEWLINE
            or (text[at] == _BRACE and text[at + (at + 1 < end)] == _QUOTE)
        ):
            return
        stop, classes = _field(text, at, end)
        last = stop + 1 >= end
        following = _SPACE if last else text[stop + 1]
        grouped, closing = text[at] == _OPEN, text[stop - 1]
        opening = not (levelled or tagged) or words + capitals == 0
        since_clock += 1
        header = number < fixed
        if since_clock == 1:
            after_clock = at
        if header and number == _RFC5424_HOST:
            _mark_sender(text, at, end, line)

        if classes & DIGIT and opening and (grouped or not wordy):
            if classes & COLON and words <= 1 + grouped and read_clock(text, begin, at, stop, end, line):
                header, since_clock = True, 0
                syslog |= text[at + 4] == _DASH and text[stop - 3] == _COLON and text[stop - 6] != _COLON
                if grouped and following == _QUOTE:
                    line.start, line.access = stop, True
                    mark(line, wide(CLIENT), begin, _field(text, begin, end)[0])
                    return
            elif number == 0 and stop - at == 6:
                read_compact_time(text, at, end, line)
            elif not classes & LETTER and not levelled and read_epoch(text, at, stop, line):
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
                    line.severity = min(severity, ERROR)
                    return  # "Error reading file" keeps its first word.
                header, stop = True, level_stop

        if number == 0 and classes & LETTER and not header and text[_after_blanks(text, stop, end - 1)] == _PIPE:
            mark(line, wide(SERVICE), at, stop)  # As Docker Compose names a container.
            header = fine and (following == _SPACE or (stop + 3 < end and BYTE_CLASSES[text[stop + 3]] & DIGIT != 0))
        if header or (text[stop] == _PIPE and not wordy and words <= 1):
            header = True
        elif closing == _COLON and not (levelled or tagged or grouped or wordy) and number > 0 and (
            classes & BRACKET or (syslog and 2 <= since_clock <= 4)
        ):  # fmt: skip
            header = tagged = True
            if syslog and since_clock >= 2:
                _mark_sender(text, after_clock, end, line)
        elif grouped or not classes & (LETTER | DIGIT):
            header = words + capitals == 0
        elif classes & DIGIT and not classes & EQUALS:
            header = words + capitals == 0 and closing in (_COLON, _CLOSE)
        elif classes & DOT and not classes & (EQUALS | BRACKET) and closing != _DOT and words + capitals == 0:
            header = closing == _COLON or not BYTE_CLASSES[following] & LOWER
            words += not header and (levelled or tagged)
        else:
            roles = meaning(text, at, stop).roles
            if roles & STREAM and stop + 2 < end and text[stop + 2] == _SPACE:  # Kubernetes adds "stdout F".
                header, syslog, stop = True, False, stop + 2
            elif (roles & CALENDAR and classes & UPPER) or (number == 0 and _precedes_day_and_clock(text, stop, end)):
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
def read_headers(records: Spans, lines: Records, fine: bool) -> None:
    for row in range(len(lines)):
        line = lines[row]
        line.time, line.begin, line.end, line.severity = NO_TIME, records.starts[row], records.stops[row], UNSTATED
        _read_header(pointer(records.text), line.begin, min(line.end, line.begin + _MAX_HEADER_BYTES), line, fine)
