"""Quotes the CSV cells that need it, in one pass where Arrow's kernels take four."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddflow.connectors.formats.columns import raw_parts
from oddflow.core.arrays import Bytes
from oddflow.core.jit import kernel

_QUOTE, _LF, _CR = b'"\n\r'
_ONE = np.uint64(1)  # Unsigned indices spare the kernel a check for negative ones.


def quote_cells(cells: pa.Array, separator: str) -> pa.Array:
    """Nulls become empty."""
    data, bounds = raw_parts(cells.fill_null(""))
    content = pa.allocate_buffer(2 * (int(bounds[-1] - bounds[0]) + len(cells)))
    ends = np.zeros(len(bounds), np.int32)
    _quote(data, bounds, ord(separator), np.frombuffer(content, np.uint8), ends)
    return pa.StringArray.from_buffers(len(cells), pa.py_buffer(ends), content)


@kernel
def _quote(data: Bytes, bounds: NDArray[np.int32], separator: int, out: Bytes, ends: NDArray[np.int32]) -> None:
    filled, mark = np.uint64(0), np.uint8(separator)
    for row in range(len(bounds) - 1):
        start, size = np.uint64(bounds[row]), bounds[row + 1] - bounds[row]
        has_quote = has_mark = False
        for step in range(size):
            byte = data[start + np.uint64(step)]
            has_quote |= byte == _QUOTE
            has_mark |= (byte == mark) | (byte == _LF) | (byte == _CR)
        wrapped = np.uint64(has_quote | has_mark)
        out[filled] = _QUOTE
        filled += wrapped
        if has_quote:
            for step in range(size):
                out[filled] = out[filled + _ONE] = byte = data[start + np.uint64(step)]
                filled += np.uint64(1 + (byte == _QUOTE))
        else:
            for step in range(size):
                out[filled + np.uint64(step)] = data[start + np.uint64(step)]
            filled += np.uint64(size)
        out[filled] = _QUOTE
        filled += wrapped
        ends[row + 1] = filled
