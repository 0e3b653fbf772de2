"""Low density under a mixture of Gaussians."""

from dataclasses import dataclass

import numpy as np

from oddflow.arrays import Floats
from oddflow.detectors.base import Count, Detector, Share
from oddflow.detectors.centres import spread_centres
from oddflow.detectors.distances import assign
from oddflow.detectors.ellipsoids import Ellipsoids, moments

_STEPS = 6
# A part that holds less of the sample than this describes outliers, not a way of being normal.
_LEAST_WEIGHT = 0.03


@dataclass
class GaussianMixture(Detector):
    """A full-covariance mixture fitted by EM. Sees rows between clusters; needs many more rows than columns."""

    components: Count = 4
    ridge: Share = 0.03
    """Added to each variance, so that no part collapses onto repeated values."""

    saved = ("parts",)

    def __post_init__(self) -> None:
        self.parts = Ellipsoids()

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        columns, count = rows.shape
        # Each part borrows a few rows' worth of the overall shape, which steadies it on a small sample.
        borrowed_rows = columns / 2
        borrowed = borrowed_rows * moments(rows)[1]
        centres = spread_centres(rows, self.components, random)
        membership = (assign(centres, rows) == np.arange(len(centres))[:, None]).astype(np.float32)
        for _ in range(_STEPS):
            sizes = membership.sum(1, dtype=np.float64)
            kept = sizes >= min(_LEAST_WEIGHT * count, sizes.max())
            membership, sizes = membership[kept], sizes[kept]
            means = membership @ rows.T / sizes[:, None]
            weighted = (rows - means[:, :, None]) * np.sqrt(membership)[:, None]
            covariances = (weighted @ weighted.swapaxes(1, 2) + borrowed) / (sizes + borrowed_rows)[:, None, None]
            self.parts.set(means, covariances + self.ridge * np.eye(columns), sizes)
            squares = self.parts.squares(rows)
            likelihood = np.exp(-np.minimum(squares - squares.min(0), 60) / 2)
            membership = likelihood / likelihood.sum(0)

    def score(self, rows: Floats) -> Floats:
        return self.parts.distance(rows)
