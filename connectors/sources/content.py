"""An open file's bytes by offset, and how to recognise them under another name or compressed."""

import contextlib
import os
from pathlib import Path

import pyarrow as pa

from oddflow.connectors.limits import BLOCK_BYTES
from oddflow.connectors.storage.identity import HEAD_BYTES, TAIL_BYTES, Progress, head_checksums, tail_checksum
from oddflow.connectors.storage.streams import MAGIC_BYTES, ByteStream, compression_of


class Content:
    """Decompressed, and without the leading NULs that appear when a file is truncated under a careless writer."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb", buffering=0)
        self._stream: ByteStream | None = None
        self._buffer, self._buffer_start = b"", 0
        self._hole: int | None = None
        self._examined = False

    def close(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream = None
        self._file.close()

    def status(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    @property
    def is_compressed(self) -> bool:
        if not self._examined and len(magic := os.pread(self._file.fileno(), MAGIC_BYTES, 0)) > 1:
            self._examined = True
            if compression_of(magic):
                self._rewind()
        return self._stream is not None

    def size(self, status: os.stat_result) -> int:
        """Of a file that is not compressed."""
        hole = self._find_hole()
        return 0 if hole is None else status.st_size - hole

    def read(self, start: int, count: int) -> bytes:
        hole = self._find_hole()
        return b"" if hole is None else self._read(hole + start, count)

    def after(self, progress: Progress, count: int) -> tuple[bytes, Progress] | None:
        """The next bytes, or None if those before them are no longer what was read. One read gives both."""
        start = 0 if progress.offset < HEAD_BYTES else progress.offset - TAIL_BYTES
        known = progress.offset - start
        data = self.read(start, known + count)
        if len(data) < known or tail_checksum(data[:known]) != progress.tail:
            return None
        return data[known:], Progress(
            start + len(data), progress.heads if start else head_checksums(data), tail_checksum(data)
        )

    def progress_at(self, offset: int) -> Progress:
        start = max(0, offset - TAIL_BYTES)
        return Progress(
            offset,
            head_checksums(self.read(0, min(offset, HEAD_BYTES))),
            tail_checksum(self.read(start, offset - start)),
        )

    def begins_like(self, progress: Progress) -> bool:
        """Whether the beginning is the same, as far as both reach."""
        head = self.read(0, min(progress.offset, HEAD_BYTES))
        if len(head) == progress.offset:
            return head_checksums(head) == progress.heads and tail_checksum(head) == progress.tail
        heads = head_checksums(head)
        return bool(heads) and heads == progress.heads[: len(heads)]

    def holds(self, progress: Progress) -> bool:
        return self.begins_like(progress) and self.after(progress, 0) is not None

    def is_copy_of(self, original: Content) -> bool:
        """Whether this is the other file's beginning, or all of it."""
        size = len(self.read(0, HEAD_BYTES)) if self.is_compressed else self.size(self.status())
        return original.holds(self.progress_at(size))

    def _find_hole(self) -> int | None:
        """None until the file has a byte that is not NUL."""
        start = 0
        while self._hole is None and (data := self._read(start, HEAD_BYTES)):
            if rest := data.lstrip(b"\0"):
                self._hole = start + len(data) - len(rest)
            start += len(data)
            if not rest and not self.is_compressed:
                with contextlib.suppress(OSError):
                    start = os.lseek(self._file.fileno(), start, os.SEEK_DATA)
        return self._hole

    def _read(self, start: int, count: int) -> bytes:
        if not self.is_compressed:
            return os.pread(self._file.fileno(), count, start)
        if start < self._buffer_start:
            self._rewind()
        assert self._stream
        while self._buffer_start + len(self._buffer) < start + count and (more := self._stream.read()):
            dropped = max(0, min(len(self._buffer), start - BLOCK_BYTES - self._buffer_start))
            self._buffer, self._buffer_start = self._buffer[dropped:] + more, self._buffer_start + dropped
        return self._buffer[start - self._buffer_start :][:count]

    def _rewind(self) -> None:
        if self._stream:
            self._stream.close()
        own = os.fdopen(os.dup(self._file.fileno()), "rb", buffering=0)
        own.seek(0)
        self._stream = ByteStream(pa.PythonFile(own, "r"), os.pread(own.fileno(), MAGIC_BYTES, 0))
        self._buffer, self._buffer_start = b"", 0
