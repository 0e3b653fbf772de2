"""Watch the quality of a table or a feed: its volume, its empty and invalid cells, its shares and its duplicates."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Bools, Ints
from oddflow.core.evidence import ARRIVAL_TIME, NO_TIME, Evidence, Exempt, Findings, Observation, findings
from oddflow.core.settings import Settings
from oddflow.features.cells import column_or_nulls, to_hashes
from oddflow.features.feed import Feed, find_feed, key_hashes, key_names
from oddflow.features.roles import Role, Roles
from oddflow.features.warm_up import WarmUp
from oddflow.scorers.tables.category import quoted
from oddflow.scorers.windows import wording
from oddflow.scorers.windows.cells import Cells, Flaw
from oddflow.scorers.windows.measures import Grouping, Labels, Marks, Measure, Shift
from oddflow.scorers.windows.single_cells import Single, SingleCells
from oddflow.scorers.windows.watcher import Watcher
from oddflow.state.stateful import State, Stateful

_MOST_SILENCES = 1024
_MOST_KEYED_CATEGORIES = 8
_FEW_KEYS = 8  # One of this many makes a difference to the whole stream.


class Quality(Stateful):
    """Given no warm-up records, as in a state from before there were windows, it gathers its own."""

    saved = ("waiting", "cells", "singles", "watcher", "records", "silences", "examples", "allows_gaps")
    extras = ("feed",)

    def __init__(self, settings: Settings, warm_up: pa.Table | None, roles: Roles) -> None:
        self._settings, self._roles = settings, roles
        self._categories = roles.named(Role.CATEGORY, Role.BOOLEAN)
        self.waiting: WarmUp | None = WarmUp()
        self.singles, self.records = SingleCells(), 0
        self.silences: list[list[int]] = []
        """The record and the key of the latest that the scorer has reported."""
        self.allows_gaps = False
        """Recordings of readings have gaps, and the clock of `watch` has told of those in the times of arrival."""
        self.examples: dict[str, str] = {}
        self._flaws = {flaw.of(column): (column, flaw) for column in [None, *roles.by_column] for flaw in Flaw}
        self._build(Feed(None, 0, [], may_be_table=True))
        if warm_up is not None:
            self._start(warm_up)

    @classmethod
    def restored(cls, settings: Settings, roles: Roles, state: State | None) -> Self:
        quality = cls(settings, None, roles)
        if state:
            quality._build(Feed.from_state(state["feed"]))
            quality.restore(state)
        return quality

    def observe(self, fields: pa.Table, observation: Observation, exempt: Exempt | None = None) -> None:
        """Add evidence and changes to what the scorer has observed of these records."""
        first = self.waiting.add(fields) if self.waiting else 0
        if self.waiting and self.waiting.is_full:
            gathered = self.waiting.table()
            names = dict.fromkeys([*self._roles.by_column, *gathered.column_names])
            self._start(pa.table({name: column_or_nulls(gathered, name) for name in names}))
        if first == len(fields):
            return

        def learns(column: str | None) -> Bools:
            return ~exempt(observation, column)[first:] if exempt else np.ones(len(fields) - first, bool)

        if not first:
            self._observe(fields, observation, learns)
            return
        rest = Observation([], keys=None if observation.keys is None else observation.keys[first:])
        rest.silences = [replace(each, row=each.row - first) for each in observation.silences if each.row >= first]
        self._observe(fields[first:], rest, learns)
        observation.evidence += [_moved(evidence, first) for evidence in rest.evidence]
        observation.changes += [replace(change, row=change.row + first) for change in rest.changes]

    def freeze(self) -> None:
        """Keep the usual shares. The records that follow are another stream."""
        self.watcher.freeze()
        self.cells.begin_stream()
        self.silences = []

    def forget_pace(self) -> None:
        """The records that follow are another part of the stream, so what no longer comes has not stopped."""
        self.watcher.forget_pace()

    def describe(self) -> list[str]:
        return self.watcher.describe()

    def inspect(self, key: str | None) -> dict[str, Any]:
        windows = self.watcher.inspect(key)
        return {"windows": windows} if windows else {}

    def state(self) -> State:
        return super().state() | {"feed": self._feed.state()}

    def restore(self, state: State) -> None:
        self.waiting = self.waiting if state["waiting"] else None
        super().restore(state)

    def _build(self, feed: Feed) -> None:
        self._feed = feed
        self.cells = Cells(self._roles, feed)
        self.watcher = Watcher(self._settings, timed=bool(feed.direction), direction=feed.direction or 1)

    def _start(self, warm_up: pa.Table) -> None:
        self._build(find_feed(self._settings, warm_up, self._roles))
        self.cells.study(self._settings, warm_up, self._roles)
        self.waiting = None
        steps = np.diff(np.unique(self._feed.times(warm_up)).astype(np.float64))
        if len(steps) and not (self._categories or self._roles.named(Role.ID, Role.TEXT)):
            self.allows_gaps = bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.2) > 0.8)
        self.allows_gaps |= self._feed.time == ARRIVAL_TIME

    def _observe(self, fields: pa.Table, observation: Observation, learns: Callable[[str | None], Bools]) -> None:
        feed = self._feed
        times = feed.times(fields) if observation.times is None else observation.times
        keys = key_hashes(fields, feed.keys) if observation.keys is None else observation.keys
        categories = {
            name: observation.hashes[name] if name in observation.hashes else to_hashes(column_or_nulls(fields, name))
            for name in self._categories
        }
        found = self.cells.observe(fields, observation, categories, times, keys)
        if singles := self.singles.observe(found, self.records, learns):
            observation.evidence.append(self._evidence(fields, singles))
        for flawed in found:
            if flawed.flaw is Flaw.FAR and flawed.column == feed.time:
                times = np.where(flawed.rows, NO_TIME, times)

        marks = [Marks(flawed.name, flawed.rows, flawed.leap) for flawed in found]
        labels = [Labels(name, hashes, functools.partial(_cells, fields, name)) for name, hashes in categories.items()]
        groupings = [Grouping("all", [*marks, *labels])]
        if feed.keys:
            measures: list[Measure] = [*marks, *labels[:_MOST_KEYED_CATEGORIES]]
            groupings.append(Grouping("key", measures, keys, functools.partial(key_names, fields, feed.keys)))
        self.silences += [[self.records + silence.row + 1, silence.key] for silence in observation.silences]
        explain = functools.partial(self._explain, fields, observation.keys is not None)
        observation.changes += self.watcher.observe(times, groupings, explain, learns(None)).changes
        self.records, self.silences = self.records + len(fields), self.silences[-_MOST_SILENCES:]

    def _explain(self, fields: pa.Table, has_silences: bool, shift: Shift) -> Findings | None:
        whose = "" if shift.key_name is None else f"{shift.key_name}: "
        if shift.measure in self._flaws:
            column, flaw = self._flaws[shift.measure]
            if flaw.kind == "invalid" and not shift.is_repeat:  # A rise becomes plain at a record that has the flaw.
                self.examples[shift.measure] = _quoted(fields, column, shift.row)
            share = wording.share(shift, example=self.examples.get(shift.measure))
            return wording.finding(flaw.kind, f"{whose}{shift.measure} in {share}", shift, column)
        if not shift.is_repeat and has_silences and self._is_from_silence(shift):
            return None
        if shift.silent and shift.key_name is None and self.allows_gaps and not shift.is_repeat:
            return None
        if shift.measure is None:
            return wording.finding("volume", whose + wording.volume(shift), shift)
        what = f"{shift.measure} has uncommon values" if shift.label is None else f"{shift.measure}={shift.label}"
        return wording.finding("share", f"{whose}{what} in {wording.share(shift)}", shift, shift.measure)

    def _is_from_silence(self, shift: Shift) -> bool:
        """The scorer reports a key that falls silent, and what follows from that is no second incident."""
        known = [silence for silence in self.silences if silence[0] <= shift.record][-_MOST_SILENCES:]
        silent = {key for record, key in known if record >= shift.since_record}
        if shift.key_name is not None:
            return shift.measure is None and not shift.rising and (shift.silent or shift.key in silent)
        return (shift.measure is not None or not shift.rising) and len(silent) * _FEW_KEYS >= self.watcher.groups - 1

    def _evidence(self, fields: pa.Table, singles: list[Single]) -> Evidence:
        strongest = {single.row: single for single in sorted(singles, key=lambda single: single.rarity)}
        rarity = np.zeros(len(fields), np.float32)
        rarity[list(strongest)] = [max(single.rarity, 0) for single in strongest.values()]

        def explain(rows: Ints) -> Findings:
            chosen = [strongest[row] for row in rows.tolist()]
            kinds, columns = [one.flawed.flaw.kind for one in chosen], [one.flawed.column for one in chosen]
            return findings(kinds, [self._reason(fields, single) for single in chosen], column=columns)

        return Evidence(rarity, explain)

    def _reason(self, fields: pa.Table, single: Single) -> str:
        column, flaw, _ = single.flawed
        if flaw is Flaw.EMPTY:
            return f"{column} is empty (filled in all {single.sound:,} records before)"
        usual = f'usual like "{self.cells.patterns[column][-1]}"; ' if column and flaw is Flaw.PATTERN else ""
        return f"{column}={_quoted(fields, column, single.row)} {flaw} ({usual}none in {single.sound:,} records before)"


def _cells(fields: pa.Table, name: str, rows: Ints) -> list[str]:
    return quoted(column_or_nulls(fields, name), rows, name)


def _quoted(fields: pa.Table, name: str | None, row: int) -> str:
    return f'"{_cells(fields, name or "", np.array([row]))[0]}"'


def _moved(evidence: Evidence, first: int) -> Evidence:
    return Evidence(np.pad(evidence.rarity, (first, 0)), lambda rows: evidence.explain(rows - first))
