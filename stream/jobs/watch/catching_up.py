"""Tells when a restart has read again all that the run before it can have written."""

import math
import time
from collections.abc import Sequence

from oddflow.connectors.sources.source import Source
from oddflow.state.stateful import State

# Files are read to their ends, and then a last line may still be held for a moment.
_HOLDING_SECONDS = 2.0
_CLOCK_DRIFT_SECONDS = 2.0


class CatchingUp:
    """As a rule that is at the end of the journal. It should be no later, or a new record could pass for an old one."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._files = [source for source in sources if source.can_reread]
        self._is_pending = self._goes_beyond_journal = False
        self._ends_at = math.inf

    def state(self) -> State:
        return {"is_pending": self._is_pending and self._goes_beyond_journal, "booted": _booted()}

    def restore(self, state: State) -> None:
        """A power cut may have left the output longer than the journal."""
        self._is_pending = True
        self._goes_beyond_journal = state["is_pending"] or abs(state["booted"] - _booted()) > _CLOCK_DRIFT_SECONDS

    def ends_with_journal(self, *, is_whole: bool) -> bool:
        self._goes_beyond_journal = bool(self._files) and (self._goes_beyond_journal or not is_whole)
        return not self._goes_beyond_journal and self._end()

    def ends_now(self) -> bool:
        """Ask after each read."""
        if any(source.is_behind for source in self._files):
            self._ends_at = math.inf
        self._ends_at = min(self._ends_at, time.monotonic() + _HOLDING_SECONDS)
        return time.monotonic() >= self._ends_at and self._end()

    def _end(self) -> bool:
        was_pending, self._is_pending = self._is_pending, False
        return was_pending


def _booted() -> float:
    return time.time() - time.monotonic()
