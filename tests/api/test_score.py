import sqlite3

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import run

import oddflow

VERDICTS = ["anomaly_score", "is_anomaly", "anomaly_reason", "anomaly_incident"]


@pytest.fixture(scope="module")
def frame():
    values = np.random.default_rng(0).normal(size=(2000, 3))
    values[[700, 1500], [1, 2]] = 40, -25
    return pd.DataFrame(values, columns=list("abc"), index=[f"r{row % 1000}" for row in range(2000)])


@pytest.fixture(scope="module")
def scores(frame):
    return oddflow.score(frame)["anomaly_score"].tolist()


def test_a_pandas_frame_keeps_its_index_and_is_left_alone(frame):
    before = frame.copy()
    scored = oddflow.score(frame)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(scored[list("abc")], before)
    assert list(scored.columns[3:]) == VERDICTS
    assert np.flatnonzero(scored["is_anomaly"]).tolist() == [700, 1500]
    assert scored["anomaly_reason"].iloc[700].startswith("b=40 ")
    assert scored["anomaly_incident"].dropna().tolist() == [1, 2]


KINDS = {
    "polars": lambda frame: pl.DataFrame(frame.to_dict("list")),
    "table": lambda frame: pa.table(frame.to_dict("list")),
    "batch": lambda frame: pa.record_batch(frame.to_dict("list")),
    "array": lambda frame: frame.to_numpy(),
    "structured": lambda frame: np.asarray(frame.to_records(index=False)),
    "columns": lambda frame: frame.to_dict("list"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_comes_back_as_itself_with_the_same_scores(frame, scores, kind):
    data = KINDS[kind](frame)
    scored = oddflow.score(data)
    assert type(scored) is type(data)
    assert np.asarray(scored["anomaly_score"]).tolist() == scores
    assert np.asarray(oddflow.score(data, top=2)["anomaly_score"]).tolist() == [scores[700], scores[1500]]


def test_records_may_be_nested_and_untidy(frame, scores):
    records = [{"a": a, "in": {"b": b, "c": str(c) if a > 0 else c}} for a, b, c in frame.to_numpy().tolist()]
    scored = oddflow.score(records)
    assert [record["anomaly_score"] for record in scored] == scores
    assert scored[700]["in"] == records[700]["in"]
    assert scored[700]["anomaly_reason"].startswith("in.b=40 ")


def test_a_file_gives_what_the_command_gives(frame, scores, tmp_path):
    frame.assign(code=[f"{row:08d}" for row in range(2000)]).to_csv(path := tmp_path / "in.csv", index=False)
    run("score", path, "-o", tmp_path / "command.parquet")
    assert pq.read_table(tmp_path / "command.parquet")["anomaly_score"].to_pylist() == scores
    table = oddflow.score(path)
    assert table["anomaly_score"].to_pylist() == scores
    assert table["a"].to_pylist() == frame["a"].tolist()
    assert table["code"][7].as_py() == "00000007"
    assert pq.read_table(oddflow.score([path], output=tmp_path / "api.parquet")) == pq.read_table(
        tmp_path / "command.parquet"
    )


def test_rejected_records_are_told_of(frame, tmp_path):
    (path := tmp_path / "in.csv").write_text(frame.to_csv(index=False) + "1,2,3,4,5\n")
    with pytest.warns(UserWarning, match="1 rejected"):
        assert len(oddflow.score(path, rejects=tmp_path / "bad.jsonl")) == 2000


def test_an_iterator_gives_one_result_for_each_chunk_on_the_callers_thread(frame, scores):
    database = sqlite3.connect(":memory:")
    frame.to_sql("readings", database, index=False)
    parts = list(oddflow.score(pd.read_sql("select * from readings", database, chunksize=150)))
    database.close()
    assert [len(part) for part in parts] == [150] * 13 + [50]
    assert pd.concat(parts)["anomaly_score"].tolist() == scores


def test_empty_chunks_keep_their_place(frame):
    parts = oddflow.score([frame[:0], frame[:300], frame[:0], frame[300:]], only_anomalies=True)
    assert [len(part) for part in parts] == [0, 0, 0, 2]


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_too_few_records_get_no_score(frame, rows):
    scored = oddflow.score(frame[:rows])
    assert len(scored) == rows
    assert scored["anomaly_score"].isna().all()


def test_an_index_of_times_makes_a_series():
    values = np.sin(np.arange(3000) / 40) * 10 + np.random.default_rng(1).normal(0, 0.1, 3000)
    values[2013] += 5
    series = pd.Series(values, pd.date_range("2024-03-01", periods=3000, freq="min"), name="level")
    assert oddflow.score(series)["is_anomaly"].iloc[2013]
    events = oddflow.score(series, incidents=True)
    assert pd.Timestamp(events["start"].iloc[-1]).tz_localize(None) == series.index[2013]
    assert events["event"].tolist()[-2:] == ["open", "close"]


def test_odd_columns_pass_through(frame):
    odd = frame.set_axis([0, 1, "anomaly_score"], axis=1).assign(mixed=[1, "x", None, 2.5] * 500, lists=[[1]] * 2000)
    scored = oddflow.score(odd, ignore="mixed")
    assert list(scored.columns) == [0, 1, "input_anomaly_score", "mixed", "lists", *VERDICTS]
    assert scored["anomaly_reason"].iloc[700].startswith("1=40 ")


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (np.ones((30, 2)), {"sensitivty": 2}, "did you mean 'sensitivity'"),
        (np.ones((30, 2)), {"output": "out.csv"}, "does not apply"),
        (np.ones((3, 2, 2)), {}, "shape"),
        ([[1, 2], [3]], {}, "differ in length"),
        (iter([]), {"top": 3}, "all of the data"),
        (7, {}, "cannot score a int"),
        ("absent.csv", {}, "no such file"),
    ],
)
def test_mistakes_are_named(data, settings, message):
    with pytest.raises(oddflow.OddflowError, match=message):
        oddflow.score(data, **settings)


