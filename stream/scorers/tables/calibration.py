"""From a raw score to a rarity: about one normal row in 10^rarity scores this high."""

import math

import numpy as np

from oddflow.core.arrays import Floats
from oddflow.core.jit import lean_kernel
from oddflow.core.tape import step
from oddflow.detectors.fences import Fences
from oddflow.state.stateful import Stateful

_KNOT_SHARES = np.array([1, 0.97, 0.9, 0.8, 0.65, 0.5, 0.35, 0.25, 0.16, 0.1, 0.06, 0.035])
_LEAST_ROWS_ABOVE_A_KNOT = 40


class Calibration(Stateful):
    """Counts among normal rows where there are enough of them, and a fitted tail beyond."""

    saved = ("knots", "rarities", "tail")

    def __init__(self, heaviest_tail: float = np.inf) -> None:
        self._heaviest_tail = heaviest_tail
        self.tail = Fences()

    def fit(self, scores: Floats) -> None:
        """Learn from the scores of normal rows that the detector has not learned from."""
        self.tail.fit(scores[None], fault_share=0, heaviest=self._heaviest_tail)
        ordered = np.sort(scores)
        shares = _KNOT_SHARES[min(0.5, _LEAST_ROWS_ABOVE_A_KNOT / len(scores)) <= _KNOT_SHARES]
        self.knots = np.unique(ordered[((1 - shares) * len(scores)).astype(np.int64)])
        self.rarities = np.log10(len(scores) / (len(scores) - ordered.searchsorted(self.knots))).astype(np.float32)

    def rarity(self, scores: Floats) -> Floats:
        rarity = self.tail.rarest(scores[None])
        step(_count_up_to_the_tail, self.knots, self.rarities, scores, rarity)
        return rarity


@lean_kernel
def _count_up_to_the_tail(knots: Floats, rarities: Floats, scores: Floats, rarity: Floats) -> None:
    """`rarity` holds that of the tail, which allows for two sides where a score is odd on one."""
    last = len(knots) - 1
    for row in range(len(scores)):
        beyond = rarity[row] + np.float32(math.log10(2)) - rarities[last]
        rarity[row] = rarities[0] + (beyond if (scores[row] > knots[last]) & (beyond > 0) else np.float32(0))
    for knot in range(last):
        low, high = knots[knot], knots[knot + 1]
        slope = (rarities[knot + 1] - rarities[knot]) / (high - low)
        for row in range(len(scores)):
            rarity[row] += slope * ((low if scores[row] < low else high if scores[row] > high else scores[row]) - low)
