"""What the default settings promise on tables."""

import re

import numpy as np
import pyarrow as pa
import pytest
from support import score_table, started_model

HEALTHY = {
    "gaussian": lambda random, shape: random.normal(50, 3, shape),
    "log-normal": lambda random, shape: random.lognormal(0, 1, shape),
    "student": lambda random, shape: random.standard_t(3, shape),
    "pareto": lambda random, shape: random.pareto(2, shape),
    "uniform": lambda random, shape: random.random(shape),
    "modes in each column": lambda random, shape: random.normal(random.choice([0, 10, 30], shape)),
    "clusters": lambda random, shape: random.normal(
        random.choice([0, 10, 30], (shape[0], 1), p=[0.7, 0.24, 0.06]), 1, shape
    ),
    "counts": lambda random, shape: random.poisson(2, shape),
    "rare counts": lambda random, shape: random.poisson(0.05, shape),
    "mostly zero": lambda random, shape: random.exponential(20, shape) * (random.random(shape) < 0.05),
    "correlated": lambda random, shape: random.normal(0, 1, (shape[0], 1)) + random.normal(0, 0.1, shape),
}


def table_of(values):
    return {f"c{index}": column for index, column in enumerate(values.T)}


def flags(values, **settings):
    return score_table(table_of(values), **settings)["is_anomaly"].to_numpy()


@pytest.mark.parametrize("columns", [1, 8])
@pytest.mark.parametrize("kind", HEALTHY)
def test_healthy_rows_are_left_alone(kind, columns):
    assert flags(HEALTHY[kind](np.random.default_rng(1), (50_000, columns))).mean() <= 0.001


def test_a_score_is_a_rarity():
    scores = score_table(table_of(np.random.default_rng(2).normal(size=(50_000, 5))))["anomaly_score"].to_numpy()
    assert (scores > 1).mean() == pytest.approx(0.1, rel=0.25)
    assert (scores > 2).mean() == pytest.approx(0.01, rel=0.4)


@pytest.mark.parametrize("columns", [8, 100])
@pytest.mark.parametrize("wild", [None, 65535, np.inf, -1e300])
def test_spikes_are_flagged_and_named(wild, columns):
    random = np.random.default_rng(3)
    values = random.normal(100, 2, (10_000, columns))
    rows, spiked = np.arange(1000, 10_000, 300), random.integers(columns, size=30)
    values[rows, spiked] = 100 + 24 * random.choice([-1, 1], 30)
    if wild:
        values[[100, 700]] = wild
    reasons = score_table(table_of(values))["anomaly_reason"].take(rows).to_pylist()
    assert sum((reason or "").startswith(f"c{column}=") for reason, column in zip(reasons, spiked, strict=True)) >= 29


def test_a_reason_gives_the_value_and_the_usual_range():
    voltage = np.random.default_rng(4).normal(227, 10, 3000).round()
    voltage[2500] = 781
    reason = score_table({"voltage": voltage})["anomaly_reason"][2500].as_py()
    low, high = map(int, re.fullmatch(r"voltage=781 \(usual (\d+) to (\d+)\)", reason).groups())
    assert (low, high) == pytest.approx(np.percentile(voltage, [0.5, 99.5]), abs=3)


@pytest.mark.parametrize(("noise", "others"), [(0.02, 0), (0.1, 0), (0.1, 6), (0.05, 30)])
def test_a_broken_correlation_is_flagged(noise, others):
    random = np.random.default_rng(5)
    values = random.normal(size=(10_000, 2 + others))
    rows = np.arange(1000, 10_000, 100)
    values[rows, 0] = random.uniform(0.8, 1.5, len(rows)) * random.choice([-1, 1], len(rows))
    values[:, 1] = values[:, 0] + random.normal(0, noise, 10_000)
    values[rows, 1] *= -1
    verdicts = score_table(table_of(values))
    reasons = verdicts["anomaly_reason"].take(rows).drop_null().to_pylist()
    assert len(reasons) >= 0.9 * len(rows)
    assert np.mean(["c0=" in reason and "c1=" in reason for reason in reasons]) >= 0.9
    assert np.delete(verdicts["is_anomaly"].to_numpy(), rows).mean() <= 0.001


@pytest.mark.parametrize("kind", ["scattered", "huddled", "one column"])
def test_gross_outliers_do_not_become_normal(kind):
    random = np.random.default_rng(6)
    values, gross = random.normal(size=(20_000, 6)), random.random(20_000) < 0.03
    if kind == "scattered":
        values[gross] = random.uniform(-20, 20, (gross.sum(), 6))
    else:
        values[gross, : 6 if kind == "huddled" else 1] += 12
    flagged = flags(values)
    assert flagged[gross].mean() >= 0.9
    assert flagged[~gross].mean() <= 0.001


