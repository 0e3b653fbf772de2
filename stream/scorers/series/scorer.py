"""Score readings by the history of their own key: when they arrive, and what they say."""

import math
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Doubles, Floats, Hashes, Ints
from oddflow.core.evidence import NO_TIME, Evidence, Exempt, Observation, Silence, findings
from oddflow.core.settings import Settings, require_known
from oddflow.core.settings.series import ColumnRule, SeriesSettings, span_seconds
from oddflow.features.cells import column_or_nulls, to_matrix, to_text
from oddflow.features.feed import Feed, infer_feed, key_hashes
from oddflow.features.roles import Role, Roles, listed
from oddflow.features.timestamps import SECOND
from oddflow.features.warm_up import WarmUp
from oddflow.scorers.base import Scorer
from oddflow.scorers.series import reasons
from oddflow.scorers.series.arrivals import ARRIVAL, FEED, SILENCE, TIMING, follow_arrivals
from oddflow.scorers.series.cells import FLAGGED, SUMMARY, VERDICT
from oddflow.scorers.series.keys import Keys
from oddflow.scorers.series.monitor import Monitor
from oddflow.scorers.tables.scorer import TableScorer
from oddflow.state.records import Records
from oddflow.state.stateful import State

_MOST_BYTES = 2**30  # For the baselines of all keys together.
_SILENCE_RARITY = 6.0
_LIMIT_RARITY = 12.0
_LONGEST_NAME = 200
_TABLE_RECOVERY = 3000  # The records that a table's model takes to learn a change.


