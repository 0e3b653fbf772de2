"""The figures of `oddflow evaluate`, against scikit-learn's metrics and a plain loop over incidents."""

import statistics

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.settings import Settings, load_settings
from oddflow.results.evaluation.evaluator import Evaluator
from oddflow.results.evaluation.labels import Labels


def evaluated(columns, rows=None, anomalous=(), normal=(), threshold=None, **settings):
    table = pa.table(columns)
    if "is_anomaly" not in columns:
        table = table.append_column("is_anomaly", [np.asarray(table["anomaly_score"]) >= 4])
    evaluator = Evaluator(Settings(label="label", **settings), Labels("label", anomalous, normal), threshold)
    for start in range(0, len(table), rows or len(table)):
        evaluator.add(table.slice(start, rows or len(table)))
    return evaluator.result()


def assert_like_scikit_learn(measures, truth, scores, threshold=4):
    flagged = scores >= threshold
    assert measures.roc_auc == pytest.approx(metrics.roc_auc_score(truth, scores), abs=1e-12)
    assert measures.average_precision == pytest.approx(metrics.average_precision_score(truth, scores), abs=1e-12)
    assert measures.precision == pytest.approx(metrics.precision_score(truth, flagged))
    assert measures.recall == pytest.approx(metrics.recall_score(truth, flagged))
    assert measures.f1 == pytest.approx(metrics.f1_score(truth, flagged))
    precision, recall, _ = metrics.precision_recall_curve(truth, scores)
    assert measures.best.f1 == pytest.approx(np.max(2 * precision * recall / np.maximum(precision + recall, 1e-300)))
    assert measures.best.f1 == pytest.approx(metrics.f1_score(truth, scores >= measures.best.threshold))


@pytest.mark.parametrize(("decimals", "rows"), [(0, None), (1, 97), (3, 1000), (12, None)])
def test_the_ensemble_and_each_detector_agree_with_scikit_learn(decimals, rows):
    random = np.random.default_rng(decimals)
    truth = random.random(5000) < 0.05
    strong, weak = ((random.exponential(1, 5000) + lift * truth).round(decimals) for lift in (3, 0.5))
    result = evaluated({"label": truth, "anomaly_score": strong, "anomaly_score_isolation_forest": weak}, rows)
    assert (result.records, result.anomalies) == (5000, truth.sum())
    assert_like_scikit_learn(result.ensemble, truth, strong)
    assert_like_scikit_learn(result.detectors["isolation-forest"], truth, weak)


def test_a_threshold_replaces_the_verdicts():
    random = np.random.default_rng(0)
    truth = random.random(2000) < 0.1
    scores = (random.exponential(1, 2000) + 2 * truth).round(3)
    result = evaluated({"label": truth, "anomaly_score": scores}, threshold=2.5)
    assert_like_scikit_learn(result.ensemble, truth, scores, 2.5)


def test_the_suggested_sensitivity_flags_what_the_best_threshold_does():
    for seed in range(20):
        random = np.random.default_rng(seed)
        truth = random.random(3000) < 0.3
        scores = (random.exponential(1, 3000) + (1 + seed / 4) * truth).round(3)
        best = evaluated({"label": truth, "anomaly_score": scores}).ensemble.best
        assert (scores >= load_settings(flags={"sensitivity": best.sensitivity}).least_score).sum() == best.flagged


@pytest.mark.parametrize(("scores", "sensitivity"), [([1.0, 20.0], 1), ([9.0, 20.0], 1e-8), ([13.0, 20.0], None)])
def test_the_suggested_sensitivity_is_plain_and_within_the_range_of_the_option(scores, sensitivity):
    assert evaluated({"label": [0, 0, 1], "anomaly_score": [0.0, *scores]}).ensemble.best.sensitivity == sensitivity


def test_more_distinct_scores_than_are_kept_still_give_close_figures():
    random = np.random.default_rng(1)
    truth = random.random(400_000) < 0.02
    scores = random.normal(size=400_000) + 2 * truth
    result = evaluated({"label": truth, "anomaly_score": scores}, 50_000)
    assert any("ties" in note for note in result.notes)
    assert result.ensemble.roc_auc == pytest.approx(metrics.roc_auc_score(truth, scores), abs=1e-5)
    assert result.ensemble.average_precision == pytest.approx(metrics.average_precision_score(truth, scores), abs=1e-4)


def plain_incidents(keys, labels, flagged, seconds):
    """Return, for each run of one label within one key, its delay in records and seconds, or None if missed."""
    delays, current = [], {}
    for key, label, flag, second in zip(keys, labels, flagged, seconds, strict=True):
        if label != current.get(key, {}).get("label"):
            current[key] = {"label": label, "start": second, "seen": 0, "place": len(delays)}
            delays += [None] * bool(label)
        run = current[key]
        if label and flag and delays[run["place"]] is None:
            delays[run["place"]] = (run["seen"], second - run["start"])
        run["seen"] += 1
    return delays


