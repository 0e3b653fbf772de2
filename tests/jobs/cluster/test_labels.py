"""A person labels a few records, and `oddflow cluster` does the rest."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from jobs.cluster.planted import blobs, clustered
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from oddflow.core.errors import OddflowError, UsageError

THREE = {"clusters": 3, "distances": True}


def answer(path):
    """Fill in the true labels, as a person would in a spreadsheet."""
    table = pyarrow.csv.read_csv(path)
    pyarrow.csv.write_csv(table.drop_columns("cluster_label").append_column("cluster_label", table["truth"]), path)
    return table


def own_distances(found):
    return np.array([row[f"cluster_distance_{row['cluster']}"] for row in found.to_pylist()])


def labels_of(found):
    return np.array([-1 if label is None else int(label) for label in found["cluster_label"].to_pylist()])


def test_representatives_are_the_nearest_records_of_the_whole_file(tmp_path):
    own = THREE | {"representatives": str(tmp_path / "ask.csv")}
    found, _ = clustered(tmp_path, blobs(3000), own, label="truth", sample_rows=512, chunk_rows=200)
    asked, members = pyarrow.csv.read_csv(tmp_path / "ask.csv"), found["cluster"].to_numpy()
    nearest = [np.where(members == cluster, own_distances(found), np.inf).argmin() for cluster in range(3)]
    assert asked.select(["x", "cluster"]).to_pylist() == found.take(nearest).select(["x", "cluster"]).to_pylist()
    assert asked["cluster_label"].null_count == 3


def test_a_representative_is_a_complete_record(tmp_path):
    table = blobs(900)
    gappy = table.set_column(1, "y", pa.array(table["y"].to_numpy(), mask=np.arange(900) % 3 == 0))
    clustered(tmp_path, gappy, THREE | {"representatives": str(tmp_path / "ask.csv")}, label="truth")
    assert pyarrow.csv.read_csv(tmp_path / "ask.csv")["y"].null_count == 0


@pytest.mark.parametrize("share", [0.2, 1])
def test_labels_reach_the_nearest_share_of_each_cluster(share, tmp_path):
    table, ask = blobs(1000), str(tmp_path / "ask.csv")
    clustered(tmp_path, table, THREE | {"representatives": ask}, label="truth")
    answer(ask)
    found, _ = clustered(tmp_path, table, THREE | {"labels": [ask], "spread": share}, label="truth")
    for cluster in range(3):
        inside = found["cluster"].to_numpy() == cluster
        by_distance = labels_of(found)[inside][own_distances(found)[inside].argsort()]
        reached = int(np.ceil(share * inside.sum()))
        assert by_distance.tolist() == [cluster] * reached + [-1] * (inside.sum() - reached)


def test_labels_by_cluster_number(tmp_path):
    (tmp_path / "names.csv").write_text("cluster,label\n0,small\n2, large \n1,\n")
    own = THREE | {"labels": [str(tmp_path / "names.csv")], "spread": 1}
    found, summary = clustered(tmp_path, blobs(300), own, label="truth")
    assert found["cluster_label"].to_pylist() == [["small", None, "large"][k] for k in found["cluster"].to_pylist()]
    assert "clusters with no label: 1" in summary


def test_the_least_certain_lie_between_groups_and_are_asked_once(tmp_path):
    between = pa.table({"x": [6.0] * 3, "y": [2.0] * 3, "truth": [7] * 3})
    table, ask, more = pa.concat_tables([blobs(600), between]), str(tmp_path / "ask.csv"), str(tmp_path / "more.csv")
    common = {"label": "truth", "chunk_rows": 100, "scaling": False}
    clustered(tmp_path, table, THREE | {"representatives": ask, "label_next": more, "next_count": 5}, **common)
    answer(ask)
    doubtful = answer(more)
    assert [label == 7 for label in doubtful["truth"].to_pylist()] == [True, False, False, False, False]
    assert doubtful.sort_by("cluster_certainty").equals(doubtful)
    own = THREE | {"labels": [ask, more], "label_next": str(tmp_path / "again.csv"), "spread": 0.1}
    found, _ = clustered(tmp_path, table, own, **common)
    assert labels_of(found)[-3:].tolist() == [7] * 3
    assert not set(pyarrow.csv.read_csv(tmp_path / "again.csv")["x"].to_pylist()) & set(doubtful["x"].to_pylist())


def test_a_persons_labels_are_never_overwritten(tmp_path):
    own = THREE | {"representatives": str(tmp_path / "ask.csv")}
    clustered(tmp_path, blobs(100), own)
    clustered(tmp_path, blobs(100), own)
    answer(tmp_path / "ask.csv")
    with pytest.raises(UsageError, match="holds labels"):
        clustered(tmp_path, blobs(100), own)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cluster,cluster_label\n0,\n1,\n", "has no labels"),
        ("cluster,cluster_label\n0,a\n9,b\n", "not among 0 to 2"),
        ("z,cluster_label\n0,a\n1,b\n", "needs a cluster, or values in: x, y"),
        ("cluster,cluster_label\n0,a\n1,b\n0,c\n2,a,b,c\n", "cannot read all labels: .*labels.csv:5"),
    ],
)
def test_labels_that_cannot_be_used(text, message, tmp_path):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(OddflowError, match=message):
        clustered(tmp_path, blobs(100), THREE | {"labels": [str(tmp_path / "labels.csv")]}, label="truth")


def test_on_digits_fifty_representative_labels_beat_fifty_random_ones(tmp_path):
    pixels, digits = load_digits(return_X_y=True)
    np.random.seed(1234)
    train, test = np.split(np.random.permutation(len(digits)), [1400])
    table = pa.table({f"pixel_{place}": column for place, column in enumerate(pixels[train].T)})
    table, common = table.append_column("truth", pa.array(digits[train])), {"label": "truth", "scaling": False}
    ask, more = str(tmp_path / "ask.csv"), str(tmp_path / "more.csv")

    def accuracy(rows, labels):
        return LogisticRegression(max_iter=1000).fit(pixels[rows] / 16, labels).score(pixels[test] / 16, digits[test])

    clustered(tmp_path, table, {"clusters": 50, "representatives": ask}, **common)
    assert len(answer(ask)) == 50
    spread = labels_of(clustered(tmp_path, table, {"clusters": 50, "labels": [ask], "label_next": more}, **common)[0])
    at_random = max(accuracy(rows, digits[rows]) for rows in train[:250].reshape(5, 50))
    assert accuracy(train[spread >= 0], spread[spread >= 0]) > at_random + 0.03

    asked, doubtful = (
        (np.array(part.select(range(64))), part["truth"].to_numpy()) for part in (answer(ask), answer(more))
    )
    guess = KNeighborsClassifier(1).fit(*asked)
    assert guess.score(*doubtful) < 0.7 < 0.85 < guess.score(pixels[train], digits[train])
