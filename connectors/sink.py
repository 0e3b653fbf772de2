"""What all sinks share, and the two that never need to revise what they wrote."""

import contextlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.destination import Destination
from oddflow.connectors.encoders import encode_jsonl
from oddflow.connectors.terminal import TextEncoder
from oddflow.errors import OddflowError


@contextlib.contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn a failure to write into one line. A closed pipe is no failure, and passes."""
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, pa.ArrowException) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else str(error).splitlines()[0]
        raise OddflowError(f"cannot write {name}: {cause}") from error


class Sink(ABC):
    """Finishes its file when the `with` block succeeds, and leaves none when it fails."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with explained(self._destination.name), contextlib.closing(self._destination):
            if failure is None:
                self._finish()

    def write(self, block: Block, added: pa.Table) -> None:
        """Write each record followed by its row of `added`."""
        with explained(self._destination.name):
            self._write(block, added)

    @abstractmethod
    def _write(self, block: Block, added: pa.Table) -> None: ...

    @abstractmethod
    def _finish(self) -> None: ...


class LineSink(Sink):
    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._draft = None if destination.stream else destination.new_draft()
        self._writer = destination.open(self._draft)

    def _finish(self) -> None:
        self._writer.close()
        if self._draft:
            self._destination.publish(self._draft)


class JsonLinesSink(LineSink):
    def _write(self, block: Block, added: pa.Table) -> None:
        self._writer.write(encode_jsonl(block, added))


class TextSink(LineSink):
    def __init__(self, destination: Destination, inputs: Sequence[Path], ranked: bool) -> None:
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
