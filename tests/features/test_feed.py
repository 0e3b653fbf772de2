"""What the first records are taken for: their time, their keys and the role of each column."""

import json

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from oddflow.core.evidence import ARRIVAL_TIME, NO_TIME
from oddflow.core.settings import load_settings
from oddflow.features.feed import Feed, find_feed, infer_feed
from oddflow.features.roles import Role, infer_roles
from oddflow.features.warm_up import WarmUp
from oddflow.state.migrations.version_1.feed import feed_of
from oddflow.state.migrations.version_1.origin import Origin

ROWS = np.arange(256)
TIMES = pd.date_range("2024-12-20", periods=len(ROWS), freq="90min", unit="ns")
RANDOM = np.random.default_rng(0)
LEVEL, NOISE, SHUFFLED = np.sin(ROWS / 9).round(2), RANDOM.normal(size=len(ROWS)), RANDOM.permutation(ROWS)


def understood(columns, find=infer_feed, **flags):
    table, settings = pa.table(columns), load_settings(flags=flags)
    roles = infer_roles(table, settings)
    return find(settings, table, roles), roles


def spelled(**layouts):
    return {name: list(TIMES.strftime(layout)) for name, layout in layouts.items()}


@pytest.mark.parametrize(
    "columns",
    [
        {name: getattr(TIMES, name) for name in ("year", "month", "day", "hour", "minute")},
        spelled(YY="%y", MM="%m", DD="%d", hh="%H", mm="%M"),
        spelled(Year="%Y", Month="%B", Day="%d", Time="%H:%M"),
        spelled(obs_year="%Y", obs_doy="%j", obs_hour="%H", obs_min="%M"),
        spelled(startYear="%Y", startMonth="%m", startDay="%d", startHour="%H", startMinute="%M"),
        spelled(date="%Y-%m-%d", hr="%H", min="%M", weekday="%w", month="%m"),
        spelled(stamp="%Y-%m-%d %H:%M", year="%Y", hour="%H"),
        spelled(Date="%d/%m/%Y", Time="%H.%M.%S"),
        spelled(Date="%d.%m.%Y", Zeit="%H.%M"),
        spelled(date="%Y%m%d", time="%H%M%S"),
        spelled(day="%Y-%m-%d", at="%I:%M %p"),
        spelled(when="%d.%m.%Y %H.%M.%S"),
        {"Date": 45_646 + ROWS / 16},
    ],
    ids=" ".join,
)
def test_the_time_is_read_and_not_modelled(columns):
    feed, roles = understood(columns | {"level": LEVEL})
    restored = Feed.from_state(json.loads(json.dumps(feed.state())))
    assert restored == feed and roles.modelled == ["level"]
    np.testing.assert_array_equal(restored.times(pa.table(columns)), TIMES.asi8)


def test_a_date_in_parts_that_does_not_exist_is_no_time():
    feed, _ = understood(spelled(year="%Y", month="%m", day="%d", hour="%H") | {"level": LEVEL})
    cells = {
        "year": ["2024"] * 4,
        "month": ["2", "2", "13", "2"],
        "day": ["29", "31", "1", "1"],
        "hour": [0, 0, 0, None],
    }
    assert (feed.times(pa.table(cells)) != NO_TIME).tolist() == [True, False, False, False]


def test_readings_with_the_name_of_a_unit_of_time_stay_readings():
    small = RANDOM.integers(1, 12, len(ROWS))
    readings = dict.fromkeys(("trips_per_hour", "rain_mm", "cost_month", "min", "max"), small) | {"hr": small + 60}
    _, roles = understood(spelled(date="%Y-%m-%d", hour="%H") | readings | {"level": LEVEL})
    assert roles.modelled == [*readings, "level"]


def test_a_table_has_a_clock_though_its_times_are_out_of_order():
    columns = {"paid": TIMES[SHUFFLED], "fare": NOISE}
    assert understood(columns)[0] is None
    feed, roles = understood(columns, find_feed)
    assert (feed.time, feed.direction, roles.modelled) == ("paid", 0, ["fare"])


def test_a_rule_makes_no_feed():
    assert understood({"fare": NOISE}, series={"columns": {"fare": {"min": 0, "direction": "up"}}})[0] is None


@pytest.mark.parametrize("own", [{}, {"ts": TIMES}], ids=["alone", "beside a time"])
def test_the_time_of_arrival_is_the_last_resort_and_has_no_role(own):
    feed, roles = understood({ARRIVAL_TIME: TIMES, "level": LEVEL} | own)
    assert feed.time == next(iter(own), ARRIVAL_TIME) and ARRIVAL_TIME not in roles.by_column


@pytest.mark.parametrize(
    ("name", "length", "is_key"), [("where", 100, True), ("station", 256, True), ("status", 256, False)]
)
def test_sources_that_come_one_after_the_other(name, length, is_key):
    columns = {name: np.array(["a", "b", "c"])[ROWS // length], "time": TIMES[ROWS % length], "level": LEVEL}
    assert understood(columns)[0].keys == [name] * is_key


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("a", np.sort(RANDOM.integers(100, 300, len(ROWS))), Role.NUMBER),
        ("a", RANDOM.integers(1, 900, len(ROWS)).cumsum(), Role.NUMBER),
        ("invoice_no", RANDOM.integers(1, 900, len(ROWS)).cumsum(), Role.COUNTER),
        ("a", RANDOM.choice([1, 1, 1, 2, 9], len(ROWS)).cumsum(), Role.COUNTER),
        ("a", RANDOM.choice([0, 1, 1], len(ROWS)).cumsum(), Role.COUNTER),
        ("a", np.where(ROWS < 230, "offline", NOISE.astype(str)), Role.NUMBER),
        ("a", RANDOM.choice(["1", "2", "more", "none given"], len(ROWS)), Role.CATEGORY),
    ],
)
def test_roles(name, cells, role):
    assert understood({name: cells, "b": NOISE})[1].by_column[name] == role


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(
    ("columns", "flags"),
    [
        *((spelled(t=layout), {}) for layout in ("%FT%TZ", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M")),
        *((spelled(t=layout), {}) for layout in ("%d/%b/%Y:%T +0100", "%a %b %d %T %Y", "%Y%m%d%H%M%S", "%s")),
        (spelled(date="%d.%m.%Y", clock="%H:%M"), {}),
        ({"installed": TIMES[SHUFFLED], "ms": TIMES.asi8 // 10**6}, {}),
        ({"installed": TIMES[SHUFFLED]}, {}),
        ({"t": TIMES[ROWS // 2], "pump": np.array(["a", "b"])[ROWS % 2]}, {}),
        ({"t": TIMES, "b": ROWS % 2, "a": ROWS % 3}, {"key": ["a,b"]}),
        ({"t": ROWS / 10}, {"time": "t"}),
        ({"t": TIMES, "level": NOISE, "other": NOISE[SHUFFLED]}, {}),
    ],
)
def test_a_feed_of_version_1_is_recovered(columns, flags, newest_first):
    table = pa.table({"level": LEVEL} | columns)[:: -1 if newest_first else 1]
    feed, roles = understood(table, **flags)
    (warm_up := WarmUp()).add(table)
    origin = Origin(msgspec.to_builtins(load_settings(flags=flags)), roles.by_column, warm_up.state(), is_frozen=False)
    recovered = Feed.from_state(feed_of(origin))
    assert recovered.state() | {"clock": None} == feed.state() | {"clock": None}
    np.testing.assert_array_equal(recovered.times(table), feed.times(table))
