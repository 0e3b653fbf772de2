"""One category column of a table: how rare each value is, and which values are common."""

from typing import Any

import numpy as np

from oddflow.core.arrays import Bools, Doubles, Hashes, Ints
from oddflow.core.evidence import Evidence, Findings, findings
from oddflow.core.secrets import masked_cell
from oddflow.features.categories import ESTABLISHED, CategoryCounts
from oddflow.features.cells import MISSING_HASH, Column, to_text
from oddflow.scorers.tables.order import Runs
from oddflow.state.stateful import Stateful

# Values this common become 0/1 columns of the ensemble, so that a number can be wrong for its category.
_INDICATOR_SHARE = 0.08
_LONGEST_QUOTE = 60
_MOST_LABELS = 64
_LISTED_VALUES = 8
# Where records come grouped by this column, the next group is no surprise.
_GROUP_RARITY = 2.0


class Category(Stateful):
    saved = ("counts", "common", "indicators", "labels", "runs")

    def __init__(self, name: str) -> None:
        self.name, self.counts = name, CategoryCounts()
        self.common = np.empty(0, np.uint64)
        self.indicators = self.common
        """Those of the `common` values that have a column in the ensemble."""
        self.labels: dict[str, str] = {}
        """The text of the first values that became established, by their hashes."""
        self.runs = Runs()

    def choose_indicators(self, hashes: Hashes, most: int) -> None:
        values, first, counts = np.unique(hashes[hashes != MISSING_HASH], return_index=True, return_counts=True)
        order = np.argsort(first)
        self.common = values[order[counts[order] >= _INDICATOR_SHARE * len(hashes)]]
        self.indicators = self.common[int(len(self.common) <= 2) :][:most]  # Of two values, one tells the other.

    def label_commonest(self, cells: Column, hashes: Hashes) -> None:
        _, first, counts = np.unique(hashes, return_index=True, return_counts=True)
        self._label(cells, hashes, first[np.argsort(-counts, kind="stable")[:_LISTED_VALUES]])

    def indicator_values(self, hashes: Hashes) -> Doubles:
        """Return (indicators, rows). An uncommon value is missing there, and judged by its count alone."""
        return np.where(np.isin(hashes, self.common), hashes == self.indicators[:, None], np.nan)

    def observe(self, cells: Column, hashes: Hashes, learned: Bools) -> Evidence:
        rarity, before, seen = self.counts.observe(hashes, learned)
        rarity[self.runs.are_groups(hashes, before, learned) & (rarity > _GROUP_RARITY)] = _GROUP_RARITY
        self._label(cells, hashes, np.flatnonzero((before == ESTABLISHED - 1) & learned))

        def explain(rows: Ints) -> Findings:
            texts = quoted(cells, rows, self.name)
            reasons = [
                f"{self.name}={text} (seen {times:,} of {total:,} times before)"
                if times
                else f"{self.name}={text} (new after {total:,} records)"
                for text, times, total in zip(texts, before[rows], seen[rows], strict=True)
            ]
            return findings("category", reasons, column=self.name)

        return Evidence(rarity, explain)

    def inspect(self) -> dict[str, Any]:
        shares = self.counts.shares(np.array([int(value) for value in self.labels], np.uint64))
        commonest = sorted(zip(shares.tolist(), self.labels.values(), strict=True), reverse=True)[:_LISTED_VALUES]
        listed = ", ".join(f"{label} ({share:.1%})" for share, label in commonest if share)
        return {"column": self.name, "distinct values": self.counts.distinct, "most common": listed}

    def _label(self, cells: Column, hashes: Hashes, rows: Ints) -> None:
        if len(rows := rows[hashes[rows] != MISSING_HASH]) and len(self.labels) < _MOST_LABELS:
            for value, label in zip(hashes[rows].tolist(), quoted(cells, rows, self.name), strict=True):
                if len(self.labels) < _MOST_LABELS:
                    self.labels.setdefault(str(value), label)


def quoted(cells: Column, rows: Ints, name: str) -> list[str]:
    """Return cells of the named column as a reason may show them: short, and without secrets."""
    texts = to_text(cells.take(rows)).to_pylist()
    return [masked_cell(name, (text or "").strip())[:_LONGEST_QUOTE] for text in texts]
