"""`[[mute]]`, `[[always]]`, hard limits and dismissals."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest

import oddflow
from oddflow.core.settings import load_settings

START = datetime.datetime(2026, 3, 2)
FAULTS = [1000, 1501, 2600]


def pumps(**faults):
    """Two pumps that take turns each minute. Record 1501 is of the second, at 01:01 on the second day."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"ts": pd.date_range(START, periods=3000, freq="min"), "pump": ["pump-1", "fan-2"] * 1500})
    frame = frame.assign(flow=random.uniform(19, 21, 3000), heat=random.uniform(59, 61, 3000))
    for column, values in (faults or {"flow": dict.fromkeys(FAULTS, 90)}).items():
        frame.loc[list(values), column] = list(values.values())
    return frame


def log(odd):
    return [
        {"level": "error" if row in odd else "info", "msg": odd.get(row, f"request {row} done")} for row in range(3000)
    ]


def flagged(scored):
    return np.flatnonzero(pd.DataFrame(scored)["is_anomaly"]).tolist()


@pytest.mark.parametrize(
    ("rule", "left"),
    [
        ({"key": "fan-*"}, [1000, 2600]),
        ({"key": "fan-*", "column": "heat"}, FAULTS),
        ({"column": "flow"}, []),
        ({"kind": "spike"}, []),
        ({"kind": "burst"}, FAULTS),
        ({"match": r"^flow=9\d"}, []),
        ({"daily": "23:30-01:30"}, [1000, 2600]),
        ({"from": datetime.date(2026, 3, 3), "until": datetime.date(2026, 3, 3)}, [1000]),
        ({"from": "2026-03-03T02:01:00+01:00", "until": "2026-03-03T02:02:00+01:00"}, [1000, 2600]),
    ],
)
def test_a_mute_needs_all_of_its_conditions(rule, left):
    scored = oddflow.score(pumps(), key="pump", mute=[rule])
    assert flagged(scored) == left
    assert (scored["anomaly_score"][FAULTS] >= 4).all() and scored["anomaly_incident"].nunique() == len(left)


def test_a_muted_column_does_not_hide_another():
    frame = pumps(flow={1000: 900, 2000: 900}, heat={2000: 75})
    assert flagged(oddflow.score(frame, key="pump", mute=[{"column": "flow"}])) == [2000]


def test_always_wins_over_a_mute_and_flags_no_more_than_it_names():
    scored = oddflow.score(pumps(), key="pump", mute=[{"column": "flow"}], always=[{"key": "fan-2"}])
    assert flagged(scored) == [1501]


def test_always_flags_an_ordinary_line_even_in_the_warm_up():
    pipeline = oddflow.Pipeline(
        always=[{"match": r"request (20|2000) "}, {"match": "never"}], mute=[{"match": "cache"}]
    )
    scored = pipeline.score(log({1500: "cache warm-up failed", 2500: "disk write failed"}))
    assert flagged(scored) == [20, 2000, 2500]
    assert [scored[row]["anomaly_incident"] for row in (20, 2000, 2500)] == [1, 2, 3]
    assert [line.rpartition(": ")[2] for line in pipeline.describe().splitlines() if line.startswith("rule")] == [
        "1 records", "2 records", "0 records",
    ]  # fmt: skip


def test_one_of_many_rules_is_found():
    rules = [{"match": f"(?P<word>cache) {number} failed"} for number in range(700)]
    assert flagged(oddflow.score(log({1500: "cache 613 failed", 2500: "disk write failed"}), mute=rules)) == [2500]


