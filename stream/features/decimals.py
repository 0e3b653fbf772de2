"""Read many columns of short decimals in one call. Arrow takes a call for each, and fails on an empty cell."""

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
    cells, are_read = pa.concat_arrays(columns), np.empty(len(columns), bool)
    _read(*raw_parts(cells.fill_null("") if cells.null_count else cells), matrix, are_read)
    return are_read


@kernel
def _read(data: Bytes, bounds: NDArray[np.int32], matrix: Doubles, are_read: Bools) -> None:
    text, rows = pointer(data), matrix.shape[1]
    for column in range(len(are_read)):
        are_read[column] = False
        for row in range(rows):
            start, stop = bounds[np.uint64(column * rows + row)], bounds[np.uint64(column * rows + row + 1)]
            at = first = start + (stop > start and text[start] == _MINUS)
            whole, point = 0, stop
            while at < stop:
                digit = text[at] - _ZERO
                if 0 <= digit < 10:
                    whole = whole * 10 + digit
                elif text[at] == _POINT and point == stop:
                    point = at
                else:
                    break
                at += 1
            if at < stop or (stop > start and not 0 < stop - first - (point < stop) <= _MOST_DIGITS):
                break
            number = whole / _POWERS[np.uint64(max(stop - point - 1, 0))]
            matrix[column, row] = np.nan if stop == start else -number if first > start else number
        else:
            are_read[column] = True
