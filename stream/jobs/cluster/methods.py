"""The clustering methods: each is the detector of its name, with the settings of `[tuning.NAME]`."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from oddflow.core.arrays import Floats
from oddflow.core.errors import UsageError
from oddflow.core.settings import Settings, require_known
from oddflow.detectors.birch import Birch
from oddflow.detectors.catalogue import build_detector
from oddflow.detectors.clusterer import Clusterer, CountedClusterer
from oddflow.detectors.gmm import GaussianMixture
from oddflow.detectors.kmeans import KMeans
from oddflow.detectors.minibatch_kmeans import MiniBatchKMeans
from oddflow.detectors.mixture import Mixture
from oddflow.detectors.partition import Partition, Quality, best, compare
from oddflow.detectors.scikit import fitted, seed_from
from oddflow.jobs.cluster.lloyd import kmeans

MIXTURES = ("gmm", "bayesian-gmm")
METHODS = (
    *("kmeans", "minibatch-kmeans", "birch", *MIXTURES, "dbscan"),
    *("agglomerative", "mean-shift", "affinity-propagation", "spectral"),
)
SILHOUETTE_ROWS = 2048

_MAX_CLUSTERS = 10
_STARTS = 3
_SEEDING_ROWS = 1024
# As detectors these are blunt and forgetful on purpose. Here they should follow the whole sample closely.
_CLUSTERING_DEFAULTS: dict[str, dict[str, Any]] = {
    "kmeans": {"starts": 5},
    "gmm": {"ridge": 1e-4},
    "bayesian-gmm": {"ridge": 1e-4},
    "birch": {"max_subclusters": 256, "half_life_rows": 4096},
    "minibatch-kmeans": {"half_life_rows": 4096},
}


class Method:
    def __init__(self, settings: Settings) -> None:
        own, self._seed = settings.cluster, settings.seed
        self.name = own.method
        require_known("clustering method", [self.name], METHODS)
        tuning = settings.tuning.get(self.name, {})
        self._detector = build_detector(self.name, _CLUSTERING_DEFAULTS.get(self.name, {}) | tuning)
        self._divide_into = _COUNTED.get(type(self._detector))
        if not self._divide_into and isinstance(self._detector, CountedClusterer):
            self._divide_into = type(self._detector).divide_into
        if not self._divide_into and (own.clusters or own.max_clusters or own.choose_by):
            raise UsageError(f"{self.name} finds the number of clusters itself; see `oddflow detectors {self.name}`")
        if own.probabilities and self.name not in MIXTURES:
            raise UsageError(f"--probabilities needs a mixture: --method {' or '.join(MIXTURES)}")

        components = tuning.get("components")
        tuned_count, tuned_criterion = (None, components) if isinstance(components, str) else (components, None)
        self._count = own.clusters or tuning.get("clusters") or tuned_count
        most = own.max_clusters or tuning.get("max_clusters") or tuning.get("max_components") or _MAX_CLUSTERS
        shows_others = own.compare or settings.report or not self._count
        self._counts = sorted({*range(1, most + 1 if shows_others else 0), self._count or 1})
        usual = "bic" if self.name in MIXTURES else "silhouette"
        self._criterion: Any = own.choose_by or tuning.get("choose_by") or tuned_criterion or usual

    def divide(self, rows: Floats) -> tuple[Partition, list[Quality], int]:
        """Return the chosen clusters, the quality of each number of clusters tried, and the place of the chosen."""
        partitions, qualities = compare(lambda count: self._one(count, rows), self._tried(), rows, SILHOUETTE_ROWS)
        chosen = best(qualities, self._criterion)
        if self._count:
            chosen = min(self._counts.index(self._count), len(partitions) - 1)
        return partitions[chosen], qualities, chosen

    @property
    def criterion(self) -> str | None:
        """What chooses the number of clusters: a measure, `given`, or None if the method finds it itself."""
        return ("given" if self._count else self._criterion) if self._divide_into else None

    def describe(self) -> str:
        return self.name if self.criterion in (None, "given") else f"{self.name}, chosen by {self.criterion}"

    def _tried(self) -> list[int]:
        return self._counts if self._divide_into else [1]

    def _one(self, count: int, rows: Floats) -> Partition:
        # With a seed of its own, each count gives the same clusters whether it is asked for or chosen.
        random = np.random.default_rng([self._seed, count])
        if rows.shape[1] == 1:
            return Partition.around(rows.T.astype(np.float64))
        if self._divide_into:
            return self._divide_into(self._detector, count, rows, random)
        assert isinstance(self._detector, Clusterer)
        return self._detector.divide(rows, random)


def _kmeans(tuned: KMeans, count: int, rows: Floats, random: np.random.Generator) -> Partition:
    return Partition.around(kmeans(rows, np.ones(rows.shape[1]), count, tuned.starts, random))


def _mixture(tuned: GaussianMixture, count: int, rows: Floats, random: np.random.Generator) -> Partition:
    from sklearn.mixture import GaussianMixture

    variances = rows.var(1, np.float64)
    ridge = tuned.ridge * (variances[variances > 0].min() if variances.any() else 1)
    method = GaussianMixture(count, covariance_type=tuned.covariance, reg_covar=ridge, random_state=seed_from(random))
    return Mixture.of(fitted(method, rows), np.arange(count))


def _minibatch(tuned: MiniBatchKMeans, count: int, rows: Floats, random: np.random.Generator) -> Partition:
    learner = dataclasses.replace(tuned, clusters=count)
    first = rows[:, : max(_SEEDING_ROWS, 4 * count)].copy()
    learner.centres = kmeans(first, np.ones(first.shape[1]), count, _STARTS, random)
    learner.learn(rows, random)
    return Partition.around(learner.centres)


def _birch(tuned: Birch, count: int, rows: Floats, random: np.random.Generator) -> Partition:
    """BIRCH's global step: its subclusters, each weighing its rows, are grouped by k-means."""
    learner = dataclasses.replace(tuned, max_subclusters=max(tuned.max_subclusters, 4 * count))
    learner.learn(rows, random)
    subclusters = np.ascontiguousarray(learner.centres.T, np.float32)
    return Partition.around(kmeans(subclusters, learner.weights, min(count, len(learner.weights)), _STARTS, random))


_COUNTED: dict[type, Callable[[Any, int, Floats, np.random.Generator], Partition]] = {
    KMeans: _kmeans,
    GaussianMixture: _mixture,
    MiniBatchKMeans: _minibatch,
    Birch: _birch,
}
