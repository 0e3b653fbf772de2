"""Learn the usual range of a series from its windows."""

import math

from oddflow.core.jit import helper
from oddflow.scorers.windows.layouts import LEVELS, VOLUME
from oddflow.scorers.windows.noise import deviance, miss, moved, scatter
from oddflow.state.records import Record

YOUNG_WINDOWS = 6
_LEVEL_WINDOWS, _LEVEL_EVENTS = 3, 100  # The level rests on at least this many of each.
_SPREAD_WINDOWS, _FORMER_WINDOWS = 64, 256
_SPREADS = 3.0
_CHANCE = 6.0  # A deviance that counting noise stays below.
_LEAST_WIDTH = 0.15
_VOLUME_MARGIN, _MARGIN = math.log(1.25), math.log(1.7)  # From the usual range to a change that matters.
_LEAST_SHARE, _GROSS_SHARE = 0.005, 0.3
_HABIT_DAYS = 3


@helper
def learn_spread(series: Record, exposure: float) -> None:
    """Learn how far windows stray from the level, and how much of that is counting noise."""
    if series.windows:
        level, doubt = series.level, 1.0
        is_share = series.kind != VOLUME and series.kind != LEVELS and series.weight > 0
        if is_share:
            # A share that few records have shown is noisy itself, and is not 0 for having been 0 so far.
            level = (level * series.weight + 0.5) / (series.weight + 1)
            doubt += exposure / series.weight * (series.windows < YOUNG_WINDOWS)
        distance, noise = miss(series, exposure, level)
        square = distance * distance
        if is_share:  # The logarithm makes too much of a small count that chance explains.
            surprise = deviance(series, series.amount, exposure, level)
            square = min(square, 2 * surprise * noise) if surprise < _CHANCE * doubt else square
        noise *= doubt
        if series.days and series.kind == VOLUME:  # The level lags behind a cycle that the hours know.
            distance = miss(series, exposure, max(series.day_low + series.day_high, 0.0) / 2)[0]
            square = min(square, distance * distance)
        if series.windows >= YOUNG_WINDOWS:
            square = min(square, 9 * noise + (series.width + _VOLUME_MARGIN) * (series.width + _VOLUME_MARGIN))
        gain = 1 / min(series.windows, _SPREAD_WINDOWS)
        series.misses += gain * (square - series.misses)
        series.noise += gain * (noise - series.noise)
    series.windows += 1


@helper
def learn_level(series: Record, window: float) -> None:
    """A busy series follows its last few windows, and a rare one pools as many as it takes."""
    pending = series.pending
    value, weight = pending.amount / pending.exposure, pending.weight
    gain = weight / (series.weight + weight)
    series.level += gain * (value - series.level)
    series.former += (series.level - series.former) / min(series.windows, _FORMER_WINDOWS)
    most = _LEVEL_WINDOWS * window
    if series.kind == LEVELS:
        series.scatter += gain * (abs(pending.squares / pending.exposure - value * value) - series.scatter)
    else:
        most = max(most, _LEVEL_EVENTS / _events_each(series))
    series.weight = min(series.weight + weight, most)


@helper
def set_range(series: Record, hours: float) -> None:
    """The range reaches from the level to what earlier days brought at this hour, and a width beyond.

    On the first day, the longer a window is in `hours`, the further an unknown daily cycle may take it.
    """
    if not series.weight:
        return
    known = min(series.windows, _SPREAD_WINDOWS)
    excess = series.misses - series.noise * (1 + 2.5 / math.sqrt(known + 1.0))
    series.width = max(_LEAST_WIDTH, _SPREADS * math.sqrt(max(excess, 0.0) + 0.1 / (known * known + 1.0)))
    low = high = series.level
    if series.kind != VOLUME or not series.days:  # The return from a slight or slow change is no change.
        low, high = min(low, series.former), max(high, series.former)
    if series.kind == LEVELS:
        doubt = scatter(series) / series.weight
    else:
        doubt = 1 / (_events_each(series) * series.weight + 1)
        low, high = max(low - 1 / series.weight, 0.0), high + 1 / series.weight
    width = math.sqrt(series.width * series.width + doubt)
    if series.days:
        low, high = min(low, series.day_low), max(high, series.day_high)
        if series.kind == VOLUME and series.days >= _HABIT_DAYS:  # The morning's rise may fail to come.
            low = max(low, series.day_low / 3)
    elif series.kind == VOLUME:
        width += min(hours, 0.7)
    is_share = series.kind != VOLUME and series.kind != LEVELS
    rise, fall, margin = series.rise, series.fall, _VOLUME_MARGIN if series.kind == VOLUME else _MARGIN
    rise.edge, fall.edge = moved(series, min(high, 1.0) if is_share else high, width), moved(series, low, -width)
    rise.limit, fall.limit = moved(series, rise.edge, margin), moved(series, fall.edge, -margin)
    if is_share:
        rise.limit = max(rise.limit, min(series.leap + 20 * high, _GROSS_SHARE) if series.leap else _LEAST_SHARE)


@helper
def _events_each(series: Record) -> float:
    """Return the events in one unit of exposure. Near 100%, a share's events are the records without the mark."""
    return float(series.level if series.kind == VOLUME or series.level < 0.5 else abs(1 - series.level))
