"""Keep what surrounded each of the top records, and turn it into what the page shows when one is chosen."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Doubles, Ints
from oddflow.core.numerals import range_texts
from oddflow.features.cells import to_matrix, to_numbers
from oddflow.results.report.page import rounded, shortened
from oddflow.results.report.ranking import Entries
from oddflow.results.report.runs import Run, excerpt, joined, taken
from oddflow.results.report.scored import REASON, TEMPLATE, Scored, text_of
from oddflow.results.report.subject import NamedColumns, Subject

_NEIGHBOURING_LINES = 10
_LEAST_MARGIN = 50
_MOST_POINTS = 160
_USUAL_ROWS, _LEAST_USUAL_ROWS = 400, 20
_USUAL_SHARES = (0.01, 0.99)
_MOST_CHARTS = 5
_MOST_NUMBERS, _MOST_OTHER_COLUMNS = 16, 8
_LONGEST_RECORD, _LONGEST_LINE, _LONGEST_REASON, _LONGEST_CELL = 3000, 240, 400, 120
_NUMBER = r"(-?\d[\d.]*(?:e[+-]?\d+)?)"


@dataclass(frozen=True)
class Context:
    rows: Scored
    positions: Ints
    moments: Ints
    chosen: int
    """The row of the record itself."""
    shown: Ints
    usual: Ints
    """The rows that tell the usual range."""
    blamed: list[str]
    given: str | None
    """The column from which the first blamed one was predicted."""

    @property
    def reason(self) -> str:
        return shortened(self._word(REASON), _LONGEST_REASON)

    @property
    def template(self) -> str:
        return shortened(self._word(TEMPLATE), _LONGEST_LINE)

    def _word(self, name: str) -> str:
        return text_of(self.rows.words, name)[self.chosen].as_py() or ""


class Neighbourhood:
    """Consecutive runs, from which contexts are cut."""

    def __init__(self, runs: Sequence[Run], subject: Subject, named: NamedColumns) -> None:
        self._runs, self._subject, self._named = runs, subject, named
        self._first = runs[0].first
        self._flagged = np.concatenate([run.scored.flagged for run in runs])
        self._scores = np.concatenate([run.scored.scores for run in runs])
        self._keys = np.concatenate([run.keys for run in runs]) if subject.keys else None
        self._everything = np.arange(len(self._scores))

    def around(self, entries: Sequence[Entries]) -> list[Context]:
        """Cut out incidents or records of one run, each with the records of the same key before and after it."""
        home = next(run for run in reversed(self._runs) if run.first <= entries[0]["peak"])
        peaks = taken(home.scored, np.array([entry["peak"] for entry in entries]) - home.first).unpacked()
        reasons = text_of(peaks.words, REASON).fill_null("").to_pylist()
        return [self._context(*pair, peaks.fields.column_names) for pair in zip(entries, reasons, strict=True)]

    def _context(self, entry: Entries, reason: str, present: list[str]) -> Context:
        peak = int(entry["peak"]) - self._first
        same = self._everything if self._keys is None else np.flatnonzero(self._keys == self._keys[peak])
        if self._subject.is_log:
            place = same.searchsorted(peak)
            shown, usual = same[max(0, place - _NEIGHBOURING_LINES) : place + _NEIGHBOURING_LINES + 1], same[:0]
        else:
            start, stop = same.searchsorted([entry["first"] - self._first, entry["last"] - self._first + 1]).tolist()
            shown, usual = self._shown(same, start, stop, peak), self._usual(same, start, stop)
        positions = np.union1d(shown, usual) + self._first

        blamed, given = self._named(reason), self._named.given(reason)
        names = self._columns(present, [*blamed, *filter(None, [given])])
        parts, moments = [], []
        for run in self._runs:
            rows = positions[(positions >= run.first) & (positions < run.first + len(run.scored))] - run.first
            if len(rows):
                parts.append(_clipped(excerpt(run.scored, rows, names)))
                moments.append(run.moments[rows])
        chosen, shown, usual = (positions.searchsorted(rows + self._first) for rows in (np.array(peak), shown, usual))
        return Context(joined(parts), positions, np.concatenate(moments), int(chosen), shown, usual, blamed, given)

    def _shown(self, same: Ints, start: int, stop: int, peak: int) -> Ints:
        margin = max(_LEAST_MARGIN, (stop - start) // 2)
        rows = same[max(0, start - margin) : stop + margin]
        if len(rows) <= _MOST_POINTS:
            return rows
        # Each stride is shown by its highest flagged record if it has one, and by its first otherwise.
        strides = np.pad(rows, (0, -len(rows) % _MOST_POINTS), "edge").reshape(_MOST_POINTS, -1)
        best = np.where(self._flagged[strides], self._scores[strides], 0).argmax(1)
        return np.union1d(strides[np.arange(_MOST_POINTS), best], [peak, same[start], same[stop - 1]])

    def _usual(self, same: Ints, start: int, stop: int) -> Ints:
        """Return the latest ordinary rows before the incident; if there are few, also the first ones after it."""
        before, after = same[max(0, start - 8 * _USUAL_ROWS) : start], same[stop : stop + 8 * _USUAL_ROWS]
        before, after = before[~self._flagged[before]][-_USUAL_ROWS:], after[~self._flagged[after]]
        return np.append(before, after[: max(0, _USUAL_ROWS // 4 - len(before))])

    def _columns(self, present: list[str], named: list[str]) -> list[str]:
        subject = self._subject
        if subject.is_log:
            return present
        numbers = set(subject.numbers)
        others = [name for name in present if name not in numbers][:_MOST_OTHER_COLUMNS]
        return list(dict.fromkeys([*named, *subject.numbers[:_MOST_NUMBERS], *subject.keys, *others]))


def log_detail(context: Context, subject: Subject) -> dict[str, Any]:
    lines = subject.lines(context.rows.fields).to_pylist()
    return _common(context) | {
        "lines": [
            shortened(line or "", _LONGEST_RECORD if row == context.chosen else _LONGEST_LINE)
            for row, line in enumerate(lines)
        ]
    }


def table_detail(context: Context, subject: Subject) -> dict[str, Any]:
    """Return the record's cells. Each number has its usual range, and the oddest have their neighbours too."""
    fields, record = context.rows.fields, context.rows.fields.slice(context.chosen, 1)
    cells: list[dict[str, Any]] = []
    charted = []
    for name in filter(subject.shows, fields.column_names):
        value = shortened(text_of(record, name)[0].as_py() or "", _LONGEST_CELL)
        cell: dict[str, Any] = {"name": shortened(name, _LONGEST_CELL), "value": value}
        cell["blamed"] = name in context.blamed and name not in subject.keys
        cells.append(cell)
        if name not in subject.numbers and not (cell["blamed"] and name not in subject.categories):
            continue
        values = to_numbers(fields[name])
        if np.isnan(values).all():
            continue
        own, distance = values[context.chosen], 0.0
        if bounds := _stated_range(name, context.reason) or _usual_range(values[context.usual]):
            low, high = bounds
            cell |= {"low": low, "high": high}
            distance = float(np.nan_to_num(abs(float(own) - (low / 2 + high / 2)) / max(high - low, 1e-300)))
        mention = context.blamed.index(name) if cell["blamed"] else len(context.blamed)
        charted.append((mention, -distance, len(cells) - 1, values[context.shown]))
        cell["number"] = float(own)
    for rank, (*_, place, values) in enumerate(sorted(charted, key=lambda entry: entry[:3])[:_MOST_CHARTS]):
        cells[place] |= {"rank": rank, "around": rounded(values)}
    if ranged := [cell for cell in cells if "low" in cell]:
        texts = range_texts(*(np.array([cell[end] for cell in ranged]) for end in ("low", "high")))
        for cell, text in zip(ranged, texts.to_pylist(), strict=True):
            cell["usual"] = text
    return _common(context) | {"cells": cells, "pair": _pair(context)}


