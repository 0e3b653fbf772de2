"""Notice that a signal has left its level, and hold on to the old level until it returns or the change is accepted."""

import math

import numpy as np

from oddflow.jit import helper, kernel
from oddflow.series.cells import SHIFT_VIEWS, View
from oddflow.series.memory import Record, Records, layout

_LEAST_RECORDS = 40
_LAG = 16
_CLIP = 3.0
_CONFIRMING_RECORDS = 8
_EPISODE_MEMORY = 3000

SHIFT = layout(
    recent="f4", level="f4", next_reference="f4", reference="f4", accepted="f4", last="f4", scatter="f4", noise="f4",
    variance="f4", next_variance="f4", reference_variance="f4", alarm="f4", lean="f4", peak="f4", episodes="f4",
    held="i4", count="i2", streak="i2",
)  # fmt: skip

PATIENCE = np.array(
    [
        (10, 5.0, 0.6, 0.75, 1.5, 1000, 5.3, 150, 30),
        (10, 5.0, 0.6, 0.75, 1.5, 1000, 5.3, 150, 30),
        (10, 5.0, 0.6, 0.75, 1.5, 1000, 5.3, 150, 30),
        (32, 5.0, 0.6, 0.75, 1.5, 1000, 5.3, 150, 30),
    ],
    layout(
        span="f8", alarm="f8", release="f8", wander="f8", steady="f8", memory="f8", opening="f8", youth="f8", lean="f8"
    ),
)


@kernel
def track_shifts(cells: Records, states: Records, patiences: Records) -> None:
    """Compare the mean of the last few values with the long-run level; a rarity from 4 up is a held shift.

    Single readings are then measured from the level of the moment, so a shift does not blunt the views of those.
    """
    for index in range(len(cells)):
        cell = cells[index]
        for place in range(SHIFT_VIEWS):
            view, state = View.SHIFT.value + place, states[place, cell.series]
            signal = cell.signal[view]
            if view == View.SHIFT.value and not cell.is_total:
                signal = cell.centred
            if math.isnan(signal):
                continue
            if cell.pace >= 0:
                _track(cell, view, signal, state, patiences[place])
            signal -= state.accepted + (state.recent - state.reference if state.held else 0.0)
            if view == View.SHIFT.value:
                cell.signal[View.VALUE.value] = signal
                if cell.pace >= 0 and not state.held:
                    cell.signal[View.LEVEL.value] = state.recent - state.reference
            elif view == View.DAY_SHIFT.value:
                cell.signal[View.HOUR.value] = signal
            elif view == View.RELATION_SHIFT.value:
                cell.signal[View.RELATION.value] = signal


@helper
def _track(cell: Record, view: int, signal: float, state: Record, patience: Record) -> None:
    resolution = math.sqrt(cell.resolution) if view == View.VARIANCE.value else cell.resolution
    value = _follow(state, signal, resolution, patience.span)
    change = state.recent - state.reference
    strength = change / state.alarm if state.alarm else 0.0
    state.lean += (min(max(strength, -1.0), 1.0) - state.lean) / patience.lean
    strength = abs(strength)
    is_routine = cell.routine >> view & 1
    if strength > patience.release if state.held else strength > 1 and not is_routine:
        state.held, state.peak = min(state.held + 1, 2**30), max(state.peak, strength)
        cell.rarity[view] = 4 + (patience.opening - 4) * math.log(1 + strength - patience.release) / math.log(
            2 - patience.release
        )
        cell.signal[view] = state.recent - signal
        cell.usual[view, 0] = state.reference - signal - patience.release * state.alarm
        cell.usual[view, 1] = state.reference - signal + patience.release * state.alarm
        if view == View.VARIANCE.value:
            cell.signal[view], cell.usual[view, 0], cell.usual[view, 1] = state.recent, state.reference, state.reference
        # A level cannot outlast its successor by more than it had lasted itself.
        if cell.learns and (state.held >= cell.span or state.held >= state.count < 500):
            state.accepted += change
            _settle(state, state.recent, state.reference_variance)
        return
    if state.held and cell.learns:
        # Shifts that keep coming and going are how this series behaves.
        growth = max(1.3, state.peak ** min(state.episodes, 2.0))
        _settle(state, state.reference, min(state.reference_variance * growth, 1e35))
        state.episodes += 1
    state.held, state.peak = 0, 0.0
    cell.rarity[view] = 3.9 * abs(state.lean)
    cell.signal[view] = state.recent - signal
    cell.usual[view, 0] = cell.usual[view, 1] = state.reference - signal
    if view == View.VARIANCE.value:
        cell.signal[view], cell.usual[view, 0], cell.usual[view, 1] = state.recent, state.reference, state.reference
    if is_routine and strength > 1:
        state.recent = state.reference + math.copysign(patience.release * state.alarm, change)
    elif cell.learns:
        _learn(state, value, resolution, max(0.1, 1 - strength), patience)


