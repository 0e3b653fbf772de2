"""The incidents in which a key stopped reporting. They have no records, so only the scoring itself can tell of them."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.results.report.page import shortened
from oddflow.results.report.subject import LONGEST_KEY

_MOST_LISTED = 50


class Silences:
    def __init__(self) -> None:
        self.count = 0
        self._latest_events: dict[int, dict[str, Any]] = {}

    def add(self, events: pa.Table) -> None:
        """Take the events of `Incidents`, and keep those of the first silences."""
        for event in events.filter(pc.equal(events["kind"], "silent")).to_pylist():
            self.count += event["event"] == "open"
            if len(self._latest_events) < _MOST_LISTED or event["incident"] in self._latest_events:
                self._latest_events[event["incident"]] = event

    def listed(self, last_moment: int, *, timed: bool) -> list[dict[str, Any]]:
        """Return entries of the page's list of incidents. A key that never came back is silent to the end."""
        entries = []
        for number, event in self._latest_events.items():
            start = end = event["first_record"]
            if timed:
                start, end = (_milliseconds(event[name]) if event[name] else last_moment for name in ("start", "end"))
            entries.append(
                {
                    "incident": number,
                    "record": -number,  # Entries are told apart by this.
                    "score": event["peak_score"],
                    "flagged": True,
                    "count": 0,
                    "moment": start,
                    "start": start,
                    "end": max(start, end),
                    "key": shortened(event["key"] or "", LONGEST_KEY),
                    "reason": event["reason"],
                    "template": "",
                    "returned": event["event"] == "close",
                }
            )
        return entries


def _milliseconds(time: str) -> int:
    return int(np.datetime64(time, "ms").astype(np.int64))
