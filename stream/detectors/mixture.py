"""A fitted mixture of Gaussians, as clusters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.detectors.distances import Distances
from oddflow.detectors.ellipsoids import Covariance, Ellipsoids, parameter_count
from oddflow.detectors.partition import Partition


@dataclass(frozen=True, kw_only=True)
class Mixture(Partition):
    """A row belongs to its likeliest part. The landmarks are the parts' means."""

    parts: Ellipsoids
    covariance: Covariance

    @classmethod
    def of(cls, model: Any, kept: Ints) -> Mixture:
        """Return the `kept` parts of one of scikit-learn's fitted mixtures."""
        count, columns = model.means_.shape
        covariances = model.covariances_
        if model.covariance_type in ("diag", "spherical"):
            covariances = covariances.reshape(count, -1, 1) * np.eye(columns)
        parts = Ellipsoids()
        parts.set(
            model.means_[kept], np.broadcast_to(covariances, (count, columns, columns))[kept], model.weights_[kept]
        )
        around = Partition.around(model.means_[kept])
        return cls(around.landmarks, around.owners, parts=parts, covariance=model.covariance_type)

    def assign(self, rows: Floats) -> Ints:
        return np.asarray(self._distances(rows).argmin(0))

    def probabilities(self, rows: Floats) -> Doubles:
        """Return the (clusters, rows) chance that each row came from each part."""
        squares = np.square(self._distances(rows), dtype=np.float64)
        odds = np.exp((squares.min(0) - squares) / 2)
        return np.asarray(odds / odds.cumsum(0)[-1])

    def fit_of(self, rows: Floats, members: Ints) -> tuple[float, int]:
        return self.parts.log_likelihood(rows), parameter_count(self.covariance, len(self.owners), len(rows))

    def _distances(self, rows: Floats) -> Floats:
        each = zip(self.parts.whiteners, self.parts.shifts, self.parts.penalties, strict=True)
        distances = [
            Distances.to_ellipsoids(whitener[None], shift[None], penalty[None]).score(rows)
            for whitener, shift, penalty in each
        ]
        return np.minimum(distances, np.finfo(np.float32).max)
