import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from jobs.diff.loads import orders

import oddflow
from oddflow.features.sample import mixed
from oddflow.jobs.diff.duplicates import Duplicates

OLD, NEW = orders(0), orders(1, day=1)


def found(old, new, **settings):
    changes = oddflow.diff(old, new, **settings)
    assert changes["is_anomaly"].all()
    return list(zip(changes["column"].fillna(""), changes["change"], changes["anomaly_reason"], strict=True))


def every(step):
    return NEW.index % step == 0


@pytest.mark.parametrize("rows", [1, 12, 300, 5000, 60_000])
def test_two_loads_of_one_source_do_not_differ(rows):
    assert found(orders(2, rows), orders(3, rows, day=1)) == []


def test_hundreds_of_skewed_columns_do_not_differ():
    random = np.random.default_rng(0)
    draws = (lambda: random.pareto(0.8, 1000), lambda: random.zipf(2, 1000), lambda: random.random(1000) < 0.01)
    old, new = ({f"c{place}": draws[place % 3]() for place in range(300)} for _ in range(2))
    assert found(old, new) == []


def test_dates_and_ids_move_on_under_any_name():
    def load(day, prefix="B"):
        date, rows = pd.Timestamp("2026-01-31") + pd.Timedelta(days=day), np.arange(2000)
        columns = {"file": f"in_{date:%Y%m%d}.csv", "on": f"{date:%A}", "DayOfWeek": date.day_of_week}
        columns |= {"stamp": int(f"{date:%Y%m%d}"), "invoice": day * 500 + rows * 7 % 500}
        return pd.DataFrame(columns | {"basket": [f"{prefix}{day * 100 + row // 20:05}" for row in rows]})

    assert found(load(0), load(1)) == []
    assert {change[0] for change in found(load(0), load(1, "X").assign(on="never"))} == {"basket", "on"}


def test_records_that_come_in_batches_prove_less():
    def load(seed, empty=0.2):
        random = np.random.default_rng(seed)
        shops = random.choice(list("abcdef"), 200)
        return pd.DataFrame({"shop": shops, "code": np.where(random.random(200) < empty, None, "x")}).take(
            np.arange(5000) // 25
        )

    assert [change for seed in range(8) for change in found(load(seed), load(seed + 8))] == []
    assert [change[:2] for change in found(load(0), load(1, 0.7))] == [("code", "missing")]


def test_a_shift_of_all_numbers_is_not_told_as_one_of_a_common_value():
    sizes = np.random.default_rng(0).poisson(30, 5000)
    assert found({"size": sizes}, {"size": sizes + 4})[0][2].startswith("size is higher")


def test_a_certain_but_small_difference_is_none():
    random = np.random.default_rng(0)
    old, new = (
        {"level": random.normal(shift, 1, 200_000), "side": random.choice(["a", "b"], 200_000, p=[share, 1 - share])}
        for shift, share in ((0, 0.5), (0.1, 0.52))
    )
    assert found(old, new) == []


