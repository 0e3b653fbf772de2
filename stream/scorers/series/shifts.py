"""Notice that a signal has left its level, and hold on to the old level until it returns or the change is accepted."""

import math

import numpy as np

from oddflow.core.jit import helper
from oddflow.scorers.series.cells import FLAGGED, View
from oddflow.state.records import Record, Records, layout

# In records.
_LEAST_RECORDS = 40
_LAG = 16
_CONFIRMING_RECORDS = 8
_MEMORY = 1500.0
_LEAN_SPAN = 60.0
_YOUTH = 130.0  # A signal younger than this has shown little of how far it strays.
_LASTING = 40
_MATURE = 480
_LANDING = 20  # By then the recent mean has caught up with a step.
_UNCERTAINTY = 100.0
# In standard deviations, or their squares.
_CLIP = 3.0
_COVERED = 4.5
_NOISE_CLIP = 30.0
_SWAY = 4.0
_STEADY = 1.5  # The recent mean may vary this much more than noise explains before it counts as wandering.
_GROWTH = 1.5
_RELEASE = 0.6  # The share of the alarm distance within which a shift is over.
_ONWARD = 1.45
_OPENING = 5.3  # The rarity at the alarm distance.

SHIFT = layout(
    recent="f4",  # The mean of the last few values.
    level="f4", next_reference="f4", reference="f4",  # The level that follows drift, now and as it lately was.
    variance="f4", next_variance="f4", reference_variance="f4",  # Of the recent mean about the reference.
    home="f4", scatter="f4", noise="f4", last="f4",  # The long-run mean and variance, and the variance of one step.
    alarm="f4", lean="f4", peak="f4", episodes="f4", held_mean="f4", held="i4", count="i2", streak="i2",
)  # fmt: skip

PATIENCE = layout(
    span="f8",  # Of the recent mean, in records.
    follow="f8",  # Of the level.
    alarm="f8",  # In standard deviations of the recent mean.
    wander="f8",  # The power to which wandering widens that.
    lean="f8",  # The rarity, short of a flag, for leaning all the way to the alarm distance.
)
PATIENCES = np.zeros(len(View), PATIENCE)
PATIENCES[View.SHIFT] = (10, 130, 5.5, 0.5, 4)
PATIENCES[View.DAY_SHIFT] = (10, 1000, 6.5, 0.6, 4)
PATIENCES[View.RELATION_SHIFT] = (10, 200, 7.5, 0.75, 2)
PATIENCES[View.VARIANCE] = (32, 400, 6.5, 0.75, 2)


@helper
def track(cell: Record, state: Record, patience: Record, signal: float, resolution: float) -> float:
    """Follow a signal and return a rarity, which is that of a flag just while a shift is held."""
    value = _follow(state, signal, resolution, patience.span)
    inverse = 1 / state.alarm if state.alarm else 0.0
    strength = abs(state.recent - state.reference) * inverse
    state.lean += (min(max((state.recent - state.home) * inverse, -1.0), 1.0) - state.lean) / _LEAN_SPAN
    has_landed = state.held > _LANDING and state.count < _MATURE and cell.learns
    if has_landed and strength > _ONWARD * state.peak:
        # A young signal that keeps moving on is showing its first swing.
        _settle(state, state.recent, (state.recent - state.reference) ** 2)
        state.alarm, strength = state.alarm * strength * patience.alarm, 0.0
    if strength > (_RELEASE if state.held else 1.0):
        state.held, state.peak = min(state.held + 1, 2**30), state.peak if has_landed else max(state.peak, strength)
        return FLAGGED + (_OPENING - FLAGGED) * math.log(1 + strength - _RELEASE) / math.log(2 - _RELEASE)
    if state.held and cell.learns:
        # Shifts that keep coming and going are how this series behaves.
        growth = max(_GROWTH, state.peak ** min(state.episodes, 2.0))
        _settle(state, state.reference, min(state.reference_variance * growth, 1e35))
        state.alarm *= math.sqrt(growth)
        state.episodes += 1
    state.held = 0
    if cell.learns:
        # Clipped only loosely, or a signal that is mostly flat would have no noise at all.
        most = _NOISE_CLIP * max(state.noise, resolution * resolution) if state.count > _LAG else math.inf
        state.noise += (min((signal - state.last) ** 2 / 2, most) - state.noise) / min(state.count + 1, _MEMORY)
        state.last = signal
        _learn(cell, state, value, resolution, max(0.1, 1 - strength), patience)
    return float(min(patience.lean * abs(state.lean), 3.9 * (0.7 + 0.3 * abs(state.lean))))


