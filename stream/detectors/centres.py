"""What the detectors that summarise the data as weighted centres share."""

from typing import ClassVar

import numpy as np

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.detectors.base import Form, FormDetector
from oddflow.detectors.distances import Distances, nearest_distance

# Centres that together hold less of the weight than this describe outliers, so nearness to them does not count.
_IGNORED_WEIGHT = 0.02


class CentreDetector(FormDetector):
    """Scores a row by its distance to the nearest sizeable centre."""

    saved: ClassVar[tuple[str, ...]] = ("centres", "weights", "sizeable_centres")
    centres: Doubles
    """(centres, columns)"""
    weights: Doubles

    def settle(self) -> None:
        """End a round of learning."""
        self.sizeable_centres: Floats = self.centres[sizeable(self.weights)].astype(np.float32, order="C")

    def form(self) -> Form:
        return Distances.to_points(self.sizeable_centres)


def sizeable(weights: Doubles | Ints) -> Ints:
    """Return the clusters that are ways of being normal."""
    lightest_first: Ints = np.argsort(weights, kind="stable")
    return lightest_first.compress(weights[lightest_first].cumsum() > _IGNORED_WEIGHT * weights.sum())


def spread_centres(rows: Floats, count: int, random: np.random.Generator, taken: Doubles | None = None) -> Doubles:
    """Return `count` rows as (centres, columns), far from each other and from those `taken`, as k-means++ does."""
    chosen = np.empty((count, len(rows)), np.float32)
    distance = None if taken is None else nearest_distance(taken.astype(np.float32), rows)
    for centre in range(count):
        odds = np.cumsum(np.ones(rows.shape[1]) if distance is None else distance.astype(np.float64) ** 2)
        chosen[centre] = rows[:, odds.searchsorted(random.random() * odds[-1])]
        to_chosen = np.linalg.norm(rows - chosen[centre, :, None], axis=0)
        distance = to_chosen if distance is None else np.minimum(distance, to_chosen)
    return chosen.astype(np.float64)
