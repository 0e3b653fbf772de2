"""Distance to the k-th neighbour."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Floats
from oddflow.detectors.neighbours import NeighbourDetector, Neighbours


@dataclass
class Knn(NeighbourDetector):
    """Distance to the k-th nearest sampled row (Ramaswamy, Rastogi and Shim, 2000).

    It fits any shape, but one yardstick serves all clusters, so a sparse one hides the outliers of a dense one.
    """

    neighbours: Neighbours = 10

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        self.remember(rows, random)

    def score(self, rows: Floats) -> Floats:
        return self.from_nearest(rows, lambda distances, _: distances[:, -1])
