"""Distance to BIRCH subclusters, of which there are never more than a set number."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Doubles, Floats
from oddflow.core.jit import kernel
from oddflow.detectors.base import Count
from oddflow.detectors.centres import CentreDetector
from oddflow.detectors.distances import squared_distances

_THRESHOLD_GROWTH = 1.2
_THRESHOLD_RELIEF = 0.9
_FORGOTTEN_WEIGHT = 0.25


@dataclass
class Birch(CentreDetector):
    """BIRCH (Zhang, Ramakrishnan and Livny, 1996): a row joins the nearest subcluster if its radius stays small.

    At the cap, the threshold rises and the subclusters are merged anew. So few need no tree to be searched.
    """

    max_subclusters: Count = 64
    half_life_rows: Count = 2048
    """A learned row counts half after this many more."""

    online = True
    saved = (*CentreDetector.saved, "variances", "threshold")

    def __post_init__(self) -> None:
        self.centres, self.weights, self.variances = np.empty((0, 0)), np.empty(0), np.empty(0)
        self.threshold = 0.0
        """The largest squared radius of a subcluster."""

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        columns, count = rows.shape
        self.weights = self.weights * 0.5 ** (count / self.half_life_rows)
        if len(self.weights) < self.max_subclusters / 2:
            self.threshold *= _THRESHOLD_RELIEF
        # An entry is a weight, a squared radius and a centre; a row is an entry of weight 1.
        known = np.column_stack([self.weights, self.variances, self.centres.reshape(-1, columns)])
        entries = np.vstack(
            [known[self.weights > _FORGOTTEN_WEIGHT], np.column_stack([np.ones(count), np.zeros(count), rows.T])]
        )
        entries = np.ascontiguousarray(entries)
        table = np.zeros((self.max_subclusters + 1, columns + 2))
        while True:
            used, taken = _absorb(entries, self.threshold, table)
            if used <= self.max_subclusters:
                break
            self.threshold = max(self.threshold * _THRESHOLD_GROWTH, _merging_threshold(table[:, 2:]))
            entries = np.vstack([table, entries[taken:]])
        self.weights, self.variances, self.centres = table[:used, 0], table[:used, 1], table[:used, 2:]
        self.settle()


def _merging_threshold(centres: Doubles) -> float:
    """Return a threshold at which some of the closest neighbours would merge."""
    squares = squared_distances(centres, centres.T)
    np.fill_diagonal(squares, np.inf)
    return float(np.sort(squares.min(1))[len(centres) // 4]) / 4 + 1e-9


@kernel
def _absorb(entries: Doubles, threshold: float, table: Doubles) -> tuple[int, int]:
    """Merge entries into the table until it is full. Return the subclusters used and the entries taken."""
    used = 0
    for index in range(len(entries)):
        entry = entries[index]
        nearest, least = used, np.inf
        for candidate in range(used):
            square = 0.0
            for column in range(2, len(entry)):
                gap = entry[column] - table[candidate, column]
                square += gap * gap
            if square < least:
                nearest, least = candidate, square
        target = table[nearest]
        share = entry[0] / (entry[0] + target[0])
        variance = share * entry[1] + (1 - share) * (target[1] + share * least)
        if used and variance <= threshold:
            target[0], target[1] = target[0] + entry[0], variance
            for column in range(2, len(entry)):
                target[column] += share * (entry[column] - target[column])
        else:
            for column in range(len(entry)):
                table[used, column] = entry[column]
            used += 1
            if used == len(table):
                return used, index + 1
    return used, len(entries)
