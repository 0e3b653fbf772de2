"""Keeps the records that could not be read, so that none is lost in silence."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import BinaryIO, Self

import msgspec

from oddflow.connectors.storage.destination import explained, is_stream, target_of
from oddflow.connectors.storage.locations import Location, Remote, locate, open_file
from oddflow.connectors.storage.marks import Position, mark_end, rewind, sync
from oddflow.core.errors import OddflowError

_PLACES_SHOWN = 3
_SUFFIX = ".rejected.jsonl"
_OPENING = b'{"file":'


class Rejects:
    """Writes each rejected record, whole, to a JSON Lines file that is made only when needed."""

    def __init__(self, target: Location | None) -> None:
        self.target = target
        self.path = target if isinstance(target, Path) else None
        """The file on this machine: a temporary one, if the target is none or a URL."""
        self.count = 0
        self._file: BinaryIO | None = None
        self._first: list[str] = []
        self._appends = False
        self._position: Position | None = None

    @classmethod
    def beside(cls, output: str | None, chosen: str | None) -> Self:
        """At the place that was chosen, or else next to the output."""
        if chosen:
            return cls(locate(chosen))
        target = target_of(output)
        if target is None or is_stream(target) or not target.name:
            return cls(None)
        return cls(target.with_name(target.name + _SUFFIX))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._file:
            self._file.close()
        if failure is None and self.count and self.path and isinstance(self.target, Remote):
            with explained(str(self.target)):
                self.target.upload(self.path)
            if not self._appends:
                self.path.unlink()
        elif failure is None and not (self._file or self._appends):
            self._remove_stale()

    def add(self, source: str, line: int, cause: str, record: str) -> None:
        entry = msgspec.json.encode({"file": source, "line": line, "cause": cause, "record": record}) + b"\n"
        try:
            self._file = self._file or self._open()
            while entry:
                entry = entry[self._file.write(entry) :]
        except OSError as error:
            raise OddflowError(f"cannot keep rejected records in {self.path}: {error.strerror}") from error
        self.count += 1
        self._position = None
        if self.count <= _PLACES_SHOWN:
            self._first.append(f"{source}:{line}: {cause}")

    def position(self) -> Position:
        """Costs nothing unless a record was rejected since the last call."""
        if self._position is None:
            kept = self.path if self._file or self._appends else None
            mark = mark_end(kept) | {"path": str(kept)} if kept else {"size": 0, "check": 0}
            self._position = mark | {"count": self.count, "first": list(self._first)}
        return self._position

    def resume(self, position: Position | None) -> None:
        """Forget the records that were rejected after a position. Without one, add to what the file holds."""
        self._appends, self._position = True, None
        if position:
            self.count, self._first = position["count"], list(position["first"])
            if self.path is None and position["size"] and position["path"].endswith(_SUFFIX):
                self.path = Path(position["path"])
            if self.path and position["size"]:
                rewind(self.path, position)
            else:
                self._remove_stale()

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

    def _open(self) -> BinaryIO:
        if self.path:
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
                    self.target.unlink()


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
