"""The quartiles of whole columns, and values clipped to the bounds that follow from them."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from oddflow.connectors.block import Block
from oddflow.connectors.formats.replacing import with_numbers
from oddflow.features.cells import column_or_nulls, to_numbers
from oddflow.features.roles import listed

type Quartiles = Mapping[str, Sequence[float]]
"""For each column: its lower quartile, its upper quartile, and whether all of its values are whole."""


def quartiles_of(sample: pa.Table, names: Iterable[str]) -> dict[str, list[float]]:
    found = {}
    for name in names:
        values = to_numbers(column_or_nulls(sample, name))
        if len(values := values[~np.isnan(values)]):
            found[name] = [*(2 * np.quantile(values / 2, [0.25, 0.75])).tolist(), bool((values % 1 == 0).all())]
    return found


class Clipper:
    """Moves values that lie more than `reach` interquartile ranges beyond a quartile onto that bound."""

    def __init__(self, reach: float) -> None:
        self._reach = reach
        self._bounds: dict[str, tuple[float, float]] = {}
        self._without_spread: list[str] = []
        self._raised, self._lowered = Counter[str](), Counter[str]()
        self.changed_records = 0

    def aim(self, quartiles: Quartiles) -> None:
        # Clipping a column that is mostly one value, such as a flag, would erase all that it says.
        self._without_spread = [name for name, (lower, upper, _) in quartiles.items() if lower == upper]
        self._bounds = {}
        for name, (lower, upper, is_whole) in quartiles.items():
            low, high = lower - self._reach * (upper - lower), upper + self._reach * (upper - lower)
            if is_whole and math.isfinite(high - low) and math.ceil(low) <= high:
                low, high = math.ceil(low), math.floor(high)
            if lower < upper:
                self._bounds[name] = low, high

    def clip(self, block: Block) -> Block:
        changes, changed = {}, np.zeros(len(block), bool)
        for name, (low, high) in self._bounds.items():
            values = to_numbers(column_or_nulls(block.fields, name), infinite=True)
            below, above = values < low, values > high
            changes[name] = np.where(below, low, np.where(above, high, np.nan))
            self._raised[name] += int(below.sum())
            self._lowered[name] += int(above.sum())
            changed |= below | above
        self.changed_records += int(changed.sum())
        return with_numbers(block, changes)

    def describe(self) -> list[str]:
        lines = [
            f"{name}: {self._raised[name]:,} raised to {low:.6g}, {self._lowered[name]:,} lowered to {high:.6g}"
            for name, (low, high) in self._bounds.items()
        ]
        if self._without_spread:
            lines.append(f"not clipped, since both quartiles are equal: {listed(self._without_spread)}")
        return lines
