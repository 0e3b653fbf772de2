"""What the defaults find in one sensor's readings, and what they leave alone."""

import numpy as np
import pyarrow as pa
import pytest
from scorers.series.feeds import DAY, HOUR, ROWS, changed, daily, feed, judge, noise, press, wander

import oddflow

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
@pytest.mark.parametrize(
    ("size", "step", "held"),
    [(3, 60, 500), (-10, 1, 500), (8, HOUR, 24), (50, 60, 500), (1000, 60, 500), (1e9, 300, 288)],
)
def test_a_lasting_shift_is_one_incident_and_then_normal(seed, size, step, held):
    outcome = judge(feed(changed(noise(seed), np.s_[3000:], by=size), step))
    incident, *later = outcome.incidents
    assert sum(found["count"] for found in later) <= (step == HOUR)  # Its curve takes days to follow.
    assert incident["kind"] == "shift"
    assert 3000 < incident["first_record"] <= 3020
    assert 0.9 * held < incident["count"] < held + 20


@seeds
def test_a_shift_in_one_of_several_columns(seed):
    outcome = judge(feed(among_others(changed(noise(seed), np.s_[3000:], by=8), seed)))
    assert [incident["kind"] for incident in outcome.between(3000, 4000)] == ["shift"]
    assert outcome.flags[3700:].sum() <= 2


@seeds
def test_a_shift_within_the_daily_range(seed):
    outcome = judge(feed(changed(daily() + noise(seed) / 2, np.s_[3000:], by=8), 300))
    assert [incident["first_record"] for incident in outcome.incidents] == [3001]
    assert outcome.flags[3000:3008].all()


@seeds
@pytest.mark.parametrize("size", [2.5, -9, 1000])
@pytest.mark.parametrize("step", [60, HOUR])
def test_the_end_of_an_accepted_shift_is_no_second_incident(seed, size, step):
    outcome = judge(feed(changed(changed(noise(seed), np.s_[3000:3800], by=size), 5500, by=2 * size + 30), step))
    assert outcome.between(3000, 3030)
    assert not outcome.between(3790, 4500)
    assert outcome.flags[5500]


@seeds
@pytest.mark.parametrize("width", [4, 12])
def test_moderate_misses_of_several_columns_count_together(seed, width):
    def flags(columns):
        values = changed(noise(seed, (width, 2100)), np.s_[:columns, 2000:2002], to=5.5)
        return judge(
            feed({f"c{column}": each + wander(99, 0.9, 2100) * (column == 3) for column, each in enumerate(values)})
        ).flags

    assert flags(3)[2000:2002].any()
    assert not flags(1).any()


@seeds
def test_a_fault_stays_flagged_until_it_ends_and_is_not_learned(seed):
    flags = judge(feed(changed(noise(seed), np.r_[FAULT, 5000:5300], by=6))).flags
    assert flags[3005:3300].mean() > 0.98
    assert flags[5010:5300].mean() > 0.98
    assert not flags[3330:5000].any()


@seeds
@pytest.mark.parametrize("size", [10, -10, 50])
@pytest.mark.parametrize("first", [300, 3000])
def test_both_of_two_spikes_two_records_apart(seed, size, first):
    outcome = judge(feed(changed(noise(seed), [first, first + 2], by=size)))
    assert np.flatnonzero(outcome.flags).tolist() == [first, first + 2]
    assert [incident["kind"] for incident in outcome.incidents] == ["spike" if size > 0 else "dip"]


