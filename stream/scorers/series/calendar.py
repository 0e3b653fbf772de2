"""Learn what a series does at each hour of the day and of the week, and how closely it keeps to that."""

import math

import numpy as np

from oddflow.core.jit import helper
from oddflow.state.records import Record, Records, layout

DAY_HOURS, WEEK_HOURS = 24, 168

_HOUR = 3600 * 10**9
_DAY_GAIN = 0.25
_WEEK_GAIN = 0.35
_LEVEL_GAIN = 0.08
_SPREAD_GAIN = 0.2
_CLIP = 3.0  # In widths.
_KNOWN = 2  # An hour is judged after this many days.
_WEEKLY = 0.8  # The weekly curve is followed where it leaves less than this share of what the daily one misses.
_REACH = 0.62  # The share of the way to the next hour that counts as width.
_ODD_DAY = 5.0  # In typical spreads.
_SEASONAL = 0.5  # The variance of the curve over that of the readings about it.

CALENDAR = layout(
    hour="i4", count="i4", disturbed="i4", mean="f4", square="f4",  # Of the hour under way.
    before="f4", now="f4", after="f4", other="f4", width="f4",  # What is expected of it; no width, no expectation.
    phase="f4",  # Where in their hour the readings lie on average.
    level="f4", typical_spread="f4", curve_mean="f4", curve_variance="f4",
    day_miss="f4", week_miss="f4", hours="i2", weekly_hours="i2",
)  # fmt: skip
HOUR_OF_DAY = layout(mean="f4", spread="u2", visits="u2")
HOUR_OF_WEEK = layout(mean="u2")


@helper
def turn_hour(cell: Record, state: Record, days: Records, weeks: Records, series: int) -> None:
    """If the cell begins a new hour, learn from the last one and look up what to expect."""
    hour = cell.time // _HOUR
    if hour == state.hour:
        return
    if state.count and cell.learns:
        _learn(state, days[state.hour % DAY_HOURS, series], weeks[state.hour % WEEK_HOURS, series], cell.resolution)
    if state.count and 2 * state.disturbed <= state.count:  # Even a frozen model follows slow drift.
        state.level += _LEVEL_GAIN * min(max(state.mean - state.now, -_CLIP * state.width), _CLIP * state.width)
    state.hour, state.count, state.disturbed, state.mean, state.square = hour, 0, 0, 0.0, 0.0
    day, week = days[hour % DAY_HOURS, series], weeks[hour % WEEK_HOURS, series]
    is_weekly = _is_weekly(state) and week.mean != 0
    state.now = _unpack(week.mean) if is_weekly else day.mean
    state.other = _unpack(week.mean) if week.mean else state.now
    for side in (-1, 1):
        near_day, near_week = days[(hour + side) % DAY_HOURS, series], weeks[(hour + side) % WEEK_HOURS, series]
        near = (
            _unpack(near_week.mean) if is_weekly and near_week.mean else near_day.mean if near_day.visits else state.now
        )
        if side < 0:
            state.before = near
        else:
            state.after = near
    state.width = 0.0
    if day.visits >= _KNOWN:
        state.width = max(_unpack(day.spread), state.typical_spread, cell.resolution / 2)


@helper
def compare(cell: Record, state: Record, is_disturbed: bool) -> tuple[float, float]:
    """Return how far a value is from the curve, and the width to measure that in, which is 0 if nothing is known.

    The width takes in what the hours on either side bring, since days run early or late and clocks change.
    """
    position = (cell.time - state.hour * _HOUR) * (1 / _HOUR)
    along = position - state.phase
    value = cell.value - state.level
    miss = value - state.now - abs(along) * ((state.after if along > 0 else state.before) - state.now)
    state.count += 1
    gain = 1 / state.count
    state.disturbed += is_disturbed
    state.mean += (value - state.mean) * gain
    state.square += (miss * miss - state.square) * gain
    state.phase += along * gain / (min(state.hours, 24) + 1)
    if not state.width:
        return miss, 0.0
    above, below = max(state.before, state.after, state.other), min(state.before, state.after, state.other)
    reach = _REACH * max(above - state.now if miss > 0 else state.now - below, 0.0)
    return miss, math.sqrt(state.width**2 + reach * reach)


