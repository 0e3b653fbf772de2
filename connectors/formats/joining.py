"""Joins strings row by row. Arrow's kernel for this would take most of the time of writing text."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddflow.connectors.formats.scanning import raw_parts, read_only
from oddflow.core.arrays import Bytes, Ints
from oddflow.core.jit import kernel
from oddflow.core.raw import copy, pointer


def join(*pieces: pa.Array | str, separator: str = "", null: str = "") -> pa.Array:
    """At least one piece is an array."""
    parts = [part for piece in pieces for part in (separator, piece)][1:]
    count = next(len(part) for part in parts if not isinstance(part, str))
    filler, steps, before = read_only(null.encode()), [], ""
    for part in parts:
        if isinstance(part, str):
            before += part
        else:
            validity = read_only(part.buffers()[0] if part.null_count else b"")
            steps.append((read_only(before.encode()), *raw_parts(part), validity, part.offset, filler))
            before = ""
    if before:  # What follows the last array is the filler of a column of nulls.
        nothing, offsets, nulls = read_only(b""), steps[0][2], read_only(bytes(count // 8 + 1))
        steps.append((nothing, nothing, offsets, nulls, 0, read_only(before.encode())))
    bounds = np.zeros(count + 1, np.int64)
    for step in steps:
        _append(np.empty(0, np.uint8), bounds[1:], *step)
    np.cumsum(bounds, out=bounds)
    if bounds[-1] >= 1 << 31:
        raise pa.ArrowCapacityError("a block of records would take more than 2 GiB as text")
    content, ends = pa.allocate_buffer(bounds[-1]), bounds.astype(np.int32)
    for step in steps:
        _append(np.frombuffer(content, np.uint8), bounds[:-1], *step)
    return pa.StringArray.from_buffers(count, pa.py_buffer(ends), content)


@kernel
def _append(
    out: Bytes,
    cursors: Ints,
    before: Bytes,
    data: Bytes,
    offsets: NDArray[np.int32],
    validity: Bytes,
    first_bit: int,
    filler: Bytes,
) -> None:
    """Add a fixed text and a cell to each row. With an empty `out`, only move the cursors."""
    for row in range(len(cursors)):
        bit = first_bit + row
        valid = len(validity) == 0 or validity[bit >> 3] >> (bit & 7) & 1 == 1
        size = offsets[row + 1] - offsets[row] if valid else len(filler)
        at = cursors[row]
        cursors[row] = at + len(before) + size
        if len(out):
            at += copy(pointer(out), at, pointer(before), 0, len(before))
            copy(pointer(out), at, pointer(data) if valid else pointer(filler), offsets[row] * valid, size)
