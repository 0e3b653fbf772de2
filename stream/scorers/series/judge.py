"""The kernel that takes each reading through its forecasts and limits. Most readings need no more than this file.

Numba compiles each helper again for every mix of types, so `+ 0.0` widens a float32 argument.
"""

import math
from typing import Any

import numpy as np

from oddflow.core.jit import inlined, kernel
from oddflow.scorers.series import calendar, forecasts, holds, learning, limits, tuning, verdicts
from oddflow.scorers.series.layouts import (
    CYCLE,
    HISTORY,
    HOUR,
    JOINT,
    LOCAL,
    MISSES,
    RELATION,
    RELATION_SHIFT,
    SERIES,
    SHIFT,
    STEP,
    VALUE,
    VARIANCE,
    Span,
)
from oddflow.state.records import Record, Records

_BLANK_SERIES, _BLANK_MISSES = np.zeros(1, SERIES), np.zeros(1, MISSES)
_MATURE = 1024  # From here on, a quarter of the readings teach as much as all of them.


@kernel
def judge(arrivals: Records, cells: Records, rules: Records, memories: tuple[Records, ...], span: Span) -> None:
    """Fill in the verdicts of (columns, records) cells, and learn from them."""
    states, all_misses, days, weeks, habits, searches = memories
    for column in range(span[0], span[1]):
        rule, column_cells = rules[column], cells[column]
        for row in range(len(arrivals)):
            arrival, cell = arrivals[row], column_cells[row]
            series: Any = np.uint64(arrival.slot * len(rules) + column)  # Unsigned, to spare each index a check.
            state, misses, value, cycle = states[series], all_misses[series], cell.value, 0.0
            if cell.starts_over:
                states[series] = _BLANK_SERIES[0]
                for kind in range(JOINT):
                    misses[kind] = _BLANK_MISSES[0]
                calendar.forget(days[:, series], weeks[:, series])
            if state.count < tuning.OPENING:
                cell.expected = cell.expected if cell.excess else math.nan
                if cell.learns and not math.isnan(value):
                    forecasts.open_series(state, value)
                continue

            times = state.calendar
            curve, is_timed = times.base, not math.isnan(arrival.minute) and arrival.pace >= 0
            if is_timed:
                if not 0 <= arrival.minute - 60.0 * times.hour < 60:
                    hour = math.floor(arrival.minute / 60)
                    if calendar.turn_hour(times, hour, days[:, series], weeks[:, series], state.floor + 0.0):
                        misses[HOUR] = _BLANK_MISSES[0]  # Weekends were misses until now.
                along = arrival.minute * (1 / 60) - times.hour - times.phase
                curve = times.base + times.near[1] + abs(along) * (times.near[2 * (along > 0)] - times.near[1])
            if series < len(searches):
                search = searches[series]
                cycle = search.history[np.uint64(search.place + HISTORY - search.lag - 1)]
                if search.stale and not math.isnan(value):  # The last cycle is another stream's, so none is expected.
                    search.stale -= 1
                    if state.best == CYCLE:
                        cycle, cell.learns = value - state.offsets[CYCLE], False
            if cell.excess:  # It is no reading, and has its verdict.
                continue
            expected = state.offsets[state.best] + (curve if state.best & 1 else cycle if state.best == CYCLE else 0.0)
            unit = 1 + tuning.LOCAL_SHARE * (max(state.noise, state.floor) / state.error - 1)
            if arrival.pace > 1.5 and state.best >= LOCAL:  # What follows its last value strays with time.
                unit *= math.sqrt(min(arrival.pace + 0.0, 1e4))
            cell.expected, cell.above, cell.below = expected, unit * state.above, unit * state.below
            if math.isnan(value) or ((value == state.last or state.run) and verdicts.is_stuck(state, cell, arrival)):
                continue

            miss, noise, pull = value - expected, unit * state.error, 1.0
            size = min(abs(miss), tuning.CLIP * noise)
            kinds = RELATION_SHIFT if math.isnan(cell.residual) else JOINT
            misses[STEP].now = miss / unit
            worst = _measure(state, misses, cell, arrival, curve, size, kinds)
            cell.kind, cell.miss = STEP, limits.excess(misses[STEP])
            cell.excess, cell.lean = worst * worst, state.lean
            if (
                worst > 0.6 or state.shift.held | state.variance.held | state.relation.held or state.is_fresh
                or abs(miss) > tuning.FAR_NOISE * noise or arrival.minute >= state.next_habit
                or not 0 <= arrival.pace <= tuning.GAP
            ):  # fmt: skip
                curve -= times.base  # Which a recovery moves.
                pull = verdicts.weigh(state, misses, habits[:, series], cell, arrival, rule, unit)
                curve += times.base
                if arrival.pace < 0:
                    continue
            else:
                state.doubt = 0

            state.count += 1 if state.count < 2**30 else -31
            weight = 1 if state.count < _MATURE else 4 * limits.is_sampled(state.count + 0)
            kept = value if pull else expected + math.copysign(size, miss)
            forecasts.update(state, value, curve, cycle, pull, weight, cell.learns)
            if series < len(searches):
                if pull > 1 and state.best == CYCLE:  # The forecast has jumped. The next cycle must not add that again.
                    searches[series].origin += miss
                forecasts.search_cycle(searches[series], kept, cell.learns)
            state.recent += (kept - state.recent) * (tuning.RECENT if pull <= 1 else 0.0)
            state.noise += (size + limits.TINY - state.noise) * (1 / tuning.NOISE_MEMORY)
            if weight:
                learning.follow_lean(state, misses[SHIFT].mean + 0.0, weight)
            if cell.learns:
                for kind in range(kinds):
                    limits.learn(misses[kind], weight)
                is_fault = state.shift.held and abs(value - curve) > tuning.FAR_NOISE * times.width > 0
                if is_timed and not is_fault:
                    hourly = value if arrival.step > 10 else kept  # A few readings are all that their hour has.
                    times.count, times.total = times.count + 1, times.total + hourly
                    times.total_miss += abs(hourly - curve)
                if weight:
                    learning.learn_slowly(state, misses, arrival, value, kept, weight)
                if state.count & (3 if state.count < 64 else 15 if state.count < _MATURE else 31) == 0:
                    learning.review(state, misses, rule, kinds)
            state.last = value


