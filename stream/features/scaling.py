"""Put all columns on one scale, in a way that no wild value can spoil."""

import math

import numpy as np

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.core.jit import lean_kernel
from oddflow.core.tape import step
from oddflow.state.stateful import Stateful

_FARTHEST = 1e6
# A column that has never varied has no scale, so any change in it counts as this many spreads.
_CHANGE_OF_A_CONSTANT = 10.0
_LEAST_VALUES = 8


class Scaler(Stateful):
    saved = ("centres", "spreads", "limits")

    def fit(self, rows: Floats) -> None:
        """Learn from (columns, rows), where NaN is a missing value."""
        present = (rows == rows).sum(1, keepdims=True)
        self.centres: Floats = np.nan_to_num(np.take_along_axis(np.sort(rows, axis=1), present // 2, axis=1))
        far = np.sort(np.abs(rows - self.centres), axis=1)
        # Leaving out the values at the centre gives a spread to columns that are mostly zero.
        tied = (far == 0).sum(1, keepdims=True)
        typical = np.take_along_axis(far, np.minimum((tied + present) // 2, far.shape[1] - 1), axis=1) / 0.6745
        varies = typical > 0
        typical = np.where(varies, typical, 1)
        capped = np.nan_to_num(np.minimum(far, 4 * typical) / typical)
        relative = np.sqrt((capped**2).sum(1, keepdims=True) / np.maximum(present, 1))
        self.spreads: Floats = np.where(varies, typical * np.maximum(relative, 0.2), 1e-7).astype(np.float32)
        limits = np.where(varies, _FARTHEST, _CHANGE_OF_A_CONSTANT) * (present >= _LEAST_VALUES)
        self.limits: Floats = limits.astype(np.float32)

    def scale(self, rows: Floats) -> Floats:
        scaled = np.empty(rows.shape, np.float32)
        step(_scale, np.ascontiguousarray(rows), self.centres, self.spreads, self.limits, scaled)
        return scaled

    def unscale(self, scaled: Floats | Doubles, columns: Ints) -> Doubles:
        return np.asarray(self.centres[columns, 0] + scaled.astype(np.float64) * self.spreads[columns, 0])


def soften(scaled: Floats) -> Floats:
    """Return `2 * arcsinh(scaled / 2)`: nearly unchanged within two spreads, logarithmic beyond.

    Otherwise the column with the longest tail would decide every distance. This form is several times as fast.
    """
    values = scaled.ravel()
    softened = np.empty(len(values), np.float32)
    step(_before_logarithm, values, softened)
    step(np.log, softened, softened)
    step(_after_logarithm, values, softened)
    return softened.reshape(scaled.shape)


@lean_kernel
def _scale(rows: Floats, centres: Floats, spreads: Floats, limits: Floats, scaled: Floats) -> None:
    for column in range(len(rows)):
        centre, spread, limit = centres[column, 0], spreads[column, 0], limits[column, 0]
        for row in range(rows.shape[1]):
            value = (rows[column, row] - centre) / spread
            scaled[column, row] = limit if value > limit else -limit if value < -limit else value


@lean_kernel
def _before_logarithm(values: Floats, softened: Floats) -> None:
    for index in range(len(values)):
        half = abs(values[index]) * np.float32(0.5)
        softened[index] = half + math.sqrt(half * half + np.float32(1))


@lean_kernel
def _after_logarithm(values: Floats, softened: Floats) -> None:
    for index in range(len(values)):
        softened[index] *= np.float32(-2) if values[index] < 0 else np.float32(2)
