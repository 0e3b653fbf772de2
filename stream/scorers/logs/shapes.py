"""Tell from its bytes alone where a token ends, and whether it is a number, a path or a hash."""

import numpy as np

from oddflow.core.jit import helper, inlined
from oddflow.core.raw import Text, find
from oddflow.scorers.logs.text import meaning
from oddflow.scorers.logs.vocabulary import (
    BLANK,
    BREAK,
    BYTE_CLASSES,
    COLON,
    DIGIT,
    DOT,
    DURATION,
    LETTER,
    LOWER,
    NOT_HEX,
    PATH,
    QUERY,
    UNIT,
    UNSPACED,
    UPPER,
    Records,
    wide,
)

_SPACE, _QUOTE, _APOSTROPHE, _COMMA, _DASH, _DOT, _ZERO, _EQUALS, _BACKSLASH, _H, _M, _S = b" \"',-.0=\\hms"
_PERCENT, _COLON = b"%:"
_UNSPACED_FAILURES = tuple(
    int.from_bytes(word.encode())
    for word in ("失败", "失敗", "错误", "錯誤", "异常", "異常", "超时", "拒绝", "无法", "例外", "障害")
)


@inlined
def last_part(text: Text, start: int, stop: int) -> int:
    """Return where the last part of request_id, userID, IOError or backup.failed starts."""
    at = stop
    while at > start and BYTE_CLASSES[text[at - 1]] & LETTER:
        at -= 1
        if at + 1 < stop and BYTE_CLASSES[text[at]] & UPPER and BYTE_CLASSES[text[at + 1]] & LOWER:
            break
        if at > start and BYTE_CLASSES[text[at]] & UPPER and BYTE_CLASSES[text[at - 1]] & LOWER:
            break
    return at


@inlined
def scan_token(text: Text, start: int, end: int) -> tuple[int, int, int, int]:
    """Return where a token stops, the classes of its bytes, its hash and its number of dots."""
    at, classes, code, dots = start, 0, 0, 0
    while at < end:
        byte = text[at]
        kind = BYTE_CLASSES[byte]
        if kind & (BREAK | DOT):
            if kind & BLANK:
                break
            after = BYTE_CLASSES[text[at + 1]] if at + 1 < end else np.int32(BLANK | BREAK)
            if kind & DOT:
                if after & (BREAK | DOT):
                    break
                dots += 1
            elif kind & COLON:  # It separates ret:false, but not a time, a URL or a hardware address.
                if after & BLANK or not (classes & DIGIT or after & PATH or (not classes & NOT_HEX and at - start < 5)):
                    break
                if after & PATH and at + 2 < end and text[at + 2] == text[at + 1]:
                    classes |= QUERY
            elif byte == _COMMA:  # Only 1,024 and 0,5 hold one.
                if classes & LETTER or not classes & after & DIGIT:
                    break
            elif byte == _EQUALS:
                if not classes & PATH:
                    break
            elif byte != _APOSTROPHE or not after & LOWER:
                break
        classes |= kind
        code = code * 31 + byte
        at += 1
    return at, classes, code, dots


@helper
def cut_unspaced(text: Text, start: int, stop: int) -> tuple[int, bool]:
    """Return the end of the leading run of ideographs, or of what precedes them, and whether it tells of a failure.

    A wide punctuation mark is a run of its own, which is returned as empty.
    """
    at, pair, alarming = start, 0, False
    while at + 2 < stop and BYTE_CLASSES[text[at]] & UNSPACED:
        character = wide(text[at]) << 16 | wide(text[at + 1]) << 8 | wide(text[at + 2])
        if character >> 8 == 0xE380 or character >> 8 == 0xEFBC:
            return at, alarming
        pair, at = (pair & 0xFFFFFF) << 24 | character, at + 3
        for failure in _UNSPACED_FAILURES:
            alarming |= pair == failure
    if at == start:
        while at < stop and not BYTE_CLASSES[text[at]] & UNSPACED:
            at += 1
    return at, alarming


@inlined
def has_port(text: Text, stop: int, end: int) -> bool:
    return bool(stop + 1 < end and text[stop] == _COLON and BYTE_CLASSES[text[stop + 1]] & DIGIT)


@inlined
def closing_quote(text: Text, at: int, end: int) -> int:
    """Return the place of the quote that closes the one before `at`."""
    quote, stop = text[at - 1], find(text, text[at - 1], at, end)
    while stop < end and text[stop - 1] == _BACKSLASH:
        stop = find(text, quote, stop + 1, end)
    return stop


@inlined
def next_blank(text: Text, at: int, end: int) -> int:
    while at < end and not BYTE_CLASSES[text[at]] & BLANK and text[at] != _QUOTE:
        at += 1
    return at


@inlined
def scan_phrase(text: Text, start: int, stop: int) -> tuple[int, int]:
    """Return the classes and the hash of a quoted value."""
    classes = code = 0
    for at in range(start, stop):
        classes |= BYTE_CLASSES[text[at]]
        code = code * 31 + text[at]
    return classes, code


@inlined
def read_number(text: Text, start: int, stop: int, end: int, token: Records) -> int:
    """Keep the number and the unit of 12, -0.5, 80%, 25ms, 1m30s or 5.7 KB, and return where they stop."""
    negative = text[start] == _DASH
    at, number, divisor, minutes = start + negative, 0.0, 0.0, 0.0
    while at < stop:
        if BYTE_CLASSES[text[at]] & DIGIT:
            number, divisor = number * 10 + (text[at] - _ZERO), divisor * 10
        elif text[at] == _DOT and not divisor:
            divisor = 1.0
        elif text[at] in (_H, _M) and at > start and text[stop - 1] == _S and BYTE_CLASSES[text[at + 1]] & DIGIT:
            number, minutes = 0.0, minutes + number * (60 if text[at] == _H else 1)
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
        if unit_stop < end and (not BYTE_CLASSES[text[unit_stop]] & (BREAK | DOT) or text[unit_stop] == _EQUALS):
            unit_stop = unit_start
    unit = meaning(text, unit_start, unit_stop)
    if unit.roles & UNIT:
        token.scale, token.timed, stop = unit.amount, unit.roles & DURATION != 0, unit_stop
    elif stop - at > (at < stop and text[at] == _PERCENT):
        return stop
    token.number = (-number if negative else number) / max(divisor, 1.0) + 60 * minutes
    return stop


@inlined
def is_variable(text: Text, start: int, stop: int, classes: int, dots: int, leading: bool) -> bool:
    """Recognise paths, addresses and hashes that have no digit, such as job-bcdbaebf."""
    if classes & PATH and (stop - start > 3 or not classes & UPPER):
        return True
    if dots and not leading:
        return not BYTE_CLASSES[text[min(last_part(text, start, stop), stop - 1)]] & UPPER
    if classes & NOT_HEX and stop - start <= 8:
        return False
    at = stop
    while at > start and BYTE_CLASSES[text[at - 1]] & (LOWER | NOT_HEX) == LOWER:
        at -= 1
    return stop - at >= 8 or (not classes & NOT_HEX and (stop - start >= 7 or classes & COLON != 0))