class SeriesScorer(Scorer):
    saved = ("keys", "monitor", "table", "bad_cells", "bad_times", "late", "since_change")
    extras = ("progress", "warm_up", "frozen")
    name = "series"

    def __init__(self, settings: Settings, warm_up: pa.Table, roles: Roles, feed: Feed) -> None:
        self._feed = feed
        self._numbers = roles.named(Role.NUMBER)
        require_known("column of numbers", settings.series.columns, self._numbers)
        rules = [settings.series.columns.get(name, ColumnRule()) for name in self._numbers]
        self._limits = np.array([(rule.min, rule.max) for rule in rules])
        self._timing = _timing(settings.series, feed.direction)
        self._progress = np.zeros(1, FEED)
        self.monitor = Monitor(np.array([_least_changes(rule) for rule in rules]))
        self.keys = Keys(min(settings.series.max_keys, max(1, _MOST_BYTES // self.monitor.bytes_per_key)))
        self.bad_cells = self.bad_times = self.late = 0
        self.since_change = _TABLE_RECOVERY

        as_table = roles.named(Role.CATEGORY, Role.BOOLEAN)
        if feed.may_be_table or settings.detector:
            as_table = [name for name in roles.modelled if name not in settings.series.columns]
        self._warm_up, self._frozen = WarmUp(), False
        self._warm_up.add(warm_up.select(list(dict.fromkeys(feed.columns + roles.modelled))))
        table_roles = Roles({name: roles.by_column[name] for name in as_table})
        self.table = TableScorer(settings, warm_up, table_roles) if as_table else None

    @classmethod
    def restored(cls, settings: Settings, roles: Roles | None, state: State) -> Self:
        warm_up = WarmUp()
        warm_up.restore(state["warm_up"])
        assert roles
        feed = infer_feed(settings, warm_up.table(), roles)
        assert feed
        scorer = cls(settings, warm_up.table(), roles, feed)
        if state["frozen"]:
            scorer.freeze()
        scorer.restore(state)
        return scorer

    def observe(self, fields: pa.Table, exempt: Exempt | None = None) -> Observation:
        times, hashes = self._feed.times(fields), key_hashes(fields, self._feed.keys)
        values = to_matrix(fields, self._numbers)
        self.bad_cells += int(np.count_nonzero(np.isnan(values)))
        self.bad_times += int(np.count_nonzero(times == NO_TIME))
        observation = Observation([], times if self._feed.clock else None)
        observation.numbers = dict(zip(self._numbers, values, strict=True))
        if self._feed.keys:
            observation.keys, observation.name_keys = hashes, partial(self._key_names, fields)
        if not len(fields):
            return observation
        verdicts, summaries = self._follow(fields, hashes, times, values, observation.silences)
        rarity = summaries["rarity"].copy()
        if self.table:
            tabular = self.table.observe(fields)
            observation.columns, observation.evidence = tabular.columns, tabular.evidence
            observation.hashes = tabular.hashes
            if self._feed.may_be_table:
                self._share_with_table(tabular, rarity, summaries)
        explain = partial(reasons.explain, self._numbers, values, verdicts)
        observation.evidence.append(
            Evidence(rarity, lambda rows: findings(reasons.kinds(verdicts, rows), explain(rows)))
        )
        if np.isfinite(self._limits).any():
            outside = ((values < self._limits[:, :1]) | (values > self._limits[:, 1:])).any(axis=0)
            limits = partial(reasons.explain_limits, self._numbers, values, self._limits)
            rarity = np.where(outside, np.maximum(rarity + 1, _LIMIT_RARITY), 0).astype(np.float32)
            observation.evidence.insert(0, Evidence(rarity, lambda rows: findings("limit", limits(rows)), certain=True))
        return observation

    def freeze(self) -> None:
        self._frozen = True
        self.keys.freeze()
        self.monitor.freeze()
        self.bad_cells = self.bad_times = self.late = 0
        self.since_change = _TABLE_RECOVERY
        if self.table:
            self.table.freeze()

    def gauges(self) -> dict[str, int]:
        return (self.table.gauges() if self.table else {}) | {"keys": len(self.keys)}

    def describe(self) -> list[str]:
        feed = self._feed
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

    def state(self) -> State:
        return super().state() | {
            "warm_up": self._warm_up.state(),
            "frozen": self._frozen,
            "progress": self._progress.view(np.uint8).copy(),
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self._progress.view(np.uint8)[:] = state["progress"]

    def _share_with_table(self, tabular: Observation, rarity: Floats, summaries: Records) -> None:
        """Rank records as a table, but let the feed say which are flagged wherever their order has shown to matter."""
        rows = np.arange(len(rarity))
        changed_at = np.maximum.accumulate(np.where(summaries["has_changed"], rows, -self.since_change))
        self.since_change = min(len(rows) - int(changed_at[-1]), _TABLE_RECOVERY)
        is_table = (rows - changed_at >= _TABLE_RECOVERY) & ~summaries["knows_better"]
        rarity[is_table | (rarity < FLAGGED)] = 0
        for evidence in tabular.evidence:
            if self.table and self.table.ensemble and evidence is tabular.evidence[-1]:
                overruled = ~is_table & (evidence.rarity > FLAGGED - 1)
                evidence.rarity[overruled] = FLAGGED - 0.1 - 0.9 * (FLAGGED - 1) / evidence.rarity[overruled]

    def _follow(
        self, fields: pa.Table, hashes: Hashes, times: Ints, values: Doubles, silences: list[Silence]
    ) -> tuple[Records, Records]:
        """Return what the monitor finds, and add to `silences`. Keys are evicted between runs of records."""
        verdicts, summaries, start = np.empty(values.shape[::-1], VERDICT), np.zeros(len(fields), SUMMARY), 0
        while start < len(fields):
            slots = self.keys.place(hashes[start:], partial(self._key_names, fields[start:]))
            if not len(slots):
                self.monitor.forget(self.keys.evict())
                continue
            rows = slice(start, start + len(slots))
            arrivals, found = np.zeros(len(slots), ARRIVAL), np.empty(len(slots) + len(self.keys), SILENCE)
            arrivals["slot"], arrivals["time"] = slots, times[rows]
            states = self.keys.states.records
            count = follow_arrivals(arrivals, states, self._progress, self._timing, found)
            for row, slot, since, usual in found[:count].tolist():
                name = self.keys.names[slot] or ""
                reason = reasons.explain_silence(name, since, usual)
                silences.append(Silence(start + row, int(states["hash"][slot]), name, since, _SILENCE_RARITY, reason))
            self.late += int(np.count_nonzero(arrivals["pace"] < 0))
            self.monitor.reserve(len(self.keys.names))
            part = np.ascontiguousarray(values[:, rows])
            self.monitor.observe(part, arrivals, verdicts[rows], summaries[rows])
            start = rows.stop
        return verdicts, summaries

    def _key_names(self, fields: pa.Table, rows: Ints) -> list[str]:
        cells = [
            to_text(column_or_nulls(fields, name).take(rows)).fill_null("").to_pylist() for name in self._feed.keys
        ]
        return ["/".join(parts)[:_LONGEST_NAME] for parts in zip(*cells, strict=True)] if cells else [""] * len(rows)


def _timing(settings: SeriesSettings, direction: int) -> Records:
    span = settings.accept_after
    records = span if isinstance(span, int) else SeriesSettings().accept_after
    silent_time = span_seconds(settings.silent_after) * SECOND * abs(direction)
    return np.array([(direction, records, span_seconds(span) * SECOND, silent_time)], TIMING)


def _least_changes(rule: ColumnRule) -> tuple[float, float]:
    """Return the least fall and the least rise that matter."""
    return (
        math.inf if rule.direction == "up" else rule.min_change,
        math.inf if rule.direction == "down" else rule.min_change,
    )
