"""Destinations that can go back to a checkpoint, so that a restart neither loses nor repeats a record."""

import contextlib
import re
from pathlib import Path

from oddflow.connectors.storage.destination import Destination
from oddflow.connectors.storage.locations import Location
from oddflow.connectors.storage.locks import hidden_prefix, locked
from oddflow.connectors.storage.marks import Position, mark_end, rewind, sync
from oddflow.core.errors import OddflowError


class KeptDrafts(Destination):
    """Numbered drafts that outlive the process until one of them is published. Only the last one ever grows."""

    def __init__(self, path: Location, resume: Position | None, spool: Path | None) -> None:
        """The drafts lie beside a local file, and in the folder `spool` for any other."""
        super().__init__(path)
        self._folder = self._path.parent if self._path else spool or Path()
        self._prefix = f"{hidden_prefix(path.name)}-"
        self._synced = 0
        self.published = False
        for _ in range(resume["drafts"] if resume else 0):
            self.drafts.append(self._next_draft())
        if resume and self.drafts:
            self.published = resume["final"] and not self.drafts[-1].exists() and path.is_file()
            if not (self.published or (all(map(Path.exists, self.drafts)) and rewind(self.drafts[-1], resume))):
                last = self.drafts[-1]
                self.close()
                raise OddflowError(f"cannot resume {self.name}: its unfinished part, {last}, is gone or has changed")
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


def part_name(number: int, suffix: str) -> str:
    return f"part-{number:06d}{suffix}"


def is_draft(file: Location) -> bool:
    return file.name.startswith(".oddflow-") and file.suffix == ".part"


class PartFolder:
    """A folder of numbered files, each of which appears only when it is whole. A local one is locked until `close`."""

    def __init__(self, folder: Location, suffix: str) -> None:
        self._folder, self._suffix = folder, suffix
        self._unsynced: list[Path] = []
        with contextlib.ExitStack() as lock:
            if isinstance(folder, Path):
                lock.enter_context(locked(folder, lambda: folder.mkdir(exist_ok=True)))
            else:
                folder.mkdir(exist_ok=True)
            numbered, files = re.compile(rf"part-(\d+){re.escape(suffix)}"), list[Location](folder.iterdir())
            for stray in filter(is_draft, files):
                stray.unlink()
            self.close = lock.pop_all().close
        self.found = {int(found[1]): file for file in files if (found := numbered.fullmatch(file.name))}
        """The parts that were there at the start."""
        self.count = max(self.found, default=-1) + 1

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
