"""JSON Lines, and JSON documents that hold a series of objects."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from oddflow.arrays import Ints
from oddflow.connectors.block import Block, same_source
from oddflow.connectors.columns import tidy_view, trimmed, whole
from oddflow.connectors.decoder import Decoder, Decoding, as_utf8, line_bounds
from oddflow.connectors.limits import BLOCK_CELLS, MAX_COLUMNS, MAX_NESTING
from oddflow.connectors.objects import Object, TooSparseError, parse_leniently, to_table

_parse_object = msgspec.json.Decoder(dict).decode
_TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"
_BETWEEN_OBJECTS = re.compile(r"[ \t\r\n,\[\]]*")
_LINE_BREAK = re.compile(rb"[\r\n]\s*")


class JsonLinesDecoder(Decoder):
    def _decode(self, text: bytes, settle: bool) -> Decoding:
        starts, ends = line_bounds(text)
        places = self.line + np.arange(len(starts))
        self._check_sizes(ends - starts, places)
        brackets = np.flatnonzero(np.frombuffer(text, np.uint8) | 0x20 == ord("{"))  # Finds `[` too.
        openings = np.diff(np.searchsorted(brackets, ends), prepend=0)
        suspects = np.flatnonzero((openings > MAX_NESTING) | (ends - starts > MAX_COLUMNS))
        yield from self._parse(text.split(b"\n")[:-1], places, suspects.tolist())
        return len(text)

    def _parse(self, lines: list[bytes], places: Ints, suspects: list[int]) -> Iterator[Block]:
        """`suspects` are the lines that may be past a limit."""
        try:
            objects = list(map(_parse_object, lines))
            if any(_breach(objects[index]) for index in suspects):
                raise ValueError
        except (ValueError, RecursionError):
            checked = set(suspects)
            parsed = [self._parse_one(line, int(places[index]), index in checked) for index, line in enumerate(lines)]
            kept = [index for index, item in enumerate(parsed) if item is not None]
            objects = [item for item in parsed if item is not None]
            lines, places = [lines[index] for index in kept], places[kept]
        if objects:
            yield from self._blocks(objects, lines, places)

    def _parse_one(self, line: bytes, place: int, suspect: bool) -> Object | None:
        if not line.strip():
            return None
        try:
            try:
                item = _parse_object(line)
            except ValueError:
                item = parse_leniently(line)
            cause = "not a JSON object" if type(item) is not dict else _breach(item) if suspect else None
        except ValueError as error:
            cause = f"not JSON: {getattr(error, 'msg', 'a number is too long').lower().removesuffix(' at')}"
        except RecursionError:
            cause = _TOO_DEEP
        if cause:
            self.rejects.add(self.source, place, cause, line.decode().rstrip("\r"))
            return None
        return item

    def _blocks(self, objects: list[Object], lines: list[bytes], places: Ints) -> Iterator[Block]:
        count = len(objects)
        try:
            table = to_table(objects, BLOCK_CELLS // count if count > 1 else None)
        except TooSparseError:
            for half in (slice(count // 2), slice(count // 2, None)):
                yield from self._blocks(objects[half], lines[half], places[half])
        else:
            raw = pa.array(lines, pa.binary()).view(pa.string())
            arrays = [whole(column) for column in table.columns]
            tidied = [trimmed(array) if array.type == pa.string() else array for array in arrays]
            yield Block(tidy_view(table, arrays, tidied), table, "jsonl", same_source(self.source, count), places, raw)


class JsonDocumentDecoder(JsonLinesDecoder):
    """One array of objects, or objects that each span several lines. Read piece by piece, like any other file."""

    def _advance(self, settle: bool) -> Iterator[Block]:
        text = self.pending.decode("latin-1")  # One character a byte, so that positions are offsets.
        lines, places, line, used = [], [], self.line, 0
        for start, end in self._values(text, settle):
            places.append(line + text.count("\n", used, start))
            self._check_size(end - start, places[-1])
            lines.append(as_utf8(_LINE_BREAK.sub(b"", self.pending[start:end])))
            line, used = line + text.count("\n", used, end), end
        if settle and self.layout.document == "array" and "]" not in text[used:]:
            raise self._error(line, "the JSON array never ends: the file is cut short")
        suspects = [index for index, value in enumerate(lines) if len(value) > 2 * MAX_NESTING]
        yield from self._parse(lines, np.array(places, np.int64), suspects)
        self._consume(len(text) if settle else used)

    def _values(self, text: str, settle: bool) -> Iterator[tuple[int, int]]:
        scan, end = json.JSONDecoder(parse_int=len, parse_float=len).raw_decode, 0
        while (gap := _BETWEEN_OBJECTS.match(text, end)) and (start := gap.end()) < len(text):
            try:
                _, end = scan(text, start)
            except RecursionError:
                raise self._error(self.line + text.count("\n", 0, start), _TOO_DEEP) from None
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or len(text) - error.pos < len("-Infinity")
                if settle or not cut_short:
                    raise self._error(self.line + error.lineno - 1, f"not JSON: {error.msg.lower()}") from None
                return
            if end == len(text) and not settle:
                return
            yield start, end


def _breach(item: Object) -> str | None:
    """The limit that an object is past, if any."""
    level: list[Any] = [item]
    for _ in range(MAX_NESTING):
        inner = (value for outer in level for value in (outer.values() if type(outer) is dict else outer))
        level = [value for value in inner if type(value) in (dict, list)]
        if not level:
            return f"more fields than the limit of {MAX_COLUMNS:,}" if _count_fields(item) > MAX_COLUMNS else None
    return _TOO_DEEP


def _count_fields(item: Object) -> int:
    return sum(_count_fields(value) if type(value) is dict and value else 1 for value in item.values())
