"""The kernel: keep the clock, find each record's series, and count it there."""

import math

import numpy as np

from oddflow.core.evidence import NO_TIME
from oddflow.core.jit import helper, kernel
from oddflow.scorers.windows.hours import HOUR
from oddflow.scorers.windows.layouts import (
    CHANGED,
    INDEX_SLOTS,
    LABELS,
    LEVELS,
    MOST_SERIES,
    OTHER_LABELS,
    Batch,
    Memory,
)
from oddflow.scorers.windows.runs import add, restart
from oddflow.scorers.windows.turning import check_group, least_span, position
from oddflow.scorers.windows.usual import YOUNG_WINDOWS, set_range
from oddflow.state.records import Record, Records

WHOLE_STREAM = 2**64 - 1
"""The key of the group that holds every record."""

_MOST_LABELS = 24
_RESERVED = MOST_SERIES // 4  # For the whole stream, however many groups there are.
_LATE_SECONDS, _LATE_RECORDS = 60.0, 32
_SWEPT = 2  # Series that each record looks at, in case their own group has fallen silent.
_MIXER = np.uint64(0x9E37_79B9_7F4A_7C15)


@kernel
def count_records(memory: Memory, batch: Batch, first: int, last: int) -> int:
    """Return the row after the first one that brings news of a fault, or `last`."""
    stream = memory.stream[0]
    for row in range(first, last):
        stream.exempt = not batch.learns[row]
        _advance(stream, batch.times[row])
        if stream.era <= 0:
            continue
        raised = 0.0
        for index in range(len(batch.groupings)):
            grouping, key = batch.groupings[index], batch.keys[index, row]
            if not key:
                continue
            identity = _mixed(grouping.identity, key)
            home = _find(memory.series, memory.slots, identity)
            if home < 0:
                home = _found(memory, identity, home, key, row)
                if home < 0:
                    continue
                memory.series[home].measure = grouping.identity
            volume = memory.series[home]
            group = volume.group
            if group.era != stream.era:
                _begin_era(memory, home)
            if stream.clock >= group.due or group.records >= group.due_records:
                check_group(memory, home, group.era > 0)
            _arrive(volume, stream)
            raised = max(raised, add(volume, stream, stream.clock, stream.clock, 1.0))
            for place in range(grouping.first, grouping.last):
                measure = batch.measures[place]
                cell = batch.cells[measure.source, row]
                if not cell:
                    continue
                label = cell if measure.kind == LABELS else np.uint64(OTHER_LABELS)
                slot = _find(memory.series, memory.slots, _mixed(identity + measure.identity, label))
                if slot < 0:
                    slot = _place(memory, home, measure, label, row)
                if slot >= 0:
                    raised = max(raised, _measure(memory.series[slot], group, stream, cell))
        batch.raised[row] = raised
        for _ in range(min(_SWEPT, stream.used - 1)):
            stream.cursor = stream.cursor + 1 if stream.cursor + 1 < stream.used else 0
            group = memory.series[stream.cursor].group
            if group.era == stream.era and stream.clock >= group.overdue:
                check_group(memory, stream.cursor, group.record == stream.records)
        if stream.has_news:
            return row + 1
    return last


@helper
def _advance(stream: Record, time: int) -> None:
    """The clock moves only as far as two records agree, and is set back only when many do."""
    stream.records += 1
    if not stream.timed:
        stream.clock, stream.era = stream.records, stream.era if stream.era > 0 else 1 - stream.era
    elif time != NO_TIME:
        seconds = stream.direction * (time / 1e9)
        stream.behind = stream.behind + 1 if seconds < stream.clock - _LATE_SECONDS else 0
        if stream.era <= 0 or stream.behind >= _LATE_RECORDS:
            stream.era, stream.behind = abs(stream.era) + 1, 0
            stream.clock = stream.began = seconds
        stream.clock, stream.previous = max(stream.clock, min(seconds, stream.previous)), seconds


@helper
def _arrive(volume: Record, stream: Record) -> None:
    group = volume.group
    pause = stream.clock - group.seen
    is_night = pause > 2 * HOUR and pause > 2 * group.span and volume.windows >= YOUNG_WINDOWS  # The hours learn those.
    if pause > group.pause and not stream.exempt and not is_night:
        group.pause, group.longest_pause = min(pause, group.longest_pause), max(pause, group.longest_pause)
    if is_night and 2 * pause > group.seen - group.born:  # So far it has shown a batch, and not its pace.
        volume.windows, volume.weight = 0, 0.0
    group.records, group.record, group.seen = group.records + 1, stream.records, stream.clock
    group.overdue = stream.clock + 1.5 * group.pause + group.span / 8
    if stream.exempt:
        group.exempt = stream.records


