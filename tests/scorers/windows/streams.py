"""Streams of orders, and ways to watch them without a scorer."""

import numpy as np
import pyarrow as pa

from oddflow.core.evidence import Observation, Onset
from oddflow.core.settings import Settings
from oddflow.features.feed import infer_feed
from oddflow.features.roles import infer_roles
from oddflow.scorers.windows.quality import Quality

MINUTE, HOUR, DAY = 60, 3600, 86_400
MONDAY = np.datetime64("2025-09-01", "ms")


def arrivals(random, days, per_second, share=lambda seconds: 1):
    seconds = np.sort(random.uniform(0, days * DAY, random.poisson(days * DAY * per_second)))
    return seconds[random.random(len(seconds)) < share(seconds)]


def daily(seconds):
    return 0.6 - 0.4 * np.cos(2 * np.pi * seconds / DAY)


def during(seconds, start, length):
    return (seconds >= start) & (seconds < start + length)


def stamps(seconds):
    return MONDAY + (seconds * 1000).astype("m8[ms]")


def orders(random, seconds):
    """Return columns that can be spoiled in place."""
    count = len(seconds)
    return {
        "time": stamps(seconds),
        "order": np.char.add("N-", (10**7 + random.permutation(count) * 7).astype(str)).astype(object),
        "total": random.uniform(10, 90, count).round(2).astype(str).astype(object),
        "region": random.choice(["north", "south", "east", "west"], count, p=[0.45, 0.3, 0.15, 0.1]).astype(object),
        "result": random.choice(["paid", "refused"], count, p=[0.96, 0.04]).astype(object),
    }


def started(table, **settings):
    settings, warm_up = Settings(**settings), table[:256]
    roles = infer_roles(warm_up, settings)
    infer_feed(settings, warm_up, roles)
    return Quality(settings, warm_up, roles), settings, roles


def news(quality, part, first=0, exempt=None):
    """Return (record, subject, kind, reason) for each onset, recovery and single cell. Those have no subject."""
    observation, found = Observation([]), []
    quality.observe(part, observation, exempt)
    for evidence in observation.evidence:
        rows = np.flatnonzero(evidence.rarity >= 4)
        cells = zip(rows.tolist(), evidence.explain(rows), strict=True)
        found += [(first + row, None, cell["kind"], cell["reason"]) for row, cell in cells]
    for change in observation.changes:
        if not isinstance(change, Onset):
            found.append((first + change.row, change.subject, "recovery", ""))
        elif not change.is_repeat:
            found.append((first + change.row, change.subject, *change.finding[["kind", "reason"]][0]))
    return sorted(found, key=lambda each: (each[0], each[1] is not None))


def watch(columns, **settings):
    table = pa.table(columns)
    return news(started(table, **settings)[0], table)
