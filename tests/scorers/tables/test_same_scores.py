"""A score depends on the records before it, the settings and the seed, and on nothing else."""

import io

import numpy as np
import pyarrow as pa
import pytest
from support import score_table, started_model

from oddflow.model.model import Model
from oddflow.state.archive import read_archive, write_archive


@pytest.fixture(scope="module")
def eventful():
    """Records with a shift, a return, missing cells, categories, outliers and a column that begins late."""
    random, rows = np.random.default_rng(0), 14_000
    a = random.normal(size=rows)
    b = 2 * a + random.normal(0, 0.1, rows)
    a[random.random(rows) < 0.01] = 30
    c = random.lognormal(size=rows) + 50 * (np.arange(rows) // 3000 == 2)
    return pa.table(
        {
            "a": a,
            "b": pa.array(b, mask=random.random(rows) < 0.05),
            "c": c,
            "wide": random.normal(size=rows) * np.where(np.arange(rows) > 10_000, 20, 1),
            "kind": random.choice(["x", "y", "z", "rare"], rows, p=[0.5, 0.3, 0.1995, 0.0005]),
            "late": pa.array(random.normal(size=rows), mask=np.arange(rows) < 700),
            "token": [f"secret-{number}" for number in range(rows)],
        }
    )


@pytest.fixture(scope="module")
def expected(eventful):
    return score_table(eventful)


@pytest.mark.parametrize("rows", [97, 256, 5000])
def test_for_any_chunk_size(eventful, expected, rows):
    assert score_table(eventful, rows).equals(expected)


def test_one_record_at_a_time(eventful, expected):
    assert score_table(eventful[:1100], 1).equals(expected[:1100])


@pytest.mark.parametrize("rows", [256, 300, 9001])
def test_for_a_prefix(eventful, expected, rows):
    assert score_table(eventful[:rows]).equals(expected[:rows])


def test_but_not_for_another_seed(eventful, expected):
    assert not score_table(eventful, seed=1).equals(expected)


@pytest.mark.parametrize("settings", [{}, {"contamination": 0.02}])
def test_across_restarts(eventful, settings):
    model, parts = started_model(eventful, **settings), []
    for start in range(0, len(eventful), 830):
        parts.append(model.score(eventful.slice(start, 830)))
        write_archive(file := io.BytesIO(), "test", model.state())
        assert b"secret" not in file.getvalue()
        model = Model(model.settings)
        model.restore(read_archive(file, "test", "state"))
    assert pa.concat_tables(parts).equals(score_table(eventful, **settings))
