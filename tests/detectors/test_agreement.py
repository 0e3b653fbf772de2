"""Each detector against scikit-learn, river or a plain reference, on the same sample."""

import numpy as np
import pytest
from river import anomaly
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn import cluster, covariance, datasets, decomposition, ensemble, metrics, mixture, neighbors, svm
from sklearn.preprocessing import StandardScaler

from oddflow.detectors.catalogue import build_detector


def clouds(count, seed, width=1.0):
    """Three stretched clouds of about unit spread, as (rows, columns)."""
    random, layout = np.random.default_rng(seed), np.random.default_rng(0)
    centres, shapes = 1.2 * layout.normal(size=(3, 5)), 0.15 * layout.normal(size=(3, 5, 5)) + 0.3 * np.eye(5)
    members = random.integers(3, size=count)
    points = centres[members] + width * np.einsum("rij,rj->ri", shapes[members], random.normal(size=(count, 5)))
    return (points - centres.mean(0)).astype(np.float32).astype(np.float64)


SAMPLE = clouds(900, 1)
PROBES = np.vstack([clouds(200, 2), clouds(200, 3, width=3)])


def taught(name, sample=SAMPLE, **tuning):
    detector = build_detector(name, tuning)
    detector.learn(np.ascontiguousarray(sample.T, np.float32), np.random.default_rng(0))
    return detector


def scores(detector, probes=PROBES):
    return detector.score(np.ascontiguousarray(probes.T, np.float32)).astype(np.float64)


def assert_equal_to(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)


def agreement(found, expected):
    return spearmanr(found, expected).statistic


def test_zscore():
    assert_equal_to(scores(taught("zscore")), np.abs(StandardScaler().fit(SAMPLE).transform(PROBES)).max(1))


def test_iqr_rises_with_the_distance_beyond_the_quartiles():
    sample, probes = np.random.default_rng(0).normal(size=(2000, 5)), np.random.default_rng(1).normal(0, 3, (400, 5))
    low, high = np.quantile(sample, [0.25, 0.75], axis=0)
    beyond = (np.maximum(low - probes, probes - high) / (high - low)).max(1)
    assert agreement(scores(taught("iqr", sample), probes), beyond) > 0.95


def test_cosine():
    expected = metrics.pairwise.cosine_distances(PROBES + 1, SAMPLE.mean(0)[None] + 1)[:, 0]
    assert_equal_to(scores(taught("cosine", SAMPLE + 1), PROBES + 1), expected)


def test_pca():
    peer = decomposition.PCA(0.8).fit(SAMPLE)
    assert_equal_to(
        scores(taught("pca")), np.linalg.norm(PROBES - peer.inverse_transform(peer.transform(PROBES)), axis=1)
    )


@pytest.mark.parametrize("shift", [0, 5])
def test_mcd_with_and_without_a_clump_of_outliers(shift):
    random = np.random.default_rng(0)
    sample = random.normal(size=(500, 5)) @ (np.eye(5) + 0.4)
    sample[:50, 0] = shift + 0.2 * sample[:50, 0] if shift else sample[:50, 0]
    peer = covariance.MinCovDet(support_fraction=0.85, random_state=0).fit(sample)
    expected = cdist(PROBES, peer.raw_location_[None], "mahalanobis", VI=np.linalg.inv(peer.raw_covariance_))[:, 0]
    assert agreement(scores(taught("mcd", sample)), expected) > 0.99


def test_knn():
    assert_equal_to(scores(taught("knn")), neighbors.NearestNeighbors().fit(SAMPLE).kneighbors(PROBES, 10)[0][:, -1])


def test_db_outlier():
    counts = (cdist(PROBES, SAMPLE) <= 0.8).sum(1)
    np.testing.assert_array_equal(scores(taught("db-outlier", radius=0.8, neighbours=7)) > 0, counts < 7)


