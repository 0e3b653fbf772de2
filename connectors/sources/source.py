"""What every live source gives: bytes as they arrive, each piece with the position that follows it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import msgspec

from oddflow.core.log import log

type Positions = dict[str, Any]
"""The latest `Chunk.position` of each feed of one source."""
type Receipt = Callable[[], None]
type Then = Literal["more", "quiet", "idle", "end", "cut", "gone", "skip"]

KAFKA_KEY = "kafka_key"


class Chunk(msgspec.Struct):
    """The next bytes of one feed: one generation of a file, a pipe, or a subscription."""

    feed: str
    name: str
    """What users call it."""
    data: bytes = b""
    then: Then = "more"
    """`quiet`: nothing has followed for a moment. `idle`: nor for seconds. `end`: even an unfinished line is a record.
    `cut`: an unfinished line goes on in the family's next feed. `gone`: it ends and can be forgotten. `skip`: the data
    only shows the layout.
    """
    position: Any = None
    """Plain data from which the source can go on after these bytes."""
    family: str = ""
    """The generations of a rotated file share this, and a later one may rely on the header of an earlier."""
    format: str = ""
    """Set by a source that knows it."""
    skipped_lines: int = 0
    rejected: list[tuple[str, str]] = []
    """The cause and the text of each message that cannot be a record."""
    times: list[int] = []
    """When the message of each line was sent, in milliseconds since the epoch, if a broker tells."""
    keys: list[str | None] = []
    """The key of each log line's message. A JSON record holds its own."""
    is_other_share: bool = False
    """From here on we get another part of the stream than before, so what no longer comes has not stopped."""


class Run(NamedTuple):
    identity: str | None
    """The same after a restart, if there is saved state."""
    settle: Callable[[], None]
    """Waits for what was read to be written, and sends the receipts that are due."""


class Source(ABC):
    """One thread makes all calls. A source saves nothing itself: it is opened with the positions that it gave out."""

    key: str
    """Names it in messages and in the state."""
    can_reread = False
    """Whether bytes that were read once can be had again."""
    ended = False
    is_behind = False
    """Whether more is probably waiting, so that the next read should follow at once."""
    is_standing_by = False
    """Whether other readers have the whole stream, so that nothing is to be expected."""
    problem: str | None = None
    """Why it cannot deliver at present."""
    lag_bytes = 0
    lag_messages = 0

    @abstractmethod
    def open(self, positions: Positions, run: Run) -> None: ...

    @abstractmethod
    def read(self) -> list[Chunk]:
        """Return what has arrived, without waiting."""

    def descriptor(self) -> int | None:
        """What becomes readable when there is more. A source without one is asked again and again."""
        return None

    def receipt(self) -> Receipt | None:
        """Return how to tell a broker, once it is true, that a crash can no longer lose the latest read."""
        return None

    def close(self) -> None:  # noqa: B027
        pass

    def _report(self, problem: str | None) -> None:
        if problem and not self.problem:
            log.warning(f"{self.key}: {problem}; trying again")
        elif self.problem and not problem:
            log.warning(f"{self.key}: connected")
        self.problem = problem
