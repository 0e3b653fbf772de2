"""The ensemble as a scikit-learn outlier detector."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from oddflow.api.keywords import MODEL_KEYWORDS, settings_of
from oddflow.api.learner import Learner
from oddflow.core.arrays import Doubles, Ints
from oddflow.core.errors import UsageError
from oddflow.detectors.scikit import seed_from

_GENERATORS = np.random.RandomState, np.random.Generator
_LOWEST_THRESHOLD = 1.5
_HALF_A_STEP = 0.0005  # Scores have three decimals, and one that equals the threshold is flagged.


class SklearnDetector(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Follows scikit-learn's signs: `score_samples` is minus the anomaly score, and `predict` gives -1 for an outlier.

    With `contamination="auto"` the threshold is that of the command line, or the highest training score if that is
    lower: scikit-learn requires that some training row is an outlier. A share sets it to flag that much of the
    training data. NaN and infinity are missing values.
    """

    def __init__(
        self,
        *,
        contamination: float | str = "auto",
        sensitivity: float = 1.0,
        detector: str | list[str] | None = None,
        tuning: dict[str, dict[str, Any]] | None = None,
        scaling: bool = True,
        sample_rows: int = 8192,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.contamination = contamination
        self.sensitivity = sensitivity
        self.detector = detector
        self.tuning = tuning
        self.scaling = scaling
        self.sample_rows = sample_rows
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn from a uniform sample of all rows, in whatever order they are."""
        rows = self._start(X)
        chosen = np.random.default_rng(self._settings.seed).permutation(len(rows))[: self._settings.sample_rows]
        self._learner.fit(_by_column(rows[np.sort(chosen)]))
        return self._place_threshold(rows)

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn from the next rows of a stream, following its drift."""
        rows = self._checked(X) if hasattr(self, "offset_") else self._start(X)
        self._learner.learn(_by_column(rows))
        return self._place_threshold(rows)

    def score_samples(self, X: ArrayLike) -> Doubles:
        check_is_fitted(self, "offset_")
        return -self._learner.score(_by_column(self._checked(X)))

    def decision_function(self, X: ArrayLike) -> Doubles:
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Ints:
        return np.where(self.decision_function(X) < 0, -1, 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _start(self, X: ArrayLike) -> Doubles:
        keywords = self.get_params()
        seed = keywords.pop("random_state")
        keywords["seed"] = seed_from(np.random.default_rng(seed)) if isinstance(seed, _GENERATORS) else seed
        keywords["contamination"] = None if self.contamination == "auto" else self.contamination
        try:
            self._settings = settings_of(keywords, MODEL_KEYWORDS)
        except UsageError as error:
            raise ValueError(str(error)) from None
        rows = self._checked(X, reset=True)
        self._learner = Learner(self._settings, rows.shape[1])
        self._latest, self._highest = rows[:0], _LOWEST_THRESHOLD
        return rows

    def _checked(self, X: ArrayLike, *, reset: bool = False) -> Doubles:
        return np.asarray(validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False))

    def _place_threshold(self, rows: Doubles) -> Self:
        threshold = self._settings.least_score
        if share := self._settings.contamination:
            rows = np.vstack([self._latest[len(rows) :], rows]) if len(rows) < len(self._latest) else rows
            threshold = float(np.quantile(self._learner.score(_by_column(rows)), 1 - share))
            self._latest = rows[-self._settings.sample_rows :].copy()
        elif self._highest < threshold:
            self._highest = max(self._highest, self._learner.score(_by_column(rows)).max())
            threshold = min(threshold, self._highest)
        self.offset_: float = -threshold + (0 if share else _HALF_A_STEP)
        return self


def _by_column(rows: Doubles) -> Doubles:
    values = np.array(rows.T, np.float64, order="C")
    values[np.isinf(values)] = np.nan
    return values
