"""Cut messages into tokens, and tell from its shape and the word before it how likely each is to vary."""

import math

import numpy as np

from oddflow.core.arrays import Bytes
from oddflow.core.jit import inlined, kernel
from oddflow.core.raw import Text, find, pointer
from oddflow.scorers.logs.clocks import read_clock, read_epoch
from oddflow.scorers.logs.headers import ROUTE, mark
from oddflow.scorers.logs.shapes import (
    closing_quote,
    cut_unspaced,
    has_port,
    is_variable,
    last_part,
    next_blank,
    read_number,
    scan_phrase,
    scan_token,
)
from oddflow.scorers.logs.text import meaning, pack
from oddflow.scorers.logs.traces import escaped_trace, has_frame
from oddflow.scorers.logs.vocabulary import (
    ALARMING,
    AUTHENTICATION,
    BARE_CUE,
    BOOLEAN,
    BREAK,
    BYTE_CLASSES,
    CALENDAR,
    COLON,
    DIGIT,
    DOT,
    DURATION,
    EQUALS,
    ERROR,
    GRAVE,
    ID_CUE,
    INFO,
    LETTER,
    LEVEL,
    LEVEL_CUE,
    LOWER,
    MESSAGE_CUE,
    METHOD,
    NAME_CUE,
    NOT_LOWER,
    PATH,
    QUERY,
    QUOTE,
    REFUSED,
    SECRET_CUE,
    STATUS_CUE,
    TIME_CUE,
    TRACE,
    UNSPACED,
    UNSTATED,
    UPPER,
    WARNING,
    Records,
    wide,
    word_key,
)

# Kinds of token, from the surest to vary to the surest to be part of the pattern.
VARIABLE = 0  # A number, address, path, hash or date.
VALUE = 1  # The word in key=word, or a status code.
NAME = 2  # A word in quotes, or after "for" or "user".
WORD = 3
STATE = 4  # RUNNING, stopped, false.
ALARM = 5  # failed, refused.

TOKEN = np.dtype(
    [
        ("hash", "i8"),  # 0 for a variable.
        ("number", "f4"),  # NaN unless the token measures something.
        ("scale", "f4"),  # Of the number's unit; 0 without one.
        ("start", "i2"),  # Bytes from the start of the message.
        ("stop", "i2"),
        ("position", "u1"),  # Neighbouring variables share one, and leading variables have 0.
        ("kind", "u1"),
        ("alarming", "?"),
        ("timed", "?"),  # The number is a time taken.
    ],
    align=True,
)
MAX_TOKENS = 63  # Positions are bits of one integer.
PAST_TEMPLATE = MAX_TOKENS
"""The position of all later tokens. They are judged, but are no part of the template."""
MAX_FIELDS = 1024
MAX_MESSAGE_BYTES = 4096

# The setting of a token, as bits. `_SENTENCE` opens the value of msg=; `_UNREAD` is a referrer or a user agent.
_QUOTED, _BRACKETED, _ASSIGNED, _SENTENCE, _SECRET, _UNREAD, _KEY = (1 << n for n in range(7))

_NEWLINE, _SPACE, _QUOTE, _APOSTROPHE, _DASH, _ZERO, _COLON, _EQUALS, _OPEN = b"\n \"'-0:=["
_EXCLAMATION = ord("!")
_ED, _ING, _HTTP = map(word_key, ("ed", "ing", "http"))
_IS_STATUS = np.isin(range(600), (200, 201, 202, 204, 206, 301, 302, 304, 400, 401, 403, 404, 429, 500, 502, 503, 504))
_ASSIGNMENTS = tuple(map(int.from_bytes, (b"=", b" = ", b'":', b'": ', b"': ")))
_NEXT_FIELD, _NEXT_MEMBER, _EMPTY_VALUE = map(int.from_bytes, (b' "', b',"', b"= "))


@inlined
def _word_kind(text: Text, start: int, stop: int, classes: int, roles: int, named: bool) -> int:
    if roles & ALARMING:
        return ALARM
    participle = stop - start >= 6 and (pack(text, stop - 2, stop) == _ED or pack(text, stop - 3, stop) == _ING)
    if roles & BOOLEAN or not classes & LOWER or participle:
        return STATE
    return NAME if named else WORD


@inlined
def _status_severity(number: float) -> int:
    return ERROR if 500 <= number < 600 else REFUSED if 400 <= number < 500 else UNSTATED


