"""How the scores are spread, and how many records each threshold would flag."""

from typing import Any

import numpy as np

from oddflow.core.arrays import Bools, Doubles
from oddflow.core.settings import DEFAULT_THRESHOLD
from oddflow.results.report.counts import Counts

_EDGES = np.arange(0, 12.01, 0.25)
_THRESHOLDS = (2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 12.0)


class Distribution:
    def __init__(self, expected_threshold: float) -> None:
        self._expected = expected_threshold
        self._counts = Counts()
        self._lowest_flagged, self._highest_other = np.inf, -np.inf

    def add(self, scores: Doubles, flagged: Bools) -> None:
        self._counts.add(np.clip(scores, 0, _EDGES[-1]))
        self._lowest_flagged = float(np.fmin.reduce(scores[flagged], initial=self._lowest_flagged))
        self._highest_other = float(np.fmax.reduce(scores[~flagged], initial=self._highest_other))

    def drawing(self, *, partial: bool) -> dict[str, Any]:
        """A `partial` file lacks the records below its lowest score, so lower thresholds get no count."""
        threshold = self._threshold()
        lowest = float(self._counts.table()[0].min(initial=np.inf)) if partial else 0
        lowest = min(lowest, threshold) if threshold is not None and self._highest_other < 0 else lowest
        own = [threshold] if threshold is not None and threshold <= _EDGES[-1] else []
        thresholds = np.array(sorted(value for value in {*_THRESHOLDS, *own} if value >= lowest))
        return {
            "threshold": threshold,
            "edges": _EDGES.tolist(),
            "atLeast": self._counts.at_least(_EDGES).tolist(),
            "lowest": lowest,
            "choices": [
                {"threshold": value, "count": count, "sensitivity": 10 ** (DEFAULT_THRESHOLD - value)}
                for value, count in zip(thresholds.tolist(), self._counts.at_least(thresholds).tolist(), strict=True)
            ],
        }

    def _threshold(self) -> float | None:
        """A scored file does not state its threshold: return the plainest that agrees with its verdicts, if any."""
        guesses = (self._expected, float(np.floor(self._lowest_flagged)), self._lowest_flagged)
        agreeing = (guess for guess in guesses if self._highest_other < guess <= self._lowest_flagged)
        return next(filter(np.isfinite, agreeing), None)
