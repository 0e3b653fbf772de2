"""Recognise a stack trace in a record."""

from oddflow.core.jit import helper
from oddflow.core.raw import Text, find
from oddflow.scorers.logs.text import meaning, pack
from oddflow.scorers.logs.vocabulary import (
    BLANK,
    BYTE_CLASSES,
    STREAM,
    word_key,
)

_NEWLINE, _SPACE, _COLON, _BACKSLASH, _PARENTHESIS, _N = b"\n :\\)n"
_AT, _FILE = map(word_key, ("at ", 'file "'))
_ESCAPED_FRAMES = tuple(map(word_key, ("\\tat ", "  Fil", "    a")))


@helper
def _is_frame(text: Text, start: int, end: int) -> bool:
    """Recognise the indented `at a.B.c(B.java:1)`, `at /a.js:1:2` and `File "a.py"` of a stack trace."""
    at = start
    while at < end and BYTE_CLASSES[text[at]] & BLANK:
        at += 1
    if at + 6 > end or at == start or (at == start + 1 and text[start] == _SPACE):
        return False
    located = find(text, _PARENTHESIS, at, end) < end or find(text, _COLON, at, end) < end
    return pack(text, at, at + 6) == _FILE or (pack(text, at, at + 3) == _AT and located)


@helper
def escaped_trace(text: Text, start: int, end: int) -> int:
    """Return the first escaped line break of a line that holds a whole stack trace, as JSON spells it, or `end`."""
    first, at = end, find(text, _BACKSLASH, start, end)
    while at + 7 < end:
        if text[at + 1] == _N:
            first = min(first, at)
            if pack(text, at + 2, at + 7) in _ESCAPED_FRAMES:
                return first
        at = find(text, _BACKSLASH, at + 1, end)
    return end


@helper
def has_frame(text: Text, start: int, stop: int, end: int) -> bool:
    """Look through the lines of a message, of which the first ends at `stop`."""
    while not _is_frame(text, start, stop):
        if stop == end:
            return False
        start, stop = stop + 1, find(text, _NEWLINE, stop + 1, end)
        tag = find(text, _SPACE, start, stop) + 1
        if tag + 9 < stop and meaning(text, tag, tag + 6).roles & STREAM:  # Kubernetes repeats its header.
            start = tag + 8
    return True
