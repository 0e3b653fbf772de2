"""Gaussian shapes: how they are fitted in spite of outliers, and how far a row is from the nearest."""

from typing import Literal

import numpy as np

from oddflow.core.arrays import Bools, Doubles, Floats
from oddflow.detectors.distances import Distances
from oddflow.state.stateful import Stateful

type Covariance = Literal["full", "tied", "diag", "spherical"]

_CONCENTRATION_STEPS = 5


class Ellipsoids(Stateful):
    saved = ("whiteners", "shifts", "penalties")

    def set(self, means: Doubles, covariances: Doubles, weights: Doubles) -> None:
        """Take (parts, columns) means, (parts, columns, columns) covariances and (parts,) weights."""
        whiteners = np.tril(np.linalg.inv(np.linalg.cholesky(covariances)))
        penalties = -2 * (np.log(weights) + np.log(np.diagonal(whiteners, axis1=1, axis2=2)).sum(1))
        self.whiteners = whiteners.astype(np.float32, order="C")
        self.shifts = (whiteners @ means[:, :, None])[:, :, 0].astype(np.float32, order="C")
        self.penalties = (penalties - penalties.min()).astype(np.float32)

    def condition_on(self, given: Bools, mean: Doubles, covariance: Doubles) -> None:
        """Become one Gaussian that measures only how far the other columns are from what the `given` ones predict."""
        order = np.argsort(~given, kind="stable")
        whitener = np.tril(np.linalg.inv(np.linalg.cholesky(covariance[np.ix_(order, order)])))[:, np.argsort(order)]
        axes = np.zeros((1, len(mean))) if given.all() else whitener[given.sum() :]
        self.whiteners, self.shifts = axes[None].astype(np.float32), (axes @ mean)[None].astype(np.float32)

    def form(self) -> Distances:
        return Distances.to_ellipsoids(self.whiteners, self.shifts, self.penalties)

    def distance(self, rows: Floats) -> Floats:
        """Return the Mahalanobis distance; with several parts, to the likeliest, a thin part counting as farther."""
        return self.form().score(rows)

    def squares(self, rows: Floats) -> Floats:
        """Return -2 log density of (parts, rows), up to a constant. For learning only: it uses BLAS."""
        whitened = self.whiteners @ rows
        whitened -= self.shifts[:, :, None]
        squares: Floats = np.einsum("pcr,pcr->pr", whitened, whitened) + self.penalties[:, None]
        return squares

    def log_likelihood(self, rows: Floats) -> float:
        """Return that of the rows under the parts as a mixture. For learning only: it uses BLAS."""
        scales = np.log(np.diagonal(self.whiteners, axis1=1, axis2=2), dtype=np.float64).sum(1)
        # The penalties hold the weights up to a common factor, which their sum of 1 settles.
        constant = np.logaddexp.reduce(-self.penalties / 2 - scales) + len(rows) / 2 * np.log(2 * np.pi)
        return float((np.logaddexp.reduce(self.squares(rows) / -2, axis=0, dtype=np.float64) - constant).sum())


def parameter_count(covariance: Covariance, parts: int, columns: int) -> int:
    triangle = columns * (columns + 1) // 2
    shapes = {"full": parts * triangle, "tied": triangle, "diag": parts * columns, "spherical": parts}
    return shapes[covariance] + parts * (columns + 1) - 1


def moments(rows: Floats) -> tuple[Doubles, Doubles]:
    """Return the mean and covariance of (columns, rows)."""
    mean = rows.mean(1, dtype=np.float64)
    centred = rows - mean[:, None]
    return mean, centred @ centred.T / rows.shape[1]


def concentrate(
    rows: Floats, support: float, ridge: Doubles | float, least_variance: Doubles | float = 0
) -> Ellipsoids:
    """Fit one ellipsoid to the `support` share of rows that it encloses best, by the C-steps of Fast-MCD."""
    shape = Ellipsoids()
    distance = np.linalg.norm(rows, axis=0)
    kept = int(np.ceil(support * rows.shape[1]))
    for _ in range(_CONCENTRATION_STEPS):
        mean, covariance = moments(rows.take(np.argpartition(distance, kept - 1)[:kept], axis=1))
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), least_variance) * (1 + 1e-9) + ridge)
        shape.set(mean[None], covariance[None], np.ones(1))
        distance = shape.distance(rows)
    return shape
