"""Each format: the whole job beside a script, and the readers and writers alone beside polars and a plain copy."""

import sys
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from harness import ODDFLOW, Bench, Command, main, python

_PASS_THROUGH = """
import os, sys
from oddflow.cli.process import prepare_libraries
prepare_libraries(quiet=True)
from oddflow.core.background import run_ahead
from oddflow.connectors.sources.inputs import Inputs
from oddflow.connectors.sinks.outputs import open_sink
from oddflow.connectors.rejects import Rejects
import numpy, pyarrow
inputs = Inputs(sys.argv[1:2], format=None, chunk_rows=None, rejects=Rejects(None))
with open_sink(sys.argv[2], to=None, inputs=[]) as sink:
    for block in run_ahead(inputs):
        sink.write(block, pyarrow.table({"score": numpy.arange(len(block)) / 8}))
os._exit(0)
"""

# The shape of the records, how many, and the formats in and out.
CASES = [
    ("10 columns", 2_000_000, "csv", "csv"),
    ("10 columns", 2_000_000, "csv.gz", "csv.gz"),
    ("10 columns", 2_000_000, "csv.zst", "parquet"),
    ("10 columns", 2_000_000, "csv", "jsonl"),
    ("10 columns", 1_000_000, "jsonl", "jsonl"),
    ("10 columns", 4_000_000, "parquet", "parquet"),
    ("10 columns", 2_000_000, "parquet", "csv"),
    ("10 columns", 4_000_000, "arrow", "arrow"),
    ("1 column", 8_000_000, "csv", "csv"),
    ("100 columns", 200_000, "csv", "csv"),
    ("1000 columns", 20_000, "csv", "csv"),
    ("1000 columns", 20_000, "parquet", "parquet"),
    ("1000 columns", 10_000, "jsonl", "jsonl"),
    ("text", 500_000, "csv", "csv"),
    ("text", 500_000, "csv", "jsonl"),
    ("text", 500_000, "jsonl", "jsonl"),
    ("text", 500_000, "parquet", "parquet"),
    ("nested", 1_000_000, "jsonl", "jsonl"),
    ("nested", 1_000_000, "json", "jsonl"),
    ("nested", 1_000_000, "parquet", "jsonl"),
    ("10,000 files", 1_000_000, "csv", "csv"),
    ("10,000 files", 1_000_000, "jsonl", "jsonl"),
    ("10,000 files", 1_000_000, "parquet", "parquet"),
]


def records(shape: str, rows: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    width = int(shape.split()[0]) if "column" in shape else 10 if "files" in shape else 4
    frame = pl.DataFrame({f"x{column}": random.normal(100, 15, rows).round(4) for column in range(width)})
    words = pl.Series([f"word{number}" for number in range(2000)] + ["café,", '"quoted"'] * 10)

    def prose(length: int) -> pl.Expr:
        return pl.concat_str([words[random.integers(len(words), size=rows)] for _ in range(length)], separator=" ")

    if shape == "text":
        return frame.with_columns(title=prose(4), comment=prose(30))
    if shape == "nested":
        place = pl.struct(zone=words[random.integers(5, size=rows)], point=pl.struct("x0", "x1"))
        return frame.select(place=place, sale=pl.struct("x2", "x3"), tags=prose(3).str.split(" "))
    return frame


def save(frame: pl.DataFrame, path: Path, suffix: str) -> None:
    format, _, packing = suffix.partition(".")
    method = {"jsonl": "ndjson", "arrow": "ipc"}.get(format, format)
    with pa.output_stream(path, compression={"gz": "gzip", "zst": "zstd"}.get(packing)) as file:
        getattr(frame, f"write_{method}")(file)


def source(bench: Bench, shape: str, rows: int, suffix: str) -> Path:
    def make(path: Path) -> None:
        frame = records(shape, rows)
        if "files" not in shape:
            return save(frame, path, suffix)
        path.mkdir()
        for number, part in enumerate(frame.iter_slices(100)):
            save(part, path / f"{number:05d}.{suffix}", suffix)
        return None

    return bench.input(f"{shape.replace(' ', '-')}-{rows}.{suffix}", make)


def run(bench: Bench) -> None:
    for shape, rows, reading, writing in CASES:
        if bench.wants(case := f"Format, {shape}, {reading} to {writing}"):
            rows, target = bench.size(rows), bench.folder / f"out.{writing}"
            data = source(bench, shape, rows, reading)
            commands: dict[str, Command] = {
                "oddflow": [ODDFLOW, "score", data, "-o", target],
                "polars and IsolationForest": python("polars_script.py", data, target, "--score"),
                "oddflow, reading and writing alone": [sys.executable, "-c", _PASS_THROUGH, data, target],
                "polars, reading and writing alone": python("polars_script.py", data, target),
                "cp": ["cp", "-r", data, bench.folder / f"copy-{data.name}"],
            }
            bench.time([ODDFLOW, "score", source(bench, shape, 1000, reading), "-o", target], 1)  # Compiles kernels.
            bench.compare(case, {name: (command, rows) for name, command in commands.items()})


if __name__ == "__main__":
    main(run)
