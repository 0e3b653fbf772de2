"""Finds the values in lines of valid JSON, and the path of keys that leads to each.

Making a Python object of each value takes three times as long, holds the interpreter lock and forgets how a number was
spelled. Arrow's reader gives up a whole block for one value of another type.
"""

from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddflow.connectors.formats.scanning import count_of
from oddflow.core.arrays import Bytes, Ints
from oddflow.core.jit import inlined, kernel
from oddflow.core.raw import find_either, pointer


class Kind:
    """Bits, as plain integers: an enum's operators would take a third of the time of a wide record."""

    NULL = 0
    BOOLEAN = 1
    INTEGER = 2
    LONG_INTEGER = 4
    """One that a float may round."""
    FLOAT = 8
    TEXT = 16
    """A string, an array or an empty object."""
    ESCAPED = 32
    """A string that has a backslash."""


_BOOLEAN, _INTEGER, _LONG_INTEGER, _FLOAT, _TEXT, _ESCAPED = (1 << bit for bit in range(6))
_QUOTE, _BACKSLASH, _COLON, _COMMA, _SPACE, _LF, _OPEN, _CLOSE, _MINUS, _ZERO, _NINE, _N, _T, _F = b'"\\:, \n{}-09ntf'
_SQUARE = 0x20  # The bit in which square brackets differ from curly ones.
_PARENT, _KEY_START, _KEY_END, _KINDS, _NEXT, _NAME_BYTES = range(6)
_MOST_DIGITS = 15
_ONE = np.uint64(1)  # Unsigned indices spare the kernel a check for negative ones.


@dataclass(frozen=True)
class Cells:
    """The values that are not objects, in order."""

    text: bytes
    spans: pa.Array
    """Cell `n` is string `2n + 1`. Strings come without their quotes, and still escaped."""
    kinds: Bytes
    paths: NDArray[np.int32]
    """For each cell, its row in `tree`."""
    tree: Ints
    firsts: Ints
    """The first cell of each line, and the number of cells."""
    depths: Ints

    def name(self, path: int) -> str:
        keys = []
        while path:
            path, start, end = self.tree[path, :_KINDS].tolist()
            key = self.text[start:end]
            keys.append(unescaped(key) if b"\\" in key else key.decode())
        return ".".join(reversed(keys))

    def lines_with_names_over(self, size: int) -> Ints:
        is_long = self.tree[:, _NAME_BYTES] > size
        return self.firsts.searchsorted(np.flatnonzero(is_long[self.paths] if is_long.any() else []), "right") - 1

    def kinds_of(self, path: int) -> int:
        return int(self.tree[path, _KINDS])


def unescaped(string: bytes) -> str:
    try:
        return msgspec.json.decode(b'"%b"' % string, type=str)
    except ValueError:  # Half of a surrogate pair.
        import json

        return str(json.loads(b'"%b"' % string)).encode(errors="replace").decode()


def scan(text: bytes, lines: int) -> Cells:
    """Each line must be one valid object and end with a line feed. NaN and Infinity count as floats."""
    data = np.frombuffer(text, np.uint8)
    most = count_of(data, _COLON) + 1
    bounds = pa.allocate_buffer(8 * most)
    kinds, paths, tree = np.empty(most, np.uint8), np.empty(most, np.int32), np.empty((most, 6), np.int64)
    firsts, depths = np.zeros(lines + 1, np.int64), np.ones(lines, np.int64)
    slots = np.zeros(2 << most.bit_length(), np.int32)
    nodes = _scan(data, np.frombuffer(bounds, np.int32), kinds, paths, tree, slots, firsts, depths)
    count = int(firsts[-1])
    spans = pa.StringArray.from_buffers(2 * count, bounds, pa.py_buffer(text))
    return Cells(text, spans, kinds[:count], paths[:count], tree[:nodes], firsts, depths)


