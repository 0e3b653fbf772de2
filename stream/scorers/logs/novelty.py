"""Judge a line by its content: a new or rare template, a rare word, a number out of range."""

import math
from typing import NamedTuple

import numpy as np

from oddflow.core.arrays import Bools, Ints
from oddflow.core.jit import helper, kernel
from oddflow.core.settings import DEFAULT_THRESHOLD
from oddflow.core.settings.logs import LogSettings
from oddflow.scorers.logs.batch import Batch
from oddflow.scorers.logs.floods import judge_flood
from oddflow.scorers.logs.keyed import Keyed, entry, entry_type
from oddflow.scorers.logs.matching import OVERFLOW
from oddflow.scorers.logs.tokens import PAST_TEMPLATE, VALUE
from oddflow.scorers.logs.values import (
    ALARM_WEIGHT,
    NEW_FOR_KEY,
    NEW_SEVERITY,
    NEW_SIBLING,
    NEW_TEMPLATE,
    NUMBERS_AT_A_PLACE,
    RARE_TEMPLATE,
    RARE_WORD,
    SEVERE,
    SIGNAL,
    STEADY_WORD_BONUS,
    WORDS_AT_A_PLACE,
    judge_number,
    judge_word,
    repeat_rarity,
    report,
)
from oddflow.scorers.logs.vocabulary import ERROR, FATAL, REFUSED, SEVERITIES, Records, wide
from oddflow.state.stateful import Stateful

SEEN = entry_type(
    ("by_severity", "f4", SEVERITIES),
    ("run", "i8"),  # Lines that have followed each other closely.
    ("surprise", "f8"),
    ("first_line", "f8"),
    ("last_line", "f8"),
    ("before", "f8"),  # The count before that run, and the gap in lines.
    ("usual_gap", "f8"),
    ("born", "f8"),  # The times of the first line ever, and of the first of that run.
    ("began", "f8"),
    ("is_told", "?"),
)
ARRIVALS = entry_type(
    ("lines", "f8"),  # Learned from.
    ("passed", "f8"),
    ("flooded_until", "f8"),
    ("novelties", "f8", SEVERITIES),
    ("alerts", "f8", (2, SEVERITIES)),  # Of late, for rare templates and for rare words.
    ("last_alert", "f8", (2, SEVERITIES)),
)

SEVERITY_WEIGHTS = (0.0, 0.0, 0.4, 1.2, 1.6, 2.0)
_GRAVE_WEIGHT = 1.2
_REQUESTS = -1  # The key under which the lines of an access log are counted together.
_PLACE_BITS = 22
_MAX_KEYS = 4096
_MIN_FAMILY, _MIN_LINES_OF_A_KEY = 30, 200
_ALERT_MEMORY, _TOLERATED_ALERTS = 20_000, 5


class _Tables(NamedTuple):
    arrivals: Records
    seen: Records
    arrivals_by_key: Records
    seen_by_key: Records
    words: Records
    numbers: Records


class _Lines(NamedTuple):
    lines: Records
    tokens: Records
    matches: Records
    keys: Ints
    learned: Bools
    longest_flood: int


class Novelty(Stateful):
    saved = _Tables._fields

    def __init__(self, settings: LogSettings) -> None:
        max_templates, self.longest_flood = settings.max_templates, 5 * settings.accept_after_lines
        self.arrivals = np.zeros(1, ARRIVALS)
        self.seen = Keyed(SEEN, 4 * max_templates)
        self.arrivals_by_key = Keyed(ARRIVALS, _MAX_KEYS)
        self.seen_by_key = Keyed(SEEN, 16 * max_templates)
        self.words = Keyed(WORDS_AT_A_PLACE, 4 * max(max_templates, 512))
        self.numbers = Keyed(NUMBERS_AT_A_PLACE, 8 * max(max_templates, 512))

    def judge(self, batch: Batch, matches: Records, keys: Ints, learned: Bools) -> Records:
        """Return the strongest `SIGNAL` of each line. `keys` are 0 for lines that have none."""
        found = np.zeros(len(matches), SIGNAL)
        tables = _Tables(self.arrivals, *(getattr(self, name).entries for name in _Tables._fields[1:]))
        _judge_lines(tables, _Lines(batch.lines, batch.tokens, matches, keys, learned, self.longest_flood), found)
        return found


@helper
def _count(counts: Records, severity: int) -> float:
    """Return how many were at least this severe. A 4xx status is no worse than an ordinary line."""
    total = 0.0
    for level in range(severity if severity > REFUSED else 0, SEVERITIES):
        total += counts[level]
    return total


@helper
def _judge_novelty(arrivals: Records, severity: int, weight: float, learning: bool) -> float:
    """Return how rare it has lately been for something at least this severe to appear for the first time.

    Line n counts n² times, so the crowd of first lines at the start of a log soon stops mattering. The two
    further terms are the doubt that remains when nothing was new, and the doubt of a log that has barely begun.
    """
    lines = max(arrivals.lines, 1.0)
    recent = _count(arrivals.novelties, severity) / (lines * lines)
    rarity = math.log10(1 + lines / 3 / (recent + 0.03 + 30 / lines)) + weight
    if not learning:
        return max(rarity, DEFAULT_THRESHOLD + weight)
    arrivals.novelties[severity] += lines * lines * (0.25 if rarity >= DEFAULT_THRESHOLD else 1.0)
    return max(rarity, DEFAULT_THRESHOLD) if severity == FATAL else rarity


