import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import run

from oddflow.connectors.formats.columnar import to_block
from oddflow.core.settings import Settings
from oddflow.jobs.clean import ClipJob
from oddflow.model.model import Model
from oddflow.run.loop import Loop
from oddflow.run.stretches import fitted_in_stretches


@pytest.fixture
def frame():
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"code": [f"{row:06d}" for row in range(3000)], "size": random.normal(50, 5, 3000).round(3)})
    frame["count"], frame["flag"] = random.poisson(20, 3000), (random.random(3000) < 0.1).astype(int)
    frame.loc[[500, 2000], "size"] = 900, -400
    return frame


def bounds(column, reach=1.5):
    lower, upper = column.quantile([0.25, 0.75])
    return lower - reach * (upper - lower), upper + reach * (upper - lower)


def clip(source, output, **settings):
    ClipJob([str(source)], Settings(output=str(output), **settings), 1.5).run()
    return output


def test_flagged_records_are_dropped_and_the_rest_stay_as_written(frame, tmp_path):
    frame.to_csv(tmp_path / "in.csv", index=False)
    done = run("clean", tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--dropped", tmp_path / "dropped.csv")
    assert (tmp_path / "out.csv").read_text() == frame.drop([500, 2000]).to_csv(index=False)
    assert pd.read_csv(tmp_path / "dropped.csv")["anomaly_reason"].str[:8].tolist() == ["size=900", "size=-40"]
    assert "2,998 records kept, 2 dropped" in done.stderr


def test_clipping_matches_pandas_and_spares_ids_and_flags(frame, tmp_path):
    frame.loc[7, "size"], frame.loc[8, "size"] = np.inf, np.nan
    frame.to_csv(tmp_path / "in.csv", index=False)
    done = run("clean", tmp_path / "in.csv", "--clip", "--iqr", 2, "-o", tmp_path / "out.csv")
    cleaned = pd.read_csv(tmp_path / "out.csv", dtype={"code": str})
    low, high = bounds(frame["size"].replace(np.inf, np.nan), 2)
    expected = frame.assign(size=frame["size"].clip(low, high), count=frame["count"].clip(*bounds(frame["count"], 2)))
    pd.testing.assert_frame_equal(cleaned, expected)
    assert (
        f"size: {(frame['size'] < low).sum()} raised to {low:.6g}, {(frame['size'] > high).sum()} lowered"
        in done.stderr
    )
    assert "both quartiles are equal: flag" in done.stderr


def test_a_model_supplies_the_bounds(frame, tmp_path):
    frame.to_parquet(tmp_path / "train.parquet")
    frame.assign(size=frame["size"] + 30).to_parquet(tmp_path / "test.parquet")
    run("fit", tmp_path / "train.parquet", "-o", tmp_path / "model")
    cleaned = pq.read_table(clip(tmp_path / "test.parquet", tmp_path / "out.parquet", model=str(tmp_path / "model")))
    assert cleaned.schema.types == pq.read_schema(tmp_path / "test.parquet").types
    assert cleaned["size"].to_numpy() == pytest.approx((frame["size"] + 30).clip(*bounds(frame["size"])))


def test_a_pipe_is_clipped_alike_however_it_is_cut(frame):
    outputs = [
        run("clean", "-", "--clip", "--to", "csv", "--chunk-rows", rows, input=frame.to_csv(index=False)).stdout
        for rows in (97, 5000)
    ]
    assert outputs[0] == outputs[1]
    assert float(outputs[0].splitlines()[2001].split(",")[1]) == pytest.approx(bounds(frame["size"])[0], abs=1)


def test_nested_values_are_replaced_in_place(frame, tmp_path):
    records = [{"n": "x", "in": {"size": size, "note": [1.50]}} for size in frame["size"]]
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "in.parquet")
    expected = [{"n": "x", "in": {"size": size, "note": [1.5]}} for size in frame["size"].clip(*bounds(frame["size"]))]
    lines = clip(tmp_path / "in.jsonl", tmp_path / "out.jsonl").read_text().splitlines()
    assert [json.loads(line) for line in lines] == expected
    assert pq.read_table(clip(tmp_path / "in.parquet", tmp_path / "out.parquet")).to_pylist() == expected


def test_a_clipped_cell_is_spelled_like_its_neighbours(frame, tmp_path):
    cells = [f"{size} %".replace(".", ",") for size in frame["size"]]
    (tmp_path / "in.csv").write_text("name;load\n" + "".join(f"a;{cell}\n" for cell in cells))
    cleaned = pd.read_csv(clip(tmp_path / "in.csv", tmp_path / "out.csv"))["load"]
    assert cleaned[0] == cells[0]
    assert cleaned[500] == f"{bounds(frame['size'])[1]} %".replace(".", ",")


@pytest.mark.parametrize("name", ["in.csv", "-"])
def test_a_table_in_parts_loses_its_outliers_only(name, tmp_path):
    size, random = np.repeat([10, 50, 200, 1000, 30], 2000), np.random.default_rng(0)
    rows = [
        f"{x:.2f},{y:.2f}"
        for x, y in zip(random.normal(size, size / 10), random.normal(size / 2, size / 20), strict=True)
    ]
    rows[3000] = "50,9000"
    (tmp_path / "in.csv").write_text(text := "\n".join(["x,y", *rows]))
    kept = run("clean", name, "--to", "csv", input=text, cwd=tmp_path).stdout.splitlines()
    assert "50,9000" not in kept and len(kept) > 9990


def test_stretches_of_a_pipe_do_not_depend_on_its_blocks(monkeypatch):
    monkeypatch.setattr("oddflow.run.stretches._STRETCH_CELLS", 1)
    level = np.repeat([10, 500], [4100, 6000])  # The second part only just reaches into the first stretch.
    values = np.random.default_rng(0).normal(level, 1, (2, len(level)))
    values[0, 9000] = 9999
    block = to_block(pa.table(list(values), ["x", "y"]), "arrow", "pipe", 1)

    def flagged(rows):
        parts = fitted_in_stretches(
            (block.slice(at, rows) for at in range(0, len(block), rows)), Loop(Model(Settings()))
        )
        return np.flatnonzero(pa.concat_tables(part.verdicts for part in parts)["is_anomaly"]).tolist()

    assert flagged(777) == flagged(20_000) and 9000 in flagged(777) and len(flagged(777)) <= 4
