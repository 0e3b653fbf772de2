"""Tells when a followed file or pipe has brought nothing for a while."""

import time

from oddflow.connectors.sources.source import QUIET_SECONDS

IDLE_SECONDS = 3.0
"""How long a feed must rest before an unfinished line counts as all that its writer will say."""
_BUFFER_BYTES = 4096


class Pauses:
    """A source says `quiet` after a moment's rest, and a second time if the rest lasts."""

    def __init__(self) -> None:
        self.last_data = 0.0
        self._due: list[float] = []

    def hear(self, size: int, *, is_quiet: bool = False) -> None:
        self.last_data = time.monotonic()
        self.expect(size, is_quiet=is_quiet)

    def expect(self, size: int, *, is_quiet: bool) -> None:
        """The rest begins now, after a read of this size. It `is_quiet` if the source has said so already."""
        now = time.monotonic()
        self._due = [] if is_quiet else [now + QUIET_SECONDS]
        if size % _BUFFER_BYTES:  # After a full buffer, the rest of the line is in the next one.
            self._due.append(now + IDLE_SECONDS)

    def is_due(self) -> bool:
        """True once for each."""
        return bool(self._due and time.monotonic() >= self._due[0] and self._due.pop(0))
