"""End the windows of a group: decide when, and learn from them."""

import math

from oddflow.core.jit import helper
from oddflow.scorers.windows.hours import DAY, HOUR, recall_hours, remember_hours
from oddflow.scorers.windows.layouts import KEPT_WINDOWS, LEVELS, MARKS, VOLUME, WINDOW_RECORDS, Memory
from oddflow.scorers.windows.noise import deviance
from oddflow.scorers.windows.runs import follow_fault, is_steady, judge_fall, restart
from oddflow.scorers.windows.usual import YOUNG_WINDOWS, learn_level, learn_spread, set_range
from oddflow.state.records import Record

_LEAST_SECONDS = 10.0
_MOST_RECORDS = 4096
_MOST_HELD = 12
_HABIT_WINDOWS, _HABIT_SECONDS = 128, 6 * HOUR  # Earlier runs count for half after the longer of these.


@helper
def position(series: Record, group: Record, stream: Record) -> float:
    """Return the exposure so far."""
    return float(stream.clock if series.kind == VOLUME else series.events if series.kind == LEVELS else group.records)


@helper
def least_span(stream: Record) -> float:
    return float(stream.span or (_LEAST_SECONDS if stream.timed else _fill(stream.records / 4)))


@helper
def _fill(records: float) -> float:
    """Return how many records end a window whatever the clock says: few at first, so that learning starts soon."""
    return min(max(records / 16, 2.0 * WINDOW_RECORDS), float(_MOST_RECORDS))


@helper
def check_group(memory: Memory, home: int, has_record: bool) -> None:
    """Look for falls, which no record shows, and end the windows that are over.

    A window waits for the group's next record unless that is overdue, so that it holds whole batches.
    """
    stream, volume = memory.stream[0], memory.series[home]
    group, clock = volume.group, stream.clock
    ends, fill = volume.began + group.span, _fill(group.records)
    is_over = clock >= ends and (has_record or clock - group.seen > 1.5 * group.pause)
    is_over &= volume.windows > 0 or volume.amount >= WINDOW_RECORDS or stream.span > 0
    records = group.records - group.window_records
    least = 2 * WINDOW_RECORDS if group.windows > 2 * YOUNG_WINDOWS and not stream.span else WINDOW_RECORDS
    is_full = (is_over and records >= least) or (records >= fill and not stream.span)
    slot = home
    while slot >= 0:
        series = memory.series[slot]
        reached = position(series, group, stream)
        if series.kind != MARKS:
            judge_fall(series, group, stream, reached)
        if slot != home:
            if is_full and reached - series.start >= WINDOW_RECORDS / 2:
                _turn(memory, slot, reached, clock)
        elif is_over:
            if volume.windows and clock > ends + group.span + group.pause:  # The pause is a window of its own.
                _turn(memory, slot, ends, ends)
            _turn(memory, slot, clock, clock)
        slot = series.next if series.next else -1
    if is_full:
        group.window_records, group.window_began, group.windows = group.records, clock, group.windows + 1
    group.due, group.due_records = volume.began + group.span / 2, group.records + fill / 4
    if group.due <= clock:
        group.due = volume.began + group.span
    group.overdue = clock + group.span / 4


@helper
def _turn(memory: Memory, slot: int, reached: float, until: float) -> None:
    stream, series = memory.stream[0], memory.series[slot]
    group, rise, fall = memory.series[series.home].group, series.rise, series.fall
    exposure = reached - series.start
    kept = memory.windows[slot, series.kept % KEPT_WINDOWS]
    kept.began, kept.value, kept.low, kept.high = series.began, series.amount / exposure, fall.edge, rise.edge
    if series.windows < YOUNG_WINDOWS:
        kept.low = kept.high = math.nan
    series.kept += 1

    learns = group.exempt < series.record and not stream.exempt
    if stream.timed:
        remember_hours(series, memory.hours[slot], exposure, until, learns)
        recall_hours(series, memory.hours[slot], group.span, until)
    is_afresh = series.windows < YOUNG_WINDOWS
    if series.fault.side:
        is_afresh = follow_fault(series, stream, exposure)
    elif learns and (series.kind == VOLUME or not stream.frozen):
        _learn(series, group, stream, exposure)
    if is_afresh or not 0 < series.held <= _MOST_HELD:
        pending = series.pending
        pending.amount = pending.squares = pending.exposure = pending.weight = 0.0
    if series.kind == VOLUME:
        series.slack = max(group.pause, min(16 / series.level, group.span), least_span(stream) / 2)
    else:
        series.slack = max(exposure / 8, 8.0)

    fading = 1 - 0.7 * min(1 / _HABIT_WINDOWS, (until - series.began) / _HABIT_SECONDS if stream.timed else 1.0)
    low, high = fall.edge, rise.edge
    may_cycle = stream.timed and group.span < DAY / 2 and not is_steady(group)
    set_range(series, group.span / HOUR * may_cycle)
    for run, edge in ((rise, high), (fall, low)):
        has_moved = abs(run.edge - edge) > 0.25 * (1.0 if series.kind == LEVELS else edge)
        if not series.fault.side and (is_afresh or has_moved or run.rest):
            restart(run, stream, reached)
        run.highest, run.habit, run.rest = run.highest * fading, run.habit * fading, max(run.rest - 1, 0)
    series.amount, series.squares, series.start, series.began, series.record = 0.0, 0.0, reached, until, stream.records


@helper
def _learn(series: Record, group: Record, stream: Record, exposure: float) -> None:
    """A window that may be the start of a fault moves the level only once it has turned out not to be."""
    value = series.amount / exposure
    run = series.rise if value > series.level else series.fall
    is_suspect = series.windows >= YOUNG_WINDOWS and run.side * (value - run.edge) > 0
    if series.days:
        is_suspect |= run.peak > 0
    else:  # On the first day it is more likely the turn of a cycle.
        is_suspect &= run.peak > 0 or deviance(series, series.amount, exposure, run.edge) > 2
    series.held = series.held + 1 if is_suspect else 0
    if not 1 < series.held <= _MOST_HELD:
        learn_spread(series, exposure)
    pending, weight = series.pending, min(exposure, 2 * group.span) if series.kind == VOLUME else exposure
    pending.amount, pending.squares = pending.amount + series.amount, pending.squares + series.squares
    pending.exposure, pending.weight = pending.exposure + exposure, pending.weight + weight
    if not 0 < series.held <= _MOST_HELD:
        learn_level(series, weight)
    if series.kind == VOLUME:
        _learn_span(series, group, stream, exposure)


@helper
def _learn_span(volume: Record, group: Record, stream: Record, exposure: float) -> None:
    """Make windows long enough for some tens of records and for the usual pauses."""
    if volume.amount:
        rate = 1 / group.wait if group.wait else 0.0
        group.wait = 1 / (rate + (volume.amount / exposure - rate) / min(volume.windows, 64))
    group.longest_pause, group.pause = group.longest_pause * 0.995, group.pause * 0.995
    span = stream.span or max(least_span(stream), WINDOW_RECORDS * group.wait, 0.9 * group.pause)
    if span > 4 * group.span and volume.windows > 1:  # Windows so much shorter say nothing of these.
        volume.windows, volume.weight = 0, 0.0
    group.span = span
