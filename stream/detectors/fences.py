"""How rare a value is in its own column: quartiles, and beyond them a fitted tail on each side.

A fixed multiple of the interquartile range floods on skewed data. So each tail is a generalised Pareto distribution,
exponential unless the values call for more. A few values far beyond an empty gap are faults, not tail: they are set
aside before the fit, however often they recur.
"""

import math

import numpy as np

from oddflow.core.arrays import Bools, Doubles, Floats, Ints
from oddflow.core.jit import helper, lean_kernel
from oddflow.core.tape import step
from oddflow.state.stateful import Stateful

# More than this share beyond one gap, give or take chance, is a way of being normal.
MOST_FAULTS = 0.035
IQR_PER_SIGMA = 1.349

# What is kept of each tail. Past START the rarity is BASE + GAIN * log1p(BEND * excess); past GAP lie the faults.
_START, _BASE, _GAIN, _BEND, _GAP = range(5)
_NO_TAIL = (np.inf, 0, 0, 0, np.inf)
_FAULT_RARITY = 5.0
_LEAST_VALUES = 8
# A tail counts as heavy once that adds this much log-likelihood, and then as this many standard errors heavier.
_HEAVY_TAIL_EVIDENCE = 0.5
_SHAPE_DOUBT = 0.5
_FEW_COLUMNS = 8
# Four scales past its start, a Gaussian tail is within this many spreads, and no heavy one is.
_GAUSSIAN_REACH = 4.3


