"""Distance under a robustly fitted Gaussian."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Floats
from oddflow.detectors.base import Form, FormDetector, Share
from oddflow.detectors.ellipsoids import Ellipsoids, concentrate


@dataclass
class Mcd(FormDetector):
    """Mahalanobis distance under the minimum covariance determinant (Rousseeuw and Van Driessen, 1999).

    The search starts once, from the rows nearest the median. It sees one cloud, so it misses rows between clusters.
    """

    support: Share = 0.85
    """The share of the sample that the Gaussian is fitted to."""
    ridge: Share = 0.01
    """Added to each variance, so that a flat direction does not magnify noise."""

    saved = ("shape",)

    def __post_init__(self) -> None:
        self.shape = Ellipsoids()

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        self.shape = concentrate(rows, self.support, self.ridge)

    def form(self) -> Form:
        return self.shape.form()
