"""The threshold that spends an alert budget."""

import math
from typing import Any, NamedTuple

import numpy as np

from oddflow.core.arrays import Doubles, Hashes, Ints
from oddflow.core.errors import UsageError
from oddflow.core.evidence import NO_TIME, Observation
from oddflow.core.jit import helper, kernel
from oddflow.core.settings.series import Span, seconds_per_alert, span_seconds
from oddflow.features.timestamps import SECOND
from oddflow.model.thresholds import Threshold

_STEPS_PER_UNIT = 20
_LEVELS = 100 * _STEPS_PER_UNIT
_KEY_SLOTS = 1 << 17  # Keys that share a slot count as one.
_LOWEST = 0.5
_REMEMBERED_ALERTS = 64

_LEDGER = np.dtype(
    [("clock", "i8"), ("step", "f8"), ("records", "f8"), ("allowed", "f8"), ("spent", "f8"), ("level", "i8")]
)
# `now`, `open_until` and `peak_at` count what `close_after` counts: the key's records, or nanoseconds.
_KEY = np.dtype(
    [("now", "i8"), ("open_until", "i8"), ("peak_at", "i8"), ("threshold", "f4"), ("peak", "i2"), ("next_peak", "i2")]
)

type Structs = Any


class _Terms(NamedTuple):
    interval: float
    """Nanoseconds for each alert."""
    quiet: int
    is_quiet_timed: bool


class AlertBudget(Threshold):
    """Counts, for every possible threshold, the incidents it would have opened, and takes the lowest within budget."""

    name = "budget"
    saved = ("ledger", "keys", "counts", "threshold")

    def __init__(self, threshold: float, budget: str, close_after: Span) -> None:
        super().__init__(threshold)
        quiet = close_after if isinstance(close_after, int) else int(min(span_seconds(close_after) * SECOND, 2**60))
        self._terms = _Terms(seconds_per_alert(budget) * SECOND, quiet, isinstance(close_after, str))
        self._opening_threshold = threshold
        self.ledger, self.keys = np.zeros(1, _LEDGER), np.zeros(1, _KEY)
        self.counts = np.zeros(_LEVELS + 1)

    def follow(self, scores: Doubles, observation: Observation) -> Doubles:
        if observation.times is None:
            raise UsageError("--alerts needs records in order of time; name the column with --time")
        keys = np.zeros(len(scores), np.uint64) if observation.keys is None else observation.keys
        if len(self.keys) == 1 and keys.any():
            self.keys = np.append(self.keys, np.zeros(_KEY_SLOTS - 1, _KEY))
        thresholds = np.full(len(scores), self._opening_threshold)
        _spend((scores, observation.times, keys), self._terms, (self.ledger, self.keys, self.counts), thresholds)
        self.threshold = float(thresholds[-1]) if len(scores) else self.threshold
        return thresholds


@kernel
def _spend(
    records: tuple[Doubles, Ints, Hashes], terms: _Terms, learned: tuple[Structs, Structs, Doubles], thresholds: Doubles
) -> None:
    (scores, times, hashes), (ledgers, keys, counts) = records, learned
    ledger = ledgers[0]
    for row in range(len(scores)):
        _earn(ledger, times[row], terms.interval, counts)
        # A threshold that n incidents have passed is passed at the rate of n + 1. What was overspent is paid back.
        debt = max(ledger.spent - ledger.allowed, 0.0)
        affordable = max(ledger.allowed - 1 - 2 * debt, 0.0) + 0.5
        while ledger.level > 0 and counts[ledger.level - 1] <= affordable:
            ledger.level -= 1
        while counts[ledger.level] > affordable:
            ledger.level += 1
        key = keys[hashes[row] % np.uint64(len(keys))]
        key.now = max(key.now + 1, ledger.clock * terms.is_quiet_timed)
        if key.now > key.open_until:  # An incident keeps the threshold that opened it.
            # Early on there is little to count, but a score says by itself how many records it takes to reach it.
            expected = math.log10(ledger.records / ledger.allowed) if ledger.allowed else thresholds[row]
            key.threshold = max(ledger.level / _STEPS_PER_UNIT, expected - ledger.allowed / 4, _LOWEST) + debt / 4
            ledger.spent += scores[row] >= key.threshold
        thresholds[row] = key.threshold
        if scores[row] >= key.threshold:
            key.open_until = key.now + terms.quiet

        level = min(int(scores[row] * _STEPS_PER_UNIT), _LEVELS - 1)
        for crossed in range(key.peak + 1, level + 1):
            counts[crossed] += 1
            ledger.level = max(ledger.level, (crossed + 1) * (counts[crossed] > affordable))
        key.next_peak = max(key.next_peak, level)
        if level >= key.peak:
            key.peak, key.next_peak, key.peak_at = level, 0, key.now
        elif key.now - key.peak_at >= terms.quiet:
            key.peak, key.next_peak, key.peak_at = key.next_peak, 0, key.now - terms.quiet // 2


@helper
def _earn(ledger: Structs, time: int, interval: float, counts: Doubles) -> None:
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
