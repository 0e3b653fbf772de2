"""Makes one Parquet file of many small ones, whose row groups pyarrow reads four times as fast as the files.

The files stay as they are, end to end. A new footer lists all their row groups, with the offsets of the pages moved.
Footers are in Thrift's compact protocol, and their fields are numbered as in parquet.thrift.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Bytes, Ints
from oddflow.core.jit import kernel

_STOP, _BYTE, _I16, _I64, _DOUBLE, _BINARY, _LIST, _SET, _STRUCT = 0, 3, 4, 6, 7, 8, 9, 10, 12
_NUM_ROWS, _ROW_GROUPS, _COLUMNS, _META_DATA, _DATA_PAGE_OFFSET, _DICTIONARY_PAGE_OFFSET = 3, 4, 1, 3, 9, 11
_START, _FOOTER, _END, _SCHEMA_END, _ROWS, _GROUPS, _GROUPS_END = range(7)  # What is known of each file.
_LEFT, _KIND, _FIELD = range(3)  # And of each open list or struct.
_TRAILER_BYTES = 8
_VARINT_BYTES = 5


def join_files(contents: Sequence[bytes]) -> tuple[bytes, Ints] | None:
    """Return the file, and the rows of each part. None unless all are sound and have the same columns."""
    from pyarrow.parquet import read_schema

    body, sizes = b"".join(contents), np.array(list(map(len, contents)))
    footer_sizes = np.array([int.from_bytes(content[-8:-4], "little") for content in contents])
    if (footer_sizes + _TRAILER_BYTES > sizes).any() or not all(content.endswith(b"PAR1") for content in contents):
        return None
    files = np.zeros((len(contents), 7), np.int64)
    files[:, _START], files[:, _END] = np.cumsum(sizes) - sizes, np.cumsum(sizes) - _TRAILER_BYTES
    files[:, _FOOTER] = files[:, _END] - footer_sizes
    groups = np.empty(3 * footer_sizes.sum(), np.uint8)  # An offset may grow from two bytes to six.
    size = _move_row_groups(np.frombuffer(body, np.uint8), files, np.zeros((16, 3), np.int64), groups)
    schemas = {body[start:end] for start, end in files[:, [_FOOTER, _SCHEMA_END]].tolist()}
    if size < 0 or len(schemas) > 1:
        return None
    # What follows the row groups holds the types of Arrow, but also notes that differ from file to file.
    notes = dict(zip((body[start:end] for start, end in files[:, [_GROUPS_END, _END]].tolist()), contents, strict=True))
    first, *others = (read_schema(pa.BufferReader(content)) for content in notes.values())
    if any(schema != first for schema in others):
        return None
    counts = b"\x16%b\x19\xfc%b" % (_varint(2 * files[:, _ROWS].sum()), _varint(files[:, _GROUPS].sum()))
    footer = schemas.pop() + counts + groups[:size].tobytes() + next(iter(notes))
    return body + footer + len(footer).to_bytes(4, "little") + b"PAR1", files[:, _ROWS]


def _varint(value: np.int64) -> bytes:
    return bytes(value >> 7 * step & 127 | 128 * (step < _VARINT_BYTES - 1) for step in range(_VARINT_BYTES))


@kernel
def _move_row_groups(data: Bytes, files: Ints, stack: Ints, out: Bytes) -> int:
    """Copy the row groups of each footer, and fill in `files`. Return their size, or -1 for anything unusual."""
    filled = 0
    byte: Any  # Numba widens a byte to an unsigned integer, which with a signed one gives a float.
    for file in range(len(files)):
        at, end, depth = files[file, _FOOTER], files[file, _END], 0
        stack[0, _LEFT], stack[0, _FIELD] = -1, 0
        while depth or stack[0, _FIELD] < _ROW_GROUPS:
            if at >= end or depth == len(stack) - 1:
                return -1
            start, kind = at, _STOP
            if stack[depth, _LEFT] < 0:
                byte = np.int64(data[at])
                step, kind = byte >> 4, byte & 15
                stack[depth, _FIELD] += step
                at += 1
                if (kind == _STOP and depth == 0) or (kind != _STOP and step == 0):
                    return -1
            elif stack[depth, _LEFT]:
                stack[depth, _LEFT] -= 1
                kind = max(stack[depth, _KIND], _BYTE)  # In a list, a boolean takes a byte.

            is_list, element, value, shift = _LIST <= kind <= _SET, 0, 0, 0
            if is_list:
                byte = np.int64(data[at])
                value, element = byte >> 4, byte & 15
                at += 1
            if _I16 <= kind <= _I64 or kind == _BINARY or (is_list and value == 15):
                value, byte = 0, 128
                while byte & 128 and at < end and shift < 63:
                    byte = np.int64(data[at])
                    value |= (byte & 127) << shift
                    at, shift = at + 1, shift + 7
            at += min(value, end) if kind == _BINARY else 8 if kind == _DOUBLE else kind == _BYTE
            if at > end or kind > _STRUCT or kind == _SET + 1:
                return -1

            field = stack[depth, _FIELD]
            if depth == 0 and field == _NUM_ROWS:
                files[file, _SCHEMA_END], files[file, _ROWS] = start, value >> 1
            elif depth == 0 and field == _ROW_GROUPS:
                files[file, _GROUPS] = value
            elif depth and stack[0, _FIELD] == _ROW_GROUPS:
                is_column = depth == 5 and stack[2, _FIELD] == _COLUMNS and stack[4, _FIELD] == _META_DATA
                is_offset = (field == _DATA_PAGE_OFFSET) | (field == _DICTIONARY_PAGE_OFFSET)
                if is_column and is_offset and kind == _I64 and value and stack[depth, _LEFT] < 0:
                    if value & 1 or value >> 1 >= end - files[file, _START]:
                        return -1
                    out[filled], value = data[start], value + 2 * files[file, _START]
                    for step in range(_VARINT_BYTES):
                        out[filled + 1 + step] = value >> 7 * step & 127 | 128 * (step < _VARINT_BYTES - 1)
                    filled += 1 + _VARINT_BYTES
                else:
                    for source in range(start, at):
                        out[filled] = data[source]
                        filled += 1

            if kind == _STOP:
                depth -= 1
            elif is_list or kind == _STRUCT:
                depth += 1
                stack[depth, _LEFT], stack[depth, _KIND], stack[depth, _FIELD] = value if is_list else -1, element, 0
        files[file, _GROUPS_END] = at
    return filled
