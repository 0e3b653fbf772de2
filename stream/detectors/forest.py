"""Complete binary trees in flat arrays, which all three tree detectors are made of."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, NamedTuple, Self

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from oddflow.core.arrays import Bools, Doubles, Floats, Ints
from oddflow.core.jit import kernel
from oddflow.detectors.simd import LANES, add, below, choose, first_lanes, load, repeat, store
from oddflow.state.stateful import Stateful

type Depth = Annotated[int, Meta(ge=1, le=15)]
type Indices = NDArray[np.uint32]

_MINUS_LOG_2 = np.float32(-math.log(2))


class Splits(NamedTuple):
    """The splits of one or more forests that lead to different values."""

    links: Indices
    """(splits, 2) Which mask of its own forest holds the rows that reach the split, and its column."""
    numbers: Floats
    """(splits, 2) The threshold, and the change of value from turning right."""
    layout: Ints
    """(forests, 3) The number of splits, whether the score is 2 to the minus value, and the line."""
    leftmost: Floats
    """(forests,)"""

    @classmethod
    def joined(cls, by_line: Mapping[int, Self]) -> Self:
        splits = cls._make(map(np.concatenate, zip(*by_line.values(), strict=True)))
        splits.layout[:, 2] = list(by_line)
        return splits

    def score_into(self, rows: Floats, lines: Floats) -> None:
        _walk(self, np.ascontiguousarray(rows), np.empty(2 * len(self.links) + 1, np.int64), lines)


class Forest(Stateful):
    """Node 1 is the root, and node n has children 2n and 2n + 1. All arrays are (trees, nodes).

    A node that is not split has an infinite threshold, so its rows slide down the left edge to the last level.
    """

    saved = ("columns", "thresholds", "links", "numbers", "leftmost")

    def __init__(self, trees: int, depth: int) -> None:
        self.depth = depth
        self.columns = np.zeros((trees, 2 << depth), np.uint32)
        self.thresholds = np.full((trees, 2 << depth), np.inf, np.float32)

    def set_values(self, values: Doubles) -> None:
        """Give each leaf its value, once the splits are settled, and list the splits that lead to different values.

        A row starts with the value of the leftmost leaf, and each turn to the right changes it by a known amount.
        """
        trees, width = self.columns.shape
        lefts, matters = values / trees, np.zeros((trees, width), bool)
        for level in reversed(range(self.depth)):
            nodes = np.arange(1 << level, 2 << level)
            lefts[:, nodes] = lefts[:, 2 * nodes]
            differs = matters[:, 2 * nodes] | matters[:, 2 * nodes + 1] | (lefts[:, 2 * nodes + 1] != lefts[:, nodes])
            matters[:, nodes] = differs & np.isfinite(self.thresholds[:, nodes]) | matters[:, 2 * nodes]
        # Level by level, neighbouring splits do not wait for each other.
        node, tree = np.nonzero(matters.T)
        places = np.zeros((trees, width), np.int64)
        places[tree, node] = np.arange(len(node))
        sources = np.where(node == 1, 0, 2 * places[tree, node // 2] + 1 + node % 2)
        changes = lefts[tree, 2 * node + 1] - lefts[tree, node]
        self.links: Indices = np.column_stack([sources, self.columns[tree, node]]).astype(np.uint32)
        self.numbers: Floats = np.column_stack([self.thresholds[tree, node], changes]).astype(np.float32)
        self.leftmost = float(lefts[:, 1].sum())

    def form(self, *, isolating: bool = False) -> Splits:
        """A row scores the mean value of its leaves. If `isolating`, those are relative depths, so less is stranger."""
        layout = np.array([[len(self.links), isolating, 0]])
        arrays = np.ascontiguousarray(self.links), np.ascontiguousarray(self.numbers)
        return Splits(*arrays, layout, np.array([self.leftmost], np.float32))

    def route(self, rows: Floats, picks: Ints, visit: Callable[[int, Ints, Ints], None] | None = None) -> Ints:
        """Send the (trees, picks) rows down their trees, and return how many pass through each node.

        Before each level, `visit(level, nodes, counts)` may change its splits. `nodes` index the flattened arrays.
        """
        trees, width = self.columns.shape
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


@kernel
def _walk(splits: Splits, rows: Floats, masks: Ints, lines: Floats) -> None:
    """Send 64 rows down all trees at once. Split n reads one mask of rows, and writes masks 2n + 1 and 2n + 2."""
    links, numbers, layout, leftmost = splits
    count, first = rows.shape[1], 0
    for forest in range(len(layout)):
        line = layout[forest, 2]
        for start in range(0, count if count > 1 else 0, LANES):
            total, masks[0] = repeat(leftmost[forest]), first_lanes(count - start)
            for split in range(layout[forest, 0]):
                at = np.uint64(first + split)
                mask, values = masks[links[at, 0]], load(rows, links[at, 1] * count + start, count - start)
                turning = mask & below(repeat(numbers[at, 0]), values)
                total = choose(turning, add(total, repeat(numbers[at, 1])), total)
                masks[2 * split + 1], masks[2 * split + 2] = mask ^ turning, turning
            store(lines, line * count + start, count - start, total)
        if count == 1:  # The same sum without the 63 idle lanes, for records that come one at a time.
            value, masks[0] = leftmost[forest], 1
            for split in range(layout[forest, 0]):
                at = np.uint64(first + split)
                mask = masks[links[at, 0]]
                turning = mask & (numbers[at, 0] < rows[links[at, 1], 0])
                value += numbers[at, 1] * np.float32(turning)
                masks[2 * split + 1], masks[2 * split + 2] = mask ^ turning, turning
            lines[line, 0] = value
        for row in range(count * layout[forest, 1]):
            lines[line, row] = math.exp(lines[line, row] * _MINUS_LOG_2)
        first += layout[forest, 0]
