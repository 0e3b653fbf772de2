"""Cut messages into tokens, and tell from its shape and the word before it how likely each is to vary."""

import numpy as np

from oddflow.arrays import Bytes
from oddflow.jit import helper, kernel
from oddflow.logs.vocabulary import (
    ALARMING,
    BLANK,
    BOOLEAN,
    BREAK,
    BYTE_CLASSES,
    CALENDAR,
    COLON,
    DIGIT,
    DOT,
    ERROR,
    ID_CUE,
    INFO,
    LETTER,
    LEVEL,
    LEVEL_CUE,
    LOWER,
    MESSAGE_CUE,
    METHOD,
    NAME_CUE,
    NEWLINE,
    NOT_HEX,
    PATH,
    REFUSED,
    STATUS_CUE,
    TRACE,
    UNIT,
    UNSTATED,
    UPPER,
    WARNING,
    WORDS,
    Records,
    wide,
)

# Kinds of token, from the surest to vary to the surest to be part of the pattern.
VARIABLE = 0  # A number, address, path, hash or date.
VALUE = 1  # The word in key=word.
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
    ],
    align=True,
)
MAX_TOKENS = 48
MAX_MESSAGE_BYTES = 4096

_SPACE, _QUOTE, _APOSTROPHE, _COMMA, _DASH, _DOT, _ZERO = b" \"',-.0"
_COLON, _EQUALS, _OPEN, _BACKSLASH = b":=[\\"
_ED, _ING, _HTTP = (int.from_bytes(word) for word in (b"ed", b"ing", b"http"))


@helper
def _pack(text: Bytes, start: int, stop: int) -> int:
    key = 0
    for place in range(max(start, stop - 7), stop):
        key = key << 8 | text[place] | 32
    return key


@helper
def _look_up(key: int) -> Records:
    entry = WORDS[key % len(WORDS)]
    return entry if entry.key == key else WORDS[0]


@helper
def _last_part(text: Bytes, start: int, stop: int) -> int:
    """Return where the last part of request_id, userId or backup.failed starts."""
    at = stop
    while at > start and BYTE_CLASSES[text[at - 1]] & LETTER:
        at -= 1
        if at > start and BYTE_CLASSES[text[at]] & UPPER and BYTE_CLASSES[text[at - 1]] & LOWER:
            break
    return at


@helper
def _scan(text: Bytes, start: int, end: int, quoted: bool) -> tuple[int, int, int, int]:
    """Return where a token stops, the classes of its bytes, its hash and its number of dots."""
    at, classes, code, dots = start, 0, 0, 0
    while at < end:
        byte = text[at]
        kind = BYTE_CLASSES[byte]
        if kind & (BREAK | DOT):
            after = BYTE_CLASSES[text[at + 1]] if at + 1 < end else np.uint16(BLANK | BREAK)
            if quoted:
                if kind & NEWLINE or (byte == _QUOTE and text[at - 1] != _BACKSLASH):
                    break
            elif kind & DOT:
                if after & (BREAK | DOT):
                    break
            elif kind & COLON:  # It separates ret:false, but not a time, a URL or a hardware address.
                if after & BLANK or not (classes & DIGIT or after & PATH or (not classes & NOT_HEX and at - start < 5)):
                    break
            elif byte == _COMMA:  # Only 1,024 and 0,5 hold one.
                if classes & LETTER or not classes & after & DIGIT:
                    break
            elif byte == _EQUALS:  # A URL keeps its query.
                if not classes & PATH:
                    break
            elif byte != _APOSTROPHE or not after & LOWER:
                break
            dots += byte == _DOT
        classes |= kind
        code = code * 1099511628211 + byte
        at += 1
    return at, classes, code, dots


@helper
def _read_number(text: Bytes, start: int, stop: int, end: int, token: Records) -> int:
    """Keep the number and the unit of 12, -0.5, 80%, 25ms or 5.7 KB, and return where they stop."""
    negative = text[start] == _DASH
    at, number, divisor = start + negative, 0.0, 0.0
    while at < stop:
        if BYTE_CLASSES[text[at]] & DIGIT:
            number, divisor = number * 10 + (text[at] - _ZERO), divisor * 10
        elif text[at] == _DOT and not divisor:
            divisor = 1.0
        elif text[at] != _COMMA or at + 4 > stop:
            break
        at += 1
    if at == start + negative or number > 1e24:
        return stop
    unit_start, unit_stop = at, stop
    if at == stop and at < end and text[at] == _SPACE:
        unit_start = unit_stop = at + 1
        while unit_stop < min(end, unit_start + 8) and BYTE_CLASSES[text[unit_stop]] & LETTER:
            unit_stop += 1
        if (unit_stop < end and not BYTE_CLASSES[text[unit_stop]] & (BREAK | DOT)) or (
            unit_stop < end and text[unit_stop] == _EQUALS
        ):  # fmt: skip
            unit_stop = unit_start
    unit = _look_up(_pack(text, unit_start, unit_stop))
    if unit.roles & UNIT:
        token.scale, stop = unit.amount, unit_stop
    elif stop - at > (at < stop and text[at] == ord("%")):
        return stop
    token.number = (-number if negative else number) / max(divisor, 1.0)
    return stop


