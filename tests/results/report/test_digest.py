"""What a page holds, against plain computations on the whole table."""

import os

import numpy as np
import pyarrow as pa
import pytest
from results.report.pages import contents, with_verdicts, write_report
from results.report.samples import pumps
from support import run

from oddflow.results.report import runs
from oddflow.results.report.packed import is_big_json
from oddflow.results.report.scored import Scored
from oddflow.results.report.timeline import MOST_STRETCHES

ROWS = 2 * runs.RUN_ROWS + 5000
START = 1_700_000_000_000


def noise(rows, seed=0):
    random = np.random.default_rng(seed)
    return random, (-np.log10(random.random(rows))).round(3)


@pytest.mark.parametrize("in_order", [True, False])
def test_no_peak_disappears_and_the_counts_are_exact(tmp_path, in_order):
    random, scores = noise(ROWS)
    times = START + 1000 * (np.arange(ROWS) if in_order else random.permutation(ROWS))
    table = with_verdicts({"at": pa.array(times, pa.timestamp("ms")), "x": random.normal(size=ROWS)}, scores)
    data, details = contents(write_report(tmp_path / "page.html", table))

    moments, heights = (np.array(data["timeline"][name]) for name in ("moments", "scores"))
    assert len(moments) <= MOST_STRETCHES and sum(data["timeline"]["records"]) == ROWS
    assert set(zip(moments.tolist(), heights.tolist(), strict=True)) <= set(zip(times.tolist(), scores, strict=True))
    after = np.minimum(moments.searchsorted(times), len(moments) - 1)
    assert (np.maximum(heights[after], heights[np.maximum(after - 1, 0)]) >= scores).all()

    flagged = int((scores >= 4).sum())
    assert data["counts"] == {"records": ROWS, "scored": ROWS, "flagged": flagged, "incidents": flagged}
    assert [entry["record"] - 1 for entry in data["records"]] == np.argsort(-scores, kind="stable")[:100].tolist()
    assert data["distribution"]["atLeast"] == [(scores >= edge).sum() for edge in data["distribution"]["edges"]]
    assert all(detail["records"][detail["chosen"]] == int(record) for record, detail in details.items())


def test_the_page_does_not_depend_on_block_sizes(tmp_path):
    random, scores = noise(ROWS)
    table = with_verdicts({name: random.normal(size=ROWS) for name in "abc"}, scores)
    whole, cut = (write_report(tmp_path / f"{rows}.html", table, rows) for rows in (None, 997))
    assert contents(whole) == contents(cut)


def test_a_record_at_the_edge_of_a_run_has_neighbours_on_both_sides(tmp_path):
    scores, edge = np.zeros(ROWS), runs.RUN_ROWS
    scores[[edge - 1, 2 * edge]] = 9
    values = np.random.default_rng(0).integers(0, 50, ROWS)
    _, details = contents(write_report(tmp_path / "page.html", with_verdicts({"x": values}, scores)))
    for row in (edge - 1, 2 * edge):
        assert details[str(row + 1)]["cells"][0]["around"] == values[row - 50 : row + 51].tolist()


def test_listed_lines_of_a_long_log_have_their_own_times(tmp_path):
    random, scores = noise(ROWS)
    times = START + np.cumsum(random.integers(1, 2000, ROWS))
    lines = [f"{time} INFO ok" for time in np.datetime_as_string(times.astype("M8[ms]"))]
    table = with_verdicts({"log_line": lines, "log_template": ["ok"] * ROWS}, scores)
    data, _ = contents(write_report(tmp_path / "page.html", table))
    assert all(entry["moment"] == times[entry["record"] - 1] for entry in data["records"] + data["incidents"])
    assert data["span"] == [times[0], times[-1]]


@pytest.mark.parametrize("kind", ["log", "wide"])
def test_a_flood_of_large_records_that_do_not_compress_stays_under_5_mb(tmp_path, kind):
    random, scores = noise(30_000)
    scores[::100] += 4
    if kind == "log":
        texts = pa.array([random.bytes(2000).hex() for _ in range(5000)]).take(random.integers(0, 5000, 30_000))
        columns = {"log_line": texts, "log_template": texts}
    else:
        columns = {f"column_{index}": random.normal(size=30_000) for index in range(100)}
    assert write_report(tmp_path / "page.html", with_verdicts(columns, scores)).stat().st_size < 5e6


