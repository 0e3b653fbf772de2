"""The folder of `--state`: numbered checkpoints, of which the last two are kept, and the journal after each."""

import fcntl
import os
import re
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path
from time import monotonic
from typing import Self

from oddflow.connectors.storage.destination import explained
from oddflow.connectors.storage.marks import sync
from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.log import log
from oddflow.state.archive import DamagedArchiveError, read_archive, write_archive
from oddflow.state.stateful import State

_SUFFIXES = {"checkpoint": ".npz", "journal": ".bin"}
_KIND = "state"


class Store:
    """Holds the folder's lock, which the system releases however the process ends."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder).expanduser()
        self.number = -1
        """Of the checkpoint that was last loaded or saved."""
        self.saved_at = monotonic()
        self.saving_seconds = 0.0
        self._saver = ThreadPoolExecutor(1, "oddflow-checkpoint")
        self._saving: Future[None] | None = None
        if "://" in folder:
            raise UsageError("--state takes a local folder")
        with self.explained():
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            self._lock = os.open(self.folder / "lock", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise OddflowError(f"the state in {self.folder} is in use by another process") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._saver.shutdown()
        os.close(self._lock)

    def explained(self) -> AbstractContextManager[None]:
        return explained(f"the state in {self.folder}")

    def path(self, kind: str, number: int) -> Path:
        return self.folder / f"{kind}-{number:08}{_SUFFIXES[kind]}"

    def numbers(self, kind: str) -> list[int]:
        found = (re.fullmatch(rf"{kind}-([0-9]{{8,}})\{_SUFFIXES[kind]}", path.name) for path in self.folder.iterdir())
        return sorted(int(each[1]) for each in found if each)

    def load(self) -> State | None:
        """Return the newest checkpoint that is whole, or None if nothing was ever saved here."""
        damaged = []
        for number in reversed(self.numbers("checkpoint")):
            path = self.path("checkpoint", number)
            try:
                with path.open("rb") as file:
                    state = read_archive(file, _KIND, str(path))
            except DamagedArchiveError:
                damaged.append(path)
                continue
            for each in damaged:
                log.warning(f"{each} is damaged; going on from the checkpoint before it")
            self.number = number
            return state
        if damaged or self.numbers("journal") or os.fstat(self._lock).st_size:
            cause = "every checkpoint is damaged" if damaged else "its checkpoints are missing"
            raise OddflowError(f"cannot resume from {self.folder}: {cause}; remove the folder to start over")
        return None

    def save(self, number: int, state: State, before: Callable[[], object] = lambda: None) -> Future[None]:
        """Save on another thread, once `before` has made durable whatever the state refers to."""
        self.wait()
        self._saving = self._saver.submit(self._save, number, state, before)
        return self._saving

    def wait(self) -> None:
        """Raise what the latest `save` raised."""
        if self._saving:
            self._saving.result()

    def remove(self, is_unwanted: Callable[[int], bool]) -> None:
        for kind in _SUFFIXES:
            for number in filter(is_unwanted, self.numbers(kind)):
                self.path(kind, number).unlink(missing_ok=True)

    def _save(self, number: int, state: State, before: Callable[[], object]) -> None:
        before()
        draft, began = self.folder / "checkpoint.draft", monotonic()
        with self.explained():
            try:
                with open(draft, "wb", opener=private) as file:
                    write_archive(file, _KIND, state)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(self.path("checkpoint", number))
            finally:
                draft.unlink(missing_ok=True)
            sync(self.path("checkpoint", number))
            os.ftruncate(self._lock, 1)  # From now on, a folder without checkpoints is not a new one.
            self.remove(lambda other: other < self.number)
        self.number, self.saved_at, self.saving_seconds = number, monotonic(), monotonic() - began


def private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
