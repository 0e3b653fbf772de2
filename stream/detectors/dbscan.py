"""Distance to the dense parts of the sample."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Floats
from oddflow.core.errors import OddflowError
from oddflow.detectors.base import Length
from oddflow.detectors.clusterer import Clusterer
from oddflow.detectors.distances import nearest_distance
from oddflow.detectors.neighbours import MaxRows, Neighbours, nearest, usual_radius
from oddflow.detectors.partition import Partition
from oddflow.detectors.scikit import at_most, fitted

_CORE_SHARE = 0.9


@dataclass
class Dbscan(Clusterer):
    """Distance to the nearest core sample of DBSCAN (Ester et al., 1996). Noise lies beyond the radius.

    It follows clusters of any shape, but one radius serves them all.
    """

    radius: Length | None = None
    """Default: the radius that makes 90% of the sample core samples."""
    min_samples: Neighbours = 10
    """A core sample has this many rows within the radius, itself included."""
    max_rows: MaxRows = 2048
    """The most sampled rows that are fitted. Scoring time is in proportion."""

    saved = ("cores", "reach")

    def divide(self, rows: Floats, random: np.random.Generator) -> Partition:
        from sklearn.cluster import DBSCAN

        rows = at_most(self.max_rows, rows, random)
        needed = min(self.min_samples, rows.shape[1])
        # The margin keeps rows on a lattice, which tie at the radius, inside it in any arithmetic.
        radius = self.radius or usual_radius(nearest(rows, rows, needed, others=False)[0][:, -1], _CORE_SHARE) * 1.0001
        found = fitted(DBSCAN(radius, min_samples=needed), rows)
        cores = found.core_sample_indices_
        if not len(cores):
            raise OddflowError(f"dbscan: no row has {needed} rows within the radius {radius:g}; raise or unset it")
        return Partition(rows.take(cores, axis=1), found.labels_[cores], radius)

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        partition = self.divide(rows, random)
        self.cores: Floats = np.unique(partition.landmarks.T, axis=0)
        self.reach = partition.reach

    def score(self, rows: Floats) -> Floats:
        return nearest_distance(self.cores, rows)

    def describe(self) -> str:
        return f"{len(self.cores):,} distinct core samples at radius {self.reach:.3g}"
