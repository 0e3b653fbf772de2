"""Make one verdict on each record from the verdicts on its cells."""

import math

from oddflow.core.jit import helper, kernel
from oddflow.scorers.series import limits, tuning
from oddflow.scorers.series.layouts import JOINT, MISSES, RELATION
from oddflow.state.records import Record, Records, layout

_LEAST_MEAN = 0.07  # Of columns that seldom move, one that does is not several.

TOGETHER = layout(misses=MISSES, recent="f4")
SUMMARY = layout(
    excess="f4",
    misses=("f4", tuning.JOINT),
    relation="f4",
    lean="f4",
    blame="f4",
    column="i2",
    related="i2",
    kind="i1",
    has_changed="?",
    needs_order="?",
)


@kernel
def summarise(arrivals: Records, cells: Records, joints: Records, summaries: Records) -> None:
    """Fill in zeroed summaries: the excess of each record, and the column and kind that give its reason."""
    for column in range(len(cells)):
        for row in range(len(arrivals)):
            cell, summary = cells[column, row], summaries[row]
            if cell.excess > summary.excess:
                summary.excess, summary.column, summary.kind = cell.excess, column, cell.kind
            # Both columns of a broken pair miss alike, so what each does by itself decides which is blamed.
            blame = cell.relation_excess * (1 + cell.excess + cell.has_jumped)
            if blame > summary.blame:
                summary.blame, summary.related = blame, column
            summary.relation = max(summary.relation, cell.relation_excess)
            summary.has_changed |= cell.has_changed
            summary.needs_order |= cell.needs_order
            summary.lean += cell.lean * cell.lean
            miss = cell.miss
            for place in range(tuning.JOINT):
                summary.misses[place], miss = max(summary.misses[place], miss), min(summary.misses[place], miss)
    for row in range(len(arrivals)):
        summary = summaries[row]
        if summary.excess < 1 and summary.relation > summary.excess:
            summary.excess, summary.column, summary.kind = summary.relation, summary.related, RELATION
        lean = math.sqrt(summary.lean / math.sqrt(len(cells)))
        summary.excess = max(summary.excess + 0.0, tuning.FAR * lean / (0.5 + lean))
        if len(cells) > tuning.JOINT:
            _join(joints[arrivals[row].slot], summary, arrivals[row].learns)


@helper
def _join(joint: Record, summary: Record, learns: bool) -> None:
    """Judge the largest misses together. It takes two records, since one odd record has limits of its own."""
    misses, mean = joint.misses, 0.0
    for place in range(tuning.JOINT):
        mean += min(summary.misses[place] + 0.0, 1.0) / tuning.JOINT
    joint.recent += (mean - joint.recent) / 2
    misses.now = min(mean, joint.recent + 0.0)
    excess = limits.excess(misses)
    misses.over += excess > 1
    excess = excess if excess > 1 else excess * excess
    if summary.excess < 1 and excess > summary.excess:
        summary.excess, summary.kind = excess, JOINT
    if learns and mean > 0:
        limits.learn(misses, int(learns))
        if misses.count & 15 == 0:
            limits.set_limits(misses, JOINT, _LEAST_MEAN, 1.0, misses.mean == 0)
