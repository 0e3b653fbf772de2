"""Values far from what the other columns predict."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oddflow.core.arrays import Bools, Doubles, Floats, Ints
from oddflow.core.jit import kernel
from oddflow.detectors.base import Detector
from oddflow.detectors.distances import Distances
from oddflow.detectors.ellipsoids import Ellipsoids, concentrate
from oddflow.detectors.fences import MOST_FAULTS, Fences, has_few_values
from oddflow.detectors.sampling import one_half
from oddflow.state.stateful import State

MAX_COLUMNS = 128

# A miss of this many spreads is rounding, however exact the relation.
_LEAST_MISS = 0.02
# A column is judged if the others explain more than half of its variance.
_LEAST_GAIN = 2.0
_ORDINARY = 3.0
_FILL_STEPS = 12


class Relations(NamedTuple):
    """The worst broken relation of each row."""

    rarity: Floats
    columns: Ints
    partners: Ints
    """The column that weighs most in the prediction."""
    expected: Floats
    """(3, rows) The low end, the middle and the high end."""


@dataclass
class Regression(Detector):
    """Predicts each column from the others by robust linear regression, and judges each miss by its own tail.

    The score is already a rarity. It sees straight relations only, among the first 128 columns.
    """

    saved = ("shape", "mean", "precision", "targets", "predictors", "fences")

    def __post_init__(self) -> None:
        self.shape = Ellipsoids()
        self.fences = Fences()

    def learn(self, rows: Floats, random: np.random.Generator, fault_share: float = MOST_FAULTS) -> None:
        """Takes NaN too."""
        rows = rows[:MAX_COLUMNS]
        # Misses are smaller on the rows that were fitted, so their tails come from the others.
        is_fitted = one_half(np.arange(rows.shape[1]))
        fitted = rows.compress(is_fitted, axis=1)
        # Trimming would leave a column that mostly holds one value with no variance at all.
        least_variance = np.where(_is_tied(fitted) | np.isnan(fitted).all(1), 0.5, 0)
        ridge = 1e-5 + (len(rows) / fitted.shape[1]) ** 2 / 8
        filled, holes = np.nan_to_num(fitted), np.isnan(fitted).mean(1)
        self.precision: Doubles = np.eye(len(rows))
        for _ in range(5 if holes.any() else 1):
            # A filled-in value lacks its own scatter. Without it, a column that is mostly empty would seem exact.
            self.shape = concentrate(filled, 0.92, ridge + holes / self.precision.diagonal(), least_variance)
            whitener = self.shape.whiteners[0].astype(np.float64)
            self.mean: Doubles = np.linalg.solve(whitener, self.shape.shifts[0])
            self.precision = whitener.T @ whitener
            filled = self.fill(fitted)
        covariance = np.linalg.inv(self.precision)
        gain = self.precision.diagonal() * covariance.diagonal()
        coded = is_coded(fitted)
        self.targets = np.flatnonzero((gain > _LEAST_GAIN) & ~coded)
        if coded.any():
            self.shape.condition_on(coded, self.mean, covariance)
        self.predictors = (self.precision / self.precision.diagonal()[:, None])[self.targets].astype(np.float32)
        self._join()
        held_out = rows.compress(~is_fitted, axis=1)
        misses = self.misses(self.draw(held_out, random))
        misses[:-1][np.isnan(held_out[self.targets])] = np.nan
        self.fences.fit(misses, least_spread=_LEAST_MISS, fault_share=fault_share)
        self.fences.allow_low_values(-1)  # Filled-in rows lie nearer the centre than real ones.

    def restore(self, state: State) -> None:
        super().restore(state)
        self._join()

    def score(self, rows: Floats) -> Floats:
        return self.fences.rarest(self.misses(rows))

    def misses(self, rows: Floats) -> Floats:
        """Return each target's miss, up to a constant, and then the distance of the row as a whole."""
        rows = rows[:MAX_COLUMNS]
        misses = np.empty((len(self.targets) + 1, rows.shape[1]), np.float32)
        self._misses.score_into(rows, misses)
        if len(self.targets):
            _allow_for_leverage(rows, misses, np.empty(rows.shape[1], np.float32))
        return misses

    def broken_relations(self, rows: Floats) -> Relations:
        """Takes NaN too. One wrong value spoils several predictions; the blame goes to the one that explains most."""
        filled, is_missing = self.fill(rows), np.isnan(rows[self.targets])
        misses, at = self.misses(filled), np.arange(rows.shape[1])
        rarity = np.where(is_missing, 0, self.fences.rarity(misses)[:-1])
        lower, middle, upper = self.fences.quartiles[:-1].T
        sizes = np.abs(misses[:-1] - middle[:, None]) * np.sqrt(self.precision.diagonal()[self.targets, None])
        worst = np.where(rarity >= np.minimum(rarity.max(0), rarity.max(0) / 2), sizes, -1).argmax(0)
        allowed = middle[worst] + np.array([[-2], [0], [2]], np.float32) * (upper - lower)[worst]
        columns, weights = self.targets[worst], np.abs(self.predictors[worst])
        weights[at, columns] = -1
        partners = np.where(np.isnan(rows[:MAX_COLUMNS].T), -1, weights).argmax(1)
        expected = filled[columns, at] + (allowed - misses[worst, at]) * np.maximum(
            np.abs(filled[:MAX_COLUMNS]).max(0) / _ORDINARY, 1
        )
        return Relations(np.where(partners == columns, 0, rarity.max(0)), columns, partners, expected)

    def fill(self, rows: Floats) -> Floats:
        """Return the rows with each missing value replaced by the one that the rest of its row predicts."""
        missing = np.isnan(rows)
        if not missing.any():
            return rows
        filled = np.where(missing, np.float32(0), rows)
        width = len(self.mean)
        incomplete = np.flatnonzero(missing[:width].any(0))
        _fill((self.mean, self.precision), rows, incomplete, filled, (np.empty(width, np.int64), np.empty((4, width))))
        return filled

    def draw(self, rows: Floats, random: np.random.Generator) -> Floats:
        """Like `fill`, but for learning: the values scatter around their predictions as real ones do."""
        filled, scatter = self.fill(rows), np.ones(len(rows))
        if filled is not rows:
            columns, at = np.nonzero(np.isnan(rows))
            scatter[: len(self.mean)] = np.minimum(self.precision.diagonal() ** -0.5, 1)
            filled[columns, at] += scatter[columns] * random.normal(size=len(at))
        return filled

    def _join(self) -> None:
        parts = {0: Distances.along(self.predictors)} | {len(self.targets): self.shape.form()}
        self._misses = Distances.joined(parts)


