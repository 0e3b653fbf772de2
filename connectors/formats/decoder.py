"""What every text format shares: bytes go in as they arrive, blocks of whole records come out."""

import codecs
import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.formats.layout import Layout
from oddflow.connectors.formats.scanning import count_of, places_of, read_only
from oddflow.connectors.limits import MAX_RECORD_BYTES
from oddflow.connectors.rejects import Rejects
from oddflow.core.arrays import Ints
from oddflow.core.errors import OddflowError

type Decoding = Generator[Block, None, int]
"""Yields blocks, and returns how many bytes of the text they used up."""


_FILLED_LINE = re.compile(rb"\S.*")
UNCLOSED_QUOTE = "unclosed quote: a cell opens with a quote that never ends"


class RecordError(OddflowError):
    """A record whose end cannot be found. The decoder has not gone past its line."""

    def __init__(self, source: str, line: int, cause: str) -> None:
        super().__init__(source, line, cause)
        self.source, self.line, self.cause = source, line, cause

    def __str__(self) -> str:
        return f"{self.source}:{self.line}: {self.cause}"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("oddflow-1252", _as_windows_1252)


def as_utf8(data: bytes) -> bytes:
    """Bytes that are not UTF-8 are read as Windows-1252, wherever in the file they first appear."""
    try:
        if not data.isascii():  # Arrow checks without a copy, and without the interpreter lock.
            bounds = pa.py_buffer(np.array([0, len(data)]))
            pa.LargeStringArray.from_buffers(1, bounds, pa.py_buffer(data)).validate(full=True)
    except pa.ArrowInvalid:
        return data.decode("utf-8", "oddflow-1252").encode()
    return data


def line_bounds(text: bytes) -> tuple[Ints, Ints]:
    """Where each line starts, and where it ends before its LF or CRLF. The text ends with a line end."""
    data = read_only(text)
    feeds = places_of(data, ord("\n"))
    return np.concatenate(([0], feeds + 1))[:-1], feeds - (data[feeds - 1] == ord("\r"))


class Decoder(ABC):
    """Turns one file's bytes into blocks, the same records however the bytes are divided.

    Once `feed` is exhausted, `offset` and `line` name the first byte that is in no block yet. A new decoder that is
    given them, the layout and the bytes from there on continues exactly.
    """

    def __init__(self, layout: Layout, source: str, rejects: Rejects, *, offset: int = 0, line: int = 1) -> None:
        self.layout = layout
        self.source = source
        self.rejects = rejects
        self.offset = offset
        self.line = line
        self.pending = b""
        self.saw_windows_1252 = False

    def feed(self, data: bytes) -> Iterator[Block]:
        """Decode the records that are certain to be complete, and hold the rest."""
        self.pending += data
        yield from self._advance(settle=False)
        self._check_size(len(self.pending), self.line)

    def idle(self) -> Iterator[Block]:
        """The source has gone quiet: release what was held only in case more of it followed."""
        return self.feed(b"")

    def may_end_without_line_end(self) -> bool:
        """Whether the pending text ends in an open line that is a record, should its writer never finish it."""
        return False

    def finish(self) -> Iterator[Block]:
        """The source has ended."""
        supplied = bool(self.pending) and not self.pending.endswith(b"\n")
        self.pending += b"\n" * supplied
        yield from self._advance(settle=True)
        self.offset -= supplied

    @abstractmethod
    def _decode(self, text: bytes, settle: bool) -> Decoding:
        """Decode whole lines of UTF-8, the first being `self.line`. With `settle`, no more lines need be awaited."""

    def _advance(self, settle: bool) -> Iterator[Block]:
        if self.line < self.layout.first_line:
            self._skip_to_records()
        lines = self.pending[: self.pending.rfind(b"\n") + 1]
        if lines:
            text = as_utf8(lines)
            self.saw_windows_1252 |= len(text) != len(lines)
            used = yield from self._decode(text, settle)
            if used and len(text) != len(lines):
                used = len(lines.rsplit(b"\n", text.count(b"\n", used) + 1)[0]) + 1
            self._consume(used)

    def _skip_to_records(self) -> None:
        ends = places_of(read_only(self.pending), ord("\n"))[: self.layout.first_line - self.line]
        size = int(ends[-1]) + 1 if len(ends) else 0
        for stray in _FILLED_LINE.finditer(self.pending, 0, size):
            line = self.line + int(ends.searchsorted(stray.start()))
            if (is_doubtful := line in self.layout.doubtful_lines) or line <= self.layout.last_stray_line:
                cause = "taken for a row of units" if is_doubtful else "above the header of another table"
                self.rejects.add(self.source, line, cause, as_utf8(stray[0].strip()).decode())
        self._consume(size)

    def _consume(self, size: int) -> None:
        self.line += count_of(read_only(self.pending)[:size], ord("\n"))
        self.offset += size
        self.pending = self.pending[size:]

    def _check_sizes(self, sizes: Ints, lines: Ints) -> None:
        if len(sizes):
            self._check_size(int(sizes.max()), lines[sizes.argmax()])

    def _check_size(self, size: int, line: int) -> None:
        if size > MAX_RECORD_BYTES:
            raise self._error(line, f"a record is longer than the limit of {MAX_RECORD_BYTES >> 20} MiB")

    def _error(self, line: int, cause: str) -> RecordError:
        return RecordError(self.source, int(line), cause)
