"""Healthy data that is not a level with noise stays quiet, and a plain fault in it is still found."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scorers.series.feeds import DAY, HOUR, ROWS, changed, daily, feed, fleet, judge, noise, wander

seeds = pytest.mark.parametrize("seed", range(3))


def flagged(outcome, first=0):
    return (first + np.flatnonzero(outcome.flags[first:])).tolist()


def spells(seed, levels, shortest, longest, rows=12_000):
    """Return a machine's settings, each kept for a random number of records."""
    random = np.random.default_rng(seed)
    settings = np.array(levels)[random.integers(1, len(levels), rows // shortest).cumsum() % len(levels)]
    return np.repeat(settings, random.integers(shortest, longest, len(settings)))[:rows]


@seeds
@pytest.mark.parametrize(("step", "unit"), [(1, 1e-4), (300, 1), (DAY, 1e6)])
def test_random_walks(seed, step, unit):
    outcome = judge(feed({name: unit * wander([seed, ord(name)], 1) for name in "ab"}, step))
    assert len(outcome.incidents) <= 2
    assert outcome.flags.mean() <= 0.002


@seeds
@pytest.mark.parametrize(
    ("levels", "shortest", "longest", "step"),
    [((0, 2.2), 5, 30, 60), ((40, 900), 50, 400, 10), ((0, 600, 1200), 20, 120, 300), ((5, 20, 45, 80), 30, 200, 60)],
)
def test_a_machine_with_several_speeds(seed, levels, shortest, longest, step):
    values = spells(seed, levels, shortest, longest) * (1 + noise(seed, 12_000) / 100)
    outcome = judge(feed(changed(values, 11_000, to=3 * levels[-1]), step))
    assert outcome.flags[11_000]
    assert len(outcome.between(4000, 10_999)) <= 3


@seeds
@pytest.mark.parametrize(("step", "unit"), [(600, 1), (HOUR, 1 / 25.4)])
def test_rain(seed, step, unit):
    random = np.random.default_rng(seed)
    is_wet = np.repeat(random.random(600) < 0.08, 20)
    outcome = judge(feed(changed(unit * (is_wet * random.exponential(1, 12_000)).round(1), 11_000, to=60 * unit), step))
    assert outcome.flags[11_000]
    assert len(outcome.between(4000, 10_999)) <= 3


@seeds
@pytest.mark.parametrize(("start", "turn"), [(0, 360), (-180, 360), (-np.pi, 2 * np.pi), (0, 1), (0, 4096), (0, 6400)])
def test_an_angle_that_wraps(seed, start, turn):
    turns = 0.5 + wander(seed, 0.9).cumsum() / 700 + np.arange(ROWS) / 2000
    outcome = judge(feed(start + turn * (changed(turns, 5000, by=0.3) % 1)))
    assert outcome.flags[5000]
    assert len(outcome.between(1500, 4999)) <= 1


@seeds
def test_a_wind_that_keeps_near_north(seed):
    assert len(judge(feed((3 * wander(seed, 0.97)).round() % 360, 600)).between(300, ROWS)) <= 1


@seeds
@pytest.mark.parametrize(("day", "step"), [(1, DAY), (15, DAY), (-1, DAY), (25, 6 * HOUR)])
def test_a_monthly_run(seed, day, step):
    times = pd.date_range("2023-01-03", "2025-06-30", freq=pd.Timedelta(step, "s"))
    is_due = (times.is_month_end if day < 0 else times.day == day) & (times.hour == 0)
    wrong = times.searchsorted("2025-03-09")
    outcome = judge(
        pa.table({"time": times, "total": changed(200 + 5 * noise(seed, len(times)) + 900 * is_due, wrong, by=900)})
    )
    assert flagged(outcome, times.searchsorted("2023-07-01")) == [wrong]


@pytest.mark.parametrize(
    ("zone", "first"),
    [("Europe/Berlin", "2025-10-06"), ("America/Denver", "2025-02-17"), ("Australia/Sydney", "2025-03-17")],
)
@pytest.mark.parametrize("has_offsets", [True, False])
def test_the_clocks_change(zone, first, has_offsets):
    times = pd.date_range(first, periods=35 * 96, freq="15min", tz=zone)
    load = 5 + 40 * ((times.hour >= 7) & (times.hour < 19)) + noise(0, len(times))
    stamps = [time.isoformat() for time in (times if has_offsets else times.tz_localize(None))]
    outcome = judge(pa.table({"time": stamps, "load": load}))
    assert [found for found in outcome.between(7 * 96, len(times)) if found["kind"] != "volume"] == []


@seeds
@pytest.mark.parametrize(("records", "unit"), [(1, 1000), (5, 1), (200, 0.001)])
def test_a_meter_that_reads_zero_and_goes_on(seed, records, unit):
    total = unit * (7000 + np.random.default_rng(seed).uniform(1, 3, ROWS).cumsum())
    outcome = judge(feed(changed(total, np.s_[3000 : 3000 + records], to=0), 900))
    assert flagged(outcome) == [3000]
    assert "a running total that was" in outcome.reason(3000)


@pytest.mark.parametrize(("direction", "sign"), [("up", -1), ("down", 1)])
@pytest.mark.parametrize("records", [1, 30, 900])
def test_a_change_in_the_harmless_direction_and_its_end(direction, sign, records):
    values = changed(changed(noise(0), np.s_[3000 : 3000 + records], by=30 * sign), 5500, by=-30 * sign)
    assert flagged(judge(feed(values), series={"columns": {"value": {"direction": direction}}})) == [5500]


@pytest.mark.parametrize("code", [-200, -999, -9999, 9999, 65535])
def test_a_code_for_no_reading(code):
    level = 40 + daily(1800)
    gaps = (np.arange(300, 5000, 350)[:, None] + np.arange(12)).ravel()
    gas = changed(changed(level + noise(0), gaps, to=code), 5500, by=25)
    outcome = judge(feed({"gas": gas, "other": 3 * level + noise(1)}, 1800))
    assert "perhaps a code for no reading" in outcome.reason(300)
    assert flagged(outcome, 1500) == [5500]


@pytest.mark.parametrize("devices", [2, 30])
def test_a_device_that_joins_late(devices):
    values = changed(noise(0, (1000, devices)) + 50 * np.arange(devices), np.s_[:600, -1], to=np.nan)
    values[900, -1] = 0  # Which is usual for the first device.
    outcome = judge(fleet(values), key=["device"])
    assert [found["key"] for found in outcome.incidents if found["kind"] == "dip"] == [f"d{devices - 1}"]


def test_a_column_that_joins_late():
    values = changed(noise(0, (3000, 2)) + np.array([4, 80]), (2500, 0), to=80).ravel()
    table = fleet(noise(1, (3000, 2))).append_column("late", pa.array(values, mask=np.arange(ROWS) < 1000))
    assert judge(table, key=["device"]).reason(5000).startswith("late=80 ")


@seeds
@pytest.mark.parametrize(("step", "every", "height"), [(60, 1, 30), (600, 1, -30), (HOUR, 1, 500), (900, 7, 30)])
def test_a_job_that_does_not_run(seed, step, every, height):
    period = every * DAY // step
    runs = np.arange(13)[:, None] * period + 4 * HOUR // step + np.arange(max(1, 1200 // step))
    outcome = judge(feed(changed(100 + noise(seed, 13 * period), np.delete(runs, 10, 0).ravel(), by=height), step))
    (incident,) = outcome.between(5 * period, 13 * period)
    assert incident["kind"] == "absent"
    assert 0 <= incident["first_record"] - 1 - runs[10, 0] <= 1.5 * HOUR / step
    assert " at 04:00)" in incident["reason"]


@seeds
@pytest.mark.parametrize(("devices", "factor", "side"), [(5, 0.7, "below"), (12, 1.2, "above"), (40, 0.85, "below")])
def test_one_key_leaves_its_peers(seed, devices, factor, side):
    sky = np.exp(wander(seed, 0.9, 1500) / 6)
    values = sky[:, None] * np.linspace(300, 500, devices) * (1 + noise(seed + 5, (1500, devices)) / 100)
    values[1200:, 3] *= factor
    outcome = judge(fleet(values), key=["device"])
    own = next(found for found in outcome.incidents if found["kind"] == "peer")
    assert own["key"] == "d3"
    assert 1200 <= own["first_record"] // devices <= 1230
    assert f"% {side} the other {devices - 1} keys" in own["reason"]
    assert len(outcome.between(100 * devices, 1500 * devices)) <= 4


@seeds
def test_every_device_of_a_failing_fleet_is_flagged(seed):
    values = changed((230 + noise(seed, (120, 1000))).round(1), 110, to=0)
    assert judge(fleet(values), key=["device"]).flags[110_000:111_000].all()
