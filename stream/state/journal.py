"""Everything read since a checkpoint, written down before it is scored.

A restart replays it. So the output comes out the same although several feeds were interleaved by chance, a broker may
be told at once that its messages are safe, and a file may vanish after it was read.
"""

import os
import struct
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, Literal

from oddflow.connectors.storage.marks import sync
from oddflow.core.log import log
from oddflow.state.store import Store, private

_HEADER = struct.Struct("<III")
"""The size of an entry, the checksum of that size, and the checksum of the entry."""
_CONTINUED = b""
"""The last entry of a file from which the next follows on without a gap."""
_SUSPENDED = b"\0"


class Journal:
    _file: IO[bytes]

    def __init__(self, store: Store, *, is_only_copy: bool) -> None:
        """`is_only_copy` says that some of the input cannot be read again."""
        self._store, self._is_only_copy = store, is_only_copy
        self.size = 0
        self.is_suspended = False
        self.was_whole = True
        """False once a replay has shown that more may have been read than it holds."""
        self._is_named = False
        """Whether the file's name, too, is on the disk."""

    def replay(self, number: int) -> Iterator[bytes | None]:
        """Yield the entries after a checkpoint, and None wherever a later one was begun. Writing goes on after them."""
        while True:
            self.was_whole &= self._store.path("journal", number).exists()
            self._open(number)
            has_next = self._store.path("journal", number + 1).exists()
            ending = yield from self._entries()
            if ending != "continued" or not has_next:
                break
            self.close()
            number += 1
            yield None
        self.was_whole &= ending == "continued" or self.size == os.fstat(self._file.fileno()).st_size
        if ending == "damaged" or (has_next and self._is_only_copy):
            fate = (
                "messages after that place may be lost" if self._is_only_copy else "the files are read again from there"
            )
            log.warning(f"{self._file.name} is damaged; {fate}")
        with self._store.explained():
            self._store.remove(lambda other: other > number)
            self._file.truncate(self.size)

    def begin(self, number: int) -> None:
        self.append(_CONTINUED)
        if self._is_only_copy:
            self.sync()
        self.close()
        self._open(number)

    def suspend(self) -> None:
        """Leave out all up to the next checkpoint. A replay then ends here, and the files are read again."""
        self.append(_SUSPENDED)
        self.is_suspended = True

    def append(self, entry: bytes) -> None:
        if not self.is_suspended:
            with self._store.explained():
                self._file.write(_HEADER.pack(len(entry), _checksum_of_size(len(entry)), zlib.crc32(entry)))
                self._file.write(entry)
                self._file.flush()
            self.size += _HEADER.size + len(entry)

    def sync(self) -> None:
        with self._store.explained():
            if self._is_named:
                os.fsync(self._file.fileno())
            else:
                sync(Path(self._file.name))
        self._is_named = True

    def close(self) -> None:
        self._file.close()

    def _open(self, number: int) -> None:
        with self._store.explained():
            self._file = open(self._store.path("journal", number), "a+b", opener=private)  # noqa: SIM115
        self._file.seek(0)
        self.size, self.is_suspended, self._is_named = 0, False, False

    def _entries(self) -> Generator[bytes, None, Literal["continued", "damaged", "ended"]]:
        """An entry that a crash cut short was never acted on, so it is no damage."""
        while len(header := self._file.read(_HEADER.size)) == _HEADER.size:
            size, size_checksum, checksum = _HEADER.unpack(header)
            if size_checksum != _checksum_of_size(size):
                return "damaged"
            if len(entry := self._file.read(size)) < size:
                break
            if zlib.crc32(entry) != checksum:
                return "damaged"
            if entry == _CONTINUED:
                return "continued"
            self.size = self._file.tell()
            if entry == _SUSPENDED:
                self.was_whole = False
            else:
                yield entry
        return "ended"


def _checksum_of_size(size: int) -> int:
    return zlib.crc32(size.to_bytes(4))
