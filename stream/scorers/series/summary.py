"""Make one verdict on each record from the verdicts on its cells."""

import math

from oddflow.core.jit import lean_kernel
from oddflow.scorers.series import limits, tuning
from oddflow.scorers.series.layouts import JOINT, RELATION
from oddflow.state.records import Records, layout

SUMMARY = layout(
    excess="f4",
    misses=("f4", 4),
    relation="f4",
    lean="f4",
    blame="f4",
    column="i2",
    related="i2",
    kind="i1",
    has_changed="?",
    needs_order="?",
)


@lean_kernel
def summarise(arrivals: Records, cells: Records, joint_misses: Records, summaries: Records) -> None:
    """Fill in zeroed summaries: the excess of each record, and the column and kind that give its reason."""
    for column in range(len(cells)):
        for row in range(len(arrivals)):
            cell, summary = cells[column, row], summaries[row]
            if cell.excess > summary.excess:
                summary.excess, summary.column, summary.kind = cell.excess, column, cell.kind
            # Both columns of a broken pair miss alike, so what each does by itself decides which is blamed.
            blame = cell.relation_excess * (1 + cell.excess)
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
        summary.excess = max(summary.excess + 0.0, min(tuning.LEAN_WEIGHT * math.sqrt(summary.lean / math.sqrt(len(cells))), 0.7))
        if len(cells) > tuning.JOINT:
            misses = joint_misses[arrivals[row].slot]
            misses.now = summary.misses[tuning.JOINT - 1]
            excess = limits.excess(misses)
            misses.over += excess > 1
            excess = excess if excess > 1 else excess * excess
            if summary.excess < 1 and excess > summary.excess:
                summary.excess, summary.kind = excess, JOINT
            if arrivals[row].learns and misses.now > 0:
                limits.learn(misses, int(arrivals[row].learns))
                if misses.count & 15 == 0:
                    limits.set_limits(misses, JOINT, tuning.JOINT_FLOOR, 1.0, misses.mean == 0)
