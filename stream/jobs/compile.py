"""Compile ahead of time, by taking made-up records of each kind through each format."""

import datetime
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from oddflow.connectors.formats.columnar import to_block
from oddflow.connectors.formats.encoders import encode_jsonl
from oddflow.core.errors import OddflowError
from oddflow.core.evidence import Observation
from oddflow.core.jit import can_keep_kernels
from oddflow.core.settings import Settings, load_settings
from oddflow.detectors.catalogue import DETECTORS
from oddflow.features.roles import infer_roles
from oddflow.features.warm_up import WARM_UP_ROWS
from oddflow.jobs.score import ScoreJob
from oddflow.model.judge import unscored
from oddflow.scorers.windows.quality import Quality

_ROWS = 5000


def compile_everything() -> Iterator[str]:
    """Yield each subject once its kernels are in the cache."""
    if not can_keep_kernels():
        raise OddflowError("no folder can keep the kernels; set NUMBA_CACHE_DIR to a writable one")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def score(name: str, output: str = "out.jsonl", **flags: Any) -> None:
            ScoreJob([str(folder / name)], load_settings(flags=flags | {"output": str(folder / output)})).run()

        _write_samples(folder)
        for name in ("table.csv", "table.jsonl", "table.parquet"):
            for suffix in ("csv", "jsonl", "parquet", "txt"):
                score(name, f"out.{suffix}", ignore=["time"])
        score("table.csv", ignore=["time"], two_pass=True, detector_scores=True)
        score("wide.csv")
        yield "tables and file formats"
        score("table.csv", key=["site"], alerts="1/day")
        yield "feeds"
        score("app.log", "out.csv")
        yield "logs"
        for detector in DETECTORS:
            score("few.parquet", detector=[detector], columns=["level", "load"])
        yield "the other detectors"


def compile_last_kernels() -> None:
    """Windows and writers come last in a run of any kind."""
    settings, table = Settings(), _sample_table()
    texts = pa.table({"level": table["level"].cast(pa.string())})
    encode_jsonl(replace(to_block(texts, "csv", "", 1), numeric=frozenset(texts.column_names)), unscored(len(table)))
    Quality(settings, table[:WARM_UP_ROWS], infer_roles(table[:WARM_UP_ROWS], settings)).observe(table, Observation([]))


def _sample_table() -> pa.Table:
    random, start = np.random.default_rng(0), datetime.datetime(2026, 1, 1)
    times = [(start + datetime.timedelta(seconds=row)).isoformat() for row in range(_ROWS)]
    level = random.normal(20, 1, _ROWS)
    load = 2 * level + random.normal(0, 0.1, _ROWS)
    level[[600, -100]], load[[700, -50]] = (900, np.nan), (30, np.nan)
    columns = {"time": times, "site": random.choice(["north", 'the "old, south"'], _ROWS), "level": level, "load": load}
    return pa.table(columns | {"order": [f"A-{number}" for number in random.permutation(_ROWS)]})


def _write_samples(folder: Path) -> None:
    table = _sample_table()
    pyarrow.csv.write_csv(table, folder / "table.csv")
    wide = np.random.default_rng(0).normal(size=(100, 400)).round(3)  # Many columns have kernels of their own.
    pyarrow.csv.write_csv(pa.table({f"x{index}": cells for index, cells in enumerate(wide)}), folder / "wide.csv")
    pyarrow.parquet.write_table(table, folder / "table.parquet")
    pyarrow.parquet.write_table(table[:800], folder / "few.parquet")
    (folder / "table.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(table.to_pylist()))
    steps = ["INFO job-{:08x} received in 12 ms", "INFO job-{:08x} done"] * (_ROWS // 2)
    steps[-100] = "ERROR job-{:08x} failed\n  at main"
    lines = (
        f"{time} {step.format(0xA0000000 + row // 2)}\n"
        for row, (time, step) in enumerate(zip(table["time"].to_pylist(), steps, strict=True))
    )
    (folder / "app.log").write_text("".join(lines))