def is_coded(rows: Floats) -> Bools:
    """Return which columns are flags, codes or mostly one value, where a minority stands apart as a rule."""
    return _is_tied(rows) | has_few_values(np.sort(rows, axis=1))


def _is_tied(rows: Floats) -> Bools:
    return np.asarray(np.count_nonzero(rows == 0, axis=1) > 0.4 * np.count_nonzero(rows == rows, axis=1))


@kernel
def _allow_for_leverage(rows: Floats, misses: Floats, leverages: Floats) -> None:
    """A relation holds less well far from the centre."""
    for row in range(len(leverages)):
        leverages[row] = 1
    for column in range(len(rows)):
        for row in range(len(leverages)):
            far = abs(rows[column, row]) * np.float32(1 / _ORDINARY)
            leverages[row] = far if far > leverages[row] else leverages[row]
    for target in range(len(misses) - 1):
        for row in range(len(leverages)):
            misses[target, row] /= leverages[row]


@kernel
def _fill(
    gaussian: tuple[Doubles, Doubles], rows: Floats, incomplete: Ints, filled: Floats, room: tuple[Ints, Doubles]
) -> None:
    """Minimise each row's Mahalanobis distance over its holes by conjugate gradients: exact for a few holes."""
    (mean, precision), (holes, scratch) = gaussian, room
    offset, residual, direction, bent = scratch[0], scratch[1], scratch[2], scratch[3]
    for row in incomplete:
        count = 0
        for column in range(len(mean)):
            offset[column] = rows[column, row] - mean[column]
            if offset[column] != offset[column]:
                offset[column], holes[count] = 0, column
                count += 1
        error = 0.0
        for hole in range(count):
            pull = 0.0
            for column in range(len(mean)):
                pull -= precision[holes[hole], column] * offset[column]
            residual[hole] = direction[hole] = pull
            error += pull * pull
        for _ in range(count if count < _FILL_STEPS else _FILL_STEPS):
            if error < 1e-12:
                break
            curvature = 0.0
            for hole in range(count):
                bent[hole] = 0
                for other in range(count):
                    bent[hole] += precision[holes[hole], holes[other]] * direction[other]
                curvature += direction[hole] * bent[hole]
            previous_error, error = error, 0.0
            for hole in range(count):
                offset[holes[hole]] += previous_error / curvature * direction[hole]
                residual[hole] -= previous_error / curvature * bent[hole]
                error += residual[hole] * residual[hole]
            for hole in range(count):
                direction[hole] = residual[hole] + error / previous_error * direction[hole]
        for hole in range(count):
            filled[holes[hole], row] = mean[holes[hole]] + offset[holes[hole]]
