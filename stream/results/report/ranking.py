"""The highest-scoring incidents and records of a stream. Of equal scores, the earlier wins."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from oddflow.core.arrays import Doubles, Ints
from oddflow.features.cells import to_numbers
from oddflow.results.report.blame import blamed
from oddflow.results.report.runs import Run
from oddflow.results.report.scored import NO_INCIDENT, TEMPLATE_ID

MOST_INCIDENTS = 200
MOST_RECORDS = 100
_MOST_TEMPLATES = 10_000
_MOST_COLUMNS = 5
# No incident stays open for this many records without a flag, so older ones that are not among the best can go.
_FORGOTTEN_AFTER_RECORDS = 500_000

type Entries = NDArray[Any]
_ENTRY = np.dtype(
    [
        ("number", "i8"),  # Of the incident; for the lines of a log, of the template.
        ("scoring", "i8"),  # Each scoring numbers these from the start.
        ("score", "f8"),
        ("peak", "i8"),  # Positions in the stream, from 0.
        ("first", "i8"),
        ("last", "i8"),
        ("start", "i8"),  # Moments.
        ("end", "i8"),
        ("count", "i8"),  # Of flagged records.
    ]
)


class Ranking:
    def __init__(self) -> None:
        self.records: Entries = np.empty(0, _ENTRY)
        """Of a log, the highest line of each template, which stands for the others."""
        self.incidents: Entries = np.empty(0, _ENTRY)
        self._recent: Entries = np.empty(0, _ENTRY)
        self._templates: Entries = np.empty(0, _ENTRY)
        self._columns: Counter[tuple[int, int, str]] = Counter()
        self._forgotten = 0
        self._restarts: list[int] = []

    @property
    def incident_count(self) -> int:
        return self._forgotten + len(self._recent)

    def restart(self, position: int) -> None:
        """From this record on, incident numbers are those of another scoring."""
        self._restarts.append(position)

    def columns(self) -> list[list[tuple[str, int]]]:
        """Return for each of `incidents` the columns that most of its records are blamed on, and on how many."""
        counts: dict[tuple[int, int], Counter[str]] = {key: Counter() for key in _identities(self.incidents)}
        for (scoring, number, name), count in self._columns.items():
            if (scoring, number) in counts:
                counts[scoring, number][name] = count
        return [own.most_common(_MOST_COLUMNS) for own in counts.values()]

    def contenders(self, scores: Doubles, templates: Ints | None) -> Ints:
        """Return the rows of the next run that may be among the top records."""
        bar = self.records["score"][-1] if len(self.records) == MOST_RECORDS else -np.inf
        rows = np.flatnonzero(scores > bar)
        if templates is not None:
            distinct, which = np.unique(templates[rows], return_inverse=True)
            highest = np.full(len(distinct), -np.inf)
            np.maximum.at(highest, which, scores[rows])
            rows = rows[scores[rows] == highest[which]]
            rows = np.sort(rows[np.unique(templates[rows], return_index=True)[1]])
        return rows[np.argsort(-scores[rows], kind="stable")[:MOST_RECORDS]]

    def add(self, run: Run) -> None:
        templates = templates_of(run.scored.words)
        rows = self.contenders(run.scored.scores, templates)
        if templates is None:
            candidates = np.append(self.records, entries_of(run, rows))
        else:
            rows = np.union1d(rows, np.flatnonzero(run.scored.flagged & ~np.isnan(run.scored.scores)))
            candidates = _merged(np.append(self._templates, self._numbered(run, rows, templates)))
            self._templates = candidates[_best(candidates, _MOST_TEMPLATES)]
        self.records = candidates[_best(candidates, MOST_RECORDS)]
        self._add_incidents(run)

    def _add_incidents(self, run: Run) -> None:
        scored = run.scored
        counted = (scored.incidents != NO_INCIDENT) & ~np.isnan(scored.scores)
        if not counted.any():
            return
        entries = self._numbered(run, np.flatnonzero(counted), scored.incidents)
        places, names = blamed(scored.findings[counted[scored.flagged]])
        self._columns.update((*key, name) for key, name in zip(_identities(entries[places]), names, strict=True))
        recent = _merged(np.append(self._recent, entries))
        best = _best(recent, MOST_INCIDENTS)
        kept = recent["last"] >= run.first + len(scored) - _FORGOTTEN_AFTER_RECORDS
        kept[best] = True
        self.incidents, self._recent = recent[best], recent[kept]
        self._forgotten += len(recent) - len(self._recent)
        if not kept.all():
            known = set(_identities(self._recent))
            self._columns = Counter({key: count for key, count in self._columns.items() if key[:2] in known})

    def _numbered(self, run: Run, rows: Ints, numbers: Ints) -> Entries:
        entries = entries_of(run, rows)
        entries["number"], entries["scoring"] = numbers[rows], np.searchsorted(self._restarts, entries["peak"], "right")
        return entries


def templates_of(words: pa.Table) -> Ints | None:
    """Return the number of each line's template, unless the records have none."""
    if TEMPLATE_ID not in words.column_names:
        return None
    numbers = to_numbers(words[TEMPLATE_ID])
    return np.where(np.abs(numbers) < 2**62, numbers, -1).astype(np.int64)


def entries_of(run: Run, rows: Ints) -> Entries:
    entries = np.zeros(len(rows), _ENTRY)
    entries["score"], entries["count"] = np.nan_to_num(run.scored.scores[rows]), run.scored.flagged[rows]
    entries["peak"] = entries["first"] = entries["last"] = run.first + rows
    entries["start"] = entries["end"] = run.moments[rows]
    return entries


def _identities(entries: Entries) -> list[tuple[int, int]]:
    return list(entries[["scoring", "number"]].tolist())


def _best(entries: Entries, count: int) -> Ints:
    bar = np.partition(entries["score"], -count)[-count] if len(entries) > count else -np.inf
    rows = np.flatnonzero(entries["score"] >= bar)
    return rows[np.lexsort((entries["peak"][rows], -entries["score"][rows]))[:count]]


def _merged(entries: Entries) -> Entries:
    """Return one entry for each number. The entries of one number must be in order of arrival."""
    if not len(entries):
        return entries
    entries = entries[np.lexsort((-entries["score"], entries["number"], entries["scoring"]))]
    differs = (np.diff(entries["number"]) != 0) | (np.diff(entries["scoring"]) != 0)
    starts = np.flatnonzero(np.append(True, differs))
    merged = entries[starts]
    rules = {"first": np.minimum, "last": np.maximum, "start": np.minimum, "end": np.maximum, "count": np.add}
    for name, rule in rules.items():
        merged[name] = rule.reduceat(entries[name], starts)
    return merged
