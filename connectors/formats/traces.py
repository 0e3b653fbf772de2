"""Finds the stack traces of Java, Python, .NET and JavaScript, which needs no header on the lines around them."""

import re
from collections.abc import Iterator

import numpy as np

from oddflow.connectors.formats.columns import matching, spans
from oddflow.connectors.formats.scanning import read_only
from oddflow.core.arrays import Ints

_MESSAGE_LINES = 3
"""How many further lines an exception's message may have."""

# Java and .NET frames, then JavaScript's.
_AT = r"[ \t]+at (?:[^\s(]+\(.*\)|.*[A-Za-z>]:\d+:\d+|.*\((?:<anonymous>|native)\))"
_PYTHON_FRAME = r'[ \t|]+File ".*", line \d+'
_FRAME = f"^(?:{_AT}|{_PYTHON_FRAME})"
_TRACEBACK = r"[ +]*(?:Exception Group )?Traceback \(most recent call last\):"
_THROWN = r"(?:(?:[\w$]+\.)+[A-Z][\w$]*|\w*(?:Error|Exception))(?::|\r?$)"
_CAUSE = r"[ \t]*(?:Caused by|Suppressed): "
_CHAINED = r"(?:During handling of the above exception|The above exception was the direct cause).*\n"
_OMITTED = r"[ \t]*(?:\.\.\. \d+ (?:more|common frames|frames)|--- End of )"
# A line that carries a time of day was logged by itself.
_MESSAGE = rf"(?:(?!.{{0,40}}\d\d:\d\d:\d\d|{_AT}|{_PYTHON_FRAME}).*\n){{0,{_MESSAGE_LINES}}}"


def _compile(pattern: str) -> re.Pattern[bytes]:
    return re.compile(pattern.encode(), re.MULTILINE)


_JAVA_REST = _compile(rf"(?:(?:{_AT}|{_OMITTED}).*\n|{_CAUSE}.*\n(?:{_MESSAGE}(?={_AT}|{_OMITTED}))?)*+")
_PYTHON_BODY = r"(?:  (?![ \t]*\[?\d[-\d/]*[T ]?\d\d:\d\d).*\n)*+(?:[A-Za-z_][\w.<>]*(?:: .*|:?\r?)\n)?"
_PYTHON_REST = _compile(rf"{_PYTHON_BODY}(?:{_MESSAGE}{_CHAINED}\r?\n{_TRACEBACK}.*\n{_PYTHON_BODY})*+")
_IS_PYTHON_FRAME = _compile(_PYTHON_FRAME)
_IS_TRACEBACK = _compile(_TRACEBACK)
_IS_THROWN = _compile(_THROWN)
_IS_HEADING = _compile(rf'(?:Exception in thread "|{_THROWN}).*\n{_MESSAGE}\Z')
_MAY_GO_ON = _compile(rf"{_MESSAGE}(?:{_CHAINED}(?:\r?\n)?)?\Z")


def find_traces(text: bytes, bounds: Ints) -> list[tuple[int, int]]:
    """The first line of each trace, and the line after its last."""
    firsts = read_only(text)[bounds[:-1]]
    indented = np.flatnonzero((firsts == ord(" ")) | (firsts == ord("\t")))
    frames = indented[matching(spans(text, bounds[indented], bounds[indented + 1] - 1), _FRAME)]
    return list(_traces(text, bounds, frames))


def _traces(text: bytes, bounds: Ints, frames: Ints) -> Iterator[tuple[int, int]]:
    end = 0
    while (index := frames.searchsorted(end)) < len(frames):
        frame = int(frames[index])
        if _IS_PYTHON_FRAME.match(text, bounds[frame]):
            first, rest = max(frame - 1, end), _PYTHON_REST
            introduced = _IS_TRACEBACK.match(text, bounds[first])
        else:
            heading = _heading(text, bounds, frame, end)
            first, rest = max(frame - 1, end) if heading is None else heading, _JAVA_REST
            introduced = _IS_THROWN.match(text, bounds[first])
        if introduced and first > end and text[bounds[first - 1] : bounds[first]].strip():
            first -= 1
        found = rest.match(text, bounds[frame])
        end = max(frame + 1, int(bounds.searchsorted(found.end())) if found else 0)
        yield first, end


def _heading(text: bytes, bounds: Ints, below: int, floor: int) -> int | None:
    """The line that names an exception whose message reaches down to the line `below`."""
    lines = range(below - 1, max(below - 2 - _MESSAGE_LINES, floor - 1), -1)
    return next((line for line in lines if _IS_HEADING.match(text, bounds[line], bounds[below])), None)


def first_unsettled(text: bytes, bounds: Ints, traces: list[tuple[int, int]]) -> int:
    """The first line that later lines could still draw into a trace."""
    count = len(bounds) - 1
    first, end = traces[-1] if traces else (0, 0)
    held = count - 1
    if (heading := _heading(text, bounds, count, end)) is not None:
        held = heading - 1
    elif _IS_TRACEBACK.match(text, bounds[held]):
        held -= 1
    if traces and (held < end or _MAY_GO_ON.match(text, bounds[end], bounds[held + 1])):
        held = first
    return max(held, 0)
