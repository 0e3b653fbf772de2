"""Quotes CSV cells and JSON strings, in one pass where Arrow's kernels take several."""

import json

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddflow.connectors.formats.scanning import count_of, raw_parts
from oddflow.core.arrays import Bytes
from oddflow.core.jit import kernel
from oddflow.core.raw import copy, find, find_either, pointer

_QUOTE, _BACKSLASH, _LF, _CR, _SPACE = b'"\\\n\r '
_ESCAPES = np.array([json.dumps(chr(code))[1:-1].encode() for code in range(_BACKSLASH + 1)], "S8").view(np.uint8)
_ESCAPE_SIZES = np.count_nonzero(_ESCAPES.reshape(-1, 8), axis=1)


def quote_cells(cells: pa.Array, separator: str) -> pa.Array:
    """Nulls become empty."""
    data, bounds = raw_parts(cells.fill_null(""))
    content = pa.allocate_buffer(2 * (int(bounds[-1] - bounds[0]) + len(cells)))
    ends = np.zeros(len(bounds), np.int32)
    _quote(data, bounds, ord(separator), np.frombuffer(content, np.uint8), ends)
    return pa.StringArray.from_buffers(len(cells), pa.py_buffer(ends), content)


def json_strings(cells: pa.Array) -> pa.Array:
    """Nulls stay null."""
    data, bounds = raw_parts(cells)
    used = data[bounds[0] : bounds[-1]]
    has_controls = bool(used.min(initial=_SPACE) < _SPACE)
    escapes = count_of(used, _QUOTE) + count_of(used, _BACKSLASH)
    size = len(used) + 2 * len(cells) + escapes + (5 * int(np.count_nonzero(used < _SPACE)) if has_controls else 0)
    if size >= 1 << 31:
        raise pa.ArrowCapacityError("a block of records would take more than 2 GiB as text")
    content, ends = pa.allocate_buffer(size), np.zeros(len(bounds), np.int32)
    _escape(data, bounds, has_controls, np.frombuffer(content, np.uint8), ends)
    valid = pa.py_buffer(np.packbits(cells.is_valid(), bitorder="little")) if cells.null_count else None
    return pa.StringArray.from_buffers(len(cells), pa.py_buffer(ends), content, valid)


@kernel
def _quote(data: Bytes, bounds: NDArray[np.int32], separator: int, content: Bytes, ends: NDArray[np.int32]) -> None:
    text, out, filled = pointer(data), pointer(content), 0
    for row in range(len(bounds) - 1):
        at, end = bounds[row] + 0, bounds[row + 1] + 0
        wrapped = find_either(text, separator, _QUOTE, at, end) < end or find_either(text, _LF, _CR, at, end) < end
        out[filled], filled = _QUOTE, filled + wrapped
        stop = find(text, _QUOTE, at, end) if wrapped else end
        while stop < end:
            filled += copy(out, filled, text, at, stop + 1 - at)
            out[filled], filled, at = _QUOTE, filled + 1, stop + 1
            stop = find(text, _QUOTE, at, end)
        filled += copy(out, filled, text, at, end - at)
        out[filled], filled = _QUOTE, filled + wrapped
        ends[row + 1] = filled


@kernel
def _escape(
    data: Bytes, bounds: NDArray[np.int32], has_controls: bool, content: Bytes, ends: NDArray[np.int32]
) -> None:
    text, out, filled = pointer(data), pointer(content), 0
    for row in range(len(bounds) - 1):
        at, end = bounds[row] + 0, bounds[row + 1] + 0
        out[filled], filled = _QUOTE, filled + 1
        while at < end:
            stop = at if has_controls else find_either(text, _QUOTE, _BACKSLASH, at, end)
            while stop < end and text[stop] >= _SPACE and text[stop] != _QUOTE and text[stop] != _BACKSLASH:
                stop += 1
            filled += copy(out, filled, text, at, stop - at)
            if stop < end:
                filled += copy(out, filled, pointer(_ESCAPES), 8 * text[stop], _ESCAPE_SIZES[text[stop]])
            at = stop + 1
        out[filled], filled = _QUOTE, filled + 1
        ends[row + 1] = filled
