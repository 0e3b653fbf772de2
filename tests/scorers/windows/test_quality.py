"""The faults of tables and feeds, by the windows alone."""

import io
import re

import numpy as np
import pyarrow as pa
import pytest
from scorers.windows.streams import DAY, HOUR, MINUTE, arrivals, daily, during, news, orders, stamps, started, watch

from oddflow.scorers.windows.quality import Quality
from oddflow.state.archive import read_archive, write_archive

BREAK = DAY + 13 * HOUR


@pytest.fixture
def random():
    return np.random.default_rng(5)


@pytest.fixture
def seconds(random):
    return arrivals(random, 2, 0.3, daily)


@pytest.fixture
def columns(random, seconds):
    return orders(random, seconds)


def spoil(columns, seconds, name, share, value):
    columns[name][during(seconds, BREAK, 2 * HOUR) & (np.random.default_rng(0).random(len(seconds)) < share)] = value


def lasting(found):
    return [each for each in found if each[1] is not None]


@pytest.mark.parametrize(
    ("name", "share", "value", "kind", "reason"),
    [
        ("total", 0.5, None, "missing", r"total is empty in [3-7]\d% of records \(usual 0%\)"),
        ("total", 0.5, " N/A ", "missing", r"total is empty in [3-7]\d% of records \(usual 0%\)"),
        (
            "total",
            0.06,
            "#REF!",
            "invalid",
            r'total is not a number in [\d.]+% of records, such as "#REF!" \(usual 0%\)',
        ),
        ("order", 0.3, "undefined", "invalid", r'order breaks its pattern in \d+% of records, such as "undefined" .*'),
        ("order", 1, "null", "missing", r"order is empty in 100% of records \(usual 0%\)"),
        ("time", 0.4, np.datetime64(0, "ms"), "invalid", r'time is far from .*, such as "1970-01-01 .*'),
        (
            "result",
            0.3,
            "refused",
            "share",
            r"result=refused in [2-5]\d% of records \(usual [23](\.\d)?% to [456](\.\d)?%\)",
        ),
        ("result", 0.2, "timeout", "share", r"result=timeout in \d+% of records \(usual 0%\)"),
    ],
)
def test_a_spoiled_column_is_one_incident_that_lasts(name, share, value, kind, reason, columns, seconds):
    spoil(columns, seconds, name, share, value)
    found = watch(columns)
    onset, *_, recovery = lasting(found)
    assert len({each[1] for each in lasting(found)}) == 1
    assert len(found) <= 4
    assert BREAK <= seconds[onset[0]] < BREAK + 15 * MINUTE
    assert BREAK + 2 * HOUR < seconds[recovery[0]] < BREAK + 3 * HOUR
    assert (onset[2], recovery[2]) == (kind, "recovery")
    assert re.fullmatch(reason, onset[3])


def test_a_value_vanishes_and_its_return_is_no_incident(columns, seconds):
    columns["region"][during(seconds, BREAK, 3 * HOUR) & (columns["region"] == "east")] = "north"
    onset, recovery = watch(columns)
    assert re.match(r"region=east in 0(\.\d+)?% of records \(usual 1\d% to", onset[3])
    assert recovery[2] == "recovery"


@pytest.mark.parametrize(("dropped", "subject"), [((), "order"), (("order",), "the whole record")])
def test_a_batch_comes_twice(dropped, subject, columns):
    rows = np.r_[:20_000, 19_500 : len(columns["order"])]
    onset, _ = watch({name: cells[rows] for name, cells in columns.items() if name not in dropped})
    assert 20_000 < onset[0] < 20_050
    assert onset[2:] == ("duplicate", f"{subject} repeats earlier values in 100% of records (usual 0%)")


def test_a_json_field_stops_coming(columns):
    table = pa.table(columns)
    quality = started(table)[0]
    assert news(quality, table[:9000]) == []
    cell, onset, *_ = news(quality, table[9000:].drop_columns("total"))
    assert cell[2:] == ("missing", "total is empty (filled in all 9,000 records before)")
    assert onset[3] == "total is empty in 100% of records (usual 0%)"


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("region", "", "region is empty (filled in all 7,000 records before)"),
        ("total", "12,5O", 'total="12,5O" is not a number (none in 7,000 records before)'),
        ("order", "N-123", 'order="N-123" breaks its pattern (usual like "X-99999999";'),
        ("order", "N_10000001", 'order="N_10000001" breaks its pattern'),
        ("time", np.datetime64("1970-01-01"), 'time="1970-01-01 00:00:00.000" is far from its other times'),
        ("time", np.datetime64("2099-12-31"), 'time="2099-12-31 00:00:00.000" is far from its other times'),
        ("time", np.datetime64("9999-12-31"), 'time="9999-12-31 00:00:00.000" is not a time'),
        ("due", np.datetime64("1970-01-01"), 'due="1970-01-01 00:00:00.000" is far from its other times'),
    ],
)
def test_a_single_cell(name, value, reason, columns, random):
    columns["due"] = columns["time"] + random.integers(30, size=len(columns["time"])).astype("m8[D]")
    columns[name][7000] = value
    ((row, subject, _, said),) = watch(columns)
    assert (row, subject, said[: len(reason)]) == (7000, None, reason)


def test_volume_falls_for_one_key(columns, seconds, random):
    kept = ~during(seconds, BREAK, 3 * HOUR) | (columns["region"] != "south") | (random.random(len(seconds)) < 0.15)
    onset, _ = watch({name: cells[kept] for name, cells in columns.items()}, key=["region"])
    assert re.fullmatch(r"south: \d+ records an hour \(usual \d+ to \d+ at this time of day\)", onset[3])


