"""Distance to k-means centres that are learned batch by batch."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Floats
from oddflow.detectors.base import Count
from oddflow.detectors.centres import CentreDetector, spread_centres
from oddflow.detectors.distances import assign

# A centre that has faded to this share of the mean weight is in the wrong place.
_STARVED = 0.1


@dataclass
class MiniBatchKMeans(CentreDetector):
    """Mini-batch k-means (Sculley, 2010) that forgets, and moves unused centres to where the rows are.

    One radius serves all clusters, so it misses rows just outside a tight one.
    """

    clusters: Count = 24
    batch_rows: Count = 256
    half_life_rows: Count = 512
    """A learned row counts half after this many more."""

    online = True

    def __post_init__(self) -> None:
        self.centres, self.weights = np.empty((0, 0)), np.zeros(self.clusters)

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        if not self.centres.size:
            self.centres = spread_centres(rows, self.clusters, random)
        for start in range(0, rows.shape[1], self.batch_rows):
            batch = rows[:, start : start + self.batch_rows].copy()
            starved = self.weights < _STARVED * self.weights.mean()
            if starved.any():
                self.centres[starved] = spread_centres(batch, int(starved.sum()), random, self.centres[~starved])
                self.weights[starved] = 0
            members = assign(self.centres, batch) == np.arange(self.clusters)[:, None]
            counts = members.sum(1)
            self.weights = self.weights * 0.5 ** (batch.shape[1] / self.half_life_rows) + counts
            pull = members.astype(np.float32) @ batch.T - counts[:, None] * self.centres
            self.centres += pull / np.maximum(self.weights, 1)[:, None]
        self.settle()
