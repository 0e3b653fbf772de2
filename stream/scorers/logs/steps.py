"""Learn which steps the sessions of a log take, and find those that take a rare one, repeat one or lack one.

A step is a template. Each common step has a bit, and a cursor that follows the sessions at twice the age by which
that step has always come. There it counts, for each step that a session has, whether this one came as well.
"""

import math
from typing import NamedTuple

import numpy as np

from oddflow.core.arrays import Bools, Bytes, Floats, Ints
from oddflow.core.evidence import NO_TIME
from oddflow.core.jit import helper, kernel
from oddflow.core.settings import DEFAULT_THRESHOLD
from oddflow.scorers.logs.keyed import entry, entry_type
from oddflow.scorers.logs.vocabulary import WARNING, Records, wide

BITS, NAME_BYTES = 63, 64
_NAME = np.dtype([("bytes", "u1", NAME_BYTES)])
SESSION = np.dtype(
    [
        ("started", "f8"),
        ("steps", "i8"),  # As bits.
        ("counts", "u1", BITS),
        ("flagged", "?"),
        ("has_unknown_step", "?"),  # One that had no bit when the session began.
        ("name", _NAME),
    ],
    align=True,
)
NUMBER = entry_type(("number", "i8"))
"""Of the session that has an id, from 1."""
STEP = entry_type(  # A step's second and later times in one session have entries of their own.
    ("sessions", "f8"),
    ("lately", "f8"),  # Two counts that fade: with later sessions, and quickly with later lines.
    ("just_now", "f8"),
    ("last_session", "f8"),
    ("last_line", "f8"),
    ("openings", "f8"),  # The sessions that began with it.
    ("first_line", "i8"),  # From which it is known to follow other steps.
    ("troubled_until", "f8"),
    ("bit", "i8"),
)
COMMON_STEP = np.dtype(
    [
        ("id", "i8"),
        ("since", "i8"),  # The first session to have a bit for it.
        ("cursor", "i8"),
        ("latest", "i8"),  # The newest session when it last came.
        ("count", "f8"),
        ("mean_age", "f8"),
        ("within", "f8"),
        ("lacked", "i8"),  # The sessions in a row that have.
        ("judged", "f4", BITS),  # For each other step, the sessions that had it when this one was due,
        ("lacking", "f4", BITS),  # and those of them without this one.
    ]
)
TOTALS = np.dtype(
    [
        ("newest", "i8"),
        ("oldest", "i8"),  # Sessions up to this one belong to another stream.
        ("sessions", "f8"),  # Learned from.
        ("session_lines", "f8"),
        ("lines", "i8"),
        ("next_check", "i8"),
        ("troubled_until", "f8"),  # A line.
        ("bits", "i8"),
        ("latest_time", "i8"),
        ("stamped", "i8"),  # Lines with a time.
        ("pace", "f8"),  # Usual seconds between lines.
        ("clock", "f8"),  # Seconds, or lines in a log without times. It only moves forward, and never leaps.
    ]
)
RARE_STEP, REPEATED_STEP, MISSING_STEP = map(wide, range(3))
DEVIATION = np.dtype(
    [
        ("kind", "i4"),
        ("times", "i4"),  # That the session has taken the step.
        ("step", "i8"),
        ("count", "f8"),  # Of the sessions that did as this one, out of `total`.
        ("total", "f8"),
        ("within", "f8"),
        ("timed", "?"),
        ("is_soon_after", "?"),  # A flagged session. This is set for any line.
        ("name", _NAME),
    ],
    align=True,
)

_LATE_NANOSECONDS = 600 * 10**9
_LEAST_SESSIONS, _LEAST_FOR_A_BIT, _MOST_REPEATS = 50, 3, 16
_MEMORY, _OUTAGE_AFTER = 20_000, 3
_LATE_SESSIONS, _RUSH_SESSIONS, _RUSH = 5000, 1, 2.5
# Added to the rarity of a share. A plain step is flagged below 0.7% of the sessions, and a lack below 3%.
_STEP_BONUS, _TROUBLE_BONUS, _LACK_BONUS = 1.85, 0.7, 2.5
_UNUSUAL_SHARE, _FIXED_SHARE = 0.015, 0.95
_MOST_FOLLOWING = 30
_LEAST_REPORTED = 1.0
_DOUBT, _LACK_DOUBT = 4.0, 1.5  # So many more sessions might have done the same, but for chance.
_ROUTINE_AFTER = 100
_PAUSE_SESSIONS, _LONGEST_PAUSE = 20, 5000.0  # Flags closer than this, in sessions and in lines, are one incident.


class Tables(NamedTuple):
    totals: Records
    sessions: Records
    numbers: Records
    steps: Records
    common: Records


class Lines(NamedTuple):
    lines: Records
    templates: Ints
    ids: Ints
    text: Bytes
    starts: Ints
    stops: Ints
    learned: Bools


