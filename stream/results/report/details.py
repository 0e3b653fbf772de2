"""Turn the context of a record into what the page shows when it is chosen."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oddflow.core.arrays import Doubles
from oddflow.core.evidence import Findings
from oddflow.core.numerals import range_texts
from oddflow.features.cells import to_matrix, to_numbers
from oddflow.results.report.blame import blamed
from oddflow.results.report.context import LONGEST_CELL, LONGEST_LINE, LONGEST_RECORD, MOST_POINTS, Context
from oddflow.results.report.page import rounded, shortened
from oddflow.results.report.scored import text_of
from oddflow.results.report.sessions import rows_of, session_of
from oddflow.results.report.subject import Subject

_LEAST_USUAL_ROWS = 20
_USUAL_SHARES = (0.01, 0.99)
_MOST_CHARTS = 5
_LEAST_CORRELATION = 0.7


def detail_of(context: Context, subject: Subject, also_blamed: Sequence[str]) -> dict[str, Any]:
    """`also_blamed` are the columns that other records of its incident name."""
    shown = context.shown
    common = {
        "chosen": int(shown.searchsorted(context.chosen)),
        "records": (context.positions[shown] + 1).tolist(),
        "moments": subject.on_axis(context.moments[shown]),
        "flagged": context.rows.flagged[shown].astype(int).tolist(),
        "score": float(context.rows.scores[context.chosen]),
        "reason": context.reason,
    }
    if not subject.is_log:
        return common | {"cells": _cells(context, subject, also_blamed), "pair": _pair(context)}
    lines = [
        shortened(line or "", LONGEST_RECORD if row == context.chosen else LONGEST_LINE)
        for row, line in enumerate(subject.lines(context.rows.fields).to_pylist())
    ]
    if not (session := session_of(context.record)):
        return common | {"lines": lines}
    is_own = len(rows_of(session, context.record, 0, 1)) > 0
    return common | {"lines": lines, "session": shortened(session, LONGEST_CELL), "bystander": not is_own}


def _cells(context: Context, subject: Subject, also_blamed: Sequence[str]) -> list[dict[str, Any]]:
    """Return the record's cells. Each number has a range, and the oddest have their neighbours too."""
    fields, record = context.rows.fields, context.record
    at_fault = [name for name in dict.fromkeys([*blamed(record.findings)[1], *also_blamed]) if name not in subject.keys]
    cells: list[dict[str, Any]] = []
    charted = []
    for name in fields.column_names:
        value = shortened(text_of(record.fields, name)[0].as_py() or "", LONGEST_CELL)
        cell: dict[str, Any] = {"name": shortened(name, LONGEST_CELL), "value": value, "blamed": name in at_fault}
        cells.append(cell)
        if name not in subject.numbers and not (cell["blamed"] and name not in subject.categories):
            continue
        values = to_numbers(fields[name])
        if np.isnan(values).all():
            continue
        own, distance = float(values[context.chosen]), 0.0
        cell |= {"number": own} | _range(name, values, context, record.findings, is_blamed=cell["blamed"])
        if "low" in cell:
            low, high = cell["low"], cell["high"]
            distance = float(np.nan_to_num(abs(own - (low / 2 + high / 2)) / max(high - low, 1e-300)))
        mention = at_fault.index(name) if cell["blamed"] else len(at_fault)
        charted.append((mention, -distance, len(cells) - 1, values[context.shown], context.bands.get(name)))
    for rank, (*_, place, values, band) in enumerate(sorted(charted, key=lambda entry: entry[:3])[:_MOST_CHARTS]):
        cells[place] |= {"rank": rank, "around": rounded(values)}
        if band is not None:
            cells[place]["band"] = [rounded(np.where(np.isfinite(end), end, np.nan), like=values) for end in band]
    if ranged := [cell for cell in cells if "low" in cell]:
        texts = range_texts(*(np.array([cell[end] for cell in ranged]) for end in ("low", "high")))
        for cell, text in zip(ranged, texts.to_pylist(), strict=True):
            cell["range"] = text
    return cells


def _range(name: str, values: Doubles, context: Context, findings: Findings, *, is_blamed: bool) -> dict[str, Any]:
    """The finding's range comes first, and then the model's, so that a chart never contradicts the reason above it."""
    own = values[context.chosen]
    stated = findings[(findings["column"] == name) & np.isclose(findings["value"], own, rtol=1e-5, atol=0)]
    expected = [(finding["low"], finding["high"]) for finding in stated]
    if name in context.bands:
        expected.append(tuple(context.bands[name][:, context.shown.searchsorted(context.chosen)]))
    for low, high in expected:
        if np.isfinite([low, high]).all():
            return {"low": float(low), "high": float(high), "basis": "expected"}
    usual = np.sort(values[context.usual][~np.isnan(values[context.usual])])
    if len(usual) < _LEAST_USUAL_ROWS:
        return {}
    low, high = (float(usual[round(share * (len(usual) - 1))]) for share in _USUAL_SHARES)
    # A value that is odd for its hour, or beside another, lies within the plain range of its neighbours.
    return {} if is_blamed and low <= own <= high else {"low": low, "high": high, "basis": "recent"}


def _pair(context: Context) -> dict[str, Any] | None:
    """A value that is only odd beside its partner shows in a chart of the two, and in neither's own."""
    finding = next(iter(context.record.findings), None)
    if finding is None or finding["column"] is None:
        return None
    # Where the finding is lost, a second column in the reason is a partner if the two have been moving together.
    guessed = finding["kind"] is None and finding["others"]
    names = [finding["others"][0] if guessed else finding["partner"], finding["column"]]
    if names[0] is None:
        return None
    rows = np.append(np.union1d(context.shown, context.usual[-MOST_POINTS // 2 :]), context.chosen)
    x, y = points = to_matrix(context.rows.fields, names)[:, rows]
    flagged = context.rows.flagged[rows]
    if np.isnan([x[-1], y[-1]]).any() or (guessed and not _are_related(points[:, ~flagged])):
        return None
    return {
        "names": [shortened(name, LONGEST_CELL) for name in names],
        "x": rounded(x),
        "y": rounded(y),
        "flagged": flagged.astype(int).tolist(),
    }


def _are_related(points: Doubles) -> bool:
    points = points[:, ~np.isnan(points).any(0)]
    with np.errstate(all="ignore"):
        return points.shape[1] >= _LEAST_USUAL_ROWS and bool(
            abs(np.asarray(np.corrcoef(points))[0, 1]) >= _LEAST_CORRELATION
        )
