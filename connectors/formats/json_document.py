"""One JSON array of objects, or objects that each span several lines. Read piece by piece, like any other file."""

from collections.abc import Iterator

import numpy as np

from oddflow.connectors.block import Block
from oddflow.connectors.formats.decoder import as_utf8
from oddflow.connectors.formats.jsonl import JsonLinesDecoder
from oddflow.core.arrays import Bytes, Ints
from oddflow.core.jit import kernel

_QUOTE, _BACKSLASH, _COMMA, _SPACE, _LF, _CR, _OPEN, _CLOSE, _OPEN_LIST, _CLOSE_LIST = b'"\\, \n\r{}[]'
_ONE = np.uint64(1)  # Unsigned indices spare the kernel a check for negative ones.


class JsonDocumentDecoder(JsonLinesDecoder):
    def _advance(self, settle: bool) -> Iterator[Block]:
        data = np.frombuffer(self.pending, np.uint8)
        out, lines = np.empty(2 * len(data), np.uint8), np.empty(len(data) // 2 + 1, np.int64)
        count, filled, used, open_line = _one_a_line(data, out, lines, settle)
        if settle and open_line >= 0:
            raise self._error(self.line + open_line, "a JSON object never ends: it lacks a brace, or is cut short")
        if settle and self.layout.document == "array" and b"]" not in self.pending[used:]:
            raise self._error(self.line + self.pending.count(b"\n"), "the JSON array never ends: the file is cut short")
        if count:
            yield from self._parse(as_utf8(out[:filled].tobytes()), self.line + lines[:count], settle=True)
        self._consume(len(data) if settle else int(used))


@kernel
def _one_a_line(data: Bytes, out: Bytes, lines: Ints, settle: bool) -> tuple[int, np.int64, np.int64, int]:
    """Copy each whole value to a line of its own. Anything between the objects becomes a line too, to be rejected.

    Return how many there are, their size, where the last object ends, and the line of one left open, or -1.
    """
    at, size, filled = np.uint64(0), np.uint64(len(data)), np.uint64(0)
    count = line = 0
    whole = (0, np.int64(0), np.int64(0))
    while at < size:
        byte = data[at]
        if byte <= _SPACE or byte in (_COMMA, _OPEN_LIST, _CLOSE_LIST):
            line += byte == _LF
            at += _ONE
            continue
        lines[count], is_object = line, byte == _OPEN
        depth, in_string, escaped, indenting = 0, False, False, False
        while at < size:
            byte = data[at]
            if not is_object and (byte == _LF or (not in_string and byte in (_COMMA, _CLOSE_LIST))):
                break
            at += _ONE
            if byte == _LF or byte == _CR:  # noqa: SIM109  (numba loops over a tuple)
                line += byte == _LF
                if in_string:  # Left broken, so that the record is rejected and not changed.
                    out[filled] = 0
                    filled += _ONE
                indenting = not in_string
            elif byte > _SPACE or not indenting:
                out[filled], indenting = byte, False
                filled += _ONE
                if in_string:
                    in_string, escaped = escaped or byte != _QUOTE, not escaped and byte == _BACKSLASH
                elif byte == _QUOTE:
                    in_string = True
                elif is_object:
                    depth += (byte == _OPEN) - (byte == _CLOSE)
                    if depth == 0:
                        break
        if depth or (at == size and not (is_object or settle)):
            return whole[0], whole[1], whole[2], lines[count]
        out[filled] = _LF
        filled += _ONE
        count += 1
        if is_object or settle:
            whole = (count, np.int64(filled), np.int64(at) if is_object else whole[2])
    return whole[0], whole[1], whole[2], -1