@inlined
def _string_end(data: Bytes, start: np.uint64) -> tuple[np.uint64, bool]:
    at, escaped = find_either(pointer(data), _QUOTE, _BACKSLASH, int(np.int64(start)), len(data)), False
    while data[np.uint64(at)] != _QUOTE:
        at, escaped = find_either(pointer(data), _QUOTE, _BACKSLASH, at + 2, len(data)), True
    return np.uint64(at), escaped


@kernel
def _scan(
    data: Bytes,
    bounds: NDArray[np.int32],
    kinds: Bytes,
    paths: NDArray[np.int32],
    tree: Ints,
    slots: NDArray[np.int32],
    firsts: Ints,
    depths: Ints,
) -> int:
    at, size = np.uint64(0), np.uint64(len(data))
    line = cells = parent = node = 0
    nodes = depth = 1
    bounds[0] = tree[0, _PARENT] = tree[0, _NEXT] = tree[0, _KEY_START] = tree[0, _KEY_END] = tree[0, _NAME_BYTES] = 0
    while at < size:
        byte = data[at]
        at += _ONE
        if byte == _CLOSE:
            parent = tree[parent, _PARENT]
            depth -= 1
        elif byte == _LF:
            line += 1
            firsts[line], depth, node = cells, 1, 0
        if byte != _QUOTE:
            continue

        # A key. It is usually the one that followed the last key before; otherwise its hash finds it.
        start, (end, _) = at, _string_end(data, at)
        previous, node, slot = node, tree[node, _NEXT], -1
        while True:
            known = np.uint64(tree[node, _KEY_START])
            if node and tree[node, _PARENT] == parent and np.uint64(tree[node, _KEY_END]) - known == end - start:
                at = start
                while at < end and data[at] == data[known + at - start]:
                    at += _ONE
                if at == end:
                    break
            if slot < 0:
                slot = parent
                for at in range(start, end):  # type: ignore[assignment]
                    slot = (slot ^ data[at]) * 0x01000193 & 0xFFFFFFFF
            slot = (slot + 1) & (len(slots) - 1)
            node = slots[slot]
            if node == 0:
                node = slots[slot] = nodes
                tree[node, _PARENT], tree[node, _KEY_START], tree[node, _KEY_END] = parent, start, end
                tree[node, _KINDS] = tree[node, _NEXT] = 0
                tree[node, _NAME_BYTES] = tree[parent, _NAME_BYTES] + (parent > 0) + np.int64(end - start)
                nodes += 1
                break
        tree[previous, _NEXT] = node

        at = end + _ONE
        while data[at] <= _SPACE or data[at] == _COLON:
            at += _ONE
        start, byte, kind = at, data[at], _TEXT
        if byte == _QUOTE:
            start += _ONE
            end, escaped = _string_end(data, start)
            kind, at = _TEXT | _ESCAPED * escaped, end + _ONE
        elif byte | _SQUARE == _OPEN:
            at += _ONE
            while data[at] <= _SPACE:
                at += _ONE
            inner = depth + 1
            depths[line] = max(depths[line], inner)
            if byte == _OPEN and data[at] != _CLOSE:
                parent, depth = node, inner
                continue
            while inner > depth:
                if data[at] == _QUOTE:
                    at, _ = _string_end(data, at + _ONE)
                else:
                    inner += (data[at] | _SQUARE == _OPEN) - (data[at] | _SQUARE == _CLOSE)
                    depths[line] = max(depths[line], inner)
                at += _ONE
            end = at
        else:
            at += np.uint64(byte == _MINUS)
            digits = at
            while _ZERO <= data[at] <= _NINE:
                at += _ONE
            end = at
            while data[at] > _SPACE and data[at] != _COMMA and data[at] != _CLOSE:
                at += _ONE
            if at == end:
                kind = _LONG_INTEGER if end - digits > _MOST_DIGITS else _INTEGER
            else:
                kind = 0 if byte == _N else _BOOLEAN if byte == _T or byte == _F else _FLOAT  # noqa: SIM109
            end = at
        bounds[2 * cells + 1], bounds[2 * cells + 2], kinds[cells], paths[cells] = start, end, kind, node
        tree[node, _KINDS] |= kind
        cells += 1
    return nodes
