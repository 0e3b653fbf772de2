"""Fit a generalised Pareto tail to one side of a column, exponential unless the values call for more.

A few values far beyond an empty gap are faults, not tail: they are set aside before the fit, however often they recur.
"""

import math
from typing import NamedTuple

import numpy as np

from oddflow.core.arrays import Doubles, Floats
from oddflow.core.jit import helper, lean_kernel

# What is kept of each tail. Past START the rarity is BASE + GAIN * log1p(BEND * excess); past GAP lie the faults.
START, BASE, GAIN, BEND, GAP = range(5)
NO_TAIL = (np.inf, 0, 0, 0, np.inf)

# A tail counts as heavy once that adds this much log-likelihood, and then as this many standard errors heavier.
_HEAVY_TAIL_EVIDENCE = 0.5
_SHAPE_DOUBT = 0.5
# A valley holds at most this share of what the middle of its group does, and this many standard errors less.
_VALLEY_DEPTH, _VALLEY_ERRORS = 0.5, 2.5
_SMALLEST_GROUP = 8


class Column(NamedTuple):
    values: int
    spread: float
    most_faults: int
    strictness: float
    """How many times emptier than usual a gap must be."""
    least_scale: float
    heaviest: float
    """The greatest shape that a tail may have."""


def most_faults(share: float, values: int) -> int:
    """Return how many of these values can be faults, give or take chance."""
    return int(share * values + 2 * math.sqrt(share * values))


def find_valley(distances: Floats, fault_share: float) -> float:
    """Return the distance that parts a small group from the tail of the others, or infinity if there is no such group.

    Any one tail thins out steadily, however long it is. A group shows as a stretch that holds more values than an
    equally wide one below it.
    """
    ordered = np.log(np.sort(distances) + 1e-6)
    sizes = np.arange(_SMALLEST_GROUP, min(most_faults(fault_share, len(ordered)), len(ordered) // 2) + 1)
    widths, edges = ordered[-(sizes // 4)] - ordered[-(3 * sizes // 4)], ordered[-sizes] / 2 + ordered[-sizes - 1] / 2
    in_valley = ordered.searchsorted(edges + widths / 2, "right") - ordered.searchsorted(edges - widths / 2)
    errors = (
        (sizes / 2 - in_valley)
        / np.sqrt(sizes / 2 + in_valley)
        * (widths > 0)
        * (in_valley < _VALLEY_DEPTH * sizes / 2)
    )
    return math.exp(edges[errors.argmax()]) if errors.max(initial=0) >= _VALLEY_ERRORS else np.inf


@helper
def _grain(far: Doubles, spread: float) -> float:
    """Return the smallest step between values, which is large for counts and coarse sensors."""
    grain = far[len(far) - 1] if far[len(far) - 1] > 1e-4 * spread else spread
    for rank in range(1, len(far)):
        if 1e-4 * spread < far[rank - 1] - far[rank] < grain:
            grain = far[rank - 1] - far[rank]
    return grain


@helper
def _find_gap(far: Doubles, column: Column, grain: float) -> float:
    """Return the middle of the innermost stretch that is far emptier than the values inside it predict."""
    count, spread, strictness = column.values, column.spread, column.strictness
    gap, rank = np.inf, 1
    while rank <= column.most_faults and 3 * rank + 6 <= len(far):
        inside = 4 * rank + 20 if 4 * rank + 20 < (len(far) + 3 * rank) // 2 else (len(far) + 3 * rank) // 2
        # On a log-log plot of rank against value, any one tail is straight or bends inwards.
        slope = 0.1 + math.log(far[rank] / far[inside]) / math.log((inside + 0.5) / (rank + 0.5))
        for stragglers in (0, rank // 3):
            inner, outer = far[rank], far[rank - 1 - stragglers]
            middle = math.sqrt(inner * outer)
            if outer > 1.5 * inner and outer - inner > 2 * grain and middle > 4 * spread:
                local_slope = math.log(outer / inner) / math.log((rank + 0.5) / (rank - stragglers - 0.5))
                if local_slope > strictness * slope * (3 + 4 / (stragglers + 1)):
                    gap = middle
        # Few values say little of a tail's slope. But if they end where a Gaussian would, the tail is not heavy.
        inner, outer = far[rank], far[rank - 1]
        ends_early = rank > 1 and inner < (0.5 + math.sqrt(2 * math.log(count))) * spread
        if ends_early and outer > 5 * spread and outer - inner > 2.5 * strictness * spread + grain:
            gap = (inner + outer) / 2
        rank += 1
    return gap


@lean_kernel
def fit_tail(far: Doubles, column: Column, tail: Doubles) -> None:
    """Fit one tail to the distances from the median on that side, farthest first."""
    count, spread, least_scale, heaviest = column.values, column.spread, column.least_scale, column.heaviest
    if len(far) == 0:
        tail[START], tail[BASE], tail[GAIN], tail[BEND] = 0, math.log10(count), 1e3 / math.log(10), 1e-3 / spread
        return
    grain = _grain(far, spread)
    tail[GAP] = _find_gap(far, column, grain)
    first = 0
    while far[first] > tail[GAP]:
        first += 1
    values = len(far) - first
    size = values // 16 if values >= 640 else 40 if values >= 80 else values // 2 if values >= 8 else values
    start = far[first + size] - grain / 2 if size < values else 0.0
    # The farthest few may be faults too few to show a gap, so they count only as "at least this far".
    censored = 3 if size >= 24 else 2 if size >= 12 else 1 if size >= 4 else 0
    known = size - censored
    scale = (far[first + censored] - start) * censored
    for rank in range(first + censored, first + size):
        scale += far[rank] - start
    scale = scale / known if scale / known > least_scale else least_scale
    shape, bend, best = 0.0, 0.0, -known * (math.log(scale) + 1) + _HEAVY_TAIL_EVIDENCE
    trial = 0.04 / scale
    for _ in range(18):
        total = 0.0
        for rank in range(first + censored, first + size):
            total += math.log1p(trial * (far[rank] - start))
        trial_shape = (total + censored * math.log1p(trial * (far[first + censored] - start))) / known
        likelihood = -known * (math.log(trial_shape / trial) + 1) - total
        if likelihood > best and trial_shape / trial > least_scale and trial_shape <= heaviest:
            shape, bend, best = trial_shape, trial, likelihood
        trial *= 1.6
    if shape:
        scale = shape / bend
        shape += _SHAPE_DOUBT * (1 + shape) / math.sqrt(known)
        shape = shape if shape < heaviest else heaviest
    shape += 1 / (known + 1)  # Not knowing the scale exactly makes even an exponential tail this much heavier.
    tail[START], tail[BASE] = start, math.log10((count - first + 1) / size)
    tail[GAIN], tail[BEND] = 1 / (shape * math.log(10)), shape / scale