@helper
def is_accepted(cell: Record, state: Record, change: float, age: int) -> bool:
    """Note the size of a held shift, and return whether it has lasted long enough to be normal."""
    state.held_mean += (change - state.held_mean) / min(state.held, cell.span / 3 + 1)
    # A level cannot outlast its successor by more than it had lasted itself.
    return bool(cell.learns and state.held >= min(cell.span, age))


@helper
def move(state: Record, level: float) -> None:
    """Take a new level for the normal one."""
    state.home = state.recent = level
    state.lean = 0.0
    _settle(state, level, state.reference_variance)


@helper
def heed_jump(state: Record) -> None:
    """A wanderer gets no more room than all that it has covered, if it left at one bound."""
    if state.count > _YOUTH and state.episodes < 0.5:
        state.alarm = min(
            state.alarm, _COVERED * math.sqrt(max(state.scatter, state.noise, state.reference_variance)) or math.inf
        )


@helper
def is_beyond_doubt(state: Record) -> bool:
    return bool(state.held >= (_LASTING if state.peak > 2 else 4 * _LASTING))


@helper
def tolerance(state: Record) -> float:
    return float(_RELEASE * state.alarm)


@helper
def _follow(state: Record, value: float, resolution: float, span: float) -> float:
    """Move the recent mean, and return the value as clipped: a spike is no shift, but a run of them is."""
    if state.count == 0:
        state.reference_variance = state.alarm = 0.0
        move(state, value)
    limit_square = _CLIP**2 * max(state.noise + _SWAY * state.variance, resolution * resolution / 4)
    if (value - state.recent) ** 2 > limit_square and state.count > _LAG:
        side, limit = 1 if value > state.recent else -1, math.sqrt(limit_square)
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
def _learn(cell: Record, state: Record, value: float, resolution: float, weight: float, patience: Record) -> None:
    state.count += 1
    gain = 1 / min(state.count, _MEMORY)
    state.level += (value - state.level) * max(gain, 1 / patience.follow) * weight
    stray = (state.recent - (state.reference if state.count > 4 * _LAG else state.level)) ** 2
    if state.count > 200:
        stray = min(stray, _CLIP**2 * max(state.reference_variance, resolution * resolution / 100))
    state.variance += (stray - state.variance) * gain * weight
    state.home += (value - state.home) * gain * weight
    state.scatter += ((value - state.home) ** 2 - state.scatter) * gain
    if state.count % _LAG == 0:  # The reference lags, so that the onset of a shift is not yet part of it.
        state.reference, state.next_reference = state.next_reference, state.level
        state.reference_variance, state.next_variance = state.next_variance, state.variance
        state.episodes *= 1 - _LAG / _MEMORY
        state.count = min(state.count, 1024 * _LAG)
        if state.count > _LEAST_RECORDS:
            state.alarm = _alarm_distance(state, resolution, patience, cell.discount)


@helper
def _alarm_distance(state: Record, resolution: float, patience: Record, discount: float) -> float:
    """A signal whose mean strays further than its noise explains is a wanderer, and gets more room still."""
    span = patience.span
    from_noise = max(state.noise / (2 * span - 1), resolution * resolution / (6.4 * span), 1e-36)
    variance = max(state.reference_variance, from_noise)
    wander = max(1.0, variance / from_noise / _STEADY)
    uncertainty = 1 + _UNCERTAINTY / state.count + (_YOUTH / state.count) ** 3
    deviations = patience.alarm**2 + 2 * math.log(10) * discount
    return math.sqrt(deviations * uncertainty * variance * wander**patience.wander)


@helper
def _settle(state: Record, level: float, variance: float) -> None:
    state.level = state.next_reference = state.reference = level
    state.variance = state.next_variance = state.reference_variance = variance
    state.last, state.held, state.peak = state.recent, 0, 0.0


def freeze(states: Records) -> None:
    """A level that no longer follows drift has to allow for all that the signal has covered."""
    states["recent"] = states["reference"] = states["home"]
    covered = _COVERED * np.sqrt(np.maximum(states["scatter"] - states["noise"], 0))
    states["alarm"] = np.where(states["alarm"] > 0, np.maximum(states["alarm"], covered), 0)
    for name in ("lean", "held", "peak", "streak"):
        states[name] = 0
