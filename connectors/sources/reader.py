"""Reads one file or pipe to its end."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block, same_source
from oddflow.connectors.formats import columnar, sniff
from oddflow.connectors.formats.hive import with_partitions
from oddflow.connectors.formats.layout import Layout, Options
from oddflow.connectors.formats.text import Ending, Text, TextReader
from oddflow.connectors.limits import block_bytes, log_block_bytes
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.storage.lakes import DeltaFile
from oddflow.connectors.storage.listing import size_of
from oddflow.connectors.storage.locations import Location, Remote, cause_of
from oddflow.connectors.storage.streams import STDIN, UNREADABLE, ByteStream, open_bytes
from oddflow.core.errors import OddflowError

QUIET_SECONDS = 0.25
"""How long a pipe must be silent before a log line counts as having no stack trace below it."""


class Place(NamedTuple):
    """Where reading goes on: a byte of the text as UTF-8 and its line, or else a row."""

    offset: int = 0
    line: int = 1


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
        options: Options,
        rejects: Rejects,
        known: dict[bytes, Layout],
        start: Place | None = None,
        end: Place | None = None,
    ) -> None:
        """`known` maps header lines to layouts. Files that share a header are read alike, and sniffed once."""
        self.path = path
        self.source = source_name(path)
        self.bytes_done = 0
        self.reads_in_order = False
        """Whether the blocks so far depend on no more than the first `bytes_done` bytes."""
        self.can_seek = False
        """Whether this is text that can be read from any of its places, or up to one, without reading the rest."""
        self._options = options
        self._rejects = rejects
        self._known = known
        self._start = start or Place()
        self._end = end
        self._text = Text(self.source)
        self._notes: list[str] = []

    def __iter__(self) -> Iterator[Step]:
        try:
            with open_bytes(self.path) as stream:
                for block, place in self._read(stream):
                    yield with_partitions(block, [self.path], np.array([len(block)])), place
        except UNREADABLE as error:
            cause = cause_of(error, self.path)
            if not (getattr(error, "errno", None) or (isinstance(self.path, Remote) and isinstance(error, OSError))):
                cause = f"it is truncated or damaged ({cause})"
            raise OddflowError(f"cannot read {self.source}: {cause}") from None

    def describe(self) -> str:
        text = self._text
        notes = [text.layout and text.layout.describe(), *self._notes, text.encoding != "utf-8" and text.encoding]
        notes.append(text.saw_windows_1252 and "Windows-1252 (--encoding names another)")
        return ", ".join(note for note in notes if note)

    def find(self, text: Text, head: bytes) -> Layout | None:
        return self._known.get(head[: head.find(b"\n") + 1])

    def keep(self, text: Text, head: bytes, layout: Layout) -> None:
        if layout.header and layout.first_line == 2 and head.count(b"\n") > 1:
            self._known.clear()
            self._known[head[: head.find(b"\n") + 1]] = layout

    def _read(self, stream: ByteStream) -> Iterator[Step]:
        head = stream.read() or b""
        format = sniff.binary_format(head, self.source)
        named = self._options.format or sniff.format_of_name(self.path)
        if head and not format and named in ("parquet", "arrow"):
            raise OddflowError(f"cannot read {self.source}: it is not {named.title()}; name its format with --format")
        self._notes = [stream.compression] if stream.compression else []
        if not format:
            self.reads_in_order = True
            yield from self._read_text(self._pieces(stream, head), self._options, stream)
        elif stream.is_plain_file:
            yield from self._read_binary(self.path, format, size_of(self.path) or 0)
        else:
            with tempfile.NamedTemporaryFile(prefix="oddflow-") as spool:  # The index is at the end.
                spool.writelines(data for data, _ in self._pieces(stream, head))
                spool.flush()
                yield from self._read_binary(Path(spool.name), format, stream.position)

    def _read_binary(self, path: Location, format: str, size: int) -> Iterator[Step]:
        if format == "workbook":
            from oddflow.connectors.formats.workbooks import Sheet

            sheet = Sheet(path, self.source, self._options.sheet)
            self._notes.append(sheet.note)
            yield from self._read_text(sheet.as_csv(), Options("csv"), None)
            return
        self._notes.insert(0, "Delta table" if isinstance(path, DeltaFile) else format)
        row = self._start.line
        for table, share in columnar.read_tables(path, format, row - 1, self._end and self._end.line - 1):
            self.bytes_done = int(share * size)
            table = path.conformed(table) if isinstance(path, DeltaFile) else table
            block = columnar.to_block(table, "parquet" if format == "parquet" else "arrow", self.source, row)
            if isinstance(path, DeltaFile) and len(path.deleted_rows):
                block = block.take(np.flatnonzero(~path.are_deleted(block.places - 1)))
            row += len(table)
            yield block, Place(0, row)

    def _pieces(self, stream: ByteStream, head: bytes) -> Iterator[tuple[bytes, Ending]]:
        data: bytes | None = head
        while data != b"" and not stream.is_at_end:
            self.bytes_done = stream.position
            yield data or b"", "more" if data else "quiet"
            data = stream.read(QUIET_SECONDS if data and self._text.pending else None)
        self.bytes_done = stream.position
        yield data or b"", "end"

    def _read_text(
        self, pieces: Iterator[tuple[bytes, Ending]], options: Options, stream: ByteStream | None
    ) -> Iterator[Step]:
        text, reader = self._text, TextReader(options, self._rejects, self, is_live=False)
        is_empty = not self._start.offset
        for data, ending in pieces:
            is_new = text.layout is None
            reader.add(text, data, ending)
            if text.layout is None:
                continue
            if is_new and stream:
                width = len(text.layout.columns) or text.pending.count(b'":', 0, text.pending.find(b"\n") + 1)
                stream.block_bytes = block_bytes(width)
                has_lines = not (text.layout.document or text.layout.format == "log")
                self.can_seek = stream.is_plain_file and text.encoding == "utf-8" and has_lines
            if stream and text.layout.format == "log":
                stream.block_bytes = log_block_bytes(text.offset)
            if text.offset < self._start.offset:
                self._skip(stream if stream and stream.is_plain_file and text.encoding == "utf-8" else None)
            if self._end and text.offset + len(text.pending) >= self._end.offset:
                text.pending, ending = text.pending[: self._end.offset - text.offset], "end"
            # The place is known only after the last block.
            for block, following in itertools.pairwise(itertools.chain(reader.blocks(text, ending), [None])):
                assert block is not None
                is_empty = False
                yield block, Place(text.offset, text.line) if following is None else None
            if ending == "end":
                break
        if is_empty and text.layout:
            table = pa.table({column.name: pa.array([], pa.string()) for column in text.layout.columns})
            yield Block(table, table, text.layout.format, same_source(self.source, 0), np.empty(0, np.int64)), None

    def _skip(self, seekable: ByteStream | None) -> None:
        """Move towards the start. Compressed and recoded text must be read to get there."""
        text = self._text
        behind = self._start.offset - text.offset
        if seekable and behind > len(text.pending):
            seekable.skip(behind - len(text.pending))
        text.offset += behind if seekable else min(behind, len(text.pending))
        text.pending, text.line = text.pending[behind:], self._start.line
