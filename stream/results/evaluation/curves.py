"""ROC-AUC, average precision and the best threshold, from the count of each score in each class."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Bools, Doubles
from oddflow.results.report.counts import Counts


@dataclass(frozen=True)
class Quality:
    """How well one set of flags agrees with the labels. A figure that is undefined is None."""

    flagged: int
    precision: float | None
    recall: float | None
    f1: float | None

    @classmethod
    def of(cls, flagged: int, hits: int, anomalies: int) -> Quality:
        recall, f1 = (hits / anomalies, 2 * hits / (flagged + anomalies)) if anomalies else (None, None)
        return cls(flagged, hits / flagged if flagged else None, recall, f1)


@dataclass(frozen=True)
class Curves:
    roc_auc: float
    average_precision: float
    best_threshold: float
    next_lower: float
    """The highest score that the best threshold does not flag."""
    best: Quality
    """At the threshold with the highest F1."""


class ScoresByClass:
    def __init__(self) -> None:
        self._anomalous, self._normal = Counts(), Counts()

    @property
    def is_exact(self) -> bool:
        return not (self._anomalous.dropped_bits or self._normal.dropped_bits)

    def add(self, scores: Doubles, anomalous: Bools) -> None:
        self._anomalous.add(scores[anomalous])
        self._normal.add(scores[~anomalous])

    def curves(self) -> Curves | None:
        """Return None unless there are scores of both classes. Ties are treated as scikit-learn treats them."""
        classes = self._anomalous, self._normal
        if min(len(counts.table()[0]) for counts in classes) == 0:
            return None
        for counts in classes:
            counts.dropped_bits = max(other.dropped_bits for other in classes)
        thresholds = np.union1d(*(counts.table()[0] for counts in classes))[::-1].copy()
        hits, false_alarms = (counts.at_least(thresholds) for counts in classes)
        recall, flagged = np.append(0, hits / hits[-1]), hits + false_alarms
        best = int(np.argmax(hits / (flagged + hits[-1])))
        return Curves(
            roc_auc=float(np.trapezoid(recall, np.append(0, false_alarms / false_alarms[-1]))),
            average_precision=float(np.diff(recall) @ (hits / flagged)),
            best_threshold=float(thresholds[best]),
            next_lower=float(np.append(thresholds, -np.inf)[best + 1]),
            best=Quality.of(int(flagged[best]), int(hits[best]), int(hits[-1])),
        )
