"""Reads one file or pipe to its end."""

import codecs
import json
import lzma
import re
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from isal import isal_zlib

from oddflow.connectors.block import Block, same_source
from oddflow.connectors.formats import columnar, sniff
from oddflow.connectors.formats.decoder import Decoder
from oddflow.connectors.formats.layout import Layout
from oddflow.connectors.limits import BLOCK_BYTES, MAX_RECORD_BYTES, block_bytes
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.storage.listing import size_of
from oddflow.connectors.storage.locations import Location, Remote, cause_of
from oddflow.connectors.storage.streams import STDIN, ByteStream, open_bytes
from oddflow.core.errors import OddflowError

QUIET_SECONDS = 0.25
"""How long a pipe must be silent before a log line counts as having no stack trace below it."""
_FAILURES: tuple[Any, ...] = (OSError, EOFError, lzma.LZMAError, isal_zlib.error, pa.ArrowException, UnicodeDecodeError)
_HEAD_SECONDS = 0.5
CHECKED_BYTES = 1 << 16
UTF_16 = re.compile(rb"\xff\xfe|\xfe\xff|\0?(?:[^\0]\0){4}")
NEVER_A_HEADER = re.compile(rb"\s*\{.*\}|.*\d:\d\d")


class Place(NamedTuple):
    """Where reading goes on: a byte of the text as UTF-8 and its line, or else a row."""

    offset: int = 0
    line: int = 1
    check: int | None = None
    """Tells the file from another of the same name and size."""


type Step = tuple[Block, Place | None]


def source_name(path: Location) -> str:
    return "stdin" if path == STDIN else str(path).encode(errors="replace").decode()