@helper
def is_seasonal(state: Record) -> bool:
    return bool(state.curve_variance > _SEASONAL * state.typical_spread**2)


@helper
def is_young(state: Record) -> bool:
    """An early change of level has become part of the curve."""
    return bool(state.hours < 2 * DAY_HOURS)


@helper
def move(state: Record, change: float) -> None:
    state.level += change
    state.count = state.disturbed = 0


@helper
def forget(state: Record, days: Records, weeks: Records, series: int) -> None:
    state.count = state.hour = state.hours = state.weekly_hours = 0
    for hour in range(WEEK_HOURS):
        if weeks[hour, series].mean:  # Memory that was never written to takes no room.
            weeks[hour, series].mean = days[hour % DAY_HOURS, series].visits = 0
            days[hour % DAY_HOURS, series].mean = 0.0


@helper
def _is_weekly(state: Record) -> bool:
    return bool(state.weekly_hours >= 4 and state.week_miss < _WEEKLY * state.day_miss)


@helper
def _learn(state: Record, day: Record, week: Record, resolution: float) -> None:
    mean, spread = float(state.mean), math.sqrt(state.square)
    limit = _CLIP * state.width if state.width else math.inf
    if week.mean:
        state.weekly_hours = min(state.weekly_hours + 1, WEEK_HOURS)
        most = 10 * max(state.day_miss, state.week_miss, state.width) or math.inf
        state.day_miss += (min(abs(mean - day.mean), most) - state.day_miss) / state.weekly_hours
        state.week_miss += (min(abs(mean - _unpack(week.mean)), most) - state.week_miss) / state.weekly_hours
    else:
        week.mean = _pack(mean)
    if 2 * state.disturbed > state.count and day.visits >= _KNOWN:
        return
    error = mean - _unpack(week.mean)
    week.mean = _pack(
        _unpack(week.mean) + _WEEK_GAIN * (min(max(error, -limit), limit) if _is_weekly(state) else error)
    )

    day.visits = min(day.visits + 1, 255)
    if day.visits == 1:
        day.mean = mean
        return
    if day.visits == _KNOWN and state.hours > 4 and abs(mean - day.mean) > _ODD_DAY * state.typical_spread:
        # One of the first two days was odd: the tamer is believed.
        day.mean, spread = mean if abs(mean) < abs(day.mean) else day.mean, state.typical_spread
    else:
        day.mean += max(_DAY_GAIN, 1 / day.visits) * min(max(mean - day.mean, -limit), limit)
    gain = max(_SPREAD_GAIN, 1 / (day.visits - 1))
    day.spread = _pack(math.sqrt((1 - gain) * _unpack(day.spread) ** 2 + gain * min(spread, limit) ** 2))
    state.hours = min(state.hours + 1, 4 * DAY_HOURS)
    gain = 1 / min(state.hours, 2 * DAY_HOURS)
    state.curve_mean += (day.mean - state.curve_mean) * gain
    state.curve_variance += ((day.mean - state.curve_mean) ** 2 - state.curve_variance) * gain
    most = 3 * state.typical_spread + resolution if state.hours > 4 else math.inf
    state.typical_spread += (min(spread, most) - state.typical_spread) * 2 / (state.hours + 1)


@helper
def _pack(value: float) -> int:
    """Return the upper half of a float32, rounded: its whole range, to three digits. Zero is kept for "unknown"."""
    return max(int((np.float32(value).view(np.uint32) + 0x8000) >> 16), 1)


@helper
def _unpack(half: int) -> float:
    return float(np.uint32(half << 16).view(np.float32))
