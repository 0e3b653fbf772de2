"""How rare a value is in its own column: quartiles, and beyond them a fitted tail on each side.

A fixed multiple of the interquartile range would flood on skewed data.
"""

import math

import numpy as np

from oddflow.core.arrays import Bools, Doubles, Floats, Ints
from oddflow.core.jit import helper, kernel
from oddflow.detectors.tails import BASE, BEND, GAIN, GAP, NO_TAIL, START, Limits, fit_tails, most_faults
from oddflow.state.stateful import Stateful

# More than this share beyond one gap, give or take chance, is a way of being normal.
MOST_FAULTS = 0.035
IQR_PER_SIGMA = 1.349

FAULT_RARITY = 5.0
_FEW_COLUMNS = 8
_MOST_CODES = 12
# Four scales past its start, a Gaussian tail is within this many spreads, and no heavy one is.
_GAUSSIAN_REACH = 4.3


def has_few_values(ordered: Floats) -> Bools:
    """Return which sorted columns are flags or codes."""
    distinct = 1 + np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1)
    return np.asarray(distinct <= np.minimum(_MOST_CODES, np.count_nonzero(ordered == ordered, axis=1) / 4))


class Fences(Stateful):
    saved = ("quartiles", "tails")

    def fit(
        self, rows: Floats, *, least_spread: float = 0, fault_share: float = MOST_FAULTS, heaviest: float = np.inf
    ) -> None:
        """Learn from (columns, rows), where NaN is a missing value. No tail gets a shape above `heaviest`."""
        ordered = np.ascontiguousarray(np.sort(rows, axis=1))
        counts = (ordered == ordered).sum(1)
        self.quartiles: Floats = np.nan_to_num(np.take_along_axis(ordered, counts[:, None] * [1, 2, 3] // 4, axis=1))
        spreads = np.maximum((self.quartiles[:, 2] - self.quartiles[:, 0]) / IQR_PER_SIGMA, least_spread)
        self.tails = np.full((len(rows), 2, 5), NO_TAIL)
        # The more tails are searched, the more gaps turn up by chance.
        strictness = 1 + math.log(max(1, len(rows) / 4)) / 2
        limits = Limits(strictness, least_spread / 3, float(heaviest))
        faults = most_faults(fault_share, counts)
        columns = np.column_stack([counts, np.where(spreads, spreads, 1), faults, has_few_values(ordered)])
        fit_tails(ordered, columns, limits, np.empty(rows.shape[1]), self.tails)
        if len(rows) > _FEW_COLUMNS:
            self._doubt_light_tails(counts, spreads, math.log(len(rows) / _FEW_COLUMNS))

    def allow_low_values(self, column: int) -> None:
        self.tails[column, 0] = NO_TAIL

    def rarity(self, rows: Floats) -> Floats:
        """Return (columns, rows) rarities, allowing for the number of tails in which a row might be odd."""
        rarity = np.empty(rows.shape, np.float32)
        _rarity(self.quartiles, self.tails, rows, rarity, np.empty(rows.shape[1], np.float32))
        return rarity

    def rarest(self, rows: Floats, out: Floats | None = None) -> Floats:
        """Return the highest rarity in each row."""
        out = np.empty(rows.shape[1], np.float32) if out is None else out
        _rarity(self.quartiles, self.tails, rows, np.empty((1, len(out)), np.float32), out)
        return out

    def faults(self, rows: Floats) -> Bools:
        """Return which rows have a value beyond a gap."""
        deviations = rows - self.quartiles[:, 1:2]
        return np.asarray(((-deviations > self.tails[:, :1, GAP]) | (deviations > self.tails[:, 1:, GAP])).any(0))

    def _doubt_light_tails(self, counts: Ints, spreads: Floats, errors: float) -> None:
        """Of many heavy tails, some look light by chance. Move each by up to `errors` standard errors towards them."""
        is_fitted = self.tails[:, :, START] < np.inf
        if is_fitted.any():
            columns = np.nonzero(is_fitted)[0]
            start, base, gain, bend = self.tails[is_fitted][:, [START, BASE, GAIN, BEND]].T
            shapes, sizes = 1 / (gain * math.log(10)), counts[columns] / 10**base
            is_long = start + 4 * shapes / bend > _GAUSSIAN_REACH * spreads[columns]
            heavy = np.sort(shapes)[len(shapes) * 7 // 8]
            factors = np.clip(heavy, shapes, shapes + is_long * errors / np.sqrt(sizes)) / shapes
            self.tails[is_fitted, GAIN], self.tails[is_fitted, BEND] = gain / factors, bend * factors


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
    start, base, bend = tail[START], tail[BASE], tail[BEND]
    slope = (base - 0.3) / start if start > 0 else 0.0
    far = start + 1 / bend if start + 1 / bend < tail[GAP] else tail[GAP] if tail[GAP] > start else start
    single = np.float32
    return single(start), single(slope), single(base - allowance), single(tail[GAIN]), single(bend), single(far)


@kernel
def _rarity(quartiles: Floats, tails: Doubles, rows: Floats, rarity: Floats, highest: Floats) -> None:
    """If only the highest is wanted, `rarity` may be one line, which every column then uses."""
    sides = 0
    for column in range(len(tails)):
        sides += (tails[column, 0, START] < np.inf) + (tails[column, 1, START] < np.inf)
    allowance = math.log10(sides) if sides else 0.0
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
    found = tail[BASE] - allowance + tail[GAIN] * math.log1p(tail[BEND] * (distance - tail[START]))
    as_fault = FAULT_RARITY + math.log10(distance / tail[GAP]) if distance > tail[GAP] else found
    return float(as_fault if as_fault > found else found)
