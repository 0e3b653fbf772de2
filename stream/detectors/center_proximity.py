"""Rows whose neighbours are far away or not central."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
from msgspec import Meta

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.detectors.base import Length, Share
from oddflow.detectors.cosine import directions
from oddflow.detectors.neighbours import NeighbourDetector, from_squares, nearest, nearest_in_parts

LABELS = ("normal", "fringe", "micro-cluster", "outlier")
_NORMAL, _FRINGE, _MICRO_CLUSTER, _OUTLIER = range(4)

_MOST_ITERATIONS = 10_000
# An edge as long as the whole sample would weigh nothing, and a longer one less. From this weight down, an edge
# weighs in inverse proportion to its length instead.
_LEAST_WEIGHT = 0.01
# A row is in a micro-cluster if this many others are within this share of the distance to its last neighbour.
_COMPANIONS = 2
_COMPANION_REACH = 0.25


@dataclass
class CenterProximity(NeighbourDetector):
    """One over center-proximity, on the directed graph from each row to its nearest neighbours.

    A row is central if rows near a centre point to it, and near a centre if it points to central rows. Each cluster
    is its own yardstick. A group of outliers larger than `neighbours` passes for a cluster.
    """

    similarity: Literal["euclidean", "cosine"] = "euclidean"
    """An edge weighs 1 minus its length, scaled from 0 to the sample's diameter; or the cosine of the raw rows."""
    iterations: Annotated[int, Meta(ge=1, le=_MOST_ITERATIONS)] | None = None
    """Default: until no center-proximity changes by more than `tolerance`."""
    tolerance: Share = 1e-4
    """Clusters settle fast. Far smaller changes are leaks between them, which wear away their own yardsticks."""
    label: bool = False
    """Add the column anomaly_label: normal, fringe, micro-cluster or outlier."""
    fence: Length = 6.0
    """For labels: a row is remote this many times as far above the median score as the 90th percentile is."""
    fringe_centrality: Share = 0.7
    """For labels: a row that is not remote is fringe below this centrality. The mean is 1."""

    learns_outliers = True
    saved = ("reference", "diameter", "reaches", "pull", "push", "remote_from", "steps")

    @property
    def wants_raw_values(self) -> bool:
        return self.similarity == "cosine"

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        from scipy.sparse import csr_array

        self.remember(self._placed(rows), random)
        distances, indices = nearest(self.reference, self.reference, self.neighbours)
        count, neighbours = indices.shape
        self.diameter = (
            float(from_squares(self.reference, self.reference, lambda tile: tile.max(1)).max()) ** 0.5 or 1.0
        )
        self.reaches = distances[:, -1].copy()
        edges = self._weights(distances).ravel(), indices.ravel(), np.arange(count + 1) * neighbours
        graph = csr_array(edges, (count, count))
        reverse = graph.T.tocsr()
        outgoing, incoming = graph.sum(1), reverse.sum(1)
        pointed_at = incoming > 0
        incoming[~pointed_at] = 1

        proximity, self.steps = np.ones(count), 0
        while self.steps < (self.iterations or _MOST_ITERATIONS):
            push = proximity / outgoing
            centrality = reverse @ push
            previous, proximity = proximity, graph @ (centrality / incoming)
            self.steps += 1
            if not self.iterations and np.abs(proximity - previous).max() <= self.tolerance:
                break
        self.push: Doubles = push
        """The centrality that each node gives for each unit of an edge's weight."""
        self.pull: Doubles = np.where(pointed_at, centrality / incoming, push)
        """The center-proximity that each node gives likewise. Where it is undefined, the value it converges to."""
        middle, high = np.quantile(1 / proximity, [0.5, 0.9])
        self.remote_from = float(middle + self.fence * (high - middle) + 1e-6)

    def score(self, rows: Floats) -> Floats:
        return self.from_nearest(self._placed(rows), self._outlierness)

    def centrality(self, rows: Floats) -> Floats:
        """Return what each row gets from the sampled rows that have it, or would have it, among their neighbours."""

        def gathered(squares: Floats) -> Doubles:
            own, closest = np.arange(len(squares)), squares.argmin(1)
            squares[own, closest] = np.where(squares[own, closest] == 0, np.inf, squares[own, closest])
            targets, sources = np.nonzero(squares <= np.square(self.reaches).astype(np.float32))
            weights = self._weights(np.sqrt(squares[targets, sources], dtype=np.float64))
            return np.bincount(targets, self.push[sources] * weights, len(squares)).astype(np.float64)

        return from_squares(self.reference, self._placed(rows), gathered)

    def labels(self, rows: Floats) -> pa.Array | None:
        if not self.label:
            return None
        kinds: list[Ints] = [np.empty(0, np.int64)]
        for distances, indices in nearest_in_parts(self.reference, self._placed(rows), self.neighbours):
            remote = self._outlierness(distances, indices) > self.remote_from
            grouped = (distances < _COMPANION_REACH * distances[:, -1:]).sum(1) >= _COMPANIONS
            kinds.append(np.select([remote & grouped, remote], [_MICRO_CLUSTER, _OUTLIER], _NORMAL))
        kind = np.concatenate(kinds)
        kind[(kind == _NORMAL) & (self.centrality(rows) < self.fringe_centrality)] = _FRINGE
        return pa.array(LABELS).take(kind)

    def describe(self) -> str:
        return f"{self.steps:,} iterations on a graph of {self.reference.shape[1]:,} rows"

    def _placed(self, rows: Floats) -> Floats:
        return directions(rows) if self.similarity == "cosine" else rows

    def _weights(self, distances: Doubles) -> Doubles:
        # Between unit vectors, half the squared distance is one minus the cosine.
        unlike = np.square(distances) / 2 if self.similarity == "cosine" else distances / self.diameter
        return np.maximum(1 - unlike, _LEAST_WEIGHT / np.maximum(unlike, 1))

    def _outlierness(self, distances: Doubles, indices: Ints) -> Doubles:
        return np.asarray(1 / (self.pull[indices] * self._weights(distances)).sum(1))
