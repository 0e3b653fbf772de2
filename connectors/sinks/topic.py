"""What the sinks for brokers share: one message a record, and no return until the broker has them."""

import threading
import time
from abc import abstractmethod

import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.brokers.address import Address
from oddflow.connectors.formats.encoders import encode_jsonl
from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sinks.sink import Sink
from oddflow.connectors.storage.marks import Position
from oddflow.core.errors import OddflowError
from oddflow.core.log import log

_PATIENCE_SECONDS = 5.0


class TopicSink(Sink):
    most_unconfirmed: int

    def __init__(self, address: Address, rejects: Rejects, stopping: threading.Event) -> None:
        self._address, self._rejects, self._stopping = address, rejects, stopping
        self._problem = "the broker does not answer"
        self._failure: OddflowError | None = None
        self._refused: list[tuple[bytes, str]] = []
        """Messages that the broker did not take, with the cause. A large one can take others down with it."""

    def __exit__(self, *_: object) -> None:
        return

    def write(self, block: Block, added: pa.Table) -> None:
        lines, keys = encode_jsonl(block, added).to_pybytes().split(b"\n")[:-1], self._keys(block)
        half = self.most_unconfirmed // 2
        for start in range(0, len(lines), half):
            self._wait(all_but=half)
            if self._refused:
                self._settle(block, lines, keys)
            for line, key in zip(lines[start : start + half], keys[start : start + half], strict=True):
                self._send(line, key)
        self._settle(block, lines, keys)

    def checkpoint(self, *, final: bool = False) -> Position:
        """There is no position to go back to."""
        return {}

    def sync(self) -> None:
        return

    def _keys(self, block: Block) -> list[bytes | None]:
        return [None] * len(block)

    @abstractmethod
    def _send(self, message: bytes, key: bytes | None) -> None: ...

    @abstractmethod
    def _is_confirmed(self, seconds: float, all_but: int) -> bool:
        """Wait at most this long for the broker to confirm or refuse what was sent, `all_but` so many messages."""

    def _settle(self, block: Block, lines: list[bytes], keys: list[bytes | None]) -> None:
        """Wait for every answer. A message is rejected only if it was refused alone."""
        self._wait()
        refused, self._refused = self._refused, []
        rows = {line: row for row, line in enumerate(lines)} if refused else {}
        for line, cause in refused:
            row = rows[line]
            if len(refused) > 1:
                self._send(line, keys[row])
                self._wait()
                if not self._refused:
                    continue
                cause = self._refused.pop()[1]
            cause = f"{self._address} does not take this record of {len(line):,} bytes: {cause}"
            self._rejects.add(block.sources[row], int(block.places[row]), cause, line.decode(errors="replace"))
            log.warning(f"{block.place(row)}: {cause}")

    def _wait(self, all_but: int = 0) -> None:
        began, warned = time.monotonic(), False
        while not self._is_confirmed(0.2, all_but) and not self._failure:
            if time.monotonic() - began < _PATIENCE_SECONDS:
                continue
            if self._stopping.is_set():
                raise OddflowError(f"stopped before all records reached {self._address}: {self._problem}")
            if not warned:
                log.warning(f"{self._address}: {self._problem}; reading waits for it")
                warned = True
        if self._failure:
            raise self._failure
        if warned:
            log.warning(f"{self._address}: connected; reading goes on")