def _pair(context: Context) -> dict[str, Any] | None:
    """A value that is only odd `given` another shows in a chart of the two, and in neither's own."""
    if context.given is None:
        return None
    names = context.given, context.blamed[0]
    rows = np.append(np.union1d(context.shown, context.usual[-_MOST_POINTS // 2 :]), context.chosen)
    x, y = to_matrix(context.rows.fields, list(names))[:, rows]
    if np.isnan(x[-1] + y[-1]):
        return None
    return {
        "names": [shortened(name, _LONGEST_CELL) for name in names],
        "x": rounded(x),
        "y": rounded(y),
        "flagged": context.rows.flagged[rows].astype(int).tolist(),
    }


def _common(context: Context) -> dict[str, Any]:
    return {
        "chosen": int(context.shown.searchsorted(context.chosen)),
        "records": (context.positions[context.shown] + 1).tolist(),
        "flagged": context.rows.flagged[context.shown].astype(int).tolist(),
    }


def _stated_range(name: str, reason: str) -> tuple[float, float] | None:
    """The model's own range comes first, so that a chart never contradicts the reason above it."""
    _, named, rest = f" {reason}".partition(f" {name}=")
    stated = re.match(rf"\S+ \([a-z ]*usual {_NUMBER}(?: to {_NUMBER})?[ )]", rest) if named else None
    try:
        return (float(stated[1]), float(stated[2] or stated[1])) if stated else None
    except ValueError:
        return None


def _usual_range(values: Doubles) -> tuple[float, float] | None:
    values = np.sort(values[~np.isnan(values)])
    if len(values) < _LEAST_USUAL_ROWS:
        return None
    low, high = (float(values[round(share * (len(values) - 1))]) for share in _USUAL_SHARES)
    return low, high


def _clipped(rows: Scored) -> Scored:
    """Hundreds of contexts are held, and one cell may have megabytes."""
    if rows.fields.nbytes < 1 << 17:
        return rows
    fields = rows.fields
    for index, column in enumerate(fields.columns):
        if column.nbytes > 64 * len(rows):
            name = fields.column_names[index]
            longest = _LONGEST_RECORD if len(rows) <= 2 * _NEIGHBOURING_LINES + 1 else _LONGEST_CELL
            text: pa.Array = pc.utf8_slice_codeunits(text_of(fields, name), 0, longest + 1)
            fields = fields.set_column(index, name, text)
    return replace(rows, fields=fields)
