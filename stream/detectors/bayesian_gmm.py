"""Low density under a mixture whose prior removes the parts that it does not need."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Floats
from oddflow.core.settings.cluster import Clusters
from oddflow.detectors.base import Count, Length, Share
from oddflow.detectors.clusterer import Clusterer
from oddflow.detectors.ellipsoids import Covariance, Ellipsoids, moments
from oddflow.detectors.mixture import Mixture
from oddflow.detectors.scikit import fitted, seed_from


@dataclass
class BayesianGaussianMixture(Clusterer):
    """Low density under a variational mixture of Gaussians with a Dirichlet process prior (Blei and Jordan, 2006).

    It finds the number of parts itself, and is slow to fit on many columns.
    """

    max_components: Clusters = 10
    covariance: Covariance = "full"
    concentration: Length = 0.01
    """The prior on the weights. Lower leaves fewer parts."""
    least_weight: Share = 0.02
    """Lighter parts are dropped."""
    ridge: Share = 0.01
    """This share of the columns' mean variance is added to each variance."""
    steps: Count = 150
    """The most steps of the fit."""

    saved = ("parts",)

    def __post_init__(self) -> None:
        self.parts = Ellipsoids()

    def divide(self, rows: Floats, random: np.random.Generator) -> Mixture:
        from sklearn.mixture import BayesianGaussianMixture

        overall = moments(rows)[1]
        ridge = self.ridge * (overall.diagonal().mean() or 1)
        # The default prior is the sample's covariance, which a constant column makes singular.
        overall += ridge * np.eye(len(rows))
        prior = {"diag": overall.diagonal(), "spherical": overall.diagonal().mean()}.get(self.covariance, overall)
        method = BayesianGaussianMixture(
            n_components=min(self.max_components, rows.shape[1]),
            covariance_type=self.covariance,
            weight_concentration_prior=self.concentration,
            covariance_prior=prior,
            reg_covar=ridge,
            max_iter=self.steps,
            random_state=seed_from(random),
        )
        weights = fitted(method, rows).weights_
        return Mixture.of(method, np.flatnonzero(weights >= min(self.least_weight, weights.max())))

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        self.parts = self.divide(rows, random).parts

    def score(self, rows: Floats) -> Floats:
        return self.parts.distance(rows)

    def describe(self) -> str:
        return f"{len(self.parts.penalties)} of {self.max_components} components kept"
