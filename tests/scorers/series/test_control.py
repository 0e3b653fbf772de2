"""The alert budget, the rules for columns, and the spans."""

import numpy as np
import pyarrow as pa
import pytest
from scorers.series.feeds import changed, feed, fleet, judge, noise

from oddflow.core.errors import UsageError

SPIKES = changed(noise(0), [1000, 2000, 3000, 4000], to=[12, -12, 40, -40])


def flagged(values, **rule):
    return np.flatnonzero(judge(feed(values), series={"columns": {"value": rule}}).flags).tolist()


@pytest.mark.parametrize(
    ("rule", "rows"),
    [
        ({}, [1000, 2000, 3000, 4000]),
        ({"direction": "up"}, [1000, 3000]),
        ({"direction": "down"}, [2000, 4000]),
        ({"min_change": 20}, [3000, 4000]),
        ({"min_change": 20, "direction": "up", "min": -30}, [3000, 4000]),
    ],
)
def test_rules(rule, rows):
    assert flagged(SPIKES, **rule) == rows


def test_rules_hold_for_a_shift_and_beside_other_columns():
    values = changed(noise(0), np.s_[3000:], by=-8)
    assert not flagged(values, direction="up")
    table = feed({"value": values, "a": noise(1), "b": noise(2)})
    assert judge(table, series={"columns": {"value": {"min_change": 20}}}).flags.sum() <= 2


@pytest.mark.parametrize("settings", [{}, {"alerts": "1/week"}, {"sensitivity": 1e-8}])
def test_a_limit_holds_from_the_first_record_and_never_becomes_normal(settings):
    values = changed(noise(0), np.r_[0, 3000:6000], by=20)
    outcome = judge(feed(values), series={"columns": {"value": {"max": 10}}}, **settings)
    assert (outcome.flags == (values > 10)).all()
    assert outcome.reason(5000).endswith("(above the limit of 10)")
    assert {incident["kind"] for incident in outcome.incidents} == {"limit"}


@pytest.mark.parametrize(("span", "count"), [(100, 100), (1500, 1500), ("2h", 120), ("1 day", 1440)])
def test_a_change_is_accepted_after_the_set_span(span, count):
    (incident,) = judge(feed(changed(noise(0), np.s_[3000:], by=8)), series={"accept_after": span}).incidents
    assert count <= incident["count"] <= count + 10


@pytest.mark.parametrize(("span", "count"), [(30, 2), (200, 1), ("3 hours", 1), ("10min", 2)])
def test_an_incident_closes_after_the_set_span(span, count):
    table = feed(changed(noise(0), [3000, 3100], by=12))
    assert len(judge(table, series={"close_after": span}).incidents) == count


@pytest.mark.parametrize(("budget", "per_day"), [("1/day", 1), ("4 per day", 4), ("1/6h", 4), ("2/week", 2 / 7)])
@pytest.mark.parametrize("devices", [1, 5])
def test_a_budget_is_spent_but_not_overspent(budget, per_day, devices):
    days = 35
    values = np.random.default_rng(0).standard_t(4, (days * 720, devices))
    values[30 * 720, 0] = 500
    outcome = judge(fleet(values, 120), key=["device"], alerts=budget)
    assert 0.4 * per_day * days <= len(outcome.incidents) <= 1.1 * per_day * days + 1
    assert outcome.flags[30 * 720 * devices]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alerts": "often"}, "such as 1/day"),
        ({"alerts": "0/day"}, "such as 1/day"),
        ({"alerts": "1/ms"}, "such as 1/day"),
        ({"series": {"accept_after": "a while"}}, "series.accept_after"),
        ({"series": {"columns": {"valeu": {}}}}, "did you mean 'value'"),
        ({"series": {"columns": {"value": {"maximum": 1}}}}, "did you mean"),
        ({"series": {"columns": {"value": {"min": 2, "max": 1}}}}, "min is above max"),
    ],
)
def test_wrong_settings(settings, message):
    with pytest.raises(UsageError, match=message):
        judge(feed(SPIKES), **settings)


def test_a_budget_needs_times():
    with pytest.raises(UsageError, match="--time"):
        judge(pa.table({"value": SPIKES}), alerts="1/day")
