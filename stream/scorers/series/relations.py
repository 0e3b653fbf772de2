"""Learn, for each key, which sensors follow which others, and measure how far each is from what they imply."""

import math

import numpy as np

from oddflow.core.arrays import Doubles, Floats
from oddflow.core.jit import helper
from oddflow.state.records import Record, Records, layout

_GROUP = 32  # Columns are compared within runs of this many, so that the cost grows in step with their number.
_PARTNERS = 3
_FIRST_FIT = 32
_LONGEST_PERIOD = 128
_MEMORY = 2048
_UNEXPLAINED = 0.2  # A relation leaves at most this share of the variance, on records that it was not fitted to.
_WANDER = 5.0  # Columns that merely drift alike leave a miss that wanders far in small steps.
_WORTH_A_PARTNER = 0.75
_BROKEN = 5.0  # In standard deviations.

RELATION = layout(
    mean="f4", weights=("f4", _PARTNERS), intercept="f4", error="f4", trial_error="f4", trial_step="f4", miss="f4",
    partners=("u1", _PARTNERS), holds="?",
)  # fmt: skip
PROGRESS = layout(count="i4", since_fit="i4", doubt="i4", broken="i4")


def groups(width: int) -> int:
    return math.ceil(width / _GROUP)


def work_space(width: int) -> Doubles:
    return np.empty((_PARTNERS + 2, min(width, _GROUP)))


@helper
def check_relations(
    cells: Records, slot: int, progress: Records, relations: Records, covariances: Floats, work: Doubles
) -> None:
    """Give a `miss` to each cell of a record whose column follows others."""
    width, size = len(cells), work.shape[1]
    for first in range(0, width, _GROUP):
        last, base = min(first + _GROUP, width), slot * width + first
        state = progress[slot * ((width + _GROUP - 1) // _GROUP) + first // _GROUP]
        group, matrix = relations[base : base + last - first], covariances[base * size :]
        if _measure(cells[first:last], first, state, group, matrix, work):
            _learn(state, group, matrix, work)


@helper
def _measure(cells: Records, first: int, state: Record, relations: Records, matrix: Floats, work: Doubles) -> bool:
    """Leave the values and their misses in the first rows of `work`, and return whether to learn from them."""
    size, is_broken = len(cells), False
    for column in range(size):
        work[0, column] = cells[column].value
        if math.isnan(work[0, column]):
            if matrix[column * size + column] > 0:
                return False
            work[0, column] = relations[column].mean  # A column that this key never fills holds up no others.
    for column in range(size):
        relation, cell = relations[column], cells[column]
        miss = work[0, column] - relation.intercept
        for place in range(_PARTNERS):
            miss -= relation.weights[place] * work[0, relation.partners[place]]
        work[1, column] = miss
        if relation.holds:
            cell.miss, cell.partner = miss, first + relation.partners[0]
            is_broken |= miss * miss > _BROKEN**2 * max(relation.error, cell.resolution**2)
    if not cells[0].learns:
        return False
    state.doubt = min(state.doubt + 4, 32) if is_broken else max(state.doubt - 1, 0)
    state.broken = state.broken + 1 if state.doubt else 0
    if state.broken >= cells[0].span:  # Relations that stay broken are learned afresh.
        state.count = state.since_fit = state.doubt = state.broken = 0
        for column in range(size):
            relations[column].holds, relations[column].weights[0] = False, 0.0
    return bool(not state.doubt)


@helper
def _learn(state: Record, relations: Records, matrix: Floats, work: Doubles) -> None:
    size = len(relations)
    state.count, state.since_fit = min(state.count + 1, _MEMORY), state.since_fit + 1
    gain, trial_gain = 1 / state.count, 1 / state.since_fit
    for column in range(size):
        relation, variance = relations[column], matrix[column * size + column]
        limit = _BROKEN * math.sqrt(variance) if state.count > 16 and variance > 0 else math.inf
        work[0, column] = min(max(work[0, column] - relation.mean, -limit), limit)
        relation.mean += work[0, column] * gain
        relation.trial_error += (min(work[1, column] ** 2, limit**2) - relation.trial_error) * trial_gain
        relation.trial_step += (
            min((work[1, column] - relation.miss) ** 2, limit**2) - relation.trial_step
        ) * trial_gain
        relation.miss = work[1, column]
    for column in range(size):
        row, pull = matrix[column * size :], gain * work[0, column]
        for other in range(size):
            row[other] = (row[other] + pull * work[0, other]) * (1 - gain)
    if state.since_fit >= min(max(_FIRST_FIT, state.count // 3), _LONGEST_PERIOD):
        for column in range(size):
            _fit(relations, matrix, column, work)
        state.since_fit = 0


@helper
def _fit(relations: Records, matrix: Floats, target: int, work: Doubles) -> None:
    """Regress a column on the few others that explain most of it, chosen one by one through a Cholesky factor."""
    size, relation = len(relations), relations[target]
    left, shared = work[_PARTNERS], work[_PARTNERS + 1]  # Variances, and covariances with the target, yet unexplained.
    for column in range(size):
        left[column], shared[column] = matrix[column * size + column], matrix[target * size + column]
    variance, chosen = left[target], 0
    allowed = min(_UNEXPLAINED * variance, _WANDER * relation.trial_step) * (2 if relation.holds else 1)
    relation.holds = relation.weights[0] != 0 and relation.trial_error < allowed
    relation.error = relation.trial_error
    while chosen < _PARTNERS:
        best, best_gain = -1, (1 - _WORTH_A_PARTNER) * left[target]
        for column in range(size):
            is_fresh = left[column] > 1e-4 * matrix[column * size + column]
            if column != target and is_fresh and shared[column] ** 2 / left[column] > best_gain:
                best, best_gain = column, shared[column] ** 2 / left[column]
        if best < 0 or left[target] <= 1e-5 * variance:
            break
        root = math.sqrt(left[best])
        loading = shared[best] / root
        for column in range(size):
            factor = matrix[best * size + column] * 1.0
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
        relation.intercept -= relation.weights[place] * relations[relation.partners[place]].mean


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
