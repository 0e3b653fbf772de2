"""Bytes from a file or a pipe, decompressed, in pieces of bounded size."""

import contextlib
import fcntl
import io
import lzma
import os
import re
import select
import sys
import time
from collections.abc import Iterator
from compression import zstd
from pathlib import Path
from typing import Any

import pyarrow as pa
from isal import igzip, isal_zlib

from oddflow.connectors.limits import LOG_BLOCK_BYTES, REQUEST_BYTES
from oddflow.connectors.storage.locations import Location, Remote, open_file

STDIN = Path("-")
COMPRESSED_SUFFIXES = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd", ".xz": "xz", ".lz4": "lz4"}
MAGIC_BYTES = 10
_COMPRESSION = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d(?:1AY|\x17rE))|(?P<zstd>\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18)"
    rb"|(?P<xz>\xfd7zXZ)|(?P<lz4>\x04\x22\x4d\x18)"
)
_GATHER_SECONDS = 0.02
_LONGEST_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}  # That of `zstd --long=31`.

UNREADABLE: tuple[Any, ...] = (
    OSError,
    EOFError,
    UnicodeError,
    lzma.LZMAError,
    zstd.ZstdError,
    isal_zlib.error,
    pa.ArrowException,
)


class _Pipe(io.RawIOBase):
    """Reads a descriptor with no buffer lock, so the process can end while a thread waits here."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._ahead = b""
        self._count = 0
        self._ended = False  # A terminal says so only once.
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)
        with contextlib.suppress(OSError, AttributeError):  # Fewer, larger reads where the system allows it.
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, 1 << 20)

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._count

    def ready(self, seconds: float | None) -> bool:
        return bool(self._ahead or self._ended or self._poll.poll(None if seconds is None else seconds * 1000))

    def peek(self, size: int) -> bytes:
        head = b""
        while len(head) < size and b"\n" not in head and (more := self.read(size)):
            head += more
        self._ahead = head
        return head

    def read(self, size: int = -1) -> bytes:
        if self._ahead:
            data, self._ahead = self._ahead[:size], self._ahead[size:]
            return data
        data = b"" if self._ended or not self.ready(None) else os.read(self._descriptor, size)
        self._ended = not data
        self._count += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def gather(self, size: int) -> bytes:
        """What arrives within a moment, so that a fast pipe gives large blocks and a slow one prompt ones."""
        pieces = [self.read(size)]
        deadline = time.monotonic() + _GATHER_SECONDS
        while pieces[-1] and (size := size - len(pieces[-1])) > 0:
            left = deadline - time.monotonic()
            if left <= 0 or not self.ready(left):
                break
            pieces.append(self.read(size))
        return b"".join(pieces)


def compression_of(magic: bytes) -> str | None:
    return found.lastgroup if (found := _COMPRESSION.match(magic)) else None


def _decompressed(raw: Any, compression: str) -> Any:
    if compression == "gzip":
        return igzip.IGzipFile(fileobj=raw, mode="rb")  # type: ignore[no-untyped-call]
    if compression == "zstd":
        return zstd.ZstdFile(raw, options=_LONGEST_WINDOW)
    return lzma.LZMAFile(raw) if compression == "xz" else pa.CompressedInputStream(raw, compression)


class ByteStream:
    def __init__(self, raw: _Pipe | pa.NativeFile, magic: bytes) -> None:
        self._raw = raw
        self.compression = compression_of(magic)
        self.is_plain_file = not self.compression and not isinstance(raw, _Pipe)
        self.block_bytes = LOG_BLOCK_BYTES
        self._reader = _decompressed(raw, self.compression) if self.compression else raw

    @property
    def position(self) -> int:
        """Bytes taken from the source, before decompression."""
        return int(self._raw.tell())

    @property
    def is_at_end(self) -> bool:
        """Known only of a plain file."""
        return self.is_plain_file and self.position >= self._raw.size()  # type: ignore[union-attr]

    def close(self) -> None:
        self._raw.close()

    def skip(self, size: int) -> None:
        """Only in a plain file."""
        self._raw.seek(size, os.SEEK_CUR)

    def read(self, patience: float | None = None) -> bytes | None:
        """The next bytes: empty at the end, None if a pipe stays quiet for `patience` seconds."""
        if isinstance(self._raw, _Pipe) and not self.compression:
            return self._raw.gather(self.block_bytes) if self._raw.ready(patience) else None
        if self.is_plain_file:  # Asking for more than is left would allocate it, for each small file.
            return self._reader.read(min(self.block_bytes, max(self._raw.size() - self.position, 4096)))  # type: ignore[union-attr]
        return self._reader.read(self.block_bytes)


@contextlib.contextmanager
def open_bytes(path: Location) -> Iterator[ByteStream]:
    if path == STDIN:
        pipe = _Pipe(sys.stdin.fileno())
        yield ByteStream(pipe, pipe.peek(MAGIC_BYTES))
    elif isinstance(path, Remote) or path.is_file():
        with open_file(path) as file:
            if isinstance(path, Remote):  # Each read is a request, and decompression reads little at a time.
                file = pa.PythonFile(io.BufferedReader(file, REQUEST_BYTES), "r")
            magic = file.read(MAGIC_BYTES)
            file.seek(0)
            yield ByteStream(file, magic)
    else:
        with path.open("rb", buffering=0) as file:
            pipe = _Pipe(file.fileno())
            yield ByteStream(pipe, pipe.peek(MAGIC_BYTES))
