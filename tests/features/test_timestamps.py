from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pyarrow as pa
import pytest

from oddflow.core.evidence import NO_TIME
from oddflow.features.timestamps import AmbiguousDateError, TimeFormat, detect_time_format, format_time
from oddflow.scorers.logs.batch import Batch

MOMENTS = [datetime(2024, 2, 10, tzinfo=UTC) + timedelta(hours=7 * step, seconds=61 * step) for step in range(99)]
EXPECTED = np.array([int(moment.timestamp()) * 10**9 for moment in MOMENTS])


def read(cells, name="column", **options):
    column = pa.chunked_array([cells])
    spelling = detect_time_format(name, column, **options)
    return spelling and spelling.parse(column)


@pytest.mark.parametrize(
    "layout",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M:%S,000",
        "%Y-%m-%d %H:%M:%S UTC",
        " %Y/%m/%d %H:%M:%S ",
        "%d.%m.%Y %H:%M:%S",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%y %I:%M:%S %p",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%B %d, %Y %I:%M:%S %p",
        "%a %b %d %H:%M:%S %Y",
        "%Y-%m-%d %H:%M:%S +0000 UTC",
        "%Y-%m-%d %H:%M:%S CEST",
        "%Y-%m-%dT%H:%M:%S+00:00[Europe/London]",
        "%d. %b %Y %Hh%M:%S",
        "%Y年%m月%d日 %H:%M:%S",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d%H%M%S",
    ],
)
def test_spellings(layout):
    np.testing.assert_array_equal(read([moment.strftime(layout) for moment in MOMENTS]), EXPECTED)


