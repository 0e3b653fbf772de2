"""How the scores are spread, and how many records each threshold would flag."""

import math
from typing import Any

import numpy as np

from oddflow.core.arrays import Bools, Doubles, Ints
from oddflow.results.report.counts import Counts

_LEAST_TOP = 12
_LEAST_THRESHOLD = 1  # Flags one normal record in ten.
_MOST_THRESHOLD = 100  # What the option takes.
_PLAIN_THRESHOLDS = (3.0, 4.0, 5.0, 6.0, 8.0)
_MULTIPLES = (10, 2, 1 / 2, 1 / 4, 1 / 10, 1 / 100)
"""Of the number that was flagged."""
_NEAR_ENOUGH = 0.1


class Distribution:
    def __init__(self, expected_threshold: float) -> None:
        self._expected = expected_threshold
        self._counts = Counts()
        self._flagged = 0
        self._lowest_flagged, self._highest_other = np.inf, -np.inf

    def add(self, scores: Doubles, flagged: Bools) -> None:
        self._counts.add(np.clip(scores, 0, _MOST_THRESHOLD))
        self._flagged += int(np.count_nonzero(flagged))
        self._lowest_flagged = float(np.fmin.reduce(scores[flagged], initial=self._lowest_flagged))
        self._highest_other = float(np.fmax.reduce(scores[~flagged], initial=self._highest_other))

    def drawing(self, *, partial: bool) -> dict[str, Any]:
        """A `partial` file lacks records up to its lowest score, so only higher thresholds get a count."""
        scores = self._counts.table()[0]
        lowest = float(scores.min(initial=_MOST_THRESHOLD)) if partial else 0
        threshold = self._threshold()
        by_count = [
            self._flagging(max(1, multiple * self._flagged), scores[scores > max(lowest, _LEAST_THRESHOLD)])
            for multiple in _MULTIPLES
        ]
        # Of thresholds that flag the same records, the one in force is shown, or else the plainest.
        choices: dict[int, float] = {}
        for value in filter(None, [threshold, *_PLAIN_THRESHOLDS, *by_count]):
            if lowest < value <= _MOST_THRESHOLD:
                choices.setdefault(int(self._at_least([value])[0]), value)
        top = 4 * math.ceil(max([_LEAST_TOP, *choices.values()]) / 4)
        edges = np.linspace(0, top, 1 + top * (4 if top <= 2 * _LEAST_TOP else 1))
        return {
            "threshold": threshold,
            "edges": edges.tolist(),
            "atLeast": self._counts.at_least(edges).tolist(),
            "lowest": lowest,
            "choices": [{"threshold": choices[count], "count": count} for count in sorted(choices, reverse=True)],
        }

    def _flagging(self, count: float, scores: Doubles) -> float | None:
        """Return the threshold with the fewest digits that flags about this many records."""
        if not len(scores):
            return None
        nearest = float(scores[np.abs(np.log(self._counts.at_least(scores) / count)).argmin()])
        candidates = [math.floor(round(nearest * scale, 6)) / scale for scale in (1, 10, 100)]
        *counts, best = self._at_least([*candidates, nearest]).tolist()
        near = (value for value, own in zip(candidates, counts, strict=True) if own <= best * (1 + _NEAR_ENOUGH))
        return next((value for value in near if value >= scores[0]), nearest)

    def _at_least(self, thresholds: list[float]) -> Ints:
        return self._counts.at_least(np.array(thresholds))

    def _threshold(self) -> float | None:
        """A scored file does not state its threshold: return the plainest that agrees with its verdicts, if any."""
        if self._highest_other < 0:  # Any threshold up to the lowest score would agree.
            return None
        guesses = (self._expected, float(np.floor(self._lowest_flagged)), self._lowest_flagged)
        agreeing = (guess for guess in guesses if self._highest_other < guess <= self._lowest_flagged)
        return next(filter(np.isfinite, agreeing), None)
