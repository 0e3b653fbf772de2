"""Files, globs, folders and stdin, as one series of blocks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from oddflow.connectors.block import Block, concatenate
from oddflow.connectors.formats.layout import Layout, Options
from oddflow.connectors.limits import BLOCK_BYTES, LOG_BLOCK_BYTES
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sources.reader import FileReader, Place, source_name
from oddflow.connectors.sources.small_files import read_runs
from oddflow.connectors.storage.identity import Prefix
from oddflow.connectors.storage.lakes import current_files
from oddflow.connectors.storage.listing import files_of, stamp_at
from oddflow.connectors.storage.locations import Location, locate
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
        encoding: str | None = None,
        sheet: str | None = None,
        sums_content: bool = False,
    ) -> None:
        """`resume` is the position of a block from an earlier run. It also rewinds the rejects.

        With `sums_content`, positions still hold for files that were copied or touched, at the cost of a checksum.
        """
        self.options = Options(format, encoding, sheet)
        if chunk_rows is not None and chunk_rows < 1:
            raise UsageError("--chunk-rows must be at least 1")
        self.files = [file for path in paths for file in (files_of(path) if isinstance(path, str) else [path])]
        given = [locate(path) for path in paths if isinstance(path, str)]
        if given and given[:1] != self.files:  # One file that was named is read as it is.
            self.files = current_files(self.files, given)
        stamps = list(map(stamp_at, self.files))
        self._sizes = [stamp and stamp[0] for stamp in stamps]
        self.total_bytes = None if None in self._sizes else sum(size or 0 for size in self._sizes)
        self.bytes_done = 0
        self._chunk_rows = chunk_rows
        self._rejects = rejects
        self.kinds = Counter[str]()
        self._known: dict[bytes, Layout] = {}
        self._first_file = 0
        self._start: Place | None = None
        self._prefix = Prefix(self.files, stamps, sums_content=sums_content)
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

    def identity(self) -> Position | None:
        """What `matches` knows these inputs by, once they are read. None for a pipe, which is always new."""
        return None if self.total_bytes is None else self._prefix.identity(len(self.files) - 1)

    def matches(self, identity: Position | None) -> bool:
        if identity is None or self.total_bytes is None:
            return False
        return identity["file"] == len(self.files) - 1 and self._prefix.holds(identity)

    def _resume(self, position: Position) -> None:
        index = position["file"]
        if self.total_bytes is None or not self._prefix.holds(position):
            raise OddflowError(
                f"cannot resume: the state was saved in {position['source']}, and the inputs up to there have changed"
            )
        self._prefix.go_on_from(position)
        self._first_file, self._start = index, Place(*position["place"][:2])
        self.kinds.update(position["kinds"])
        self._known = msgspec.json.decode(position["known"], type=dict[bytes, Layout])
        self.bytes_done = sum(size or 0 for size in self._sizes[:index])
        self._rejects.resume(position["rejects"])

    def _placed(self, block: Block, index: int, place: Place | None, size: int | None = None) -> Block:
        if place is None or self.total_bytes is None:
            return block
        position = self._prefix.identity(index, size) | {
            "source": source_name(self.files[index]),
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
            aim = LOG_BLOCK_BYTES if block.format == "log" else BLOCK_BYTES
            if self.total_bytes is None or held_bytes > aim // 2 or len(held) == _MOST_JOINED:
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
        for run, together in read_runs(self.files, self._sizes, self._first_file + 1, self.options, self._known):
            if together:
                block, place, kind = together
                self.bytes_done += sum(self._sizes[index] or 0 for index in run)
                self.kinds[kind] += len(run) - 1
                yield self._placed(block, run[-1], place)
                self.kinds[kind] += 1
            else:
                for index in run:
                    yield from self._read_file(index)

    def _read_file(self, index: int) -> Iterator[Block]:
        start = self._start if index == self._first_file else None
        reader = FileReader(self.files[index], self.options, self._rejects, self._known, start)
        before, empty = self.bytes_done, start is None
        try:
            for block, place in reader:
                self.bytes_done, empty = before + reader.bytes_done, False
                yield self._placed(block, index, place, reader.bytes_done if reader.reads_in_order else None)
        finally:
            self.kinds["empty" if empty else reader.describe()] += 1
        self.bytes_done = before + (self._sizes[index] or reader.bytes_done)
