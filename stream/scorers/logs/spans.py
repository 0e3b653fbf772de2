"""One stretch of text in each record, such as its host or its request id: finding it, and hashing it."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Bytes, Ints
from oddflow.core.jit import helper, kernel
from oddflow.core.raw import Text, find, pointer
from oddflow.scorers.logs.shapes import last_part
from oddflow.scorers.logs.text import meaning
from oddflow.scorers.logs.vocabulary import (
    BREAK,
    BYTE_CLASSES,
    COLON,
    DIGIT,
    DOT,
    LETTER,
    NOT_HEX,
    PATH,
    QUERY,
    SECRET_CUE,
)

_SLASH, _DASH, _V = b"/-v"
_LONGEST_PART = 24
_ROUTE = re.compile(r"/[^\s?\"]*")
_ID_IN_ROUTE = re.compile(rf"(?<=/)(?!v\d(?:/|$))(?:[^/]*[\d@:\\][^/]*|[^/]{{{_LONGEST_PART + 1},}})")
_LONGEST_NAME = 200


class Spans(NamedTuple):
    text: Bytes
    starts: Ints
    stops: Ints
    """Equal to the start where a record has none."""

    @classmethod
    def of_cells(cls, cells: pa.Array) -> Self:
        cells = cells.fill_null("").cast(pa.large_string())
        _, offsets, data = cells.buffers()
        bounds = np.frombuffer(offsets, np.int64)[cells.offset :][: len(cells) + 1].copy()
        text = np.frombuffer(data or b"", np.uint8)
        text.flags.writeable = False
        return cls(text, bounds[:-1], bounds[1:])

    def at(self, row: int) -> bytes:
        return self.text[self.starts[row] : self.stops[row]].tobytes()

    def otherwise(self, other: Spans) -> Spans:
        """Fill the gaps from other spans of the same text."""
        own = self.stops > self.starts
        return Spans(self.text, np.where(own, self.starts, other.starts), np.where(own, self.stops, other.stops))

    def after(self, labels: Sequence[str]) -> Spans:
        """Return the value that follows one of some labels in each span."""
        return functools.reduce(Spans.otherwise, (self._search(label, False, 0) for label in labels))

    def ids(self, label: str, length: int) -> Spans:
        """Return a label with the id that follows it or, without a label, the first hexadecimal id of a length."""
        return self._search(label, True, length)

    def _search(self, label: str, is_id: bool, length: int) -> Spans:
        found = Spans(self.text, np.zeros_like(self.starts), np.zeros_like(self.stops))
        _search(self, np.frombuffer(label.encode(), np.uint8), is_id, length, found)
        return found


def labels_of(name: str) -> list[str]:
    """Return the ways in which logfmt and JSON introduce the value of a field."""
    return [f'{name}="', f"{name}=", f'"{name}":"', f'"{name}": "', f'"{name}":', f'"{name}": ']


def hashed(parts: Sequence[Spans], *, as_route: bool = False) -> Ints:
    """Return one number for each record's spans, or 0 if all are empty."""
    hashes = np.zeros(len(parts[0].starts), np.int64)
    for spans in parts:
        _hash(spans, as_route, hashes)
    return hashes


def route_name(request: str) -> str:
    """Return a path without its query and its ids, by the rule that `hashed` follows."""
    path = _ROUTE.search(request)
    return _ID_IN_ROUTE.sub("<*>", path[0])[:_LONGEST_NAME] if path else ""


@helper
def _is_in_id(byte: int) -> bool:
    return bool(byte < 128 and (BYTE_CLASSES[byte] & (LETTER | DIGIT | NOT_HEX) or byte == _DASH))


@helper
def _hexadecimal_id(text: Text, at: int, end: int, length: int) -> int:
    is_secret = False
    while at + length <= end:
        stop, classes = at, 0
        while stop < end and _is_in_id(text[stop]):
            stop, classes = stop + 1, classes | BYTE_CLASSES[text[stop]]
        if stop - at == length and not classes & NOT_HEX and not is_secret:
            return at
        if stop > at:
            is_secret = meaning(text, last_part(text, at, stop), stop).roles & SECRET_CUE != 0
        at = stop + 1
    return end


@kernel
def _search(spans: Spans, label: Bytes, is_id: bool, length: int, found: Spans) -> None:
    text = pointer(spans.text)
    for row in range(len(spans.starts)):
        begin, end = spans.starts[row], spans.stops[row]
        if length:
            at = _hexadecimal_id(text, begin, end, length)
            found.starts[row], found.stops[row] = at, at + length * (at < end)
            continue
        at = find(text, label[0], begin, end)
        while at + len(label) < end:
            same = 1
            while same < len(label) and text[at + same] == label[same]:
                same += 1
            if same == len(label) and (
                at == begin or not BYTE_CLASSES[text[at - 1]] & (LETTER | DIGIT | NOT_HEX | DOT)
            ):
                stop, classes = at + same, 0
                while stop < end and (
                    _is_in_id(text[stop]) if is_id else BYTE_CLASSES[text[stop]] & (BREAK | COLON) != BREAK
                ):
                    stop, classes = stop + 1, classes | BYTE_CLASSES[text[stop]]
                if classes & DIGIT or not is_id:
                    found.starts[row], found.stops[row] = at if is_id else at + same, stop
                    break
            at = find(text, label[0], at + 1, end)


@kernel
def _hash(spans: Spans, as_route: bool, hashes: Ints) -> None:
    text = pointer(spans.text)
    for row in range(len(hashes)):
        at, end, code = spans.starts[row], spans.stops[row], hashes[row]
        if as_route:
            at = find(text, _SLASH, at, end)
        if at == end:
            continue
        while at < end:
            first, part, classes = at, 0, 0
            while at < end and not (as_route and at > first and text[at] == _SLASH):
                if as_route and (text[at] <= 32 or BYTE_CLASSES[text[at]] & QUERY):
                    end = at
                    break
                part, classes, at = part * 131 + text[at], classes | BYTE_CLASSES[text[at]] * (at > first), at + 1
            is_version = at - first == 3 and text[first + 1] == _V and BYTE_CLASSES[text[first + 2]] & DIGIT
            is_id = as_route and not is_version and (classes & (DIGIT | PATH | COLON) or at - first > _LONGEST_PART + 1)
            code = (code + (1 if is_id else part)) * -7046029254386353131
            code ^= code >> 32
        hashes[row] = code & (1 << 62) - 1 | 1 << 62
