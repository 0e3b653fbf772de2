"""A place in a file that only grows, to which it can be cut back after a crash."""

import os
import zlib
from pathlib import Path
from typing import Any

type Position = dict[str, Any]
"""How far a reader or writer has come, as plain JSON values."""

_CHECKED_BYTES = 4096


def mark_end(path: Path, size: int | None = None) -> Position:
    size = _size(path) if size is None else size
    return {"size": size, "check": _check(path, size)}


def has_mark(path: Path, mark: Position) -> bool:
    """Whether this is still the file that was marked."""
    return path.is_file() and _size(path) >= mark["size"] and mark["check"] == _check(path, mark["size"])


def rewind(path: Path, mark: Position) -> bool:
    """Drop what was written after the mark. Another file is left alone."""
    if found := has_mark(path, mark):
        os.truncate(path, mark["size"])
    return found


def sync(path: Path) -> None:
    """Wait until a file and its name are on the disk."""
    for each in (path, path.parent) if path.is_file() else ():
        descriptor = os.open(each, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


def _check(path: Path, end: int) -> int:
    if not end:
        return 0
    with path.open("rb") as file:
        return zlib.crc32(file.read(end - file.seek(max(end - _CHECKED_BYTES, 0))))
