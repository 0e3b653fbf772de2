"""Linear algebra for scoring. BLAS rounds a row differently by its place in the block; these kernels do not."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.core.jit import helper, kernel
from oddflow.detectors.simd import LANES, add_product, aligned, below, choose, load, repeat, root, store, subtract

# What follows from a row of the matrix. A part is a point, or a run of axes that ends with the last of them.
_AXIS, _LAST_AXIS, _POINT, _PROJECTION = range(4)
_KIND, _FIRST_COLUMN, _END_COLUMN, _LINE = range(4)


class Distances(NamedTuple):
    """Each line of scores is the distance to the nearest of some points or ellipsoids, or a projection on one axis."""

    matrix: Floats
    """(axes or points, columns)"""
    offsets: Floats
    """(the same, 2) What is added along the axis, and to the square of its part."""
    layout: Ints
    """(the same, 4) The kind, the stretch of columns that are not zero, and the line."""

    @classmethod
    def to_points(cls, points: Floats) -> Self:
        return cls._of(points, _POINT)

    @classmethod
    def to_ellipsoids(cls, whiteners: Floats, shifts: Floats, penalties: Floats) -> Self:
        """The distance is the root of the least `|whitener @ row - shift|^2 + penalty`."""
        axes, form = whiteners.shape[1], cls._of(whiteners.reshape(-1, whiteners.shape[2]), _AXIS)
        form.layout[axes - 1 :: axes, _KIND] = _LAST_AXIS
        form.offsets[:, 0], form.offsets[:, 1] = -shifts.ravel(), penalties.repeat(axes)
        return form

    @classmethod
    def along(cls, axes: Floats) -> Self:
        """The lines are `axes @ rows`."""
        form = cls._of(axes, _PROJECTION)
        form.layout[:, _LINE] = range(len(axes))
        return form

    @classmethod
    def joined(cls, by_first_line: Mapping[int, Self]) -> Self:
        moved = [form._replace(layout=form.layout + np.array([0, 0, 0, line])) for line, form in by_first_line.items()]
        return cls._make(map(np.concatenate, zip(*moved, strict=True)))

    def score_into(self, rows: Floats, lines: Floats) -> None:
        _measure(self, *with_tile(rows), lines)

    def score(self, rows: Floats) -> Floats:
        """Return the only line."""
        self.score_into(rows, lines := np.empty((1, rows.shape[1]), np.float32))
        return lines.ravel()

    @classmethod
    def _of(cls, matrix: Floats, kind: int) -> Self:
        layout, used = np.zeros((len(matrix), 4), np.int64), matrix != 0
        layout[:, _KIND], layout[:, _FIRST_COLUMN] = kind, used.argmax(1)
        layout[:, _END_COLUMN] = matrix.shape[1] - used[:, ::-1].argmax(1)
        return cls(np.array(matrix, np.float32, order="C"), np.zeros((len(matrix), 2), np.float32), layout)


def nearest_distance(centres: Floats, rows: Floats) -> Floats:
    """Return each row's Euclidean distance to the nearest of the (centres, columns) centres."""
    return Distances.to_points(centres).score(rows)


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
    size = len(rows) * LANES
    return np.ascontiguousarray(rows), aligned(size) if rows.shape[1] > LANES else np.empty(size, np.float32)


@helper
def fill_tile(tile: Floats, rows: Floats, start: int) -> None:
    for column in range(len(rows)):
        store(tile, column * LANES, LANES, load(rows, column * rows.shape[1] + start, rows.shape[1] - start))


@helper
def square_to(centres: Floats, centre: int, tile: Floats) -> Any:
    total = repeat(0)
    for column in range(centres.shape[1]):
        gap = subtract(load(tile, column * LANES, LANES), repeat(centres[centre, column]))
        total = add_product(total, gap, gap)
    return total


@kernel
def _measure(form: Distances, rows: Floats, tile: Floats, lines: Floats) -> None:
    matrix, offsets, layout = form
    count = rows.shape[1]
    for start in range(0, count, LANES):
        fill_tile(tile, rows, start)
        least, square, kind = repeat(np.inf), repeat(0), _POINT
        for axis in range(len(matrix)):
            if kind != _AXIS:
                square = repeat(offsets[axis, 1])
            kind, line = layout[axis, _KIND], layout[axis, _LINE]
            if kind == _POINT:
                square = square_to(matrix, axis, tile)
            else:
                along = repeat(offsets[axis, 0])
                for column in range(layout[axis, _FIRST_COLUMN], layout[axis, _END_COLUMN]):
                    weight = repeat(matrix[axis, np.uint64(column)])
                    along = add_product(along, weight, load(tile, column * LANES, LANES))
                square = along if kind == _PROJECTION else add_product(square, along, along)
            if kind != _AXIS:
                least = choose(below(square, least), square, least)
                if axis + 1 == len(matrix) or layout[axis + 1, _LINE] != line:
                    store(lines, line * count + start, count - start, square if kind == _PROJECTION else root(least))
                    least = repeat(np.inf)


@kernel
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


@kernel
def _centre_squares(centres: Floats, rows: Floats, tile: Floats, squares: Floats) -> None:
    count = rows.shape[1]
    for start in range(0, count, LANES):
        fill_tile(tile, rows, start)
        for centre in range(len(centres)):
            store(squares, centre * count + start, count - start, square_to(centres, centre, tile))
