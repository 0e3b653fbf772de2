"""Center-proximity against its definition, and on the planted data of the benchmark."""

import json
import runpy

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from support import ROOT, run

from oddflow.detectors.catalogue import build_detector


@pytest.fixture(scope="module")
def demonstration():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks")
        return runpy.run_path(ROOT / "benchmarks/planted.py")


def by_definition(points, similarity, iterations):
    apart = cdist(points, points, similarity)
    np.fill_diagonal(apart, 0)
    edges = (apart > 0) & (apart <= np.sort(apart)[:, 10:11])
    weights = edges * (1 - (apart if similarity == "cosine" else apart / apart.max()))
    incoming, proximity = weights.sum(0), np.ones(len(points))
    for _ in range(iterations):
        centrality = proximity @ (weights / weights.sum(1, keepdims=True))
        proximity = weights / np.where(incoming > 0, incoming, 1) @ centrality
    return centrality, 1 / proximity


@pytest.mark.parametrize("similarity", ["euclidean", "cosine"])
@pytest.mark.parametrize("tuning", [{"iterations": 1}, {"iterations": 7}, {"tolerance": 1e-8}])
def test_follows_the_definition(similarity, tuning):
    rows = np.random.default_rng(0).normal(2, 1, (3, 150)).astype(np.float32)
    detector = build_detector("center-proximity", tuning | {"similarity": similarity, "neighbours": 10})
    detector.learn(rows, np.random.default_rng(0))
    centrality, outlierness = by_definition(rows.T.astype(np.float64), similarity, tuning.get("iterations", 3000))
    np.testing.assert_allclose(detector.score(rows), outlierness, rtol=1e-4)
    np.testing.assert_allclose(detector.centrality(rows), centrality, rtol=1e-4)


def test_finds_what_one_radius_and_a_random_walk_miss(demonstration):
    found = {name: demonstration["shares_found"](name, 5) for name in demonstration["COMPARED"]}
    assert min(found["center-proximity"].values()) == 1
    assert found["db-outlier"]["beside the dense cluster"] < 0.5
    assert found["rwr"]["in the tiny cluster"] < 0.5


def test_labels_on_the_command_line(demonstration, tmp_path):
    rows, kinds = demonstration["planted"](0)
    np.savetxt(tmp_path / "in.csv", rows.T, delimiter=",", header="x,y", comments="")
    (tmp_path / "labels.toml").write_text("[tuning.center-proximity]\nlabel = true")
    options = "--detector center-proximity --two-pass --config labels.toml"
    lines = run("score", "in.csv", *options.split(), cwd=tmp_path).stdout.splitlines()
    labels = np.array([json.loads(line)["anomaly_label"] for line in lines])
    assert set(labels[kinds == "in the tiny cluster"]) == {"micro-cluster"}
    assert set(labels[np.strings.startswith(kinds, "beside")]) == {"outlier"}
    assert np.mean(labels[kinds == "core"] == "normal") > 0.9
    assert np.mean(labels[kinds == "fringe"] == "fringe") > 4 * np.mean(labels[kinds == "core"] == "fringe") > 0
