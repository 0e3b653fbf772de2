"""Windows in the whole model."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scorers.windows.streams import HOUR, arrivals, during, orders, stamps
from support import run, score_table, started_model

from oddflow.state.archive import write_archive


def flagged(verdicts):
    return verdicts.filter(verdicts["is_anomaly"]).to_pylist()


def test_an_empty_column_is_one_incident_and_costs_few_records(tmp_path):
    random = np.random.default_rng(1)
    seconds = arrivals(random, 0.5, 0.2)
    columns = orders(random, seconds)
    columns["total"][during(seconds, 8 * HOUR, HOUR) & (random.random(len(seconds)) < 0.6)] = None
    pd.DataFrame(columns).to_csv(source := tmp_path / "orders.csv", index=False)
    events = map(json.loads, run("score", source, "--incidents").stdout.splitlines())
    (closed,) = (event for event in events if event["event"] == "close" and event["kind"] == "missing")
    assert (closed["start"][11:15], closed["end"][11:13], closed["count"]) == ("08:0", "09", 2)
    assert closed["reason"].startswith(("total is empty in 5", "total is empty in 6"))


def test_a_silent_key_is_left_to_the_scorer():
    random = np.random.default_rng(1)
    rounds, key = np.divmod(np.arange(6000), 2)
    kept = (key == 0) | ~during(rounds, 2000, 500)
    columns = {"time": stamps(rounds * 10), "pump": np.array(["a", "b"])[key], "site": np.array(["up", "down"])[key]}
    table = pa.table(columns | {"bar": random.normal(5, 1, 6000)}).filter(kept)
    assert [
        record for record in flagged(score_table(table, key=["pump"])) if "records" in record["anomaly_reason"]
    ] == []


def test_secrets_stay_out_of_reasons_and_state():
    random = np.random.default_rng(1)
    columns = {
        "api_token": random.choice(["hunter1", "hunter2"], 6000).astype(object),
        "peer": random.choice(["http://me:hunter3@a/", "http://me:hunter4@b/"], 6000).astype(object),
        "total": random.normal(size=6000).round(2).astype(str).astype(object),
    }
    columns["api_token"][5000:], columns["peer"][4000] = "hunter5", "http://me:hunter6@c/"
    columns["total"][3000:3500:5] = "password=hunter7"
    model = started_model(table := pa.table(columns))
    reasons = " ".join(model.score(table)["anomaly_reason"].drop_null().to_pylist())
    write_archive(stored := io.BytesIO(), "test", {"scorer": model.scorer.state(), "quality": model.quality.state()})
    assert all(part in reasons for part in ("api_token=", "peer=http://", "total is not a number in"))
    assert "hunter" not in reasons + str(model.inspect(None))
    assert b"hunter" not in stored.getvalue()


@pytest.mark.parametrize("seed", range(2))
def test_a_value_that_takes_over_for_a_while_is_one_incident(seed):
    random = np.random.default_rng(seed)
    seconds = arrivals(random, 1, 0.15)
    columns = orders(random, seconds)
    columns["region"][during(seconds, 16 * HOUR, 3 * HOUR)] = "south"
    (record,) = flagged(score_table(columns))
    assert record["anomaly_reason"].startswith("region=south in ")
