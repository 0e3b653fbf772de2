"""Keep faults out of the sample, and tell a small group of normal rows from a recurring fault.

By size alone they look the same. But data that falls into separate groups has small ones as a matter of course: as
tight as the others, and about as far from them as they are from each other.
"""

import numpy as np

from oddflow.core.arrays import Bools, Doubles, Floats
from oddflow.detectors.fences import MOST_FAULTS
from oddflow.detectors.iqr import Iqr
from oddflow.detectors.regression import Regression
from oddflow.detectors.sampling import thinned
from oddflow.detectors.tails import most_faults

_SMALLEST_MODE = 0.01
_SIDE_SHARE = 0.04
_MOST_COMPARED = 200
_MOST_COLUMNS = 128
# In multiples of the same figure for the other rows: distance to the nearest of its own kind, and to the other rows.
_LOOSEST, _FARTHEST = 3.0, 1.8
# A column differs from this many times the usual step between neighbours.
_DIFFERENT = 8.0


def fit_guards(iqr: Iqr, regression: Regression, rows: Floats, random: np.random.Generator) -> Bools:
    """Return in which of (columns, rows) the guards find no fault."""
    for fault_share in (MOST_FAULTS, _SMALLEST_MODE / 2):
        iqr.learn(rows, random, fault_share)
        kept = _unless_most(iqr.fences.faults(rows))
        regression.learn(rows.compress(kept, axis=1), random, fault_share)
        filled = regression.fill(rows)
        kept[kept] = _unless_most(regression.fences.faults(regression.misses(filled))[kept])
        if (~kept).sum() <= most_faults(MOST_FAULTS, len(kept)) and not are_modes(filled, ~kept):
            break
    return kept


def _unless_most(faults: Bools) -> Bools:
    return ~faults if faults.mean() < 0.5 else np.ones_like(faults)


def are_modes(rows: Floats, faults: Bools) -> bool:
    """Return whether the supposed faults among (columns, rows) look like more of the groups that the others form."""
    rows = rows[:_MOST_COLUMNS]
    if faults.sum() < max(4, _SMALLEST_MODE * len(faults)):
        return False
    grouped = _grouped_columns(np.sort(rows.compress(~faults, axis=1), axis=1))
    if not grouped.any():
        return False
    odd, usual = (_thinned(rows.T[chosen], _MOST_COMPARED) for chosen in (faults, ~faults))
    # Measure each column by its steps within a group, which its overall spread says nothing about.
    steps = np.abs(usual - usual[_distances(usual).argmin(1)]).mean(0)
    odd, usual = (points / np.maximum(steps, 1e-3) for points in (odd, usual))
    is_tight = _distances(odd).min(1) <= _LOOSEST * np.median(_distances(_thinned(usual, len(odd))).min(1))
    apart, ranges = _distances(odd, usual), np.ptp(usual, axis=0)
    is_near = apart.min(1) <= _FARTHEST * np.linalg.norm(ranges)
    # A row that is ordinary but for one value has a fault there, unless that column has groups and this is the next.
    beyond = np.maximum(usual.min(0) - odd, odd - usual.max(0))
    is_next = (grouped & (beyond > 0)).any(1) & (beyond <= _FARTHEST * ranges).all(1)
    is_own = (np.abs(odd[:, None] - usual) > _DIFFERENT).sum(2).min(1) > 1
    return bool(np.mean(is_tight & is_near & (is_own | is_next)) > 0.6)


def _grouped_columns(ordered: Floats) -> Bools:
    """Return which columns have a nearly empty stretch between two runs of measured, not coded, values."""
    side = max(8, int(_SIDE_SHARE * ordered.shape[1]))
    width = 1 + side // 10
    lows = np.arange(2 * side, ordered.shape[1] - 2 * side - width, 1 + width // 2)
    highs = lows + width
    stretches = ordered[:, highs] - ordered[:, lows]
    runs = ordered[:, highs + side] - ordered[:, lows - side] - stretches
    distinct = np.cumsum(np.diff(ordered, axis=1) > 0, axis=1)
    is_measured = distinct[:, highs + side] - distinct[:, lows - side] > min(side + width, 30)
    return np.asarray(((stretches > 0.75 * runs) & is_measured).any(1))


def _thinned(points: Floats | Doubles, count: int) -> Doubles:
    return points[thinned(len(points), count)].astype(np.float64)


def _distances(points: Doubles, others: Doubles | None = None) -> Doubles:
    """Without `others`, between the points, where none is its own neighbour."""
    targets = points if others is None else others
    squares = (points**2).sum(1)[:, None] + (targets**2).sum(1) - 2 * points @ targets.T
    if others is None:
        np.fill_diagonal(squares, np.inf)
    return np.asarray(np.sqrt(np.maximum(squares, 0)))
