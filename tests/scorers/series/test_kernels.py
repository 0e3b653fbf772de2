"""The kernels against plain numpy."""

import numpy as np
import pytest
from scorers.series.feeds import changed, daily, noise, wander
from scorers.series.twin import BRIEF, LONGEST, Twin

from oddflow.scorers.series import tuning
from oddflow.scorers.series.baselines import Baselines
from oddflow.scorers.series.layouts import ARRIVAL, JOINT


def observed(values, minutes=np.nan):
    """Return the baselines of one key after (columns, records) values, and the cells that they filled in."""
    arrivals = np.zeros(values.shape[1], ARRIVAL)
    arrivals["minute"], arrivals["pace"], arrivals["step"], arrivals["learns"] = minutes, 1, 1, True
    arrivals["brief_hold"], arrivals["longest_hold"] = BRIEF, LONGEST
    baselines = Baselines(np.zeros((len(values), 2)), has_peers=False)
    for memory in baselines.memories.values():
        memory.reserve(1)
    return baselines, baselines.observe(arrivals, values, np.ones(values.shape, bool))[0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("pull", "shift"), [(0, 5), (0, -40), (0.7, 30), (0.95, 0), (1, 0)])
def test_forecasts_limits_and_flags(seed, pull, shift):
    values = changed(wander(seed, pull, 3500), [400, 1300, 1302, 2000], by=[25, -30, -30, 300])
    values = changed(values, np.s_[2600:], by=shift)
    baselines, (cells,) = observed(values[None])
    twin = Twin(values[: tuning.OPENING])
    expected, flags = np.transpose([twin.judge(value) for value in values[tuning.OPENING :]])

    cells, is_calm = cells[tuning.OPENING :], flags == 0  # A flagged cell tells what its reason expects.
    assert flags.sum() >= 4 + 50 * bool(shift)
    np.testing.assert_array_equal(cells["excess"] >= 1, flags)
    assert np.isclose(cells["expected"], expected, atol=1e-3)[is_calm].mean() > 0.95
    misses = baselines.memories["misses"].records[:JOINT]
    for kind, limit in twin.limits.items():
        np.testing.assert_allclose(1 / misses[kind]["inverse"], limit.limit, rtol=0.01)


def test_the_daily_curve_is_a_fading_mean_of_each_hour():
    values = 50 + daily(60, 20 * 1440 + 1) + noise(0, 20 * 1440 + 1) / 4
    baselines, _ = observed(values[None], np.arange(len(values)))
    curve = (
        baselines.memories["series"].records[0]["calendar"]["base"] + baselines.memories["days"].planes[:, 0]["mean"]
    )
    weights = (1 - tuning.CURVE_GAIN) ** np.arange(20)[::-1]
    np.testing.assert_allclose(curve, np.average(values[:-1].reshape(20, 24, 60).mean(2), 0, weights), atol=0.05)


def test_a_residual_is_the_miss_of_a_regression_on_the_other_columns():
    first, second = noise(0, (2, 4000))
    values = np.array([first, second, 3 * first - 2 * second + noise(1, 4000) / 2])
    _, cells = observed(values)
    slopes = np.linalg.lstsq(values[:2].T, values[2])[0]
    np.testing.assert_allclose(cells[2, 2000:]["residual"], (values[2] - slopes @ values[:2])[2000:], atol=0.2)


def test_threads_change_nothing():
    values = changed(noise(0, (70, 600)) + wander(1, 0.9, 600), np.s_[::7, 500], by=30)
    _, together = observed(values)
    _, apart = observed(values[:, :250].copy())  # Too few cells for threads.
    for field in ("excess", "expected", "residual"):
        np.testing.assert_array_equal(together[field][:, :250], apart[field])
