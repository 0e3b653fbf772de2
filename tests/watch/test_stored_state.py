"""State from earlier releases must open."""

import tarfile

import pytest
from watch.stored_state import JOURNALED_RECORDS, SAVED_RECORDS, STORED, arguments, write_state
from watch.watching import FEEDS, append, records

# Until a state is stored, one that was written just now stands in.
ARCHIVES = sorted(STORED.glob("*/*.tar.xz")) or [None]


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path and f"{path.parent.name}-{path.name}")
def test_a_stored_state_goes_on_where_it_stopped(watch, tmp_path, archive):
    if archive is None:
        write_state("tables", tmp_path / "tables")
        archive = tmp_path / "tables.tar.xz"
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
