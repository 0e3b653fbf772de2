"""Low density under a mixture of Gaussians."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from oddflow.core.arrays import Doubles, Floats
from oddflow.detectors.base import Form, FormDetector, Share
from oddflow.detectors.centres import spread_centres
from oddflow.detectors.distances import assign
from oddflow.detectors.ellipsoids import Covariance, Ellipsoids, moments, parameter_count

type Components = Annotated[int, Meta(ge=1, le=64)]

_STEPS = 6
# Likelihoods can be compared only between fits that have settled, and not in a poor local optimum.
_STEPS_TO_COMPARE = 15
_STARTS_TO_COMPARE = 3
# A part that holds less of the sample than this describes outliers, not a way of being normal.
_LEAST_WEIGHT = 0.03


@dataclass
class GaussianMixture(FormDetector):
    """Low density under a mixture of Gaussians fitted by EM.

    It sees rows between clusters, and needs many more rows than columns.
    """

    components: Components | Literal["bic", "aic"] = 4
    """A number, or the criterion that chooses one up to `max_components`."""
    max_components: Components = 8
    covariance: Covariance = "full"
    ridge: Share = 0.03
    """Added to each variance, so that no part collapses onto repeated values."""

    saved = ("parts",)

    def __post_init__(self) -> None:
        self.parts = Ellipsoids()

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        if isinstance(self.components, int):
            self.parts = self._fit(rows, self.components, _STEPS, random)
            return
        cost = np.log(rows.shape[1]) if self.components == "bic" else 2

        def criterion(parts: Ellipsoids) -> float:
            parameters = parameter_count(self.covariance, len(parts.penalties), len(rows))
            return float(cost * parameters - 2 * parts.log_likelihood(rows))

        counts = [1, *list(range(2, self.max_components + 1)) * _STARTS_TO_COMPARE]
        self.parts = min((self._fit(rows, count, _STEPS_TO_COMPARE, random) for count in counts), key=criterion)

    def form(self) -> Form:
        return self.parts.form()

    def describe(self) -> str | None:
        chosen = f"{len(self.parts.penalties)} components, by {str(self.components).upper()}"
        return None if isinstance(self.components, int) else chosen

    def _fit(self, rows: Floats, components: int, steps: int, random: np.random.Generator) -> Ellipsoids:
        columns, count = rows.shape
        parts = Ellipsoids()
        # Each part borrows a few rows' worth of the overall shape, which steadies it on a small sample.
        borrowed_rows = columns / 2
        borrowed = borrowed_rows * moments(rows)[1]
        centres = spread_centres(rows, components, random)
        membership = (assign(centres, rows) == np.arange(len(centres))[:, None]).astype(np.float32)
        for _ in range(steps):
            sizes = membership.sum(1, dtype=np.float64)
            kept = sizes >= min(_LEAST_WEIGHT * count, sizes.max())
            membership, sizes = membership[kept], sizes[kept]
            means = membership @ rows.T / sizes[:, None]
            weighted = rows - means[:, :, None].astype(np.float32)
            weighted *= np.sqrt(membership)[:, None]
            covariances = (weighted @ weighted.swapaxes(1, 2) + borrowed) / (sizes + borrowed_rows)[:, None, None]
            parts.set(means, self._constrained(covariances, sizes) + self.ridge * np.eye(columns), sizes)
            squares = parts.squares(rows)
            likelihood = np.exp(-np.minimum(squares - squares.min(0), 60) / 2)
            membership = likelihood / likelihood.sum(0)
        return parts

    def _constrained(self, covariances: Doubles, sizes: Doubles) -> Doubles:
        identity = np.eye(covariances.shape[1])
        match self.covariance:
            case "full":
                return covariances
            case "tied":
                return np.broadcast_to(np.average(covariances, axis=0, weights=sizes), covariances.shape)
            case "diag":
                return covariances * identity
            case "spherical":
                return np.asarray(np.trace(covariances, axis1=1, axis2=2)[:, None, None] / len(identity) * identity)
