"""What a table is like, column by column: enough to tell whether another table is like it."""

import dataclasses
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Doubles, Ints
from oddflow.core.secrets import is_secret
from oddflow.features.cells import (
    MISSING_WORDS,
    Column,
    has_value,
    is_numeric,
    is_opaque,
    to_labels,
    to_numbers,
    to_text,
)
from oddflow.features.roles import Role, Roles
from oddflow.state.stateful import State

NAMING_ROLES = (Role.CATEGORY, Role.BOOLEAN, Role.KEY)

_MOST_LABELS = 1024
_LONGEST_LABEL = 200
_STORED_VALUES = 1024
_LONGEST_BLANK = 4 + max(map(len, MISSING_WORDS))  # With some padding.


@dataclass
class ColumnProfile:
    role: Role = Role.IGNORED
    filled: int = 0
    numbers: int = 0
    """How many of the filled cells are."""
    word: str = ""
    """A cell that is no number."""
    labels: dict[str, int] | None = field(default_factory=dict)
    """The count of each text: in all records while there are few texts, and otherwise in a sample."""
    values: Doubles = field(default_factory=lambda: np.empty(0))
    """A sorted sample of the numbers."""
    is_rising: bool = False
    persistence: float = 0.0
    """The correlation of each sampled value with the next."""
    empty_persistence: float = 0.0
    """The same, of whether a cell is empty."""

    def count(self, column: Column) -> None:
        if is_opaque(column.type) or pa.types.is_temporal(column.type):
            self.filled += len(column) - column.null_count
        elif is_numeric(column.type):
            numbers = int(np.count_nonzero(~np.isnan(to_numbers(column, infinite=True))))
            self.filled, self.numbers, self.labels = self.filled + numbers, self.numbers + numbers, None
        elif self.labels is None:
            self._count_cells(to_text(column))
        else:
            self._count_labels(to_text(column), self.labels)

    def describe(self, role: Role, sample: Column) -> None:
        """Add what only a sample can tell, once all cells are counted."""
        self.role = role
        self.empty_persistence = _persistence(has_value(sample).astype(np.int64))
        if role in NAMING_ROLES:
            self.labels = labels_of(sample) if self.labels is None else self.labels
            texts = to_text(sample).drop_null()
            self.persistence = _persistence(np.asarray(pc.index_in(texts, texts.unique()), np.int64))
        if role in (Role.NUMBER, Role.COUNTER):
            numbers = to_numbers(sample)
            numbers = numbers[~np.isnan(numbers)]
            rises, falls = np.count_nonzero(numbers[1:] > numbers[:-1]), np.count_nonzero(numbers[1:] < numbers[:-1])
            self.values, self.is_rising = np.sort(numbers), bool(rises >= 10 + 20 * falls)
            ranks = self.values.searchsorted(numbers)
            if len(ranks) > 2 and (spread := ranks.var()):
                self.persistence = float(max(0, 1 - np.mean(np.diff(ranks) ** 2) / (2 * spread)))

    def _count_cells(self, text: Column) -> None:
        is_other = np.isnan(to_numbers(text, infinite=True))
        others = text.filter(is_other)
        short = others.filter(pc.less_equal(pc.binary_length(others), _LONGEST_BLANK))
        empty = others.null_count + (to_labels(short).null_count if len(short) else 0)
        self.filled += len(text) - empty
        self.numbers += len(text) - len(others)
        if len(others) > empty and not self.word:
            self.word = _first_word(others)

    def _count_labels(self, text: Column, labels: dict[str, int]) -> None:
        texts, counts = _counted(text)
        is_number = ~np.isnan(to_numbers(texts, infinite=True))
        self.filled += int(counts.sum())
        self.numbers += int(counts[is_number].sum())
        if not (self.word or is_number.all()):
            self.word = _first_word(texts)
        if len(texts) <= _MOST_LABELS:
            _add_labels(labels, texts, counts)
        if max(len(texts), len(labels)) > _MOST_LABELS:
            self.labels = None


@dataclass
class Profile:
    rows: int = 0
    columns: dict[str, ColumnProfile] = field(default_factory=dict)

    def count(self, fields: pa.Table) -> None:
        self.rows += len(fields)
        for name, column in zip(fields.column_names, fields.columns, strict=True):
            if name not in self.columns:
                self.columns[name] = ColumnProfile()
            self.columns[name].count(column)

    @classmethod
    def restored(cls, state: State) -> Self:
        columns = {name: ColumnProfile(**column | {"role": Role(column["role"])}) for name, column in state["columns"]}
        return cls(state["rows"], columns)


def stored_profile(sample: pa.Table, roles: Roles) -> State:
    """Return the profile that a fitted model keeps of its sample."""
    profile = Profile()
    profile.count(sample.select([name for name in sample.column_names if not is_secret(name)]))
    for name, column in profile.columns.items():
        column.describe(roles.by_column.get(name, Role.IGNORED), sample[name])
        column.word, column.labels = "", column.labels if column.role in NAMING_ROLES else None
        column.values = thinned(column.values, _STORED_VALUES)
    columns = [
        [name, dataclasses.asdict(column) | {"role": column.role.value}] for name, column in profile.columns.items()
    ]
    return {"rows": profile.rows, "columns": columns}


def thinned(ordered: Doubles, most: int) -> Doubles:
    return ordered if len(ordered) <= most else ordered[(2 * np.arange(most) + 1) * len(ordered) // (2 * most)]


def labels_of(column: Column) -> dict[str, int]:
    labels: dict[str, int] = {}
    _add_labels(labels, *_counted(to_text(column)))
    return labels


def _persistence(codes: Ints) -> float:
    """Return how much more seldom than by chance the code changes. A column that is sorted has no runs to speak of."""
    shares, changes = np.bincount(codes) / max(len(codes), 1), np.count_nonzero(codes[1:] != codes[:-1])
    return max(0.0, float(1 - changes / len(codes) / (1 - shares @ shares))) if changes >= max(len(shares), 1) else 0.0


def _counted(text: Column) -> tuple[pa.Array, Ints]:
    """Return each text that is not a way of writing "missing", and its count."""
    counted = pc.value_counts(text)
    texts, counts = counted.filter(to_labels(counted.field(0)).is_valid()).flatten()
    return texts, counts.to_numpy()


def _add_labels(labels: dict[str, int], texts: pa.Array, counts: Ints) -> None:
    for label, count in zip(
        pc.utf8_slice_codeunits(texts, 0, _LONGEST_LABEL).to_pylist(), counts.tolist(), strict=True
    ):
        labels[label] = labels.get(label, 0) + count


def _first_word(text: Column) -> str:
    words = text.filter(np.isnan(to_numbers(text, infinite=True)))
    words = words.filter(to_labels(words).is_valid())
    return str(words[0].as_py()[:_LONGEST_LABEL]) if len(words) else ""
