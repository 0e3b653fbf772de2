"""Incidents of conditions that last, such as a fall in volume."""

import datetime
import json

import numpy as np
import pytest

from oddflow.core.evidence import Evidence, Observation, Onset, Recovery, findings
from oddflow.core.settings import load_settings
from oddflow.model.judge import Judge
from oddflow.model.rules import Circumstances

ROWS, MINUTE = 400, 60 * 10**9


def onset(row, rarity=6, is_repeat=False):
    return lambda start: Onset(
        row - start, 7, rarity, findings("missing", [f"at {row}"], column="a"), is_repeat=is_repeat
    )


def recovery(row):
    return lambda start: Recovery(row - start, 7)


def judged(changes, odd_rows=(), step=ROWS, **settings):
    """Return the incident of each flagged row and the events, restarting after every step."""
    settings, rarity = load_settings(flags=settings), np.isin(np.arange(ROWS), odd_rows) * np.float32(5)
    judge, numbers, events = Judge(settings), [], []
    for start in range(0, ROWS, step):
        rows = np.arange(start, min(start + step, ROWS))
        evidence = Evidence(rarity[rows], lambda flagged: findings("empty", ["a cell"] * len(flagged), column="a"))
        here = [change for make in changes if 0 <= (change := make(start)).row < len(rows)]
        judgement = judge.decide(
            Circumstances(rows - start, Observation([evidence], rows * MINUTE, changes=here), list), None
        )
        numbers += judgement.verdicts["anomaly_incident"].to_pylist()
        events += [(event.event, event.incident, event.last_record, event.reason) for event in judgement.events]
        state, judge = json.loads(json.dumps(judge.state())), Judge(settings)
        judge.restore(state)
    return {row: number for row, number in enumerate(numbers) if number}, events


@pytest.mark.parametrize("step", [1, 7, ROWS])
def test_one_record_is_flagged_and_the_incident_lasts_until_the_recovery(step):
    numbers, events = judged([onset(50), onset(150, 9, is_repeat=True), recovery(300)], [200], step)
    assert numbers == {50: 1, 200: 2}
    assert events == [
        ("open", 1, None, "at 50"),
        ("open", 2, None, "a cell"),
        ("close", 2, 201, "a cell"),
        ("close", 1, 301, "at 150"),
    ]


@pytest.mark.parametrize("step", [1, 7, ROWS])
def test_it_takes_over_the_incident_of_its_first_cell(step):
    numbers, events = judged([onset(50), recovery(300)], [40, 60], step)
    assert numbers == {40: 1, 50: 1, 60: 2}
    assert events[-1] == ("close", 1, 301, "at 50")


def test_what_outlasts_a_maintenance_window_is_reported_when_that_ends():
    changes = [onset(50), *(onset(row, is_repeat=True) for row in (100, 150, 200)), recovery(300)]
    assert judged(changes, mute=[{"until": datetime.datetime(1970, 1, 1, 2)}])[0] == {150: 1}


def test_an_onset_below_the_threshold_opens_nothing():
    assert judged([onset(50), recovery(300)], threshold=7) == ({}, [])
