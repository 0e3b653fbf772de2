"""States and models from earlier releases go on with all that they had learned."""

import csv
import tarfile
from pathlib import Path

import pytest
from jobs.watch.watching import Watcher, records
from state.samples import (
    ALL,
    BATCH_ARGUMENTS,
    BATCH_RECORDS,
    FAULTS,
    JOURNALED,
    SAMPLES,
    SAVED,
    STORED,
    batch_text,
)
from support import run

import oddflow

pytestmark = pytest.mark.parametrize("version", sorted(STORED.iterdir()), ids=lambda folder: folder.name)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def unpack(archive):
    with tarfile.open(archive) as files:
        files.extractall(filter="data")


def flagged(scored, first=0):
    return [number for number, record in enumerate(scored, first) if record["is_anomaly"]]


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_killed_watch_goes_on(version, kind, tmp_path):
    sample, out = SAMPLES[kind], Path("out.jsonl")
    unpack(version / f"{kind}.tar.xz")
    written = out.read_bytes()
    Path(sample.file).write_text(sample.text(ALL))
    watcher = Watcher(tmp_path, "watch", sample.watch_arguments, {})
    try:
        watcher.wait_for_lines(out, ALL)
        summary = watcher.stop()
    finally:
        watcher.process.kill()
    scored, given = records(out), sample.records(ALL)

    assert f"{ALL:,} scored" in summary
    assert out.read_bytes().startswith(written)
    if kind == "logs":
        assert [record["log_line"] for record in scored] == given
        templates = {(record["log_line"].split()[3], record["log_template_id"]) for record in scored[256:]}
        assert len(templates) == len(dict(templates)) == len({number for _, number in templates}) == 5
    else:
        assert [{name: record[name] for name in each} for record, each in zip(scored, given, strict=True)] == given
    assert None not in [record["anomaly_score"] for record in scored[SAVED:]]
    assert flagged(scored[JOURNALED:], JOURNALED) == [FAULTS[-1]]
    assert scored[FAULTS[-1]]["anomaly_incident"] > max(
        record["anomaly_incident"] or 0 for record in scored[:JOURNALED]
    )


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_model_finds_the_faults_and_nothing_else(version, kind):
    sample = SAMPLES[kind]
    Path(sample.file).write_text(sample.text(ALL, SAVED))
    scored = oddflow.score(sample.file, model=str(version / f"{kind}.model"))
    assert flagged(scored.to_pylist(), SAVED) == list(FAULTS[1:])
    if "--key" in sample.options:
        assert "keys: 2 by device" in oddflow.Pipeline.load(version / f"{kind}.model").describe()


def test_a_pipeline_goes_on_flagging_its_share(version):
    pipeline = oddflow.Pipeline.load(version / "contamination.pipeline")
    scored = pipeline.score(SAMPLES["tables"].records(3 * SAVED, SAVED))
    assert not pipeline.frozen and scored[FAULTS[1] - SAVED]["anomaly_incident"] > 1
    assert 12 <= len(flagged(scored)) <= 48


def test_a_pipeline_remembers_that_its_budget_is_spent(version):
    given = SAMPLES["sensors"].records(ALL, SAVED)
    given[-1]["flow"] = 1e12
    scored = oddflow.Pipeline.load(version / "alerts.pipeline").score(given)
    held_back = scored[FAULTS[1 if version.name == "version-1" else 2] - SAVED]  # The later one had an alert to spare.
    assert held_back["anomaly_score"] > 4 and not held_back["is_anomaly"]
    assert scored[-1]["anomaly_incident"] > 1


def test_an_interrupted_score_finishes(version):
    unpack(version / "batch.tar.xz")
    Path("feed.jsonl").write_text(batch_text())
    assert "resuming from state, after " in run(*BATCH_ARGUMENTS).stderr
    with Path("out.csv").open() as file:
        scored = list(csv.DictReader(file))
    assert [int(record["id"]) for record in scored] == list(range(BATCH_RECORDS))
    assert all(record["anomaly_score"] for record in scored)
    assert scored[-300]["is_anomaly"] == "true"
    incidents = [int(record["anomaly_incident"]) for record in scored if record["anomaly_incident"]]
    assert incidents == sorted(incidents)