def test_a_new_category_is_flagged():
    random = np.random.default_rng(7)
    regions = random.choice(["north", "south", "east"], 5000).tolist()
    regions[4000] = "mars"
    verdicts = score_table({"region": regions, "load": random.normal(size=5000)})
    assert verdicts["anomaly_reason"][4000].as_py() == "region=mars (new after 4,000 records)"
    assert verdicts["is_anomaly"].to_numpy().sum() <= 3


@pytest.mark.parametrize("change", ["level", "spread"])
def test_a_lasting_change_is_flagged_and_then_accepted(change):
    values = np.random.default_rng(8).normal(size=(30_000, 4))
    values[20_000:] = values[20_000:] + 10 if change == "level" else values[20_000:] * 10
    flagged = flags(values)
    assert flagged[20_000:20_100].mean() > 0.8
    assert flagged[25_000:].mean() <= 0.001


@pytest.mark.parametrize("columns", [1, 2, 5])
def test_five_far_points_among_few(columns):
    for seed in range(20):
        random = np.random.default_rng(seed)
        flagged = flags(np.vstack([random.normal(0, 1, (100, columns)), random.normal(8, 0.5, (5, columns))]))
        assert flagged[100:].all(), seed
        assert flagged[:100].sum() <= 2, seed


def test_missing_cells_cost_only_themselves():
    random = np.random.default_rng(9)
    values = random.normal(0, 1, (20_000, 1)) + random.normal(0, 0.1, (20_000, 4))
    values[random.random(values.shape) < 0.1] = np.nan
    values[15_000] = [np.nan, 40, 0, np.nan]
    verdicts = score_table(table_of(values))
    assert verdicts["anomaly_reason"][15_000].as_py().startswith("c1=40 ")
    assert verdicts["is_anomaly"].to_numpy().mean() <= 0.001
    assert np.isfinite(verdicts["anomaly_score"].to_numpy()).all()


def test_scores_keep_rising_without_becoming_absurd():
    values = np.random.default_rng(10).normal(size=(3000, 3))
    values[[2100, 2300, 2500, 2700], 0] = 10, 100, 1e4, 1e9
    scores = score_table(table_of(values))["anomaly_score"].to_numpy()[[2100, 2300, 2500, 2700]]
    assert (np.diff(scores) > 0).all()
    assert scores[-1] < 100


def test_a_column_that_begins_late_is_modelled():
    random = np.random.default_rng(11)
    late = random.normal(5, 1, 4000)
    late[3500] = 90
    verdicts = score_table({"early": random.normal(size=4000), "late": pa.array(late, mask=np.arange(4000) < 1000)})
    assert verdicts["anomaly_reason"][3500].as_py().startswith("late=90 ")


def groups(shares, columns, count=20_000):
    random = np.random.default_rng(7)
    centres = random.normal(0, 20, (len(shares), columns))
    return (centres[random.choice(len(shares), count, p=shares)] + random.normal(size=(count, columns))).T


@pytest.mark.parametrize("columns", [3, 8])
def test_a_small_group_among_groups_is_normal(columns):
    verdicts = score_table({f"x{index}": row for index, row in enumerate(groups([0.5, 0.3, 0.17, 0.03], columns))})
    assert verdicts["is_anomaly"].to_numpy()[2048:].mean() <= 0.0005  # The first few of them cannot show a group.


@pytest.mark.parametrize("faulty_columns", [1, 4])
def test_a_recurring_fault_among_groups_is_still_a_fault(faulty_columns):
    values = groups([0.4, 0.3, 0.3], 4)
    values[:faulty_columns, ::34] += 12 * values[:faulty_columns].std(1, keepdims=True)
    verdicts = score_table({f"x{index}": row for index, row in enumerate(values)})
    assert verdicts["is_anomaly"].to_numpy()[::34].mean() > 0.95


def test_many_heavy_tails_stay_quiet_and_hide_no_spike():
    values = np.random.default_rng(3).normal(size=(100, 12_000))
    values[20:] = np.exp(values[20:])
    values[7, 3000::1000] += 12
    flagged = score_table({f"x{index}": row for index, row in enumerate(values)})["is_anomaly"].to_numpy()
    assert flagged[3000::1000].all()
    assert flagged.sum() <= 9 + 12


@pytest.mark.parametrize("period", [2, 3, 4])
@pytest.mark.parametrize("other_kind", [np.nan, 50])
def test_records_that_take_turns_are_normal(period, other_kind):
    values = np.random.default_rng(period).normal(size=(12_000, 2))
    values[1::period, 0] += other_kind
    assert flags(values).mean() <= 0.001
    assert flags(values[:1800, :1]).sum() <= 2


