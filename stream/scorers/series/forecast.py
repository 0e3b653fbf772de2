"""Predict each reading from those just before it, by whichever of three simple rules has lately done best."""

import math

from oddflow.core.jit import helper
from oddflow.state.records import Record, layout

_GAP = 5.0  # In usual steps of time.
_GLITCH = 6.0  # In mean absolute errors.
_MEMORY = 256
_EPISODE = 16  # Jumps this few records apart all leave the same level.
_USUAL_LANDINGS = 3
_STANDING_OUT = 1.3  # In glitches.
_SETTLING_RECORDS = 4

FORECAST = layout(
    last="f4", short_mean="f4", long_mean="f4", slope="f4", former="f4", landing="f4", landings="i2", since_jump="i4",
    trend_error="f4", short_error="f4", long_error="f4", count="i2", context="i1", doubted="?",
)  # fmt: skip


@helper
def forecast(cell: Record, state: Record) -> tuple[float, float]:
    """Return how far a value is from its prediction, and how far it moved; NaN for either that says nothing.

    Afterwards `last` is the value, unless that looks like a lone spike.
    """
    value, pace = cell.value, cell.pace or 1.0
    if state.context == 0 or pace > _GAP:
        _jump(state, value)
        state.context = 1
        return math.nan, math.nan
    error = min(state.trend_error, state.short_error, state.long_error)
    trend = state.last + state.slope * pace
    expected = state.long_mean
    if error < state.long_error:
        expected = trend if error == state.trend_error else state.short_mean
    # What follows its last value strays further in a longer time.
    shrink = 1 / math.sqrt(pace) if pace > 1.2 and error < state.long_error else 1.0
    limit = _GLITCH * max(error, cell.resolution)
    is_far = state.count > 8 and abs(value - expected) > limit
    cell.stands_out |= is_far and abs(value - expected) > _STANDING_OUT * limit
    lands_again = is_far and 8 * abs(value - state.landing) < abs(value - expected)
    if lands_again and state.landings >= _USUAL_LANDINGS:  # As a tank that is filled slowly and emptied at once.
        _jump(state, value)
        return math.nan, math.nan
    state.since_jump += 0 < state.since_jump <= cell.span
    if is_far and 0 < state.since_jump <= cell.span and 2 * abs(value - state.former) < abs(value - expected):
        # To go back is no surprise, which also suits a machine that switches on and off.
        expected, state.former = state.former, expected
        _jump(state, expected)
        trend, is_far, state.since_jump = expected, abs(value - expected) > limit, 1
    surprise = (value - expected) * shrink if state.context == _SETTLING_RECORDS else math.nan
    state.context = min(state.context + 1, _SETTLING_RECORDS)

    # The first reading far off may be a glitch. If the next is too, the series has moved.
    kept = expected + math.copysign(limit, value - expected) if is_far else value
    if cell.learns:
        _learn(state, kept, trend)
    movement = abs(kept - state.last) * shrink if abs(value - state.last) > cell.resolution / 4 else math.nan
    if is_far and state.doubted:
        if not 0 < state.since_jump <= _EPISODE:
            state.former = expected
        _jump(state, value)
        state.since_jump = 1
        if cell.learns:
            state.landing, state.landings = value, state.landings * lands_again + 1
    else:
        kept = expected if is_far else value
        state.slope += (kept - trend) * shrink * shrink * (1 / 4)
        state.short_mean += (kept - state.short_mean) * (1 / 4)
        state.long_mean += (kept - state.long_mean) / min(state.count + 1, 16)
        state.last = kept
    state.doubted = is_far
    return surprise, movement


@helper
def noise(state: Record) -> float:
    return float(min(state.trend_error, state.short_error, state.long_error))


@helper
def _learn(state: Record, value: float, trend: float) -> None:
    state.count = min(state.count + 1, _MEMORY)
    gain = 1 / state.count
    state.trend_error += (abs(value - trend) - state.trend_error) * gain
    state.short_error += (abs(value - state.short_mean) - state.short_error) * gain
    state.long_error += (abs(value - state.long_mean) - state.long_error) * gain


@helper
def _jump(state: Record, value: float) -> None:
    state.last = state.short_mean = state.long_mean = value
