"""The score from which records are flagged: a fixed one, or one that flags a fixed share."""

import math

import numpy as np

from oddflow.core.arrays import Doubles, Ints
from oddflow.core.evidence import Observation
from oddflow.features.warm_up import WARM_UP_ROWS
from oddflow.state.stateful import Stateful

_STEPS_PER_UNIT = 1000
_LONGEST_WAIT = 65_536


class Threshold(Stateful):
    name = "fixed"

    def __init__(self, threshold: float) -> None:
        self.threshold = threshold

    def follow(self, scores: Doubles, observation: Observation) -> Doubles | float:
        """Return the threshold for each of the next scores, and learn from them."""
        return self.threshold

    def freeze(self, fitted_scores: Ints) -> None:
        """Take note of the `histogram` of the scores that a model was fitted on."""


class FixedShare(Threshold):
    """Keeps a histogram of the scores, and moves the threshold to its quantile at fixed record counts."""

    name = "share"
    saved = ("counts", "seen", "move_at", "threshold")

    def __init__(self, threshold: float, share: float) -> None:
        super().__init__(threshold)
        self._share, self._is_frozen = share, False
        self.counts = np.zeros(0, np.int64)
        self.seen, self.move_at = 0, WARM_UP_ROWS

    def aim(self, counts: Ints) -> None:
        """Set the threshold by a `histogram` of scores, until as many records again have been seen."""
        wanted = math.ceil(self._share * (counts.sum() - 1))
        step = len(counts) - 1 - counts[::-1].cumsum().searchsorted(wanted)
        # If many records tie at the lowest score, none of them stands out.
        self.threshold = float(max(step, np.argmax(counts > 0) + 1)) / _STEPS_PER_UNIT
        self.move_at = self.seen + int(np.clip(counts.sum(), 1, _LONGEST_WAIT))

    def follow(self, scores: Doubles, observation: Observation) -> Doubles | float:
        if self._is_frozen:
            return self.threshold
        thresholds, start = np.empty(len(scores)), 0
        while start < len(scores):
            part = slice(start, start + self.move_at - self.seen)
            thresholds[part] = self.threshold
            self.counts = histogram(scores[part], self.counts)
            self.seen, start = self.seen + len(scores[part]), part.stop
            if self.seen == self.move_at:
                self.aim(self.counts)
        return thresholds

    def freeze(self, fitted_scores: Ints) -> None:
        """A model that kept no scores leaves the share to be found on the way."""
        self._is_frozen = bool(fitted_scores.any())
        if self._is_frozen:
            self.aim(fitted_scores)


def histogram(scores: Doubles, earlier: Ints | None = None) -> Ints:
    """Return how many scores there are at each thousandth, added to `earlier` counts."""
    earlier = np.zeros(1, np.int64) if earlier is None else earlier
    counts = np.bincount(np.rint(scores * _STEPS_PER_UNIT).astype(np.int64), minlength=len(earlier))
    counts[: len(earlier)] += earlier
    return counts
