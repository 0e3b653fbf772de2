"""Tell whether records are sorted or grouped, so that the first ones are no sample of the rest."""

import math

import numpy as np

from oddflow.core.arrays import Bools, Doubles, Hashes, Ints
from oddflow.features.categories import ESTABLISHED
from oddflow.features.cells import MISSING_HASH
from oddflow.state.stateful import Stateful

# An order tells once a shuffled file would show it this rarely.
_CHANCE = 1e-7
# Fewer groups may be the states of one thing, where a new one is news.
_LEAST_GROUPS = 4


class Runs(Stateful):
    """Follows whether the values of a category come one after the other, and seldom return."""

    saved = ("latest", "totals")

    def __init__(self) -> None:
        self.latest, self.totals = np.zeros(1, np.uint64), np.zeros((3, 1), np.int64)

    def are_groups(self, hashes: Hashes, before: Ints, learned: Bools) -> Bools:
        """Return whether that holds up to each row, given how often its value came `before`."""
        counted = learned & (hashes != MISSING_HASH)
        values, changes = np.append(self.latest, hashes[counted]), np.zeros(len(hashes), bool)
        changes[counted] = values[1:] != values[:-1]
        steps = np.array([changes, before == 0, before == ESTABLISHED - 1]) & counted
        runs, distinct, established = totals = np.hstack([self.totals, steps]).cumsum(1)
        self.latest, self.totals = values[-1:].copy(), totals[:, -1:].copy()
        return np.asarray((established >= _LEAST_GROUPS) & (runs < 3 * distinct) & (distinct < 4 * established))[1:]


def is_ordered(values: Doubles) -> bool:
    """Return whether numbers only rise, only fall, or come grouped by value."""
    values = values[~np.isnan(values)]
    rises, falls = np.count_nonzero(values[1:] > values[:-1]), np.count_nonzero(values[1:] < values[:-1])
    if rises and falls:
        return bool(2 * (rises + falls) < len(values)) and is_grouped(values)
    return _log_chance_of_one_order(values) < math.log(_CHANCE / 2)


def is_grouped(values: Doubles | Hashes, least_runs: int = 1) -> bool:
    """Return whether each value comes in one run, the runs in any order."""
    runs = 1 + np.count_nonzero(values[1:] != values[:-1])
    is_whole = least_runs <= int(runs) == len(np.unique(values))
    return is_whole and _log_chance_of_one_order(values) + math.lgamma(runs + 1) < math.log(_CHANCE)


def _log_chance_of_one_order(values: Doubles | Hashes) -> float:
    counts = np.unique(values, return_counts=True)[1]
    return sum(math.lgamma(count + 1) for count in counts.tolist()) - math.lgamma(len(values) + 1)
