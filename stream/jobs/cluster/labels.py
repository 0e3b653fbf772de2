"""Spread the labels that a person gave to a few records, and find the records whose label is least certain."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from oddflow.connectors.storage.locations import Location
from oddflow.core.arrays import Floats, Ints
from oddflow.core.errors import OddflowError
from oddflow.detectors.distances import centre_distances
from oddflow.features.cells import to_numbers
from oddflow.features.roles import listed
from oddflow.jobs.cluster.clustering import NO_VALUES, Clustering, Placed
from oddflow.jobs.cluster.label_files import Labelled

_DISTANCES_AT_ONCE = 1 << 22
# A record that has been through a text file and back is itself within this share of the data's extent.
_ROUNDING = 1e-5


class Spreading:
    """In each cluster, the `share` of the records nearest the centre take the label of its nearest labelled record."""

    def __init__(self, clustering: Clustering, given: Sequence[Labelled], sample: pa.Table, share: float) -> None:
        known = [_placed_labels(clustering, part.records, part.file) for part in given]
        encoded = pa.concat_arrays([part.labels for part in given]).dictionary_encode()
        self._names, self._classes = encoded.dictionary, np.asarray(encoded.indices)
        self._points = np.hstack([part.rows for part in known]).T.copy()
        self._clusters = np.concatenate([part.members for part in known])
        self.unlabelled_clusters = np.setdiff1d(np.arange(len(clustering.centres)), self._clusters)
        self._rounding = _ROUNDING * float(np.abs(clustering.rows).max())
        placed = clustering.place(sample)
        self._reaches = np.full(len(clustering.centres), np.inf)
        for cluster in range(len(self._reaches)):
            if share < 1 and len(own := placed.own_distances[placed.members == cluster]):
                self._reaches[cluster] = np.quantile(own, share, method="inverted_cdf")

    def labels(self, placed: Placed) -> tuple[pa.Array, Floats]:
        """Return each record's label or null, and its certainty, which is NaN if it needs no asking."""
        step = max(1, _DISTANCES_AT_ONCE // len(self._points))
        parts = [
            self._judge(placed.rows[:, start : start + step].copy(), placed.members[start : start + step])
            for start in range(0, max(len(placed.members), 1), step)
        ]
        classes, certainty = (np.concatenate(part) for part in zip(*parts, strict=True))
        is_near = placed.own_distances <= self._reaches[np.maximum(placed.members, 0)]
        has_label = (classes >= 0) & (placed.members != NO_VALUES) & (np.isnan(certainty) | is_near)
        return self._names.take(pa.array(classes, mask=~has_label)), certainty

    def _judge(self, rows: Floats, members: Ints) -> tuple[Ints, Floats]:
        distances = centre_distances(self._points, rows)
        least, nearest = distances.min(0), self._classes[distances.argmin(0)]
        rival = np.where(self._classes[:, None] != nearest, distances, np.inf).min(0)
        within = np.where((self._clusters[:, None] == members) & (members >= 0), distances, np.inf)
        classes = np.where(np.isfinite(within.min(0)), self._classes[within.argmin(0)], -1)
        is_labelled = least <= self._rounding
        return np.where(is_labelled, nearest, classes), np.where(is_labelled, np.nan, margin(least, rival))


def certainty_of_cluster(placed: Placed) -> Floats:
    """Return the certainty before there is any label: that between the two nearest centres."""
    if len(placed.centres) < 2:
        return margin(placed.distances[0], np.full_like(placed.distances[0], np.inf))
    return margin(*np.partition(placed.distances, 1, axis=0)[:2])


def margin(nearest: Floats, rival: Floats) -> Floats:
    """Return 0 for a record as near to a rival as to its own, up to 1. Without a rival, the farthest is least sure."""
    rival = np.where(np.isinf(rival), nearest + 1, rival)
    return 1 - np.divide(nearest, rival, out=np.ones_like(nearest), where=rival > 0)


def _placed_labels(clustering: Clustering, labelled: pa.Table, file: Location) -> Placed:
    """Records are placed by their values, so labels outlive the clusters' numbers. A bare number means the centre."""
    placed = clustering.place(labelled)
    if (placed.members != NO_VALUES).all():
        return placed
    if "cluster" not in labelled.column_names:
        raise OddflowError(f"each label in {file} needs a cluster, or values in: {listed(clustering.space.columns)}")
    numbers = to_numbers(labelled["cluster"])
    if not np.isin(numbers, np.arange(len(clustering.centres))).all():
        raise OddflowError(f"{file} labels a cluster that is not among 0 to {len(clustering.centres) - 1}")
    centres, members = clustering.centres.astype(np.float32), numbers.astype(np.int64)
    return Placed(centres[members].T, members, centres, np.zeros_like(members))
