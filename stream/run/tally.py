"""The counts of a run, for its closing summary."""

import numpy as np
import pyarrow as pa

from oddflow.core.settings import Settings
from oddflow.state.stateful import Stateful

_THRESHOLDS = {value: Settings(sensitivity=value).least_score for value in (100.0, 10.0, 1.0, 0.1, 0.01)}
"""By sensitivity."""


class Tally(Stateful):
    saved = ("records", "flagged", "would_flag")

    def __init__(self, settings: Settings) -> None:
        self._least_score = settings.least_score
        self.records = self.flagged = 0
        self.would_flag = np.zeros(len(_THRESHOLDS), np.int64)

    def add(self, verdicts: pa.Table) -> None:
        scores = verdicts["anomaly_score"].to_numpy()
        self.records += len(scores)
        self.flagged += int(np.count_nonzero(verdicts["is_anomaly"].to_numpy()))
        self.would_flag += [np.count_nonzero(scores >= threshold) for threshold in _THRESHOLDS.values()]

    def merge(self, other: Tally) -> None:
        self.records += other.records
        self.flagged += other.flagged
        self.would_flag += other.would_flag

    def describe(self, threshold: float, incidents: int, rejected: int) -> list[str]:
        share = self.flagged / max(self.records, 1)
        others = ", ".join(
            f"{count:,} at {sensitivity:g} (score {least:g})"
            for (sensitivity, least), count in zip(_THRESHOLDS.items(), self.would_flag, strict=True)
            if least != self._least_score
        )
        return [
            f"records: {self.records + rejected:,} read, {self.records:,} scored, {rejected:,} rejected",
            f"anomalies: {self.flagged:,} ({share:.2%}) with a score of {threshold:.3g} or more; "
            f"incidents: {incidents:,}",
            f"with another --sensitivity: {others}",
        ]
