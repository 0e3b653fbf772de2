"""Values many standard deviations from their column's mean."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Floats
from oddflow.core.jit import kernel
from oddflow.detectors.base import Detector

_TILE = 2048


@dataclass
class ZScore(Detector):
    """The largest absolute z-score among a row's columns. It suits bell-shaped columns, and misses broken relations."""

    saved = ("means", "spreads")

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        self.means: Floats = rows.mean(1, np.float64).astype(np.float32)
        self.spreads: Floats = np.where(np.ptp(rows, 1) > 0, rows.std(1, np.float64), 1).astype(np.float32)

    def score(self, rows: Floats) -> Floats:
        largest = np.zeros(rows.shape[1], np.float32)
        _largest_z(self.means, self.spreads, rows, largest)
        return largest


@kernel
def _largest_z(means: Floats, spreads: Floats, rows: Floats, largest: Floats) -> None:
    for start in range(0, len(largest), _TILE):
        tile = largest[start : start + _TILE]
        for column in range(len(rows)):
            values, mean, spread = rows[column][start:], means[column], spreads[column]
            for row in range(len(tile)):
                z = abs(values[row] - mean) / spread
                tile[row] = z if z > tile[row] else tile[row]
