"""`fit`, `--model`, `--two-pass` and `--contamination` on tables."""

import hashlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support import run, score_table

from oddflow.core.errors import OddflowError, UsageError
from oddflow.core.settings import Settings
from oddflow.features.sample import Sampler
from oddflow.jobs.fit import FitJob
from oddflow.jobs.score import ScoreJob
from oddflow.run.model_file import load_model


def records(count, seed, shift=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=count)
    kinds = random.choice(["a", "b", "c"], count)
    notes = [f"private note {number}" for number in range(count)]
    return pa.table({"x": x, "y": x + random.normal(shift, 0.2, count), "kind": kinds, "note": notes})


def scored(folder, table, **settings):
    pq.write_table(table, folder / "in.parquet")
    ScoreJob([str(folder / "in.parquet")], Settings(output=str(folder / "out.parquet"), **settings)).run()
    return pq.read_table(folder / "out.parquet")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, normal = tmp_path_factory.mktemp("model"), records(60_000, 0).to_pydict()
    normal["kind"][30_000:30_020] = ["seldom"] * 20
    pyarrow.csv.write_csv(pa.table(normal), folder / "normal.csv")
    assert "learned from" in run("fit", folder / "normal.csv", "-o", folder / "normal.model").stderr
    return str(folder / "normal.model")


def test_a_model_is_quiet_on_more_of_the_same(model, tmp_path):
    assert scored(tmp_path, records(30_000, 1), model=model)["is_anomaly"].to_numpy().mean() <= 0.001


def test_a_model_never_gets_used_to_a_fault(model, tmp_path):
    assert scored(tmp_path, records(20_000, 1, shift=5), model=model)["is_anomaly"].to_numpy().all()


def test_a_model_knows_categories_that_its_sample_may_lack(model, tmp_path):
    table = pa.table({"x": [0.0] * 40, "y": [0.0] * 40, "kind": ["seldom", "new"] * 20})
    assert scored(tmp_path, table, model=model)["is_anomaly"].to_pylist() == [False, True] * 20


def test_a_model_judges_each_record_alone(model, tmp_path):
    table = records(3000, 2)
    whole = scored(tmp_path, table, model=model)["anomaly_score"]
    assert scored(tmp_path, table[2999:], model=model)["anomaly_score"].equals(whole[2999:])


def test_a_model_holds_no_column_that_it_does_not_need(model):
    with zipfile.ZipFile(model) as archive:
        assert not any(b"private note" in archive.read(name) for name in archive.namelist())


def test_missing_columns_are_named(model, tmp_path):
    with pytest.raises(OddflowError, match=r"fitted on: y, kind$"):
        scored(tmp_path, records(5, 1).select(["x"]), model=model)
    assert not (tmp_path / "out.parquet").exists()
    assert "missing from the input: y, kind" in run("score", "-", "--model", model, input='{"x": 1}\n').stderr


@pytest.mark.parametrize("settings", [{"detector": ["mcd"]}, {"ignore": ["x"]}, {"key": ["kind"]}])
def test_settings_that_a_model_cannot_serve_are_refused(model, settings):
    with pytest.raises(UsageError, match="fit"):
        load_model(model, Settings(**settings))


def rewritten(model, target, change):
    arrays = dict(np.load(model))
    manifest = json.loads(arrays["manifest"].tobytes())
    change(manifest)
    arrays["manifest"] = np.frombuffer(json.dumps(manifest).encode(), np.uint8)
    np.savez(content := io.BytesIO(), **arrays)
    target.write_bytes(content.getvalue() + hashlib.sha256(content.getvalue()).digest())  # Anyone can seal it again.
    return str(target)


def test_a_model_file_cannot_choose_code_to_import(model, tmp_path):
    path = rewritten(model, tmp_path / "m", lambda stored: stored["state"]["settings"].update(detector=["this:Zen"]))
    with pytest.raises(UsageError, match="--detector this:Zen"):
        load_model(path, Settings())