def test_a_key_that_was_not_evident_is_told_from_the_incidents(tmp_path):
    frame = pumps(1000).sample(frac=0.5, random_state=0).sort_values("time").reset_index(drop=True)
    flagged = (frame.pump == "pump-3") & (frame.bearing_temp > 68)
    table = with_verdicts(dict(frame), np.where(flagged, 9.0, 0.1), "bearing_temp=70 (usual 59 to 63)")
    table = table.set_column(3, "anomaly_incident", pa.array(np.ones(len(frame), int), mask=~flagged.to_numpy()))
    data, details = contents(write_report(tmp_path / "page.html", table))
    (incident,) = data["incidents"]
    assert (incident["key"], incident["count"]) == ("pump-3", flagged.sum())
    assert set(frame.pump[np.array(details[str(incident["record"])]["records"]) - 1]) == {"pump-3"}


def test_files_that_were_scored_one_by_one_do_not_share_incidents(tmp_path):
    for name in ("a", "b"):
        with_verdicts({"x": [1.5, 9.5, 2.5]}, [0.1, 9.0, 0.2]).to_pandas().to_csv(tmp_path / f"{name}.csv", index=False)
    assert "in 2 incidents" in run("report", tmp_path / "*.csv", "-o", tmp_path / "page.html").stderr


def test_big_json_gives_the_page_that_parquet_does_whatever_lines_are_irregular(tmp_path):
    rows = 70_000
    random, scores = noise(rows)
    columns = {
        "at": np.datetime_as_string((START + 1000 * (np.arange(rows) // 3)).astype("M8[ms]")),
        "site": np.resize(["north", 'so"uth', "öst"], rows),
        "x": (random.normal(size=rows).round(3) + 0.0005).round(4),
        "note": ["a } b \\n c"] * rows,
    }
    frame = with_verdicts(columns, scores, "x=3 (usual -2 to 2)").to_pandas().astype({"anomaly_incident": "Int64"})
    lines = frame.to_json(orient="records", lines=True).splitlines()
    lines[30_000] = lines[30_000][:-1] + ',"extra":NaN}\n'
    lines[50_000] = lines[50_000][:40] + "\n" + lines[50_000]
    (tmp_path / "scored.jsonl").write_text("\n".join(lines))
    assert is_big_json(tmp_path / "scored.jsonl")

    environment = os.environ | {"TMPDIR": str(tmp_path)}  # Where the rejected line is kept.
    told = run("report", tmp_path / "scored.jsonl", "-o", tmp_path / "json.html", env=environment).stderr
    assert "1 rejected" in told and "scored.jsonl:50002: not JSON" in told
    expected = contents(write_report(tmp_path / "table.html", pa.Table.from_pandas(frame)))
    assert contents(tmp_path / "json.html") == expected
    assert {incident["key"] for incident in expected[0]["incidents"]} == set(columns["site"])


def test_a_date_and_a_time_of_day_in_two_columns_place_the_records(tmp_path):
    frame = pumps(300)
    split = {"day": frame.time.dt.strftime("%Y-%m-%d"), "hour": frame.time.dt.strftime("%H:%M:%S")}
    scores = np.where(np.arange(len(frame)) == 700, 9.0, 0.1)
    one, two = (
        contents(write_report(tmp_path / "page.html", with_verdicts(times | dict(frame.drop(columns="time")), scores)))
        for times in ({"time": frame.time}, split)
    )
    assert one[0]["incidents"][0]["start"] == two[0]["incidents"][0]["start"]


def test_runs_are_shorter_for_wide_records_and_longer_for_many_keys():
    def first_run(columns, keys):
        gatherer, zeros = runs.Gatherer(), np.zeros(70_000, np.int8)
        gatherer.keys = keys
        table = with_verdicts({f"c{place}": zeros for place in range(columns)}, zeros.astype(float))
        return len(next(gatherer.add(Scored.of(table, table))))

    assert first_run(64, 1) < first_run(2, 1) == runs.RUN_ROWS < first_run(2, 2000)
