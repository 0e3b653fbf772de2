"""How rare each value of a category column is, by exact counts of the values before it."""

import math

import numpy as np

from oddflow.arrays import Floats, Hashes, Ints
from oddflow.jit import kernel
from oddflow.state import Stateful

MAX_VALUES = 3072

_SLOTS = 4096
# A value that has come this often is established, and is no reason for an alert however long the stream.
_ESTABLISHED = 16
_ESTABLISHED_RARITY = 2.5
_SEEN, _DISTINCT, _UNCOUNTED = range(3)


class CategoryCounts(Stateful):
    """Once `MAX_VALUES` values are known, further ones are not stored and each counts as new."""

    saved = ("hashes", "counts", "values_by_count", "totals")

    def __init__(self) -> None:
        self.hashes = np.zeros(_SLOTS, np.uint64)
        self.counts = np.zeros(_SLOTS, np.int64)
        self.values_by_count = np.zeros(_ESTABLISHED + 1, np.int64)
        self.totals = np.zeros(3, np.int64)

    @property
    def uncounted(self) -> int:
        return int(self.totals[_UNCOUNTED])

    def observe(self, hashes: Hashes) -> tuple[Floats, Ints, Ints]:
        """Return for each value its rarity, how often it came before, and how many values came before it."""
        rarity, (before, seen) = np.zeros(len(hashes), np.float32), np.zeros((2, len(hashes)), np.int64)
        _observe(hashes, self.hashes, self.counts, self.values_by_count, self.totals, rarity, before, seen)
        return rarity, before, seen


@kernel
def _observe(
    values: Hashes,
    hashes: Hashes,
    counts: Ints,
    values_by_count: Ints,
    totals: Ints,
    rarity: Floats,
    before: Ints,
    seen: Ints,
) -> None:
    for row in range(len(values)):
        if values[row] == 0:
            continue
        slot = np.int64(values[row] >> np.uint64(20)) & (_SLOTS - 1)
        while hashes[slot] != values[row] and hashes[slot] != 0:
            slot = (slot + 1) & (_SLOTS - 1)
        count, total = counts[slot], totals[_SEEN]
        before[row], seen[row] = count, total
        if count < _ESTABLISHED:
            # Good-Turing: the chance of a value this rare is the share of records whose value was about as rare.
            # A handful of those are more likely earlier anomalies than a long tail, so they count for less.
            as_rare = 0.0
            for times in range(1, count + 2):
                as_rare += times * values_by_count[times]
            expected = as_rare * as_rare / (as_rare + 20) + 0.02
            rarity[row] = math.log10(1 + total / expected) if total >= 100 else 0
            values_by_count[count] -= count > 0
            values_by_count[count + 1] += 1
        elif count * totals[_DISTINCT] < total:
            found = math.log10(total / (count * totals[_DISTINCT]))
            rarity[row] = found if found < _ESTABLISHED_RARITY else _ESTABLISHED_RARITY
        values_by_count[_ESTABLISHED] -= count == _ESTABLISHED
        totals[_SEEN] += 1
        if count or totals[_DISTINCT] < MAX_VALUES:
            hashes[slot], counts[slot] = values[row], count + 1
            totals[_DISTINCT] += count == 0
        else:
            totals[_UNCOUNTED] += 1
