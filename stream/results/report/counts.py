"""How often each number occurs in a stream, in bounded memory."""

import numpy as np

from oddflow.core.arrays import Doubles, Ints

_CAPACITY = 1 << 18  # Scores have three decimals, so this holds every one up to 262.
_LEAST_PENDING = 1 << 16


class Counts:
    """Exact up to a number of distinct values. Past it, all values lose low bits, so that neighbours merge."""

    def __init__(self, capacity: int = _CAPACITY) -> None:
        self.dropped_bits = 0
        self._capacity = capacity
        self._values: Doubles = np.empty(0)
        self._counts: Ints = np.empty(0, np.int64)
        self._pending: list[Doubles] = []
        self._pending_size = 0

    def add(self, values: Doubles) -> None:
        """Count the values that are not NaN."""
        self._pending.append(values[~np.isnan(values)])
        self._pending_size += len(values) + 16
        if self._pending_size > max(_LEAST_PENDING, 2 * len(self._values)):
            self._merge()

    def table(self) -> tuple[Doubles, Ints]:
        """Return the distinct values in rising order, and the count of each."""
        self._merge()
        return self._values, self._counts

    def at_least(self, bounds: Doubles) -> Ints:
        values, counts = self.table()
        from_here = np.append(counts[::-1].cumsum()[::-1], 0)
        return from_here[values.searchsorted(self._coarse(bounds))]

    def _merge(self) -> None:
        values, counts = np.unique(np.concatenate([np.empty(0), *self._pending]), return_counts=True)
        values, counts = np.append(self._values, values), np.append(self._counts, counts)
        order = np.argsort(values, kind="stable")
        values, counts = values[order], counts[order]
        while len(values):
            values = self._coarse(values)
            starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
            values, counts = values[starts], np.add.reduceat(counts, starts)
            if len(values) <= self._capacity:
                break
            self.dropped_bits += 1
        self._values, self._counts, self._pending, self._pending_size = values, counts, [], 0

    def _coarse(self, values: Doubles) -> Doubles:
        return (values.view(np.int64) & np.int64(-1 << self.dropped_bits)).view(np.float64)