@helper
def _discount_routine(arrivals: Records, severity: int, learning: bool, found: Records) -> None:
    """Where rare lines or words of some severity keep turning up, another one is not as rare as it looks."""
    kind = wide(found.signal != RARE_TEMPLATE)
    fading = math.exp((arrivals.last_alert[kind, severity] - arrivals.lines) / _ALERT_MEMORY)
    recent = arrivals.alerts[kind, severity] * fading
    found.rarity -= math.log10(max(recent / _TOLERATED_ALERTS, 1.0))
    if learning:
        arrivals.alerts[kind, severity], arrivals.last_alert[kind, severity] = recent + 1, arrivals.lines


@kernel
def _judge_lines(tables: _Tables, run: _Lines, signals: Records) -> None:
    arrivals, nothing = tables.arrivals[0], wide(0)
    for row in range(len(signals)):
        line, match, found, learning = run.lines[row], run.matches[row], signals[row], run.learned[row]
        arrivals.lines, arrivals.passed = arrivals.lines + learning, arrivals.passed + 1
        severity, now = wide(line.severity), wide(arrivals.passed)
        found.in_flood = arrivals.passed <= arrivals.flooded_until
        novelty = weight = SEVERITY_WEIGHTS[severity] + ALARM_WEIGHT * line.alarming
        found.rarity, found.signal = weight, SEVERE
        if match.slot == OVERFLOW:
            rarity = _judge_novelty(arrivals, severity, weight, learning)
            report(found, rarity, NEW_TEMPLATE, nothing, nothing, 0.0, arrivals.lines)
            continue

        known = entry(tables.seen, match.id, now)
        counts = known.by_severity
        seen = _count(counts, severity)
        if line.access:  # A 500 is no rarer for having come with another method.
            counts[severity] += learning
            known = entry(tables.seen, wide(_REQUESTS), now)
            counts = known.by_severity
            seen = max(seen, _count(counts, severity))
        if seen:
            signal, rarity = RARE_TEMPLATE, repeat_rarity(seen, arrivals.lines) + weight
        else:
            signal = NEW_SEVERITY if _count(counts, nothing) else NEW_TEMPLATE
            novelty = rarity = _judge_novelty(arrivals, severity, weight, learning)
        report(found, rarity, signal, nothing, nothing, seen, arrivals.lines)
        counts[severity] += learning

        if run.keys[row]:
            own = entry(tables.arrivals_by_key, run.keys[row], now)
            counts = entry(tables.seen_by_key, run.keys[row] ^ match.id, now).by_severity
            own.lines += learning
            if not _count(counts, severity):
                rarity = _judge_novelty(own, severity, weight, learning)
                if own.lines >= _MIN_LINES_OF_A_KEY and (seen or found.rarity < DEFAULT_THRESHOLD):
                    report(found, rarity, NEW_FOR_KEY, nothing, nothing, seen, own.lines)
                    novelty = max(novelty, rarity)
            counts[severity] += learning

        family, place, previous = match.family, 0, -1
        for index in range(line.first_token, line.last_field):
            token = run.tokens[index]
            is_late = token.position == PAST_TEMPLATE
            if not is_late:
                place, previous = place + 1 if token.position == previous else token.position * 64 + 1, token.position
            elif token.kind > VALUE:  # Past the template, a value is known by the word before it.
                place = 1 << _PLACE_BITS - 1 | token.hash * 64 & (1 << _PLACE_BITS - 1) - 1
                continue
            else:
                place += 1
            key = match.serial << _PLACE_BITS | place
            if family.position and token.position == family.position and family.count >= _MIN_FAMILY:
                rarity = math.log10(family.count / family.size + 1) + STEADY_WORD_BONUS + weight
                usual, total = float(family.usual_count), float(family.count)
                report(found, rarity, NEW_SIBLING, index, wide(family.size), usual, total)
            elif token.kind == VALUE if is_late else match.differing >> token.position & 1 != 0:
                judge_word(entry(tables.words, key, now), token, index, match.count, learning, found)
            elif not math.isnan(token.number):
                judge_number(entry(tables.numbers, key, now), token, index, learning, found)
        if found.rarity >= DEFAULT_THRESHOLD and RARE_TEMPLATE <= found.signal <= RARE_WORD:
            _discount_routine(arrivals, severity, learning, found)
            found.rarity = max(novelty, 1.0 * found.rarity)
        judge_flood(known, arrivals, line, seen, run.longest_flood, found)
        found.flood.rarity += weight * (found.flood.rarity > 0)
        if line.grave and severity >= ERROR:  # This changes the order of lines, and no verdict.
            found.flood.rarity += _GRAVE_WEIGHT * (found.flood.rarity > 0)
            below = DEFAULT_THRESHOLD - found.rarity
            found.rarity += min(_GRAVE_WEIGHT, below / 2) if below > 0 else _GRAVE_WEIGHT
