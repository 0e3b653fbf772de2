"""Turn any signal into rarities, from a model of its two tails that fits in a few numbers.

A tail is described by nested means: the mean of the values beyond the centre, the mean of those beyond that, and
so on. They need no step size and no sorting, and suit counts and mostly-zero data as well as smooth noise. Past
the second one the tail is taken to be generalised Pareto, the heavier the more values have landed on its shoulder.
The most extreme value so far is the precedent: going past it adds to a rarity, and staying short of it takes away
where far values are common.
"""

import math

import numpy as np

from oddflow.jit import helper
from oddflow.series.cells import FLAGGED, View, offer, undirected
from oddflow.series.memory import Record, layout

_MEMORY = 4096
_PRIOR = 12.0
# Distances into a tail, in its scales.
_SHOULDER = 5.0
_FAR = 10.0
_CLIP = 6.0
_SHOULDER_WEIGHT = 4.0
_SHOULDER_PRIOR = 40.0
_RARE_SHARE = 0.004
_COMMON_SHARE = 0.012
_SWINGS = 1.0
_DOUBT = 1.5
_YOUTH = 30.0
_WIDE = 0.8
_GLITCH = 200.0
_PRECEDENT_DELAY = 8
_PRECEDENT_FADE = 0.03
_MARGIN = 0.1
_FAMILIAR = 3.0

TAIL = layout(
    means=("f4", 3), precedent="f4", next_precedent="f4", counts=("i2", 3), shoulder="i2", far="i2", wait="i2",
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
    if state.count == 0:
        _start(state, signal)
    is_high = signal > state.centre
    tail, sign = (state.high, 1.0) if is_high else (state.low, -1.0)  # The low tail is kept mirrored.
    value, centre = sign * signal, sign * state.centre
    learned = value
    grain *= temper.grain
    start = max(tail.means[1], centre + max(grain, 1.5 * state.deviation, 1e-30))
    if value > start and state.count >= temper.least_records:
        scale = max(_tail_scale(state, tail), grain, state.deviation / 2, 1e-30)
        depth = (value - start) / scale
        rarity = _rarity(state, tail, temper, depth, (tail.precedent - start) / scale, cell.discount)
        if rarity > 0 and sign * heading >= 0 and (is_high or view != View.SHAPE.value):
            change = unit * (signal - state.centre)
            low, high = state.low.means[1] - 2 * state.low.means[2], 2 * state.high.means[2] - state.high.means[1]
            change = undirected(cell, change) if view == View.SHAPE.value else change
            offer(cell, view, rarity, change, unit * (low - signal), unit * (high - signal))
        learned, value = (
            min(value, start + _CLIP * scale),
            min(value, max(start + _GLITCH * scale, 2 * tail.next_precedent - start)),
        )
        if cell.learns:
            tail.far += (depth > _FAR) * (1 + 3 * cell.is_sparse)
            tail.shoulder += _SHOULDER < depth <= _FAR
    if cell.learns:
        _note_precedent(tail, value)
        state.swings += is_high != state.side
        state.side = is_high
        _learn(state, tail, sign, learned)


@helper
def beyond_all(state: Record, signal: float) -> float:
    """Return how far a signal is above the highest so far, or for a low one, above the lowest."""
    return float(signal - state.high.next_precedent if signal > state.centre else signal + state.low.next_precedent)


@helper
def _start(state: Record, value: float) -> None:
    state.centre = value
    for tail, mirrored in ((state.high, value), (state.low, -value)):
        tail.precedent = tail.next_precedent = tail.means[0] = tail.means[1] = tail.means[2] = mirrored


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
    shape = temper.heaviness + _SWINGS / (state.swings + 1)
    shape += _SHOULDER_WEIGHT * tail.shoulder / (tail.counts[2] + _SHOULDER_PRIOR)
    rarity = math.log10(1 + shape * depth) / shape - discount
    past = (depth - precedent) / (1 + _MARGIN * max(precedent, 0.0))
    if past < temper.margin and rarity > _FAMILIAR:
        common = ((tail.far - 2) / (state.count + 200) - _RARE_SHARE) / (_COMMON_SHARE - _RARE_SHARE)
        rarity = _FAMILIAR + (1 - min(max(common, 0.0), 1.0)) * math.log(1 + 2 * (rarity - _FAMILIAR))
    if past > 0:
        doubt = 1 + _DOUBT / (state.swings + 1) + _YOUTH / state.count + _WIDE * discount
        novelty = min(depth / temper.depth / doubt, 0.75 + 0.25 * past / temper.margin)
        rarity = max(rarity, FLAGGED * novelty**2 if novelty < 1 else FLAGGED + 2 * math.log(novelty))
    return float(rarity)


@helper
def _note_precedent(tail: Record, value: float) -> None:
    """A value becomes the precedent a little later, so that it does not excuse the rest of its own episode."""
    if value > tail.next_precedent:
        tail.next_precedent = value
        tail.wait = tail.wait or _PRECEDENT_DELAY
    if tail.wait:
        tail.wait -= 1
    else:
        tail.precedent = tail.next_precedent


@helper
def _learn(state: Record, tail: Record, sign: float, value: float) -> None:
    """Each mean weighs its n-th value n times, which soon outweighs a poor start."""
    state.count += 1
    below, gain = sign * state.centre, 2 / (state.count + 1)
    state.deviation += (value - below - state.deviation) * gain
    state.centre += sign * (value - below) * gain
    for depth in range(3):
        if value <= below:
            break
        below = tail.means[depth]
        tail.counts[depth] += 1
        tail.means[depth] += (value - below) * 2 / (tail.counts[depth] + 1)
    if state.count >= _MEMORY:
        age(state, 0.75)


@helper
def age(state: Record, share: float) -> None:
    """Let what has been seen count for only this share of what it did."""
    state.count *= share
    state.swings *= share
    for tail in (state.high, state.low):
        tail.next_precedent -= _PRECEDENT_FADE * (tail.next_precedent - tail.means[2])
        tail.shoulder, tail.far = tail.shoulder * share + 0.3, tail.far * share
        for depth in range(3):
            tail.counts[depth] *= share
