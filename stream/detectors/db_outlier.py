"""Too few neighbours within a radius."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddflow.arrays import Doubles, Floats, Ints
from oddflow.detectors.base import Length
from oddflow.detectors.neighbours import NeighbourDetector, Neighbours, from_squares, nearest, usual_radius

_COVERED_SHARE = 0.99
# Rows with no neighbour at all gain this much for each further radius to the nearest.
_GAIN_PER_RADIUS = 8


@dataclass
class DbOutlier(NeighbourDetector):
    """Distance-based outliers (Knorr and Ng, 1998): rows with fewer than `neighbours` sampled rows within a radius.

    The score is the logarithm of the shortfall, so it is positive for just those rows. One radius serves all clusters.
    """

    neighbours: Neighbours = 5
    radius: Length | None = None
    """Default: the radius within which 99% of the sample have enough neighbours."""
    label: bool = False
    """Add the column anomaly_label: normal or outlier, by the count alone."""

    saved = ("reference", "reach")

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        self.remember(rows, random)
        self.reach: float = self.radius or usual_radius(
            nearest(self.reference, self.reference, self.neighbours)[0][:, -1], _COVERED_SHARE
        )

    def score(self, rows: Floats) -> Floats:
        return from_squares(self.reference, rows, self._shortfall)

    def labels(self, rows: Floats) -> pa.Array | None:
        return pa.array(["normal", "outlier"]).take((self.score(rows) > 0).astype(np.int8)) if self.label else None

    def describe(self) -> str:
        return f"radius {self.reach:.3g}"

    def _shortfall(self, squares: Floats) -> Doubles:
        least = squares.min(1)
        count: Ints = np.bitwise_count(np.packbits(squares <= self.reach**2, axis=1)).sum(1) - (least == 0)
        beyond = np.maximum(np.sqrt(least) / self.reach - 1, 0)
        return np.asarray(np.log(self.neighbours / (count + 0.5)) + _GAIN_PER_RADIUS * beyond)
