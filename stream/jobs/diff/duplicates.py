"""The share of values that repeat, however far apart, in bounded memory."""

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Hashes
from oddflow.features.cells import Column, is_numeric, to_numbers
from oddflow.features.sample import mixed
from oddflow.jobs.diff.shares import Share
from oddflow.scorers.windows.ids import Ids

_MOST_VALUES = 1 << 15


class Duplicates:
    """Counts the values with the lowest hashes. Those are a uniform sample of the distinct ones, with all repeats."""

    def __init__(self) -> None:
        self._hashes, self._counts = np.empty(0, np.uint64), np.empty(0)
        self._bar = np.iinfo(np.uint64).max
        self._waiting: list[Hashes] = []

    def add(self, hashes: Hashes) -> None:
        self._waiting.append(hashes[hashes <= self._bar])
        if sum(map(len, self._waiting)) > _MOST_VALUES or len(self._waiting) > 256:
            self._settle()

    @property
    def repeated(self) -> Share:
        """Of the sampled values."""
        self._settle()
        return Share(int(np.count_nonzero(self._counts > 1)), len(self._counts))

    @property
    def repeats(self) -> Share:
        """Of their records."""
        self._settle()
        return Share(float(self._counts.sum()) - len(self._counts), float(self._counts.sum()))

    @property
    def distinct(self) -> float:
        return self.repeated.whole * 2.0**64 / self._bar

    def _settle(self) -> None:
        hashes, places = np.unique(np.concatenate([self._hashes, *self._waiting]), return_inverse=True)
        counts = np.bincount(places, np.append(self._counts, np.ones(len(places) - len(self._counts))))
        self._hashes, self._counts, self._waiting = hashes[:_MOST_VALUES], counts[:_MOST_VALUES], []
        if len(hashes) >= _MOST_VALUES:
            self._bar = int(self._hashes[-1])


def cell_hashes(column: Column) -> Hashes:
    """0 for a null, for no text and for a cell that has no spelling."""
    if pa.types.is_timestamp(column.type) or column.type == pa.int64():  # A double would lose digits.
        bits = column.cast(pa.int64()).fill_null(np.iinfo(np.int64).min).to_numpy().view(np.uint64) ^ np.uint64(1 << 63)
    elif is_numeric(column.type):
        numbers = to_numbers(column)
        bits = ~numbers.view(np.uint64) * ~np.isnan(numbers)
    else:
        bits = Ids.of(column).hashes
    return np.asarray(mixed(bits) * (bits != 0))
