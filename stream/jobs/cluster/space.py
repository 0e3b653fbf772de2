"""The space in which records are clustered: which columns, on what scale, and what stands for a missing cell."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oddflow.core.arrays import Bools, Doubles, Floats, Ints
from oddflow.core.errors import OddflowError
from oddflow.core.settings import Settings
from oddflow.detectors.distances import nearest_distance
from oddflow.features.cells import column_or_nulls, has_value, to_hashes, to_labels, to_matrix, to_numbers
from oddflow.features.roles import Role, Roles, infer_roles, listed

_OWN_OUTPUT = re.compile(r"cluster(_(distance|probability)_\d+|_label|_certainty)?")
_MOST_VALUES = 32
_FARTHEST = 1e15
_ENOUGH_ROWS = 1024
# A value is wild if it lies this many times the range of the middle 99% outside that range.
_WILD_RANGES = 3


class Indicator(NamedTuple):
    column: str
    value: str


class Space:
    """Numbers are standardised. Categories, one axis a value, count if `--columns` names them or there is no number."""

    def __init__(self, head: pa.Table, sample: pa.Table, settings: Settings) -> None:
        self.roles = _roles(head, sample, settings)
        usable = self.roles.modelled
        if not settings.columns:
            usable = [name for name in usable if has_value(sample[name]).mean() >= 0.5] or usable
        self._sparse = [name for name in self.roles.modelled if name not in usable]
        self.numbers = [name for name in usable if self.roles.by_column[name] == Role.NUMBER]
        categories = [name for name in usable if name not in self.numbers and (settings.columns or not self.numbers)]
        self.columns = self.numbers + categories
        if not self.columns:
            raise OddflowError("; ".join(["no column holds numbers or categories to cluster", *self.roles.describe()]))
        self.indicators = [Indicator(name, value) for name in categories for value in _commonest(sample[name])]
        self._hashes = to_hashes(pa.array([value for _, value in self.indicators], pa.string()))

        values = self._values(sample)
        self._wild = _is_wild(values[: len(self.numbers)])
        tame = np.ma.masked_invalid(values[:, ~self._wild])
        self._middles: Doubles = tame.mean(1).filled(0)[:, None]
        # The mean of equal values is rounded, which leaves a constant column a spread of a few last digits.
        varies = (tame.max(1) > tame.min(1)).filled(False) & (np.arange(len(values)) < len(self.numbers))
        self._spreads = np.where(varies, np.maximum(tame.std(1).filled(1), 1e-150), 1)
        self._units = self._spreads[:, None] if settings.scaling else np.ones_like(self._middles)
        self._is_whole = (np.nan_to_num(values[: len(self.numbers)]) % 1 == 0).all(1)

    def place(self, fields: pa.Table) -> Floats:
        """Return (axes, records), with NaN for a missing value."""
        values = self._values(fields)
        values -= self._middles
        values /= self._units
        return np.asarray(np.clip(values, -_FARTHEST, _FARTHEST, out=values), np.float32)

    def learnable(self, sample: pa.Table) -> Floats:
        """Return the rows to fit. One wild value would take a cluster, and filled-in rows would form their own."""
        rows = self.place(sample).compress(~self._wild, axis=1)
        missing = np.isnan(rows)
        complete = ~missing.any(0)
        is_enough = complete.sum() >= min(_ENOUGH_ROWS, len(complete) / 2)
        return np.where(missing, np.float32(0), rows).compress(complete if is_enough else ~missing.all(0), axis=1)

    def in_own_units(self, centres: Doubles) -> Doubles:
        """Return (axes, centres) in the input's units, to a millionth of each column's spread."""
        values = centres.T * self._units + self._middles
        digits = 6 - np.floor(np.log10(self._spreads)).astype(np.int64)
        return np.array(
            [[round(value, int(kept)) for value in row] for row, kept in zip(values.tolist(), digits, strict=True)]
        )

    def stand_ins(self, centres: Doubles) -> Doubles:
        """Return the (numbers, centres) values that replace a record's. Whole numbers stay whole."""
        values = self.in_own_units(centres)[: len(self.numbers)]
        return np.where(self._is_whole[:, None], np.round(values), values)

    def describe(self) -> list[str]:
        lines = [f"clustered by: {listed(self.columns)}"]
        unused = {name: str(role) for name, role in self.roles.by_column.items() if name not in self.columns}
        unused |= dict.fromkeys(self._sparse, "mostly empty")
        groups = [
            f"{listed([name for name in unused if unused[name] == why])} ({why})"
            for why in dict.fromkeys(unused.values())
        ]
        if groups:
            lines.append(f"left out: {'; '.join(groups)}")
        if self._wild.any():
            lines.append(f"sampled records with a wild value, left out of the fit: {self._wild.sum():,}")
        return lines

    def _values(self, fields: pa.Table) -> Doubles:
        values = to_matrix(fields, self.numbers, spare_rows=len(self.indicators))
        np.clip(values, -1e150, 1e150, out=values)
        hashes = {name: to_hashes(column_or_nulls(fields, name)) for name in self.columns[len(self.numbers) :]}
        for row, (name, _), value in zip(values[len(self.numbers) :], self.indicators, self._hashes, strict=True):
            row[:] = np.where(hashes[name], hashes[name] == value, np.nan)
        return values


def fill_in(rows: Floats, centres: Floats) -> Ints:
    """Take missing values from the centre that is nearest in the others. Return how many each row lacked."""
    missing = np.isnan(rows)
    if not missing.any():
        return np.zeros(rows.shape[1], np.int64)
    gappy = np.flatnonzero(missing.any(0))
    part, gaps = rows.take(gappy, axis=1), missing.take(gappy, axis=1)
    distances = [nearest_distance(centre[None], np.where(gaps, centre[:, None], part)) for centre in centres]
    rows[:, gappy] = np.where(gaps, centres[np.argmin(distances, axis=0)].T, part)
    return np.asarray(missing.sum(0))


def _roles(head: pa.Table, sample: pa.Table, settings: Settings) -> Roles:
    """A counter must count in the first records and throughout, or the top of a picture's sky would pass for one."""
    roles, first = infer_roles(sample, settings), infer_roles(head, settings, complete=False).by_column
    for name, role in roles.by_column.items():
        if _OWN_OUTPUT.fullmatch(name) and not settings.columns:
            roles.by_column[name] = Role.IGNORED
        elif role in (Role.NUMBER, Role.COUNTER):
            steps = np.diff(to_numbers(sample[name]))
            counts = first.get(name) == Role.COUNTER and max(np.mean(steps > 0), np.mean(steps < 0)) > 0.9
            roles.by_column[name] = Role.COUNTER if counts else Role.NUMBER
    return roles


def _commonest(column: pa.ChunkedArray) -> list[str]:
    counts = to_labels(column).drop_null().value_counts().sort(by="counts", order="descending")
    return list(counts.field("values")[:_MOST_VALUES].to_pylist())


def _is_wild(values: Doubles) -> Bools:
    wild = np.zeros(values.shape[1], bool)
    for column in values:
        ordered = np.sort(column[~np.isnan(column)])
        if len(ordered) >= 50:
            rank = 1 + len(ordered) // 200
            low, high = ordered[rank], ordered[-1 - rank]
            if low < high:
                wild |= (column < low - _WILD_RANGES * (high - low)) | (column > high + _WILD_RANGES * (high - low))
    return wild if wild.mean() < 0.5 else np.zeros_like(wild)
