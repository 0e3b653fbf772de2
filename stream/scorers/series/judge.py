"""The kernel that takes each reading through its forecasts and limits. Most readings need no more than this file."""

import math
from typing import Any

import numpy as np

from oddflow.core.jit import helper, lean_kernel
from oddflow.scorers.series import calendar, forecasts, holds, limits, tuning, verdicts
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
)
from oddflow.state.records import Record, Records

_BLANK_SERIES, _BLANK_MISSES = np.zeros(1, SERIES), np.zeros(1, MISSES)


@lean_kernel
def judge(arrivals: Records, cells: Records, rules: Records, memories: tuple[Records, ...]) -> None:
    """Fill in the verdicts of (columns, records) cells, and learn from them."""
    states, all_misses, days, weeks, habits, searches = memories
    for column in range(len(rules)):
        rule, column_cells = rules[column], cells[column]
        for row in range(len(arrivals)):
            arrival, cell = arrivals[row], column_cells[row]
            series: Any = np.uint64(arrival.slot * len(rules) + column)  # Unsigned, to spare each index a check.
            state, value, cycle = states[series], cell.value, 0.0
            if cell.starts_over:
                _start_over(states, all_misses[series], days[:, series], weeks[:, series], series)
            if state.count < tuning.OPENING:
                cell.expected = cell.expected if cell.excess else math.nan
                if cell.learns and not math.isnan(value):
                    forecasts.open_series(state, value)
                continue
            misses, times = all_misses[series], state.calendar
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
            expected = state.offsets[state.best] + (curve if state.best & 1 else cycle if state.best == CYCLE else 0.0)
            unit = 1 + tuning.LOCAL_SHARE * (max(state.noise, state.floor) / state.error - 1)
            if (
                arrival.pace > 1.5 and state.best >= LOCAL
            ):  # What follows its last value strays further in a longer time.
                unit *= math.sqrt(min(arrival.pace, 1e4))
            if cell.excess:
                continue
            cell.expected, cell.above, cell.below = expected, unit * state.above, unit * state.below
            if math.isnan(value) or ((value == state.last or state.run) and verdicts.is_stuck(state, cell, arrival)):
                continue

            miss, noise, pull = value - expected, unit * state.error, 1.0
            size = min(abs(miss), tuning.CLIP * noise)
            misses[VALUE].now, misses[STEP].now = value - state.centre, miss / unit
            misses[HOUR].now = (
                (value - curve) / times.width
                if is_timed and times.width > 0 and times.typical_width < tuning.CURVED * misses[VALUE].mean
                else math.nan
            )
            misses[SHIFT].now = misses[VARIANCE].now = misses[RELATION_SHIFT].now = math.nan
            misses[RELATION].now = cell.residual - state.residual
            kinds = RELATION_SHIFT if math.isnan(cell.residual) else JOINT
            if arrival.pace >= 0:
                level = state.offsets[state.slow] + curve * state.slow
                misses[SHIFT].now = holds.smooth(state.shift, value - level, tuning.SMOOTHING[0])
                if state.repeats < tuning.FLAT and state.run < 5:  # The root of a miss is close to Gaussian.
                    misses[VARIANCE].now = holds.smooth(
                        state.variance, math.sqrt(min(size, tuning.MOVE * abs(value - state.last))) - state.movement, tuning.SMOOTHING[1]
                    )
                if kinds == JOINT:
                    misses[RELATION_SHIFT].now = holds.smooth(
                        state.relation, np.float64(misses[RELATION].now), tuning.SMOOTHING[2]
                    )
            worst = 0.0
            for kind in range(kinds):
                excess = limits.excess(misses[kind])
                worst = excess if excess > worst else worst
            cell.kind, cell.miss = STEP, limits.excess(misses[STEP])
            cell.excess, cell.lean = worst * worst, state.lean
            is_held = state.shift.held | state.variance.held | state.relation.held
            if (
                worst > 0.6 or is_held or abs(miss) > tuning.FAR_NOISE * noise or arrival.minute >= state.next_habit
                or state.is_fresh or not 0 <= arrival.pace <= tuning.GAP
            ):  # fmt: skip
                pull = verdicts.weigh(state, misses, habits[:, series], cell, arrival, rule, curve, unit)
                if arrival.pace < 0:
                    continue
            else:
                state.doubt = 0

            # Once a series is well known, a sample of its readings that keeps in step with no cycle teaches as much.
            state.count += 1 if state.count < 2**30 else -31
            weight = 1 if state.count < tuning.MATURE else 4 * ((state.count * 0x9E37) & 0xFFFF < 0x4000)
            kept = value if pull else expected + math.copysign(size, miss)
            forecasts.update(state, value, curve, cycle, pull, weight, cell.learns)
            if series < len(searches):
                forecasts.search_cycle(searches[series], (value if pull else expected) - times.base)
            state.recent += (kept - state.recent) * (tuning.RECENT if pull <= 1 else 0.0)
            state.noise += (size + 1e-30 - state.noise) * (1 / tuning.NOISE_MEMORY)
            if weight:
                away = state.shift.smooth + state.offsets[state.slow] - (state.centre if not state.slow else 0.0)
                state.lean += (min(max(away * misses[SHIFT].inverse[np.int64(away < 0)], -1.0), 1.0) - state.lean) * (
                    weight / tuning.LEAN
                )
            if cell.learns:
                for kind in range(kinds):
                    limits.learn(misses[kind], weight)
                if is_timed:
                    hourly = value if arrival.step > 10 else kept
                    times.count, times.total = times.count + 1, times.total + hourly
                    times.total_miss += abs(hourly - curve)
                if weight:
                    _learn_slowly(state, misses, arrival, value, kept, weight)
                if state.count & (3 if state.count < 64 else 15 if state.count < tuning.MATURE else 31) == 0:
                    _set_limits(state, misses, rule, kinds)
            state.last = value


