"""Sensor feeds: throughput beside river or another oddflow and for many shapes, and the memory that keys take."""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from harness import ODDFLOW, Bench, Command, main, print_table, python

SHAPES = [(1, 1), (1, 10), (1, 100), (1, 1000), (1000, 4), (100_000, 4)]
CELLS = 8_000_000


def write_feed(path: Path, rows: int, keys: int, columns: int, step: int, faulty: float) -> None:
    """Write daily cycles with noise, on a scale of its own for each key. `faulty` of the time there is a shift."""
    random = np.random.default_rng(0)
    rounds, key = np.divmod(np.arange(rows), keys)
    scale, cycle = 10 ** random.uniform(0, 3, keys)[key], 2 * np.sin(2 * np.pi * rounds * step / 86_400)
    table = {
        "time": np.datetime64("2024-03-04T00:00:00") + (rounds * step).astype("timedelta64[s]"),
        "device": np.char.add("device-", key.astype(str)),
    }
    for column in range(columns):
        fault = 40 * (rounds > (1 - faulty) * rows / keys) * (column == 0)
        table[f"sensor{column}"] = (scale * (20 + cycle + fault + random.normal(size=rows))).round(3)
    pyarrow.csv.write_csv(pa.table(table), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def feed(bench: Bench, rows: int, keys: int, columns: int, step: int = 300, faulty: float = 0) -> Path:
    make = partial(write_feed, rows=rows, keys=keys, columns=columns, step=step, faulty=faulty)
    return bench.input(f"feed-{rows}-{keys}-{columns}-{step}-{faulty}.csv", make)


def score(bench: Bench, source: Path) -> Command:
    return [ODDFLOW, "score", source, "--key", "device", "-o", bench.folder / "scored.csv", "--quiet"]


def against_river(bench: Bench, case: str) -> None:
    """River takes minutes and over a gigabyte to build 1,000 models. It gets 4 keys, so that its scoring is timed."""
    rows, fewer = bench.size(2_000_000), bench.size(100_000)
    river = python("river_per_key.py", feed(bench, fewer, 4, 4), bench.folder / "river.csv")
    bench.compare(case, {"oddflow": (score(bench, feed(bench, rows, 1000, 4)), rows), "river, 4 keys": (river, fewer)})


def against_another(bench: Bench, case: str) -> None:
    """`OTHER_ODDFLOW` is the path of another version's command."""
    if not (other := os.environ.get("OTHER_ODDFLOW")):
        return
    for keys, columns in ((1000, 4), (1, 100)):
        rows = bench.size(CELLS // columns)
        ours, *arguments = score(bench, feed(bench, rows, keys, columns))
        for program in (ours, other):  # Each may have kernels to compile.
            bench.time([program, *score(bench, feed(bench, 2000, 4, 4))[1:]], 1)
        contenders = {"oddflow": ([ours, *arguments], rows), "the other": ([other, *arguments], rows)}
        bench.compare(f"{case}, {keys:,} keys of {columns} columns", contenders)


def shapes(bench: Bench, case: str) -> None:
    lines = []
    for keys, columns, faulty in [*((*shape, 0) for shape in SHAPES), (1000, 4, 0.2)]:
        rows = bench.size(CELLS // max(columns, 2))
        timing = bench.time(score(bench, feed(bench, rows, keys, columns, faulty=faulty)))
        rates = f"{rows / timing.seconds:,.0f}", f"{rows * columns / timing.seconds:,.0f}"
        lines.append(
            (f"{keys:,}", f"{columns:,}", f"{faulty:.0%}", f"{rows:,}", *rates, f"{timing.peak_megabytes:.0f}")
        )
    print_table(case, ("Keys", "Columns", "Faulty", "Records", "Records/s", "Readings/s", "Peak MB"), lines)


def memory(bench: Bench, case: str) -> None:
    lines, rows = [], bench.size(2_000_000)
    for history, step in (("200 s", 1), ("17 hours", 300), ("8 days", 3600)):
        one, many = (bench.time(score(bench, feed(bench, rows, keys, 4, step)), 1) for keys in (1, 10_000))
        peaks = one.peak_megabytes, many.peak_megabytes, many.peak_megabytes - one.peak_megabytes
        lines.append((history, *map(round, peaks)))
    print_table(case, ("History of each of the 10,000", "MB for 1 key", "MB for 10,000 keys", "Difference"), lines)


def run(bench: Bench) -> None:
    cases = {
        "Sensors: 1,000 keys of 4 columns against river": against_river,
        "Sensors: against another version": against_another,
        "Sensors: shapes of feeds": shapes,
        "Sensors: memory for keys of 4 columns": memory,
    }
    for case, measure in cases.items():
        if bench.wants(case):
            measure(bench, case)


if __name__ == "__main__":
    main(run)
