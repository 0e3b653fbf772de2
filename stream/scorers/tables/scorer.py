"""Score records that are unrelated to their neighbours: numbers by the ensemble, categories by their counts."""

import math
import re
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Bools, Doubles, Hashes, Ints
from oddflow.core.background import Prepared
from oddflow.core.evidence import Evidence, Exempt, Findings, Observation, to_scores
from oddflow.core.numerals import number_texts, range_texts
from oddflow.core.settings import Settings
from oddflow.features.categories import MAX_VALUES, CategoryCounts, ValueTotals
from oddflow.features.cells import MISSING_HASH, column_or_nulls, to_hashes, to_matrix
from oddflow.features.roles import Role, Roles, listed
from oddflow.scorers.base import Scorer
from oddflow.scorers.tables.category import Category, quoted
from oddflow.scorers.tables.order import is_grouped, is_ordered
from oddflow.state.stateful import State

if TYPE_CHECKING:
    from oddflow.scorers.tables.running import RunningEnsemble
    from oddflow.scorers.tables.scored import Scored

_MOST_INDICATORS = 24
_CELLS_AHEAD = 1_000_000


class TableScorer(Scorer):
    """The ensemble's columns are the `numbers`, and then the indicators of the `categories`."""

    saved = ("numbers", "categories", "sorted_columns", "ensemble", "learning", "bad_cells")
    name = "table"

    def __init__(self, settings: Settings, warm_up: pa.Table, roles: Roles) -> None:
        self._settings, self.learning, self.bad_cells = settings, True, 0
        self._parsed = Prepared(self._parse)
        self.numbers = roles.named(Role.NUMBER)
        self.categories = {name: Category(name) for name in roles.named(Role.CATEGORY, Role.BOOLEAN)}
        hashes = self._hashes(warm_up)
        for name, category in self.categories.items():
            category.choose_indicators(hashes[name], _MOST_INDICATORS - len(self._indicated()))
            category.label_commonest(column_or_nulls(warm_up, name), hashes[name])
        values = self._values(warm_up, hashes)
        self.ensemble = _ensembles().fitted(settings, values) if len(values) else None
        self.sorted_columns = [name for name, row in zip(self.numbers, values, strict=False) if is_ordered(row)]
        """Those by which the warm-up is sorted or grouped. Such a file is better read twice."""
        self.sorted_columns += [name for name, row in hashes.items() if is_grouped(row[row != MISSING_HASH])]
        constant = [name for name, row in hashes.items() if len(np.unique(row)) == 1]
        self._maybe_grouped = [] if roles.named(Role.TIMESTAMP) else constant

    @classmethod
    def restored(cls, settings: Settings, roles: Roles | None, state: State) -> Self:
        scorer = cls.__new__(cls)
        scorer._settings, scorer._maybe_grouped, scorer._parsed = settings, [], Prepared(scorer._parse)
        scorer.restore(state)
        return scorer

    def restore(self, state: State) -> None:
        self.categories = {name: Category(name) for name in state["categories"]}
        self.ensemble = state["ensemble"] and _ensembles().stored(self._settings, state["ensemble"])
        super().restore(state)

    def look_ahead(self, parts: Iterable[pa.Table]) -> None:
        """Add to `sorted_columns` from the start of the input, since its first group may outlast the warm-up."""
        if self.sorted_columns or not self._maybe_grouped:
            return
        found: list[list[Hashes]] = []
        room = _CELLS_AHEAD // (len(self.numbers) + len(self.categories))
        for part in parts:
            found.append([to_hashes(column_or_nulls(part[:room], name)) for name in self._maybe_grouped])
            if (room := room - len(part)) <= 0:
                break
        rows = zip(self._maybe_grouped, np.hstack(found), strict=True)
        # One change alone is as likely a fault.
        self.sorted_columns = [name for name, row in rows if is_grouped(row[row != MISSING_HASH], least_runs=3)]

    def prepare(self, fields: pa.Table) -> None:
        self._parsed.prepare(fields)

    def observe(self, fields: pa.Table, exempt: Exempt | None = None) -> Observation:
        hashes, values = self._parsed(fields)
        observation = Observation([], hashes=hashes)
        for name, category in self.categories.items():
            learned = self._learned(len(fields), [name], exempt, observation)
            evidence = category.observe(column_or_nulls(fields, name), hashes[name], learned)
            allowance = np.float32(math.log10(len(self.categories)) / 2)
            observation.evidence.append(Evidence(evidence.rarity - allowance, evidence.explain))
        if self.ensemble:
            self.bad_cells += observation.share_numbers(self.numbers, values)
            learned = self._learned(len(fields), self.numbers + self._indicated(), exempt, observation)
            scored = self.ensemble.observe(values, learned, self._least_changes(len(values)))
            observation.expected = lambda name: scored.usual(self.numbers.index(name)) if name in self.numbers else None
            observation.evidence.append(Evidence(scored.rarity, partial(self._explain, fields, values, scored)))
            observation.columns |= self._detector_columns(self.ensemble, scored)
        return observation

    def fit(self, sample: pa.Table, totals: Mapping[str, ValueTotals]) -> None:
        """Replace what has been learned by a sample of a whole data set, and the totals of its categories."""
        hashes = self._hashes(sample)
        for name, category in self.categories.items():
            category.counts = CategoryCounts.of(totals.get(name) or ValueTotals.of(hashes[name]))
        if self.ensemble:
            self.ensemble = _ensembles().fitted(self._settings, self._values(sample, hashes))

    def freeze(self) -> None:
        self.learning, self.bad_cells = False, 0
        if self.ensemble:
            self.ensemble.freeze()

    def gauges(self) -> dict[str, int]:
        return {"refits": self.ensemble.refits} if self.ensemble else {}

    def describe(self) -> list[str]:
        lines = self.ensemble.current.describe() if self.ensemble and self._settings.detector else []
        if self.sorted_columns and self.learning:
            names = listed(self.sorted_columns)
            lines.append(f"the first records are sorted or grouped by {names}; --two-pass suits such a file")
        if self.bad_cells:
            lines.append(f"cells without a finite number, left out of their records' scores: {self.bad_cells:,}")
        if capped := [name for name, category in self.categories.items() if category.counts.uncounted]:
            lines.append(f"only the first {MAX_VALUES:,} distinct values are counted in: {listed(capped)}")
        if self.ensemble and self.ensemble.drifts:
            lines.append(f"refits: {self.ensemble.refits:,}, of which after drift: {self.ensemble.drifts:,}")
        if self.ensemble and self.ensemble.failed_refits:
            lines.append(f"refits that failed and left the model as it was: {self.ensemble.failed_refits:,}")
        return lines

    def inspect(self, key: str | None) -> dict[str, Any]:
        learned: dict[str, Any] = {}
        if self.ensemble and self.numbers:
            ranges = self.ensemble.usual_ranges()[: len(self.numbers)]
            texts = zip(self.numbers, range_texts(*ranges.T).to_pylist(), np.isnan(ranges).any(1), strict=True)
            learned["numbers"] = [{"column": name, "usual": None if empty else text} for name, text, empty in texts]
        if self.categories:
            learned["categories"] = [category.inspect() for category in self.categories.values()]
        return learned | ({"detectors": self.ensemble.current.names} if self.ensemble else {})

    def _indicated(self) -> list[str]:
        return [name for name, category in self.categories.items() for _ in category.indicators]

    def _parse(self, fields: pa.Table) -> tuple[dict[str, Hashes], Doubles]:
        return (hashes := self._hashes(fields)), self._values(fields, hashes)

    def _hashes(self, fields: pa.Table) -> dict[str, Hashes]:
        return {name: to_hashes(column_or_nulls(fields, name)) for name in self.categories}

    def _values(self, fields: pa.Table, hashes: dict[str, Hashes]) -> Doubles:
        values = to_matrix(fields, self.numbers, spare_rows=len(self._indicated()))
        first = len(self.numbers)
        for name, category in self.categories.items():
            if count := len(category.indicators):
                values[first : (first := first + count)] = category.indicator_values(hashes[name])
        return values

    def _learned(self, count: int, names: list[str], exempt: Exempt | None, observation: Observation) -> Bools:
        """Return the rows that are exempt in none of these columns."""
        learned = np.full(count, self.learning)
        if exempt and self.learning:
            for name in (None, *names):
                learned &= ~exempt(observation, name)
        return learned

    def _least_changes(self, columns: int) -> Doubles | None:
        """Return by how much each column must fall, and rise, to count; None if every change does."""
        changes = np.zeros((columns, 2))
        for name, rule in self._settings.series.columns.items():
            if name in self.numbers:
                ways = ("up", "down")
                changes[self.numbers.index(name)] = [
                    np.inf if rule.direction == way else rule.min_change for way in ways
                ]
        return changes if changes.any() else None

    def _explain(self, fields: pa.Table, values: Doubles, scored: Scored, rows: Ints) -> Findings:
        from oddflow.scorers.tables.reasons import outlier_findings

        names, causes = self.numbers + self._indicated(), scored.causes(rows)

        def cells(columns: Ints, at: Ints) -> pa.Array:
            texts = number_texts(values[columns, rows[at]])
            for column in np.unique(columns[columns >= len(self.numbers)]).tolist():
                labels = quoted(column_or_nulls(fields, names[column]), rows[at[columns == column]], names[column])
                texts = pc.replace_with_mask(texts, columns == column, pa.array(labels))
            return pc.binary_join_element_wise(pa.array(names, pa.string()).take(columns), texts, "=")

        blamed = np.where(causes.columns < len(self.numbers), values[causes.columns, rows[:, None]], np.nan)
        return outlier_findings(causes, blamed, names, cells)

    def _detector_columns(self, ensemble: RunningEnsemble, scored: Scored) -> dict[str, pa.Array]:
        """Return the output columns that show what single detectors think."""
        labelling, columns = ensemble.current.labelling(), {}
        for index, name in enumerate(ensemble.current.names):
            suffix = re.sub(r"\W", "_", name)
            if self._settings.detector_scores:
                columns[f"anomaly_score_{suffix}"] = pa.array(to_scores(scored.own_rarity(index)))
                if self._settings.detector:
                    columns[f"anomaly_raw_{suffix}"] = pa.array(scored.raw_scores(index))
            if name in labelling:
                columns[f"anomaly_label_{suffix}" if len(labelling) > 1 else "anomaly_label"] = scored.labels(name)
        return columns


def _ensembles() -> type[RunningEnsemble]:
    """Logs and most feeds need no detector, so those are loaded late."""
    from oddflow.scorers.tables.running import RunningEnsemble

    return RunningEnsemble
