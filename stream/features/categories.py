"""How rare each value of a category column is, by exact counts of the values before it."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from oddflow.core.arrays import Bools, Floats, Hashes, Ints
from oddflow.core.jit import helper, kernel
from oddflow.state.stateful import Stateful

MAX_VALUES = 3072

_SLOTS = 4096
# A value that has come this often is established, and is no reason for an alert however long the stream.
ESTABLISHED = 16
_ESTABLISHED_RARITY = 2.5
_SEEN, _DISTINCT, _UNCOUNTED = range(3)


@dataclass(frozen=True)
class ValueTotals:
    """The counts of the values with the lowest hashes, which come out the same in whatever order parts are added."""

    hashes: Hashes
    counts: Ints

    @classmethod
    def of(cls, hashes: Hashes) -> Self:
        values, counts = np.unique(hashes[hashes != 0], return_counts=True)
        return cls(values[: MAX_VALUES + 1], counts[: MAX_VALUES + 1])

    def __add__(self, other: Self) -> ValueTotals:
        values, places = np.unique(np.append(self.hashes, other.hashes), return_inverse=True)
        counts = np.bincount(places, np.append(self.counts, other.counts), len(values)).astype(np.int64)
        return ValueTotals(values[: MAX_VALUES + 1], counts[: MAX_VALUES + 1])


class Observed(NamedTuple):
    rarity: Floats
    before: Ints
    """How often each value came before."""
    seen: Ints
    """How many values came before it."""


class CategoryCounts(Stateful):
    """Once `MAX_VALUES` values are known, further ones are not stored and each counts as new."""

    saved = ("hashes", "counts", "values_by_count", "totals")

    def __init__(self) -> None:
        self.hashes = np.zeros(_SLOTS, np.uint64)
        self.counts = np.zeros(_SLOTS, np.int64)
        self.values_by_count = np.zeros(ESTABLISHED + 1, np.int64)
        self.totals = np.zeros(3, np.int64)

    @classmethod
    def of(cls, totals: ValueTotals) -> Self:
        """Start from known counts. If they are incomplete, no value can be called new, so none are taken."""
        counts = cls()
        if len(totals.hashes) > MAX_VALUES:
            counts.totals[_UNCOUNTED] = totals.counts.sum()
            return counts
        _insert(totals.hashes, totals.counts, counts.hashes, counts.counts)
        counts.values_by_count[:] = np.bincount(totals.counts[totals.counts <= ESTABLISHED], None, ESTABLISHED + 1)
        counts.totals[[_SEEN, _DISTINCT]] = totals.counts.sum(), len(totals.counts)
        return counts

    @property
    def uncounted(self) -> int:
        return int(self.totals[_UNCOUNTED])

    @property
    def distinct(self) -> int:
        return int(self.totals[_DISTINCT])

    def shares(self, hashes: Hashes) -> Floats:
        observed = self.observe(hashes, np.zeros(len(hashes), bool))
        return (observed.before / np.maximum(observed.seen, 1)).astype(np.float32)

    def observe(self, hashes: Hashes, learned: Bools) -> Observed:
        """Judge each value by those before it, and count it if it is `learned`."""
        observed = Observed(np.zeros(len(hashes), np.float32), *np.zeros((2, len(hashes)), np.int64))
        _observe(hashes, learned, (self.hashes, self.counts, self.values_by_count, self.totals), observed)
        return observed


@helper
def _find(value: np.uint64, hashes: Hashes) -> np.int64:
    slot = np.int64(value >> np.uint64(20)) & (_SLOTS - 1)
    while hashes[slot] != value and hashes[slot] != 0:
        slot = (slot + 1) & (_SLOTS - 1)
    return slot


@kernel
def _insert(values: Hashes, times: Ints, hashes: Hashes, counts: Ints) -> None:
    for index in range(len(values)):
        slot = _find(values[index], hashes)
        hashes[slot], counts[slot] = values[index], times[index]


@kernel
def _observe(values: Hashes, learned: Bools, known: tuple[Hashes, Ints, Ints, Ints], observed: Observed) -> None:
    hashes, counts, values_by_count, totals = known
    rarity, before, seen = observed
    for row in range(len(values)):
        if values[row] == 0:
            continue
        slot = _find(values[row], hashes)
        count, total = counts[slot], totals[_SEEN]
        before[row], seen[row] = count, total
        if count < ESTABLISHED:
            # Good-Turing: the chance of a value this rare is the share of records whose value was about as rare.
            # A handful of those are more likely earlier anomalies than a long tail, so they count for less.
            as_rare = 0.0
            for times in range(1, count + 2):
                as_rare += times * values_by_count[times]
            expected = as_rare * as_rare / (as_rare + 20) + 0.02
            rarity[row] = math.log10(1 + total / expected) if total >= 100 else 0
        elif count * totals[_DISTINCT] < total:
            found = math.log10(total / (count * totals[_DISTINCT]))
            rarity[row] = found if found < _ESTABLISHED_RARITY else _ESTABLISHED_RARITY
        if not learned[row]:
            continue
        if 0 < count <= ESTABLISHED:
            values_by_count[count] -= 1
        if count < ESTABLISHED:
            values_by_count[count + 1] += 1
        totals[_SEEN] += 1
        if count or totals[_DISTINCT] < MAX_VALUES:
            hashes[slot], counts[slot] = values[row], count + 1
            totals[_DISTINCT] += count == 0
        else:
            totals[_UNCOUNTED] += 1
