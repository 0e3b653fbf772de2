"""Rows that the principal components cannot rebuild."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Floats
from oddflow.detectors.base import Form, FormDetector, Share
from oddflow.detectors.distances import Distances
from oddflow.detectors.ellipsoids import moments

_ROUNDING = 1e-12


@dataclass
class Pca(FormDetector):
    """Reconstruction error: the distance from a row to the span of the principal components.

    It sees broken straight relations, and misses a row that is far out along a component that is kept.
    """

    variance: Share = 0.8
    """The share of the variance that the components keep. One direction is always left out."""

    saved = ("components", "kept_variance", "discarded", "shifts")

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        mean, covariance = moments(rows)
        variances, axes = (np.flip(part, -1) for part in np.linalg.eigh(covariance))
        kept = np.append(0, np.maximum(variances, 0).cumsum())
        kept /= kept[-1] or 1
        rank = int(kept.searchsorted(kept[-1] - _ROUNDING))
        self.components: int = min(int(kept.searchsorted(self.variance)), rank, len(rows) - 1)
        self.kept_variance = float(kept[self.components])
        discarded = axes.T[self.components :]
        # Any basis of what is left out gives the same error. A triangular one takes the fewest multiplications.
        self.discarded: Floats = np.flip(np.linalg.qr(discarded[:, ::-1]).R).astype(np.float32, order="C")
        self.shifts: Floats = (self.discarded @ mean).astype(np.float32)[None]

    def form(self) -> Form:
        return Distances.to_ellipsoids(self.discarded[None], self.shifts, np.zeros(1, np.float32))

    def describe(self) -> str:
        return f"{self.components} components keep {self.kept_variance:.0%} of the variance"
