"""The page of `oddflow diff --report`: each finding, and old drawn against new."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from oddflow.connectors.sinks.terminal import printable
from oddflow.core.secrets import is_secret, masked
from oddflow.features.roles import Role
from oddflow.jobs.diff.categories import spelled_alike
from oddflow.jobs.diff.entries import Entry
from oddflow.jobs.diff.moving_on import moves_on
from oddflow.jobs.diff.numbers import shown
from oddflow.jobs.diff.table_reading import Table
from oddflow.results.report.page import shortened, write_page
from oddflow.run.profile import ColumnProfile

type Chart = dict[str, Any]

_MOST_ENTRIES = 500
_MOST_CHARTS = 12
_MOST_BARS = 8
_BINS = 30


def write_diff_page(
    path: str,
    title: str,
    summary: str,
    entries: Sequence[Entry],
    threshold: float,
    charts: list[Chart],
    figures: object,
) -> None:
    rows = [
        {"score": entry.score, "flagged": entry.score >= threshold, "change": entry.change, "count": entry.count}
        | {
            "reason": printable(entry.reason),
            "text": printable((entry.log_line or "").expandtabs(4)),
            "line": entry.line,
        }
        for entry in entries[:_MOST_ENTRIES]
    ]
    data = {"entries": rows, "unlisted": len(entries) - len(rows), "charts": charts, "figures": figures}
    write_page(path, ("diff.html", "diff.css", "diff.js"), title, summary, data)


def log_charts(entries: Sequence[Entry]) -> list[Chart]:
    first = entries[: 2 * _MOST_BARS]
    labels = [
        f"{rank}. {entry.change}" + f", line {entry.line}" * bool(entry.line) for rank, entry in enumerate(first, 1)
    ]
    counts = [entry.before for entry in first], [entry.count * (entry.change != "gone") for entry in first]
    return [_bars("Lines of each kind", "", labels, *counts) | {"unit": "lines"}] if first else []


def table_charts(old: Table, new: Table, entries: Sequence[Entry]) -> list[Chart]:
    """The columns that changed come first."""
    charts: list[Chart] = []
    for name in dict.fromkeys([*filter(None, (entry.column for entry in entries)), *old.profile.columns]):
        before, after = old.profile.columns.get(name), new.profile.columns.get(name)
        if not (before and after) or len(charts) == _MOST_CHARTS:
            continue
        own = {entry.change for entry in entries if entry.column == name}
        hint, sides = "changed" if own else "no change", ((before, old.profile.rows), (after, new.profile.rows))
        if own & {"missing", "type"}:
            shares = [[c.numbers / rows, (c.filled - c.numbers) / rows, 1 - c.filled / rows] for c, rows in sides]
            charts.append(_bars(name, hint, ["numbers", "text", "empty"], *shares))
        if is_secret(name) or (own <= {"missing", "type"} if own else moves_on(name, before, after)):
            continue
        if before.role == Role.NUMBER and len(before.values) and len(after.values):
            charts.append(_histogram(name, hint, before, after))
        elif before.role in (Role.CATEGORY, Role.BOOLEAN, Role.KEY) and before.labels and after.labels:
            was, now = spelled_alike(before.labels), spelled_alike(after.labels)
            totals = was.total(), now.total()
            moves = {
                label: abs((was[label] / totals[0]) ** 0.5 - (now[label] / totals[1]) ** 0.5) for label in was | now
            }
            labels = sorted(sorted(moves, key=lambda label: -moves[label])[:_MOST_BARS], key=lambda label: -was[label])
            shares = [[side[label] / total for label in labels] for side, total in zip((was, now), totals, strict=True)]
            charts.append(_bars(name, hint, [shortened(printable(masked(label)), 24) for label in labels], *shares))
    return charts[:_MOST_CHARTS]


def _bars(title: str, hint: str, labels: Sequence[str], old: Sequence[float], new: Sequence[float]) -> Chart:
    return {"title": printable(title), "hint": hint, "labels": labels, "old": old, "new": new}


def _histogram(name: str, hint: str, before: ColumnProfile, after: ColumnProfile) -> Chart:
    """The outer bins also hold the hundredth that lies beyond them."""
    ends = [
        side.values.item(place)
        for side in (before, after)
        for place in (len(side.values) // 200, -1 - len(side.values) // 200)
    ]
    low, high = min(ends), max(ends)
    is_logarithmic = low > 0 and high > 100 * low
    steps = np.linspace(0, 1, _BINS + 1)
    edges = np.geomspace(low, high, _BINS + 1) if is_logarithmic else low * (1 - steps) + high * steps
    shares = [
        (np.diff(side.values.searchsorted(edges[1:-1]), prepend=0, append=len(side.values)) / len(side.values))
        .round(4)
        .tolist()
        for side in (before, after)
    ]
    labels = [f"{shown(start)} to {shown(end)}" for start, end in itertools.pairwise(edges)]
    return _bars(name, hint, labels, *shares) | {"edges": edges.tolist(), "logarithmic": is_logarithmic}