@pytest.mark.parametrize(
    ("new", "column", "change", "said"),
    [
        (NEW[::2], "", "fewer", "2,500 rows, 50% fewer (was 5,000)"),
        (NEW[:0], "", "fewer", "no rows"),
        (NEW.drop(columns="ref"), "ref", "gone", "ref is gone"),
        (NEW.assign(tax=1), "tax", "new", "tax is a new column"),
        (NEW.assign(items=NEW["items"].astype(str)), "items", "type", "stored as text (was numbers)"),
        (NEW.assign(total=NEW["total"].mask(every(5))), "total", "missing", "empty in 20% of records (was 0%)"),
        (NEW.assign(note=None), "note", "missing", "empty in 100%"),
        (NEW.assign(placed=NEW["placed"].mask(every(4), "soon")), "placed", "type", "not a time in 25%"),
        (NEW.assign(total=NEW["total"] * 100), "total", "value", "about 100 times larger, as if its unit changed"),
        (NEW.assign(total=NEW["total"] + 10), "total", "value", "is higher"),
        (NEW.assign(total=NEW["total"].mask(every(25), NEW["total"] * 1000)), "total", "value", "is above"),
        (NEW.assign(total=NEW["total"].mask(every(50), -NEW["total"])), "total", "value", "is below 0 in 2%"),
        (NEW.assign(total=NEW["total"].mask(every(20), 0)), "total", "more", "is 0 in 5%"),
        (NEW.assign(method=NEW["method"].mask(every(100), "coin")), "method", "new", 'new value "coin" in 1%'),
        (NEW.assign(method=NEW["method"].replace("voucher", "card")), "method", "gone", 'no longer has "voucher"'),
        (NEW.assign(method=NEW["method"].mask(every(4), "voucher")), "method", "more", 'is "voucher" in 27%'),
        (NEW.assign(gift=NEW["gift"] | every(3)), "gift", "more", 'is "true" in 40%'),
        (NEW.assign(town=NEW["town"].mask(every(5), NEW["ref"])), "town", "new", "rare values"),
        (NEW.assign(ref=NEW["ref"].mask(every(10), NEW["ref"].shift(-1))), "ref", "more", "earlier value in 10%"),
        (NEW.assign(ref=NEW["ref"].mask(every(10), "R0")), "ref", "more", 'is "R0" in 10%'),
        (pd.concat([NEW, NEW[::10]]), "", "more", "duplicates of an earlier row in 9.1%"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_fault_is_one_finding(new, column, change, said):
    changes = found(OLD, new)
    assert [change[:2] for change in changes] == [(column, change)], changes
    assert said in changes[0][2]


def test_formats_and_chunks_make_no_difference(tmp_path):
    OLD.astype({"total": "float32"}).to_parquet(tmp_path / "old.parquet")
    NEW.to_json(tmp_path / "new.jsonl", orient="records", lines=True)
    NEW.assign(total=NEW["total"].astype(str).mask(every(50), "#REF!")).to_csv(tmp_path / "bad.csv", index=False)
    assert found(tmp_path / "old.parquet", tmp_path / "new.jsonl") == []
    changes = found(tmp_path / "old.parquet", tmp_path / "bad.csv")
    assert changes == [("total", "type", 'total is not a number in 2% of records, such as "#REF!" (was 0%)')]
    assert found(tmp_path / "old.parquet", tmp_path / "bad.csv", chunk_rows=333) == changes


def test_a_rare_json_field_may_be_absent():
    records = [{"a": row % 7, "b": row % 3} for row in range(1000)]
    assert found([*records, {"a": 1, "b": 1, "rare": 1}], records) == []
    assert found(records, [{"a": record["a"]} for record in records]) == [("b", "gone", "b is gone")]


def test_what_good_runs_differ_in_is_no_change():
    small, dear = orders(4, 1500), orders(5).assign(total=lambda frame: frame["total"] * 3)
    usual = NEW[::2].assign(total=NEW["total"] * 1.7)
    assert len(found(OLD, usual)) == 2
    assert found([OLD, small, dear], usual) == []
    assert [change[0] for change in found([OLD, small, dear], NEW.assign(total=NEW["total"] * 100))] == ["total"]


def test_options_say_what_is_compared():
    spoiled = NEW.assign(total=NEW["total"] * 100, method="coin").drop(columns="note")
    assert {change[0] for change in found(OLD, spoiled, ignore="method,note")} == {"total"}
    assert {change[0] for change in found(OLD, spoiled, columns="method")} == {"method"}
    for option in ("columns", "ignore", "key", "time"):
        with pytest.raises(oddflow.UsageError, match="did you mean 'total'"):
            oddflow.diff(OLD, NEW, **{option: "totl"})


def test_levels_are_compared_within_each_key():
    random = np.random.default_rng(0)
    old, new = (pd.DataFrame({"pump": np.arange(8000) % 40, "flow": random.normal(50, 1, 8000)}) for _ in range(2))
    new.loc[new["pump"] == 7, "flow"] -= 2
    assert found(old, new) == []
    ((_, _, reason),) = found(old, new, key="pump")
    assert reason.startswith("flow where pump=7 is lower")


def test_readings_that_wander_need_a_larger_change():
    times = pd.date_range("2026-01-01", periods=5000, freq="min")
    old = pd.DataFrame({"time": times, "heat": 20 + np.sin(np.arange(5000) / 200)})
    assert found(old, old.assign(heat=old["heat"] + 0.3)) == []
    assert len(found(old, old.assign(heat=old["heat"] + 3))) == 1


def test_a_model_stands_for_its_data(tmp_path):
    kept = ["ref", "total", "items", "method", "note"]
    model = oddflow.fit(OLD[kept])
    model.save(path := tmp_path / "orders.model")
    spoiled = NEW[kept].assign(total=NEW["total"] / 100, method=NEW["method"].mask(every(5))).drop(columns="ref")
    for old in (model, path):
        assert found(old, NEW[kept][:1000]) == []
        assert [change[:2] for change in found(old, spoiled)] == [
            ("ref", "gone"),
            ("total", "value"),
            ("method", "missing"),
        ]


def test_secrets_are_not_quoted():
    old = {"password": ["hunter"] * 200, "link": ["https://a:one@example.org"] * 200}
    new = {"password": ["gatherer"] * 200, "link": ["https://a:two@example.org"] * 200}
    said = str(found(old, new))
    assert "example.org" in said
    assert not any(secret in said for secret in ("hunter", "gatherer", "one@", "two@"))


def test_odd_columns_are_compared_without_an_error():
    def table(huge):
        columns = {"list": [[1], None], "bytes": [b"\xff", b""], "none": [None, None], "huge": [huge, -huge]}
        columns |= {"infinite": [np.inf, np.nan], "span": pa.array([1, 2], pa.duration("s")).to_pylist()}
        return pa.table({name: values * 200 for name, values in columns.items()})

    assert oddflow.diff(table(1e300), table(1e300)).num_rows == 0
    assert oddflow.diff(table(1e300), table(1e-300))["column"].to_pylist() == ["huge"]


def test_duplicates_are_found_however_far_apart():
    duplicates = Duplicates()
    for part in np.split(np.append(np.arange(900_000), np.arange(100_000)).astype(np.uint64), 50):
        duplicates.add(mixed(part))
    assert duplicates.repeats.value == pytest.approx(0.1, abs=0.01)
    assert duplicates.distinct == pytest.approx(900_000, rel=0.03)
