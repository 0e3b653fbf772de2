"""Splits delimited text into records and cells.

Arrow's CSV reader says neither where a record began nor which quote was left open, and both are needed to keep
rejects and to resume. One pass here gives them, at the same speed.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddflow.core.arrays import Bytes, Ints
from oddflow.core.jit import kernel

_QUOTE, _LF, _CR, _SPACE = b'"\n\r '
_ONE = np.uint64(1)  # Unsigned indices spare the kernel a check for negative ones.


@dataclass(frozen=True)
class Rows:
    """Each array has one entry per record, and a last one for whatever follows them."""

    cells: pa.Array
    starts: Ints
    first_cells: Ints
    lines: Ints
    """Counted from 0."""
    broken_quote: bool
    """The next record has a quote that runs over a line end and stops in the middle of a cell."""

    def to_lists(self, most_cells: int) -> list[list[str]]:
        bounds = pairwise(self.first_cells.tolist())
        return [self.cells[first : min(end, first + most_cells)].to_pylist() for first, end in bounds]


def split(text: bytes, separator: str) -> Rows:
    """Split text that ends with a line end, up to the first record whose quote stays open."""
    data = np.frombuffer(text, np.uint8)
    # Arrow's pool reuses its pages, where numpy would fault them in again for each block.
    content, offsets = pa.allocate_buffer(len(text)), pa.allocate_buffer(4 * len(text) + 4)
    marks = np.empty((np.count_nonzero(data == _LF) + 1, 3), np.int64)
    count, broken = _split(
        data, ord(separator), np.frombuffer(content, np.uint8), np.frombuffer(offsets, np.int32), marks
    )
    starts, first_cells, lines = marks[: count + 1].T
    cells = pa.StringArray.from_buffers(int(first_cells[-1]), offsets, content)
    return Rows(cells, starts, first_cells, lines, broken)


@kernel
def _split(data: Bytes, separator: int, content: Bytes, offsets: NDArray[np.int32], marks: Ints) -> tuple[int, bool]:
    size = np.uint64(len(data))
    at = filled = np.uint64(0)
    records = cells = line = 0
    offsets[0] = marks[0, 0] = marks[0, 1] = marks[0, 2] = 0
    while at < size:
        cell_start, first = filled, at
        while data[first] == _SPACE:
            first += _ONE
        if separator == _SPACE:
            at = first
        if data[first] == _QUOTE:
            end, opened_on = first + _ONE, line
            while end < size and (data[end] != _QUOTE or data[end + _ONE] == _QUOTE):
                content[filled] = data[end]
                filled += _ONE
                line += data[end] == _LF
                end += np.uint64(1 + (data[end] == _QUOTE))
            if end >= size:
                return records, False
            end += _ONE
            while (data[end] == _SPACE and separator != _SPACE) or data[end] == _CR:
                end += _ONE
            if data[end] == separator or data[end] == _LF:
                at, cell_start = end, filled
            elif line > opened_on:
                return records, True
            else:  # As in `"Big" Joe`, the quotes were part of the text.
                filled = cell_start
        byte = data[at]
        while byte != separator and byte != _LF:
            content[filled] = byte
            filled += _ONE
            at += _ONE
            byte = data[at]
        at += _ONE
        if byte == _LF and filled > cell_start and content[filled - _ONE] == _CR:
            filled -= _ONE
        cells += 1
        offsets[cells] = filled
        if byte == _LF:
            records += 1
            line += 1
            marks[records, 0] = at
            marks[records, 1] = cells
            marks[records, 2] = line
    return records, False
