"""Lower density than the neighbours have."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.detectors.neighbours import NeighbourDetector, nearest

# Repeated rows would be infinitely dense, and any row beside them an outlier. No row reaches less far than this
# share of the median reach.
_LEAST_REACH = 0.05


@dataclass
class LocalOutlierFactor(NeighbourDetector):
    """Local outlier factor (Breunig et al., 2000): the neighbours' density over the row's own; about 1 if ordinary.

    It allows for clusters of unequal density, and misses a group of outliers larger than `neighbours`.
    """

    saved = ("reference", "reaches", "densities")

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        self.remember(rows, random)
        distances, indices = nearest(self.reference, self.reference, self.neighbours)
        reaches = distances[:, -1]
        least = _LEAST_REACH * float(np.median(reaches[reaches > 0])) if reaches.any() else 1.0
        self.reaches: Doubles = np.maximum(reaches, least)
        self.densities = 1 / self._mean_reach(distances, indices)

    def score(self, rows: Floats) -> Floats:
        return self.from_nearest(
            rows, lambda distances, indices: self.densities[indices].mean(1) * self._mean_reach(distances, indices)
        )

    def _mean_reach(self, distances: Doubles, indices: Ints) -> Doubles:
        return np.asarray(np.maximum(distances, self.reaches[indices]).mean(1))
