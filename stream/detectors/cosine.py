"""Rows that point another way than the mean row."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Doubles, Floats
from oddflow.core.jit import kernel
from oddflow.detectors.base import Detector

_TILE = 512


@dataclass
class Cosine(Detector):
    """Cosine distance to the mean of the raw rows: it sees odd proportions, and ignores size.

    It suits counts, spectra and embeddings in one unit. If the mean is near zero, there is no direction to compare.
    """

    saved = ("centre",)

    @property
    def wants_raw_values(self) -> bool:
        return True

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        mean = rows.mean(1, np.float64)
        self.centre: Doubles = mean / (np.linalg.norm(mean) or 1)

    def score(self, rows: Floats) -> Floats:
        distances = np.empty(rows.shape[1], np.float32)
        _cosine_distance(self.centre, rows, distances, np.empty(_TILE), np.empty(_TILE))
        return distances


def directions(rows: Floats) -> Floats:
    """Return the rows at length 1. A row of zeros stays one."""
    squares = np.zeros(rows.shape[1])
    for column in rows:  # A sum along the axis would add up a lone row in another order.
        squares += np.square(column, dtype=np.float64)
    return np.asarray(rows / np.where(squares > 0, np.sqrt(squares), 1), np.float32, order="C")


@kernel
def _cosine_distance(centre: Doubles, rows: Floats, distances: Floats, along: Doubles, squares: Doubles) -> None:
    for start in range(0, rows.shape[1], len(along)):
        tile = distances[start : start + len(along)]
        for row in range(len(tile)):
            along[row] = squares[row] = 0
        for column in range(len(rows)):
            values, weight = rows[column][start:], centre[column]
            for row in range(len(tile)):
                value = np.float64(values[row])
                along[row] += weight * value
                squares[row] += value * value
        for row in range(len(tile)):
            tile[row] = 1 - along[row] / np.sqrt(squares[row]) if squares[row] > 0 else 1