@helper
def _measure(series: Record, group: Record, stream: Record, cell: np.uint64) -> float:
    reached, value = group.records, 1.0
    if series.kind == LEVELS:  # Logarithms, but for the smallest numbers, so that 0 has its place too.
        number = np.uint64(cell).view(np.float64)
        series.unit = series.unit or abs(number) / 64
        reached = series.events + 1
        value = math.copysign(math.log1p(min(abs(number) / series.unit, 1e300)), number) if number else 0.0
    series.entries += reached != series.latest + 1
    series.latest = reached
    return add(series, stream, reached - 1, reached, value)


@helper
def _place(memory: Memory, home: int, measure: Record, label: np.uint64, row: int) -> int:
    """Return the series for a value that has none of its own yet, or -1."""
    other = np.uint64(OTHER_LABELS)
    slot = _find(memory.series, memory.slots, _mixed(memory.series[home].identity + measure.identity, other))
    if slot < 0:
        slot = _join(memory, home, measure, other, row)
    if slot >= 0 and label != other and memory.series[slot].labels < _MOST_LABELS:
        memory.series[slot].labels += 1
        return _join(memory, home, measure, label, row)
    return slot


@helper
def _mixed(one: np.uint64, other: np.uint64) -> np.uint64:
    mixed = (one ^ (other * _MIXER)) * _MIXER
    return mixed ^ (mixed >> np.uint64(29))


@helper
def _find(series: Records, slots: Records, identity: np.uint64) -> int:
    """Return the place of a series, or else ~(the free slot of the hash table)."""
    slot = np.int64(identity & np.uint64(INDEX_SLOTS - 1))
    while slots[slot]:
        if series[slots[slot] - 1].identity == identity:
            return int(np.int64(slots[slot]) - 1)
        slot = (slot + 1) & (INDEX_SLOTS - 1)
    return int(-1 - slot)


@helper
def _found(memory: Memory, identity: np.uint64, free: int, key: np.uint64, row: int) -> int:
    """Return the place of a new series, which is a volume so far, or -1 if there is no room."""
    stream = memory.stream[0]
    slot: int = stream.used
    if slot >= MOST_SERIES - _RESERVED * (key != np.uint64(WHOLE_STREAM)):
        stream.refused += 1
        return -1
    stream.used = memory.slots[-1 - free] = slot + 1
    series = memory.series[slot]
    series.identity, series.home, series.row, series.group.key = identity, slot, row, key
    series.rise.side, series.fall.side = 1.0, -1.0
    return slot


@helper
def _join(memory: Memory, home: int, measure: Record, label: np.uint64, row: int) -> int:
    """Add a series to a group. A share is made when it is first needed, and has been 0 until then."""
    stream, volume = memory.stream[0], memory.series[home]
    group, identity = volume.group, _mixed(volume.identity + measure.identity, label)
    slot = _found(memory, identity, _find(memory.series, memory.slots, identity), group.key, row)
    if slot < 0:
        group.incomplete = True
        return slot
    series = memory.series[slot]
    series.home, series.kind, series.measure, series.label = home, measure.kind, measure.identity, label
    series.next, volume.next, series.leap = volume.next, slot, measure.leap
    series.began, series.record, series.slack = group.window_began, stream.records, 8.0
    if measure.kind != LEVELS:
        series.start = group.window_records
        if group.windows and not group.incomplete:
            series.weight, series.windows = group.window_records, group.windows
            set_range(series, 0.0)
        restart(series.rise, stream, group.records - 1)
        restart(series.fall, stream, group.records - 1)
    return slot


@helper
def _begin_era(memory: Memory, home: int) -> None:
    """Start a group's windows on the present clock. Its pace is learned afresh, and its shares and levels stand."""
    stream, volume = memory.stream[0], memory.series[home]
    group, slot = volume.group, home
    group.era, group.span = stream.era, least_span(stream)
    group.born = group.seen = group.due = group.window_began = stream.clock
    group.window_records, group.wait, group.pause, group.longest_pause = group.records, 0.0, 0.0, 0.0
    volume.windows, volume.weight = 0, 0.0
    if volume.fault.side:
        volume.fault.side, volume.fault.shown = 0.0, False
        volume.news, stream.has_news = CHANGED, True
    while slot >= 0:
        series = memory.series[slot]
        series.start, series.began, series.record = position(series, group, stream), stream.clock, stream.records
        series.amount, series.squares, series.hours, series.asked, series.kept = 0.0, 0.0, 0, 0, 0
        series.fault.opened, series.steep.amount, series.steep.start = stream.clock, 0.0, series.start
        restart(series.rise, stream, series.start)
        restart(series.fall, stream, series.start)
        slot = series.next if series.next else -1
