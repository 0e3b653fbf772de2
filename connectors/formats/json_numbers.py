"""Finds the text cells that JSON output may write without quotes."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddflow.connectors.formats.scanning import raw_parts
from oddflow.core.arrays import Bools, Bytes
from oddflow.core.jit import kernel

_MINUS, _PLUS, _POINT, _ZERO, _NINE, _E = b"-+.09e"
_MOST_DIGITS = 15


def are_json_numbers(cells: pa.Array) -> Bools:
    """Which cells match `spelling.JSON_NUMBER`. The pattern itself would take most of the time of writing."""
    found = np.empty(len(cells), np.bool_)
    _match(*raw_parts(cells), found)
    return found


@kernel
def _match(data: Bytes, bounds: NDArray[np.int32], found: Bools) -> None:
    for row in range(len(found)):
        at, end = np.int64(bounds[row]), bounds[row + 1]
        at += at < end and data[at] == _MINUS
        start = at
        while at < end and _ZERO <= data[np.uint64(at)] <= _NINE:
            at += 1
        valid = at - start == 1 or (1 < at - start <= _MOST_DIGITS and data[start] != _ZERO)
        if at < end and data[at] == _POINT:
            start = at = at + 1
            while at < end and _ZERO <= data[np.uint64(at)] <= _NINE:
                at += 1
            valid &= at > start
        if at < end and data[at] | 0x20 == _E:
            start = at = at + 1 + (at + 1 < end and (data[at + 1] == _MINUS or data[at + 1] == _PLUS))
            while at < end and _ZERO <= data[at] <= _NINE:
                at += 1
            valid &= 0 < at - start <= 2
        found[row] = valid and at == end
