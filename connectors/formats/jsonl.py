"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator

import msgspec
import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block, same_source
from oddflow.connectors.formats.columns import are_filled, packed, spans, tidy_view
from oddflow.connectors.formats.containers import docker_joined
from oddflow.connectors.formats.decoder import Decoder, Decoding, as_utf8, line_bounds
from oddflow.connectors.formats.joining import join
from oddflow.connectors.formats.json_cells import Cells, scan
from oddflow.connectors.formats.log_exports import journal_messages, unpacked_exports
from oddflow.connectors.formats.objects import fields_of
from oddflow.connectors.formats.scanning import raw_parts
from oddflow.connectors.limits import BLOCK_CELLS, MAX_COLUMNS, MAX_NAME_BYTES, MAX_NESTING
from oddflow.core.arrays import Ints

_TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"
_TOO_LONG = f"a field has a longer name than the limit of {MAX_NAME_BYTES:,} bytes"
_TOO_WIDE = f"more fields than the limit of {MAX_COLUMNS:,}"


class _AnyObject(msgspec.Struct, gc=False):
    """Decoding to this checks an object and builds nothing."""


_checker = msgspec.json.Decoder(_AnyObject)


class JsonLinesDecoder(Decoder):
    def idle(self) -> Iterator[Block]:
        return self._advance(settle=not self.layout.document)

    def may_end_without_line_end(self) -> bool:
        last = self.pending[self.pending.rfind(b"\n") + 1 :]
        return not self.layout.document and last.endswith(b"}") and not _faults(pa.array([as_utf8(last)], pa.string()))

    def _decode(self, text: bytes, settle: bool) -> Decoding:
        return self._parse(text, None, settle)

    def _parse(self, text: bytes, places: Ints | None, settle: bool) -> Decoding:
        starts, ends = line_bounds(text)
        places = self.line + np.arange(len(starts)) if places is None else places
        self._check_sizes(ends - starts, places)
        given = lines = spans(text, starts, ends)
        used = len(text)
        if joined := docker_joined(lines, ends - starts):
            bounds = np.append(starts, used)
            joined = joined if settle else joined.finished(bounds)
            lines, places, used = joined.lines, places[joined.origins[:-1]], int(bounds[joined.origins[-1]])
        lines, places = unpacked_exports(lines, places) or (lines, places)
        if (np.frombuffer(text, np.uint8)[starts] <= ord(" ")).any():
            is_filled = are_filled(lines)
            lines, places = lines.filter(is_filled), places[is_filled]
        if len(lines):
            yield from self._objects(text if lines is given else _text_of(lines), lines, places)
        return used

    def _objects(self, text: bytes, lines: pa.Array, places: Ints) -> Iterator[Block]:
        causes = {} if _are_objects(text, lines) else _faults(lines)
        while True:
            if causes:
                lines, places = self._without(causes, lines, places)
            if not len(lines):
                return
            cells = scan_lines(lines) if causes else scan(text, len(lines))
            causes = dict.fromkeys(np.flatnonzero(np.diff(cells.firsts) > MAX_COLUMNS).tolist(), _TOO_WIDE)
            causes |= dict.fromkeys(np.flatnonzero(cells.depths > MAX_NESTING).tolist(), _TOO_DEEP)
            causes |= dict.fromkeys(cells.lines_with_names_over(MAX_NAME_BYTES).tolist(), _TOO_LONG)
            if not causes:
                break
        yield from self._blocks(cells, lines, places)

    def _without(self, causes: dict[int, str], lines: pa.Array, places: Ints) -> tuple[pa.Array, Ints]:
        kept = np.ones(len(lines), bool)
        for row, cause in sorted(causes.items()):
            kept[row] = False
            self.rejects.add(self.source, int(places[row]), cause, lines[row].as_py())
        return lines.filter(kept), places[kept]

    def _blocks(self, cells: Cells, lines: pa.Array, places: Ints) -> Iterator[Block]:
        count = len(lines)
        if count > 1 and len(cells.tree) * count > max(BLOCK_CELLS, 4 * len(cells.paths)):
            # So many different keys that the table would be mostly holes.
            for half in (slice(count // 2), slice(count // 2, None)):
                yield from self._blocks(scan_lines(lines[half]), lines[half], places[half])
            return
        fields = fields_of(cells)
        arrays = [field.values() for field in fields.values()]
        tidied = [
            field.tidy(journal_messages(array) if name == "MESSAGE" else array)
            for (name, field), array in zip(fields.items(), arrays, strict=True)
        ]
        table = pa.table(arrays, list(fields)) if fields else pa.table({"": lines}).select([])
        sources = same_source(self.source, count)
        view = tidy_view(table, arrays, tidied)
        yield Block(view, table, "jsonl", sources, places, lines, document=self.layout.document)


def scan_lines(lines: pa.Array) -> Cells:
    return scan(_text_of(lines), len(lines))


def _text_of(lines: pa.Array) -> bytes:
    return bytes(packed(join(lines, "\n")).to_pybytes())


def _are_objects(text: bytes, lines: pa.Array) -> bool:
    """Whether each line is one object. No value goes on from `}` to `{`, so none of them can span two lines."""
    data, bounds = raw_parts(lines)
    try:
        is_braced = (data[bounds[:-1]] == ord("{")).all() and (data[bounds[1:] - 1] == ord("}")).all()
        return bool(is_braced) and len(_checker.decode_lines(text)) == len(lines)
    except ValueError, RecursionError:
        return False


def _faults(lines: pa.Array) -> dict[int, str]:
    """Why each line that is no object is none."""
    causes = {}
    for row, line in enumerate(lines.to_pylist()):
        try:
            try:
                _checker.decode(line)
            except ValueError:  # Programs also write NaN, Infinity and half of a surrogate pair.
                if type(json.loads(line, parse_int=len)) is not dict:
                    causes[row] = "not a JSON object"
        except json.JSONDecodeError as error:
            causes[row] = f"not JSON: {error.msg.lower().removesuffix(' at')}"
        except RecursionError:
            causes[row] = _TOO_DEEP
    return causes
