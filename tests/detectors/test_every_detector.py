"""What every detector must do."""

import copy
import functools
import io

import numpy as np
import pyarrow as pa
import pytest
from support import score_table, started_model

from oddflow.core.errors import UsageError
from oddflow.detectors.catalogue import DETECTORS, build_detector
from oddflow.detectors.listing import settings_of
from oddflow.model.model import Model
from oddflow.state.archive import read_archive, write_archive

OUTSIDE = {
    "river:HalfSpaceTrees": {"n_trees": 5, "height": 6, "window_size": 64},
    "sklearn.neighbors:KernelDensity": {},
}
every_detector = pytest.mark.parametrize("name", [*DETECTORS, *OUTSIDE])


def healthy(count, seed=0):
    """Two clouds away from the origin, in which the last column follows the first."""
    random = np.random.default_rng(seed)
    rows = random.normal(0, 0.4, (4, count)) + np.array([[1.0], [1], [0], [0]])
    rows[2] += random.choice([-1, 1], count)
    rows[3] = rows[0] + random.normal(0, 0.1, count)
    return rows.astype(np.float32)


def new(name):
    return build_detector(name, OUTSIDE.get(name, {}))


def taught(name, rows, seed=0):
    detector = new(name)
    detector.learn(np.ascontiguousarray(rows, np.float32), np.random.default_rng(seed))
    return detector


@functools.cache
def fitted(name):
    return taught(name, healthy(400))


def archived(state):
    write_archive(file := io.BytesIO(), "test", state)
    return file


@every_detector
def test_scores_strange_rows_higher(name):
    strange = healthy(50, 2) + np.array([[-4], [4], [0], [4]], np.float32)
    usual = fitted(name).score(healthy(500, 1))
    assert (usual.dtype, usual.shape) == (np.float32, (500,))
    assert np.median(fitted(name).score(strange)) > np.quantile(usual, 0.95)


@every_detector
def test_a_row_scores_the_same_anywhere_in_any_block(name):
    detector, rows = fitted(name), healthy(1200, 1)
    whole = detector.score(rows)
    for start, end in [(0, 0), (0, 1), (700, 701), (3, 5), (1, 18), (5, 68), (7, 72), (100, 613), (1199, 1200)]:
        np.testing.assert_array_equal(detector.score(rows[:, start:end].copy()), whole[start:end])


@every_detector
def test_changes_neither_its_input_nor_itself(name):
    rows, detector = healthy(100), new(name)
    detector.learn(rows, np.random.default_rng(0))
    before = detector.state()
    detector.score(rows)
    np.testing.assert_array_equal(rows, healthy(100))
    np.testing.assert_equal(detector.state(), before)


@every_detector
def test_goes_on_from_saved_state(name):
    original, restored, probes = copy.deepcopy(fitted(name)), new(name), healthy(70, 1)
    restored.restore(read_archive(archived(original.state()), "test", "state"))
    np.testing.assert_array_equal(restored.score(probes), original.score(probes))
    assert restored.describe() == original.describe()
    for detector in (original, restored):
        detector.learn(healthy(100, 3) + 1, np.random.default_rng(5))
    np.testing.assert_array_equal(restored.score(probes), original.score(probes))
    assert not np.array_equal(original.score(probes), fitted(name).score(probes))


AWKWARD = {
    "one column": healthy(60)[:1],
    "six rows": healthy(6),
    "one row repeated": np.zeros((3, 40)),
    "two rows repeated": np.tile(healthy(2), 20),
    "a constant column": healthy(60) * np.array([[1], [0], [1], [1]]),
    "equal columns": healthy(60)[[0, 0, 0]],
    "more columns than rows": np.random.default_rng(0).normal(size=(30, 12)),
}


@every_detector
@pytest.mark.parametrize("sample", AWKWARD)
def test_gives_finite_scores_after_an_awkward_sample(name, sample):
    rows = np.ascontiguousarray(AWKWARD[sample], np.float32)
    probes = np.hstack([rows, rows[:, :3] + 1, np.full((len(rows), 1), -1e6, np.float32)])
    assert np.isfinite(taught(name, rows).score(probes)).all()


@every_detector
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_gives_finite_scores_on_raw_values_in_any_unit(name, unit):
    columns = dict(zip("abcd", healthy(60) * unit, strict=True))
    scored = score_table(columns, detector=[name], tuning={name: OUTSIDE.get(name, {})}, scaling=False)
    assert np.isfinite(scored["anomaly_score"].to_numpy()).all()


@pytest.mark.parametrize("name", [name for name in DETECTORS if new(name).online])
def test_an_online_detector_stays_small_and_follows_a_shift(name):
    detector, random, sizes = new(name), np.random.default_rng(0), []
    for batch in range(40):
        detector.learn(healthy(1024, batch) - np.float32(2 * (batch >= 10)), random)
        sizes.append(len(archived(detector.state()).getvalue()))
    assert sizes[-1] < 1.5 * sizes[9]
    assert np.median(detector.score(healthy(200, 99))) > np.quantile(detector.score(healthy(200, 99) - 2), 0.9)


@pytest.mark.parametrize("name", DETECTORS)
def test_refuses_unknown_settings_and_values_out_of_range(name):
    with pytest.raises(UsageError, match=f"unknown setting 'tuning.{name}.colour'"):
        build_detector(name, {"colour": 1})
    for setting in settings_of(name):
        with pytest.raises(UsageError, match=f"tuning.{name}.{setting.name}"):
            build_detector(name, {setting.name: -1e99})


@every_detector
def test_flags_the_obvious_and_scores_alike_across_chunks_and_a_restart(name):
    rows = healthy(700).astype(np.float64)
    rows[:, 650] += [-30, 30, 0, 30]
    rows[1, 20::50] = np.nan
    table = pa.table(dict(zip("abcd", rows, strict=True)))
    settings = {"detector": [name], "tuning": {name: OUTSIDE.get(name, {})}}
    expected = score_table(table, **settings)
    model = started_model(table, **settings)
    first = model.score(table[:555])
    restarted = Model(model.settings)
    restarted.restore(read_archive(archived(model.state()), "test", "state"))
    assert pa.concat_tables([first, restarted.score(table[555:])]).equals(expected)
    assert expected["anomaly_score"][650].as_py() > (2 if name == "cosine" else 4)  # An angle ignores size.
    assert expected["is_anomaly"].to_numpy().sum() <= 7
