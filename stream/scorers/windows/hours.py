"""What a series has done at each hour of the past week. Whatever it did at this time of day before is usual."""

import math

from oddflow.core.jit import helper
from oddflow.scorers.windows.layouts import KEPT_HOURS, LEVELS, VOLUME
from oddflow.scorers.windows.noise import scatter
from oddflow.state.records import Record, Records

HOUR, DAY = 3600.0, 86_400.0
_TELLING_ABSENCE = 10  # None at all is no chance where this many were expected.


@helper
def remember_hours(series: Record, hours: Records, exposure: float, until: float, learns: bool) -> None:
    """Note how low and how high the window has surely been, so that noise does not widen the range."""
    amount, low, high = series.amount, math.inf, -math.inf
    if learns:
        error = 3 * math.sqrt(scatter(series) * exposure if series.kind == LEVELS else amount)
        low, high = (amount + error) / exposure, (amount - error) / exposure
        if series.kind != VOLUME and series.kind != LEVELS and (amount or series.level * exposure < _TELLING_ABSENCE):
            low += 7 / exposure
    first, last = math.floor(series.began / HOUR), math.floor(until / HOUR)
    for hour in range(max(first, last - KEPT_HOURS), last + 1):
        kept = hours[hour % KEPT_HOURS]
        if hour != series.hour or not series.hours:
            kept.low, kept.high = math.inf, -math.inf
            series.hour, series.hours = hour, series.hours + 1
        if low < kept.low:
            kept.low = low
        if high > kept.high:
            kept.high = high


@helper
def recall_hours(series: Record, hours: Records, span: float, clock: float) -> None:
    """Look up the next window on earlier days, an hour either way, since days run late and clocks change.

    Once a week is known, a low counts if it came on this weekday or on three days, so that a weekend excuses no Monday.
    """
    last = math.floor((clock + span) / HOUR)
    if last == series.asked:
        return
    series.asked, series.days, series.day_high = last, 0, -math.inf
    lowest = second = third = low = math.inf
    for day in range(1, 8 if span < DAY / 2 else 0):
        low = math.inf
        for hour in range(series.hour - 1 - 24 * day, last + 2 - 24 * day):
            if hour > series.hour - series.hours:
                kept = hours[hour % KEPT_HOURS]
                if kept.low < low:
                    low = float(kept.low)
                if kept.high > series.day_high:
                    series.day_high = kept.high
        series.days += low < math.inf
        third = min(third, max(second, low))
        second, lowest = min(second, max(lowest, low)), min(lowest, low)
    series.day_low = min(low, third) if low < math.inf else lowest
