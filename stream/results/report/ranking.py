"""The highest-scoring incidents and records of a stream. Of equal scores, the earlier wins."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddflow.core.arrays import Doubles, Ints
from oddflow.results.report.runs import Run
from oddflow.results.report.scored import NO_INCIDENT

MOST_INCIDENTS = 200
MOST_RECORDS = 100
# No incident stays open for this many records without a flag, so older ones that are not among the best can go.
_FORGOTTEN_AFTER_RECORDS = 500_000

type Entries = NDArray[Any]
_ENTRY = np.dtype(
    [
        ("number", "i8"),
        ("scoring", "i8"),  # Each scoring numbers its incidents from 1.
        ("score", "f8"),
        ("peak", "i8"),  # Positions in the stream, from 0.
        ("first", "i8"),
        ("last", "i8"),
        ("start", "i8"),  # Moments.
        ("end", "i8"),
        ("count", "i8"),
    ]
)


class Ranking:
    def __init__(self) -> None:
        self.records: Entries = np.empty(0, _ENTRY)
        self.incidents: Entries = np.empty(0, _ENTRY)
        self._recent: Entries = np.empty(0, _ENTRY)
        self._forgotten = 0
        self._restarts: list[int] = []

    @property
    def incident_count(self) -> int:
        return self._forgotten + len(self._recent)

    @property
    def peaks(self) -> Ints:
        return np.union1d(self.records["peak"], self.incidents["peak"])

    def restart(self, position: int) -> None:
        """From this record on, incident numbers are those of another scoring."""
        self._restarts.append(position)

    def contenders(self, scores: Doubles) -> Ints:
        """Return the rows of the next run that may be among the top records."""
        bar = self.records["score"][-1] if len(self.records) == MOST_RECORDS else -np.inf
        rows = np.flatnonzero(scores > bar)
        return rows[np.argsort(-scores[rows], kind="stable")[:MOST_RECORDS]]

    def add(self, run: Run) -> None:
        scores = run.scored.scores
        self.records = np.append(self.records, self._entries(run, self.contenders(scores)))
        self.records = self.records[_best(self.records, MOST_RECORDS)]

        rows = np.flatnonzero((run.scored.incidents != NO_INCIDENT) & ~np.isnan(scores))
        if len(rows):
            recent = _merged(np.append(self._recent, self._entries(run, rows)))
            best = _best(recent, MOST_INCIDENTS)
            kept = recent["last"] >= run.first + len(scores) - _FORGOTTEN_AFTER_RECORDS
            kept[best] = True
            self.incidents, self._recent = recent[best], recent[kept]
            self._forgotten += len(recent) - len(self._recent)

    def _entries(self, run: Run, rows: Ints) -> Entries:
        entries = np.ones(len(rows), _ENTRY)
        entries["number"], entries["score"] = run.scored.incidents[rows], run.scored.scores[rows]
        entries["peak"] = entries["first"] = entries["last"] = run.first + rows
        entries["start"] = entries["end"] = run.moments[rows]
        entries["scoring"] = np.searchsorted(self._restarts, entries["peak"], "right")
        return entries


def _best(entries: Entries, count: int) -> Ints:
    bar = np.partition(entries["score"], -count)[-count] if len(entries) > count else -np.inf
    rows = np.flatnonzero(entries["score"] >= bar)
    return rows[np.lexsort((entries["peak"][rows], -entries["score"][rows]))[:count]]


def _merged(entries: Entries) -> Entries:
    """Return one entry for each incident. The entries of one incident must be in order of arrival."""
    entries = entries[np.lexsort((-entries["score"], entries["number"], entries["scoring"]))]
    differs = (np.diff(entries["number"]) != 0) | (np.diff(entries["scoring"]) != 0)
    starts = np.flatnonzero(np.append(True, differs))
    merged = entries[starts]
    rules = {"first": np.minimum, "last": np.maximum, "start": np.minimum, "end": np.maximum, "count": np.add}
    for name, rule in rules.items():
        merged[name] = rule.reduceat(entries[name], starts)
    return merged