@pytest.mark.parametrize("settings", [{}, {"detector": "iqr"}], ids=["feed", "table"])
def test_what_a_timed_mute_covers_is_not_learned(settings):
    frame = pumps().drop(columns=["pump", "heat"]).assign(flow=lambda frame: frame["flow"].clip(upper=21))
    frame.loc[1440:2159, "flow"] = np.random.default_rng(1).normal(2, 0.5, 720)
    frame.loc[2300, "flow"] = 2
    rule = {"column": "flow", "from": START + datetime.timedelta(1), "until": START + datetime.timedelta(1.5)}
    assert flagged(oddflow.score(frame, mute=[rule], **settings)) == [2300]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({}, "at least one condition"),
        ({"match": "(unclosed"}, r"match='\(unclosed'"),
        ({"daily": "2-4"}, "such as 02:00-04:00"),
        ({"colum": "flow"}, "did you mean 'mute.column'"),
        ({"from": "2026-03-04T00:00:00", "until": "2026-03-03T00:00:00"}, "later than from"),
    ],
)
def test_a_wrong_rule_is_refused(rule, message):
    with pytest.raises(oddflow.UsageError, match=message):
        oddflow.Pipeline(mute=[rule])


def test_a_limit_holds_from_the_first_record_and_is_reported_once():
    pipeline = oddflow.Pipeline(series={"columns": {"flow": {"max": 50}, "heat": {"min": 0}}})
    scored = pipeline.score(pumps(flow={100: 90, 250: 95, 260: 96}, heat={100: -5})[:900])
    assert flagged(scored) == [100, 250, 260]
    assert scored["anomaly_reason"][100] == "flow=90 (above the limit of 50); heat=-5 (below the limit of 0)"
    assert scored["anomaly_incident"].dropna().tolist() == [1, 2, 2]
    assert [(event["event"], event["incident"]) for event in pipeline.events()] == [
        ("open", 1), ("close", 1), ("open", 2), ("close", 2),
    ]  # fmt: skip


def test_a_dismissal_covers_its_like_only_and_can_be_undone(tmp_path):
    frame = pumps(flow={1000: 40, 1500: 41, 1701: 41, 1900: -1, 2300: 400}, heat={2100: 81})
    pipeline = oddflow.Pipeline(key="pump")
    assert flagged(pipeline.score(frame[:1200])) == [1000]
    pipeline.dismiss(1)
    pipeline.save(tmp_path / "state")
    pipeline = oddflow.Pipeline.load(tmp_path / "state")
    # Not the same again; but another key, the other direction, another column and something far worse.
    assert [1200 + row for row in flagged(pipeline.score(frame[1200:2500]))] == [1701, 1900, 2100, 2300]
    assert "dismissals: 1, which matched 1 records" in pipeline.describe()
    pipeline.dismiss(1, undo=True)
    assert "dismissals" not in pipeline.describe()
    with pytest.raises(oddflow.OddflowError, match="no incident 99; the latest is 5"):
        pipeline.dismiss(99)


def test_a_dismissed_line_stays_quiet_when_it_comes_again():
    lines = log({500: "cache warm-up failed", 2500: "cache warm-up failed", 2700: "disk write failed"})
    pipeline = oddflow.Pipeline(threshold=2.5)
    pipeline.dismiss(pipeline.score(lines[:1000])[500]["anomaly_incident"])
    assert flagged(pipeline.score(lines[1000:])) == [1700]


def test_an_event_shows_its_worst_record_without_secrets():
    frame = pumps(flow={1000: 90, 1002: 990}).assign(api_key="hunter2", link="https://me:hunter2@host/", owner="Kim")
    opened, closed = oddflow.score(frame, key="pump", ignore="owner", incidents=True).to_dict("records")
    assert (opened["line"], closed["line"]) == (1001, 1003)
    assert json.loads(closed["record"])["flow"] == 990
    assert "hunter2" not in closed["record"] and "Kim" not in closed["record"]


def test_a_rule_may_be_written_loosely():
    (rule,) = load_settings(
        flags={"mute": {"from": "2026-03-04 13:00", "until": "2026-03-04", "key": 7, "kind": "Spike"}}
    ).mute
    assert str(rule) == "key=7, kind=spike, from=2026-03-04T13:00:00, until=2026-03-04T23:59:59.999999"


def test_nothing_lingers_after_a_long_muted_change():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"ts": pd.date_range(START, periods=3000, freq="min"), "flow": random.uniform(19, 21, 3000)})
    frame.loc[1440:2159, "flow"] -= 18
    scored = oddflow.score(frame, mute=[{"from": "2026-03-03 00:00", "until": "2026-03-03 12:00"}])
    assert not scored["is_anomaly"].any()
