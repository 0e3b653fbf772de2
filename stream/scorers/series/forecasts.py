"""Forecast each reading in seven ways, and put the one that has lately been best in charge.

Each forecast is a base plus an offset that follows the readings slowly, quickly or at once. The base is nothing, the
daily or weekly curve, or the reading one cycle earlier.
"""

import math

import numpy as np

from oddflow.core.jit import helper
from oddflow.scorers.series import tuning
from oddflow.scorers.series.layouts import (
    CURVE,
    CYCLE,
    FORECASTS,
    HISTORY,
    KNOWN_LEVELS,
    LAGS,
    LEVEL,
    LOCAL,
    SHORTEST_LAG,
)
from oddflow.scorers.series.limits import TINY, clipped, ranked
from oddflow.state.records import Record

_LAG_GAIN = np.float32(0.02)


@helper
def open_series(state: Record, value: float) -> None:
    """Collect the first readings, and start from their middle, so that a wild one among them does no harm."""
    state.offsets[state.count] = state.last = value
    state.count += 1
    if state.count == tuning.OPENING:
        middle = ranked(state.offsets, state.count // 2)
        state.centre = state.recent = state.calendar.base = middle
        state.noise = (ranked(state.offsets, state.count - 2) - ranked(state.offsets, state.count // 8)) / 2
        state.movement = math.sqrt(state.noise)
        for which in range(FORECASTS):
            state.offsets[which], state.errors[which] = 0.0 if which & 1 else middle, state.noise
        state.shift.most = state.variance.most = state.relation.most = math.inf
        state.error = state.floor = max(state.noise + 0.0, 1e-17)


@helper
def update(state: Record, value: float, curve: float, cycle: float, pull: float, weight: int, learns: bool) -> None:
    """`pull` is 0 to pass over a reading in doubt, 1 to follow it as usual, and infinite to jump to it.

    What changes slowly learns only from readings with a `weight`.
    """
    if weight:
        gain = max(1 / state.count, weight / tuning.ERROR_MEMORY) * learns
        # What the cycle foresaw is no glitch, so it counts in full against the forecasts that missed it.
        is_foreseen = state.best == CYCLE and abs(value - state.offsets[CYCLE] - cycle) < tuning.CLIP * state.error
        for which in range(LOCAL if state.shift.held else LEVEL, FORECASTS):
            miss = value - state.offsets[which] - (curve if which & 1 else cycle if which == CYCLE else 0.0)
            most = tuning.CLIP * max(state.errors[which], state.floor)
            size = abs(miss) if is_foreseen else min(abs(miss), most)
            state.errors[which] += (size + TINY - state.errors[which]) * gain
            if which < LOCAL and (learns or state.shift.widening > tuning.CLEAN):
                state.offsets[which] += clipped(miss, most) * max(weight * tuning.GAINS[which], 1 / state.count)
    if pull:
        for which in range(LOCAL, FORECASTS):
            miss = value - state.offsets[which] - (curve if which & 1 else cycle if which == CYCLE else 0.0)
            state.offsets[which] += miss * (tuning.GAINS[which] if pull == 1 else 1.0)


@helper
def choose(state: Record) -> None:
    """Choose the slow forecast from which shifts are measured, and the best of all."""
    # Until a series moves, a step of one is taken for its least, with less and less belief.
    state.floor = tuning.GRAIN * (state.resolution or max(1.0, abs(state.centre) / 100) * tuning.OPENING / state.count)
    if not state.shift.held:
        state.slow = state.errors[CURVE] < tuning.SEASONAL * state.errors[LEVEL]
    state.best = LOCAL if state.shift.held else state.slow
    for which in range(LOCAL, FORECASTS):
        # Each must earn its place, and the more so if it brings in the curve.
        if state.errors[which] < (tuning.SEASONAL if which & 1 > state.best & 1 else 0.97) * state.errors[state.best]:
            state.best = which
    state.error = max(state.errors[state.best], state.floor)


@helper
def dwell(state: Record) -> None:
    """Count a stay at the present level, among the few at which the series has spent most time."""
    level, place = state.offsets[LOCAL], 0
    for other in range(KNOWN_LEVELS):
        state.dwells[other] *= 1 - 1 / tuning.STRETCH
        if state.dwells[other] < state.dwells[place]:
            place = other
    for other in range(KNOWN_LEVELS):
        if abs(level - state.levels[other]) < 3 * state.error:
            state.dwells[other] += 1
            state.levels[other] += (level - state.levels[other]) / 8
            return
    state.levels[place], state.dwells[place] = level, 1.0


@helper
def is_known_level(state: Record, value: float, room: float) -> bool:
    near = total = 0.0
    for place in range(KNOWN_LEVELS):
        total += state.dwells[place]
        near += state.dwells[place] * (abs(value - state.levels[place]) < room)
    return near > tuning.KNOWN_SHARE * total + 2


@helper
def search_cycle(search: Record, reading: float, learns: bool) -> None:
    """Keep the distance between the recent readings and those each lag before, and choose the nearest lag."""
    search.origin = search.origin if search.count else reading
    value, oldest = np.float32(reading - search.origin), search.place
    if learns and (search.count % 17 == 0 or (search.count < 4 * HISTORY and search.count % 3 == 0)):
        earlier, distances = search.history[oldest:], search.distances
        for place in range(LAGS):
            distances[place] += (abs(value - earlier[place]) + np.float32(TINY) - distances[place]) * _LAG_GAIN
    if learns and search.count & 255 == 255:
        nearest = LAGS - 1 - max(search.lag - SHORTEST_LAG, 0)
        least = 0.8 * search.distances[nearest]  # The distances are rough, so the present lag has a head start.
        for place in range(LAGS - 1, -1, -1):
            if search.distances[place] < least:
                nearest, least = place, 0.95 * search.distances[place]
        search.lag = LAGS - 1 - nearest + SHORTEST_LAG
    search.history[oldest] = search.history[oldest + HISTORY] = value
    search.count, search.place = search.count + 1, oldest + 1 if oldest + 1 < HISTORY else 0
