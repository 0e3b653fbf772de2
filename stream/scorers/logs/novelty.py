"""Judge a line by its content: a new or rare template, a rare word, a number out of range."""

import math

import numpy as np

from oddflow.core.jit import helper, lean_kernel
from oddflow.core.settings import DEFAULT_THRESHOLD
from oddflow.scorers.logs.matching import OVERFLOW
from oddflow.scorers.logs.vocabulary import SEVERITIES, Records, wide

WORD_SLOTS, NUMBER_SLOTS, _FEW_WORDS = 6, 10, 7
WORD_SLOT = np.dtype(
    [
        ("position", "i4"),  # 0 while unused.
        ("words", "i4"),  # Besides that of the template's first line.
        ("last_new", "i8"),  # The template's count when the latest of them appeared.
        ("hashes", "i4", _FEW_WORDS),
        ("counts", "f4", _FEW_WORDS),
    ],
    align=True,
)
NUMBER_SLOT = np.dtype(
    [
        ("place", "i4"),  # 0 while unused.
        ("count", "f4"),
        ("floor", "f4"),  # Added before taking logarithms, in which the rest is kept.
        ("mean", "f4"),
        ("variance", "f4"),
        ("low", "f4"),
        ("high", "f4"),
        ("least", "f4"),  # The range of the ordinary values, for the reason.
        ("most", "f4"),
    ]
)
HISTORY = np.dtype(
    [
        ("count", "i8"),
        ("by_severity", "f4", SEVERITIES),
        ("open", "i8"),  # One bit for each position that has had too many words to be surprised by another.
    ],
    align=True,
)
ARRIVALS = np.dtype(
    [
        ("lines", "f8"),
        ("novelties", "f8", SEVERITIES),
        ("alerts", "f8", (2, SEVERITIES)),  # Of late, for rare templates and for rare words.
        ("last_alert", "f8", (2, SEVERITIES)),
    ]
)

SEVERE, NEW_TEMPLATE, NEW_SEVERITY, RARE_TEMPLATE, NEW_SIBLING, RARE_WORD, ODD_NUMBER = map(wide, range(7))
KINDS = ("rare", "new", "new", "rare", "word", "word", "number")
"""The kind of incident that each signal opens."""
FINDING = np.dtype(
    [
        ("rarity", "f4"),
        ("signal", "i4"),
        ("token", "i4"),
        ("variety", "i4"),  # How many words the place has had.
        ("count", "f8"),  # Of the rare thing, or of the usual word; the least usual number.
        ("total", "f8"),  # Out of how many; the greatest usual number.
    ]
)

SEVERITY_WEIGHTS = (0.0, 0.0, 0.4, 1.2, 1.6, 2.0)
ALARM_WEIGHT = 0.7
_STEADY_WORD_BONUS = 1.7  # A word that held for 200 lines is expected to hold for 10,000.
_MIN_FAMILY = _MIN_NUMBERS = 30
_RANGE_MEMORY = 20_000
_ALERT_MEMORY, _TOLERATED_ALERTS = 20_000, 5


@helper
def _report(finding: Records, rarity: float, signal: int, token: int, variety: int, count: float, total: float) -> None:
    """Keep the highest rarity. Of two signals that raise the alarm, one that names a token says more."""
    telling = rarity >= DEFAULT_THRESHOLD and finding.signal < NEW_SIBLING <= signal
    if rarity > finding.rarity or telling:
        finding.rarity, finding.signal = max(rarity, finding.rarity), signal
        finding.token, finding.variety, finding.count, finding.total = token, variety, count, total


@helper
def _repeat_rarity(count: float, total: float) -> float:
    """Something seen before is as rare as its share, and less so with each repeat: rare routine is not news."""
    return math.log10(total / (count * count + 1.0)) - 0.3 if total > 100 * count * count else 0.0


