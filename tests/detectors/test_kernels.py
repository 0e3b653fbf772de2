"""The kernels against a few lines of numpy, at sizes around their 64 lanes."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from oddflow.detectors import distances
from oddflow.detectors.forest import Forest, Splits
from oddflow.detectors.neighbours import nearest

sizes = pytest.mark.parametrize(("columns", "count"), [(1, 1), (3, 0), (2, 63), (7, 64), (5, 65), (130, 200)])


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@sizes
def test_projection_writes_its_own_rows_only(columns, count):
    matrix, rows, out = np.maximum(normal(4, columns), 0), normal(columns, count), np.full((6, count), 7, np.float32)
    distances.Distances.joined({1: distances.Distances.along(matrix)}).score_into(rows, out)
    np.testing.assert_allclose(out[1:5], matrix @ rows, atol=1e-4)
    assert (out[[0, 5]] == 7).all()


@sizes
@pytest.mark.parametrize("order", "CF")
def test_distances_to_centres(columns, count, order):
    centres, rows = normal(9, columns), np.asarray(normal(columns, count), order=order)
    expected = cdist(centres, rows.T)
    np.testing.assert_allclose(distances.centre_distances(centres, rows), expected, rtol=1e-5)
    np.testing.assert_allclose(distances.nearest_distance(centres, rows), expected.min(0), rtol=1e-5)
    np.testing.assert_array_equal(distances.nearest_centre(centres, rows)[1], expected.argmin(0))


@sizes
def test_distance_to_ellipsoids(columns, count):
    whiteners, shifts, rows = np.tril(normal(3, columns, columns)), normal(3, columns), normal(columns, count)
    penalties = np.abs(normal(3))
    squares = np.square(whiteners @ rows - shifts[:, :, None]).sum(1) + penalties[:, None]
    found = distances.Distances.to_ellipsoids(whiteners, shifts, penalties).score(rows)
    np.testing.assert_allclose(found, np.sqrt(squares.min(0)), rtol=1e-4)


@sizes
@pytest.mark.parametrize("depth", [1, 4, 7])
def test_tree_walk(columns, count, depth):
    forest, sample, rows = Forest(5, depth), normal(columns, 90).round(1), normal(columns, count)
    forest.grow(sample, np.tile(np.arange(90), (5, 1)), [2] * depth, np.random.default_rng(0))
    values = normal(*forest.columns.shape).round().astype(np.float64)
    forest.set_values(values)
    trees, nodes = np.arange(5)[:, None], np.ones((5, count), np.int64)
    for _ in range(depth):
        nodes = 2 * nodes + (rows[forest.columns[trees, nodes], np.arange(count)] > forest.thresholds[trees, nodes])
    forms, lines = {0: forest.form(isolating=True), 1: forest.form()}, np.empty((2, count), np.float32)
    Splits.joined(forms).score_into(rows, lines)
    means = values[trees, nodes].mean(0)
    np.testing.assert_allclose(lines, [2**-means, means], atol=1e-5)


@pytest.mark.parametrize("known", [2, 63, 65, 700])
@pytest.mark.parametrize("wanted", [1, 20, 256])
@pytest.mark.parametrize("lattice", [False, True])
def test_nearest_neighbours_with_ties_going_to_the_earlier(known, wanted, lattice):
    reference, rows = (values.round() if lattice else values for values in (normal(3, known), normal(3, 50)))
    expected = cdist(rows.T, reference.T)
    found, indices = nearest(reference, rows, wanted, others=False)
    np.testing.assert_allclose(found, np.sort(expected)[:, :wanted], rtol=1e-5)
    if lattice:
        np.testing.assert_array_equal(indices, np.argsort(expected, kind="stable")[:, :wanted])
    own = np.sort(cdist(reference.T, reference.T))[:, 1 : wanted + 1]
    np.testing.assert_allclose(nearest(reference, reference, wanted)[0], own, rtol=1e-5)
