"""`oddflow score` on tables of numbers: throughput, memory, start-up, width and many anomalies."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from harness import ODDFLOW, Bench, main, print_table, python
from logs import jobs, log_file
from pyarrow import csv, parquet
from series import feed

_BATCH_CELLS = 2_000_000


def numbers(bench: Bench, rows: int, columns: int = 10, suffix: str = "parquet", odd_share: float = 0.001) -> Path:
    """Return a file of correlated floats, in which a share of the rows has one wild value."""

    def make(path: Path) -> None:
        random = np.random.default_rng(columns)
        mixing = np.eye(columns) + random.normal(0, 1 / columns**0.5, (columns, columns)) / 2
        schema = pa.schema({f"x{column}": pa.float64() for column in range(columns)})
        opened = (
            csv.CSVWriter(path, schema)
            if suffix == "csv"
            else parquet.ParquetWriter(path, schema, use_dictionary=False)
        )
        with opened as writer:
            for start in range(0, rows, step := _BATCH_CELLS // columns):
                values = mixing @ random.normal(size=(columns, min(step, rows - start)))
                odd = np.flatnonzero(random.random(values.shape[1]) < odd_share)
                values[random.integers(columns, size=len(odd)), odd] += 15
                writer.write_table(pa.table(list(values.round(6) if suffix == "csv" else values), schema=schema))

    return bench.input(f"numbers-{rows}x{columns}-{odd_share}.{suffix}", make)


def run(bench: Bench) -> None:
    def contenders(source: Path, rows: int, *options: str) -> dict:
        target = bench.folder / f"out{source.suffix}"
        return {
            "oddflow": ([ODDFLOW, "score", source, "-o", target, *options], rows),
            "IsolationForest script": (python("isolation_forest_script.py", source, target), rows),
        }

    for suffix in ("csv", "parquet"):  # Leaves the kernels compiled.
        bench.time(contenders(numbers(bench, 1000, suffix=suffix), 1000)["oddflow"][0], 1)

    rows, few = bench.size(10_000_000), bench.size(200_000)
    for suffix, name in (("parquet", "Parquet"), ("csv", "CSV")):
        if bench.wants(case := f"Table, 10 columns, {name} to {name}"):
            source, target = numbers(bench, rows, suffix=suffix), bench.folder / f"out.{suffix}"
            field = contenders(source, rows)
            field["oddflow, a tenth of the rows"] = contenders(numbers(bench, rows // 10, suffix=suffix), rows // 10)[
                "oddflow"
            ]
            if suffix == "parquet":
                field["river half-space trees"] = python("row_by_row.py", "river", numbers(bench, few), target), few
                more = numbers(bench, 5 * few)
                field["rcf3 Online Isolation Forest"] = python("row_by_row.py", "rcf3", more, target), 5 * few
            bench.compare(case, field | {"cp": (["cp", source, target], rows)})

    for columns, count in ((1, 5_000_000), (100, 500_000), (1000, 50_000)):
        if bench.wants(case := f"Table, width {columns:,}"):
            bench.compare(case, contenders(numbers(bench, bench.size(count), columns), bench.size(count)))

    if bench.wants(case := "Table, 20% anomalies"):
        count = bench.size(2_000_000)
        bench.time([ODDFLOW, "fit", numbers(bench, few), "-o", model := bench.folder / "normal.model"], 1)
        bench.compare(case, contenders(numbers(bench, count, odd_share=0.2), count, "--model", str(model)))

    if bench.wants(case := "Start-up"):
        small = contenders(numbers(bench, 1000, suffix="csv"), 1000)
        timings = {
            "oddflow, 1,000 rows of CSV": bench.time(small["oddflow"][0]),
            "IsolationForest script, the same": bench.time(small["IsolationForest script"][0]),
            "oddflow --help": bench.time([ODDFLOW, "--help"]),
            "Python doing nothing": bench.time([sys.executable, "-c", ""]),
        }
        sources = numbers(bench, 1000, suffix="csv"), feed(bench, 2000, 4, 4), log_file(bench, jobs, 5000)
        for kind, source in zip(("table", "feed", "log"), sources, strict=True):
            with tempfile.TemporaryDirectory() as empty:
                first = ["env", f"NUMBA_CACHE_DIR={empty}", ODDFLOW, "score", source]
                timings[f"The first run ever of a {kind}"] = bench.time(first, 1)
        print_table(case, ("Run", "Seconds"), [(name, f"{timing.seconds:.2f}") for name, timing in timings.items()])


if __name__ == "__main__":
    main(run)
