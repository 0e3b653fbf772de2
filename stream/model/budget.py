"""The threshold that spends an alert budget."""

import math

import numpy as np

from oddflow.core.arrays import Doubles, Hashes, Ints
from oddflow.core.errors import UsageError
from oddflow.core.evidence import NO_TIME, Observation
from oddflow.core.jit import helper, kernel
from oddflow.core.settings.series import seconds_per_alert
from oddflow.features.timestamps import SECOND
from oddflow.state.records import PerKey, Record, Records, layout
from oddflow.state.stateful import Stateful

_STEPS_PER_UNIT = 20
_LEVELS = 100 * _STEPS_PER_UNIT
_LANES = 1 << 17  # Keys that share a lane count as one.
_LOWEST = 0.5
_REMEMBERED_ALERTS = 64

LEDGER = layout(clock="i8", step="f8", records="f8", allowed="f8", spent="f8", level="i8")
LANE = layout(threshold="f4", flagged="i4", age="i4", peak="i2", next_peak="i2")


class AlertBudget(Stateful):
    """Counts, for every possible threshold, the incidents it would have opened, and takes the lowest within budget."""

    saved = ("ledger", "lanes", "counts", "threshold")

    def __init__(self, budget: str, quiet_records: int, threshold: float) -> None:
        self._interval, self._quiet_records = seconds_per_alert(budget) * SECOND, quiet_records
        self._opening_threshold = self.threshold = threshold
        self.ledger, self.lanes = PerKey(LEDGER), PerKey(LANE, most_keys=_LANES)
        self.ledger.reserve(1)
        self.counts = np.zeros(_LEVELS + 1)

    def follow(self, scores: Doubles, observation: Observation) -> Doubles:
        """Return the threshold for each of the next scores, and count them."""
        if observation.times is None:
            raise UsageError("--alerts needs records in order of time; name the column with --time")
        keys = np.zeros(len(scores), np.uint64) if observation.keys is None else observation.keys
        self.lanes.reserve(1 if observation.keys is None else _LANES)
        thresholds = np.full(len(scores), self._opening_threshold)
        _spend(
            scores, observation.times, keys, self._interval, self._quiet_records,
            self.ledger.records, self.lanes.records, self.counts, thresholds,
        )  # fmt: skip
        self.threshold = float(thresholds[-1]) if len(scores) else self.threshold
        return thresholds


@kernel
def _spend(
    scores: Doubles, times: Ints, keys: Hashes, interval: float, quiet_records: int,
    ledgers: Records, lanes: Records, counts: Doubles, thresholds: Doubles,
) -> None:  # fmt: skip
    ledger = ledgers[0]
    for row in range(len(scores)):
        _earn(ledger, times[row], interval, counts)
        # A threshold that n incidents have passed is passed at the rate of n + 1. What was overspent is paid back.
        debt = max(ledger.spent - ledger.allowed, 0.0)
        affordable = max(ledger.allowed - 1 - 2 * debt, 0.0) + 0.5
        while ledger.level > 0 and counts[ledger.level - 1] <= affordable:
            ledger.level -= 1
        while counts[ledger.level] > affordable:
            ledger.level += 1
        lane = lanes[keys[row] % np.uint64(len(lanes))]
        if not lane.flagged:  # An incident keeps the threshold that opened it.
            # Early on there is little to count, but a score says by itself how many records it takes to reach it.
            expected = math.log10(ledger.records / ledger.allowed) if ledger.allowed else thresholds[row]
            lane.threshold = max(ledger.level / _STEPS_PER_UNIT, expected - ledger.allowed / 4, _LOWEST) + debt / 4
            ledger.spent += scores[row] >= lane.threshold
        thresholds[row] = lane.threshold
        lane.flagged = quiet_records if scores[row] >= lane.threshold else max(lane.flagged - 1, 0)

        level = min(int(scores[row] * _STEPS_PER_UNIT), _LEVELS - 1)
        for crossed in range(lane.peak + 1, level + 1):
            counts[crossed] += 1
            ledger.level = max(ledger.level, (crossed + 1) * (counts[crossed] > affordable))
        lane.age, lane.next_peak = lane.age + 1, max(lane.next_peak, level)
        if level >= lane.peak:
            lane.peak, lane.next_peak, lane.age = level, 0, 0
        elif lane.age >= quiet_records:
            lane.peak, lane.next_peak, lane.age = lane.next_peak, 0, quiet_records // 2


@helper
def _earn(ledger: Record, time: int, interval: float, counts: Doubles) -> None:
    """Time earns alerts, but a gap or a wrong timestamp earns no more than a few usual steps."""
    ledger.records += 1
    if time == NO_TIME:
        return
    step = abs(float(time) - float(ledger.clock)) if ledger.clock else 0.0
    ledger.clock = time
    if step:
        step = min(step, 10 * ledger.step) if ledger.step else step
        ledger.step += (step - ledger.step) / 32 if ledger.step else step
        ledger.allowed += step / interval
    if ledger.allowed > _REMEMBERED_ALERTS:
        ledger.allowed, ledger.spent, ledger.records = ledger.allowed / 2, ledger.spent / 2, ledger.records / 2
        for level in range(len(counts)):
            counts[level] /= 2
