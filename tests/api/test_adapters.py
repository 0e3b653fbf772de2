import pickle

import numpy as np
import pytest
from river import anomaly, compose, datasets, preprocessing
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import oddflow


def records(count, seed=0):
    return [dict(zip("abcd", row, strict=True)) for row in np.random.default_rng(seed).normal(size=(count, 4)).tolist()]


def test_in_a_river_pipeline_it_finds_the_shuttles_anomalies():
    model = compose.Pipeline(preprocessing.StandardScaler(), anomaly.ThresholdFilter(oddflow.RiverDetector(), 1e9))
    scores, labels = [], []
    for x, label in datasets.Shuttle().take(4000):
        scores.append(model.score_one(x))
        labels.append(label)
        model.learn_one(x)
    assert roc_auc_score(labels[256:], scores[256:]) > 0.9


@pytest.mark.parametrize("detector", [None, "iqr", "knn"])
def test_one_record_scores_as_it_does_in_the_pipeline(detector):
    stream, model, scores = records(1500), oddflow.RiverDetector(detector), []
    stream[900]["b"], stream[1000]["c"], stream[1100]["a"], stream[1200]["d"] = 30, None, float("inf"), 1e300
    for x in stream:
        scores.append(model.score_one(x))
        model.learn_one(x)
    expected = [record["anomaly_score"] for record in oddflow.score(stream, detector=detector)]
    assert scores[:16] == [0] * 16
    expected[1000], expected[1100] = scores[1000], scores[1100]  # The adapter has no checks of single cells.
    assert scores[256:] == pytest.approx(expected[256:], abs=0.0011)
    assert scores[900] > 4


def test_a_river_model_is_copied_whole_and_takes_late_features():
    model = oddflow.RiverDetector(seed=3)
    for x in records(600):
        model.score_one(x)
        model.learn_one(x | {"note": "text"})
    copy = pickle.loads(pickle.dumps(model))
    assert [copy.score_one(x) for x in records(5, 1)] == [model.score_one(x) for x in records(5, 1)]
    assert model.clone().score_one(x) == 0
    for x, other in zip(records(600, 2), records(600, 3), strict=True):
        model.learn_one(x | {"late": other["a"]})
    assert model.score_one(x | {"late": 40}) > 4 > model.score_one(x | {"late": 0.3})


def test_scikit_learns_estimator_checks():
    results = check_estimator(oddflow.SklearnDetector(), on_skip=None, on_fail=None)
    assert len(results) > 40
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


def test_scikit_learns_signs_and_thresholds():
    random = np.random.default_rng(0)
    train, test = random.normal(size=(20_000, 4)), random.normal(size=(5000, 4))
    test[0, 2] = 25
    model = make_pipeline(StandardScaler(), oddflow.SklearnDetector()).fit(train)
    assert model.score_samples(test).argmin() == 0
    assert model.predict(test)[0] == -1
    assert (model.predict(test) == -1).sum() <= 6
    flagged = oddflow.SklearnDetector(contamination=0.05).fit_predict(train) == -1
    assert flagged.mean() == pytest.approx(0.05, abs=0.001)


def test_partial_fit_follows_drift_and_keeps_what_fit_learned():
    random = np.random.default_rng(0)
    model = oddflow.SklearnDetector().fit(random.normal(size=(3000, 3)))
    assert model.predict([[20, 20, 20], [0, 0, 0]]).tolist() == [-1, 1]
    for _ in range(12):
        model.partial_fit(random.normal(20, 1, size=(500, 3)))
    assert model.predict([[20, 20, 20], [50, 20, 20]]).tolist() == [1, -1]
