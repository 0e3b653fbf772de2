"""Find and gather bytes. Arrow and numpy take several times as long for each of these, or hold the interpreter lock."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddflow.core.arrays import Bytes, Ints
from oddflow.core.jit import kernel
from oddflow.core.raw import STRIDE, append, bit_count, find, lowest_bit, places, pointer

_CACHED_BYTES = 16 << 10
_NO_ROOM = np.empty(0, np.int64)


def read_only(buffer: pa.Buffer | bytes | None) -> Bytes:
    """Kernels get one kind of array, whoever made the buffer, so that they compile once."""
    return np.frombuffer(memoryview(buffer or b"").toreadonly(), np.uint8)


def raw_parts(strings: pa.Array) -> tuple[Bytes, NDArray[np.int32]]:
    """The bytes of a string array, and the bounds of its strings in them."""
    _, offsets, data = strings.buffers()
    bounds = read_only(offsets if len(strings) else bytes(4 * strings.offset + 4))
    return read_only(data), bounds[4 * strings.offset :][: 4 * len(strings) + 4].view(np.int32)


def count_of(data: Bytes, byte: int) -> int:
    return _locate(data, byte, _NO_ROOM)


def places_of(data: Bytes, byte: int) -> Ints:
    _locate(data, byte, found := np.empty(count_of(data, byte), np.int64))
    return found


def has_any(strings: pa.Array, characters: bytes) -> bool:
    """Whether any of these bytes occurs. Many times faster than a pattern, so it guards the slow paths."""
    data, bounds = raw_parts(strings)
    return _has_any(data[bounds[0] : bounds[-1]], read_only(characters))


def any_ends_with(strings: pa.Array, byte: int) -> bool:
    return _any_ends_with(*raw_parts(strings), byte)


def taken(strings: pa.Array, indices: Ints, absent: NDArray[np.bool_] | None = None) -> pa.Array:
    """`take` for strings without nulls, each of which is taken once at most. The `absent` results are null."""
    data, bounds = raw_parts(strings)
    valid = None
    if absent is not None:
        indices, valid = np.where(absent, -1, indices), pa.py_buffer(np.packbits(~absent, bitorder="little"))
    room, ends = int(bounds[-1] - bounds[0]), np.empty(len(indices) + 1, np.int32)
    content = pa.allocate_buffer(room)
    _gather(data, bounds, indices, np.frombuffer(content, np.uint8), ends)
    return pa.StringArray.from_buffers(len(indices), pa.py_buffer(ends), content[: int(ends[-1])], valid)


@kernel
def _locate(data: Bytes, byte: int, found: Ints) -> int:
    """Return how often a byte occurs, and put its places into `found` unless that is empty."""
    text, count, rest = pointer(data), 0, len(data) - len(data) % STRIDE
    for at in range(0, rest, STRIDE):
        bits = places(text, at, byte)
        while bits and len(found):
            found[count], count, bits = at + lowest_bit(bits), count + 1, bits & bits - 1
        count += bit_count(bits)
    for at in range(rest, len(data)):
        if text[at] == byte and len(found):
            found[count] = at
        count += text[at] == byte
    return count


@kernel
def _has_any(data: Bytes, characters: Bytes) -> bool:
    for start in range(0, len(data), _CACHED_BYTES):
        end = min(start + _CACHED_BYTES, len(data))
        for index in range(len(characters)):
            if find(pointer(data), characters[index], start, end) < end:
                return True
    return False


@kernel
def _any_ends_with(data: Bytes, bounds: NDArray[np.int32], byte: int) -> bool:
    found = False
    for row in range(len(bounds) - 1):
        found |= bounds[row + 1] > bounds[row] and data[np.uint64(bounds[row + 1] - 1)] == byte
    return found


@kernel
def _gather(data: Bytes, bounds: NDArray[np.int32], indices: Ints, out: Bytes, ends: NDArray[np.int32]) -> None:
    ends[0] = filled = 0
    for place in range(len(indices)):
        if indices[place] >= 0:
            start, stop = bounds[np.uint64(indices[place])], bounds[np.uint64(indices[place] + 1)]
            room = min(len(out) - filled, len(data) - start)
            filled += append(pointer(out), filled, pointer(data), start, max(stop - start, 0), room)
        ends[np.uint64(place + 1)] = filled
