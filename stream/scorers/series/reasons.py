"""Say in the data's own terms what is odd about a reading."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Bools, Doubles, Ints
from oddflow.core.evidence import NO_TIME
from oddflow.core.numerals import number_texts, range_texts
from oddflow.features.timestamps import SECOND, format_time
from oddflow.scorers.series.cells import FLAGGED, View
from oddflow.state.records import Records

_MOST_COLUMNS = 3
_UNITS = (("days", 86_400), ("h", 3600), ("min", 60))

# For each view: the kind of incident, and the words before and after its range or its measure.
_TOLD = {
    View.STUCK: ("stuck", "stuck for ", " records"),
    View.SHIFT: ("shift", "level shifted from its usual ", ""),
    View.DAY_SHIFT: ("shift", "level shifted from its usual ", " at this time of day"),
    View.VALUE: ("spike", "usual ", ""),
    View.STEP: ("spike", "expected ", " after the readings before"),
    View.RELATION_SHIFT: ("relation", "expected ", " given "),
    View.RELATION: ("relation", "expected ", " given "),
    View.VARIANCE: ("variance", "varies ", " times as much as usual"),
    View.HOUR: ("seasonal", "usual ", " at this time of day"),
    View.SWELL: ("seasonal", "recent readings are off their usual ", " at this time of day"),
    View.SHAPE: ("shape", "recent readings are unlike any earlier stretch", ""),
}
_KINDS, _BEFORE, _AFTER = (np.array(words, object) for words in zip(*map(_TOLD.__getitem__, View), strict=True))


def kinds(verdicts: Records, rows: Ints) -> list[str]:
    leading = verdicts[rows, verdicts["rarity"][rows].argmax(axis=1)]
    found = _KINDS[leading["teller"]]
    found[(found == "spike") & (leading["low"] > 0)] = "dip"
    return list(found)


def explain(names: list[str], values: Doubles, verdicts: Records, rows: Ints) -> list[str]:
    rarities = verdicts["rarity"][rows]
    rarest = np.argsort(-rarities, axis=1, kind="stable")[:, :_MOST_COLUMNS]
    named = np.take_along_axis(rarities, rarest, axis=1) >= FLAGGED
    named[:, 0] = True
    columns, records = rarest[named], rows[np.nonzero(named)[0]]
    told = verdicts[records, columns]
    view, measure, is_total = told["teller"], told["measure"].astype(np.float64), told["is_total"]

    def cells(columns: Ints) -> pa.Array:
        return _joined(pa.array(names).take(columns), "=", number_texts(values[columns, records]))

    base = np.where(is_total, measure, values[columns, records])
    middle = range_texts(base + told["low"], base + told["high"])
    is_measured, opening, closing = (view == View.STUCK) | (view == View.VARIANCE), " (", ")"
    if is_measured.any():
        middle = pc.if_else(is_measured, number_texts(np.round(measure, 2)), middle)
    if (is_total := is_total & ~is_measured).any():
        opening = pc.if_else(is_total, _joined(" (a step of ", number_texts(measure), "; "), opening)
    if (is_related := _KINDS[view] == "relation").any():
        closing = pc.if_else(is_related, _joined(cells(told["partner"].astype(np.int64)), ")"), closing)
    middle = pc.if_else(view == View.SHAPE, "", middle)
    return _by_record(
        _joined(cells(columns), opening, pa.array(_BEFORE[view]), middle, pa.array(_AFTER[view]), closing), named
    )


def explain_limits(names: list[str], values: Doubles, limits: Doubles, rows: Ints) -> list[str]:
    readings = values[:, rows].T
    is_below, is_above = readings < limits[:, 0], readings > limits[:, 1]
    named = is_below | is_above
    columns, sides = np.nonzero(named)[1], is_above[named].astype(np.int64)
    words = pa.array([" (below the limit of ", " (above the limit of "]).take(sides)
    texts = number_texts(readings[named]), words, number_texts(limits[columns, sides])
    return _by_record(_joined(pa.array(names).take(columns), "=", *texts, ")"), named)


def explain_silence(name: str, since: int, usual: float) -> str:
    """`usual` is the wait between its records: in nanoseconds, or in records of the feed if there are no times."""
    if since == NO_TIME:
        return f"{name} stopped reporting (usually one record in {usual:,.0f})"
    return f"{name} has not reported since {format_time(since)} (usually every {_duration(usual / SECOND)})"


def _duration(seconds: float) -> str:
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("s", 1))
    return f"{seconds / size:.3g} {unit}"


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _by_record(parts: pa.Array, named: Bools) -> list[str]:
    """Join the parts of each record, of which there is one for each `named` entry of its row."""
    offsets = np.concatenate([[0], named.sum(axis=1).cumsum()]).astype(np.int32)
    return list(pc.binary_join(pa.ListArray.from_arrays(offsets, parts), "; ").to_pylist())