@helper
def _judge_novelty(arrivals: Records, severity: int, weight: float, learning: bool) -> float:
    """Return how rare it has lately been for something at least this severe to appear for the first time.

    Line n counts n² times, so the crowd of first lines at the start of a log soon stops mattering. The two
    further terms are the doubt that remains when nothing was new, and the doubt of a log that has barely begun.
    """
    squared = arrivals.lines**2
    recent = 0.0
    for level in range(severity if severity > 1 else 0, SEVERITIES):
        recent += arrivals.novelties[level] / squared
    rarity = math.log10(1 + arrivals.lines / 3 / (recent + 0.03 + 30 / arrivals.lines)) + weight
    if not learning:
        return max(rarity, DEFAULT_THRESHOLD + weight)
    arrivals.novelties[severity] += squared * (0.25 if rarity >= DEFAULT_THRESHOLD else 1.0)
    return rarity


@helper
def _discount_routine(arrivals: Records, severity: int, learning: bool, finding: Records) -> None:
    """Where rare lines or words of some severity keep turning up, another one is not as rare as it looks."""
    kind = wide(finding.signal != RARE_TEMPLATE)
    fading = math.exp((arrivals.last_alert[kind, severity] - arrivals.lines) / _ALERT_MEMORY)
    recent = arrivals.alerts[kind, severity] * fading
    finding.rarity -= math.log10(max(recent / _TOLERATED_ALERTS, 1.0))
    if learning:
        arrivals.alerts[kind, severity], arrivals.last_alert[kind, severity] = recent + 1, arrivals.lines


@helper
def _judge_word(
    history: Records, slots: Records, token: Records, index: int, weight: float, learning: bool, finding: Records
) -> None:
    """Judge a word that is not the one of the template's first line."""
    chosen = -1
    for place in range(WORD_SLOTS):
        if slots[place].position == token.position or (chosen < 0 and slots[place].position == 0):
            chosen = place
    if chosen < 0:
        history.open |= 1 << token.position
        return
    slot, code = slots[chosen], token.hash & 0x7FFFFFFF
    if slot.position == 0:
        slot.position, slot.words, slot.last_new = token.position, 0, 0
    usual, known = float(history.count), slot.words
    for place in range(slot.words):
        usual -= slot.counts[place]
        if slot.hashes[place] == code:
            known = place
    if known < slot.words:
        rarity = _repeat_rarity(slot.counts[known], history.count * 10.0 / (slot.words + 1)) + weight
    else:
        rarity = math.log10((history.count - slot.last_new + 1) / (slot.words + 1)) + _STEADY_WORD_BONUS + weight
    _report(finding, rarity, RARE_WORD, index, slot.words + 1, usual, float(history.count))
    if not learning:
        return
    if known < slot.words:
        slot.counts[known] += 1
    elif known < _FEW_WORDS:
        slot.hashes[known], slot.counts[known], slot.words = code, 1, known + 1
        if rarity < DEFAULT_THRESHOLD:
            slot.last_new = history.count
    else:
        history.open |= 1 << token.position
        slot.position = 0


@helper
def _judge_number(slot: Records, token: Records, index: int, learning: bool, finding: Records) -> None:
    """Judge a number by how many times beyond the range so far it lies, given how widely the values scatter."""
    value = token.number * (token.scale if token.scale else 1.0)
    if slot.count == 0:
        slot.floor = 1.0 if value == math.floor(value) else min(0.01, abs(value))
        slot.least = slot.most = value
    size = math.copysign(math.log(1 + abs(value) / slot.floor), value)
    if slot.count == 0:
        slot.mean = slot.low = slot.high = size
    excess, rarity = max(size - slot.high, (slot.low - size) / 2), 0.0
    # A large number without a unit that never changed names something, as a process id does.
    naming = slot.least == slot.most and slot.most >= 100 and not token.scale
    if excess > 0 and slot.count >= _MIN_NUMBERS and not naming:
        margins = excess / (1.4 + 1.5 * math.sqrt(slot.variance) + 30 / slot.count)
        rarity = DEFAULT_THRESHOLD * margins if margins < 1 else DEFAULT_THRESHOLD + 2 * math.log(margins)
        _report(finding, rarity, ODD_NUMBER, index, wide(0), 1.0 * slot.least, 1.0 * slot.most)
    if not learning:
        return
    if rarity >= DEFAULT_THRESHOLD:  # It takes several such values to widen the range.
        slot.high += max(size - slot.high, 0.0) / 4
        slot.low += min(size - slot.low, 0.0) / 4
        return
    slot.count = min(slot.count + 1, 2000)
    step = size - slot.mean
    slot.mean += step / slot.count
    slot.variance += (step * (size - slot.mean) - slot.variance) / slot.count
    slot.high = max(size, slot.high - (slot.high - slot.mean) / _RANGE_MEMORY)
    slot.low = min(size, slot.low - (slot.low - slot.mean) / _RANGE_MEMORY)
    slot.least, slot.most = min(slot.least, value), max(slot.most, value)


