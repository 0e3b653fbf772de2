"""SOURCE TARGET [--score]: stream a table through polars, adding a count or an isolation forest's score."""

import sys
from pathlib import Path

import polars as pl

source, target = map(Path, sys.argv[1:3])
NAMES = {".jsonl": "ndjson", ".arrow": "ipc"}


def method(verb, path):
    return f"{verb}_{NAMES.get(path.suffixes[0], path.suffixes[0][1:])}"


if source.suffix == ".json":
    frame = pl.read_json(source).lazy()
else:
    frame = getattr(pl, method("scan", source))(source / "*" if source.is_dir() else source)


def numbers(parent, fields):
    for name, kind in fields.items():
        column = pl.col(name) if parent is None else parent.struct.field(name)
        if kind == pl.Struct:
            yield from numbers(column, kind.to_schema())
        elif kind.is_numeric():
            yield column


score = pl.nth(0).is_null().cast(pl.Float64)
if "--score" in sys.argv:
    from sklearn.ensemble import IsolationForest

    if source.is_dir():  # A call of the forest for each small file would take ten times as long.
        frame = frame.collect().rechunk().lazy()
    columns = pl.struct(list(numbers(None, frame.collect_schema())))
    forest = IsolationForest(random_state=0).fit(
        frame.head(8192).select(columns).collect().to_series().struct.unnest().to_numpy()
    )
    score = columns.map_batches(
        lambda batch: pl.Series(-forest.score_samples(batch.struct.unnest().to_numpy())),
        pl.Float64,
        is_elementwise=True,
    )
options = {"compression": "gzip", "compression_level": 1} if target.suffix == ".gz" else {}
options |= {"compression": "snappy"} if target.suffix == ".parquet" else {}
getattr(frame.with_columns(score=score), method("sink", target))(target, **options)
