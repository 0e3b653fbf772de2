"""Keep what is normal for each series in flat arrays, and take records through the kernels that judge and update it."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from oddflow.core.arrays import Bools, Doubles
from oddflow.scorers.series import layouts, peers, readings, relations, tuning
from oddflow.scorers.series.calendar import DAY_HOURS, WEEK_HOURS
from oddflow.scorers.series.judge import judge
from oddflow.scorers.series.layouts import CELL, CURVE, JOINT, LEVEL, RULE, Span
from oddflow.scorers.series.summary import SUMMARY, TOGETHER, summarise
from oddflow.state.records import PerKey, Records
from oddflow.state.stateful import Stateful

_CYCLE_SEARCHES = 256  # A search takes more memory than all the rest of a series.
_THREADS, _CELLS_FOR_THREADS = 4, 20_000


class Baselines(Stateful):
    """Each kernel takes records in order and looks only back, so cutting the stream changes nothing."""

    saved = ("memories", "rounds")

    def __init__(self, least_changes: Doubles, *, has_peers: bool) -> None:
        """`least_changes` is (columns, 2): the least rise and the least fall that matter."""
        width, self._has_peers = len(least_changes), has_peers
        group = min(width, relations.GROUP)
        self._rules = np.zeros(width, RULE)
        self._rules["least"] = least_changes
        self._rules["allowance"] = 1 + math.log10(min(width, tuning.WIDEST)) * np.array(tuning.WIDTH)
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
            "joint": PerKey(TOGETHER, int(width > tuning.JOINT)),
        }

    def observe(self, arrivals: Records, values: Doubles, learns: Bools) -> tuple[Records, Records]:
        """Return a `CELL` for each of (columns, records) values, and a `SUMMARY` for each record."""
        cells, summaries, kept = np.empty(values.shape, CELL), np.zeros(len(arrivals), SUMMARY), self._arrays()
        width, group = len(cells), min(len(cells), relations.GROUP)

        def work(span: Span) -> None:
            readings.prepare(arrivals, values, learns, kept["readings"], cells, span)
            if width > 1:
                fits = kept["progress"], kept["relations"], kept["matrices"]
                relations.relate(arrivals, cells, fits, np.empty((group, group)), span)
            if width > group:
                self.weigh(arrivals, cells, span)
            else:  # One group has the threads to itself.
                _over_columns(partial(self.weigh, arrivals, cells), cells, math.ceil(width / 2))

        _over_columns(work, cells, group)
        summarise(arrivals, cells, kept["joint"], summaries)
        return cells, summaries

    def weigh(self, arrivals: Records, cells: Records, span: Span) -> None:
        """Fill in the verdicts of prepared cells."""
        kept = self._arrays()
        if self._has_peers:
            peers.compare(arrivals, cells, self.rounds, kept["peers"], span)
        others = (kept[name] for name in ("days", "weeks", "habits", "cycles"))
        judge(arrivals, cells, self._rules, (kept["series"], kept["misses"].reshape(-1, JOINT), *others), span)

    def freeze(self) -> None:
        """Drop what was known of the last few readings, and keep what is normal."""
        series = self.memories["series"].records
        is_open = series["count"] >= tuning.OPENING
        series["offsets"][is_open, LEVEL], series["offsets"][is_open, CURVE] = series["centre"][is_open], 0
        self.resume()
        series["accepted"] = series["run"] = series["doubt"] = series["jump"] = series["lean"] = 0
        series["next_habit"] = np.iinfo(np.int32).min
        series["calendar"]["hour"] = series["calendar"]["count"] = 0
        for name in ("shift", "variance", "relation"):
            series[name]["smooth"] = series[name]["held"] = series[name]["ended"] = 0

    def resume(self) -> None:
        """Compare the next reading of each series with none before it."""
        series = self.memories["series"].records
        series["is_fresh"], series["last"] = True, np.nan
        cycles = self.memories["cycles"].records
        cycles["stale"] = cycles["lag"] + 1
        self.memories["readings"].records["dropped_out"] = True  # The first step of a total is not known.
        self.memories["habits"].planes["awaited"] = False
        self.memories["peers"].records["round"] = self.rounds["members"] = self.rounds["sampled"] = 0

    def _arrays(self) -> dict[str, Records]:
        return {name: each.planes if len(each.planes) > 1 else each.records for name, each in self.memories.items()}


def _over_columns(work: Callable[[Span], None], cells: Records, size: int) -> None:
    """Work through spans of `size` columns. They share no state, so threads change no result."""
    spans = [(first, min(first + size, len(cells))) for first in range(0, len(cells), size)]
    if len(spans) == 1 or cells.size < _CELLS_FOR_THREADS:
        for span in spans:
            work(span)
    else:
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(work, spans))
