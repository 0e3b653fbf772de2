"""What a page takes from the model's findings, how it gets them back from a file, and what --ignore keeps off it."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from results.report.pages import contents, from_file, part_of, scored_parts, with_verdicts, write_parts, write_report
from results.report.samples import orders, pumps

from oddflow.core.events import Event
from oddflow.core.evidence import Observation, findings
from oddflow.results.report import replay, runs
from oddflow.results.report.blame import WITHHELD


def daily_demand():
    """A night on which demand is that of a day."""
    times = pd.date_range("2025-03-03", periods=48 * 30, freq="30min")
    demand = 20_000 + 15_000 * np.sin(np.arange(len(times)) * np.pi / 24)
    demand += np.random.default_rng(0).normal(0, 300, len(times))
    demand[48 * 25 + 36] = 20_000
    return pd.DataFrame({"time": times, "demand": demand.round()})


def everything_on(page):
    return json.dumps(contents(page))


@pytest.mark.parametrize("frame", [daily_demand(), orders()], ids=["feed", "table"])
def test_a_scored_file_gives_the_page_that_its_scoring_would_have(tmp_path, frame):
    parts = scored_parts(frame)
    direct, later = write_parts(tmp_path / "direct.html", parts), write_parts(tmp_path / "later.html", from_file(parts))
    assert contents(direct) == contents(later)


@pytest.mark.parametrize("most_records", [replay.MOST_RECORDS, 0])
def test_a_value_that_is_odd_for_its_hour_is_never_drawn_inside_its_range(tmp_path, monkeypatch, most_records):
    monkeypatch.setattr(replay, "MOST_RECORDS", most_records)
    _, details = contents(write_parts(tmp_path / "page.html", from_file(scored_parts(daily_demand()))))
    (cell,) = (cell for cell in details[str(48 * 25 + 37)]["cells"] if cell["name"] == "demand")
    assert cell["blamed"] and not cell.get("low", np.inf) <= 20_000 <= cell.get("high", -np.inf)


def test_findings_of_another_scoring_are_not_believed():
    frame = orders()
    parts = list(from_file(scored_parts(frame, columns=["amount"])))
    assert sum(len(part.block) for part in parts) == len(frame)
    assert all(part.findings is None or "checkout_seconds" not in part.findings["column"] for part in parts)


@pytest.mark.parametrize("rows", [3, 1000])
def test_the_band_follows_what_was_expected_however_the_stream_is_cut(tmp_path, monkeypatch, rows):
    monkeypatch.setattr(runs, "RUN_ROWS", 820)
    values = np.arange(1000) * 7 % 100 + 0.5
    table = with_verdicts({"x": values}, np.where(np.arange(1000) == 800, 9.0, 0.1))
    parts = []
    for start in range(0, 1000, rows):
        own = values[start : start + rows]
        observation = Observation([], expected={"x": (own - 2, own - 1)}.get)
        found = findings("outlier", ["odd"] * (start <= 800 < start + rows), column="x")
        parts.append(part_of(table.slice(start, rows), findings=found, observation=observation))
    (cell,) = contents(write_parts(tmp_path / "page.html", parts))[1]["801"]["cells"]
    assert cell["band"] == [(values[750:851] - 2).tolist(), (values[750:851] - 1).tolist()]
    assert (cell["basis"], cell["low"]) == ("expected", values[800] - 2)


def test_a_silence_is_one_incident_whether_or_not_it_flags_a_record(tmp_path):
    table = with_verdicts({"x": np.random.default_rng(0).normal(size=50)}, np.where(np.arange(50) == 20, 9.0, 0.1))
    events = [
        Event(event=event, incident=number, kind="silent", first_record=21, peak_score=9, reason="stopped")
        for number in (1, 2)
        for event in ("open", "close")
    ]
    page = write_parts(tmp_path / "page.html", [part_of(table, events=events)])
    data, _ = contents(page)
    assert [incident["incident"] for incident in data["incidents"]] == [1, 2] and data["counts"]["incidents"] == 2
    assert "in 1 incident. 1 more incident, such as a silence, had no flagged record." in page.read_text()


@pytest.mark.parametrize("ignored", ["weight_kg", "items"])
def test_an_ignored_column_leaves_no_trace_as_a_cause_or_as_a_partner(tmp_path, ignored):
    frame = orders()
    frame.loc[3000, ignored] = 987_654
    parts = scored_parts(frame)
    assert "987654" in everything_on(write_parts(tmp_path / "page.html", from_file(parts)))
    page = write_parts(tmp_path / "page.html", from_file(parts, ignore=[ignored]), ignore=[ignored])
    assert "987654" not in everything_on(page) and ignored not in everything_on(page)
    reasons = {entry["record"]: entry["reason"] for entry in contents(page)[0]["records"]}
    assert reasons[3001] == WITHHELD and "checkout_seconds" in reasons[2501]


def test_a_reason_that_gives_an_ignored_value_without_its_name_is_withheld(tmp_path):
    columns = {"x": np.random.default_rng(0).normal(size=500), "name": ["Ada", "Bob"] * 250}
    table = with_verdicts(columns, np.where(np.arange(500) == 101, 9.0, 0.1), "x is odd for bob")
    assert "bob" not in everything_on(write_report(tmp_path / "page.html", table, ignore=["name"])).lower()


def test_an_ignored_key_still_parts_the_series_but_is_never_named(tmp_path):
    frame = pumps(1000)
    parts = scored_parts(frame[(frame.pump != "pump-2") | (frame.time < "2025-03-03 14:00")], key=["pump"])
    page = write_parts(tmp_path / "page.html", parts, key=["pump"], ignore=["pump"])
    assert "pump" not in everything_on(page) and any(not entry["count"] for entry in contents(page)[0]["incidents"])


def test_an_ignored_field_of_a_log_is_masked_in_its_templates(tmp_path):
    columns = {
        "message": ["login failed"] * 99,
        "user": ["alice"] * 99,
        "log_template": ["login failed user=alice"] * 99,
    }
    table = with_verdicts(columns, np.where(np.arange(99) == 50, 9.0, 0.1), "new: login failed user=alice")
    shown = everything_on(write_report(tmp_path / "page.html", table, ignore=["user"]))
    assert "alice" not in shown and "login failed" in shown


def test_thresholds_are_offered_by_count_far_above_the_plain_ones(tmp_path):
    random = np.random.default_rng(0)
    scores = np.append(random.random(3000), random.uniform(13, 30, 1000)).round(3)
    data, _ = contents(write_report(tmp_path / "page.html", with_verdicts({"x": random.normal(size=4000)}, scores)))
    choices = data["distribution"]["choices"]
    assert all(choice["count"] == (scores >= choice["threshold"]).sum() for choice in choices)
    for wanted in (1000, 500, 100, 10):
        assert any(choice["count"] == pytest.approx(wanted, rel=0.1) for choice in choices)


def test_a_file_of_top_records_has_counts_only_above_its_lowest_score(tmp_path):
    everything = np.sort(np.random.default_rng(0).uniform(4, 11, 1000).round(1))[::-1]
    table = with_verdicts({"x": np.sin(np.arange(100))}, everything[:100].copy())
    choices = contents(write_report(tmp_path / "page.html", table))[0]["distribution"]["choices"]
    assert choices and all(choice["count"] == (everything >= choice["threshold"]).sum() for choice in choices)


def test_the_lines_of_one_template_are_listed_once_across_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "RUN_ROWS", 300)
    numbers = np.where(np.arange(1000) % 4, 1, 2 + np.arange(1000) // 500)
    texts = pa.array(["", "flood", "fine", "rare"]).take(numbers)
    scores = np.array([0, 20, 0.5, 5])[numbers] + (np.arange(1000) == 701)
    table = with_verdicts({"log_line": texts, "log_template": texts, "log_template_id": numbers}, scores)
    records = contents(write_report(tmp_path / "page.html", table))[0]["records"]
    listed = [(entry["template"], entry["record"], entry["count"]) for entry in records]
    assert listed == [("flood", 702, 750), ("rare", 501, 125), ("fine", 1, 0)]
