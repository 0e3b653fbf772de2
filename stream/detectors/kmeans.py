"""Distance to k-means centres."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Floats
from oddflow.detectors.base import Count
from oddflow.detectors.centres import CentreDetector
from oddflow.detectors.clusterer import CountedClusterer
from oddflow.detectors.partition import Partition
from oddflow.detectors.scikit import fitted, seed_from


@dataclass
class KMeans(CountedClusterer, CentreDetector):
    """Distance to the nearest sizeable centre of k-means++ (Arthur and Vassilvitskii, 2007).

    It takes clusters to be round and equally wide.
    """

    starts: Count = 3
    """The best of this many runs is kept."""

    def divide_into(self, count: int, rows: Floats, random: np.random.Generator) -> Partition:
        from sklearn.cluster import KMeans

        found = fitted(KMeans(count, n_init=self.starts, random_state=seed_from(random)), rows)
        return Partition.around(found.cluster_centers_)

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        partition = self.divide(rows, random)
        self.centres = partition.centres()
        self.weights = np.bincount(partition.assign(rows), minlength=len(self.centres)).astype(np.float64)
        self.settle()

    def describe(self) -> str:
        return f"{len(self.centres)} clusters"