@helper
def _advance(totals: Records, time: int) -> None:
    """Step the clock. A restart or a pause of hours counts as no more than a long gap."""
    step = 0.0 if totals.stamped else 1.0
    if time != NO_TIME:
        lead = time - totals.latest_time if totals.latest_time else 0
        longest = 100 * totals.pace + 1 if totals.stamped > 100 else 60.0
        step = min(max(lead / 1e9, 0.0), longest)
        if not -_LATE_NANOSECONDS < lead < 0:
            totals.latest_time = time
        totals.stamped += 1
        totals.pace += (step - totals.pace) / min(1.0 * totals.stamped, 1000.0)
    totals.clock += step
    totals.lines += 1


@helper
def _rarity(count: float, total: float, doubt: float) -> float:
    """Return the rarity of the largest share that a count may stand for. What has often happened is routine."""
    routine = max(count / _ROUTINE_AFTER, 1.0)
    return -math.log10((count + doubt) / (total + 1) * routine * routine)


@helper
def _end_of_trouble(totals: Records) -> float:
    """Return the line up to which further flags are part of the same incident."""
    return float(totals.lines + min(_PAUSE_SESSIONS * totals.lines / totals.newest, _LONGEST_PAUSE))


@helper
def _give_bit(totals: Records, common: Records, template: int) -> int:
    """Return an unused bit, or that of a step that has long ceased; or -1."""
    bit = totals.bits
    if bit == BITS:
        bit = 0
        while bit < BITS and totals.newest - common[bit].latest < _MEMORY:
            bit += 1
        if bit == BITS:
            return -1
    totals.bits += bit == totals.bits
    common[bit] = common[BITS]
    for other in range(BITS):
        common[other].judged[bit] = common[other].lacking[bit] = 0
    common[bit].id, common[bit].since, common[bit].cursor = template, totals.newest + 1, totals.newest + 1
    return wide(bit)


@helper
def _count_step(totals: Records, common: Records, step: Records, session: Records, number: int, learning: bool) -> int:
    """Return how many times the session has now taken the step, as far as that is known."""
    if common[step.bit].id != step.key:
        bit = _give_bit(totals, common, step.key) if learning and step.sessions >= _LEAST_FOR_A_BIT else -1
        if bit < 0:
            session.has_unknown_step |= totals.bits < BITS
            return 1
        step.bit = bit
    known, age = common[step.bit], totals.clock - session.started
    known.latest = totals.newest
    session.has_unknown_step |= number < known.since
    if number < known.since and not session.steps >> step.bit & 1:
        session.counts[step.bit] = 0
    session.steps |= 1 << step.bit
    session.counts[step.bit] += session.counts[step.bit] <= _MOST_REPEATS
    if session.counts[step.bit] == 1 and learning:
        known.count = min(known.count + 1, 1.0 * _MEMORY)
        known.mean_age += (age - known.mean_age) / known.count
        reach = age if known.count < _LEAST_SESSIONS else min(age, 1.5 * known.within + 1)
        known.within = max(reach, known.within * (1 - 0.1 / _MEMORY))
    return wide(session.counts[step.bit])


@helper
def _judge_step(totals: Records, step: Records, total: float, learning: bool) -> float:
    """Return the rarity of a step that `total` sessions could have taken. One that comes in a rush is not rare."""
    share = (step.sessions + 0.5) / (total + 1)
    rarity = 0.0
    if share < _UNUSUAL_SHARE:
        if learning:
            rush_lines = _RUSH_SESSIONS * totals.session_lines / totals.sessions
            step.lately = step.lately * math.exp((step.last_session - totals.sessions) / _LATE_SESSIONS) + 1
            step.just_now = step.just_now * math.exp((step.last_line - totals.session_lines) / rush_lines) + 1
            step.last_session, step.last_line = totals.sessions, totals.session_lines
        if step.just_now < _RUSH or not learning:
            rarity = min(
                _rarity(step.sessions, total, _DOUBT), -math.log10(max(step.lately - 1, 1e-9) / _LATE_SESSIONS)
            )
            rarity += _STEP_BONUS
        if totals.lines <= step.troubled_until and step.sessions < _MOST_FOLLOWING:
            rarity = max(rarity, DEFAULT_THRESHOLD)  # They join the incident of the first.
    return rarity