def test_a_later_format_is_named(model, tmp_path):
    with pytest.raises(OddflowError, match="format version 99"):
        load_model(rewritten(model, tmp_path / "m", lambda stored: stored.update(version=99)), Settings())


def test_a_damaged_model_is_refused_or_unharmed(model, tmp_path):
    whole = Path(model).read_bytes()
    random, probe = np.random.default_rng(0), records(50, 3)
    expected, refused = load_model(model, Settings()).score(probe), 0
    for trial in range(40):
        place = random.integers(len(whole))
        (tmp_path / "m").write_bytes(whole[:place] + (random.bytes(2) + whole[place + 2 :] if trial % 4 else b""))
        try:
            assert load_model(str(tmp_path / "m"), Settings()).score(probe).equals(expected)
        except OddflowError as error:
            refused += "damaged" in str(error)
    assert refused > 25


def test_two_passes_suit_a_sorted_file(tmp_path):
    table = records(40_000, 4).sort_by("x").to_pydict()
    table["y"][10] += 4
    flagged = scored(tmp_path, pa.table(table), two_pass=True)["is_anomaly"].to_numpy()
    assert flagged[10]
    assert flagged.mean() <= 0.001


def test_two_passes_equal_fit_then_score(tmp_path):
    both = scored(tmp_path, records(12_000, 5), two_pass=True, chunk_rows=1000)
    FitJob([str(tmp_path / "in.parquet")], Settings(output=str(tmp_path / "m"))).run()
    assert scored(tmp_path, records(12_000, 5), model=str(tmp_path / "m")).equals(both)


def test_two_passes_refuse_a_pipe():
    assert "twice" in run("score", "-", "--two-pass", input="x\n1\n", status=2).stderr


def test_a_sampler_is_uniform_and_the_same_in_any_order():
    table = pa.table({"place": np.arange(100_000), "kind": np.arange(100_000) % 3})
    whole, parts = Sampler(2000, 0, ["kind"]), []
    whole.add(table, 0, 0)
    for start in range(0, 100_000, 7000):
        parts.append(Sampler(2000, 0, ["kind"]))
        parts[-1].add(table.slice(start, 7000), 0, start)
    merged = parts.pop()
    for part in parts[::-1]:
        merged.merge(part)
    assert merged.sample().equals(whole.sample())
    assert sorted(merged.totals["kind"].counts) == [33_333, 33_333, 33_334]
    assert np.bincount(whole.sample()["place"].to_numpy() // 25_000) == pytest.approx([500] * 4, abs=70)


@pytest.mark.parametrize("count", [200, 30_000])
def test_contamination_flags_a_fixed_share(count, tmp_path):
    table = records(count, 6)
    assert score_table(table, contamination=0.05)["is_anomaly"].to_numpy().mean() == pytest.approx(0.05, rel=0.1)
    flagged = scored(tmp_path, table, contamination=0.05, two_pass=True)["is_anomaly"].to_numpy()
    assert flagged.mean() == pytest.approx(0.05, rel=0.1)


@pytest.mark.parametrize("command", ["fit -o out.model", "score --report out.html", "score --two-pass", "clean"])
def test_records_without_fields_get_a_clear_error(tmp_path, command):
    (tmp_path / "empty.jsonl").write_text("{}\n" * 300)
    done = run(*command.split(), "empty.jsonl", cwd=tmp_path, status=1)
    assert done.stderr.startswith("oddflow: nothing to model")


def test_a_table_whose_first_group_outlasts_the_warm_up_takes_two_passes(tmp_path):
    groups = np.arange(3000) // 1000
    sizes = np.random.default_rng(0).normal(20 * groups, 1)
    pq.write_table(
        pa.table({"species": np.array(["elk", "owl", "bat"])[groups], "size": sizes}), tmp_path / "in.parquet"
    )
    summary = run("score", "in.parquet", "-o", "out.parquet", cwd=tmp_path).stderr
    assert "since it is sorted by species" in summary
    assert pq.read_table(tmp_path / "out.parquet")["is_anomaly"].to_numpy().sum() <= 2
