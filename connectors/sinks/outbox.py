"""The events that a webhook has not accepted yet, in order. With a folder they outlive the process."""

import contextlib
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from oddflow.core.errors import OddflowError
from oddflow.core.events import Event

FILE_NAME = "outbox.sqlite"
MOST_ON_DISK, MOST_IN_MEMORY = 1_000_000, 100_000

_SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE;  -- Then the log needs no shared memory, which a network file system lacks.
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS events (number INTEGER PRIMARY KEY, event BLOB);
    CREATE TABLE IF NOT EXISTS progress AS SELECT 0 AS settled, x'' AS notes;
"""
_decode = msgspec.json.Decoder(Event).decode


class Outbox:
    """Events are numbered from 1. One is `settled` once it was accepted, refused or given up.

    A settled one is kept until a checkpoint covers it, so that it is known when a restart produces it again.
    """

    def __init__(self, folder: Path | None) -> None:
        self._path = folder and folder / FILE_NAME
        self.capacity = MOST_ON_DISK if folder else MOST_IN_MEMORY
        self._expected = Counter[tuple[object, ...]]()
        with self._explained():
            if self._path:
                self._path.touch(0o600)
            self._database = sqlite3.connect(self._path or ":memory:", check_same_thread=False)
            self._database.executescript(_SCHEMA)
            self.settled, self.notes = self._database.execute("SELECT * FROM progress").fetchone()
            self.last: int = max(
                self.settled, self._database.execute("SELECT max(number) FROM events").fetchone()[0] or 0
            )

    @property
    def waiting(self) -> int:
        return int(self.last - self.settled)

    def after(self, number: int, most: int = -1) -> list[Event]:
        with self._explained():
            rows = self._database.execute("SELECT event FROM events WHERE number > ? LIMIT ?", (number, most))
            return [_decode(event) for (event,) in rows]

    def expect_again(self, events: Sequence[Event]) -> None:
        """Each of these is left out when it is next added."""
        self._expected = Counter(map(_identity, events))

    def add(self, events: Sequence[Event]) -> None:
        rows = list(enumerate(map(msgspec.json.encode, filter(self._is_new, events)), self.last + 1))
        with self._explained(), self._database:
            self._database.executemany("INSERT INTO events VALUES (?, ?)", rows)
        self.last += len(rows)

    def settle(self, number: int, notes: bytes | None = None) -> int:
        """Settle all up to `number`, and return how many that were. `notes` is what the sender must remember."""
        count = max(number - self.settled, 0)
        self.settled, self.notes = self.settled + count, self.notes if notes is None else notes
        with self._explained(), self._database:
            self._database.execute("UPDATE progress SET settled = ?, notes = ?", (self.settled, self.notes))
        if not self._path:
            self.forget(self.settled)
        return int(count)

    def forget(self, number: int) -> None:
        """Delete the settled events up to `number`."""
        with self._explained(), self._database:
            self._database.execute("DELETE FROM events WHERE number <= ?", (min(number, self.settled),))

    def sync(self) -> None:
        with self._explained():
            self._database.execute("PRAGMA wal_checkpoint").fetchall()

    def close(self) -> None:
        with self._explained():
            self._database.close()

    def _is_new(self, event: Event) -> bool:
        if is_expected := self._expected[identity := _identity(event)]:
            self._expected[identity] -= 1
        return not is_expected

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, msgspec.DecodeError) as error:
            raise OddflowError(f"cannot use the webhook's outbox, {self._path or 'in memory'}: {error}") from error


def _identity(event: Event) -> tuple[object, ...]:
    return event.event, event.incident, event.key, event.start, event.first_record
