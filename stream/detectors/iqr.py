"""Values far outside their column's quartiles."""

from dataclasses import dataclass

import numpy as np

from oddflow.core.arrays import Floats
from oddflow.detectors.base import Detector
from oddflow.detectors.fences import MOST_FAULTS, Fences


@dataclass
class Iqr(Detector):
    """Quartile bounds per column, with the distance beyond them judged by that column's own tail. Takes NaN too.

    The score is already a rarity. It looks at one column at a time, so it misses every broken relation.
    """

    saved = ("fences",)

    def __post_init__(self) -> None:
        self.fences = Fences()

    def learn(self, rows: Floats, random: np.random.Generator, fault_share: float = MOST_FAULTS) -> None:
        self.fences.fit(rows, fault_share=fault_share)

    def score(self, rows: Floats) -> Floats:
        return self.fences.rarest(rows)
