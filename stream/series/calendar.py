"""Learn what a series does at each hour of the day and of the week."""

import math

import numpy as np

from oddflow.jit import helper, kernel
from oddflow.series.cells import View
from oddflow.series.memory import Record, Records, layout

DAY_HOURS, WEEK_HOURS = 24, 168

_HOUR = 3600 * 10**9
_NO_TIME = -(2**63)
_GAIN = 0.3
_CLIP = 4.0
_HOURS_TO_REBASE = 6
_WEEK_SPAN = 4
_LEEWAY = 1.5  # A routine may come out this much larger than before.
_EXPLAINED = 0.35  # The share of a difference that may be left over by what explains it.

_ABOVE, _BELOW, _JUMP = range(3)
_LEVEL_VIEWS = 1 << View.VALUE | 1 << View.LEVEL | 1 << View.SHIFT
_DAY_VIEWS = 1 << View.HOUR | 1 << View.DAY_SHIFT
_JUMP_VIEWS = 1 << View.STEP | 1 << View.SHAPE | 1 << View.VARIANCE

CALENDAR = layout(
    hour="i4", count="i4", total="f4", highest="f4", lowest="f4", jump="f4",  # Of the hour under way.
    offset="f4", miss="f4", week_error="f4", typical_high="f4", typical_low="f4", typical_jump="f4",
    misses="i2", streak="i2",
)  # fmt: skip
# `reach` is how far readings go above and below the mean, and jump, day after day. It is kept in 16 bits each.
HOUR_OF_DAY = layout(mean="f4", reach=("u2", 3), visits="u1", exceeded="u1")
HOUR_OF_WEEK = layout(mean="u2")


@kernel
def compare_with_calendar(cells: Records, states: Records, days: Records, weeks: Records) -> None:
    """Measure each cell from the daily and the weekly curve, and note in which views it is just routine."""
    for index in range(len(cells)):
        cell = cells[index]
        series, value = cell.series, cell.centred
        if math.isnan(value) or cell.time == _NO_TIME or cell.is_total:
            continue
        state, hour, is_late = states[series], cell.time // _HOUR, math.isnan(cell.smooth)
        noise = cell.noise + cell.resolution
        if cell.learns and not is_late:
            if hour != state.hour or not state.count:
                if state.count:
                    _learn_hour(state, days[state.hour % DAY_HOURS, series], noise)
                    _learn_week(state, weeks[state.hour % WEEK_HOURS, series])
                state.hour, state.total, state.count, state.jump = hour, 0.0, 0, 0.0
                state.lowest = state.highest = value
            state.count += 1
            state.total += (cell.smooth - state.total) / state.count
            state.lowest, state.highest = min(state.lowest, value), max(state.highest, value)
            state.jump = max(state.jump, abs(cell.surprise))

        now = days[hour % DAY_HOURS, series]
        if not now.visits:
            continue
        from_middle = (cell.time - hour * _HOUR) / _HOUR - 0.5
        toward = 1 if from_middle > 0 else -1
        near, far = days[(hour + toward) % DAY_HOURS, series], days[(hour - toward) % DAY_HOURS, series]
        slope = near.mean - now.mean if near.visits else now.mean - far.mean if far.visits else 0.0
        for_day = _from_curve(value - now.mean, slope * abs(from_middle), noise)
        cell.signal[View.DAY_SHIFT.value] = for_day
        for_day -= state.offset
        cell.hour_width = _unpack(now.reach[_ABOVE if for_day > 0 else _BELOW]) + noise
        if abs(cell.surprise) > 3 * noise or not state.typical_low < value - state.offset < state.typical_high:
            cell.routine = _routine(cell, state, now, noise) | _routine(cell, state, near, noise)
            cell.routine |= _routine(cell, state, far, noise)
        if abs(for_day) > 3 * noise and near.visits and far.visits:
            # When the clocks change, the day comes an hour early or late.
            early = value - state.offset - near.mean - slope * abs(from_middle)
            late = value - state.offset - far.mean - (now.mean - far.mean) * abs(from_middle)
            if min(abs(early), abs(late)) < _EXPLAINED * abs(for_day):
                cell.routine |= _DAY_VIEWS

        this, other = weeks[hour % WEEK_HOURS, series].mean, weeks[(hour + toward) % WEEK_HOURS, series].mean
        if this and not is_late:
            slope = _unpack(other) - _unpack(this) if other else 0.0
            for_week = _from_curve(cell.smooth - _unpack(this), slope * abs(from_middle), noise)
            state.week_error += (for_week - state.week_error) / _WEEK_SPAN
            cell.signal[View.WEEK.value] = state.week_error
            if abs(_unpack(this) - now.mean) > 3 * noise and abs(for_week + value - cell.smooth) < max(
                3 * noise, _EXPLAINED * abs(for_day)
            ):
                cell.routine |= _LEVEL_VIEWS | _DAY_VIEWS | _JUMP_VIEWS