@seeds
def test_rare_spikes_stay_flagged_and_common_ones_do_not(seed):
    rare, common = (
        np.random.default_rng(seed).integers(0, 99, 30_000 // gap) + np.arange(0, 30_000, gap) for gap in (1500, 150)
    )
    assert judge(feed(changed(noise(seed, 30_000), rare, by=12))).flags[rare[1:]].all()
    assert judge(feed(changed(noise(seed, 30_000), common, by=12))).flags[common[20:]].mean() < 0.1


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
    assert not flags[job[6 if step == HOUR else 4 :]].any()
    assert flags[noon]


def test_a_nightly_job_is_flagged_when_it_grows():
    nights = np.arange(10) * 288 + 24
    flags = judge(feed(changed(noise(0, 2880), nights, by=[30] * 9 + [90]), 300)).flags
    assert flags[nights[4:]].tolist() == [False] * 5 + [True]


def test_a_weekly_job_becomes_usual():
    sundays = np.arange(8) * 672 + 6 * 96 + 12
    flags = judge(feed(changed(noise(0), sundays, by=30), 900)).flags
    assert flags[sundays].tolist() == [True] * 3 + [False] * 5


@seeds
def test_a_daytime_value_at_night(seed):
    outcome = judge(feed(changed(daily(HOUR) + noise(seed) / 2, 24 * 20 + 18, to=8), HOUR))
    assert outcome.flags[24 * 20 + 18]


@seeds
@pytest.mark.parametrize(("day", "like"), [(40, 0), (37, 5)], ids=["a busy Saturday", "an idle Wednesday"])
def test_a_day_that_is_wrong_for_the_week(seed, day, like):
    values = office_week(seed)
    outcome = judge(feed(changed(values, np.s_[96 * day : 96 * day + 96], to=values[96 * like :][:96]), 900))
    (incident,) = outcome.between(96 * 21, 96 * day + 96)
    assert 96 * day + 24 < incident["first_record"] < 96 * day + 40
    assert "at this time" in incident["reason"]


@seeds
@pytest.mark.parametrize("factor", [4, 0.1])
def test_a_change_of_variance(seed, factor):
    values = noise(seed)
    outcome = judge(feed(changed(values, np.s_[3000:], to=factor * values[3000:])))
    assert outcome.incidents[0]["kind"] == "variance"
    assert outcome.flags[3000:3200].sum() >= 60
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
    assert outcome.flags[3010:3300].mean() > 0.95
    assert " given flow=" in outcome.reason(3100)


@seeds
@pytest.mark.parametrize("decimals", [0, 6])
def test_a_frozen_sensor(seed, decimals):
    outcome = judge(feed(changed((2 * noise(seed)).round(decimals), FAULT, to=1)))
    assert [incident["kind"] for incident in outcome.incidents] == ["stuck"]
    assert outcome.flags[3060 : 3300 if decimals else 3100].all()  # A coarse sensor may be right.
    assert outcome.reason(3099).startswith("value=1 (stuck for 10")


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


@pytest.mark.parametrize(("length", "size"), [(1, 4), (3, 4), (40, 4), (40, 15)])
def test_a_fault_does_not_echo_in_later_cycles(length, size):
    force = press(0)
    force[2033 : 2033 + length] += size
    flagged = np.flatnonzero(oddflow.score(feed(force, step=1))["is_anomaly"])
    assert flagged[0] == 2033 and flagged[-1] < 2033 + length + 48


def test_a_cycle_that_takes_over_is_no_fall_in_noise():
    assert not np.any(oddflow.score(feed(press(1), step=1))["is_anomaly"])


@pytest.mark.parametrize("busy", [5, 30])
def test_an_hourly_job_stays_usual_once_its_cycle_is_known(busy):
    load = noise(0, 12_000) + 40 * (np.arange(12_000) % 60 < busy)
    assert not np.any(oddflow.score(feed(load, step=60))["is_anomaly"][1000:])


@pytest.mark.parametrize("seed", [24, 30, 35])
def test_a_machine_that_often_starts_may_also_stop(seed):
    is_on = np.repeat(np.arange(1000) % 2, np.random.default_rng(seed).integers(20, 50, 1000))[:12_000]
    incidents = oddflow.score(feed(is_on * (750 + 15 * noise(seed, 12_000)), step=300))["anomaly_incident"]
    assert len(incidents[3000:].drop_null().unique()) <= 2