class FileReader:
    """Yields the blocks of one input: none if it is empty, an empty one if it has only a header.

    Each comes with the place that follows it, if reading can begin there.
    """

    def __init__(
        self,
        path: Location,
        format: str | None,
        rejects: Rejects,
        known: dict[bytes, Layout],
        start: Place | None = None,
        end: Place | None = None,
    ) -> None:
        """`known` maps header lines to layouts. Files that share a header are read alike, and sniffed once."""
        self.path = path
        self.source = source_name(path)
        self.bytes_done = 0
        self.notes: list[str] = []
        self._format = format
        self._rejects = rejects
        self._known = known
        self._start = start or Place()
        self._end = end
        self._check = 0
        self.can_seek = False
        """Whether this is text that can be read from any of its places, or up to one, without reading the rest."""
        self._transcoder: codecs.IncrementalDecoder | None = None
        self._ends_lines_with_cr = False

    def __iter__(self) -> Iterator[Step]:
        try:
            with open_bytes(self.path) as stream:
                yield from self._read(stream)
        except _FAILURES as error:
            cause = cause_of(error, self.path)
            if not (getattr(error, "errno", None) or (isinstance(self.path, Remote) and isinstance(error, OSError))):
                cause = f"it is truncated or damaged ({cause})"
            raise OddflowError(f"cannot read {self.source}: {cause}") from None

    def _read(self, stream: ByteStream) -> Iterator[Step]:
        head = stream.read() or b""
        self._check = zlib.crc32(head[:CHECKED_BYTES])
        if self._start.check not in (None, self._check):
            raise OddflowError(f"cannot resume: {self.source} has changed since it was last read")
        hint = sniff.format_of_name(self.path)
        format = sniff.columnar_format(head, self.source)
        if head and not format and (named := self._format or hint) in ("parquet", "arrow"):
            raise OddflowError(f"cannot read {self.source}: it is not {named.title()}; name its format with --format")
        self.notes = [stream.compression] if stream.compression else []
        if format:
            self.notes.insert(0, format)
            yield from self._read_columnar(stream, head, format)
        else:
            yield from self._read_text(stream, head, hint)

    def _read_columnar(self, stream: ByteStream, head: bytes, format: str) -> Iterator[Step]:
        if stream.is_plain_file:
            yield from self._read_tables(self.path, format, size_of(self.path) or 0)
            return
        with tempfile.NamedTemporaryFile(prefix="oddflow-") as spool:  # The index is at the end.
            data: bytes | None = head
            while data:
                spool.write(data)
                data = stream.read()
            spool.flush()
            yield from self._read_tables(Path(spool.name), format, stream.position)

    def _read_tables(self, path: Location, format: str, size: int) -> Iterator[Step]:
        row = self._start.line
        for table, share in columnar.read_tables(path, format, row - 1, self._end and self._end.line - 1):
            self.bytes_done = int(share * size)
            yield columnar.to_block(table, format, self.source, row), Place(0, row + len(table), self._check)
            row += len(table)

    def _read_text(self, stream: ByteStream, start: bytes, hint: str | None) -> Iterator[Step]:
        head, ended = self._read_head(stream, start)
        if not head.strip():
            return
        layout = self._sniff(head if ended else head[: head.rfind(b"\n") + 1] or head, hint)
        self.notes.insert(0, layout.describe())
        stream.block_bytes = block_bytes(len(layout.columns) or head.count(b'":', 0, head.find(b"\n") + 1))
        decoder = sniff.decoder_for(layout)(layout, self.source, self._rejects)
        decoder.offset, decoder.line, _ = self._start
        empty = not decoder.offset
        self.can_seek = stream.is_plain_file and not (self._transcoder or layout.document or layout.format == "log")
        data = self._skip(stream, head, decoder.offset)
        while True:
            self.bytes_done = stream.position
            if data and self._end:
                data = data[: self._end.offset - decoder.offset - len(decoder.pending)]
            for step in self._decode(decoder, data):
                empty = False
                yield step
            if data == b"":
                break
            data = b"" if ended else self._next(stream, QUIET_SECONDS if data and decoder.pending else None)
        self.notes += ["Windows-1252"] * decoder.saw_windows_1252
        if empty:
            table = pa.table({column.name: pa.array([], pa.string()) for column in layout.columns})
            yield Block(table, table, layout.format, same_source(self.source, 0), np.empty(0, np.int64)), None

    def _decode(self, decoder: Decoder, data: bytes | None) -> Iterator[Step]:
        """The decoder knows its place only after its last block."""
        last = None
        for block in decoder.idle() if data is None else decoder.feed(data) if data else decoder.finish():
            if last is not None:
                yield last, None
            last = block
        if last is not None:
            yield last, Place(decoder.offset, decoder.line, self._check)

    def _skip(self, stream: ByteStream, text: bytes, offset: int) -> bytes | None:
        """The text that begins at an offset. Compressed and recoded text must be read to get there."""
        if offset > len(text) and stream.is_plain_file and not self._transcoder:
            stream.skip(offset - len(text))
            return self._next(stream, None)
        while text and offset >= len(text):
            offset, text = offset - len(text), self._next(stream, None) or b""
        return text[offset:]

    def _read_head(self, stream: ByteStream, start: bytes) -> tuple[bytes, bool]:
        """Enough lines to sniff, as UTF-8, and whether they are all there is. A slow pipe gives what it has."""
        if UTF_16.match(start):
            self._transcoder = codecs.getincrementaldecoder(json.detect_encoding(start))("replace")
            self.notes.append("UTF-16")
        head = self._recode(start).removeprefix(codecs.BOM_UTF8)
        deadline, ended = time.monotonic() + _HEAD_SECONDS, False
        while not ended and len(head) <= MAX_RECORD_BYTES:
            lines = head.lstrip().count(b"\n") or head.count(b"\r") - 1
            enough = lines > 1 or (lines == 1 and (self._format == "log" or NEVER_A_HEADER.match(head)))
            left = deadline - time.monotonic()
            if lines >= sniff.SAMPLE_LINES or (enough and (left <= 0 or len(head) >= BLOCK_BYTES)):
                break
            more = self._next(stream, left if enough else None)
            head, ended = head + (more or b""), more == b""
        self._ends_lines_with_cr = b"\r" in head and b"\n" not in head.rstrip()
        return (head.replace(b"\r", b"\n") if self._ends_lines_with_cr else head), ended

    def _sniff(self, head: bytes, hint: str | None) -> Layout:
        first_line = head[: head.find(b"\n") + 1]
        if layout := self._known.get(first_line):
            return layout
        layout = sniff.sniff_text(head, self.source, format=self._format, hint=hint)
        if layout.header and layout.first_line == 2 and head.count(b"\n") > 1:
            self._known.clear()
            self._known[first_line] = layout
        return layout

    def _next(self, stream: ByteStream, patience: float | None) -> bytes | None:
        while data := stream.read(patience):
            if text := self._recode(data):
                return text
        return data

    def _recode(self, data: bytes) -> bytes:
        if self._transcoder:
            data = self._transcoder.decode(data).encode()
        return data.replace(b"\r", b"\n") if self._ends_lines_with_cr else data
