"""Low affinity to every sizeable cluster, whichever of four methods found the clusters."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta

from oddflow.core.arrays import Floats, Ints
from oddflow.core.errors import OddflowError
from oddflow.detectors.base import Length
from oddflow.detectors.centres import sizeable
from oddflow.detectors.clusterer import Clusterer, CountedClusterer
from oddflow.detectors.distances import nearest_distance
from oddflow.detectors.kmeans import KMeans
from oddflow.detectors.neighbours import Neighbours, nearest, usual_radius
from oddflow.detectors.partition import Partition
from oddflow.detectors.scikit import at_most, fitted, seed_from

# These methods hold a matrix of all pairs.
type FewRows = Annotated[int, Meta(ge=16, le=8192)]

_MOST_ANCHORS = 32
_LEAST_ROWS_PER_ANCHOR = 16
# A cluster's width borrows this many rows' worth of the others', so that one of repeated rows has a width too.
_BORROWED_ROWS = 16
_MOST_SEEDS = 64


class Affinity(Clusterer):
    """The affinity to a cluster is exp(-d^2 / 2), and the score is the least d.

    Here d is the distance to the cluster's nearest anchor, in units of its own rows' distance. The anchors are k-means
    centres within the cluster, which trace its shape at a small part of the cost of all its rows.
    """

    saved: ClassVar[tuple[str, ...]] = ("anchors", "widths")

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        members = self.divide(rows, random).assign(rows)
        clusters = [rows.compress(members == cluster, axis=1) for cluster in sizeable(np.bincount(members))]
        rows_per_anchor = max(_LEAST_ROWS_PER_ANCHOR, len(members) // _MOST_ANCHORS)
        self.anchors: list[Floats] = [
            KMeans(starts=1).divide_into(max(1, own.shape[1] // rows_per_anchor), own, random).landmarks.T.copy()
            for own in clusters
        ]
        sizes = np.array([own.shape[1] for own in clusters])
        squares = np.array(
            [
                np.square(nearest_distance(anchors, own), dtype=np.float64).sum()
                for anchors, own in zip(self.anchors, clusters, strict=True)
            ]
        )
        borrowed = _BORROWED_ROWS * (squares.sum() / sizes.sum() or 1)
        self.widths: Floats = np.sqrt((squares + borrowed) / (sizes + _BORROWED_ROWS)).astype(np.float32)

    def score(self, rows: Floats) -> Floats:
        least = np.full(rows.shape[1], np.inf, np.float32)
        for anchors, width in zip(self.anchors, self.widths, strict=True):
            np.minimum(least, nearest_distance(anchors, rows) / width, out=least)
        return least

    def describe(self) -> str:
        return f"{len(self.anchors)} sizeable clusters"


@dataclass
class Agglomerative(CountedClusterer, Affinity):
    """Low affinity to every sizeable cluster found by merging the closest clusters, from single rows up."""

    linkage: Literal["ward", "average", "complete", "single"] = "ward"
    max_rows: FewRows = 1024
    """The most sampled rows that are fitted."""

    def divide_into(self, count: int, rows: Floats, random: np.random.Generator) -> Partition:
        from sklearn.cluster import AgglomerativeClustering

        rows = at_most(self.max_rows, rows, random)
        if count == 1:
            return _one_cluster(rows)
        return _of_members(rows, fitted(AgglomerativeClustering(count, linkage=self.linkage), rows).labels_)


@dataclass
class Spectral(CountedClusterer, Affinity):
    """Low affinity to every sizeable cluster found by cutting the neighbour graph (Shi and Malik, 2000).

    It follows rings and bands. The silhouette favours round clusters, so set `clusters` for those.
    """

    neighbours: Neighbours = 10
    max_rows: FewRows = 1024
    """The most sampled rows that are fitted."""

    def divide_into(self, count: int, rows: Floats, random: np.random.Generator) -> Partition:
        from sklearn.cluster import SpectralClustering

        rows = at_most(self.max_rows, rows, random)
        if count == 1:
            return _one_cluster(rows)
        method = SpectralClustering(
            min(count, rows.shape[1] - 1),
            affinity="nearest_neighbors",
            n_neighbors=min(self.neighbours, rows.shape[1]),
            assign_labels="cluster_qr",
            random_state=seed_from(random),
        )
        return _of_members(rows, fitted(method, rows).labels_)


@dataclass
class MeanShift(Affinity):
    """Low affinity to every sizeable cluster around a peak of the density (Comaniciu and Meer, 2002).

    It finds the number of clusters itself, and merges those that are closer than the bandwidth.
    """

    bandwidth: Length | None = None
    """Default: the median distance within which a row has a fifth of the sample."""
    max_rows: FewRows = 1024
    """The most sampled rows that are fitted."""

    def divide(self, rows: Floats, random: np.random.Generator) -> Partition:
        from sklearn.cluster import MeanShift, kmeans_plusplus

        rows = at_most(self.max_rows, rows, random)
        bandwidth = self.bandwidth or usual_radius(nearest(rows, rows, rows.shape[1] // 5)[0][:, -1], 0.5)
        # Climbing from a few well-spread rows finds the same peaks as climbing from all.
        seeds, _ = kmeans_plusplus(rows.T, min(_MOST_SEEDS, rows.shape[1]), random_state=seed_from(random))
        return Partition.around(fitted(MeanShift(bandwidth=bandwidth, seeds=seeds), rows).cluster_centers_)


@dataclass
class AffinityPropagation(Affinity):
    """Low affinity to every sizeable cluster around a row that others elect (Frey and Dueck, 2007).

    It finds the number of clusters itself, and tends to find many.
    """

    preference: Annotated[float, Meta(ge=-1e30, le=0)] | None = None
    """Lower gives fewer clusters. Default: minus the median squared distance."""
    damping: Annotated[float, Meta(ge=0.5, lt=1)] = 0.8
    max_rows: FewRows = 512
    """The most sampled rows that are fitted."""

    def divide(self, rows: Floats, random: np.random.Generator) -> Partition:
        from sklearn.cluster import AffinityPropagation

        # Equal rows would elect each other by turns without end.
        rows = np.unique(at_most(self.max_rows, rows, random), axis=1)
        # With heavy damping, 15 steps without a change often pass before a small group has elected its row.
        method = AffinityPropagation(
            damping=self.damping,
            preference=self.preference,
            convergence_iter=50,
            max_iter=300,
            random_state=seed_from(random),
        )
        exemplars = fitted(method, rows).cluster_centers_
        if not len(exemplars):
            raise OddflowError("affinity-propagation elected no row; raise its damping or its preference")
        return Partition.around(exemplars)


def _one_cluster(rows: Floats) -> Partition:
    return Partition.around(rows.mean(1, np.float64)[None])


def _of_members(rows: Floats, members: Ints) -> Partition:
    return Partition(rows, np.unique(members, return_inverse=True)[1])
