"""Rows that fall in the coarse bins of random histograms over a sliding window."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Floats
from oddflow.detectors.base import Count, Form, FormDetector
from oddflow.detectors.forest import Forest


@dataclass
class OnlineIsolationForest(FormDetector):
    """Online Isolation Forest (Leveni et al., 2024): a bin splits when it fills up and merges when it drains.

    A new bin's height is counted from the window, where the paper estimates it. The trees are shallow, so it sees
    sparse regions and little detail.
    """

    trees: Count = 32
    window_rows: Count = 2048
    leaf_rows: Count = 32
    """A bin at depth k splits when it holds `leaf_rows * 2^k` rows."""

    online = levels_off = True
    saved = ("forest", "window")

    def __post_init__(self) -> None:
        self.full_depth = max(1.0, float(np.log2(self.window_rows / self.leaf_rows)) / 2)
        self.forest = Forest(self.trees, int(np.ceil(self.full_depth)))
        self.window = np.empty((0, 0), np.float32)

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        self.window = np.hstack([self.window.reshape(len(rows), -1), rows])[:, -self.window_rows :].copy()
        picks = np.tile(np.arange(self.window.shape[1]), (self.trees, 1))
        least_rows = [self.leaf_rows << level for level in range(self.forest.depth)]
        heights = self.forest.grow(self.window, picks, least_rows, random)
        unbuilt_levels = np.log2(np.maximum(heights / self.leaf_rows, 1)) / 2
        self.forest.set_values((self.forest.splits_above() + unbuilt_levels) / self.full_depth)

    def form(self) -> Form:
        return self.forest.form(isolating=True)
