"""Test each series record by record, so that a gross change is plain before its window ends.

A run is the latest stretch that lies beyond the limit as a whole (Page's CUSUM). Its evidence is its deviance from the
edge of the usual range. It opens a fault, which lasts until windows are clearly back.
"""

import math

from oddflow.core.jit import helper
from oddflow.scorers.windows.hours import DAY
from oddflow.scorers.windows.layouts import CHANGED, LABELS, LASTING, LEVELS, VOLUME
from oddflow.scorers.windows.noise import deviance, scatter
from oddflow.scorers.windows.usual import YOUNG_WINDOWS
from oddflow.state.records import Record

_LEAST_RECORDS, _LEAST_LABELLED = 16, 40  # In a run. A figure from fewer would mislead.
_LEAST_MARKS, _LEAST_ENTRIES = 6, 8
_TRIES = 1.5  # A run can begin at any record, which costs this many digits of rarity.
_MAJORITY = 0.75
_STEEP = 4.0
_RECOVERY, _LEAST_FAULT_WINDOWS = 7.0, 3  # The first figure of a fault is often too grave.
_REST_WINDOWS = 16
_ACCEPTED_WINDOWS, _ACCEPTED_UNTIMED_WINDOWS = 16, 200


@helper
def restart(run: Record, stream: Record, position: float) -> None:
    """Begin a run here. How strong the last one became tells what is ordinary for this series."""
    if run.peak:
        if not stream.exempt and not stream.frozen:
            run.habit, run.highest = max(run.habit, min(run.highest, run.peak)), max(run.highest, run.peak)
        run.peak = 0.0
    run.amount, run.unclipped, run.start, run.since, run.record = 0.0, 0.0, position, stream.clock, stream.records


@helper
def add(series: Record, stream: Record, before: float, position: float, value: float) -> float:
    """Count an event that takes the exposure from `before` to `position`. Return the rarity of the rise it adds to."""
    series.amount += value
    series.events += 1
    rise, fall, clipped = series.rise, series.fall, value
    if series.kind == LEVELS:
        series.squares += value * value
        reach = 2 * math.sqrt(scatter(series))
        clipped = min(max(value, fall.limit - reach), rise.limit + reach)
    if rise.amount <= rise.limit * (before - rise.start):
        restart(rise, stream, before)
    rise.amount, rise.unclipped = rise.amount + clipped, rise.unclipped + value
    fall.amount, fall.unclipped = fall.amount + clipped, fall.unclipped + value
    if fall.amount >= fall.limit * (position - fall.start):
        restart(fall, stream, position)

    steep = series.steep
    if steep.amount <= _STEEP * rise.limit * (before - steep.start):
        steep.amount, steep.start, steep.since, steep.record = 0.0, before, stream.clock, stream.records
    steep.amount += 1
    if rise.amount + _ordinary(series) > rise.limit * (position - rise.start + series.slack):
        _judge_rise(series, stream, position)
    return float(series.fault.rarity if series.fault.side > 0 and not series.fault.calm_exposure else 0.0)


@helper
def _ordinary(series: Record) -> float:
    """Return the amount of the slack: ordinary records that are added to a run, so that a moment proves nothing."""
    return float(series.slack * series.level if series.kind == LEVELS else 0.0)


@helper
def _judge_rise(series: Record, stream: Record, position: float) -> None:
    """A steep rise takes the place of a slight one that chance had begun, which would water down its figure."""
    if series.windows < YOUNG_WINDOWS:
        return
    rise, steep = series.rise, series.steep
    evidence = deviance(series, rise.amount + _ordinary(series), position - rise.start + series.slack, rise.edge)
    if series.kind != LEVELS and steep.amount >= _LEAST_MARKS and steep.start > rise.start and not series.fault.side:
        diluted = position - steep.start + series.slack
        own = deviance(series, steep.amount, diluted, rise.edge)
        if steep.amount > rise.limit * diluted and own > 0.8 * evidence:
            rise.amount, rise.unclipped, evidence = steep.amount, steep.amount, own
            rise.start, rise.since, rise.record = steep.start, steep.since, steep.record
    exposure, least = position - rise.start, _LEAST_LABELLED if series.kind == LABELS else _LEAST_RECORDS
    if series.kind == VOLUME:
        weigh(series, rise, stream, max(exposure, series.slack), evidence)
    elif exposure >= least and (series.kind == LEVELS or rise.amount >= _LEAST_MARKS):
        weigh(series, rise, stream, exposure, evidence)


@helper
def is_steady(group: Record) -> bool:
    """Tell whether records come like the ticks of a clock."""
    return bool(group.pause < 2 * group.wait)


