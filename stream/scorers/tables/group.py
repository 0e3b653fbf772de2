"""A small group of rows that is far out in several columns at once.

No single value of it need be rare, and a fitted tail grows heavy enough to take it in. But along the line from the
other rows to the group, a valley parts the two, which no skewed or heavy tail has.
"""

import math

import numpy as np

from oddflow.core.arrays import Bools, Floats
from oddflow.detectors.distances import Distances
from oddflow.detectors.ellipsoids import moments
from oddflow.detectors.fences import FAULT_RARITY, MOST_FAULTS
from oddflow.detectors.regression import MAX_COLUMNS, is_coded
from oddflow.detectors.sampling import thinned
from oddflow.detectors.tails import most_faults
from oddflow.features.scaling import soften
from oddflow.scorers.tables.screening import are_modes
from oddflow.state.stateful import Stateful

_SEED_SHARE, _INNER_SHARE = 0.002, 0.93
_INNER_ROWS = 2048
_RIDGE = 0.1
_STEPS = 3
# A valley holds at most this share of what the middle of its group does, and this many standard errors less.
_VALLEY_DEPTH, _VALLEY_ERRORS = 0.5, 2.5
_SMALLEST_GROUP = 8
# The group must be this many standard deviations out in this many columns. Fewer columns are a matter for the guards.
_FAR, _LEAST_COLUMNS = 2.0, 3


class Group(Stateful):
    saved = ("columns", "axis", "centre", "valley")

    def __init__(self) -> None:
        self.columns, self.axis = np.empty(0, np.int64), np.empty((1, 0), np.float32)
        self.centre, self.valley = 0.0, 0.0

    def learn(self, rows: Floats, kept: Bools) -> Bools:
        """Return which of (columns, rows) form a group, if the outermost of the `kept` ones belong to one."""
        self.columns, nobody = self.columns[:0], np.zeros(len(kept), bool)
        if len(columns := np.flatnonzero(~is_coded(rows[:MAX_COLUMNS]))) < _LEAST_COLUMNS:
            return nobody
        view = soften(rows[columns])
        far = np.einsum("cr,cr->r", view, view)
        inner = np.argsort(far, kind="stable")[: int(_INNER_SHARE * len(far))]
        mean, covariance = moments(view.take(inner[thinned(len(inner), _INNER_ROWS)], axis=1))
        precision = np.linalg.inv(covariance + _RIDGE * np.eye(len(columns)))
        for _ in range(_STEPS):
            seeds = np.argsort(-far * kept, kind="stable")[: max(_SMALLEST_GROUP, int(_SEED_SHARE * len(far)))]
            offset = np.median(view[:, seeds], axis=1) - mean
            axis = (precision @ offset).astype(np.float32)
            far = axis @ view - np.float32(axis @ mean)
        if np.count_nonzero(offset**2 > _FAR**2 * covariance.diagonal()) < _LEAST_COLUMNS:
            return nobody
        valley = _find_valley(np.maximum(far, 0))
        members: Bools = far > valley
        if not members.any() or are_modes(rows, members):
            return nobody
        self.columns, self.axis, self.centre, self.valley = columns, axis[None], float(axis @ mean), valley
        return members

    def raise_rarity(self, rows: Floats, rarity: Floats) -> None:
        if len(self.columns):
            far = (Distances.along(self.axis).score(soften(rows[self.columns])) - self.centre) / self.valley
            members = np.flatnonzero(far > 1)
            rarity[members] = np.maximum(rarity[members], FAULT_RARITY - 1 + far[members])


def _find_valley(distances: Floats) -> float:
    """Return the distance that parts a small group from the tail of the others, or infinity if there is no such group.

    Any one tail thins out steadily, however long it is. A group shows as a stretch that holds more values than an
    equally wide one below it.
    """
    ordered = np.log(np.sort(distances) + 1e-6)
    most = min(int(most_faults(MOST_FAULTS, len(ordered))), len(ordered) // 2)
    sizes = np.arange(_SMALLEST_GROUP, most + 1)
    widths, edges = ordered[-(sizes // 4)] - ordered[-(3 * sizes // 4)], ordered[-sizes] / 2 + ordered[-sizes - 1] / 2
    in_valley = ordered.searchsorted(edges + widths / 2, "right") - ordered.searchsorted(edges - widths / 2)
    errors = (
        (sizes / 2 - in_valley)
        / np.sqrt(sizes / 2 + in_valley)
        * (widths > 0)
        * (in_valley < _VALLEY_DEPTH * sizes / 2)
    )
    return math.exp(edges[errors.argmax()]) if errors.max(initial=0) >= _VALLEY_ERRORS else np.inf