def test_a_gap_counts_among_orders_but_not_in_a_recording_of_readings(columns, seconds, random):
    kept = ~during(seconds, BREAK, 2 * HOUR)
    assert watch({name: cells[kept] for name, cells in columns.items()})[0][3].startswith("no records for 2 h (usual")
    ticks = np.delete(np.arange(5000) * 60, np.s_[3000:3100])
    assert watch({"time": stamps(ticks), "volts": random.normal(size=len(ticks))}) == []


@pytest.mark.parametrize("order", ["as it came", "newest first", "shuffled", "region", "order", "total"])
def test_a_healthy_file_is_quiet_in_any_order(order, columns, random):
    count = len(columns["order"])
    columns |= {
        "customer_id": random.integers(200_000, size=count),
        "token": np.array([f"{number:08x}" for number in random.integers(2**32, size=count)]),
        "serial": np.char.add("S-", np.arange(count).astype(str)),
        "born": np.datetime64("1940-01-01") + random.integers(60 * 365, size=count).astype("m8[D]"),
        "coupon": np.where(random.random(count) < 0.3, "TEN", ""),
    }
    rows = {
        "as it came": np.arange(count),
        "newest first": np.arange(count)[::-1],
        "shuffled": random.permutation(count),
    }
    rows = rows[order] if order in rows else np.argsort(columns[order].astype(str), kind="stable")
    assert watch({name: cells[rows] for name, cells in columns.items()}) == []


def test_thin_keys_are_quiet(columns, random):
    count = len(columns["order"])
    columns["shop"] = np.char.add("shop-", (random.zipf(1.3, count) % 3000).astype(str))
    columns["total"][random.random(count) < 0.2] = ""
    assert watch(columns, key=["shop"]) == []


def test_hundreds_of_columns_with_gaps_are_nearly_quiet(random):
    shares = 10 ** random.uniform(-5, -0.5, 300)
    found = watch(
        {f"x{n}": pa.array(random.random(15_000), mask=random.random(15_000) < p) for n, p in enumerate(shares)}
    )
    assert lasting(found) == []
    assert len(found) <= 3


def test_a_new_kind_of_device_lacks_nothing(random):
    rows = np.arange(8000)
    is_meter, readings = (rows > 3000) & (rows % 2 == 0), random.normal(20, 1, len(rows))
    columns = {"time": stamps(np.cumsum(np.where(rows > 3000, 40, 60))), "device": np.where(is_meter, "meter", "hall")}
    assert [
        each for each in watch(columns | {"lux": pa.array(readings, mask=is_meter)}, key=["device"]) if "lux" in each[3]
    ] == []
    found = watch(columns | {"lux": pa.array(readings, mask=is_meter | (rows > 6000))}, key=["device"])
    assert "hall: lux is empty in 100% of records (usual 0%)" in [each[3] for each in found]


@pytest.mark.parametrize("settings", [{}, {"key": ["region"]}, {"window": 200}, {"window": "10min"}])
@pytest.mark.parametrize("has_warm_up", [True, False])
def test_chunks_and_restarts_change_nothing(settings, has_warm_up, columns, seconds, random):
    spoil(columns, seconds, "total", 0.2, "#REF!")
    columns["order"][9000:9400], columns["result"][15_000], columns["time"][500] = columns["order"][:400], "", 0
    columns["total"][:40] = ""
    table = pa.table(columns)
    quality, settings, roles = started(table, **settings)
    start = quality.state() if has_warm_up else None
    expected = news(Quality.restored(settings, roles, start), table)
    assert {"invalid", "duplicate", "missing", "recovery"} <= {each[2] for each in expected}

    quality, found = Quality.restored(settings, roles, start), []
    cuts = sorted(
        [0, 100, 100, *(each[0] + side for each in expected for side in (0, 1)), *random.integers(len(table), size=12)]
    )
    for number, (first, last) in enumerate(zip(cuts, [*cuts[1:], len(table)], strict=True)):
        found += news(quality, table[first:last], first)
        if number % 4 == 1:
            write_archive(file := io.BytesIO(), "test", quality.state())
            file.seek(0)
            quality = Quality.restored(settings, roles, read_archive(file, "test", "state"))
    assert found == expected


def test_a_frozen_feed_keeps_its_shares_for_another_stream(columns, seconds):
    table = pa.table(columns)
    quality = started(table)[0]
    news(quality, table)
    quality.freeze()
    columns["time"] += np.timedelta64(3000, "D")
    columns["result"][:2000:2] = "refused"
    onset, recovery = news(quality, pa.table(columns))
    assert (onset[0] < 100, onset[2], recovery[2]) == (True, "share", "recovery")


def test_a_plain_table_is_counted_only_once_it_has_a_flaw(random):
    table = pa.table({"x": pa.array(random.random(9000), mask=np.arange(9000) >= 8000)})
    quality = started(table)[0]
    assert news(quality, table[:7000]) == quality.watcher.store.names == []
    assert news(quality, table[7000:], 7000) == watch(table) != []


@pytest.mark.parametrize("is_told", [False, True])
def test_another_part_of_the_stream_has_its_own_pace_and_mix(is_told, random):
    seconds = arrivals(random, 0.5, 1, lambda seconds: np.where(seconds < 6 * HOUR, 1, 0.3))
    columns, cut = orders(random, seconds), int(seconds.searchsorted(6 * HOUR))
    columns["region"][cut:] = random.choice(["west", "islands"], len(seconds) - cut)
    columns["total"][seconds > 10 * HOUR] = None
    quality = started(table := pa.table(columns))[0]
    news(quality, table[:cut])
    if is_told:
        quality.forget_pace()
    kinds = {each[2] for each in news(quality, table[cut:], cut)}
    assert kinds == ({"missing"} if is_told else {"missing", "volume", "share"})