@helper
def judge_fall(series: Record, group: Record, stream: Record, position: float) -> None:
    fall, evidence = series.fall, 0.0
    amount, exposure = fall.amount, position - fall.start
    if series.kind == VOLUME:
        # What has not lasted long itself cannot be missed.
        lived = fall.since - group.born
        if lived < 2 * exposure or lived < min((stream.clock - stream.began) / 2, 32 * group.span):
            if exposure > group.span + group.pause:
                restart(fall, stream, position)
            exposure = 0.0
        exposure -= 1.5 * group.pause
        if series.windows and is_steady(group) and fall.edge > series.level / 3:
            evidence = 5 * ((position - group.seen) / max(group.pause, group.wait) - 1)  # Each missed tick tells.
    elif series.kind == LEVELS:
        amount, exposure = amount + _ordinary(series), exposure + series.slack
    elif series.level < _MAJORITY:
        exposure -= series.slack
    else:
        return  # The rise of another value tells it better.
    if exposure > 0 and amount < fall.limit * exposure:
        if series.windows >= YOUNG_WINDOWS:
            evidence = max(evidence, deviance(series, amount, exposure, fall.edge))
        weigh(series, fall, stream, position - fall.start, evidence)
    series.fault.silence = max(series.fault.silence, stream.clock - group.seen)


@helper
def weigh(series: Record, run: Record, stream: Record, exposure: float, evidence: float) -> None:
    """Open a fault if the evidence is more than chance gives so many series, and more than this one often has."""
    fault = series.fault
    if series.kind == LABELS:  # Values that come in stretches, as in a sorted file, count once for each stretch.
        if series.entries < _LEAST_ENTRIES:
            return
        stretch = series.events * (1 - series.events / series.latest) / series.entries
        evidence /= max(2 * stretch - 1, 1.0)
    run.peak = max(run.peak, evidence)
    habit = run.highest if series.kind == VOLUME and run.side > 0 else run.habit  # Bursts recur, and do little harm.
    rarity = _rarity(stream, min(evidence, 2 * evidence - 5 * habit))
    if rarity >= stream.threshold and not fault.side and not run.rest:
        fault.side, fault.rarity, fault.opened, fault.windows = run.side, rarity, stream.clock, 0
        fault.amount, fault.exposure, fault.calm_amount, fault.calm_exposure = run.unclipped, exposure, 0.0, 0.0
        fault.low, fault.high = series.fall.edge, series.rise.edge
        fault.since, fault.record, fault.silence = run.since, run.record, 0.0
        series.news, stream.has_news = CHANGED, True


@helper
def follow_fault(series: Record, stream: Record, exposure: float) -> bool:
    """Take in a window of an open fault. Return whether the fault is over, or has lasted until it is normal."""
    fault = series.fault
    run, opposite = (series.rise, series.fall) if fault.side > 0 else (series.fall, series.rise)
    if series.began < fault.opened:  # The run has counted this one.
        return False
    fault.windows += 1
    fault.calm_amount += series.amount
    fault.calm_exposure += exposure
    if fault.side * (fault.calm_amount - run.limit * fault.calm_exposure) > 0:
        fault.amount, fault.exposure = fault.amount + fault.calm_amount, fault.exposure + fault.calm_exposure
        fault.calm_amount = fault.calm_exposure = 0.0
        fault.rarity = max(fault.rarity, _rarity(stream, run.peak))
        if fault.shown and (fault.windows <= _REST_WINDOWS or not fault.windows % 8):
            series.news, stream.has_news = max(series.news, LASTING), True
    if series.kind == VOLUME and fault.side < 0 and not series.amount:
        return False
    value = fault.amount / fault.exposure
    is_old = fault.windows >= _ACCEPTED_UNTIMED_WINDOWS
    if stream.timed:
        is_old = fault.windows >= _ACCEPTED_WINDOWS and stream.clock - fault.opened >= DAY
    is_calm = fault.calm_exposure > 0 and fault.windows >= _LEAST_FAULT_WINDOWS
    if is_calm and deviance(series, fault.calm_amount, fault.calm_exposure, value) >= _RECOVERY:
        opposite.rest = _REST_WINDOWS  # A backlog that is made up for is part of the fault.
    elif is_old and (series.kind == VOLUME or not stream.frozen):
        series.weight, series.windows = 0.0, 0
    else:
        return False
    fault.side, fault.shown = 0.0, False
    series.news, stream.has_news = CHANGED, True
    return True


@helper
def _rarity(stream: Record, evidence: float) -> float:
    return evidence / math.log(10) - math.log10(float(stream.used)) - _TRIES
