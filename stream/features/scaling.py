"""Put all columns on one scale, in a way that no wild value can spoil."""

import math

import numpy as np

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.core.jit import kernel
from oddflow.state.stateful import Stateful

_FARTHEST = 1e6
# A column that has never varied has no scale, so any change in it counts as this many spreads.
_CHANGE_OF_A_CONSTANT = 10.0
_LEAST_VALUES = 8
_ROOT_OF_A_HALF = np.float32(math.sqrt(0.5)).view(np.int32)


class Scaler(Stateful):
    saved = ("centres", "spreads", "limits")

    def fit(self, rows: Floats) -> None:
        """Learn from (columns, rows), where NaN is a missing value."""
        present = (rows == rows).sum(1, keepdims=True)
        self.centres: Floats = np.nan_to_num(np.take_along_axis(np.sort(rows, axis=1), present // 2, axis=1))
        far = rows - self.centres
        np.abs(far, out=far).sort(axis=1)
        # Leaving out the values at the centre gives a spread to columns that are mostly zero.
        tied = (far == 0).sum(1, keepdims=True)
        typical = np.take_along_axis(far, np.minimum((tied + present) // 2, far.shape[1] - 1), axis=1) / 0.6745
        varies = typical > 0
        typical = np.where(varies, typical, 1)
        capped = np.divide(np.minimum(far, 4 * typical, out=far), typical, out=far)
        squares = np.fmax(np.square(capped, out=far), 0, out=far)  # A missing value adds nothing.
        relative = np.sqrt(squares.sum(1, keepdims=True) / np.maximum(present, 1))
        self.spreads: Floats = np.where(varies, typical * np.maximum(relative, 0.2), 1e-7).astype(np.float32)
        limits = np.where(varies, _FARTHEST, _CHANGE_OF_A_CONSTANT) * (present >= _LEAST_VALUES)
        self.limits: Floats = limits.astype(np.float32)

    def scale(self, rows: Floats) -> Floats:
        self.scale_into(rows, scaled := np.empty(rows.shape, np.float32))
        return scaled

    def scale_into(self, rows: Floats, scaled: Floats) -> int:
        """Return how many values are missing."""
        return _scale(np.ascontiguousarray(rows), (self.centres, self.spreads, self.limits), scaled)

    def unscale(self, scaled: Floats | Doubles, columns: Ints) -> Doubles:
        return np.asarray(self.centres[columns, 0] + scaled.astype(np.float64) * self.spreads[columns, 0])


def soften(scaled: Floats) -> Floats:
    """Return `2 * arcsinh(scaled / 2)`: nearly unchanged within two spreads, logarithmic beyond.

    Otherwise the column with the longest tail would decide every distance.
    """
    _soften(scaled.ravel(), softened := np.empty(scaled.size, np.float32))
    return softened.reshape(scaled.shape)


@kernel
def _scale(rows: Floats, scales: tuple[Floats, Floats, Floats], scaled: Floats) -> int:
    missing = 0
    for column in range(len(rows)):
        centre, spread, limit = scales[0][column, 0], scales[1][column, 0], scales[2][column, 0]
        for row in range(rows.shape[1]):
            value = (rows[column, row] - centre) / spread
            scaled[column, row] = limit if value > limit else -limit if value < -limit else value
            missing += value != value
    return missing


@kernel
def _soften(values: Floats, softened: Floats) -> None:
    """The logarithm is written out, as a power of 2 and a series, since a call of the library's would be scalar."""
    one = np.float32(1)
    for index in range(len(values)):
        half = abs(values[index]) * np.float32(0.5)
        bits = np.float32(half + math.sqrt(half * half + one)).view(np.int32)
        power = np.int32(np.int32(bits - _ROOT_OF_A_HALF) >> 23)
        rest = np.int32(bits - (power << 23)).view(np.float32)
        ratio = (rest - one) / (rest + one)
        square = ratio * ratio
        series = np.float32(4) + square * (
            np.float32(4 / 3) + square * (np.float32(4 / 5) + square * np.float32(4 / 7))
        )
        size = np.float32(power) * np.float32(2 * math.log(2)) + ratio * series
        softened[index] = math.copysign(size, values[index]) if half == half else half
