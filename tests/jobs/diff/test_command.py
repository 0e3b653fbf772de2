import json
import os
import pty
import subprocess

import pandas as pd
import polars
import pytest
from jobs.diff.loads import build, orders, saved
from results.report.browser import Browser
from support import ODDFLOW, program, run

import oddflow
from oddflow.core.settings import load_settings
from oddflow.jobs.diff.job import DiffJob

MARKUP = "<img src=x onerror=alert(1)>\x1b[2J"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loads")
    for day in range(3):
        (folder / f"day{day}").mkdir()
        load = orders(day, 2000, day)
        load[:700].to_csv(folder / f"day{day}/a.csv", index=False)
        load[700:].to_csv(folder / f"day{day}/b.csv", index=False)
    load.to_csv(folder / "good.csv", index=False)
    load.assign(total=load["total"] * 100, note=MARKUP).to_csv(folder / "bad.csv", index=False)
    saved(folder / "good.log", build(0))
    saved(folder / "bad.log", build(1, [f"error: {MARKUP}"]))
    return folder


def write(folder, old, new, **flags):
    job = DiffJob([str(folder / old)], str(folder / new), load_settings(flags=flags))
    job.run()
    job.write()


def test_a_pipe_gets_json_lines_and_the_status_is_a_gate(folder):
    same = run("diff", "day*", "-", "--fail-on-anomaly", cwd=folder, input=(folder / "good.csv").read_text())
    assert (same.stdout, same.stderr) == ("", "compared: 2,000 records with 6,000 in 3 runs\nno change\n")
    done = run(
        "diff", "day0", "day1", "bad.csv", "--fail-on-anomaly", "--top", 1, "--ignore", "note", status=3, cwd=folder
    )
    entry = json.loads(done.stdout)
    assert list(entry) == ["anomaly_score", "is_anomaly", "anomaly_reason", "change", "count", "column"]
    assert (entry["change"], entry["count"], entry["column"]) == ("value", 2000, "total")


def test_a_terminal_gets_a_table(folder):
    ours, theirs = pty.openpty()
    environment = os.environ | {"NO_COLOR": "1"}
    subprocess.run(
        [ODDFLOW, "diff", "good.csv", "bad.csv", "-q"], stdout=theirs, cwd=folder, env=environment, check=True
    )
    shown = os.read(ours, 10_000).decode()
    os.close(ours), os.close(theirs)
    assert shown.split()[:3] == ["score", "change", "what"]
    assert "value    total is about 100 times larger" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(("new", "changes"), [("bad.csv", 4), ("good.csv", 0)])
def test_files_are_written_even_without_a_change(folder, tmp_path, new, changes):
    for name, read in (("out.csv", pd.read_csv), ("out.parquet", pd.read_parquet)):
        write(folder, "good.csv", new, output=str(tmp_path / name))
        assert len(read(tmp_path / name)["change"]) == changes


def test_mistakes_are_refused(folder):
    for old, new, flags, message in (
        ("good.csv", "bad.csv", {"output": str(folder / "good.csv")}, "is also an input"),
        ("good.csv", "bad.csv", {"report": str(folder / "page.csv")}, "must end in .html"),
        ("good.csv", "bad.log", {}, "bad.log reads as a log"),
        ("none.csv", "bad.csv", {}, "no such file"),
    ):
        with pytest.raises(oddflow.OddflowError, match=message):
            write(folder, old, new, **flags)


def test_the_frame_is_of_the_kind_that_came_in():
    old = polars.DataFrame({"a": [1.5, 2.5] * 50})
    assert oddflow.diff(old, old.rename({"a": "b"})).get_column("change").to_list() == ["gone", "new"]


def test_the_report_draws_old_against_new(folder, tmp_path):
    for kind in ("csv", "log"):
        oddflow.diff(folder / f"good.{kind}", folder / f"bad.{kind}", report=tmp_path / f"{kind}.html")
    browser = Browser(program("chromium"), program("chromedriver"))
    try:
        browser.open(tmp_path / "csv.html")
        place = next(place for place, title in enumerate(browser.texts("#charts h2"), 1) if "total" in title)
        old, new = browser.traces(f"#charts section:nth-child({place}) .chart")
        assert sum(old["y"][:15]) > 0.9 > 0.1 > sum(new["y"][:15])
        assert "<img src=x" in "".join(browser.texts("#changes td"))
        assert "<img src=x" in browser.open(tmp_path / "log.html").texts("#changes code")[0]
    finally:
        browser.driver.quit()
