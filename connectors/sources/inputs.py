"""Files, globs, folders and stdin, as one series of blocks."""

import os
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from oddflow.connectors.block import Block, concatenate
from oddflow.connectors.formats.layout import FORMATS, Layout
from oddflow.connectors.limits import BLOCK_BYTES
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sources.reader import FileReader, Place, source_name
from oddflow.connectors.sources.small_files import read_together, run_length
from oddflow.connectors.storage.listing import files_of, is_among, size_of
from oddflow.connectors.storage.locations import Location
from oddflow.connectors.storage.marks import Position
from oddflow.core.errors import OddflowError, UsageError

_MOST_JOINED = 256
_KINDS_SHOWN = 5


class Inputs:
    def __init__(
        self,
        paths: Sequence[str | Location],
        *,
        format: str | None,
        chunk_rows: int | None,
        rejects: Rejects,
        resume: Position | None = None,
    ) -> None:
        """`resume` is the position of a block from an earlier run. It also rewinds the rejects."""
        if format is not None and format not in FORMATS:
            raise UsageError(f"unknown input format {format!r}; choose from {', '.join(FORMATS)}")
        if chunk_rows is not None and chunk_rows < 1:
            raise UsageError("--chunk-rows must be at least 1")
        self.files = [file for path in paths for file in (files_of(path) if isinstance(path, str) else [path])]
        if rejects.target and is_among(rejects.target, self.files):
            raise UsageError(f"the file for rejected records, {rejects.target}, is also an input")
        self._sizes = list(map(size_of, self.files))
        self.total_bytes = None if None in self._sizes else sum(size or 0 for size in self._sizes)
        self.bytes_done = 0
        self._format = format
        self._chunk_rows = chunk_rows
        self._rejects = rejects
        self.kinds = Counter[str]()
        self._known: dict[bytes, Layout] = {}
        self._first_file = 0
        self._start: Place | None = None
        self._listings = _listings(self.files, self._sizes)
        if resume:
            self._resume(resume)

    def __iter__(self) -> Iterator[Block]:
        for block in self._read():
            if self._chunk_rows is None or len(block) <= self._chunk_rows:
                yield block
            else:
                yield from (block.slice(start, self._chunk_rows) for start in range(0, len(block), self._chunk_rows))

    def describe(self) -> list[str]:
        if len(self.files) == 1:
            return list(self.kinds)
        lines = [f"{count:,} file{'s' * (count > 1)}: {kind}" for kind, count in self.kinds.most_common()]
        return lines[:_KINDS_SHOWN] + ["and files of other layouts"] * (len(lines) > _KINDS_SHOWN)

    def _resume(self, position: Position) -> None:
        index = position["file"]
        if self._listings[index : index + 1] != [position["listing"]]:
            raise OddflowError(
                f"cannot resume: the state was saved in {position['source']}, "
                "and the inputs up to there no longer have the same names and sizes"
            )
        self._first_file, self._start = index, Place(*position["place"])
        self.kinds.update(position["kinds"])
        self._known = msgspec.json.decode(position["known"], type=dict[bytes, Layout])
        self.bytes_done = sum(size or 0 for size in self._sizes[:index])
        self._rejects.resume(position["rejects"])

    def _placed(self, block: Block, index: int, place: Place | None) -> Block:
        if place is None or self.total_bytes is None:
            return block
        position = {
            "file": index,
            "source": source_name(self.files[index]),
            "listing": self._listings[index],
            "place": list(place),
            "kinds": dict(self.kinds),
            "known": msgspec.json.encode(self._known).decode(),
            "rejects": self._rejects.position(),
        }
        return replace(block, position=position)

    def _read(self) -> Iterator[Block]:
        """Small files share blocks, since every block costs the model and the sink a fixed amount."""
        held: list[Block] = []
        held_bytes, found = 0, self._start is not None
        for block in self._read_files():
            found = True
            if held and not block.is_like(held[0]):
                yield concatenate(held)
                held, held_bytes = [], 0
            held.append(block)
            held_bytes += block.fields.get_total_buffer_size()
            if self.total_bytes is None or held_bytes > BLOCK_BYTES // 2 or len(held) == _MOST_JOINED:
                yield concatenate(held)
                held, held_bytes = [], 0
        if held:
            yield concatenate(held)
        if not found:
            raise self.emptiness()

    def emptiness(self) -> OddflowError:
        return OddflowError(f"{source_name(self.files[0]) if len(self.files) == 1 else 'every input'} is empty")

    def _read_files(self) -> Iterator[Block]:
        yield from self._read_file(self._first_file)
        first = self._first_file + 1
        while first < len(self.files):
            run = range(first, first + max(run_length(self._sizes, first), 1))
            if together := len(run) > 1 and read_together(self.files[first : run.stop], self._format, self._known):
                block, place, kind = together
                self.bytes_done += sum(self._sizes[index] or 0 for index in run)
                self.kinds[kind] += len(run) - 1
                yield self._placed(block, run[-1], place)
                self.kinds[kind] += 1
            else:
                for index in run:
                    yield from self._read_file(index)
            first = run.stop

    def _read_file(self, index: int) -> Iterator[Block]:
        start = self._start if index == self._first_file else None
        reader = FileReader(self.files[index], self._format, self._rejects, self._known, start)
        before, empty = self.bytes_done, start is None
        try:
            for block, place in reader:
                self.bytes_done, empty = before + reader.bytes_done, False
                yield self._placed(block, index, place)
        finally:
            self.kinds["empty" if empty else ", ".join(reader.notes)] += 1
        self.bytes_done = before + (self._sizes[index] or reader.bytes_done)


def _listings(files: Sequence[Location], sizes: Sequence[int | None]) -> list[int]:
    """For each file, a checksum of the names and sizes up to it. Folders are left out, so the data may move."""
    checks = [0]
    for file, size in zip(files, sizes, strict=True):
        checks.append(zlib.crc32(os.fsencode(f"{file.name}/{size}"), checks[-1]))
    return checks[1:]
