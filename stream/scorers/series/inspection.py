"""Put what has been learned about each series into words and figures for `oddflow inspect`."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from oddflow.core.numerals import number_texts, range_texts
from oddflow.features.feed import Feed
from oddflow.features.timestamps import SECOND
from oddflow.scorers.series import tuning
from oddflow.scorers.series.baselines import Baselines
from oddflow.scorers.series.habits import DAILY
from oddflow.scorers.series.keys import Keys
from oddflow.scorers.series.layouts import CYCLE, JOINT, VALUE
from oddflow.scorers.series.reasons import duration, time_of_day
from oddflow.state.records import Record

_MOST_SERIES = 200
_WEEKDAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")  # From 1 January 1970.


def learned(feed: Feed, keys: Keys, names: list[str], baselines: Baselines | None, glob: str | None) -> dict[str, Any]:
    matching = sorted(
        (name, slot) for slot, name in enumerate(keys.names) if name is not None and fnmatchcase(name, glob or "*")
    )
    shown, found = matching[: max(1, _MOST_SERIES // max(len(names), 1))], dict[str, Any]()
    if feed.keys:
        steps = keys.states.records["step"] / SECOND
        found["keys"] = [
            {"key": name, "reports every": duration(steps[slot]) if steps[slot] else None} for name, slot in shown
        ]
        if len(shown) < len(matching):
            found["keys not shown"] = len(matching) - len(shown)
    for key, slot in shown if baselines else ():
        assert baselines
        for series, name in enumerate(names, slot * len(names)):
            if baselines.memories["series"].records[series]["count"] >= tuning.OPENING:
                subject = {"key": key} if feed.keys else {}
                found.setdefault("series", []).append(subject | {"column": name} | _series(baselines, series, names))
                for habit in baselines.memories["habits"].planes[:, series]:
                    if habit["returns"] >= tuning.HABIT_RETURNS - 1 and (habit["weekdays"] or habit["monthday"]):
                        found.setdefault("habits", []).append(
                            subject | {"column": name} | _habit(habit, feed.direction or 1)
                        )
    return found


def _series(baselines: Baselines, series: int, names: list[str]) -> dict[str, str | None]:
    kept = {name: memory.records for name, memory in baselines.memories.items()}
    state, readings, misses = kept["series"][series], kept["readings"][series], kept["misses"][series * JOINT + VALUE]
    above, below = np.maximum(misses["usual"], 2.5 * misses["mean"])
    bounds = (0, np.inf) if readings["is_total"] else (readings["lowest"], readings["highest"])
    ends = np.array(bounds) if readings["period"] else np.clip(state["centre"] + np.array([-below, above]), *bounds)

    def traits() -> Iterator[str]:
        if readings["is_total"]:
            yield "a running total, judged by its steps"
        if readings["period"]:
            yield f"wraps at {readings['period']:.4g}"
        if readings["code_runs"] > 1:
            yield f"{readings['code']:.10g} means no reading"
        if kept["relations"][series]["holds"]:
            yield f"follows {names[kept['relations'][series]['partner']]}"
        if len(kept["peers"]) and kept["peers"][series]["follows"]:
            yield "moves with other keys"

    calendar, cycle = state["calendar"], None
    if state["best"] == CYCLE and series < len(kept["cycles"]):
        cycle = f"{kept['cycles'][series]['lag'] + 1} records"
    elif state["slow"] or state["best"] % 2:
        cycle = "weekly" if calendar["is_weekly"] else "daily"
    return {"usual": range_texts(ends[:1], ends[1:])[0].as_py(), "cycle": cycle, "notes": "; ".join(traits()) or None}


def _habit(habit: Record, direction: int) -> dict[str, str]:
    if habit["monthday"]:
        when = "the last day of the month" if habit["monthday"] < 0 else f"day {habit['monthday']} of the month"
    elif habit["weekdays"] == DAILY:
        when = "every day"
    else:
        when = ", ".join(
            _WEEKDAYS[(direction * day - (direction < 0)) % 7] for day in range(7) if habit["weekdays"] >> day & 1
        )
    value = number_texts(np.array([float(f"{habit['base'] + habit['usual_height']:.3g}")]))[0].as_py()
    return {"when": when, "at": time_of_day(direction * habit["start"]), "about": value}
