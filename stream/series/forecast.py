"""Predict each reading from those just before it, by whichever of three simple rules has lately done best."""

import math

from oddflow.jit import helper, kernel
from oddflow.series.cells import View
from oddflow.series.memory import Record, Records, layout

_LONGEST_PACE = 5.0
_USEFUL = 0.8
_GLITCH = 6.0  # In mean absolute errors.
_MEMORY = 256
_SETTLING_RECORDS = 4

FORECAST = layout(
    last="f8", short_mean="f4", long_mean="f4", mean="f4", slope="f4",
    mean_error="f4", trend_error="f4", short_error="f4", long_error="f4", count="i2", context="i1", doubted="?",
)  # fmt: skip


@kernel
def forecast(cells: Records, states: Records) -> None:
    """Give each cell its surprise, which is judged where predicting beats taking the mean, and its movement."""
    for index in range(len(cells)):
        cell = cells[index]
        state, value = states[cell.series], cell.centred
        error = min(state.trend_error, state.short_error, state.long_error)
        cell.surprise, cell.smooth, cell.noise = 0.0, math.nan, error
        if math.isnan(value) or cell.pace < 0:
            continue
        pace = cell.pace or 1.0
        if state.context == 0 or pace > _LONGEST_PACE:
            _jump(state, value)
            state.context, cell.smooth = max(state.context, 1), value
            continue
        stretch = max(pace, 1.0)
        trend = state.last + state.slope * pace
        expected = state.long_mean
        if error < state.long_error:
            expected = trend if error == state.trend_error else state.short_mean
        if state.context < _SETTLING_RECORDS:
            state.context += 1
        else:
            cell.surprise = (value - expected) / math.sqrt(stretch)
            if error < _USEFUL * state.mean_error:
                cell.signal[View.STEP.value] = cell.surprise

        # The first reading far off may be a glitch. If the next is too, the series has moved.
        limit = _GLITCH * max(error, cell.resolution)
        is_far = state.count > 8 and abs(value - expected) > limit
        kept = expected + math.copysign(limit, value - expected) if is_far else value
        if cell.learns:
            _learn(state, kept, trend)
        if value != state.last:
            cell.signal[View.VARIANCE.value] = math.sqrt(abs(kept - state.last) / (pace if cell.is_total else stretch))
        if is_far and state.doubted:
            _jump(state, value)
        else:
            kept = expected if is_far else value
            state.slope += (kept - trend) / stretch / max(state.context - 1, 1)
            state.short_mean += (kept - state.short_mean) / 4
            state.long_mean += (kept - state.long_mean) / min(state.count + 1, 16)
            state.last = kept
        state.doubted, cell.smooth = is_far, state.last


@helper
def _learn(state: Record, value: float, trend: float) -> None:
    state.count = min(state.count + 1, _MEMORY)
    gain = 1 / state.count
    state.trend_error += (abs(value - trend) - state.trend_error) * gain
    state.short_error += (abs(value - state.short_mean) - state.short_error) * gain
    state.long_error += (abs(value - state.long_mean) - state.long_error) * gain
    state.mean_error += (abs(value - state.mean) - state.mean_error) * gain
    state.mean += (value - state.mean) * (gain if state.count < _MEMORY else gain / 8)


@helper
def _jump(state: Record, value: float) -> None:
    state.last = state.short_mean = state.long_mean = value


def start_again(states: Records) -> None:
    states["context"], states["doubted"] = 0, False