class Fences(Stateful):
    saved = ("quartiles", "tails")

    def fit(
        self, rows: Floats, *, least_spread: float = 0, fault_share: float = MOST_FAULTS, heaviest: float = np.inf
    ) -> None:
        """Learn from (columns, rows), where NaN is a missing value. No tail gets a shape above `heaviest`."""
        ordered = np.sort(rows, axis=1)
        counts = (ordered == ordered).sum(1)
        self.quartiles: Floats = np.nan_to_num(np.take_along_axis(ordered, counts[:, None] * [1, 2, 3] // 4, axis=1))
        spreads = np.maximum((self.quartiles[:, 2] - self.quartiles[:, 0]) / IQR_PER_SIGMA, least_spread)
        self.tails = np.full((len(rows), 2, 5), _NO_TAIL)
        # The more tails are searched, the more gaps turn up by chance.
        strictness = 1 + math.log(max(1, len(rows) / 4)) / 2
        for column in np.flatnonzero(counts >= _LEAST_VALUES):
            count, spread = int(counts[column]), float(spreads[column]) or 1.0
            deviations = ordered[column, :count].astype(np.float64) - self.quartiles[column, 1]
            most_faults = int(fault_share * count + 2 * math.sqrt(fault_share * count))
            for side, far in enumerate((-deviations[deviations < 0], deviations[deviations > 0][::-1].copy())):
                _fit_side(
                    far, count, most_faults, strictness, spread, least_spread / 3, heaviest, self.tails[column, side]
                )
        if len(rows) > _FEW_COLUMNS:
            self._doubt_light_tails(counts, spreads, math.log(len(rows) / _FEW_COLUMNS))

    def allow_low_values(self, column: int) -> None:
        self.tails[column, 0] = _NO_TAIL

    def rarity(self, rows: Floats) -> Floats:
        """Return (columns, rows) rarities, allowing for the number of tails in which a row might be odd."""
        rarity = np.empty(rows.shape, np.float32)
        self._judge(rows, rarity, np.empty(rows.shape[1], np.float32))
        return rarity

    def rarest(self, rows: Floats) -> Floats:
        """Return the highest rarity in each row."""
        highest = np.empty(rows.shape[1], np.float32)
        self._judge(rows, np.empty((1, rows.shape[1]), np.float32), highest)
        return highest

    def faults(self, rows: Floats) -> Bools:
        """Return which rows have a value beyond a gap."""
        deviations = rows - self.quartiles[:, 1:2]
        return np.asarray(((-deviations > self.tails[:, :1, _GAP]) | (deviations > self.tails[:, 1:, _GAP])).any(0))

    def _doubt_light_tails(self, counts: Ints, spreads: Floats, errors: float) -> None:
        """Of many heavy tails, some look light by chance. Move each by up to `errors` standard errors towards them."""
        is_fitted = self.tails[:, :, _START] < np.inf
        if is_fitted.any():
            columns = np.nonzero(is_fitted)[0]
            start, base, gain, bend = self.tails[is_fitted][:, [_START, _BASE, _GAIN, _BEND]].T
            shapes, sizes = 1 / (gain * math.log(10)), counts[columns] / 10**base
            is_long = start + 4 * shapes / bend > _GAUSSIAN_REACH * spreads[columns]
            heavy = np.sort(shapes)[len(shapes) * 7 // 8]
            factors = np.clip(heavy, shapes, shapes + is_long * errors / np.sqrt(sizes)) / shapes
            self.tails[is_fitted, _GAIN], self.tails[is_fitted, _BEND] = gain / factors, bend * factors

    def _judge(self, rows: Floats, rarity: Floats, highest: Floats) -> None:
        sides = max(1, int(np.count_nonzero(self.tails[:, :, _START] < np.inf)))
        step(_rarity, self.quartiles, self.tails, math.log10(sides), rows, rarity, highest)


@helper
def _grain(far: Doubles, spread: float) -> float:
    """Return the smallest step between values, which is large for counts and coarse sensors."""
    grain = far[len(far) - 1] if far[len(far) - 1] > 1e-4 * spread else spread
    for rank in range(1, len(far)):
        if 1e-4 * spread < far[rank - 1] - far[rank] < grain:
            grain = far[rank - 1] - far[rank]
    return grain


@helper
def _find_gap(far: Doubles, count: int, most_faults: int, strictness: float, spread: float, grain: float) -> float:
    """Return the middle of the innermost stretch that is far emptier than the values inside it predict."""
    gap, rank = np.inf, 1
    while rank <= most_faults and 3 * rank + 6 <= len(far):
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
def _fit_side(
    far: Doubles,
    count: int,
    most_faults: int,
    strictness: float,
    spread: float,
    least_scale: float,
    heaviest: float,
    tail: Doubles,
) -> None:
    """Fit one tail to the distances from the median on that side, farthest first, of a column of `count` values."""
    if len(far) == 0:
        tail[_START], tail[_BASE], tail[_GAIN], tail[_BEND] = 0, math.log10(count), 1e3 / math.log(10), 1e-3 / spread
        return
    grain = _grain(far, spread)
    tail[_GAP] = _find_gap(far, count, most_faults, strictness, spread, grain)
    first = 0
    while far[first] > tail[_GAP]:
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
    tail[_START], tail[_BASE] = start, math.log10((count - first + 1) / size)
    tail[_GAIN], tail[_BEND] = 1 / (shape * math.log(10)), shape / scale


@helper
def _small_log1p(value: np.float32) -> np.float32:
    """Good to five digits below 1. Unlike a call of the library's, this lets a loop run on vectors."""
    ratio = value / (np.float32(2) + value)
    square = ratio * ratio
    return ratio * (
        np.float32(2) + square * (np.float32(2 / 3) + square * (np.float32(0.4) + square * np.float32(0.31)))
    )


@helper
def _side(
    tail: Doubles, allowance: float
) -> tuple[np.float32, np.float32, np.float32, np.float32, np.float32, np.float32]:
    """Return a tail's start, the slope up to it, its base, gain and bend, and from where a value is far."""
    start, base, bend = tail[_START], tail[_BASE], tail[_BEND]
    slope = (base - 0.3) / start if start > 0 else 0.0
    far = start + 1 / bend if start + 1 / bend < tail[_GAP] else tail[_GAP] if tail[_GAP] > start else start
    single = np.float32
    return single(start), single(slope), single(base - allowance), single(tail[_GAIN]), single(bend), single(far)


@lean_kernel
def _rarity(quartiles: Floats, tails: Doubles, allowance: float, rows: Floats, rarity: Floats, highest: Floats) -> None:
    """If only the highest is wanted, `rarity` may be one line, which every column then uses."""
    least, middle = np.float32(-allowance), np.float32(0.3 - allowance)
    for column in range(len(rows)):
        median, values, out = quartiles[column, 1], rows[column], rarity[column % len(rarity)]
        low, high, far_values = _side(tails[column, 0], allowance), _side(tails[column, 1], allowance), 0
        for row in range(len(values)):
            is_high, distance = values[row] > median, abs(values[row] - median)
            start, slope, base, gain, bend, far = high if is_high else low
            found = base + gain * _small_log1p(bend * (distance - start))
            found = found if distance > start else middle + distance * slope
            out[row] = found if distance == distance else least
            far_values += distance > far
        for row in range(len(values) if far_values else 0):
            is_high, distance = values[row] > median, abs(values[row] - median)
            if distance > (high[5] if is_high else low[5]):
                out[row] = _far_rarity(tails[column, np.int64(is_high)], allowance, distance)
        for row in range(len(values)):
            highest[row] = out[row] if (column == 0) | (out[row] > highest[row]) else highest[row]


@helper
def _far_rarity(tail: Doubles, allowance: float, distance: float) -> float:
    found = tail[_BASE] - allowance + tail[_GAIN] * math.log1p(tail[_BEND] * (distance - tail[_START]))
    as_fault = _FAULT_RARITY + math.log10(distance / tail[_GAP]) if distance > tail[_GAP] else found
    return float(as_fault if as_fault > found else found)
