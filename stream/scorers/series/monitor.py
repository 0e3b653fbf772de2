"""Keep the baselines of every series, and take records through the views of them."""

import math

import numpy as np

from oddflow.core.arrays import Doubles, Floats, Ints
from oddflow.core.evidence import NO_TIME
from oddflow.core.jit import helper, lean_kernel
from oddflow.scorers.series import calendar, extremes, forecast, habits, readings, relations, shapes, shifts, views
from oddflow.scorers.series.cells import CELL, FLAGGED, View
from oddflow.state.records import PerKey, Record, Records
from oddflow.state.stateful import Stateful

_HABITUAL = 2.0  # The most that a habit scores.
_GOLDEN = 0x9E37_79B9  # Of 2^32. Its multiples keep in step with no cycle.


class Monitor(Stateful):
    """The kernel takes records in order and keeps its state by series, so cutting the stream changes nothing."""

    saved = ("memories",)

    def __init__(self, least_changes: Doubles) -> None:
        """`least_changes` is (columns, 2): the least fall and the least rise that matter."""
        width = len(least_changes)
        self._cells = np.zeros(width, CELL)
        self._cells["least_fall"], self._cells["least_rise"] = least_changes.T
        self._cells["discount"] = math.log10(width)
        self._work = relations.work_space(width)
        self._blank = np.zeros(1, views.SERIES)
        self.memories = {
            "series": PerKey(views.SERIES, width),
            "days": PerKey(calendar.HOUR_OF_DAY, width, calendar.DAY_HOURS),
            "weeks": PerKey(calendar.HOUR_OF_WEEK, width, calendar.WEEK_HOURS),
            "habits": PerKey(habits.HABIT, width, habits.HABITS),
            "shapes": PerKey(shapes.SHAPES, width, most_keys=max(1, shapes.MOST_SERIES // width)),
            "progress": PerKey(relations.PROGRESS, relations.groups(width)),
            "relations": PerKey(relations.RELATION, width),
            "covariances": PerKey(np.dtype("f4"), width * self._work.shape[1]),
        }

    @property
    def bytes_per_key(self) -> int:
        return sum(memory.bytes_per_key for name, memory in self.memories.items() if name != "shapes")

    def reserve(self, keys: int) -> None:
        for memory in self.memories.values():
            memory.reserve(keys)

    def observe(self, values: Doubles, arrivals: Records, verdicts: Records, summaries: Records) -> None:
        """Fill in (records, columns) verdicts on (columns, records) values, and zeroed summaries."""
        kept = self.memories
        _judge(
            values, arrivals, self._cells, self._work, self._blank, extremes.TEMPERS, shifts.PATIENCES,
            kept["series"].records, kept["days"].planes, kept["weeks"].planes, kept["habits"].planes,
            kept["shapes"].records, kept["progress"].records, kept["relations"].records, kept["covariances"].records,
            verdicts, summaries,
        )  # fmt: skip

    def forget(self, slots: Ints) -> None:
        for memory in self.memories.values():
            memory.forget(slots)

    def freeze(self) -> None:
        """Drop what was known of the last few readings, and keep what is normal."""
        series = self.memories["series"].records
        series["readings"]["run"], series["readings"]["last"] = 0, math.nan
        series["forecast"]["context"] = series["forecast"]["doubted"] = 0
        series["calendar"]["hour"] = series["calendar"]["count"] = 0
        for name in ("level", "movement", "day_level", "relation_level"):
            shifts.freeze(series[name])
        self.memories["shapes"].records["count"] = 0


@lean_kernel
def _judge(
    values: Doubles, arrivals: Records, cells: Records, work: Doubles, blank: Records,
    tempers: Records, patiences: Records,
    states: Records, days: Records, weeks: Records, episodes: Records, histories: Records,
    progress: Records, regressions: Records, covariances: Floats,
    verdicts: Records, summaries: Records,
) -> None:  # fmt: skip
    width = len(cells)
    for row in range(len(arrivals)):
        arrival = arrivals[row]
        first = arrival.slot * width
        is_drawn = (arrival.record * _GOLDEN & 0xFFFF_FFFF) * extremes.SAMPLED_ONE_IN < 2**32
        for column in range(width):
            cell, state = cells[column], states[first + column]
            cell.time, cell.pace, cell.span, cell.learns = arrival.time, arrival.pace, arrival.span, arrival.learns
            cell.rarity, cell.teller, cell.miss = 0.0, View.VALUE.value, math.nan
            cell.record, cell.is_drawn = arrival.record, is_drawn
            cell.stands_out = cell.off_curve = False
            if readings.prepare(cell, state.readings, values[column, row]):
                _start_over(states, days, weeks, first + column, blank)
                cell.value = math.nan
        if width > 1:
            relations.check_relations(cells, arrival.slot, progress, regressions, covariances, work)

        summary = summaries[row]
        for column in range(width):
            series = first + column
            cell, state, is_timed = cells[column], states[series], arrival.time != NO_TIME and cells[column].pace >= 0
            if not math.isnan(cell.value):
                views.view_value(cell, state, tempers)
            if not math.isnan(cell.value) and cell.pace >= 0:
                views.view_steps(cell, state, tempers, patiences)
                if is_timed:
                    calendar.turn_hour(cell, state.calendar, days, weeks, series)
                    views.view_calendar(cell, state, tempers, patiences)
                if not math.isnan(cell.miss):
                    views.view_relation(cell, state, tempers, patiences)
                if series < len(histories):
                    views.view_shape(cell, state, histories[series], tempers)
                if views.view_level(cell, state, patiences):
                    if views.is_on_new_scale(state):
                        _start_over(states, days, weeks, series, blank)
                        readings.reopen(state.readings)
                    elif calendar.is_young(state.calendar):
                        calendar.forget(state.calendar, days, weeks, series)
                        state.day_level.count = 0
            if cell.stands_out and is_timed:
                height = 0.0 if math.isnan(cell.value) else cell.value - state.level.reference
                slack = 5 * forecast.noise(state.forecast)
                is_excused = habits.is_habit(cell, episodes, series, height, slack, arrival.step)
                if cell.learns:
                    habits.count(state.tally, is_excused)
                cell.rarity = min(cell.rarity, _HABITUAL) if is_excused else cell.rarity
                summary.knows_better |= habits.is_creature_of_habit(state.tally) and (
                    is_excused or cell.rarity >= FLAGGED
                )
            _record(verdicts[row, column], cell)
            summary.rarity = max(summary.rarity, cell.rarity)
            summary.has_changed |= views.has_changed(state)
            summary.knows_better |= cell.teller == View.STUCK.value and cell.rarity >= FLAGGED + cell.discount


@helper
def _start_over(states: Records, days: Records, weeks: Records, series: int, blank: Records) -> None:
    """Forget all about a series but how to read it."""
    blank[0].readings = states[series].readings
    states[series] = blank[0]
    calendar.forget(states[series].calendar, days, weeks, series)


@helper
def _record(verdict: Record, cell: Record) -> None:
    verdict.rarity, verdict.teller, verdict.measure = min(cell.rarity, 1e30), cell.teller, cell.measure
    verdict.low, verdict.high, verdict.partner, verdict.is_total = cell.low, cell.high, cell.partner, cell.is_total
