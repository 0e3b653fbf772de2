"""Decide from the warm-up records what each column is."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Doubles
from oddflow.core.evidence import ARRIVAL_TIME
from oddflow.core.settings import Settings, require_known
from oddflow.features.cells import Column, has_value, is_numeric, is_opaque, to_labels, to_numbers, to_text
from oddflow.features.timestamps import TIME_NAME, AmbiguousDateError, detect_time_format

LEAST_MEASURED_VALUES = 10
"""Fewer distinct numbers among words may as well be names, as in 1, 2, 3 and "more"."""

_ID_NAME = re.compile(
    r"(^|[\W_])(?i:id|uuid|guid|pid|zip|zipcode|postcode|phone|serial)$|[a-z](Id|ID)$|^(?i:id)[\W_]|^__index_level"
)
COUNTER_NAME = re.compile(
    r"(^|[\W_])(?i:no|nr|num|number|seq|sequence|index|idx|row|key|offset|invoice|order|ticket)\W*$"
    r"|[a-z](No|Nr|Num|Number|Key)$|#|^Unnamed: |^$"
)
_OWN_OUTPUT = re.compile(r"anomaly_(score|reason|incident|raw|label)\w*|is_anomaly|log_template(_id)?")
_LONGEST_LABEL = 64
_TELLING_LENGTH = 1024
_EARLIEST_DATE = 1e7  # A smaller number is a time only if the column's name says so.
_LEAST_ROWS_FOR_A_TREND = 10


class Role(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    BOOLEAN = "boolean"
    ID = "id"
    KEY = "key"
    COUNTER = "counter"
    TIMESTAMP = "timestamp"
    TEXT = "free text"
    OPAQUE = "list or binary"
    SCORE = "earlier score"
    IGNORED = "ignored"


@dataclass
class Roles:
    by_column: dict[str, Role] = field(default_factory=dict)

    @classmethod
    def from_names(cls, names: Mapping[str, str]) -> Self:
        return cls({column: Role(name) for column, name in names.items()})

    def named(self, *roles: Role) -> list[str]:
        return [name for name, role in self.by_column.items() if role in roles]

    @property
    def modelled(self) -> list[str]:
        return self.named(Role.NUMBER, Role.CATEGORY, Role.BOOLEAN)

    def describe(self) -> list[str]:
        """Return a line on the columns that are modelled, and one on those that are not."""
        kinds = {Role.NUMBER: "numbers", Role.CATEGORY: "categories", Role.BOOLEAN: "booleans"}
        used = [f"{label} {listed(self.named(role))}" for role, label in kinds.items() if self.named(role)]
        unused = [f"{listed(self.named(role))} ({role})" for role in Role if role not in kinds and self.named(role)]
        return [f"{title}: {'; '.join(parts)}" for title, parts in (("modelled", used), ("left out", unused)) if parts]


def listed(names: list[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def is_wanted(name: str, settings: Settings) -> bool:
    """Return whether --columns and --ignore leave this column to the model."""
    chosen = not settings.columns or name in column_names(settings.columns, [name])
    return chosen and name not in (settings.label, ARRIVAL_TIME) and name not in column_names(settings.ignore, [name])


def column_names(given: list[str], known: list[str]) -> list[str]:
    """Return the columns that an option names, one at a time or separated by commas."""
    return [part for name in given for part in ([name] if name in known else map(str.strip, name.split(",")))]


def infer_roles(warm_up: pa.Table, settings: Settings, *, complete: bool = True) -> Roles:
    """Return the role of each column that has a value. A `complete` table must have the columns that options name."""
    if complete:
        named = [*column_names(settings.columns + settings.ignore, warm_up.column_names), settings.label or ""]
        require_known("column", filter(None, named), warm_up.column_names)
    roles = Roles()
    for name, column in zip(warm_up.column_names, warm_up.columns, strict=True):
        if column.nbytes > _TELLING_LENGTH * len(column) and column.type in (pa.string(), pa.large_string()):
            column = pc.utf8_slice_codeunits(column, 0, _TELLING_LENGTH)
        numbers = to_numbers(column)
        if name == ARRIVAL_TIME or (np.isnan(numbers).all() and not has_value(column).any()):
            continue
        if not is_wanted(name, settings):
            roles.by_column[name] = Role.IGNORED
            continue
        role = role_of(name, column, numbers)
        if settings.columns and role not in (Role.NUMBER, Role.CATEGORY, Role.BOOLEAN, Role.OPAQUE):
            role = Role.NUMBER if np.isfinite(numbers).any() else Role.CATEGORY
        roles.by_column[name] = role
    return roles


def corrected_roles(roles: Roles, sample: pa.Table, settings: Settings) -> Roles:
    """Return the roles of the first records, with what a sample of all records adds or contradicts."""
    doubted = [name for name in roles.named(Role.CATEGORY, Role.BOOLEAN) if name in sample.column_names]
    late = sorted(set(sample.column_names) - set(roles.by_column))
    found = infer_roles(sample.select(doubted + late), settings, complete=False).by_column
    return Roles(roles.by_column | {name: role for name, role in found.items() if name in late or role == Role.NUMBER})


def role_of(name: str, column: Column, as_numbers: Doubles | None = None) -> Role:
    as_numbers = to_numbers(column) if as_numbers is None else as_numbers
    numbers = as_numbers[~np.isnan(as_numbers)]
    if _OWN_OUTPUT.fullmatch(name):
        return Role.SCORE
    if is_opaque(column.type):
        return Role.OPAQUE
    if _are_plain(name, column, numbers):  # Most of a wide table is, and needs none of the questions below.
        return Role.COUNTER if _counts_up(name, numbers) else Role.NUMBER
    if pa.types.is_time(column.type) or _holds_times(name, column):
        return Role.TIMESTAMP
    labels = to_labels(column).drop_null()
    distinct = len(labels.unique())
    repeats = distinct <= max(len(labels) / 2, 2)
    distinct_numbers = len(np.unique(numbers))
    has_placeholders = distinct_numbers >= max(LEAST_MEASURED_VALUES, 3 * (distinct - distinct_numbers))
    if is_numeric(column.type) or len(numbers) >= 0.6 * len(labels) or has_placeholders:
        if len(labels) and (numbers == np.floor(numbers)).all() and _is_code(name, labels):
            return Role.CATEGORY if repeats and distinct <= 32 else Role.ID
        return Role.COUNTER if _counts_up(name, numbers) else Role.NUMBER
    if distinct <= 2 and set(labels.unique().to_pylist()) <= {"true", "false", "yes", "no", "t", "f", "y", "n"}:
        return Role.BOOLEAN
    if repeats and pc.mean(pc.utf8_length(labels)).as_py() <= _LONGEST_LABEL:
        return Role.CATEGORY
    return Role.TEXT if _share(labels, r"\s") > 0.5 else Role.ID


def _are_plain(name: str, column: Column, numbers: Doubles) -> bool:
    if len(numbers) < 0.6 * len(column) or np.abs(numbers).max() >= _EARLIEST_DATE or TIME_NAME.search(name):
        return False
    if (numbers != np.floor(numbers)).any():
        return True
    zeros = 0 if is_numeric(column.type) else pc.sum(pc.starts_with(pc.ascii_ltrim(to_text(column), " "), "0")).as_py()
    return bool(zeros <= np.count_nonzero(numbers == 0)) and not _ID_NAME.search(name)


def _holds_times(name: str, column: Column) -> bool:
    try:
        return detect_time_format(name, column) is not None
    except AmbiguousDateError:
        return True


def _is_code(name: str, labels: Column) -> bool:
    """Return whether whole numbers name things, which shows in the column's name, in leading zeros or in length."""
    return bool(_ID_NAME.search(name)) or _share(labels, r"^0\d+$") > 0.05 or _share(labels, r"^-?\d{16,}$") > 0.5


