"""Prepare raw readings for judging: start each series robustly, recognise running totals, and notice stuck sensors."""

import math

from oddflow.arrays import Doubles
from oddflow.jit import helper, kernel
from oddflow.series.cells import View
from oddflow.series.memory import Record, Records, layout

_OPENING = 5
_LARGEST = 1e17  # Squares must fit in float32.
_LEAST_RISES = 8
_LEAST_CHANGES = 12
_SHORTEST_STUCK_RUN = 20
_STUCK_MARGIN = 3.0
_MEMORY = 4096

READINGS = layout(
    origin="f8", last="f8", carried="f8", run="i4", count="f4", rises="f4", falls="f4",
    opening=("f4", _OPENING), resolution="f4", longest_run="f4", repeats="f4",
)  # fmt: skip


@kernel
def lay_out(values: Doubles, arrivals: Records, cells: Records) -> None:
    """Fill the cells, record by record, from (columns, records) values."""
    width = len(values)
    for row in range(len(arrivals)):
        arrival = arrivals[row]
        for column in range(width):
            cell = cells[row * width + column]
            cell.value, cell.series, cell.time = values[column, row], arrival.slot * width + column, arrival.time
            cell.pace, cell.span, cell.learns = arrival.pace, arrival.span, arrival.learns


@kernel
def prepare(cells: Records, states: Records) -> None:
    """Start each cell: its value less the series' origin, the smallest step seen so far, and whether it is stuck."""
    for index in range(len(cells)):
        cell = cells[index]
        state = states[cell.series]
        cell.centred, cell.routine = math.nan, 0
        for view in range(len(cell.signal)):
            cell.signal[view], cell.rarity[view] = math.nan, 0.0
        if math.isnan(cell.value) or (cell.pace == 0 and cell.value == state.last):  # Missing, or delivered twice.
            continue
        value = min(max(cell.value, -_LARGEST), _LARGEST)
        if state.count < _OPENING:
            if cell.learns:
                _open(state, value)
            continue
        if cell.pace >= 0:
            _step(state, value, cell.learns)
        cell.resolution, cell.is_total = state.resolution, _is_total(state)

        # A repeat too unlikely to be chance says nothing about the level or the noise.
        if state.run > state.longest_run and state.rises + state.falls >= _LEAST_CHANGES:
            chance = state.run * -math.log10(state.repeats + 1 / state.count)
            if chance > 4:
                if state.run < _stuck_run(state) + cell.span or not cell.learns:
                    cell.rarity[View.STUCK.value] = min(chance, 4 * math.log2(1 + state.run / _stuck_run(state)))
                    cell.signal[View.STUCK.value] = state.run + 1
                continue
        cell.centred = value + (state.carried if cell.is_total else 0.0) - state.origin
        if state.count < 30 and min(state.rises, state.falls) > 1:  # Nothing else is robust yet.
            limit = 20 * (state.opening[_OPENING - 2] - state.opening[1]) or math.inf
            cell.centred = min(max(cell.centred, -limit), limit)


@helper
def _step(state: Record, value: float, learns: bool) -> None:
    state.count = min(state.count + learns, _MEMORY)
    if value == state.last:
        state.run = min(state.run + 1, 2**30)
        return
    restarted = _is_total(state) and state.falls == 0 and 0 <= value < state.last / 2
    if restarted:
        state.carried += state.last
    if learns:
        # A stuck spell doubles the run that counts as ordinary, while idling at zero becomes ordinary at once.
        run = float(state.run)
        if state.last != 0 and state.rises + state.falls >= _LEAST_CHANGES:
            run = min(run, 2 * _stuck_run(state) / _STUCK_MARGIN)
        state.longest_run = max(state.longest_run * 0.9999, run)
        state.repeats += (run - state.repeats * (run + 1)) / max(state.count, run + 1)
        state.resolution = min(state.resolution, max(abs(value - state.last), 1 / _LARGEST))
        state.rises += value > state.last
        state.falls += value < state.last and not restarted
        if state.rises + state.falls > _MEMORY:
            state.rises, state.falls = state.rises // 2, state.falls // 2
    state.last, state.run = value, 0


@helper
def _is_total(state: Record) -> bool:
    return bool(state.rises >= _LEAST_RISES + 100 * state.falls)


@helper
def _stuck_run(state: Record) -> float:
    return float(max(_SHORTEST_STUCK_RUN, _STUCK_MARGIN * state.longest_run))


@helper
def _open(state: Record, value: float) -> None:
    """Sort the first values, and take the middle one for the origin."""
    if state.count == 0:
        state.origin = value
    place, offset = int(state.count), value - state.origin
    while place and state.opening[place - 1] > offset:
        state.opening[place] = state.opening[place - 1]
        place -= 1
    state.opening[place], state.last = offset, value
    state.count += 1
    if state.count == _OPENING:
        state.origin += state.opening[_OPENING // 2]
        # Until the series moves, a step of one is taken for its least.
        state.resolution = max(1.0, abs(state.origin) / 100)


def start_again(states: Records) -> None:
    states["run"], states["last"] = 0, math.nan