@helper
def _start_over(states: Records, misses: Records, days: Records, weeks: Records, series: int) -> None:
    states[series] = _BLANK_SERIES[0]
    for kind in range(JOINT):
        misses[kind] = _BLANK_MISSES[0]
    for hour in range(len(weeks)):
        if weeks[hour].mean:  # Memory that was never written to takes no room.
            weeks[hour].mean = days[hour % len(days)].visits = days[hour % len(days)].mean = 0


@helper
def _learn_slowly(state: Record, misses: Records, arrival: Record, value: float, kept: float, weight: int) -> None:
    gain = max(1 / state.count, weight / tuning.MEMORY)
    if not state.shift.held:
        most = 10 * max(misses[VALUE].mean, state.error)
        state.centre += min(max(kept - state.centre, -most), most) * gain
    for kind in range(SHIFT, RELATION):
        hold = state.shift if kind == SHIFT else state.variance if kind == VARIANCE else state.relation
        if not math.isnan(misses[kind].now):
            hold.noise += (
                (min(abs(hold.miss), hold.most) - hold.noise) * weight / min(misses[kind].count, tuning.MEMORY)
            )
    if not math.isnan(misses[VARIANCE].now):
        state.movement += state.variance.miss * max(gain, weight / 400)
    if not math.isnan(misses[RELATION_SHIFT].now):
        most = tuning.CLIP * state.relation.noise
        state.residual += min(max(state.relation.miss + 0.0, -most), most) * max(gain, weight / 400)
    if not math.isnan(arrival.minute):
        state.calendar.phase += (arrival.minute / 60 - state.calendar.hour - state.calendar.phase) * gain
    state.repeats += ((value == state.last) + 1e-30 - state.repeats) * gain
    if abs(value - state.last) > 1e-17:
        state.resolution = min(state.resolution or math.inf, abs(value - state.last))


@helper
def _set_limits(state: Record, misses: Records, rule: Record, kinds: int) -> None:
    forecasts.choose(state)
    state.jump *= state.shift.held > 0 or state.count - state.jumped < 1000
    forecasts.dwell(state, state.error + 0.0)
    for kind in range(kinds):
        floor, allowance = state.floor + 0.0, rule.allowance[kind]
        if kind < SHIFT and kind != STEP:
            allowance *= max(state.shift.widening + 0.0, 1.0) ** tuning.VALUE_WANDER
        if kind == HOUR:
            floor /= max(state.calendar.typical_width, state.floor)
        elif SHIFT <= kind <= RELATION_SHIFT:
            hold = state.shift if kind == SHIFT else state.variance if kind == VARIANCE else state.relation
            root = math.sqrt(tuning.SMOOTHING[kind - SHIFT])
            if not hold.held:
                hold.noise = max(hold.noise + 0.0, 0.35 * math.sqrt(floor) if kind == VARIANCE else floor)
                # Noise alone leaves a mean miss that falls with the root of the span.
                hold.widening = max(misses[kind].mean * root * 1.4 / tuning.WHITE / hold.noise, 1.0) ** tuning.WANDER
            floor, allowance = (
                (0.35 * math.sqrt(floor) if kind == VARIANCE else floor) / root,
                allowance * hold.widening,
            )
            hold.most = max(tuning.SHIFT_CLIP / min(misses[kind].inverse[0], misses[kind].inverse[1]), 3.0 * hold.noise)
        limits.set_limits(misses[kind], kind, floor, allowance, state.repeats > tuning.FLAT)
    state.above = max(min(misses[STEP].usual[0] + 0.0, 0.8 / misses[STEP].inverse[0]), 2.5 * state.error)
    state.below = max(min(misses[STEP].usual[1] + 0.0, 0.8 / misses[STEP].inverse[1]), 2.5 * state.error)
