"""Many devices in one feed."""

import numpy as np
import pyarrow as pa
import pytest
from scorers.series.feeds import changed, feed, fleet, judge, noise, restarted, wander
from support import started_model

from oddflow.core.errors import UsageError


def readings(rounds, devices, seed=0):
    """Return devices from near 5 to near 5,000, each with a tenth of that as its standard deviation."""
    return (5 + noise(seed, (rounds, devices)) / 2) * np.geomspace(1, 1000, devices)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("rounds", "device"), [(60, 0), (300, 17), (300, 199)])
def test_a_spike_on_one_of_200_devices(seed, rounds, device):
    values = readings(rounds, 200, seed)
    values[-5, device] += values[:, device].mean()
    outcome = judge(fleet(values), key=["device"])
    assert outcome.flags[(rounds - 5) * 200 + device]
    assert outcome.flags.mean() <= 0.0005
    assert max(outcome.incidents, key=lambda incident: incident["peak_score"])["key"] == f"d{device}"


def test_a_new_key_is_protected_after_30_records():
    values = changed(readings(500, 3), np.s_[:400, 2], to=np.nan)
    values[430, 2] *= 4
    assert [(found["key"], found["kind"]) for found in judge(fleet(values), key=["device"]).incidents] == [
        ("d2", "spike")
    ]


def test_a_key_of_two_columns_in_long_records():
    table = fleet(changed(readings(300, 4), (200, 1), by=50))
    sites, sensors = np.tile(list("aabb"), 300), np.tile(["temp", "flow"], 600)
    table = table.drop_columns("device").append_column("site", [sites]).append_column("sensor", [sensors])
    outcome = judge(table, key=["site", "sensor"])
    assert [incident["key"] for incident in outcome.incidents] == ["a/flow"]
    assert "keys: 4 by site, sensor" in outcome.summary


def test_devices_that_take_turns_are_found_without_being_named():
    table = fleet(changed(readings(300, 6), (200, 0), by=5))
    assert judge(table).verdicts.equals(judge(table, key=["device"]).verdicts)


def test_a_file_sorted_by_key_has_the_same_flags_and_no_silences():
    table = fleet(changed(readings(400, 5), (300, 3), to=0))
    outcome = judge(table.sort_by("device"), key=["device"])
    assert np.flatnonzero(outcome.flags).tolist() == [3 * 400 + 300]
    assert len(outcome.incidents) == 1


def test_keys_without_times():
    outcome = judge(fleet(changed(readings(300, 5), (200, 0), by=5)).drop_columns("time"), key=["device"])
    assert np.flatnonzero(outcome.flags).tolist() == [1000]


def test_a_key_that_stops_while_others_go_on():
    opened, closed = judge(fleet(changed(readings(400, 5), np.s_[200:300, 3], to=np.nan)), key=["device"]).events
    assert (opened["event"], opened["kind"], opened["key"]) == ("open", "silent", "d3")
    assert opened["reason"] == "d3 has not reported since 2024-03-04T03:19:00 (usually every 60 s)"
    assert 1000 < opened["first_record"] < 1000 + 4 * 15
    assert (closed["start"], closed["end"]) == ("2024-03-04T03:19:00", "2024-03-04T05:00:00")


def test_an_outage_of_all_keys_is_a_gap():
    assert not judge(fleet(changed(readings(600, 5), np.s_[200:400], to=np.nan)), key=["device"]).events


def test_keys_that_report_at_random_are_not_silent():
    random = np.random.default_rng(0)
    devices = random.choice(40, 30_000, p=np.arange(1, 41) / 820).astype(str)
    outcome = judge(
        feed(noise(0, 30_000), seconds=random.exponential(3, 30_000).cumsum(), device=devices), key=["device"]
    )
    assert not [incident for incident in outcome.incidents if incident["kind"] == "silent"]


def test_silence_after_a_set_time():
    table = fleet(changed(readings(400, 5), np.s_[200:230, 3], to=np.nan))
    assert not judge(table, key=["device"], series={"silent_after": "1h"}).events
    assert judge(table, key=["device"], series={"silent_after": "20 min"}).events


def test_idle_keys_are_evicted_and_counted_and_busy_ones_kept():
    names = np.where(np.arange(4000) % 2, np.arange(4000).astype(str), "busy")
    table = feed(changed(noise(0, 4000), 3900, by=12), device=names)
    outcome = judge(table, key=["device"], series={"max_keys": 16})
    assert np.flatnonzero(outcome.flags).tolist() == [3900]
    assert "keys: 15 by device; 1,986 idle ones evicted at the limit of 16" in outcome.summary


def test_a_thousand_columns():
    values = changed(noise(0, (1000, 400)) + np.arange(400) / 20, (777, 350), by=15)
    outcome = judge(feed({f"c{column}": readings for column, readings in enumerate(values)}))
    assert outcome.reason(350).startswith("c777=")
    assert outcome.flags.sum() < 10


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"key": ["devise"]}, "did you mean 'device'"),
        ({"time": "tim"}, "did you mean 'time'"),
        ({"time": "device"}, "'d0' is not a time"),
        ({"key": ["device"], "ignore": ["value"]}, "need a column of numbers"),
    ],
)
def test_wrong_columns_are_named(settings, message):
    with pytest.raises(UsageError, match=message):
        judge(fleet(readings(50, 3)), **settings)


def test_a_missing_key_is_a_key_of_its_own():
    table = feed(np.tile([5.0, 5000.0], 500) + noise(0, 1000), device=pa.array(["a", None] * 500))
    assert not judge(table, key=["device"]).flags.any()


def test_after_a_rebalance_no_key_is_awaited_and_none_has_jumped():
    values = np.column_stack([wander(device, 1, 900) for device in range(4)])
    values[400:800, :2] = np.nan
    before, after = fleet(values)[:1600], fleet(values)[1600:]
    judge(before, model=(model := started_model(before, key=["device"])))
    unaware = restarted(model)
    model.scorer.forget_pace()
    assert {found["kind"] for found in judge(after, model=model).incidents} <= {"volume"}
    assert "silent" in {found["kind"] for found in judge(after, model=unaware).incidents}


def test_a_state_that_is_common_among_keys_is_not_new_to_a_thin_one():
    random = np.random.default_rng(0)
    results = np.where(random.random((400, 100)) < 0.04, "refused", "done").astype(object)
    results[390, 7] = "lost"
    table = fleet(noise(0, (400, 100))).append_column("result", pa.array(results.ravel()))
    incidents = [found for found in judge(table, key=["device"]).incidents if found["kind"] == "category"]
    assert [found["first_record"] for found in incidents] == [39_008]
