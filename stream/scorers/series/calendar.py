"""Learn what a series does at each hour of the day and of the week, and how closely it keeps to that."""

import math

from oddflow.core.jit import helper
from oddflow.scorers.series import tuning
from oddflow.scorers.series.limits import clipped, pack, unpack
from oddflow.state.records import Record, Records

DAY_HOURS, WEEK_HOURS = 24, 168


@helper
def turn_hour(state: Record, hour: int, days: Records, weeks: Records, floor: float) -> bool:
    """Learn from the hour that has ended, and look up what to expect of this one in a series' `days` and `weeks`.

    Return whether the weekly curve has just taken over from the daily one.
    """
    was_weekly = state.is_weekly
    if state.count:
        _learn(state, days[state.hour % DAY_HOURS], weeks[state.hour % WEEK_HOURS], floor)
    state.hour, state.count, state.total, state.total_miss = hour, 0, 0.0, 0.0
    today = days[hour % DAY_HOURS]
    for side in (1, 0, 2):
        day, week = days[(hour + side - 1) % DAY_HOURS], weeks[(hour + side - 1) % WEEK_HOURS]
        mean = unpack(week.mean + 0) if state.is_weekly and week.mean else day.mean if day.visits else state.near[1]
        state.near[side] = mean * (today.visits > 0)
    state.width = 0.0
    if today.visits >= 2:  # The width takes in the hours on either side, since days run early or late.
        reach = tuning.REACH * (abs(state.near[0] - state.near[1]) + abs(state.near[2] - state.near[1]))
        state.width = max(unpack(today.spread + 0), max(state.typical_width + 0.0, floor)) + reach
    return bool(state.is_weekly and not was_weekly)


@helper
def forget(days: Records, weeks: Records) -> None:
    for hour in range(WEEK_HOURS):
        if weeks[hour].mean:  # Memory that was never written to takes no room.
            weeks[hour].mean = days[hour % DAY_HOURS].visits = days[hour % DAY_HOURS].mean = 0


@helper
def _learn(state: Record, day: Record, week: Record, floor: float) -> None:
    mean = state.total / state.count - state.base
    day_miss, week_miss = mean - day.mean, mean - unpack(week.mean + 0)
    most = tuning.CLIP * state.width + floor if state.width else math.inf
    day.visits = min(day.visits + 1, 255)
    if day.visits > 1:
        spread, usual = min(state.total_miss / state.count, most), unpack(day.spread + 0)
        state.hours = min(state.hours + 1, 2 * DAY_HOURS)
        state.typical_width += (spread - state.typical_width) / state.hours
        day.spread = pack(usual + (spread - usual) * max(tuning.CURVE_GAIN, 1 / (day.visits - 1)))
        state.base += clipped(week_miss if state.is_weekly and week.mean else day_miss, most) * tuning.BASE_GAIN
    day.mean += clipped(day_miss, most) * max(tuning.CURVE_GAIN, 1 / day.visits)
    if week.mean:
        state.weekly_hours = min(state.weekly_hours + 1, WEEK_HOURS)
        worst = 10 * max(most, state.day_error + 0.0)
        state.day_error += (min(abs(day_miss), worst) - state.day_error) / state.weekly_hours
        state.week_error += (min(abs(week_miss), worst) - state.week_error) / state.weekly_hours
        mean += (clipped(week_miss, most) if state.is_weekly else week_miss) * tuning.WEEK_GAIN - week_miss
        if state.weekly_hours >= 12:
            state.is_weekly = state.week_error < (1.0 if state.is_weekly else tuning.WEEKLY) * state.day_error
    week.mean = pack(mean)
