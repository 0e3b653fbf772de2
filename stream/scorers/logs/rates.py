"""Judge the pace of a log: bursts of a template, of warnings or of errors, and regular lines that stop.

A meter is a leaky bucket. Each of its lines adds one, and it drains at several times the usual rate, so its level
is the number of lines in excess. It reads two clocks, the log's own time and the count of lines.
"""

import math

import numpy as np

from oddflow.core.evidence import NO_TIME
from oddflow.core.jit import helper, lean_kernel
from oddflow.core.settings import DEFAULT_THRESHOLD
from oddflow.scorers.logs.matching import OVERFLOW
from oddflow.scorers.logs.novelty import ALARM_WEIGHT, SEVERITY_WEIGHTS
from oddflow.scorers.logs.vocabulary import ERROR, INFO, Records, wide

CLOCK = np.dtype(
    [
        ("latest", "i8"),  # The latest timestamp, in nanoseconds.
        ("stamped", "i8"),  # How many lines had one.
        ("line", "f8"),
        ("seconds", "f8"),  # Only ever moves forward, and never leaps.
        ("step", "f8"),  # Usual seconds between lines.
        ("tick", "f8"),  # How coarse the timestamps are.
        ("burst_line", "f8"),  # The latest line of a burst.
        ("burst_seconds", "f8"),
        ("held_until", "f8"),
        ("next_roll_call", "f8"),
        ("used", "i8"),
    ]
)
METER = np.dtype(
    [
        ("count", "f8"),
        ("first_line", "f8"),
        ("line", "f8"),  # Of the latest occurrence.
        ("seconds", "f8"),
        ("weight", "f8"),  # The baseline: this many occurrences in so many lines and seconds, the old ones fading.
        ("lines_spanned", "f8"),
        ("seconds_spanned", "f8"),
        ("longest_lines", "f8"),  # The longest gap.
        ("longest_seconds", "f8"),
        ("level", "f8"),
        ("peak", "f8"),  # Of the level, since it last was empty.
        ("habit", "f8"),  # The level that earlier bursts have made ordinary.
        ("drain", "f8"),  # Of late, for each occurrence.
        ("run", "f8"),  # Occurrences since the level last was empty.
        ("run_line", "f8"),
        ("run_seconds", "f8"),
        ("wording", "i4"),  # Of its template; the caller refreshes it before each run of lines.
        ("missed", "?"),
    ],
    align=True,
)
WARNINGS, ERRORS = range(2)
SHARED_METERS = 2
"""The meters of all warnings and all errors come before those of the templates."""

TEMPLATE_BURST, SILENCE = 2, 3
KINDS = ("burst", "burst", "burst", "silent")
PACE = np.dtype(
    [
        ("rarity", "f4"),
        ("signal", "i4"),  # A shared meter, or one of the two above.
        ("count", "f8"),  # A burst has this many lines; a silent template had this many.
        ("lines", "f8"),  # In or for so many lines and seconds.
        ("seconds", "f8"),
        ("usual_lines", "f8"),  # The usual gap.
        ("usual_seconds", "f8"),
        ("wording", "i4"),  # Of the silent template.
        ("held", "?"),  # A burst goes on around this line.
    ],
    align=True,
)

_MEMORY, _LEAST_TICKS = 512, 30  # A baseline spans this many occurrences, and ticks of the clock.
_KNOWN_AFTER = 20
_ERROR_PATIENCE = 5
_REGULAR_AFTER = 30
_LATE_NANOSECONDS = 600 * 10**9


@helper
def _advance(clock: Records, time: int) -> None:
    """Step the clock. A new year, a restart or a pause of hours counts as no more than a long gap."""
    clock.line += 1
    step = clock.step
    if time != NO_TIME:
        lead = float(time) - float(clock.latest)
        if clock.stamped and lead > -_LATE_NANOSECONDS:
            step = min(max(time - clock.latest, 0) / 1e9, 100 * clock.step + 1)
        if not clock.stamped or not -_LATE_NANOSECONDS < lead <= 0:
            clock.latest = time
        clock.stamped += 1
        clock.step += (step - clock.step) / min(clock.stamped, 2 * _MEMORY)
        clock.tick = 0.05 if time % 10**9 or (0 < clock.tick < 1 and clock.stamped > 1) else 1.0
    clock.seconds += step


