"""Notices by the clock that a source has stopped, which no record can show."""

import collections
import time
from collections.abc import Callable
from typing import Literal

import numpy as np

from oddflow.connectors.sources.files import FileSource
from oddflow.connectors.sources.source import Source
from oddflow.core.arrays import Ints
from oddflow.core.events import Event
from oddflow.core.evidence import NO_TIME
from oddflow.core.log import log
from oddflow.features.timestamps import SECOND, format_time
from oddflow.state.stateful import Stateful

_LEAST_SECONDS = 15.0
_UNKNOWN_PACE_SECONDS = 3600.0
_GAPS_TO_KNOW = 20
_TIMES_THE_LONGEST_GAP = 5
_HALF_LIFE_SECONDS = 7 * 24 * 3600
_WRONG_CLOCK_SECONDS = 8 * 24 * 3600
_BURST_SECONDS = 0.5
"""Arrivals within this time count as one, since a burst or a backlog says nothing of the pace."""


class Silence(Stateful):
    """Unless a limit is given, it is several times the longest recent gap.

    A silence counts as a gap only up to the limit, so an outage does not blind it, and a feed that rests each night
    has taught it so after a few reports. A backlog teaches it at once.
    """

    saved = ("longest_gap", "gaps", "since")

    def __init__(self, source: Source, limit: float | None) -> None:
        self._source, self._key, self._limit = source, source.key, limit
        self._name = source.listing.describe() if isinstance(source, FileSource) else source.key
        self.longest_gap, self.gaps = 0.0, 0
        self.since: str | None = None
        """When the silence that was reported began."""
        self._heard_at = time.monotonic()
        self._counted_at: float | None = None
        self._longest_in_backlog = 0.0
        self._usual_in_backlog: collections.deque[float] = collections.deque()
        """From the scoring thread to the reading one."""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._heard_at

    def note_times(self, times: Ints) -> None:
        """Learn the gaps between records that came together. The longest of all may have been an outage."""
        gaps = np.diff(times[times != NO_TIME] // SECOND)
        for gap in np.sort(gaps[(gaps > 0) & (gaps < _WRONG_CLOCK_SECONDS)])[-2:].tolist():
            usual, self._longest_in_backlog = sorted((gap, self._longest_in_backlog))
            self._usual_in_backlog.append(usual)

    def observe(self, *, heard: bool, is_muted: Callable[[str, str], bool]) -> list[Event]:
        if self._source.is_standing_by:
            self._heard_at = time.monotonic()
        while self._usual_in_backlog:
            self.longest_gap = max(self.longest_gap, self._usual_in_backlog.popleft())
        gap, limit = self.seconds, self._limit
        if limit is None:
            least = _LEAST_SECONDS if self.gaps >= _GAPS_TO_KNOW else _UNKNOWN_PACE_SECONDS
            limit = max(least, _TIMES_THE_LONGEST_GAP * self.longest_gap)
        if heard:
            self._heard_at = time.monotonic()
            if self._counted_at is not None:  # The wait for the first record is no gap.
                self.longest_gap = max(self.longest_gap * 0.5 ** (gap / _HALF_LIFE_SECONDS), min(gap, limit))
            if self._counted_at is None or self._heard_at - self._counted_at >= _BURST_SECONDS:
                self.gaps, self._counted_at = self.gaps + 1, self._heard_at
            if self.since:
                return [self._event("close", self.since, _clock(0), "records arrive again")]
        elif limit and gap >= limit and not self.since:
            reason = f"silent: no records for {gap:,.0f} s"
            return [] if is_muted(self._key, reason) else [self._event("open", _clock(gap), None, reason)]
        return []

    def follow(self, event: Event) -> None:
        """Take note of an event, be it new or from the journal."""
        self.since = event.start if event.event == "open" else None

    def _event(self, name: Literal["open", "close"], start: str, end: str | None, reason: str) -> Event:
        log.warning(f"{self._name}: {reason}")
        return Event(event=name, key=self._key, kind="silent", start=start, end=end, reason=reason, source=self._name)


def _clock(seconds_ago: float) -> str:
    return format_time(int(time.time() - seconds_ago) * SECOND)
