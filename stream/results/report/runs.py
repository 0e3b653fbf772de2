"""Cut the stream of scored records into long runs, so that neither the page nor its cost depends on block sizes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from oddflow.core.arrays import Hashes, Ints
from oddflow.results.report.bands import chained, settled, shifted
from oddflow.results.report.scored import Scored, stacked

RUN_ROWS = 1 << 15
"""Four runs are held at a time, each with all that its scorer kept of every cell."""
_FEWEST_ROWS, _MOST_ROWS = 1 << 11, 1 << 17
_RUN_CELLS = 1 << 18
_ROWS_OF_A_KEY = 32
_RUN_BYTES = 16 << 20
_MOST_PARTS = 256
_MOST_SETTLED_COLUMNS = 256


@dataclass(frozen=True)
class Run:
    scored: Scored
    first: int
    """How many records came before."""
    moments: Ints
    """Where each record lies on the page's horizontal axis: its time, or else its number."""
    keys: Hashes

    @property
    def stop(self) -> int:
        return self.first + len(self.scored)


class Gatherer:
    def __init__(self) -> None:
        self._parts: list[Scored] = []
        self._rows = self._bytes = 0
        self.keys = 1
        """In the last run. Many keys need longer runs, so that a record has neighbours of its own key."""

    def add(self, part: Scored) -> Iterator[Scored]:
        """Yield the runs that this part completes. Wide records make shorter runs."""
        while len(part):
            rows = min(RUN_ROWS, max(_RUN_CELLS // max(part.fields.num_columns, 1), _FEWEST_ROWS))
            rows = min(max(rows, _ROWS_OF_A_KEY * self.keys, self._rows + 1), _MOST_ROWS)
            head = _sliced(part, 0, min(len(part), rows - self._rows))
            part = _sliced(part, len(head), len(part))
            self._parts.append(head)
            self._rows += len(head)
            self._bytes += head.fields.nbytes
            if self._rows == rows or self._bytes >= _RUN_BYTES:
                yield from self.rest()
            elif len(self._parts) == _MOST_PARTS:
                whole = joined(self._parts)
                names = whole.fields.column_names[:_MOST_SETTLED_COLUMNS]
                self._parts = [replace(whole, bands=settled(whole.bands, names, len(whole)))]

    def rest(self) -> Iterator[Scored]:
        parts, self._parts, self._rows, self._bytes = self._parts, [], 0, 0
        if parts:
            yield joined(parts)


def joined(parts: Sequence[Scored]) -> Scored:
    return Scored(
        stacked([part.fields for part in parts]),
        stacked([part.words for part in parts]),
        np.concatenate([part.scores for part in parts]),
        np.concatenate([part.flagged for part in parts]),
        np.concatenate([part.incidents for part in parts]),
        np.concatenate([part.findings for part in parts]),
        chained([part.bands for part in parts], list(map(len, parts))),
    )


def excerpt(scored: Scored, rows: Ints, names: Sequence[str]) -> Scored:
    """Return a compact copy of some rows and columns."""
    if scored.is_packed:
        return _with_only(taken(scored, rows).unpacked(), names)
    return taken(_with_only(scored, names), rows)


def column_names(scored: Scored) -> list[str]:
    """Of packed records, those of the flagged ones, which are all that a reason can name."""
    source = taken(scored, np.flatnonzero(scored.flagged)).unpacked() if scored.is_packed else scored
    return list(source.fields.column_names)


def _with_only(scored: Scored, names: Sequence[str]) -> Scored:
    present = [name for name in names if scored.fields.schema.get_field_index(name) >= 0]
    return replace(scored, fields=scored.fields.select(present))


def taken(scored: Scored, rows: Ints) -> Scored:
    """Return a compact copy of some rows, without their bands."""
    fields, words = (
        table.take(rows) if table.num_columns else table.slice(0, len(rows)) for table in (scored.fields, scored.words)
    )
    flagged = scored.flagged[rows]
    findings = scored.findings[np.flatnonzero(scored.flagged).searchsorted(rows[flagged])]
    return Scored(fields, words, scored.scores[rows], flagged, scored.incidents[rows], findings)


def _sliced(scored: Scored, start: int, stop: int) -> Scored:
    if stop - start == len(scored):
        return scored
    rows, before = slice(start, stop), np.count_nonzero(scored.flagged[:start])
    fields, words = (table[rows] for table in (scored.fields, scored.words))
    flagged = scored.flagged[rows]
    findings = scored.findings[before : before + np.count_nonzero(flagged)]
    return Scored(
        fields, words, scored.scores[rows], flagged, scored.incidents[rows], findings, shifted(scored.bands, start)
    )
