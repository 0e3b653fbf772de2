"""Compare logs: the lines that are new or gone, and the counts and values that changed."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from oddflow.core.secrets import masked
from oddflow.core.settings import DEFAULT_THRESHOLD
from oddflow.jobs.diff.causes import FAILURE_SCORE, rank_causes
from oddflow.jobs.diff.entries import Change, Entry, counted
from oddflow.jobs.diff.gravity import Gravity, words_of
from oddflow.jobs.diff.line_values import UNPROVEN, described, differences, value_changes
from oddflow.jobs.diff.lines import Group, Lines, Tally
from oddflow.jobs.diff.shares import Share, rarity, score_of

_NOUNS = {Gravity.ORDINARY: "line", Gravity.WARNING: "warning", Gravity.FAILURE: "failure"}
_LEAST_FACTOR = 2
_MOST_SPORADIC = 4
_LAST_LINES = 50
_LONGEST_PAIRED = 40
_PASSAGE_GAP = 3
"""A passage ends after this many kinds of line that did not change."""
_SHOWN_OF_A_PASSAGE = 3


@dataclass
class _Found:
    entry: Entry
    group: Group


def compare_logs(lines: Lines) -> list[Entry]:
    comparison = _Comparison(lines)
    found = list(comparison.changes())
    values = [each for each in found if each.entry.change == "value"]
    entries = [each.entry for each in values if each.group.gravity != Gravity.FAILURE]
    added = [each for each in found if each.entry.change in ("new", "more")]
    added += [each for each in values if each.group.gravity == Gravity.FAILURE]
    lost = [each for each in found if each.entry.change in ("gone", "fewer")]
    for passage in _passages(added, comparison.groups, is_new=True):
        failures = [each.entry for each in passage if each.group.gravity == Gravity.FAILURE]
        failures = [entry for entry in failures if entry.score >= DEFAULT_THRESHOLD]
        # Only in a build does one line lead to the next.
        leading = [
            each.entry
            for each in passage
            if comparison.is_scripted and each.group.gravity == Gravity.ORDINARY and each.entry.change != "more"
        ]
        causes = rank_causes(failures, leading, lines.last_line)
        taken = set(map(id, causes))
        entries += _folded(causes, _SHOWN_OF_A_PASSAGE + 1)
        entries += _folded([each.entry for each in passage if id(each.entry) not in taken], 1)
    for passage in _passages(lost, comparison.groups, is_new=False):
        entries += _folded([each.entry for each in passage], 1)
    for entry in entries:
        entry.log_line = masked(entry.log_line or "")
    return entries


class _Comparison:
    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self.groups = [group for group in lines.groups.values() if group.gravity != Gravity.PROGRESS]
        shared = [group for group in self.groups if group.old and group.new]
        self.is_scripted = 2 * sum(group.least <= group.new <= group.most for group in shared) >= len(shared)
        """A build writes the same lines each time. A service writes a sample of its lines, of any size."""
        ratios = sorted(group.new * lines.runs / group.old for group in shared if group.gravity != Gravity.FAILURE) or [
            1.0
        ]
        middle = ratios[(len(ratios) - 1) // 2], ratios[len(ratios) // 2]
        self._scale = 1.0 if self.is_scripted else min(middle, key=lambda ratio: abs(math.log(ratio)))
        self._has_sporadic_failures = not self.is_scripted and self._failures_are_sporadic()

    def _failures_are_sporadic(self) -> bool:
        """By Good and Turing, a log with kinds of failure that came once has about as many others in any sample.

        A run that ends on a new failure has died of it.
        """
        failures = [group for group in self.groups if group.gravity == Gravity.FAILURE]
        once = sum(group.old == 1 for group in failures)
        places = [_first(group, True).line for group in failures if not group.old]
        is_usual = once > 1 and len(places) <= _MOST_SPORADIC * once * self._scale / self._lines.runs
        return is_usual and max(places, default=0) < self._lines.last_line - _LAST_LINES

    def changes(self) -> Iterator[_Found]:
        gone = [group for group in self.groups if not group.new and group.runs == self._lines.runs]
        by_template = {group.template: group for group in gone}
        by_other_words = {key: group for group in gone for key in _with_one_word_out(_first(group, False))}
        replaced, additions = set(), 0
        for group in self.groups:
            if group.old and group.new:
                yield from (_Found(entry, group) for entry in self._shared(group))
            elif group.new:
                tally = _first(group, True)
                entry = self._new(group, tally, group.new)
                near = (by_other_words.get(key) for key in _with_one_word_out(tally))
                earlier = by_template.get(group.template) or next(filter(None, near), None)
                if earlier and id(earlier) not in replaced and (pairs := differences(_first(earlier, False), tally)):
                    replaced.add(id(earlier))
                    entry.change, entry.reason, entry.before = "value", described(pairs), earlier.old / earlier.runs
                    entry.score = entry.score if group.gravity > earlier.gravity else min(entry.score, UNPROVEN + 1)
                additions += entry.change == "new" and group.gravity == Gravity.ORDINARY
                yield _Found(entry, group)
        for group in gone:
            if id(group) not in replaced and (lost := self._gone(group, is_unexplained=not additions)):
                yield _Found(lost, group)

    def _new(self, group: Group, tally: Tally, count: int) -> Entry:
        if group.gravity == Gravity.FAILURE:
            is_sporadic = self._has_sporadic_failures and count <= _MOST_SPORADIC * max(self._scale, 1)
            score = UNPROVEN + 1.5 if is_sporadic else FAILURE_SCORE
        elif self.is_scripted:
            score = min(UNPROVEN + 1 + group.gravity / 2 + math.log10(count), FAILURE_SCORE - 0.5)
        else:
            score = max(self._chance(0, count), UNPROVEN + group.gravity)
        return _entry(score, "new", f"new {_NOUNS[group.gravity]}" + f", {count:,} times" * (count > 1), count, tally)

    def _gone(self, group: Group, *, is_unexplained: bool) -> Entry | None:
        """Good runs differ in some lines, such as the title of a commit, but there one takes the place of another."""
        usual = group.old / group.runs
        score = UNPROVEN + 1 + (is_unexplained or group.runs > 2) + min(math.log10(usual), 1) / 2
        if not self.is_scripted and (score := self._chance(group.least, 0)) < DEFAULT_THRESHOLD:
            return None
        reason = f"{_NOUNS[group.gravity]} is gone" + f" (was there {usual:,.0f} times)" * (usual >= 2)
        score = score if group.gravity == Gravity.ORDINARY else UNPROVEN
        return _entry(score, "gone", reason, round(usual), _first(group, False), usual)

    def _shared(self, group: Group) -> Iterator[Entry]:
        usual, is_failure = group.old / self._lines.runs, group.gravity == Gravity.FAILURE
        unseen = self._unseen_wordings(group)
        yield from unseen
        is_more = group.new > group.most * self._scale
        nearest = group.most if is_more else group.least * (group.runs == self._lines.runs)
        factor = group.new / (nearest * self._scale) if nearest else 1
        if (factor >= _LEAST_FACTOR if is_more else factor <= 1 / _LEAST_FACTOR) and not unseen:
            score = self._chance(nearest, group.new)
            if self.is_scripted and abs(group.new - nearest) > (0 if is_failure else 2):
                score = max(score, UNPROVEN + 1)
            if score >= (UNPROVEN + 1 if self.is_scripted else DEFAULT_THRESHOLD):
                score = score + is_failure if is_more else score if group.gravity == Gravity.ORDINARY else UNPROVEN
                reason = f"{_NOUNS[group.gravity]} comes {counted(group.new, 'time')} (was {usual:,.0f}"
                reason += (
                    f", which would be {usual * self._scale:,.0f} in a log of this size)"
                    if abs(self._scale - 1) > 0.2
                    else ")"
                )
                tally = _first(group, is_more)
                yield _entry(score, "more" if is_more else "fewer", reason, group.new, tally, usual)
        if values := list(value_changes(group, len(self.groups))):
            score, reason, tally = max(values, key=lambda value: value[0])
            if self.is_scripted or score >= DEFAULT_THRESHOLD:
                yield _entry(score, "value", reason, tally.count, tally, usual)

    def _unseen_wordings(self, group: Group) -> list[Entry]:
        """A new word in a template matters if it had few, or if it tells of another failure in a build."""
        olds = [wording.old for wording in group.wordings if wording.old]
        unseen = [wording.new for wording in group.wordings if wording.new and not wording.old]
        is_open = any(wording.is_mixed and wording.old for wording in group.wordings)
        is_failure = group.gravity == Gravity.FAILURE and self.is_scripted
        if not unseen or is_open or not (is_failure or len(olds) == 1 or all(old.count != 1 for old in olds)):
            return []
        tally = max(unseen, key=lambda each: each.count)
        count = sum(each.count for each in unseen)
        entry = self._new(group, tally, count)
        if not is_failure:
            chance = self._chance(0, tally.count)
            entry.score = max(chance, UNPROVEN + 2 * (group.runs > 2 and len(olds) == 1))
            if chance < DEFAULT_THRESHOLD and not self.is_scripted:
                return []
        if pairs := differences(max(olds, key=lambda old: old.count), tally):
            entry.change, entry.reason, entry.before = "value", described(pairs), group.old / group.runs
        return [entry]

    def _chance(self, was: float, now: int) -> float:
        """Return the score of a count, if lines come at random."""
        both, certain = was + now, 1e6 * (was + now)
        chance = rarity(Share(now, both), Share(certain * self._scale / (1 + self._scale), certain))
        return score_of(
            chance, 2 * len(self.groups), min(abs(math.log10((now + 1) / (was * self._scale + 1))) / 12, 0.25)
        )


def _entry(score: float, change: Change, reason: str, count: int, tally: Tally, before: float = 0) -> Entry:
    return Entry(score, change, reason, count, log_line=tally.example, line=tally.line or None, before=before)


def _first(group: Group, is_new: bool) -> Tally:
    tallies = filter(None, (wording.new if is_new else wording.old for wording in group.wordings))
    return min(tallies, key=lambda tally: tally.line)


def _with_one_word_out(tally: Tally) -> Iterator[int]:
    """Two lines that differ in one word, beside their numbers, share one of these."""
    words = ["0" if any(map(str.isdigit, word)) else word for word in words_of(tally.example)]
    if 2 <= len(words) <= _LONGEST_PAIRED:
        yield from (hash((*words[:place], None, *words[place + 1 :])) for place in range(1, len(words)))


def _passages(found: list[_Found], groups: list[Group], is_new: bool) -> Iterator[list[_Found]]:
    """Yield the changes that lie together in one of the logs."""
    by_group = defaultdict(list)
    for each in found:
        by_group[id(each.group)].append(each)
    passage: list[_Found] = []
    unchanged = 0
    for group in sorted((g for g in groups if (g.new if is_new else g.old)), key=lambda g: _first(g, is_new).line):
        unchanged = 0 if id(group) in by_group else unchanged + 1
        passage += by_group.get(id(group), [])
        if passage and unchanged == _PASSAGE_GAP:
            yield passage
            passage = []
    yield passage


def _folded(entries: list[Entry], most: int) -> list[Entry]:
    """Let the first few of a long passage stand for it."""
    if len(entries) <= max(most, _SHOWN_OF_A_PASSAGE):
        return entries
    ranked = sorted(entries, key=lambda entry: -entry.score)
    last, rest, lines = ranked[most - 1], ranked[most:], [entry.line for entry in entries if entry.line]
    last.reason += f"; {counted(len(rest), 'more kind')} of line changed" + (
        f" from line {min(lines):,} to {max(lines):,}" if lines else ""
    )
    return ranked[:most]
