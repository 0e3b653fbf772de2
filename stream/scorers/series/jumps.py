"""Decide whether the forecasts follow a reading that is far off, and move the level when a change is accepted."""

import math

from oddflow.core.jit import helper
from oddflow.scorers.series import forecasts, limits, tuning
from oddflow.scorers.series.layouts import (
    CURVE,
    CYCLE,
    FORECASTS,
    HOUR,
    JOINT,
    LEVEL,
    LOCAL,
    RELATION,
    RELATION_SHIFT,
    SHIFT,
    STEP,
    VALUE,
)
from oddflow.state.records import Record, Records


@helper
def follow(
    state: Record, misses: Records, cell: Record, arrival: Record, noise: float, is_back: bool
) -> tuple[float, bool]:
    """Return the pull of a reading on the forecasts, and whether its step is a surprise.

    One that is far off is passed over as a spike until several have come. To undo the last jump is no surprise.
    """
    miss, is_far, doubt = cell.value - cell.expected, limits.excess(misses[STEP]) > tuning.FAR, state.doubt + 1
    state.doubt = 0
    if _recover(state, misses) or _switch(state, misses, cell.value, noise):
        state.jump, misses[SHIFT].now = 0.0, math.nan
        return math.inf, False
    if state.is_fresh or arrival.pace > tuning.GAP:
        state.is_fresh = False
        return math.inf, state.best < LOCAL
    if is_back and is_far:
        was_usual = abs(cell.expected - state.centre) < tuning.CLIP * misses[VALUE].mean  # A shower ends.
        is_news, state.jump = was_usual and abs(miss + state.jump) > abs(miss) / 2, 0.0
        return math.inf, is_news
    if not is_far and abs(miss) <= tuning.FAR_NOISE * noise:
        return 1.0, True
    returns = abs(miss + state.jump) < abs(state.jump) / 3
    if not returns and doubt < tuning.DOUBT:
        state.doubt = doubt
        return 0.0, True
    state.jump, state.jumped = 0.0 if returns else miss, state.count
    return math.inf, not (returns and is_far)  # A return of an ordinary size keeps that size ordinary.


@helper
def _switch(state: Record, misses: Records, value: float, noise: float) -> bool:
    """Follow a machine to another of the levels at which it often stays. What wanders has no such levels."""
    away = abs(state.shift.miss + 0.0)
    if state.slow or state.shift.held or state.best == CYCLE or away < 2 * tuning.CLIP * noise:
        return False
    room = max(tuning.CLIP * noise, away / 10)
    if state.errors[LEVEL] > 3 * noise + away / 10 or not forecasts.is_known_level(state, value, room):
        return False
    state.offsets[LEVEL] += state.shift.miss
    state.offsets[CURVE] += state.shift.miss
    state.shift.smooth, misses[VALUE].now = 0.0, math.nan
    return True


@helper
def _recover(state: Record, misses: Records) -> bool:
    """Undo the last accepted change if the series is back where it was, since recovery is no second fault."""
    shift, change = state.shift, state.accepted + 0.0
    is_plain = abs(change) > 2 * tuning.CLIP * shift.noise  # Then one reading tells, and otherwise it takes a run.
    away = shift.miss if is_plain else state.offsets[LOCAL + state.slow] - state.offsets[state.slow]
    if state.count > state.accepted_until or shift.held or abs(away + change) >= abs(change) / (2 + is_plain):
        return False
    if not is_plain and not limits.excess(misses[SHIFT]) > tuning.FAR:
        return False
    _move(state, misses, -change)
    state.calendar.base += state.offsets[CURVE]  # It has followed the change in part.
    state.offsets[CURVE] = state.calendar.total = state.calendar.total_miss = state.calendar.count = 0
    limits.forget(misses[HOUR])
    state.accepted_until = state.count + tuning.DOUBT * is_plain  # It may have been just a spike.
    return True


@helper
def _move(state: Record, misses: Records, change: float) -> None:
    """Shift the level, with all that rests on it."""
    state.offsets[LEVEL] += change
    state.centre += change
    state.offsets[CURVE] += change
    state.accepted, state.shift.smooth = change, 0.0
    misses[VALUE].now = misses[HOUR].now = math.nan


@helper
def accept(state: Record, misses: Records, kind: int, change: float) -> None:
    """Take a lasting change for the new normal."""
    if kind == RELATION_SHIFT:
        state.residual += change
        misses[RELATION].now = math.nan
        return
    if kind == SHIFT:
        _move(state, misses, change)
        state.accepted_until = state.count + min(
            state.count // 3, tuning.MEMORY
        )  # A start-up is no normal to return to.
        if state.shift.scatter < tuning.GROSS * state.shift.noise:
            return
        state.noise = state.shift.scatter
    # The noise is on a new scale, so all that was measured counts for little.
    state.accepted_until += tuning.OPENING - state.count
    state.count, state.movement = tuning.OPENING, math.sqrt(state.noise)
    state.shift.ended = state.variance.ended = state.relation.ended = 0
    for which in range(FORECASTS):
        state.errors[which] = state.noise
    for other in range(JOINT):
        limits.forget(misses[other])