@inlined
def _unnamed_status(tokens: Records, line: Records) -> int:
    """Return the severity of the first number in a line about a request that is a common HTTP status."""
    for index in range(line.first_token, line.last_token):
        token = tokens[index]
        if 200 <= token.number < 600 and token.stop - token.start == 3 and _IS_STATUS[int(token.number)]:
            return _status_severity(token.number)
    return UNSTATED


@inlined
def _setting(gap: int, gap_classes: int, cue: int, access: bool) -> int:
    """Tell a token's setting from the last bytes before it, and from the roles of the word before those."""
    quoted = BYTE_CLASSES[gap & 255] & QUOTE != 0
    setting = _QUOTED * quoted | _BRACKETED * (gap & 255 == _OPEN)
    if gap_classes & (EQUALS | COLON) and gap >> 8 * quoted in _ASSIGNMENTS:
        setting |= _SENTENCE if cue & MESSAGE_CUE else _ASSIGNED
    introduced = gap_classes & (EQUALS | COLON) or quoted or cue & BARE_CUE
    if cue & SECRET_CUE and introduced and gap != _EMPTY_VALUE and gap & 0xFFFF != _NEXT_MEMBER:
        setting |= _SECRET
    return wide(setting | _UNREAD * (access and gap & 0xFFFF == _NEXT_FIELD))


@inlined
def _is_set_apart(text: Text, start: int, stop: int, setting: int, position: int, end: int) -> bool:
    """Recognise a word in quotes, and one that ends a message after a label and a colon."""
    if setting & (_QUOTED | _SENTENCE) == _QUOTED:
        return bool(position > 1 or (stop < end and text[stop] == _APOSTROPHE))
    return bool(position > 1 and stop == end and text[start - 2] == _COLON)


@inlined
def _read_word(
    text: Text, start: int, stop: int, classes: int, setting: int, cue: int, line: Records, token: Records
) -> int:
    """Give a word its kind, unless it is a level, a month or an id, and return its roles."""
    last = stop - (text[stop - 1] == _EXCLAMATION)
    part = last_part(text, start, last) if classes & NOT_LOWER else start
    entry = meaning(text, part, last)
    roles, assigned = wide(entry.roles), setting & _ASSIGNED
    if assigned and cue & LEVEL_CUE and roles & LEVEL:
        line.severity = max(line.severity, wide(entry.amount))
    elif not (roles & CALENDAR and classes & UPPER and part == start) and not (assigned and cue & ID_CUE):
        is_key = setting & _KEY != 0
        named = cue & NAME_CUE != 0 or _is_set_apart(text, start, stop, setting, token.position, line.end)
        token.kind = VALUE if assigned else WORD if is_key else _word_kind(text, start, stop, classes, roles, named)
        token.alarming = roles & ALARMING != 0 and not is_key  # A key such as errors=0 reports nothing.
        line.alarming |= token.alarming
        line.grave |= roles & GRAVE != 0 and not is_key
    if roles & SECRET_CUE and text[start] == _DASH:  # --password needs no = before its secret.
        roles |= BARE_CUE
    return wide(0 if assigned else roles)


