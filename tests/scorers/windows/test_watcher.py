"""The layer that works on arrays."""

import itertools

import numpy as np
import pytest
from scorers.windows.streams import DAY, HOUR, MINUTE, arrivals, daily, during, stamps

from oddflow.core.evidence import Onset, Recovery
from oddflow.core.settings import Settings
from oddflow.scorers.windows import wording
from oddflow.scorers.windows.layouts import MOST_SERIES
from oddflow.scorers.windows.measures import Grouping, Levels, Marks
from oddflow.scorers.windows.watcher import Watcher

BREAK, LENGTH = 5 * HOUR, HOUR / 2


@pytest.fixture
def random():
    return np.random.default_rng(3)


def explain(shift):
    words = wording.volume(shift) if shift.measure is None else shift.measure
    return wording.finding("test", f"{shift.key_name}: {words}", shift)


def changes(seconds, groupings=None, watcher=None, learns=None):
    watcher = watcher or Watcher(Settings(), timed=True)
    times = stamps(seconds).astype("M8[ns]").astype(np.int64)
    found = watcher.observe(times, groupings or [Grouping("all")], explain, learns).changes
    return [change for change in found if not (isinstance(change, Onset) and change.is_repeat)]


def by_key(keys, *measures):
    keys = np.asarray(keys, np.uint64)
    return [Grouping("all", measures), Grouping("key", measures, keys, lambda rows: [f"k{key}" for key in keys[rows]])]


def one_incident(found, seconds, start=BREAK, length=LENGTH, within=5 * MINUTE):
    """Return the finding of the only incident, which opens in time and lasts as long as its fault."""
    assert len({change.subject for change in found}) == 1
    assert start <= seconds[found[0].row] <= start + within
    assert isinstance(found[-1], Recovery)
    assert start + length <= seconds[found[-1].row] <= start + length + HOUR / 2
    return found[0].finding[0]


def batches(random, days, every, size, length):
    starts = np.arange(0, days * DAY, every)
    return np.sort(
        np.concatenate([at + random.uniform(0, length, int(size * random.uniform(0.7, 1.3))) for at in starts])
    )


def is_open(seconds):
    return (seconds % DAY > 8 * HOUR) & (seconds % DAY < 18 * HOUR) & (seconds // DAY % 7 < 5)


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda random: arrivals(random, 2, 2), id="flat"),
        pytest.param(lambda random: arrivals(random, 21, 0.2, daily), id="daily cycle"),
        pytest.param(lambda random: arrivals(random, 21, 0.01, daily), id="thin daily cycle"),
        pytest.param(lambda random: arrivals(random, 21, 0.3, is_open), id="closed at night and at weekends"),
        pytest.param(lambda random: batches(random, 4, 15 * MINUTE, 300, 5), id="batches"),
        pytest.param(lambda random: batches(random, 30, DAY, 5000, 600), id="daily batches"),
        pytest.param(lambda random: arrivals(random, 90, 0.01) // DAY * DAY, id="dates alone"),
        pytest.param(lambda random: np.tile(arrivals(random, 1, 0.5), 3), id="the clock is set back"),
        pytest.param(lambda random: (at := arrivals(random, 1, 1)) + random.uniform(0, 50, len(at)), id="late records"),
    ],
)
def test_a_healthy_pace_is_quiet(make, random):
    assert changes(make(random)) == []


