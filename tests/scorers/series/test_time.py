"""Which records are a feed, and the ordinary disorder of their times."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scorers.series.feeds import HOUR, ROWS, changed, daily, feed, judge, noise, restarted, wander
from sklearn.metrics import roc_auc_score

from oddflow.core.errors import UsageError

SPIKED = changed(daily() + noise(0), 4000, by=12)


def flagged(table, **settings):
    return np.flatnonzero(judge(table, **settings).flags).tolist()


def spelled(layout, step="5min"):
    return pa.table({"when": pd.date_range("2024-03-04", periods=ROWS, freq=step).strftime(layout), "value": SPIKED})


@pytest.mark.parametrize("layout", ["%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M", "%d %b %Y %I:%M %p"])
def test_a_spelling_changes_no_score(layout):
    assert judge(spelled(layout)).verdicts.equals(judge(feed(SPIKED, 300)).verdicts)


def test_a_date_and_a_time_of_day_in_two_columns():
    table = spelled("%d.%m.%Y").append_column("clock", spelled("%H:%M")["when"])
    assert judge(table, 1000, between=restarted).verdicts.equals(judge(feed(SPIKED, 300)).verdicts)


def test_an_ambiguous_date_gets_a_message():
    with pytest.raises(UsageError, match="--date-order dmy"):
        judge(spelled("%d/%m/%Y %H:%M"))
    assert flagged(spelled("%d/%m/%Y %H:%M"), date_order="dmy") == [4000]


def test_the_time_is_the_column_that_is_in_order():
    table = feed(SPIKED, 300)
    table = table.add_column(0, "installed", table["time"].take(np.random.default_rng(0).permutation(ROWS)))
    assert "in time by: time (" in judge(table).summary


def test_chosen_columns_keep_the_time():
    assert "in time by: time (" in judge(feed(SPIKED, 300), columns=["value"]).summary


def test_newest_first():
    outcome = judge(feed(SPIKED, 300)[::-1])
    assert [incident["start"] for incident in outcome.between(288, ROWS)] == ["2024-03-17T21:20:00"]
    assert "newest first" in outcome.summary


@pytest.mark.parametrize("seed", range(3))
def test_gaps_jitter_duplicates_and_late_records_make_no_reading_odd(seed):
    random = np.random.default_rng(seed)
    seconds = changed(random.integers(200, 400, ROWS), [3000, 4000], to=[200_000, 7000]).cumsum()
    table = feed(10 * np.sin(2 * np.pi * seconds / 86_400) + noise(seed) / 2, seconds=seconds)
    rows = np.sort(np.r_[:ROWS, random.choice(ROWS, 100)])
    delays = (random.random(len(rows)) < 0.02) * random.integers(1, 30, len(rows))
    outcome = judge(table.take(rows[np.argsort(np.arange(len(rows)) + delays, kind="stable")]))
    assert [incident["kind"] for incident in outcome.incidents] == ["volume"] * 2  # The two gaps themselves.
    assert "came after a later one" in outcome.summary


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("hours", [1, -1])
def test_a_change_of_the_clocks_is_ordinary(seed, hours):
    seconds = changed(np.arange(ROWS) * 300, np.s_[12 * 288 + 24 :], by=hours * HOUR)
    assert not judge(feed(daily() + noise(seed), seconds=seconds)).incidents


@pytest.mark.parametrize("bad", [None, "soon", "1970-01-01 00:00:00", "2200-01-01 00:00:00"])
def test_a_wrong_time_costs_only_that_record(bad):
    table = spelled("%Y-%m-%d %H:%M:%S")
    times = table["when"].to_pylist()
    times[2000] = bad
    assert set(flagged(table.set_column(0, "when", [times]))) - {2000} == {4000}


def events(seed=0):
    """Return records in two clusters, and which of them lie between the two."""
    random = np.random.default_rng(seed)
    is_odd = random.random(ROWS) < 0.01
    side = np.where(is_odd, 0, random.choice([-4, 4], ROWS))
    return {name: side + random.normal(size=ROWS) for name in "abcd"} | {
        "shop": random.choice(list("xyz"), ROWS)
    }, is_odd


@pytest.mark.parametrize("steps", [np.ones(ROWS), np.random.default_rng(1).exponential(600, ROWS)])
def test_unrelated_events_are_ranked_as_well_with_a_timestamp(steps):
    columns, is_odd = events()
    plain, timed = judge(pa.table(columns)), judge(feed(columns, seconds=steps.cumsum()))
    before, after = (roc_auc_score(is_odd, outcome.verdicts["anomaly_score"]) for outcome in (plain, timed))
    assert after >= before - 0.002
    assert (timed.flags != plain.flags).sum() <= 3


def test_skewed_and_sparse_columns_score_the_same_with_a_timestamp():
    random = np.random.default_rng(0)
    columns = {f"amount{n}": random.lognormal(0, 1.5, ROWS) for n in range(5)}
    columns |= {f"flag{n}": (random.random(ROWS) < 0.02).astype(int) for n in range(40)}
    assert judge(feed(columns)).verdicts.equals(judge(pa.table(columns)).verdicts)


@pytest.mark.parametrize(
    "table",
    [
        feed(events()[0], seconds=np.random.default_rng(0).permutation(ROWS)),
        feed(events()[0], seconds=np.arange(ROWS) // 100 * 86_400),
        pa.table({"a": np.sort(noise(0)), "b": noise(1)}),
        pa.table({"a": np.sort(noise(0)), "b": np.sort(noise(0)) + noise(1) / 100}),
        pa.table({"a": wander(0, 1), "b": noise(1), "c": noise(2)}),
    ],
    ids=["times in no order", "dates alone", "sorted", "sorted with a follower", "one column wanders"],
)
def test_these_are_tables(table):
    assert "in time by" not in judge(table).summary
