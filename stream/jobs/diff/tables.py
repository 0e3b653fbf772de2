"""Compare two tables."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from oddflow.core.secrets import is_secret, masked
from oddflow.core.settings import DEFAULT_THRESHOLD, Settings
from oddflow.features.roles import COUNTER_NAME, Role, is_wanted
from oddflow.jobs.diff.categories import category_changes, quoted
from oddflow.jobs.diff.entries import Entry, counted
from oddflow.jobs.diff.moving_on import moves_on
from oddflow.jobs.diff.numbers import number_changes
from oddflow.jobs.diff.shares import Share, rarity, score_of, share_score, worth_of
from oddflow.jobs.diff.table_reading import Table
from oddflow.run.profile import NAMING_ROLES, ColumnProfile

_GONE_SCORE, _RETYPED_SCORE, _ADDED_SCORE, _EMPTY_SCORE = 11.0, 9.0, 5.0, 12.0
_LEAST_ROW_RATIO = 4 / 3
_TESTS_OF_A_COLUMN = 4
_MOSTLY_UNIQUE = 0.2
_MOST_OF_A_KIND = 3
_LEAST_WORTH = 1 / 32
"""Of a record in a run of like ones. Longer runs are the order of the file, and tell nothing of chance."""


def compare_tables(olds: Iterable[Table], new: Table, settings: Settings) -> list[Entry]:
    """Return what sets a table apart from every one of the old ones, as against the nearest."""
    found: dict[tuple[str | None, str], Entry] | None = None
    for old in olds:
        own = {(entry.column, entry.subject): entry for entry in _Comparison(old, new, settings).entries()}
        if found is not None:
            own = {key: min(found[key], own[key], key=lambda entry: entry.score) for key in found if key in own}
        found = own
    kinds = defaultdict(list)
    for entry in sorted((found or {}).values(), key=lambda entry: -entry.score):
        kinds[entry.column, entry.change].append(entry)
    for alike in kinds.values():
        if rest := alike[_MOST_OF_A_KIND:]:
            del alike[_MOST_OF_A_KIND:]
            alike[-1].reason += f", and {len(rest):,} more like it"
            alike[-1].count += sum(entry.count for entry in rest)
    return [entry for alike in kinds.values() for entry in alike]


class _Comparison:
    def __init__(self, old: Table, new: Table, settings: Settings) -> None:
        self._old, self._new, self._settings = old, new, settings
        self._least = min(settings.least_score, DEFAULT_THRESHOLD)
        self._tests = _TESTS_OF_A_COLUMN * (len(old.profile.columns) + 1)

    def entries(self) -> Iterator[Entry]:
        old, new = self._old, self._new
        found = list(self._rows())
        if old.profile.rows and new.profile.rows:
            found += self._duplicates()
            for name in dict.fromkeys([*old.profile.columns, *old.unprofiled, *new.profile.columns]):
                if is_wanted(name, self._settings) or name in new.profile.columns:
                    found += (replace(e, column=name, reason=f"{name} {e.reason}") for e in self._column(name))
        return (replace(entry, reason=masked(entry.reason)) for entry in found if entry.score >= self._least)

    def _rows(self) -> Iterator[Entry]:
        was, now = self._old.profile.rows, self._new.profile.rows
        if was and not now:
            yield Entry(_EMPTY_SCORE, "fewer", "no rows" + f" (was {was:,})" * (not self._old.is_model), 0)
        elif not self._old.is_model and max(was, now) > _LEAST_ROW_RATIO * min(was, now):
            chance = rarity(Share(now, was + now), Share(1e6 * (was + now), 2e6 * (was + now)))
            score = score_of(chance, 2, 1 - min(was, now) / max(was, now))
            size = (
                f"{Share(was - now, was)} fewer" if now < was else f"{now / was:.3g} times as many" if was else "more"
            )
            change = "fewer" if now < was else "more"
            reason = f"{counted(now, 'row')}, {size} (was {was:,})"
            yield Entry(score, "fewer" if now < was else "more", reason, now, subject=change)

    def _duplicates(self) -> Iterator[Entry]:
        """Rows that repeat have ids that repeat, which is not said again."""
        explained = 0.0
        for name, old in self._old.duplicates.items():
            new = self._new.duplicates[name]
            was, now = old.repeated, new.repeated
            if not was.whole or was.value > _MOSTLY_UNIQUE:
                continue
            # Among more values, more meet by chance: even if none did before.
            growth = max(new.distinct / old.distinct, 1)
            was = Share(min((was.part + 3) * growth - 3, was.whole), was.whole)
            if now.value > was.value and new.repeats.value > 1.5 * explained:
                score = share_score(was, now, self._tests, any_size=not old.repeated.part)
                what = f"{name} repeats an earlier value" if name else "duplicates of an earlier row"
                reason = f"{what} in {new.repeats} of records (was {old.repeats})"
                count = round(new.repeats.value * self._new.profile.rows)
                yield Entry(score, "more", reason, count, name, subject="duplicates")
                explained = new.repeats.value if name is None and score >= self._least else explained

    def _column(self, name: str) -> Iterator[Entry]:
        old, new = self._old.profile.columns.get(name), self._new.profile.columns.get(name)
        if not (old and new):
            yield from self._presence(name, old, new)
            return
        was, now = (
            Share(table.profile.rows - column.filled, table.profile.rows)
            for table, column in ((self._old, old), (self._new, new))
        )
        worth = self._worth(old.empty_persistence)
        score = share_score(was.times(worth), now.times(worth), self._tests, any_size=not was.part)
        reason = f"is empty in {now} of records (was {was})"
        yield Entry(score, "missing", reason, int(now.part), subject=f"empty {now.value > was.value}")
        if not (old.filled and new.filled) or old.role == Role.SCORE:
            return
        if retyped := next((entry for entry in self._types(name, old, new) if entry.score >= self._least), None):
            yield replace(retyped, subject="type")
        if is_secret(name) or (retyped and retyped.count > new.filled / 2):
            return
        if self._settings.columns or old.role == Role.KEY or not moves_on(name, old, new):
            yield from self._values(name, old, new)

    def _presence(self, name: str, old: ColumnProfile | None, new: ColumnProfile | None) -> Iterator[Entry]:
        if new and name in self._old.unprofiled:
            return
        was = Share(old.filled if old else 0, self._old.profile.rows)
        now = Share(new.filled if new else 0, self._new.profile.rows)
        # A rare field of JSON records may be absent by chance.
        is_sparse = self._new.is_sparse or self._old.is_sparse
        most = share_score(was, now, self._tests, any_size=True) if is_sparse else math.inf
        if new:
            yield Entry(min(most, _ADDED_SCORE), "new", "is a new column", new.filled, subject="added")
        else:
            yield Entry(min(most, _GONE_SCORE), "gone", "is gone", int(was.part), subject="removed")

    def _types(self, name: str, old: ColumnProfile, new: ColumnProfile) -> Iterator[Entry]:
        before, after = self._old.types.get(name), self._new.types.get(name)
        if before and after and before != after:
            yield Entry(_RETYPED_SCORE, "type", f"is stored as {after} (was {before})", new.filled)
        was, now = (Share(column.filled - column.numbers, column.filled) for column in (old, new))
        score = share_score(was, now, self._tests, any_size=not was.part)
        if was.value < 0.5 and now.value > was.value:
            example = f", such as {quoted(new.word)}" * bool(new.word and not is_secret(name))
            yield Entry(score, "type", f"is not a number in {now} of records{example} (was {was})", int(now.part))
        elif was.value >= 0.5 > now.value and was.value > 2 * now.value:
            was, now = Share(old.numbers, old.filled), Share(new.numbers, new.filled)
            yield Entry(score, "type", f"is a number in {now} of records (was {was})", new.numbers)
        if name in self._old.times and (now := self._new.times.get(name, Share(0, 0))).value:
            was = self._old.times[name]
            score = share_score(was, now, self._tests, any_size=not was.part) * (now.value > was.value)
            yield Entry(score, "type", f"is not a time in {now} of records (was {was})", round(now.value * new.filled))

    def _worth(self, persistence: float) -> float:
        """The lines of one order, or the records of one batch, share their values."""
        return max(worth_of(persistence, self._old.profile.rows), _LEAST_WORTH)

    def _values(self, name: str, old: ColumnProfile, new: ColumnProfile) -> Iterator[Entry]:
        if old.role in NAMING_ROLES and new.role in NAMING_ROLES:
            worth = self._worth(old.persistence)
            yield from category_changes(old.labels or {}, new.labels or {}, self._tests, self._least, worth)
        elif old.role == Role.NUMBER and not (COUNTER_NAME.search(name) and name in self._old.duplicates):
            yield from self._levels(name, old, new)
        elif name in self._old.commonest and name in self._new.commonest:
            (_, was), (label, now) = self._old.commonest[name], self._new.commonest[name]
            if now.value > was.value and was.value < _MOSTLY_UNIQUE:
                reason = f"is {quoted(label)} in {now} of records (no value had more than {was})"
                score = share_score(was, now, self._tests * now.whole)
                yield Entry(score, "more", reason, round(now.value * new.filled), subject="duplicates")

    def _levels(self, name: str, old: ColumnProfile, new: ColumnProfile) -> Iterator[Entry]:
        """With keys, a level is compared within each, so that another mix of keys is no change of level."""
        olds, news = self._old.by_key.get(name, {}), self._new.by_key.get(name, {})
        pairs = {f" where {key}": (olds[key], news[key]) for key in olds if key in news} or {"": (old, new)}
        for where, (before, after) in pairs.items():
            changes = number_changes(before, after, self._tests * len(pairs), is_timed=self._old.is_timed)
            if found := [entry for entry in changes if entry.score >= self._least]:
                is_higher = after.values[len(after.values) // 2] > before.values[len(before.values) // 2]
                is_whole = found[0].count == after.numbers
                reason, score = f"{where} {found[0].reason}".lstrip(), max(entry.score for entry in found)
                yield replace(found[0], score=score, reason=reason, subject=f"level{where} {is_whole and is_higher}")
