"""Keep the records of a big JSON Lines file as text, and parse only what the page needs of them.

Parsing every field takes longer than it took to score and write them, and a page shows a few records in a million.
"""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block, same_source
from oddflow.connectors.columns import join, whole
from oddflow.connectors.jsonl import JsonLinesDecoder
from oddflow.connectors.layout import Layout
from oddflow.connectors.limits import BLOCK_BYTES, MAX_RECORD_BYTES
from oddflow.connectors.locations import Location
from oddflow.connectors.rejects import Rejects
from oddflow.errors import OddflowError

PACKED = "\0line"
"""The column that stands for all of a record's fields: its line, with the line feed."""

_LEAST_BYTES = 4 * BLOCK_BYTES


class _Verdict(msgspec.Struct, gc=False):
    anomaly_score: float | None
    is_anomaly: bool
    anomaly_incident: float | None = None


_read_verdicts = msgspec.json.Decoder(_Verdict).decode_lines


def is_big_json(path: Location) -> bool:
    """Whether the file begins as those that `oddflow score` writes do: plain UTF-8, one scored record on each line."""
    if not (isinstance(path, Path) and path.name != "-" and path.is_file() and path.stat().st_size >= _LEAST_BYTES):
        return False
    with path.open("rb") as file:
        return _skimmed(file.readline(MAX_RECORD_BYTES)) is not None


def read_packed(path: Location, rejects: Rejects) -> Iterator[Block]:
    """Yield blocks that have the verdicts and `PACKED`. A piece with any irregularity is parsed in full."""
    source, line = str(path).encode(errors="replace").decode(), 1
    with Path(str(path)).open("rb") as file:
        while piece := file.read(BLOCK_BYTES) + file.readline(MAX_RECORD_BYTES + 1):
            if (table := _skimmed(piece)) is not None:
                yield Block(table, table, "jsonl", same_source(source, len(table)), line + np.arange(len(table)))
                line += len(table)
                continue
            for block in _parsed(piece, source, rejects, line):
                verdicts = block.fields.select(
                    [name for name in _Verdict.__struct_fields__ if name in block.fields.schema.names]
                )
                table = verdicts.append_column(PACKED, join(block.raw, "\n"))
                yield Block(table, table, "jsonl", block.sources, block.places)
            line += piece.count(b"\n")


def all_fields(lines: pa.ChunkedArray) -> list[pa.Table]:
    rejects = Rejects(None)
    with rejects:
        tables = [block.fields for block in _parsed(bytes(_text(lines)), "the input", rejects, 1)]
    if rejects.count:
        raise OddflowError("a record has more fields or levels of nesting than can be read")
    return tables


def some_fields(lines: pa.ChunkedArray, names: Sequence[str]) -> pa.Table | None:
    """Return None unless the fields are plain ones: at the top level, and each of one type."""
    if any("." in name for name in names):
        return None
    places = {f"field{index}": name for index, name in enumerate(names)}
    try:
        shape = msgspec.defstruct("Fields", [(place, Any, None) for place in places], rename=places, gc=False)
        records = msgspec.json.Decoder(shape).decode_lines(_text(lines))
        return pa.table({name: list(map(attrgetter(place), records)) for place, name in places.items()})
    except (ValueError, TypeError, OverflowError):
        return None


def _skimmed(piece: bytes) -> pa.Table | None:
    data = np.frombuffer(piece, np.uint8)
    offsets = np.append(0, np.flatnonzero(data == ord("\n")) + 1).astype(np.int32)
    lines = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(piece))
    try:
        records = _read_verdicts(piece)
        lines.validate(full=True)
    except (ValueError, RecursionError):
        return None
    if len(records) != len(lines) or not records or (data[offsets[:-1]] != ord("{")).any():
        return None
    flagged = np.fromiter(map(attrgetter("is_anomaly"), records), bool, len(records))
    incidents = np.full(len(records), np.nan)
    incidents[flagged] = [records[row].anomaly_incident for row in np.flatnonzero(flagged).tolist()]
    scores = pa.array(list(map(attrgetter("anomaly_score"), records)), pa.float64())
    return pa.table([scores, flagged, incidents, lines], [*_Verdict.__struct_fields__, PACKED])


def _parsed(text: bytes, source: str, rejects: Rejects, line: int) -> list[Block]:
    decoder = JsonLinesDecoder(Layout("jsonl"), source, rejects, line=line)
    return [*decoder.feed(text), *decoder.finish()]


def _text(lines: pa.ChunkedArray) -> memoryview:
    array = whole(lines)
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int32)[[array.offset, array.offset + len(array)]]
    return memoryview(data or b"")[bounds[0] : bounds[1]]
