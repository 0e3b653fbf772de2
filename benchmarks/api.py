"""The Python API in one process, with libraries loaded and kernels compiled, beside its peers."""

import statistics
import time
from collections.abc import Callable

import pandas as pd
import polars as pl
from harness import ODDFLOW, Bench, main, print_table
from river import anomaly, preprocessing
from sklearn.ensemble import IsolationForest
from tables import numbers

import oddflow


def run(bench: Bench) -> None:
    def rate(records: int, work: Callable[[], object]) -> float:
        seconds = []
        for _ in range(bench.repeats + 1):
            began = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - began)
        return records / statistics.median(seconds[1:])

    def show(case: str, rates: dict[str, float]) -> None:
        peer = list(rates.values())[-1]
        rows = [(name, f"{value:,.0f}", f"{value / peer:.2f}x") for name, value in rates.items()]
        print_table(case, ("Call", "Records/s", "Against the last"), rows)

    if bench.wants(case := "API, a frame in memory"):
        frame = pd.read_parquet(path := numbers(bench, rows := bench.size(3_000_000)))
        kinds = {"pandas": frame, "polars": pl.from_pandas(frame), "numpy": frame.to_numpy().copy()}
        rates = {
            f"oddflow.score, {name}": rate(rows, lambda data=data: oddflow.score(data)) for name, data in kinds.items()
        }
        command = bench.time([ODDFLOW, "score", path, "-o", bench.folder / "out.parquet"])
        show(case, rates | {"The command, Parquet to Parquet": rows / command.seconds})

    for rows in (1000, bench.size(300_000)):
        if bench.wants(case := f"API, scikit-learn's fit_predict on {rows:,} rows"):
            values = pd.read_parquet(numbers(bench, rows)).to_numpy().copy()
            models = {"SklearnDetector": oddflow.SklearnDetector(), "IsolationForest": IsolationForest(n_jobs=2)}
            show(case, {name: rate(rows, lambda m=model, v=values: m.fit_predict(v)) for name, model in models.items()})

    if bench.wants(case := "API, score_one and learn_one"):
        records = pd.read_parquet(numbers(bench, bench.size(50_000))).to_dict("records")

        def one_by_one(model: object) -> None:
            for record in records:
                model.score_one(record)
                model.learn_one(record)

        makers = {
            "RiverDetector": oddflow.RiverDetector,
            "river's scaled half-space trees": lambda: preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0),
        }
        show(case, {name: rate(len(records), lambda make=make: one_by_one(make())) for name, make in makers.items()})


if __name__ == "__main__":
    main(run)
