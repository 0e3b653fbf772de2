"""Keep what surrounded each of the listed records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Doubles, Ints
from oddflow.results.report.blame import blamed, blamed_templates
from oddflow.results.report.page import shortened
from oddflow.results.report.ranking import Entries
from oddflow.results.report.runs import Run, excerpt, joined, taken
from oddflow.results.report.scored import REASON, Scored, text_of
from oddflow.results.report.sessions import rows_of, session_of
from oddflow.results.report.subject import Subject

NEIGHBOURING_LINES = 10
MOST_POINTS = 160
LONGEST_RECORD, LONGEST_LINE, LONGEST_CELL, LONGEST_REASON = 3000, 240, 120, 400
_SESSION_REACH = -20_000, 2000
_LEAST_MARGIN = 50
_USUAL_ROWS = 400
_MOST_NUMBERS, _MOST_OTHER_COLUMNS = 16, 8


@dataclass(frozen=True)
class Context:
    rows: Scored
    positions: Ints
    moments: Ints
    chosen: int
    """The row of the record itself."""
    shown: Ints
    usual: Ints
    """The ordinary rows that tell the recent range."""
    bands: dict[str, Doubles]
    """The (2, shown) ends of what the model expected, for the columns of which it expected anything."""

    @property
    def record(self) -> Scored:
        return taken(self.rows, np.array([self.chosen]))

    @property
    def reason(self) -> str:
        return shortened(text_of(self.rows.words, REASON)[self.chosen].as_py() or "", LONGEST_REASON)

    @property
    def template(self) -> str:
        return shortened(blamed_templates(self.record)[0].as_py() or "", LONGEST_LINE)


class Neighbourhood:
    """Consecutive runs, from which contexts are cut."""

    def __init__(self, runs: Sequence[Run], subject: Subject) -> None:
        self._runs, self._subject = runs, subject
        self._first = runs[0].first
        self._flagged = np.concatenate([run.scored.flagged for run in runs])
        self._scores = np.concatenate([run.scored.scores for run in runs])
        self._keys = np.concatenate([run.keys for run in runs]) if subject.keys else None
        self._everything = np.arange(len(self._scores))

    def around(self, entry: Entries, also: Sequence[str]) -> Context:
        """Cut out an incident or a record, with the records of the same key before and after it."""
        peak = int(entry["peak"]) - self._first
        same = self._everything if self._keys is None else np.flatnonzero(self._keys == self._keys[peak])
        ((home, row),) = self._located(np.array([entry["peak"]]))
        record = taken(home.scored, row).unpacked()
        if self._subject.is_log:
            same = np.union1d(self._of_session(session, peak), [peak]) if (session := session_of(record)) else same
            place = same.searchsorted(peak)
            shown, usual = same[max(0, place - NEIGHBOURING_LINES) : place + NEIGHBOURING_LINES + 1], same[:0]
        else:
            start, stop = same.searchsorted([entry["first"] - self._first, entry["last"] - self._first + 1]).tolist()
            shown, usual = self._shown(same, start, stop, peak), self._usual(same, start, stop)
        positions = np.union1d(shown, usual) + self._first

        names = self._columns(record, also)
        located = self._located(positions)
        rows = joined([_clipped(excerpt(run.scored, own, names)) for run, own in located])
        moments = np.concatenate([run.moments[own] for run, own in located])
        bands = {} if self._subject.is_log else self._bands(names, shown + self._first)
        chosen, shown, usual = (positions.searchsorted(own + self._first) for own in (np.array(peak), shown, usual))
        return Context(rows, positions, moments, int(chosen), shown, usual, bands)

    def _located(self, positions: Ints) -> list[tuple[Run, Ints]]:
        within = ((run, positions[(positions >= run.first) & (positions < run.stop)]) for run in self._runs)
        return [(run, own - run.first) for run, own in within if len(own)]

    def _of_session(self, session: str, peak: int) -> Ints:
        start, stop = (self._first + peak + reach for reach in _SESSION_REACH)
        return np.concatenate(
            [
                rows_of(session, run.scored, max(start - run.first, 0), max(stop - run.first, 0))
                + run.first
                - self._first
                for run in self._runs
            ]
        )

    def _bands(self, names: Sequence[str], positions: Ints) -> dict[str, Doubles]:
        located = self._located(positions)
        bands = {name: np.hstack([run.scored.bands(name, rows) for run, rows in located]) for name in names}
        return {name: ends for name, ends in bands.items() if np.isfinite(ends).any()}

    def _shown(self, same: Ints, start: int, stop: int, peak: int) -> Ints:
        margin = max(_LEAST_MARGIN, (stop - start) // 2)
        rows = same[max(0, start - margin) : stop + margin]
        if len(rows) <= MOST_POINTS:
            return rows
        # Each stride is shown by its highest flagged record if it has one, and by its first otherwise.
        strides = np.pad(rows, (0, -len(rows) % MOST_POINTS), "edge").reshape(MOST_POINTS, -1)
        best = np.where(self._flagged[strides], self._scores[strides], 0).argmax(1)
        return np.union1d(strides[np.arange(MOST_POINTS), best], [peak, same[start], same[stop - 1]])

    def _usual(self, same: Ints, start: int, stop: int) -> Ints:
        """Return the latest ordinary rows before the incident; if there are few, also the first ones after it."""
        before, after = same[max(0, start - 8 * _USUAL_ROWS) : start], same[stop : stop + 8 * _USUAL_ROWS]
        before, after = before[~self._flagged[before]][-_USUAL_ROWS:], after[~self._flagged[after]]
        return np.append(before, after[: max(0, _USUAL_ROWS // 4 - len(before))])

    def _columns(self, record: Scored, also: Sequence[str]) -> list[str]:
        subject, present = self._subject, record.fields.column_names
        if subject.is_log:
            return list(present)
        named = [*blamed(record.findings)[1], *filter(None, record.findings["partner"]), *also]
        numbers = set(subject.numbers)
        others = [name for name in present if name not in numbers][:_MOST_OTHER_COLUMNS]
        numbers_first = [*named, *subject.numbers[:_MOST_NUMBERS], *subject.shown_keys, *others]
        return list(dict.fromkeys([*numbers_first, *subject.telling_categories]))


def _clipped(rows: Scored) -> Scored:
    """Hundreds of contexts are held, and one cell may have megabytes."""
    if rows.fields.nbytes < 1 << 17:
        return rows
    fields = rows.fields
    for index, column in enumerate(fields.columns):
        if column.nbytes > 64 * len(rows):
            name = fields.column_names[index]
            longest = LONGEST_RECORD if len(rows) <= 2 * NEIGHBOURING_LINES + 1 else 2 * LONGEST_CELL
            text: pa.Array = pc.utf8_slice_codeunits(text_of(fields, name), 0, longest + 1)
            fields = fields.set_column(index, name, text)
    return replace(rows, fields=fields)
