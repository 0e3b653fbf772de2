"""The running median of each column. Taking it out lets the model follow drift and accept a shift without a refit."""

import copy
from typing import Self

import numpy as np

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.core.jit import helper, lean_kernel
from oddflow.core.tape import step
from oddflow.state.stateful import Stateful

CELL_ROWS = 256

# A level moves once this share of the values has been on one side of it for this many cells in a row. A burst of
# faults is shorter, and by chance it never happens, so steady data keeps its level and its exact relations.
_LOPSIDED = 0.68
_CELLS_TO_MOVE = 3
# After a jump, this many values in a row near the earlier level bring that level back.
_ROWS_TO_RETURN = 8
_LARGEST = 1e30

_LEVEL, _EARLIER, _UNIT = range(3)
_STREAK, _NEAR_EARLIER = range(2)


class Levels(Stateful):
    saved = ("levels", "runs", "cell", "filled", "pinned")

    def __init__(self, columns: int) -> None:
        self.levels = np.full((columns, 3), [0, np.nan, 1.0])
        self.runs = np.zeros((columns, 2), np.int64)
        self.cell = np.zeros((columns, CELL_ROWS))
        self.filled, self.pinned = 0, True

    def start(self, values: Doubles, *, scaling: bool) -> None:
        """Start from (columns, rows) values, with NaN for a missing one. Without scaling, they pass unchanged."""
        if scaling:
            present = (values == values).sum(1, keepdims=True)
            low, median, high = np.take_along_axis(np.sort(values, axis=1), present * [1, 2, 3] // 4, axis=1).T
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

    def follow(self, values: Doubles) -> tuple[Floats, Doubles]:
        """Return the deviation of each value from its column's level, in `units`, and that level."""
        deviations, levels = np.empty(values.shape, np.float32), np.empty(values.shape)
        state = self.levels, self.runs, self.cell, self.filled, self.pinned
        step(_follow, np.require(values, np.float64, ["C", "W"]), *state, deviations, levels)
        self.filled = 0 if self.pinned else (self.filled + values.shape[1]) % CELL_ROWS
        return deviations, levels


@helper
def _select(values: Doubles, count: int, rank: int) -> float:
    """Return the value of this rank among the first `count`, which are reordered."""
    left, right = 0, count - 1
    while left < right:
        pivot, low, high = values[rank], left, right
        while low <= high:
            while values[low] < pivot:
                low += 1
            while values[high] > pivot:
                high -= 1
            if low <= high:
                values[low], values[high] = values[high], values[low]
                low, high = low + 1, high - 1
        left, right = low if high < rank else left, high if rank < low else right
    return float(values[rank])


@helper
def _close_cell(cell: Doubles, state: Doubles, runs: Ints) -> None:
    level, below, above, present = state[_LEVEL], 0, 0, 0
    for row in range(CELL_ROWS):
        below += cell[row] < level
        above += cell[row] > level
        present += cell[row] == cell[row]
    lopsided = _LOPSIDED * present + 4
    side = 1 if above > lopsided else -1 if below > lopsided else 0
    runs[_STREAK] = runs[_STREAK] + side if side * runs[_STREAK] > 0 else side
    if abs(runs[_STREAK]) >= _CELLS_TO_MOVE:
        present = 0
        for row in range(CELL_ROWS):
            cell[present] = cell[row]
            present += cell[row] == cell[row]
        state[_LEVEL] = _select(cell, present, present // 2)
        spread = _select(cell, present, present * 9 // 10) - _select(cell, present, present // 10)
        # Only a jump leaves a level to return to; drift just passes through.
        state[_EARLIER] = level if abs(state[_LEVEL] - level) > 1.5 * spread else np.nan
        runs[_STREAK] = 0 if state[_EARLIER] == level else runs[_STREAK]


@helper
def _follow_column(
    values: Doubles,
    state: Doubles,
    runs: Ints,
    cell: Doubles,
    filled: int,
    pinned: bool,
    deviations: Floats,
    levels: Doubles,
) -> None:
    start = 0
    while start < len(values):
        part = values[start : start + CELL_ROWS - filled]
        part_levels, part_deviations, part_cell = levels[start:], deviations[start:], cell[filled:]
        level, earlier, per_unit = state[_LEVEL], state[_EARLIER], 1 / state[_UNIT]
        if level == level and earlier != earlier:
            for row in range(len(part)):
                part_levels[row] = level
        else:
            for row in range(len(part)):
                level = level if level == level or pinned else part[row]
                if abs(part[row] - earlier) < abs(part[row] - level):
                    runs[_NEAR_EARLIER] += 1
                elif part[row] == part[row]:
                    runs[_NEAR_EARLIER] = 0
                if runs[_NEAR_EARLIER] == _ROWS_TO_RETURN:
                    level, earlier, runs[_NEAR_EARLIER] = earlier, level, 0
                part_levels[row] = level
            state[_LEVEL], state[_EARLIER] = level, earlier
        for row in range(len(part)):
            deviation = (part[row] - part_levels[row]) * per_unit
            part_deviations[row] = (
                _LARGEST if deviation > _LARGEST else -_LARGEST if deviation < -_LARGEST else deviation
            )
            part_cell[row] = part[row]
        start, filled = start + len(part), (filled + len(part)) % CELL_ROWS
        if filled == 0 and not pinned:
            _close_cell(cell, state, runs)


@lean_kernel
def _follow(
    values: Doubles,
    state: Doubles,
    runs: Ints,
    cells: Doubles,
    filled: int,
    pinned: bool,
    deviations: Floats,
    levels: Doubles,
) -> None:
    for column in range(len(values)):
        _follow_column(
            values[column],
            state[column],
            runs[column],
            cells[column],
            filled,
            pinned,
            deviations[column],
            levels[column],
        )
