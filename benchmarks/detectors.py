"""Each detector's scoring speed on one thread, beside scikit-learn's or river's model of the same size."""

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from harness import Bench, main, print_table
from river import anomaly
from sklearn import cluster, covariance, decomposition, ensemble, mixture, neighbors, preprocessing, svm
from sklearn.metrics import pairwise
from threadpoolctl import threadpool_limits

from oddflow.detectors.catalogue import DETECTORS, build_detector

SAMPLE_ROWS = 2048
BLOCK_ROWS = 16_384
LEAST_SECONDS = 0.05

Score = Callable[[Any], Any]


def blobs(count: int, columns: int, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    centres = np.random.default_rng(0).normal(size=(3, columns))
    return (centres[random.integers(3, size=count)] + 0.6 * random.normal(size=(count, columns))).astype(np.float32)


def nearest_of(centres: np.ndarray) -> Score:
    return lambda rows: pairwise.pairwise_distances_argmin_min(rows, centres)[1]


def search(sample: np.ndarray) -> str:
    """Return the faster of scikit-learn's two ways to find neighbours at this width."""
    return "kd_tree" if sample.shape[1] <= 5 else "brute"


def reconstruction(model: Any) -> Score:
    return lambda rows: np.square(rows - model.inverse_transform(model.transform(rows))).sum(1)


def centre_distance(model: Any) -> Score:
    return lambda rows: model.transform(rows).min(1)


def largest_z(model: Any) -> Score:
    return lambda rows: np.abs(model.transform(rows)).max(1)


def one_by_one(model: Any, sample: np.ndarray) -> Score:
    for values in sample.tolist():
        model.learn_one(dict(enumerate(values)))
    return lambda records: [model.score_one(record) for record in records]


def gaussians(kind: Any, ours: Any, sample: np.ndarray) -> Score:
    return kind(n_components=len(ours.parts.penalties), reg_covar=0.01, tol=1, random_state=0).fit(sample).score_samples


# Each makes the peer's scoring function from our fitted detector, whose size it takes, and the sample.
SCIKIT_LEARN: dict[str, Callable[[Any, np.ndarray], Score]] = {
    "iqr": lambda _, x: largest_z(preprocessing.RobustScaler().fit(x)),
    "zscore": lambda _, x: largest_z(preprocessing.StandardScaler().fit(x)),
    # MinCovDet scores by this class's method, and takes seconds longer to fit.
    "mcd": lambda _, x: covariance.EmpiricalCovariance().fit(x).mahalanobis,
    "pca": lambda ours, x: reconstruction(decomposition.PCA(ours.components).fit(x)),
    "cosine": lambda _, x: functools.partial(pairwise.cosine_distances, Y=x.mean(0)[None]),
    "knn": lambda ours, x: (
        neighbors.NearestNeighbors(n_neighbors=ours.neighbours, algorithm=search(x)).fit(x).kneighbors
    ),
    "db-outlier": lambda ours, x: functools.partial(
        neighbors.NearestNeighbors(radius=ours.reach, algorithm=search(x)).fit(x).radius_neighbors,
        return_distance=False,
    ),
    "lof": lambda _, x: neighbors.LocalOutlierFactor(novelty=True, algorithm=search(x)).fit(x).score_samples,
    "one-class-svm": lambda ours, x: svm.OneClassSVM(nu=ours.nu, gamma=ours.sharpness).fit(x).score_samples,
    "isolation-forest": lambda ours, x: ensemble.IsolationForest(n_estimators=ours.trees).fit(x).score_samples,
    "kmeans": lambda ours, x: centre_distance(cluster.KMeans(len(ours.centres)).fit(x)),
    "minibatch-kmeans": lambda ours, x: centre_distance(cluster.MiniBatchKMeans(len(ours.sizeable_centres)).fit(x)),
    "birch": lambda ours, _: nearest_of(ours.sizeable_centres),
    "dbscan": lambda ours, _: nearest_of(ours.cores),
    "gmm": lambda ours, x: gaussians(mixture.GaussianMixture, ours, x),
    "bayesian-gmm": lambda ours, x: gaussians(mixture.BayesianGaussianMixture, ours, x),
    **dict.fromkeys(
        ("agglomerative", "mean-shift", "affinity-propagation", "spectral"),
        lambda ours, _: nearest_of(np.vstack(ours.anchors)),
    ),
}
RIVER: dict[str, Callable[[Any, np.ndarray], Score]] = {
    "half-space-trees": lambda ours, x: one_by_one(
        anomaly.HalfSpaceTrees(ours.trees, ours.depth, ours.window_rows, dict.fromkeys(range(x.shape[1]), (-3, 3))),
        x[: ours.window_rows],
    ),
    "lof": lambda ours, x: one_by_one(anomaly.LocalOutlierFactor(ours.neighbours), x),
}
RIVER_ROWS = {"half-space-trees": 512, "lof": 2}


def rate(score: Score, rows: Any, count: int, repeats: int) -> float:
    """Return the best of several rates, in rows per second of processor time."""
    rates = []
    score(rows)  # Compiles.
    for _ in range(repeats):
        began, calls = time.thread_time(), 0
        while (elapsed := time.thread_time() - began) < LEAST_SECONDS:
            score(rows)
            calls += 1
        rates.append(calls * count / elapsed)
    return max(rates)


def measure(name: str, columns: int, bench: Bench) -> tuple[str, ...]:
    sample, rows = blobs(SAMPLE_ROWS, columns, 1), blobs(bench.size(BLOCK_ROWS), columns, 2)
    ours = build_detector(name, {})
    ours.learn(sample[:64].T.copy(), np.random.default_rng(0))  # Imports and compiles.
    began = time.thread_time()
    ours.learn(sample.T.copy(), np.random.default_rng(0))
    fit_seconds = time.thread_time() - began
    speed = rate(ours.score, rows.T.copy(), len(rows), bench.repeats)
    scikit = river = ""
    if name in SCIKIT_LEARN:
        scikit = f"{speed / rate(SCIKIT_LEARN[name](ours, sample), rows, len(rows), bench.repeats):.1f}x"
    if name in RIVER:
        records = [dict(enumerate(values)) for values in rows[: RIVER_ROWS[name]].tolist()]
        river = f"{speed / rate(RIVER[name](ours, sample), records, len(records), bench.repeats):,.0f}x"
    return name, f"{fit_seconds * 1000:,.0f}", f"{speed / 1e6:.2f}", scikit, river


def run(bench: Bench) -> None:
    header = "Detector", "Fit, ms", "Million rows/s", "Against scikit-learn", "Against river"
    with threadpool_limits(1):
        for columns in (2, 10, 64):
            names = [name for name in DETECTORS if bench.wants(f"detectors, {columns} columns: {name}")]
            if names:
                print_table(f"Detectors, {columns} columns", header, [measure(name, columns, bench) for name in names])


if __name__ == "__main__":
    main(run)
