"""What all sinks share, and the two that never need to revise what they wrote."""

import contextlib
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.formats.encoders import encode_jsonl
from oddflow.connectors.sinks.terminal import TextEncoder, escape_controls
from oddflow.connectors.sinks.written import AlreadyWritten
from oddflow.connectors.storage.destination import Destination, explained
from oddflow.connectors.storage.locations import Location
from oddflow.connectors.storage.marks import Position
from oddflow.core.errors import OddflowError


class Sink(ABC):
    """Finishes its output when the `with` block succeeds, and leaves none that looks whole when it fails."""

    def __enter__(self) -> Self:
        return self

    @abstractmethod
    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None: ...

    @abstractmethod
    def write(self, block: Block, added: pa.Table) -> None:
        """Write each record followed by its row of `added`."""

    @abstractmethod
    def checkpoint(self, *, final: bool = False) -> Position:
        """Pass on all that was written, and return where `open_sink` can resume. Nothing follows a `final` one."""

    @abstractmethod
    def sync(self) -> None:
        """Wait until the last checkpoint is on the disk. Another thread may be writing meanwhile."""

    def already_written(self) -> AlreadyWritten:
        """What the output holds beyond the position from which it resumed. Those records are not written again."""
        return AlreadyWritten()

    def catch_up(self) -> None:  # noqa: B027
        """Say that all which an earlier run may have written has come again, so that what follows is new."""


class FileSink(Sink):
    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._finished = False

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with explained(self._destination.name), contextlib.closing(self._destination):
            if failure is None:
                if not self._finished:
                    self._finish()
                if self._destination.drafts:
                    self._destination.publish(self._destination.drafts[-1])

    def write(self, block: Block, added: pa.Table) -> None:
        with explained(self._destination.name):
            self._write(block, added)

    def checkpoint(self, *, final: bool = False) -> Position:
        with explained(self._destination.name):
            if final and not self._finished:
                self._finish()
                self._finished = True
            own = {} if self._finished else self._pause()
            return self._destination.checkpoint() | own | {"final": self._finished, "name": self._destination.name}

    def sync(self) -> None:
        with explained(self._destination.name):
            self._destination.sync()

    @abstractmethod
    def _write(self, block: Block, added: pa.Table) -> None: ...

    @abstractmethod
    def _pause(self) -> Position:
        """Hand all records to the destination, and return what else it takes to go on."""

    @abstractmethod
    def _finish(self) -> None:
        """Leave the whole output in the destination's last draft, or in its stream."""


class FinishedSink(FileSink):
    """Resumes after a final checkpoint, when at most the rename is left to do."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._finished = True

    def _write(self, block: Block, added: pa.Table) -> None:
        if len(block):
            raise OddflowError(f"cannot add to {self._destination.name}: it is finished; name another output")

    def _pause(self) -> Position:
        return {}

    def _finish(self) -> None:
        return


class LineSink(FileSink):
    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._draft = None if destination.stream else (destination.drafts or [destination.new_draft()])[-1]
        self._writer = destination.open(self._draft)
        self._is_terminal = bool(destination.stream and destination.stream.isatty())

    def _pause(self) -> Position:
        self._writer.flush()
        return {}

    def _finish(self) -> None:
        self._writer.close()


class JsonLinesSink(LineSink):
    def _write(self, block: Block, added: pa.Table) -> None:
        lines = encode_jsonl(block, added)
        self._writer.write(escape_controls(bytes(lines), as_json=True) if self._is_terminal else lines)


class TextSink(LineSink):
    def __init__(self, destination: Destination, inputs: Sequence[Location], ranked: bool) -> None:
        super().__init__(destination)
        stream = destination.stream
        width = os.get_terminal_size(stream.fileno()).columns if stream and stream.isatty() else None
        colour = width is not None and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self._encoder = TextEncoder(colour=colour, width=width, ranked=ranked, inputs=inputs)

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure is KeyboardInterrupt:  # The usual end of a live view, which still owes its counts.
            with contextlib.suppress(OSError):
                self._writer.write(self._encoder.finish())
        super().__exit__(failure, *details)

    def _write(self, block: Block, added: pa.Table) -> None:
        self._writer.write(self._encoder.encode(block, added))

    def _finish(self) -> None:
        self._writer.write(self._encoder.finish())
        super()._finish()
