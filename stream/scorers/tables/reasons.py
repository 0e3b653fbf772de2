"""Turn the causes of odd rows into findings, and those into words."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Bools, Doubles, Ints
from oddflow.core.evidence import Findings, findings
from oddflow.core.numerals import range_texts
from oddflow.scorers.tables.causes import NONE, Causes

type Cells = Callable[[Ints, Ints], pa.Array]
"""Return `name=value` for each pair of a column and a row."""


def outlier_findings(causes: Causes, values: Doubles, names: list[str], cells: Cells) -> Findings:
    """`values` are those of `causes.columns`, and NaN for a category."""
    columns, (lows, _, highs), partners = causes
    has_range = (columns != NONE) & ((values < lows) | (values > highs))
    has_range &= has_range[:, :1]
    is_named = np.where(has_range[:, :1], has_range, columns != NONE)
    named = np.array([*names, None], object)
    found = findings(
        "outlier",
        _reasons(causes, has_range, cells),
        column=named[columns[:, 0]],
        value=values[:, 0],
        low=np.where(has_range[:, 0], lows[:, 0], np.nan),
        high=np.where(has_range[:, 0], highs[:, 0], np.nan),
        partner=named[partners],
    )
    for row in np.flatnonzero(is_named[:, 1:].any(1)).tolist():
        found["others"][row] = tuple(dict.fromkeys(named[columns[row, is_named[row]]]))[1:] or None
    return found


def _reasons(causes: Causes, has_range: Bools, cells: Cells) -> list[str]:
    columns, (lows, _, highs), partners = causes
    rows, ranks = np.nonzero(has_range)
    is_related = partners[rows] != NONE
    givens = pc.binary_join_element_wise(" given ", cells(partners[rows[is_related]], rows[is_related]), "")
    parts = pc.binary_join_element_wise(
        cells(columns[rows, ranks], rows),
        pc.if_else(is_related, " (expected ", " (usual "),
        range_texts(lows[rows, ranks], highs[rows, ranks]),
        pc.replace_with_mask(pa.repeat("", len(rows)), is_related, givens),
        ")",
        "",
    )
    reasons: list[str] = pc.binary_join(_by_row(parts, has_range), "; ").to_pylist()

    if len(rest := np.flatnonzero(~has_range[:, 0])):
        named = np.column_stack([columns[rest], partners[rest]])
        is_named = named != NONE
        found = _by_row(cells(named[is_named], rest[np.nonzero(is_named)[0]]), is_named).to_pylist()
        for row, odd in zip(rest.tolist(), map(dict.fromkeys, found), strict=True):
            listed = ", ".join(odd)
            alone = f"{listed} (unlike the records that resemble this one)"
            reasons[row] = f"unusual combination of {listed}" if len(odd) > 1 else alone
    return reasons


def _by_row(texts: pa.Array, present: Bools) -> pa.Array:
    return pa.ListArray.from_arrays(np.append(0, present.sum(1).cumsum()).astype(np.int32), texts)
