"""Turn any signal into rarities, from a model of its two tails that fits in a few numbers.

A tail is described by nested means: the mean of the values beyond the centre, the mean of those beyond that, and
so on. They need no step size and no sorting, and suit counts and mostly-zero data as well as smooth noise. Past
the second one the tail is taken to be generalised Pareto, the heavier the more values have landed on its shoulder.
The most extreme value so far is the precedent: going past it adds to a rarity, and staying short of it takes away
where far values are common.
"""

import math

import numpy as np

from oddflow.core.jit import helper
from oddflow.scorers.series.cells import FLAGGED, View, offer, undirected
from oddflow.state.records import Record, layout

SAMPLED_ONE_IN = 3

# In records.
_YOUNG = 1000
_YOUTH = 30.0
_MEMORY = 4096
_PRIOR = 12.0
_PRECEDENT_DELAY = 8
# Distances into a tail, in its scales.
_ORDINARY = 2.0
_CLIP = 4.5
_SHOULDER = 5.0
_FAR = 10.0
_GLITCH = 200.0

_SHOULDER_WEIGHT = 4.0
_SHOULDER_PRIOR = 40.0
_RARE_SHARE, _COMMON_SHARE = 0.004, 0.012  # Between these shares of far values, they cease to be flagged.
_FAMILIAR = 3.0  # The most that a common far value scores.
_FEW_SWINGS = 1.5
_WIDE = 0.8  # How much deeper a new record must lie, for each tenfold of columns.
_MARGIN = 0.1  # A precedent is beaten in units of one scale and this share of its own depth.
_PRECEDENT_FADE = 0.06

TAIL = layout(
    means=("f4", 3), ordinary="f4", precedent="f4", next_precedent="f4",
    counts=("i2", 3), shoulder="i2", far="i2", since="u2",
)  # fmt: skip
TAILS = layout(centre="f4", deviation="f4", count="i2", swings="i2", side="i2", high=TAIL, low=TAIL)

TEMPER = layout(
    heaviness="f8",  # The Pareto shape of the tails, given endless Gaussian data.
    depth="f8",  # From this far into a tail, a value that beats the precedent is flagged.
    margin="f8",  # By how much it has to beat it.
    least_records="f8",
    grain="f8",  # The least scale of a tail, as a share of the resolution.
)
TEMPERS = np.zeros(len(View), TEMPER)
TEMPERS[View.VALUE] = (0.03, 7.5, 0.5, 16, 0.5)
TEMPERS[View.STEP] = (0.03, 7, 0.7, 16, 0.5)
TEMPERS[View.RELATION] = (0.05, 10, 1, 16, 0.5)
TEMPERS[View.HOUR] = (0.2, 7.5, 0.3, 16, 0.5)
TEMPERS[View.SWELL] = (0.3, 5.5, 0.1, 64, 0.125)
TEMPERS[View.SHAPE] = (0.25, 13, 1, 256, 0.25)


@helper
def rate(
    cell: Record, view: int, state: Record, temper: Record, signal: float, heading: float, unit: float, grain: float
) -> None:
    """Offer the rarity of a signal, and learn from it. One of the signal is `unit` in the column's own terms.

    A smoothed signal that is `heading` back to the centre says nothing about this reading.
    """
    # Most values are ordinary, and once a thousand are known, a sample of them teaches as much as all.
    is_sampled = cell.is_drawn | (state.count < _YOUNG)
    if is_sampled | (-signal >= state.low.ordinary) | (signal >= state.high.ordinary):
        _rate(cell, view, state, temper, signal, heading, unit, grain * temper.grain, is_sampled)


@helper
def _rate(
    cell: Record, view: int, state: Record, temper: Record,
    signal: float, heading: float, unit: float, grain: float, is_sampled: bool,
) -> None:  # fmt: skip
    if state.count == 0:
        _start(state, signal)
    is_high = signal > state.centre
    tail, sign = (state.high, 1.0) if is_high else (state.low, -1.0)  # The low tail is kept mirrored.
    value = learned = sign * signal
    start = max(tail.means[1], sign * state.centre + max(grain, 1.5 * state.deviation, 1e-30))
    precedent = _precedent(tail, cell.record)
    if value > start and state.count >= temper.least_records:
        scale = max(_tail_scale(state, tail), grain, state.deviation / 2, 1e-30)
        depth = (value - start) / scale
        if depth > _ORDINARY and sign * heading >= 0 and (is_high or view != View.SHAPE.value):
            rarity = _rarity(state, tail, temper, depth, (precedent - start) / scale, cell.discount)
            change = unit * (signal - state.centre)
            low, high = state.low.means[1] - 2 * state.low.means[2], 2 * state.high.means[2] - state.high.means[1]
            change = undirected(cell, change) if view == View.SHAPE.value else change
            offer(cell, view, rarity, change, unit * (low - signal), unit * (high - signal))
        learned = min(value, start + _CLIP * scale)
        value = min(value, max(start + _GLITCH * scale, 2 * tail.next_precedent - start))
        if cell.learns:
            tail.ordinary = min(start + _ORDINARY * scale, tail.next_precedent)
            tail.far = min(tail.far + (depth > _FAR) * (1 + 3 * cell.is_sparse), _MEMORY)
            tail.shoulder = min(tail.shoulder + (_SHOULDER < depth <= _FAR), _MEMORY)
    elif cell.learns:
        tail.ordinary = max(tail.ordinary, min(start, tail.next_precedent))
    if cell.learns:
        if value > tail.next_precedent:
            tail.since = cell.record if tail.precedent == tail.next_precedent else tail.since
            tail.next_precedent = value
        if is_sampled:
            weight = 1 if state.count < _YOUNG else SAMPLED_ONE_IN
            state.swings += (is_high != state.side) * weight
            state.side = is_high
            _learn(state, tail, sign, learned, weight)


