"""Decide about a reading that may be odd: what excuses it, what is held, and which evidence gives the reason."""

import math

import numpy as np

from oddflow.core.jit import helper
from oddflow.scorers.series import habits, holds, jumps, limits, tuning
from oddflow.scorers.series.layouts import (
    ABSENT,
    CURVE,
    CYCLE,
    HOUR,
    RELATION,
    RELATION_SHIFT,
    SHAPE,
    SHIFT,
    STEP,
    STUCK,
    VALUE,
    VARIANCE,
)
from oddflow.state.records import Record, Records


@helper
def weigh(
    state: Record, misses: Records, own_habits: Records, cell: Record, arrival: Record, rule: Record, unit: float
) -> float:
    """Fill in a cell's verdict, blank the misses that must not be learned, and return the pull on the forecasts."""
    miss, noise, step = cell.value - cell.expected, unit * state.error, limits.excess(misses[STEP])
    # The middle of a cycle is no place to come back to. A jump there would echo in every later cycle.
    is_back = abs(cell.value - state.recent) < abs(miss) / 3 and state.best != CYCLE
    is_excused, absent, pull, is_step = False, -1, 1.0, arrival.pace >= 0
    is_odd = step > tuning.FAR and not is_back
    if (
        is_step
        and not math.isnan(arrival.minute)
        and (is_odd or state.shift.held or arrival.minute >= state.next_habit)
    ):
        is_excused, absent = habits.look(state, own_habits, arrival, cell, noise, is_odd)
    if is_step:
        pull, is_step = jumps.follow(state, misses, cell, arrival, noise, is_back)
    if not is_step:
        misses[STEP].now = math.nan
    if is_excused:
        state.variance.smooth *= 0.9

    cell.excess, cell.miss = 0.0, step if is_step else 0.0
    forecast = cell.expected
    for kind in (SHIFT, VARIANCE, RELATION_SHIFT, VALUE, HOUR, STEP, RELATION):
        own = misses[kind]
        excess, is_lasting = limits.excess(own), SHIFT <= kind <= RELATION_SHIFT
        hold = state.variance if kind == VARIANCE else state.relation if kind >= RELATION_SHIFT else state.shift
        if math.isnan(excess) or (hold.held and not is_lasting and kind != STEP):
            own.now = math.nan
            continue
        scale = unit if kind == STEP else state.calendar.width if kind == HOUR else 1.0
        change, expected = own.now * scale, cell.value - (hold.miss if is_lasting else own.now * scale)
        if kind == VARIANCE:  # Neither a rise nor a fall, so it has to pass for either.
            change = abs(change * (change + 2 * state.movement)) * (1 if rule.least[0] <= rule.least[1] else -1)
        if not is_lasting and excess > 1:
            own.over += cell.learns and not is_excused
            excess *= own.over <= tuning.OVER
        if is_lasting and (hold.held or excess >= 1):
            excess = holds.follow(hold, excess)
            size = holds.settle(hold, own, state, arrival, cell.learns)
            if size:
                jumps.accept(state, misses, kind, size)
        if kind == RELATION and cell.partner < 0:  # Peers are compared a round late, so it would blame a sound reading.
            excess = 0.0
        if is_excused or (cell.moves_with_peers and kind < RELATION_SHIFT):
            excess, cell.miss = min(excess, 0.5), 0.0
            own.now = math.nan if is_excused else own.now
        excess = excess if excess >= 1 else excess * excess
        if abs(change) < rule.least[np.int64(change < 0)]:
            cell.miss *= kind != STEP
        elif kind >= RELATION_SHIFT:
            cell.relation_excess = max(cell.relation_excess + 0.0, excess)
        elif excess > cell.excess:
            if cell.excess < 1:
                of_forecast = (kind == STEP) | (kind == VARIANCE)
                cell.kind = SHAPE if state.best == CYCLE and of_forecast else kind
                cell.kind = HOUR if state.best == CURVE and kind == STEP else cell.kind
                cell.expected, cell.is_seasonal = forecast if of_forecast else expected, state.slow
                cell.measure = (1 + state.variance.smooth / state.movement) ** 2.0
                if kind != VARIANCE:
                    spread = max(state.errors[state.slow] + 0.0, state.calendar.width * state.slow + 0.0)
                    above, below = limits.usual_range(own, spread if is_lasting else own.mean + 0.0)
                    cell.above, cell.below = scale * above, scale * below
            cell.excess = excess
    cell.relation_room = max(2.5 * misses[RELATION].mean, misses[RELATION].usual[0] + 0.0)
    cell.residual -= state.residual
    cell.by_days = (arrival.step > habits.DAY / 2) * (1 + state.calendar.is_weekly)
    cell.has_jumped = state.doubt > 0 or (state.jump != 0 and state.count - state.jumped < arrival.longest_hold)
    cell.has_changed = (
        max(state.shift.held, state.variance.held) >= min(arrival.brief_hold - 1, 40) and state.repeats < 0.3
    )
    cell.needs_order = is_excused or absent >= 0 or (cell.excess >= 1 and state.has_habit)
    state.has_habit |= is_excused
    if absent >= 0:
        habit = own_habits[absent]
        if abs(habit.usual_height) >= rule.least[np.int64(habit.usual_height > 0)]:
            cell.kind, cell.excess, cell.measure = ABSENT, 1.5, habit.start % habits.DAY
            cell.expected = habit.base + habit.usual_height
    return pull


@helper
def is_stuck(state: Record, cell: Record, arrival: Record) -> bool:
    """Follow a run of equal readings. One that is too long to be chance says nothing about the level or the noise."""
    by_chance = 400 * min(state.repeats + 0.0, 0.4)
    longest = max(max(tuning.STUCK_RUN, tuning.STUCK_MARGIN * state.longest_run), by_chance)
    if cell.value != state.last:
        if cell.learns:  # A stuck spell doubles the run that counts as ordinary, while idling at zero is so at once.
            state.longest_run = max(
                state.longest_run + 0.0, min(state.run + 0.0, 0.7 * longest if state.last else math.inf)
            )
        state.run = 0
        return False
    state.run = min(state.run + 1, 2**30)
    if (
        (state.shift.held and abs(state.shift.size) > 4 * state.shift.noise)
        or state.count < 2 * tuning.STUCK_RUN + state.run
        or state.repeats > tuning.FLAT
    ):
        state.longest_run = max(state.longest_run + 0.0, 1.0 * state.run * cell.learns)
    elif state.run > longest / 2:
        hold = arrival.longest_hold if state.longest_run < 5 and cell.value else arrival.brief_hold
        if state.run < longest + hold or not cell.learns:
            cell.kind, cell.excess, cell.measure = STUCK, math.log2(1 + state.run / longest), state.run + 1
            cell.needs_order = True
            return True
    return False