@helper
def _drain(meter: Records, lines: float, seconds: float, factor: float) -> float:
    """Return how many occurrences would be no excess in a gap."""
    share = meter.weight / meter.lines_spanned
    by_share = lines * min(factor * share, (1 + share) / 2)
    if meter.seconds_spanned == 0:
        return float(by_share)
    expected = seconds * meter.weight / meter.seconds_spanned
    # A line's share also grows when the others fall quiet, so it counts only while its own rate is up too.
    return float(min(factor * expected, max(by_share, 2 * expected)))


@helper
def _lull(meter: Records) -> float:
    """Return how many lines without an occurrence end a burst."""
    return float(12 * (meter.line - meter.run_line) / max(meter.run, 1.0))


@helper
def _outpaces(meter: Records, clock: Records) -> bool:
    """Tell whether a run is well above the usual rate as a whole: a slight excess also fills a bucket in time."""
    if meter.seconds_spanned:
        return bool(meter.run * meter.seconds_spanned >= 4 * meter.weight * (clock.seconds - meter.run_seconds))
    return bool(meter.run * meter.lines_spanned >= 1.6 * meter.weight * (clock.line - meter.run_line))


@helper
def _observe(
    meter: Records, clock: Records, signal: int, weight: float, severe: bool, patience: int, pace: Records
) -> None:
    """Count one occurrence. A patience of 0 keeps the baseline as it is."""
    lines, seconds = clock.line - meter.line, clock.seconds - meter.seconds
    factor, margin = (5.0, 8.0) if severe else (8.0, 25.0)
    drain = _drain(meter, lines, seconds, factor) if meter.weight else 0.0
    meter.drain += (min(drain, 8.0) - meter.drain) / 4
    # All the lines of one tick of the clock seem to come at once.
    at_once = clock.tick * meter.weight / meter.seconds_spanned if meter.seconds_spanned else 0.0
    receding = meter.peak - meter.level + drain > 25 + 2 * at_once
    if meter.level <= drain or receding or (drain > 1 and lines > _lull(meter) + 30):
        young = meter.count - meter.run < _KNOWN_AFTER and not severe
        meter.habit += max(meter.peak - meter.habit, 0.0) * (1.0 if young else 0.1 if severe else 0.3)
        meter.habit *= 1 - 1 / (8 * _MEMORY)
        meter.level = meter.peak = meter.run = 0
        meter.run_line, meter.run_seconds = clock.line, clock.seconds
    meter.level = max(meter.level - drain, 0.0) + 1
    meter.peak = max(meter.peak, meter.level)
    meter.run += 1

    bursting, watched = False, meter.run_line > 200 and (severe or meter.count - meter.run >= _KNOWN_AFTER)
    if watched and meter.level > 2:
        excess = meter.level / (margin + 3 * at_once + 2 * meter.habit)
        bursting = excess >= 1 and meter.level > meter.peak - 1 and _outpaces(meter, clock)
        rarity = DEFAULT_THRESHOLD + weight + math.log10(excess) if bursting else min(excess, 1.0) + weight
        if signal != TEMPLATE_BURST:  # One template's burst says more than that of all errors.
            rarity = min(rarity, DEFAULT_THRESHOLD + weight)
        if rarity > pace.rarity:
            pace.rarity, pace.signal, pace.count = rarity, signal, meter.run
            pace.lines, pace.seconds = clock.line - meter.run_line + 1, clock.seconds - meter.run_seconds
            pace.usual_lines = meter.lines_spanned / max(meter.weight, 1.0)
            pace.usual_seconds = meter.seconds_spanned / max(meter.weight, 1.0)
        if excess >= 1 or (severe and meter.drain < 1):
            clock.held_until = max(clock.held_until, clock.line + _lull(meter))
    meter.line, meter.seconds, meter.missed = clock.line, clock.seconds, False
    meter.count += patience > 0
    if bursting:
        clock.burst_line, clock.burst_seconds = clock.line, clock.seconds
        if 0 < patience * (_ERROR_PATIENCE if severe else 1) < meter.run:  # It has lasted, so it is the new normal.
            meter.weight, meter.lines_spanned = _MEMORY, _MEMORY * (clock.line - meter.run_line + 1) / meter.run
            meter.seconds_spanned = _MEMORY * (clock.seconds - meter.run_seconds) / meter.run
            meter.habit, meter.level, meter.peak = max(meter.habit, meter.peak), 0, 0
    elif patience:
        # What may be the start of a burst barely moves the baseline.
        share = 0.02 if watched and meter.level > 2 + 2 * at_once else 1.0
        fading = 1.0 if meter.seconds_spanned < _LEAST_TICKS * clock.tick else 1 - share / _MEMORY
        meter.weight = meter.weight * fading + share
        meter.lines_spanned = meter.lines_spanned * fading + lines * share
        meter.seconds_spanned = meter.seconds_spanned * fading + seconds * share
        if meter.count > 1:
            meter.longest_lines = max(meter.longest_lines * (1 - 0.1 / _MEMORY), lines)
            meter.longest_seconds = max(meter.longest_seconds * (1 - 0.1 / _MEMORY), seconds)