def test_a_habit_is_news_only_once(random):
    office = arrivals(random, 21, 0.4, lambda seconds: np.where(is_open(seconds), 1, 0.05))
    seconds = np.sort(np.append(office, 2 * HOUR + batches(random, 21, DAY, 5000, 900)))
    days = [seconds[change.row] // DAY for change in changes(seconds) if isinstance(change, Onset)]
    assert set(days) <= {0, 5}  # The first day, and the first Saturday.


def test_a_weekend_does_not_excuse_a_monday(random):
    start = 14 * DAY + 11 * HOUR
    seconds = arrivals(random, 15, 0.4, lambda at: np.where(is_open(at) & ~during(at, start, HOUR), 1, 0.05))
    one_incident(
        [change for change in changes(seconds) if seconds[change.row] > 7 * DAY], seconds, start, HOUR, HOUR / 4
    )


@pytest.mark.parametrize("factor", [0.1, 0.3, 3, 10])
def test_a_change_of_volume_is_one_incident_however_many_keys_show_it(factor, random):
    seconds = arrivals(random, 0.3, 10, lambda at: np.where(during(at, BREAK, LENGTH), factor, 1) / 10)
    found = changes(seconds, by_key(random.integers(1, 9, len(seconds))))
    finding = one_incident(found, seconds)
    assert finding["low"] < 1 < finding["high"]
    assert finding["reason"].startswith("None: ")
    assert len(found) == 2


def test_a_key_that_stops_stays_open_until_it_is_back(random):
    seconds = arrivals(random, 3, 0.5)
    keys = random.integers(1, 9, len(seconds))
    kept = (keys != 5) | ~during(seconds, BREAK, 2 * DAY)
    found = changes(seconds[kept], by_key(keys[kept]))
    assert one_incident(found, seconds[kept], length=2 * DAY, within=10 * MINUTE)["reason"].startswith(
        "k5: no records for"
    )


def test_a_few_missed_ticks_are_plain(random):
    seconds = np.arange(7.0 * HOUR)
    found = changes(seconds, by_key(1 + ((seconds % 10 == 0) & ~during(seconds, BREAK, LENGTH))))
    one_incident(found, seconds, within=100)


def test_a_later_fault_of_another_key_is_another_incident(random):
    seconds = arrivals(random, 0.4, 2)
    keys = random.integers(1, 9, len(seconds))
    kept = ~((keys == 5) & (seconds > BREAK)) & ~((keys == 6) & (seconds > BREAK + HOUR))
    found = changes(seconds[kept], by_key(keys[kept]))
    assert [change.key_name for change in found] == ["k5", "k6"]
    assert found[0].subject != found[1].subject


def test_a_level_and_a_share_are_judged_within_their_group(random):
    seconds = arrivals(random, 0.3, 2)
    keys = random.choice([1, 2], len(seconds), p=[0.9, 0.1])
    broken = (keys == 2) & during(seconds, BREAK, LENGTH)
    latency = np.where((keys == 1) | broken, 600, 30) * random.lognormal(0, 0.3, len(seconds))
    finding = one_incident(changes(seconds, by_key(keys, Levels("ms", latency))), seconds)
    assert (finding["reason"], finding["value"]) == ("k2: ms", pytest.approx(600, rel=0.3))
    assert finding["low"] < 30 < finding["high"] < 50

    failed = random.random(len(seconds)) < np.where((keys == 1) | broken, 0.4, 0.01)
    assert one_incident(changes(seconds, by_key(keys, Marks("failed", failed))), seconds)["reason"] == "k2: failed"


def test_a_wild_number_is_no_change_of_level(random):
    seconds = arrivals(random, 0.2, 1)
    values = random.integers(0, 50, len(seconds)).astype(float)
    values[5000::997], values[6000::991], values[7000] = 1e300, np.nan, -np.inf
    assert changes(seconds, [Grouping("all", [Levels("ms", values)])]) == []


def test_windows_hold_what_plain_counting_gives(random):
    seconds = arrivals(random, 0.1, 1).round(3)
    marked = (random.random(len(seconds)) < 0.1) | (seconds > seconds[-1] - 40)
    watcher = Watcher(Settings(window="2min"), timed=True)
    history = changes(seconds, [Grouping("all", [Marks("bad", marked)])], watcher)[0].history
    # A window ends at the second record past its time, since the clock waits for two to agree.
    bounds = np.searchsorted(stamps(seconds).astype("M8[ns]").astype(np.int64), history.starts[:-1] - 10**5) + 1
    expected = [marked[first:last].mean() for first, last in itertools.pairwise(bounds)]
    assert history.values[: len(expected)] == pytest.approx(expected)
    assert np.diff(history.starts[:-1]) / 1e9 == pytest.approx(120, abs=10)
    assert (history.measure, history.is_share) == ("bad", True)
    assert history.values[-1] > 0.5 > history.high[-1]


def test_a_lasting_change_becomes_normal(random):
    seconds = arrivals(random, 3, 1, lambda at: np.where(at > BREAK, 0.2, 1))
    onset, recovery = changes(seconds)
    assert seconds[recovery.row] - seconds[onset.row] == pytest.approx(DAY, rel=0.1)


def test_what_is_exempt_does_not_become_a_habit(random):
    def thinned(at):
        return np.where(during(at % DAY, BREAK, LENGTH) & (at > DAY), 0.1, 1)

    seconds = arrivals(random, 3, 1, thinned)
    assert len(changes(seconds)) == 2
    assert len(changes(seconds, learns=~during(seconds, DAY + BREAK - MINUTE, HOUR))) == 4


def test_idle_groups_make_room_for_new_ones(random):
    count = 800_000
    keys = np.where(np.arange(count) < 100_000, 100 + np.arange(count), random.integers(1, 5, count))
    keys[(keys == 3) & (np.arange(count) > 750_000)] = 0
    watcher = Watcher(Settings(), timed=True)
    assert [change.key_name for change in changes(np.arange(count) / 10, by_key(keys), watcher)] == ["k3"]
    assert len(watcher.store.series) == 5
    assert f"limit of {MOST_SERIES:,}" in watcher.describe()[0]


@pytest.mark.parametrize("share", [0.02, 0.1])
def test_counting_noise_does_not_widen_the_range_of_a_young_share(share):
    found = 0
    for seed in range(40):
        random = np.random.default_rng(seed)
        marks = Marks("failed", random.random(1080) < share + 0.28 * (np.arange(1080) >= 900))
        rows = [change.row for change in changes(random.exponential(1, 1080).cumsum(), [Grouping("all", [marks])])]
        assert min(rows, default=900) >= 900
        found += bool(rows)
    assert found >= 36
