import json
import os
import pty
import re
import select
import subprocess
import tomllib

import numpy as np
import pandas as pd
import pytest
from support import ODDFLOW, ROOT, run

from oddflow.core.errors import UsageError
from oddflow.core.settings import Settings, load_settings

SPIKES = {1000: 30.0, 2000: 90.0, 2500: -60.0}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 3)).round(4), columns=list("abc"))
    frame.loc[list(SPIKES), "b"] = list(SPIKES.values())
    frame.insert(0, "id", [f"{row:08d}" for row in range(3000)])
    frame.to_csv(path := tmp_path_factory.mktemp("table") / "in.csv", index=False)
    return path


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_every_record_comes_out_in_order_with_a_summary(table):
    done = run("score", table, "--detector-scores", "--fail-on-anomaly", status=3)
    scored = records(done)
    assert [record["id"] for record in scored] == [f"{row:08d}" for row in range(3000)]
    assert [row for row, record in enumerate(scored) if record["is_anomaly"]] == list(SPIKES)
    assert scored[1000]["anomaly_score_iqr"] > 4
    for said in ("input: csv", "modelled: numbers a, b, c", "left out: id (id)", "3,000 read", "with another --sens"):
        assert said in done.stderr


def test_top_gives_the_highest_first(table):
    done = run("score", table, "--top", 2, "--chunk-rows", 300, "--quiet")
    assert [record["b"] for record in records(done)] == [90, -60]
    assert done.stderr == ""


def test_the_large_file_config_runs_and_flags_override_it(table):
    config = ROOT / "configs/large-file.toml"
    assert [record["b"] for record in records(run("score", table, "--config", config))] == list(SPIKES.values())
    assert 10 < len(records(run("score", table, "--config", config, "--sensitivity", 100))) < 100


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_a_handful_of_records_pass_without_a_score(rows):
    done = run("score", "-", "--to", "csv", input="a,b\n" + "".join(f"{row},0.5\n" for row in range(rows)))
    assert done.stdout.splitlines()[1:] == [f"{row},0.5,,false,," for row in range(rows)]
    assert "at least 16 records" in done.stderr


def test_head_ends_the_run_quietly(table):
    done = subprocess.run(f"{ODDFLOW} score {table} | head -1", shell=True, capture_output=True, text=True)
    assert json.loads(done.stdout)["id"] == "00000000"
    assert "rror" not in done.stderr and "oddflow:" not in done.stderr


def test_records_of_a_slow_pipe_do_not_wait_for_more(table):
    lines = table.read_bytes().splitlines(keepends=True)
    with subprocess.Popen([ODDFLOW, "score", "-", "-q"], stdin=-1, stdout=-1, bufsize=0) as process:
        for start, end in ((0, 301), (301, 302), (302, 303)):
            process.stdin.write(b"".join(lines[start:end]))
            for row in range(max(start, 1), end):
                assert select.select([process.stdout], [], [], 120)[0]
                assert json.loads(process.stdout.readline())["id"] == f"{row - 1:08d}"


def test_a_terminal_shows_progress_and_readable_lines(table):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([ODDFLOW, "score", "-"], stdin=-1, stdout=theirs, stderr=theirs, env=environment) as process:
        process.stdin.write(table.read_bytes())
        process.stdin.flush()
        shown = b""
        while b"3,000 records " not in shown:
            assert select.select([ours], [], [], 120)[0], shown
            shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"b=90 (usual" in shown


def test_a_mistake_is_one_line_and_leaves_no_output(tmp_path):
    (tmp_path / "in.csv").write_text("note\n" + "".join(f"remark number {row}x\n" for row in range(50)))
    done = run("score", tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--format", "csv", status=1)
    assert done.stderr.splitlines()[-1].startswith("oddflow: nothing to model")
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sensitivty = 2", "did you mean 'sensitivity'"),
        ("[series]\nmax_key = 2", "did you mean 'series.max_keys'"),
        ("top = 0", "setting top: expected int >= 1"),
        ("seed = 'x'", "setting seed: expected int, got str"),
        ("top = ", "cannot read the config file"),
        ("only-anomalies = true\nonly_anomalies = false", "twice"),
        ("top = 3\nincidents = true", "cannot be combined"),
    ],
)
def test_a_wrong_config_file_names_the_cause(tmp_path, text, message):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        load_settings(tmp_path / "c.toml")


def test_the_reference_lists_every_setting():
    reference = (ROOT / "docs/reference.md").read_text()
    assert [name for name in Settings.__struct_fields__ if not re.search(rf"`\[*{name}[]`.]", reference)] == []


def test_the_wheel_would_have_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    homes = {"stream": ("oddflow",), "connectors": ("oddflow", "connectors")}
    found = {
        ".".join(home + path.parent.relative_to(ROOT / folder).parts)
        for folder, home in homes.items()
        for path in (ROOT / folder).rglob("*.py")
    }
    assert set(listed) == found


@pytest.mark.parametrize("order", [1, -1])
def test_a_log_among_tables_is_refused(table, tmp_path, order):
    (log := tmp_path / "app.log").write_text("2024-03-05 10:00:00 INFO served request 7\n" * 300)
    assert "use one for each" in run("score", *[table, log][::order], status=1).stderr
