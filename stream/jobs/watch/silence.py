"""Notices by the clock that a source has stopped, which no record can show."""

import time
from collections.abc import Callable
from typing import Literal

from oddflow.connectors.sources.files import FileSource
from oddflow.connectors.sources.source import Source
from oddflow.core.events import Event
from oddflow.core.log import log
from oddflow.features.timestamps import SECOND, format_time
from oddflow.state.stateful import Stateful

_LEAST_SECONDS = 15.0
_UNKNOWN_PACE_SECONDS = 60.0
_GAPS_TO_KNOW = 20
_TIMES_THE_LONGEST_GAP = 5
_HALF_LIFE_SECONDS = 7 * 24 * 3600


class Silence(Stateful):
    """Unless a limit is given, it is several times the longest recent gap.

    A silence counts as a gap only up to the limit, so an outage does not blind it, and a feed that rests each night
    has taught it so after a few reports.
    """

    saved = ("longest_gap", "gaps", "since")

    def __init__(self, source: Source, limit: float | None) -> None:
        self._source, self._key, self._limit = source, source.key, limit
        self._name = source.listing.describe() if isinstance(source, FileSource) else source.key
        self.longest_gap, self.gaps = 0.0, 0
        self.since: str | None = None
        """When the silence that was reported began."""
        self._heard_at = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._heard_at

    def observe(self, *, heard: bool, is_muted: Callable[[str, str], bool]) -> list[Event]:
        if self._source.is_standing_by:
            self._heard_at = time.monotonic()
        gap, limit = self.seconds, self._limit
        if limit is None:
            least = _LEAST_SECONDS if self.gaps >= _GAPS_TO_KNOW else _UNKNOWN_PACE_SECONDS
            limit = max(least, _TIMES_THE_LONGEST_GAP * self.longest_gap)
        if heard:
            self.longest_gap = max(self.longest_gap * 0.5 ** (gap / _HALF_LIFE_SECONDS), min(gap, limit))
            self.gaps, self._heard_at = self.gaps + 1, time.monotonic()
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
