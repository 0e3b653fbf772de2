"""Measure how unlike every recent stretch of a series its latest stretch is: a streaming matrix profile."""

import math

import numpy as np

from oddflow.jit import kernel
from oddflow.series.cells import View
from oddflow.series.memory import Records, layout

MOST_SERIES = 256  # A history costs more memory and time than all the rest of a series.
_LAGS = 256
_SHORTEST_LAG = 8
_HISTORY = _LAGS + _SHORTEST_LAG
_GAIN = np.float32(1 / 16)

# The history is written twice over, so that the last `_LAGS` values always lie side by side.
SHAPES = layout(count="i8", history=("f4", 2 * _HISTORY), distances=("f4", _LAGS))


@kernel
def compare_shapes(cells: Records, states: Records) -> None:
    """Measure the root mean square distance to the best match, for the series that have a state."""
    for index in range(len(cells)):
        cell = cells[index]
        if cell.series >= len(states) or math.isnan(cell.smooth) or cell.is_total:
            continue
        state, value = states[cell.series], cell.smooth
        oldest = state.count % _HISTORY
        earlier, distances = state.history[oldest:], state.distances
        nearest = np.int32(2**31 - 1)
        for lag in range(_LAGS):
            difference = value - earlier[lag]
            distance = distances[lag] + (difference * difference + np.float32(1e-30) - distances[lag]) * _GAIN
            distances[lag] = distance
            # Positive floats order as their bits do, and only a minimum of integers is vectorised.
            nearest = min(nearest, np.float32(distance).view(np.int32))
        state.history[oldest] = state.history[oldest + _HISTORY] = value
        state.count += 1
        if state.count > _HISTORY:
            cell.signal[View.SHAPE.value] = math.sqrt(np.int32(nearest).view(np.float32))


def start_again(states: Records) -> None:
    states[:] = 0
