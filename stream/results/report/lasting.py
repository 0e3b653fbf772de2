"""What records cannot tell of incidents: those that flag none, such as a silence, and the course of a measure."""

from typing import Any

import numpy as np

from oddflow.core.arrays import Ints
from oddflow.core.events import Event
from oddflow.core.evidence import History
from oddflow.results.report.blame import WITHHELD
from oddflow.results.report.context import LONGEST_CELL, LONGEST_REASON, MOST_POINTS
from oddflow.results.report.page import rounded, shortened
from oddflow.results.report.subject import LONGEST_KEY, Subject
from oddflow.run.loop import ScoredBlock

_MOST_RECORDLESS = 50


class Lasting:
    def __init__(self) -> None:
        self.recordless_count = 0
        self._recordless: dict[int, Event] = {}
        """The last event of each of the latest ones."""
        self._measured: dict[int, Event] = {}
        """Likewise for the incidents that have a history."""
        self._histories: dict[int, History] = {}

    def add(self, part: ScoredBlock, incidents: Ints) -> None:
        """`incidents` are those of the part's flagged records."""
        for number, history in part.histories.items():
            self._histories[number] = _continued(self._histories.get(number), history)
        with_records = set(incidents.tolist()) if part.events else set()
        for event in part.events:
            if event.incident is None:
                continue
            is_new = event.event == "open" and event.incident not in with_records
            self.recordless_count += is_new
            if is_new or event.incident in self._recordless:
                self._recordless[event.incident] = event
            elif event.incident in self._histories:
                self._measured[event.incident] = event
            if len(self._recordless) > _MOST_RECORDLESS:
                del self._recordless[next(iter(self._recordless))]

    def keep_only(self, listed: Ints, up_to: int) -> None:
        """Of the incidents up to a number, forget those that the page will not list."""
        kept = {*listed.tolist(), *self._recordless}
        for number in [number for number in self._histories if number <= up_to and number not in kept]:
            del self._histories[number]
            self._measured.pop(number, None)

    def completed(
        self, incidents: list[dict[str, Any]], subject: Subject, last_moment: int, records: int
    ) -> list[dict[str, Any]]:
        """Return the page's list of incidents with these among them. One that never closed lasts to the end."""
        incidents = [*incidents, *(_entry(event, subject) for event in self._recordless.values())]
        # Of files that were scored one by one, only the first can have been scored again to the same verdicts.
        for entry in (entry for entry in incidents if not entry.pop("scoring", 0)):
            if event := self._recordless.get(entry["incident"]) or self._measured.get(entry["incident"]):
                entry |= _course(event, subject, entry.get("start", last_moment), last_moment)
                entry.setdefault("moment", entry["start"])
            if (history := self._histories.get(entry["incident"])) and entry["reason"] != WITHHELD:
                entry["history"] = _drawn(history, records)
        return incidents


def _entry(event: Event, subject: Subject) -> dict[str, Any]:
    is_hidden = subject.keys != subject.shown_keys
    return {
        "incident": event.incident,
        "kind": event.kind,
        "score": event.peak_score,
        "flagged": True,
        "count": 0,
        "key": "" if is_hidden else shortened(event.key or "", LONGEST_KEY),
        "reason": WITHHELD if is_hidden else shortened(event.reason, LONGEST_REASON),
        "causes": [],
    }


def _course(event: Event, subject: Subject, seen_at: int, last_moment: int) -> dict[str, Any]:
    start, end = event.first_record, event.last_record
    if subject.is_timed:
        start, end = _milliseconds(event.start), _milliseconds(event.end)
    start = seen_at if start is None else start
    if event.event == "open":
        return {"start": start, "end": max(start, last_moment), "closed": False}
    return {"start": start, "end": start} if end is None else {"start": start, "end": max(start, end), "closed": True}


def _continued(earlier: History | None, later: History) -> History:
    """A long incident outlasts the history that its scorer keeps, and its chart should still show how it began."""
    if earlier is None or not len(later.starts):
        return earlier or later
    kept = np.flatnonzero(earlier.starts < later.starts[0])[:MOST_POINTS]
    starts, values, low, high = (
        np.append(getattr(earlier, name)[kept], getattr(later, name)) for name in ("starts", "values", "low", "high")
    )
    return History(later.measure, starts, values, low, high, later.is_share)


def _drawn(history: History, records: int) -> dict[str, Any]:
    """Windows may count records though the page has times, and the other way round."""
    is_timed = bool(np.abs(history.starts).max(initial=0) > records)
    return {
        "measure": shortened(history.measure, LONGEST_CELL),
        "isShare": history.is_share,
        "isTimed": is_timed,
        "moments": (history.starts // 10**6 if is_timed else history.starts).tolist(),
        "values": rounded(history.values),
        "band": [rounded(end, like=history.values) for end in (history.low, history.high)],
    }


def _milliseconds(time: str | None) -> int | None:
    return int(np.datetime64(time, "ms").astype(np.int64)) if time else None
