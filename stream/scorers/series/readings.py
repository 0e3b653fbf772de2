"""Prepare raw readings for judging: start each series robustly, turn totals into rates, and notice stuck sensors."""

import math

from oddflow.core.jit import helper
from oddflow.scorers.series.cells import View, offer
from oddflow.state.records import Record, layout

_OPENING = 5
_LARGEST = 1e17  # Squares must fit in float32.
_PRECISION = 2e-6  # Of means that are kept in float32.
_YOUTH = 24
_LEAST_RISES = 8
_LEAST_CHANGES = 12
_SHORTEST_STUCK_RUN = 20
_STUCK_MARGIN = 3.0
_MEMORY = 4096

READINGS = layout(
    origin="f8", last="f8", run="i4", count="f4", rises="f4", falls="f4", opening=("f4", _OPENING),
    resolution="f4", longest_run="f4", repeats="f4", is_total="?",
)  # fmt: skip


@helper
def prepare(cell: Record, state: Record, reading: float) -> bool:
    """Give a cell its value. Return whether the series has just turned out to be a running total, or not to be one."""
    cell.value, cell.is_total = math.nan, state.is_total
    if math.isnan(reading) or (cell.pace == 0 and reading == state.last):  # Missing, or delivered twice.
        return False
    reading = min(max(reading, -_LARGEST), _LARGEST)
    if state.count < _OPENING:
        if cell.learns:
            _open(state, reading)
        return False
    rise = reading - state.last
    restarted = state.is_total and abs(reading) < state.last / 2
    if cell.pace >= 0:
        _step(state, reading, restarted, cell.learns)
        if state.run > state.longest_run and _is_stuck(cell, state):
            return False
    if not state.is_total:
        cell.value = reading - state.origin
        if state.count < _YOUTH and min(state.rises, state.falls) > 1:  # Nothing else is robust yet.
            limit = 30 * (state.opening[_OPENING - 2] - state.opening[1]) or math.inf
            cell.value = min(max(cell.value, -limit), limit)
    elif 0 < cell.pace < math.inf and not restarted:
        cell.value = rise / max(cell.pace, 0.5)
    cell.is_flat = state.repeats > 0.7
    cell.is_sparse = cell.is_flat and state.origin == 0
    cell.resolution = max(state.resolution, _PRECISION * abs(cell.value))
    state.is_total = state.rises >= (20 * state.falls if state.is_total else _LEAST_RISES + 200 * state.falls)
    return bool(state.is_total != cell.is_total)


@helper
def reopen(state: Record) -> None:
    """Take a new origin from the next readings."""
    state.count = state.rises = state.falls = 0.0


@helper
def _step(state: Record, reading: float, restarted: bool, learns: bool) -> None:
    state.count = min(state.count + learns, _MEMORY)
    if reading == state.last:
        state.run = min(state.run + 1, 2**30)
        return
    if learns:
        if state.run or state.repeats:
            # A stuck spell doubles the run that counts as ordinary, while idling at zero becomes ordinary at once.
            run = float(state.run)
            if state.last != 0 and state.rises + state.falls >= _LEAST_CHANGES:
                run = min(run, 2 * _stuck_run(state) / _STUCK_MARGIN)
            state.longest_run = max(state.longest_run * 0.9999, run)
            state.repeats += (run - state.repeats * (run + 1)) / max(state.count, run + 1)
            state.repeats *= state.repeats > 1e-9
        state.resolution = min(state.resolution, max(abs(reading - state.last), 1 / _LARGEST))
        state.rises += reading > state.last
        state.falls += (reading < state.last) & (not restarted)
        if state.rises + state.falls > _MEMORY:
            state.rises, state.falls = state.rises // 2, state.falls // 2
    state.last, state.run = reading, 0


@helper
def _is_stuck(cell: Record, state: Record) -> bool:
    """A run of repeats too long to be chance says nothing about the level or the noise."""
    chance = state.run * -math.log10(state.repeats + 1 / state.count)
    if chance <= 4 or 2 * state.run < _stuck_run(state) or state.rises + state.falls < _LEAST_CHANGES:
        return False
    if state.run < _stuck_run(state) + cell.span or not cell.learns:
        rarity = min(chance, 4 * math.log2(1 + state.run / _stuck_run(state)))
        offer(cell, View.STUCK.value, rarity, math.inf, 0.0, 0.0)
        cell.measure = state.run + 1
    return True


@helper
def _stuck_run(state: Record) -> float:
    return float(max(_SHORTEST_STUCK_RUN, _STUCK_MARGIN * state.longest_run, min(400 * state.repeats, 150)))


@helper
def _open(state: Record, reading: float) -> None:
    """Sort the first values, and take the middle one for the origin."""
    if state.count == 0:
        state.origin = reading
    place, offset = int(state.count), reading - state.origin
    while place and state.opening[place - 1] > offset:
        state.opening[place] = state.opening[place - 1]
        place -= 1
    state.opening[place], state.last = offset, reading
    state.count += 1
    if state.count == _OPENING:
        state.origin += state.opening[_OPENING // 2]
        # Until the series moves, a step of one is taken for its least.
        state.resolution = max(1.0, abs(state.origin) / 100)
