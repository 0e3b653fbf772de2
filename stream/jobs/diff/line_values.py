"""What changed within the lines of one template: a word, a number, a version or the time taken."""

import math
import re
from collections.abc import Iterator

from oddflow.core.secrets import masked
from oddflow.core.settings import DEFAULT_THRESHOLD
from oddflow.jobs.diff.categories import quoted
from oddflow.jobs.diff.gravity import words_of
from oddflow.jobs.diff.lines import Group, Tally
from oddflow.jobs.diff.numbers import shown
from oddflow.jobs.diff.shares import score_of

UNPROVEN = DEFAULT_THRESHOLD - 2
"""The score of a difference that two good runs may well have."""

_MOST_SHOWN = 3
_LEAST_TIMED = 10
_LEAST_FACTOR = 3
_VERSION = re.compile(r"(?<![\d.])\d{1,3}\.\d{1,3}\.\d{1,3}(?!\.?\d)")
_SMALL_NUMBER = re.compile(r"-?\d{1,6}")
_MEASURE = re.compile(r"(?i)[kmgt]i?b?|b|bytes?|[mnuµ]?s|sec(ond)?s?|min(ute)?s?|pid|port|id|seed|process|build|line")


def differences(old: Tally, new: Tally) -> list[tuple[str, str]]:
    """Return the words that differ between two examples, if they can be set side by side."""
    before, after = words_of(masked(old.example)), words_of(masked(new.example))
    if len(before) != len(after):
        return []
    pairs = [(place, *pair) for place, pair in enumerate(zip(before, after, strict=True)) if pair[0] != pair[1]]
    return [
        (was, now)
        for place, was, now in pairs
        if not (_SMALL_NUMBER.fullmatch(now) and any(map(_MEASURE.fullmatch, after[max(place - 1, 0) : place + 2])))
    ]


def described(pairs: list[tuple[str, str]]) -> str:
    telling = [pair for pair in pairs if all(word.isalpha() or _SMALL_NUMBER.fullmatch(word) for word in pair)]
    return ", ".join(f"{quoted(now)} was {quoted(was)}" for was, now in (telling or pairs)[:_MOST_SHOWN])


def value_changes(group: Group, tests: int) -> Iterator[tuple[float, str, Tally]]:
    """Yield a score, a reason and the new lines, for the wordings that both sides have."""
    for wording in group.wordings:
        old, new = wording.old, wording.new
        if old and new and old.count and not wording.is_mixed:
            if slower := _duration_change(old, new, tests):
                yield *slower, new
            elif old.lowest == old.highest and new.lowest == new.highest and (pairs := _constants(old, new, group)):
                yield UNPROVEN + min(math.log10(old.count) + (group.runs > 2) * 2, 3), described(pairs), new


def _constants(old: Tally, new: Tally, group: Group) -> list[tuple[str, str]]:
    """One line cannot show whether its number varies from run to run, so there only a large change counts."""
    pairs = differences(old, new)
    is_only = old.count == group.runs and new.count == 1
    versions = [pair for pair in pairs if is_only and _VERSION.findall(pair[0]) != _VERSION.findall(pair[1])]
    numbers = [pair for pair in pairs if all(map(_SMALL_NUMBER.fullmatch, pair)) and old.lowest != new.lowest]
    if old.count < 3:
        numbers = [pair for pair in numbers if _LEAST_FACTOR * min(map(int, pair)) <= max(map(int, pair))]
    return versions or numbers


def _duration_change(old: Tally, new: Tally, tests: int) -> tuple[float, str] | None:
    if min(old.durations[0], new.durations[0]) < _LEAST_TIMED:
        return None
    (was, was_squares), (now, now_squares) = (side.durations[1:] / side.durations[0] for side in (old, new))
    if abs(now - was) < math.log(_LEAST_FACTOR):
        return None
    variance = (was_squares - was**2) / old.durations[0] + (now_squares - now**2) / new.durations[0]
    freedom = min(old.durations[0], new.durations[0]) - 1
    rarity = freedom / 2 * math.log10(1 + (now - was) ** 2 / max(variance, 1e-9) / freedom)  # Student's tail.
    score = score_of(rarity, tests, min(abs(now - was) / 20, 0.3))
    reason = f"takes {shown(math.exp(abs(now - was)), 2)} times {'longer' if now > was else 'less time'}"
    return (float(score), reason) if score >= DEFAULT_THRESHOLD else None