@helper
def _is_variable(text: Bytes, start: int, stop: int, classes: int, dots: int, leading: bool) -> bool:
    """Recognise paths, addresses and hashes that have no digit."""
    if classes & PATH and (stop - start > 3 or not classes & UPPER):
        return True
    if dots and not leading:
        return not BYTE_CLASSES[text[_last_part(text, start, stop)]] & UPPER
    return not classes & NOT_HEX and (stop - start >= 7 or classes & COLON != 0)


@helper
def _word_kind(key: int, size: int, classes: int, roles: int, named: bool) -> int:
    if roles & ALARMING:
        return ALARM
    if roles & BOOLEAN or not classes & LOWER or (size >= 6 and (key & 0xFFFF == _ED or key & 0xFFFFFF == _ING)):
        return STATE
    return NAME if named else WORD


@helper
def _status_severity(number: float) -> int:
    return ERROR if 500 <= number < 600 else REFUSED if 400 <= number < 500 else UNSTATED


@helper
def _split(text: Bytes, line: Records, tokens: Records, count: int) -> int:
    """Append the tokens of a record's first line, and return where reading stopped."""
    at, end = line.start, min(line.end, line.start + MAX_MESSAGE_BYTES)
    line.first_token = count
    cue = position = requested = wide(0)
    after_variable, after_request, implied = True, False, UNSTATED
    while at < end and count < line.first_token + MAX_TOKENS - 1 and not BYTE_CLASSES[text[at]] & NEWLINE:
        if BYTE_CLASSES[text[at]] & (BREAK | DOT):
            at += 1
            continue
        before = text[at - 1] if at > line.start else _SPACE
        earlier = text[at - 2] if at > line.start + 1 else _SPACE
        assigned = before == _EQUALS or (earlier == _EQUALS and before == _QUOTE)
        assigned |= earlier == _EQUALS and before == _SPACE and at > line.start + 2 and text[at - 3] == _SPACE
        if cue & MESSAGE_CUE:
            assigned = False
        trailing = line.access and before == _QUOTE and earlier == _SPACE and at > line.start + 2
        stop, classes, code, dots = _scan(text, at, end, before == _QUOTE and (assigned or trailing))
        stop = max(stop, at + 1)
        if not classes & (LETTER | DIGIT | PATH) and not trailing:
            at = stop
            continue

        token = tokens[count]
        token.number, token.scale, token.alarming, token.kind = np.nan, 0, False, VARIABLE
        roles = wide(0)
        if trailing:
            pass
        elif classes & DIGIT:
            stop = _read_number(text, at, stop, end, token)
            if stop - at == 3 and (cue & STATUS_CUE or after_request or requested == 1):
                implied, token.number = max(implied, _status_severity(token.number)), np.nan
            elif not token.scale and (cue & ID_CUE or before == _OPEN or cue & LEVEL_CUE):
                token.number = np.nan
        elif not _is_variable(text, at, stop, classes, dots, position == 0 or cue & MESSAGE_CUE != 0):
            part = _last_part(text, at, stop)
            key = _pack(text, part, stop)
            entry = _look_up(key)
            roles = wide(entry.roles)
            if assigned and cue & LEVEL_CUE and roles & LEVEL:
                line.severity = max(line.severity, wide(entry.amount))
            elif not (roles & CALENDAR and classes & UPPER and part == at) and not (assigned and cue & ID_CUE):
                named = cue & NAME_CUE != 0 or (position > 1 and before in (_QUOTE, _APOSTROPHE))
                token.kind = VALUE if assigned else _word_kind(key, stop - at, classes, roles, named)
                # A key such as errors=0 reports nothing by its name.
                token.alarming = roles & ALARMING != 0 and not (stop < end and text[stop] == _EQUALS)
                line.alarming |= token.alarming

        variable = token.kind == VARIABLE
        position += not (variable and after_variable)
        token.hash = 0 if variable else code | 1 << 62
        token.start, token.stop, token.position = at - line.start, stop - line.start, position
        after_request = classes & PATH != 0 and stop - at > 4 and _pack(text, at, at + 4) == _HTTP
        requested = 2 if roles & METHOD and not classes & LOWER else requested - 1 if classes & PATH else 0
        cue, after_variable, at, count = 0 if assigned else roles, variable, stop, count + 1
    line.last_token = count
    line.severity = max(line.severity, implied)
    return wide(at)


@kernel
def split_messages(text: Bytes, lines: Records, tokens: Records) -> None:
    """Fill `tokens`, which has room for `MAX_TOKENS` a line, and settle each line's severity."""
    count = wide(0)
    for row in range(len(lines)):
        line = lines[row]
        at = _split(text, line, tokens, count)
        count = wide(line.last_token)
        while at < line.end and not BYTE_CLASSES[text[at]] & NEWLINE:
            at += 1
        if at + 1 < line.end:
            line.severity = max(line.severity, TRACE)
        if line.severity == UNSTATED:
            line.severity = WARNING if line.alarming else INFO
