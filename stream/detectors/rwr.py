"""Rows that a random walk on the neighbour graph seldom reaches."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.detectors.neighbours import NeighbourDetector, nearest, usual_radius

_TOLERANCE = 1e-7


@dataclass
class RandomWalk(NeighbourDetector):
    """How seldom a random walk with restart steps to the row (after Moonesinghe and Tan, 2006).

    The walk moves between neighbours in proportion to their similarity. It circles in a tight group of outliers.
    """

    restart: Annotated[float, Meta(ge=0.01, lt=1)] = 0.15
    """The chance, at each step, of jumping to a random row."""

    saved = ("reference", "width", "degrees", "visits")

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        from scipy.sparse import csr_array

        self.remember(rows, random)
        distances, indices = nearest(self.reference, self.reference, self.neighbours)
        count, neighbours = indices.shape
        self.width = usual_radius(distances.ravel(), 0.5)
        edges = self._similarity(distances).ravel(), indices.ravel(), np.arange(count + 1) * neighbours
        graph = csr_array(edges, (count, count))
        graph = graph.maximum(graph.T)
        self.degrees: Doubles = graph.sum(1)
        self.visits: Doubles = np.ones(count)
        """The share of its time that the walk spends at each row, times the number of rows."""
        for _ in range(int(np.log(_TOLERANCE) / np.log(1 - self.restart)) + 1):
            self.visits = self.restart + (1 - self.restart) * (graph @ (self.visits / self.degrees))

    def score(self, rows: Floats) -> Floats:
        return self.from_nearest(rows, self._rarity_of_visits)

    def _rarity_of_visits(self, distances: Doubles, indices: Ints) -> Doubles:
        similarity = self._similarity(distances)
        inflow = (self.visits[indices] * similarity / (self.degrees[indices] + similarity)).sum(1)
        # Similarity falls with the fourth power of distance, so this grows in step with distance.
        return np.asarray(1 / np.sqrt(np.sqrt(inflow)))

    def _similarity(self, distances: Doubles) -> Doubles:
        return np.asarray(1 / np.square(1 + np.square(distances / self.width)))
