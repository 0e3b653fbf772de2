"""Remember when a series was odd, and excuse what comes back at the same time every day or every week."""

import math

from oddflow.core.jit import helper
from oddflow.state.records import Record, Records, layout

HABITS = 8

_MINUTE = 60 * 10**9
_DAY, _WEEK = 1440, 7 * 1440
_PUNCTUAL = 25  # In minutes.
_CLOCK_CHANGE = 60
_ESTABLISHED = 2  # Returns in a row.
_LONG = 90
_LEEWAY = 1.5
_FADE = 0.9
_FORGETTING = 0.998
_HABITUAL_SHARE = 0.25

TALLY = layout(odd="f4", excused="f4")

# Times are in minutes. Heights are distances from the level of the series: in the latest episode, and in earlier ones.
HABIT = layout(
    start="i4", length="i4", usual_length="f4", high="f4", low="f4", usual_high="f4", usual_low="f4", rarity="f4",
    period="i2", returns="i1", off_curve="u1",  # A bit for each episode, the lowest for the latest.
)  # fmt: skip


@helper
def is_habit(cell: Record, habits: Records, series: int, height: float, slack: float, step: float) -> bool:
    """Note an odd reading, and return whether it is due now and no larger than before. `step` is in nanoseconds."""
    minute = cell.time // _MINUTE
    if cell.learns:
        _note(habits[_find(habits, series, minute, step / _MINUTE), series], minute, height, cell)
    for index in range(HABITS):
        habit = habits[index, series]
        if habit.returns >= _ESTABLISHED and (not cell.learns or minute - habit.start < _DAY + habit.length):
            into = (minute - habit.start + _PUNCTUAL) % habit.period - _PUNCTUAL
            is_due = into <= _LEEWAY * habit.usual_length + _PUNCTUAL
            # The calendar knows a long habit, such as a working day, better than this does.
            is_due &= not cell.off_curve or habit.usual_length < _LONG or habit.off_curve & 0b110 == 0b110
            if is_due and _LEEWAY * habit.usual_low - slack <= height <= _LEEWAY * habit.usual_high + slack:
                return True
    return False


@helper
def count(tally: Record, is_excused: bool) -> None:
    tally.odd, tally.excused = _FORGETTING * tally.odd + 1, _FORGETTING * tally.excused + is_excused


@helper
def is_creature_of_habit(tally: Record) -> bool:
    """Return whether more of a series' odd readings come on time than do by chance."""
    return bool(tally.excused > _HABITUAL_SHARE * tally.odd)


@helper
def _find(habits: Records, series: int, minute: int, step: float) -> int:
    """Return the episode that goes on or comes back at this minute, or start one in place of the least memorable."""
    pause = max(min(30 * step, _PUNCTUAL), 1.5 * step, 1.0)
    weakest, least_worth, going_on = 0, math.inf, -1
    for index in range(HABITS):
        habit = habits[index, series]
        elapsed = minute - habit.start
        if habit.rarity and _comes_back(habit, elapsed, pause):
            _renew(habit, minute)
            return index
        if habit.rarity and 0 <= elapsed <= max(habit.length, habit.usual_length) + pause:
            going_on = index
        worth = habit.rarity * (1 + habit.returns) ** 2 / (1 + (elapsed / max(habit.period, _DAY)) ** 2 / 4)
        if worth < least_worth:
            weakest, least_worth = index, worth
    if going_on >= 0:
        return going_on
    habit = habits[weakest, series]
    habit.start, habit.length, habit.returns, habit.period, habit.off_curve = minute, 0, 0, 0, 0
    habit.high = habit.low = habit.usual_high = habit.usual_low = habit.usual_length = habit.rarity = 0.0
    return weakest


@helper
def _comes_back(habit: Record, elapsed: int, pause: float) -> bool:
    """A habit that is established may skip a weekend, and follow a change of the clocks."""
    days, established = (elapsed + _DAY // 2) // _DAY, habit.returns >= _ESTABLISHED
    on_time = abs(elapsed - days * _DAY) <= _PUNCTUAL + _CLOCK_CHANGE * established
    is_day = days == 7 or (habit.period != _WEEK and 1 <= days <= 1 + 2 * habit.returns and days < 7)
    return bool(on_time and is_day and elapsed > habit.length + pause)


@helper
def _renew(habit: Record, minute: int) -> None:
    is_weekly = minute - habit.start > _WEEK - _DAY // 2 and habit.period != _DAY
    habit.period, habit.returns = _WEEK if is_weekly else _DAY, min(habit.returns + 1, 4)
    habit.usual_length = max(_FADE * habit.usual_length, habit.length)
    habit.usual_high, habit.usual_low = (
        max(_FADE * habit.usual_high, habit.high),
        min(_FADE * habit.usual_low, habit.low),
    )
    habit.start, habit.length, habit.high, habit.low, habit.off_curve = minute, 0, 0.0, 0.0, habit.off_curve << 1


@helper
def _note(habit: Record, minute: int, height: float, cell: Record) -> None:
    habit.length = max(habit.length, minute - habit.start)
    habit.high, habit.low = max(habit.high, height), min(habit.low, height)
    habit.rarity = max(habit.rarity, min(cell.rarity, 8.0), 2.0)
    habit.off_curve |= cell.off_curve
