"""Every entry point gives the same verdicts, for each kind of data and each option."""

import contextlib
import json
import os
import random
import threading
import time

import pyarrow as pa
import pytest

import oddflow
from oddflow.core.settings import load_settings
from oddflow.features.warm_up import WARM_UP_ROWS
from oddflow.jobs.score import ScoreJob
from oddflow.jobs.watch.job import WatchJob
from oddflow.jobs.watch.pace import Pacer

ROWS, FAULTS = 1600, (700, 1100, 1400)
VERDICT = ("anomaly_score", "is_anomaly", "anomaly_reason", "anomaly_incident")
PLACE = ("source", "line")


def record(kind, row):
    chance, stamp = random.Random(row), time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_700_000_000 + 60 * row))
    if kind == "log":
        message = (
            f"disk {'abc'[FAULTS.index(row)] * 3} failed"
            if row in FAULTS
            else f"served item {row} in {chance.randint(10, 30)} ms"
        )
        return {"time": stamp, "level": "error" if row in FAULTS else "info", "msg": message}
    volts = 900.5 + row if row in FAULTS else round(chance.gauss(230, 3), 2)
    readings = {"volts": volts, "amps": round(chance.gauss(5, 0.2), 3)}
    return readings if kind == "table" else {"time": stamp, "device": f"pump-{row % 4}"} | readings


OPTIONS = {
    "default": {},
    "threshold": {"threshold": 2.5},
    "contamination": {"contamination": 0.02},
    "alerts": {"alerts": "4/day", "series": {"close_after": "10min"}},
    "rules": {"mute": [{"match": "aaa|1600.5"}], "always": [{"match": "item 900 "}]},
    "limit": {"series": {"columns": {"amps": {"max": 5.65}}}},
    "only_anomalies": {"only_anomalies": True},
    "incidents": {"incidents": True},
    "model": {},
}


class Interruption(Exception):
    pass


class FailingWrite(contextlib.nullcontext):
    def __init__(self, writes):
        self.left = writes

    def __enter__(self):
        self.left -= 1
        if self.left < 0:
            raise Interruption


def by_score(source, out, options):
    ScoreJob([str(source)], load_settings(flags=options | {"output": str(out)})).run()


def by_resumed_score(source, out, options):
    flags = options | {"output": str(out), "state": f"{out}.state", "watch": {"checkpoint_seconds": 1e-6}}
    job = ScoreJob([str(source)], load_settings(flags=flags))

    with pytest.raises(Interruption):
        job.run(FailingWrite(2))
    resumed = ScoreJob([str(source)], load_settings(flags=flags))
    assert 0 < resumed.tally.records < ROWS
    resumed.run()


def by_watch(source, out, options):
    os.mkfifo(pipe := out.with_suffix(".pipe"))
    writer = threading.Thread(target=pipe.write_bytes, args=[source.read_bytes()])
    writer.start()
    WatchJob([str(pipe)], load_settings(flags=options | {"output": str(out), "format": "jsonl"}), Pacer()).run()
    writer.join()


def by_pipeline(records, options):
    keywords = {name: value for name, value in options.items() if name not in ("only_anomalies", "incidents", "model")}
    pipeline = oddflow.Pipeline.load(options["model"]) if "model" in options else oddflow.Pipeline(**keywords)
    scored, events = [], []
    for start in range(0, ROWS, 333):
        scored += pipeline.score(records[start : start + 333])
        events += pipeline.events()
    return (
        events
        if "incidents" in options
        else [each for each in scored if each["is_anomaly"] or "only_anomalies" not in options]
    )


def essence(entries, options):
    if "incidents" in options:
        return [{name: value for name, value in event.items() if name not in PLACE} for event in entries]
    return [tuple(entry[name] for name in VERDICT) for entry in entries]


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("kind", ["table", "feed", "log"])
def test_entry_points_agree(kind, option, tmp_path, monkeypatch):
    options = OPTIONS[option] | ({"key": ["device"]} if kind == "feed" else {})
    records, source = [record(kind, row) for row in range(ROWS)], tmp_path / "in.jsonl"
    if (kind, option) == ("table", "alerts"):
        with pytest.raises(oddflow.UsageError, match="needs records in order of time"):
            oddflow.score(records, **options)
        return
    if option == "model":
        oddflow.fit([record(kind, -row) for row in range(600, 0, -1)], **options).save(tmp_path / "model")
        options = {"model": str(tmp_path / "model")}
    source.write_text("".join(" " * 5000 + json.dumps(each) + "\n" for each in records))  # Several blocks.
    monkeypatch.setattr("oddflow.connectors.sources.inputs.BLOCK_BYTES", 2)  # They are not joined again.

    def written(entry_point):
        entry_point(source, out := tmp_path / f"{entry_point.__name__}.jsonl", options)
        return essence(map(json.loads, out.read_text().splitlines()), options)

    expected = written(by_score)
    assert any(entry["event"] if "incidents" in options else entry[1] for entry in expected)
    assert written(by_resumed_score) == expected
    assert essence(oddflow.score(records, **options), options) == expected
    assert essence(oddflow.score(source, **options).to_pylist(), options) == expected
    parts = oddflow.score((pa.Table.from_pylist(records[at : at + 100]) for at in range(0, ROWS, 100)), **options)
    assert essence([entry for part in parts for entry in part.to_pylist()], options) == expected

    # The live ones pass the warm-up on unscored.
    for live in (written(by_watch), essence(by_pipeline(records, options), options)):
        if option in ("only_anomalies", "incidents"):
            assert len(live) >= len(FAULTS) and live == expected[-len(live) :]
        else:
            unscored = 0 if option == "model" else WARM_UP_ROWS
            assert live[unscored:] == expected[unscored:]