def is_sorted(values: Doubles, least_steps: int = 1) -> bool:
    """Return whether the values that are present change at least this often, and always the same way."""
    values = values[~np.isnan(values)]
    rises, falls = np.count_nonzero(values[1:] > values[:-1]), np.count_nonzero(values[1:] < values[:-1])
    return bool(rises + falls >= least_steps and not (rises and falls))


def _counts_up(name: str, numbers: Doubles) -> bool:
    """Return whether these are row numbers, sequence numbers or evenly spaced ticks. Sorted measurements are not."""
    if len(numbers) < _LEAST_ROWS_FOR_A_TREND or np.abs(numbers).max() > 1e150:
        return False
    steps = np.diff(numbers)
    usual = np.sort(steps)[len(steps) // 2]
    even = usual != 0 and np.mean(np.abs(steps - usual) <= 1e-3 * abs(usual)) > 0.9
    whole_and_rising = usual > 0 and (numbers == np.floor(numbers)).all() and np.mean(steps >= 0) > 0.98
    # A sequence number seldom repeats or skips, and sorted prices do one or the other all the time.
    is_sequence = np.mean(steps == usual) > 0.5 and (np.mean(steps == 0) < 0.05 or np.mean(steps > usual) < 0.05)
    return bool(even or (whole_and_rising and (is_sequence or COUNTER_NAME.search(name))))


def _share(labels: Column, pattern: str) -> float:
    return float(pc.mean(pc.match_substring_regex(labels, pattern)).as_py())
