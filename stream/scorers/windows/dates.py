"""Find times that lie far from all the others of their column."""

import numpy as np

from oddflow.core.arrays import Bools, Doubles, Ints
from oddflow.core.evidence import NO_TIME
from oddflow.core.jit import kernel

_DAY = 86_400e9
_LEAST_MARGIN = 365 * _DAY
_MOVED_AFTER = 64
_EARLIEST, _LATEST, _IN_A_ROW = range(3)


def first_range(times: Ints) -> Doubles:
    """Return what `far_times` keeps. The first records may hold a few wrong times themselves."""
    known = times[times != NO_TIME].astype(np.float64)
    return np.array([*(np.quantile(known, [0.02, 0.98]) if len(known) else (-np.inf, np.inf)), 0])


def expect_move(seen: Doubles) -> None:
    """Believe the next time, however far it is."""
    seen[_IN_A_ROW] = _MOVED_AFTER - 1


def far_times(times: Ints, seen: Doubles) -> Bools:
    """Return which times lie beyond the range `seen` so far by a year and by its width. The others widen it."""
    far = np.zeros(len(times), bool)
    _find_far(np.require(times, requirements=["C", "W"]), seen, far)
    return far


@kernel
def _find_far(times: Ints, seen: Doubles, far: Bools) -> None:
    earliest, latest, in_a_row = seen[_EARLIEST], seen[_LATEST], seen[_IN_A_ROW]
    for row in range(len(times)):
        if times[row] == NO_TIME:
            continue
        time, margin = float(times[row]), max(latest - earliest, _LEAST_MARGIN)
        if not earliest - margin <= time <= latest + margin:
            in_a_row += abs(time) > _DAY  # The data may move to another year, but not to the first day of 1970.
            if in_a_row < _MOVED_AFTER:
                far[row] = True
                continue
        earliest, latest, in_a_row = min(earliest, time), max(latest, time), 0.0
    seen[_EARLIEST], seen[_LATEST], seen[_IN_A_ROW] = earliest, latest, in_a_row
