"""Linear algebra for scoring. BLAS rounds a row differently by its place in the block; these kernels do not."""

import numpy as np

from oddflow.arrays import Doubles, Floats, Ints
from oddflow.jit import helper, kernel

# This many rows of every column stay in the processor's nearest cache.
_TILE = 512


def project(matrix: Floats, rows: Floats) -> Floats:
    """Return `matrix @ rows`."""
    projected = np.zeros((len(matrix), rows.shape[1]), np.float32)
    _project(matrix, rows, projected)
    return projected


def nearest_distance(centres: Floats, rows: Floats) -> Floats:
    """Return each row's Euclidean distance to the nearest of the (centres, columns) centres."""
    least = np.full(rows.shape[1], np.inf, np.float32)
    _nearest_centre(centres, rows, least, np.empty(_TILE, np.float32))
    return np.sqrt(least)


def ellipsoid_distance(whiteners: Floats, shifts: Floats, penalties: Floats, rows: Floats) -> Floats:
    """Return the root of the least `|whitener @ row - shift|^2 + penalty` over the ellipsoids."""
    least = np.full(rows.shape[1], np.inf, np.float32)
    scratch = np.empty((2, _TILE), np.float32)
    _nearest_ellipsoid(whiteners, shifts, penalties, rows, least, scratch[0], scratch[1])
    return np.sqrt(least)


def squared_distances(centres: Floats | Doubles, rows: Floats | Doubles) -> Doubles:
    """Return all (centres, rows) squared distances. For learning only: it uses BLAS."""
    squares: Doubles = (centres**2).sum(1)[:, None] - 2 * centres @ rows + (rows**2).sum(0)
    return np.maximum(squares, 0)


def assign(centres: Floats | Doubles, rows: Floats | Doubles) -> Ints:
    """Return each row's nearest centre. For learning only: it uses BLAS."""
    nearest: Ints = ((centres**2).sum(1) - 2 * rows.T @ centres.T).argmin(1)
    return nearest


@helper
def _add_product(weights: Floats, rows: Floats, start: int, total: Floats) -> None:
    for column in range(len(weights)):
        weight = weights[column]
        if weight != 0:  # Whiteners are triangular and foldings sparse.
            values = rows[column][start:]
            for row in range(len(total)):
                total[row] += weight * values[row]


@helper
def _keep_least(candidates: Floats, least: Floats) -> None:
    for row in range(len(least)):
        least[row] = candidates[row] if candidates[row] < least[row] else least[row]


@kernel
def _project(matrix: Floats, rows: Floats, projected: Floats) -> None:
    for start in range(0, rows.shape[1], _TILE):
        for axis in range(len(matrix)):
            _add_product(matrix[axis], rows, start, projected[axis][start : start + _TILE])


@kernel
def _nearest_centre(centres: Floats, rows: Floats, least: Floats, total: Floats) -> None:
    for start in range(0, rows.shape[1], _TILE):
        tile = least[start : start + _TILE]
        for centre in range(len(centres)):
            for row in range(len(tile)):
                total[row] = 0
            for column in range(len(rows)):
                values, middle = rows[column][start:], centres[centre, column]
                for row in range(len(tile)):
                    total[row] += (values[row] - middle) * (values[row] - middle)
            _keep_least(total, tile)


@kernel
def _nearest_ellipsoid(
    whiteners: Floats, shifts: Floats, penalties: Floats, rows: Floats, least: Floats, total: Floats, scratch: Floats
) -> None:
    for start in range(0, rows.shape[1], _TILE):
        tile = least[start : start + _TILE]
        along = scratch[: len(tile)]
        for part in range(len(whiteners)):
            for row in range(len(tile)):
                total[row] = penalties[part]
            for axis in range(shifts.shape[1]):
                shift = shifts[part, axis]
                for row in range(len(tile)):
                    along[row] = -shift
                _add_product(whiteners[part, axis], rows, start, along)
                for row in range(len(tile)):
                    total[row] += along[row] * along[row]
            _keep_least(total, tile)
