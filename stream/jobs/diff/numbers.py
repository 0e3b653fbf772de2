"""Compare the numbers of a column: their level, their spread, their extremes and their commonest values."""

import math
from collections.abc import Iterator

import numpy as np

from oddflow.core.arrays import Doubles
from oddflow.jobs.diff.entries import Entry
from oddflow.jobs.diff.shares import Share, score_of, share_score, worth_of
from oddflow.run.profile import ColumnProfile, thinned

_LEAST_GAP = 0.1
"""Between two cumulative distributions. A normal one opens it by moving a quarter of its standard deviation."""
_ROUNDING = 1e-6  # Of a value that has been through single precision.
_COMMON_VALUES = 4
_UNIT_FACTORS = (10, 60, 100, 1000, 1024, 3600, 10**6, 10**9)


def number_changes(old: ColumnProfile, new: ColumnProfile, tests: int, *, is_timed: bool) -> Iterator[Entry]:
    """Yield ways to describe what changed, the most telling first."""
    before, after = old.values, new.values
    if not (len(before) and len(after)):
        return
    # Readings that wander are few independent draws. A sorted column only looks like them.
    persistence = old.persistence if is_timed and not old.is_rising else 0
    worth = worth_of(persistence, len(before))
    gap = max(_lead(before, after), _lead(after, before))
    parts = [*_common_values(before, after, worth, tests), *_extremes(before, after, worth, tests)]
    parts.sort(key=lambda entry: -entry.score)
    # A part of the records is the better description only if it accounts for most of the gap.
    telling = [entry for entry in parts if abs(entry.count / len(after) - entry.before) > gap * 2 / 3]
    parts = telling + [entry for entry in parts if entry not in telling]
    for entry in parts:
        entry.count = round(entry.count * new.numbers / len(after))
    if gap >= _LEAST_GAP:
        # The inequality of Dvoretzky, Kiefer and Wolfowitz.
        rarity = 2 * gap**2 * worth / (1 / len(before) + 1 / len(after)) / math.log(10)
        whole = Entry(score_of(rarity, 2 * tests, gap), "value", _moved(before, after), new.numbers)
        parts.insert(0 if _factor(before, after) else len(telling), whole)
    yield from parts


def shown(value: float, digits: int = 4) -> str:
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value + 0:.{digits}g}"


def _lead(one: Doubles, other: Doubles) -> float:
    """Return the most by which the share of `one` up to some value exceeds that of the `other`."""
    reach = one + np.minimum(np.abs(one) * _ROUNDING, _slack(one))
    return float(np.max(np.arange(1, len(one) + 1) / len(one) - other.searchsorted(reach, "right") / len(other)))


def _slack(values: Doubles) -> float:
    """Rounding explains nothing that is large beside the whole range, as in positions or epochs."""
    return (values.item(-1) - values.item(0)) / 100 or math.inf


def _between(values: Doubles, low: float, high: float) -> int:
    return int(values.searchsorted(high, "right") - values.searchsorted(low))


def _common_values(before: Doubles, after: Doubles, worth: float, tests: int) -> Iterator[Entry]:
    """A default such as 0 or -999 that has come in, or one that is no longer used."""
    for side, change in ((after, "more"), (before, "fewer")):
        values, counts = np.unique(side, return_counts=True)
        for value in values[np.argsort(-counts, stable=True)[:_COMMON_VALUES]].tolist():
            margin = min(abs(value) * _ROUNDING, _slack(side))
            was, now = (_between(each, value - margin, value + margin) for each in (before, after))
            old, new = Share(was, len(before)), Share(now, len(after))
            if (new.value > old.value) == (change == "more"):
                score = share_score(old.times(worth), new.times(worth), tests * len(values))
                reason = f"is {shown(value, 7)} in {new} of records (was {old})"
                yield Entry(score, "more" if change == "more" else "fewer", reason, now, before=old.value)


def _extremes(before: Doubles, after: Doubles, worth: float, tests: int) -> Iterator[Entry]:
    """Part of the records in another unit, or with the wrong sign, hardly moves the middle."""
    low, high = before.item(len(before) // 200), before.item(-1 - len(before) // 200)
    reach = (high - low) / 2 or abs(high) * _ROUNDING
    floor = max(low - reach, 0) if low >= 0 else low - reach
    for word, bound, inside in (
        ("above", high + reach, (-math.inf, high + reach)),
        ("below", floor, (floor, math.inf)),
    ):
        was, now = (len(each) - _between(each, *inside) for each in (before, after))
        old, new = Share(was, len(before)), Share(now, len(after))
        if new.value > old.value:
            score = share_score(old.times(worth), new.times(worth), tests)
            reason = f"is {word} {shown(bound)} in {new} of records (was {old})"
            yield Entry(score, "value", reason, now, before=old.value)


def _factor(before: Doubles, after: Doubles) -> float | None:
    """Return the factor by which all numbers have changed, if there is one."""
    olds, news = (thinned(side[side != 0], 5).tolist() for side in (before, after))
    if len(olds) != len(news) or not olds:
        return None
    ratios = sorted(new / old for old, new in zip(olds, news, strict=True))
    factor = ratios[len(ratios) // 2]
    is_even = 0 < ratios[0] <= ratios[-1] < 1.5 * ratios[0]
    return factor if is_even and not 1 / 1.5 < factor < 1.5 else None


def _moved(before: Doubles, after: Doubles) -> str:
    (old_low, old, old_high), (new_low, new, new_high) = (
        [side.item(len(side) * tenths // 10) for tenths in (1, 5, 9)] for side in (before, after)
    )
    digits = next((digits for digits in range(4, 12) if shown(old, digits) != shown(new, digits)), 4)
    medians = f"median {shown(new, digits)}, was {shown(old, digits)}"
    if factor := _factor(before, after):
        times = max(factor, 1 / factor)
        unit = next((unit for unit in _UNIT_FACTORS if abs(times / unit - 1) < 0.1), None)
        change = f"about {shown(unit or times, 2)} times {'larger' if factor > 1 else 'smaller'}"
        return f"is {change}{', as if its unit changed' * bool(unit)} ({medians})"
    ranges = [
        f"{shown(low, digits)} to {shown(high, digits)}" for low, high in ((new_low, new_high), (old_low, old_high))
    ]
    width = (new_high - new_low) - (old_high - old_low)
    if abs(new - old) * 4 > abs(width):
        return f"is {'higher' if new > old else 'lower'} ({medians})"
    return f"is spread differently (mostly {ranges[0]}, was {ranges[1]})"
