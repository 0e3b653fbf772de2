"""Say in the data's own terms what is odd about a reading."""

import numpy as np

from oddflow.arrays import Doubles, Ints
from oddflow.ensemble.reasons import format_number, format_range
from oddflow.evidence import NO_TIME
from oddflow.features.timestamps import SECOND, format_time
from oddflow.series.cells import View
from oddflow.series.memory import Records

_MOST_COLUMNS = 3
_TELLING_RARITY = 4.0
_UNITS = (("days", 86_400), ("h", 3600), ("min", 60))

# For each view, the kind of incident and the words for it.
_TOLD = {
    View.VALUE: ("spike", "usual {range}"),
    View.STEP: ("spike", "expected {range} after the readings before"),
    View.RELATION: ("relation", "expected {range} given {partner}"),
    View.HOUR: ("seasonal", "usual {range} at this time of day"),
    View.WEEK: ("seasonal", "usual {range} at this time of week"),
    View.LEVEL: ("shift", "recent readings are off their usual {range}"),
    View.SHAPE: ("shape", "recent readings are unlike any earlier stretch"),
    View.SHIFT: ("shift", "level shifted from its usual {range}"),
    View.DAY_SHIFT: ("shift", "level shifted from its usual {range} at this time of day"),
    View.RELATION_SHIFT: ("relation", "expected {range} given {partner}"),
    View.VARIANCE: ("variance", "varies {ratio:.2g} times as much as usual"),
    View.STUCK: ("stuck", "stuck for {signal:,.0f} records"),
}


def kinds(verdicts: Records, rows: Ints) -> list[str]:
    leading = verdicts[rows, verdicts["rarity"][rows].argmax(axis=1)]
    found = (_TOLD[view][0] for view in leading["view"].tolist())
    is_low = (leading["signal"] < leading["usual"][:, 0]).tolist()
    return ["dip" if kind == "spike" and low else kind for kind, low in zip(found, is_low, strict=True)]


def explain(names: list[str], values: Doubles, verdicts: Records, rows: Ints) -> list[str]:
    rarities = verdicts["rarity"][rows]
    rarest = np.argsort(-rarities, axis=1, kind="stable")[:, :_MOST_COLUMNS]
    named = np.take_along_axis(rarities, rarest, axis=1) >= _TELLING_RARITY
    named[:, 0] = True
    places, columns = np.nonzero(named)[0], rarest[named]
    told = verdicts[rows[places], columns]
    cells = zip(
        places.tolist(), columns.tolist(), values[columns, rows[places]].tolist(),
        *(told[name].tolist() for name in ("view", "signal", "usual", "partner")), strict=True,
    )  # fmt: skip
    parts: list[list[str]] = [[] for _ in rows]
    for place, column, value, view, signal, (low, high), partner in cells:
        wording, base = _TOLD[view][1], value - signal * (view < View.SHIFT)
        remark = wording.format(
            range=format_range(base + low, base + high) if "{range}" in wording else "",
            partner=_cell(names, values, partner, rows[place]) if "{partner}" in wording else "",
            ratio=(signal / (low or 1)) ** 2,
            signal=signal,
        )
        parts[place].append(f"{names[column]}={format_number(value)} ({remark})")
    return ["; ".join(reason) for reason in parts]


def explain_limits(names: list[str], values: Doubles, limits: Doubles, rows: Ints) -> list[str]:
    def crossed(value: float, low: float, high: float) -> str:
        side, limit = ("below", low) if value < low else ("above", high)
        return f"{format_number(value)} ({side} the limit of {format_number(limit)})"

    return [
        "; ".join(
            f"{name}={crossed(value, low, high)}"
            for name, value, (low, high) in zip(names, record, limits.tolist(), strict=True)
            if value < low or value > high
        )
        for record in values[:, rows].T.tolist()
    ]


def explain_silence(name: str, since: int, usual: float) -> str:
    """`usual` is the wait between its records: in nanoseconds, or in records of the feed if there are no times."""
    if since == NO_TIME:
        return f"{name} stopped reporting (usually one record in {usual:,.0f})"
    return f"{name} has not reported since {format_time(since)} (usually every {format_duration(usual / SECOND)})"


def format_duration(seconds: float) -> str:
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("s", 1))
    return f"{seconds / size:.3g} {unit}"


def _cell(names: list[str], values: Doubles, column: int, row: int) -> str:
    return f"{names[column]}={format_number(values.item(column, row))}"
