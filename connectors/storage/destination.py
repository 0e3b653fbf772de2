"""Where output goes. A file appears under its name only when it is whole."""

import bz2
import contextlib
import lzma
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from isal import igzip

from oddflow.connectors.storage.locations import Location, Remote, cause_of, draft_name, locate, shown
from oddflow.connectors.storage.locks import locked
from oddflow.connectors.storage.marks import Position
from oddflow.connectors.storage.streams import COMPRESSED_SUFFIXES
from oddflow.core.errors import OddflowError


def write_whole(name: str, data: bytes) -> None:
    """Save a small file, so that it appears whole or not at all."""
    with explained(shown(name)), contextlib.closing(Destination(target_of(name))) as destination:
        draft = destination.new_draft()
        draft.write_bytes(data)
        destination.publish(draft)


def check_writable(name: str) -> None:
    """Fail before the work is done, and not after."""
    with explained(shown(name)):
        Destination(target_of(name)).close()


def target_of(name: str | None) -> Location | None:
    """None stands for stdout."""
    return None if name is None or name == "-" else locate(name)


@contextlib.contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn a failure to write into one line. A closed pipe is no failure, and passes."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, pa.ArrowException) as error:
        raise OddflowError(f"cannot write {name}: {cause_of(error)}") from error


def is_stream(path: Location | None) -> bool:
    """Whether this is stdout, a device or a named pipe."""
    if path is None or str(path).startswith(("/dev/std", "/dev/fd/")):
        return True
    return isinstance(path, Path) and path.exists() and not (path.is_file() or path.is_dir())


class Destination:
    """A file, which is written as a draft and then renamed or uploaded, or a stream: stdout, a device or a pipe."""

    def __init__(self, path: Location | None, *, in_place: bool = False, is_part: bool = False) -> None:
        """A local file is locked until `close`, unless it `is_part` of a folder that is locked as a whole."""
        self.name = str(path or "stdout")
        self.compression = COMPRESSED_SUFFIXES.get(path.suffix.lower()) if path else None
        self.drafts: list[Path] = []
        self._open_files = contextlib.ExitStack()
        self._path: Path | None = None
        self._remote: Remote | None = None
        self.stream: IO[bytes] | None = None
        if path is None:
            sys.stdout.flush()
            self.stream = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
        elif isinstance(path, Remote):
            path.check_reachable()
            self._remote = path
        elif is_stream(path):
            self.stream = self._open_files.enter_context(path.open("ab", buffering=0))
        elif in_place:
            self._open_files.enter_context(locked(path, lambda: path.open("a+b").close()))
            self.stream = self._open_files.enter_context(path.open("a+b", buffering=0))
        else:
            self._path = Path(os.path.realpath(path))  # A link keeps pointing at the result.
            if self._path.exists():
                self._path.open("ab").close()  # A rename would replace even a read-only file.
            tempfile.TemporaryFile(dir=self._path.parent).close()  # Fail now rather than after the warm-up.
            if not is_part:
                self._open_files.enter_context(locked(path))

    def new_draft(self) -> Path:
        """An empty hidden file, private if it is to replace a file or to be copied to a stream."""
        self.drafts.append(draft := self._next_draft())
        draft.touch(0o666 if self._path and not self._path.exists() else 0o600, exist_ok=False)
        return draft

    def open(self, draft: Path | None) -> Writer:
        """Write to a draft, or else straight to the stream, compressed as the name asks."""
        # Appending, because ext4 makes a file that was opened with truncation wait for the disk when it closes.
        file = self._open_files.enter_context(draft.open("ab", buffering=0)) if draft else self.stream
        assert file is not None
        return Writer(file, self.compression, owned=draft is not None)

    def publish(self, draft: Path) -> None:
        if self._remote:
            self._remote.upload(draft)
            return
        if self._path is None:
            assert self.stream is not None
            with draft.open("rb") as file:
                shutil.copyfileobj(file, Writer(self.stream, None, owned=False))
            return
        if self._path.exists():
            status = self._path.stat()
            with contextlib.suppress(OSError):
                os.chown(draft, status.st_uid, status.st_gid)
            shutil.copymode(self._path, draft)
        draft.replace(self._path)

    def checkpoint(self) -> Position:
        """Say where the output ends. A stream cannot go back, and says nothing."""
        return {}

    def sync(self) -> None:
        """Wait until all that precedes the last checkpoint is on the disk."""

    def close(self) -> None:
        for draft in self.drafts:
            draft.unlink(missing_ok=True)
        self._open_files.close()

    def _next_draft(self) -> Path:
        folder = self._path.parent if self._path else Path(tempfile.gettempdir())
        return folder / draft_name()


def compressed(data: Any, compression: str | None) -> Any:
    """One complete member. Each of these formats allows several in a row."""
    match compression:
        case None:
            return data
        case "gzip":
            return igzip.compress(data, mtime=0)
        case "xz":
            return lzma.compress(data, preset=1)
        case "bz2":
            return bz2.compress(data)
    return pa.compress(data, compression, asbytes=True)


class Writer:
    """Writes every byte at once, with no buffer that could be flushed after a failure."""

    def __init__(self, file: IO[bytes], compression: str | None, *, owned: bool) -> None:
        self._file = file
        self._compression = compression
        self._owned = owned
        self._waiting = bytearray()
        self.closed = False

    def write(self, data: Any) -> None:
        if self._compression:
            self._waiting += data
            if len(self._waiting) >= 1 << 20 or not self._owned:
                self._write_member()
        else:
            self._write_all(data)

    def flush(self) -> None:
        if self._waiting:
            self._write_member()

    def close(self) -> None:
        if self._compression and not self.closed:
            self._write_member()
        self.closed = True
        if self._owned:
            self._file.close()

    def _write_member(self) -> None:
        self._write_all(compressed(self._waiting, self._compression))
        self._waiting = bytearray()

    def _write_all(self, data: Any) -> None:
        view = memoryview(data)
        while view:
            view = view[self._file.write(view) :]
        self._file.flush()
