"""Compare the values of a category: those that are new, gone, more common or less."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

from oddflow.jobs.diff.entries import Change, Entry
from oddflow.jobs.diff.shares import Share, share_score

_LONGEST_SHOWN = 60
_CLOSED = 1e-3
"""A column has a fixed set of values if at most this share of its records have a value of their own."""
_WHOLE = re.compile(r"(?<=\d)\.0+$")


def category_changes(
    old: Mapping[str, int], new: Mapping[str, int], tests: int, least: float, worth: float
) -> Iterator[Entry]:
    """Yield the changes that score at `least` that much. In a share, a record is `worth` that many independent ones."""
    before, after = spelled_alike(old), spelled_alike(new)
    if not (before and after):
        return
    tests *= len(before.keys() | after.keys())
    named = set()
    for label, entry in (*_unmatched(before, after, "new", tests), *_unmatched(after, before, "gone", tests)):
        if entry.score >= least:
            named.add(label)
            yield entry
    totals = before.total(), after.total()
    # What came or went takes its share from all the others, which is no further news.
    before, after = (Counter({label: side[label] for label in side.keys() - named}) for side in (before, after))
    rare = _many_rare(before, after, "new", tests), _many_rare(after, before, "gone", tests)
    if many := [entry for entry in rare if entry and entry.score >= least]:
        yield from many
        before, after = (Counter({label: side[label] for label in before & after}) for side in (before, after))
    rests = before.total(), after.total()
    shifts = []
    for label in sorted(before.keys() & after.keys()):
        was, now = Share(before[label], rests[0]), Share(after[label], rests[1])
        if (score := share_score(was.times(worth), now.times(worth), tests)) >= least:
            change: Change = "more" if now.value > was.value else "fewer"
            reason = f"is {quoted(label)} in {Share(now.part, totals[1])} of records (was {Share(was.part, totals[0])})"
            shifts.append((was.value, Entry(score, change, reason, after[label], subject=_subject(change, label))))
    if len(shifts) > 1:  # The commonest value makes up for the others.
        shifts.remove(max(shifts, key=lambda shift: shift[0]))
    yield from (entry for _, entry in shifts)


def quoted(text: str) -> str:
    return f'"{text}"' if len(text) <= _LONGEST_SHOWN else f'"{text[: _LONGEST_SHOWN - 1]}…"'


def spelled_alike(labels: Mapping[str, int]) -> Counter[str]:
    """Formats and libraries differ in how they write truth and whole numbers."""
    alike = Counter[str]()
    for label, count in labels.items():
        text = label.strip()
        alike[text.lower() if text.lower() in ("true", "false") else _WHOLE.sub("", text)] += count
    return alike


def _subject(change: Change, label: str) -> str:
    return f"{'more' if change in ('new', 'more') else 'fewer'} {label}"


def _singles(labels: Counter[str]) -> Share:
    """By Good and Turing, this is also the share of further records whose value will be unseen."""
    return Share(sum(count == 1 for count in labels.values()), labels.total())


def _unmatched(lacking: Counter[str], having: Counter[str], change: Change, tests: int) -> Iterator[tuple[str, Entry]]:
    is_closed, none, total = _singles(lacking).value <= _CLOSED, Share(0, lacking.total()), having.total()
    for label in sorted(having.keys() - lacking.keys()):
        share = Share(having[label], total)
        if score := share_score(none, share, tests, any_size=is_closed):
            new = f"has the new value {quoted(label)} in {share} of records"
            reason = new if change == "new" else f"no longer has {quoted(label)} (was {share} of records)"
            yield label, Entry(score, change, reason, having[label], subject=_subject(change, label))


def _many_rare(lacking: Counter[str], having: Counter[str], change: Change, tests: int) -> Entry | None:
    """Values that are too rare to judge one by one."""
    unseen = Counter({label: count for label, count in having.items() if label not in lacking})
    expected, share = _singles(lacking), Share(unseen.total(), having.total())
    if not lacking or share.value <= expected.value:
        return None
    # Both figures vary more than counts of independent records do.
    score = share_score(expected.times(0.5), share.times(0.5), tests)
    values = f"{len(unseen):,} rare values, such as {quoted(sorted(unseen)[len(unseen) // 2])}"
    reason = f"has {values}, that are new ({share} of records)"
    reason = reason if change == "new" else f"no longer has {values} (were {share} of records)"
    return Entry(score, change, reason, unseen.total(), subject=f"rare values {change}")
