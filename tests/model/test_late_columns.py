"""Columns, and kinds of values, that the warm-up did not show."""

import io

import numpy as np
import pyarrow as pa
import pytest
from support import started_model

import oddflow
from oddflow.core.evidence import Observation
from oddflow.features.unforeseen import under_review
from oddflow.model.model import Model
from oddflow.state.archive import read_archive, write_archive

ROWS = np.arange(3000)
TIMES = 1_772_000_000 + 60 * ROWS
FAULT = 2700


def noise(mean, spread=0.2, seed=0):
    return np.random.default_rng(seed).normal(mean, spread, len(ROWS)).round(2)


def with_fault(values, value):
    return np.where(ROWS == FAULT, value, values)


def joining_devices():
    """A fridge at the temperature of the room is wrong only for its own key."""
    celsius = with_fault(noise(np.where(ROWS % 2, 21, 4)), 21)
    device = np.where(ROWS < 400, "hall", np.where(ROWS % 2, "room", "fridge"))
    late = {"lux": pa.array(noise(300), mask=ROWS >= 400), "celsius": pa.array(celsius, mask=ROWS < 400)}
    return pa.table({"ts": TIMES, "device": device} | late), "celsius"


def topics(numbers, words, numbers_from=0):
    is_number = (ROWS % 3 == 1) & (numbers_from <= ROWS)
    topic = np.where(is_number, "celsius", np.where(ROWS % 3 == 0, "leak", "door"))
    door = np.random.default_rng(0).choice(["true", "false"], len(ROWS))
    value = np.where(is_number, numbers.astype(str), np.where(topic == "leak", words, door))
    return pa.table({"ts": TIMES, "topic": topic, "value": value}), "value"


def numeric_topic(numbers_from):
    table, column = topics(np.where(ROWS == FAULT + 1, 85, noise(21)), "false", numbers_from)
    return table.slice(1), column


def late_table_column():
    return pa.table({"a": noise(5), "b": pa.array(with_fault(noise(9, seed=1), 99), mask=ROWS < 500)}), "b"


def placeholder(until):
    values = np.where(until > ROWS, "offline", with_fault(noise(50, seed=1), 9999).astype(str))
    return pa.table({"a": noise(5), "b": values}), "b"


def words_after_numbers():
    words = with_fault(np.random.default_rng(0).choice(["small", "large"], len(ROWS)), "smoke")
    return pa.table({"a": noise(5), "b": np.where(ROWS < 300, noise(9, seed=1).astype(str), words)}), "b"


def ramp():
    return pa.table({"a": noise(5), "b": np.where(ROWS < 400, ROWS, with_fault(noise(400, 3, 1), 900))}), "b"


CASES = {
    "devices join": joining_devices,
    "numbers among topics": lambda: numeric_topic(0),
    "a topic of numbers joins": lambda: numeric_topic(900),
    "a word that is new for its topic": lambda: topics(noise(21), with_fault("false", "true")),
    "a table gains a column": late_table_column,
    "placeholders in the warm-up": lambda: placeholder(200),
    "placeholders beyond the warm-up": lambda: placeholder(700),
    "words after numbers": words_after_numbers,
    "a ramp is no counter": ramp,
}


def settings_for(table):
    return {"key": [name for name in ("device", "topic") if name in table.column_names]}


def restarted(model):
    write_archive(file := io.BytesIO(), "model", model.state())
    again = Model(model.settings)
    again.restore(read_archive(io.BytesIO(file.getvalue()), "model", "saved"))
    return again


@pytest.mark.parametrize("case", CASES)
def test_the_fault_is_found_whatever_the_chunks_and_restarts(case):
    table, column = CASES[case]()
    whole = started_model(table, **settings_for(table)).score(table)
    flagged = np.flatnonzero(whole["is_anomaly"])
    assert flagged[flagged > 1500].tolist() == [FAULT]
    assert f"{column}=" in whole["anomaly_reason"][FAULT].as_py()

    model, parts = started_model(table, **settings_for(table)), []
    for start in range(0, len(table), 211):
        parts.append(model.score(table.slice(start, 211)))
        model = restarted(model) if start % 2 == 0 else model
    assert pa.concat_tables(parts).equals(whole)


def test_a_fitted_model_takes_the_role_from_all_records():
    scored = oddflow.score(placeholder(700)[0], two_pass=True)
    assert scored["anomaly_reason"][FAULT].as_py().startswith("b=9999 (usual")


def test_row_numbers_and_codes_get_no_model():
    table = pa.table({"line": ROWS % 1000, "zip": np.array(["01067", "04109"])[ROWS % 2], "a": noise(5)})
    model = started_model(table)
    model.score(table)
    assert model.late_columns.groups == []


def test_a_late_device_that_falls_silent_is_reported_once():
    table, _ = joining_devices()
    table = table.filter((ROWS < 2000) | (ROWS % 2 == 1))
    silences = started_model(table, key=["device"]).assess(table).observation.silences
    assert [silence.key_name for silence in silences].count("fridge") == 1


def test_exempt_records_are_not_learned_from():
    table, _ = joining_devices()
    is_exempt = (ROWS >= 400) & (ROWS < 600) | (ROWS >= 1000) & (ROWS < 2600)
    celsius = pa.array(np.where(is_exempt & (ROWS % 4 == 0), 21, table["celsius"].to_numpy()), from_pandas=True)
    table, observation = table.set_column(3, "celsius", celsius), Observation([])
    started_model(table, key=["device"]).late_columns.extend(observation, table, lambda *_: is_exempt)
    assert observation.highest_rarity(len(table))[FAULT] > 4


def test_reviews_do_not_depend_on_chunks():
    whole = under_review(0, 200_000, 64)
    assert np.flatnonzero(np.diff(whole.astype(int)) > 0).tolist()[-4:] == [32_767, 65_535, 131_071, 196_607]
    assert np.array_equal(np.concatenate([under_review(first, 50, 64) for first in range(0, 200_000, 50)]), whole)


def test_no_secret_waits_in_the_state():
    records = [{"level": level} for level in noise(20).tolist()]
    records[FAULT] |= {"api_token": "hunter2", "remark": "harmless"}
    pipeline = oddflow.Pipeline()
    pipeline.score(records)
    write_archive(stored := io.BytesIO(), "model", pipeline._loop.model.state())
    assert b"harmless" in stored.getvalue() and b"hunter2" not in stored.getvalue()