def test_lof_of_new_rows_and_of_its_own():
    ours, peer = taught("lof"), neighbors.LocalOutlierFactor(novelty=True).fit(SAMPLE)
    assert_equal_to(scores(ours), -peer.score_samples(PROBES))
    assert_equal_to(scores(ours, SAMPLE), -peer.negative_outlier_factor_)


def test_one_class_svm():
    ours = taught("one-class-svm", gamma=0.3)
    peer = svm.OneClassSVM(nu=0.2, gamma=0.3).fit(SAMPLE)
    assert_equal_to(np.exp(-0.3 * scores(ours) ** 2), peer.score_samples(PROBES) / peer.dual_coef_.sum())


def test_isolation_forest():
    expected = -ensemble.IsolationForest(n_estimators=200, random_state=0).fit(SAMPLE).score_samples(PROBES)
    found = scores(taught("isolation-forest", trees=200))
    assert agreement(found, expected) > 0.97
    assert np.abs(found - expected).mean() < 0.015


def test_half_space_trees_against_river():
    peer = anomaly.HalfSpaceTrees(100, 8, 512, dict.fromkeys(range(5), (-3, 3)), seed=0)
    for values in SAMPLE[-512:]:
        peer.learn_one(dict(enumerate(values)))
    expected = [peer.score_one(dict(enumerate(values))) for values in PROBES]
    assert agreement(scores(taught("half-space-trees", trees=100, depth=8)), expected) > 0.9


def test_online_isolation_forest_counts_depth_as_published():
    ours, window = taught("online-isolation-forest", trees=3), SAMPLE.astype(np.float32)

    def depth(tree, row):
        node, held, level = 1, window, 0
        while np.isfinite(threshold := ours.forest.thresholds[tree, node]):
            assert len(held) >= 32 * 2**level
            right = row[column := ours.forest.columns[tree, node]] > threshold
            node, held, level = 2 * node + right, held[(held[:, column] > threshold) == right], level + 1
        return level + np.log(max(len(held) / 32, 1)) / np.log(4)

    depths = np.array([[depth(tree, row) for tree in range(3)] for row in PROBES])
    assert_equal_to(scores(ours), 2 ** -(depths.mean(1) / (np.log(2048 / 32) / np.log(4))))


def test_kmeans_by_silhouette_and_by_elbow():
    peers = {count: cluster.KMeans(count, n_init=3, random_state=0).fit(SAMPLE) for count in range(2, 11)}
    widest = max(peers.values(), key=lambda peer: metrics.silhouette_score(SAMPLE, peer.labels_))
    assert_equal_to(scores(taught("kmeans")), widest.transform(PROBES).min(1))
    assert_equal_to(scores(taught("kmeans", choose_by="elbow")), peers[3].transform(PROBES).min(1))


def test_minibatch_kmeans():
    ours = taught("minibatch-kmeans")
    peer = cluster.MiniBatchKMeans(24, batch_size=256, random_state=0).fit(SAMPLE)
    assert np.square(scores(ours, SAMPLE)).sum() < 1.2 * peer.inertia_
    assert agreement(scores(ours), peer.transform(PROBES).min(1)) > 0.9


def test_birch_below_its_cap_makes_the_subclusters_of_scikit_learn():
    ours = build_detector("birch", {"max_subclusters": 4096})
    ours.threshold = 0.7**2 / 0.9  # With room to spare, it first eases its threshold by a tenth.
    ours.learn(np.ascontiguousarray(SAMPLE.T, np.float32), np.random.default_rng(0))
    peer = cluster.Birch(threshold=0.7, branching_factor=1000, n_clusters=None).fit(SAMPLE)
    assert_equal_to(ours.centres, peer.subcluster_centers_)


@pytest.mark.parametrize("columns", [2, 10, 100])
def test_birch_at_its_cap_keeps_the_moments_of_the_rows(columns):
    sample = np.random.default_rng(0).normal(size=(1000, columns))
    ours = taught("birch", sample)
    assert 16 <= len(ours.centres) <= 64
    assert_equal_to(ours.weights @ ours.centres, sample.sum(0))
    assert_equal_to(ours.weights @ (ours.variances + np.square(ours.centres).sum(1)), np.square(sample).sum())


