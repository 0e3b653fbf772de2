"""Rows divided into clusters: the result of every clustering method, and how good one is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.core.settings.cluster import Criterion
from oddflow.detectors.distances import nearest_centre
from oddflow.detectors.neighbours import square_tiles
from oddflow.detectors.sampling import thinned

NOISE = -1


@dataclass(frozen=True)
class Partition:
    """A row belongs to the cluster that owns its nearest landmark, or is noise if none is within reach."""

    landmarks: Floats
    """(columns, landmarks)"""
    owners: Ints
    reach: float = np.inf

    @classmethod
    def around(cls, centres: Doubles) -> Partition:
        """Return the clusters of (clusters, columns) centres."""
        return cls(np.ascontiguousarray(centres.T, np.float32), np.arange(len(centres)))

    def assign(self, rows: Floats) -> Ints:
        distances, nearest = nearest_centre(self.landmarks.T, rows)
        return np.where(distances <= self.reach, self.owners[nearest], NOISE)

    def centres(self) -> Doubles:
        return means(self.landmarks, self.owners)

    def fit_of(self, rows: Floats, members: Ints) -> tuple[float, int]:
        """Return the log-likelihood and the number of parameters, taking the clusters for equal round Gaussians."""
        sizes, values = np.bincount(members), rows.size
        sizes = sizes[sizes > 0]
        variance = max(inertia(rows, members, self.centres()) / values, 1e-30)
        likelihood = sizes @ np.log(sizes / len(members)) - values / 2 * (np.log(2 * np.pi * variance) + 1)
        return float(likelihood), len(sizes) * (len(rows) + 1)


class Quality(NamedTuple):
    clusters: int
    inertia: float
    silhouette: float | None
    bic: float
    aic: float


def means(rows: Floats, members: Ints) -> Doubles:
    """Return the (clusters, columns) mean of each cluster's rows."""
    sums = np.stack([np.bincount(members, column) for column in rows], axis=1)
    return np.asarray(sums / np.maximum(np.bincount(members), 1)[:, None])


def inertia(rows: Floats, members: Ints, centres: Doubles) -> float:
    return float(np.square(rows.T - centres[members]).sum())


def silhouettes(rows: Floats, members: Ints) -> Doubles:
    """Return each row's silhouette (Rousseeuw, 1987), or nothing if there are not two clusters to compare."""
    _, members, sizes = np.unique(members, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return np.empty(0)
    totals = np.empty((len(members), len(sizes)))
    for span, squares in square_tiles(rows.take(np.argsort(members), axis=1), rows):
        totals[span] = np.add.reduceat(np.sqrt(squares, out=squares), sizes.cumsum() - sizes, axis=1)
    own = np.arange(len(members)), members
    within = totals[own] / np.maximum(sizes[members] - 1, 1)
    totals[own] = np.inf
    between = (totals / sizes).min(1)
    return np.where(sizes[members] > 1, (between - within) / np.maximum(np.maximum(between, within), 1e-30), 0)


def quality(partition: Partition, rows: Floats, silhouette_rows: int) -> Quality:
    """Measure a partition on the rows that are not noise, and its silhouette on an even spread of them."""
    members = partition.assign(rows)
    rows, members = rows.compress(members != NOISE, axis=1), members[members != NOISE]
    centres, some = partition.centres(), thinned(len(members), silhouette_rows)
    widths = silhouettes(rows.take(some, axis=1), members[some])
    likelihood, parameters = partition.fit_of(rows, members)
    return Quality(
        len(centres),
        inertia(rows, members, centres),
        float(widths.mean()) if len(widths) else None,
        parameters * float(np.log(len(members))) - 2 * likelihood,
        parameters * 2 - 2 * likelihood,
    )


def best(qualities: Sequence[Quality], criterion: Criterion) -> int:
    """Return the place of the best among qualities for rising numbers of clusters."""
    if criterion == "elbow":
        # The elbow lies farthest below the straight line between the ends. On a log scale it is where inertia stops
        # falling by large factors, however unequal the gaps between the clusters.
        counts, inertias = np.array([(found.clusters, found.inertia) for found in qualities]).T
        logs = np.log(inertias + 1e-9 * inertias[0] + 1e-30)
        return int((np.interp(counts, counts[[0, -1]], logs[[0, -1]]) - logs).argmax())
    if criterion == "silhouette":
        return int(np.argmax([-1 if found.silhouette is None else found.silhouette for found in qualities]))
    return int(np.argmin([getattr(found, criterion) for found in qualities]))


def compare(
    divide: Callable[[int], Partition], counts: Sequence[int], rows: Floats, silhouette_rows: int
) -> tuple[list[Partition], list[Quality]]:
    """Divide the rows into each number of clusters, but no more than there are different rows."""
    distinct = len({row.tobytes() for row in np.ascontiguousarray(rows.T + np.float32(0))})
    partitions = [divide(count) for count in dict.fromkeys(min(count, distinct) for count in counts)]
    return partitions, [quality(partition, rows, silhouette_rows) for partition in partitions]
