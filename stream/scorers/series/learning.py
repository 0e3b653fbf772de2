"""Learn what changes slowly in a series, and review its forecasts and limits every few dozen readings."""

import math

from oddflow.core.jit import helper
from oddflow.scorers.series import forecasts, limits, tuning
from oddflow.scorers.series.calendar import WEEK_HOURS
from oddflow.scorers.series.layouts import CYCLE, HOUR, LEVEL, RELATION, RELATION_SHIFT, SHIFT, STEP, VALUE, VARIANCE
from oddflow.scorers.series.limits import TINY, clipped
from oddflow.state.records import Record, Records


@helper
def follow_lean(state: Record, mean_shift: float, weight: int) -> None:
    away = state.shift.smooth + (0.0 if state.slow else state.offsets[LEVEL] - state.centre)
    state.lean += (clipped(away / (mean_shift + state.floor), tuning.CLIP) - state.lean) * (weight / tuning.LEAN)


@helper
def learn_slowly(state: Record, misses: Records, arrival: Record, value: float, kept: float, weight: int) -> None:
    """Learn from a reading that stands for `weight` of them. `kept` is the reading, cut short if it is in doubt."""
    gain = max(1 / state.count, weight / tuning.MEMORY)
    quick_gain = max(gain, weight / tuning.STRETCH)
    if not state.shift.held:
        state.centre += clipped(kept - state.centre, 10.0 * max(misses[VALUE].mean, state.error)) * gain
    for kind in range(SHIFT, RELATION):
        hold = state.shift if kind == SHIFT else state.variance if kind == VARIANCE else state.relation
        if not math.isnan(misses[kind].now):
            size = min(abs(hold.miss + 0.0), hold.most + 0.0)
            hold.noise += (size - hold.noise) * weight / min(misses[kind].count + 0, tuning.MEMORY)
    if not math.isnan(misses[VARIANCE].now):
        state.movement += state.variance.miss * quick_gain
    if not math.isnan(misses[RELATION_SHIFT].now):
        state.residual += clipped(state.relation.miss + 0.0, tuning.CLIP * state.relation.noise) * quick_gain
    if not math.isnan(arrival.minute):
        state.calendar.phase += (arrival.minute / 60 - state.calendar.hour - state.calendar.phase) * gain
    state.repeats += ((value == state.last) + TINY - state.repeats) * gain
    if abs(value - state.last) > 1e-17:
        state.resolution = min(state.resolution or math.inf, abs(value - state.last))


@helper
def review(state: Record, misses: Records, rule: Record, kinds: int) -> None:
    was_cycle = state.best == CYCLE
    forecasts.choose(state)
    if was_cycle != (state.best == CYCLE) and not state.variance.held:  # Noise is now measured in another way.
        limits.forget(misses[VARIANCE])
    if state.best == CYCLE and state.error < tuning.OUTDATED * misses[STEP].mean:
        limits.forget(misses[STEP])
    forecasts.dwell(state)
    state.jump *= state.shift.held > 0 or state.count - state.jumped < 2 * tuning.STRETCH
    for kind in range(kinds):
        own, floor, allowance = misses[kind], state.floor + 0.0, rule.allowance[kind]
        if kind in (VALUE, HOUR):
            allowance *= max(state.shift.widening + 0.0, 1.0) ** tuning.VALUE_WANDER
        if kind == HOUR:
            floor = max(floor / max(state.calendar.typical_width, state.floor), tuning.HOUR_FLOOR)
            allowance *= 1 + tuning.FIRST_WEEKS * (1 - state.calendar.weekly_hours / WEEK_HOURS)
        elif SHIFT <= kind <= RELATION_SHIFT:
            hold = state.shift if kind == SHIFT else state.variance if kind == VARIANCE else state.relation
            floor, root = math.sqrt(floor) / 3 if kind == VARIANCE else floor, math.sqrt(tuning.SMOOTHING[kind - SHIFT])
            if not hold.held:
                hold.noise = max(hold.noise + 0.0, floor)
                # Noise alone leaves a mean miss that falls with the root of twice the span, give or take a tenth.
                hold.widening = max(1.27 * root * own.mean / hold.noise, 1.0) ** tuning.WANDER
            floor, allowance = floor / root, allowance * hold.widening
            hold.most = max(2 / min(own.inverse[0] + 0.0, own.inverse[1] + 0.0), 3.0 * hold.noise)
        limits.set_limits(own, kind, floor, allowance, state.repeats > tuning.FLAT)
    state.above, state.below = limits.usual_range(misses[STEP], state.error + 0.0)