@pytest.mark.parametrize("rows", [7, 250, None])
def test_incidents_and_delays_agree_with_a_plain_loop(rows):
    random = np.random.default_rng(3)
    keys = random.integers(0, 4, 2000)
    labels = random.choice([0, 0, 1, 2], (4, 50))[keys, np.arange(2000) // 40]
    flagged, seconds = random.random(2000) < 0.08, np.cumsum(random.integers(1, 9, 2000))
    columns = {"at": pa.array(1_700_000_000 + seconds, pa.timestamp("s")), "pump": keys, "label": labels}
    result = evaluated(columns | {"anomaly_score": flagged * 5.0}, rows, key=["pump"], time="at")
    delays = plain_incidents(keys, labels, flagged, seconds)
    caught = list(filter(None, delays))
    assert (result.incidents, result.ensemble.incidents_caught) == (len(delays), len(caught))
    assert 0 < len(caught) < len(delays)
    measured = result.ensemble.delay_records, result.ensemble.delay_seconds
    for delay, expected in zip(measured, np.transpose(caught).tolist(), strict=True):
        assert (delay.median, delay.max) == (statistics.median(expected), max(expected))
        assert delay.mean == pytest.approx(statistics.mean(expected))


SCORES = [0.1, 6.0, 0.3, 0.2, 5.0]


@pytest.mark.parametrize(
    ("normal", "anomalous", "named"),
    [
        (0, 1, {}),
        (0.0, 3.0, {}),
        (False, True, {}),
        ("FALSE", "TRUE", {}),
        ("0.0", " 1 ", {}),
        ("No", "Yes", {}),
        ("normal.", "smurf.", {}),
        ("-", "KERNDTLB", {}),
        (1, -1, {"anomalous": ["-1"]}),
        ("cat", "dog", {"normal": ["cat"]}),
        (None, "x", {"normal": [""]}),
    ],
)
def test_labels_in_the_spellings_of_public_data_sets(normal, anomalous, named):
    result = evaluated({"label": [normal, anomalous, normal, normal, anomalous], "anomaly_score": SCORES}, **named)
    assert (result.records, result.anomalies, result.ensemble.f1) == (5, 2, 1)


@pytest.mark.parametrize(
    ("labels", "named", "message"),
    [
        ([1, -1, 1, 1, -1], {}, "cannot tell which labels"),
        (["cat", "dog", "cat", "cat", "dog"], {}, "cannot tell which labels"),
        ([None, 1, None, None, 1], {}, "marks anomalies only"),
        ([0, 1, 0, 0, 1], {"anomalous": ["2"]}, "no record has the label '2'"),
        ([0, 1, 0, 0, 1], {"anomalous": ["1"], "normal": ["1.0"]}, "cannot be both"),
        ([""] * 5, {}, "holds no labels"),
    ],
)
def test_labels_that_could_be_misread_are_refused(labels, named, message):
    with pytest.raises((UsageError, OddflowError), match=message):
        evaluated({"label": labels, "anomaly_score": SCORES}, **named)


def test_records_without_a_label_or_a_score_are_counted_and_left_out():
    result = evaluated({"label": [1, 0, None, 1, 0, 0], "anomaly_score": [None, 0.2, 9.0, 5.0, 0.1, 4.5]})
    assert (result.records, result.unlabelled, result.unscored) == (4, 1, 1)
    assert (result.ensemble.precision, result.ensemble.recall) == (0.5, 1)


@pytest.mark.parametrize(("reason", "noted"), [("x=9 (usual 1 to 2); label=1 (usual 0)", True), ("my_label=1", False)])
def test_labels_that_the_model_saw_are_pointed_out(reason, noted):
    result = evaluated({"label": [0, 1, 0, 0, 1], "anomaly_score": SCORES, "anomaly_reason": [reason] * 5})
    assert any("labels were modelled" in note for note in result.notes) == noted


def test_one_class_has_no_ranking_figures():
    result = evaluated({"label": [0] * 5, "anomaly_score": SCORES})
    assert (result.ensemble.roc_auc, result.ensemble.recall, result.ensemble.precision) == (None, None, 0)


def test_a_file_of_flagged_records_gives_precision_alone():
    measures = evaluated({"label": [1, 0, 1, 1], "anomaly_score": [5.0, 6.0, 4.5, 8.0]}).ensemble
    assert (measures.precision, measures.recall, measures.roc_auc) == (0.75, None, None)
