"""The size of a report, and the time that `report` and `evaluate` take beside the scoring that they describe."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from harness import ODDFLOW, Bench, main, print_table, python

ROWS = 10_000_000
_PART_ROWS = 500_000
_START = np.datetime64("2025-01-01", "ms")


def table(first: int, count: int) -> pa.Table:
    """Ten numbers; one record in a thousand has a wild one."""
    random = np.random.default_rng(first)
    values, odd = random.normal(50, 5, (10, count)), random.random(count) < 1e-3
    values[random.integers(0, 10, odd.sum()), odd] += random.uniform(30, 300, odd.sum())
    return pa.table({f"x{index}": column.round(3) for index, column in enumerate(values)} | {"label": odd})


def sensors(first: int, count: int) -> pa.Table:
    """A hundred sensors, with four readings each second."""
    positions, readings = first + np.arange(count), table(first, count).drop_columns([f"x{n}" for n in range(4, 10)])
    names = pa.array([f"sensor-{number}" for number in range(100)]).take(positions % 100)
    return readings.add_column(0, "sensor", names).add_column(0, "time", [_START + positions // 100 * 1000])


def log(first: int, count: int) -> pa.Table:
    """Five routine messages, and an error in every ten thousand lines."""
    random = np.random.default_rng(first)
    messages = [f"INFO api {verb} took" for verb in ("request", "query", "cache refresh", "upload", "health check")]
    chosen = np.where(random.random(count) < 1e-4, 5, random.integers(0, 5, count))
    parts = (
        pa.array(_START + (first + np.arange(count)) * 20).cast(pa.string()),
        pa.array([*messages, "ERROR api connection refused after"]).take(chosen),
        pa.array(random.integers(10, 40, count)).cast(pa.string()),
    )
    return pa.table({"line": pc.binary_join_element_wise(*parts, "ms", " ")})


def write(make: Callable[[int, int], pa.Table], rows: int, path: Path, start: int = 0) -> None:
    plain = pyarrow.csv.WriteOptions(include_header=path.suffix == ".csv", quoting_style="none")
    opened = pq.ParquetWriter if path.suffix == ".parquet" else partial(pyarrow.csv.CSVWriter, write_options=plain)
    with opened(path, make(0, 1).schema) as writer:
        for first in range(0, rows, _PART_ROWS):
            writer.write_table(make(start + first, min(_PART_ROWS, rows - first)))


def run(bench: Bench) -> None:
    rows, page, results = bench.size(ROWS), bench.folder / "report.html", []
    cases = (
        (table, "parquet", "parquet"), (table, "csv", "csv"), (table, "csv", "jsonl"),
        (sensors, "csv", "jsonl"), (log, "log", "jsonl"), (log, "log", "parquet"),
    )  # fmt: skip
    for make, source, target in cases:
        case = f"{make.__name__}, {source} to {target}"
        if not bench.wants(f"report {case}"):
            continue
        data = bench.input(f"report-{make.__name__}-{rows}.{source}", partial(write, make, rows))
        scored, label = bench.folder / f"report-scored.{target}", [] if make is log else ["--label", "label"]
        scoring = bench.time([ODDFLOW, "score", data, "-o", scored, *label])
        report = bench.time([ODDFLOW, "report", scored, "-o", page, *label])
        figures = f"{scoring.seconds:.1f}", f"{report.seconds:.1f}", f"{report.peak_megabytes:.0f}"
        results.append((case, *figures, f"{page.stat().st_size / 1e6:.2f}"))
        scored.unlink()
    if results:
        print_table(f"Reports of {rows:,} records", ("Data", "score, s", "report, s", "Peak MB", "Page MB"), results)

    if bench.wants("evaluate"):
        data = bench.input(f"report-table-{rows}.parquet", partial(write, table, rows))
        scored = bench.folder / "report-scored.parquet"
        bench.time([ODDFLOW, "score", data, "-o", scored, "--label", "label"], repeats=1)
        contenders = {
            "oddflow evaluate": ([ODDFLOW, "evaluate", scored, "--label", "label"], rows),
            "pandas and scikit-learn": (python("sklearn_metrics.py", scored), rows),
        }
        bench.compare("Evaluation", contenders)
        scored.unlink()


if __name__ == "__main__":
    main(run)
