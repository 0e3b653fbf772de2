"""Look at readings in every way that a series can be odd."""

import math

import numpy as np

from oddflow.arrays import Doubles, Ints
from oddflow.series import calendar, extremes, forecast, readings, relations, shapes, shifts
from oddflow.series.cells import CELL, EXTREME_VIEWS, SHIFT_VIEWS, VERDICT
from oddflow.series.memory import PerKey, Records
from oddflow.series.verdicts import settle
from oddflow.state import Stateful

# This many cells stay in the processor's cache from one kernel to the next.
_SHEET_CELLS = 4096


class Monitor(Stateful):
    """Every kernel takes cells in order and keeps its state by series, so cutting the stream changes nothing."""

    saved = ("memories",)

    def __init__(self, least_changes: Doubles) -> None:
        self._least_changes = least_changes
        self._width = width = len(least_changes)
        self._related = related = min(width, relations.MOST_COLUMNS) if width > 1 else 0
        self._sheet = np.zeros((max(1, _SHEET_CELLS // width), width), CELL)
        self.memories = {
            "readings": PerKey(readings.READINGS, width),
            "forecast": PerKey(forecast.FORECAST, width),
            "calendar": PerKey(calendar.CALENDAR, width),
            "days": PerKey(calendar.HOUR_OF_DAY, width, calendar.DAY_HOURS),
            "weeks": PerKey(calendar.HOUR_OF_WEEK, width, calendar.WEEK_HOURS),
            "shapes": PerKey(shapes.SHAPES, width, most_keys=max(1, shapes.MOST_SERIES // width)),
            "progress": PerKey(relations.PROGRESS),
            "relations": PerKey(relations.RELATION, related),
            "covariances": PerKey(relations.COVARIANCE, related**2),
            "shifts": PerKey(shifts.SHIFT, width, SHIFT_VIEWS),
            "tails": PerKey(extremes.TAILS, width, EXTREME_VIEWS),
        }

    @property
    def bytes_per_key(self) -> int:
        return sum(memory.bytes_per_key for name, memory in self.memories.items() if name != "shapes")

    def observe(self, values: Doubles, arrivals: Records, views: int) -> Records:
        """Return (records, columns) verdicts on (columns, records) values, by the `views` whose bits are set."""
        verdicts = np.empty((len(arrivals), self._width), VERDICT)
        for memory in self.memories.values():
            memory.reserve(int(arrivals["slot"].max()) + 1)
        for start in range(0, len(arrivals), len(self._sheet)):
            rows = slice(start, start + len(self._sheet))
            cells = self._sheet[: len(arrivals[rows])].reshape(-1)
            readings.lay_out(np.ascontiguousarray(values[:, rows]), arrivals[rows], cells)
            self._judge(cells)
            settle(cells, views, self._least_changes, verdicts[rows].reshape(-1))
        return verdicts

    def forget(self, slots: Ints) -> None:
        for memory in self.memories.values():
            memory.forget(slots)

    def start_again(self) -> None:
        """Drop what was known of the last few readings, and keep what is normal."""
        readings.start_again(self.memories["readings"].records)
        forecast.start_again(self.memories["forecast"].records)
        calendar.start_again(self.memories["calendar"].records)
        shapes.start_again(self.memories["shapes"].records)
        shifts.start_again(self.memories["shifts"].planes)

    def _judge(self, cells: Records) -> None:
        kept = self.memories
        readings.prepare(cells, kept["readings"].records)
        forecast.forecast(cells, kept["forecast"].records)
        calendar.compare_with_calendar(cells, kept["calendar"].records, kept["days"].planes, kept["weeks"].planes)
        shapes.compare_shapes(cells, kept["shapes"].records)
        if self._related:
            states = (kept[name].records for name in ("progress", "relations", "covariances"))
            relations.check_relations(cells, self._width, self._related, *states)
        shifts.track_shifts(cells, kept["shifts"].planes, shifts.PATIENCE)
        extremes.rate_extremes(cells, kept["tails"].planes, extremes.TEMPERS, math.log10(self._width))
