"""Model what the warm-up did not show: a new JSON key, a sparse field, words among numbers, numbers among words.

Such cells wait until there are enough of them to tell their role, and then get a scorer of their own.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Bools, Doubles, Ints
from oddflow.core.evidence import Evidence, Exempt, Observation
from oddflow.core.secrets import is_secret
from oddflow.core.settings import Settings
from oddflow.features.cells import column_or_nulls, has_value
from oddflow.features.feed import Feed, as_readings
from oddflow.features.roles import Roles, infer_roles, is_wanted, listed
from oddflow.features.unforeseen import Unforeseen, only, under_review
from oddflow.features.warm_up import WARM_UP_ROWS, WarmUp
from oddflow.scorers.base import Scorer
from oddflow.scorers.tables.scorer import TableScorer
from oddflow.state.stateful import State, Stateful

_MOST_GROUPS = 16  # Of each kind.
_MOST_NAMES = 1000
_FEED_ROWS = 64  # A series learns as it goes, so these only have to show the role.
_LEAST_VALUES = 8

type _Expected = Callable[[str], tuple[Doubles, Doubles] | None]


@dataclasses.dataclass
class _Group:
    """Columns that warmed up together, scored on the records that have any of them."""

    kind: Unforeseen
    roles: Roles
    scorer: Scorer


class LateColumns(Stateful):
    saved = ("waiting", "settled", "records", "learning")
    extras = ("groups",)

    def __init__(self, settings: Settings, roles: Roles, feed: Feed | None) -> None:
        """In a `feed`, late columns get a baseline for each key too."""
        self._settings = msgspec.structs.replace(settings, detector_scores=False)
        self._roles = dict(roles.by_column)
        self._feed = feed and dataclasses.replace(feed, may_be_table=False)
        self._placing = feed.columns if feed else []
        self._unmodelled: dict[str, None] = {}
        self._watched: tuple[list[str], dict[Unforeseen | None, list[str]]] | None = None
        self._rows = _FEED_ROWS if feed else WARM_UP_ROWS
        self.waiting = {kind.name: WarmUp(self._rows) for kind in Unforeseen}
        self.settled: list[str] = []
        """The columns whose role has been looked at a second time."""
        self.records = 0
        self.learning = True
        self.groups: list[_Group] = []

    def extend(self, observation: Observation, fields: pa.Table, exempt: Exempt | None = None) -> None:
        """Add to what the main scorer has found in the next records."""
        for number in range(len(self.groups)):
            self._observe(number, observation, fields, exempt, first_row=0)
        known_from: dict[str, int] = {}
        for kind in Unforeseen:
            first_row = 0
            while found := self._gather(kind, observation, fields, exempt, first_row, known_from):
                first_row, group = found
                if group:
                    self._adopt(group)
                    self._observe(len(self.groups) - 1, observation, fields, exempt, first_row)
                    if kind == Unforeseen.COLUMN:
                        known_from |= dict.fromkeys(group.roles.by_column, first_row)
        self.records += len(fields)

    def freeze(self) -> None:
        self.learning, self.waiting = False, {kind.name: WarmUp(self._rows) for kind in Unforeseen}
        for group in self.groups:
            group.scorer.freeze()

    def forget_pace(self) -> None:
        for group in self.groups:
            group.scorer.forget_pace()

    def describe(self) -> list[str]:
        lines = [f"{group.kind}, {line}" for group in self.groups for line in group.roles.describe()]
        if unmodelled := [name for name in self._unmodelled if name not in self._roles]:
            cause = "too many sets of late columns" if self._is_full(Unforeseen.COLUMN) else "empty, or too few values"
            lines.append(f"left out: {listed(unmodelled)} ({cause if self.learning else 'not in the model'})")
        lines += [f"too many sets of {kind}; further ones are left out" for kind in Unforeseen if self._is_full(kind)]
        return lines

    def inspect(self, key: str | None) -> dict[str, Any]:
        return {f"{group.kind}: {listed(group.roles.modelled)}": group.scorer.inspect(key) for group in self.groups}

    def state(self) -> State:
        groups = [
            {
                "kind": group.kind.name,
                "roles": list(group.roles.by_column.items()),
                "is_table": isinstance(group.scorer, TableScorer),
                "scorer": group.scorer.state(),
            }
            for group in self.groups
        ]
        return super().state() | {"groups": groups}

    def restore(self, state: State) -> None:
        super().restore(state)
        for group in state["groups"]:
            from oddflow.scorers.series.scorer import SeriesScorer

            roles, scorer = Roles.from_names(dict(group["roles"])), TableScorer if group["is_table"] else SeriesScorer
            self._adopt(
                _Group(Unforeseen[group["kind"]], roles, scorer.restored(self._settings, roles, group["scorer"]))
            )

    def _observe(
        self, number: int, observation: Observation, fields: pa.Table, exempt: Exempt | None, first_row: int
    ) -> None:
        group = self.groups[number]
        cells = _cells(group.kind, group.roles.modelled, fields, observation)
        rows = first_row + np.flatnonzero(_any(cells, len(fields))[first_row:])
        if not len(rows):
            return
        own_exempt = exempt and (lambda _, column: exempt(observation, column)[rows])
        found = group.scorer.observe(self._records(fields, cells, rows), own_exempt)
        # Silences stay behind: the main scorer sees every record of every key, and reports them once.
        observation.evidence += [_placed(evidence, rows, len(fields)) for evidence in found.evidence]
        for change in found.changes:
            placed = dataclasses.replace(change, row=int(rows[change.row]), subject=hash((number, change.subject)))
            observation.changes.append(placed)
        if found.expected:
            observation.expected = _joined(observation.expected, found.expected, rows, len(fields))

    def _gather(
        self,
        kind: Unforeseen,
        observation: Observation,
        fields: pa.Table,
        exempt: Exempt | None,
        first_row: int,
        known_from: Mapping[str, int],
    ) -> tuple[int, _Group | None] | None:
        """Keep the cells of a kind. Once there are enough, return the row after the last one, and their group."""
        names, waiting = self._names(kind, fields), self.waiting[kind.name]
        if kind == Unforeseen.COLUMN:
            self._unmodelled |= dict.fromkeys(names[: _MOST_NAMES - len(self._unmodelled)])
        if not names or not self.learning or self._is_full(kind):
            return None
        is_counter = kind == Unforeseen.COUNTER
        wanted = under_review(self.records, len(fields), self._rows) if is_counter else np.ones(len(fields), bool)
        if not wanted.any() or not (cells := _cells(kind, names, fields, observation)):
            return None
        for name in cells.keys() & known_from.keys():
            cells[name] = cells[name] & (np.arange(len(fields)) >= known_from[name])
        wanted &= _any(cells, len(fields))
        if exempt:
            wanted &= ~exempt(observation, None)
        rows = (first_row + np.flatnonzero(wanted[first_row:]))[: self._rows]
        taken = waiting.add(self._records(fields, cells, rows))
        if not waiting.is_full:
            return None
        self.waiting[kind.name] = WarmUp(self._rows)
        return int(rows[taken - 1]) + 1 if taken else first_row, self._new_group(kind, waiting.table())

    def _new_group(self, kind: Unforeseen, records: pa.Table) -> _Group | None:
        """A column with few values beside a common one waits for a turn of its own."""
        gathered = sorted({*records.column_names} - {*self._placing})
        counts = {name: int(has_value(records[name]).sum()) for name in gathered}
        names = [name for name in counts if counts[name] >= min(_LEAST_VALUES, max(counts.values()))]
        roles, keys = infer_roles(records.select(names), self._settings, complete=False), self._keys
        if self._feed:
            roles = as_readings(roles, records, keys)
        roles.by_column = {
            name: role
            for name, role in roles.by_column.items()
            if kind.accepts(role, records[name], is_keyed=bool(keys))
        }
        if kind in (Unforeseen.WORDS, Unforeseen.NUMBERS):
            self.settled, self._watched = self.settled + names, None
        elif kind == Unforeseen.COUNTER:
            self.settled, self._watched = self.settled + roles.modelled, None
        if not roles.by_column:
            return None
        records = pa.table({name: column_or_nulls(records, name) for name in [*self._placing, *roles.by_column]})
        if self._feed and roles.modelled:
            from oddflow.scorers.series.scorer import SeriesScorer

            scorer: Scorer = SeriesScorer(self._settings, records, roles, self._feed)
        else:
            scorer = TableScorer(self._settings, records, roles)
        scorer.observe(records)
        return _Group(kind, roles, scorer)

    @property
    def _keys(self) -> list[str]:
        return self._feed.keys if self._feed else []

    def _adopt(self, group: _Group) -> None:
        self.groups.append(group)
        self._roles, self._watched = group.roles.by_column | self._roles, None

    def _is_full(self, kind: Unforeseen) -> bool:
        return sum(group.kind == kind for group in self.groups) >= _MOST_GROUPS

    def _names(self, kind: Unforeseen, fields: pa.Table) -> list[str]:
        """Return the columns in which to look for cells of a kind."""
        names = fields.column_names
        if self._watched is None or self._watched[0] != names:
            self._watched, passed = (names, {}), {*self.settled, *self._placing}
            for name in names:
                # Waiting cells are stored as they came, perhaps for long, so no secret may be among them.
                if name not in passed and is_wanted(name, self._settings) and not is_secret(name):
                    self._watched[1].setdefault(Unforeseen.among(name, self._roles.get(name)), []).append(name)
        return self._watched[1].get(kind, [])

    def _records(self, fields: pa.Table, cells: Mapping[str, Bools], rows: Ints) -> pa.Table:
        placing = {name: column_or_nulls(fields, name).take(rows) for name in self._placing}
        return pa.table(placing | {name: only(fields[name].take(rows), cells[name][rows]) for name in cells})


def _cells(kind: Unforeseen, names: list[str], fields: pa.Table, observation: Observation) -> dict[str, Bools]:
    """Return where the cells of a kind are, for each column that has any."""
    found = {}
    for name in [name for name in names if name not in observation.complete] if kind == Unforeseen.WORDS else names:
        if (cells := kind.cells(column_or_nulls(fields, name), observation.numbers.get(name))).any():
            found[name] = cells
    return found


def _any(cells: Mapping[str, Bools], count: int) -> Bools:
    present: Bools = np.logical_or.reduce([np.zeros(count, bool), *cells.values()])
    return present


def _placed(evidence: Evidence, rows: Ints, count: int) -> Evidence:
    """Return evidence on some rows as evidence on all of them."""
    rarity = np.zeros(count, np.float32)
    rarity[rows] = evidence.rarity
    return dataclasses.replace(
        evidence, rarity=rarity, explain=lambda flagged: evidence.explain(rows.searchsorted(flagged))
    )


def _joined(earlier: _Expected | None, late: _Expected, rows: Ints, count: int) -> _Expected:
    def expected(name: str) -> tuple[Doubles, Doubles] | None:
        if (band := late(name)) is None:
            return earlier(name) if earlier else None
        ends = np.full((2, count), np.nan)
        ends[:, rows] = band
        return ends[0], ends[1]

    return expected
