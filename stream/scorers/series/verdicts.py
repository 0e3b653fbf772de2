"""Decide about a reading that may be odd: what excuses it, what is held, and which evidence gives the reason."""

import math

import numpy as np

from oddflow.core.jit import helper
from oddflow.scorers.series import forecasts, habits, holds, limits, tuning
from oddflow.scorers.series.layouts import (
    ABSENT,
    CURVE,
    CYCLE,
    FORECASTS,
    HOUR,
    JOINT,
    LEVEL,
    LOCAL,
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
    state: Record,
    misses: Records,
    own_habits: Records,
    cell: Record,
    arrival: Record,
    rule: Record,
    curve: float,
    unit: float,
) -> float:
    """Fill in a cell's verdict, blank the misses that must not be learned, and return the pull on the forecasts."""
    miss, noise, step = cell.value - cell.expected, unit * state.error, limits.excess(misses[STEP])
    is_back = abs(cell.value - state.recent) < abs(miss) / 3
    is_excused, absent, pull, is_step = False, -1, 1.0, arrival.pace >= 0
    is_odd = step > tuning.HABIT_ODD and not is_back
    if (
        is_step
        and not math.isnan(arrival.minute)
        and (is_odd or state.shift.held or arrival.minute >= state.next_habit)
    ):
        is_excused, absent = habits.look(state, own_habits, arrival, cell, noise, is_odd)
    if state.is_fresh or arrival.pace > tuning.GAP:
        pull, is_step, state.is_fresh = math.inf, state.best < LOCAL, False
    elif is_step and is_back and step > tuning.FAR:
        pull, is_step, state.doubt, state.jump = math.inf, abs(miss + state.jump) > abs(miss) / 2, 0, 0.0
    elif is_step and (step > tuning.FAR or abs(miss) > tuning.FAR_NOISE * noise):
        pull, is_step = _doubt(state, misses, cell, curve, noise, arrival.longest_hold)
    else:
        state.doubt = 0
    if not is_step:
        misses[STEP].now = math.nan
    if is_excused:
        state.variance.smooth *= 0.9

    cell.excess = cell.miss = 0.0
    forecast = cell.expected
    for kind in (SHIFT, VARIANCE, RELATION_SHIFT, VALUE, STEP, HOUR, RELATION):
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
        if not is_lasting:
            cell.miss = max(cell.miss + 0.0, excess)
            if excess > 1:
                own.over += cell.learns and not is_excused
                excess *= own.over <= tuning.OVER
        elif hold.held or excess >= 1:
            excess = holds.follow(hold, excess)
            size = holds.settle(hold, own, state, arrival, cell.learns)
            if size:
                _accept(state, misses, kind, size)
        if kind == RELATION and cell.partner < 0:  # Peers are compared a round late, so it would blame a sound reading.
            excess = 0.0
        if is_excused or (cell.moves_with_peers and kind < RELATION_SHIFT):
            excess, cell.miss = min(excess, 0.5), 0.0
            own.now = math.nan if is_excused else own.now
        excess = excess if excess >= 1 else excess * excess
        if abs(change) < rule.least[np.int64(change < 0)]:
            cell.miss = 0.0
        elif kind >= RELATION_SHIFT:
            cell.relation_excess = max(cell.relation_excess + 0.0, excess)
        elif excess > cell.excess:
            if cell.excess < 1:
                of_forecast = (kind == STEP) | (kind == VARIANCE)
                cell.kind = SHAPE if state.best == CYCLE and of_forecast else kind
                cell.expected, cell.is_seasonal = forecast if of_forecast else expected, state.slow
                cell.measure = (1 + state.variance.smooth / state.movement) ** 2.0
                least = 2.5 * (state.errors[state.slow] if kind == SHIFT else own.mean * scale)
                if kind != VARIANCE:
                    cell.above = max(scale * min(own.usual[0] + 0.0, 0.8 / own.inverse[0]), least)
                    cell.below = max(scale * min(own.usual[1] + 0.0, 0.8 / own.inverse[1]), least)
            cell.excess = excess
    cell.relation_room = max(2.5 * misses[RELATION].mean, misses[RELATION].usual[0] + 0.0)
    cell.residual -= state.residual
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
    longest = max(
        max(float(tuning.STUCK_RUN), tuning.STUCK_MARGIN * state.longest_run), 400 * min(state.repeats + 0.0, 0.4)
    )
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


@helper
def _doubt(
    state: Record, misses: Records, cell: Record, curve: float, noise: float, longest_hold: int
) -> tuple[float, bool]:
    """Return the pull of a reading that is far off, and whether it is a surprise.

    It is passed over as a spike until several have come. To undo the last jump is no surprise, nor is a move to a
    level at which the series often stays.
    """
    miss = cell.value - cell.expected
    is_known = state.slow == LEVEL and state.errors[LEVEL] < 3 * noise + abs(miss) / 10
    is_known = is_known and forecasts.is_known_level(state, cell.value, max(4 * noise, abs(miss) / 10))
    returns = abs(miss + state.jump) < tuning.RETURN * abs(state.jump)
    state.doubt += 1
    if not (is_known or returns or state.doubt >= tuning.DOUBT):
        return 0.0, True
    state.jump, state.doubt, state.jumped = (
        miss if limits.excess(misses[STEP]) > tuning.FAR and not returns else 0.0,
        0,
        state.count,
    )
    is_recent = 0 < state.shift.ended > state.count - 1000
    if abs(state.shift.miss) > abs(miss) / 2 and not state.shift.held and (is_known or (returns and is_recent)):
        state.offsets[LEVEL] += miss
        state.offsets[CURVE] += miss
        state.shift.smooth = 0.0
        misses[SHIFT].now = misses[VALUE].now = math.nan
    return math.inf, not (is_known or returns)


@helper
def _accept(state: Record, misses: Records, kind: int, change: float) -> None:
    if kind == RELATION_SHIFT:
        state.residual += change
        misses[RELATION].now = math.nan
        return
    if kind == SHIFT:
        state.offsets[LEVEL] += change
        state.offsets[CURVE] += change
        state.centre += change
        misses[VALUE].now = misses[HOUR].now = math.nan
        if (
            abs(change) > tuning.NEW_SCALE * max(misses[VALUE].record[0], misses[VALUE].record[1])
            and state.calendar.hours > 24
        ):
            state.calendar.base += change  # The curves would take too long to follow.
        if state.shift.scatter < tuning.NEW_SCALE * state.shift.noise:
            return
        state.noise = state.shift.scatter
    # The noise is on a new scale, so all that was measured counts for little.
    state.count, state.movement = tuning.OPENING, math.sqrt(state.noise)
    state.shift.ended = state.variance.ended = state.relation.ended = 0
    for which in range(FORECASTS):
        state.errors[which] = state.noise
    for other in range(JOINT):
        misses[other].count = misses[other].stretch_end = 0
        misses[other].inverse[0] = misses[other].inverse[1] = 0.0
