"""Linear algebra for scoring. BLAS rounds a row differently by its place in the block; these kernels do not."""

from typing import Any

import numpy as np

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.core.jit import helper, lean_kernel
from oddflow.core.tape import step
from oddflow.detectors.lanes import LANES, add_product, aligned, below, choose, load, repeat, root, store, subtract


def project(matrix: Floats, rows: Floats, out: Floats | None = None) -> Floats:
    """Return `matrix @ rows`."""
    out = np.empty((len(matrix), rows.shape[1]), np.float32) if out is None else out
    step(_project, matrix, _used_columns(matrix), *with_tile(rows), out)
    return out


def nearest_distance(centres: Floats, rows: Floats) -> Floats:
    """Return each row's Euclidean distance to the nearest of the (centres, columns) centres."""
    least = np.empty(rows.shape[1], np.float32)
    step(_nearest_distance, centres, *with_tile(rows), least)
    return least


def nearest_centre(centres: Floats, rows: Floats) -> tuple[Floats, Ints]:
    """Return that distance, and to which centre it is; of equally near ones, the first."""
    least, nearest = np.empty((2, rows.shape[1]), np.float32)
    _nearest_centre(np.ascontiguousarray(centres), *with_tile(rows), least, nearest)
    return least, nearest.astype(np.int64)


def centre_squares(centres: Floats, rows: Floats) -> Floats:
    """Return the (centres, rows) squared distances."""
    squares = aligned(len(centres), rows.shape[1])
    _centre_squares(np.ascontiguousarray(centres), *with_tile(rows), squares)
    return squares


def centre_distances(centres: Floats, rows: Floats) -> Floats:
    squares = centre_squares(centres, rows)
    return np.asarray(np.sqrt(squares, out=squares))


def ellipsoid_distance(whiteners: Floats, shifts: Floats, penalties: Floats, rows: Floats) -> Floats:
    """Return the root of the least `|whitener @ row - shift|^2 + penalty` over the ellipsoids."""
    least, matrix = np.empty(rows.shape[1], np.float32), whiteners.reshape(-1, len(rows))
    step(_nearest_ellipsoid, matrix, _used_columns(matrix), shifts, penalties, *with_tile(rows), least)
    return least


def squared_distances(centres: Floats | Doubles, rows: Floats | Doubles) -> Doubles:
    """Return all (centres, rows) squared distances. For learning only: it uses BLAS."""
    squares = (centres**2).sum(1)[:, None] - 2 * centres @ rows + (rows**2).sum(0)
    return np.asarray(np.maximum(squares, 0))


def assign(centres: Floats | Doubles, rows: Floats | Doubles) -> Ints:
    """Return each row's nearest centre. For learning only: it uses BLAS."""
    nearest: Ints = ((centres**2).sum(1) - 2 * rows.T @ centres.T).argmin(1)
    return nearest


def with_tile(rows: Floats) -> tuple[Floats, Floats]:
    """The kernels copy 64 rows at a time into a tile, which stays in the nearest cache whatever the rows' stride."""
    allocate = aligned if rows.shape[1] > LANES else lambda size: np.empty(size, np.float32)
    return np.ascontiguousarray(rows), allocate(len(rows) * LANES)


def _used_columns(matrix: Floats) -> Ints:
    """Return for each axis how many of its weights are not zero, and then which. Most matrices here are half zeros."""
    used = np.empty((len(matrix), matrix.shape[1] + 1), np.int64)
    _list_used(matrix, used)
    return used


@lean_kernel
def _list_used(matrix: Floats, used: Ints) -> None:
    for axis in range(len(matrix)):
        count = 0
        for column in range(matrix.shape[1]):
            used[axis, 1 + count] = column
            count += matrix[axis, column] != 0
        used[axis, 0] = count


@helper
def fill_tile(tile: Floats, rows: Floats, start: int) -> None:
    for column in range(len(rows)):
        store(tile, column * LANES, LANES, load(rows, column * rows.shape[1] + start, rows.shape[1] - start))


@helper
def _along(matrix: Floats, used: Ints, axis: int, tile: Floats, offset: np.float32) -> Any:
    total = repeat(offset)
    for place in range(used[axis, 0]):
        column = used[axis, 1 + place]
        total = add_product(total, repeat(matrix[axis, np.uint64(column)]), load(tile, column * LANES, LANES))
    return total


@helper
def square_to(centres: Floats, centre: int, tile: Floats) -> Any:
    total = repeat(0)
    for column in range(centres.shape[1]):
        gap = subtract(load(tile, column * LANES, LANES), repeat(centres[centre, column]))
        total = add_product(total, gap, gap)
    return total


@lean_kernel
def _project(matrix: Floats, used: Ints, rows: Floats, tile: Floats, projected: Floats) -> None:
    count = rows.shape[1]
    for start in range(0, count, LANES):
        fill_tile(tile, rows, start)
        for axis in range(len(matrix)):
            store(projected, axis * count + start, count - start, _along(matrix, used, axis, tile, np.float32(0)))


@lean_kernel
def _nearest_distance(centres: Floats, rows: Floats, tile: Floats, distances: Floats) -> None:
    for start in range(0, len(distances), LANES):
        fill_tile(tile, rows, start)
        least = repeat(np.inf)
        for centre in range(len(centres)):
            square = square_to(centres, centre, tile)
            least = choose(below(square, least), square, least)
        store(distances, start, len(distances) - start, root(least))


@lean_kernel
def _nearest_centre(centres: Floats, rows: Floats, tile: Floats, distances: Floats, indices: Floats) -> None:
    for start in range(0, len(distances), LANES):
        fill_tile(tile, rows, start)
        least, nearest = repeat(np.inf), repeat(0)
        for centre in range(len(centres)):
            square = square_to(centres, centre, tile)
            nearer = below(square, least)
            least, nearest = choose(nearer, square, least), choose(nearer, repeat(centre), nearest)
        store(distances, start, len(distances) - start, root(least))
        store(indices, start, len(distances) - start, nearest)


@lean_kernel
def _centre_squares(centres: Floats, rows: Floats, tile: Floats, squares: Floats) -> None:
    count = rows.shape[1]
    for start in range(0, count, LANES):
        fill_tile(tile, rows, start)
        for centre in range(len(centres)):
            store(squares, centre * count + start, count - start, square_to(centres, centre, tile))


@lean_kernel
def _nearest_ellipsoid(
    matrix: Floats, used: Ints, shifts: Floats, penalties: Floats, rows: Floats, tile: Floats, distances: Floats
) -> None:
    axes = shifts.shape[1]
    for start in range(0, len(distances), LANES):
        fill_tile(tile, rows, start)
        least = repeat(np.inf)
        for part in range(len(shifts)):
            square = repeat(penalties[part])
            for axis in range(axes):
                along = _along(matrix, used, part * axes + axis, tile, -shifts[part, axis])
                square = add_product(square, along, along)
            least = choose(below(square, least), square, least)
        store(distances, start, len(distances) - start, root(least))