@pytest.mark.parametrize("share", [0.003, 0.02])
def test_a_small_group_is_flagged_although_none_of_its_values_is_rare(share):
    random = np.random.default_rng(12)
    values, members = random.standard_t(3, (20_000, 20)), random.random(20_000) < share
    values[members] = random.normal(random.choice([-4, 4], 20), 1, (members.sum(), 20))
    flagged = flags(values)
    assert flagged[10_000:][members[10_000:]].mean() >= 0.9
    assert flagged[~members].mean() <= 0.002


MINORITIES = {
    "flag": lambda random, count: random.random(count) < 0.01,
    "code": lambda random, count: random.choice([1, 2, 3, 9], count, p=[0.6, 0.3, 0.09, 0.01]),
    "empty replies": lambda random, count: random.normal(20, 1, count) * (random.random(count) > 0.05),
}


@pytest.mark.parametrize("kind", MINORITIES)
def test_a_common_minority_is_accepted(kind):
    random = np.random.default_rng(13)
    values = np.column_stack([random.normal(size=(20_000, 4)), MINORITIES[kind](random, 20_000)])
    assert flags(values)[5000:].mean() <= 0.001


def test_a_gross_value_among_codes_stays_a_fault():
    values = np.random.default_rng(14).integers(1, 6, (10_000, 2))
    values[50::100, 0] = 999
    assert flags(values)[1050::100].all()


def test_a_stated_range_lies_within_what_the_column_has_shown():
    random = np.random.default_rng(15)
    sizes = random.lognormal(5, 1.5, 12_000).round()
    values = np.column_stack([sizes, sizes * random.uniform(0.9, 1, 12_000), random.beta(8, 1, 12_000) * 100])
    values[range(500, 12_000, 50), random.integers(3, size=230)] *= random.choice([0.01, 30, 1e4], 230)
    ranges = [
        (row, int(column), float(low), float(high))
        for row, reason in enumerate(score_table(table_of(values), sensitivity=30)["anomaly_reason"].to_pylist())
        for column, low, high in re.findall(r"c(\d)=\S+ \((?:usual|expected) ([\d.-]+) to ([\d.-]+)", reason or "")
    ]
    assert len(ranges) > 100
    for row, column, low, high in ranges:
        before, rounding = values[: max(row, 256), column], 0.06 * (high - low)
        assert before.min() - rounding <= low < high <= before.max() + rounding


@pytest.mark.parametrize("later_share", [0.04, 0.9])
def test_a_mostly_empty_column_is_judged_by_its_real_values(later_share):
    random = np.random.default_rng(16)
    values = random.normal(100, 15, (6000, 4))
    values[random.random(6000) > np.where(np.arange(6000) < 1500, 0.04, later_share), 0] = np.nan
    values[5000, 0] = 900
    verdicts = score_table(table_of(values))
    assert verdicts["is_anomaly"].to_numpy().mean() <= 0.002
    low, high = map(float, re.findall(r"usual (\S+) to (\S+)\)", verdicts["anomaly_reason"][5000].as_py())[0])
    assert 40 < low < 75 < 125 < high < 160


def test_the_next_group_of_a_grouped_file_is_no_surprise():
    grouped = score_table({"state": np.repeat([f"s{number}" for number in range(20)], 900)}, rows=700)
    assert not any("state=s" in reason for reason in grouped["anomaly_reason"][3600:].drop_null().to_pylist())
    modes = score_table({"mode": np.repeat([*"abcd" * 5, "new"], 900)})
    assert modes["anomaly_reason"][18_000].as_py() == "mode=new (new after 18,000 records)"


@pytest.mark.parametrize(("kinds", "found"), [("abc", ["kind"]), ("aab", []), ("abab", [])])
def test_groups_that_outlast_the_warm_up_are_seen_ahead(kinds, found):
    table = pa.table({"kind": np.repeat(list(kinds), 1000), "x": np.random.default_rng(17).random(1000 * len(kinds))})
    scorer = started_model(table).scorer
    scorer.look_ahead([table[:700], table[700:]])
    assert scorer.sorted_columns == found


def test_amounts_that_grow_may_still_be_small():
    values = np.random.default_rng(18).lognormal(size=(20_000, 3)) * np.linspace(1, 6, 20_000)[:, None]
    assert flags(values).mean() <= 0.004


def test_a_steady_drift_is_followed():
    values = np.random.default_rng(19).normal(size=(20_000, 3)) + np.linspace(0, [15, -15, 0], 20_000)
    values[19_000, 0] -= 12
    flagged = flags(values)
    assert flagged[19_000]
    assert flagged.mean() <= 0.001
