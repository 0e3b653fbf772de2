"""From a raw score to a rarity: about one normal row in 10^rarity scores this high."""

import math

import numpy as np

from oddflow.core.arrays import Doubles, Floats
from oddflow.core.jit import helper, kernel
from oddflow.detectors.fences import Fences
from oddflow.detectors.tails import BASE, BEND, GAIN, START
from oddflow.state.stateful import Stateful

_KNOT_SHARES = np.array([1, 0.97, 0.9, 0.8, 0.65, 0.5, 0.35, 0.25, 0.16, 0.1, 0.06, 0.035])
_LEAST_ROWS_ABOVE_A_KNOT = 40

type Curve = tuple[Floats, Floats, Floats, Doubles]
"""Knots, their rarities, and the quartiles and tails of the scores."""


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

    @property
    def curve(self) -> Curve:
        return self.knots, self.rarities, self.tail.quartiles, self.tail.tails

    def rarity(self, scores: Floats) -> Floats:
        _calibrate(self.curve, np.ascontiguousarray(scores), rarity := np.empty(len(scores), np.float32))
        return rarity


@kernel
def _calibrate(curve: Curve, scores: Floats, rarity: Floats) -> None:
    calibrate(curve, scores, rarity)


@helper
def calibrate(curve: Curve, scores: Floats, rarity: Floats) -> None:
    knots, rarities, quartiles, tails = curve
    last, start, base = len(knots) - 1, tails[0, 1, START], tails[0, 1, BASE]
    for row in range(len(scores)):
        rarity[row] = rarities[0]
        if scores[row] > knots[last]:
            excess = scores[row] - quartiles[0, 1] - start
            if excess > 0:
                found = base + tails[0, 1, GAIN] * math.log1p(tails[0, 1, BEND] * excess)
            else:
                found = base + (base - 0.3) * excess / start if start > 0 else 0.3
            rarity[row] += found - rarities[last] if found > rarities[last] else 0
    for knot in range(last):
        low, high = knots[knot], knots[knot + 1]
        slope = (rarities[knot + 1] - rarities[knot]) / (high - low)
        for row in range(len(scores)):
            rarity[row] += slope * ((low if scores[row] < low else high if scores[row] > high else scores[row]) - low)
