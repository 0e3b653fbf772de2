"""Destinations that can go back to a checkpoint, so that a restart neither loses nor repeats a record."""

import os
import re
import zlib
from pathlib import Path
from typing import IO, cast

from oddflow.connectors.storage.destination import Destination
from oddflow.connectors.storage.locations import Location
from oddflow.connectors.storage.marks import Position, has_mark, mark_end, rewind, sync
from oddflow.core.errors import OddflowError


class KeptDrafts(Destination):
    """Numbered drafts that outlive the process until one of them is published. Only the last one ever grows."""

    def __init__(self, path: Location, resume: Position | None, spool: Path | None) -> None:
        """The drafts lie beside a local file, and in the folder `spool` for any other."""
        super().__init__(path)
        self._folder = self._path.parent if self._path else spool or Path()
        self._prefix = f".oddflow-{zlib.crc32(os.fsencode(path.name)):08x}-"
        self._synced = 0
        self.published = False
        for _ in range(resume["drafts"] if resume else 0):
            self.drafts.append(self._next_draft())
        if resume and self.drafts:
            self.published = resume["final"] and not self.drafts[-1].exists() and path.is_file()
            if not (self.published or (all(map(Path.exists, self.drafts)) and rewind(self.drafts[-1], resume))):
                raise OddflowError(
                    f"cannot resume {self.name}: its unfinished part, {self.drafts[-1]}, is gone or has changed"
                )
        for stray in set(self._folder.glob(f"{self._prefix}*.part")) - set(self.drafts):
            stray.unlink()

    def publish(self, draft: Path) -> None:
        if not self.published:
            super().publish(draft)
            self.published = True

    def checkpoint(self) -> Position:
        return {"drafts": len(self.drafts)} | (mark_end(self.drafts[-1]) if self.drafts else {})

    def sync(self) -> None:
        for number, draft in list(enumerate(self.drafts))[self._synced :]:
            sync(draft)
            self._synced = number

    def close(self) -> None:
        if not self.published:
            self.drafts = []
        super().close()

    def _next_draft(self) -> Path:
        return self._folder / f"{self._prefix}{len(self.drafts)}.part"


class GrowingFile(Destination):
    """A file that others read while records are added to it.

    After a restart the same bytes usually come again. They are compared and not rewritten, so that `tail -F` sees
    each record once. The file is cut at the first difference.
    """

    def __init__(self, path: Path, resume: Position | None) -> None:
        super().__init__(path, in_place=True)
        self.path = path
        self._file = self._open_files.enter_context(path.open("a+b", buffering=0))
        self.stream = cast(IO[bytes], self)
        end = self._file.seek(0, os.SEEK_END)
        self.size: int = resume["size"] if resume and has_mark(path, resume) else end
        self._unconfirmed = end - self.size
        if self.size and not self.compression and os.pread(self._file.fileno(), 1, self.size - 1) != b"\n":
            self.write(memoryview(b"\n"))

    def write(self, data: memoryview) -> int:
        count = min(len(data), self._unconfirmed)
        if count and os.pread(self._file.fileno(), count, self.size) == data[:count].tobytes():
            self._unconfirmed -= count
        else:
            self.drop_unconfirmed()
            count = self._file.write(data)
        self.size += count
        return count

    def flush(self) -> None:
        """Nothing is buffered."""

    def drop_unconfirmed(self) -> None:
        if self._unconfirmed and not self.is_rotated():
            self._file.truncate(self.size)
        self._unconfirmed = 0

    def is_rotated(self) -> bool:
        """Whether the file was renamed, removed or emptied."""
        status = os.fstat(self._file.fileno())
        return status.st_size < self.size or not self.path.exists() or not os.path.samestat(status, self.path.stat())

    def checkpoint(self) -> Position:
        return mark_end(self.path, self.size)

    def sync(self) -> None:
        sync(self.path)


def part_name(number: int, suffix: str) -> str:
    return f"part-{number:06d}{suffix}"


def is_draft(file: Location) -> bool:
    return file.name.startswith(".oddflow-") and file.suffix == ".part"


class PartFolder:
    """A folder of numbered files, each of which appears only when it is whole."""

    def __init__(self, folder: Location, suffix: str, resume: Position | None) -> None:
        self._folder, self._suffix = folder, suffix
        self._unsynced: list[Path] = []
        folder.mkdir(exist_ok=True)
        numbered, files = re.compile(rf"part-(\d+){re.escape(suffix)}"), list[Location](folder.iterdir())
        parts = {int(found[1]): file for file in files if (found := numbered.fullmatch(file.name))}
        self.count: int = resume["parts"] if resume else max(parts, default=-1) + 1
        for stray in [*filter(is_draft, files), *(parts[number] for number in parts if number >= self.count)]:
            stray.unlink()

    @property
    def next_path(self) -> Location:
        return self._folder / part_name(self.count, self._suffix)

    def advance(self) -> None:
        if isinstance(self.next_path, Path):
            self._unsynced.append(self.next_path)
        self.count += 1

    def sync(self) -> None:
        while self._unsynced:
            sync(self._unsynced.pop())
