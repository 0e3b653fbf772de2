"""From the raw scores of all detectors to one rarity: a weighted vote, which each guard can overrule upwards."""

import numpy as np

from oddflow.core.arrays import Doubles, Floats
from oddflow.core.jit import kernel
from oddflow.detectors.registry import Member
from oddflow.scorers.tables.calibration import Calibration, Curve, calibrate
from oddflow.state.stateful import Stateful

# A guard's say grows from nothing to full between these rarities.
_GUARD_ONSET, _GUARD_FULL_SAY = 3.3, 4.0
# Real data is full of small lumps. So a guard loses this much rarity unless the vote, or a guard before it, seconds it.
_DOUBTS = {"iqr": 0.5, "regression": 2.0}
_SECONDED = 3.2


class Vote(Stateful):
    saved = ("norms", "calibration")

    def __init__(self, members: list[Member], heaviest_tail: float) -> None:
        self.calibration = Calibration(heaviest_tail)
        self._weights, names = [member.weight for member in members], [member.name for member in members]
        guards = [(names.index(name), doubt) for name, doubt in _DOUBTS.items() if name in names]
        self._guards = np.array(guards, np.float64).reshape(-1, 2)

    def fit(self, raw_scores: Floats) -> None:
        """Learn from (detectors, rows) scores of normal rows that the detectors have not learned from."""
        low, middle, high = np.quantile(raw_scores, [0.1, 0.5, 0.9], axis=1, method="lower")
        spreads = np.max([high - low, raw_scores.std(1, np.float64), 0.05 * np.abs(middle)], axis=0)
        self.norms: Floats = np.column_stack([middle, self._weights / np.where(spreads, spreads, 1)]).astype(np.float32)
        """(detectors, 2) What is taken from each score, and what it is then multiplied by."""
        self.calibration.fit(((raw_scores - self.norms[:, :1]) * self.norms[:, 1:]).sum(0))

    def rarity(self, raw_scores: Floats, ceilings: Floats) -> Floats:
        """`ceilings` limit what the vote alone can say of each row. They may be empty."""
        totals, rarity = np.zeros(raw_scores.shape[1], np.float32), np.empty(raw_scores.shape[1], np.float32)
        _combine((self.norms, self.calibration.curve, self._guards), raw_scores, ceilings, totals, rarity)
        return rarity


@kernel
def _combine(
    vote: tuple[Floats, Curve, Doubles], raw: Floats, ceilings: Floats, totals: Floats, rarity: Floats
) -> None:
    norms, curve, guards = vote
    for line in range(len(raw)):
        middle, weight = norms[line, 0], norms[line, 1]
        for row in range(len(totals)):
            totals[row] += (raw[line, row] - middle) * weight
    calibrate(curve, totals, rarity)
    for row in range(len(ceilings)):
        if rarity[row] > ceilings[row]:
            rarity[row] = ceilings[row]
    for guard in range(len(guards)):
        line, doubt = int(guards[guard, 0]), guards[guard, 1]
        for row in range(len(rarity)):
            if raw[line, row] > _GUARD_ONSET:
                unseconded = _SECONDED - rarity[row]
                alarm = raw[line, row] - doubt * (0 if unseconded < 0 else 1 if unseconded > 1 else unseconded)
                if alarm < _GUARD_FULL_SAY:
                    alarm *= (alarm - _GUARD_ONSET) / (_GUARD_FULL_SAY - _GUARD_ONSET) if alarm > _GUARD_ONSET else 0
                if alarm > rarity[row]:
                    rarity[row] = alarm
