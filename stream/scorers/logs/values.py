"""Judge the values in a line: a rare word where there were few, and a number out of range."""

import math

import numpy as np

from oddflow.core.jit import helper
from oddflow.core.settings import DEFAULT_THRESHOLD
from oddflow.scorers.logs.keyed import entry_type
from oddflow.scorers.logs.vocabulary import Records, wide

_FEW_WORDS = 7
WORDS_AT_A_PLACE = entry_type(
    ("words", "i4"),  # Besides that of the template's first line. Past `_FEW_WORDS`, no other is a surprise.
    ("last_new", "i8"),  # The template's count when the latest of them appeared.
    ("hashes", "i4", _FEW_WORDS),
    ("counts", "f4", _FEW_WORDS),
)
NUMBERS_AT_A_PLACE = entry_type(
    ("count", "f4"),
    ("floor", "f4"),  # Added before taking logarithms, in which the rest is kept.
    ("mean", "f4"),
    ("variance", "f4"),
    ("low", "f4"),
    ("high", "f4"),
    ("least", "f4"),  # The range of the ordinary values, for the reason.
    ("most", "f4"),
)

SEVERE, NEW_TEMPLATE, NEW_SEVERITY, NEW_FOR_KEY, RARE_TEMPLATE, NEW_SIBLING, RARE_WORD, ODD_NUMBER = map(wide, range(8))
_FLOOD = np.dtype([(name, "f4") for name in ("rarity", "count", "lines", "before", "lines_before")])
"""`count` of the latest `lines` are of one kind, against `before` of `lines_before`. Without a flood, zeros."""
SIGNAL = np.dtype(
    [
        ("rarity", "f4"),
        ("signal", "i4"),
        ("token", "i4"),
        ("variety", "i4"),  # How many words the place has had.
        ("count", "f8"),  # Of the rare thing, or of the usual word; the least usual number.
        ("total", "f8"),  # Out of how many; the greatest usual number.
        ("flood", _FLOOD),
        ("in_flood", "?"),  # It is part of one, or lies between such lines.
    ],
    align=True,
)

STEADY_WORD_BONUS = 1.7  # A word that held for 200 lines is expected to hold for 10,000.
ALARM_WEIGHT = 0.7
_MIN_NUMBERS = 30
_RANGE_MEMORY, _FORGOTTEN = 20_000, 0.3


@helper
def report(found: Records, rarity: float, signal: int, token: int, variety: int, count: float, total: float) -> None:
    """Keep the highest rarity. Of two signals that raise the alarm, one that names a token says more."""
    telling = rarity >= DEFAULT_THRESHOLD and found.signal < NEW_SIBLING <= signal
    if rarity > found.rarity or telling:
        found.rarity, found.signal = max(rarity, found.rarity), signal
        found.token, found.variety, found.count, found.total = token, variety, count, total


@helper
def repeat_rarity(count: float, total: float) -> float:
    """Something seen before is as rare as its share, and less so with each repeat: rare routine is not news."""
    return math.log10(total / (count * count + 1.0)) - 0.3 if total > 100 * count * count else 0.0


@helper
def judge_word(place: Records, token: Records, index: int, lines: int, learning: bool, found: Records) -> None:
    """Judge a word that is not the one of the first of a template's `lines`."""
    if place.words > _FEW_WORDS:
        return
    usual, known, code = float(lines), wide(place.words), token.hash & 0x7FFFFFFF
    for other in range(place.words):
        usual -= place.counts[other]
        if place.hashes[other] == code:
            known = other
    if known < place.words:
        rarity = repeat_rarity(1.0 * place.counts[known], lines * 10.0 / (place.words + 1))
    else:
        rarity = math.log10((lines - place.last_new + 1) / (place.words + 1)) + STEADY_WORD_BONUS
    rarity += ALARM_WEIGHT * token.alarming
    report(found, rarity, RARE_WORD, index, place.words + 1, usual, float(lines))
    if not learning:
        return
    if known == place.words:
        place.words += 1
        if rarity < DEFAULT_THRESHOLD:
            place.last_new = lines
    if known < _FEW_WORDS:
        place.hashes[known] = code
        place.counts[known] += 1


@helper
def judge_number(place: Records, token: Records, index: int, learning: bool, found: Records) -> None:
    """Judge a number by how many times beyond the range so far it lies, given how widely the values scatter."""
    value = token.number * (token.scale if token.scale else 1.0)
    if place.count == 0:
        place.floor = 1.0 if value == math.floor(value) else min(0.01, abs(value))
        place.least = place.most = value
    size = math.copysign(math.log(1 + abs(value) / place.floor), value)
    if place.count == 0:
        place.mean = place.low = place.high = size
    excess, rarity = max(size - place.high, (place.low - size) / 2), 0.0
    if excess > 0 and size > place.high and place.most > 0:  # The reason names the greatest ever, long ago or not.
        excess = min(excess, size - math.log(1 + place.most / place.floor) + _FORGOTTEN)
    # A large number without a unit that never changed names something, as a process id does.
    naming = place.least == place.most and place.most >= 100 and not token.scale
    if excess > 0 and place.count >= _MIN_NUMBERS and not naming:
        margins = excess / (1.4 + 1.5 * math.sqrt(place.variance) + 30 / place.count)
        rarity = DEFAULT_THRESHOLD * margins if margins < 1 else DEFAULT_THRESHOLD + 2 * math.log(margins)
        report(found, rarity, ODD_NUMBER, index, wide(0), 1.0 * place.least, 1.0 * place.most)
    if not learning:
        return
    if rarity >= DEFAULT_THRESHOLD:  # It takes several such values to widen the range.
        place.high += max(size - place.high, 0.0) / 4
        place.low += min(size - place.low, 0.0) / 4
        return
    place.count = min(place.count + 1.0, 2000.0)
    step = size - place.mean
    place.mean += step / place.count
    place.variance += (step * (size - place.mean) - place.variance) / place.count
    place.high = max(size, 1.0 * place.high - (place.high - place.mean) / _RANGE_MEMORY)
    place.low = min(size, 1.0 * place.low - (place.low - place.mean) / _RANGE_MEMORY)
    place.least, place.most = min(1.0 * place.least, value), max(1.0 * place.most, value)
