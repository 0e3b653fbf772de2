"""Where each key's records lie in a run of records."""

import itertools

import numpy as np

from oddflow.core.arrays import Hashes, Ints
from oddflow.core.evidence import NO_TIME, Observation

ABANDONED_AFTER_RECORDS = 500_000
"""An incident whose key never reports again still closes, which bounds how many are open."""


class KeyRows:
    """Finds the records of each key, and the passing of time, in one run of records."""

    def __init__(self, observation: Observation, rows: int, clock: int) -> None:
        self.rows = rows
        self.keys: Hashes | None = observation.keys
        self.times: Ints = np.full(rows, NO_TIME) if observation.times is None else observation.times
        self.clock: Ints = np.maximum.accumulate(np.maximum(self.times, clock))
        self._by_key: Ints = np.arange(rows)
        self._spans = {0: (0, rows)}

    def key(self, row: int) -> int:
        return 0 if self.keys is None else int(self.keys[row])

    def index(self, keys: set[int]) -> None:
        if self.keys is not None:
            rows = np.flatnonzero(np.isin(self.keys, np.fromiter(keys, np.uint64)))
            self._by_key = rows[np.argsort(self.keys[rows], kind="stable")]
            found, starts = np.unique(self.keys[self._by_key], return_index=True)
            self._spans = dict(zip(found.tolist(), itertools.pairwise([*starts.tolist(), len(rows)]), strict=True))

    def runs(
        self, flagged: Ints, longest_pause: int, interrupted: list[int], stops: list[int]
    ) -> tuple[Ints, list[tuple[int, int]]]:
        """Sort flagged rows by key. Return that order, and the stretches of it that surely are one incident each.

        The keys that were `interrupted` have none longer than a row, and none goes on past one of the sorted `stops`.
        """
        is_flagged = np.zeros(self.rows, bool)
        is_flagged[flagged] = True
        places = np.flatnonzero(is_flagged[self._by_key])
        rows = self._by_key[places]
        breaks = (np.diff(places) > longest_pause) | (np.diff(rows) > ABANDONED_AFTER_RECORDS)
        breaks |= np.diff(np.searchsorted(stops, rows)) > 0
        if self.keys is not None:
            keys = self.keys[rows]
            breaks |= (keys[1:] != keys[:-1]) | np.isin(keys[1:], np.array(interrupted, np.uint64))
        bounds = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(rows)] if len(rows) else []
        return flagged.searchsorted(rows), sorted(itertools.pairwise(bounds), key=lambda run: rows.item(run[0]))

    def rows_after(self, row: int, key: int) -> Ints:
        rows = self._by_key[slice(*self._spans.get(key, (0, 0)))]
        return rows[rows.searchsorted(row, "right") :]
