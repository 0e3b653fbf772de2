"""A place in a file that only grows, to which it can be cut back after a crash."""

import os
from pathlib import Path
from typing import Any

from oddflow.connectors.storage.identity import TAIL_BYTES, checksum

type Position = dict[str, Any]
"""How far a reader or writer has come, as plain JSON values."""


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
    return checksum(path, max(end - TAIL_BYTES, 0), end)
