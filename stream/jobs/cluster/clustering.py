"""Clusters fitted to a sample, and where any record stands among them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.core.errors import OddflowError
from oddflow.detectors.distances import centre_distances
from oddflow.detectors.mixture import Mixture
from oddflow.detectors.partition import NOISE
from oddflow.jobs.cluster.methods import Method
from oddflow.jobs.cluster.space import Space, fill_in

NO_VALUES = -2
"""In place of the cluster of a record that has nothing to go by."""


@dataclass
class Placed:
    rows: Floats
    """(axes, records), with missing values filled in."""
    members: Ints
    centres: Floats
    gaps: Ints
    """How many values each record lacked."""

    @cached_property
    def distances(self) -> Floats:
        """(clusters, records)"""
        return centre_distances(self.centres, self.rows)

    @cached_property
    def own_distances(self) -> Floats:
        """Infinite for a record that is in no cluster."""
        distances = self.distances[np.maximum(self.members, 0), np.arange(len(self.members))]
        return np.where(self.members >= 0, distances, np.float32(np.inf))

    def atypicality(self) -> Doubles:
        """Order records by their gaps, which were filled in with the centre's own values, and then by distance."""
        distances = self.own_distances.astype(np.float64)
        return np.where(np.isinf(distances), np.inf, self.gaps + np.arctan(distances) / 2)


class Clustering:
    """Clusters are numbered from 0, largest first."""

    def __init__(self, space: Space, sample: pa.Table, method: Method, seed: int) -> None:
        self.space = space
        rows = space.learnable(sample)
        if rows.shape[1] < 2:
            raise OddflowError("it takes at least 2 records with values to make clusters")
        # Shuffled, any part of the rows is a fair sample, and the online methods do not follow the file's order.
        self.rows = rows.take(np.random.default_rng(seed).permutation(rows.shape[1]), axis=1)
        self._partition, self.qualities, self.chosen = method.divide(self.rows)
        centres, members = self._partition.centres(), self._partition.assign(self.rows)
        self._order = np.argsort(-np.bincount(members[members != NOISE], minlength=len(centres)), kind="stable")
        self._numbers = np.append(np.argsort(self._order), NOISE)
        self.centres: Doubles = centres[self._order]
        self.stand_ins = space.stand_ins(self.centres)

    def place(self, fields: pa.Table) -> Placed:
        return self.place_rows(self.space.place(fields))

    def place_rows(self, rows: Floats) -> Placed:
        centres = self.centres.astype(np.float32)
        gaps = fill_in(rows, centres)
        members = np.where(gaps < len(rows), self._numbers[self._partition.assign(rows)], NO_VALUES)
        return Placed(rows, members, centres, gaps)

    def probabilities(self, placed: Placed) -> Doubles:
        assert isinstance(self._partition, Mixture)
        return self._partition.probabilities(placed.rows)[self._order]
