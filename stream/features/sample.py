"""A uniform sample of a whole data set and the counts of its categories, gathered in parts and in any order."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Hashes, Ints
from oddflow.features.categories import ValueTotals
from oddflow.features.cells import column_or_nulls, to_hashes
from oddflow.features.warm_up import joined


class Sampler:
    """Keeps the records with the lowest random keys. A key depends only on the seed and on the record's place."""

    def __init__(self, rows: int, seed: int, categories: Sequence[str] = (), unwanted: Sequence[str] = ()) -> None:
        self.records = 0
        self.totals = dict.fromkeys(categories, ValueTotals.of(np.empty(0, np.uint64)))
        self._rows, self._seed, self._unwanted = rows, seed, set(unwanted)
        self._parts: list[pa.Table] = []
        self._keys = np.empty(0, np.uint64)
        self._places = np.empty((0, 2), np.int64)
        self._bar = np.iinfo(np.uint64).max

    def add(self, fields: pa.Table, file: int, first_record: int) -> None:
        """Take in consecutive records. Files, and the records of each file, count from 0."""
        self.records += len(fields)
        for name in self.totals:
            self.totals[name] += ValueTotals.of(to_hashes(column_or_nulls(fields, name)))
        file_key = mixed(mixed(np.array([self._seed], np.uint64)) + np.uint64(file))
        keys = mixed(np.arange(first_record, first_record + len(fields), dtype=np.uint64) + file_key)
        chosen = np.flatnonzero(keys <= self._bar)
        chosen = chosen[_lowest(keys[chosen], self._rows)]
        wanted = fields.select([name for name in fields.column_names if name not in self._unwanted])
        if len(chosen):
            places = np.column_stack([np.full(len(chosen), file), first_record + chosen])
            self._extend([wanted.take(chosen)], keys[chosen], places)

    def merge(self, other: Self) -> Self:
        self.records += other.records
        self.totals = {name: totals + other.totals[name] for name, totals in self.totals.items()}
        self._extend(other._parts, other._keys, other._places)
        return self

    def sample(self) -> pa.Table:
        """Return the sampled records in the order of the input."""
        self._trim()
        return self._parts[0].take(np.lexsort(self._places.T[::-1])) if len(self._keys) else pa.table({})

    def _extend(self, parts: list[pa.Table], keys: Hashes, places: Ints) -> None:
        self._parts += parts
        self._keys, self._places = np.append(self._keys, keys), np.vstack([self._places, places])
        if len(self._keys) > 1.5 * self._rows or len(self._parts) > 64:
            self._trim()

    def _trim(self) -> None:
        if len(self._keys):
            kept = _lowest(self._keys, self._rows)
            self._parts, self._keys, self._places = (
                [joined(self._parts).take(kept)],
                self._keys[kept],
                self._places[kept],
            )
        if len(self._keys) == self._rows:
            self._bar = int(self._keys.max())


def _lowest(keys: Hashes, count: int) -> Ints:
    return np.argpartition(keys, count - 1)[:count] if len(keys) > count else np.arange(len(keys))


def mixed(values: Hashes) -> Hashes:
    """SplitMix64 (Steele, Lea and Flood, 2014)."""
    values = (values + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = (values ^ (values >> np.uint64(shift))) * np.uint64(factor)
    return values ^ (values >> np.uint64(31))
