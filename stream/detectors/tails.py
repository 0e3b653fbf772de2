"""Fit a generalised Pareto tail to one side of a column, exponential unless the values call for more.

A few values far beyond an empty gap are faults, not tail: they are set aside before the fit, however often they recur.
"""

import math
from typing import NamedTuple

import numpy as np

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.core.jit import helper, kernel

# What is kept of each tail. Past START the rarity is BASE + GAIN * log1p(BEND * excess); past GAP lie the faults.
START, BASE, GAIN, BEND, GAP = range(5)
NO_TAIL = (np.inf, 0, 0, 0, np.inf)

# A tail counts as heavy once that adds this much log-likelihood, and then as this many standard errors heavier.
_HEAVY_TAIL_EVIDENCE = 0.5
_SHAPE_DOUBT = 0.5
# Codes leave numbers out, as in 1, 2, 3 and 9. Among them, only a gap this many steps away marks a fault.
_CODE_STEPS = 8
_LEAST_VALUES = 8
_COUNT, _SPREAD, _MOST_FAULTS, _IS_CODED = range(4)


class Limits(NamedTuple):
    strictness: float
    """How many times emptier than usual a gap must be."""
    least_scale: float
    heaviest: float
    """The greatest shape that a tail may have."""


def most_faults(share: float, values: Ints | int) -> Ints:
    """Return how many of these values can be faults, give or take chance."""
    return np.asarray(share * values + 2 * np.sqrt(share * values), np.int64)


@helper
def _grain(far: Doubles, spread: float) -> float:
    """Return the smallest step between values, which is large for counts and coarse sensors."""
    grain = far[len(far) - 1] if far[len(far) - 1] > 1e-4 * spread else spread
    for rank in range(1, len(far)):
        if 1e-4 * spread < far[rank - 1] - far[rank] < grain:
            grain = far[rank - 1] - far[rank]
    return grain


@helper
def _find_gap(far: Doubles, column: Doubles, strictness: float, grain: float) -> float:
    """Return the middle of the innermost stretch that is far emptier than the values inside it predict."""
    spread = column[_SPREAD]
    gaussian_end = (0.5 + math.sqrt(2 * math.log(column[_COUNT]))) * spread
    gap, rank = np.inf, 1
    while rank <= column[_MOST_FAULTS] and 3 * rank + 6 <= len(far):
        inside = 4 * rank + 20 if 4 * rank + 20 < (len(far) + 3 * rank) // 2 else (len(far) + 3 * rank) // 2
        for stragglers in (0, rank // 3):
            inner, outer = far[rank], far[rank - 1 - stragglers]
            middle = math.sqrt(inner * outer)
            if outer > 1.5 * inner and outer - inner > 2 * grain and middle > 4 * spread:
                # On a log-log plot of rank against value, any one tail is straight or bends inwards.
                slope = 0.1 + math.log(far[rank] / far[inside]) / math.log((inside + 0.5) / (rank + 0.5))
                local_slope = math.log(outer / inner) / math.log((rank + 0.5) / (rank - stragglers - 0.5))
                if local_slope > strictness * slope * (3 + 4 / (stragglers + 1)):
                    gap = middle
        # Few values say little of a tail's slope. But if they end where a Gaussian would, the tail is not heavy.
        inner, outer = far[rank], far[rank - 1]
        ends_early = rank > 1 and inner < gaussian_end
        if ends_early and outer > 5 * spread and outer - inner > 2.5 * strictness * spread + grain:
            gap = (inner + outer) / 2
        rank += 1
    return np.inf if column[_IS_CODED] and gap < _CODE_STEPS * grain else gap


@kernel
def fit_tails(ordered: Floats, columns: Doubles, limits: Limits, far: Doubles, tails: Doubles) -> None:
    """Fit both tails of each sorted column. `columns` has its count, spread, most faults and whether it is coded."""
    for index in range(len(ordered)):
        count = int(columns[index, _COUNT])
        for side in range(2 if count >= _LEAST_VALUES else 0):
            median, size = np.float64(ordered[index, count // 2]), 0
            for rank in range(count // 2):
                far[rank] = ordered[index, count - 1 - rank] - median if side else median - ordered[index, rank]
                size += far[rank] > 0
            _fit_tail(far[:size], columns[index], limits, tails[index, side])


@helper
def _fit_tail(far: Doubles, column: Doubles, limits: Limits, tail: Doubles) -> None:
    """Fit one tail to the distances from the median on that side, farthest first."""
    count, spread, least_scale, heaviest = column[_COUNT], column[_SPREAD], limits.least_scale, limits.heaviest
    if len(far) == 0:
        tail[START], tail[BASE], tail[GAIN], tail[BEND] = 0, math.log10(count), 1e3 / math.log(10), 1e-3 / spread
        return
    grain = _grain(far, spread)
    tail[GAP] = _find_gap(far, column, limits.strictness, grain)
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
        total, product = 0.0, 1.0  # One logarithm of a product is far cheaper than one for each value.
        for rank in range(first + censored, first + size):
            product *= 1 + trial * (far[rank] - start)
            if product > 1e150:
                total, product = total + math.log(product), 1.0
        total += math.log(product)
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
