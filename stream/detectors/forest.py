"""Complete binary trees in flat arrays, which all three tree detectors are made of."""

import math
from collections.abc import Callable
from typing import Annotated, TypeAlias

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from oddflow.arrays import Bools, Doubles, Floats, Ints
from oddflow.jit import lean_kernel
from oddflow.state import Stateful
from oddflow.tape import step

Depth: TypeAlias = Annotated[int, Meta(ge=1, le=15)]
Indices: TypeAlias = NDArray[np.uint32]

_TILE = 256


class Forest(Stateful):
    """Node 1 is the root, and node n has children 2n and 2n + 1. All arrays are (trees, nodes).

    A node that is not split has an infinite threshold, so its rows slide down the left edge to the last level.
    """

    saved = ("columns", "thresholds", "values")

    def __init__(self, trees: int, depth: int) -> None:
        self.depth = depth
        self.columns = np.zeros((trees, 2 << depth), np.uint32)
        self.thresholds = np.full((trees, 2 << depth), np.inf, np.float32)
        self.values = np.zeros((trees, 2 << depth), np.float32)

    def mean_value(self, rows: Floats, factor: float = 1.0) -> Floats:
        """Return the mean over the trees of the value at each row's leaf, times a factor."""
        total, nodes = np.empty(rows.shape[1], np.float32), np.empty(_TILE, np.uint32)
        step(_walk, self.columns, self.thresholds, self.values, self.depth, factor, rows, total, nodes)
        return total

    def isolation(self, rows: Floats) -> Floats:
        """Return the score of both isolation forests, given values that are depths relative to the usual depth."""
        scores = self.mean_value(rows, -math.log(2))
        step(np.exp, scores, scores)
        return scores

    def route(self, rows: Floats, picks: Ints, visit: Callable[[int, Ints, Ints], None] | None = None) -> Ints:
        """Send the (trees, picks) rows down their trees, and return how many pass through each node.

        Before each level, `visit(level, nodes, counts)` may change its splits. `nodes` index the flattened arrays.
        """
        trees, width = self.values.shape
        roots = np.arange(trees)[:, None] * width
        nodes = np.broadcast_to(roots + 1, picks.shape)
        counts = np.bincount(nodes.ravel(), minlength=trees * width)
        for level in range(self.depth):
            if visit:
                visit(level, nodes, counts.reshape(trees, width))
            nodes = 2 * nodes - roots + (self._split_values(rows, picks, nodes) > self.thresholds.take(nodes))
            counts += np.bincount(nodes.ravel(), minlength=trees * width)
        return counts.reshape(trees, width)

    def grow(self, rows: Floats, picks: Ints, least_rows: list[int], random: np.random.Generator) -> Ints:
        """Split at random each node that holds its level's `least_rows`, undo the other splits, and return counts."""

        def reshape_level(level: int, nodes: Ints, counts: Ints) -> None:
            span = slice(1 << level, 2 << level)
            columns, thresholds = self.columns[:, span], self.thresholds[:, span]
            crowded = counts[:, span] >= least_rows[level]
            thresholds[~crowded] = np.inf
            fresh = crowded & np.isinf(thresholds)
            columns[fresh] = random.integers(len(rows), size=fresh.sum())
            values = self._split_values(rows, picks, nodes).ravel()
            low, high = np.full((2, counts.size), [[np.inf], [-np.inf]], np.float32)
            np.minimum.at(low, nodes.ravel(), values)
            np.maximum.at(high, nodes.ravel(), values)
            low, high = (bound.reshape(counts.shape)[:, span][fresh] for bound in (low, high))
            thresholds[fresh] = np.where(low < high, random.uniform(low, high), np.inf)

        return self.route(rows, picks, reshape_level)

    def splits_above(self) -> Doubles:
        """Return how many real splits lead to each node."""
        split: Bools = np.isfinite(self.thresholds)
        above = np.zeros(split.shape)
        for level in range(self.depth):
            parents = slice(1 << level, 2 << level)
            above[:, 2 << level : 4 << level] = np.repeat(above[:, parents] + split[:, parents], 2, axis=1)
        return above

    def _split_values(self, rows: Floats, picks: Ints, nodes: Ints) -> Floats:
        return np.asarray(rows.take(self.columns.take(nodes).astype(np.int64) * rows.shape[1] + picks))


@lean_kernel
def _walk(
    columns: Indices,
    thresholds: Floats,
    values: Floats,
    depth: int,
    factor: float,
    rows: Floats,
    total: Floats,
    nodes: Indices,
) -> None:
    # Level by level over a tile, the rows' steps are independent and overlap in the processor.
    for start in range(0, len(total), _TILE):
        tile = total[start : start + _TILE]
        for row in range(len(tile)):
            tile[row] = 0
        for tree in range(len(values)):
            column, threshold, value = columns[tree], thresholds[tree], values[tree]
            first, first_threshold = rows[column[1]][start:], threshold[1]
            for row in range(len(tile)):
                nodes[row] = 2 + (first[row] > first_threshold)
            for _ in range(1, depth):
                for row in range(len(tile)):
                    node = nodes[row]
                    nodes[row] = 2 * node + (rows[column[node], np.uint64(start + row)] > threshold[node])
            for row in range(len(tile)):
                tile[row] += value[nodes[row]]
        for row in range(len(tile)):
            tile[row] *= np.float32(factor / len(values))
