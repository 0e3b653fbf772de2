"""Score readings by the history of their own key: when they arrive, and what they say."""

import math
from functools import partial
from typing import Any, Self

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Bools, Doubles, Floats, Hashes, Ints
from oddflow.core.background import Prepared
from oddflow.core.evidence import NO_TIME, Evidence, Exempt, Observation, Silence
from oddflow.core.settings import Settings
from oddflow.core.settings.series import ColumnRule
from oddflow.features.cells import to_matrix
from oddflow.features.feed import Feed, key_hashes, key_names
from oddflow.features.roles import Role, Roles, listed
from oddflow.scorers.base import Scorer
from oddflow.scorers.series import inspection, reasons
from oddflow.scorers.series.arrivals import FEED, MINUTE, SILENCE, follow_arrivals, timing_of
from oddflow.scorers.series.baselines import Baselines
from oddflow.scorers.series.keys import Keys
from oddflow.scorers.series.layouts import ARRIVAL
from oddflow.scorers.series.states import States
from oddflow.scorers.series.tuning import FLAGGED
from oddflow.scorers.tables.scorer import TableScorer
from oddflow.state.records import Records
from oddflow.state.stateful import State

_MOST_BYTES = 2**30  # For the baselines of all keys together.
_SILENCE_RARITY = 6.0
_TABLE_RECOVERY = 3000  # The records that a table's model takes to learn a change.


