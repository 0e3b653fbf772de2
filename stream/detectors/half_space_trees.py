"""Rows that fall in cells of random grids which held little mass in the latest window."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Floats
from oddflow.detectors.base import Count, Form, FormDetector
from oddflow.detectors.forest import Depth, Forest

# The paper's unit cube stands for this many spreads to either side of the median.
_REACH = 3.0


@dataclass
class HalfSpaceTrees(FormDetector):
    """Streaming half-space trees (Tan, Ting and Liu, 2011), averaging log masses so that no one tree decides.

    The splits ignore the data, so it weakens as columns outnumber the depth.
    """

    trees: Count = 32
    depth: Depth = 10
    window_rows: Count = 512

    online = levels_off = True
    saved = ("forest", "window")

    def __post_init__(self) -> None:
        self.forest = Forest(self.trees, self.depth)
        self.window = np.empty((0, 0), np.float32)

    def learn(self, rows: Floats, random: np.random.Generator) -> None:
        if not self.window.size:
            self._halve_workspaces(len(rows), random)
        self.window = np.hstack([self.window.reshape(len(rows), -1), rows])[:, -self.window_rows :].copy()
        count = self.window.shape[1]
        mass = self.forest.route(self.window, np.tile(np.arange(count), (self.trees, 1)))
        # A row stops at the first node with too little mass to say more, so such a node hands its value down.
        values, stopped = np.zeros(mass.shape), mass < 0.02 * count
        for level in range(1, self.depth + 1):
            nodes, parents = slice(1 << level, 2 << level), np.arange(1 << level, 2 << level) // 2
            own = -np.log2((mass[:, nodes] + 0.5) / count) - level
            values[:, nodes] = np.where(stopped[:, parents], values[:, parents], own)
        self.forest.set_values(values)

    def form(self) -> Form:
        return self.forest.form()

    def _halve_workspaces(self, columns: int, random: np.random.Generator) -> None:
        forest = self.forest
        forest.columns[:] = random.integers(columns, size=forest.columns.shape)
        middles = random.uniform(-_REACH, _REACH, (self.trees, columns))
        for level in range(self.depth):
            nodes = np.arange(1 << level, 2 << level)
            middle = np.take_along_axis(middles, forest.columns[:, nodes], axis=1)
            radius = 2 * (_REACH + np.abs(middle))
            for steps_up in range(level, 0, -1):
                halved = forest.columns[:, nodes >> steps_up] == forest.columns[:, nodes]
                radius = np.where(halved, radius / 2, radius)
                middle += halved * np.where(nodes >> (steps_up - 1) & 1, radius, -radius)
            forest.thresholds[:, nodes] = middle
