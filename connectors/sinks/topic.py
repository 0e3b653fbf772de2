"""What the sinks for brokers share: one message a record, and no return until the broker has them."""

import threading
import time
from abc import abstractmethod

import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.brokers.address import Address
from oddflow.connectors.formats.encoders import encode_jsonl
from oddflow.connectors.sinks.sink import Sink
from oddflow.connectors.storage.marks import Position
from oddflow.core.errors import OddflowError
from oddflow.core.log import log

_PATIENCE_SECONDS = 5.0


class TopicSink(Sink):
    most_unconfirmed: int

    def __init__(self, address: Address, stopping: threading.Event) -> None:
        self._address, self._stopping = address, stopping
        self._problem = "the broker does not answer"
        self._failure: OddflowError | None = None

    def __exit__(self, *_: object) -> None:
        return

    def write(self, block: Block, added: pa.Table) -> None:
        lines = encode_jsonl(block, added).to_pybytes().split(b"\n")[:-1]
        half = self.most_unconfirmed // 2
        for start in range(0, len(lines), half):
            self._wait(all_but=half)
            for line in lines[start : start + half]:
                self._send(line)
        self._wait()

    def checkpoint(self, *, final: bool = False) -> Position:
        """There is no position to go back to."""
        return {}

    def sync(self) -> None:
        return

    @abstractmethod
    def _send(self, message: bytes) -> None: ...

    @abstractmethod
    def _is_confirmed(self, seconds: float, all_but: int) -> bool:
        """Wait at most this long for the broker to confirm what was sent, `all_but` so many messages."""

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
