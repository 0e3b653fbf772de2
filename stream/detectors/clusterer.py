"""Detectors that work by clustering, whose methods and settings `oddflow cluster` uses too."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Floats
from oddflow.core.settings.cluster import Clusters, Criterion
from oddflow.detectors.base import Detector
from oddflow.detectors.partition import Partition, best, compare

_SILHOUETTE_ROWS = 1024


class Clusterer(Detector):
    @abstractmethod
    def divide(self, rows: Floats, random: np.random.Generator) -> Partition: ...


@dataclass
class CountedClusterer(Clusterer):
    """A method that must be told the number of clusters, so several are tried."""

    clusters: Clusters | None = None
    """Default: the best number up to `max_clusters`."""
    max_clusters: Clusters = 10
    choose_by: Criterion = "silhouette"

    @abstractmethod
    def divide_into(self, count: int, rows: Floats, random: np.random.Generator) -> Partition: ...

    def divide(self, rows: Floats, random: np.random.Generator) -> Partition:
        counts = [self.clusters] if self.clusters else range(1, self.max_clusters + 1)
        partitions, qualities = compare(
            lambda count: self.divide_into(count, rows, random), counts, rows, _SILHOUETTE_ROWS
        )
        return partitions[best(qualities, self.choose_by)]
