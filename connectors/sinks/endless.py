"""Sinks for a feed without end, whose output is read while it grows."""

import contextlib
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.sinks.columnar import ColumnarSink
from oddflow.connectors.sinks.sink import Sink
from oddflow.connectors.storage.destination import Destination, explained
from oddflow.connectors.storage.durable import GrowingFile, PartFolder
from oddflow.connectors.storage.locations import Location
from oddflow.connectors.storage.marks import Position
from oddflow.core.errors import OddflowError


class GrowingSink(Sink):
    """Lines in one file. If it has been rotated away, the next record begins a new one."""

    def __init__(self, path: Path, resume: Position | None, sink_for: Callable[[GrowingFile], Sink]) -> None:
        self._sink_for = sink_for
        self._file = GrowingFile(path, resume)
        self._sink = sink_for(self._file)

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        with explained(self._file.name):
            if failure is None:
                self._file.drop_unconfirmed()
        self._sink.__exit__(failure, *details)

    def write(self, block: Block, added: pa.Table) -> None:
        self._current().write(block, added)

    def checkpoint(self, *, final: bool = False) -> Position:
        return self._current().checkpoint()

    def sync(self) -> None:
        self._sink.sync()

    def _current(self) -> Sink:
        with explained(self._file.name):
            if self._file.is_rotated():
                self.__exit__(None)
                self._file = GrowingFile(self._file.path, None)
                self._sink = self._sink_for(self._file)
        return self._sink


class PartsSink(Sink):
    """Parquet or Arrow in a folder. Each checkpoint finishes a file, which can then be read."""

    def __init__(self, folder: Location, format: str, resume: Position | None) -> None:
        self._name, self._format = str(folder), format
        self._parts = PartFolder(folder, f".{format}", resume)
        self._sink: ColumnarSink | None = None
        self._schema = resume and resume["schema"]

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        # The records so far are good, whatever ended the feed.
        with contextlib.suppress(*[OddflowError] * bool(failure)):
            self.checkpoint()

    def write(self, block: Block, added: pa.Table) -> None:
        if len(block):
            with explained(self._name):
                # Each part has at least the columns of the one before, so that they read as one table.
                earlier = {"schema": self._schema}
                self._sink = self._sink or ColumnarSink(Destination(self._parts.next_path), self._format, earlier)
            self._sink.write(block, added)

    def checkpoint(self, *, final: bool = False) -> Position:
        if sink := self._sink:
            self._sink = None
            with explained(self._name):
                with sink:
                    self._schema = sink.checkpoint()["schema"]
                self._parts.advance()
        return {"parts": self._parts.count, "schema": self._schema, "name": self._name}

    def sync(self) -> None:
        with explained(self._name):
            self._parts.sync()
