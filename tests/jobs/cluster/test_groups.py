"""`oddflow cluster` finds planted groups, and adds what is asked for."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from jobs.cluster.planted import CENTRES, blobs, clustered
from sklearn import cluster, datasets, metrics, mixture
from support import run

from oddflow.core.errors import OddflowError, UsageError
from oddflow.jobs.cluster.methods import METHODS


def matrix(table, prefix):
    return np.array([table[name] for name in table.column_names if name.startswith(prefix)]).T


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_three_groups_in_a_sorted_file_larger_than_the_sample(method, tmp_path):
    table = blobs(3000).sort_by("truth")
    tuning = {"affinity-propagation": {"preference": -50, "max_rows": 256}}
    found, _ = clustered(tmp_path, table, {"method": method}, label="truth", sample_rows=512, tuning=tuning)
    assert found.select(table.column_names).equals(table)
    inside = found["cluster"].to_numpy() >= 0
    assert inside.mean() > 0.9
    assert np.mean(found["cluster"].to_numpy()[inside] == table["truth"].to_numpy()[inside]) > 0.99


@pytest.mark.parametrize("criterion", ["silhouette", "elbow", "bic", "aic"])
def test_every_criterion_chooses_three(criterion, tmp_path):
    own = {"choose_by": criterion, "compare": True, "max_clusters": 6}
    found, _ = clustered(tmp_path, blobs(600), own, label="truth", scaling=False)
    assert found["k"].to_pylist() == [1, 2, 3, 4, 5, 6]
    assert found["chosen"].to_pylist() == [False, False, True, False, False, False]


def test_the_measures_are_those_of_scikit_learn(tmp_path):
    table, common = blobs(600), {"label": "truth", "scaling": False}
    points = np.array([table["x"], table["y"]]).T
    found = clustered(tmp_path, table, {"compare": True, "max_clusters": 3}, **common)[0].to_pylist()[2]
    reference = cluster.KMeans(3, random_state=0).fit(points)
    assert found["inertia"] == pytest.approx(reference.inertia_, rel=1e-4)
    assert found["silhouette"] == pytest.approx(metrics.silhouette_score(points, reference.labels_), rel=1e-4)
    for covariance in ("full", "tied", "diag", "spherical"):
        own, tuning = {"method": "gmm", "compare": True, "max_clusters": 3}, {"gmm": {"covariance": covariance}}
        found = clustered(tmp_path, table, own, tuning=tuning, **common)[0].to_pylist()[2]
        reference = mixture.GaussianMixture(3, covariance_type=covariance, random_state=0).fit(points)
        assert (found["bic"], found["aic"]) == pytest.approx((reference.bic(points), reference.aic(points)), abs=0.5)


def test_distances_and_centres(tmp_path):
    table, own = blobs(600), {"clusters": 3, "distances": True, "centres": str(tmp_path / "centres.parquet")}
    found, _ = clustered(tmp_path, table, own, label="truth", scaling=False)
    centres = pq.read_table(tmp_path / "centres.parquet")
    middles = np.array([centres["x"], centres["y"]]).T
    np.testing.assert_allclose(middles, CENTRES, atol=0.3)
    assert centres["records"].to_pylist() == np.bincount(found["cluster"]).tolist()
    expected = metrics.pairwise_distances(np.array([table["x"], table["y"]]).T, middles)
    np.testing.assert_allclose(matrix(found, "cluster_distance_"), expected, atol=1e-4)


def test_probabilities_are_those_of_scikit_learn(tmp_path):
    table = blobs(900, spread=3)
    points = np.array([table["x"], table["y"]]).T
    found, _ = clustered(tmp_path, table, {"method": "gmm", "clusters": 3, "probabilities": True}, label="truth")
    reference = mixture.GaussianMixture(3, random_state=0).fit(points)
    chances = matrix(found, "cluster_probability_")
    assert np.abs(chances - reference.predict_proba(points)[:, np.argsort(-reference.weights_)]).mean() < 0.005
    np.testing.assert_allclose(chances.sum(1), 1, atol=1e-6)
    assert chances.argmax(1).tolist() == found["cluster"].to_pylist()


def test_reduces_the_colours_of_a_picture_that_begins_with_a_gradient(tmp_path):
    random = np.random.default_rng(0)
    palette = np.array([[200, 30, 30], [30, 200, 30], [30, 30, 200], [240, 240, 240]])
    pixels = (palette[random.integers(4, size=9000)] + random.integers(-9, 10, (9000, 3))).astype(np.uint8)
    pixels[:256, 0] = np.arange(256)
    table = pa.table(dict(zip("rgb", pixels.T, strict=True)))
    found, _ = clustered(tmp_path, table, {"clusters": 4, "replace": True}, scaling=False)
    assert found.select(["r", "g", "b"]).schema == table.schema
    reduced = np.array([found[name] for name in "rgb"], np.int64).T
    assert len(np.unique(reduced, axis=0)) == 4
    assert np.abs(reduced - pixels)[256:].max() < 16


@pytest.mark.parametrize("method", ["dbscan", "spectral"])
def test_follows_shapes(method, tmp_path):
    points, truth = datasets.make_moons(800, noise=0.04, random_state=0)
    own = {"method": method} | ({"clusters": 2} if method == "spectral" else {})
    found, _ = clustered(tmp_path, pa.table({"x": points[:, 0], "y": points[:, 1]}), own)
    assert metrics.adjusted_rand_score(truth, found["cluster"]) > 0.9


def test_units_ids_a_wild_value_and_missing_cells_do_not_spoil_the_groups(tmp_path):
    table, number = blobs(1000), np.arange(1000)
    x = table["x"].to_numpy() * 1e-3 + 1e9
    x[7] = 65535
    spoiled = {
        "row": number,
        "x": pa.array(x, mask=number == 9),
        "y": pa.array(table["y"].to_numpy() * 1e6, mask=(number == 9) | (number % 10 == 0)),
        "constant": pa.array(np.full(1000, 0.1), mask=number == 9),
        "late": pa.array(np.sin(number), mask=number < 700),
        "shop": np.random.default_rng(0).choice(["north", "south"], 1000),
    }
    found, summary = clustered(tmp_path, pa.table(spoiled), {"distances": True})
    assert found.to_pylist()[9]["cluster"] is found.to_pylist()[9]["cluster_distance_0"] is None
    assert np.mean(found["cluster"].to_numpy() == table["truth"].to_numpy()) > 0.99
    assert "left out: row (counter); late (mostly empty); shop (category)" in summary
    assert "wild value, left out of the fit: 1" in summary


def test_categories_count_when_named_or_alone(tmp_path):
    table = pa.table({"colour": ["red", "Red ", "blue", "blue"] * 50, "size": ["s", "s", "xl", None] * 50})
    assert clustered(tmp_path, table)[0]["cluster"].to_pylist() in ([0, 0, 1, 1] * 50, [1, 1, 0, 0] * 50)
    mixed = table.append_column("x", pa.array(np.random.default_rng(0).normal(size=200)))
    assert "clustered by: x, colour" in clustered(tmp_path, mixed, columns=["x,colour"])[1]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("values", [[1.5, 2.5], [1.5] * 30, [1.5, 7.5] * 15])
def test_fewer_different_records_than_clusters(method, values, tmp_path):
    found, _ = clustered(tmp_path, pa.table({"x": values}), {"method": method, "distances": True})
    assert set(found["cluster"].to_pylist()) <= set(range(len(set(values))))


def test_the_result_depends_on_neither_chunks_nor_how_k_was_reached(tmp_path):
    table, common = blobs(2000), {"label": "truth", "sample_rows": 512}
    expected, _ = clustered(tmp_path, table, {"distances": True}, **common)
    assert clustered(tmp_path, table, {"distances": True, "clusters": 3}, chunk_rows=77, **common)[0].equals(expected)


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"method": "kmean"}, "did you mean 'kmeans'"),
        ({"method": "dbscan", "clusters": 3}, "finds the number of clusters itself"),
        ({"probabilities": True}, "needs a mixture"),
        ({"clusters": 0}, "cluster.clusters"),
        ({"spread": 20}, "cluster.spread"),
        ({"centres": "a.csv", "representatives": "a.csv"}, "is also --centres"),
    ],
)
def test_wrong_usage(own, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        clustered(tmp_path, blobs(50), own)


@pytest.mark.parametrize(
    ("columns", "message"), [({"x": [1.5]}, "at least 2 records"), ({"id": ["a", "b", "c"]}, "no column holds")]
)
def test_nothing_to_cluster(columns, message, tmp_path):
    with pytest.raises(OddflowError, match=message):
        clustered(tmp_path, pa.table(columns))
    assert [path.name for path in tmp_path.iterdir()] == ["in.parquet"]


def test_the_command_on_a_file_as_people_save_it(tmp_path):
    rows = [f"{row['x']:.3f};{row['y']:.3f}".replace(".", ",") for row in blobs(300).to_pylist()]
    (tmp_path / "in.csv").write_text("\n".join(["x;y", *rows[:100], "1;2;3;4", *rows[100:]]))
    (tmp_path / "settings.toml").write_text("[cluster]\nmax_clusters = 4\nmethod = 'gmm'")
    options = "--config settings.toml --method birch --no-scaling --report page.html --rejects bad.jsonl"
    done = run("cluster", "in.csv", *options.split(), cwd=tmp_path)
    found = [json.loads(line)["cluster"] for line in done.stdout.splitlines()]
    assert found == blobs(300)["truth"].to_pylist()
    assert all(words in done.stderr for words in ("birch, chosen by silhouette", "BIC", "1 rejected"))
    assert "birch put 300 records into 3 clusters" in (tmp_path / "page.html").read_text()
