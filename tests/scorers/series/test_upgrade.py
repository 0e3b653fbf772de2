"""The models beside this file are what oddflow 0.1.0 made of `oddflow.fit(pumps(0), key="device")`, and of
`oddflow.fit(feed(press(0), step=1))`.
"""

from pathlib import Path

import numpy as np
from scorers.series.feeds import daily, feed, noise, press, wander

import oddflow

ROUNDS = 1500


def pumps(seed):
    """Two pumps whose pressure follows their flow, each in its own way, beside a daily cycle."""
    flow = 100 + np.column_stack([wander([seed, pump], 0.9, ROUNDS) for pump in range(2)])
    columns = {
        "flow": flow,
        "heat": 40 + daily(1800, ROUNDS)[:, None] + noise([seed, 2], flow.shape) / 2,
        "pressure": flow * [2, -3] + noise([seed, 3], flow.shape) / 20,
    }
    readings = {name: values.ravel() for name, values in columns.items()}
    return feed(readings, seconds=np.arange(2 * ROUNDS) // 2 * 1800, device=["a", "b"] * ROUNDS)


def test_an_old_model_keeps_its_relations_and_curves():
    frame = pumps(1).to_pandas()
    frame.loc[[1000, 2001], "pressure"] += 2
    frame.loc[2424, "heat"] -= 12  # At the top of its day.
    scored = oddflow.score(frame, model=str(Path(__file__).with_name("version-1.model")))
    reasons = scored["anomaly_reason"][scored["is_anomaly"]]
    assert reasons.index.tolist() == [1000, 2001, 2424]
    assert " given " in reasons[1000] and " given " in reasons[2001]
    assert reasons[2424].endswith(" at this time of day)")


def test_an_old_model_keeps_its_short_cycle():
    force = press(1)
    force[620:623] += 4  # Within its usual range.
    scored = oddflow.score(
        feed(force, step=1).to_pandas(), model=str(Path(__file__).with_name("version-1-cycle.model"))
    )
    assert np.flatnonzero(scored["is_anomaly"]).tolist() == [620, 621, 622]
