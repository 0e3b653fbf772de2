"""Cells that the roles from the warm-up do not account for, and the roles that they turn out to need."""

from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oddflow.core.arrays import Bools, Doubles
from oddflow.features.cells import Column, has_value, is_numeric, to_numbers, to_text
from oddflow.features.roles import COUNTER_NAME, LEAST_MEASURED_VALUES, Role, is_sorted

_FIRST_REVIEW, _LONGEST_REVIEW_GAP = 512, 65_536


class Unforeseen(StrEnum):
    COLUMN = "columns that began later"
    WORDS = "words in columns of numbers"
    NUMBERS = "numbers in columns of words"
    COUNTER = "columns that stopped counting"

    @classmethod
    def among(cls, name: str, role: Role | None) -> Unforeseen | None:
        """Return what to look out for in a column of this role."""
        if role == Role.COUNTER:
            return None if COUNTER_NAME.search(name) else cls.COUNTER
        return {None: cls.COLUMN, Role.NUMBER: cls.WORDS, Role.CATEGORY: cls.NUMBERS, Role.BOOLEAN: cls.NUMBERS}.get(
            role
        )

    def cells(self, column: Column, numbers: Doubles | None = None) -> Bools:
        """Return which cells are of this kind. `numbers` is the column as numbers, if it has been read already."""
        if self in (Unforeseen.COLUMN, Unforeseen.COUNTER):
            return has_value(column)
        if is_numeric(column.type):
            return has_value(column) & (self == Unforeseen.NUMBERS)
        # Every block of every column comes here, so a cheap test goes first, and the rest sees each value once.
        if self == Unforeseen.WORDS:
            found = np.isnan(to_numbers(column) if numbers is None else numbers)
        else:
            found = np.array(pc.less(to_text(column), ":").fill_null(False))  # Digits and signs sort before it.
        if found.any():
            doubted = to_text(column.filter(found))
            values = doubted.unique()
            is_number = ~np.isnan(to_numbers(values, infinite=True))
            fitting = is_number if self == Unforeseen.NUMBERS else ~is_number & has_value(values)
            found[found] = np.asarray(pc.is_in(doubted, values.filter(fitting)))
        return found

    def accepts(self, role: Role, cells: Column, *, is_keyed: bool) -> bool:
        """Return whether gathered cells, which by themselves have this role, are worth a model."""
        if self == Unforeseen.COLUMN:
            return True
        if self == Unforeseen.WORDS:
            return role in (Role.CATEGORY, Role.BOOLEAN)
        if self == Unforeseen.COUNTER:
            return role == Role.NUMBER and not is_sorted(to_numbers(cells))
        return role == Role.NUMBER and (is_keyed or len(cells.unique()) >= LEAST_MEASURED_VALUES)


def only(column: Column, kept: Bools) -> Column:
    return column if kept.all() else column.take(pa.array(np.arange(len(column)), mask=~kept))


def under_review(first: int, count: int, length: int) -> Bools:
    """Of `count` records from number `first` on, return those in which counters are looked at again.

    They are runs of `length` records, at distances that double up to a limit.
    """
    chosen, start = np.zeros(count, bool), max(_FIRST_REVIEW, first - first % _LONGEST_REVIEW_GAP)
    while start < first + count:
        chosen[max(start - first, 0) : max(start + length - first, 0)] = True
        start += min(start, _LONGEST_REVIEW_GAP)
    return chosen
