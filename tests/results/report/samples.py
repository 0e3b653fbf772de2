"""A table, a sensor feed and a log, each with a few planted faults."""

import numpy as np
import pandas as pd
from scorers.logs.log_writer import Service


def orders(rows=6000, seed=0):
    """Orders 1,001, 2,501 and 4,001 are odd."""
    random = np.random.default_rng(seed)
    items = random.integers(1, 9, rows)
    frame = pd.DataFrame(
        {
            "order_id": 100_000 + np.arange(rows),
            "country": random.choice(["DE", "FR", "NL", "PL", "SE"], rows),
            "items": items,
            "amount": (items * random.normal(24, 1.5, rows)).round(2),
            "weight_kg": (items * random.normal(0.8, 0.05, rows)).round(2),
            "checkout_seconds": random.normal(95, 18, rows).round(),
            "fraud": 0,
        }
    )
    frame.loc[1000, "amount"] = 9999.0
    frame.loc[2500, "checkout_seconds"] = 2400
    frame.loc[4000, ["items", "amount", "weight_kg"]] = 1, 24.5, 6.1
    frame.loc[[1000, 2500, 4000], "fraud"] = 1
    return frame


def pumps(minutes=4320, seed=0):
    """Four pumps report once a minute. One has a voltage spike, and another a bearing that overheats."""
    random = np.random.default_rng(seed)
    frames = []
    for number in range(1, 5):
        load = np.sin(2 * np.pi * np.arange(minutes) / 1440 + number)
        readings = {
            "voltage": random.normal(230, 2.5, minutes),
            "current": 11 + number + 0.5 * load + random.normal(0, 0.25, minutes),
            "bearing_temp": 52 + 3 * number + load + random.normal(0, 0.5, minutes),
            "vibration": random.normal(2 + number / 5, 0.12, minutes),
            "flow": 120 + 10 * number + 3 * load + random.normal(0, 2, minutes),
        }
        times = pd.date_range("2025-03-03", periods=minutes, freq="min")
        frames.append(pd.DataFrame({"time": times, "pump": f"pump-{number}"} | readings))
    frames[0].loc[int(minutes * 0.35), "voltage"] = 281
    start, rise = int(minutes * 0.7), np.sin(np.linspace(0.1, 3, 50))
    frames[2].loc[start : start + 49, "bearing_temp"] += 19 * rise
    frames[2].loc[start : start + 49, "vibration"] += 1.6 * rise
    return pd.concat(frames).sort_values("time", kind="stable").round(dict.fromkeys(readings, 2))


def service(lines=6000):
    """A healthy service whose database goes away once."""
    log = Service().run(lines * 2 // 3)
    for attempt in range(1, 4):
        log.log(f"connection to db-2:5432 refused, attempt {attempt}", "ERROR")
        log.run(2)
    return log.run(lines // 3)
