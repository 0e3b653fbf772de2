"""Turn readings into values to judge: totals into steps, angles into a line, and codes for "no reading" into gaps."""

import math

import numpy as np

from oddflow.core.arrays import Bools, Doubles
from oddflow.core.jit import helper, inlined, kernel
from oddflow.scorers.series import tuning
from oddflow.scorers.series.layouts import CELL, DROP_OUT, NO_READING, Span
from oddflow.state.records import Record, Records, layout

_BLANK = np.zeros(1, CELL)
_FLAGGED_CODE_RUNS = 3
_LARGEST = 1e17  # Squares must fit in float32.
# Degrees and radians come first, and are believed most readily.
_FULL_TURNS = np.array([360, 2 * math.pi, 1, 24, 100, 256, 400, 1024, 3600, 4096, 6400, 36_000, 65_536])
_HIGH_CODES = np.array([999, 999.9, 3276.7, 6553.5, 9999, 32_767, 65_535, 99_999, 999_999, 2**31 - 1, 2**32 - 1])

READINGS = layout(
    last="f8", lowest="f8", highest="f8",
    code="f8",  # The latest reading that looked like one.
    period="f8", turns="i4",  # Of an angle.
    count="i4", rises="f4", falls="f4", step="f4",
    inner="i2",  # Small steps in the middle third of the range.
    jumps="i1",  # By much less than a turn.
    code_runs="i1", in_code="?",
    is_total="?", restarts="?", dropped_out="?",
)  # fmt: skip


@kernel
def prepare(arrivals: Records, readings: Doubles, learns: Bools, states: Records, cells: Records, span: Span) -> None:
    """Fill in (columns, records) cells from readings of that shape."""
    for column in range(span[0], span[1]):
        for row in range(len(arrivals)):
            arrival, cell, reading = arrivals[row], cells[column, row], readings[column, row]
            state = states[arrival.slot * len(cells) + column]
            cells[column, row] = _BLANK[0]
            cell.value = cell.residual = math.nan
            cell.learns, cell.is_total = learns[column, row] & arrival.learns, state.is_total
            cell.lowest, cell.highest = (0.0, math.inf) if state.is_total else (state.lowest, state.highest)
            if math.isnan(reading) or (arrival.pace == 0 and reading == state.last):  # Missing, or delivered twice.
                continue
            reading = min(max(reading, -_LARGEST), _LARGEST)
            if not (state.count and state.lowest <= reading <= state.highest) and _is_code(state, cell, reading):
                continue
            state.in_code = False
            if not state.count:
                state.last = state.lowest = state.highest = reading
            rise = reading - state.last
            if not state.is_total:
                if abs(rise) > 10 * state.step and cell.learns and state.count > 4:
                    _note_jump(state, cell, reading)
                turns = state.turns
                if state.period and abs(rise) > state.period / 2:
                    turns, rise = turns - int(math.copysign(1, rise)), rise - math.copysign(state.period, rise)
                cell.value = reading + turns * state.period
                state.turns = turns if arrival.pace >= 0 else state.turns
            elif reading < state.last / 2:
                if reading == 0 and not state.restarts and not state.dropped_out:
                    cell.kind, cell.excess, cell.expected, state.dropped_out = DROP_OUT, 1.5, state.last, True
                if reading == 0 and not state.restarts:  # It may yet go on from where it was.
                    continue
                state.restarts, rise = True, 0.0
            elif 0 < arrival.pace < math.inf and not state.dropped_out:
                cell.value = rise / max(arrival.pace + 0.0, 0.5)
            if arrival.pace >= 0:
                state.last, state.dropped_out = reading, False
                if cell.learns:
                    _learn(state, cell, reading, rise)


@helper
def _is_code(state: Record, cell: Record, reading: float) -> bool:
    """A code such as -999 lies twice as far out as any real reading. Its first few runs are flagged, once each."""
    is_code = reading <= -99 and reading == math.floor(reading) and reading < 2 * min(state.lowest, 0.0)
    if reading > 2 * max(state.highest, 0.0):
        for code in _HIGH_CODES:
            is_code |= reading == code
    if not is_code or (state.in_code and reading != state.code):  # Real readings have moved there.
        return False
    if not state.in_code and state.code_runs < _FLAGGED_CODE_RUNS and state.count >= tuning.OPENING:
        cell.kind, cell.excess = NO_READING, 3.0
        state.code_runs = state.code_runs * (reading == state.code) + cell.learns
    state.code, state.in_code = reading, True
    return True


@helper
def _note_jump(state: Record, cell: Record, reading: float) -> None:
    """Take a series for an angle if it jumps only by whole turns, less a usual step.

    A jump to zero is more often a failure, so it counts only for a compass that has wandered up to north.
    """
    lowest, highest = min(state.lowest, reading), max(state.highest, reading)
    jump, span, period = abs(reading - state.last), state.highest - state.lowest, state.period
    if not (period or (reading and state.last)):
        period = 360.0 * (lowest >= 0 and highest <= 360 and 360 - jump < 3 * state.step < span / 4)
    elif not period and state.jumps < 3:
        is_smooth = span > 20 * state.step and state.inner > 16
        # A turn of no known size must show twice, since a spike too can span the range.
        period = highest - lowest + state.step if is_smooth and state.jumps and highest - lowest < 1.1 * span else 0.0
        for place in range(len(_FULL_TURNS) if is_smooth else 2):
            turn = _FULL_TURNS[place]
            fits = (lowest >= 0 and highest <= turn) or max(-lowest, highest) <= turn / 2
            period = turn if fits and turn - jump < 6 * state.step else period
    if period and abs(period - jump) < 6 * state.step:
        state.period, state.jumps = period, max(state.jumps - 1, 0)
    elif jump > span / 5 and (state.period or (reading and state.last)):
        state.jumps, state.inner = min(state.jumps + 1, 8), 0
        if state.period and state.jumps == 8:
            state.period, state.turns, cell.starts_over = 0.0, 0, True


@inlined
def _learn(state: Record, cell: Record, reading: float, rise: float) -> None:
    state.count = min(state.count + 1, 256)
    state.step += (min(abs(rise), 10 * state.step if state.step > 1e-20 else math.inf) + 1e-30 - state.step) / min(
        state.count + 0, 64
    )
    span = state.highest - state.lowest
    state.inner += (abs(2 * reading - state.highest - state.lowest) < span / 3 and 20 * abs(rise) < span) & (
        state.inner < 100
    )
    if not state.lowest <= reading <= state.highest:
        state.lowest, state.highest = min(state.lowest, reading), max(state.highest, reading)
        state.inner *= state.highest - state.lowest < 1.2 * span
    state.rises += rise > 0
    state.falls += rise < 0
    if state.rises + state.falls > 4096:
        state.rises, state.falls = state.rises / 2, state.falls / 2
    # Eight rises without a fall make a total, and one fall in twenty unmakes it.
    state.is_total = state.rises >= (20 * state.falls if state.is_total else 8 + 200 * state.falls)
    if state.is_total != cell.is_total:
        cell.value, cell.starts_over = math.nan, True
