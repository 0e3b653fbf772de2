"""Say in the data's own terms why a row is odd."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Bools, Doubles, Floats, Ints
from oddflow.core.numerals import range_texts
from oddflow.detectors.distances import nearest_centre
from oddflow.detectors.regression import leverage
from oddflow.features.scaling import soften
from oddflow.scorers.tables.committee import Committee

_MOST_COLUMNS = 3
# A guard's finding is the reason from this rarity up; below it, the vote saw something that no guard did.
_TELLING_RARITY = 2.0
_NONE = -1


class Findings(NamedTuple):
    """What is odd about some rows. Each array is (rows, findings), the strongest finding first."""

    columns: Ints
    lows: Doubles
    highs: Doubles
    """The range that was expected, in the column's units. NaN if the value is only odd beside the others named."""
    givens: Ints
    """The column that the expectation mostly rests on, if it is not just the usual range."""


def find_causes(committee: Committee, deviations: Floats, levels: Doubles, units: Doubles) -> Findings:
    """Return the findings for each of (columns, rows)."""
    scaler, regression = committee.scaler, committee.regression
    scaled = scaler.scale(deviations)
    filled = regression.fill(scaled)

    def in_units(values: Floats, columns: Ints, rows: Ints) -> Doubles:
        deviation = scaler.centres[columns, 0] + values.astype(np.float64) * scaler.spreads[columns, 0]
        with np.errstate(over="ignore"):
            return np.asarray(levels[columns, rows] + deviation * units[columns])

    columns, rarities = _highest(committee.iqr.fences.rarity(scaled))
    top, rows = rarities[:, 0], np.arange(scaled.shape[1])[:, None]
    lows, highs = (in_units(committee.usual[columns, side], columns, rows) for side in (0, 1))
    columns[rarities < np.clip(rarities[:, :1] / 2, _TELLING_RARITY, 4)] = _NONE
    givens = np.full_like(columns, _NONE)

    # A wild value breaks every relation that it is part of, so a column that is odd alone comes first.
    if len(regression.targets) and len(rows := np.flatnonzero(top < 4)):
        mild = filled.take(rows, axis=1)
        misses = regression.misses(mild)
        rarity = np.where(np.isnan(scaled[regression.targets][:, rows]), 0, regression.fences.rarity(misses)[:-1])
        broken = np.flatnonzero(rarity.max(0) > np.maximum(top[rows], _TELLING_RARITY))
        rows, targets = rows[broken], rarity.argmax(0)[broken]
        blamed = regression.targets[targets]
        lower, middle, upper = regression.fences.quartiles[targets].T
        for bounds, side in ((lows, -2), (highs, 2)):
            allowed = (middle + side * (upper - lower) - misses[targets, broken]) * leverage(mild)[broken]
            bounds[rows, 0] = in_units(filled[blamed, rows] + allowed, blamed, rows)
        partners = np.abs(regression.predictors)
        partners[np.arange(len(partners)), regression.targets] = 0
        columns[rows] = _NONE
        columns[rows, 0], givens[rows, 0] = blamed, partners.argmax(1)[targets]

    if len(rows := np.flatnonzero(columns[:, 0] == _NONE)):
        columns[rows] = _farthest_columns(committee, filled.take(rows, axis=1), np.isnan(scaled[:, rows]))
        lows[rows] = np.nan
    return Findings(columns, lows, highs, givens)


def _highest(values: Floats) -> tuple[Ints, Floats]:
    """Return (rows, few) places and values of the highest in each row of (columns, rows), the highest first."""
    values, rows = np.ascontiguousarray(values.T), np.arange(values.shape[1])
    places = np.empty((len(rows), min(_MOST_COLUMNS, values.shape[1])), np.int64)
    highest = np.empty(places.shape, np.float32)
    for rank in range(places.shape[1]):
        places[:, rank] = best = values.argmax(1)
        highest[:, rank], values[rows, best] = values[rows, best], -np.inf
    return places, highest


def _farthest_columns(committee: Committee, filled: Floats, missing: Bools) -> Ints:
    """Return the columns in which each row differs most from the normal row most like it."""
    softened, landmarks = soften(filled), soften(committee.landmarks)
    nearest = nearest_centre(landmarks, softened)[1]
    columns, gaps = _highest(np.where(missing, np.float32(-1), np.abs(softened - landmarks[nearest].T)))
    return np.where(gaps >= np.minimum(gaps[:, :1], gaps[:, :1] / 2), columns, _NONE)


def phrase(findings: Findings, cells: Callable[[Ints, Ints], pa.Array], ranged_columns: int) -> list[str]:
    """Put findings into words. `cells(columns, rows)` are `name=value`. Only the first columns have ranges to show."""
    columns, lows, highs, givens = findings
    is_ranged = (columns != _NONE) & (columns < ranged_columns) & ~np.isnan(lows)
    rows, ranks = np.nonzero(is_ranged)
    given = givens[rows, ranks]
    is_related = given != _NONE
    partners = pc.binary_join_element_wise(" given ", cells(given[is_related], rows[is_related]), "")
    parts = pc.binary_join_element_wise(
        cells(columns[rows, ranks], rows),
        pc.if_else(is_related, " (expected ", " (usual "),
        range_texts(lows[rows, ranks], highs[rows, ranks]),
        pc.replace_with_mask(pa.repeat("", len(rows)), is_related, partners),
        ")",
        "",
    )
    reasons: list[str] = pc.binary_join(_by_row(parts, is_ranged), "; ").to_pylist()

    rest = np.flatnonzero(~is_ranged.any(1))
    named = np.hstack([columns[rest], givens[rest]])
    is_named = named != _NONE
    found = _by_row(cells(named[is_named], rest[np.nonzero(is_named)[0]]), is_named).to_pylist()
    for row, odd in zip(rest.tolist(), map(dict.fromkeys, found), strict=True):
        listed = ", ".join(odd)
        reasons[row] = (
            f"unusual combination of {listed}"
            if len(odd) > 1
            else f"{listed} (unlike the records that resemble this one)"
        )
    return reasons


def _by_row(texts: pa.Array, present: Bools) -> pa.Array:
    return pa.ListArray.from_arrays(np.append(0, present.sum(1).cumsum()).astype(np.int32), texts)
