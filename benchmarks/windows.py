"""Windows: how soon they find faults in synthetic orders, and their share of the model's CPU time."""

import time

import numpy as np
import pyarrow as pa
from harness import Bench, main, print_table

from oddflow.connectors.limits import BLOCK_CELLS
from oddflow.core.evidence import Observation
from oddflow.core.settings import Settings
from oddflow.features.roles import infer_roles
from oddflow.model.model import Model
from oddflow.scorers.windows.quality import Quality

CELLS = 10_000_000
DAY = 86_400
MONDAY, NOON = 1_709_510_400, 4.5 * DAY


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


def spoiled_orders(seed: int, volume: float = 1, cells: tuple[str, float, str] | None = None) -> pa.Table:
    """Return five days of orders with a daily cycle. For two hours from `NOON`, the volume or some cells change."""
    random, most = np.random.default_rng(seed), max(volume, 1)
    seconds = np.sort(random.uniform(0, 5 * DAY, int(5 * DAY * 0.3 * most)))
    is_faulty = (seconds >= NOON) & (seconds < NOON + 7200)
    pace = (0.6 - 0.4 * np.cos(2 * np.pi * seconds / DAY)) * np.where(is_faulty, volume, 1) / most
    kept = random.random(len(seconds)) < pace
    count = int(kept.sum())
    columns = {
        "time": (MONDAY + seconds[kept]).astype("datetime64[s]"),
        "amount": random.uniform(5, 120, count).round(2).astype(str),
        "status": random.choice(["paid", "declined", "refunded"], count, p=[0.87, 0.03, 0.1]),
    }
    if cells:
        name, share, value = cells
        columns[name][is_faulty[kept] & (random.random(count) < share)] = value
    return pa.table(columns)


def faults(bench: Bench, case: str) -> None:
    spoilers = {
        "None": {},
        "Volume falls to a fifth": {"volume": 0.2},
        "Volume halves": {"volume": 0.5},
        "Volume doubles": {"volume": 2},
        "60% of amounts are empty": {"cells": ("amount", 0.6, "")},
        "5% of amounts are text": {"cells": ("amount", 0.05, "#REF!")},
        "Declines go from 3% to 30%": {"cells": ("status", 0.28, "declined")},
        "Declines go from 3% to 10%": {"cells": ("status", 0.07, "declined")},
    }
    lines, settings = [], Settings()
    for name, spoiler in spoilers.items():
        delays, others = [], 0
        for seed in range(bench.size(30)):
            records, observation = spoiled_orders(seed, **spoiler), Observation([])
            Quality(settings, records[:256], infer_roles(records[:256], settings)).observe(records, observation)
            rows = {change.subject: change.row for change in reversed(observation.changes)}.values()
            minutes = sorted((records["time"][row].value - MONDAY - NOON) / 60 for row in rows)
            found = [delay for delay in minutes if 0 <= delay < 120 and spoiler][:1]
            delays, others = delays + found, others + len(minutes) - len(found)
        lines.append((name, len(delays), f"{np.median(delays):.0f}" if delays else "", others))
    print_table(case, ("Fault", "Found", "Median minutes to the flag", "Other incidents"), lines)


def cost(bench: Bench, case: str) -> None:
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


def run(bench: Bench) -> None:
    for case, measure in {"Windows: faults": faults, "Windows: share of the model's CPU time": cost}.items():
        if bench.wants(case):
            measure(bench, case)


if __name__ == "__main__":
    main(run)