@helper
def beyond_all(state: Record, signal: float) -> float:
    """Return how far a signal is above the highest so far, or for a low one, above the lowest."""
    return float(signal - state.high.next_precedent if signal > state.centre else signal + state.low.next_precedent)


@helper
def _start(state: Record, value: float) -> None:
    state.centre = value
    for tail, mirrored in ((state.high, value), (state.low, -value)):
        tail.ordinary = tail.precedent = tail.next_precedent = mirrored
        tail.means[0] = tail.means[1] = tail.means[2] = mirrored


@helper
def _tail_scale(state: Record, tail: Record) -> float:
    """Return the mean excess in the tail. Where few values got that far, the shallower levels stand in."""
    scale = 0.7 * state.deviation
    for depth in range(1, 3):
        excess, count = max(tail.means[depth] - tail.means[depth - 1], 0.0), tail.counts[depth]
        scale = (count * excess + _PRIOR * scale) / (count + _PRIOR)
    return float(scale)


@helper
def _rarity(state: Record, tail: Record, temper: Record, depth: float, precedent: float, discount: float) -> float:
    shape = temper.heaviness + 1 / (state.swings + 1)
    shape += _SHOULDER_WEIGHT * tail.shoulder / (tail.counts[2] + _SHOULDER_PRIOR)
    rarity = math.log10(1 + shape * depth) / shape - discount
    past = (depth - precedent) / (1 + _MARGIN * max(precedent, 0.0))
    if past < temper.margin and rarity > _FAMILIAR:
        common = ((tail.far - 2) / (state.count + 200) - _RARE_SHARE) / (_COMMON_SHARE - _RARE_SHARE)
        rarity = _FAMILIAR + (1 - min(max(common, 0.0), 1.0)) * math.log(1 + 2 * (rarity - _FAMILIAR))
    if past > 0:
        doubt = 1 + _FEW_SWINGS / (state.swings + 1) + _YOUTH / state.count + _WIDE * discount
        novelty = min(depth / temper.depth / doubt, 0.75 + 0.25 * past / temper.margin)
        rarity = max(rarity, FLAGGED * novelty**2 if novelty < 1 else FLAGGED + 2 * math.log(novelty))
    return float(rarity)


@helper
def _precedent(tail: Record, record: int) -> float:
    """A value becomes the precedent a little later, so that it does not excuse the rest of its own episode."""
    if (record - tail.since) & 0xFFFF > _PRECEDENT_DELAY:
        tail.precedent = tail.next_precedent
    return float(tail.precedent)


@helper
def _learn(state: Record, tail: Record, sign: float, value: float, weight: int) -> None:
    """Each mean weighs its n-th value n times, which soon outweighs a poor start."""
    state.count += weight
    below, gain = sign * state.centre, 2 * weight / (state.count + weight)
    state.deviation += (value - below - state.deviation) * gain
    state.centre += sign * (value - below) * gain
    for depth in range(3):
        if value <= below:
            break
        below = tail.means[depth]
        tail.counts[depth] += weight
        tail.means[depth] += (value - below) * 2 * weight / (tail.counts[depth] + weight)
    if state.count >= _MEMORY:
        age(state, 0.75)


@helper
def age(state: Record, share: float) -> None:
    """Let what has been seen count for only this share of what it did."""
    state.count *= share
    state.swings *= share
    for tail in (state.high, state.low):
        tail.ordinary = tail.means[1]
        tail.next_precedent -= _PRECEDENT_FADE * (tail.next_precedent - tail.means[2])
        tail.shoulder, tail.far = tail.shoulder * share + 0.3, tail.far * share
        for depth in range(3):
            tail.counts[depth] *= share
