"""A run of scored rows, and on request their causes, their usual ranges and each detector's own view."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.scorers.tables.causes import NONE, Causes, find_causes
from oddflow.scorers.tables.ensemble import Ensemble


@dataclass(frozen=True)
class Span:
    """Consecutive rows that one ensemble scored."""

    ensemble: Ensemble
    deviations: Floats
    levels: Doubles
    rarity: Floats
    raw_scores: Floats
    """(detectors, rows)"""

    def excused(self, least_changes: Doubles, least_rarity: float) -> Span:
        """Score the rare rows again without the values that miss by less than (columns, down and up) changes."""
        deviations, rarity = self.deviations.copy(), self.rarity.copy()
        rows = np.arange(len(rarity))
        while len(rows := rows[rarity[rows] >= least_rarity]):
            columns, expected, _ = find_causes(self.ensemble, deviations[:, rows])
            changes = deviations[columns, rows[:, None]] - expected[1]
            is_small = (columns != NONE) & (np.abs(changes) < least_changes[columns, (changes > 0).astype(int)])
            deviations[columns[is_small], rows[np.nonzero(is_small)[0]]] = np.nan
            rows = rows[is_small.any(1)]
            rarity[rows] = np.minimum(rarity[rows], self.ensemble.score(deviations[:, rows]).rarity)
        return replace(self, deviations=deviations, rarity=rarity)


class Scored:
    def __init__(self, spans: list[Span], units: Doubles, shown: Doubles, learned: Doubles | None) -> None:
        """`shown` has each column's least and greatest value before these rows, which the `learned` values widen."""
        self._spans, self._units, self._shown, self._learned = spans, units, shown, learned
        self.rarity = _joined([span.rarity for span in spans])

    def causes(self, rows: Ints) -> Causes:
        """Return the causes of rows in rising order, in the columns' own units."""
        firsts = np.cumsum([0, *(len(span.rarity) for span in self._spans[:-1])])
        groups = zip(self._spans, firsts, np.split(rows, rows.searchsorted(firsts[1:])), strict=True)
        pairs = [(span, group - first) for span, first, group in groups if len(group)]
        found = [
            find_causes(ensemble, np.hstack([span.deviations[:, at] for span, at in run]))
            for ensemble, run in itertools.groupby(pairs, lambda pair: pair[0].ensemble)
        ]
        columns = np.concatenate([causes.columns for causes in found])
        levels = np.vstack([span.levels[:, at].T for span, at in pairs])
        expected = np.concatenate([causes.expected for causes in found], axis=1)
        expected = self._in_units(expected, np.take_along_axis(levels, columns, axis=1), columns, rows[:, None])
        return Causes(columns, expected, np.concatenate([causes.partners for causes in found]))

    def usual(self, column: int) -> tuple[Doubles, Doubles]:
        """Return the ends of a column's usual range at each row."""
        ends = np.reshape([span.ensemble.usual_ranges()[column] for span in self._spans], (-1, 2))
        ends = ends.T.repeat([len(span.rarity) for span in self._spans], axis=1)
        levels = np.concatenate([np.empty(0), *(span.levels[column] for span in self._spans)])
        low, high = self._in_units(ends, levels, np.full(len(levels), column), np.arange(len(levels)))
        return low, high

    def own_rarity(self, index: int) -> Floats:
        return _joined([span.ensemble.own_rarity(index, span.raw_scores[index]) for span in self._spans])

    def raw_scores(self, index: int) -> Floats:
        return _joined([span.raw_scores[index] for span in self._spans])

    def labels(self, name: str) -> pa.Array:
        parts = [span.ensemble.labels(name, span.deviations) for span in self._spans]
        return pa.chunked_array(parts, pa.string()).combine_chunks()

    def _in_units(self, deviations: Doubles, levels: Doubles, columns: Ints, rows: Ints) -> Doubles:
        """A range that has moved with its level is cut to what the column had shown before each row."""
        with np.errstate(over="ignore"):
            values = levels + deviations * self._units[columns]
        least, most = self._shown[columns, 0], self._shown[columns, 1]
        if self._learned is not None:
            for column in np.unique(columns[((values < least) | (values > most)).any(0)]).tolist():
                here = columns == column
                for side, (ends, extreme) in enumerate(((least, np.fmin), (most, np.fmax))):
                    so_far = extreme.accumulate(np.append(self._shown[column, side], self._learned[column]))
                    ends[here] = so_far[np.broadcast_to(rows, here.shape)[here]]
        return np.asarray(values.clip(least, most))


def _joined(parts: list[Floats]) -> Floats:
    return np.concatenate([np.empty(0, np.float32), *parts])
