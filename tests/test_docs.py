"""The examples in the docs run as they are written. Those for logs and sensors run beside their own tests."""

import json
import re
import shlex
import subprocess

import numpy as np
import pandas as pd
import pytest
from jobs.watch.brokers import Mosquitto
from jobs.watch.watching import Watcher, append, log_lines, readings
from support import ODDFLOW, ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def folder(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 2)), columns=["a", "b"])
    frame.to_csv(tmp_path / "normal.csv", index=False)
    frame.loc[600, "a"] = 50
    for name in ("today.csv", "customers.csv", "readings.csv", "big.csv.gz"):
        frame.to_csv(tmp_path / name, index=False)
    frame.assign(fraud=frame["a"] > 10).to_csv(tmp_path / "labelled.csv", index=False)
    (tmp_path / "configs").symlink_to(ROOT / "configs")
    return tmp_path


@pytest.mark.parametrize(
    ("page", "shown"),
    [
        ("tables", "a=50 (usual"),
        ("models", "a=50 (usual"),
        ("detectors", "a=50 (usual"),
        ("report", '"roc_auc"'),
        ("cluster", "silhouette"),
        ("alerts", "dismissed incident 1, a=50"),
        ("guarantees", "anomalies: 1 "),
    ],
)
def test_shell_examples(page, shown, folder):
    commands = "".join(blocks(f"docs/{page}.md", "sh")).replace("oddflow ", f"{ODDFLOW} ")
    done = subprocess.run(["sh", "-ec", commands], cwd=folder, text=True, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert shown in done.stdout + done.stderr


def test_the_python_guide(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("docs/python.md", "python")), {})
    assert "voltage=781 (usual" in capsys.readouterr().out


def readme_command(word):
    (line,) = (line for line in blocks("README.md", "sh")[1].splitlines() if word in line)
    return shlex.split(line, comments=True)[2:]


def first_alert(folder, arguments, feed=lambda watcher: None):
    with (out := folder / "stdout").open("w") as stdout:
        watcher = Watcher(folder, "watch", arguments, {"stdout": stdout})
    try:
        feed(watcher)
        watcher.wait_for(lambda: '"is_anomaly":true' in out.read_text())
    finally:
        watcher.stop()
    return next(record for record in map(json.loads, out.read_text().splitlines()) if record["is_anomaly"])


def test_the_readme_scores_a_file(folder):
    run("score", *readme_command("big.csv"), cwd=folder)
    assert pd.read_parquet(folder / "scored.parquet")["is_anomaly"][600]
    assert (folder / "report.html").exists()


def test_the_readme_tails_a_log(tmp_path):
    append(tmp_path / "app.log", log_lines(1000))
    assert "disk failure" in first_alert(tmp_path, readme_command("app.log"))["log_line"]


def test_the_readme_watches_a_feed(tmp_path):
    def publish(watcher):
        watcher.wait_for_log("subscribed")
        with broker.client() as client:
            for line in readings(800):
                client.publish("sensors/pump", line, 1).wait_for_publish()

    source, *options = readme_command("mqtt://")
    broker = Mosquitto(tmp_path)
    try:
        alert = first_alert(tmp_path, [broker.url(source.removeprefix("mqtt://localhost/")), *options], publish)
    finally:
        broker.stop()
    assert alert["topic"] == "sensors/pump"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
