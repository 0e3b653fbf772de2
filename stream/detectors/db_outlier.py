"""Too few neighbours within a radius."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Floats
from oddflow.core.jit import kernel
from oddflow.detectors.base import Length
from oddflow.detectors.distances import fill_tile, square_to, with_tile
from oddflow.detectors.neighbours import NeighbourDetector, Neighbours, capped, nearest, usual_radius
from oddflow.detectors.simd import LANES, add, below, choose, repeat, store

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

    levels_off = True
    saved = ("reference", "reach")

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        self.remember(rows, random)
        self.reach: float = self.radius or usual_radius(
            nearest(self.reference, self.reference, self.neighbours)[0][:, -1], _COVERED_SHARE
        )

    def score(self, rows: Floats) -> Floats:
        counts, least = np.empty((2, rows.shape[1]), np.float32)
        _count_within(capped(self.reference.T), self.reach**2, *with_tile(capped(rows)), counts, least)
        others = counts - (least == 0)
        beyond = np.maximum(np.sqrt(least, dtype=np.float64) / self.reach - 1, 0)
        return np.asarray(np.log(self.neighbours / (others + 0.5)) + _GAIN_PER_RADIUS * beyond, np.float32)

    def labels(self, rows: Floats) -> pa.Array | None:
        return pa.array(["normal", "outlier"]).take((self.score(rows) > 0).astype(np.int8)) if self.label else None

    def describe(self) -> str:
        return f"radius {self.reach:.3g}"


@kernel
def _count_within(known: Floats, limit: float, rows: Floats, tile: Floats, counts: Floats, squares: Floats) -> None:
    for start in range(0, len(counts), LANES):
        fill_tile(tile, rows, start)
        count, least = repeat(0), repeat(np.inf)
        for other in range(len(known)):
            square = square_to(known, other, tile)
            count = choose(below(repeat(limit), square), count, add(count, repeat(1)))
            least = choose(below(square, least), square, least)
        store(counts, start, len(counts) - start, count)
        store(squares, start, len(counts) - start, least)
