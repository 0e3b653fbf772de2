"""Mutes, dismissals, inspection and upgrades."""

import json
from datetime import timedelta

from scorers.logs.log_writer import Service, as_table, reasons, score
from state.samples import SAMPLES, SAVED, STORED
from support import run

import oddflow
from oddflow.core.settings import load_settings


def test_what_a_timed_mute_covers_is_not_learned(tmp_path):
    service = Service().run(2000)
    start = service.now + timedelta(seconds=0.001)
    for _ in range(200):
        service.run(1).log("replica is read-only", "ERROR")
        service.log("request 0a1b2c3d took 98000 ms")
    config = tmp_path / "oddflow.toml"
    config.write_text(f"[[mute]]\nfrom = {start:%FT%T}\nuntil = {service.now + timedelta(seconds=1):%FT%T}\n")
    rows = [
        service.run(500).log("replica is read-only", "ERROR"),
        service.run(100).log("request 0a1b2c3d took 98000 ms"),
    ]
    found = reasons(score(service.table(), load_settings(config)))
    assert list(found) == rows
    assert found[rows[0]].startswith("new error") and found[rows[1]] == "took 98000 ms (usual 20 to 28)"
    assert not reasons(score(service.table())).keys() & rows


def test_inspect_lists_templates_with_their_counts(tmp_path):
    service = Service().run(1000)
    run("fit", service.write(tmp_path / "app.log"), "-o", tmp_path / "model")
    count = sum(event.message == "backup finished status OK" for event in service.events)
    shown = run("inspect", tmp_path / "model").stdout
    assert any(f"{count}" in line and "backup finished status OK" in line for line in shown.splitlines())
    assert f'"count": {count},' in json.dumps(json.loads(run("inspect", tmp_path / "model", "--json").stdout))


def test_a_model_of_version_1_misses_a_line_that_it_knew_to_be_steady():
    lines = SAMPLES["logs"].records(SAVED + 600, SAVED)
    gone = lines[0].split()[3]
    pipeline = oddflow.Pipeline.load(STORED / "version-1" / "logs.model")
    scored = pipeline.score(as_table([line for line in lines if line.split()[3] != gone]))
    told = list(reasons(scored).values())
    assert any(reason.startswith("stopped: ") and gone in reason for reason in told), told
