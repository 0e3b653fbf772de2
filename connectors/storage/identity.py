"""What tells one file from another: its inode while it is there, and checksums of its bytes ever after."""

import os
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import msgspec
from isal.isal_zlib import crc32

from oddflow.connectors.limits import BLOCK_BYTES
from oddflow.connectors.storage.locations import Location, Remote

type Inode = tuple[int, int]
type Stamp = tuple[int, int]
"""A size and a modification time. While they stay, the bytes are taken to stay."""

HEAD_BYTES = 1 << 16
TAIL_BYTES = 4096
_HEAD_STEPS = [1 << power for power in range(4, 17)]


def inode_of(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns


def checksum(path: Path, start: int, end: int, earlier: int = 0) -> int:
    """Of the bytes of a file from `start` to `end`, going on from the checksum of `earlier` ones."""
    if start < end:
        with path.open("rb", buffering=0) as file:
            for at in range(start, end, BLOCK_BYTES):
                earlier = crc32(os.pread(file.fileno(), min(end - at, BLOCK_BYTES), at), earlier)
    return earlier


class Progress(msgspec.Struct, frozen=True):
    """A place in a file that only grows. Inodes are reused and first lines repeat, so only the content tells which."""

    offset: int = 0
    heads: list[int] = []
    """Checksums of the first 16, 32, 64... bytes, which recognise a copy that is shorter than what was read."""
    tail: int = 0
    """Checksum of the bytes before the offset."""


def head_checksums(head: bytes) -> list[int]:
    return [crc32(head[:size]) for size in _HEAD_STEPS if size <= len(head)]


def tail_checksum(data: bytes) -> int:
    return crc32(data[-TAIL_BYTES:])


class Prefix:
    """Tells whether some inputs begin with what was read before. Folders are left out, so the data may move.

    Names and sizes must be the same. If the modification times are too, that is all; if not, every byte is compared.
    """

    def __init__(self, files: Sequence[Location], stamps: Sequence[Stamp | None], *, sums_content: bool) -> None:
        self._files, self._sizes = files, [stamp[0] if stamp else 0 for stamp in stamps]
        names = (os.fsencode(f"{file.name}/{size}") for file, size in zip(files, self._sizes, strict=True))
        self._listings = list(accumulate(names, lambda total, name: crc32(name, total), initial=0))[1:]
        self._times = [b"%d " % (stamp[1] if stamp else 0) for stamp in stamps]
        self._stamps = list(accumulate(self._times, lambda total, time: crc32(time, total), initial=0))[1:]
        self._summed = (0, 0, 0) if sums_content else None
        """A file, how many of its bytes, and the checksum of all up to there."""

    def identity(self, index: int, size: int | None = None) -> dict[str, Any]:
        """Of the files up to one, and that many of its bytes or else all. Each call must reach as far as the last."""
        size = self._sizes[index] if size is None else min(size, self._sizes[index])
        if self._summed:
            self._summed = self._sum(self._summed, index, size)
        return {"file": index, "listing": self._listings[index], "stamps": self._stamps[index], "summed": self._summed}

    def holds(self, identity: dict[str, Any]) -> bool:
        index, summed = identity["file"], identity.get("summed")
        if self._listings[index : index + 1] != [identity["listing"]]:
            return False
        if identity.get("stamps", self._stamps[index]) == self._stamps[index]:  # Version 1 kept no times.
            return True
        return summed is not None and self._sum((0, 0, 0), index, summed[1]) == tuple(summed)

    def go_on_from(self, identity: dict[str, Any]) -> None:
        if self._summed and identity.get("summed"):
            self._summed = tuple(identity["summed"])

    def _sum(self, start: tuple[int, int, int], last: int, size: int) -> tuple[int, int, int]:
        first, done, total = start
        for index in range(first, last + 1):
            file, begin = self._files[index], done if index == first else 0
            done = max(begin, size if index == last else self._sizes[index])
            if not isinstance(file, Remote):
                total = checksum(file, begin, done, total)
            elif done and not begin:  # It is not fetched twice, so it must not have been written again.
                total = crc32(self._times[index], total)
        return last, done, total
