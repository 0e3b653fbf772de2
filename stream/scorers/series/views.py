"""Look at one reading in every way that a series can be odd."""

import math

from oddflow.core.jit import helper
from oddflow.scorers.series import calendar, extremes, forecast, habits, readings, shifts
from oddflow.scorers.series.cells import View, offer, undirected
from oddflow.scorers.series.extremes import TAILS, rate
from oddflow.scorers.series.shapes import shape_distance
from oddflow.scorers.series.shifts import SHIFT, is_accepted, track
from oddflow.state.records import Record, Records, layout

_DAY_RESOLUTION = 2.2  # In widths. It keeps the alarm beyond what an hour's delay can bring.
_HOUR_GRAIN = 0.8
_SWELL_SPAN = 12.0
_SWELL_CLIP = 6.0
_LEAST_SWELL = 1.7  # In widths. A day that runs an hour late stays below this.
_STANDING_OUT = 5.0  # In alarm distances.
_AFTER_JUMP = 24
_NEW_SCALE = 50.0  # In alarm distances.

SERIES = layout(
    readings=readings.READINGS, forecast=forecast.FORECAST, calendar=calendar.CALENDAR,
    level=SHIFT, movement=SHIFT, values=TAILS, steps=TAILS,
    tally=habits.TALLY, day_level=SHIFT, hours=TAILS, swell="f4", swells=TAILS, relation_level=SHIFT, misses=TAILS,
)  # fmt: skip


@helper
def view_value(cell: Record, state: Record, tempers: Records) -> None:
    rate(cell, View.VALUE.value, state.values, tempers[View.VALUE.value], cell.value, 0.0, 1.0, cell.resolution)


@helper
def view_level(cell: Record, state: Record, patiences: Records) -> bool:
    """Return whether a new level has just been accepted."""
    level, value = state.level, cell.value
    if 0 < state.forecast.since_jump <= _AFTER_JUMP:
        shifts.heed_jump(level)
    rarity = track(cell, level, patiences[View.SHIFT.value], value, cell.resolution)
    _offer_shift(cell, View.SHIFT.value, level, rarity, value, 1.0)
    cell.stands_out |= abs(value - level.reference) > _STANDING_OUT * level.alarm > 0
    if not (level.held and is_accepted(cell, level, value - level.reference, level.count)):
        return False
    shifts.move(level, level.reference + level.held_mean)
    if not calendar.is_seasonal(state.calendar):
        calendar.move(state.calendar, level.held_mean)
    return True


@helper
def has_changed(state: Record) -> bool:
    """Return whether the level or the noise has been away for longer than chance keeps it."""
    return bool(
        (shifts.is_beyond_doubt(state.level) or shifts.is_beyond_doubt(state.movement)) and state.readings.repeats < 0.3
    )


@helper
def is_on_new_scale(state: Record) -> bool:
    """Return whether the shift that was just accepted is so large that what was known is of no more use."""
    return bool(abs(state.level.held_mean) > _NEW_SCALE * state.level.alarm)


@helper
def view_steps(cell: Record, state: Record, tempers: Records, patiences: Records) -> None:
    surprise, movement = forecast.forecast(cell, state.forecast)
    if not math.isnan(surprise):
        rate(cell, View.STEP.value, state.steps, tempers[View.STEP.value], surprise, 0.0, 1.0, cell.resolution)
    if math.isnan(movement) or cell.is_flat:
        return
    # The root of a movement is close to Gaussian, whatever the noise.
    level, root = state.movement, math.sqrt(movement)
    rarity = track(cell, level, patiences[View.VARIANCE.value], root, math.sqrt(cell.resolution))
    change = undirected(cell, abs(level.recent**2 - level.reference**2))
    if offer(cell, View.VARIANCE.value, rarity, change, 0.0, 0.0):
        cell.measure = (level.recent / level.reference) ** 2
    if level.held and is_accepted(cell, level, root - level.reference, state.level.count):
        level.count = state.level.count = state.day_level.count = state.relation_level.count = 0
        for tails in (state.values, state.steps, state.swells, state.hours, state.misses):
            extremes.age(tails, 0.05)


@helper
def view_calendar(cell: Record, state: Record, tempers: Records, patiences: Records) -> None:
    level, is_seasonal = state.day_level, calendar.is_seasonal(state.calendar)
    is_held = (level.held if is_seasonal else state.level.held) > 0
    miss, width = calendar.compare(cell, state.calendar, is_held)
    if not width:
        return
    if not is_held:
        rate(cell, View.HOUR.value, state.hours, tempers[View.HOUR.value], miss / width, 0.0, width, _HOUR_GRAIN)
        swell = state.swell + (min(max(miss / width, -_SWELL_CLIP), _SWELL_CLIP) - state.swell) / _SWELL_SPAN
        state.swell = swell
        heading = extremes.beyond_all(state.swells, swell) if abs(swell) > _LEAST_SWELL else math.nan
        rate(cell, View.SWELL.value, state.swells, tempers[View.SWELL.value], swell, heading, width, _HOUR_GRAIN)
    if is_seasonal:
        rarity = track(cell, level, patiences[View.DAY_SHIFT.value], miss / width, _DAY_RESOLUTION)
        _offer_shift(cell, View.DAY_SHIFT.value, level, rarity, miss / width, width)
        if level.held and is_accepted(cell, level, miss, state.level.count):
            calendar.move(state.calendar, level.held_mean)
            shifts.move(level, 0.0)


@helper
def view_relation(cell: Record, state: Record, tempers: Records, patiences: Records) -> None:
    level, root = state.relation_level, math.sqrt(abs(cell.miss))
    rarity = track(cell, level, patiences[View.RELATION_SHIFT.value], root, math.sqrt(cell.resolution))
    if level.recent > level.reference:
        room = 4 * level.reference**2
        offer(cell, View.RELATION_SHIFT.value, rarity, cell.miss, -cell.miss - room, -cell.miss + room)
    if not level.held:
        rate(
            cell, View.RELATION.value, state.misses, tempers[View.RELATION.value], cell.miss, 0.0, 1.0, cell.resolution
        )
    elif level.recent < level.reference or is_accepted(cell, level, root, state.level.count):
        level.count *= not cell.learns
        extremes.age(state.misses, 0.05 if cell.learns else 1.0)


@helper
def view_shape(cell: Record, state: Record, history: Record, tempers: Records) -> None:
    before = history.distance
    distance = shape_distance(history, state.forecast.last, cell.pace)
    if not math.isnan(distance):
        rate(
            cell,
            View.SHAPE.value,
            history.tails,
            tempers[View.SHAPE.value],
            distance,
            distance - before,
            1.0,
            cell.resolution,
        )


@helper
def _offer_shift(cell: Record, view: int, level: Record, rarity: float, signal: float, unit: float) -> None:
    usual, room = unit * (level.reference - signal), unit * shifts.tolerance(level)
    offer(cell, view, rarity, unit * (level.recent - level.reference), usual - room, usual + room)
