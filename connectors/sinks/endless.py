"""Sinks for a feed without end, whose output is read while it grows."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.formats.columnar import read_tables
from oddflow.connectors.formats.encoders import scored_table
from oddflow.connectors.sinks.columnar import ColumnarSink
from oddflow.connectors.sinks.growing import GrowingFile
from oddflow.connectors.sinks.sink import Sink
from oddflow.connectors.sinks.written import AlreadyWritten, Row
from oddflow.connectors.storage.destination import Destination, explained
from oddflow.connectors.storage.durable import PartFolder
from oddflow.connectors.storage.locations import Location
from oddflow.connectors.storage.marks import Position
from oddflow.core.errors import OddflowError
from oddflow.core.log import log


class GrowingSink(Sink):
    """Lines in one file. If it has been rotated away, the next record begins a new one."""

    def __init__(self, file: GrowingFile, sink_for: Callable[[GrowingFile], Sink]) -> None:
        self._file, self._sink_for = file, sink_for
        self._sink = sink_for(file)

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        self._sink.__exit__(failure, *details)

    def write(self, block: Block, added: pa.Table) -> None:
        self._current().write(block, added)

    def checkpoint(self, *, final: bool = False) -> Position:
        return self._current().checkpoint()

    def sync(self) -> None:
        self._sink.sync()

    def already_written(self) -> AlreadyWritten:
        with explained(self._file.name):
            return self._file.already_written()

    def catch_up(self) -> None:
        with explained(self._file.name):
            self._file.catch_up()

    def _current(self) -> Sink:
        with explained(self._file.name):
            if self._file.is_rotated():
                self.__exit__(None)
                self._file = self._file.successor()
                self._sink = self._sink_for(self._file)
        return self._sink


class PartsSink(Sink):
    """Parquet or Arrow in a folder. Each checkpoint finishes a file, which can then be read and is never changed."""

    def __init__(self, folder: Location, format: str, resume: Position | None) -> None:
        self._name, self._format = str(folder), format
        self._parts = PartFolder(folder, f".{format}")
        self._sink: ColumnarSink | None = None
        self._schema = resume and resume["schema"]
        self._written = AlreadyWritten(resume.get("written", ()) if resume else ())
        if resume:
            self._parts.count = max(self._parts.count, resume["parts"])
            self._written.add(self._rows_from(resume["parts"]))

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        # The records so far are good, whatever ended the feed.
        with contextlib.closing(self._parts), contextlib.suppress(*[OddflowError] * bool(failure)):
            self.checkpoint()

    def write(self, block: Block, added: pa.Table) -> None:
        if self._written:
            new = np.flatnonzero([self._written.is_new(row) for row in scored_table(block.records, added).to_pylist()])
            block, added = block.take(new), added.take(new) if added.num_columns else added
        if len(block):
            with explained(self._name):
                # Each part has at least the columns of the one before, so that they read as one table.
                self._sink = self._sink or ColumnarSink(
                    Destination(self._parts.next_path, is_part=True), self._format, {"schema": self._schema}
                )
            self._sink.write(block, added)

    def checkpoint(self, *, final: bool = False) -> Position:
        if sink := self._sink:
            self._sink = None
            with explained(self._name):
                with sink:
                    self._schema = sink.checkpoint()["schema"]
                    if self._parts.next_path.is_file():  # An object store has no locks.
                        raise OddflowError(f"cannot write {self._name}: another process is writing it")
                self._parts.advance()
        position = {"parts": self._parts.count, "schema": self._schema, "name": self._name}
        return position | {"written": self._written.state(), "has_more": bool(self._written)}

    def sync(self) -> None:
        with explained(self._name):
            self._parts.sync()

    def already_written(self) -> AlreadyWritten:
        return self._written

    def catch_up(self) -> None:
        self._written = AlreadyWritten()

    def _rows_from(self, first: int) -> Iterator[Row]:
        for part in (part for number, part in sorted(self._parts.found.items()) if number >= first):
            try:
                for table, _ in read_tables(part, self._format):
                    yield from table.to_pylist()
            except pa.ArrowInvalid:  # A power cut left its name without its content.
                log.warning(f"{part} is damaged, and its records are written again")
                part.unlink()
