"""Recognises the records that a run wrote after its last checkpoint, when the restart scores them again.

A record is known by its own values and not by its verdict, which an upgrade or another threshold may have changed.
"""

import contextlib
import csv
import hashlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from oddflow.core.events import Event

type Row = dict[str, Any]

SEPARATORS = {"csv": ",", "tsv": "\t"}
FIRST_VERDICT = "anomaly_score"
_MOST_ROWS = 5_000_000
"""Ours come first, and are those of a few seconds. What others appended later may be of any size."""


class AlreadyWritten:
    def __init__(self, state: Iterable[int] = ()) -> None:
        self._counts = Counter(state)
        self.events: list[Event] = []
        """The rows that are events, as `--incidents` writes them."""
        self.last_incident = 0

    def __bool__(self) -> bool:
        return bool(self._counts)

    def add(self, rows: Iterable[Row]) -> None:
        for row in itertools.islice(rows, _MOST_ROWS):
            self._counts[_identity(row)] += 1
            number = str(row.get("anomaly_incident" if FIRST_VERDICT in row else "incident"))
            if number.isdecimal():
                self.last_incident = max(self.last_incident, int(number))
                if FIRST_VERDICT not in row:
                    with contextlib.suppress(msgspec.ValidationError):
                        given = {name: value for name, value in row.items() if value != ""}
                        self.events.append(msgspec.convert(given, Event, strict=False))

    def is_new(self, row: Row) -> bool:
        """Each written row accounts for one that comes again, since records may be equal."""
        if (identity := _identity(row)) not in self._counts:
            return True
        self._counts[identity] -= 1
        if not self._counts[identity]:
            del self._counts[identity]
        return False

    def state(self) -> list[int]:
        return list(self._counts.elements())


def read_rows(lines: Iterable[bytes], format: str, header: Sequence[str]) -> Iterator[tuple[bytes, Row]]:
    """Each record in the lines of an output, as its bytes and its values."""
    if format not in SEPARATORS:
        for line in lines:
            yield line, _object(line)
        return
    csv.field_size_limit(1 << 30)
    for record in _whole_records(lines):
        try:
            cells = next(csv.reader([record.decode(errors="replace")], delimiter=SEPARATORS[format]))
        except csv.Error:
            yield record, _object(record)
        else:
            yield record, dict(zip(header or map(str, range(len(cells))), cells, strict=False))


def is_whole(record: bytes, format: str) -> bool:
    """Whether the last record of a file was written to its end."""
    if format in SEPARATORS:
        return record.endswith(b"\n") and not record.count(b'"') % 2
    return record.endswith(b"\n") or not isinstance(_object(record).get(""), bytes)


def _whole_records(lines: Iterable[bytes]) -> Iterator[bytes]:
    """A cell in quotes may hold line ends."""
    pieces, quotes = [], 0
    for line in lines:
        pieces.append(line)
        if not (quotes := quotes + line.count(b'"')) % 2:
            yield b"".join(pieces)
            pieces = []
    if pieces:
        yield b"".join(pieces)


def _object(line: bytes) -> Row:
    try:
        return msgspec.json.decode(line, type=dict[str, Any])
    except ValueError, RecursionError:
        return {"": line.partition(f',"{FIRST_VERDICT}":'.encode())[0]}


def _identity(row: Row) -> int:
    own = (row[name] for name in itertools.takewhile(lambda name: name != FIRST_VERDICT, row))
    text = "\0".join(_spelling(value) for value in own if value not in (None, ""))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())


def _spelling(value: object) -> str:
    """The same for `"1.50"` and 1.5, and for a formula with and without the quote that disarms it."""
    text = str(value).removeprefix("'")
    try:
        return repr(float(text))
    except ValueError:
        return text
