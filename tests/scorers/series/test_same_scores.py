"""Scores and events depend on the records before them, and on no cut or restart. A frozen model learns nothing."""

import numpy as np
import pytest
from scorers.series.feeds import changed, daily, feed, fleet, judge, noise, restarted, wander
from support import started_model

from oddflow.model.thresholds import histogram


def eventful():
    """Six devices with a shift, a stuck spell, a silence, a nightly job, spikes, a relation and passing strangers."""
    random = np.random.default_rng(0)
    values = noise(0, (1500, 6)) + daily(900, 1500)[:, None]
    values[700:, 0] += 30
    values[400:700, 1] = 3
    values[900:1100, 2] = np.nan
    values[8::96, 3] += 40
    values[random.random(values.shape) < 0.002] += 25
    table = fleet(values, 900)
    rows = np.arange(len(table))
    names = np.where((rows % 41 == 0) & (rows > 300), rows.astype(str), table["device"].to_numpy())
    twin = changed(2 * table["value"].to_numpy() + noise(1, len(rows)) / 10, np.s_[5000:5200], by=5)
    return table.set_column(1, "device", [names]).append_column("twin", [twin])


CASES = {
    "keys": (eventful(), {"key": ["device"], "series": {"max_keys": 24}}),
    "a budget": (eventful(), {"alerts": "2/day", "series": {"close_after": "3h"}}),
    "maybe a table": (feed({"a": changed(noise(0), np.s_[900:], by=9), "b": noise(1), "c": noise(2) > 1}), {}),
    "no times": (feed({"a": wander(0, 1), "b": wander(1, 1)}).drop_columns("time"), {}),
    "a total": (feed(np.random.default_rng(0).poisson(5, 3000).cumsum()), {}),
}


@pytest.mark.parametrize("case", CASES)
def test_for_any_cut_and_across_restarts(case):
    table, settings = CASES[case]
    expected = judge(table, **settings)
    assert judge(table, 97, **settings) == expected
    assert judge(table, 730, between=restarted, **settings) == expected
    assert judge(table[:700], 1, **settings).verdicts.equals(expected.verdicts[:700])


def test_the_eventful_feed_is_eventful():
    table, settings = CASES["keys"]
    outcome = judge(table, **settings)
    assert {"peer", "stuck", "silent", "spike", "relation"} <= {incident["kind"] for incident in outcome.incidents}
    assert "evicted" in outcome.summary


def fitted(table, **settings):
    model = started_model(table, **settings)
    model.freeze(histogram(model.score(table)["anomaly_score"].to_numpy()))
    return restarted(model)


@pytest.mark.parametrize("values", [noise, lambda seed: daily() + noise(seed), lambda seed: wander(seed, 0.98)])
def test_a_frozen_model_is_quiet_on_more_of_the_same_and_never_accepts_a_shift(values):
    model = fitted(feed(values(0), 300))
    flags = judge(feed(changed(values(1), np.s_[3000:], by=60), 300), model=model).flags
    assert flags[:3000].sum() <= 3
    assert flags[3020:].all()


def test_a_frozen_model_knows_the_nightly_job():
    nights = np.arange(20) * 288 + 24
    model = fitted(feed(changed(noise(0), nights, by=30), 300))
    flags = judge(feed(changed(noise(1), [*nights, 3024], by=30), 300), model=model).flags
    assert np.flatnonzero(flags).tolist() == [3024]


def test_a_frozen_model_learns_only_keys_that_are_new_to_it():
    model = fitted(fleet(noise(0, (500, 2))), key=["device"])
    later = changed(noise(1, (500, 3)) + np.array([0, 9, 500]), (400, 2), by=15)
    outcome = judge(fleet(later), 200, model=model, between=restarted)
    assert [(found["key"], found["count"] > 480) for found in outcome.incidents] == [("d1", True), ("d2", False)]


@pytest.mark.parametrize("period", [50, 188.5])
def test_a_frozen_model_takes_up_a_cycle_at_any_point(period):
    wave = np.sin(2 * np.pi * np.arange(6000) / period)
    model = fitted(feed(wave[:5020] + noise(0, 5020) / 100, 300))
    flags = judge(feed(changed(wave + noise(1) / 100, 3000, by=0.8), 300), model=model).flags
    assert np.flatnonzero(flags).tolist() == [3000]