@pytest.mark.parametrize("stop", [100, 1300])
def test_a_saved_pipeline_goes_on_as_the_unbroken_one(frame, scores, tmp_path, stop):
    pipeline = oddflow.Pipeline()
    first = pipeline.score(frame[:stop])
    pipeline.save(tmp_path / "state")
    pipeline = oddflow.Pipeline.load(tmp_path / "state")
    found = pd.concat([first, pipeline.score(frame[stop:])])["anomaly_score"]
    assert found[:256].isna().all()
    assert found[256:].tolist() == scores[256:]
    assert pipeline.events()[-1]["first_record"] == 1501


def test_a_fitted_pipeline_does_not_learn_and_serves_the_command(frame, tmp_path):
    fitted = oddflow.fit(frame)
    fitted.save(tmp_path / "model")
    shifted = frame + 30
    assert fitted.score(shifted)["is_anomaly"].all()
    assert fitted.score({"a": 0.1, "b": 50})["is_anomaly"]
    assert not fitted.score({"a": 0.1, "b": 0.5, "c": 0})["is_anomaly"]
    frame.to_csv(tmp_path / "in.csv", index=False)
    run("score", tmp_path / "in.csv", "--model", tmp_path / "model", "-o", tmp_path / "out.parquet")
    expected = oddflow.score(frame, two_pass=True)["anomaly_score"].tolist()
    assert pq.read_table(tmp_path / "out.parquet")["anomaly_score"].to_pylist() == expected
    assert oddflow.fit(tmp_path / "in.csv").score(frame)["anomaly_score"].tolist() == expected


def test_a_config_file_that_asks_for_a_report_still_scores_a_frame(frame, scores, tmp_path):
    (tmp_path / "shared.toml").write_text('report = "report.html"')
    assert oddflow.score(frame, config=tmp_path / "shared.toml")["anomaly_score"].tolist() == scores
