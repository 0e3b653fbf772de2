"""What the defaults find in one sensor's readings, and what they leave alone."""

import numpy as np
import pyarrow as pa
import pytest
from scorers.series.feeds import DAY, HOUR, ROWS, changed, daily, feed, judge, noise, wander

seeds = pytest.mark.parametrize("seed", range(3))
STEPS = np.arange(ROWS)
FAULT = slice(3000, 3300)


def among_others(values, seed):
    return {"value": values} | {name: 9 + 3 * noise([seed, ord(name)], len(values)) for name in "abc"}


def sine(period=50):
    return np.sin(2 * np.pi * STEPS / period)


def office_week(seed, step=900):
    hours = STEPS * step / HOUR
    return 20 + 30 * (hours // 24 % 7 < 5) * np.maximum(0, np.sin((hours % 24 - 6) / 12 * np.pi)) + noise(seed)


@seeds
@pytest.mark.parametrize(("size", "step"), [(3, 60), (-10, 1), (8, HOUR), (50, 60), (1000, 60), (1e9, 300)])
def test_a_lasting_shift_is_one_incident_and_then_normal(seed, size, step):
    outcome = judge(feed(changed(noise(seed), np.s_[3000:], by=size), step))
    (incident,) = outcome.incidents
    assert incident["kind"] == "shift"
    assert 3000 < incident["first_record"] <= 3020
    assert 450 < incident["count"] < 550


@seeds
def test_a_shift_in_one_of_several_columns(seed):
    outcome = judge(feed(among_others(changed(noise(seed), np.s_[3000:], by=8), seed)))
    assert [incident["kind"] for incident in outcome.between(3000, 4000)] == ["shift"]
    assert outcome.flags[3700:].sum() <= 2


@seeds
def test_a_shift_within_the_daily_range(seed):
    outcome = judge(feed(changed(daily() + noise(seed) / 2, np.s_[3000:], by=8), 300))
    assert [incident["kind"] for incident in outcome.incidents] == ["shift"]
    assert outcome.flags[3020:3400].all()
    assert not outcome.flags[3700:].any()


@seeds
def test_a_fault_stays_flagged_until_it_ends_and_is_not_learned(seed):
    flags = judge(feed(changed(noise(seed), np.r_[FAULT, 5000:5300], by=6))).flags
    assert flags[3005:3300].all()
    assert flags[5005:5300].all()
    assert not flags[3330:5000].any()


@seeds
@pytest.mark.parametrize("size", [10, -10, 50])
@pytest.mark.parametrize("first", [300, 3000])
def test_both_of_two_spikes_two_records_apart(seed, size, first):
    outcome = judge(feed(changed(noise(seed), [first, first + 2], by=size)))
    assert np.flatnonzero(outcome.flags).tolist() == [first, first + 2]
    assert [incident["kind"] for incident in outcome.incidents] == ["spike" if size > 0 else "dip"]


@seeds
def test_spikes_that_recur_at_odd_times_stay_flagged(seed):
    rows = np.arange(500, ROWS, 250) + np.random.default_rng(seed).integers(0, 99, 22)
    assert judge(feed(changed(noise(seed), rows, by=10))).flags[rows].mean() > 0.9


def test_wild_values_do_not_hide_later_spikes():
    flags = judge(feed(changed(noise(0), [3, 1000, 2000], to=[1e300, 65535, 10]))).flags
    assert np.flatnonzero(flags).tolist() == [1000, 2000]


@seeds
def test_a_spike_within_the_range_of_a_wandering_sensor(seed):
    outcome = judge(feed(changed(wander(seed, 1), 3000, by=14)))
    assert outcome.flags[3000]
    assert not outcome.flags[3001]


@seeds
@pytest.mark.parametrize(
    ("step", "records", "wide"),
    [(300, 1, False), (300, 6, False), (60, 10, False), (HOUR, 1, False), (300, 24, False), (300, 3, True)],
)
def test_a_nightly_job_becomes_usual_but_not_at_noon(seed, step, records, wide):
    per_day = DAY // step
    nights, noon = np.arange(10) * per_day + 2 * HOUR // step, 8 * per_day + per_day // 2
    job = nights[:, None] + np.arange(records)
    values = changed(noise(seed, 10 * per_day), np.r_[job.ravel(), noon : noon + records], by=30)
    flags = judge(feed(among_others(values, seed) if wide else values, step)).flags
    assert not flags[job[4:]].any()
    assert flags[noon]


def test_a_nightly_job_is_flagged_when_it_grows():
    nights = np.arange(10) * 288 + 24
    flags = judge(feed(changed(noise(0, 2880), nights, by=[30] * 9 + [90]), 300)).flags
    assert flags[nights[4:]].tolist() == [False] * 5 + [True]


def test_a_weekly_job_becomes_usual():
    sundays = np.arange(8) * 672 + 6 * 96 + 12
    flags = judge(feed(changed(noise(0), sundays, by=30), 900)).flags
    assert flags[sundays].tolist() == [True] * 2 + [False] * 6


@seeds
def test_a_daytime_value_at_night(seed):
    outcome = judge(feed(changed(daily(HOUR) + noise(seed) / 2, 24 * 20 + 18, to=8), HOUR))
    assert outcome.flags[24 * 20 + 18]


@seeds
@pytest.mark.parametrize(("day", "like"), [(40, 0), (37, 5)], ids=["a busy Saturday", "an idle Wednesday"])
def test_a_day_that_is_wrong_for_the_week(seed, day, like):
    values = office_week(seed)
    outcome = judge(feed(changed(values, np.s_[96 * day : 96 * day + 96], to=values[96 * like :][:96]), 900))
    assert outcome.flags[96 * day + 40 : 96 * day + 56].all()
    assert not outcome.flags[96 * 21 : 96 * day].any()
    assert "at this time" in outcome.reason(96 * day + 48)


@seeds
@pytest.mark.parametrize("factor", [4, 0.1])
def test_a_change_of_variance(seed, factor):
    values = noise(seed)
    outcome = judge(feed(changed(values, np.s_[3000:], to=factor * values[3000:])))
    assert outcome.incidents[0]["kind"] == "variance"
    assert outcome.flags[3100:3400].all()
    assert outcome.flags[3800:].sum() <= 2


@seeds
def test_an_unusual_shape_of_usual_values(seed):
    outcome = judge(feed(changed(sine(), np.s_[3000:3100], to=sine(75)[:100]) + noise(seed) / 20, 1))
    assert {incident["kind"] for incident in outcome.incidents} == {"shape"}
    assert outcome.between(3000, 3100)


@seeds
def test_a_broken_relation(seed):
    flow = wander(seed, 0.95)
    pressure = changed(2 * flow + noise(seed + 9) / 10, FAULT, by=1.5)
    outcome = judge(feed({"flow": flow, "pressure": pressure}))
    assert [incident["kind"] for incident in outcome.between(2900, 3500)] == ["relation"]
    assert outcome.flags[3010:3300].all()
    assert " given flow=" in outcome.reason(3100)


@seeds
@pytest.mark.parametrize("decimals", [0, 6])
def test_a_frozen_sensor(seed, decimals):
    outcome = judge(feed(changed((2 * noise(seed)).round(decimals), FAULT, to=1)))
    assert [incident["kind"] for incident in outcome.incidents] == ["stuck"]
    assert outcome.flags[3070:3300].all()
    assert outcome.reason(3299).startswith("value=1 (stuck for 30")


def test_a_running_total_is_judged_by_its_steps():
    steps = changed(np.random.default_rng(0).poisson(5, ROWS), 3000, to=80)
    outcome = judge(feed(steps.cumsum().astype(int)))
    assert np.flatnonzero(outcome.flags).tolist() == [3000]
    assert "(a step of 80; usual " in outcome.reason(3000)


HEALTHY = {
    "noise": lambda seed: feed(noise(seed)),
    "a constant": lambda seed: feed({"flat": np.full(ROWS, 5.0), "other": wander(seed, 0.5)}, 1),
    "slow drift": lambda seed: feed(STEPS * 0.002 + noise(seed)),
    "steep drift": lambda seed: feed(STEPS * 0.05 + noise(seed)),
    "a running total": lambda seed: feed(np.abs(noise(seed)).cumsum(), 1),
    "a total that starts again": lambda seed: feed(np.random.default_rng(seed).integers(1, 9, ROWS).cumsum() % 7000),
    "a daily cycle": lambda seed: feed(daily() + noise(seed), 300),
    "a weak daily cycle": lambda seed: feed(daily(60) / 5 + noise(seed)),
    "a fast cycle": lambda seed: feed(sine() + seed * noise(seed) / 20, 1),
    "a switch": lambda seed: feed((noise(seed) > 0).astype(int)),
}


@seeds
@pytest.mark.parametrize("case", HEALTHY)
def test_quiet_on_healthy_readings(seed, case):
    assert not judge(HEALTHY[case](seed)).incidents


@pytest.mark.parametrize(
    "draw",
    [
        lambda random, rows: random.lognormal(size=rows),
        lambda random, rows: random.pareto(1.5, rows),
        lambda random, rows: random.standard_t(3, rows),
        lambda random, rows: random.poisson(2, rows),
        lambda random, rows: random.exponential(100, rows) * (random.random(rows) < 0.05),
    ],
)
def test_few_flags_on_heavy_tails(draw):
    assert judge(feed(draw(np.random.default_rng(0), 30_000), 1)).flags.mean() <= 0.001


@seeds
def test_quiet_on_a_machine_that_warms_up(seed):
    """Its sensors are like those of a real pump: drifting, coarse, cyclic or noisy."""
    warmth = 1 - np.exp(-STEPS / 3000)
    sensors = {
        "vibration": 0.2 + 0.015 * warmth + wander(seed, 0.995) / 8000 + noise(seed + 10) / 700,
        "pressure": 0.33 * (0.8 * noise(seed + 20)).round(),
        "motor": 91 - 2 * warmth + sine(70) / 4 + noise(seed + 30) / 15,
        "water": (27 + 2.5 * warmth + wander(seed + 40, 0.99) / 500).round(3),
        "flow": (122 + 5 * warmth + wander(seed + 50, 0.98) / 10 + noise(seed + 60) / 3).round(),
    }
    outcome = judge(feed(sensors, 1))
    assert len(outcome.incidents) <= 3
    assert outcome.flags.mean() <= 0.03


@pytest.mark.parametrize(("period", "scatter"), [(200, 0.1), (200, 1), (500, 2)])
def test_a_sawtooth_is_learned(period, scatter):
    outcome = judge(feed(np.arange(20_000) % period + scatter * noise(0, 20_000)))
    assert len(outcome.between(5 * period, 20_000)) <= 1


@pytest.mark.parametrize("hour", range(0, 24, 3))
def test_a_daily_cycle_may_begin_at_any_hour(hour):
    outcome = judge(feed(np.roll(daily(rows=864), 12 * hour) + noise(hour, 864), 300))
    assert len(outcome.incidents) <= 1
    assert not outcome.flags[288:].any()


def test_random_walks_without_a_time_are_followed_in_order():
    outcome = judge(pa.table({name: wander(ord(name), 1, 30_000) for name in "abc"}))
    assert "in time by: the order of the records" in outcome.summary
    assert outcome.flags.mean() < 0.005
