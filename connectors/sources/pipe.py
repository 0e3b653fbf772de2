"""Standard input, or a named pipe, until its writer closes it."""

import contextlib
import fcntl
import os
import select
import sys
import time

from oddflow.connectors.formats.sniff import require_text
from oddflow.connectors.limits import BLOCK_BYTES
from oddflow.connectors.sources.pauses import pause_after
from oddflow.connectors.sources.source import Chunk, Positions, Run, Source, Then
from oddflow.connectors.storage.streams import compression_of
from oddflow.core.errors import OddflowError

_SMALLEST_PIPE_BYTES = 1 << 16


class PipeSource(Source):
    def __init__(self, name: str) -> None:
        self.key = "stdin" if name == "-" else name
        self._descriptor = sys.stdin.fileno() if name == "-" else os.open(name, os.O_RDONLY | os.O_NONBLOCK)
        with contextlib.suppress(OSError, AttributeError):  # Fewer, larger reads where the system allows it.
            fcntl.fcntl(self._descriptor, fcntl.F_SETPIPE_SZ, 1 << 20)
        self._poll = select.poll()
        self._poll.register(self._descriptor, select.POLLIN)
        self._owed: list[Chunk] = []
        self._has_begun = False
        self._then: Then = "end"
        self._last_data, self._last_size = 0.0, 0

    def open(self, positions: Positions, run: Run) -> None:
        # An earlier run had another writer, whose last line will never be finished.
        self._owed = [Chunk(feed, self.key, then="gone", family=self.key) for feed in positions]

    def descriptor(self) -> int | None:
        return None if self.ended else self._descriptor

    def read(self) -> list[Chunk]:
        if self._owed or self.ended:
            owed, self._owed = self._owed, []
            return owed
        chunk = Chunk(self.key, self.key, position=True, family=self.key)
        self.is_behind = False
        if self._poll.poll(0):
            chunk.data = os.read(self._descriptor, BLOCK_BYTES)
            if not self._has_begun:
                self._require_text(chunk.data)
            self.is_behind = len(chunk.data) >= _SMALLEST_PIPE_BYTES
            self.ended = not chunk.data
            self._last_data, self._last_size = time.monotonic(), len(chunk.data)
            chunk.then = "gone" if self.ended else "more"
        elif pause := pause_after(self._then, time.monotonic() - self._last_data, self._last_size):
            chunk.then = pause
        else:
            return []
        self._then = chunk.then
        return [chunk]

    def _require_text(self, head: bytes) -> None:
        self._has_begun = True
        require_text(head, self.key)
        if kind := compression_of(head):
            raise OddflowError(f"cannot follow {self.key}: it holds {kind}, not text; use `oddflow score`")
