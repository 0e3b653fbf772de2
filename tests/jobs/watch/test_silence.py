"""When a source counts as silent."""

import time
from types import SimpleNamespace

import numpy as np
import pytest
from jobs.watch.watching import append, readings

from oddflow.jobs.watch import silence as module
from oddflow.state.store import Store

MINUTE, HOUR, DAY = 60, 3600, 86_400


@pytest.fixture
def patience(monkeypatch):
    """Returns how many seconds pass without a report, after a backlog with some gaps and arrivals with others."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now, time=time.time)
    monkeypatch.setattr(module, "time", clock)
    silence = module.Silence(SimpleNamespace(key="feed", is_standing_by=False), None)

    def after(seconds, heard):
        clock.now += seconds
        return silence.observe(heard=heard, is_muted=lambda *_: False)

    def measure(backlog, arrivals):
        for times in np.array_split(np.cumsum([0, *backlog]) * 10**9, 3):
            silence.note_times(times)
        for gap in arrivals:
            after(gap, heard=True)
        while not after(max(1, silence.seconds // 100), heard=False):
            pass
        return silence.seconds

    return measure


@pytest.mark.parametrize(
    ("backlog", "arrivals", "expected"),
    [
        ([], [], HOUR),
        ([], [0.01] * 500, HOUR),  # A burst.
        ([], [0.1] * 200, 15),
        ([], [30 * MINUTE] + [1] * 30, 15),  # The writer started late.
        ([], [1] * 30 + [DAY] + [1] * 30, 75),
        ([], [10 * MINUTE] * 30, 50 * MINUTE),
        ([10 * MINUTE] * 2000, [0.6] * 30, 50 * MINUTE),
        (([1] * 999 + [12 * HOUR]) * 5, [1] * 30, 60 * HOUR),
        ([1] * 999 + [DAY] + [1] * 99, [1] * 30, 15),  # One outage.
        (([1] * 99 + [-(10**9), 10**9]) * 5, [1] * 30, 15),  # Wrong clocks.
    ],
)
def test_the_limit_follows_the_pace(patience, backlog, arrivals, expected):
    assert patience(backlog, arrivals) == pytest.approx(expected, rel=0.02)


def test_each_source_learns_from_the_times_of_its_own_backlog(watch, tmp_path):
    lines = (f'{{"time":{1_700_000_000 + 600 * row},{line[1:]}' for row, line in enumerate(readings(400)))
    append(tmp_path / "feed.jsonl", lines)
    watcher = watch("feed.jsonl", "-", "-o", out := tmp_path / "out.jsonl", "--state", "state")
    watcher.wait_for_lines(out, 400)
    append(tmp_path / "feed.jsonl", ['{"time":1700240000}\n'])  # The reader hears of the gaps on its next round.
    watcher.wait_for_lines(out, 401)
    watcher.stop()
    with Store(str(tmp_path / "state")) as store:
        learned = store.load()["intake"]["silences"]
    gaps = {source: each["longest_gap"] for source, each in learned.items()}
    assert gaps == pytest.approx({"files": 600, "stdin": 0}, abs=1)