@helper
def _judge_lack(common: Records, bit: int, session: Records, number: int, learning: bool, found: Records) -> float:
    """Count a session whose step is due, and return how rare it is to lack it."""
    due, lacks = common[bit], not session.steps >> bit & 1
    is_outage = _OUTAGE_AFTER <= due.lacked < _MEMORY
    rarity, fewest, excused, steps, other = 0.0, 1e30, False, session.steps & ~(1 << bit), 0
    while steps >> other:
        if steps >> other & 1 and number >= common[other].since:
            judged, lacking = 1.0 * due.judged[other], 1.0 * due.lacking[other]
            if lacks and judged < fewest:  # Its rarest step may be another ending, as "rejected" is.
                fewest, excused = judged, judged < _LEAST_FOR_A_BIT or lacking > judged / 2
            if lacks and judged >= _LEAST_SESSIONS and common[other].mean_age < due.mean_age:
                own = _LACK_BONUS + _rarity(lacking, judged, _LACK_DOUBT)
                if own > rarity:
                    rarity, found.count, found.total = own, lacking, judged
            if learning and not is_outage:
                fading = 1 - 1 / _MEMORY if judged >= _MEMORY else 1.0
                due.judged[other], due.lacking[other] = judged * fading + 1, lacking * fading + lacks
        other += 1
    if not lacks or (rarity >= DEFAULT_THRESHOLD and not excused):  # What all have lacked of late is not learned.
        due.lacked = (due.lacked + 1) * lacks
    return 0.0 if excused or session.flagged or session.has_unknown_step else rarity


@helper
def _find_overdue(tables: Tables, learning: bool, found: Records) -> float:
    """Move the cursors on, up to the first session that is to be reported."""
    totals, capacity = tables.totals[0], len(tables.sessions)
    for bit in range(totals.bits):
        due = tables.common[bit]
        begun_by = totals.clock - 2 * due.within - (2.0 if totals.stamped else 100.0)
        due.cursor = max(due.cursor, max(totals.oldest, totals.newest - capacity) + 1)
        while due.cursor <= totals.newest and tables.sessions[due.cursor % capacity].started < begun_by:
            session = tables.sessions[due.cursor % capacity]
            rarity = _judge_lack(tables.common, bit, session, due.cursor, learning, found)
            due.cursor += 1
            if rarity > _LACK_BONUS + _LEAST_REPORTED:
                found.kind, found.step, found.within, found.timed = MISSING_STEP, due.id, due.within, totals.stamped
                found.name, session.flagged = session.name, rarity >= DEFAULT_THRESHOLD
                return rarity
    totals.next_check = totals.lines + 1 + totals.bits // 2
    return 0.0


@kernel
def judge_steps(tables: Tables, run: Lines, rarities: Floats, deviations: Records) -> None:
    """Fill the zeroed `rarities`, and `deviations` where there is a rarity."""
    totals, capacity = tables.totals[0], len(tables.sessions)
    for row in range(len(rarities)):
        line, template, found, learning = run.lines[row], run.templates[row], deviations[row], run.learned[row]
        _advance(totals, line.time)
        if run.ids[row] and template:
            known = entry(tables.numbers, run.ids[row], totals.lines)
            is_new = known.number <= max(totals.oldest, totals.newest - capacity)
            if is_new:
                totals.newest = known.number = totals.newest + 1
                totals.sessions += learning
            session = tables.sessions[known.number % capacity]
            if is_new:
                session.started, session.steps, session.flagged = totals.clock, 0, False
                session.has_unknown_step = False
                for place in range(NAME_BYTES):
                    at = run.starts[row] + place
                    session.name.bytes[place] = run.text[at] if at < run.stops[row] else 0
                for place in range(BITS):
                    session.counts[place] = 0
            totals.session_lines += learning

            step, total = entry(tables.steps, template, totals.lines), totals.sessions
            step.openings += is_new and learning
            if not step.first_line and step.sessions > 2 * step.openings + _LEAST_FOR_A_BIT:
                step.first_line = totals.lines
            times = _count_step(totals, tables.common, step, session, known.number, learning)
            is_fixed = times <= _MOST_REPEATS  # Nearly all that take the step take it one time less than this, or more.
            if 1 < times <= _MOST_REPEATS:
                total = entry(tables.steps, template + (times - 2 << 40), totals.lines).sessions
                is_fixed = total >= _FIXED_SHARE * step.sessions
                step = entry(tables.steps, template + (times - 1 << 40), totals.lines)
            count = step.sessions
            rarity = _judge_step(totals, step, total, learning) if is_fixed else 0.0
            step.sessions += learning and times <= _MOST_REPEATS
            if rarity and not session.flagged:
                is_trouble = line.alarming or line.severity >= WARNING
                rarities[row] = rarity = rarity + _TROUBLE_BONUS * (times == 1 and is_trouble)
                found.kind, found.times, found.step = REPEATED_STEP if times > 1 else RARE_STEP, times, template
                found.count, found.total, found.name = count, total, session.name
                session.flagged = rarity >= DEFAULT_THRESHOLD
                step.troubled_until = _end_of_trouble(totals) * session.flagged
        if totals.lines >= totals.next_check and not rarities[row]:
            rarities[row] = _find_overdue(tables, learning, found)
        if rarities[row] >= DEFAULT_THRESHOLD:
            totals.troubled_until = _end_of_trouble(totals)
        found.is_soon_after = totals.lines <= totals.troubled_until
