"""Say in the data's own terms why a row is odd."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oddflow.arrays import Doubles, Floats, Ints
from oddflow.detectors.distances import nearest_distance
from oddflow.detectors.regression import leverage
from oddflow.ensemble.committee import Committee
from oddflow.features.scaling import soften

_MOST_COLUMNS = 3
# A guard's finding is the reason from this rarity up; below it, the vote saw something that no guard did.
_TELLING_RARITY = 2.0


@dataclass(frozen=True)
class Finding:
    """What is odd about one column of one row."""

    column: int
    low: float = math.nan
    high: float = math.nan
    """The range that was expected, in the column's units. NaN if the value is only odd beside the others named."""
    given: int | None = None
    """The column that the expectation mostly rests on, if it is not just the usual range."""


def find_causes(committee: Committee, deviations: Floats, levels: Doubles, units: Doubles) -> list[list[Finding]]:
    """Return the findings for each of (columns, rows), the strongest first."""
    scaler, regression = committee.scaler, committee.regression
    scaled = scaler.scale(deviations)
    filled = regression.fill(scaled)
    spreads = scaler.spreads * units[:, None]
    centres = levels + scaler.centres * units[:, None]
    rows = np.arange(scaled.shape[1])

    alone = committee.iqr.fences.rarity(scaled)
    rarest = np.argsort(-alone, axis=0, kind="stable")[:_MOST_COLUMNS]
    top = alone[rarest[0], rows]
    named = alone[rarest, rows] >= np.maximum(_TELLING_RARITY, np.minimum(top / 2, 4))
    low, high = (centres[rarest, rows] + committee.usual[rarest, side] * spreads[rarest, 0] for side in (0, 1))
    causes = [
        [Finding(column, least, most) for column, least, most, is_named in zip(*row, strict=True) if is_named]
        for row in zip(rarest.T.tolist(), low.T.tolist(), high.T.tolist(), named.T.tolist(), strict=True)
    ]

    if len(regression.targets):
        misses, leverages = regression.misses(filled), leverage(filled)
        rarity = regression.fences.rarity(misses)[:-1]
        rarity[np.isnan(scaled[regression.targets])] = 0
        partners = np.abs(regression.predictors)
        partners[np.arange(len(partners)), regression.targets] = 0
        # A wild value breaks every relation that it is part of, so a column that is odd alone comes first.
        for row in np.flatnonzero((top < 4) & (rarity.max(0) > np.maximum(top, _TELLING_RARITY))).tolist():
            target = rarity[:, row].argmax()
            column = int(regression.targets[target])
            lower, middle, upper = regression.fences.quartiles[target]
            allowed = middle + np.array([-2, 2]) * (upper - lower)
            expected = filled[column, row] + (allowed - misses[target, row]) * leverages[row]
            bounds = centres[column, row] + expected * spreads[column]
            causes[row] = [Finding(column, float(bounds[0]), float(bounds[1]), int(partners[target].argmax()))]

    unexplained = [row for row, findings in enumerate(causes) if not findings]
    for row, columns in zip(unexplained, _farthest_columns(committee, filled, scaled, unexplained), strict=True):
        causes[row] = [Finding(column) for column in columns]
    return causes


def _farthest_columns(committee: Committee, filled: Floats, scaled: Floats, rows: list[int]) -> list[list[int]]:
    """Return the columns in which each row differs most from the normal row most like it."""
    if not rows:
        return []
    softened, landmarks = soften(filled.take(rows, axis=1)), soften(committee.landmarks)
    nearest = np.argmin([nearest_distance(landmark[None], softened) for landmark in landmarks], axis=0)
    gaps = np.where(np.isnan(scaled[:, rows]), -1, np.abs(softened - landmarks[nearest].T)).T
    widest: Ints = np.argsort(-gaps, axis=1, kind="stable")[:, :_MOST_COLUMNS]
    return [
        columns[gap[columns] >= min(gap[columns[0]], gap[columns[0]] / 2)].tolist()
        for gap, columns in zip(gaps, widest, strict=True)
    ]


def phrase(findings: list[Finding], cell: Callable[[int], str], ranged_columns: float = math.inf) -> str:
    """Put findings into words. `cell(column)` is `name=value`. Only the first columns have ranges worth showing."""
    parts, unexplained = [], []
    for finding in findings:
        if math.isnan(finding.low) or finding.column >= ranged_columns:
            unexplained += [cell(column) for column in (finding.column, finding.given) if column is not None]
        elif finding.given is None:
            parts.append(f"{cell(finding.column)} (usual {format_range(finding.low, finding.high)})")
        else:
            expected = format_range(finding.low, finding.high)
            parts.append(f"{cell(finding.column)} (expected {expected} given {cell(finding.given)})")
    if parts:
        return "; ".join(parts)
    unexplained = list(dict.fromkeys(unexplained))
    if len(unexplained) == 1:
        return f"{unexplained[0]} (unlike the records that resemble this one)"
    return "unusual combination of " + ", ".join(unexplained)


def format_number(value: float) -> str:
    """Return whole numbers in full, and others with few enough digits to read."""
    return f"{value:.15g}" if abs(value) >= 1e4 and value.is_integer() else f"{value:.{_digits(value, 1, 6)}g}"


def format_range(low: float, high: float) -> str:
    """Return `201 to 253`, with as many digits as tell the two apart; one number if they are the same."""
    width = high - low
    if not 0 < width < math.inf:
        return format_number(float(f"{low:.7g}"))
    decimals = 1 - math.floor(math.log10(width))
    low, high = (round(bound, max(decimals, 0)) + 0.0 for bound in (low, high))
    return f"{low:.{_digits(low, width, 3)}g} to {high:.{_digits(high, width, 3)}g}"


def _digits(value: float, resolution: float, least: int) -> int:
    """Return enough significant digits to show the whole part of a value, and a tenth of the resolution."""
    if not 0 < abs(value) < 1e15:
        return least
    return min(15, max(least, math.floor(math.log10(abs(value))) + 2 - min(0, math.floor(math.log10(resolution)))))