@helper
def _call_roll(meter: Records, clock: Records, pace: Records) -> None:
    """Report a template that came steadily for long, and is now missing for several times its longest gap."""
    lines = clock.line - max(meter.line, clock.burst_line)
    seconds = clock.seconds - max(meter.seconds, clock.burst_seconds)
    usual_lines, usual_seconds = meter.lines_spanned / meter.weight, meter.seconds_spanned / meter.weight
    lived = meter.line - meter.first_line
    if lived < max(200, 10 * meter.longest_lines, min(clock.line / 2, 1000 * usual_lines)):
        return
    if meter.longest_lines > 12 * usual_lines or meter.longest_seconds > 12 * usual_seconds + clock.tick:
        return
    clockwork = 0 < meter.longest_seconds < 2 * usual_seconds
    overdue = lines > (3 * usual_lines if clockwork else 4 * meter.longest_lines + 10 * usual_lines + 30)
    if overdue and seconds >= 4 * meter.longest_seconds + clock.tick * (usual_seconds > 0):
        meter.missed = True
        pace.rarity, pace.signal, pace.count = DEFAULT_THRESHOLD + math.log10(meter.count) / 2, SILENCE, meter.count
        pace.lines, pace.seconds, pace.wording = clock.line - meter.line, clock.seconds - meter.seconds, meter.wording
        pace.usual_lines, pace.usual_seconds = usual_lines, usual_seconds


@lean_kernel
def judge_pace(
    clocks: Records, meters: Records, lines: Records, matches: Records, patience: int, paces: Records
) -> None:
    """Put the strongest signal of each line into the zeroed `paces`."""
    clock = clocks[0]
    for row in range(len(lines)):
        line, match, pace = lines[row], matches[row], paces[row]
        _advance(clock, line.time)
        severe = line.severity >= ERROR
        weight = SEVERITY_WEIGHTS[line.severity] + ALARM_WEIGHT * line.alarming
        if match.slot != OVERFLOW:
            meter = meters[SHARED_METERS + match.slot]
            if match.founded:
                meter.count = meter.weight = meter.lines_spanned = meter.seconds_spanned = meter.habit = 0
                meter.longest_lines = meter.longest_seconds = meter.level = meter.peak = meter.drain = 0
                meter.line = meter.seconds = meter.run = 0
                meter.first_line = clock.line
                clock.used = max(clock.used, SHARED_METERS + match.slot + 1)
            meter.wording = match.wording
            _observe(meter, clock, wide(TEMPLATE_BURST), weight, severe, patience, pace)
        if line.severity > INFO:
            _observe(meters[wide(severe)], clock, wide(severe), weight, severe, patience, pace)
        pace.held = clock.line <= clock.held_until

        if clock.line >= clock.next_roll_call and pace.rarity < DEFAULT_THRESHOLD:
            clock.next_roll_call = clock.line + 4 + clock.used // 3
            for index in range(SHARED_METERS, clock.used):
                meter = meters[index]
                if meter.count >= _REGULAR_AFTER and not meter.missed and pace.signal != SILENCE:
                    _call_roll(meter, clock, pace)
