"""`oddflow evaluate`, run on what `oddflow score` wrote."""

import json

import pandas as pd
import pytest
from results.report.samples import orders
from sklearn import metrics
from support import run


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    frame = orders()
    frame.loc[::97, "fraud"] = 1  # Labels that no detector can find keep the figures away from 1.
    frame.to_csv(folder / "orders.csv", index=False)
    run("score", "orders.csv", "--label", "fraud", "--detector-scores", "-o", "scored.csv", cwd=folder)
    return folder / "scored.csv"


def test_json_holds_the_figures_of_scikit_learn_for_each_detector(scored):
    result, frame = json.loads(run("evaluate", scored, "--label", "fraud", "--json").stdout), pd.read_csv(scored)
    assert result["ensemble"]["f1"] == pytest.approx(metrics.f1_score(frame.fraud, frame.is_anomaly))
    measured = {f"anomaly_score_{name}".replace("-", "_"): found for name, found in result["detectors"].items()}
    measured["anomaly_score"] = result["ensemble"]
    assert set(measured) == set(frame.filter(like="anomaly_score")) > {"anomaly_score"}
    for column, found in measured.items():
        assert found["roc_auc"] == pytest.approx(metrics.roc_auc_score(frame.fraud, frame[column]))
        assert found["average_precision"] == pytest.approx(metrics.average_precision_score(frame.fraud, frame[column]))


def test_the_table_from_a_pipe(scored):
    frame = pd.read_csv(scored)
    lines = run("evaluate", "-", "--label", "fraud", input=frame.to_json(orient="records", lines=True)).stdout
    assert lines.startswith(f"6,000 records, {frame.fraud.sum()} of them anomalous")
    row = next(line.split() for line in lines.splitlines() if line.startswith("ensemble"))
    assert row[1] == f"{metrics.roc_auc_score(frame.fraud, frame.anomaly_score):.3f}"
    assert "best threshold: " in lines


def test_a_threshold_may_be_any_number(scored):
    result = json.loads(run("evaluate", scored, "--label", "fraud", "--threshold", 0, "--json").stdout)
    assert result["ensemble"]["flagged"] == 6000


def test_mistakes_are_named(scored):
    assert "--label" in run("evaluate", scored, status=2).stderr
    assert "did you mean 'fraud'" in run("evaluate", scored, "--label", "Fraud", status=2).stderr
    unscored = scored.with_name("orders.csv")
    assert "`oddflow score` first" in run("evaluate", unscored, "--label", "fraud", status=1).stderr