@inlined
def _measure(
    state: Record, misses: Records, cell: Record, arrival: Record, curve: float, size: float, kinds: int
) -> float:
    """Note the misses other than the step, whose `size` is given. Return the largest share of a limit of all."""
    value, times, is_stale = cell.value, state.calendar, state.best == CYCLE and size < 1e-6 * state.error
    misses[VALUE].now, misses[RELATION].now = value - state.centre, cell.residual - state.residual
    misses[HOUR].now = misses[SHIFT].now = misses[VARIANCE].now = misses[RELATION_SHIFT].now = math.nan
    if arrival.pace >= 0:
        is_curved = (
            state.slow if state.repeats > tuning.FLAT else times.typical_width < tuning.CURVED * misses[VALUE].mean
        )
        if is_curved and times.width > 0 and not math.isnan(arrival.minute):
            misses[HOUR].now = (value - curve) / times.width
        level = state.offsets[state.slow] + curve * state.slow
        misses[SHIFT].now = holds.smooth(state.shift, value - level, tuning.SMOOTHING[0])
        is_stale |= state.shift.held > 0 and not cell.learns  # No forecast follows that change, so all of them miss.
        if state.repeats < tuning.FLAT and state.run < 5 and not is_stale:
            # The root of a miss is close to Gaussian. A forecast that lags misses without any noise.
            movement = math.sqrt(size if state.best == CYCLE else min(size, 2 * abs(value - state.last)))
            misses[VARIANCE].now = holds.smooth(state.variance, movement - state.movement, tuning.SMOOTHING[1])
        if kinds == JOINT:
            misses[RELATION_SHIFT].now = holds.smooth(state.relation, misses[RELATION].now + 0.0, tuning.SMOOTHING[2])
    worst = 0.0
    for kind in range(kinds):
        excess = limits.excess(misses[kind])
        worst = excess if excess > worst else worst  # Which passes over NaN.
    return worst