@inlined
def _split(text: Text, line: Records, end: int, tokens: Records, count: int, fine: bool) -> None:
    """Put the tokens of a message into `tokens`, from `count` on."""
    at = line.start
    line.first_token, line.last_token, line.duration, line.amount = count, -1, np.nan, np.nan
    cue = position = gap = gap_classes = wide(0)
    after_variable, requested, has_status = True, False, False
    while at < end and count < line.first_token + MAX_FIELDS:
        if BYTE_CLASSES[text[at]] & (BREAK | DOT):
            gap, gap_classes, at = (gap & 0xFFFFFFFF) << 8 | text[at], gap_classes | BYTE_CLASSES[text[at]], at + 1
            continue
        plain = gap == _SPACE and not cue & BARE_CUE
        setting = wide(0) if plain else _setting(gap, gap_classes, cue, line.access and position > 0)
        stop, classes, code, dots = scan_token(text, at, at if setting & _UNREAD else end)
        failure = False
        if setting & _QUOTED and setting & (_ASSIGNED | _SECRET | _UNREAD):
            scanned, stop = stop, closing_quote(text, at, end)
            if stop != scanned and not setting & _UNREAD:
                classes, code = scan_phrase(text, at, stop)
        elif setting & _SECRET or (classes & PATH and (classes & QUERY or cue & METHOD)):
            stop = next_blank(text, stop, end)
        elif classes & UNSPACED and fine and not (classes & PATH or setting & _ASSIGNED):
            stop, failure = cut_unspaced(text, at, stop)
            if stop == at:
                at, gap = at + 3, _SPACE
                continue
            classes, code = scan_phrase(text, at, stop)
        if not (classes & (LETTER | DIGIT | PATH) or setting & (_SECRET | _UNREAD)):
            at, gap = max(stop, at + 1), _DASH
            continue

        following = text[stop] if stop + 1 < end else _SPACE
        if following == _EQUALS or (following == _QUOTE and text[stop + 1] == _COLON):
            setting |= _KEY
        token = tokens[count]
        token.number, token.scale, token.alarming, token.kind, token.position = np.nan, 0, False, VARIABLE, position
        roles, token.timed = wide(0), False
        if setting & (_SECRET | _UNREAD):  # The word after "Authorization: Basic" is a secret too.
            roles = SECRET_CUE | BARE_CUE if meaning(text, at, stop).roles & AUTHENTICATION else 0
        elif classes & DIGIT:
            if cue & TIME_CUE and setting & _ASSIGNED and not read_clock(text, at, at, stop, end, line):
                read_epoch(text, at, stop, line)
            stop = read_number(text, at, stop, end, token)
            padded = text[at] == _ZERO and stop - at > 1 and BYTE_CLASSES[text[at + 1]] & DIGIT
            if stop - at <= 3 and cue & STATUS_CUE and not classes & (LETTER | DOT):
                line.severity = max(line.severity, _status_severity(token.number))
                token.number, token.kind, has_status = np.nan, VALUE, True
            elif padded or (not token.scale and (cue & (ID_CUE | LEVEL_CUE) or setting & _BRACKETED)):
                token.number = np.nan
            elif token.timed or (cue & DURATION and not token.scale) or (line.access and not math.isnan(line.amount)):
                if math.isnan(line.duration):
                    line.duration = token.number * (token.scale if token.scale else 1.0)
            elif math.isnan(line.amount):
                line.amount = token.number * (token.scale if token.scale else 1.0)
        elif failure:
            token.kind, token.alarming, line.alarming = ALARM, True, True
        elif dots and fine and has_port(text, stop, end):
            pass
        elif setting & _KEY or not is_variable(text, at, stop, classes, dots, position == 0 or cue & MESSAGE_CUE != 0):
            roles = _read_word(text, at, stop, classes, setting, cue, line, token)
            roles &= ~METHOD if classes & LOWER else -1
        if token.kind == VARIABLE and classes & LETTER and (setting & _KEY or following == _COLON):  # As s3.secret is.
            roles |= meaning(text, last_part(text, at, stop), stop).roles & SECRET_CUE
        if classes & PATH and (cue & METHOD or (stop - at > 4 and pack(text, at, at + 4) == _HTTP)):
            roles, requested = roles | STATUS_CUE, True
            if cue & METHOD:
                mark(line, wide(ROUTE), at, stop)

        variable = token.kind == VARIABLE
        position = position + (not (variable and after_variable)) if line.last_token < 0 else PAST_TEMPLATE
        token.hash = 0 if variable else code | 1 << 62
        token.start, token.stop, token.position = at - line.start, stop - line.start, position
        cue, after_variable, at, count = roles, variable, stop, count + 1
        gap = gap_classes = 0
        if count == line.first_token + MAX_TOKENS - 1:
            line.last_token, line.read = count, at - line.start
    line.last_field = count
    if line.last_token < 0:
        line.last_token, line.read = count, at - line.start
    if requested and not has_status:
        line.severity = max(line.severity, _unnamed_status(tokens, line))


@kernel
def split_messages(records: Bytes, lines: Records, tokens: Records, fine: bool, first: int) -> int:
    """Fill `tokens` and settle each line's severity, from row `first` on. Return the row for which room ran out."""
    text, count = pointer(records), wide(lines[first - 1].last_field if first else 0)
    for row in range(first, len(lines)):
        if count + MAX_FIELDS > len(tokens):
            return row
        line = lines[row]
        start, stop = line.start, find(text, _NEWLINE, line.start, line.end)
        end = escaped_trace(text, start, stop)
        _split(text, line, min(end, start + MAX_MESSAGE_BYTES), tokens, count, fine)
        count = wide(line.last_field)
        if end < stop or has_frame(text, start, stop, line.end):
            line.severity = max(line.severity, TRACE)
        if line.severity == UNSTATED:
            line.severity = WARNING if line.alarming else INFO
    return len(lines)
