"""The running median of each column. Taking it out lets the model follow drift and accept a shift without a refit."""

import copy
import math
from typing import Self

import numpy as np

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.core.jit import kernel
from oddflow.state.stateful import Stateful

CELL_ROWS = 256

# A level moves once this share of the values has been on one side of it for this many cells in a row. A burst of
# faults is shorter, and by chance it never happens, so steady data keeps its level and its exact relations.
_LOPSIDED = 0.68
_CELLS_TO_MOVE = 3
# After a jump, this many values in a row near the earlier level bring that level back.
_ROWS_TO_RETURN = 8
_EDGE = 2  # In percent. Fewer values than this may be faults.
_LARGEST = 1e30

_LEVEL, _EARLIER, _UNIT = range(3)
_STREAK, _NEAR_EARLIER = range(2)


class Levels(Stateful):
    saved = ("levels", "runs", "cell", "filled", "pinned", "edges", "flags")

    def __init__(self, columns: int) -> None:
        self.levels = np.full((columns, 3), [0, np.nan, 1.0])
        self.runs = np.zeros((columns, 2), np.int64)
        self.cell = np.zeros((columns, CELL_ROWS))
        self.filled, self.pinned = 0, True
        self.edges = np.full((columns, 2), np.nan)
        """How far below and above its level a column's values end. In halves, which cannot overflow."""
        self.flags = np.zeros(columns, bool)
        """Columns of two values. Which is the commoner says nothing of a level, so theirs stays."""

    def start(self, values: Doubles, *, scaling: bool) -> None:
        """Start from (columns, rows) values, with NaN for a missing one. Without scaling, they pass unchanged."""
        if scaling:
            ordered = np.sort(values, axis=1)
            least, low, median, high, most = _percentiles(ordered, [_EDGE, 25, 50, 75, 100 - _EDGE])
            self.edges = np.column_stack([least / 2 - median / 2, most / 2 - median / 2])
            self.flags = np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1) == 1
            unit = np.where(high > low, high / 2 - low / 2, np.abs(median))
            self.levels[:, _LEVEL], self.levels[:, _UNIT], self.pinned = median, np.where(unit > 0, unit, 1), False

    @property
    def now(self) -> Doubles:
        return self.levels[:, _LEVEL]

    @property
    def units(self) -> Doubles:
        """What 1 in each column's deviations stands for. It brings any magnitude into the range of float32."""
        return self.levels[:, _UNIT]

    def held_still(self) -> Self:
        """Return a copy in which each level stays where it is now."""
        still = copy.copy(self)
        still.levels, still.cell, still.pinned = self.levels.copy(), np.zeros_like(self.cell), True
        still.levels[:, _EARLIER] = np.nan
        return still

    def deviations(self, values: Doubles, levels: Doubles) -> Floats:
        """Return what `follow` would, for values that have no say in their levels."""
        with np.errstate(over="ignore"):
            return np.clip((values - levels) / self.units[:, None], -_LARGEST, _LARGEST).astype(np.float32)

    def follow(self, values: Doubles, rows: slice = slice(None)) -> tuple[Floats, Doubles]:
        """Return the deviation of each value in some rows from its column's level, in `units`, and that level.

        Mostly no level moves, and one row of levels stands for all.
        """
        values, (first, stop, _), done = np.ascontiguousarray(values), rows.indices(values.shape[1]), 0
        deviations, levels = np.empty((len(values), stop - first), np.float32), self.levels[:, :1].copy()
        while done < stop - first:
            place = first, done, self.filled, self.pinned
            end = _follow(values, place, (self.levels, self.runs, self.cell), deviations, levels)
            if end > done and not self.pinned:
                self.filled = (self.filled + end - done) % CELL_ROWS
                if not self.filled:
                    self._move(np.flatnonzero(np.abs(self.runs[:, _STREAK]) >= _CELLS_TO_MOVE))
            if (done := end) < stop - first and levels.shape[1] == 1:
                levels = levels.repeat(stop - first, axis=1)
        return deviations, levels

    def _move(self, columns: Ints) -> None:
        self.runs[self.flags, _STREAK] = 0
        if len(columns := columns[~self.flags[columns]]):
            halves, before = np.sort(self.cell[columns], axis=1) / 2, self.levels[columns, _LEVEL] / 2
            least, low, median, high, most = _percentiles(halves, [_EDGE, 10, 50, 90, 100 - _EDGE])
            # Only a jump leaves a level to return to; drift just passes through.
            is_jump = np.abs(median / 2 - before / 2) > 1.5 * (high / 2 - low / 2)
            # A drift goes no further than the edge behind it has. Amounts that grow still begin at 0.
            below, above = self.edges[columns].T
            drifted = np.fmax(np.fmin(median, np.maximum(least - below, before)), np.minimum(most - above, before))
            self.levels[columns, _LEVEL] = 2 * np.where(is_jump | np.isnan(below), median, drifted)
            self.levels[columns, _EARLIER] = np.where(is_jump, 2 * before, np.nan)
            self.edges[columns[is_jump]] = np.column_stack([least - median, most - median])[is_jump]
            self.runs[columns[is_jump], _STREAK] = 0


