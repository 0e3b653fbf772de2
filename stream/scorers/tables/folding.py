"""Add many columns up into a few, with random signs. That keeps distances, and the cost linear in the width."""

import math

import numpy as np

from oddflow.core.arrays import Floats, Ints
from oddflow.core.jit import kernel

_FOLDED_COLUMNS = 64


def folding_of(columns: int, seed: int) -> Ints | None:
    """Return for each column the sum that it goes to, and its sign; None if there are few enough."""
    if columns <= _FOLDED_COLUMNS:
        return None
    random = np.random.default_rng(seed)
    signs = random.choice([-1, 1], columns)
    return np.column_stack([random.permutation(columns) % _FOLDED_COLUMNS, signs])


def fold(folding: Ints, rows: Floats) -> Floats:
    _fold(folding, rows, sums := np.zeros((folding[:, 0].max() + 1, rows.shape[1]), np.float32))
    return sums


@kernel
def _fold(folding: Ints, rows: Floats, sums: Floats) -> None:
    for column in range(len(rows)):
        target, weight = folding[column, 0], np.float32(folding[column, 1] * math.sqrt(len(sums) / len(rows)))
        for row in range(rows.shape[1]):
            sums[target, row] += weight * rows[column, row]
