"""Everything read since a checkpoint, written down before it is scored.

A restart replays it. So the output comes out the same although several feeds were interleaved by chance, a broker may
be told at once that its messages are safe, and a file may vanish after it was read.
"""

import os
import struct
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO

from oddflow.connectors.live.source import log
from oddflow.connectors.marks import sync
from oddflow.watch.store import Store, private

_HEADER = struct.Struct("<III")
"""The size of an entry, the checksum of that size, and the checksum of the entry."""


class Journal:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._file: IO[bytes] | None = None
        self.size = 0
        self.is_suspended = False
        self._is_named = False
        """Whether the file's name, too, is on the disk."""

    def replay(self, number: int) -> Iterator[bytes | None]:
        """Yield the entries after a checkpoint, and None wherever a later checkpoint was begun."""
        while (path := self._store.path("journal", number)).exists():
            with path.open("rb") as file:
                is_whole = yield from _entries(file)
            if not is_whole or not self._store.path("journal", number + 1).exists():
                break
            number += 1
            yield None
        self._store.remove(lambda other: other > number)

    def begin(self, number: int) -> None:
        self.close()
        with self._store.explained():
            self._file = open(self._store.path("journal", number), "wb", opener=private)  # noqa: SIM115
        self.size, self.is_suspended, self._is_named = 0, False, False

    def append(self, entry: bytes) -> None:
        assert self._file
        if not self.is_suspended:
            with self._store.explained():
                self._file.write(_HEADER.pack(len(entry), _checksum_of_size(len(entry)), zlib.crc32(entry)))
                self._file.write(entry)
                self._file.flush()
            self.size += len(entry)

    def suspend(self) -> None:
        """Leave out all up to the next checkpoint. A replay ends here, and the files are read again."""
        self.append(b"")
        self.is_suspended = True

    def sync(self) -> None:
        assert self._file
        with self._store.explained():
            if self._is_named:
                os.fsync(self._file.fileno())
            else:
                sync(Path(self._file.name))
        self._is_named = True

    def close(self) -> None:
        if self._file:
            self._file.close()


def _entries(file: IO[bytes]) -> Generator[bytes, None, bool]:
    """Return whether the next journal follows on. An entry that a crash cut short was never acted on."""
    while len(header := file.read(_HEADER.size)) == _HEADER.size:
        size, size_checksum, checksum = _HEADER.unpack(header)
        is_sound = size_checksum == _checksum_of_size(size)
        entry = file.read(size) if is_sound else b""
        if is_sound and (not size or len(entry) < size):
            return False
        if not is_sound or zlib.crc32(entry) != checksum:
            log.warning(f"{file.name} is damaged: files are read again from there, but messages in its rest are lost")
            return False
        yield entry
    return not header


def _checksum_of_size(size: int) -> int:
    return zlib.crc32(size.to_bytes(4))
