"""Rows outside a smooth boundary around the sample."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Floats
from oddflow.detectors.base import Detector, Length, Share
from oddflow.detectors.neighbours import MaxRows, from_squares
from oddflow.detectors.scikit import at_most, fitted

# Smaller terms add nothing, and exp is slow where it underflows.
_LEAST_EXPONENT = np.float32(-60)


@dataclass
class OneClassSvm(Detector):
    """One-class SVM with a Gaussian kernel (Schölkopf et al., 2001). One kernel width serves all clusters.

    The decision function levels off far from the data, so the score is the distance at which a single support vector
    would give the same value. It ranks rows alike, and keeps growing.
    """

    nu: Share = 0.2
    """About this share of the sample falls outside the boundary, and becomes the support vectors."""
    gamma: Length | None = None
    """The kernel is exp(-gamma * distance^2). Default: 1 over the sum of the columns' variances."""
    max_rows: MaxRows = 2048
    """The most sampled rows that are fitted."""

    saved = ("vectors", "weights", "sharpness")

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        from sklearn.svm import OneClassSVM

        rows = at_most(self.max_rows, rows, random)
        self.sharpness: float = self.gamma or 1 / (float(rows.var(1, np.float64).sum()) or 1)
        machine = fitted(OneClassSVM(nu=self.nu, gamma=self.sharpness), rows)
        self.vectors: Floats = rows.take(machine.support_, axis=1)
        self.weights: Floats = (machine.dual_coef_[0] / machine.dual_coef_.sum()).astype(np.float32)

    def score(self, rows: Floats) -> Floats:
        return from_squares(self.vectors, rows, self._distance)

    def describe(self) -> str:
        return f"{len(self.weights):,} support vectors, gamma {self.sharpness:.3g}"

    def _distance(self, squares: Floats) -> Floats:
        least = squares.min(1)
        squares -= least[:, None]
        with np.errstate(over="ignore"):
            squares *= np.float32(-self.sharpness)
        np.exp(np.maximum(squares, _LEAST_EXPONENT, out=squares), out=squares)
        squares *= self.weights
        return np.asarray(np.sqrt(np.maximum(least - np.log(squares.sum(1)) / self.sharpness, 0)))
