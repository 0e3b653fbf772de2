"""Model the columns that had no value during the warm-up: a new JSON key, a sparse field, another file's columns."""

import msgspec
import numpy as np
import pyarrow as pa

from oddflow.arrays import Ints
from oddflow.evidence import Evidence
from oddflow.features.cells import has_value
from oddflow.features.roles import Roles, infer_roles, is_wanted, listed
from oddflow.settings import Settings
from oddflow.state import State, Stateful
from oddflow.tables import TableScorer
from oddflow.warm_up import WarmUp

_MOST_GROUPS = 8
_MOST_NAMES = 1000


class _Group(Stateful):
    """Columns that warmed up together, scored as a table of the records that have any of them."""

    saved = ("scorer",)

    def __init__(self, settings: Settings, warm_up: WarmUp) -> None:
        self.warm_up, table = warm_up, warm_up.table()
        self.roles: Roles = infer_roles(table, settings)
        self.scorer = TableScorer(settings, table, self.roles)
        self.scorer.observe(table)

    def observe(self, fields: pa.Table, first_row: int = 0) -> list[Evidence]:
        rows = _rows_with_a_value(fields, self.roles.modelled, first_row)
        if not len(rows):
            return []
        return [_placed(found, rows, len(fields)) for found in self.scorer.observe(fields.take(rows)).evidence]


class LateColumns(Stateful):
    saved = ("waiting", "groups")

    def __init__(self, settings: Settings, known: list[str]) -> None:
        self._settings = settings
        self._group_settings = msgspec.structs.replace(
            settings, columns=[], ignore=[], label=None, detector_scores=False
        )
        self._known = set(known)
        self._unmodelled: dict[str, None] = {}
        self.waiting = WarmUp()
        self.groups: list[_Group] = []

    def observe(self, fields: pa.Table) -> list[Evidence]:
        evidence = [found for group in self.groups for found in group.observe(fields)]
        first_row = 0
        while names := [name for name in fields.column_names if self._is_new(name)]:
            self._unmodelled |= dict.fromkeys(names[: _MOST_NAMES - len(self._unmodelled)])
            if len(self.groups) == _MOST_GROUPS:
                break
            rows = _rows_with_a_value(fields, names, first_row)
            taken = self.waiting.add(fields.select(names).take(rows))
            if not self.waiting.is_full:
                break
            first_row = int(rows[taken - 1]) + 1
            evidence += self._adopt(self.waiting).observe(fields, first_row)
            self.waiting = WarmUp()
        return evidence

    def describe(self) -> list[str]:
        lines = [f"columns that began later, {line}" for group in self.groups for line in group.roles.describe()]
        if unmodelled := [name for name in self._unmodelled if name not in self._known]:
            cause = "too many sets of late columns" if len(self.groups) == _MOST_GROUPS else "empty, or too few values"
            lines.append(f"left out: {listed(unmodelled)} ({cause})")
        return lines

    def state(self) -> State:
        return super().state() | {"warm_ups": [group.warm_up.state() for group in self.groups]}

    def restore(self, state: State) -> None:
        for stored in state["warm_ups"]:
            warm_up = WarmUp()
            warm_up.restore(stored)
            self._adopt(warm_up)
        super().restore(state)

    def _is_new(self, name: str) -> bool:
        return name not in self._known and is_wanted(name, self._settings)

    def _adopt(self, warm_up: WarmUp) -> _Group:
        self.groups.append(_Group(self._group_settings, warm_up))
        self._known.update(self.groups[-1].roles.by_column)
        return self.groups[-1]


def _rows_with_a_value(fields: pa.Table, names: list[str], first_row: int) -> Ints:
    present = np.zeros(len(fields), bool)
    for name in set(names) & set(fields.column_names):
        present |= has_value(fields[name])
    return first_row + np.flatnonzero(present[first_row:])


def _placed(evidence: Evidence, rows: Ints, count: int) -> Evidence:
    """Return evidence on some rows as evidence on all of them."""
    rarity = np.zeros(count, np.float32)
    rarity[rows] = evidence.rarity
    return Evidence(evidence.kind, rarity, lambda flagged: evidence.explain(rows.searchsorted(flagged)))
