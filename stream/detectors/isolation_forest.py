"""Rows that a few random splits set apart."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.detectors.base import Count, Form, FormDetector
from oddflow.detectors.forest import Depth, Forest


@dataclass
class IsolationForest(FormDetector):
    """Isolation Forest (Liu, Ting and Zhou, 2008). A row far out in one of many columns scores like one at the edge."""

    trees: Count = 64
    rows_per_tree: Count = 256
    depth: Depth = 8

    levels_off = True
    saved = ("forest",)

    def __post_init__(self) -> None:
        self.forest = Forest(self.trees, self.depth)

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        size = min(self.rows_per_tree, rows.shape[1])
        picks = np.array([random.choice(rows.shape[1], size, replace=False) for _ in range(self.trees)])
        self.forest = Forest(self.trees, self.depth)
        counts = self.forest.grow(rows, picks, [2] * self.depth, random)
        self.forest.set_values((self.forest.splits_above() + _mean_path(counts)) / _mean_path(max(size, 2)))

    def form(self) -> Form:
        return self.forest.form(isolating=True)


def _mean_path(count: Ints | int) -> Doubles:
    """Return how many further splits it takes on average to isolate one of `count` rows."""
    many = np.maximum(count, 3)
    return np.where(count > 2, 2 * (np.log(many - 1) + np.euler_gamma - (many - 1) / many), count == 2)