@pytest.mark.parametrize("size", [1, 10**3, 10**6, 10**9])
@pytest.mark.parametrize("convert", [int, str])
def test_epochs(size, convert):
    np.testing.assert_array_equal(read([convert(time // size) for time in EXPECTED]), EXPECTED)


def test_typed_columns():
    np.testing.assert_array_equal(read([*MOMENTS, None]), [*EXPECTED, NO_TIME])
    assert read([date(1970, 1, 2), date(9999, 1, 1)]).tolist() == [86400 * 10**9, NO_TIME]


def test_offsets_make_a_daylight_saving_change_ordinary():
    cells = ["2024-03-31T01:59:00+01:00", "2024-03-31T03:00:00+02:00", "2024-03-30T21:31:00-0330"]
    assert np.diff(read(cells)).tolist() == [60 * 10**9] * 2


@pytest.mark.parametrize("bad", ["ERR", "", None, "2024-02-30 00:00:00", "2262-01-01 00:00:00", "2024-01-01 25:00"])
def test_a_bad_cell_costs_only_that_cell(bad):
    np.testing.assert_array_equal(read([*(moment.isoformat() for moment in MOMENTS), bad]), [*EXPECTED, NO_TIME])


def test_day_and_month_are_never_guessed():
    cells = [f"03/04/2024 10:{minute:02}" for minute in range(60)]
    with pytest.raises(AmbiguousDateError, match="--date-order"):
        read(cells)
    assert format_time(int(read(cells, date_order="dmy")[0])) == "2024-04-03T10:00:00"
    assert format_time(int(read(cells, date_order="mdy")[0])) == "2024-03-04T10:00:00"


@pytest.mark.parametrize(
    "cells", [["1.5", "2.5"], [1, 2, 3], ["a", "b"], ["10.0.0.1"], ["1.2.3"], [None], [1.7e9, 1.2e9, 1.9e9], [True]]
)
def test_other_columns_are_not_times(cells):
    assert read(cells) is None


def test_a_declared_column_may_count_seconds_from_any_start():
    assert read([0.0, 0.5, 1.0], declared=True).tolist() == [0, 5 * 10**8, 10**9]


@pytest.mark.parametrize("layout", ["%Y-%m-%dT%H:%M:%S.%f+01:00", "%d.%m.%Y %H:%M", "%a, %d %b %y %I:%M %p", "%s.%f"])
def test_damaged_cells_are_read_the_same_alone_and_among_others(layout):
    random = np.random.default_rng(0)
    cells = [moment.strftime(layout) for moment in MOMENTS]
    spelling = detect_time_format("time", pa.chunked_array([cells]))
    damaged = []
    for cell in cells * 3:
        place, cut = random.integers(len(cell)), random.integers(3)
        damaged.append(cell[:place] + random.choice([*"0139-+:.,/ TZe\0٣", "", "9" * 30]) + cell[place + cut :])
    together = spelling.parse(pa.chunked_array([damaged]))
    assert together.tolist() == [spelling.parse(pa.array([cell]))[0] for cell in damaged]
    assert all(format_time(time) for time in together[together != NO_TIME].tolist())


@pytest.mark.parametrize(
    "stamp",
    [
        *(f"2024-03-01 10:00:00.25{zone}" for zone in ("", "Z", "+02", " +02", "-0330", " +05:45", " UTC", " GMT+01")),
        *("2023-02-29 10:00:00", "2024-02-31 10:00:00", "2024-04-31T10:00:00Z", "2100-02-29 10:00:00"),
        *("2016-12-31 23:59:60", "2024-03-01 24:00:00", "2024-03-01 25:00:00", "2024-13-01 10:00:00"),
        *("31.01.2024 10:00:00", "2024/3/1 10:00:00", "03/04/2024 10:00:00", "20240301-10:00:00:123"),
        *("March 1, 2024 12:00:00 AM", "1 Mar 2024 01:00:00 p.m.", "Fri Mar  1 10:00:00 CET 2024"),
    ],
)
def test_a_log_and_a_column_agree(stamp):
    line = Batch(pa.array([f"{stamp} INFO queue has 12 items"])).lines[0]
    in_column = TimeFormat("written dates").parse(pa.array([stamp]))[0]
    assert (line["time"] if line["dated"] else NO_TIME) == in_column


def test_times_and_offsets_agree_with_datetime():
    random = np.random.default_rng(0)
    seconds, quarters = random.integers(-9 * 10**9, 9 * 10**9, 2000).tolist(), random.integers(-48, 56, 2000).tolist()
    moments = [
        datetime.fromtimestamp(second, timezone(timedelta(minutes=15 * quarter)))
        for second, quarter in zip(seconds, quarters, strict=True)
    ]
    cells = pa.array([moment.isoformat().removesuffix(":00") for moment in moments])
    times, offsets = TimeFormat("year-month-day").parse_with_offsets(cells[1:])
    assert (times // 10**9).tolist() == seconds[1:]
    assert (offsets // (900 * 10**9)).tolist() == quarters[1:]


def test_a_typed_column_gives_the_offsets_of_its_zone():
    column = pa.array([datetime(2024, 1, 1), None, datetime(2024, 7, 1)], pa.timestamp("s", "Europe/Berlin"))
    assert (TimeFormat("year-month-day").parse_with_offsets(column)[1] // (3600 * 10**9)).tolist() == [1, 0, 2]


@pytest.mark.parametrize("name", ["time", "Date", "orderDate", "measured_at"])
def test_spreadsheet_serial_dates(name):
    np.testing.assert_array_equal(read([f"{25_569 + time / 86_400e9:.6f}" for time in EXPECTED], name), EXPECTED)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("response_time", [45_000.3, 45_001.7, 45_002.1]),
        ("time", [45_000, 45_001, 45_002]),
        ("steps_per_day", [45_000, 41_000, 47_000, 40_000]),
        ("updates", [45_000, 45_001, 45_002]),
        ("amount", [20240301, 20240302]),
        ("reference", ["INV-2024-03-01", "INV-2024-03-02"]),
    ],
)
def test_what_only_resembles_a_date(name, cells):
    assert read(cells, name) is None