@helper
def _follow(state: Record, value: float, resolution: float, span: float) -> float:
    """Move the recent mean, and return the value as clipped: a spike is no shift, but a run of them is."""
    if state.count == 0:
        state.recent = value
        _settle(state, value, 0.0)
    limit = _CLIP * max(math.sqrt(state.scatter), resolution / 2)
    if state.count > _LAG and abs(value - state.recent) > limit:
        side = 1 if value > state.recent else -1
        state.streak = state.streak + side if state.streak * side > 0 else side
        if abs(state.streak) >= _CONFIRMING_RECORDS:
            state.recent, state.streak = value - side * limit, 0
        else:
            lowest, highest = min(state.recent, state.reference), max(state.recent, state.reference)
            value = min(max(value, lowest - limit), highest + limit)
    else:
        state.streak = 0
    state.recent += (value - state.recent) / min(state.count + 1, span)
    return value


@helper
def _learn(state: Record, value: float, resolution: float, weight: float, patience: Record) -> None:
    state.count += 1
    gain = 1 / min(state.count, patience.memory)
    state.level += (value - state.level) * gain * weight
    stray = (state.recent - (state.reference if state.count > 4 * _LAG else state.level)) ** 2
    if state.count > 200:
        stray = min(stray, _CLIP**2 * max(state.reference_variance, resolution * resolution / 100))
    state.variance += (stray - state.variance) * gain * weight
    state.scatter += ((value - state.level) ** 2 - state.scatter) * gain * weight
    state.noise += (min((value - state.last) ** 2 / 2, 50 * state.scatter) - state.noise) * gain
    state.last = value
    if state.count % _LAG == 0:  # The reference lags, so that the onset of a shift is not yet part of it.
        state.reference, state.next_reference = state.next_reference, state.level
        state.reference_variance, state.next_variance = state.next_variance, state.variance
        state.episodes *= 1 - _LAG / _EPISODE_MEMORY
        state.count = min(state.count, 1024 * _LAG)
        if state.count > _LEAST_RECORDS:
            state.alarm = _alarm_distance(state, resolution, patience)


@helper
def _alarm_distance(state: Record, resolution: float, patience: Record) -> float:
    """A signal whose mean strays further than its noise explains is a wanderer, and gets more room still."""
    span = patience.span
    from_noise = max(state.noise / (2 * span - 1), resolution * resolution / (6.4 * span), 1e-36)
    variance = max(state.reference_variance, from_noise)
    wander = max(1.0, variance / from_noise / patience.steady)
    uncertainty = 1 + 100 / state.count + (patience.youth / state.count) ** 3
    return float(patience.alarm * math.sqrt(variance * uncertainty * wander**patience.wander))


@helper
def _settle(state: Record, level: float, variance: float) -> None:
    state.level = state.next_reference = state.reference = level
    state.variance = state.next_variance = state.reference_variance = variance
    state.last, state.held, state.peak = state.recent, 0, 0.0


def start_again(states: Records) -> None:
    states["recent"] = states["reference"]
    for name in ("lean", "held", "peak", "streak"):
        states[name] = 0
