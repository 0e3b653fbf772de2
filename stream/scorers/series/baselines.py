"""Keep what is normal for each series in flat arrays, and take records through the kernels that judge and update it."""

import math

import numpy as np

from oddflow.core.arrays import Bools, Doubles
from oddflow.scorers.series import layouts, peers, readings, relations, tuning
from oddflow.scorers.series.calendar import DAY_HOURS, WEEK_HOURS
from oddflow.scorers.series.judge import judge
from oddflow.scorers.series.layouts import CELL, CURVE, JOINT, LEVEL, RULE
from oddflow.scorers.series.summary import SUMMARY, summarise
from oddflow.state.records import PerKey, Records
from oddflow.state.stateful import Stateful

_CYCLE_SEARCHES = 256  # A search takes more memory than all the rest of a series.


class Baselines(Stateful):
    """Each kernel takes records in order and looks only back, so cutting the stream changes nothing."""

    saved = ("memories", "rounds")

    def __init__(self, least_changes: Doubles, *, has_peers: bool) -> None:
        """`least_changes` is (columns, 2): the least rise and the least fall that matter."""
        width, self._has_peers = len(least_changes), has_peers
        group = min(width, relations.GROUP)
        self._rules = np.zeros(width, RULE)
        self._rules["least"] = least_changes
        self._rules["allowance"] = 1 + math.log10(width) * np.array(tuning.WIDTH)
        self._work = np.empty((group, group))
        self.rounds = np.zeros(width, peers.ROUND)
        self.memories = {
            "readings": PerKey(readings.READINGS, width),
            "series": PerKey(layouts.SERIES, width),
            "misses": PerKey(layouts.MISSES, width * int(JOINT)),
            "days": PerKey(layouts.HOUR_OF_DAY, width, DAY_HOURS),
            "weeks": PerKey(layouts.HOUR_OF_WEEK, width, WEEK_HOURS),
            "habits": PerKey(layouts.HABIT, width, layouts.HABITS),
            "cycles": PerKey(layouts.CYCLE_SEARCH, width, most_keys=max(1, _CYCLE_SEARCHES // width)),
            "peers": PerKey(peers.PEER, width * has_peers),
            "progress": PerKey(relations.PROGRESS, math.ceil(width / group)),
            "relations": PerKey(relations.RELATION, width),
            "matrices": PerKey(np.dtype("f4"), 2 * width * group),
            "joint": PerKey(layouts.MISSES, int(width > tuning.JOINT)),
        }

    def observe(self, arrivals: Records, values: Doubles, learns: Bools) -> tuple[Records, Records]:
        """Return a `CELL` for each of (columns, records) values, and a `SUMMARY` for each record."""
        cells, summaries = np.zeros(values.shape, CELL), np.zeros(len(arrivals), SUMMARY)
        kept = {
            name: memory.planes if len(memory.planes) > 1 else memory.records for name, memory in self.memories.items()
        }
        readings.prepare(arrivals, values, learns, kept["readings"], cells)
        if len(cells) > 1:
            relations.relate(arrivals, cells, (kept["progress"], kept["relations"], kept["matrices"]), self._work)
        if self._has_peers:
            peers.compare(arrivals, cells, self.rounds, kept["peers"])
        calendar = kept["days"], kept["weeks"], kept["habits"]
        judge(
            arrivals, cells, self._rules, (kept["series"], kept["misses"].reshape(-1, JOINT), *calendar, kept["cycles"])
        )
        summarise(arrivals, cells, kept["joint"], summaries)
        return cells, summaries

    def freeze(self) -> None:
        """Drop what was known of the last few readings, and keep what is normal."""
        series = self.memories["series"].records
        is_open = series["count"] >= tuning.OPENING
        series["offsets"][is_open, LEVEL], series["offsets"][is_open, CURVE] = series["centre"][is_open], 0
        series["is_fresh"], series["last"] = True, np.nan
        series["run"] = series["doubt"] = series["jump"] = series["lean"] = 0
        series["next_habit"] = np.iinfo(np.int32).min
        series["calendar"]["hour"] = series["calendar"]["count"] = 0
        for name in ("shift", "variance", "relation"):
            series[name]["smooth"] = series[name]["held"] = series[name]["ended"] = 0
        self.memories["readings"].records["dropped_out"] = True  # The first step of a total is not known.
        self.memories["habits"].planes["awaited"] = False
        self.memories["peers"].records["round"] = self.rounds["members"] = self.rounds["sampled"] = 0
