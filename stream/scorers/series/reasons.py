"""Say in the data's own terms what is odd about a reading."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Doubles, Ints
from oddflow.core.evidence import NO_TIME, Findings, findings
from oddflow.core.numerals import number_texts, range_texts
from oddflow.features.timestamps import SECOND, format_time
from oddflow.scorers.series.layouts import Kind
from oddflow.state.records import Records

_MOST_COLUMNS = 3
_UNITS = (("days", 86_400), ("h", 3600), ("min", 60))

# For each kind of evidence: the kind of incident, and the words before and after its range or its measure.
_TOLD = {
    Kind.VALUE: ("spike", "usual ", ""),
    Kind.STEP: ("spike", "expected ", " after the readings before"),
    Kind.HOUR: ("seasonal", "usual ", " at this time of day"),
    Kind.SHIFT: ("shift", "level shifted from its usual ", ""),
    Kind.VARIANCE: ("variance", "varies ", " times as much as usual"),
    Kind.RELATION_SHIFT: ("peer", "", ""),
    Kind.RELATION: ("relation", "expected ", " given "),
    Kind.JOINT: ("shift", "level shifted from its usual ", " at this time of day"),
    Kind.SHAPE: ("shape", "expected ", " at this point of its cycle"),
    Kind.ABSENT: ("absent", "usually about ", " at "),
    Kind.STUCK: ("stuck", "stuck for ", " records"),
    Kind.DROP_OUT: ("dip", "a running total that was ", ""),
    Kind.NO_READING: ("spike", "usual ", "; perhaps a code for no reading"),
}
_KINDS, _BEFORE, _AFTER = (np.array(words, object) for words in zip(*map(_TOLD.__getitem__, Kind), strict=True))
_CALENDAR_WORDS = np.array([" at this time of day", " lately", " on this day of the week"], object)
# No cell has these two kinds, so their places hold other wordings.
_PEER, _SEASONAL_SHIFT = Kind.RELATION_SHIFT, Kind.JOINT


def expected_band(names: list[str], values: Doubles, cells: Records, name: str) -> tuple[Doubles, Doubles] | None:
    if name not in names:
        return None
    own = cells[names.index(name)]
    low, high = _ranges(values[names.index(name)], own, own["expected"], own["below"], own["above"])
    return np.where(own["is_total"], np.nan, low), np.where(own["is_total"], np.nan, high)


def explain(
    names: list[str], values: Doubles, cells: Records, summaries: Records, direction: int, rows: Ints
) -> Findings:
    """Name the column that gives each record its score, and up to two more that are off as well."""
    leading, places = summaries[rows], np.arange(len(rows))
    is_joint = leading["kind"] == Kind.JOINT
    excess = cells["excess"][:, rows].T.copy()
    together = cells[:, rows[is_joint]]  # Of these, the columns that lie furthest outside their ranges.
    miss = np.nan_to_num(together["value"] - together["expected"])
    excess[is_joint] = (np.abs(miss) / np.maximum(np.where(miss > 0, together["above"], together["below"]), 1e-17)).T
    excess[places[~is_joint], leading["column"][~is_joint]] = np.inf
    worst = np.argsort(-excess, axis=1, kind="stable")[:, :_MOST_COLUMNS]
    named = (np.take_along_axis(excess, worst, axis=1) >= 1) | (np.arange(worst.shape[1]) == 0)
    columns, records = worst[named], rows[np.nonzero(named)[0]]
    offsets = np.concatenate([[0], named.sum(axis=1).cumsum()]).astype(np.int32)
    told, readings, firsts = cells[columns, records], values[columns, records], offsets[:-1]

    kind = np.where((told["kind"] == Kind.SHIFT) & told["is_seasonal"], _SEASONAL_SHIFT, told["kind"])
    related = firsts[leading["kind"] == Kind.RELATION]
    kind[related] = np.where(told["partner"][related] < 0, _PEER, Kind.RELATION)
    told["expected"][related] = (told["value"] - told["residual"])[related]
    told["below"][related] = told["above"][related] = told["relation_room"][related]
    low, high = _ranges(readings, told, told["expected"], told["below"], told["above"])
    is_code = kind == Kind.NO_READING
    low[is_code], high[is_code] = told["lowest"][is_code], told["highest"][is_code]

    def cell_texts(columns: Ints, records: Ints) -> pa.Array:
        return _joined(pa.array(names).take(columns), "=", number_texts(values[columns, records]))

    is_counted, is_single = np.isin(kind, (Kind.STUCK, Kind.VARIANCE)), np.isin(kind, (Kind.ABSENT, Kind.DROP_OUT))
    low[is_counted] = high[is_counted] = _rounded(told["measure"][is_counted])
    low[is_single] = high[is_single] = told["expected"][is_single]
    low[kind == Kind.ABSENT] = high[kind == Kind.ABSENT] = _rounded(low[kind == Kind.ABSENT])
    middle, opening, ending = range_texts(low, high), pa.repeat(" (", len(kind)), pa.repeat("", len(kind))
    if (at := told["is_total"] & ~np.isnan(told["value"]) & ~is_counted).any():
        opening = pc.replace_with_mask(opening, at, _joined(" (a step of ", number_texts(told["value"][at]), "; "))
    if (at := kind == Kind.RELATION).any():
        ending = pc.replace_with_mask(ending, at, cell_texts(told["partner"][at].astype(np.int64), records[at]))
    if (at := kind == Kind.ABSENT).any():
        ending = pc.replace_with_mask(
            ending, at, pa.array([time_of_day(direction * each) for each in told["measure"][at]])
        )
    if (at := kind == _PEER).any():
        middle = pc.replace_with_mask(middle, at, pa.array(map(_among_peers, told[at]), pa.string()))
    after = _AFTER[kind]
    at = np.isin(kind, (Kind.HOUR, _SEASONAL_SHIFT))
    after[at] = _CALENDAR_WORDS[told["by_days"][at]]
    parts = _joined(
        cell_texts(columns, records), opening, pa.array(_BEFORE[kind]), middle, pa.array(after), ending, ")"
    )

    low[is_counted] = high[is_counted] = np.nan
    judged = np.where(told["is_total"] & ~np.isnan(told["value"]), told["value"], readings)[firsts]
    incident, labels = _KINDS[kind[firsts]], np.array(names, object)
    incident[(incident == "spike") & (judged < low[firsts])] = "dip"
    found = findings(
        incident, pc.binary_join(pa.ListArray.from_arrays(offsets, parts), "; ").to_pylist(),
        column=labels[columns[firsts]], value=judged, low=low[firsts], high=high[firsts],
    )  # fmt: skip
    at = incident == "relation"
    found["partner"][at] = labels[told["partner"][firsts][at]]
    for place in np.flatnonzero(named[:, 1:].any(axis=1)).tolist():
        found["others"][place] = tuple(labels[worst[place, 1:][named[place, 1:]]])
    return found


def explain_silence(name: str, since: int, usual: float) -> str:
    """`usual` is the wait between its records: in nanoseconds, or in records of the feed if there are no times."""
    if since == NO_TIME:
        return f"{name} stopped reporting (usually one record in {usual:,.0f})"
    return f"{name} has not reported since {format_time(since)} (usually every {duration(usual / SECOND)})"


def duration(seconds: float) -> str:
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("s", 1))
    return f"{seconds / size:.3g} {unit}"


def time_of_day(minute: float) -> str:
    return f"{int(minute) // 60 % 24:02}:{int(minute) % 60:02}"


def _ranges(
    readings: Doubles, cells: Records, expected: Doubles, below: Doubles, above: Doubles
) -> tuple[Doubles, Doubles]:
    """Return ranges within what each series had shown. The value of an angle has whole turns added, its range not."""
    is_angle = ~cells["is_total"] & (np.abs(readings) < 1e17) & ~np.isnan(cells["value"])
    middle = np.clip(expected + np.where(is_angle, readings - cells["value"], 0), cells["lowest"], cells["highest"])
    return np.maximum(middle - below, cells["lowest"]), np.minimum(middle + above, cells["highest"])


def _rounded(values: Doubles) -> Doubles:
    power = 10.0 ** np.maximum(1 - np.floor(np.log10(np.maximum(np.abs(values), 1e-30, dtype=float))), 0)
    rounded: Doubles = np.rint(values * power) / power
    return rounded


def _among_peers(cell: np.void) -> str:
    share, side = abs(float(cell["peer_share"])), "below" if cell["peer_share"] < 0 else "above"
    return f"{share:.{int(share < 0.1)}%} {side} the other {-cell['partner']:,} keys"


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
