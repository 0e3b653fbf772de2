"""A reason is true: its range is one that the column can have, and holds the normal readings that it speaks of."""

import re

import numpy as np
import pytest
from scorers.series.feeds import DAY, ROWS, changed, daily, feed, judge, noise, wander
from support import started_model

STEP = 600
PER_DAY = DAY // STEP
NUMBER = r"-?[\d.,]+(?:e[+-]?\d+)?"
RANGE = re.compile(
    rf"value={NUMBER} \((usual|expected|level shifted from its usual) ({NUMBER})(?: to ({NUMBER}))?([^)]*)\)"
)
SHAPES = {
    "noise": lambda random: random.normal(size=ROWS),
    "bytes": lambda random: random.lognormal(3, 1, ROWS).round(),
    "counts": lambda random: random.poisson(3, ROWS),
    "a percentage": lambda random: np.minimum(97 + 2 * random.normal(size=ROWS), 100),
    "a daily cycle": lambda random: 12 + daily(STEP) + random.normal(size=ROWS) / 2,
    "noisy peaks": lambda random: (11 + daily(STEP)) * random.lognormal(0, 0.1, ROWS),
    "office hours": lambda random: 30 * (daily(STEP) > 3) + random.exponential(size=ROWS),
    "wandering": lambda random: wander(random, 0.98),
}


def spoken_of(words, row):
    """Return the rows that a range with these closing words is about."""
    return np.arange(row - 14 * PER_DAY, row, PER_DAY) if "time of day" in words else np.arange(row - 1000, row)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", SHAPES)
def test_a_stated_range_is_possible_and_holds_most_normal_readings(shape, seed):
    random = np.random.default_rng(seed)
    sound = SHAPES[shape](random) * 10.0 ** random.integers(-3, 6)
    values, span = sound.copy(), np.ptp(sound)
    for first in range(2200, ROWS, 650):
        first += random.integers(100)
        values[first : first + random.choice([1, 1, 3, 40])] += span * random.choice([-0.6, 0.6, 2, 30])
    outcome, held = judge(feed(values, STEP)), []
    for row in 2200 + np.flatnonzero(outcome.flags[2200:]):
        if not (found := RANGE.match(outcome.reason(row))):
            continue
        low, high = (float(text.replace(",", "")) for text in (found[2], found[3] or found[2]))
        margin = (high - low) / 20 + abs(high) / 1e4  # The ends are rounded.
        assert values[:row].min() - margin <= low <= high <= values[:row].max() + margin, outcome.reason(row)
        if found[1] == "expected":  # That speaks of this one reading, as it would have been.
            held.append(low <= sound[row] <= high)
        else:
            normal = sound[spoken_of(found[4], row)]
            held.append(np.mean((low <= normal) & (normal <= high)))
            assert held[-1] > 0.5, outcome.reason(row)
    assert np.mean(held) > 0.75


@pytest.mark.parametrize("shape", SHAPES)
def test_the_band_of_the_report_holds_most_readings(shape):
    values = SHAPES[shape](np.random.default_rng(0))
    table = feed(values, STEP)
    low, high = started_model(table).scorer.observe(table).expected("value")
    assert np.mean(((low <= values) & (values <= high))[1000:]) > 0.9
    assert values.min() <= low[1000:].min() and high[1000:].max() <= values.max()


@pytest.mark.parametrize("broken", ["heat", "damp"])
@pytest.mark.parametrize("size", [4, 1e4])
def test_the_broken_column_of_a_pair_is_blamed(broken, size):
    heat = 20 + np.sin(np.arange(ROWS) / 150) + noise(0) / 50
    columns = {"heat": heat, "damp": 100 - 3 * heat + noise(1) / 20}
    outcome = judge(feed(columns | {broken: changed(columns[broken], np.s_[4000:4010], by=size)}))
    assert outcome.flags[4000]
    assert {outcome.reason(row).partition("=")[0] for row in 4000 + np.flatnonzero(outcome.flags[4000:])} == {broken}


def test_a_reading_at_the_wrong_hour_is_told_by_its_hour():
    outcome = judge(feed(changed(daily(3600) + noise(0) / 2, 24 * 30 + 6, to=0), 3600))
    assert outcome.reason(24 * 30 + 6).endswith(" at this time of day)")


@pytest.mark.parametrize(("weekend", "words"), [(0, ("lately)", "before)")), (-30, ("on this day of the week)",))])
def test_daily_readings_are_not_told_by_the_time_of_day(weekend, words):
    values = 50 + weekend * (np.arange(700) % 7 > 4) + wander(0, 0.99 * (not weekend), 700)
    assert judge(feed(changed(values, 602, by=-20), DAY)).reason(602).endswith(words)
