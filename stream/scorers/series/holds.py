"""Notice that a signal has left its level, and hold on to the old level until it returns or the change is accepted."""

import math

from oddflow.core.jit import helper
from oddflow.scorers.series import tuning
from oddflow.scorers.series.limits import clipped
from oddflow.state.records import Record

_RETURNED = 3  # Readings in a row at the old level.


@helper
def smooth(hold: Record, miss: float, span: float) -> float:
    """Return the recent mean miss. A spike is no shift, but a run of them is."""
    hold.miss = miss
    hold.smooth += (clipped(miss, hold.most + 0.0) - hold.smooth) * (1 / span)
    return float(hold.smooth)


@helper
def follow(hold: Record, excess: float) -> float:
    """Take a reading during a change, and return its excess: 1 or more unless it is back at the old level."""
    if not hold.held:
        hold.size, hold.scatter, hold.back, hold.unlearned = hold.miss, 0.0, 0, 0
    hold.held = min(hold.held + 1, 2**30)
    away = abs(hold.miss - hold.size)
    if excess < tuning.RELEASE:
        hold.back = _RETURNED
    elif abs(hold.miss) < abs(hold.size) / 2 and away > 4 * max(hold.noise, hold.scatter):
        hold.back += 1
    else:
        hold.back = 0
        hold.scatter += (away - hold.scatter) / min(hold.held, 8)
        hold.size += (hold.miss - hold.size) / min(hold.held, 4 + hold.held // 4)
    return 0.0 if hold.back else max(excess, 1 + (excess - tuning.RELEASE) / 2)


@helper
def settle(hold: Record, misses: Record, state: Record, arrival: Record, learns: bool) -> float:
    """Return the size of a change that has just become normal, or 0. A change is learned from once, when it ends.

    After a long calm, a clean step or a gross change stays surprising for long, and any other change only briefly.
    """
    side = int(hold.size < 0)
    is_clean = hold.scatter < tuning.STEADY * hold.noise and hold.widening < tuning.CLEAN and not state.slow
    is_gross = abs(hold.size) > max(tuning.GROSS / misses.inverse[side], 2.0 * misses.record[side])
    was_calm = hold.held * tuning.CALM < state.count - hold.ended and state.repeats < tuning.FLAT
    span = arrival.longest_hold if was_calm and (is_clean or is_gross) else arrival.brief_hold
    hold.unlearned = min(hold.unlearned + (not learns), hold.held + 0)
    is_accepted = not hold.back and hold.held - hold.unlearned >= min(span + 0, max(misses.count + 0, 12))
    misses.now = math.nan
    if is_accepted or hold.back >= _RETURNED:
        misses.now = hold.size if is_accepted or not hold.unlearned else math.nan
        hold.smooth, hold.held, hold.ended = 0.0, 0, state.count
    if is_accepted:
        misses.raised[side] = abs(hold.size)
    return float(hold.size * is_accepted)
