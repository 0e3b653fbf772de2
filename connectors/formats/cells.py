"""Splits delimited text into records and cells.

Arrow's CSV reader says neither where a record began nor which quote was left open, and both are needed to keep
rejects and to resume. One pass here gives them, at the same speed.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddflow.connectors.formats.scanning import count_of
from oddflow.core.arrays import Bytes, Ints
from oddflow.core.jit import kernel
from oddflow.core.raw import append, copy, find_either, pointer

_QUOTE, _LF, _CR, _SPACE = b'"\n\r '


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
    marks = np.empty((count_of(data, _LF) + 1, 3), np.int64)
    count, broken = _split(
        data, ord(separator), np.frombuffer(content, np.uint8), np.frombuffer(offsets, np.int32), marks
    )
    starts, first_cells, lines = marks[: count + 1].T
    cells = pa.StringArray.from_buffers(int(first_cells[-1]), offsets, content)
    return Rows(cells, starts, first_cells, lines, broken)


@kernel
def _split(data: Bytes, separator: int, content: Bytes, offsets: NDArray[np.int32], marks: Ints) -> tuple[int, bool]:
    text, out, size = pointer(data), pointer(content), len(data)
    at = filled = records = cells = line = 0
    offsets[0] = marks[0, 0] = marks[0, 1] = marks[0, 2] = 0
    while at < size:
        cell_start, first = filled, at
        while text[first] == _SPACE:
            first += 1
        if separator == _SPACE:
            at = first
        if text[first] == _QUOTE:
            end, opened_on = first + 1, line
            while True:
                stop = find_either(text, _QUOTE, _LF, end, size)
                if stop == size:
                    return records, False
                is_doubled = text[stop] == _QUOTE and text[stop + 1] == _QUOTE
                is_kept = is_doubled or text[stop] == _LF
                filled += copy(out, filled, text, end, stop - end + is_kept)
                line, end = line + (text[stop] == _LF), stop + 1 + is_doubled
                if not is_kept:
                    break
            while (text[end] == _SPACE and separator != _SPACE) or text[end] == _CR:
                end += 1
            if text[end] == separator or text[end] == _LF:
                at, cell_start = end, filled
            elif line > opened_on:
                return records, True
            else:  # As in `"Big" Joe`, the quotes were part of the text.
                filled = cell_start
        stop = find_either(text, separator, _LF, at, size)
        filled += append(out, filled, text, at, stop - at, size - at)
        at, cells = stop + 1, cells + 1
        if text[stop] == _LF:
            filled -= filled > cell_start and out[filled - 1] == _CR
            records, line = records + 1, line + 1
            marks[records, 0], marks[records, 1], marks[records, 2] = at, cells, line
        offsets[np.uint64(cells)] = filled
    return records, False
