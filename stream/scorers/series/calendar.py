"""Learn what a series does at each hour of the day and of the week, and how closely it keeps to that."""

import math

from oddflow.core.jit import helper
from oddflow.scorers.series import tuning
from oddflow.scorers.series.limits import pack, unpack
from oddflow.state.records import Record, Records

DAY_HOURS, WEEK_HOURS = 24, 168


@helper
def turn_hour(state: Record, hour: int, days: Records, weeks: Records, floor: float) -> None:
    """Learn from the hour that has ended, and look up what to expect of this one in a series' `days` and `weeks`."""
    is_weekly = state.weekly_hours >= 4 and state.week_error < tuning.WEEKLY * state.day_error
    if state.count:
        _learn(state, days[state.hour % DAY_HOURS], weeks[state.hour % WEEK_HOURS], is_weekly, floor)
    state.hour, state.count, state.total, state.total_miss = hour, 0, 0.0, 0.0
    state.now = state.before = state.after = state.width = 0.0
    today = days[hour % DAY_HOURS]
    for side in (0, -1, 1):
        day = days[(hour + side) % DAY_HOURS]
        if day.visits and today.visits:
            mean = day.mean + is_weekly * unpack(weeks[(hour + side) % WEEK_HOURS].mean)
            if side == 0:
                state.now = mean
            elif side < 0:
                state.before = mean - state.now
            else:
                state.after = mean - state.now
    if today.visits >= 2:  # The width takes in the hours on either side, since days run early or late.
        reach = tuning.REACH * (abs(state.before) + abs(state.after)) / 2
        state.width = max(unpack(today.spread), tuning.HOUR_FLOOR * state.typical_width, floor) + reach


@helper
def _learn(state: Record, day: Record, week: Record, is_weekly: bool, floor: float) -> None:
    miss = state.total / state.count - state.base - day.mean
    day.visits = min(day.visits + 1, 255)
    if day.visits == 1:
        day.mean, week.mean = miss, 1
        return
    most = 4 * state.width + floor if state.width else math.inf
    spread, weekly_miss = min(state.total_miss / state.count, most), miss - unpack(week.mean)
    state.hours = min(state.hours + 1, 2 * DAY_HOURS)
    state.typical_width += (spread - state.typical_width) / state.hours
    day.spread = pack(
        unpack(day.spread) + (spread - unpack(day.spread)) * max(tuning.SPREAD_GAIN, 1 / (day.visits - 1))
    )
    error = min(max(weekly_miss if is_weekly else miss, -most), most)
    step = error * max(tuning.DAY_GAIN, 1 / day.visits) * (0.3 if is_weekly else 1.0)
    if week.mean:
        state.weekly_hours = min(state.weekly_hours + 1, WEEK_HOURS)
        most = 3 * most + 5 * state.day_error
        state.day_error += (min(abs(miss), most) - state.day_error) / state.weekly_hours
        state.week_error += (min(abs(weekly_miss), most) - state.week_error) / state.weekly_hours
        week.mean = pack(unpack(week.mean) + tuning.WEEK_GAIN * (error if is_weekly else weekly_miss))
    else:
        week.mean = pack(miss - step)
    day.mean += step
    state.base += tuning.BASE_GAIN * error
