"""What the windows cost: their share of the model's CPU time, for tables and feeds of several shapes."""

import time

import numpy as np
import pyarrow as pa
from harness import Bench, main, print_table

from oddflow.connectors.limits import BLOCK_CELLS
from oddflow.core.settings import Settings
from oddflow.model.model import Model

CELLS = 10_000_000


def table(rows: int, columns: int, empty: float = 0) -> pa.Table:
    random = np.random.default_rng(0)
    cells = [pa.array(random.normal(size=rows), mask=random.random(rows) < empty) for _ in range(columns)]
    return pa.table(cells, [f"x{column}" for column in range(columns)])


def feed(rows: int, columns: int, keys: int) -> pa.Table:
    rounds, key = np.divmod(np.arange(rows), keys)
    times = np.datetime64("2024-03-04T00:00:00") + (rounds * 300).astype("timedelta64[s]")
    devices = pa.array([f"device-{number}" for number in range(keys)]).take(key)
    return table(rows, columns).add_column(0, "device", devices).add_column(0, "time", pa.array(times))


def orders(rows: int, columns: int) -> pa.Table:
    random = np.random.default_rng(0)
    times = np.datetime64("2024-03-04T00:00:00") + np.sort(random.integers(rows * 1000, size=rows)).astype("m8[ms]")
    words = {f"kind{column}": random.choice(list("abcde"), rows) for column in range(columns - 3)}
    ids = np.char.add("A-", (10**8 + random.permutation(rows)).astype(str))
    return pa.table({"time": times, "order": ids, "amount": random.uniform(5, 120, rows)} | words)


def cpu_seconds(records: pa.Table, settings: Settings) -> tuple[float, float]:
    """Return the time of the whole model, and the part of it that the windows take."""
    model, spent = Model(settings), []
    model.warm_up.add(records)
    model.start()
    observe = model.quality.observe

    def timed(*arguments: object) -> None:
        began = time.thread_time()
        observe(*arguments)
        spent.append(time.thread_time() - began)

    model.quality.observe, step, began = timed, BLOCK_CELLS // records.num_columns, time.process_time()
    for first in range(0, len(records), step):
        model.score(records[first : first + step])
    return time.process_time() - began, sum(spent)


def run(bench: Bench) -> None:
    if not bench.wants(case := "Windows: share of the model's CPU time"):
        return
    shapes = {
        "Table, 10 columns": (table, 10),
        "Table, 1,000 columns": (table, 1000),
        "Table, 1,000 columns, 1% empty": (table, 1000, 0.01),
        "Feed, 1 key of 10 columns": (feed, 10, 1),
        "Feed, 1,000 keys of 4 columns": (feed, 4, 1000),
        "Orders with an id and 3 categories": (orders, 6),
    }
    lines = []
    for name, (make, columns, *more) in shapes.items():
        records = make(bench.size(CELLS // columns), columns, *more)
        settings = Settings(key=["device"] if make is feed else [])
        cpu_seconds(records[:1000], settings)  # Leaves the kernels compiled.
        whole, part = cpu_seconds(records, settings)
        lines.append(
            (name, f"{1e9 * whole / len(records):,.0f}", f"{1e9 * part / len(records):,.0f}", f"{part / whole:.0%}")
        )
    print_table(case, ("Data", "Model, ns a record", "Windows, ns a record", "Share"), lines)


if __name__ == "__main__":
    main(run)
