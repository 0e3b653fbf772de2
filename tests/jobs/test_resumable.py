"""`score --state`."""

import subprocess

import pyarrow.parquet as pq
import pytest
from jobs.watch.watching import append, readings, records, wait_for
from support import ODDFLOW, run


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "feed.jsonl"
    append(path, [*readings(20_000), "not a record\n"] * 20)
    return path


def newest(state):
    return max((int(path.stem[-8:]) for path in state.glob("checkpoint-*")), default=-1)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_killed_job_goes_on_to_the_same_output(tmp_path, large, suffix):
    (config := tmp_path / "often.toml").write_text("[watch]\ncheckpoint_seconds = 0.001\n")
    out, whole, state = tmp_path / f"out{suffix}", tmp_path / f"whole{suffix}", tmp_path / "state"
    arguments = "score", large, "-o", out, "--state", state, "--config", config
    for _ in range(2):
        before = newest(state)
        with subprocess.Popen([ODDFLOW, *arguments], stderr=subprocess.DEVNULL) as process:
            wait_for(lambda before=before: newest(state) > before)
            process.kill()
    assert "only_anomalies was false and is now true" in run(*arguments, "--only-anomalies", status=2).stderr
    assert "400,020 read, 400,000 scored, 20 rejected" in run(*arguments).stderr
    run("score", large, "-o", whole)
    read = pq.read_table if suffix == ".parquet" else lambda path: path.read_bytes()
    assert read(out) == read(whole)
    assert records(tmp_path / f"{out.name}.rejected.jsonl") == records(tmp_path / f"{whole.name}.rejected.jsonl")


def test_a_finished_job_is_not_done_twice_and_hands_on_its_model(tmp_path):
    def score(*arguments, **how):
        return run("score", *arguments, cwd=tmp_path, **how).stderr

    append(tmp_path / "day-1.jsonl", readings(1000))
    score("day-*", "-o", "first.jsonl", "--state", "state")
    assert "is finished" in score("day-*", "-o", "first.jsonl", "--state", "state")
    append(tmp_path / "day-2.jsonl", readings(1000, 1000))
    assert "name another output" in score("day-*", "-o", "first.jsonl", "--state", "state", status=2)
    score("day-*", "-o", "second.jsonl", "--state", "state")
    score("day-*", "-o", "whole.jsonl")
    assert records(tmp_path / "first.jsonl") + records(tmp_path / "second.jsonl") == records(tmp_path / "whole.jsonl")
    assert "belongs to `oddflow score`" in run("watch", "-", "--state", "state", cwd=tmp_path, status=2).stderr
