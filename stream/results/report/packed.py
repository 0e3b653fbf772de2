"""Keep the records of a big JSON Lines file as text, and parse only what the page needs of them.

Parsing every field takes longer than it took to score and write them, and a page shows a few records in a million.
"""

import os
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block, same_source
from oddflow.connectors.formats.columns import whole
from oddflow.connectors.formats.joining import join
from oddflow.connectors.formats.jsonl import JsonLinesDecoder
from oddflow.connectors.formats.layout import Layout
from oddflow.connectors.formats.scanning import places_of
from oddflow.connectors.limits import BLOCK_BYTES, MAX_RECORD_BYTES
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.storage.locations import Location
from oddflow.core.background import run_ahead
from oddflow.core.errors import OddflowError

PACKED = "\0line"
"""The column that stands for all of a record's fields: its line, with the line feed."""

_LEAST_BYTES = 4 * BLOCK_BYTES


class _Verdict(msgspec.Struct, gc=False):
    anomaly_score: float | None
    is_anomaly: bool
    anomaly_incident: float | None = None
    log_template_id: float | None = None


_VERDICTS = _Verdict.__struct_fields__
_read_verdicts = msgspec.json.Decoder(_Verdict).decode_lines


def is_big_json(path: Location) -> bool:
    """Whether the file begins as those that `oddflow score` writes do: plain UTF-8, one scored record on each line."""
    if not (isinstance(path, Path) and path.name != "-" and path.is_file() and path.stat().st_size >= _LEAST_BYTES):
        return False
    with path.open("rb") as file:
        line = file.readline(MAX_RECORD_BYTES)
    return _skimmed(line, _lines(line)) is not None


def read_packed(path: Location, rejects: Rejects) -> Iterator[Block]:
    """Yield blocks that have the verdicts and `PACKED`. A piece with any irregularity is parsed in full."""
    source, line = str(path).encode(errors="replace").decode(), 1
    for piece, lines in run_ahead(_pieces(Path(str(path)))):
        if (table := _skimmed(piece, lines)) is not None:
            yield Block(table, table, "jsonl", same_source(source, len(table)), line + np.arange(len(table)))
            line += len(table)
            continue
        for block in _parsed(piece, source, rejects, line):
            verdicts = block.fields.select([name for name in _VERDICTS if name in block.fields.column_names])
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
    except ValueError, TypeError, OverflowError:
        return None


def _pieces(path: Path) -> Iterator[tuple[bytes, pa.Array | None]]:
    """Yield runs of whole lines. This much needs no interpreter lock, so it has a thread of its own."""
    with path.open("rb") as file:
        while True:
            start = file.tell()
            file.seek(BLOCK_BYTES, os.SEEK_CUR)
            size = BLOCK_BYTES + len(file.readline(MAX_RECORD_BYTES + 1))
            file.seek(start)
            if not (piece := file.read(size)):
                return
            yield piece, _lines(piece)


def _lines(piece: bytes) -> pa.Array | None:
    """Return None unless each line is UTF-8 and opens an object."""
    data = np.frombuffer(piece, np.uint8)
    offsets = np.append(0, places_of(data, ord("\n")) + 1).astype(np.int32)
    lines = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(piece))
    try:
        lines.validate(full=True)
    except pa.ArrowInvalid:
        return None
    return lines if (data[offsets[:-1]] == ord("{")).all() else None


def _skimmed(piece: bytes, lines: pa.Array | None) -> pa.Table | None:
    try:
        records = _read_verdicts(piece)
    except ValueError, RecursionError:
        return None
    if not lines or len(records) != len(lines):
        return None
    flagged = np.frombuffer(bytes([record.is_anomaly for record in records]), bool)
    incidents = np.full(len(records), np.nan)
    incidents[flagged] = [records[row].anomaly_incident for row in np.flatnonzero(flagged).tolist()]
    scores = pa.array([record.anomaly_score for record in records], pa.float64())
    columns = [scores, flagged, incidents]
    if records[0].log_template_id is not None or records[-1].log_template_id is not None:
        columns.append(pa.array([record.log_template_id for record in records], pa.float64()))
    return pa.table([*columns, lines], [*_VERDICTS[: len(columns)], PACKED])


def _parsed(text: bytes, source: str, rejects: Rejects, line: int) -> list[Block]:
    decoder = JsonLinesDecoder(Layout("jsonl"), source, rejects, line=line)
    return [*decoder.feed(text), *decoder.finish()]


def _text(lines: pa.ChunkedArray) -> memoryview:
    array = whole(lines)
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int32)[[array.offset, array.offset + len(array)]]
    return memoryview(data or b"")[bounds[0] : bounds[1]]
