"""State and models from earlier releases must open."""

import json
import tarfile

import pytest
from jobs.watch.watching import FEEDS, append, records
from state.stored_state import JOURNALED_RECORDS, SAVED_RECORDS, STORED, arguments
from support import run

from oddflow.state.archive import FORMAT_VERSION

ARCHIVES = sorted(STORED.glob("*/*.tar.xz"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_state_goes_on_where_it_stopped(watch, tmp_path, archive):
    with tarfile.open(archive) as files:
        files.extractall(tmp_path / "state", filter="data")
    name, lines, _ = FEEDS[kind := archive.name.partition(".")[0]]
    append(tmp_path / name, lines(2000))
    watcher = watch(*arguments(kind))
    watcher.wait_for_lines(out := tmp_path / "out.jsonl", 2000 - SAVED_RECORDS)
    assert "2,000 scored" in watcher.stop()
    scored = records(out)
    assert len(scored) > JOURNALED_RECORDS and None not in (record["anomaly_score"] for record in scored)
    assert max(range(len(scored)), key=lambda row: scored[row]["anomaly_score"]) == 1700 - SAVED_RECORDS


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("kind", FEEDS)
def test_a_stored_model_finds_the_fault(kind, version):
    folder = STORED / f"version-{version}"
    assert folder / f"{kind}.tar.xz" in ARCHIVES
    done = run("score", "-", "--model", folder / f"{kind}.model", input="".join(FEEDS[kind][1](600, 1200)))
    flags = [json.loads(line)["is_anomaly"] for line in done.stdout.splitlines()]
    assert flags[500] and sum(flags) <= 3
