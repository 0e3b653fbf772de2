"""Measure how unlike every recent stretch of a series its latest stretch is: a streaming matrix profile."""

import math

import numpy as np

from oddflow.core.jit import helper
from oddflow.scorers.series.extremes import TAILS
from oddflow.state.records import Record, layout

MOST_SERIES = 256  # A history costs more memory and time than all the rest of a series.
_LAGS = 320
_SHORTEST_LAG = 8
_HISTORY = _LAGS + _SHORTEST_LAG
_GAP = 12.0  # In usual steps of time. The stretches before it no longer line up.
_GAIN = 1 / 8

# The history is written twice over, so that the last `_LAGS` values always lie side by side.
SHAPES = layout(count="i8", distance="f8", tails=TAILS, history=("f4", 2 * _HISTORY), distances=("f4", _LAGS))


@helper
def shape_distance(state: Record, reading: float, pace: float) -> float:
    """Return the root mean square distance to the best match, or NaN while the history is too short."""
    if pace > _GAP:
        state.count = 0
    value, oldest = np.float32(reading), state.count % _HISTORY
    earlier, distances = state.history[oldest:], state.distances
    nearest = np.int32(2**31 - 1)
    for lag in range(_LAGS):
        difference = value - earlier[lag]
        distance = distances[lag] + (difference * difference + np.float32(1e-30) - distances[lag]) * np.float32(_GAIN)
        distances[lag] = distance
        # Positive floats order as their bits do, and only a minimum of integers is vectorised.
        nearest = min(nearest, np.float32(distance).view(np.int32))
    state.history[oldest] = state.history[oldest + _HISTORY] = value
    state.count += 1
    state.distance = math.sqrt(np.int32(nearest).view(np.float32))
    return float(state.distance) if state.count > _HISTORY else math.nan
