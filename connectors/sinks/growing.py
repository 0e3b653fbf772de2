"""A file that others read, and may append to, while records are added to it."""

import io
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from oddflow.connectors.sinks.written import FIRST_VERDICT, SEPARATORS, AlreadyWritten, is_whole, read_rows
from oddflow.connectors.sources.rotation import original_of
from oddflow.connectors.storage.destination import Destination, Writer, compressed
from oddflow.connectors.storage.locations import open_file
from oddflow.connectors.storage.marks import Position, has_mark, mark_end, sync
from oddflow.connectors.storage.streams import COMPRESSED_SUFFIXES, MAGIC_BYTES, UNREADABLE, ByteStream
from oddflow.core.log import log


class GrowingFile(Destination):
    """Nothing that it holds is written twice, and nothing is removed but a record of ours that a crash cut short.

    After a restart the same bytes usually come again, and are only compared. From the first difference on, records
    are looked up among those that follow in the file.
    """

    def __init__(self, path: Path, format: str, resume: Position | None) -> None:
        super().__init__(path, in_place=True)
        self.path, self._format = path, format
        self._file = cast(io.FileIO, self.stream)
        self._size = self._end()
        """Falls only if someone else empties the file."""
        self.header = self._header_of(path)
        self._written = AlreadyWritten(resume.get("written", ()) if resume else ())
        self._compared: int | None = None
        """How far the file is known to hold what came again, while more follows in it."""
        self._unfinished: int | None = None
        """Where a last record without its line end begins."""
        if resume and "size" in resume:
            self._resume(resume)

    def open(self, draft: Path | None) -> Writer:
        return Writer(cast(Any, self), None, owned=False)

    def write(self, data: memoryview) -> int:
        """Takes whole records."""
        if self._compared is not None and not self._written:
            packed = memoryview(compressed(data, self.compression))
            there = os.pread(self._file.fileno(), len(packed), self._compared)
            if packed[: len(there)].tobytes() == there:
                self._append(packed[len(there) :])
                self._compared = self._compared + len(there) if self._compared + len(packed) < self._end() else None
                return len(data)
        new: bytes | memoryview = data
        is_header = self._format in SEPARATORS and not self.header
        if (written := self.already_written()) and not is_header:
            rows = read_rows(io.BytesIO(data), self._format, self.header)
            new = b"".join(line for line, row in rows if written.is_new(row))
        if new:
            self._end_last_line(new)
            self._append(compressed(new, self.compression))
        return len(data)

    def flush(self) -> None:
        """Nothing is buffered."""

    def already_written(self) -> AlreadyWritten:
        if (start := self._compared) is not None:
            self._compared, before = None, self._written.state()
            try:
                self._note(self.path, start)
            except UNREADABLE:
                if not self.compression:
                    raise
                self._written = AlreadyWritten(before)
                self._set_aside(start)
        return self._written

    def catch_up(self) -> None:
        self.already_written()
        self._written = AlreadyWritten()

    def is_rotated(self) -> bool:
        """Whether the file was renamed, removed or emptied."""
        status = os.fstat(self._file.fileno())
        return status.st_size < self._size or not self.path.exists() or not os.path.samestat(status, self.path.stat())

    def successor(self) -> GrowingFile:
        """The file that has taken this one's name, once this one is closed."""
        return GrowingFile(self.path, self._format, {"written": self._written.state()})

    def checkpoint(self) -> Position:
        end = next(place for place in (self._compared, self._unfinished, self._end()) if place is not None)
        position = mark_end(self.path, end) | {"modified": os.fstat(self._file.fileno()).st_mtime_ns}
        return position | {"written": self._written.state(), "has_more": bool(self._written) or end < self._end()}

    def sync(self) -> None:
        sync(self.path)

    def _resume(self, mark: Position) -> None:
        start = mark["size"] if has_mark(self.path, mark) else 0
        if not start:  # It may have been rotated since, and more than once.
            since = mark.get("modified", float("inf"))
            generations = (path for path in self.path.parent.glob("*") if original_of(path) == self.path)
            later = sorted((time, path) for path in generations if (time := path.stat().st_mtime_ns) > since)
            for number, (_, path) in enumerate(later):
                try:
                    self._note(path, 0 if number else mark["size"])
                except UNREADABLE:
                    log.warning(f"cannot read {path}, so its last records may be written again")
        if not start and self.header and not self.compression:
            start = len(next(_lines(self.path, 0)))
        self._compared = start if start < self._size else None

    def _note(self, path: Path, start: int) -> None:
        def whole_rows() -> Iterator[dict[str, Any]]:
            lines = _lines(path, start, is_decompressed=not self.compression)
            for line, row in read_rows(lines, self._format, self._header_of(path)):
                if is_whole(line, self._format):
                    yield row
                elif path == self.path and not self.compression:
                    self._unfinished = self._end() - len(line)

        self._written.add(whole_rows())

    def _header_of(self, path: Path) -> list[str]:
        if self._format not in SEPARATORS:
            return []
        try:
            line, row = next(read_rows(_lines(path, 0), self._format, ()), (b"", {}))
        except UNREADABLE:
            return []
        return list(row.values()) if is_whole(line, self._format) else []

    def _end_last_line(self, new: bytes | memoryview) -> None:
        start, self._unfinished, end = self._unfinished, None, self._end()
        if start is not None and self._is_ours(os.pread(self._file.fileno(), end - start, start), bytes(new)):
            self._size = self._file.truncate(start)
        elif end and not self.compression and os.pread(self._file.fileno(), 1, end - 1) != b"\n":
            self._append(b"\n")

    def _is_ours(self, unfinished: bytes, new: bytes) -> bool:
        """Whether a last line without its end is a piece of a record like the one that comes next."""
        if self._format == "jsonl":
            return new.startswith(unfinished.partition(b":")[0])
        if FIRST_VERDICT in self.header:
            separator = SEPARATORS[self._format].encode()
            unfinished = separator.join(unfinished.split(separator)[: self.header.index(FIRST_VERDICT)])
        elif self.header and re.match(rb"(open|close)[,\t]", unfinished):
            return True
        return new.startswith(unfinished)

    def _set_aside(self, start: int) -> None:
        """Nothing that follows a broken member could be decompressed."""
        aside = self.path.with_name(f"{self.path.name}.damaged")
        with self.path.open("rb") as file, aside.open("ab") as copy:
            file.seek(start)
            shutil.copyfileobj(file, copy)
        self._size = self._file.truncate(start)
        log.warning(f"a crash damaged the end of {self.path}, which is moved to {aside} and written again")

    def _append(self, data: Any) -> None:
        Writer(self._file, None, owned=False).write(data)
        self._size += len(data)
        self.header = self.header or self._header_of(self.path)

    def _end(self) -> int:
        return os.fstat(self._file.fileno()).st_size


def _lines(path: Path, start: int, *, is_decompressed: bool = False) -> Iterator[bytes]:
    """`is_decompressed` says that `start` was noted in plain text, which a rotator may since have compressed."""
    with open_file(path) as file:
        magic = file.read(MAGIC_BYTES)
        unwanted = start if is_decompressed and path.suffix.lower() in COMPRESSED_SUFFIXES else 0
        file.seek(min(start - unwanted, file.size()))
        stream, rest = ByteStream(file, magic), b""
        while data := stream.read():
            *lines, rest = (rest + data[unwanted:]).split(b"\n")
            unwanted = max(unwanted - len(data), 0)
            yield from (line + b"\n" for line in lines)
        if rest:
            yield rest
