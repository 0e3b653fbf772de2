"""The ensemble on bare numbers, for interfaces that score and learn in separate calls."""

import copy

import numpy as np

from oddflow.core.arrays import Doubles
from oddflow.core.evidence import to_scores
from oddflow.core.settings import Settings
from oddflow.features.warm_up import LEAST_ROWS, WARM_UP_ROWS
from oddflow.scorers.tables.running import RunningEnsemble


class Learner:
    """Takes (columns, rows) values, with NaN for a missing one. It can score from the first call of `learn` on."""

    def __init__(self, settings: Settings, columns: int) -> None:
        self._settings = settings
        self._warm_up: Doubles | None = np.empty((columns, 0))

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__ = copy.deepcopy(state)  # joblib can load arrays read-only, and the kernels write to them.

    def learn(self, values: Doubles) -> None:
        if self._warm_up is not None:
            values = np.hstack([self._warm_up, values])
            self.ensemble = RunningEnsemble.fitted(self._settings, _enough(values[:, :WARM_UP_ROWS]))
            self._warm_up = values if values.shape[1] < WARM_UP_ROWS else None
        if self._warm_up is None:
            self.ensemble.observe(values)

    def fit(self, sample: Doubles) -> None:
        """Learn from a sample of a whole data set at once."""
        self.ensemble, self._warm_up = RunningEnsemble.fitted(self._settings, _enough(sample)), None
        self.ensemble.count_as_seen(sample)

    def score(self, values: Doubles) -> Doubles:
        return to_scores(self.ensemble.peek(values))


def _enough(values: Doubles) -> Doubles:
    return np.tile(values, -(-LEAST_ROWS // values.shape[1]))
