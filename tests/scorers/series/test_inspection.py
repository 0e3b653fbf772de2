"""What `inspect` tells of a feed."""

import numpy as np
from scorers.series.feeds import ROWS, changed, daily, feed, fleet, judge, noise
from support import started_model


def learned(table, glob=None, **settings):
    judge(table, model=(model := started_model(table, **settings)))
    return model.inspect(glob)


def test_usual_ranges_and_cycles():
    fast = np.sin(2 * np.pi * np.arange(ROWS) / 37) + noise(2) / 20
    flat, cyclic, quick = learned(feed({"a": 50 + noise(0), "b": daily() + noise(1), "c": fast}, 300))["series"]
    low, high = map(float, flat["usual"].split(" to "))
    assert 46 < low < 48 and 52 < high < 54
    assert (flat["cycle"], cyclic["cycle"]) == (None, "daily")
    assert int(quick["cycle"].removesuffix(" records")) % 37 == 0


def test_keys_and_their_habits():
    table = fleet(changed(noise(0, (2880, 3)), np.s_[30::288, 1], by=40), 300)
    found = learned(table, key=["device"])
    assert found["keys"] == [{"key": f"d{number}", "reports every": "5 min"} for number in range(3)]
    (habit,) = found["habits"]
    assert (habit["key"], habit["when"], habit["at"]) == ("d1", "every day", "02:30")
    assert 35 < float(habit["about"]) < 45
    assert [each["key"] for each in learned(table, "*2", key=["device"])["series"]] == ["d2"]
