"""An open file's bytes by offset, and the checksums that recognise them under another name or compressed."""

import contextlib
import lzma
import os
import zlib
from pathlib import Path

import msgspec
import pyarrow as pa

from oddflow.connectors.limits import BLOCK_BYTES
from oddflow.connectors.storage.streams import MAGIC_BYTES, ByteStream

HEAD_BYTES = 1 << 16
_TAIL_BYTES = 4096
_HEAD_STEPS = [1 << power for power in range(4, 17)]

UNREADABLE = (OSError, EOFError, lzma.LZMAError, pa.ArrowException)


class Progress(msgspec.Struct, frozen=True):
    """How far a file was read. Inodes are reused and first lines repeat, so only the content tells which file."""

    offset: int = 0
    heads: list[int] = []
    """Checksums of the first 16, 32, 64... bytes, which recognise a copy that is shorter than what was read."""
    tail: int = 0
    """Checksum of the bytes before the offset."""


class Content:
    """Decompressed, and without the leading NULs that appear when a file is truncated under a careless writer."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb", buffering=0)
        self._stream: ByteStream | None = None
        self._buffer, self._buffer_start = b"", 0
        self._hole: int | None = None
        self._examined = False

    def close(self) -> None:
        self._stream = None
        self._file.close()

    def status(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    @property
    def is_compressed(self) -> bool:
        if not self._examined and os.pread(self._file.fileno(), 2, 0)[1:]:
            stream, self._examined = self._new_stream(), True
            self._stream = stream if stream.compression else None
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
        start = 0 if progress.offset < HEAD_BYTES else progress.offset - _TAIL_BYTES
        known = progress.offset - start
        data = self.read(start, known + count)
        if len(data) < known or _tail(data[:known]) != progress.tail:
            return None
        return data[known:], Progress(start + len(data), progress.heads if start else _heads(data), _tail(data))

    def progress_at(self, offset: int) -> Progress:
        start = max(0, offset - _TAIL_BYTES)
        return Progress(offset, _heads(self.read(0, min(offset, HEAD_BYTES))), _tail(self.read(start, offset - start)))

    def begins_like(self, progress: Progress) -> bool:
        """Whether the beginning is the same, as far as both reach."""
        head = self.read(0, min(progress.offset, HEAD_BYTES))
        if len(head) == progress.offset:
            return _heads(head) == progress.heads and _tail(head) == progress.tail
        heads = _heads(head)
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
        if start < self._buffer_start or self._stream is None:
            self._stream, self._buffer, self._buffer_start = self._new_stream(), b"", 0
        while self._buffer_start + len(self._buffer) < start + count and (more := self._stream.read()):
            dropped = max(0, min(len(self._buffer), start - BLOCK_BYTES - self._buffer_start))
            self._buffer, self._buffer_start = self._buffer[dropped:] + more, self._buffer_start + dropped
        return self._buffer[start - self._buffer_start :][:count]

    def _new_stream(self) -> ByteStream:
        own = os.fdopen(os.dup(self._file.fileno()), "rb", buffering=0)
        own.seek(0)
        return ByteStream(pa.PythonFile(own, "r"), os.pread(own.fileno(), MAGIC_BYTES, 0))


def _heads(head: bytes) -> list[int]:
    return [zlib.crc32(head[:size]) for size in _HEAD_STEPS if size <= len(head)]


def _tail(data: bytes) -> int:
    return zlib.crc32(data[-_TAIL_BYTES:])
