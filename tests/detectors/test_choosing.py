"""The list of detectors, and those that are not ours."""

import json
import re
import sys
import tomllib

import numpy as np
import pytest
from river import anomaly
from support import ROOT, run, score_table

from oddflow.core.errors import OddflowError, UsageError
from oddflow.detectors.catalogue import DETECTORS, build_detector
from oddflow.detectors.external import river_detectors
from oddflow.detectors.listing import details

MANUAL = (ROOT / "docs/detectors.md").read_text()
ROWS = np.random.default_rng(0).normal(size=(2, 120)).astype(np.float32)

OWN = """
import numpy as np

class Fickle:
    def learn(self, rows, random):
        if rows.shape[1] > 150:
            raise RuntimeError("too many")
    def score(self, rows):
        return np.abs(rows).max(0)

class Mute(Fickle):
    def score(self, rows):
        return np.full(rows.shape[1], np.nan)

class Idle:
    pass
"""


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    (tmp_path / "own_detectors.py").write_text(OWN)
    monkeypatch.chdir(tmp_path)
    sys.path_importer_cache.clear()


def test_the_command_and_the_manual_list_them_all():
    listed = run("detectors").stdout
    for name in DETECTORS:
        assert re.search(rf"^[* ] {name} ", listed, re.MULTILINE)
        assert f"| `{name}`" in MANUAL
    assert "HalfSpaceTrees" in listed


@pytest.mark.parametrize("name", DETECTORS)
def test_the_details_are_a_config_file_of_the_defaults(name):
    assert build_detector(name, tomllib.loads(details(name))["tuning"][name]) == build_detector(name, {})


@pytest.mark.parametrize("name", river_detectors())
def test_every_detector_of_river_works_with_no_settings(name):
    detector, probes = build_detector(name, {}), np.array([[0.1, 0.2, 9], [0.1, -0.1, -9]], np.float32)
    detector.learn(ROWS, np.random.default_rng(0))
    scores = detector.score(probes)
    assert np.isfinite(scores).all()
    assert scores[2] != scores[0]
    assert detector.score(probes[:, 2:].copy()) == scores[2]


def test_river_gets_its_arguments_and_gives_its_own_scores():
    arguments = {"n_trees": 3, "window_size": 60, "seed": 7, "limits": dict.fromkeys(range(2), (-4, 4))}
    detector, peer = build_detector("river:HalfSpaceTrees", arguments), anomaly.HalfSpaceTrees(**arguments)
    detector.learn(ROWS, np.random.default_rng(0))
    records = [dict(enumerate(values)) for values in ROWS.T.tolist()]
    for record in records:
        peer.learn_one(record)
    np.testing.assert_allclose(detector.score(ROWS), [peer.score_one(record) for record in records], rtol=1e-6)


def test_the_manuals_own_detector_is_fitted_saved_and_applied(tmp_path):
    section = MANUAL.partition("## Your own detector")[2]
    source, config = (re.search(rf"```{kind}\n(.*?)```", section, re.DOTALL)[1] for kind in ("python", "toml"))
    (tmp_path / "mine.py").write_text(source)
    (tmp_path / "mine.toml").write_text(config)
    lines = [f"{x},{y}\n" for x, y in np.random.default_rng(0).normal(size=(3000, 2))]
    (tmp_path / "normal.csv").write_text("".join(["x,y\n", *lines]))
    run("fit", "normal.csv", "--config", "mine.toml", "-o", "box.model", cwd=tmp_path)
    done = run("score", "-", "--model", "box.model", "--detector", "mine:Box", input="x,y\n1,0\n30,30\n", cwd=tmp_path)
    assert [json.loads(line)["is_anomaly"] for line in done.stdout.splitlines()] == [False, True]


def test_a_failed_refit_keeps_the_model_before_it_and_says_so(own_module, caplog):
    x = np.append(np.random.default_rng(0).normal(size=1500), 40)
    assert score_table({"x": x}, detector=["own_detectors:Fickle"])["is_anomaly"][-1].as_py()
    assert re.search("a refit failed.*own_detectors:Fickle.*too many", caplog.text)


@pytest.mark.parametrize(
    ("name", "tuning", "error", "message"),
    [
        ("loff", {}, UsageError, "did you mean 'lof'"),
        ("river:HalfSpace", {}, UsageError, "did you mean 'river:HalfSpaceTrees'"),
        ("river:HalfSpaceTrees", {"trees": 3}, UsageError, "cannot be built.*trees"),
        ("own_detectors:Absent", {}, UsageError, "cannot import"),
        ("own_detectors:Idle", {}, UsageError, "needs the methods"),
        ("own_detectors:Mute", {}, OddflowError, "never NaN"),
    ],
)
def test_a_detector_that_cannot_work_is_named(own_module, name, tuning, error, message):
    with pytest.raises(error, match=message):
        score_table({"x": ROWS[0]}, detector=[name], tuning={name: tuning})
