"""Learn, for each key, which columns follow the others, and measure how far each is from what they imply."""

import math

from oddflow.core.arrays import Doubles, Floats
from oddflow.core.jit import helper, kernel
from oddflow.scorers.series import tuning
from oddflow.scorers.series.layouts import Span
from oddflow.scorers.series.limits import clipped, is_sampled
from oddflow.state.records import Record, Records, layout

GROUP = 32  # Columns are compared within runs of this many, so that the cost grows in step with their number.

RELATION = layout(
    mean="f8", fitted_mean="f8",
    error="f4", trial_error="f4", trial_step="f4", miss="f4",  # Mean squares in the last and in this trial.
    partner="i2", holds="?",
)  # fmt: skip
PROGRESS = layout(records="i4", count="i4", since_fit="i4", broken="i4", doubt="i2", is_fitted="?", any_holds="?")


@kernel
def relate(
    arrivals: Records, cells: Records, memories: tuple[Records, Records, Floats], work: Doubles, span: Span
) -> None:
    """Give a `residual` and a `partner` to the cells of each column in `span` that follows the others there."""
    progress, all_relations, matrices = memories
    width, most, first, size = len(cells), work.shape[1], span[0], span[1] - span[0]
    for row in range(len(arrivals)):
        slot = arrivals[row].slot
        state, start = progress[slot * ((width + GROUP - 1) // GROUP) + first // GROUP], slot * width + first
        state.records = (state.records + 1) & 0xFFFF
        # Once relations are known, a sample of the records teaches as much.
        learns = state.count < 256 or is_sampled(state.records + 0)
        if not (learns or state.any_holds):
            continue
        relations, is_whole = all_relations[start : start + size], True
        covariances, weights = matrices[2 * start * most :], matrices[(2 * start + size) * most :]
        for column in range(size):
            cell = cells[first + column, row]
            is_whole &= not (math.isnan(cell.value) and covariances[column * size + column] > 0)
            learns &= cell.learns
            work[0, column] = 0.0 if math.isnan(cell.value) else cell.value - relations[column].fitted_mean
            work[1, column] = 0.0
        if not is_whole:
            continue
        for other in range(size):
            offset, line = work[0, other], weights[other * size :]
            for column in range(size):
                work[1, column] += line[column] * offset
        is_broken = False
        for column in range(size):
            if relations[column].holds:
                cell = cells[first + column, row]
                cell.residual, cell.partner = work[1, column], relations[column].partner
                is_broken |= work[1, column] ** 2 > tuning.BROKEN**2 * relations[column].error
        state.doubt = min(state.doubt + 4, 32) if is_broken else max(state.doubt - 1, 0)
        state.broken = min(state.broken + 1, 2**30) if state.doubt else 0
        if learns and not 0 < state.broken < arrivals[row].longest_hold:
            _learn(state, relations, covariances, work)
            if state.since_fit >= min(max(32 + 2 * size, state.count // 3), 128):
                _fit(state, relations, covariances, weights, work, first)


@helper
def _learn(state: Record, relations: Records, covariances: Floats, work: Doubles) -> None:
    size = len(relations)
    state.count, state.since_fit = min(state.count + 1, 1024), state.since_fit + 1
    gain = 1 / state.count
    for column in range(size):
        relation, variance, miss = relations[column], covariances[column * size + column], work[1, column]
        most = tuning.BROKEN * math.sqrt(variance) if state.count > 16 and variance > 0 else math.inf
        work[0, column] = clipped(work[0, column] + relation.fitted_mean - relation.mean, most)
        relation.mean += work[0, column] * gain
        relation.trial_error += (min(miss**2, most**2) - relation.trial_error) / state.since_fit
        relation.trial_step += (min((miss - relation.miss) ** 2, most**2) - relation.trial_step) / state.since_fit
        relation.miss = miss
    for column in range(size):
        line, pull = covariances[column * size :], gain * work[0, column]
        for other in range(size):
            line[other] = (line[other] + pull * work[0, other]) * (1 - gain)


@helper
def _fit(state: Record, relations: Records, covariances: Floats, weights: Floats, work: Doubles, first: int) -> None:
    """Regress each column on all the others at once, by inverting their covariances.

    A relation holds if the last fit explained records that it had not seen. Columns that merely drift alike leave a
    miss that wanders far in small steps.
    """
    size = len(relations)
    for column in range(size):
        for other in range(size):
            work[column, other] = covariances[column * size + other]
        work[column, column] = work[column, column] * (1 + tuning.RIDGE) + 1e-30
    for pivot in range(size):
        inverse, work[pivot, pivot] = 1 / work[pivot, pivot], 1.0
        for other in range(size):
            work[pivot, other] *= inverse
        for column in range(size):
            if column != pivot:
                factor, work[column, pivot] = work[column, pivot], 0.0
                for other in range(size):
                    work[column, other] -= factor * work[pivot, other]
    state.any_holds = False
    for column in range(size):
        relation, closest = relations[column], 0.0
        allowed = min(
            tuning.UNEXPLAINED * covariances[column * size + column], tuning.RELATION_WANDER * relation.trial_step
        )
        for other in range(size):
            weights[other * size + column] = work[column, other] / work[column, column]
            if other != column and work[column, other] ** 2 / work[other, other] > closest:
                relation.partner, closest = first + other, work[column, other] ** 2 / work[other, other]
        relation.holds = state.is_fitted and closest > 0 and relation.trial_error < allowed * (1 + relation.holds)
        relation.error, relation.fitted_mean = relation.trial_error, relation.mean
        state.any_holds |= relation.holds
    state.since_fit, state.is_fitted = 0, True
