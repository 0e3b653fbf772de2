"""The counts of a run, for its closing summary."""

import numpy as np
import pyarrow as pa

from oddflow.settings import Settings

_OTHER_SENSITIVITIES = (100.0, 10.0, 1.0, 0.1, 0.01)


class Tally:
    def __init__(self, settings: Settings) -> None:
        self.records = self.flagged = 0
        others = (Settings(sensitivity=value) for value in _OTHER_SENSITIVITIES if value != settings.sensitivity)
        self._would_flag = {(other.sensitivity, other.threshold): 0 for other in others}

    def add(self, verdicts: pa.Table) -> None:
        scores = verdicts["anomaly_score"].to_numpy()
        self.records += len(scores)
        self.flagged += int(np.count_nonzero(verdicts["is_anomaly"].to_numpy()))
        for sensitivity, threshold in self._would_flag:
            self._would_flag[sensitivity, threshold] += int(np.count_nonzero(scores >= threshold))

    def describe(self, threshold: float, incidents: int, rejected: int) -> list[str]:
        share = self.flagged / max(self.records, 1)
        others = ", ".join(
            f"{count:,} at {sensitivity:g} (score {threshold:g})"
            for (sensitivity, threshold), count in self._would_flag.items()
        )
        return [
            f"records: {self.records + rejected:,} read, {self.records:,} scored, {rejected:,} rejected",
            f"anomalies: {self.flagged:,} ({share:.2%}) with a score of {threshold:.3g} or more; "
            f"incidents: {incidents:,}",
            f"with another --sensitivity: {others}",
        ]
