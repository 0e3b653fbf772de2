"""Sensor feeds through the command, with the settings and the examples that the project ships."""

import json
import os
import re
import shlex

import numpy as np
import pyarrow.csv
import pytest
from scorers.series.feeds import changed, feed, judge, noise
from support import ROOT, run

ROUNDS = 4 * 1440


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Four days of three pumps. The first cools, the second overheats, and the third stops reporting."""
    temperature = changed(60 + noise(0, (ROUNDS, 3)) / 2, np.s_[3000:3100, 0], by=-20)
    temperature[4000:4200, 1] += 35
    columns = {"temperature": temperature.ravel(), "pressure": 3 + noise(1, 3 * ROUNDS) / 10}
    table = feed(columns, seconds=np.arange(3 * ROUNDS) // 3 * 60, device=["p0", "p1", "p2"] * ROUNDS)
    folder = tmp_path_factory.mktemp("sensors")
    pyarrow.csv.write_csv(
        table.take([row for row in range(len(table)) if row < 15_000 or row % 3 < 2]), folder / "readings.csv"
    )
    (folder / "configs").symlink_to(ROOT / "configs")
    return folder


def closed(done):
    return [event for event in map(json.loads, done.stdout.splitlines()) if event["event"] == "close"]


def test_the_ready_settings(folder):
    events = closed(run("score", "readings.csv", "--config", "configs/sensors.toml", cwd=folder))
    hot, silent = (event for event in events if event["peak_score"] > 5)
    assert len(events) <= 2 + 4
    assert (hot["key"], hot["kind"], hot["start"], hot["count"] >= 200) == ("p1", "limit", "2024-03-06T18:40:00", True)
    assert (silent["key"], silent["kind"]) == ("p2", "silent")


def test_the_examples_in_the_guide_run(folder):
    guide = (ROOT / "docs/sensors.md").read_text()
    commands = re.findall(r"^oddflow (score .*)$", guide, re.MULTILINE)
    assert commands
    for command in commands:
        assert "anomalies: " in run(*shlex.split(command), cwd=folder).stderr


def test_quiet_on_a_healthy_pump():
    """The file is `anomaly-free.csv` of the Skoltech Anomaly Benchmark, which is not ours to ship."""
    if not (path := os.environ.get("ODDFLOW_HEALTHY_PUMP")):
        pytest.skip("set ODDFLOW_HEALTHY_PUMP to the path of SKAB's fault-free run")
    outcome = judge(pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(delimiter=";")))
    assert len(outcome.incidents) <= 5
    assert outcome.flags.mean() <= 0.03
