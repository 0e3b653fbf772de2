"""Windows in the whole model."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
from scorers.windows.streams import HOUR, arrivals, during, orders, stamps
from support import run, score_table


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
