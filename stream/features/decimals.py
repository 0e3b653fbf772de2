"""Read columns of short decimals, which most measurements are, three times as fast as Arrow reads any number."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddflow.connectors.formats.scanning import raw_parts
from oddflow.core.arrays import Bools, Bytes, Doubles
from oddflow.core.jit import kernel
from oddflow.core.raw import pointer

_MINUS, _POINT, _ZERO = b"-.0"
# So many digits and their power of ten are exact in a double, so one division rounds correctly (Clinger, 1990).
_MOST_DIGITS = 15
_POWERS = 10.0 ** np.arange(_MOST_DIGITS + 1)


def read_decimals(columns: list[pa.Array], matrix: Doubles) -> Bools:
    """Fill a row of the matrix from each array of strings, and return which held only decimals and empty cells."""
    cells = pa.concat_arrays(columns)
    are_read = np.empty(len(columns), bool)
    _read(*raw_parts(cells.fill_null("") if cells.null_count else cells), matrix, are_read)
    return are_read


@kernel
def _read(data: Bytes, bounds: NDArray[np.int32], matrix: Doubles, are_read: Bools) -> None:
    text, rows = pointer(data), matrix.shape[1]
    for column in range(len(are_read)):
        is_read, row = True, 0
        while is_read and row < rows:
            start, stop = bounds[np.uint64(column * rows + row)], bounds[np.uint64(column * rows + row + 1)]
            number = np.nan
            if stop > start:
                first, whole, point = start + (text[start] == _MINUS), 0, stop
                for at in range(first, stop):
                    if text[at] == _POINT and point == stop:
                        point = at
                    else:
                        is_read &= np.uint8(text[at] - _ZERO) < 10
                        whole = whole * 10 + (text[at] & 15)
                is_read &= 0 < stop - first - (point < stop) <= _MOST_DIGITS
                number = whole / _POWERS[np.uint64(min(max(stop - point - 1, 0), _MOST_DIGITS))]
                number = -number if first > start else number
            matrix[column, np.uint64(row)], row = number, row + 1
        are_read[column] = is_read
