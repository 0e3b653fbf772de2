"""The score over time, thinned to the highest of each stretch so that no peak disappears."""

import numpy as np

from oddflow.core.arrays import Doubles, Ints
from oddflow.results.report.runs import Run

MOST_STRETCHES = 3000


class Timeline:
    """Stretches are 2^shift wide and exist only where there are records, so order and stray dates do no harm."""

    def __init__(self) -> None:
        self.moments: Ints = np.empty(0, np.int64)
        """That of each stretch's highest score."""
        self.scores: Doubles = np.empty(0)
        self.flagged: Ints = np.empty(0, np.int64)
        self.records: Ints = np.empty(0, np.int64)
        self._shift = 0

    def add(self, run: Run) -> None:
        known = ~np.isnan(run.scored.scores)
        moments = np.append(self.moments, run.moments[known])
        scores = np.append(self.scores, run.scored.scores[known])
        flagged = np.append(self.flagged, run.scored.flagged[known])
        records = np.append(self.records, np.ones(len(moments) - len(self.moments), np.int64))
        if not len(moments):
            return
        if (moments[1:] < moments[:-1]).any():
            order = np.argsort(moments)
            moments, scores, flagged, records = moments[order], scores[order], flagged[order], records[order]
        starts = _starts(moments >> self._shift)
        while len(starts) > MOST_STRETCHES:
            self._shift += 1
            starts = starts[_starts(moments[starts] >> self._shift)]
        self.scores = np.maximum.reduceat(scores, starts)
        peaks = np.flatnonzero(scores == np.repeat(self.scores, np.diff(starts, append=len(scores))))
        self.moments = moments[peaks[peaks.searchsorted(starts)]]
        self.flagged, self.records = np.add.reduceat(flagged, starts), np.add.reduceat(records, starts)


def _starts(ordered: Ints) -> Ints:
    return np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
