"""Linear algebra for scoring. BLAS rounds a row differently by its place in the block; these kernels do not."""

import math

import numpy as np

from oddflow.arrays import Doubles, Floats, Ints
from oddflow.jit import helper, lean_kernel
from oddflow.tape import step

# This many rows of every column stay in the processor's nearest cache.
_TILE = 512
_ZERO, _INFINITY = np.float32(0), np.float32(np.inf)


def project(matrix: Floats, rows: Floats, out: Floats | None = None) -> Floats:
    """Return `matrix @ rows`."""
    out = np.empty((len(matrix), rows.shape[1]), np.float32) if out is None else out
    step(_project, matrix, rows, out)
    return out


def nearest_distance(centres: Floats, rows: Floats) -> Floats:
    """Return each row's Euclidean distance to the nearest of the (centres, columns) centres."""
    least = np.empty(rows.shape[1], np.float32)
    step(_nearest_centre, centres, rows, least, np.empty(_TILE, np.float32))
    return least


def centre_distances(centres: Floats, rows: Floats) -> Floats:
    """Return the (centres, rows) Euclidean distances."""
    return np.array([nearest_distance(centre[None], rows) for centre in centres])


def ellipsoid_distance(whiteners: Floats, shifts: Floats, penalties: Floats, rows: Floats) -> Floats:
    """Return the root of the least `|whitener @ row - shift|^2 + penalty` over the ellipsoids."""
    least = np.empty(rows.shape[1], np.float32)
    step(_nearest_ellipsoid, whiteners, shifts, penalties, rows, least, *np.empty((2, _TILE), np.float32))
    return least


def squared_distances(centres: Floats | Doubles, rows: Floats | Doubles) -> Doubles:
    """Return all (centres, rows) squared distances. For learning only: it uses BLAS."""
    squares: Doubles = (centres**2).sum(1)[:, None] - 2 * centres @ rows + (rows**2).sum(0)
    return np.maximum(squares, 0)


def assign(centres: Floats | Doubles, rows: Floats | Doubles) -> Ints:
    """Return each row's nearest centre. For learning only: it uses BLAS."""
    nearest: Ints = ((centres**2).sum(1) - 2 * rows.T @ centres.T).argmin(1)
    return nearest


@helper
def _fill(values: Floats, value: np.float32) -> None:
    for row in range(len(values)):
        values[row] = value


@helper
def _take_roots(values: Floats) -> None:
    for row in range(len(values)):
        values[row] = math.sqrt(values[row])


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


@lean_kernel
def _project(matrix: Floats, rows: Floats, projected: Floats) -> None:
    for start in range(0, rows.shape[1], _TILE):
        for axis in range(len(matrix)):
            tile = projected[axis][start : start + _TILE]
            _fill(tile, _ZERO)
            _add_product(matrix[axis], rows, start, tile)


@lean_kernel
def _nearest_centre(centres: Floats, rows: Floats, least: Floats, total: Floats) -> None:
    for start in range(0, rows.shape[1], _TILE):
        tile = least[start : start + _TILE]
        _fill(tile, _INFINITY)
        for centre in range(len(centres)):
            _fill(total[: len(tile)], _ZERO)
            for column in range(len(rows)):
                values, middle = rows[column][start:], centres[centre, column]
                for row in range(len(tile)):
                    total[row] += (values[row] - middle) * (values[row] - middle)
            _keep_least(total, tile)
        _take_roots(tile)


@lean_kernel
def _nearest_ellipsoid(
    whiteners: Floats, shifts: Floats, penalties: Floats, rows: Floats, least: Floats, total: Floats, scratch: Floats
) -> None:
    for start in range(0, rows.shape[1], _TILE):
        tile = least[start : start + _TILE]
        _fill(tile, _INFINITY)
        along = scratch[: len(tile)]
        for part in range(len(whiteners)):
            _fill(total[: len(tile)], penalties[part])
            for axis in range(shifts.shape[1]):
                _fill(along, -shifts[part, axis])
                _add_product(whiteners[part, axis], rows, start, along)
                for row in range(len(tile)):
                    total[row] += along[row] * along[row]
            _keep_least(total, tile)
        _take_roots(tile)
