"""A random sample of the records, laid out in two dimensions with the flagged ones marked."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Bools, Doubles, Hashes, Ints
from oddflow.features.cells import to_matrix
from oddflow.features.scaling import Scaler, soften
from oddflow.results.report.page import rounded, shortened
from oddflow.results.report.runs import Run, excerpt
from oddflow.results.report.scored import REASON, TEMPLATE, text_of
from oddflow.results.report.subject import Subject
from oddflow.scorers.tables.reservoir import Reservoir

_SAMPLED, _DRAWN, _DRAWN_FLAGGED = 16_000, 2000, 400
_MOST_COLUMNS = 64
_LEAST_ROWS_OF_A_KEY = 5
_LONGEST_LABEL = 100


class OutlierMap:
    def __init__(self, subject: Subject, seed: int) -> None:
        self._subject = subject
        self._numbers = subject.numbers[:_MOST_COLUMNS]
        self._category = next(iter(subject.categories), None)
        # The records that are not drawn serve to tell each key's level. Only positions are sampled here.
        self._ordinary = Reservoir(0, _SAMPLED if subject.keys else _DRAWN, seed)
        self._flagged = Reservoir(0, _DRAWN_FLAGGED, seed)
        self._kept: dict[str, np.ndarray] = {}

    def add(self, run: Run, peaks: Ints) -> None:
        """`peaks` are the positions of the listed records, which are drawn whether or not they are sampled."""
        scored, nothing = run.scored, np.empty((0, len(run.scored)), np.float32)
        self._ordinary.offer(nothing, run.first, ~scored.flagged)
        self._flagged.offer(nothing, run.first, scored.flagged)
        wanted = np.unique(np.concatenate([self._ordinary.sample()[1], self._flagged.sample()[1], peaks]))
        rows = wanted[wanted >= run.first] - run.first
        sample = excerpt(scored, rows, [*self._numbers, *filter(None, [self._category])])
        new = {
            "position": rows + run.first,
            "moment": run.moments[rows],
            "key": run.keys[rows],
            "score": sample.scores,
            "flagged": sample.flagged,
            "incident": sample.incidents,
            "reason": _short(text_of(sample.words, REASON)),
            "values": to_matrix(sample.fields, self._numbers).T,
        }
        if not self._numbers:
            source = (sample.words, TEMPLATE) if self._subject.is_log else (sample.fields, self._category or "")
            new["label"] = _short(text_of(*source))
        kept = np.isin(self._kept.get("position", []), wanted)
        self._kept = {name: np.concatenate([self._kept.get(name, new[name][:0])[kept], new[name]]) for name in new}

    def drawing(self) -> dict[str, Any]:
        """Return the points. With fewer than two numbers there is no `x`, and `moments` take its place."""
        kept, names = self._kept, [shortened(name, _LONGEST_LABEL) for name in self._numbers]
        flagged = kept["flagged"]
        drawn = flagged.copy()
        drawn[np.random.default_rng(0).permutation(np.flatnonzero(~flagged))[:_DRAWN]] = True
        points = {
            "records": (kept["position"][drawn] + 1).tolist(),
            "scores": kept["score"][drawn].tolist(),
            "flagged": flagged[drawn].astype(int).tolist(),
            "moments": self._subject.on_axis(kept["moment"][drawn]),
            "incidents": kept["incident"][drawn].tolist(),
            "reasons": kept["reason"][drawn].tolist(),
        }
        if not names:
            labels, which, counts = np.unique(kept["label"][drawn], return_inverse=True, return_counts=True)
            order = np.argsort(-counts, kind="stable")
            what = "Templates" if self._subject.is_log else f"Values of {shortened(self._category or '', 40)}"
            axes = {"y": (np.argsort(order)[which] + 1).tolist(), "labels": labels[order].tolist()}
            return points | axes | {"yTitle": f"{what}, commonest first"}
        values = kept["values"].T
        if self._subject.keys or len(names) > 2:
            values = _standardised(values, ~flagged, kept["key"])
            names = [f"{name} (against its key's usual)" for name in names] if len(names) <= 2 else names
        values = values[:, drawn]
        if len(names) == 1:
            return points | {"y": rounded(values[0]), "yTitle": names[0]}
        if len(names) > 2:
            values, loadings = principal_plane(values, _balanced(flagged[drawn]))
            names = [
                shortened("mostly " + ", ".join(names[index] for index in _heaviest(axis)), 40) for axis in loadings
            ]
        return points | {"x": rounded(values[0]), "y": rounded(values[1]), "xTitle": names[0], "yTitle": names[1]}


def _short(texts: pa.Array) -> np.ndarray:
    heads = pc.utf8_slice_codeunits(texts.fill_null(""), 0, _LONGEST_LABEL + 1).to_pylist()
    return np.array([shortened(head, _LONGEST_LABEL) for head in heads], object)


def principal_plane(values: Doubles, weights: Doubles) -> tuple[Doubles, Doubles]:
    """Project (columns, rows) on the two directions in which they vary most. Return that, and the directions."""
    centred = values - np.average(values, axis=1, weights=weights)[:, None]
    directions = np.linalg.eigh((centred * weights) @ centred.T)[1][:, :-3:-1].T
    directions *= np.sign(directions[np.arange(2), np.abs(directions).argmax(1)])[:, None]
    return directions @ centred, directions


def _balanced(flagged: Bools) -> Doubles:
    """Weigh the few flagged rows up, so that the plane is one in which they stand apart."""
    count = int(flagged.sum())
    return np.where(flagged, max(1, (len(flagged) - count) / (4 * max(count, 10))), 1.0)


def _heaviest(loadings: Doubles) -> list[int]:
    order = np.argsort(-np.abs(loadings), kind="stable")[:2].tolist()
    return [column for column in order if abs(loadings[column]) >= abs(loadings[order[0]]) / 2]


def _standardised(values: Doubles, ordinary: Bools, keys: Hashes) -> Doubles:
    """Put each column of each key on one scale, on which far values are drawn in."""
    result = _scaled(values, ordinary)
    order = np.argsort(keys, kind="stable")
    groups = np.split(order, np.unique(keys[order], return_index=True)[1][1:])
    for rows in groups if len(groups) > 1 else []:
        if ordinary[rows].sum() >= _LEAST_ROWS_OF_A_KEY:
            result[:, rows] = _scaled(values[:, rows], ordinary[rows])
    return result


def _scaled(values: Doubles, ordinary: Bools) -> Doubles:
    ordinary = ordinary if ordinary.sum() >= _LEAST_ROWS_OF_A_KEY else np.ones_like(ordinary)
    values = np.clip(values, -1e18, 1e18)
    # Single precision cannot tell large readings apart until their level is taken off.
    level = np.nan_to_num(np.sort(values, axis=1)[np.arange(len(values)), (values == values).sum(1) // 2 - 1])
    rows = (values - level[:, None]).astype(np.float32)
    scaler = Scaler()
    scaler.fit(np.tile(rows[:, ordinary], 2) if ordinary.sum() < 8 else rows[:, ordinary])
    return np.nan_to_num(soften(scaler.scale(rows))).astype(np.float64)
