"""Score records that are unrelated to their neighbours: numbers by the ensemble, categories by their counts."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Doubles, Hashes, Ints
from oddflow.core.evidence import Evidence, Exempt, Findings, Observation, findings, to_scores
from oddflow.core.numerals import number_texts
from oddflow.core.settings import Settings
from oddflow.features.categories import MAX_VALUES, CategoryCounts, ValueTotals
from oddflow.features.cells import MISSING_HASH, column_or_nulls, to_hashes, to_matrix, to_text
from oddflow.features.roles import Role, Roles, is_sorted, listed
from oddflow.features.warm_up import WarmUp
from oddflow.scorers.base import Scorer
from oddflow.scorers.tables.reasons import phrase
from oddflow.scorers.tables.running import Ensemble, Scored
from oddflow.state.stateful import State

# Common values of a category become 0/1 columns, so that a number can be wrong for its category.
_INDICATOR_SHARE = 0.08
_MOST_INDICATORS = 24
_LONGEST_QUOTE = 60
_TELLING_STEPS = 11


class TableScorer(Scorer):
    saved = ("ensemble", "counts", "bad_cells")
    extras = ("warm_up", "frozen")
    name = "table"

    def __init__(self, settings: Settings, warm_up: pa.Table, roles: Roles) -> None:
        self._settings = settings
        self._numbers = roles.named(Role.NUMBER)
        self.counts = {name: CategoryCounts() for name in roles.named(Role.CATEGORY, Role.BOOLEAN)}
        self.bad_cells = 0
        self._warm_up = WarmUp()
        self._warm_up.add(warm_up.select([*self._numbers, *self.counts]))
        self._learning = True
        hashes = self._hashes(warm_up)
        self._common = {name: _common(hashes[name]) for name in hashes}
        # Of two values, one tells the other.
        telling = {name: values if len(values) > 2 else values[1:] for name, values in self._common.items()}
        self._indicators = [(name, value) for name in hashes for value in telling[name]][:_MOST_INDICATORS]
        self._names = pa.array(self._numbers + [name for name, _ in self._indicators], pa.string())
        values = self._values(warm_up, hashes)
        self.ensemble = Ensemble(settings, values) if len(values) else None
        self.sorted_columns = [
            name for name, row in zip(self._numbers, values, strict=False) if is_sorted(row, _TELLING_STEPS)
        ]

    @classmethod
    def restored(cls, settings: Settings, roles: Roles | None, state: State) -> Self:
        warm_up = WarmUp()
        warm_up.restore(state["warm_up"])
        assert roles
        scorer = cls(settings, warm_up.table(), roles)
        if state["frozen"]:
            scorer.freeze()
        scorer.restore(state)
        return scorer

    def state(self) -> State:
        return super().state() | {"warm_up": self._warm_up.state(), "frozen": not self._learning}

    @property
    def categories(self) -> list[str]:
        return list(self.counts)

    def observe(self, fields: pa.Table, exempt: Exempt | None = None) -> Observation:
        hashes = self._hashes(fields)
        observation = Observation(
            [self._category_evidence(fields, name, hashes[name]) for name in hashes], hashes=hashes
        )
        if self.ensemble:
            values = self._values(fields, hashes)
            self.bad_cells += int(np.count_nonzero(np.isnan(values[: len(self._numbers)])))
            scored = self.ensemble.observe(values)
            observation.numbers = dict(zip(self._numbers, values, strict=False))
            observation.evidence.append(Evidence(scored.rarity, self._explainer(fields, values, scored)))
            observation.columns |= detector_columns(self._settings, self.ensemble, scored)
        return observation

    def fit(self, sample: pa.Table, totals: Mapping[str, ValueTotals]) -> None:
        """Replace what has been learned by a sample of a whole data set, and the totals of its categories."""
        hashes = self._hashes(sample)
        for name in hashes:
            self.counts[name] = CategoryCounts.of(totals.get(name) or ValueTotals.of(hashes[name]))
        if self.ensemble:
            self.ensemble.fit(self._values(sample, hashes))

    def freeze(self) -> None:
        self._learning, self.bad_cells = False, 0
        if self.ensemble:
            self.ensemble.freeze()

    def gauges(self) -> dict[str, int]:
        return {"refits": self.ensemble.refits} if self.ensemble else {}

    def describe(self) -> list[str]:
        lines = self.ensemble.committee.describe() if self.ensemble and self._settings.detector else []
        if self.sorted_columns and self._learning:
            lines.append(
                f"the first records are sorted by {listed(self.sorted_columns)}; --two-pass suits a sorted file"
            )
        if self.bad_cells:
            lines.append(f"cells without a finite number, left out of their records' scores: {self.bad_cells:,}")
        if capped := [name for name, counts in self.counts.items() if counts.uncounted]:
            lines.append(f"only the first {MAX_VALUES:,} distinct values are counted in: {listed(capped)}")
        if self.ensemble and self.ensemble.drifts:
            lines.append(f"refits: {self.ensemble.refits:,}, of which after drift: {self.ensemble.drifts:,}")
        if self.ensemble and self.ensemble.failed_refits:
            lines.append(f"refits that failed and left the model as it was: {self.ensemble.failed_refits:,}")
        return lines

    def _hashes(self, fields: pa.Table) -> dict[str, Hashes]:
        return {name: to_hashes(column_or_nulls(fields, name)) for name in self.counts}

    def _values(self, fields: pa.Table, hashes: dict[str, Hashes]) -> Doubles:
        values = to_matrix(fields, self._numbers, spare_rows=len(self._indicators))
        for row, (name, value) in zip(values[len(self._numbers) :], self._indicators, strict=True):
            # An uncommon value is judged by its count alone.
            row[:] = np.where(np.isin(hashes[name], self._common[name]), hashes[name] == value, np.nan)
        return values

    def _category_evidence(self, fields: pa.Table, name: str, hashes: Hashes) -> Evidence:
        rarity, before, seen = self.counts[name].observe(hashes, learning=self._learning)

        def explain(rows: Ints) -> Findings:
            reasons = [
                f"{cell} (seen {times:,} of {total:,} times before)"
                if times
                else f"{cell} (new after {total:,} records)"
                for cell, times, total in zip(_quoted(fields, name, rows), before[rows], seen[rows], strict=True)
            ]
            return findings("category", reasons, column=name)

        return Evidence(rarity - np.float32(math.log10(len(self.counts)) / 2), explain)

    def _explainer(self, fields: pa.Table, values: Doubles, scored: Scored) -> Callable[[Ints], Findings]:
        def cells(columns: Ints, rows: Ints) -> pa.Array:
            texts = pc.binary_join_element_wise(self._names.take(columns), number_texts(values[columns, rows]), "=")
            for column in np.unique(columns[columns >= len(self._numbers)]).tolist():
                quoted = _quoted(fields, self._names[column].as_py(), rows[columns == column])
                texts = pc.replace_with_mask(texts, columns == column, pa.array(quoted))
            return texts

        return lambda rows: findings(
            "outlier", phrase(scored.findings(rows), lambda columns, at: cells(columns, rows[at]), len(self._numbers))
        )


def detector_columns(settings: Settings, ensemble: Ensemble, scored: Scored) -> dict[str, pa.Array]:
    """Return the output columns that show what single detectors think."""
    committee, columns = ensemble.committee, {}
    labelling = committee.labelling()
    for name in committee.weights:
        suffix = re.sub(r"\W", "_", name)
        if settings.detector_scores:
            columns[f"anomaly_score_{suffix}"] = pa.array(to_scores(scored.own_rarity(name)))
            if settings.detector:
                columns[f"anomaly_raw_{suffix}"] = pa.array(scored.raw_scores(name))
        if name in labelling:
            columns[f"anomaly_label_{suffix}" if len(labelling) > 1 else "anomaly_label"] = scored.labels(name)
    return columns


def _common(hashes: Hashes) -> Hashes:
    """Return the common values in order of first appearance."""
    values, first, counts = np.unique(hashes[hashes != MISSING_HASH], return_index=True, return_counts=True)
    order = np.argsort(first)
    return values[order[counts[order] >= _INDICATOR_SHARE * len(hashes)]]


def _quoted(fields: pa.Table, name: str, rows: Ints) -> list[str]:
    cells = to_text(column_or_nulls(fields, name)).take(rows).to_pylist()
    return [f"{name}={(cell or '').strip()[:_LONGEST_QUOTE]}" for cell in cells]