@lean_kernel
def judge_lines(
    all_arrivals: Records,
    histories: Records,
    words: Records,
    numbers: Records,
    lines: Records,
    tokens: Records,
    matches: Records,
    learning: bool,
    findings: Records,
) -> None:
    """Put the strongest signal of each line into the zeroed `findings`."""
    arrivals = all_arrivals[0]
    for row in range(len(lines)):
        line, match, finding = lines[row], matches[row], findings[row]
        history, severity, nothing = histories[match.slot], wide(line.severity), wide(0)
        arrivals.lines += learning
        if match.founded:
            history.count = history.open = 0
            for place in range(SEVERITIES):
                history.by_severity[place] = 0
            for place in range(WORD_SLOTS):
                words[match.slot, place].position = 0
            for place in range(NUMBER_SLOTS):
                numbers[match.slot, place].place = 0

        weight = SEVERITY_WEIGHTS[severity] + ALARM_WEIGHT * line.alarming
        finding.rarity, finding.signal = weight, SEVERE
        seen = 0.0
        for level in range(severity if severity > 1 else 0, SEVERITIES):
            seen += history.by_severity[level]
        if seen == 0 or match.slot == OVERFLOW:
            signal = NEW_SEVERITY if history.count and match.slot != OVERFLOW else NEW_TEMPLATE
            rarity = _judge_novelty(arrivals, severity, weight, learning)
        else:
            signal, rarity = RARE_TEMPLATE, _repeat_rarity(seen, arrivals.lines) + weight
        _report(finding, rarity, signal, nothing, nothing, seen, arrivals.lines)
        novelty = weight if signal == RARE_TEMPLATE else rarity

        family, run, previous = match.family, 0, -1
        for index in range(line.first_token, line.last_token if match.slot != OVERFLOW else 0):
            token = tokens[index]
            run, previous = run + 1 if token.position == previous else 1, token.position
            if family.position and token.position == family.position and family.count >= _MIN_FAMILY:
                rarity = math.log10(family.count / family.size + 1) + _STEADY_WORD_BONUS + weight
                usual, total = float(family.usual_count), float(family.count)
                _report(finding, rarity, NEW_SIBLING, index, wide(family.size), usual, total)
            elif (match.differing & ~history.open) >> token.position & 1:
                _judge_word(history, words[match.slot], token, index, ALARM_WEIGHT * token.alarming, learning, finding)
            elif not math.isnan(token.number):
                for place in range(NUMBER_SLOTS):
                    slot = numbers[match.slot, place]
                    if slot.place == 0:
                        slot.place, slot.count, slot.variance = token.position * 64 + run, 0, 0
                    if slot.place == token.position * 64 + run:
                        _judge_number(slot, token, index, learning, finding)
                        break
        if finding.rarity >= DEFAULT_THRESHOLD and RARE_TEMPLATE <= finding.signal <= RARE_WORD:
            _discount_routine(arrivals, severity, learning, finding)
            finding.rarity = max(finding.rarity, novelty)
        history.count += learning
        history.by_severity[severity] += learning
