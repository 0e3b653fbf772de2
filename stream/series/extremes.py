"""Turn any signal into rarities, from a model of its two tails that fits in a few numbers.

A tail is described by nested means: the mean of the values beyond the centre, the mean of those beyond that, and
so on. They need no step size and no sorting, and suit counts and mostly-zero data as well as smooth noise. Past
the second one the tail is taken to be generalised Pareto, the heavier the fewer independent swings have been seen.
The most extreme value so far is the precedent: going past it adds to a rarity, and staying short of it takes away.
"""

import math

import numpy as np

from oddflow.jit import helper, kernel
from oddflow.series.cells import EXTREME_VIEWS, View
from oddflow.series.memory import Record, Records, layout

_LEAST_RECORDS = 20
_MEMORY = 4096
_PRIOR = 8.0
_CLIP = 8.0  # In tail scales.
_PRECEDENT_DELAY = 8
_PRECEDENT_FADE = 0.01

TAILS = layout(
    centre="f4", deviation="f4", means=("f4", (2, 3)), precedent=("f4", 2), next_precedent=("f4", 2),
    count="i2", swings="i2", counts=("i2", (2, 3)), wait="i1", side="i1",
)  # fmt: skip

TEMPER = layout(
    heaviness="f8",  # The Pareto shape of the tails, given endless data.
    novelty="f8",  # The rarity that is added for going well past the precedent.
    familiarity="f8",  # Short of the precedent, the rarity above 2 is divided by up to one more than this.
    granularity="f8",  # The least scale of a tail, as a share of the resolution.
    a="f8",
    b="f8",
    bias="f8",
)
TEMPERS = np.array(
    [
        (0.01, 1.0, 1.0, 0.5, 0, 0, 0),
        (0.01, 0.0, 1.0, 0.5, 0, 0, 0),
        (0.05, 0.0, 1.0, 0.5, 0, 0, 0),
        (0.2, 1.0, 4.0, 0.5, 0, 0, 0),
        (0.2, 1.0, 4.0, 0.25, 0, 0, 0),
        (0.2, 1.7, 4.0, 0.15, 0, 0, 0),
        (0.2, 1.0, 4.0, 0.25, 0, 0, 0),
    ],
    TEMPER,
)


@kernel
def rate_extremes(cells: Records, states: Records, tempers: Records, discount: float) -> None:
    """Rate each signal, less a `discount` for the number of other columns that had the same chance."""
    for index in range(len(cells)):
        cell = cells[index]
        for view in range(EXTREME_VIEWS):
            if not math.isnan(cell.signal[view]) and not cell.routine >> view & 1:
                _rate(cell, view, states[view, cell.series], tempers[view], discount)


@helper
def _rate(cell: Record, view: int, state: Record, temper: Record, discount: float) -> None:
    unit = cell.hour_width if view == View.HOUR.value else np.float32(1)
    signal = cell.signal[view] / unit
    if state.count == 0:
        _start(state, signal)
    side = 0 if signal > state.centre else 1
    sign = 1 - 2 * side  # The low tail is kept mirrored, so that one rule serves both.
    value, centre = sign * signal, sign * state.centre
    learned = value
    if state.count >= _LEAST_RECORDS:
        grain = max(temper.granularity * cell.resolution / unit, 1e-30)
        start = max(state.means[side, 1], centre + max(grain, 1.25 * state.deviation))
        if value > start:
            scale = max(_tail_scale(state, side, centre), grain, state.deviation / 2)
            cell.rarity[view] = _tail_rarity(state, side, value, start, scale, temper, discount)
            cell.usual[view, 0] = unit * (-2 * state.means[1, 2] + state.means[1, 1])
            cell.usual[view, 1] = unit * (2 * state.means[0, 2] - state.means[0, 1])
            learned = min(value, start + _CLIP * scale)
            value = min(value, start + 1000 * scale)
        else:
            cell.rarity[view] = (value - centre) / (start - centre) - discount
    if cell.learns:
        _note_precedent(state, side, value)
        _learn(state, side, learned)


@helper
def _start(state: Record, value: float) -> None:
    state.centre = value
    for side in range(2):
        mirrored = value * (1 - 2 * side)
        state.precedent[side] = state.next_precedent[side] = mirrored
        for depth in range(3):
            state.means[side, depth] = mirrored


@helper
def _tail_scale(state: Record, side: int, centre: float) -> float:
    """Return the mean excess in the tail. Where few values got that far, the shallower levels stand in."""
    scale = 0.75 * max(state.means[side, 0] - centre, 0.0)
    for depth in range(1, 3):
        excess, count = max(state.means[side, depth] - state.means[side, depth - 1], 0.0), state.counts[side, depth]
        scale = (count * excess + _PRIOR * scale) / (count + _PRIOR)
    return float(scale)


@helper
def _tail_rarity(
    state: Record, side: int, value: float, start: float, scale: float, temper: Record, discount: float
) -> float:
    spikiness = min(
        max(_tail_scale(state, side, (1 - 2 * side) * state.centre) / max(state.deviation, 1e-30) - 0.8, 0.0), 3.0
    )
    shape = temper.heaviness + temper.a * spikiness + 1 / (state.swings + 1)
    rarity: float = math.log10(state.count / (state.counts[side, 2] + 0.5)) - discount + temper.bias
    rarity += math.log10(1 + shape * (value - start) / scale) / shape
    past = (value - state.precedent[side]) / (scale + 0.1 * max(state.precedent[side] - start, 0.0))
    if past > 0:
        rarity += temper.novelty * min(past, 1.0) * min(state.swings / 30, 1.0)
    elif rarity > 2:
        rarity = 2 + (rarity - 2) / (1 + (temper.familiarity + temper.b * spikiness) * min(0.5 - past, 1.0))
    return float(rarity)


@helper
def _note_precedent(state: Record, side: int, value: float) -> None:
    """A value becomes the precedent a little later, so that it does not excuse the rest of its own episode."""
    if value > state.next_precedent[side]:
        state.next_precedent[side] = value
        state.wait = state.wait or _PRECEDENT_DELAY
    if state.wait:
        state.wait -= 1
    else:
        state.precedent[0], state.precedent[1] = state.next_precedent[0], state.next_precedent[1]


@helper
def _learn(state: Record, side: int, value: float) -> None:
    """Each mean weighs its n-th value n times, which soon outweighs a poor start."""
    sign = 1 - 2 * side
    state.count += 1
    state.swings += side != state.side
    state.side = side
    below, gain = sign * state.centre, 2 / (state.count + 1)
    state.deviation += (value - below - state.deviation) * gain
    state.centre += sign * (value - below) * gain
    for depth in range(3):
        if value <= below:
            break
        below = state.means[side, depth]
        state.counts[side, depth] += 1
        state.means[side, depth] += (value - below) * 2 / (state.counts[side, depth] + 1)
    if state.count >= _MEMORY:
        _age(state)


@helper
def _age(state: Record) -> None:
    state.count *= 0.75
    state.swings *= 0.75
    for side in range(2):
        state.next_precedent[side] -= _PRECEDENT_FADE * (state.next_precedent[side] - state.means[side, 2])
        for depth in range(3):
            state.counts[side, depth] *= 0.75