@helper
def _from_curve(from_mean: float, slant: float, noise: float) -> float:
    """An hour may lead smoothly into the next, or end in a step."""
    return from_mean if abs(from_mean - slant) > 3 * noise + abs(from_mean) else from_mean - slant


@helper
def _routine(cell: Record, state: Record, hour: Record, noise: float) -> int:
    """Return the views in which a reading is what this hour, unlike most, brings every day."""
    if hour.visits < 2:
        return 0
    views, value = 0, cell.centred - state.offset
    high = hour.mean + _unpack(hour.reach[_ABOVE]) - state.typical_high
    low = state.typical_low - hour.mean + _unpack(hour.reach[_BELOW])
    margin = 2 * noise + (state.typical_high - state.typical_low) / 2
    for beyond, reach, side in ((value - state.typical_high, high, _ABOVE), (state.typical_low - value, low, _BELOW)):
        if reach > margin and 0 < beyond < _LEEWAY * reach:
            views |= _LEVEL_VIEWS
            if _unpack(hour.reach[side]) > reach / 4:
                views |= _DAY_VIEWS | 1 << View.WEEK.value
    jump = _unpack(hour.reach[_JUMP])
    if jump > 2 * state.typical_jump and abs(cell.surprise) < _LEEWAY * jump:
        views |= _JUMP_VIEWS
    return views


@helper
def _learn_hour(state: Record, hour: Record, noise: float) -> None:
    mean = state.total
    error = mean - state.offset - hour.mean
    if hour.visits:
        error = _clip_error(state, error, noise)
    hour.visits = min(hour.visits + 1, 255)
    hour.mean += max(_GAIN, 1 / hour.visits) * error
    level = hour.mean + state.offset if abs(error) > _CLIP * noise else mean
    for kind, seen in enumerate((state.highest - level, level - state.lowest, float(state.jump))):
        reach, bit = _unpack(hour.reach[kind]), 1 << kind
        exceeds = seen > _LEEWAY * reach + noise
        if not exceeds:
            reach += (max(seen, 0.0) - reach) * (0.5 if seen > reach else _GAIN / 2)
        elif hour.exceeded & bit:  # Once is an accident, and twice running is a routine.
            reach = seen
        elif hour.visits == 1:
            reach = min(seen, 3 * noise)
        hour.exceeded = hour.exceeded | bit if exceeds and reach < seen else hour.exceeded & ~bit
        hour.reach[kind] = _pack(reach)

    # Steps of bounded size lead to the median hour, which one busy hour cannot move.
    high, low = hour.mean + _unpack(hour.reach[_ABOVE]), hour.mean - _unpack(hour.reach[_BELOW])
    step = math.inf if state.typical_high == state.typical_low else noise / 4
    state.typical_high += min(max(high - state.typical_high, -step), step)
    state.typical_low += min(max(low - state.typical_low, -step), step)
    state.typical_jump += min(max(_unpack(hour.reach[_JUMP]) - state.typical_jump, -step), step)


@helper
def _learn_week(state: Record, hour: Record) -> None:
    before = _unpack(hour.mean) if hour.mean else state.total
    hour.mean = max(_pack(before + _GAIN * (state.total - before)), 1)


@helper
def _clip_error(state: Record, error: float, noise: float) -> float:
    """One odd hour barely moves the curve. Several in a row move the whole of it, and leave its form alone."""
    limit = _CLIP * max(state.miss, noise / math.sqrt(state.count))
    if state.misses >= DAY_HOURS // 2 and abs(error) > limit:
        side = 1 if error > 0 else -1
        state.streak = state.streak + side if state.streak * side > 0 else side
        if abs(state.streak) >= _HOURS_TO_REBASE:
            state.offset += error
            state.streak = 0
            return 0.0
        error = side * limit
    else:
        state.streak = 0
    state.misses = min(state.misses + 1, 2 * DAY_HOURS)
    state.miss += (abs(error) - state.miss) / state.misses
    return error


@helper
def _pack(value: float) -> int:
    """Return the upper half of a float32, rounded: its whole range, to three digits."""
    return int((np.float32(value).view(np.uint32) + 0x8000) >> 16)


@helper
def _unpack(half: int) -> float:
    return float(np.uint32(half << 16).view(np.float32))


def start_again(states: Records) -> None:
    states["week_error"] = 0
