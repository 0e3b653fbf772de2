"""Worked examples with known results, through the whole model with scaling off."""

import json

import numpy as np
import pytest
from support import run


def scored(folder, rows, detector, *options, tuning=""):
    header = ",".join(f"x{column}" for column in range(rows.shape[1]))
    np.savetxt(folder / "in.csv", rows, delimiter=",", header=header, comments="")
    (folder / "settings.toml").write_text(f"scaling = false\n[tuning.{detector}]\n{tuning}")
    arguments = "in.csv", "--config", "settings.toml", "--detector", detector, "--detector-scores", *options
    done = run("score", *arguments, cwd=folder)
    records = [json.loads(line) for line in done.stdout.splitlines()]
    return {name: np.array([record[name] for record in records]) for name in records[0]}, done.stderr


@pytest.fixture(autouse=True)
def legacy_seed():
    np.random.seed(1234)


def test_lof_flags_the_far_cluster_and_one_more(tmp_path):
    rows = np.vstack([np.random.normal(0, 1, (100, 2)), np.random.normal(8, 0.5, (5, 2))])
    found, _ = scored(tmp_path, rows, "lof", "--contamination", "0.05", tuning="neighbours = 20")
    assert np.flatnonzero(found["is_anomaly"]).tolist() == [40, 100, 101, 102, 103, 104]


def test_two_cosine_distances_lie_outside_the_fences(tmp_path):
    distances = scored(tmp_path, np.random.rand(100, 3), "cosine")[0]["anomaly_raw_cosine"]
    low, high = np.quantile(distances, [0.25, 0.75])
    outside = (distances < low - 1.5 * (high - low)) | (distances > high + 1.5 * (high - low))
    assert np.flatnonzero(outside).tolist() == [35, 80]


def test_pca_keeps_eight_components(tmp_path):
    found, summary = scored(tmp_path, np.random.rand(100, 10), "pca", tuning="variance = 0.8")
    assert "8 components" in summary
    assert found["anomaly_raw_pca"].max() ** 2 == pytest.approx(0.634, abs=5e-4)
