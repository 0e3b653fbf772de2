"""Cut the stream of scored records into long runs, so that neither the page nor its cost depends on block sizes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Hashes, Ints
from oddflow.results.report.scored import Scored, stacked

RUN_ROWS = 1 << 17
_RUN_BYTES = 16 << 20
_MOST_PARTS = 256


@dataclass(frozen=True)
class Run:
    scored: Scored
    first: int
    """How many records came before."""
    moments: Ints
    """Where each record lies on the page's horizontal axis: its time, or else its number."""
    keys: Hashes


class Gatherer:
    def __init__(self) -> None:
        self._parts: list[Scored] = []
        self._rows = self._bytes = 0

    def add(self, part: Scored) -> Iterator[Scored]:
        """Yield the runs that this part completes. Wide records make shorter runs."""
        while len(part):
            head = _sliced(part, slice(0, RUN_ROWS - self._rows))
            part = _sliced(part, slice(len(head), None))
            self._parts.append(head)
            self._rows += len(head)
            self._bytes += head.fields.nbytes
            if self._rows == RUN_ROWS or self._bytes >= _RUN_BYTES:
                yield from self.rest()
            elif len(self._parts) == _MOST_PARTS:
                self._parts = [joined(self._parts)]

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
    fields, words = (
        table.take(rows) if table.num_columns else table.slice(0, len(rows)) for table in (scored.fields, scored.words)
    )
    return Scored(fields, words, scored.scores[rows], scored.flagged[rows], scored.incidents[rows])


def _sliced(scored: Scored, rows: slice) -> Scored:
    tables: list[pa.Table] = [table[rows] for table in (scored.fields, scored.words)]
    return Scored(tables[0], tables[1], scored.scores[rows], scored.flagged[rows], scored.incidents[rows])
