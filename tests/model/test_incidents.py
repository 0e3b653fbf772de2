import json

import numpy as np
import pytest

from oddflow.core.evidence import Observation, Silence, findings
from oddflow.model.incidents import Flags, Incidents

SECOND = 10**9


def run(scores, keys=None, times=None, step=None, silences=(), **options):
    """Return ids and events, restarting from saved state after every step."""
    options = {"quiet_records": 30} | options
    incidents, numbers, events = Incidents(**options), [], []
    for start in range(0, len(scores), step or len(scores)):
        part = slice(start, start + (step or len(scores)))
        observation = Observation(
            [],
            times=None if times is None else times[part],
            keys=None if keys is None else keys[part],
            silences=[Silence(row - start, *rest) for row, *rest in silences if part.start <= row < part.stop],
        )
        flagged = np.flatnonzero(scores[part] >= 4)
        reasons = [f"row {start + row}" for row in flagged]
        flags = Flags(flagged, scores[part][flagged], findings("spike", reasons))
        numbers += incidents.observe(observation, len(scores[part]), flags)[0].tolist()
        events += incidents.events()
        state = json.loads(json.dumps(incidents.state()))
        incidents = Incidents(**options)
        incidents.restore(state)
    return numbers, [event.as_dict() for event in events + incidents.finish()]


def scores_with(flags, rows=200):
    scores = np.zeros(rows)
    scores[list(flags)] = list(flags.values())
    return scores


def test_flags_close_together_are_one_incident():
    numbers, events = run(scores_with({10: 5, 15: 9, 21: 6}), times=np.arange(200) * SECOND, quiet_records=5)
    assert numbers == [1, 1, 2]
    assert [(event["event"], event["incident"]) for event in events] == [
        ("open", 1), ("close", 1), ("open", 2), ("close", 2),
    ]  # fmt: skip
    assert events[1] == {
        "event": "close", "incident": 1, "key": None, "kind": "spike",
        "start": "1970-01-01T00:00:10", "end": "1970-01-01T00:00:15", "first_record": 11, "last_record": 16,
        "count": 2, "peak_score": 9, "reason": "row 15", "source": None, "line": None, "record": None, "template": None,
    }  # fmt: skip


def test_each_key_counts_its_own_quiet_records():
    keys = np.arange(200, dtype=np.uint64) % 10
    assert run(scores_with({10: 5, 11: 5, 60: 5, 71: 5}), keys, quiet_records=5)[0] == [1, 2, 1, 3]


def test_quiet_seconds_hold_an_incident_open():
    scores, times = scores_with({10: 5, 60: 5, 190: 5}), np.arange(200) * SECOND
    assert run(scores, times=times, quiet_records=5, quiet_seconds=60)[0] == [1, 1, 2]


def test_a_silence_ends_with_the_next_record_of_its_key():
    keys = np.zeros(200, np.uint64)
    keys[150] = 7
    _, events = run(scores_with({150: 5}), keys, np.arange(200) * SECOND, silences=[(50, 7, "pump", 0, 5.0, "gone")])
    assert [(event["event"], event["kind"], event["count"]) for event in events] == [
        ("open", "silent", 0), ("close", "silent", 0), ("open", "spike", 1), ("close", "spike", 1),
    ]  # fmt: skip
    assert events[1]["end"] == "1970-01-01T00:02:30"


@pytest.mark.parametrize("step", [1, 7, 100])
@pytest.mark.parametrize("quiet_seconds", [0, 40])
def test_cuts_and_restarts_change_nothing(step, quiet_seconds):
    random = np.random.default_rng(step)
    scores, keys = random.exponential(1.6, 600), random.integers(0, 4, 600).astype(np.uint64)
    options = {
        "times": np.arange(600) * SECOND,
        "silences": [(row, (int(keys[row]) + 1) % 4, "pump", 0, 5.0, "gone") for row in (77, 300, 599)],
        "quiet_records": 5,
        "quiet_seconds": quiet_seconds,
    }
    assert run(scores, keys, step=step, **options) == run(scores, keys, **options)


def test_a_plain_observation_needs_no_time_or_key():
    incidents = Incidents(30)
    flags = Flags(np.array([0]), np.array([9.0]), findings("outlier", ["odd"]))
    assert incidents.observe(Observation([]), 1, flags)[0].tolist() == [1]
    assert incidents.open_count == 1


@pytest.mark.parametrize("step", [1, 13])
def test_an_incident_whose_key_never_returns_is_closed(step, monkeypatch):
    monkeypatch.setattr("oddflow.model.incidents.ABANDONED_AFTER_RECORDS", 50)
    scores, keys = scores_with(dict.fromkeys([*range(20), 150], 5)), np.arange(200, dtype=np.uint64)
    _, events = run(scores, keys, step=step)
    assert [event["event"] for event in events] == ["open"] * 20 + ["close"] * 20 + ["open", "close"]
    assert events == run(scores, keys)[1]
