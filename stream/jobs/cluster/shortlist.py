"""The few records of a stream that a person should label."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.run.loop import ScoredBlock


class Shortlist:
    """Keeps the cheapest record of each of the `count` lowest keys; of equal costs, the earlier."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._kept: dict[float, tuple[float, ScoredBlock]] = {}

    def offer(self, block: Block, added: pa.Table, keys: Ints | Floats, costs: Doubles | Floats) -> None:
        """A record whose cost is not finite is passed over."""
        is_full = len(self._kept) == self._count
        bar = max(cost for cost, _ in self._kept.values()) if is_full else np.inf
        rows = np.flatnonzero(costs < bar)
        rows = rows[np.argsort(costs[rows], kind="stable")]
        for row in rows[np.unique(keys[rows], return_index=True)[1][: self._count]].tolist():
            key, cost = keys.item(row), costs.item(row)
            if key not in self._kept or cost < self._kept[key][0]:
                self._kept[key] = cost, ScoredBlock(block, added).take(np.array([row]))
        self._kept = {key: self._kept[key] for key in sorted(self._kept)[: self._count]}

    def __iter__(self) -> Iterator[ScoredBlock]:
        return (record for _, record in self._kept.values())