class SeriesScorer(Scorer):
    saved = ("keys", "progress", "baselines", "states", "bad_cells", "bad_times", "late", "since_change")
    extras = ("feed", "numbers", "words", "table")
    name = "series"
    feed: Feed

    def __init__(self, settings: Settings, warm_up: pa.Table, roles: Roles, feed: Feed) -> None:
        words = roles.named(Role.CATEGORY, Role.BOOLEAN)
        self._build(settings, feed, roles.named(Role.NUMBER), [] if feed.may_be_table else words)
        as_table = roles.modelled
        if not (feed.may_be_table or settings.detector):  # Without records to fit, a table only counts its words.
            as_table, warm_up = words, warm_up[:0]
        table_roles = Roles({name: roles.by_column[name] for name in as_table})
        self.table = TableScorer(settings, warm_up, table_roles) if as_table else None

    @classmethod
    def restored(cls, settings: Settings, roles: Roles | None, state: State) -> Self:
        scorer = cls.__new__(cls)
        scorer._build(settings, Feed.from_state(state["feed"]), state["numbers"], state["words"])
        scorer.table = state["table"] and TableScorer.restored(settings, None, state["table"])
        scorer.restore(state)
        return scorer

    def _build(self, settings: Settings, feed: Feed, numbers: list[str], words: list[str]) -> None:
        self.feed, self._numbers, self._timing = feed, numbers, timing_of(settings.series, feed.direction)
        least_changes = np.array([_least_changes(settings.series.columns.get(name, ColumnRule())) for name in numbers])
        self.baselines = Baselines(least_changes, has_peers=bool(feed.keys)) if numbers else None
        self.states = {name: States(name) for name in words}
        self._memories = [states.memory for states in self.states.values()]
        self._memories += self.baselines.memories.values() if self.baselines else []
        size = sum(memory.bytes_per_key for memory in self._memories)
        self.keys = Keys(min(settings.series.max_keys, max(1, _MOST_BYTES // max(size, 1))))
        self.progress = np.zeros(1, FEED)
        self.bad_cells = self.bad_times = self.late = 0
        self.since_change = _TABLE_RECOVERY
        self._parsed = Prepared(self._parse)

    def prepare(self, fields: pa.Table) -> None:
        self._parsed.prepare(fields)

    def observe(self, fields: pa.Table, exempt: Exempt | None = None) -> Observation:
        times, offsets, hashes, values = self._parsed(fields)
        self.bad_times += int(np.count_nonzero(times == NO_TIME))
        observation = Observation([])
        self.bad_cells += observation.share_numbers(self._numbers, values)
        if self.feed.clock:
            observation.times, observation.local_times = times, times + offsets
        if self.feed.keys:
            observation.keys, observation.name_keys = hashes, partial(key_names, fields, self.feed.keys)
        if not len(fields):
            return observation
        if self.table:
            tabular = self.table.observe(fields, exempt and (lambda _, name: exempt(observation, name)))
            observation.columns, observation.evidence = tabular.columns, tabular.evidence
            observation.hashes, observation.expected = tabular.hashes, tabular.expected

        arrivals = np.zeros(len(fields), ARRIVAL)
        arrivals["time"] = times
        arrivals["minute"] = np.where(times == NO_TIME, np.nan, (times + offsets) / MINUTE * (self.feed.direction or 1))
        learns = np.ones((len(values) + len(self.states), len(fields)), bool)
        if exempt:
            learns &= ~exempt(observation, None) & ~np.array(
                [exempt(observation, name) for name in (*self._numbers, *self.states)]
            )
        found = self._follow(fields, observation, arrivals, values, learns)
        if self.baselines:
            cells, summaries = found.pop()
            rarity = FLAGGED * np.minimum(summaries["excess"], 1) + 3 * np.log(np.maximum(summaries["excess"], 1))
            if self.table and self.feed.may_be_table:
                self._share_with_table(observation.evidence, rarity, summaries)
            else:
                observation.expected = partial(reasons.expected_band, self._numbers, values, cells)
            explain = partial(reasons.explain, self._numbers, values, cells, summaries, self.feed.direction or 1)
            observation.evidence.append(Evidence(rarity, explain))
        for states, (surprises,) in zip(self.states.values(), found, strict=True):
            observation.evidence.append(states.evidence(fields, surprises))
        return observation

    def freeze(self) -> None:
        self.bad_cells = self.bad_times = self.late = 0
        self.since_change = _TABLE_RECOVERY
        for part in (self.keys, self.baselines, self.table):
            if part is not None:
                part.freeze()

    def forget_pace(self) -> None:
        self.keys.await_none()
        if self.baselines:
            self.baselines.resume()

    def gauges(self) -> dict[str, int]:
        return (self.table.gauges() if self.table else {}) | {"keys": len(self.keys)}

    def describe(self) -> list[str]:
        feed = self.feed
        order = "the order of the records"
        if feed.clock:
            order = f"{' and '.join(feed.clock.columns)} ({feed.clock.format.spelling})"
            order += ", newest first" * (feed.direction < 0)
        lines = [f"followed in time by: {order}"]
        if feed.keys:
            lines.append(f"keys: {len(self.keys):,} by {listed(feed.keys)}")
            if self.keys.evicted:
                lines[-1] += f"; {self.keys.evicted:,} idle ones evicted at the limit of {self.keys.capacity:,}"
        counts = {
            "records without a readable time": self.bad_times if feed.clock else 0,
            "records that came after a later one of their key": self.late,
            "cells without a finite number, left out of their records' scores": self.bad_cells,
        }
        lines += [f"{what}: {count:,}" for what, count in counts.items() if count]
        return list(dict.fromkeys(lines + (self.table.describe() if self.table else [])))

    def inspect(self, key: str | None) -> dict[str, Any]:
        learned = inspection.learned(self.feed, self.keys, self._numbers, self.baselines, key)
        return learned | (self.table.inspect(key) if self.table else {})

    def state(self) -> State:
        decisions = {"feed": self.feed.state(), "numbers": self._numbers, "words": list(self.states)}
        return super().state() | decisions | {"table": self.table and self.table.state()}

    def _parse(self, fields: pa.Table) -> tuple[Ints, Ints, Hashes, Doubles]:
        times, offsets = self.feed.times_and_offsets(fields)
        return times, offsets, key_hashes(fields, self.feed.keys), to_matrix(fields, self._numbers)

    def _share_with_table(self, tabular: list[Evidence], rarity: Floats, summaries: Records) -> None:
        """Rank records as a table, but let the feed say which are flagged wherever their order has shown to matter."""
        rows = np.arange(len(rarity))
        changed_at = np.maximum.accumulate(np.where(summaries["has_changed"], rows, -self.since_change))
        self.since_change = min(len(rows) - int(changed_at[-1]), _TABLE_RECOVERY)
        is_table = (rows - changed_at >= _TABLE_RECOVERY) & ~summaries["needs_order"]
        rarity[is_table | (rarity < FLAGGED)] = 0
        of_ensemble = tabular[-1].rarity
        overruled = ~is_table & (of_ensemble > FLAGGED - 1)
        of_ensemble[overruled] = FLAGGED - 0.1 - 0.9 * (FLAGGED - 1) / of_ensemble[overruled]

    def _follow(
        self, fields: pa.Table, observation: Observation, arrivals: Records, values: Doubles, learns: Bools
    ) -> list[tuple[Records, ...]]:
        """Return what each of `states` finds, and then the baselines. Keys are evicted between runs of records."""
        keys = np.zeros(len(fields), np.uint64) if observation.keys is None else observation.keys
        runs, start = [], 0
        while start < len(fields):
            slots = self.keys.place(keys[start:], partial(key_names, fields[start:], self.feed.keys))
            if not len(slots):
                evicted = self.keys.evict()
                for memory in self._memories:
                    memory.forget(evicted)
                continue
            rows = slice(start, start + len(slots))
            run, start = arrivals[rows], rows.stop
            run["slot"] = slots
            observation.silences += self._time(run, rows.start)
            for memory in self._memories:
                memory.reserve(len(self.keys.names))
            found: list[tuple[Records, ...]] = [
                (states.observe(run, observation.hashes[name][rows], teaches[rows]),)
                for (name, states), teaches in zip(self.states.items(), learns[len(values) :], strict=True)
            ]
            if self.baselines:
                parts = np.ascontiguousarray(values[:, rows]), np.ascontiguousarray(learns[: len(values), rows])
                found.append(self.baselines.observe(run, *parts))
            runs.append(found)
        if len(runs) == 1:
            return runs[0]
        return [
            tuple(np.concatenate(pieces, axis=-1) for pieces in zip(*part, strict=True))
            for part in zip(*runs, strict=True)
        ]

    def _time(self, arrivals: Records, first_row: int) -> list[Silence]:
        """Complete `arrivals`, and return the silences that they make plain."""
        keys, found = self.keys.states.records, np.empty(len(arrivals) + len(self.keys), SILENCE)
        count, silences = follow_arrivals(arrivals, keys, self.progress, self._timing, found), []
        for row, slot, since, usual in found[:count].tolist():
            name = self.keys.names[slot] or ""
            reason = reasons.explain_silence(name, since, usual)
            silences.append(Silence(first_row + row, int(keys["hash"][slot]), name, since, _SILENCE_RARITY, reason))
        self.late += int(np.count_nonzero(arrivals["pace"] < 0))
        return silences


def _least_changes(rule: ColumnRule) -> tuple[float, float]:
    """Return the least rise and the least fall that matter."""
    return (
        math.inf if rule.direction == "down" else rule.min_change,
        math.inf if rule.direction == "up" else rule.min_change,
    )
