"""Model the columns that had no value during the warm-up: a new JSON key, a sparse field, another file's columns."""

from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Ints
from oddflow.core.evidence import Evidence
from oddflow.core.settings import Settings
from oddflow.features.cells import has_value
from oddflow.features.roles import Roles, infer_roles, is_wanted, listed
from oddflow.features.warm_up import WarmUp
from oddflow.scorers.tables.scorer import TableScorer
from oddflow.state.stateful import State, Stateful

_MOST_GROUPS = 8
_MOST_NAMES = 1000


@dataclass
class _Group:
    """Columns that warmed up together, scored as a table of the records that have any of them."""

    roles: Roles
    scorer: TableScorer

    def observe(self, fields: pa.Table, first_row: int = 0) -> list[Evidence]:
        rows = _rows_with_a_value(fields, self.roles.modelled, first_row)
        if not len(rows):
            return []
        return [_placed(found, rows, len(fields)) for found in self.scorer.observe(fields.take(rows)).evidence]


class LateColumns(Stateful):
    saved = ("waiting", "learning")
    extras = ("groups",)

    def __init__(self, settings: Settings, known: list[str]) -> None:
        self._settings = settings
        self._group_settings = msgspec.structs.replace(settings, detector_scores=False)
        self._known = set(known)
        self._unmodelled: dict[str, None] = {}
        self.learning = True
        self.waiting = WarmUp()
        self.groups: list[_Group] = []

    def observe(self, fields: pa.Table) -> list[Evidence]:
        evidence = [found for group in self.groups for found in group.observe(fields)]
        first_row = 0
        while names := [name for name in fields.column_names if self._is_new(name)]:
            self._unmodelled |= dict.fromkeys(names[: _MOST_NAMES - len(self._unmodelled)])
            if len(self.groups) == _MOST_GROUPS or not self.learning:
                break
            rows = _rows_with_a_value(fields, names, first_row)
            taken = self.waiting.add(fields.select(names).take(rows))
            if not self.waiting.is_full:
                break
            first_row = int(rows[taken - 1]) + 1
            evidence += self._adopt(self._new_group(self.waiting.table())).observe(fields, first_row)
            self.waiting = WarmUp()
        return evidence

    def freeze(self) -> None:
        self.learning, self.waiting = False, WarmUp()
        for group in self.groups:
            group.scorer.freeze()

    def describe(self) -> list[str]:
        lines = [f"columns that began later, {line}" for group in self.groups for line in group.roles.describe()]
        if unmodelled := [name for name in self._unmodelled if name not in self._known]:
            cause = "too many sets of late columns" if len(self.groups) == _MOST_GROUPS else "empty, or too few values"
            lines.append(f"left out: {listed(unmodelled)} ({cause if self.learning else 'not in the model'})")
        return lines

    def state(self) -> State:
        groups = [
            {"roles": list(group.roles.by_column.items()), "scorer": group.scorer.state()} for group in self.groups
        ]
        return super().state() | {"groups": groups}

    def restore(self, state: State) -> None:
        super().restore(state)
        for group in state["groups"]:
            roles = Roles.from_names(dict(group["roles"]))
            self._adopt(_Group(roles, TableScorer.restored(self._group_settings, roles, group["scorer"])))

    def _is_new(self, name: str) -> bool:
        return name not in self._known and is_wanted(name, self._settings)

    def _new_group(self, warm_up: pa.Table) -> _Group:
        roles = infer_roles(warm_up, self._group_settings, complete=False)
        scorer = TableScorer(self._group_settings, warm_up, roles)
        scorer.observe(warm_up)
        return _Group(roles, scorer)

    def _adopt(self, group: _Group) -> _Group:
        self.groups.append(group)
        self._known.update(group.roles.by_column)
        return group


def _rows_with_a_value(fields: pa.Table, names: list[str], first_row: int) -> Ints:
    present = np.zeros(len(fields), bool)
    for name in set(names) & set(fields.column_names):
        present |= has_value(fields[name])
    return first_row + np.flatnonzero(present[first_row:])


def _placed(evidence: Evidence, rows: Ints, count: int) -> Evidence:
    """Return evidence on some rows as evidence on all of them."""
    rarity = np.zeros(count, np.float32)
    rarity[rows] = evidence.rarity
    return Evidence(rarity, lambda flagged: evidence.explain(rows.searchsorted(flagged)))