def test_dbscan():
    ours = taught("dbscan")
    peer = cluster.DBSCAN(ours.reach, min_samples=10).fit(SAMPLE)
    assert_equal_to(scores(ours), cdist(PROBES, peer.components_).min(1))
    np.testing.assert_array_equal(scores(ours, SAMPLE) > ours.reach, peer.labels_ == -1)
    assert np.mean(peer.labels_ == -1) < 0.05


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_gmm(kind):
    peer = mixture.GaussianMixture(3, covariance_type=kind, reg_covar=0.03, random_state=0).fit(SAMPLE)
    assert agreement(scores(taught("gmm", components=3, covariance=kind)), -peer.score_samples(PROBES)) > 0.98


@pytest.mark.parametrize("criterion", ["bic", "aic"])
def test_gmm_counts_its_components(criterion):
    assert taught("gmm", components=criterion).describe() == f"3 components, by {criterion.upper()}"


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_bayesian_gmm_prunes_what_it_does_not_need(kind):
    sample = datasets.make_blobs(900, centers=2 * np.eye(5)[:3], cluster_std=0.3, random_state=0)[0]
    ours = taught("bayesian-gmm", sample, covariance=kind)
    assert ours.describe() == "3 of 10 components kept"
    peer = mixture.BayesianGaussianMixture(n_components=3, covariance_type=kind, random_state=0).fit(sample)
    assert agreement(scores(ours), -peer.score_samples(PROBES)) > 0.99


@pytest.mark.parametrize(
    ("name", "tuning", "peer"),
    [
        ("agglomerative", {"clusters": 3}, cluster.AgglomerativeClustering(3)),
        ("spectral", {"clusters": 3}, cluster.SpectralClustering(3, affinity="nearest_neighbors", random_state=0)),
        ("mean-shift", {"bandwidth": 1.3}, cluster.MeanShift(bandwidth=1.3)),
        ("affinity-propagation", {}, cluster.AffinityPropagation(damping=0.8, convergence_iter=50, random_state=0)),
    ],
)
@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
def test_the_affinity_detectors_find_the_clusters_of_scikit_learn(name, tuning, peer):
    rows = np.ascontiguousarray(SAMPLE[:300].T, np.float32)
    members = build_detector(name, tuning).divide(rows, np.random.default_rng(0)).assign(rows)
    assert metrics.adjusted_rand_score(members, peer.fit_predict(SAMPLE[:300])) > 0.95


@pytest.mark.parametrize(
    ("name", "tuning"),
    [("agglomerative", {"clusters": 4}), ("mean-shift", {}), ("affinity-propagation", {}), ("kmeans", {"clusters": 4})],
)
def test_a_tiny_cluster_is_no_way_of_being_normal(name, tuning):
    sample = np.vstack([SAMPLE[:400], 8 + 0.01 * SAMPLE[:4]])
    found = scores(taught(name, sample, **tuning), sample)
    assert found[400:].min() > 2 * found[:400].max()


def test_rwr_visits_are_those_of_the_walk():
    ours, apart = taught("rwr", SAMPLE[:200], neighbours=8), cdist(SAMPLE[:200], SAMPLE[:200])
    linked = (apart > 0) & (apart <= np.sort(apart)[:, 8:9])
    weights = (linked | linked.T) / (1 + (apart / np.median(apart[linked])) ** 2) ** 2
    steps = weights / weights.sum(1, keepdims=True)
    visits = np.linalg.solve(np.eye(200) - 0.85 * steps.T, np.full(200, 0.15))
    assert_equal_to(ours.visits, visits)
    assert agreement(scores(ours, SAMPLE[:200]), -visits) > 0.9