def _percentiles(ordered: Doubles, percents: list[int]) -> Doubles:
    """Return (percents, columns) values of sorted columns, in which NaN comes last."""
    present = np.count_nonzero(ordered == ordered, axis=1, keepdims=True)
    return np.take_along_axis(ordered, present * percents // 100, axis=1).T


@kernel
def _follow(
    values: Doubles,
    place: tuple[int, int, int, bool],
    kept: tuple[Doubles, Ints, Doubles],
    deviations: Floats,
    levels: Doubles,
) -> int:
    """Go on from a row and a place in the cell, until a level must move or `deviations` is full. Return that row."""
    (first, start, filled, pinned), (state, runs, cells), must_move = place, kept, False
    for column in range(len(values) if levels.shape[1] < deviations.shape[1] else 0):
        must_move |= math.isnan(state[column, _LEVEL]) or not math.isnan(state[column, _EARLIER])
    while start < deviations.shape[1] and not must_move:
        count = min(CELL_ROWS - filled, deviations.shape[1] - start)
        for column in range(len(values)):
            level, earlier, per_unit = state[column, _LEVEL], state[column, _EARLIER], 1 / state[column, _UNIT]
            is_steady = level == level and earlier != earlier
            for step in range(count if is_steady else 0):
                # An index that cannot be negative lets the loop run on vectors.
                cells[column, np.uint64(filled + step)] = value = values[column, np.uint64(first + start + step)]
                deviations[column, np.uint64(start + step)] = max(min((value - level) * per_unit, _LARGEST), -_LARGEST)
            for step in range(count if is_steady and levels.shape[1] > 1 else 0):
                levels[column, np.uint64(start + step)] = level
            for step in range(0 if is_steady else count):
                cells[column, filled + step] = value = values[column, first + start + step]
                level = level if level == level or pinned else value
                if value == value:
                    is_near = abs(value - earlier) < abs(value - level)
                    runs[column, _NEAR_EARLIER] = (runs[column, _NEAR_EARLIER] + 1) * is_near
                if runs[column, _NEAR_EARLIER] == _ROWS_TO_RETURN:
                    level, earlier, runs[column, _NEAR_EARLIER] = earlier, level, 0
                levels[column, start + step] = level
                deviations[column, start + step] = max(min((value - level) * per_unit, _LARGEST), -_LARGEST)
            state[column, _LEVEL], state[column, _EARLIER] = level, earlier
            if filled + count == CELL_ROWS and not pinned:
                below = above = present = 0
                for step in range(CELL_ROWS):
                    value = cells[column, step]
                    below, above, present = below + (value < level), above + (value > level), present + (value == value)
                lopsided, streak = _LOPSIDED * present + 4, runs[column, _STREAK]
                side = 1 if above > lopsided else -1 if below > lopsided else 0
                runs[column, _STREAK] = streak = streak + side if side * streak > 0 else side
                must_move |= abs(streak) >= _CELLS_TO_MOVE
        start, filled = start + count, 0
    return start
