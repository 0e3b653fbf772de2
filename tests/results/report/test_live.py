"""The report of an endless stream."""

import numpy as np
import pytest
from results.report.pages import contents, part_of, with_verdicts, write_parts

from oddflow.core.errors import OddflowError
from oddflow.core.evidence import ARRIVAL_TIME
from oddflow.core.settings import Settings
from oddflow.results.report import runs
from oddflow.results.report.live import DAY_SECONDS, LiveReport


def parts(count, rows=100):
    """Each has one flagged record, its 51st."""
    values = np.random.default_rng(0).normal(size=count * rows)
    table = with_verdicts({"x": values}, np.where(np.arange(len(values)) % rows == 50, 9.0, np.nan))
    return [part_of(table.slice(start, rows)) for start in range(0, len(table), rows)]


def test_writing_on_the_way_changes_nothing_in_the_last_page(tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "RUN_ROWS", 250)
    page = tmp_path / "live.html"
    live = LiveReport(Settings(report=str(page)), ["mqtt://ada:hunter2@broker"])
    live.write()
    assert "There are no records." in page.read_text() and "hunter2" not in page.read_text()
    for count, part in enumerate(parts(6), 1):
        live.add(part)
        live.write()
        assert contents(page)[0]["counts"]["incidents"] == count
    (data, details), (expected, expected_details) = (
        contents(page),
        contents(write_parts(tmp_path / "all.html", parts(6))),
    )
    assert (data | {"note": None}, details) == (expected, expected_details)


def test_the_page_covers_the_last_day_or_two_and_numbers_records_as_the_stream_does(tmp_path):
    page, now = tmp_path / "live.html", [0]
    live = LiveReport(Settings(report=str(page)), ["feed.csv"], records_before=7000, clock=lambda: now[0])
    for part in parts(9):
        live.add(part)
        now[0] += DAY_SECONDS / 2
    live.write()
    listed = [(entry["incident"], entry["record"]) for entry in contents(page)[0]["incidents"]]
    assert listed == [(7, 7651), (8, 7751), (9, 7851)]


def test_a_page_is_replaced_only_when_there_is_news_or_the_last_attempt_failed(tmp_path):
    page = tmp_path / "site" / "live.html"
    page.parent.mkdir()
    live = LiveReport(Settings(report=str(page)), ["feed.csv"])
    live.add(parts(1)[0])
    page.parent.rmdir()
    with pytest.raises(OddflowError, match="cannot write"):
        live.write()
    page.parent.mkdir()
    live.write()
    written = page.stat().st_ino
    live.write()
    assert [path.stat().st_ino for path in page.parent.iterdir()] == [written]


def test_a_day_whose_records_lack_the_named_fields_still_has_a_page(tmp_path):
    page = tmp_path / "live.html"
    live = LiveReport(Settings(report=str(page), time="at", key=["device"], ignore=["note"]), ["feed.jsonl"])
    live.add(parts(1)[0])
    live.write()
    assert contents(page)[0]["counts"]["flagged"] == 1


def test_messages_without_a_time_are_placed_by_their_arrival(tmp_path):
    arrivals = np.datetime64("2025-03-03", "ns") + np.arange(100) * 10**9
    table = with_verdicts({"state": ["on", "off"] * 50, ARRIVAL_TIME: arrivals}, np.linspace(0, 5, 100))
    data, _ = contents(write_parts(tmp_path / "page.html", [part_of(table)]))
    assert data["span"] == arrivals[[0, -1]].astype("M8[ms]").astype(int).tolist()
