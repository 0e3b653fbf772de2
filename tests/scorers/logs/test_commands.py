"""Logs through the installed command."""

import csv
import json
import re
import shlex

import pytest
from scorers.logs.log_writer import Service
from support import ROOT, run

from oddflow.core.settings import Settings, load_settings

CONFIG = ROOT / "configs" / "logs.toml"


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_the_ready_config_shows_the_defaults_and_every_line_of_it_runs(tmp_path):
    assert load_settings(CONFIG) == Settings(only_anomalies=True, config=str(CONFIG))
    log, config = tmp_path / "app.log", tmp_path / "all.toml"
    log.write_text("".join(f"2024-03-05T10:00:00Z INFO {ms}ms order placed\n" for ms in [20, 28] * 300 + [98000]))
    config.write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", CONFIG.read_text()))
    [record] = records(run("score", log, "--config", config))
    assert record["anomaly_reason"] == "latency=98000 (usual 20 to 28)"


@pytest.mark.parametrize("layout", ["java", "json"])
def test_todays_log_is_scored_against_yesterdays(tmp_path, layout):
    today, model = Service(1), tmp_path / "model"
    for message in ("config was reloaded", "backup finished status FAILED") * 2:
        today.run(20).log(message)
    run("fit", Service(0).run(2000).write(tmp_path / "yesterday.log", layout), "-o", model)
    found = records(run("score", today.write(tmp_path / "today.log", layout), "--model", model, "--only-anomalies"))
    assert [record["anomaly_reason"].split(" (")[0] for record in found] == ["new kind of line", "status FAILED"] * 2


def test_an_incident_has_the_time_of_its_lines(tmp_path):
    service = Service().run(1000)
    event = service.events[service.log("disk on fire", "ERROR")]
    opened, closed = records(run("score", service.run(100).write(tmp_path / "app.log"), "--incidents"))
    assert opened["start"].rstrip("Z") == closed["end"].rstrip("Z") == event.iso.rstrip("Z")
    assert opened["kind"] == "new"


def test_no_cell_of_a_csv_file_is_a_formula(tmp_path):
    log, output = tmp_path / "app.log", tmp_path / "scored.csv"
    log.write_text("+sum is good\n" * 600 + "-cmd is good\n=cmd|' /C calc'!A0\n@SUM(1) failed\n")
    run("score", log, "-o", output)
    with output.open(newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert any(cell.startswith("'-cmd is (was +sum") for cell in cells)
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_the_examples_of_the_guide_run(tmp_path):
    Service(0).run(1000).write(tmp_path / "yesterday.log")
    today = Service(1).run(1000)
    today.log("backup finished status FAILED")
    today.write(tmp_path / "app.log")
    commands = re.findall(r"(?m)^oddflow (.*)", (ROOT / "docs" / "logs.md").read_text())
    assert commands
    for command in commands:
        done = run(*shlex.split(command), cwd=tmp_path)
        assert command.startswith(("fit", "inspect")) or "status FAILED (was OK" in done.stdout
