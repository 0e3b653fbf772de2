"""The ensemble as a river anomaly detector."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from river.base import AnomalyDetector

from oddflow.api.keywords import MODEL_KEYWORDS, settings_of
from oddflow.api.learner import Learner
from oddflow.connectors.limits import MAX_COLUMNS
from oddflow.core.arrays import Doubles
from oddflow.core.evidence import LITERAL_SCORE, to_scores
from oddflow.features.levels import CELL_ROWS
from oddflow.features.warm_up import LEAST_ROWS

Record = Mapping[Hashable, Any]


class RiverDetector(AnomalyDetector):  # type: ignore[misc]
    """`score_one` gives the anomaly score, where 4 and above is an anomaly, and 0 for the first 16 records.

    Features are numbers and booleans; any other value counts as missing. A feature that first appears late makes the
    model start again from the latest records.
    """

    def __init__(
        self,
        detector: str | list[str] | None = None,
        tuning: dict[str, dict[str, Any]] | None = None,
        scaling: bool = True,
        seed: int = 0,
    ) -> None:
        self.detector, self.tuning, self.scaling, self.seed = detector, tuning, scaling, seed
        self._settings = settings_of(self._get_params(), MODEL_KEYWORDS)
        self._names: list[Hashable] = []
        self._learner: Learner | None = None
        self._waiting: list[Record] = []
        self._learned, self._batch_rows = 0, LEAST_ROWS

    def learn_one(self, x: Record) -> None:
        # The model changes only between cells of records anyway, so learning them together loses nothing.
        self._waiting.append(dict(x))
        if len(self._waiting) == self._batch_rows:
            records, self._waiting = self._waiting, []
            self._learn(records)

    def score_one(self, x: Record) -> float:
        if self._learner is None:
            return 0.0
        try:
            values = [x[name] for name in self._names]
            is_plain = math.isfinite(math.fsum(values))
        except KeyError, TypeError, ValueError, OverflowError:
            is_plain = False
        if not is_plain:
            return float(self._learner.score(self._values([x]))[0])
        deviations = self._levels.follow(np.array([values], np.float64).T)[0]
        rarity = self._learner.ensemble.current.score(deviations).rarity
        return round(score, 3) if (score := rarity.item()) <= LITERAL_SCORE else to_scores(rarity).item()

    def _learn(self, records: list[Record]) -> None:
        if names := self._new_names(records):
            self._names += names
            self._learner, self._learned = Learner(self._settings, len(self._names)), 0
        if self._learner:
            self._learner.learn(self._values(records))
            self._learned += len(records)
            self._batch_rows = min(self._learned, CELL_ROWS)
            self._levels = self._learner.ensemble.levels.held_still()

    def _new_names(self, records: list[Record]) -> list[Hashable]:
        unknown = set[Hashable]().union(*records).difference(self._names)
        if not unknown:
            return []
        numbers = Counter(name for x in records for name in x.keys() & unknown if not math.isnan(_number(x[name])))
        usable = (name for name, count in numbers.items() if count >= min(LEAST_ROWS, len(records) // 4))
        return sorted(usable, key=str)[: MAX_COLUMNS - len(self._names)]

    def _values(self, records: list[Record]) -> Doubles:
        cells = [*itertools.chain.from_iterable(map(x.get, self._names) for x in records)]
        if not set(map(type, cells)) <= {float, bool}:
            cells = [*map(_number, cells)]
        values = np.array(cells, np.float64).reshape(len(records), -1).T.copy()
        values[np.isinf(values)] = np.nan
        return values


def _number(value: Any) -> float:
    try:
        return float(value) if isinstance(value, int | float | np.bool_ | Real) else math.nan
    except OverflowError:
        return math.nan
