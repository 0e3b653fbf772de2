"""Keeps the records that could not be read, so that none is lost in silence."""

import contextlib
import json
import mmap
import os
import tempfile
import threading
from collections import Counter
from pathlib import Path
from typing import BinaryIO, Self

import msgspec

from oddflow.connectors.storage.destination import explained, is_stream, target_of
from oddflow.connectors.storage.locations import Location, Remote, locate, open_file
from oddflow.connectors.storage.locks import locked
from oddflow.connectors.storage.marks import Position, has_mark, mark_end, sync
from oddflow.core.errors import OddflowError

_NOWHERE = Path(os.devnull)
_PLACES_SHOWN = 3
_SUFFIX = ".rejected.jsonl"
_OPENING = b'{"file":'


class _Entry(msgspec.Struct, frozen=True):
    """What tells one rejected record from another. Its cause may be worded anew by an upgrade."""

    file: str
    line: int
    record: str


class Rejects:
    """Writes each rejected record, whole, to a JSON Lines file that is made only when needed."""

    _adding = threading.Lock()
    """A broker's sink rejects records on another thread than the reader. Shared, so that Dask can pickle them."""

    def __init__(self, target: Location | None, *, is_chosen: bool = False) -> None:
        """A file that `is_chosen` by the user is locked from the start, and any other when it is first changed."""
        self.target = target
        self.path = target if isinstance(target, Path) else None
        """The file on this machine: a temporary one, if the target is none or a URL."""
        self.count = 0
        self._file: BinaryIO | None = None
        self._first: list[str] = []
        self._appends = False
        self._position: Position | None = None
        self._is_chosen = is_chosen
        self._lock: contextlib.ExitStack | None = None
        self._written = Counter[_Entry]()
        """What the file holds beyond the position from which it resumed."""
        self._resumed_at: int | None = None

    @classmethod
    def unkept(cls) -> Self:
        """For a reading that another will follow."""
        return cls(_NOWHERE)

    @classmethod
    def beside(cls, output: str | None, chosen: str | None) -> Self:
        """At the place that was chosen, or else next to the output."""
        if chosen:
            return cls(locate(chosen), is_chosen=True)
        target = target_of(output)
        if target is None or is_stream(target) or not target.name:
            return cls(None)
        return cls(target.with_name(target.name + _SUFFIX))

    def __enter__(self) -> Self:
        if self._is_chosen:
            self._claim()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if self._file:
                self._file.close()
            if failure is None and self.count and self.path and isinstance(self.target, Remote):
                with explained(str(self.target)):
                    self.target.upload(self.path)
                if not self._appends:
                    self.path.unlink()
            elif failure is None and not (self._file or self._appends):
                self._remove_stale()
        finally:
            if self._lock:
                self._lock.close()

    def add(self, source: str, line: int, cause: str, record: str) -> None:
        with self._adding:
            if self._written and self._written[known := _Entry(source, line, record)]:
                self._written[known] -= 1
            elif self.path != _NOWHERE:
                self._write({"file": source, "line": line, "cause": cause, "record": record})
            self.count += 1
            self._position = None
            if self.count <= _PLACES_SHOWN:
                self._first.append(f"{source}:{line}: {cause}")

    def position(self) -> Position:
        """Costs nothing unless a record was rejected since the last call."""
        with self._adding:
            if self._position is None:
                kept = self.path if self._file or self._appends else None
                mark = mark_end(kept, self._resumed_at) | {"path": str(kept)} if kept else {"size": 0, "check": 0}
                self._position = mark | {"count": self.count, "first": list(self._first)}
            return self._position

    def resume(self, position: Position | None) -> None:
        """Add to what the file holds. Records that it gained after a position will come again, and are kept once."""
        self._appends, self._position = True, None
        if position:
            self.count, self._first = position["count"], list(position["first"])
            if self.path is None and position["size"] and position["path"].endswith(_SUFFIX):
                self.path = Path(position["path"])
            if "path" not in position:
                self._remove_stale()
            elif self.path and has_mark(self.path, position):
                self._note_written(self.path, position["size"])

    def sync(self) -> None:
        if self._file and self.path:
            sync(self.path)

    def describe(self) -> list[str]:
        if not self.count:
            return []
        return [
            f"{self.count:,} rejected, kept in {self.target or self.path}",
            *(f"  {place}" for place in self._first),
        ]

    def _note_written(self, path: Path, start: int) -> None:
        with path.open("rb") as file:
            file.seek(start)
            for line in file:
                with contextlib.suppress(ValueError):
                    self._written[msgspec.json.decode(line, type=_Entry)] += line.endswith(b"\n")
        self._resumed_at = start if self._written else None

    def _write(self, fields: dict[str, object]) -> None:
        self._resumed_at = None
        try:
            self._file = self._file or self._open()
            # Only ASCII is safe on a terminal.
            entry = (json.dumps(fields).encode() if self._file.isatty() else msgspec.json.encode(fields)) + b"\n"
            while entry:
                entry = entry[self._file.write(entry) :]
        except OSError as error:
            raise OddflowError(f"cannot keep rejected records in {self.path}: {error.strerror}") from error

    def _claim(self) -> None:
        if not self._lock and isinstance(self.target, Path) and not is_stream(self.target):
            lock = contextlib.ExitStack()
            lock.enter_context(locked(self.target))
            self._lock = lock

    def _open(self) -> BinaryIO:
        self._claim()
        if self.path:
            if self._appends and self.path.is_file() and self.path.stat().st_size:
                _end_last_line(self.path)
            return self.path.open("ab" if self._appends else "wb", buffering=0)
        descriptor, name = tempfile.mkstemp(prefix="oddflow-", suffix=_SUFFIX)
        self.path = Path(name)
        return os.fdopen(descriptor, "wb", buffering=0)

    def _remove_stale(self) -> None:
        """An earlier run's rejects would pass for this run's."""
        with contextlib.suppress(OSError):
            if self.target and self.target.is_file():
                with open_file(self.target) as file:
                    stale = file.read(len(_OPENING)) == _OPENING
                if stale:
                    self._claim()
                    self.target.unlink()


def _end_last_line(path: Path) -> None:
    """An entry that a crash cut short is removed, since it comes again. Any other line stays."""
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
        last = content[content.rfind(b"\n") + 1 :]
        end = file.seek(0, os.SEEK_END)
        if _OPENING.startswith(last[: len(_OPENING)]):
            file.truncate(end - len(last))
        else:
            file.write(b"\n")


class HeldRejects(Rejects):
    """Holds them in memory, for whoever has the file."""

    def __init__(self) -> None:
        super().__init__(None)
        self.held: list[tuple[str, int, str, str]] = []

    def add(self, source: str, line: int, cause: str, record: str) -> None:
        self.held.append((source, line, cause, record))

    def hand_to(self, rejects: Rejects) -> None:
        for entry in self.held:
            rejects.add(*entry)
