"""Tell from its first records whether a file is sorted, so that they are no sample of the rest."""

import math

import numpy as np

from oddflow.core.arrays import Doubles, Hashes

# An order tells once a shuffled file would show it this rarely.
_CHANCE = 1e-7


def is_ordered(values: Doubles) -> bool:
    """Return whether numbers only rise, only fall, or come grouped by value."""
    values = values[~np.isnan(values)]
    rises, falls = np.count_nonzero(values[1:] > values[:-1]), np.count_nonzero(values[1:] < values[:-1])
    if rises and falls:
        return bool(2 * (rises + falls) < len(values)) and is_grouped(values)
    return _log_chance_of_one_order(values) < math.log(_CHANCE / 2)


def is_grouped(values: Doubles | Hashes) -> bool:
    """Return whether each value comes in one run, the runs in any order."""
    runs = 1 + np.count_nonzero(values[1:] != values[:-1])
    is_whole = runs == len(np.unique(values))
    return is_whole and _log_chance_of_one_order(values) + math.lgamma(runs + 1) < math.log(_CHANCE)


def _log_chance_of_one_order(values: Doubles | Hashes) -> float:
    counts = np.unique(values, return_counts=True)[1]
    return sum(math.lgamma(count + 1) for count in counts.tolist()) - math.lgamma(len(values) + 1)
