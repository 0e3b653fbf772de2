"""From a raw score to a rarity: about one normal row in 10^rarity scores this high."""

import numpy as np

from oddflow.arrays import Floats
from oddflow.detectors.fences import Fences
from oddflow.state import Stateful

_KNOT_SHARES = np.array([1, 0.97, 0.9, 0.8, 0.65, 0.5, 0.35, 0.25, 0.16, 0.1, 0.06, 0.035])
_LEAST_ROWS_ABOVE_A_KNOT = 40


class Calibration(Stateful):
    """Counts among normal rows where there are enough of them, and a fitted tail beyond."""

    saved = ("knots", "rarities", "tail")

    def __init__(self) -> None:
        self.tail = Fences()

    def fit(self, scores: Floats) -> None:
        """Learn from the scores of normal rows that the detector has not learned from."""
        self.tail.fit(scores[None], set_faults_aside=False)
        ordered = np.sort(scores)
        shares = _KNOT_SHARES[min(0.5, _LEAST_ROWS_ABOVE_A_KNOT / len(scores)) <= _KNOT_SHARES]
        self.knots = np.unique(ordered[((1 - shares) * len(scores)).astype(np.int64)])
        self.rarities = np.log10(len(scores) / (len(scores) - ordered.searchsorted(self.knots)))

    def rarity(self, scores: Floats) -> Floats:
        rarity = np.interp(scores, self.knots, self.rarities).astype(np.float32)
        beyond = np.flatnonzero(scores > self.knots[-1])
        # The fences allow for being odd on either of two sides; a score is odd on one.
        rarity[beyond] = np.maximum(self.tail.rarity(scores[None, beyond].copy())[0] + np.log10(2), self.rarities[-1])
        return rarity
