"""k-means on our own kernels. Importing scikit-learn would take longer than clustering most files."""

import numpy as np

from oddflow.core.arrays import Doubles, Floats
from oddflow.detectors.distances import centre_distances, nearest_centre

_MOST_STEPS = 300
# A run ends when a step takes less than this share off the inertia.
_TOLERANCE = 1e-5


def kmeans(rows: Floats, weights: Doubles, count: int, starts: int, random: np.random.Generator) -> Doubles:
    """Return the (clusters, columns) centres with the least weighted inertia of several runs."""
    weighted = np.vstack([rows * weights, weights])
    runs = [_settled(_seeds(rows, weights, count, random), rows, weighted) for _ in range(starts)]
    return min(runs, key=lambda run: run[0])[1]


def _seeds(rows: Floats, weights: Doubles, count: int, random: np.random.Generator) -> Doubles:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007): each seed is the best of a few draws."""
    chosen: list[int] = []
    squares = np.full(len(weights), np.inf)
    for _ in range(count):
        odds = np.cumsum(weights * squares if chosen else weights)
        draws = np.asarray(odds.searchsorted(random.random(2 + int(np.log(count)) if chosen else 1) * odds[-1]))
        trials = np.minimum(squares, np.square(centre_distances(rows.T[draws], rows), dtype=np.float64))
        best = (trials @ weights).argmin()
        chosen.append(draws[best])
        squares = trials[best]
    return rows.T[chosen].astype(np.float64)


def _settled(centres: Doubles, rows: Floats, weighted: Doubles) -> tuple[float, Doubles]:
    inertia, totals = np.inf, np.zeros((len(weighted), len(centres) + 1))
    members = np.full(rows.shape[1], len(centres))
    for _ in range(_MOST_STEPS):
        distances, nearest = nearest_centre(centres.astype(np.float32), rows)
        before, inertia = inertia, float(np.square(distances, dtype=np.float64) @ weighted[-1])
        # After the first steps few rows move, so the totals are corrected and not summed anew.
        moved = np.flatnonzero(nearest != members)
        joined, left, members = nearest[moved], members[moved], nearest
        for total, values in zip(totals, weighted.take(moved, axis=1), strict=True):
            total += np.bincount(joined, values, len(total)) - np.bincount(left, values, len(total))
        sums, sizes = totals[:-1, :-1].T, totals[-1, :-1, None]
        np.divide(sums, sizes, out=centres, where=sizes > weighted[-1].min() / 2)
        if before - inertia <= _TOLERANCE * inertia:
            break
    return inertia, centres
