"""Settle on one rarity for each cell, and on the view that explains it best."""

from oddflow.arrays import Doubles
from oddflow.jit import kernel
from oddflow.series.cells import View
from oddflow.series.memory import Records

# Of the views that would each flag a reading, the first of these tells the user most.
_TELLING_ORDER = tuple(
    int(View[name])
    for name in (
        *("STUCK", "SHIFT", "DAY_SHIFT", "VALUE", "STEP", "RELATION_SHIFT", "RELATION"),
        *("VARIANCE", "HOUR", "LEVEL", "WEEK", "SHAPE"),
    )
)
_UNDIRECTED = 1 << View.STUCK | 1 << View.VARIANCE | 1 << View.SHAPE
_FLAGGED = 4.0


@kernel
def settle(cells: Records, views: int, least_changes: Doubles, verdicts: Records) -> None:
    """Heed the `views` whose bits are set. `least_changes` is (columns, 2): the least fall and rise that matter."""
    width = len(least_changes)
    for first in range(0, len(cells), width):
        for column in range(width):
            cell, verdict = cells[first + column], verdicts[first + column]
            least_fall, least_rise = least_changes[column, 0], least_changes[column, 1]
            best, telling = 0.0, 0
            for view in _TELLING_ORDER:
                rarity = cell.rarity[view]
                if rarity <= best or not views >> view & 1:
                    continue
                change = cell.signal[view] - (cell.usual[view, 0] + cell.usual[view, 1]) / 2
                if view == View.SHAPE.value and change < 0:
                    continue
                if (least_fall or least_rise) and view != View.STUCK.value:
                    if view == View.VARIANCE.value:
                        change = cell.signal[view] ** 2 - cell.usual[view, 0] ** 2
                    if _UNDIRECTED >> view & 1:  # These cannot tell a rise from a fall.
                        if abs(change) < max(least_fall, least_rise):
                            continue
                    elif -least_fall < change < least_rise:
                        continue
                best, telling = rarity, view if best < _FLAGGED else telling
            verdict.rarity, verdict.view, verdict.signal = best, telling, cell.signal[telling]
            verdict.usual[0], verdict.usual[1] = cell.usual[telling, 0], cell.usual[telling, 1]
            verdict.partner, verdict.is_total, verdict.routine = cell.partner, cell.is_total, cell.routine
