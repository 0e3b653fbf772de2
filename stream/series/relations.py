"""Learn, for each key, which sensors follow which others, and measure how far each is from what they imply."""

import math

import numpy as np

from oddflow.arrays import Doubles
from oddflow.jit import helper, kernel
from oddflow.series.cells import View
from oddflow.series.memory import Record, Records, layout

MOST_COLUMNS = 64
_PARTNERS = 3
_FIRST_FIT = 32
_LONGEST_PERIOD = 128
_MEMORY = 2048
_UNEXPLAINED = 0.2  # A relation leaves at most this share of the variance, on records that it was not fitted to.
_WORTH_A_PARTNER = 0.75
_BROKEN = 5.0  # In standard deviations.

RELATION = layout(
    mean="f4", weights=("f4", _PARTNERS), intercept="f4", error="f4", trial_error="f4",
    partners=("u1", _PARTNERS), holds="?",
)  # fmt: skip
PROGRESS = layout(count="i4", since_fit="i4", broken="i4")
COVARIANCE = layout(value="f4")


@kernel
def check_relations(
    cells: Records, width: int, related: int, progress: Records, relations: Records, covariances: Records
) -> None:
    """`cells` has `width` columns to a record, of which the first `related` are compared."""
    values, misses, work = np.empty(related), np.empty(related), np.empty((_PARTNERS + 2, related))
    for first in range(0, len(cells), width):
        slot = cells[first].series // width
        state, base = progress[slot], slot * related
        is_complete, is_broken = True, False
        for column in range(related):
            cell = cells[first + column]
            values[column] = 0.0 if cell.is_total else cell.centred
            # A column that this key never fills must not keep the others from being compared.
            if math.isnan(values[column]) and covariances[(base + column) * related + column].value == 0:
                values[column] = relations[base + column].mean
            is_complete &= not math.isnan(values[column])
        if not is_complete:
            continue
        for column in range(related):
            relation, cell = relations[base + column], cells[first + column]
            miss = values[column] - relation.intercept
            for place in range(_PARTNERS):
                miss -= relation.weights[place] * values[relation.partners[place]]
            misses[column] = miss
            if relation.holds and not math.isnan(cell.centred):
                cell.signal[View.RELATION_SHIFT.value], cell.partner = miss, relation.partners[0]
                is_broken |= miss * miss > _BROKEN**2 * max(relation.error, cell.resolution**2)
        state.broken = min(state.broken + 4, 2**30) if is_broken else max(state.broken - 1, 0)
        if not cells[first].learns or (state.broken > 0 and state.broken < 4 * cells[first].span):
            continue

        state.count, state.since_fit = min(state.count + 1, _MEMORY), state.since_fit + 1
        state.broken = min(state.broken, 4 * cells[first].span + 64)
        gain = 1 / state.count
        for column in range(related):
            relation = relations[base + column]
            variance = covariances[(base + column) * related + column].value
            limit = _BROKEN * math.sqrt(variance) if state.count > 16 and variance > 0 else math.inf
            values[column] = min(max(values[column] - relation.mean, -limit), limit)
            relation.mean += values[column] * gain
            relation.trial_error += (min(misses[column] ** 2, limit**2) - relation.trial_error) / state.since_fit
        for column in range(related):
            for other in range(related):
                entry = covariances[(base + column) * related + other]
                entry.value = (entry.value + gain * values[column] * values[other]) * (1 - gain)
        if state.since_fit >= min(max(_FIRST_FIT, state.count // 3), _LONGEST_PERIOD):
            for column in range(related):
                _fit(relations, covariances, base, column, work)
            state.since_fit = 0


@helper
def _fit(relations: Records, covariances: Records, base: int, target: int, work: Doubles) -> None:
    """Regress a column on the few others that explain most of it, chosen one by one through a Cholesky factor."""
    related, relation = work.shape[1], relations[base + target]
    left, shared = work[_PARTNERS], work[_PARTNERS + 1]  # Variances, and covariances with the target, yet unexplained.
    for column in range(related):
        left[column] = covariances[(base + column) * related + column].value
        shared[column] = covariances[(base + target) * related + column].value
    variance, chosen = left[target], 0
    allowed = _UNEXPLAINED * variance * (2 if relation.holds else 1)
    relation.holds = relation.weights[0] != 0 and relation.trial_error < allowed
    relation.error = relation.trial_error
    while chosen < _PARTNERS:
        best, best_gain = -1, (1 - _WORTH_A_PARTNER) * left[target]
        for column in range(related):
            is_fresh = left[column] > 1e-4 * covariances[(base + column) * related + column].value
            if column != target and is_fresh and shared[column] ** 2 / left[column] > best_gain:
                best, best_gain = column, shared[column] ** 2 / left[column]
        if best < 0 or left[target] <= 1e-5 * variance:
            break
        root = math.sqrt(left[best])
        loading = shared[best] / root
        for column in range(related):
            factor = covariances[(base + best) * related + column].value * 1.0
            for earlier in range(chosen):
                factor -= work[earlier, best] * work[earlier, column]
            work[chosen, column] = factor / root
            left[column] -= work[chosen, column] ** 2
            shared[column] -= work[chosen, column] * loading
        relation.partners[chosen] = best
        chosen += 1
    _solve(relation, work, target, chosen)
    relation.holds &= chosen > 0
    relation.intercept = relation.mean
    for place in range(chosen):
        relation.intercept -= relation.weights[place] * relations[base + relation.partners[place]].mean


@helper
def _solve(relation: Record, factors: Doubles, target: int, chosen: int) -> None:
    for place in range(_PARTNERS - 1, -1, -1):
        weight = 0.0
        if place < chosen:
            weight = factors[place, target]
            for later in range(place + 1, chosen):
                weight -= factors[place, relation.partners[later]] * relation.weights[later]
            weight /= factors[place, relation.partners[place]]
        relation.weights[place] = weight
