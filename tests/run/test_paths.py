"""No written path may be the same file as another, or as anything that is read."""

import os

import pytest
from support import run

from oddflow.core.errors import UsageError
from oddflow.core.settings import load_settings
from oddflow.jobs.clean import DropJob
from oddflow.jobs.fit import FitJob
from oddflow.jobs.score import ScoreJob

TABLE = "a,b\n" + "".join(f"{row % 7}.5,{row % 11}.5\n" for row in range(300))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(TABLE)
    (tmp_path / "settings.toml").write_text("seed = 1\n")
    os.link("in.csv", "hard.csv")
    (tmp_path / "here").symlink_to(tmp_path)
    (tmp_path / "dangling.jsonl").symlink_to("out.jsonl")
    return tmp_path


@pytest.mark.parametrize(
    ("job", "flags", "message"),
    [
        (ScoreJob, {"output": "hard.csv"}, "the output, hard.csv, is also an input"),
        (ScoreJob, {"output": "out.jsonl", "rejects": "here/out.jsonl"}, "rejected records, .* is also the output"),
        (ScoreJob, {"output": "out.jsonl", "rejects": "dangling.jsonl"}, "is also the output"),
        (ScoreJob, {"output": "out.jsonl", "rejects": "./in.csv"}, "is also an input"),
        (ScoreJob, {"output": "out.jsonl", "report": "here/settings.toml"}, "--report, .* is also the config file"),
        (ScoreJob, {"output": "out.jsonl", "report": "out.jsonl.rejected.jsonl"}, "also the file of rejected"),
        (ScoreJob, {"output": "a.model", "to": "csv", "model": "here/a.model"}, "is also the model"),
        (ScoreJob, {"report": "-"}, "is also the output"),
        (FitJob, {"output": "settings.toml"}, "is also the config file"),
        (lambda *given: DropJob(*given, "here/out.csv"), {"output": "out.csv"}, "--dropped, .* is also the output"),
    ],
)
def test_two_uses_of_one_file_are_refused(job, flags, message, folder):
    with pytest.raises(UsageError, match=message):
        job(["in.csv"], load_settings("settings.toml", flags))
    assert (folder / "in.csv").read_text() == TABLE and not (folder / "out.jsonl").exists()


@pytest.mark.parametrize("command", ["score", "watch"])
def test_the_file_behind_stdin_is_an_input(command, folder):
    with (folder / "in.csv").open() as stdin:
        assert (
            "is also an input"
            in run(command, "-", "-o", "out.jsonl", "--rejects", "hard.csv", stdin=stdin, status=2).stderr
        )
    assert (folder / "in.csv").read_text() == TABLE


def test_a_device_may_take_several_outputs():
    job = ScoreJob(["in.csv"], load_settings(flags={"output": os.devnull, "rejects": os.devnull}))
    job.run()
    assert job.tally.records == 300


def test_a_config_url_is_not_repeated():
    with pytest.raises(UsageError, match=r"^--config takes a local file, not a URL$"):
        load_settings("https://user:hunter2@localhost/settings.toml")
