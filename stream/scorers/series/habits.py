"""Remember when a series was odd. What comes back every day, week or month is excused, and missed if it stays away."""

import math

import numpy as np

from oddflow.core.jit import helper
from oddflow.scorers.series import tuning
from oddflow.scorers.series.layouts import LOCAL
from oddflow.state.records import Record, Records

DAY = 1440
DAILY, MONTHLY = 0x7F, 0x80
_CLOCK_CHANGE = 60

# Four years of days, which repeat from 1901 to 2099.
_DATES = np.arange(1461).astype("datetime64[D]")
_DAY_OF_MONTH = (_DATES - _DATES.astype("datetime64[M]")).astype(np.int8) + 1


@helper
def look(state: Record, habits: Records, arrival: Record, cell: Record, noise: float, is_odd: bool) -> tuple[bool, int]:
    """Note a reading. Return whether a habit excuses it, and the place of a habit that it shows to be absent, or -1."""
    minute, value = math.floor(arrival.minute), cell.value
    is_excused, is_new, absent, weakest, least_worth = False, is_odd and cell.learns, -1, 0, math.inf
    state.next_habit = 2**31 - 1
    for place in range(len(habits)):
        habit = habits[place]
        early = tuning.PUNCTUAL + _CLOCK_CHANGE * (habit.returns >= 5)
        ago = (minute - habit.start + early) // DAY
        into = minute - habit.start - ago * DAY
        worth = abs(habit.usual_height) * (1 + 10 * habit.returns) / (1 + abs(ago) / (30 if habit.monthday else 8))
        if worth < least_worth:
            weakest, least_worth = place, worth
        if not habit.days or (cell.learns and not 0 <= ago < 63):
            continue
        due, span = _due(habit, habit.start // DAY + ago, ago * cell.learns), tuning.LEEWAY * habit.usual_length
        if ago and (into < 0 or not due or not state.is_watching):
            habit.base = state.offsets[LOCAL]
        share, slack = (value - habit.base) / habit.usual_height, tuning.CLIP * noise / abs(habit.usual_height)
        if ago and into <= early and share > 1 / 3 and (due or (is_odd and share < 3)):
            _renew(habit, minute, ago * cell.learns)
            ago, into, share = 0, 0, (value - habit.base) / habit.usual_height
        if (
            not ago
            and share > -slack
            and (is_odd or state.shift.held)
            and into <= habit.length + span + early + min(arrival.step, 60)
        ):
            is_new = False
            if cell.learns and into < DAY // 2:
                habit.length = max(habit.length + 0, into)
                habit.height = max(habit.height + 0.0, min(share, 2.0))  # A fault at its time is not its size.
        if (
            due
            and habit.returns >= tuning.HABIT_RETURNS - (not cell.learns)
            and into <= span + tuning.PUNCTUAL
            and not ago
        ):
            is_excused |= -slack <= share <= tuning.LEEWAY + slack
        if ago and due & habit.relied_on and abs(habit.usual_height) > tuning.HABIT_SIZE * noise:
            habit.awaited |= -arrival.step / 2 <= into <= min(habit.usual_length + arrival.step / 2, _CLOCK_CHANGE)
            if habit.awaited and into >= (0 if arrival.step > 90 else _CLOCK_CHANGE + 10 * (arrival.step < 30)):
                absent, habit.awaited = place, False
                if cell.learns:  # It is given up at its second absence.
                    habit.relied_on &= ~due * (habit.returns > 3)
                    habit.returns = 3
        if habit.returns:
            is_open = into <= span + early + arrival.step or habit.awaited
            state.next_habit = min(state.next_habit + 0, minute if is_open else minute - into + DAY - early)
    state.is_watching = state.next_habit == minute
    if is_new and value != state.offsets[LOCAL]:
        habit = habits[weakest]
        habit.days, habit.start, habit.base, habit.height = 1, minute, state.offsets[LOCAL], 1.0
        habit.usual_height = value - habit.base
        habit.length = habit.usual_length = habit.returns = 0
        habit.weekdays = habit.monthday = habit.relied_on = habit.awaited = 0
    return is_excused, absent


@helper
def _due(habit: Record, day: int, ago: int) -> int:
    """Return the bit of the weekday, or `MONTHLY`, if a habit is due on a day. A daily one may skip a long weekend."""
    if habit.monthday == _DAY_OF_MONTH[day % 1461] or (habit.monthday < 0 and _DAY_OF_MONTH[(day + 1) % 1461] == 1):
        return MONTHLY
    return int(habit.weekdays & 1 << day % 7) if ago <= (4 if habit.weekdays == DAILY else 15) else 0


@helper
def _renew(habit: Record, minute: int, ago: int) -> None:
    """Note that a habit has come back, and work out from the days on which it came when it is due."""
    habit.start, habit.awaited = minute, False
    if not ago:
        return
    days, day = habit.days << ago | 1, minute // DAY
    today, monthday, is_last = 1 << day % 7, _DAY_OF_MONTH[day % 1461] + 0, _DAY_OF_MONTH[(day + 1) % 1461] == 1
    habit.days, habit.returns = days, min(habit.returns + 1, 8)
    habit.usual_length, habit.length = max(0.9 * habit.usual_length, habit.length + 0.0), 0
    habit.usual_height, habit.height = habit.usual_height * max(0.9, habit.height + 0.0), 0.0
    if ago == 1 or (ago <= 4 and habit.weekdays == DAILY):
        habit.weekdays = DAILY
        habit.relied_on |= (
            DAILY if days & DAILY == DAILY else today * (habit.returns == 8 and days >> 7 & days >> 14 & 1)
        )
    elif days >> 7 & 1 or (ago == 14 and habit.weekdays & today):
        habit.weekdays = today | habit.weekdays * (habit.weekdays != DAILY)
        habit.relied_on |= today * (days >> 14 & days >> 21 & 1)
    elif days >> (monthday if is_last else _DAY_OF_MONTH[(day - monthday) % 1461] + 0) & 1:
        habit.monthday = -1 if is_last else monthday
        habit.relied_on |= MONTHLY * (habit.returns > 2)
    elif not habit.monthday:
        habit.returns //= 2
