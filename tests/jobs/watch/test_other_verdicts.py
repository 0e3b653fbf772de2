"""A restart after `kill -9` that judges the journal differently, as an upgrade does."""

import json

import pytest
from jobs.watch.watching import append, readings

from oddflow.connectors.rejects import Rejects
from oddflow.connectors.sources.inputs import Inputs
from oddflow.core.events import Event
from oddflow.jobs.watch.renumbering import Renumbering

SPIKES = {300: 250, 400: 5000, 500: 250, 990: 5000, 1200: 5000}


def lines(count, first=0):
    for line in readings(count, first):
        record = json.loads(line)
        yield json.dumps(record | {"volts": SPIKES.get(record["id"], min(record["volts"], 236))}) + "\n"


def rows(path):
    with Rejects(None) as rejects:
        blocks = Inputs([str(path)], format=None, chunk_rows=None, rejects=rejects) if path.stat().st_size else ()
        return [row for block in blocks for row in block.records.to_pylist()]


@pytest.mark.parametrize(("name", "thresholds"), [("out.csv", (4, 12)), ("out.jsonl", (12, 4))])
def test_each_incident_is_told_once_under_one_number(watch, tmp_path, name, thresholds):
    out = tmp_path / name
    arguments = "feed.jsonl", "-o", out, "--incidents", "--state", "state", "--checkpoint-seconds", 1000
    append(tmp_path / "feed.jsonl", lines(1000))
    watcher = watch(*arguments, "--threshold", thresholds[0])
    watcher.wait_for(lambda: out.exists() and "991" in out.read_text() and out.read_text().endswith("\n"))
    watcher.kill()
    before = out.read_bytes()
    append(tmp_path / "feed.jsonl", lines(300, 1000))
    watcher = watch(*arguments, "--threshold", thresholds[1])
    watcher.wait_for(lambda: out.read_text().count("1201") >= 3)
    watcher.stop()

    assert out.read_bytes().startswith(before)
    told = {}
    for row in rows(out):
        told.setdefault(row["incident"], []).append((row["event"], int(row["first_record"]) - 1))
    assert sorted(told.values()) == [[("open", record), ("close", record)] for record in SPIKES]


def test_an_open_incident_that_is_not_found_again_is_closed():
    def event(name, number, first):
        return Event(event=name, incident=number, kind="spike", reason="x=9", first_record=first, last_record=first)

    renumbering = Renumbering()
    renumbering.add([event("close", 1, 10), event("open", 2, 50)])
    assert list(renumbering.untold([event("close", 1, 10), event("open", 3, 70)])) == [event("open", 3, 70)]
    assert renumbering.finish() == [event("close", 2, 50)]
    assert renumbering.finish() == []
