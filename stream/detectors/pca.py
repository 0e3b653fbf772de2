"""Rows that the principal components cannot rebuild."""

from dataclasses import dataclass

import numpy as np

from oddflow.arrays import Floats
from oddflow.detectors.base import Detector, Share
from oddflow.detectors.distances import ellipsoid_distance, project
from oddflow.detectors.scikit import fitted


@dataclass
class Pca(Detector):
    """Reconstruction error: the distance from a row to the span of the principal components.

    It sees broken straight relations, and misses a row that is far out along a component that is kept.
    """

    variance: Share = 0.9
    """The share of the variance that the components keep. One direction is always left out."""

    saved = ("components", "kept_variance", "discarded", "shifts")

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        from scipy.linalg import null_space
        from sklearn.decomposition import PCA

        analysis = fitted(PCA(svd_solver="full"), rows)
        kept = np.append(0, np.nan_to_num(analysis.explained_variance_ratio_).cumsum())
        enough = min(int(kept.searchsorted(self.variance)), len(kept) - 2)
        self.components: int = enough if kept[-1] else 0
        self.kept_variance = float(kept[self.components])
        discarded = null_space(analysis.components_[: self.components]).T if self.components else np.eye(len(rows))
        # Any basis of what is left out gives the same error. A triangular one takes the fewest multiplications.
        self.discarded: Floats = np.flip(np.linalg.qr(discarded[:, ::-1]).R).astype(np.float32, order="C")
        self.shifts = project(self.discarded, analysis.mean_[:, None].astype(np.float32)).reshape(1, -1)

    def score(self, rows: Floats) -> Floats:
        return ellipsoid_distance(self.discarded[None], self.shifts, np.zeros(1, np.float32), rows)

    def describe(self) -> str:
        return f"{self.components} components keep {self.kept_variance:.0%} of the variance"
